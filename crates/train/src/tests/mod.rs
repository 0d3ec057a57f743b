//! One body of tests for every set of kernels, and then the parts that need no device.

mod bert;
mod kernels;
mod passes;
mod planned;
mod recipes;

use burn_backend::tensor::Device;
use burn_flex::{Flex, FlexDevice};
use clipscope_quant::{Cpu, Grid, Method};
use clipscope_testkit::{relative_error, tensors::gaussian};

use crate::{
    kernels::{Kernels, TensorOf},
    tensor::Tensor,
};

/// The reference kernels, which use only Burn's own operations and the scalar clips.
struct Twin;

impl Kernels for Twin {
    type Backend = Flex;

    fn clips(x: &Tensor<Flex>, rows: usize, grid: Grid, method: Method) -> Tensor<Flex> {
        Tensor::new(Cpu::Scalar.clips(&x.to_vec().unwrap(), rows, grid, method), &[rows], &FlexDevice)
    }
}

fn random<K: Kernels>(sides: &[usize], seed: u64, device: &Device<K::Backend>) -> TensorOf<K> {
    Tensor::new(gaussian(sides.iter().product(), seed), sides, device)
}

#[track_caller]
fn assert_near(found: &[f32], expected: &[f32], tolerance: f64, what: impl std::fmt::Debug) {
    let [found, expected] =
        [found, expected].map(|values| values.iter().map(|&value| value.into()).collect::<Vec<f64>>());
    assert_eq!(found.len(), expected.len(), "{what:?}");
    let error = relative_error(&found, &expected);
    assert!(found == expected || error <= tolerance, "{what:?} is off by {error}");
}

macro_rules! on_each_device {
    ($($file:ident::$test:ident),+) => {
        mod cpu {
            $(#[test]
            fn $test() {
                super::$file::$test::<crate::kernels::CpuKernels>(&burn_flex::FlexDevice);
            })+
        }

        #[cfg(feature = "gpu")]
        mod gpu {
            use crate::kernels::{Adapter, GpuKernels};

            static DEVICE: std::sync::LazyLock<Option<cubecl::Device>> =
                std::sync::LazyLock::new(|| Adapter::all(&[]).ok()?[0].open().ok());

            $(#[test]
            fn $test() {
                let Some(device) = DEVICE.clone().or_else(clipscope_testkit::needs::skip_without_gpu) else { return };
                super::$file::$test::<GpuKernels>(&device);
            })+
        }
    };
}

on_each_device!(
    bert::gelu_and_adam_match_the_twins,
    kernels::each_estimator_has_its_defined_slope,
    kernels::learned_clips_get_the_codes_beyond_them_and_under_lsq_the_rounding_within,
    kernels::levels_round_ties_to_even_and_a_clip_of_zero_gives_zeros,
    kernels::clips_are_the_scalar_ones,
    kernels::convolutions_and_pools_match_burns,
    passes::a_test_pass_gives_the_logits_of_inference,
    passes::a_step_matches_the_twins,
    planned::a_planned_pass_rounds_as_inference_does,
    planned::a_planned_gradient_is_the_slope_of_the_loss,
    planned::a_learned_step_has_the_gradient_of_lsq
);
