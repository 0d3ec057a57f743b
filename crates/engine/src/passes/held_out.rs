//! Judging plans on calibration samples that neither equalization nor compensated rounding has seen.

use clipscope_model::{Arithmetic, Plan};

use super::divergence::divergences;
use crate::{Error, Monitor, context::Context};

/// A plan's divergence from float on each held-out sample.
#[derive(Clone, Debug)]
pub struct Trial(Vec<f64>);

impl Trial {
    pub(crate) async fn of(cx: &mut Context<'_, impl Monitor>, plan: &Plan) -> Result<Self, Error> {
        Ok(Self(divergences(cx, plan, Arithmetic::Integer, cx.held_out()).await?))
    }

    pub fn mean(&self) -> f64 {
        self.0.iter().sum::<f64>() / self.0.len() as f64
    }

    /// Whether it is closer to float by more than so many standard errors. Each step usually wins, so a tie keeps it.
    pub fn beats(&self, other: &Self, errors: f64) -> bool {
        let (gain, samples) = (other.mean() - self.mean(), self.0.len() as f64);
        let squares: f64 = self.0.iter().zip(&other.0).map(|(own, other)| (other - own - gain).powi(2)).sum();
        let standard_error = (squares / (samples * (samples - 1.0)).max(1.0)).sqrt();
        // A few samples can agree by chance, and one has no spread at all.
        let least = if self.0.len() == 1 { 0.9 } else { 0.5 / samples };
        gain > errors * standard_error.max(least * other.mean())
    }
}
