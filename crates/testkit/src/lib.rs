//! Inputs, oracles and declared skips that the tests share. No product crate depends on this.

#![doc(hidden)]

pub mod files;
pub mod graphs;
pub mod needs;
pub mod programs;
pub mod tensors;

/// Fails unless `found` is within `tolerance` of `expected`, relatively.
#[track_caller]
pub fn assert_close(
    found: impl Into<f64>,
    expected: impl Into<f64>,
    tolerance: f64,
    case: impl std::fmt::Display,
) {
    let (found, expected) = (found.into(), expected.into());
    assert!(
        (found - expected).abs() <= tolerance * expected.abs(),
        "{case}: found {found:e}, expected {expected:e}"
    );
}

/// The length of the difference over the length of `expected`.
pub fn relative_error(found: &[f64], expected: &[f64]) -> f64 {
    assert_eq!(found.len(), expected.len());
    let noise: f64 = found.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
    (noise / expected.iter().map(|value| value * value).sum::<f64>()).sqrt()
}
