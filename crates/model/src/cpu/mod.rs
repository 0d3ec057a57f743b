//! Runs a program on the processor.

mod block;
mod conv;
#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
mod dot;
mod execute;
mod instruction;
mod pointwise;
mod pool;
mod requantize;
mod scalar;

use clipscope_quant::Cpu;

use self::execute::{Packed, execute};
use crate::{Kernel, Program, Slot, SlotId, Step, Values};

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

impl CpuProgram {
    /// Packs the weights once, for any number of runs.
    pub fn new(program: Program, cpu: Cpu) -> Self {
        let pack =
            |(step, to): (&Step, &Slot)| Packed::new(cpu, &step.kernel, &program.slots[step.inputs[0]], to);
        let mut last_reader = vec![0; program.slots.len()];
        for (index, step) in program.steps.iter().enumerate() {
            step.inputs.iter().for_each(|&slot| last_reader[slot] = index);
        }
        let packed = program.steps.iter().zip(&program.slots[1..]).map(pack).collect();
        let convolutions = program.steps.iter().filter_map(|step| step.kernel.conv());
        let padded = convolutions.map(|conv| conv.window.padded(conv.input).size());
        let group = (GROUP_VALUES / padded.fold(program.values_per_sample(), usize::max)).clamp(1, 16);
        Self { packed, program, cpu, last_reader, group }
    }

    /// What multiplies codes on this processor, such as "AVX-512 VNNI".
    pub fn instruction_set(cpu: Cpu) -> &'static str {
        #[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
        if cpu == Cpu::Simd && dot::Dot::detect().is_some() {
            return dot::Dot::NAME;
        }
        cpu.instruction_set()
    }

    pub fn cpu(&self) -> Cpu {
        self.cpu
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The first output of whole samples, one sample after another. The input has channels innermost: see
    /// [`Shape::interleave`](crate::Shape::interleave).
    ///
    /// # Panics
    /// If `input` is empty or ends inside a sample.
    pub fn logits(&self, input: &[f32]) -> Vec<f64> {
        self.reals(input, &self.program.outputs[..1]).swap_remove(0)
    }

    /// As [`CpuProgram::logits`], for each of the network's outputs. These have channels innermost too.
    pub fn outputs(&self, input: &[f32]) -> Vec<Vec<f64>> {
        self.reals(input, &self.program.outputs)
    }

    fn reals(&self, input: &[f32], wanted: &[SlotId]) -> Vec<Vec<f64>> {
        let values = self.run(input, wanted);
        wanted.iter().zip(&values).map(|(&slot, values)| self.program.slots[slot].reals(values)).collect()
    }

    /// Runs whole samples as far as the last wanted slot, and returns the wanted slots' values.
    ///
    /// # Panics
    /// If `input` is empty or ends inside a sample.
    pub fn run(&self, input: &[f32], wanted: &[SlotId]) -> Vec<Values> {
        self.run_any(input, Values::Floats, wanted)
    }

    /// As [`CpuProgram::run`], for a program whose samples are codes.
    pub fn run_codes(&self, input: &[i16], wanted: &[SlotId]) -> Vec<Values> {
        self.run_any(input, Values::Codes, wanted)
    }

    fn run_any<T: Clone + Sync>(
        &self,
        input: &[T],
        kind: fn(Vec<T>) -> Values,
        wanted: &[SlotId],
    ) -> Vec<Values> {
        let sample = self.program.slots[0].shape.size();
        assert!(!input.is_empty() && input.len().is_multiple_of(sample), "the input must be whole samples");
        let steps = wanted.iter().copied().max().unwrap_or(0);
        let idle = self.program.idle_steps(wanted);
        let groups = self.cpu.map_chunks(input, self.group * sample, |input| {
            let mut slots = vec![kind(input.to_vec())];
            for (step, is_idle) in idle.iter().copied().enumerate().take(steps) {
                let Step { kernel, inputs } = &self.program.steps[step];
                let is_spent = |slot: SlotId| self.last_reader[slot] == step && !wanted.contains(&slot);
                let is_in_place =
                    matches!(kernel, Kernel::Relu) && self.cpu == Cpu::Simd && is_spent(inputs[0]);
                let result = match (is_in_place, is_idle) {
                    (true, true) => take(&mut slots[inputs[0]]),
                    (true, false) => relu_in_place(take(&mut slots[inputs[0]])),
                    (false, _) => {
                        let ends = [inputs[0], step + 1].map(|slot| &self.program.slots[slot]);
                        let operands: Vec<&Values> = inputs.iter().map(|&slot| &slots[slot]).collect();
                        execute(self.cpu, kernel, &self.packed[step], &operands, ends)
                    }
                };
                slots.push(result);
                inputs.iter().filter(|&&slot| is_spent(slot)).for_each(|&slot| drop(take(&mut slots[slot])));
            }
            let result = |(nth, slot): (usize, &SlotId)| match wanted[nth + 1..].contains(slot) {
                true => slots[*slot].clone(),
                false => take(&mut slots[*slot]),
            };
            wanted.iter().enumerate().map(result).collect::<Vec<_>>()
        });
        let joined = groups.into_iter().reduce(|mut all, group| {
            all.iter_mut().zip(group).for_each(|(all, more)| all.append(more));
            all
        });
        joined.unwrap_or_default()
    }
}

fn take(values: &mut Values) -> Values {
    std::mem::replace(values, Values::Floats(Vec::new()))
}

fn relu_in_place(mut values: Values) -> Values {
    match &mut values {
        Values::Floats(values) => pointwise::relu(values),
        Values::Sums(values) => pointwise::relu(values),
        Values::Codes(values) => pointwise::relu(values),
    }
    values
}
