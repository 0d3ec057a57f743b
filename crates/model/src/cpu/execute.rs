//! A program step by step, on the scalar kernels.

use super::scalar;
use crate::{
    Blend, Kernel, Program, Slot, SlotId, Step,
    Values::{self, Codes, Floats, Sums},
};

/// The values of every slot up to the last wanted one.
pub(super) fn all(program: &Program, input: Values, wanted: &[SlotId]) -> Vec<Values> {
    let mut slots = vec![input];
    for Step { kernel, inputs } in &program.steps[..wanted.iter().copied().fold(0, usize::max)] {
        let operands = Vec::from_iter(inputs.iter().map(|&slot| &slots[slot]));
        slots.push(step(kernel, &operands, [inputs[0], slots.len()].map(|slot| &program.slots[slot])));
    }
    slots
}

/// `from` is the slot of the first operand, and `to` that of the result.
fn step(kernel: &Kernel, operands: &[&Values], [from, to]: [&Slot; 2]) -> Values {
    let (x, y, input, output) = (operands[0], operands[operands.len() - 1], from.shape, to.shape);
    match kernel {
        Kernel::ConvFloat { conv, weights, bias } => {
            Floats(scalar::conv(*conv, x.floats(), weights, bias, |sum, x, weight| sum + x * weight))
        }
        Kernel::ConvInt { conv, weights } => {
            let multiply_add = |sum, x, weight| sum + i32::from(x) * i32::from(weight);
            Sums(scalar::conv(*conv, x.codes(), &weights.codes, &weights.bias, multiply_add))
        }
        Kernel::Relu => match x {
            Floats(x) => Floats(scalar::relu(x)),
            Sums(_) | Codes(_) => Sums(scalar::relu(x.sums())),
        },
        Kernel::MaxPool(window) => match x {
            Floats(x) => Floats(scalar::max_pool(x, input, output, *window, f32::NEG_INFINITY)),
            Sums(_) | Codes(_) => Sums(scalar::max_pool(x.sums(), input, output, *window, i32::MIN)),
        },
        Kernel::AddFloat => Floats(scalar::add_float(x.floats(), y.floats())),
        Kernel::AddInt { factors } => Sums(scalar::add_int(x.codes(), y.codes(), *factors)),
        Kernel::MulFloat => Floats(scalar::mul::<f32, f32>(x.floats(), y.floats(), input)),
        Kernel::MulInt => Sums(scalar::mul(x.codes(), y.codes(), input)),
        Kernel::MeanFloat { window, counts } => {
            Floats(scalar::mean(x.floats(), input, output, *window, |total: f32, pixel| {
                total / counts[pixel] as f32
            }))
        }
        Kernel::MeanInt { window, factors } => {
            Sums(scalar::mean(x.codes(), input, output, *window, |total: i32, pixel| total * factors[pixel]))
        }
        Kernel::ClampFloat(bounds) => Floats(scalar::clamp(x.floats(), bounds)),
        Kernel::ClampInt(bounds) => Sums(scalar::clamp(x.sums(), bounds)),
        Kernel::ActivationFloat { function, figures, gains } => {
            Floats(scalar::activation(*function, x.floats(), figures, gains))
        }
        Kernel::Lookup(tables) => Sums(scalar::lookup(x.codes(), tables, from.levels().lowest)),
        Kernel::Concat => match x {
            Floats(x) => Floats(scalar::concat::<f32, f32, f32>(x, y.floats(), input, output)),
            Sums(x) => Sums(scalar::concat(x, y.codes(), input, output)),
            Codes(x) => Sums(scalar::concat(x, y.codes(), input, output)),
        },
        Kernel::Gather(by) => match x {
            Floats(x) => Floats(scalar::gather::<f32, f32>(x, input, by.sources())),
            Sums(x) => Sums(scalar::gather(x, input, by.sources())),
            Codes(x) => Sums(scalar::gather(x, input, by.sources())),
        },
        Kernel::Resize(blends) => match x {
            Floats(x) => Floats(scalar::resize(x, input, blends, Blend::float_shares)),
            Sums(_) | Codes(_) => Sums(scalar::resize(x.codes(), input, blends, Blend::integer_shares)),
        },
        Kernel::Foreign(foreign) => {
            let floats: Vec<&[f32]> = operands.iter().map(|operand| operand.floats()).collect();
            Floats(foreign.run(&floats, floats[0].len() / input.size()))
        }
        Kernel::Quantize => Codes(x.floats().iter().map(|&value| to.levels().code(value) as i16).collect()),
        Kernel::Requantize(multipliers) => Codes(scalar::requantize(x.sums(), multipliers, to.levels())),
        Kernel::Dequantize => {
            let scales = from.scales().unwrap_or_default();
            Floats(match x {
                Codes(x) => scalar::dequantize(x, &scales),
                Sums(_) | Floats(_) => scalar::dequantize(x.sums(), &scales),
            })
        }
    }
}
