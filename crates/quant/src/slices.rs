//! Clips, errors and codes of tensors in memory.

use crate::{Cpu, Grid, Levels, Method, cpu::CHUNK, entropy, kernels, method, octav};

impl Cpu {
    /// Finds one clip for all of `values`. It is 0 if they are all zero, and otherwise in `(0, max]`.
    pub fn clip(self, values: &[f32], grid: Grid, method: Method) -> f32 {
        let given_max = |rule: &dyn Fn(f32) -> f32| {
            let max = self.map_chunks(values, CHUNK, |chunk| kernels::max(self, chunk));
            let max = max.into_iter().fold(0.0, f32::max);
            if max > 0.0 { rule(max) } else { 0.0 }
        };
        match method {
            Method::Octav | Method::Lsq | Method::Pact => octav::root(self, values, grid.noise_constant()),
            Method::Max => given_max(&|max| max),
            Method::Sweep => {
                given_max(&|max| Method::best_of_sweep(max, |clips| self.sweep_errors(values, grid, clips)))
            }
            Method::Percentile(percent) => given_max(&|max| {
                method::percentile(percent, values.len() as u64, max, |rank| {
                    ranked_pair(values, rank as usize)
                })
            }),
            Method::Sigma(multiple) => given_max(&|max| {
                let squares = self.map_chunks(values, CHUNK, |chunk| kernels::sum_of_squares(self, chunk));
                method::sigma(multiple, squares.iter().sum::<f64>() / values.len() as f64, max)
            }),
            Method::Entropy => given_max(&|max| {
                let spans = values.iter().map(|value| f64::from(value.abs())).map(|at| (at, at, 1.0));
                entropy::threshold(spans, max, grid)
            }),
        }
    }

    /// Finds one clip for each of `rows` equal rows.
    ///
    /// # Panics
    /// If `values` is empty or does not divide into `rows`.
    pub fn clips(self, values: &[f32], rows: usize, grid: Grid, method: Method) -> Vec<f32> {
        self.map_chunks(values, row_len(values, rows), |row| self.clip(row, grid, method))
    }

    /// Returns the mean squared error of `values`, whose equal rows each have a clip.
    ///
    /// # Panics
    /// If `values` is empty or does not divide into one row for each clip.
    pub fn mse(self, values: &[f32], clips: &[f32], grid: Grid) -> f64 {
        let rows = values.chunks(row_len(values, clips.len())).zip(clips);
        let sums = rows.flat_map(|(row, &clip)| {
            self.map_chunks(row, CHUNK, move |chunk| {
                chunk.iter().map(|&value| grid.squared_error(value.into(), clip.into())).sum::<f64>()
            })
        });
        sums.sum::<f64>() / values.len() as f64
    }

    /// Writes each value's code. Codes have at most 8 bits; 16-bit lanes hold either signedness.
    ///
    /// # Panics
    /// If the slices differ in length.
    pub fn quantize(self, values: &[f32], grid: Grid, step: f32, codes: &mut [i16]) {
        self.quantize_to(values, grid.levels(step), codes);
    }

    /// As [`Cpu::quantize`], for levels that may have a zero point.
    pub fn quantize_to(self, values: &[f32], levels: Levels, codes: &mut [i16]) {
        assert_eq!(values.len(), codes.len(), "quantize needs one code for each value");
        kernels::quantize(self, values, levels, codes);
    }

    /// Returns the exact dot product of two vectors of one length, which is at most 2¹⁶.
    pub fn dot_product(self, a: &[i8], b: &[i8]) -> i32 {
        kernels::dot_product(self, a, b)
    }

    /// Tries all clips on a chunk while it is in cache.
    fn sweep_errors(self, values: &[f32], grid: Grid, clips: &[f32]) -> Vec<f64> {
        let by_chunk = self.map_chunks(values, CHUNK, |chunk| {
            clips.iter().map(|&clip| kernels::squared_error(self, chunk, grid, clip)).collect::<Vec<_>>()
        });
        (0..clips.len()).map(|k| by_chunk.iter().map(|errors| errors[k]).sum()).collect()
    }
}

fn row_len(values: &[f32], rows: usize) -> usize {
    let len = values.len();
    assert!(len > 0 && len.is_multiple_of(rows), "{len} values do not make {rows} equal rows");
    len / rows
}

/// Returns the magnitudes at `rank` and just after it, in ascending order.
fn ranked_pair(values: &[f32], rank: usize) -> (f64, f64) {
    let mut magnitudes: Vec<u32> = values.iter().map(|value| value.abs().to_bits()).collect();
    let (_, &mut at, after) = magnitudes.select_nth_unstable(rank);
    let next = after.iter().copied().min().unwrap_or(at);
    (f32::from_bits(at).into(), f32::from_bits(next).into())
}
