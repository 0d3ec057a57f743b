//! Analyses that score variants of the model. Each publishes its rows as they finish.

use clipscope_experiment::{QuantizeReport, Rung, Sensitivity, SweepPoint};
use clipscope_model::Arithmetic;
use clipscope_quant::Bits;

use crate::{Error, Monitor, explanation::methods_with, job::Job, quantize::Basis};

impl<M: Monitor> Job<'_, M> {
    pub(super) async fn ladder(
        &mut self,
        basis: &Basis<'_>,
        report: &mut QuantizeReport,
    ) -> Result<(), Error> {
        let float = &basis.float.predictions.answers;
        let plans: Vec<_> = [&basis.main].into_iter().chain(&basis.baseline).map(|run| &run.plan).collect();
        self.begin("Climbing the ladder", Arithmetic::ALL.len());
        for &arithmetic in Arithmetic::ALL {
            let runs = self.predict_together(&plans, arithmetic, |_, _| {}).await?;
            report.analyses.ladder.get_or_insert_default().push(Rung {
                arithmetic,
                score: self.score(&runs[0].answers, float),
                baseline: runs.get(1).map(|baseline| self.score(&baseline.answers, float)),
                gain: runs.get(1).map(|baseline| self.difference(&runs[0].answers, &baseline.answers)),
            });
            self.publish(report);
        }
        Ok(())
    }

    /// Every layer follows the swept width, except as the edge bits say.
    pub(super) async fn bits_sweep(
        &mut self,
        basis: &Basis<'_>,
        report: &mut QuantizeReport,
    ) -> Result<(), Error> {
        let methods = methods_with(
            [report.run.method].into_iter().chain(report.baseline.as_ref().map(|it| it.run.method)),
        );
        let mut uniform = basis.settings.clone();
        uniform.layers.clear();
        self.begin("Sweeping widths", methods.len() * Bits::ALL.len());
        // Max-scaling is the first method, so its answers are there for the others.
        let mut by_max = Vec::new();
        for &method in &methods {
            for (nth, bits) in Bits::ALL.into_iter().enumerate() {
                let plan = self.plan(&uniform.clone().with_bits(bits).with_method(method)).await?;
                let answers = self.predict(&plan, Arithmetic::Integer).await?.answers;
                if by_max.len() == nth {
                    by_max.push(answers.clone());
                }
                report.analyses.bits_sweep.get_or_insert_default().push(SweepPoint {
                    method,
                    bits,
                    score: self.score(&answers, &basis.float.predictions.answers),
                    against_max: self.difference(&answers, &by_max[nth]),
                    weight_bytes: plan.weight_bytes(self.network()),
                });
                self.publish(report);
            }
        }
        Ok(())
    }

    pub(super) async fn sensitivity(
        &mut self,
        basis: &Basis<'_>,
        report: &mut QuantizeReport,
    ) -> Result<(), Error> {
        let (network, float) = (self.network(), &basis.float.predictions.answers);
        self.begin("Trying each layer", network.layers().count());
        for (index, _) in network.layers() {
            let name = network.nodes()[index].name.clone();
            let mut sparing = basis.settings.clone();
            sparing.layer_mut(&name).float = true;
            let (only, spared) = (basis.main.plan.only(index), self.plan(&sparing).await?);
            let runs = self.predict_together(&[&only, &spared], Arithmetic::Integer, |_, _| {}).await?;
            report.analyses.sensitivity.get_or_insert_default().push(Sensitivity {
                name,
                only: self.score(&runs[0].answers, float),
                spared: self.score(&runs[1].answers, float),
                recovered: self.difference(&runs[1].answers, &basis.main.predictions.answers),
            });
            self.publish(report);
        }
        Ok(())
    }
}
