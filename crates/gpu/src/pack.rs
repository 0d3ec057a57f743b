//! A step's constants, laid out as its shader reads them.

use bytemuck::{Pod, Zeroable};
use clipscope_model::{Blend, Kernel, Kind, Program, Rescaling, Slot, SlotId};
use clipscope_quant::{Levels, Multiplier};

use crate::{
    conv::Tiling,
    formula,
    shader::{self, Shader},
};

/// The twin of `Ending` in WGSL.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub(crate) struct Ending {
    mantissa: u32,
    shift: u32,
    ends: [i32; 2],
}

/// The shader of a step, and the buffers that it binds after its inputs. A foreign step has none.
pub(crate) fn constants(kernel: &Kernel, from: &Slot, to: &Slot) -> Option<(Shader, Vec<Vec<u32>>)> {
    Some(match kernel {
        Kernel::ConvFloat { conv, weights, bias } => {
            let tiling = Tiling::new(*conv, false);
            (tiling.shader(), tiling.floats(weights, bias))
        }
        Kernel::ConvInt { conv, weights } => {
            let tiling = Tiling::new(*conv, true);
            (tiling.shader(), tiling.integers(weights, from.levels()))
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
        Kernel::Requantize(_) => (shader::REQUANTIZE, vec![]),
        Kernel::Dequantize => (
            shader::DEQUANTIZE,
            vec![from.scales().into_iter().flatten().map(|scale| (scale as f32).to_bits()).collect()],
        ),
    })
}

fn table<T: Pod>(values: &[T]) -> Vec<Vec<u32>> {
    vec![bytemuck::cast_slice(values).to_vec()]
}

/// What each channel's sums go through on their way into a slot. Its writer rescales, clamps, or is the convolution itself.
pub(crate) fn endings(program: &Program, slot: SlotId) -> Vec<Ending> {
    if let Some(Rescaling { multipliers, ends, .. }) = program.rescaling(slot) {
        let ending =
            |(by, ends): (&Multiplier, _)| Ending { mantissa: by.mantissa(), shift: by.shift(), ends };
        return multipliers.iter().zip(ends).map(ending).collect();
    }
    let bounds = match program.writer(slot).map(|step| &step.kernel) {
        Some(Kernel::Relu) => vec![[0, i32::MAX]],
        Some(Kernel::ClampInt(bounds)) => bounds.clone(),
        Some(Kernel::ClampFloat(bounds)) => bounds.iter().map(|bounds| bounds.map(order)).collect(),
        _ => vec![[i32::MIN, i32::MAX]],
    };
    let each = bounds.into_iter().cycle().take(program.slots()[slot].shape.channels);
    each.map(|ends| Ending { mantissa: 0, shift: 0, ends }).collect()
}

/// The twin of `float_order` in WGSL.
fn flip(bits: i32) -> i32 {
    bits ^ ((bits >> 31) & i32::MAX)
}

fn order(value: f32) -> i32 {
    flip(value.to_bits().cast_signed())
}

/// The words of `Thresholds` in WGSL.
fn thresholds(levels: Levels) -> Vec<u32> {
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
