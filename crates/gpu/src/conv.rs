//! A convolution's constants, and how its work is shared among threads.

use bytemuck::{Pod, Zeroable};
use clipscope_model::{Conv, IntegerWeights};
use clipscope_quant::Levels;

use crate::{
    commands::{in_two_dimensions, workgroups_for},
    shader::{self, Shader},
};

/// These are the figures of `shaders/shared/conv_tiled.wgsl`.
const TILE_PIXELS: usize = 64;
const CHANNELS_PER_QUAD: usize = 32;
const STAGED_WORDS: usize = 8;

/// The twin of `Block` in WGSL.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Block {
    bias: [u32; 4],
    first_word: u32,
    padding: [u32; 3],
}

#[derive(Clone, Copy)]
pub(crate) struct Tiling {
    conv: Conv,
    channels_per_word: usize,
    /// How many times four pixels a thread has, if its workgroup shares a tile.
    quads: Option<usize>,
    /// How many words of each input pixel a block reads.
    pub(crate) words: usize,
}

impl Tiling {
    pub(crate) fn new(conv: Conv, is_integer: bool) -> Self {
        let (channels, channels_per_word) = (conv.output.channels, if is_integer { 4 } else { 1 });
        let words = |first: usize| {
            let read = conv.input_channels(first..first + 4);
            read.end.div_ceil(channels_per_word) - read.start / channels_per_word
        };
        // A wide tile loads less, unless much of it is empty.
        let quads = if matches!(channels.div_ceil(CHANNELS_PER_QUAD), 1 | 3) { 1 } else { 2 };
        Self {
            conv,
            channels_per_word,
            quads: (conv.groups == 1 && channels > CHANNELS_PER_QUAD / 2).then_some(quads),
            words: (0..channels).step_by(4).map(words).fold(0, usize::max),
        }
    }

    pub(crate) fn shader(self) -> Shader {
        let [direct, tiled] = match self.channels_per_word {
            1 => [shader::CONV_FLOAT, shader::CONV_FLOAT_TILED],
            _ => [shader::CONV_INT, shader::CONV_INT_TILED],
        };
        self.quads.map_or(direct, |quads| tiled.with(format!("const QUADS = {quads}u;")))
    }

    /// Those that have four channels of four pixels each.
    pub(crate) fn threads(self, pixels: usize) -> usize {
        pixels.div_ceil(4) * self.conv.output.channels.div_ceil(4)
    }

    pub(crate) fn workgroups(self, pixels: usize) -> [usize; 2] {
        self.quads.map_or(workgroups_for(self.threads(pixels)), |quads| {
            in_two_dimensions(
                pixels.div_ceil(TILE_PIXELS) * self.conv.output.channels.div_ceil(quads * CHANNELS_PER_QUAD),
            )
        })
    }

    /// The bytes of operands and weights that its threads load from the device's memory.
    pub(crate) fn loaded_bytes(self, pixels: usize) -> u64 {
        let [down, across] = self.quads.map_or([4, 4], |quads| [TILE_PIXELS, quads * CHANNELS_PER_QUAD]);
        let tiles = pixels.div_ceil(down) * self.conv.output.channels.div_ceil(across);
        tiles as u64 * (self.conv.window.taps() * self.words) as u64 * 4 * (down + across) as u64
    }

    /// A bound on the turns of a thread's loops. Leaving a loop takes a turn too.
    pub(crate) fn turns(self) -> usize {
        let [rows, columns] = self.conv.window.kernel;
        match self.quads {
            Some(_) => (rows * columns * self.words).div_ceil(STAGED_WORDS) * (STAGED_WORDS + 2),
            None => rows * (columns * (self.words + 2) + 2),
        }
    }

    pub(crate) fn floats(self, weights: &[f32], bias: &[f32]) -> Vec<Vec<u32>> {
        self.tables(
            |output| bias[output].to_bits(),
            |output, channel, tap| self.conv.weight(weights, output, channel, tap).to_bits(),
        )
    }

    pub(crate) fn integers(self, weights: &IntegerWeights, input: Levels) -> Vec<Vec<u32>> {
        // The shader multiplies each code plus its zero point, less 128. This may wrap, and the sum then wraps back.
        let (conv, offset) = (self.conv, 128 - input.zero_point());
        let bias = |output: usize| {
            let row = weights.codes[output * conv.fan_in()..][..conv.fan_in()].iter();
            row.fold(weights.bias[output], |bias, &code| bias.wrapping_add(offset * i32::from(code)))
                .cast_unsigned()
        };
        self.tables(bias, |output, word, tap| {
            let byte = |nth| conv.weight(&weights.codes, output, 4 * word + nth, tap).cast_unsigned();
            u32::from_le_bytes(std::array::from_fn(byte))
        })
    }

    /// The `blocks` and `weights` of `shaders/shared/conv.wgsl`. `weight` takes an output channel, an input word and a tap.
    fn tables(
        self,
        bias: impl Fn(usize) -> u32,
        weight: impl Fn(usize, usize, usize) -> u32,
    ) -> Vec<Vec<u32>> {
        let (conv, channels) = (self.conv, self.conv.output.channels);
        let (lanes, last_start) =
            (channels.next_multiple_of(4), conv.input.channels.div_ceil(self.channels_per_word) - self.words);
        let (mut blocks, mut weights) = (Vec::new(), vec![0; conv.window.taps() * self.words * lanes]);
        for first in (0..channels).step_by(4) {
            let first_word =
                last_start.min(conv.input_channels(first..first + 4).start / self.channels_per_word);
            let bias =
                std::array::from_fn(|lane| if first + lane < channels { bias(first + lane) } else { 0 });
            blocks.push(Block { bias, first_word: first_word as u32, padding: [0; 3] });
            for (nth, row) in weights.chunks_mut(lanes).enumerate() {
                for (output, place) in (first..).zip(&mut row[first..first + 4]) {
                    *place = weight(output, first_word + nth % self.words, nth / self.words);
                }
            }
        }
        vec![bytemuck::cast_slice(&blocks).to_vec(), weights]
    }
}
