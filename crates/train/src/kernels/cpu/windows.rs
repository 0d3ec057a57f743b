//! Windows that keep the channels apart: depthwise convolution and max pooling.

use clipscope_model::{Conv, Shape, Window};

use super::{Pool, slices::by_image, vectorized};

/// Each output pixel's taps that fall inside the input, worked out once for a whole batch.
struct Taps {
    /// A tap, and the input pixel under it.
    entries: Vec<[usize; 2]>,
    /// Where each output pixel's entries start, and the last one's end.
    starts: Vec<usize>,
}

impl Taps {
    fn new(window: Window, input: Shape, output: Shape) -> Self {
        let (mut entries, mut starts) = (Vec::new(), vec![0]);
        for pixel in 0..output.pixels() {
            window.visit(input, pixel / output.width, pixel % output.width, |tap, source| {
                entries.push([tap, source])
            });
            starts.push(entries.len());
        }
        Self { entries, starts }
    }

    #[inline(always)]
    fn by_pixel(&self) -> impl Iterator<Item = &[[usize; 2]]> {
        self.starts.windows(2).map(|span| &self.entries[span[0]..span[1]])
    }
}

#[inline(always)]
fn pixel(values: &[f32], nth: usize, channels: usize) -> &[f32] {
    &values[nth * channels..][..channels]
}

#[inline(always)]
fn add_products(totals: &mut [f32], first: &[f32], second: &[f32]) {
    for ((total, first), second) in totals.iter_mut().zip(first).zip(second) {
        *total += first * second;
    }
}

/// From PyTorch's layout to one row of channels for each tap.
fn by_tap(conv: Conv, weights: &[f32]) -> Vec<f32> {
    Shape::new(conv.groups, 1, conv.window.taps()).interleave(weights)
}

pub(super) fn depthwise(conv: Conv, x: &[f32], weights: &[f32], bias: &[f32]) -> Vec<f32> {
    let (taps, weights, channels) =
        (Taps::new(conv.window, conv.input, conv.output), by_tap(conv, weights), conv.groups);
    by_image(x, conv.input.size(), conv.output.size(), |_, x, output| {
        vectorized!(for (output, taps) in output.chunks_exact_mut(channels).zip(taps.by_pixel()) {
            output.copy_from_slice(bias);
            for &[tap, source] in taps {
                add_products(output, pixel(x, source, channels), pixel(&weights, tap, channels));
            }
        })
    })
}

pub(super) fn depthwise_input_gradient(conv: Conv, gradient: &[f32], weights: &[f32]) -> Vec<f32> {
    let (taps, weights, channels) =
        (Taps::new(conv.window, conv.input, conv.output), by_tap(conv, weights), conv.groups);
    by_image(gradient, conv.output.size(), conv.input.size(), |_, gradient, totals| {
        vectorized!(for (gradient, taps) in gradient.chunks_exact(channels).zip(taps.by_pixel()) {
            for &[tap, source] in taps {
                add_products(&mut totals[source * channels..], gradient, pixel(&weights, tap, channels));
            }
        })
    })
}

pub(super) fn depthwise_weight_gradient(conv: Conv, gradient: &[f32], x: &[f32]) -> Vec<f32> {
    let (taps, channels) = (Taps::new(conv.window, conv.input, conv.output), conv.groups);
    let mut totals = vec![0.0; conv.window.taps() * channels];
    for (gradient, x) in gradient.chunks(conv.output.size()).zip(x.chunks(conv.input.size())) {
        vectorized!(for (gradient, taps) in gradient.chunks_exact(channels).zip(taps.by_pixel()) {
            for &[tap, source] in taps {
                add_products(&mut totals[tap * channels..], gradient, pixel(x, source, channels));
            }
        });
    }
    Shape::new(conv.window.taps(), 1, channels).interleave(&totals)
}

pub(super) fn max_pool(pool: Pool, x: &[f32]) -> Vec<f32> {
    let (taps, channels) = (Taps::new(pool.window, pool.input, pool.output), pool.input.channels);
    by_image(x, pool.input.size(), pool.output.size(), |_, x, output| {
        output.fill(f32::MIN);
        vectorized!(for (output, taps) in output.chunks_exact_mut(channels).zip(taps.by_pixel()) {
            for &[_, source] in taps {
                for (largest, &value) in output.iter_mut().zip(pixel(x, source, channels)) {
                    *largest = if value < *largest { *largest } else { value };
                }
            }
        })
    })
}

pub(super) fn max_pool_backward(pool: Pool, gradient: &[f32], x: &[f32]) -> Vec<f32> {
    let (taps, channels) = (Taps::new(pool.window, pool.input, pool.output), pool.input.channels);
    by_image(x, pool.input.size(), pool.input.size(), |nth, x, totals| {
        let gradient = pixel(gradient, nth, pool.output.size());
        for (gradient, taps) in gradient.chunks_exact(channels).zip(taps.by_pixel()) {
            for (channel, gradient) in gradient.iter().enumerate() {
                let (mut place, mut largest) = (channel, f32::NEG_INFINITY);
                for [_, source] in taps {
                    let next = source * channels + channel;
                    // Which value wins is as good as random, so a branch would often be mispredicted.
                    place = std::hint::select_unpredictable(x[next] > largest, next, place);
                    largest = largest.max(x[next]);
                }
                totals[place] += gradient;
            }
        }
    })
}
