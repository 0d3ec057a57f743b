//! Whether an export would suffer from what had to be guessed about the model's input.

use clipscope_model::{Arithmetic, Settings};

use super::quantize::quantize;
use crate::{
    Error, Monitor,
    batches::Samples,
    context::Context,
    metric::{kl_divergence, log_probabilities},
};

/// A divergence from float of this much changes about one answer in a hundred.
const HARM: f64 = 0.01;

/// Fails if the 8-bit model would be clearly worse for a user whose model is as another explanation has it.
pub(crate) async fn check_guesses(cx: &mut Context<'_, impl Monitor>) -> Result<(), Error> {
    let Some(doubt) = cx.workload.doubt.as_deref() else { return Ok(()) };
    let ask = || Err(Error::Question(doubt.question.clone()));
    if !doubt.can_be_tested() {
        return ask();
    }
    let (network, plan) = (cx.network(), quantize(cx, &Settings::plain()).await?.plan);
    let (mut runner, mut losses) = (cx.load(&plan, Arithmetic::Integer)?, Vec::new());
    cx.progress.begin("Checking the guesses", doubt.explanations(cx.device).count());
    for samples in doubt.explanations(cx.device) {
        let (mut batches, mut loss) = (samples.batches(cx.device.batch(runner.program())), 0.0);
        while let Some(batch) = batches.next(&mut cx.progress).await? {
            let integers = runner.reals(&batch.input, &[network.output()]).await?;
            let pairs = samples.float_logits()[batch.range].iter().zip(integers[0].chunks(network.classes()));
            loss += pairs
                .map(|(float, integer)| kl_divergence(&log_probabilities(float), &log_probabilities(integer)))
                .sum::<f64>();
        }
        losses.push(loss / samples.count() as f64);
        if losses[losses.len() - 1] > 2.0 * losses[0] + HARM {
            return ask();
        }
        cx.progress.finish_part();
    }
    Ok(())
}
