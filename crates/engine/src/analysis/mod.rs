//! What a report can hold beyond the accuracies.

mod answers;
mod basis;
mod benchmark;
mod close_up;
mod fit_size;
mod inspect;
mod map;
mod snr;
mod stages;
mod trace;
mod variants;

use clipscope_experiment::{QuantizeReport, QuantizeRequest};
use clipscope_model::Note;

pub(crate) use self::{
    basis::{Basis, Scored},
    inspect::{histograms, inspect},
    map::graph,
};
use crate::{Error, Monitor, context::Context};

/// Runs the analyses that were asked for, the quick ones first.
pub(crate) async fn analyse(
    cx: &mut Context<'_, impl Monitor>,
    request: &QuantizeRequest,
    basis: &Basis<'_>,
    report: &mut QuantizeReport,
) -> Result<(), Error> {
    let has_answers = report.gives_classes();
    if !has_answers && (request.answers || request.trace.is_some()) {
        report.notes.push(
            Note::info("the model gives no classes, so no answers are listed or traced. Look at its outputs")
                .give("close-up"),
        );
    }
    report.analyses.answers = (request.answers && has_answers).then(|| answers::answers(cx, basis));
    if let Some(look) = &request.close_up {
        report.analyses.close_up = Some(close_up::close_up(cx, look, basis).await?);
    }
    if let Some(image) = request.trace.filter(|_| has_answers) {
        report.analyses.trace = Some(trace::trace(cx, image, &request.trace_outputs, basis).await?);
    }
    if request.map {
        map::measure(cx, basis, report).await?;
    }
    if request.snr {
        report.analyses.snr = Some(snr::snr(cx, basis, request.baseline).await?);
        cx.publish(report);
    }
    if request.ladder {
        variants::ladder(cx, basis, report).await?;
    }
    if request.stages {
        stages::stages(cx, basis, report).await?;
    }
    if request.sensitivity {
        variants::sensitivity(cx, basis, report).await?;
    }
    if request.bits_sweep {
        variants::bits_sweep(cx, basis, report).await?;
    }
    if let Some(budget) = request.fit_size {
        report.analyses.fit_size = Some(fit_size::fit_size(cx, budget, basis).await?);
    }
    if request.benchmark {
        report.analyses.benchmark = Some(benchmark::benchmark(cx, basis).await?);
    }
    Ok(())
}
