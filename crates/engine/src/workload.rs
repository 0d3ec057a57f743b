//! A model with its data, and the samples that calibrate it.

use std::{ops::Range, sync::Arc};

use clipscope_experiment::ModelInfo;
use clipscope_formats::{Dataset, Images, Interface, Trained};
use clipscope_model::{Network, Normalization, Note, Plan, Settings};
use clipscope_quant::Cpu;

use crate::{
    Error, Preprocessor,
    batches::Samples,
    preprocess::normalized,
    settle::{Doubt, Settled, unchanged},
    split::Split,
};

/// A model that is known to fit its data.
pub(crate) struct Workload {
    pub(crate) name: String,
    /// The graph is not kept, since it would hold a second copy of the weights.
    pub(crate) network: Network,
    pub(crate) interface: Interface,
    pub(crate) architecture: Option<String>,
    pub(crate) trained: Option<Trained>,
    pub(crate) data: Arc<Dataset>,
    pub(crate) split: Split,
    pub(crate) preprocessor: Preprocessor,
    /// This applies to pixels, and raw arrays pass it by.
    pub(crate) normalization: Normalization,
    /// What was assumed about the model and the data.
    pub(crate) notes: Vec<Note>,
    /// How an export differs from the model.
    pub(crate) export_notes: Vec<Note>,
    pub(crate) doubt: Option<Arc<Doubt>>,
}

impl Workload {
    pub(crate) fn new(settled: Settled) -> Result<Self, Error> {
        let Settled { name, model, data, options, mut notes, doubt, .. } = settled;
        notes.extend(model.trained.as_ref().and_then(unfinished_note));
        if data.test.labels().is_none() {
            let text =
                format!("{} has no labels, so each figure is the agreement with the float model", data.name);
            notes.push(Note::info(text));
        }
        Ok(Self {
            split: Split::new(&data, &options, model.trained.as_ref(), &mut notes)?,
            preprocessor: Preprocessor::new(model.network.input_shape(), options.preprocessing),
            normalization: options.normalization.unwrap_or_else(unchanged),
            name,
            network: model.network,
            interface: model.interface,
            architecture: model.architecture,
            trained: model.trained,
            export_notes: model.export_notes,
            data,
            notes,
            doubt,
        })
    }

    /// The normalization that the scored images get.
    pub(crate) fn applied_normalization(&self) -> Normalization {
        if self.data.test.are_normalized() { unchanged() } else { self.normalization.clone() }
    }

    pub(crate) fn model_info(&self) -> ModelInfo {
        ModelInfo {
            name: self.name.clone(),
            architecture: self.architecture.clone(),
            input: self.network.input_shape(),
            classes: self.network.classes(),
            weights: self.network.weight_count(),
        }
    }

    pub(crate) fn trained_settings(&self) -> Option<&Settings> {
        self.trained.as_ref()?.settings.as_ref()
    }

    /// A checkpoint's clips, unless these settings group its weights otherwise.
    pub(crate) fn trained_plan(&self, settings: &Settings) -> Option<&Plan> {
        self.trained_settings().filter(|trained| trained.granularity == settings.granularity)?;
        self.trained.as_ref()?.plan.as_ref()
    }

    pub(crate) fn calibration(&self, cpu: Cpu) -> Selection<'_> {
        Selection {
            workload: self,
            images: self.split.calibration_images(),
            indices: &self.split.calibration,
            cpu,
        }
    }

    /// At most `limit` of the samples that may be scored.
    pub(crate) fn scored(&self, limit: Option<usize>, cpu: Cpu) -> Selection<'_> {
        let all = &self.split.scored;
        let indices = &all[..limit.map_or(all.len(), |limit| limit.clamp(1, all.len()))];
        Selection { workload: self, images: &self.data.test, indices, cpu }
    }

    pub(crate) fn overflow(&self, node: usize) -> Error {
        Error::Input(format!(
            "{}: the output of \"{}\" overflows to infinity or NaN on this data. Check the weights, the mean and the std",
            self.name,
            self.network.nodes()[node].name
        ))
    }
}

/// Some samples of one split, as the model gets them.
#[derive(Clone, Copy)]
pub(crate) struct Selection<'a> {
    pub(crate) workload: &'a Workload,
    pub(crate) images: &'a Images,
    pub(crate) indices: &'a [usize],
    /// The processor that decodes the samples.
    pub(crate) cpu: Cpu,
}

impl<'a> Selection<'a> {
    /// At most this many of them.
    pub(crate) fn first(self, count: usize) -> Self {
        Self { indices: &self.indices[..count.min(self.indices.len())], ..self }
    }

    pub(crate) fn labels(&self) -> Option<impl Iterator<Item = u32> + use<'a>> {
        let (labels, indices) = (self.images.labels()?, self.indices);
        Some(indices.iter().map(|&index| labels[index]))
    }
}

impl Samples for Selection<'_> {
    fn count(&self) -> usize {
        self.indices.len()
    }

    fn read(&self, range: Range<usize>) -> Result<Vec<f32>, Error> {
        let pictures = self.workload.preprocessor.pictures(self.cpu, self.images, &self.indices[range])?;
        Ok(normalized(&pictures, &self.workload.normalization))
    }
}

fn unfinished_note(trained: &Trained) -> Option<Note> {
    let run = trained.unfinished?;
    let how = match run.diverged {
        true => format!("diverged after {} steps", run.steps),
        false => format!("had taken {} of its {} steps", run.steps, run.planned_steps),
    };
    Some(Note::warning(format!("this checkpoint is not fully trained: its run {how}")))
}
