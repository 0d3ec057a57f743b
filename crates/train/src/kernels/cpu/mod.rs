//! Fused SIMD kernels on the tensors of Burn's CPU back end. Sums are taken in an order that depends only on the
//! number of threads, so a run repeats exactly.

mod channels;
mod dense;
mod descent;
mod geometry;
mod slices;
mod tile;
mod windows;

use std::f32::consts::FRAC_1_SQRT_2;

use burn_flex::Flex;
use clipscope_model::{Activation, Conv, Rearrangement, Shape, activation::HardSwish};
use clipscope_quant::{Cpu, Estimator, Grid, Levels, Method};
use rayon::prelude::*;

use self::slices::{by_image, combine, in_place, map, per_channel, row_sums, tensor, values, values_mut};
use super::{AdamStep, Kernels, NORMAL_PEAK, Pointwise, Pool, batch_of, portable, weight_sides};

type Tensor = crate::tensor::Tensor<Flex>;

/// The values that a thread takes at a time.
const CHUNK: usize = 1 << 14;

/// Compiles the loops in `body` for the widest vectors that the processor has.
macro_rules! vectorized {
    ($body:expr) => {
        fearless_simd::dispatch!(fearless_simd::Level::new(), _simd => $body)
    };
}
use vectorized;

pub(crate) struct CpuKernels;

const HARD_SWISH: Activation = Activation::HardSwish(HardSwish);

impl Kernels for CpuKernels {
    type Backend = Flex;

    fn clips(x: &Tensor, rows: usize, grid: Grid, method: Method) -> Tensor {
        tensor(Cpu::Simd.clips(&values(x), rows, grid, method), &[rows])
    }

    fn fake_quantize(x: Tensor, clips: &Tensor, grid: Grid) -> Tensor {
        let (lowest, highest, clips) = (grid.lowest() as f32, grid.highest() as f32, values(clips));
        map(x, clips.len(), |row| {
            let step = grid.step(clips[row]);
            let unit = if clips[row] > 0.0 { step } else { 0.0 };
            move |value: f32| clamp((value / step).round_ties_even(), lowest, highest) * unit
        })
    }

    fn fake_quantize_backward(gradient: Tensor, x: &Tensor, clips: &Tensor, estimator: Estimator) -> Tensor {
        let clips = values(clips);
        let (rows, clips) = (clips.len(), &clips[..]);
        match estimator {
            Estimator::Ste => gradient,
            Estimator::Pwl => combine(gradient, x, rows, |row| {
                let clip = clips[row];
                move |gradient, x| gradient * Estimator::Pwl.slope(x, clip)
            }),
            Estimator::Mad => combine(gradient, x, rows, |row| {
                let clip = clips[row];
                move |gradient, x| gradient * Estimator::Mad.slope(x, clip)
            }),
        }
    }

    fn learned_backward(
        gradient: Tensor,
        x: &Tensor,
        clips: &Tensor,
        grid: Grid,
        rounding: bool,
    ) -> [Tensor; 2] {
        let (lowest, highest, clips) = (grid.lowest() as f32, grid.highest() as f32, values(clips));
        let positions = |row: usize| {
            let step = grid.step(clips[row]);
            move |x: f32| (x / step, clamp(x / step, lowest, highest))
        };
        let of_steps = row_sums(&gradient, x, clips.len(), |row| {
            let (position, share) = (positions(row), f32::from(rounding));
            move |gradient, x| {
                let (position, within) = position(x);
                gradient
                    * if position == within { share * (within.round_ties_even() - within) } else { within }
            }
        });
        let of_values = combine(gradient, x, clips.len(), |row| {
            let position = positions(row);
            move |gradient, x| if position(x).0 == position(x).1 { gradient } else { 0.0 }
        });
        [of_values, tensor(of_steps, &[clips.len()])]
    }

    fn conv(conv: Conv, x: &Tensor, weights: &Tensor, bias: Option<&Tensor>) -> Tensor {
        let kernel = match Grouping::of(conv) {
            Grouping::Dense => dense::forward,
            Grouping::Depthwise => windows::depthwise,
            Grouping::Other => return portable::conv(conv, x, weights, bias),
        };
        let bias = bias.map_or(vec![0.0; conv.output.channels].into(), values);
        tensor(kernel(conv, &values(x), &values(weights), &bias), &batch_of(x.batch(), conv.output))
    }

    fn conv_input_gradient(conv: Conv, gradient: &Tensor, weights: &Tensor) -> Tensor {
        let kernel = match Grouping::of(conv) {
            Grouping::Dense => dense::input_gradient,
            Grouping::Depthwise => windows::depthwise_input_gradient,
            Grouping::Other => return portable::conv_input_gradient(conv, gradient, weights),
        };
        tensor(kernel(conv, &values(gradient), &values(weights)), &batch_of(gradient.batch(), conv.input))
    }

    fn conv_weight_gradient(conv: Conv, gradient: &Tensor, x: &Tensor) -> Tensor {
        let kernel = match Grouping::of(conv) {
            Grouping::Dense => dense::weight_gradient,
            Grouping::Depthwise => windows::depthwise_weight_gradient,
            Grouping::Other => return portable::conv_weight_gradient(conv, gradient, x),
        };
        let images = x.batch().div_ceil(rayon::current_num_threads());
        let (gradient, x) = (values(gradient), values(x));
        let shares =
            gradient.par_chunks(images * conv.output.size()).zip(x.par_chunks(images * conv.input.size()));
        let shares: Vec<Vec<f32>> = shares.map(|(gradient, x)| kernel(conv, gradient, x)).collect();
        let shares = shares.into_iter().map(|share| tensor(share, &weight_sides(conv)));
        shares.reduce(|total, share| Self::add(total, &share)).expect("a batch has an image")
    }

    fn moments(x: &Tensor) -> [Tensor; 2] {
        channels::moments(&values(x), x.channels()).map(per_channel)
    }

    fn totals(x: &Tensor) -> Tensor {
        let (zeros, x) = (vec![0.0; x.channels()], values(x));
        let [totals, _] = channels::totals(&x, &x, &zeros, |value, _| [value, 0.0]);
        per_channel(totals)
    }

    fn totals_along(gradient: &Tensor, x: &Tensor, centre: &Tensor) -> [Tensor; 2] {
        let terms = |gradient: f32, offset: f32| [gradient, gradient * offset];
        channels::totals(&values(gradient), &values(x), &values(centre), terms).map(per_channel)
    }

    fn rescale(x: Tensor, by: [&Tensor; 3]) -> Tensor {
        tensor(
            channels::rescale(&values(&x), by.map(values).each_ref().map(|figures| &figures[..])),
            &x.sides(),
        )
    }

    fn scale_and_add(y: Tensor, scale: &Tensor, x: &Tensor, [centre, gain, shift]: [&Tensor; 3]) -> Tensor {
        let figures = [scale, centre, gain, shift].map(values);
        in_place(y, |y| {
            channels::scale_and_add(y, &values(x), figures.each_ref().map(|figures| &figures[..]))
        })
    }

    fn add(first: Tensor, second: &Tensor) -> Tensor {
        combine(first, second, 1, |_| |first, second| first + second)
    }

    fn pointwise(function: Pointwise, x: Tensor) -> Tensor {
        match function {
            Pointwise::Clamp { low, high } => map(x, 1, |_| move |x| clamp(x, low, high)),
            // Naming MobileNet's activation lets the compiler vectorize its loop.
            Pointwise::Activation(HARD_SWISH) => map(x, 1, |_| |x| HARD_SWISH.at(x, 0.0)),
            Pointwise::Activation(function) => map(x, 1, |_| move |x| function.at(x, 0.0)),
            Pointwise::Round(Levels { lowest, highest, step }) => map(x, 1, |_| {
                move |x| clamp((x / step).round_ties_even(), lowest as f32, highest as f32) * step
            }),
        }
    }

    fn pointwise_backward(function: Pointwise, gradient: Tensor, x: &Tensor) -> Tensor {
        match function {
            Pointwise::Clamp { low, high } => combine(gradient, x, 1, |_| {
                move |gradient, x| if (x > low) & (x < high) { gradient } else { 0.0 }
            }),
            Pointwise::Round(levels) => Self::pointwise_backward(Pointwise::within(levels), gradient, x),
            Pointwise::Activation(HARD_SWISH) => {
                combine(gradient, x, 1, |_| |gradient, x| gradient * HARD_SWISH.slope(x, 0.0))
            }
            Pointwise::Activation(function) => {
                combine(gradient, x, 1, |_| move |gradient, x| gradient * function.slope(x, 0.0))
            }
        }
    }

    fn gelu(x: Tensor) -> Tensor {
        map(x, 1, |_| |x| x * normal_share(x))
    }

    fn gelu_backward(gradient: Tensor, x: &Tensor) -> Tensor {
        combine(gradient, x, 1, |_| {
            |gradient, x| gradient * (normal_share(x) + x * NORMAL_PEAK * (-0.5 * x * x).exp())
        })
    }

    fn sum_of_squares(x: &Tensor) -> Tensor {
        tensor(vec![descent::sum_of_squares(&values(x)) as f32], &[1])
    }

    fn adam(
        parameter: &mut Tensor,
        [mut mean, mut square]: [Tensor; 2],
        gradient: Tensor,
        step: AdamStep,
    ) -> [Tensor; 2] {
        descent::adam([parameter, &mut mean, &mut square].map(values_mut), &values(&gradient), step);
        [mean, square]
    }

    fn max_pool(pool: Pool, x: &Tensor) -> Tensor {
        tensor(windows::max_pool(pool, &values(x)), &batch_of(x.batch(), pool.output))
    }

    fn max_pool_backward(pool: Pool, gradient: &Tensor, x: &Tensor) -> Tensor {
        tensor(windows::max_pool_backward(pool, &values(gradient), &values(x)), &x.sides())
    }

    fn gather(moves: &Rearrangement, x: &Tensor, output: Shape) -> Tensor {
        let moved = by_image(&values(x), x.len() / x.batch(), output.size(), |_, image, moved| {
            for (value, &source) in moved.iter_mut().zip(moves.sources()) {
                *value = image.get(source as usize).copied().unwrap_or(0.0);
            }
        });
        tensor(moved, &batch_of(x.batch(), output))
    }

    fn gather_backward(moves: &Rearrangement, gradient: &Tensor, input: Shape) -> Tensor {
        let totals =
            by_image(&values(gradient), moves.sources().len(), input.size(), |_, gradient, totals| {
                for (gradient, &source) in gradient.iter().zip(moves.sources()) {
                    if let Some(total) = totals.get_mut(source as usize) {
                        *total += gradient;
                    }
                }
            });
        tensor(totals, &batch_of(gradient.batch(), input))
    }
}

enum Grouping {
    Dense,
    Depthwise,
    Other,
}

impl Grouping {
    fn of(conv: Conv) -> Self {
        match conv.groups {
            1 => Self::Dense,
            groups if [conv.input.channels, conv.output.channels] == [groups; 2] => Self::Depthwise,
            _ => Self::Other,
        }
    }
}

/// NaN stays NaN, so that a run that diverges shows it.
#[inline(always)]
fn clamp(value: f32, low: f32, high: f32) -> f32 {
    let raised = if value < low { low } else { value };
    if raised > high { high } else { raised }
}

#[inline]
fn normal_share(x: f32) -> f32 {
    0.5 * (1.0 + libm::erff(x * FRAC_1_SQRT_2))
}
