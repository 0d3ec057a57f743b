//! Timing a piece of work on a device.

use clipscope_gpu::Gpu;
use web_time::Instant;

use crate::Error;

/// A round repeats its work for this long, since browsers blur their clocks.
const ROUND_SECONDS: f64 = 0.05;
const ROUNDS: usize = 5;

pub(crate) struct Timed<T> {
    pub(crate) answer: T,
    pub(crate) seconds: f64,
    pub(crate) shader_seconds: Option<f64>,
}

/// Times `work` by its median round. With `gpu`, one more round reads the device's own clock, which slows the host.
/// `checkpoint` is called before each round.
pub(crate) async fn time<T>(
    gpu: Option<&Gpu>,
    mut work: impl AsyncFnMut() -> Result<T, Error>,
    mut checkpoint: impl AsyncFnMut() -> Result<(), Error>,
) -> Result<Timed<T>, Error> {
    // The first call compiles shaders and warms caches.
    let answer = work().await?;
    let mut round = async || {
        checkpoint().await?;
        let (start, mut calls) = (Instant::now(), 0.0);
        while start.elapsed().as_secs_f64() < ROUND_SECONDS || calls == 0.0 {
            std::hint::black_box(work().await?);
            calls += 1.0;
        }
        Ok::<_, Error>((start.elapsed().as_secs_f64() / calls, calls))
    };
    let mut rounds = [0.0; ROUNDS];
    for seconds in &mut rounds {
        *seconds = round().await?.0;
    }
    rounds.sort_by(f64::total_cmp);
    let mut timed = Timed { answer, seconds: rounds[ROUNDS / 2], shader_seconds: None };
    if let Some(gpu) = gpu {
        let (outcome, total) = gpu.timed(round()).await;
        let (_, calls) = outcome?;
        timed.shader_seconds = total.map(|seconds| seconds / calls);
    }
    Ok(timed)
}
