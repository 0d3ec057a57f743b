//! One step of a program, on the kernel that suits the processor.

use clipscope_quant::Cpu;
use fearless_simd::Level;

use super::{
    conv::{self, Convolution},
    pointwise, pool,
    requantize::Requantizer,
    scalar,
};
use crate::{
    Blend, Kernel, Slot,
    Values::{self, Codes, Floats, Sums},
};

/// A kernel's constants, laid out for its SIMD form.
pub(super) enum Packed {
    Nothing,
    Float(Convolution<f32, f32>),
    Int(Convolution<i16, i32>),
    Requantizer(Requantizer),
}

impl Packed {
    pub(super) fn new(cpu: Cpu, kernel: &Kernel, from: &Slot, to: &Slot) -> Self {
        if cpu == Cpu::Scalar {
            Self::Nothing
        } else if let Kernel::ConvFloat { conv, weights, bias } = kernel {
            Self::Float(conv::of_floats(Level::new(), *conv, weights, bias))
        } else if let Kernel::ConvInt { conv, weights } = kernel {
            Self::Int(conv::of_codes(*conv, weights, from.levels().zero_point() as i16))
        } else if let Kernel::Requantize(multipliers) = kernel {
            Self::Requantizer(Requantizer::new(multipliers, to.levels()))
        } else {
            Self::Nothing
        }
    }
}

/// `from` is the slot of the first operand, and `to` that of the result.
pub(super) fn execute(
    cpu: Cpu,
    kernel: &Kernel,
    packed: &Packed,
    operands: &[&Values],
    [from, to]: [&Slot; 2],
) -> Values {
    let (x, y, input, output) = (operands[0], operands[operands.len() - 1], from.shape, to.shape);
    match kernel {
        Kernel::ConvFloat { conv, weights, bias } => Floats(match packed {
            Packed::Float(convolve) => convolve(x.floats()),
            _ => scalar::conv(*conv, x.floats(), weights, bias, |sum, x, weight| sum + x * weight),
        }),
        Kernel::ConvInt { conv, weights } => Sums(match packed {
            Packed::Int(convolve) => convolve(x.codes()),
            _ => scalar::conv(*conv, x.codes(), &weights.codes, &weights.bias, |sum, x, weight| {
                sum + i32::from(x) * i32::from(weight)
            }),
        }),
        Kernel::Relu => match x {
            Floats(x) => Floats(scalar::relu(x)),
            Sums(_) | Codes(_) => Sums(scalar::relu(x.sums())),
        },
        Kernel::MaxPool(window) => match x {
            Floats(x) => Floats(pool::max_pool(cpu, x, input, output, *window)),
            Sums(_) | Codes(_) => Sums(pool::max_pool(cpu, x.sums(), input, output, *window)),
        },
        Kernel::AddFloat => Floats(scalar::add_float(x.floats(), y.floats())),
        Kernel::AddInt { factors } => Sums(match cpu {
            Cpu::Scalar => scalar::add_int(x.codes(), y.codes(), *factors),
            _ => pointwise::add_int(x.codes(), y.codes(), *factors),
        }),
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
            Floats(function.map(x.floats(), figures, gains))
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
        Kernel::Quantize => {
            let mut codes = vec![0; x.floats().len()];
            cpu.quantize_to(x.floats(), to.levels(), &mut codes);
            Codes(codes)
        }
        Kernel::Requantize(multipliers) => Codes(match packed {
            Packed::Requantizer(requantizer) => requantizer.run(x.sums()),
            _ => scalar::requantize(x.sums(), multipliers, to.levels()),
        }),
        Kernel::Dequantize => {
            let scales = from.scales().unwrap_or_default();
            Floats(match x {
                Codes(x) => scalar::dequantize(x, &scales),
                Sums(_) | Floats(_) => scalar::dequantize(x.sums(), &scales),
            })
        }
    }
}
