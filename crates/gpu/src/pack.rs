//! A step's constants, laid out as its shader reads them.

use bytemuck::{Pod, Zeroable};
use clipscope_model::{Blend, Conv, IntegerWeights, Kernel, Kind, Slot};
use clipscope_quant::Levels;

use crate::{
    formula,
    shader::{self, Shader},
};

/// The twin of `Block` in WGSL.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Block {
    bias: [u32; 4],
    first_word: u32,
    words: u32,
    first_weight: u32,
    padding: u32,
}

/// The shader of a step, and the buffers that it binds between its inputs and its output. A foreign step has none.
pub(crate) fn constants(kernel: &Kernel, from: &Slot, to: &Slot) -> Option<(Shader, Vec<Vec<u32>>)> {
    Some(match kernel {
        Kernel::ConvFloat { conv, weights, bias } => {
            let weight = |output, channel, tap| conv.weight(weights, output, channel, tap).to_bits();
            (shader::CONV_FLOAT, blocks(*conv, 1, |output| bias[output].to_bits(), weight))
        }
        Kernel::ConvInt { conv, weights } => {
            (shader::CONV_INT, integer_blocks(*conv, weights, from.levels()))
        }
        Kernel::Relu => (shader::RELU, vec![]),
        Kernel::MaxPool(_) => (shader::MAX_POOL, vec![]),
        Kernel::AddFloat => (shader::ADD_FLOAT, vec![]),
        Kernel::AddInt { factors } => (shader::ADD_INT, table(factors)),
        Kernel::MulFloat => (shader::MUL_FLOAT, vec![]),
        Kernel::MulInt => (shader::MUL_INT, vec![]),
        Kernel::MeanFloat { counts, .. } => {
            (shader::MEAN_FLOAT, vec![counts.iter().map(|&count| (count as f32).to_bits()).collect()])
        }
        Kernel::MeanInt { factors, .. } => (shader::MEAN_INT, table(factors)),
        Kernel::ClampFloat(bounds) => {
            (shader::CLAMP, table(&bounds.repeat(from.shape.channels / bounds.len())))
        }
        Kernel::ClampInt(bounds) => (shader::CLAMP, table(bounds)),
        Kernel::ActivationFloat { function, figures, gains } => {
            let each = figures.iter().cycle().zip(gains.iter().cycle()).take(figures.len().max(gains.len()));
            let channels: Vec<[f32; 3]> =
                each.map(|(&figure, &[before, after])| [figure, before, after]).collect();
            (shader::ACTIVATION_FLOAT.with(formula::wgsl(*function)), table(&channels))
        }
        Kernel::Lookup(tables) => {
            let header = vec![tables.len() as i32, tables[0].len() as i32];
            (shader::LOOKUP, table(&[header, tables.concat()].concat()))
        }
        Kernel::Concat => (shader::CONCAT, vec![]),
        Kernel::Gather(rearrangement) => (shader::GATHER, table(rearrangement.sources())),
        Kernel::Resize(blends) => {
            let shares = |blend: Blend| match from.kind {
                Kind::Floats => blend.float_shares().map(f32::to_bits),
                Kind::Sums { .. } | Kind::Codes(_) => blend.integer_shares().map(i32::cast_unsigned),
            };
            (
                shader::RESIZE,
                table(&Vec::from_iter(blends.iter().flatten().map(|&it| [it.sources, shares(it)]))),
            )
        }
        Kernel::Foreign(_) => return None,
        Kernel::Quantize => (shader::QUANTIZE, vec![thresholds(to.levels())]),
        Kernel::Requantize(multipliers) => (
            shader::REQUANTIZE,
            vec![multipliers.iter().flat_map(|by| [by.mantissa(), by.shift()]).collect()],
        ),
        Kernel::Dequantize => (
            shader::DEQUANTIZE,
            vec![from.scales().into_iter().flatten().map(|scale| (scale as f32).to_bits()).collect()],
        ),
    })
}

fn table<T: Pod>(values: &[T]) -> Vec<Vec<u32>> {
    vec![bytemuck::cast_slice(values).to_vec()]
}

fn integer_blocks(conv: Conv, weights: &IntegerWeights, input: Levels) -> Vec<Vec<u32>> {
    // The shader multiplies each code plus its zero point, less 128. This may wrap, and the sum then wraps back.
    let bias = |output: usize| {
        let row = &weights.codes[output * conv.fan_in()..][..conv.fan_in()];
        let offset = 128 - input.zero_point();
        row.iter()
            .fold(weights.bias[output], |bias, &code| bias.wrapping_add(offset * i32::from(code)))
            .cast_unsigned()
    };
    blocks(conv, 4, bias, |output, word, tap| {
        let byte = |nth| conv.weight(&weights.codes, output, 4 * word + nth, tap).cast_unsigned();
        u32::from_le_bytes(std::array::from_fn(byte))
    })
}

/// The `blocks` and `weights` of `shaders/shared/block.wgsl`. `weight` takes an output channel, an
/// input word and a tap.
fn blocks(
    conv: Conv,
    channels_per_word: usize,
    bias: impl Fn(usize) -> u32,
    weight: impl Fn(usize, usize, usize) -> u32,
) -> Vec<Vec<u32>> {
    let (mut blocks, mut weights) = (Vec::new(), Vec::new());
    for first in (0..conv.output.channels).step_by(4) {
        let channels = conv.input_channels(first..first + 4);
        let words = channels.start / channels_per_word..channels.end.div_ceil(channels_per_word);
        blocks.push(Block {
            bias: std::array::from_fn(|lane| {
                if first + lane < conv.output.channels { bias(first + lane) } else { 0 }
            }),
            first_word: words.start as u32,
            words: words.len() as u32,
            first_weight: (weights.len() / 4) as u32,
            padding: 0,
        });
        for tap in 0..conv.window.taps() {
            for word in words.clone() {
                weights.extend((first..first + 4).map(|output| weight(output, word, tap)));
            }
        }
    }
    vec![bytemuck::cast_slice(&blocks).to_vec(), weights]
}

/// The words of `Thresholds` in WGSL.
fn thresholds(levels: Levels) -> Vec<u32> {
    let flip = |bits: i32| bits ^ ((bits >> 31) & i32::MAX);
    let order = |value: f32| flip(value.to_bits().cast_signed());
    let least_with = |code: i32| {
        let (mut below, mut at) = (order(f32::NEG_INFINITY), order(f32::INFINITY));
        while at.abs_diff(below) > 1 {
            let middle = below.midpoint(at);
            let reaches = levels.code(f32::from_bits(flip(middle).cast_unsigned())) >= code;
            *(if reaches { &mut at } else { &mut below }) = middle;
        }
        at.cast_unsigned()
    };
    let scale = levels.step.recip().min(f32::MAX).to_bits();
    [scale].into_iter().chain((levels.lowest..=levels.highest).map(least_with)).collect()
}
