//! The covariances of a layer's inputs, with each other and with its errors. They are exact integer products.

use clipscope_quant::{Cpu, ROUNDER};

use crate::host::{self, Host};

/// This many inputs are multiplied at a time with all that follow them, which spares the upper triangle.
const STRIP: usize = 512;

/// Below this many inputs, laying them out for a kernel takes longer than multiplying them pair by pair.
pub const FEW_INPUTS: usize = 32;

/// An error is split into two signed bytes, and the second counts this many times less.
const FINE: f32 = 254.0;

/// One input's codes on every row, as signed bytes.
#[derive(Clone, Copy)]
pub(crate) struct Input<'a> {
    /// Its place in a row of weights.
    pub(crate) index: usize,
    pub(crate) bytes: &'a [i8],
    sum: i32,
    pub(crate) variance: f64,
}

impl<'a> Input<'a> {
    pub(crate) fn new(index: usize, bytes: &'a [i8]) -> Self {
        let sum: i32 = bytes.iter().map(|&byte| i32::from(byte)).sum();
        let squares: i32 = Cpu::Simd.dot_product(bytes, bytes);
        let input = Self { index, bytes, sum, variance: 0.0 };
        Self { variance: input.covariance(&input, squares), ..input }
    }

    pub(crate) fn mean(&self) -> f64 {
        f64::from(self.sum) / self.bytes.len() as f64
    }

    /// It is centred in integers, so that a constant input's is exactly 0.
    fn covariance(&self, other: &Input, dot_product: i32) -> f64 {
        let rows = self.bytes.len() as i64;
        (rows * i64::from(dot_product) - i64::from(self.sum) * i64::from(other.sum)) as f64
            / (rows * rows) as f64
    }
}

pub(crate) struct Moments {
    /// The inputs' covariances, row by row. Only the lower triangle is meant.
    pub(crate) covariance: Vec<f64>,
    /// For each output, the covariance of its error with each input.
    pub(crate) pull: Vec<f64>,
}

/// `errors` has each output's on every row.
pub(crate) async fn moments<H: Host>(
    host: &mut H,
    inputs: &[Input<'_>],
    errors: &[f32],
) -> Result<Moments, H::Error> {
    let (width, rows) = (inputs.len(), inputs[0].bytes.len());
    let split = host.cpu().map_chunks(errors, rows, in_bytes);
    let halves: Vec<Input> =
        split.iter().flat_map(|it| it.1.iter().map(|bytes| Input::new(0, bytes))).collect();
    let mut moments = Moments { covariance: vec![0.0; width * width], pull: vec![0.0; split.len() * width] };
    for (strip, start) in inputs.chunks(STRIP).zip((0..).step_by(STRIP)) {
        let others: Vec<&Input> = inputs[start..].iter().chain(&halves).collect();
        let vectors: Vec<&[i8]> = others.iter().map(|it| it.bytes).collect();
        let sums = match width < FEW_INPUTS {
            true => host::dot_products(host.cpu(), &vectors, &vectors[..strip.len()]),
            false => host.dot_products(&vectors, &vectors[..strip.len()]).await?,
        };
        for (nth, (sums, other)) in sums.chunks(strip.len()).zip(others).enumerate() {
            let (row, unit) = match (start + nth).checked_sub(width) {
                None => (&mut moments.covariance[(start + nth) * width..], 1.0),
                Some(half) => {
                    let unit = split[half / 2].0 / if half % 2 == 0 { 1.0 } else { FINE };
                    (&mut moments.pull[half / 2 * width..], unit)
                }
            };
            let covariances = sums.iter().zip(strip).map(|(&sum, input)| input.covariance(other, sum));
            row[start..]
                .iter_mut()
                .zip(covariances)
                .for_each(|(total, part)| *total += part * f64::from(unit));
        }
    }
    Ok(moments)
}

/// The value of 1 in the first byte, and both bytes of each error.
fn in_bytes(errors: &[f32]) -> (f32, [Vec<i8>; 2]) {
    let largest = errors.iter().map(|error| error.abs().to_bits()).max().map_or(0.0, f32::from_bits);
    let unit = (largest / f32::from(i8::MAX)).max(f32::MIN_POSITIVE);
    let coarse = |error: &f32| error * unit.recip() + ROUNDER;
    let fine = |error: &f32| (error * unit.recip() - (coarse(error) - ROUNDER)) * FINE + ROUNDER;
    let byte = |rounded: f32| rounded.to_bits() as i8;
    (unit, [errors.iter().map(coarse).map(byte).collect(), errors.iter().map(fine).map(byte).collect()])
}
