//! The Cholesky factor, a panel at a time, so that a wide layer can be cancelled on the way.

use faer::{
    Accum, MatMut, MatRef, Par,
    dyn_stack::{MemBuffer, MemStack},
    linalg::{
        cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch},
        matmul::matmul,
        triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place},
    },
    reborrow::{Reborrow, ReborrowMut},
};

use crate::Host;

/// Pieces have this many rows and columns whatever the number of threads, so that no result depends on that.
const PANEL: usize = 192;

/// The lower triangular `L` for which `L Lᵀ` is a given matrix.
pub(crate) struct Factor {
    /// This holds it row by row. What lies above the diagonal means nothing.
    values: Vec<f64>,
    width: usize,
}

impl Factor {
    /// Reads the lower triangle of `values`. This gives `None` if rounding has left it not positive definite.
    pub(crate) async fn of<H: Host>(
        host: &mut H,
        mut values: Vec<f64>,
        width: usize,
    ) -> Result<Option<Self>, H::Error> {
        for start in (0..width).step_by(PANEL) {
            if start > 0 {
                host.check_in().await?;
            }
            let size = PANEL.min(width - start);
            let (pivots, below) = values[start * width..].split_at_mut(size * width);
            let (done, rest) = rows_of(pivots, width).split_at_col_mut(start);
            let (done, mut diagonal) = (done.rb(), rest.subcols_mut(0, size));
            matmul(diagonal.rb_mut(), Accum::Add, done, done.transpose(), -1.0, Par::Seq);
            let mut scratch =
                MemBuffer::new(cholesky_in_place_scratch::<f64>(size, Par::Seq, Default::default()));
            let stack = MemStack::new(&mut scratch);
            if cholesky_in_place(diagonal.rb_mut(), Default::default(), Par::Seq, stack, Default::default())
                .is_err()
            {
                return Ok(None);
            }
            let diagonal = diagonal.rb();
            host.cpu().change_chunks(below, PANEL * width, |_, rows| {
                let (left, rest) = rows_of(rows, width).split_at_col_mut(start);
                let mut panel = rest.subcols_mut(0, size);
                matmul(panel.rb_mut(), Accum::Add, left.rb(), done.transpose(), -1.0, Par::Seq);
                solve_lower_triangular_in_place(diagonal, panel.transpose_mut(), Par::Seq);
            });
        }
        Ok(Some(Self { values, width }))
    }

    pub(crate) fn width(&self) -> usize {
        self.width
    }

    /// One row, as far as the diagonal.
    pub(crate) fn row(&self, nth: usize) -> &[f64] {
        &self.values[nth * self.width..][..=nth]
    }

    pub(crate) fn matrix(&self) -> MatRef<'_, f64> {
        MatRef::from_row_major_slice(&self.values, self.width, self.width)
    }

    /// Multiplies each of `vectors` by the inverse of `L Lᵀ`.
    pub(crate) fn solve(&self, vectors: &mut [f64]) {
        let mut columns = rows_of(vectors, self.width).transpose_mut();
        solve_lower_triangular_in_place(self.matrix(), columns.rb_mut(), Par::Seq);
        solve_upper_triangular_in_place(self.matrix().transpose(), columns, Par::Seq);
    }
}

pub(crate) fn rows_of(values: &mut [f64], width: usize) -> MatMut<'_, f64> {
    let rows = values.len() / width;
    MatMut::from_row_major_slice_mut(values, rows, width)
}
