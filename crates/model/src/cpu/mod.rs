//! Runs a program on the processor.

mod conv;
mod pool;
mod scalar;

use clipscope_quant::Cpu;

use self::conv::PackedConv;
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
}

enum Packed {
    Nothing,
    Float(PackedConv<f32>),
    Int(PackedConv<i16>),
}

impl CpuProgram {
    pub fn new(program: Program, cpu: Cpu) -> Self {
        let pack = |step: &Step| match (&step.kernel, cpu) {
            (Kernel::ConvFloat { conv, weights, bias }, Cpu::Simd) => {
                Packed::Float(PackedConv::new(*conv, weights, bias))
            }
            (Kernel::ConvInt { conv, weights }, Cpu::Simd) => {
                Packed::Int(PackedConv::new(*conv, &weights.codes, &weights.bias))
            }
            _ => Packed::Nothing,
        };
        let mut last_reader = vec![0; program.slots.len()];
        for (index, step) in program.steps.iter().enumerate() {
            step.inputs.iter().for_each(|&slot| last_reader[slot] = index);
        }
        Self { packed: program.steps.iter().map(pack).collect(), program, cpu, last_reader }
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    /// Runs whole samples as far as the last wanted slot, and returns the wanted slots' values.
    ///
    /// # Panics
    /// If `input` is empty or ends inside a sample.
    pub fn run(&self, input: &[f32], wanted: &[SlotId]) -> Vec<Values> {
        let sample = self.program.slots[0].shape.size();
        assert!(!input.is_empty() && input.len().is_multiple_of(sample), "the input must be whole samples");
        let steps = wanted.iter().copied().max().unwrap_or(0);
        let group = (GROUP_VALUES / self.program.values_per_sample()).clamp(1, 16);
        let groups = self.cpu.map_chunks(input, group * sample, |input| {
            let mut slots = vec![Values::Floats(input.to_vec())];
            for step in 0..steps {
                slots.push(self.execute(step, &slots));
                for &slot in &self.program.steps[step].inputs {
                    if self.last_reader[slot] == step && !wanted.contains(&slot) {
                        slots[slot] = Values::Floats(Vec::new());
                    }
                }
            }
            wanted.iter().map(|&slot| slots[slot].clone()).collect::<Vec<_>>()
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
                Packed::Float(packed) => packed.run(x),
                _ => scalar::conv(*conv, x, weights, bias, |sum, x, weight| sum + x * weight),
            }),
            (Kernel::ConvInt { conv, weights }, Codes(x), ..) => Sums(match &self.packed[index] {
                Packed::Int(packed) => packed.run(x),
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
            (Kernel::AddInt { factors }, Codes(a), Some(Codes(b)), _) => {
                Sums(scalar::add_int(a, b, *factors))
            }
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
                Codes(scalar::requantize(x, multipliers, *grid))
            }
            (Kernel::Dequantize, x, ..) => {
                Floats(from.reals(x).into_iter().map(|real| real as f32).collect())
            }
            _ => unreachable!("lowering gives each kernel operands of its kind"),
        }
    }
}

impl Values {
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
