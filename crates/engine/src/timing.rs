//! Timing a piece of work on a device.

use web_time::Instant;

use crate::{Device, Error};

/// A round repeats its work for this long, since browsers blur their clocks.
const ROUND_SECONDS: f64 = 0.05;
const ROUNDS: usize = 5;

pub(crate) struct Timed<T> {
    pub(crate) answer: T,
    pub(crate) seconds: f64,
    pub(crate) shader_seconds: Option<f64>,
}

/// The median round. `checkpoint` is called before each.
pub(crate) async fn time<T>(
    device: &Device,
    mut work: impl AsyncFnMut() -> Result<T, Error>,
    mut checkpoint: impl AsyncFnMut() -> Result<(), Error>,
) -> Result<Timed<T>, Error> {
    // The first call compiles shaders and warms caches.
    let answer = work().await?;
    let mut rounds = Vec::new();
    for _ in 0..ROUNDS {
        checkpoint().await?;
        let round = async {
            let (start, mut calls) = (Instant::now(), 0.0);
            while start.elapsed().as_secs_f64() < ROUND_SECONDS || calls == 0.0 {
                std::hint::black_box(work().await?);
                calls += 1.0;
            }
            Ok::<_, Error>((start.elapsed().as_secs_f64(), calls))
        };
        let (outcome, shader_seconds) = match device.gpu() {
            Some(gpu) => gpu.timed(round).await,
            None => (round.await, None),
        };
        let (seconds, calls) = outcome?;
        rounds.push((seconds / calls, shader_seconds.map(|seconds| seconds / calls)));
    }
    rounds.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (seconds, shader_seconds) = rounds[ROUNDS / 2];
    Ok(Timed { answer, seconds, shader_seconds })
}
