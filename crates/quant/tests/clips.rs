//! Every method on both CPU paths, and from a histogram.

use clipscope_quant::{Bits, Cpu, Grid, GridKind, Histogram, Method};
use clipscope_testkit::{
    assert_close,
    tensors::{gaussian, grids, hard_cases, heavy_tailed, octav_by_definition},
};
use proptest::{prelude::*, test_runner::RngSeed};

const CPUS: [Cpu; 2] = [Cpu::Scalar, Cpu::Simd];

fn four_bits() -> Grid {
    Grid::signed(Bits::FOUR, GridKind::Standard)
}

#[test]
fn octav_meets_its_definition_on_hard_tensors() {
    for (name, values) in [7, 1000, 200_003].into_iter().flat_map(hard_cases) {
        for grid in grids() {
            let expected = octav_by_definition(&values, grid);
            for cpu in CPUS {
                let case = format!("{name}, {} values, {grid:?}, {cpu:?}", values.len());
                assert_close(cpu.clip(&values, grid, Method::Octav), expected, 1e-6, case);
            }
        }
    }
}

#[test]
fn the_scalar_and_simd_paths_choose_the_same_clips() {
    for (name, values) in hard_cases(70_001) {
        for method in Method::USUAL {
            let [scalar, simd] = CPUS.map(|cpu| cpu.clip(&values, four_bits(), method));
            assert_close(simd, scalar, 1e-6, format!("{name}, {method}"));
        }
    }
}

#[test]
fn a_histogram_gives_the_clips_of_its_values() {
    for (name, values) in hard_cases(100_000) {
        let points = Histogram::of(&values).binned().unwrap();
        for grid in grids() {
            for method in [
                Method::Max,
                Method::Octav,
                Method::Percentile(99.9),
                Method::Percentile(50.0),
                Method::Sigma(2.0),
            ] {
                let exact = Cpu::Simd.clip(&values, grid, method);
                assert_close(points.clip(grid, method), exact, 2e-3, format!("{name}, {method}, {grid:?}"));
            }
        }
        let error = |clip| Cpu::Simd.mse(&values, &[clip], four_bits());
        let best = error(Cpu::Simd.clip(&values, four_bits(), Method::Sweep));
        assert_close(error(points.clip(four_bits(), Method::Sweep)), best, 1e-3, name);
    }
}

#[test]
fn a_histogram_ignores_order_and_batches() {
    let mut values = heavy_tailed(10_000, 5);
    let whole = Histogram::of(&values);
    values.reverse();
    let mut batched = Histogram::default();
    values.chunks(77).for_each(|batch| batched.add(batch));
    assert!(whole == batched);
}

#[test]
fn a_histogram_refuses_nan_and_infinity() {
    for bad in [f32::NAN, -f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
        assert_eq!(Histogram::of(&[1.0, bad]).binned(), None);
    }
}

#[test]
fn simple_methods_give_values_worked_out_on_paper() {
    let values = [0.0, -1.0, 2.0, -4.0, 10.0];
    for cpu in CPUS {
        let clip = |method| cpu.clip(&values, four_bits(), method);
        assert_eq!(clip(Method::Max), 10.0);
        assert_eq!(clip(Method::Percentile(87.5)), 7.0);
        assert_eq!(cpu.clip(&[0.0, 0.0, 0.0, 3.0], four_bits(), Method::Percentile(50.0)), 3.0);
        assert_close(clip(Method::Sigma(1.0)), 24.2f64.sqrt(), 1e-6, "sigma");
        assert_eq!(clip(Method::Sigma(5.0)), 10.0);
        assert_eq!(cpu.clips(&[1.0, -2.0, 0.0, 0.0], 2, four_bits(), Method::Max), [2.0, 0.0]);
        assert_eq!(cpu.mse(&[7.0, 0.25, 0.0, 0.0], &[7.0, 0.0], four_bits()), 0.25 * 0.25 / 4.0);
    }
}

/// Finds the entropy clip by working out each threshold's divergence bin by bin.
fn entropy_by_definition(values: &[f32], grid: Grid) -> f32 {
    let max = values.iter().fold(0.0f32, |max, value| max.max(value.abs()));
    let mut counts = [0.0f64; 2048];
    for value in values.iter().filter(|value| **value != 0.0) {
        counts[((f64::from(value.abs()) / f64::from(max) * 2048.0) as usize).min(2047)] += 1.0;
    }
    let divergence = |kept: usize| {
        let level = |bin: usize| {
            let position = (bin as f64 + 0.5) / kept as f64 * f64::from(grid.steps());
            ((position - 0.5).ceil() as usize).min(grid.highest() as usize)
        };
        let mut levels = [(0.0, 0.0); 256];
        for bin in (0..kept).filter(|&bin| counts[bin] > 0.0) {
            levels[level(bin)] = (levels[level(bin)].0 + counts[bin], levels[level(bin)].1 + 1.0);
        }
        let p = |bin: usize| if bin + 1 == kept { counts[bin..].iter().sum() } else { counts[bin] };
        let q =
            |bin: usize| if counts[bin] > 0.0 { levels[level(bin)].0 / levels[level(bin)].1 } else { 0.0 };
        (0..kept).filter(|&bin| p(bin) > 0.0).map(|bin| p(bin) * (p(bin) / q(bin)).ln()).sum::<f64>()
    };
    let scored = (128.max(grid.steps() as usize)..=2048).rev().map(|kept| (kept, divergence(kept)));
    max * scored.min_by(|a, b| a.1.total_cmp(&b.1)).unwrap().0 as f32 / 2048.0
}

#[test]
fn entropy_has_the_least_divergence() {
    for values in [gaussian(50_000, 8), heavy_tailed(50_000, 9), gaussian(150, 10)] {
        for grid in grids() {
            let found = Cpu::Simd.clip(&values, grid, Method::Entropy);
            assert_close(found, entropy_by_definition(&values, grid), 1e-6, format!("{grid:?}"));
        }
    }
    assert_eq!(Cpu::Simd.clip(&[0.5, 0.5, -1.0], four_bits(), Method::Entropy), 1.0);
}

#[test]
fn error_curves_split_the_true_error_and_bottom_out_at_octav() {
    let values = gaussian(200_000, 4);
    let (points, grid) = (Histogram::of(&values).binned().unwrap(), four_bits());
    let root = points.clip(grid, Method::Octav);
    for clip in [0.5 * root, 0.9 * root, 1.1 * root, points.max()] {
        assert_close(
            points.measured_noise(grid, clip).total(),
            Cpu::Simd.mse(&values, &[clip], grid),
            2e-3,
            clip,
        );
        assert!(points.modelled_noise(grid, clip).total() > points.modelled_noise(grid, root).total());
    }
    assert_eq!(points.measured_noise(grid, points.max()).clipping, 0.0);
    assert_close(points.clipped_share(1.96), 0.05, 0.03, "two tails");
    for first in [None, Some(0.01), Some(100.0)] {
        assert_close(
            *points.octav_iterates(grid, first).last().unwrap(),
            root,
            1e-4,
            format!("from {first:?}"),
        );
    }
}

#[test]
fn the_bare_recursion_swings_on_a_constant_tensor() {
    let points = Histogram::of(&[3.0; 10]).binned().unwrap();
    assert_eq!(points.octav_iterates(four_bits(), None), [3.0, 0.0, 3.0]);
    assert_eq!(points.clip(four_bits(), Method::Octav), 3.0);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_finite_row_gets_a_clip_within_its_max(
        values in prop::collection::vec(prop_oneof![any::<f32>(), -2f32..2.0, Just(0.0), Just(1.0)], 1..80),
        grid in prop::sample::select(grids().to_vec()),
    ) {
        let max = Cpu::Scalar.clip(&values, grid, Method::Max);
        let points = Histogram::of(&values).binned().unwrap();
        for method in Method::USUAL {
            for clip in [Cpu::Scalar.clip(&values, grid, method), Cpu::Simd.clip(&values, grid, method), points.clip(grid, method)] {
                prop_assert!(clip <= max && (clip > 0.0) == (max > 0.0), "{method} gave {clip} of {max}");
            }
        }
        let (found, expected) = (Cpu::Simd.clip(&values, grid, Method::Octav), octav_by_definition(&values, grid));
        prop_assert!(found.to_bits().abs_diff(expected.to_bits()) <= 2, "{found} for {expected}");
    }
}
