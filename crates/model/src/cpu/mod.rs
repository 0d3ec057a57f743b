//! Runs a program on the processor.

mod block;
mod conv;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod dot;
mod instruction;
mod pointwise;
mod pool;
mod requantize;
mod scalar;

use clipscope_quant::Cpu;
use fearless_simd::Level;

use self::{conv::Convolution, requantize::Requantizer};
use crate::{Kernel, Kind, Program, Slot, SlotId, Step, Values};

/// Samples run together in groups whose slots hold about this many values, to stay in cache.
const GROUP_VALUES: usize = 1 << 17;

/// A program with its weights laid out for the processor.
///
/// Floats too come out the same on every instruction set: sums keep one order and are never fused.
pub struct CpuProgram {
    program: Program,
    cpu: Cpu,
    packed: Vec<Packed>,
    /// For each slot, the last step that reads it.
    last_reader: Vec<usize>,
    /// The samples that run together.
    group: usize,
}

enum Packed {
    Nothing,
    Float(Convolution<f32, f32>),
    Int(Convolution<i16, i32>),
    Requantizer(Requantizer),
}

impl CpuProgram {
    /// Packs the weights once, for any number of runs.
    pub fn new(program: Program, cpu: Cpu) -> Self {
        let pack = |(step, to): (&Step, &Slot)| match (
            &step.kernel,
            &program.slots[step.inputs[0]].kind,
            &to.kind,
        ) {
            _ if cpu == Cpu::Scalar => Packed::Nothing,
            (Kernel::ConvFloat { conv, weights, bias }, ..) => {
                Packed::Float(conv::of_floats(Level::new(), *conv, weights, bias))
            }
            (Kernel::ConvInt { conv, weights }, Kind::Codes { grid, .. }, _) => {
                Packed::Int(conv::of_codes(*conv, weights, grid.signed))
            }
            (Kernel::Requantize(multipliers), _, Kind::Codes { grid, .. }) => {
                Packed::Requantizer(Requantizer::new(multipliers, *grid))
            }
            _ => Packed::Nothing,
        };
        let mut last_reader = vec![0; program.slots.len()];
        for (index, step) in program.steps.iter().enumerate() {
            step.inputs.iter().for_each(|&slot| last_reader[slot] = index);
        }
        let packed = program.steps.iter().zip(&program.slots[1..]).map(pack).collect();
        let padded = program.steps.iter().map(|step| match &step.kernel {
            Kernel::ConvFloat { conv, .. } | Kernel::ConvInt { conv, .. } => {
                conv.window.padded(conv.input).size()
            }
            _ => 0,
        });
        let group = (GROUP_VALUES / padded.fold(program.values_per_sample(), usize::max)).clamp(1, 16);
        Self { packed, program, cpu, last_reader, group }
    }

    /// What multiplies codes on this processor, such as "AVX-512 VNNI".
    #[doc(hidden)]
    pub fn instruction_set(cpu: Cpu) -> &'static str {
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        if cpu == Cpu::Simd && dot::Dot::detect().is_some() {
            return dot::Dot::NAME;
        }
        cpu.instruction_set()
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The logits of whole samples, one sample after another. The input has channels innermost: see
    /// [`Shape::interleave`](crate::Shape::interleave).
    ///
    /// # Panics
    /// If `input` is empty or ends inside a sample.
    pub fn logits(&self, input: &[f32]) -> Vec<f64> {
        let output = self.program.output;
        self.program.slots[output].reals(&self.run(input, &[output])[0])
    }

    /// Runs whole samples as far as the last wanted slot, and returns the wanted slots' values.
    ///
    /// # Panics
    /// If `input` is empty or ends inside a sample.
    #[doc(hidden)]
    pub fn run(&self, input: &[f32], wanted: &[SlotId]) -> Vec<Values> {
        let sample = self.program.slots[0].shape.size();
        assert!(!input.is_empty() && input.len().is_multiple_of(sample), "the input must be whole samples");
        let steps = wanted.iter().copied().max().unwrap_or(0);
        let idle = self.program.idle_steps(wanted);
        let groups = self.cpu.map_chunks(input, self.group * sample, |input| {
            let mut slots = vec![Values::Floats(input.to_vec())];
            for (step, is_idle) in idle.iter().copied().enumerate().take(steps) {
                let Step { kernel, inputs } = &self.program.steps[step];
                let is_spent = |slot: SlotId| self.last_reader[slot] == step && !wanted.contains(&slot);
                let is_in_place =
                    matches!(kernel, Kernel::Relu) && self.cpu == Cpu::Simd && is_spent(inputs[0]);
                let result = match (is_in_place, is_idle) {
                    (true, true) => slots[inputs[0]].take(),
                    (true, false) => slots[inputs[0]].take().relu(),
                    (false, _) => self.execute(step, &slots),
                };
                slots.push(result);
                inputs.iter().filter(|&&slot| is_spent(slot)).for_each(|&slot| drop(slots[slot].take()));
            }
            let result = |(nth, slot): (usize, &SlotId)| match wanted[nth + 1..].contains(slot) {
                true => slots[*slot].clone(),
                false => slots[*slot].take(),
            };
            wanted.iter().enumerate().map(result).collect::<Vec<_>>()
        });
        let joined = groups.into_iter().reduce(|mut all, group| {
            all.iter_mut().zip(group).for_each(|(all, more)| all.append(more));
            all
        });
        joined.unwrap_or_default()
    }

    fn execute(&self, index: usize, slots: &[Values]) -> Values {
        use Values::{Codes, Floats, Sums};

        let Step { kernel, inputs } = &self.program.steps[index];
        let (from, to): (&Slot, &Slot) = (&self.program.slots[inputs[0]], &self.program.slots[index + 1]);
        let second = inputs.get(1).map(|&slot| &slots[slot]);
        match (kernel, &slots[inputs[0]], second, &to.kind) {
            (Kernel::ConvFloat { conv, weights, bias }, Floats(x), ..) => Floats(match &self.packed[index] {
                Packed::Float(convolve) => convolve(x),
                _ => scalar::conv(*conv, x, weights, bias, |sum, x, weight| sum + x * weight),
            }),
            (Kernel::ConvInt { conv, weights }, Codes(x), ..) => Sums(match &self.packed[index] {
                Packed::Int(convolve) => convolve(x),
                _ => scalar::conv(*conv, x, &weights.codes, &weights.bias, |sum, x, weight| {
                    sum + i32::from(x) * i32::from(weight)
                }),
            }),
            (Kernel::Relu, Floats(x), ..) => Floats(scalar::relu(x)),
            (Kernel::Relu, Sums(x), ..) => Sums(scalar::relu(x)),
            (Kernel::MaxPool(window), Floats(x), ..) => {
                Floats(pool::max_pool(self.cpu, x, from.shape, to.shape, *window))
            }
            (Kernel::MaxPool(window), Sums(x), ..) => {
                Sums(pool::max_pool(self.cpu, x, from.shape, to.shape, *window))
            }
            (Kernel::AddFloat, Floats(a), Some(Floats(b)), _) => Floats(scalar::add_float(a, b)),
            (Kernel::AddInt { factors }, Codes(a), Some(Codes(b)), _) => Sums(match self.cpu {
                Cpu::Scalar => scalar::add_int(a, b, *factors),
                _ => pointwise::add_int(a, b, *factors),
            }),
            (Kernel::MulFloat, Floats(a), Some(Floats(b)), _) => {
                Floats(scalar::mul::<f32, f32>(a, b, from.shape))
            }
            (Kernel::MulInt, Codes(a), Some(Codes(b)), _) => Sums(scalar::mul(a, b, from.shape)),
            (Kernel::MeanFloat { window, counts }, Floats(x), ..) => {
                Floats(scalar::mean(x, from.shape, to.shape, *window, |total: f32, pixel| {
                    total / counts[pixel] as f32
                }))
            }
            (Kernel::MeanInt { window, factors }, Codes(x), ..) => {
                Sums(scalar::mean(x, from.shape, to.shape, *window, |total: i32, pixel| {
                    total * factors[pixel]
                }))
            }
            (Kernel::ClampFloat(bounds), Floats(x), ..) => Floats(scalar::clamp(x, &[*bounds])),
            (Kernel::ClampInt(bounds), Sums(x), ..) => Sums(scalar::clamp(x, bounds)),
            (Kernel::CurveFloat(curve), Floats(x), ..) => Floats(x.iter().map(|&x| curve.at(x)).collect()),
            (Kernel::Lookup(table), Codes(x), ..) => Sums(scalar::lookup(x, table)),
            (Kernel::Concat, Floats(a), Some(Floats(b)), _) => {
                Floats(scalar::concat::<f32, f32, f32>(a, b, from.shape, to.shape))
            }
            (Kernel::Concat, Codes(a), Some(Codes(b)), _) => Sums(scalar::concat(a, b, from.shape, to.shape)),
            (Kernel::Concat, Sums(a), Some(Codes(b)), _) => Sums(scalar::concat(a, b, from.shape, to.shape)),
            (Kernel::Gather(by), Floats(x), ..) => {
                Floats(scalar::gather::<f32, f32>(x, from.shape, by.sources()))
            }
            (Kernel::Gather(by), Sums(x), ..) => Sums(scalar::gather(x, from.shape, by.sources())),
            (Kernel::Gather(by), Codes(x), ..) => Sums(scalar::gather(x, from.shape, by.sources())),
            (Kernel::Quantize, Floats(x), _, Kind::Codes { grid, step }) => {
                let mut codes = vec![0; x.len()];
                self.cpu.quantize(x, *grid, *step, &mut codes);
                Codes(codes)
            }
            (Kernel::Requantize(multipliers), Sums(x), _, Kind::Codes { grid, .. }) => {
                Codes(match &self.packed[index] {
                    Packed::Requantizer(requantizer) => requantizer.run(x),
                    _ => scalar::requantize(x, multipliers, *grid),
                })
            }
            (Kernel::Dequantize, x, ..) => {
                Floats(from.reals(x).into_iter().map(|real| real as f32).collect())
            }
            _ => unreachable!("lowering gives each kernel operands of its kind"),
        }
    }
}

impl Values {
    fn take(&mut self) -> Self {
        std::mem::replace(self, Self::Floats(Vec::new()))
    }

    fn relu(mut self) -> Self {
        match &mut self {
            Self::Floats(values) => pointwise::relu(values),
            Self::Sums(values) => pointwise::relu(values),
            Self::Codes(_) => unreachable!("lowering gives each kernel operands of its kind"),
        }
        self
    }

    /// Adds more samples of the same slot.
    ///
    /// # Panics
    /// If they are of another kind.
    pub fn append(&mut self, more: Self) {
        match (self, more) {
            (Self::Floats(all), Self::Floats(more)) => all.extend(more),
            (Self::Sums(all), Self::Sums(more)) => all.extend(more),
            (Self::Codes(all), Self::Codes(more)) => all.extend(more),
            _ => panic!("these values come from slots of different kinds"),
        }
    }
}
