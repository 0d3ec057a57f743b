//! The self-test of a GPU: whether it gives the processor's sums, and how fast.

use clipscope_experiment::{Sample, words::number};
use clipscope_gpu::{Gpu, GpuError, GpuProgram};
use clipscope_model::{CpuProgram, Program};
use clipscope_quant::Cpu;
use web_time::Instant;

use crate::synthetic::sample_values;

/// The samples of each timed round. The last is repeated, because a device wakes slowly.
const ROUNDS: [usize; 4] = [16, 256, 256, 256];
/// A GPU that takes longer over a round gets no other.
const MOST_SECONDS: f64 = 0.1;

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

/// The processor is taken to be as many times faster as it has `workers` that share no memory.
pub(crate) async fn self_test(gpu: &Gpu, cpu: Cpu, workers: usize) -> Result<Verdict, GpuError> {
    let rounds = if gpu.adapter().software { &[][..] } else { &ROUNDS };
    let program = Program::trial(0);
    Ok(match compare(gpu, program.clone(), &CpuProgram::new(program, cpu), rounds).await? {
        Verdict::Right(speed) => Verdict::Right(speed.map(|speed| speed / workers as f64)),
        Verdict::Wrong => Verdict::Wrong,
    })
}

async fn compare(
    gpu: &Gpu,
    program: Program,
    host: &CpuProgram,
    rounds: &[usize],
) -> Result<Verdict, GpuError> {
    let (outputs, sample) = (host.program().outputs(), host.program().slots()[0].shape.size());
    let (mut loaded, mut best) = (GpuProgram::new(gpu, program)?, [f64::MAX; 2]);
    // A first sample compiles the shaders.
    for samples in [1].into_iter().chain(rounds.iter().copied()) {
        let (input, start) = (sample_values(Sample::Gaussian, samples * sample), Instant::now());
        let found = loaded.run(gpu, &input, outputs).await?;
        let (on_gpu, start) = (start.elapsed().as_secs_f64(), Instant::now());
        if found != host.run(&input, outputs) {
            return Ok(Verdict::Wrong);
        }
        if samples > 1 {
            // A browser's clock may not have moved at all.
            let each =
                [on_gpu, start.elapsed().as_secs_f64()].map(|seconds| seconds.max(1e-3) / samples as f64);
            best = [best[0].min(each[0]), best[1].min(each[1])];
            if on_gpu > MOST_SECONDS {
                break;
            }
        }
    }
    Ok(Verdict::Right((!rounds.is_empty()).then(|| best[1] / best[0])))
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
            |host| block_on(compare(&gpu, Program::trial(0), &CpuProgram::new(host, Cpu::Simd), &[4]));
        assert!(matches!(verdict(Program::trial(0)), Ok(Verdict::Right(Some(_)))));
        assert!(matches!(verdict(Program::trial(1)), Ok(Verdict::Wrong)));
    }
}
