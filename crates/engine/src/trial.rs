//! The self-test of a GPU: whether it gives the processor's sums, and how fast.

use clipscope_experiment::{Sample, words::number};
use clipscope_gpu::{Gpu, GpuError, GpuProgram};
use clipscope_model::{CpuProgram, Program};
use clipscope_quant::Cpu;
use web_time::Instant;

use crate::synthetic::sample_values;

/// Each round has four times the samples of the last, until one takes this long.
const ENOUGH_SECONDS: f64 = 0.02;
const SAMPLES: [usize; 4] = [4, 16, 64, 256];

pub(crate) enum Verdict {
    Wrong,
    /// It is right, and so many times as fast as the processor. A software adapter is not timed.
    Right(Option<f64>),
}

impl Verdict {
    /// Whether it should be used where either device will do, and why, as a sentence about an adapter of this name.
    pub(crate) fn advice(&self, name: &str) -> (bool, String) {
        match *self {
            Self::Wrong => (false, format!("{name} gave wrong sums in a self-test")),
            Self::Right(None) => (false, format!("the only WebGPU adapter, {name}, is a software one")),
            Self::Right(Some(speed)) if speed > 1.0 => {
                (true, format!("it gave the CPU's sums {} times as fast in a self-test", number(speed)))
            }
            Self::Right(Some(speed)) => {
                (false, format!("{name} took {} times as long in a self-test", number(speed.recip())))
            }
        }
    }
}

pub(crate) async fn self_test(gpu: &Gpu, cpu: Cpu) -> Result<Verdict, GpuError> {
    compare(gpu, Program::trial(0), &CpuProgram::new(Program::trial(0), cpu), !gpu.adapter().software).await
}

async fn compare(
    gpu: &Gpu,
    program: Program,
    host: &CpuProgram,
    is_timed: bool,
) -> Result<Verdict, GpuError> {
    let (outputs, sample) = (program.outputs().to_vec(), program.slots()[0].shape.size());
    let (mut loaded, mut speed) = (GpuProgram::new(gpu, program)?, None);
    // The first round compiles the shaders, and the last is repeated because a device wakes slowly.
    for (round, samples) in [1].into_iter().chain(SAMPLES).chain([SAMPLES[SAMPLES.len() - 1]; 2]).enumerate()
    {
        let (input, start) = (sample_values(Sample::Gaussian, samples * sample), Instant::now());
        let found = loaded.run(gpu, &input, &outputs).await?;
        let (on_gpu, start) = (start.elapsed().as_secs_f64(), Instant::now());
        if found != host.run(&input, &outputs) {
            return Ok(Verdict::Wrong);
        }
        if !is_timed {
            break;
        }
        let on_cpu = start.elapsed().as_secs_f64();
        speed = Some((on_cpu / on_gpu.max(1e-4)).max(speed.filter(|_| samples > SAMPLES[2]).unwrap_or(1e-9)));
        // Where the host's delay is all that was seen, a larger round may still favour the GPU.
        if round > 1 && on_gpu > ENOUGH_SECONDS && (on_cpu > ENOUGH_SECONDS || on_gpu > 10.0 * ENOUGH_SECONDS)
        {
            break;
        }
    }
    Ok(Verdict::Right(speed))
}

#[cfg(test)]
mod tests {
    use clipscope_testkit::needs;
    use pollster::block_on;

    use super::*;

    #[test]
    fn only_a_right_and_faster_gpu_is_advised() {
        let advice =
            [Verdict::Wrong, Verdict::Right(None), Verdict::Right(Some(0.25)), Verdict::Right(Some(12.0))];
        let advice = advice.map(|verdict| verdict.advice("X"));
        assert_eq!(advice.each_ref().map(|it| it.0), [false, false, false, true]);
        assert!(advice[2].1.starts_with("X took 4") && advice[3].1.contains("12"), "{advice:?}");
    }

    #[test]
    fn the_self_test_notices_other_sums() {
        let Some(gpu) = block_on(Gpu::open()).ok().or_else(needs::skip_without_gpu) else { return };
        let verdict =
            |host| block_on(compare(&gpu, Program::trial(0), &CpuProgram::new(host, Cpu::Simd), true));
        assert!(matches!(verdict(Program::trial(0)), Ok(Verdict::Right(Some(_)))));
        assert!(matches!(verdict(Program::trial(1)), Ok(Verdict::Wrong)));
    }
}
