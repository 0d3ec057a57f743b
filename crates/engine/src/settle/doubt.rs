//! Explanations that the evidence left standing. They gave the same figure, but an export must serve them too.

use clipscope_formats::Reading;
use clipscope_model::{Arithmetic, Normalization, Question, Settings};

use super::{
    evidence::divergence,
    race::{Probes, Trial},
};
use crate::{Error, Intake, Monitor, intake::normalized, job::Job};

const IMAGES: usize = 64;
/// A divergence from float of this much changes about one answer in a hundred.
const HARM: f64 = 0.01;

pub(crate) struct Doubt {
    probes: Probes,
    /// The one that was taken is first.
    standing: Vec<Explanation>,
    question: Question,
    /// Whether the normalization is a guess that no label has tested. The true one may then be any at all.
    is_blind: bool,
}

struct Explanation {
    intake: Intake,
    reading: Reading,
    normalization: Normalization,
    /// The float model's, for the first probes.
    logits: Vec<Vec<f64>>,
    has_the_interface: bool,
}

impl Doubt {
    pub(super) fn new(probes: Probes, standing: &[Trial], question: Question) -> Self {
        let images = standing.iter().map(|trial| trial.answers.len()).fold(IMAGES, usize::min);
        let interface =
            |trial: &Trial| (trial.build.fitted.network.input_shape(), trial.build.fitted.network.classes());
        let explanation = |trial: &Trial| Explanation {
            intake: trial.intake(),
            reading: trial.input.reading,
            normalization: trial.normalization(),
            logits: trial.answers.logits[..images].to_vec(),
            has_the_interface: interface(trial) == interface(&standing[0]),
        };
        let is_blind = !probes.is_labelled() && standing[0].input.guess.is_some();
        Self { probes, is_blind, standing: standing.iter().map(explanation).collect(), question }
    }
}

impl<M: Monitor> Job<'_, M> {
    /// Fails if the 8-bit model would be clearly worse for a user whose model is as another explanation has it.
    pub(crate) async fn check_guesses(&mut self) -> Result<(), Error> {
        let Some(Doubt { probes, standing, question, is_blind }) = self.subject.doubt.as_deref() else {
            return Ok(());
        };
        if *is_blind || standing.iter().any(|explanation| !explanation.has_the_interface) {
            return Err(Error::Question(question.clone()));
        }
        self.begin("Calibrating", 1);
        let (network, plan) = (self.network(), self.plan(&Settings::default()).await?);
        let mut runner = self.device.load(self.lower(&plan, Arithmetic::Integer)?)?;
        let (batch, mut losses) = (self.device.batch(runner.program()), Vec::new());
        self.begin("Checking the guesses", standing.len());
        for Explanation { intake, reading, normalization, logits, .. } in standing {
            let mut loss = 0.0;
            for (first, floats) in (0..).step_by(batch).zip(logits.chunks(batch)) {
                self.check_in(first, logits.len()).await?;
                let pictures =
                    probes.pictures(self.device, *intake, *reading, first..first + floats.len())?;
                let integers =
                    runner.reals(&normalized(&pictures, normalization), &[network.output()]).await?;
                loss += floats
                    .iter()
                    .zip(integers[0].chunks(network.classes()))
                    .map(|(a, b)| divergence(a, b))
                    .sum::<f64>();
            }
            losses.push(loss / logits.len() as f64);
            if losses[losses.len() - 1] > 2.0 * losses[0] + HARM {
                return Err(Error::Question(question.clone()));
            }
            self.finish_part();
        }
        Ok(())
    }
}
