//! Convolutions in SIMD: the choice of an algorithm and of an instruction for each layer.

#[cfg(target_arch = "aarch64")]
mod arm;
mod block;
mod depthwise;
mod direct;
mod instruction;
mod padding;
#[cfg(test)]
mod tests;
mod winograd;
#[cfg(target_arch = "x86_64")]
mod x86;

use fearless_simd::{Level, dispatch};

use self::instruction::{Floats, MultiplyAdd, Pairs};
use super::pass::Pass;
use crate::{Conv, IntegerWeights, Kernel, Slot};

/// This is `None` for a kernel that is no convolution. If it `only_scores`, floats may be summed in any way.
pub(super) fn pass(kernel: &Kernel, from: &Slot, only_scores: bool) -> Option<Pass> {
    if let Kernel::ConvFloat { conv, weights, bias } = kernel {
        return Some(of_floats(Level::new(), *conv, (weights, bias), only_scores));
    }
    let Kernel::ConvInt { conv, weights } = kernel else { return None };
    let layer = OfCodes { conv: *conv, weights, zero: from.levels().zero_point() as u8 };
    Some(layer.by_dot_product().unwrap_or_else(|| layer.by_pairs(Level::new())))
}

/// The name of the processor's instruction for four bytes, if it has one.
pub(super) fn dot_product() -> Option<&'static str> {
    #[cfg(target_arch = "x86_64")]
    let name = x86::Vnni512::detect().map(|_| "AVX-512 VNNI").or(x86::Vnni256::detect().map(|_| "AVX-VNNI"));
    #[cfg(target_arch = "aarch64")]
    let name = arm::Sdot::detect().map(|_| "NEON with SDOT");
    #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
    let name = None;
    name
}

fn is_depthwise(conv: Conv) -> bool {
    conv.groups > 1 && conv.groups == conv.input.channels && conv.groups == conv.output.channels
}

fn of_floats(level: Level, conv: Conv, parameters: (&[f32], &[f32]), only_scores: bool) -> Pass {
    fn by(
        instruction: impl MultiplyAdd<Stored = f32, Operand = f32, Sum = f32>,
        conv: Conv,
        parameters: (&[f32], &[f32]),
    ) -> Pass {
        match is_depthwise(conv) {
            true => depthwise::pass(instruction, conv, parameters, 0.0),
            false => direct::pass(instruction, conv, parameters, 0.0),
        }
    }
    dispatch!(level, simd => match only_scores {
        true if winograd::suits(conv) => winograd::pass(Floats::<_, true>(simd), conv, parameters, 0.0),
        // WASM cannot fuse, so one copy of the kernels serves.
        true if !cfg!(target_arch = "wasm32") => by(Floats::<_, true>(simd), conv, parameters),
        _ => by(Floats::<_, { cfg!(target_arch = "wasm32") }>(simd), conv, parameters),
    })
}

#[derive(Clone, Copy)]
struct OfCodes<'a> {
    conv: Conv,
    weights: &'a IntegerWeights,
    /// The byte of code 0.
    zero: u8,
}

impl OfCodes<'_> {
    /// The bias for an instruction that reads code 0 as `zero`.
    fn bias(self, zero: i32) -> Vec<i32> {
        let excess = |row: &[i8]| {
            row.iter().map(|&code| i32::from(code)).fold(0, i32::wrapping_add).wrapping_mul(zero)
        };
        let rows = self.weights.codes.chunks(self.conv.fan_in()).zip(&self.weights.bias);
        rows.map(|(row, bias)| bias.wrapping_sub(excess(row))).collect()
    }

    fn by_pairs(self, level: Level) -> Pass {
        let (Self { conv, weights, zero }, bias) = (self, self.bias(self.zero.into()));
        let parameters = (&weights.codes[..], &bias[..]);
        dispatch!(level, simd => if is_depthwise(conv) {
            depthwise::pass(Pairs(simd), conv, parameters, zero)
        } else if winograd::suits(conv) {
            winograd::pass(Pairs(simd), conv, parameters, zero)
        } else {
            direct::pass(Pairs(simd), conv, parameters, zero)
        })
    }

    /// The instruction reads a byte as itself less `shift`.
    #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
    fn by_bytes(
        self,
        instruction: impl MultiplyAdd<Stored = u8, Operand = i8, Sum = i32>,
        shift: i32,
    ) -> Pass {
        let bias = self.bias(i32::from(self.zero) - shift);
        direct::pass(instruction, self.conv, (&self.weights.codes, &bias), self.zero)
    }

    /// This is `None` where pairs are faster.
    fn by_dot_product(self) -> Option<Pass> {
        let layer = Some(self).filter(|_| !is_depthwise(self.conv))?;
        #[cfg(target_arch = "x86_64")]
        {
            let is_narrow =
                || !winograd::suits(layer.conv) && x86::NarrowWeights::takes(&layer.weights.codes);
            (x86::Vnni512::detect().map(|it| layer.by_bytes(it, 0)))
                .or_else(|| x86::Vnni256::detect().map(|it| layer.by_bytes(it, 0)))
                .or_else(|| {
                    x86::NarrowWeights::detect().filter(|_| is_narrow()).map(|it| layer.by_bytes(it, 0))
                })
        }
        #[cfg(target_arch = "aarch64")]
        return arm::Sdot::detect().map(|it| layer.by_bytes(it, 128));
        #[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
        Some(layer).and(None)
    }
}
