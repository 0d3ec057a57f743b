//! A net with its optimizer, behind one face for every device. All that it takes and gives is on the host.

use burn_backend::tensor::Device;
use clipscope_experiment::{Probe, Recipe};
use clipscope_model::{ModelError, Tensor as Stored};

use crate::{
    TrainError,
    clips::NodeClips,
    feed::{Batch, Draw},
    kernels::{Kernels, TensorOf, batch_of},
    loss::{Tally, cross_entropy},
    net::{Mode, Net, Pass},
    tensor::Tensor,
};

/// The parameters and their momentum.
pub(crate) type Weights = [Vec<Stored>; 2];

pub(crate) trait Learn {
    /// The number of values that are trained.
    fn parameters(&self) -> usize;

    /// One step of SGD. The tally is from before it.
    fn step(
        &mut self,
        batch: Batch,
        draw: Draw,
        lr: f64,
        probe: Option<&mut Probe>,
    ) -> Result<Tally, TrainError>;

    fn test(&mut self, batch: Batch) -> Result<Tally, TrainError>;

    /// Those that each node uses on this batch.
    fn clips(&mut self, batch: Batch, mode: Mode) -> Result<Vec<NodeClips>, TrainError>;

    /// Makes the quantizers static. `None` if the clips are not of this net.
    fn fix_clips(&mut self, clips: &[NodeClips]) -> Option<()>;

    /// The inner error is for a value that is no longer finite.
    fn weights(&self) -> Result<Result<Weights, ModelError>, TrainError>;
}

pub(crate) struct Learner<K: Kernels> {
    net: Net<K>,
    device: Device<K::Backend>,
    /// For each parameter that has had a gradient.
    velocities: Vec<Option<TensorOf<K>>>,
    momentum: f32,
    weight_decay: f32,
}

impl<K: Kernels> Learner<K> {
    pub(crate) fn new(
        net: Net<K>,
        recipe: &Recipe,
        velocities: &[Stored],
        device: Device<K::Backend>,
    ) -> Self {
        let velocities = net.parameters.iter().map(|parameter| {
            let saved = velocities
                .iter()
                .find(|saved| saved.name() == parameter.name && saved.shape() == parameter.shape)?;
            Some(Tensor::new(saved.values().to_vec(), &parameter.values.sides(), &device))
        });
        let (momentum, weight_decay) = (recipe.momentum as f32, recipe.weight_decay as f32);
        Self { velocities: velocities.collect(), net, device, momentum, weight_decay }
    }

    fn forward(&mut self, inputs: Vec<f32>, mode: Mode) -> Pass<K> {
        let sides = batch_of(inputs.len() / self.net.input.size(), self.net.input);
        self.net.forward(Tensor::new(inputs, &sides, &self.device), mode)
    }

    /// Adds one weighted layer. Its operands are its output's gradient and its weights'.
    fn probe_layer(
        &self,
        probe: &mut Probe,
        node: usize,
        clips: &NodeClips,
        gradients: &[TensorOf<K>; 2],
    ) -> Result<(), TrainError> {
        let mean = |values: &mut dyn ExactSizeIterator<Item = f64>| {
            let count = values.len() as f64;
            values.sum::<f64>() / count
        };
        let (of_output, of_weights) = (gradients[0].to_vec()?, gradients[1].to_vec()?);
        let centre = mean(&mut of_output.iter().map(|&value| value.into()));
        let variance = mean(&mut of_output.iter().map(|&value| (f64::from(value) - centre).powi(2)));
        probe.gradient_variances.push(brief(variance * (gradients[0].batch() as f64).powi(2)));
        probe.zero_gradients.push(brief(mean(&mut of_weights.iter().map(|&value| (value == 0.0).into()))));
        if let (Some(weights), Some(&input_clip)) = (self.net.nodes[node].weights(), clips.inputs.first()) {
            let weights = self.net.parameters[weights].values.to_vec()?;
            let is_clipped = |(at, weight): (usize, &f32)| {
                weight.abs() > clips.weights[at * clips.weights.len() / weights.len()]
            };
            probe
                .clipped_weights
                .push(brief(mean(&mut weights.iter().enumerate().map(|it| is_clipped(it).into()))));
            probe.weight_clips.push(brief(mean(&mut clips.weights.iter().map(|&clip| clip.into()))));
            probe.input_clips.push(brief(input_clip.into()));
        }
        Ok(())
    }
}

/// Four digits keep a study's file small, and JSON has no infinity.
fn brief(figure: f64) -> f32 {
    format!("{figure:.3e}").parse().ok().filter(|figure: &f32| figure.is_finite()).unwrap_or(f32::MAX)
}

fn on_host<K: Kernels>(clips: &[crate::net::UsedClips<K>]) -> Result<Vec<NodeClips>, TrainError> {
    let joined = |parts: &[TensorOf<K>]| {
        Ok::<_, TrainError>(parts.iter().map(Tensor::to_vec).collect::<Result<Vec<_>, _>>()?.concat())
    };
    clips
        .iter()
        .map(|used| {
            Ok(NodeClips { weights: joined(used.weights.as_slice())?, inputs: joined(&used.inputs)? })
        })
        .collect()
}

impl<K: Kernels> Learn for Learner<K> {
    fn parameters(&self) -> usize {
        self.net
            .parameters
            .iter()
            .filter(|parameter| parameter.is_trained)
            .map(|parameter| parameter.values.len())
            .sum()
    }

    fn step(
        &mut self,
        batch: Batch,
        draw: Draw,
        lr: f64,
        probe: Option<&mut Probe>,
    ) -> Result<Tally, TrainError> {
        let Pass { logits, clips, tape } =
            self.forward(batch.inputs, Mode::Train { draw, samples: &batch.samples });
        let (tally, of_logits) = cross_entropy(&logits.to_vec()?, &batch.labels);
        let (mut gradients, mut probed) = (Vec::new(), Vec::new());
        self.net.backward(tape, Tensor::new(of_logits, &logits.sides(), &self.device), |node, handed| {
            if let Some(of_output) = handed.layer_output.filter(|_| probe.is_some()) {
                probed.push((node, [of_output, handed.parameters[0].1.clone()]));
            }
            gradients.extend(handed.parameters);
        });
        if let Some(probe) = probe {
            let clips = on_host(&clips)?;
            probed
                .iter()
                .rev()
                .try_for_each(|(node, gradients)| self.probe_layer(probe, *node, &clips[*node], gradients))?;
        }
        for (index, gradient) in gradients {
            let values = &mut self.net.parameters[index].values;
            let pull = gradient + values.clone() * self.weight_decay;
            let velocity = match self.velocities[index].take() {
                Some(velocity) => velocity * self.momentum + pull,
                None => pull,
            };
            *values = velocity.clone() * -lr as f32 + values.clone();
            self.velocities[index] = Some(velocity);
        }
        Ok(tally)
    }

    fn test(&mut self, batch: Batch) -> Result<Tally, TrainError> {
        Ok(cross_entropy(&self.forward(batch.inputs, Mode::Test).logits.to_vec()?, &batch.labels).0)
    }

    fn clips(&mut self, batch: Batch, mode: Mode) -> Result<Vec<NodeClips>, TrainError> {
        on_host(&self.forward(batch.inputs, mode).clips)
    }

    fn fix_clips(&mut self, clips: &[NodeClips]) -> Option<()> {
        for (index, node) in self.net.nodes.iter_mut().enumerate() {
            let NodeClips { weights, inputs } = clips.get(index)?;
            let mut given = weights.iter().chain(inputs).copied();
            for quantizer in node.weight_quantizer.iter_mut().chain(&mut node.input_quantizers) {
                let own = (0..quantizer.rows).map(|_| given.next()).collect::<Option<_>>()?;
                quantizer.fixed = Some(Tensor::new(own, &[quantizer.rows], &self.device));
            }
        }
        Some(())
    }

    fn weights(&self) -> Result<Result<Weights, ModelError>, TrainError> {
        let mut weights = Weights::default();
        for (parameter, velocity) in self.net.parameters.iter().zip(&self.velocities) {
            for (list, tensor) in weights.iter_mut().zip([&parameter.values].into_iter().chain(velocity)) {
                match Stored::new(&parameter.name, parameter.shape.clone(), tensor.to_vec()?) {
                    Ok(stored) => list.push(stored),
                    Err(error) => return Ok(Err(error)),
                }
            }
        }
        Ok(Ok(weights))
    }
}
