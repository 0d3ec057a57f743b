//! Runs a program on the device.

use std::collections::HashMap;

use clipscope_model::{Kernel, Program, SlotId, Values};
use web_time::Instant;

use crate::{
    Gpu, GpuError, GpuHistogram,
    commands::{Buffer, Commands, Launch, Submission},
    pack, platform,
    schedule::{Schedule, Task},
    shader::Shader,
    step::{geometry, tiling, unpack, words},
};

/// lavapipe silently ends a thread's loops after 65,535 turns in all.
const LAVAPIPE_TURNS: usize = 65_000;
/// Launches are kept for so many sizes of batch.
const MOST_RECORDINGS: usize = 4;

/// A program with its weights on one device: the twin of `CpuProgram`.
pub struct GpuProgram {
    program: Program,
    /// Each step has its shader and its constants, unless the processor runs it.
    constants: Vec<Option<(Shader, Vec<Buffer>)>>,
    /// That of the last run.
    prepared: Option<Prepared>,
}

/// All that runs with the same wanted slots share.
struct Prepared {
    wanted: Vec<SlotId>,
    schedule: Schedule,
    /// Those of each task that has any.
    endings: Vec<Option<Buffer>>,
    buffers: Vec<Buffer>,
    /// The samples that the buffers have room for.
    capacity: usize,
    /// By the number of samples, each task's launch.
    recordings: HashMap<usize, Vec<Option<Launch>>>,
}

impl GpuProgram {
    pub fn new(gpu: &Gpu, program: Program) -> Result<Self, GpuError> {
        let mut constants = Vec::new();
        for (step, to) in program.steps().iter().zip(&program.slots()[1..]) {
            let (values, turns) = loop_length(&step.kernel);
            if turns > LAVAPIPE_TURNS && gpu.adapter().software {
                return Err(GpuError::LoopTooLong(values));
            }
            let upload = |(shader, tables): (Shader, Vec<Vec<u32>>)| {
                Ok((shader, tables.iter().map(|table| gpu.upload(table)).collect::<Result<_, _>>()?))
            };
            let packed = pack::constants(&step.kernel, &program.slots()[step.inputs[0]], to);
            constants.push(packed.map(upload).transpose()?);
        }
        Ok(Self { program, constants, prepared: None })
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    /// The bytes that the convolutions load from the device's memory for each of their multiply-adds, counted from their tiles.
    pub fn loaded_bytes_per_multiply_add(&self, samples: usize) -> f64 {
        let (mut bytes, mut work) = (0, 0);
        for (conv, tiling) in
            self.program.steps().iter().filter_map(|it| it.kernel.conv().zip(tiling(&it.kernel)))
        {
            bytes += tiling.loaded_bytes(samples * conv.output.pixels());
            work += (samples * conv.output.size()) as u64 * conv.fan_in() as u64;
        }
        bytes as f64 / work as f64
    }

    /// Runs whole samples as far as the wanted slots, and returns their values.
    pub async fn run(
        &mut self,
        gpu: &Gpu,
        input: &[f32],
        wanted: &[SlotId],
    ) -> Result<Vec<Values>, GpuError> {
        self.run_words(gpu, bytemuck::cast_slice(input), wanted).await
    }

    /// As [`GpuProgram::run`], for a program whose samples are codes in a multiple of four channels.
    pub async fn run_codes(
        &mut self,
        gpu: &Gpu,
        input: &[i16],
        wanted: &[SlotId],
    ) -> Result<Vec<Values>, GpuError> {
        let lowest = self.program.slots()[0].levels().lowest as i16;
        let word = |codes: &[i16; 4]| u32::from_le_bytes(codes.map(|code| (code - lowest) as u8));
        self.run_words(gpu, &Vec::from_iter(input.as_chunks().0.iter().map(word)), wanted).await
    }

    async fn run_words(
        &mut self,
        gpu: &Gpu,
        input: &[u32],
        wanted: &[SlotId],
    ) -> Result<Vec<Values>, GpuError> {
        let mut results = vec![Vec::new(); wanted.len()];
        let submit = |commands: Commands, slots: &[(&Buffer, usize)]| {
            commands.submit(&Vec::from_iter(slots.iter().map(|&(buffer, words)| (buffer, 0..words))))
        };
        let keep =
            |found: Vec<Vec<u32>>| results.iter_mut().zip(found).for_each(|(all, more)| all.extend(more));
        self.in_submissions(gpu, input, wanted, submit, keep).await?;
        Ok(wanted
            .iter()
            .zip(results)
            .map(|(&slot, words)| unpack(&self.program.slots()[slot], &words))
            .collect())
    }

    /// Runs whole samples and adds float slots to their histograms. The values stay on the device.
    pub async fn observe(
        &mut self,
        gpu: &Gpu,
        input: &[f32],
        taps: &mut [(SlotId, GpuHistogram)],
    ) -> Result<(), GpuError> {
        let wanted: Vec<SlotId> = taps.iter().map(|tap| tap.0).collect();
        let submit = |mut commands: Commands, slots: &[(&Buffer, usize)]| {
            for ((_, histogram), &(buffer, len)) in taps.iter_mut().zip(slots) {
                histogram.add(gpu, &mut commands, buffer, len);
            }
            // Waiting on one word keeps the queue short, so that a cancel is not stuck behind it.
            commands.submit(&Vec::from_iter(slots.first().map(|slot| (slot.0, 0..1))))
        };
        self.in_submissions(gpu, bytemuck::cast_slice(input), &wanted, submit, drop).await
    }

    /// Each batch is submitted before the last one is waited for, so the device always has work. `submit` gets the buffer
    /// and the words of each wanted slot, and `keep` gets what it read.
    async fn in_submissions(
        &mut self,
        gpu: &Gpu,
        input: &[u32],
        wanted: &[SlotId],
        mut submit: impl FnMut(Commands, &[(&Buffer, usize)]) -> Submission,
        mut keep: impl FnMut(Vec<Vec<u32>>),
    ) -> Result<(), GpuError> {
        let Self { program, constants, prepared } = self;
        let prepared = match prepared.take().filter(|last| last.wanted == wanted) {
            Some(last) => prepared.insert(last),
            None => prepared.insert(Prepared::new(gpu, program, wanted)?),
        };
        let (sample_len, work) = (words(&program.slots()[0]), program.work_per_sample().max(1));
        let samples = input.len() / sample_len;
        // All buffers together fit one binding, so each does.
        let by_memory = gpu.binding_limit()
            / prepared.schedule.buffers.iter().map(|&words| 4 * words as u64).sum::<u64>();
        // A power of two keeps the recorded sizes few.
        let batch = by_memory
            .min(1 << (gpu.work_per_submission() / work).max(1).ilog2())
            .clamp(1, samples.max(1) as u64) as usize;
        prepared.make_room(gpu, batch)?;
        let (start, mut in_flight) = (Instant::now(), None::<Submission>);
        for batch in input.chunks(batch * sample_len) {
            let samples = batch.len() / sample_len;
            gpu.write(prepared.buffer(0), batch);
            let commands = prepared.encode(gpu, program, constants, samples).await?;
            let slots =
                wanted.iter().map(|&slot| (prepared.buffer(slot), samples * words(&program.slots()[slot])));
            if let Some(earlier) = in_flight.replace(submit(commands, &Vec::from_iter(slots))) {
                keep(earlier.finish(gpu).await?);
            }
        }
        if let Some(last) = in_flight {
            platform::let_caller_work().await;
            keep(last.finish(gpu).await?);
            gpu.pace
                .record(batch as u64 * work, start.elapsed().as_secs_f64() * batch as f64 / samples as f64);
        }
        Ok(())
    }
}

impl Prepared {
    fn new(gpu: &Gpu, program: &Program, wanted: &[SlotId]) -> Result<Self, GpuError> {
        let schedule = Schedule::new(program, wanted);
        let endings = |task: &Task| {
            let kernel = &program.steps()[task.step - 1].kernel;
            let has_any = kernel.conv().is_some() || matches!(kernel, Kernel::Requantize(_));
            has_any.then(|| gpu.upload(&pack::endings(program, task.output))).transpose()
        };
        Ok(Self {
            wanted: wanted.to_vec(),
            endings: schedule.tasks.iter().map(endings).collect::<Result<_, _>>()?,
            schedule,
            buffers: Vec::new(),
            capacity: 0,
            recordings: HashMap::new(),
        })
    }

    fn buffer(&self, slot: SlotId) -> &Buffer {
        &self.buffers[self.schedule.buffer_of[slot]]
    }

    fn make_room(&mut self, gpu: &Gpu, samples: usize) -> Result<(), GpuError> {
        if samples > self.capacity {
            self.buffers = self
                .schedule
                .buffers
                .iter()
                .map(|words| gpu.zeros(samples * words))
                .collect::<Result<_, _>>()?;
            (self.capacity, self.recordings) = (samples, HashMap::new());
        }
        Ok(())
    }

    /// All that comes before a foreign step is submitted and waited for.
    async fn encode<'gpu>(
        &mut self,
        gpu: &'gpu Gpu,
        program: &Program,
        constants: &[Option<(Shader, Vec<Buffer>)>],
        samples: usize,
    ) -> Result<Commands<'gpu>, GpuError> {
        let mut commands = gpu.commands();
        if !self.recordings.contains_key(&samples) {
            let record = |(task, endings): (&Task, &Option<Buffer>)| {
                let (shader, constants) = constants[task.step - 1].as_ref()?;
                let (params, workgroups) =
                    geometry(program, &program.steps()[task.step - 1], task.output, samples);
                let inputs = task.inputs.iter().map(|&slot| self.buffer(slot));
                let buffers = inputs.chain(constants).chain(endings).chain([self.buffer(task.output)]);
                Some(gpu.bind(shader, &params, &Vec::from_iter(buffers), workgroups))
            };
            let launches = self.schedule.tasks.iter().zip(&self.endings).map(record).collect();
            if self.recordings.len() == MOST_RECORDINGS {
                self.recordings.clear();
            }
            self.recordings.insert(samples, launches);
        }
        for (task, launch) in self.schedule.tasks.iter().zip(&self.recordings[&samples]) {
            if let Kernel::Foreign(foreign) = &program.steps()[task.step - 1].kernel {
                let whole = |&slot: &SlotId| (self.buffer(slot), 0..samples * words(&program.slots()[slot]));
                let operands =
                    commands.submit(&Vec::from_iter(task.inputs.iter().map(whole))).finish(gpu).await?;
                let floats: Vec<&[f32]> = operands.iter().map(|words| bytemuck::cast_slice(words)).collect();
                gpu.write(self.buffer(task.output), &foreign.run(&floats, samples));
                commands = gpu.commands();
            }
            commands.replay(launch);
        }
        Ok(commands)
    }
}

/// The values that one thread reads, and a bound on the turns of its loops. Leaving a loop takes a turn too.
fn loop_length(kernel: &Kernel) -> (usize, usize) {
    let of_pool = kernel.window().map_or((1, 1), |it| (it.taps(), it.kernel[0] * (it.kernel[1] + 2)));
    kernel.conv().zip(tiling(kernel)).map_or(of_pool, |(conv, tiling)| (conv.fan_in(), tiling.turns()))
}
