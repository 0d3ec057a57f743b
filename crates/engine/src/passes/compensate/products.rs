//! The solver's integer products, on the device's own convolution kernel.

use clipscope_model::Program;
use clipscope_quant::Cpu;
use clipscope_rounding::{Host, stretches};

use crate::{Error, Monitor, context::Context};

/// Vectors are multiplied in stretches of at most this length, so that a block of weights stays in cache.
const LONGEST_STRETCH: usize = 4096;

/// The most vectors in one sample of the program. It is a multiple of every kernel's tile.
const MOST_VECTORS: usize = 48;

pub(super) struct Products<'cx, 'a, M>(pub(super) &'cx mut Context<'a, M>);

impl<M: Monitor> Host for Products<'_, '_, M> {
    type Error = Error;

    fn cpu(&self) -> Cpu {
        self.0.device.host()
    }

    async fn dot_products(&mut self, vectors: &[&[i8]], rows: &[&[i8]]) -> Result<Vec<i32>, Error> {
        let (len, in_sample) = (rows[0].len(), vectors.len().min(MOST_VECTORS));
        let depth = len.div_ceil(len.div_ceil(LONGEST_STRETCH)).next_multiple_of(4);
        let mut totals = vec![0; vectors.len() * rows.len()];
        for start in (0..len).step_by(depth) {
            let program = Program::dot_products(&stretches(rows, start, depth, rows.len()), depth, in_sample);
            let (slots, batch) = (program.outputs().to_vec(), 4 * self.0.device.batch(&program) * in_sample);
            let mut runner = self.0.device.load(program)?;
            for (vectors, totals) in vectors.chunks(batch).zip(totals.chunks_mut(batch * rows.len())) {
                self.check_in().await?;
                let codes = stretches(vectors, start, depth, vectors.len().next_multiple_of(in_sample));
                let sums = runner.run_codes(&codes, &slots).await?;
                totals.iter_mut().zip(sums[0].sums()).for_each(|(total, sum)| *total += sum);
            }
        }
        Ok(totals)
    }

    async fn check_in(&mut self) -> Result<(), Error> {
        self.0.progress.check_in(1, 2).await
    }
}
