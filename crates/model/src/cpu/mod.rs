//! Runs a program on the processor.
//!
//! The scalar kernels run step by step. The fast ones are fused into passes, and those into stages that run strip by strip.

mod buffer;
mod conv;
mod execute;
mod fuse;
mod lookup;
mod moves;
mod pass;
mod pointwise;
mod pool;
mod requantize;
mod scalar;
mod schedule;
mod stage;
mod tables;

use std::{
    borrow::Cow,
    slice::Chunks,
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
};

use clipscope_quant::Cpu;

use self::{
    pass::{Pass, bytes_per_pixel, lowest_code},
    schedule::{Schedule, Workspace},
};
use crate::{Kind, Program, Slot, SlotId, Step, Values};

/// Samples run together in groups whose largest slot holds about this many values, to stay in cache.
const GROUP_VALUES: usize = 1 << 17;
const MOST_IN_GROUP: usize = 24;
const LEAST_SHARED_WORK: u64 = 1 << 22;

/// A program with its weights laid out for the processor.
///
/// Floats too come out the same on every instruction set, unless the program is [`Program::only_scoring`].
pub struct CpuProgram {
    program: Program,
    cpu: Cpu,
    /// The pass of each step that is a convolution.
    convolutions: OnceLock<Vec<Option<Pass>>>,
    /// That of the last run.
    schedule: Mutex<Option<Arc<Schedule>>>,
    workspaces: Mutex<Vec<Workspace>>,
    /// The most samples that run together.
    group: usize,
}

impl CpuProgram {
    /// The first run packs the weights, for all later ones.
    pub fn new(program: Program, cpu: Cpu) -> Self {
        let padded =
            program.steps.iter().filter_map(|step| step.kernel.conv()).map(|it| it.window.padded(it.input));
        let largest =
            padded.chain(program.slots.iter().map(|slot| slot.shape)).map(|it| it.size()).fold(1, usize::max);
        let group = (GROUP_VALUES / largest).clamp(1, MOST_IN_GROUP);
        Self {
            program,
            cpu,
            convolutions: OnceLock::new(),
            schedule: Mutex::default(),
            workspaces: Mutex::default(),
            group,
        }
    }

    /// What multiplies codes on this processor, such as "AVX-512 VNNI".
    pub fn instruction_set(cpu: Cpu) -> &'static str {
        conv::dot_product().filter(|_| cpu == Cpu::Simd).unwrap_or(cpu.instruction_set())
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

    /// Runs whole samples as far as the wanted slots, and returns their values.
    ///
    /// # Panics
    /// If `input` is empty or ends inside a sample.
    pub fn run(&self, input: &[f32], wanted: &[SlotId]) -> Vec<Values> {
        self.collect(bytemuck::cast_slice(input), wanted)
    }

    /// As [`CpuProgram::run`], for a program whose samples are codes.
    pub fn run_codes(&self, input: &[i16], wanted: &[SlotId]) -> Vec<Values> {
        let lowest = lowest_code(&self.program.slots[0]) as i16;
        self.collect(&Vec::from_iter(input.iter().map(|code| (code - lowest) as u8)), wanted)
    }

    /// As [`CpuProgram::run`], for float slots that need not be kept. `see` gets a slot's place among the wanted ones, and
    /// its values for some whole samples. It is called in no particular order, from any thread.
    pub fn observe(&self, input: &[f32], wanted: &[SlotId], see: impl Fn(usize, &[f32]) + Sync) {
        let input = bytemuck::cast_slice(input);
        let groups = Vec::from_iter(self.groups(input).map(|group| (group, ())));
        self.run_groups(groups, wanted, &|(), nth, bytes| see(nth, bytemuck::cast_slice(bytes)));
    }

    /// Each group writes its own part of the results.
    fn collect<'a>(&self, input: &'a [u8], wanted: &[SlotId]) -> Vec<Values> {
        let (slots, sample) = (&self.program.slots, self.sample_bytes());
        let zeros = |&slot: &SlotId| slots[slot].zeros(input.len() / sample);
        let mut results = Vec::from_iter(wanted.iter().map(zeros));
        let mut rest = Vec::from_iter(results.iter_mut().map(Values::bytes_mut));
        let mut left = input.len() / sample;
        let with_room = |group: &'a [u8]| {
            let samples = group.len() / sample;
            let own = Vec::from_iter(
                rest.iter_mut().flat_map(|rest| rest.split_off_mut(..rest.len() / left * samples)),
            );
            left -= samples;
            (group, own)
        };
        self.run_groups(self.groups(input).map(with_room).collect(), wanted, &|own, nth, bytes| {
            unpack(&slots[wanted[nth]], bytes, own[nth]);
        });
        results
    }

    fn sample_bytes(&self) -> usize {
        bytes_per_pixel(&self.program.slots[0]) * self.program.slots[0].shape.pixels()
    }

    /// Every thread gets as many.
    fn groups<'a>(&self, input: &'a [u8]) -> Chunks<'a, u8> {
        let sample = self.sample_bytes();
        assert!(!input.is_empty() && input.len().is_multiple_of(sample), "the input must be whole samples");
        let samples = input.len() / sample;
        input.chunks(
            sample * samples.div_ceil(samples.div_ceil(self.group).next_multiple_of(self.cpu.threads())),
        )
    }

    /// `see` gets what came with a group, and then a wanted slot of that group as [`Schedule::run`] gives it.
    fn run_groups<T: Send>(
        &self,
        mut groups: Vec<(&[u8], T)>,
        wanted: &[SlotId],
        see: &(dyn Fn(&mut T, usize, &[u8]) + Sync),
    ) {
        let slots = &self.program.slots;
        if self.cpu == Cpu::Scalar {
            for (input, own) in &mut groups {
                let mut first = slots[0].zeros(input.len() / self.sample_bytes());
                unpack(&slots[0], input, first.bytes_mut());
                let values = execute::all(&self.program, first, wanted);
                wanted
                    .iter()
                    .enumerate()
                    .for_each(|(nth, &slot)| see(own, nth, &pack(&slots[slot], &values[slot])));
            }
            return;
        }
        // Threads without a group of their own help within one, unless that is done before they would wake.
        let is_large = self.program.work_per_sample() > LEAST_SHARED_WORK;
        let idle = if is_large { self.cpu.threads().saturating_sub(groups.len()) } else { 0 };
        let (schedule, team) = (self.schedule(wanted), 1 + idle.div_ceil(groups.len()));
        let run = |_, group: &mut [(&[u8], T)]| {
            let ((input, own), mut workspace) =
                (&mut group[0], locked(&self.workspaces).pop().unwrap_or_default());
            schedule.run((input, input.len() / self.sample_bytes()), team, &mut workspace, |nth, bytes| {
                see(own, nth, bytes)
            });
            locked(&self.workspaces).push(workspace);
        };
        self.cpu.with_helpers(idle, || self.cpu.change_chunks(&mut groups, 1, run));
    }

    fn schedule(&self, wanted: &[SlotId]) -> Arc<Schedule> {
        let last = locked(&self.schedule).clone().filter(|last| last.wanted == wanted);
        last.unwrap_or_else(|| {
            let pack = |step: &[Step]| {
                conv::pass(&step[0].kernel, &self.program.slots[step[0].inputs[0]], self.program.only_scores)
            };
            // A thread that packs may take up another run of this program meanwhile, so it must hold no lock.
            let convolutions = self.convolutions.get().unwrap_or_else(|| {
                let packed = self.cpu.map_chunks(&self.program.steps, 1, pack);
                self.convolutions.get_or_init(|| packed)
            });
            let convolution = |slot: SlotId| convolutions[slot - 1].clone().expect("it is a convolution");
            let schedule =
                Schedule::new(&self.program, fuse::passes(&self.program, wanted, convolution), wanted);
            locked(&self.schedule).insert(schedule.into()).clone()
        })
    }
}

/// What the locks guard only saves time, so a panic cannot leave it wrong.
fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

/// From a slot as it lies between passes to the bytes of its [`Values`].
fn unpack(slot: &Slot, bytes: &[u8], to: &mut [u8]) {
    let Kind::Codes(levels) = slot.kind else { return to.copy_from_slice(bytes) };
    let codes: &mut [i16] = bytemuck::cast_slice_mut(to);
    codes.iter_mut().zip(bytes).for_each(|(code, &byte)| *code = i16::from(byte) + levels.lowest as i16);
}

fn pack<'a>(slot: &Slot, values: &'a Values) -> Cow<'a, [u8]> {
    match values {
        Values::Floats(values) => bytemuck::cast_slice(values).into(),
        Values::Sums(sums) => bytemuck::cast_slice(sums).into(),
        Values::Codes(codes) => {
            codes.iter().map(|&code| (i32::from(code) - lowest_code(slot)) as u8).collect()
        }
    }
}

/// A processor runs the narrower instruction sets too, each with tiles of its own.
#[cfg(test)]
fn levels() -> Vec<fearless_simd::Level> {
    use fearless_simd::Level;
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let narrower =
        [best.as_avx512().and(best.as_avx2()).map(Level::Avx2), best.as_sse4_2().map(Level::Sse4_2)];
    #[cfg(not(target_arch = "x86_64"))]
    let narrower = [None];
    narrower.into_iter().flatten().chain([best]).collect()
}
