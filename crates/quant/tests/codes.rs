//! Grids, rounding and the spelling of settings.

use clipscope_quant::{Bits, Cpu, Estimator, Grid, GridKind, Method, Multiplier};
use clipscope_testkit::tensors::grids;
use proptest::{prelude::*, test_runner::RngSeed};

#[test]
fn grids_have_the_documented_codes_and_steps() {
    let describe = |grid: Grid| (grid.lowest(), grid.highest(), grid.steps());
    assert_eq!(describe(Grid::signed(Bits::EIGHT, GridKind::Standard)), (-128, 127, 127));
    assert_eq!(describe(Grid::signed(Bits::FOUR, GridKind::Paper)), (-8, 7, 8));
    assert_eq!(describe(Grid::unsigned(Bits::TWO, GridKind::Standard)), (0, 3, 3));
    assert_eq!(describe(Grid::unsigned(Bits::EIGHT, GridKind::Paper)), (0, 255, 256));
    assert_eq!(Grid::signed(Bits::FOUR, GridKind::Paper).noise_constant(), 0.25f64.powi(4) / 3.0);
}

#[test]
fn ties_round_to_even_and_ends_clamp() {
    let values = [0.25, 0.75, 1.25, 1.75, -0.25, -0.75, 1e30, -1e30, 1.25];
    for cpu in [Cpu::Scalar, Cpu::Simd] {
        let mut codes = [0; 9];
        cpu.quantize(&values, Grid::signed(Bits::FOUR, GridKind::Standard), 0.5, &mut codes);
        assert_eq!(codes, [0, 2, 2, 4, 0, -2, 7, -8, 2]);
    }
    assert_eq!([1, 3, 5, -1, -3, -5].map(|sum| Multiplier::new(0.5).apply(sum)), [0, 2, 2, 0, -2, -2]);
}

#[test]
fn extreme_multipliers_still_give_the_right_codes() {
    assert_eq!(Multiplier::new(1e-12).apply(i32::MAX), 0);
    assert_eq!(Multiplier::new(1e30).apply(0), 0);
    assert!(Multiplier::new(1e30).apply(-1) < -256);
    assert_eq!(Multiplier::new(1.0 - 1e-12).apply(i32::MIN), i64::from(i32::MIN));
}

#[test]
fn settings_read_what_they_print_and_refuse_the_rest() {
    for method in Method::USUAL {
        assert_eq!(method.to_string().parse(), Ok(method));
    }
    assert_eq!(" OCTAV ".parse(), Ok(Method::Octav));
    for bad in ["percentile", "percentile:0", "percentile:101", "sigma:nan", "sigma:-1", "max:2", ""] {
        assert!(bad.parse::<Method>().is_err(), "{bad}");
    }
    assert_eq!(
        "9".parse::<Bits>().unwrap_err().to_string(),
        "expected a width from 2 to 8 bits, found \"9\""
    );
}

#[test]
fn estimators_differ_only_beyond_the_clip() {
    let slopes =
        |value| [Estimator::Ste, Estimator::Pwl, Estimator::Mad].map(|estimator| estimator.slope(value, 2.0));
    assert_eq!(slopes(-2.0), [1.0; 3]);
    assert_eq!(slopes(-8.0), [1.0, 0.0, 0.25]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Default::default() })]

    #[test]
    fn simd_codes_are_the_scalar_codes(
        values in prop::collection::vec(prop_oneof![any::<f32>(), -3f32..3.0], 0..50),
        clip in prop_oneof![0f32..3.0, prop::num::f32::POSITIVE | prop::num::f32::SUBNORMAL | prop::num::f32::NORMAL],
        grid in prop::sample::select(grids().to_vec()),
    ) {
        let [scalar, simd] = [Cpu::Scalar, Cpu::Simd].map(|cpu| {
            let mut codes = vec![0; values.len()];
            cpu.quantize(&values, grid, grid.step(clip), &mut codes);
            codes
        });
        prop_assert_eq!(scalar, simd);
    }

    #[test]
    fn a_multiplier_rounds_the_exact_product(sum: i32, exponent in -31.0..28f64) {
        let multiplier = Multiplier::new(exponent.exp2());
        let held = f64::from(multiplier.mantissa()) / f64::from(multiplier.shift()).exp2();
        prop_assert!(multiplier.mantissa() >> 30 == 1 && (held / exponent.exp2() - 1.0).abs() < 1e-9);
        let (product, unit) = (i128::from(sum) * i128::from(multiplier.mantissa()), 1i128 << multiplier.shift());
        let result = i128::from(multiplier.apply(sum));
        let twice_off = 2 * (result * unit - product).abs();
        prop_assert!(twice_off < unit || (twice_off == unit && result % 2 == 0));
    }
}
