//! A model with its data, and what has been worked out about them so far.

use std::{num::NonZeroUsize, rc::Rc};

use clipscope_experiment::{Progress, QuantizeReport, QuantizeRequest};
use clipscope_formats::Dataset;
use clipscope_model::{ModelError, Network, Normalization, Tensor, lenet};

use crate::{Device, Error, Monitor, cache::Caches, split::Split};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DataOptions {
    /// The most samples to calibrate on: 1,000 by default.
    pub calibration: NonZeroUsize,
    /// Takes the place of the training split.
    pub calibration_data: Option<Rc<Dataset>>,
    pub normalization: Normalization,
}

impl Default for DataOptions {
    fn default() -> Self {
        let calibration = const { NonZeroUsize::new(1000).unwrap() };
        Self { calibration, calibration_data: None, normalization: Normalization::default() }
    }
}

/// A model that is known to fit its data.
pub(crate) struct Subject {
    pub(crate) name: String,
    pub(crate) network: Network,
    /// What had to be guessed to build the network.
    pub(crate) assumption: Option<String>,
    pub(crate) data: Rc<Dataset>,
    pub(crate) split: Split,
    pub(crate) normalization: Normalization,
}

pub struct Workbench {
    subject: Subject,
    caches: Caches,
}

impl Workbench {
    /// Builds a LeNet around `weights`, which came from the file `name`.
    pub fn from_weights(
        name: &str,
        weights: &[Tensor],
        data: Rc<Dataset>,
        options: DataOptions,
    ) -> Result<Self, Error> {
        let graph = lenet(weights, data.test.shape()).map_err(Error::in_file(name))?;
        let read_as = "when read as a LeNet with no padding and 2×2 pooling";
        let network = graph.fold().map_err(|error| misfit(name, &data, format!("{error}, {read_as}")))?;
        let assumption = order_assumed(&network);
        let mut workbench = Self::new(name, network, data, options)?;
        workbench.subject.assumption = assumption;
        Ok(workbench)
    }

    pub fn new(name: &str, network: Network, data: Rc<Dataset>, options: DataOptions) -> Result<Self, Error> {
        let input = network.input_shape();
        for data in [&data].into_iter().chain(&options.calibration_data) {
            if data.test.shape() != input {
                return Err(misfit(
                    name,
                    data,
                    format!("it takes {input} images, and these are {}", data.test.shape()),
                ));
            }
        }
        if let Some(label) =
            data.test.labels().iter().max().filter(|&&label| label as usize >= network.classes())
        {
            return Err(misfit(
                name,
                &data,
                format!("it has {} classes, and labels reach {label}", network.classes()),
            ));
        }
        options
            .normalization
            .check(input.channels)
            .map_err(|error: ModelError| Error::Input(error.to_string()))?;
        let split = Split::new(&data, &options)?;
        let subject = Subject {
            name: name.to_owned(),
            network,
            assumption: None,
            data,
            split,
            normalization: options.normalization,
        };
        Ok(Self { subject, caches: Caches::default() })
    }

    /// Calibrates, scores and analyses as asked. Whatever an earlier call worked out is reused.
    pub async fn quantize(
        &mut self,
        device: &mut Device,
        request: &QuantizeRequest,
        monitor: &mut impl Monitor,
    ) -> Result<QuantizeReport, Error> {
        let Self { subject, caches } = self;
        let scored = &subject.split.scored;
        let scored = &scored[..request.limit.map_or(scored.len(), |limit| limit.clamp(1, scored.len()))];
        let job = async |device: &Device| {
            if caches.device != device.id() {
                *caches = Caches { device: device.id(), ..Caches::default() };
            }
            Job { subject, caches, device, monitor, scored, stage: Stage::default() }.report(request).await
        };
        device.with_fallback(job).await
    }
}

/// Names tell an order only where neighbours of a kind differ in nothing but their digits.
fn order_assumed(network: &Network) -> Option<String> {
    let layers: Vec<(&str, usize)> = network
        .layers()
        .map(|(index, layer)| (&*network.nodes()[index].name, layer.weights.shape().len()))
        .collect();
    let stem = |name: &str| name.replace(|c: char| c.is_ascii_digit(), "");
    let unnumbered =
        layers.windows(2).any(|pair| pair[0].1 == pair[1].1 && stem(pair[0].0) != stem(pair[1].0));
    let names: Vec<&str> = layers.iter().map(|layer| layer.0).collect();
    unnumbered.then(|| {
        format!(
            "the layers are taken to run in the order {}; number their names if they do not",
            names.join(", ")
        )
    })
}

fn misfit(model: &str, data: &Dataset, cause: impl std::fmt::Display) -> Error {
    Error::Input(format!(
        "{model} does not fit {}: {cause}. Use the data that the model was trained for",
        data.name
    ))
}

/// Work of equal parts, for a progress bar.
#[derive(Default)]
pub(crate) struct Stage {
    name: &'static str,
    parts: usize,
    done: usize,
}

/// One call of [`Workbench::quantize`] on one device.
pub(crate) struct Job<'a, M> {
    pub(crate) subject: &'a Subject,
    pub(crate) caches: &'a mut Caches,
    pub(crate) device: &'a Device,
    pub(crate) monitor: &'a mut M,
    /// Indices into the test split.
    pub(crate) scored: &'a [usize],
    stage: Stage,
}

impl<'a, M: Monitor> Job<'a, M> {
    pub(crate) fn network(&self) -> &'a Network {
        &self.subject.network
    }

    pub(crate) fn calibration_input(&self, indices: &[usize]) -> Vec<f32> {
        self.subject.split.calibration_images().normalized(indices, &self.subject.normalization)
    }

    pub(crate) fn test_input(&self, indices: &[usize]) -> Vec<f32> {
        self.subject.data.test.normalized(indices, &self.subject.normalization)
    }

    pub(crate) fn begin(&mut self, name: &'static str, parts: usize) {
        self.stage = Stage { name, parts, done: 0 };
    }

    pub(crate) fn finish_part(&mut self) {
        self.stage.done += 1;
    }

    /// Checks in with the monitor, `done` of `total` through the present part.
    pub(crate) async fn checkpoint(&mut self, done: usize, total: usize) -> Result<(), Error> {
        let Stage { name, parts, done: parts_done } = self.stage;
        let progress =
            Progress { stage: name.to_owned(), done: parts_done * total + done, total: parts * total };
        Ok(self.monitor.checkpoint(progress).await?)
    }

    pub(crate) fn overflow(&self, node: usize) -> Error {
        Error::Input(format!(
            "{}: the output of \"{}\" overflows to infinity or NaN on this data. Check the weights, the mean and the std",
            self.subject.name,
            self.network().nodes()[node].name
        ))
    }
}
