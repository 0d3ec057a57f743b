//! What a report can hold beyond the accuracies.

mod answers;
mod benchmark;
mod fit;
mod inspect;
mod snr;
mod trace;
mod variants;

use clipscope_experiment::{QuantizeReport, QuantizeRequest};

use crate::{Error, Monitor, job::Job, quantize::Basis};

impl<M: Monitor> Job<'_, M> {
    /// The quick ones come first.
    pub(crate) async fn analyse(
        &mut self,
        request: &QuantizeRequest,
        basis: &Basis<'_>,
        report: &mut QuantizeReport,
    ) -> Result<(), Error> {
        report.analyses.answers = request.answers.then(|| self.answers(basis));
        if let Some(image) = request.trace {
            report.analyses.trace = Some(self.trace(image, &request.trace_outputs, basis).await?);
        }
        if request.snr {
            report.analyses.snr = Some(self.snr(basis).await?);
            self.publish(report);
        }
        if request.ladder {
            self.ladder(basis, report).await?;
        }
        if request.sensitivity {
            self.sensitivity(basis, report).await?;
        }
        if request.bits_sweep {
            self.bits_sweep(basis, report).await?;
        }
        if let Some(budget) = request.fit_size {
            report.analyses.fit_size = Some(self.fit(budget, basis).await?);
        }
        if request.benchmark {
            report.analyses.benchmark = Some(self.benchmark(basis).await?);
        }
        Ok(())
    }
}
