//! A convolution and its two gradients, as tiled products of matrices.

use bytemuck::{Pod, Zeroable};
use clipscope_model::{Conv, Shape, Window};

use super::Launch;
use crate::{commands::MOST_WORKGROUPS, shader};

/// This must equal `SIDE` in the shader.
const TILE_SIDE: usize = 64;
/// A weight gradient has few tiles and a long depth, which is sliced to make about this many workgroups.
const BUSY_WORKGROUPS: usize = 2048;
const SHORTEST_SLICE: usize = 256;

/// A convolution or one of its gradients. Each variant names its two operands in the order of their buffers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ConvPass {
    /// The input and the weights.
    Forward,
    /// The output's gradient and the weights.
    InputGradient,
    /// The input and the output's gradient.
    WeightGradient,
}

/// The third buffer gets `slices` results of `len` values each, whose sum is the answer.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Product {
    pub launch: Launch,
    pub slices: usize,
    pub len: usize,
}

/// The twin of `Product` in WGSL.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct ProductParams {
    pairs: [[u32; 2]; 6],
    channels: [u32; 2],
    sides: [u32; 3],
    slice_depth: u32,
    slices: u32,
    unused: u32,
}

/// The launch of this pass, or `None` for a layer with groups or a batch too large for the shader's indices.
pub fn convolution(pass: ConvPass, conv: Conv, batch: usize) -> Option<Product> {
    let Conv { input, output, window, groups } = conv;
    let (shader, sides @ [rows, columns, depth]) = match pass {
        ConvPass::Forward => {
            (shader::CONV_FORWARD, [batch * output.pixels(), output.channels, window.taps() * input.channels])
        }
        ConvPass::InputGradient => (
            shader::CONV_INPUT_GRADIENT,
            [batch * input.pixels(), input.channels, window.taps() * output.channels],
        ),
        ConvPass::WeightGradient => (
            shader::CONV_WEIGHT_GRADIENT,
            [window.taps() * input.channels, output.channels, batch * output.pixels()],
        ),
    };
    if groups > 1 || batch * input.size().max(output.size()) > i32::MAX as usize {
        return None;
    }
    let tiles = rows.div_ceil(TILE_SIDE) * columns.div_ceil(TILE_SIDE);
    let slices = if pass == ConvPass::WeightGradient {
        (BUSY_WORKGROUPS / tiles).min(depth / SHORTEST_SLICE).max(1)
    } else {
        1
    };
    let (plane, Window { kernel, stride, dilation, pad_before, .. }) =
        (|shape: Shape| [shape.height, shape.width], window);
    let params = ProductParams {
        pairs: [plane(input), plane(output), kernel, stride, dilation, pad_before]
            .map(|pair| pair.map(|it| it as u32)),
        channels: [input.channels as u32, output.channels as u32],
        sides: sides.map(|side| side as u32),
        slice_depth: depth.div_ceil(slices) as u32,
        slices: slices as u32,
        unused: 0,
    };
    let workgroups = [tiles.min(MOST_WORKGROUPS), slices * tiles.div_ceil(MOST_WORKGROUPS)];
    Some(Product { launch: Launch::new(shader, params, &[0, 1, 2], workgroups), slices, len: rows * columns })
}
