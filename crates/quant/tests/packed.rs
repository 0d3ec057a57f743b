//! Packed codes, against the grid's own rounding.

use clipscope_quant::{Bits, Cpu, Grid, GridKind, Method, Packing};
use clipscope_testkit::tensors::heavy_tailed;

/// What arrives, and the errors that stay.
fn sent(packing: Packing, values: &[f32], mut errors: Vec<f32>) -> [Vec<f32>; 2] {
    let (mut bytes, mut arrived) = (vec![0xa5; packing.bytes(values.len())], vec![0.0; values.len()]);
    packing.pack(values, &mut errors, &mut bytes);
    packing.add_unpacked(&bytes, &mut arrived);
    [arrived, errors]
}

#[test]
fn each_block_arrives_on_its_own_levels_and_the_rest_stays() {
    for bits in Bits::ALL {
        for (method, len) in
            [Method::Max, Method::Octav].into_iter().flat_map(|it| [0, 1, 5, 2048, 4999].map(|len| (it, len)))
        {
            let (values, earlier, grid) =
                (heavy_tailed(len, 1), heavy_tailed(len, 2), Grid::signed(bits, GridKind::Standard));
            let sums = Vec::from_iter(values.iter().zip(&earlier).map(|(value, error)| value + error));
            let on_levels = |block: &[f32]| {
                let step = grid.step(Cpu::Simd.clip(block, grid, method));
                Vec::from_iter(block.iter().map(|&value| grid.code(value, step) as f32 * step))
            };
            let expected = Vec::from_iter(sums.chunks(2048).flat_map(on_levels));
            let missed = Vec::from_iter(sums.iter().zip(&expected).map(|(sum, level)| sum - level));
            assert!(
                sent(Packing::new(bits, method), &values, earlier) == [expected, missed],
                "{len} at {bits} bits, {method}"
            );
        }
    }
    assert_eq!(
        [Bits::TWO, Bits::FOUR, Bits::EIGHT].map(|bits| Packing::new(bits, Method::Max).bytes(2051)),
        [521, 1034, 2059]
    );
}

#[test]
fn a_block_that_is_not_finite_arrives_as_nan_and_spoils_no_other() {
    for fault in [f32::NAN, f32::NEG_INFINITY] {
        let mut values = vec![0.0; 2050];
        values[2049] = fault;
        let [arrived, errors] = sent(Packing::new(Bits::FOUR, Method::Octav), &values, vec![0.0; 2050]);
        assert!(arrived[..2048] == [0.0; 2048] && arrived[2048..].iter().all(|value| value.is_nan()));
        assert!(errors == [0.0; 2050]);
    }
}
