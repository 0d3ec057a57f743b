//! Single-threaded passes over a slice. Each has a scalar form and a SIMD form of the same name.

pub(crate) mod scalar;
mod simd;

use fearless_simd::{Level, dispatch};

use crate::{Cpu, Grid, Levels};

macro_rules! twins {
    ($($(#[$doc:meta])* fn $name:ident($($argument:ident: $type:ty),*) $(-> $output:ty)?;)+) => {$(
        $(#[$doc])*
        pub(crate) fn $name(cpu: Cpu, $($argument: $type),*) $(-> $output)? {
            match cpu {
                Cpu::Scalar => scalar::$name($($argument),*),
                Cpu::Simd => dispatch!(Level::new(), lanes => simd::$name(lanes, $($argument),*)),
            }
        }
    )+};
}

twins! {
    /// Returns the largest magnitude.
    fn max(values: &[f32]) -> f32;
    /// Counts the magnitudes that exceed `clip`, and sums them.
    fn beyond(values: &[f32], clip: f32) -> (usize, f64);
    fn sum_of_squares(values: &[f32]) -> f64;
    /// Returns the magnitudes above `floor`, and the number of nonzero values.
    fn gather(values: &[f32], floor: f32) -> (Vec<f32>, usize);
    /// Moves the magnitudes of at most `ceiling` to the front, and returns their number.
    fn keep_up_to(magnitudes: &mut [f32], ceiling: f32) -> usize;
    /// Copies the bits of the nonzero values, and returns their number. `bits` has room for a vector more than all.
    fn nonzero(values: &[f32], bits: &mut [u32]) -> usize;
    fn dot_product(a: &[i8], b: &[i8]) -> i32;
    /// Returns the total squared error, for a clip of at least a hundredth of the max.
    fn squared_error(values: &[f32], grid: Grid, clip: f32) -> f64;
    fn quantize(values: &[f32], levels: Levels, codes: &mut [i16]);
}
