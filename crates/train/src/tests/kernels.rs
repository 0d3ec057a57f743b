use burn_backend::tensor::Device;
use burn_flex::FlexDevice;
use clipscope_model::{Conv, Shape, Window};
use clipscope_quant::{Bits, Cpu, Estimator, Grid, GridKind, Method};
use clipscope_testkit::tensors::heavy_tailed;

use super::{Twin, assert_near, random};
use crate::{
    kernels::{CpuKernels, Kernels, Pool, batch_of, weight_sides},
    tensor::Tensor,
};

pub(super) fn each_estimator_has_its_defined_slope<K: Kernels>(device: &Device<K::Backend>) {
    let x = Tensor::new(vec![-8.0, -2.0, 0.0, 1.0, 4.0, -8.0, -2.0, 0.0, 1.0, 4.0], &[2, 5], device);
    let clips = Tensor::new(vec![2.0, 0.5], &[2], device);
    for (estimator, slopes) in [
        (Estimator::Ste, [1.0; 10]),
        (Estimator::Pwl, [0.0, 1.0, 1.0, 1.0, 0.0, 0.0, 0.0, 1.0, 0.0, 0.0]),
        (Estimator::Mad, [0.25, 1.0, 1.0, 1.0, 0.5, 0.0625, 0.25, 1.0, 0.5, 0.125]),
    ] {
        let gradient =
            K::fake_quantize_backward(Tensor::new(vec![3.0; 10], &[2, 5], device), &x, &clips, estimator);
        assert_eq!(gradient.to_vec().unwrap(), slopes.map(|slope| 3.0 * slope), "{estimator}");
    }
}

pub(super) fn levels_round_ties_to_even_and_a_clip_of_zero_gives_zeros<K: Kernels>(
    device: &Device<K::Backend>,
) {
    let row = [0.25, 0.75, 1.25, 1.75, 9.0, -9.0];
    let (x, clips) = (Tensor::new(row.repeat(2), &[2, 6], device), Tensor::new(vec![3.5, 0.0], &[2], device));
    let levels = K::fake_quantize(x, &clips, Grid::signed(Bits::FOUR, GridKind::Standard));
    assert_eq!(levels.to_vec().unwrap(), [[0.0, 1.0, 1.0, 2.0, 3.5, -4.0], [0.0; 6]].concat());
}

pub(super) fn clips_are_the_scalar_ones<K: Kernels>(device: &Device<K::Backend>) {
    let grid = Grid::signed(Bits::FOUR, GridKind::Standard);
    for (rows, row_len) in [(1, 9), (7, 150), (1, 70_001), (2, 20_000)] {
        let values = heavy_tailed(rows * row_len, 1);
        for method in [Method::Max, Method::Octav, Method::Percentile(99.0)] {
            let clips = K::clips(&Tensor::new(values.clone(), &[rows, row_len], device), rows, grid, method);
            let expected = Cpu::Scalar.clips(&values, rows, grid, method);
            assert_near(&clips.to_vec().unwrap(), &expected, 1e-4, (rows, row_len, method));
        }
    }
}

/// The outputs and gradients of a convolution, and of a max pool with its window.
fn windowed<K: Kernels>(conv: Conv, batch: usize, device: &Device<K::Backend>) -> Vec<Vec<f32>> {
    let pooled = Shape { channels: conv.input.channels, ..conv.output };
    let pool = Pool { window: conv.window, input: conv.input, output: pooled };
    let [x, weights, bias, gradient, of_pooled] = [
        batch_of(batch, conv.input),
        weight_sides(conv),
        [1, 1, 1, conv.output.channels],
        batch_of(batch, conv.output),
        batch_of(batch, pooled),
    ]
    .map(|sides| random::<K>(&sides, sides.iter().sum::<usize>() as u64, device));
    let results = [
        K::conv(conv, &x, &weights, Some(&bias)),
        K::conv_input_gradient(conv, &gradient, &weights),
        K::conv_weight_gradient(conv, &gradient, &x),
        K::max_pool(pool, &x),
        K::max_pool_backward(pool, &of_pooled, &x),
    ];
    results.iter().map(|result| result.to_vec().unwrap()).collect()
}

fn assert_windows_match<K: Kernels>(conv: Conv, batch: usize, device: &Device<K::Backend>) {
    let expected = windowed::<Twin>(conv, batch, &FlexDevice);
    for (nth, (found, expected)) in windowed::<K>(conv, batch, device).iter().zip(expected).enumerate() {
        assert_near(found, &expected, 2e-5, (nth, conv, batch));
    }
}

fn conv(input: Shape, outputs: usize, window: Window, groups: usize) -> Option<Conv> {
    Some(Conv { input, output: window.output(input, outputs)?, window, groups })
}

pub(super) fn convolutions_and_pools_match_burns<K: Kernels>(device: &Device<K::Backend>) {
    let uneven = Window {
        stride: [2, 1],
        dilation: [1, 2],
        pad_before: [0, 2],
        pad_after: [1, 1],
        ..Window::new([2, 3])
    };
    for (input, outputs, window, groups) in [
        (Shape::new(3, 18, 17), 6, Window::new([3, 3]).with_padding(1), 1),
        (Shape::new(5, 8, 9), 21, uneven, 1),
        // This needs more than one of a GPU's tiles on every side.
        (Shape::new(67, 9, 9), 70, Window::new([3, 3]).with_stride(2).with_padding(1), 1),
        // This uses the widest of the processor's tiles in each of the three products.
        (Shape::new(64, 5, 4), 128, Window::new([3, 3]).with_padding(1), 1),
        (Shape::new(10, 7, 7), 10, Window::new([3, 3]).with_stride(2).with_padding(1), 10),
        (Shape::new(4, 3, 3), 6, Window::new([3, 3]), 2),
    ] {
        assert_windows_match::<K>(conv(input, outputs, window, groups).unwrap(), 3, device);
    }
}

proptest::proptest! {
    #![proptest_config(proptest::prelude::ProptestConfig {
        rng_seed: proptest::test_runner::RngSeed::Fixed(5),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn any_window_on_the_cpu_matches_burns(
        (channels, outputs, is_depthwise, batch) in (1..20usize, 1..40usize, proptest::bool::weighted(0.3), 1..9usize),
        (height, width) in (5..21usize, 5..21usize),
        (kernel, stride, dilation) in ([1..4usize, 1..4usize], [1..4usize, 1..4usize], [1..3usize, 1..3usize]),
        pads in [0..2usize, 0..2usize, 0..2usize, 0..2usize],
    ) {
        // A pool needs a pixel in every window.
        let [pad_before, pad_after] = [0, 2].map(|side| [0, 1].map(|axis| pads[side + axis].min(kernel[axis] - 1)));
        let window = Window { kernel, stride, dilation, pad_before, pad_after };
        let (outputs, groups) = if is_depthwise { (channels, channels) } else { (outputs, 1) };
        let conv = conv(Shape::new(channels, height, width), outputs, window, groups).unwrap();
        assert_windows_match::<CpuKernels>(conv, batch, &FlexDevice);
    }
}

#[test]
fn a_large_mean_does_not_cost_the_variance() {
    let values: Vec<f32> = (0..40_000).map(|nth| if nth % 2 == 0 { 4096.0 } else { 4097.0 }).collect();
    let [mean, variance] = CpuKernels::moments(&Tensor::new(values, &[4, 100, 100, 1], &FlexDevice));
    assert_eq!([mean.to_vec().unwrap(), variance.to_vec().unwrap()], [[4096.5], [0.25]]);
}

pub(super) fn learned_clips_get_the_codes_beyond_them_and_under_lsq_the_rounding_within<K: Kernels>(
    device: &Device<K::Backend>,
) {
    // The steps are 1 and 2, and the codes go from −2 to 1. A row is long enough for whole vectors and a rest.
    let tensor = |row: [f32; 5]| Tensor::new(row.repeat(10), &[2, 5, 5, 1], device);
    let (x, clips) = (tensor([-5.0, -1.25, 0.25, 1.0, 3.0]), Tensor::new(vec![1.0, 2.0], &[2], device));
    let grid = Grid::signed(Bits::TWO, GridKind::Standard);
    for (rounding, of_steps) in [(false, [14.0, 14.0]), (true, [13.5, 8.75])] {
        let [values, steps] =
            K::learned_backward(tensor([1.0, 2.0, 4.0, 8.0, 16.0]), &x, &clips, grid, rounding);
        assert_eq!(values.to_vec().unwrap(), [0.0, 2.0, 4.0, 8.0, 0.0].repeat(10));
        assert_eq!(steps.to_vec().unwrap(), of_steps.map(|sum| 5.0 * sum));
    }
}
