//! Training's kernels as launches for another runtime to make, on tensors that are on its device already.

mod product;

use clipscope_quant::{Estimator, Grid, Method};
pub use product::{ConvPass, Product, convolution};

use crate::{
    commands::workgroups_for,
    reduce::{OCTAV_TOTALS, Pass, RowParams, TILE},
    shader::{self, Shader},
};

/// Binding 0 takes `params`, and the later ones the buffers that `bindings` counts off.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Launch {
    shader: Shader,
    pub params: Vec<u32>,
    pub bindings: Vec<usize>,
    pub workgroups: [usize; 2],
}

impl Launch {
    fn new(shader: Shader, params: impl bytemuck::Pod, bindings: &[usize], workgroups: [usize; 2]) -> Self {
        Self {
            shader,
            params: bytemuck::cast_slice(&[params]).to_vec(),
            bindings: bindings.to_vec(),
            workgroups,
        }
    }

    pub fn name(&self) -> &'static str {
        self.shader.name
    }

    pub fn source(&self) -> String {
        self.shader.source(false)
    }
}

/// Buffer 0 has the values. The others start as so many words of `zeros`, and the last one ends with the clips.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ClipLaunches {
    pub zeros: Vec<usize>,
    pub launches: Vec<Launch>,
}

/// The launches that find the clips of `rows` equal rows, or `None` unless the method is `max` or `octav`.
pub fn clips(rows: usize, row_len: usize, grid: Grid, method: Method) -> Option<ClipLaunches> {
    let params = RowParams { row_len: row_len as u32, tile_len: TILE as u32, ..RowParams::of(grid) };
    let tiles = [row_len.div_ceil(TILE), rows];
    let (zeros, launches) = match method {
        Method::Max => (vec![rows], vec![Launch::new(shader::MAX, params, &[0, 1], tiles)]),
        Method::Octav if rows == 1 && row_len > TILE => {
            let pass = |pass: Pass| {
                let params = RowParams { variant: pass as u32, ..params };
                [
                    Launch::new(shader::OCTAV_BINS, params, &[0, 2, 1], tiles),
                    Launch::new(shader::OCTAV_SOLVE, params, &[1, 2], [1, 1]),
                ]
            };
            (vec![OCTAV_TOTALS, 2], [Pass::Coarse, Pass::Fine].map(pass).concat())
        }
        Method::Octav => {
            let whole_rows = RowParams { tile_len: params.row_len, ..params };
            (vec![rows], vec![Launch::new(shader::OCTAV_ROWS, whole_rows, &[0, 1], [1, rows])])
        }
        _ => return None,
    };
    Some(ClipLaunches { zeros, launches })
}

/// The buffers are the values, their rows' clips, and the levels.
pub fn fake_quantize(rows: usize, row_len: usize, grid: Grid) -> Launch {
    each_value(shader::FAKE_QUANTIZE, rows, row_len, RowParams::of(grid), &[0, 1, 2])
}

/// The buffers are the values, their rows' clips, the levels' gradient, and the values'. STE needs no kernel.
pub fn fake_gradient(rows: usize, row_len: usize, estimator: Estimator) -> Option<Launch> {
    let params = RowParams { variant: (estimator == Estimator::Mad).into(), ..RowParams::default() };
    (estimator != Estimator::Ste)
        .then(|| each_value(shader::FAKE_GRADIENT, rows, row_len, params, &[0, 1, 2, 3]))
}

fn each_value(shader: Shader, rows: usize, row_len: usize, params: RowParams, bindings: &[usize]) -> Launch {
    let params = RowParams { row_len: row_len as u32, len: (rows * row_len) as u32, ..params };
    Launch::new(shader, params, bindings, workgroups_for(rows * row_len))
}
