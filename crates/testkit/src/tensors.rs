//! Tensors that break clip algorithms, and OCTAV straight from its definition.

use clipscope_quant::{Bits, Grid, GridKind};
use rand::{Rng, SeedableRng};
use rand_distr::{StandardNormal, StudentT};
use rand_pcg::Pcg64Mcg;

pub fn gaussian(len: usize, seed: u64) -> Vec<f32> {
    Pcg64Mcg::seed_from_u64(seed).sample_iter(StandardNormal).take(len).collect()
}

pub fn heavy_tailed(len: usize, seed: u64) -> Vec<f32> {
    Pcg64Mcg::seed_from_u64(seed).sample_iter(StudentT::new(2.0).unwrap()).take(len).collect()
}

/// Each hard kind of tensor at this length, with its name.
pub fn hard_cases(len: usize) -> Vec<(&'static str, Vec<f32>)> {
    let normal = gaussian(len, 1);
    let map =
        |rule: &dyn Fn(usize, f32) -> f32| normal.iter().enumerate().map(|(at, &x)| rule(at, x)).collect();
    let mut sorted = normal.clone();
    sorted.sort_by(f32::total_cmp);
    vec![
        ("gaussian", normal.clone()),
        ("heavy-tailed", heavy_tailed(len, 2)),
        ("90% zero", map(&|at, x| if at % 10 == 0 { x } else { 0.0 })),
        ("constant", vec![-0.7; len]),
        ("all zero", map(&|_, x| 0.0 * x)),
        ("one element", vec![-2.5]),
        ("sorted", sorted),
        ("single outlier", map(&|at, x| if at == len / 3 { 1e6 } else { x })),
        ("few values", map(&|_, x| x.round())),
        ("magnitude 1e-20", map(&|_, x| x * 1e-20)),
        ("magnitude 1e20", map(&|_, x| x * 1e20)),
        ("near the largest float", map(&|_, x| x * 5e37)),
    ]
}

/// The coarsest, a middling and the finest grid.
pub fn grids() -> [Grid; 3] {
    [
        Grid::signed(Bits::TWO, GridKind::Standard),
        Grid::signed(Bits::FOUR, GridKind::Paper),
        Grid::unsigned(Bits::EIGHT, GridKind::Standard),
    ]
}

/// Bisects on the inequality that defines the root. It shares no step with the product's algorithms.
pub fn octav_by_definition(values: &[f32], grid: Grid) -> f32 {
    let noise = 1.0 / (12.0 * f64::from(grid.steps()).powi(2));
    let holds = |clip: f32| {
        let (mut kept, mut excess) = (0u64, 0.0);
        for magnitude in values.iter().map(|value| value.abs()) {
            kept += u64::from((magnitude > 0.0) & (magnitude <= clip));
            excess += (f64::from(magnitude) - f64::from(clip)).max(0.0);
        }
        noise * f64::from(clip) * kept as f64 >= excess
    };
    let (mut low, mut high) = (0, f32::MAX.to_bits());
    while low < high {
        let middle = low.midpoint(high);
        if holds(f32::from_bits(middle)) { high = middle } else { low = middle + 1 }
    }
    f32::from_bits(high)
}
