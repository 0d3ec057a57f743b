//! What a step's shader is told, and how its slots lie in memory.

use bytemuck::{Pod, Zeroable};
use clipscope_model::{Kernel, Kind, Program, Slot, SlotId, Step, Values, Window};

use crate::{commands::workgroups_for, conv::Tiling};

/// The twin of `Step` in WGSL.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct StepParams {
    threads: u32,
    kinds: [u32; 2],
    input_channels: u32,
    input_size: [u32; 2],
    output_size: [u32; 2],
    kernel: [u32; 2],
    stride: [u32; 2],
    dilation: [u32; 2],
    padding: [u32; 2],
    codes: [i32; 2],
    output_channels: u32,
    output_pixels: u32,
    second_pixels: u32,
    words: u32,
    zero_points: [i32; 2],
}

pub(crate) fn tiling(kernel: &Kernel) -> Option<Tiling> {
    Some(Tiling::new(kernel.conv()?, matches!(kernel, Kernel::ConvInt { .. })))
}

/// The parameters and the workgroups of a step that writes `output`.
pub(crate) fn geometry(
    program: &Program,
    step: &Step,
    output: SlotId,
    samples: usize,
) -> (StepParams, [usize; 2]) {
    let (slots, tiling) = (program.slots(), tiling(&step.kernel));
    let (from, to) = (slots[step.inputs[0]].shape, &slots[output]);
    let (pixels, window) = (samples * to.shape.pixels(), step.kernel.window().unwrap_or(Window::new([1, 1])));
    // Outside a convolution, a thread computes one word.
    let threads = tiling.map_or(samples * words(to), |tiling| tiling.threads(pixels));
    let kind = |operand: usize| match step.inputs.get(operand).map(|&slot| &slots[slot].kind) {
        None | Some(Kind::Floats) => 0,
        Some(Kind::Sums { .. }) => 1,
        Some(Kind::Codes(_)) => 2,
    };
    let zero_point = |operand: usize| match step.inputs.get(operand).map(|&slot| &slots[slot].kind) {
        Some(Kind::Codes(levels)) => levels.zero_point(),
        None | Some(Kind::Floats | Kind::Sums { .. }) => 0,
    };
    let pair = |pair: [usize; 2]| pair.map(|side| side as u32);
    let params = StepParams {
        threads: threads as u32,
        kinds: [kind(0), kind(1)],
        input_channels: from.channels as u32,
        input_size: pair([from.height, from.width]),
        output_size: pair([to.shape.height, to.shape.width]),
        kernel: pair(window.kernel),
        stride: pair(window.stride),
        dilation: pair(window.dilation),
        padding: pair(window.pad_before),
        codes: if let Kind::Codes(levels) = to.kind { [levels.lowest, levels.highest] } else { [0; 2] },
        output_channels: to.shape.channels as u32,
        output_pixels: pixels as u32,
        second_pixels: step.inputs.get(1).map_or(0, |&slot| slots[slot].shape.pixels() as u32),
        words: tiling.map_or(0, |tiling| tiling.words as u32),
        zero_points: [zero_point(0), zero_point(1)],
    };
    (params, tiling.map_or_else(|| workgroups_for(threads), |tiling| tiling.workgroups(pixels)))
}

/// The words that one sample takes.
pub(crate) fn words(slot: &Slot) -> usize {
    let channels_per_word = if matches!(slot.kind, Kind::Codes(_)) { 4 } else { 1 };
    slot.shape.pixels() * slot.shape.channels.div_ceil(channels_per_word)
}

pub(crate) fn unpack(slot: &Slot, words: &[u32]) -> Values {
    match slot.kind {
        Kind::Floats => Values::Floats(bytemuck::cast_slice(words).to_vec()),
        Kind::Sums { .. } => Values::Sums(bytemuck::cast_slice(words).to_vec()),
        Kind::Codes(levels) => {
            let pixels = words.chunks(slot.shape.channels.div_ceil(4));
            let bytes = pixels
                .flat_map(|pixel| pixel.iter().flat_map(|word| word.to_le_bytes()).take(slot.shape.channels));
            Values::Codes(bytes.map(|byte| i16::from(byte) + levels.lowest as i16).collect())
        }
    }
}
