//! All that distilling needs but the gradients: its start, its samples, its judge and its report.

use std::{collections::HashSet, sync::Arc};

use clipscope_experiment::{QuantizeReport, QuantizeRequest, Undistilled, words::count};
use clipscope_formats::{SplitRecord, Trained, Unfinished};
use clipscope_model::{Arithmetic, Network, Note, Plan, Settings, StoredPlan};
use clipscope_quant::Cpu;

use super::Workbench;
use crate::{
    Device, Error, Monitor, Settled, Trial,
    batches::Samples,
    fingerprints,
    metric::{Scorer, Task},
    passes,
    split::distilling_splits,
    workload::{Selection, unfinished_note},
};

/// A quantized model with samples in three parts: to train on, to choose the result by, and to score.
pub struct Distilling {
    workbench: Workbench,
    device: Device,
    /// What [`Workbench::quantize`] makes of the model.
    pub start: Plan,
    /// Indices into the images that calibration draws from.
    training: Vec<usize>,
    record: Trained,
    notes: Vec<Note>,
}

impl Distilling {
    /// It trains on at most `limit` samples.
    pub async fn begin(
        mut settled: Settled,
        settings: &Settings,
        limit: Option<usize>,
        mut device: Device,
        monitor: &mut impl Monitor,
    ) -> Result<Self, Error> {
        let (earlier, is_one_set) =
            (settled.model.trained.clone(), settled.options.calibration_data.is_none());
        if settled.model.quantized.is_some() {
            return Err(Error::Input(format!(
                "{}: the model is already quantized. Distill the float model that it was made from",
                settled.name
            )));
        }
        if earlier.as_ref().is_some_and(|earlier| earlier.plan.is_some()) {
            return Err(Error::Input(format!(
                "{}: it was trained with its quantizers, so its unrounded weights are no model to learn from. Distill a float model, or train this one further without --distill",
                settled.name
            )));
        }
        // How far the start was trained says nothing of the result.
        settled.model.trained.iter_mut().for_each(|trained| trained.unfinished = None);
        if is_one_set && settled.data.train.is_none() {
            settled.data = distilling_splits(&settled.data, earlier.as_ref())?.into();
            let (name, kept) = (&settled.data.name, count(settled.data.test.count()));
            settled.notes.push(Note::info(format!("{name} has a single split, so {kept} evenly spaced samples are kept from training, for scoring")));
        }
        let normalization = settled.options.normalization.clone();
        let mut workbench = Workbench::of(settled)?;
        let (training, split) = training_samples(&workbench, limit, earlier.as_ref())?;
        workbench.check_guesses(&mut device, monitor).await?;
        let quantize = async |device: &Device| {
            let mut cx = workbench.context(device, monitor, None);
            let quantized = passes::quantize(&mut cx, settings).await?;
            // A model that its target cannot hold is refused before it is trained.
            if !settings.target.holds_floats() {
                crate::export::file_bytes(&mut cx, &quantized.plan, settings)?;
            }
            Ok(quantized)
        };
        let quantized = device.with_fallback(quantize).await?;
        let (workload, test) = (&workbench.workload, &workbench.workload.data.test);
        let mut settings = quantized.steps.applied_to(settings);
        settings.signed_weights |= workload.trained_plan(&settings).is_some() && !settings.equalize;
        let record = Trained {
            preprocessing: workload.preprocessor.preprocessing(test),
            normalization: normalization.filter(|_| !test.are_normalized()),
            classes: workload.data.classes.clone(),
            settings: Some(settings),
            plan: None,
            distilled: None,
            single_split_images: None,
            split,
            unfinished: None,
        };
        Ok(Self { workbench, device, start: quantized.plan, training, record, notes: quantized.notes })
    }

    /// The float network, which every plan here is for.
    pub fn network(&self) -> &Network {
        self.workbench.network()
    }

    /// Whether its first output has a score for each class.
    pub fn gives_scores(&self) -> bool {
        matches!(self.workbench.workload.task, Task::Scores(_))
    }

    /// Whether a sample is one picture, which stays a likely one when it is moved or mirrored.
    pub fn has_pictures(&self) -> bool {
        let (data, input) = (&self.workbench.workload.data, self.network().input_shape());
        data.inputs.is_empty() && !data.test.are_features() && input.height > 1 && input.width > 1
    }

    /// Whether it trains on no other samples than that run did, prepares them alike, and scores the same.
    pub fn has_samples_of(&self, run: &Trained) -> bool {
        let own = &self.record;
        (&own.split, &own.preprocessing, &own.normalization)
            == (&run.split, &run.preprocessing, &run.normalization)
    }

    pub fn train_samples(&self) -> usize {
        self.training.len()
    }

    pub fn held_out_samples(&self) -> usize {
        self.workbench.workload.split.held_out.len()
    }

    /// These of the training samples, as the model gets them.
    pub fn read(&self, samples: &[usize]) -> Result<Vec<f32>, Error> {
        let indices = Vec::from_iter(samples.iter().map(|&sample| self.training[sample]));
        Selection { indices: &indices, ..self.workbench.workload.calibration(Cpu::Simd) }
            .read(0..indices.len())
    }

    /// Runs the plan in integers on the held-out samples.
    pub async fn check(&mut self, plan: &Plan, monitor: &mut impl Monitor) -> Result<Trial, Error> {
        let check =
            async |device: &Device| Trial::of(&mut self.workbench.context(device, monitor, None), plan).await;
        self.device.with_fallback(check).await
    }

    /// What a checkpoint of this plan records.
    pub fn record(&self, plan: &Plan, unfinished: Option<Unfinished>) -> Trained {
        Trained {
            distilled: Some(Arc::new(StoredPlan::of(self.network(), plan))),
            unfinished,
            ..self.record.clone()
        }
    }

    /// Scores a record as its checkpoint would be, on at most `limit` samples, and the start beside it.
    pub async fn finish(
        mut self,
        trained: Trained,
        limit: Option<usize>,
        monitor: &mut impl Monitor,
    ) -> Result<(QuantizeReport, Undistilled), Error> {
        let mut request = QuantizeRequest::default();
        (request.settings, request.limit) = (trained.settings.clone().unwrap_or_default(), limit);
        self.notes.extend(unfinished_note(&trained));
        self.workbench.workload.trained = Some(trained);
        let mut report = self.workbench.quantize(&mut self.device, &request, monitor).await?;
        report.notes.extend(self.notes);
        let compare = async |device: &Device| {
            let mut cx = self.workbench.context(device, monitor, limit);
            let (float, result) =
                (Plan::float(cx.network()), passes::quantize(&mut cx, &request.settings).await?.plan);
            cx.progress.begin("Scoring the start", 1);
            let all = passes::predict_together(
                &mut cx,
                &[&float, &self.start, &result],
                Arithmetic::Integer,
                |_, _| {},
            )
            .await?;
            let scorer = Scorer::new(cx.workload.task, cx.scored.labels(), &all[0], cx.scored.count());
            Ok(Undistilled {
                score: scorer.score(&all[1]),
                kl_divergence: all[1].kl_divergence(),
                outputs: all[1].outputs(cx.network()),
                gain: scorer.difference(&all[2], &all[1]),
            })
        };
        Ok((report, self.device.with_fallback(compare).await?))
    }
}

/// The samples that are neither held out nor scored, nor copies of any that is, and a record of them. This decodes all.
fn training_samples(
    workbench: &Workbench,
    limit: Option<usize>,
    earlier: Option<&Trained>,
) -> Result<(Vec<usize>, Option<SplitRecord>), Error> {
    let (data, split) = (&workbench.workload.data, &workbench.workload.split);
    let (pool, test) = (fingerprints(split.calibration_images())?, fingerprints(&data.test)?);
    let scored = Vec::from_iter(split.scored.iter().map(|&index| test[index]));
    let barred: HashSet<u64> =
        split.held_out.iter().map(|&index| pool[index]).chain(scored.iter().copied()).collect();
    let free = Vec::from_iter((0..pool.len()).filter(|&index| !barred.contains(&pool[index])));
    let wanted = limit.unwrap_or(usize::MAX).min(free.len());
    let training = Vec::from_iter(
        (0..wanted as u64).map(|nth| free[(nth * free.len() as u64 / wanted as u64) as usize]),
    );
    if training.is_empty() || split.held_out.is_empty() {
        return Err(Error::Input(format!(
            "{}: too few different samples are left to train on some and to check the result on others. Give at least five that are not scored, and calibrate on at least as many",
            data.name
        )));
    }
    let seen = Vec::from_iter(training.iter().chain(&split.calibration).map(|&index| pool[index]));
    let record = SplitRecord::new(&seen, &scored, earlier.and_then(|earlier| earlier.split.as_ref()));
    let checked = Vec::from_iter(split.held_out.iter().map(|&index| pool[index]));
    Ok((training, record.map(|record| record.with_checked(&checked))))
}
