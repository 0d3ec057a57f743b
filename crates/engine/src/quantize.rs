//! The main job: a report, filled in the order that a reader wants it.

use clipscope_experiment::{
    Analyses, Baseline, BiasCorrection, DataInfo, Difference, LayerReport, OperandReport, QuantizeReport,
    QuantizeRequest, Run, Score,
};
use clipscope_model::{Arithmetic, Note, Plan, Quantizer, Settings};
use clipscope_quant::Method;

use crate::{Error, Monitor, advice, job::Job, score::Predictions};

/// A calibrated plan, and its integer model's answers.
pub(crate) struct Scored {
    pub(crate) plan: Plan,
    pub(crate) predictions: Predictions,
}

/// What the analyses build on.
pub(crate) struct Basis<'a> {
    pub(crate) settings: &'a Settings,
    pub(crate) float: Scored,
    pub(crate) main: Scored,
    pub(crate) baseline: Option<Scored>,
}

impl<M: Monitor> Job<'_, M> {
    pub(crate) async fn report(mut self, request: &QuantizeRequest) -> Result<QuantizeReport, Error> {
        let settings = &request.settings;
        self.begin("Calibrating", 1);
        let mut plans = vec![Plan::float(self.network()), self.plan(settings).await?];
        if let Some(method) = request.baseline {
            plans.push(self.plan(&settings.clone().with_method(method)).await?);
        }
        let mut report = self.unscored_report(request, &plans[1..])?;
        report.analyses.histograms = request.histograms.then(|| self.histograms());
        if let Some(target) = &request.inspection {
            report.analyses.inspection = Some(self.inspect(target, settings, &plans[1..]).await?);
        }
        self.publish(&mut report);

        self.begin("Scoring", 1);
        let on_batch = |job: &mut Self, so_far: &[Predictions]| job.record_scores(&mut report, so_far);
        let predictions =
            self.predict_together(&plans.iter().collect::<Vec<_>>(), Arithmetic::Integer, on_batch).await?;
        self.record_scores(&mut report, &predictions);
        if settings.bias_correction {
            self.begin("Scoring without bias correction", 1);
            let mut uncorrected = plans[1].clone();
            uncorrected.nodes.iter_mut().for_each(|node| node.bias_shift.clear());
            let without = self.predict(&uncorrected, Arithmetic::Integer).await?.answers;
            let gain = self.difference(&predictions[1].answers, &without);
            report.bias_correction =
                Some(BiasCorrection { without: self.score(&without, &predictions[0].answers), gain });
            self.publish(&mut report);
        }

        let mut scored =
            plans.into_iter().zip(predictions).map(|(plan, predictions)| Scored { plan, predictions });
        if let (Some(float), Some(main), baseline) = (scored.next(), scored.next(), scored.next()) {
            self.analyse(request, &Basis { settings, float, main, baseline }, &mut report).await?;
        }
        // The analyses may have shown that some advice would do harm.
        (report.advice, report.device) = (advice::after(&report), self.device.info());
        Ok(report)
    }

    pub(crate) fn publish(&mut self, report: &mut QuantizeReport) {
        report.device = self.device.info();
        self.monitor.partial(report);
    }

    /// `predictions` are the float model's, the main run's and any baseline's.
    fn record_scores(&mut self, report: &mut QuantizeReport, predictions: &[Predictions]) {
        let samples = predictions.iter().map(|so_far| so_far.answers.len()).min().unwrap_or(0);
        let answers = |nth: usize| &predictions[nth].answers[..samples];
        if !report.data.labelled {
            self.float_classes = answers(0).iter().map(|answer| answer.class).collect();
        }
        let record = |run: &mut Run, nth: usize| {
            run.score = self.score(answers(nth), answers(0));
            run.sums_digest = predictions[nth].digest().filter(|_| samples == self.scored.len());
        };
        report.float_accuracy = self.score(answers(0), answers(0)).accuracy;
        record(&mut report.run, 1);
        if let Some(baseline) = &mut report.baseline {
            record(&mut baseline.run, 2);
            baseline.gain = self.difference(answers(1), answers(2));
        }
        if samples == self.scored.len() {
            report.advice = advice::after(report);
        }
        self.publish(report);
    }

    fn unscored_report(&self, request: &QuantizeRequest, plans: &[Plan]) -> Result<QuantizeReport, Error> {
        let (subject, network) = (self.subject, self.network());
        let run = self.describe(&plans[0], request.settings.method)?;
        let baseline = request.baseline.map(|method| self.describe(&plans[1], method)).transpose()?;

        let methods = run.layers.iter().filter_map(|layer| layer.method).chain(request.baseline);
        let mut on_host: Vec<Note> =
            methods.filter_map(|method| self.device.host_method_note(method)).collect();
        on_host.sort_by(|a, b| a.text.cmp(&b.text));
        on_host.dedup();
        let others = subject.trained_settings().map(trained_note).into_iter().chain(widening_note(&run));
        let notes = subject.notes.iter().cloned().chain(on_host).chain(others.map(Note::info)).collect();
        let labels = subject.data.test.labels();
        let classes =
            labels.into_iter().flatten().map(|&label| label as usize + 1).fold(network.classes(), usize::max);
        let class_name =
            |class: usize| subject.data.classes.get(class).cloned().unwrap_or_else(|| class.to_string());
        Ok(QuantizeReport {
            model: subject.model_info(),
            settings: request.settings.clone(),
            data: DataInfo {
                name: subject.data.name.clone(),
                test_samples: subject.data.test.count(),
                scored_samples: self.scored.len(),
                calibration_samples: subject.split.calibration.len(),
                calibration_source: subject.split.source.clone(),
                labelled: labels.is_some(),
                preprocessing: subject.intake.preprocessing(&subject.data.test),
                normalization: subject.applied_normalization(),
                class_names: (0..classes).map(class_name).collect(),
            },
            device: self.device.info(),
            float_accuracy: labels.map(|_| 0.0),
            run,
            baseline: baseline.map(|run| Baseline { run, gain: Difference::default() }),
            bias_correction: None,
            analyses: Analyses::default(),
            advice: Vec::new(),
            notes,
        })
    }

    fn describe(&self, plan: &Plan, method: Method) -> Result<Run, Error> {
        let (network, program) = (self.network(), self.lower(plan, Arithmetic::Integer)?);
        let layers = network.layers().map(|(index, layer)| {
            let (node, weights, input) = (
                &network.nodes()[index],
                plan.nodes[index].weights.as_ref(),
                plan.nodes[index].inputs.first(),
            );
            let activations = &self.caches.activations[&node.inputs[0]];
            LayerReport {
                name: node.name.clone(),
                shape: layer.weights.shape().to_vec(),
                method: weights.map(|weights| weights.method),
                given_clips: weights.into_iter().chain(input).any(Quantizer::is_given),
                weight_grid: weights.map(|weights| weights.grid),
                weight_clips: weights.map_or(Vec::new(), |weights| weights.clips.clone()),
                weight_mse: weights.map_or(0.0, |weights| {
                    self.device.host().mse(layer.weights.values(), &weights.clips, weights.grid)
                }),
                input_grid: input.map(|input| input.grid),
                input_clip: input.map(|input| input.clips[0]),
                input_mse: input
                    .map_or(0.0, |input| activations.measured_noise(input.grid, input.clips[0]).total()),
                widened_channels: program
                    .integer_weights(index)
                    .map_or(Vec::new(), |weights| weights.widened.clone()),
            }
        });
        let unweighted =
            network.nodes().iter().zip(&plan.nodes).filter(|(_, placed)| placed.weights.is_none());
        let operands =
            unweighted.filter(|(_, placed)| !placed.inputs.is_empty()).map(|(node, placed)| OperandReport {
                name: node.name.clone(),
                clips: placed.inputs.iter().map(|input| input.clips[0]).collect(),
            });
        Ok(Run {
            method,
            score: Score { accuracy: self.subject.data.test.labels().map(|_| 0.0), ..Score::default() },
            weight_bytes: plan.weight_bytes(network),
            sums_digest: None,
            layers: layers.collect(),
            operands: operands.collect(),
        })
    }
}

fn trained_note(settings: &Settings) -> String {
    format!(
        "this checkpoint was trained with {}-bit weights, {}-bit activations and {}, and keeps its trained clips wherever width and method are those. The float figure is of its unrounded weights, which it was not trained to run with",
        settings.weight_bits, settings.activation_bits, settings.method
    )
}

fn widening_note(run: &Run) -> Option<String> {
    let layers: Vec<&LayerReport> =
        run.layers.iter().filter(|layer| !layer.widened_channels.is_empty()).collect();
    let (name, channels) = (&layers.first()?.name, &layers[0].widened_channels);
    let which = match layers.iter().map(|layer| layer.widened_channels.len()).sum::<usize>() {
        all if layers.len() > 1 => format!("the weight step of {all} channels in {} layers", layers.len()),
        _ => format!("{name}: the weight step of channels {channels:?}"),
    };
    Some(format!("{which} was widened, to keep their sums inside i32"))
}
