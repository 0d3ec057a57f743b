//! Runs a program on the device.

use bytemuck::{Pod, Zeroable};
use clipscope_model::{Kernel, Kind, Program, Slot, SlotId, Values, Window};

use crate::{
    Gpu, GpuError, GpuHistogram,
    commands::{Buffer, Commands, workgroups_for},
    pack,
    shader::Shader,
};

/// Multiply-adds in one submission. Systems reset a device that stays busy for seconds.
const WORK_PER_SUBMISSION: u64 = 1 << 31;
const SOFTWARE_WORK_PER_SUBMISSION: u64 = 1 << 26;

/// lavapipe silently ends a thread's loops after 65,535 turns in all.
const LAVAPIPE_TURNS: usize = 65_000;

/// The twin of `Step` in WGSL.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct StepParams {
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
    unused: u32,
    zero_points: [i32; 2],
}

/// A program with its weights on one device: the twin of `CpuProgram`.
pub struct GpuProgram {
    program: Program,
    /// Each step has its shader and its constants, unless the processor runs it.
    constants: Vec<Option<(Shader, Vec<Buffer>)>>,
    slots: Vec<Buffer>,
    /// The samples that `slots` have room for.
    capacity: usize,
    /// The most samples in one submission.
    batch: usize,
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
                tables
                    .iter()
                    .map(|table| gpu.upload(table))
                    .collect::<Result<_, _>>()
                    .map(|tables| (shader, tables))
            };
            let packed = pack::constants(&step.kernel, &program.slots()[step.inputs[0]], to);
            constants.push(packed.map(upload).transpose()?);
        }
        // All slots together fit one binding, so each does.
        let by_memory =
            gpu.binding_limit() / program.slots().iter().map(|slot| 4 * words(slot) as u64).sum::<u64>();
        let work = if gpu.adapter().software { SOFTWARE_WORK_PER_SUBMISSION } else { WORK_PER_SUBMISSION };
        let batch = by_memory.min(work / program.work_per_sample().max(1)).max(1) as usize;
        Ok(Self { program, constants, slots: Vec::new(), capacity: 0, batch })
    }

    pub fn program(&self) -> &Program {
        &self.program
    }

    /// Runs whole samples as far as the last wanted slot, and returns the wanted slots' values.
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
        let mut results: Vec<Values> =
            wanted.iter().map(|&slot| unpack(&self.program.slots()[slot], &[])).collect();
        for batch in input.chunks(self.batch * self.sample_len()) {
            let (commands, samples) = self.encode(gpu, batch, wanted).await?;
            let slots = self.program.slots();
            let reads: Vec<_> =
                wanted.iter().map(|&slot| (&self.slots[slot], samples * words(&slots[slot]))).collect();
            for ((all, words), &slot) in results.iter_mut().zip(commands.read(&reads).await?).zip(wanted) {
                all.append(unpack(&slots[slot], &words));
            }
        }
        Ok(results)
    }

    /// Runs whole samples and adds float slots to their histograms. The values stay on the device.
    pub async fn observe(
        &mut self,
        gpu: &Gpu,
        input: &[f32],
        taps: &mut [(SlotId, GpuHistogram)],
    ) -> Result<(), GpuError> {
        let wanted: Vec<SlotId> = taps.iter().map(|tap| tap.0).collect();
        for batch in input.chunks(self.batch * self.sample_len()) {
            let (mut commands, samples) = self.encode(gpu, bytemuck::cast_slice(batch), &wanted).await?;
            for (slot, histogram) in taps.iter_mut() {
                histogram.add(
                    &mut commands,
                    &self.slots[*slot],
                    samples * words(&self.program.slots()[*slot]),
                );
            }
            // Waiting on one word keeps the queue short, so that a cancel is not stuck behind it.
            commands.read_one(&self.slots[0], 1).await?;
        }
        Ok(())
    }

    fn sample_len(&self) -> usize {
        words(&self.program.slots()[0])
    }

    /// All that comes before a foreign step is submitted and waited for.
    async fn encode<'gpu>(
        &mut self,
        gpu: &'gpu Gpu,
        input: &[u32],
        wanted: &[SlotId],
    ) -> Result<(Commands<'gpu>, usize), GpuError> {
        let samples = input.len() / self.sample_len();
        if samples > self.capacity {
            self.slots = self
                .program
                .slots()
                .iter()
                .map(|slot| gpu.zeros(samples * words(slot)))
                .collect::<Result<_, _>>()?;
            self.capacity = samples;
        }
        gpu.write(&self.slots[0], input);
        let mut commands = gpu.commands();
        let (idle, steps) = (self.program.idle_steps(wanted), wanted.iter().copied().max().unwrap_or(0));
        let source = |slot: SlotId| match self.program.writer(slot) {
            Some(step) if idle[slot - 1] => step.inputs[0],
            _ => slot,
        };
        for (index, constants) in self.constants.iter().enumerate().take(steps).filter(|it| !idle[it.0]) {
            let step = &self.program.steps()[index];
            let inputs = step.inputs.iter().map(|&slot| &self.slots[source(slot)]);
            if let Kernel::Foreign(foreign) = &step.kernel {
                let lens = step.inputs.iter().map(|&slot| samples * words(&self.program.slots()[slot]));
                let operands = commands.read(&Vec::from_iter(inputs.zip(lens))).await?;
                let floats: Vec<&[f32]> = operands.iter().map(|words| bytemuck::cast_slice(words)).collect();
                gpu.write(&self.slots[index + 1], &foreign.run(&floats, samples));
                commands = gpu.commands();
                continue;
            }
            let (shader, constants) = constants.as_ref().expect("every other kernel has a shader");
            let params = self.params(index, samples);
            let buffers: Vec<&Buffer> = inputs.chain(constants).chain([&self.slots[index + 1]]).collect();
            commands.launch(shader.clone(), &params, &buffers, workgroups_for(params.threads as usize));
        }
        Ok((commands, samples))
    }

    fn params(&self, index: usize, samples: usize) -> StepParams {
        let (step, slots) = (&self.program.steps()[index], self.program.slots());
        let (from, to) = (slots[step.inputs[0]].shape, &slots[index + 1]);
        let pixels = samples * to.shape.pixels();
        let window = step.kernel.window().unwrap_or(Window::new([1, 1]));
        // A convolution's thread computes four channels of four pixels, and any other thread one word.
        let threads = match step.kernel.conv() {
            Some(_) => pixels.div_ceil(4) * to.shape.channels.div_ceil(4),
            None => samples * words(to),
        };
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
        StepParams {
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
            unused: 0,
            zero_points: [zero_point(0), zero_point(1)],
        }
    }
}

/// The values that one thread reads, and a bound on the turns of its loops. Leaving a loop takes a turn too.
fn loop_length(kernel: &Kernel) -> (usize, usize) {
    let Some(window) = kernel.window() else { return (1, 1) };
    let Some(conv) = kernel.conv() else { return (window.taps(), window.kernel[0] * (window.kernel[1] + 2)) };
    let channels = conv.input.channels.min(4 * conv.input.channels / conv.groups);
    let inner = if matches!(kernel, Kernel::ConvInt { .. }) { channels.div_ceil(4) + 1 } else { channels };
    (conv.fan_in(), window.kernel[0] * (window.kernel[1] * (inner + 2) + 2))
}

/// The words that one sample takes.
fn words(slot: &Slot) -> usize {
    let channels_per_word = if matches!(slot.kind, Kind::Codes(_)) { 4 } else { 1 };
    slot.shape.pixels() * slot.shape.channels.div_ceil(channels_per_word)
}

fn unpack(slot: &Slot, words: &[u32]) -> Values {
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
