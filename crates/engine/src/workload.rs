//! A model with its data, and the samples that calibrate it.

use std::{borrow::Cow, ops::Range, sync::Arc};

use clipscope_experiment::ModelInfo;
use clipscope_formats::{Dataset, Images, Interface, QuantizedFile, Role, Trained, Unread};
use clipscope_model::{CpuProgram, Network, Normalization, Note, Output, Plan, Program, Settings};
use clipscope_quant::Cpu;

use crate::{
    Error, Preprocessor,
    batches::Samples,
    cache::key,
    metric::Task,
    preprocess::normalized,
    settle::{Doubt, Settled, unchanged},
    split::Split,
};

/// So many samples show what kind of values an output has.
const PROBES: usize = 16;

/// A model that is known to fit its data.
pub(crate) struct Workload {
    pub(crate) name: String,
    /// The graph is not kept, since it would hold a second copy of the weights.
    pub(crate) network: Network,
    pub(crate) interface: Interface,
    pub(crate) architecture: Option<String>,
    pub(crate) trained: Option<Trained>,
    pub(crate) quantized: Option<QuantizedFile>,
    /// The float model that a quantized file is measured against. It has the same input and outputs.
    pub(crate) original: Option<Network>,
    pub(crate) data: Arc<Dataset>,
    pub(crate) split: Split,
    pub(crate) preprocessor: Preprocessor,
    /// This applies to pixels, and raw arrays pass it by.
    pub(crate) normalization: Normalization,
    /// What was assumed about the model and the data.
    pub(crate) notes: Vec<Note>,
    pub(crate) unread: Vec<Unread>,
    pub(crate) task: Task,
    pub(crate) doubt: Option<Arc<Doubt>>,
}

impl Workload {
    pub(crate) fn new(settled: Settled) -> Result<Self, Error> {
        let Settled { name, model, data, options, mut notes, doubt, .. } = settled;
        notes.extend(model.trained.as_ref().and_then(unfinished_note));
        if model.network.layers().next().is_none() && model.interface.is_exported_in_place() {
            let foreign =
                model.network.nodes().iter().filter_map(|node| node.foreign()).filter(|it| it.weights > 0);
            let why = foreign.map(|it| format!(" ({} {})", it.kind, it.reason)).next().unwrap_or_default();
            return Err(Error::Input(format!(
                "{name}: it has no convolution or linear layer that can run in integers{why}. Study the clips of its weights alone"
            )));
        }
        let mut workload = Self {
            split: Split::new(&data, &options, model.trained.as_ref(), &mut notes)?,
            preprocessor: Preprocessor::new(model.network.input_shape(), options.preprocessing),
            normalization: options.normalization.unwrap_or_else(unchanged),
            name,
            network: model.network,
            interface: model.interface,
            architecture: model.architecture,
            trained: model.trained,
            quantized: model.quantized,
            original: None,
            unread: model.unread,
            task: Task::Signal,
            data,
            notes,
            doubt,
        };
        workload.find_task()?;
        Ok(workload)
    }

    /// Labels mean nothing to a model that gives no classes, and are dropped.
    fn find_task(&mut self) -> Result<(), Error> {
        let (first, test) = (&self.network.outputs()[0], &self.data.test);
        let probe = || {
            let samples = self.scored(Some(PROBES), Cpu::Simd);
            Ok::<_, Error>(
                CpuProgram::new(Program::float(&self.network), Cpu::Simd)
                    .logits(&samples.read(0..samples.count())?),
            )
        };
        let (role, has_targets) = (self.interface.role(&first.name), test.target(0).is_some());
        self.task = Task::of(&self.network, role, test.labels(), has_targets, probe)?;
        let (name, noise) =
            (&self.data.name, "each figure is the signal-to-noise ratio against the float model");
        self.notes.push(match (self.task, test.labels()) {
            (Task::Signal, _) if role == Role::Row && !has_targets => Note::info(format!(
                "nothing shows that the output holds class scores, so {noise}. If it does, name it"
            ))
            .set("output", &first.name),
            (Task::Signal, Some(_)) if !has_targets => Note::info(format!(
                "the model gives no classes, so the labels of {name} are not used, and {noise}"
            )),
            (Task::Signal, _) => Note::info(format!("the model gives no classes, so {noise}")),
            (_, None) => Note::info(format!(
                "{name} has no labels, so each figure is the agreement with the float model"
            )),
            (_, Some(_)) => return Ok(()),
        });
        if self.task == Task::Signal {
            self.data = self.data.unlabelled().into();
        }
        Ok(())
    }

    /// One sample of an output, with any softmax that the network leaves out.
    pub(crate) fn finished<'a>(&self, output: &Output, values: &'a [f64]) -> Cow<'a, [f64]> {
        self.interface.finish(&output.name).map_or(values.into(), |finish| finish.apply(values).into())
    }

    /// `reals` are the values of these nodes.
    pub(crate) fn check_finite(&self, nodes: &[usize], reals: &[Vec<f64>]) -> Result<(), Error> {
        match nodes.iter().zip(reals).find(|(_, values)| !values.iter().all(|value| value.is_finite())) {
            Some((&node, _)) => Err(self.overflow(node)),
            // A quantizer turns the NaN of a failure into a code.
            None => self.failure().map_or(Ok(()), Err),
        }
    }

    fn failure(&self) -> Option<Error> {
        let failures = self
            .network
            .nodes()
            .iter()
            .filter_map(|node| Some((node, node.foreign()?, node.foreign()?.function.take_failure()?)));
        let (node, foreign, cause) = failures.collect::<Vec<_>>().into_iter().next()?;
        Some(Error::Input(format!(
            "{}: the {} node \"{}\" fails on {} ({cause}). Check that the data is what the model takes",
            self.name, foreign.kind, node.name, self.data.name
        )))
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
            classes: self.task.classes(),
            weights: self.network.weight_count(),
            is_quantized: self.quantized.is_some(),
        }
    }

    /// The float network that these nodes are measured against, and its nodes that stand for them.
    pub(crate) fn reference_for(&self, nodes: &[usize]) -> (&Network, Vec<usize>) {
        let in_original = self.original.as_ref().and_then(|original| {
            let twin = |&node: &usize| {
                Some(original.outputs()[self.network.outputs().iter().position(|it| it.node == node)?].node)
            };
            Some((original, nodes.iter().map(twin).collect::<Option<_>>()?))
        });
        in_original.unwrap_or((&self.network, nodes.to_vec()))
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
        self.failure().unwrap_or_else(|| Error::Input(format!(
            "{}: the output of \"{}\" overflows to infinity or NaN on this data. Check the weights, the mean and the std",
            self.name,
            self.network.nodes()[node].name
        )))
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

    pub(crate) fn are_scored(&self) -> bool {
        std::ptr::eq(self.indices.as_ptr(), self.workload.split.scored.as_ptr())
    }

    /// A hash that tells it from the workload's other selections.
    pub(crate) fn identity(&self) -> u64 {
        key((std::ptr::from_ref(self.images).addr(), self.indices))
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

pub(crate) fn unfinished_note(trained: &Trained) -> Option<Note> {
    let run = trained.unfinished?;
    let how = match run.diverged {
        true => format!("diverged after {} steps", run.steps),
        false => format!("had taken {} of its {} steps", run.steps, run.planned_steps),
    };
    Some(Note::warning(format!("this checkpoint is not fully trained: its run {how}")))
}
