//! A net with its optimizer, behind one face for every device. All that it takes and gives is on the host.

use std::{hash::Hasher, rc::Rc, time::Instant};

use burn_backend::{Backend, tensor::Device};
use clipscope_experiment::{Probe, Recipe, Span, Timeline};
use clipscope_model::{ModelError, Tensor as Stored};
use fnv::FnvHasher;

use crate::{
    TrainError,
    clips::NodeClips,
    exchange::{Averaging, Exchange, Gradient},
    feed::{Batch, Draw},
    kernels::{Kernels, TensorOf, batch_of},
    loss::{Tally, cross_entropy},
    net::{Mode, Net, Pass, Role},
    probe,
    tensor::Tensor,
};

/// The parameters and their momentum.
pub(crate) type Weights = [Vec<Stored>; 2];

pub(crate) struct Step {
    /// Of all workers, from before the step.
    pub(crate) tally: Tally,
    pub(crate) timeline: Timeline,
    /// Spent on communication and nothing else.
    pub(crate) exposed_seconds: f64,
}

pub(crate) trait Learn {
    /// The number of values in such parameters.
    fn count(&self, role: Role) -> usize;

    /// One step of SGD, which all workers take together. The device may still be updating when it returns.
    fn step(
        &mut self,
        batch: Batch,
        draw: Draw,
        lr: f64,
        probe: Option<&mut Probe>,
    ) -> Result<Step, TrainError>;

    /// Until the device has done all that it was given.
    fn wait(&self) -> Result<(), TrainError>;

    /// Brings all workers up to date with the last step, and returns a hash of what they should now have in common.
    fn settle(&mut self) -> Result<u64, TrainError>;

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
    exchange: Rc<Exchange>,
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
        exchange: Rc<Exchange>,
    ) -> Self {
        let velocities = net.parameters.iter().map(|parameter| {
            let saved = velocities
                .iter()
                .find(|saved| saved.name() == parameter.name && saved.shape() == parameter.shape)?;
            Some(Tensor::new(saved.values().to_vec(), &parameter.values.sides(), &device))
        });
        let (momentum, weight_decay) = (recipe.momentum as f32, recipe.weight_decay as f32);
        Self { velocities: velocities.collect(), net, device, exchange, momentum, weight_decay }
    }

    fn forward(&mut self, inputs: Vec<f32>, mode: Mode) -> Pass<K> {
        let sides = batch_of(inputs.len() / self.net.input.size(), self.net.input);
        self.net.forward(Tensor::new(inputs, &sides, &self.device), mode)
    }

    fn descend(&mut self, gradients: Vec<Gradient<K::Backend>>, lr: f64) {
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
    }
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
    fn count(&self, role: Role) -> usize {
        self.net.count(role)
    }

    fn step(
        &mut self,
        batch: Batch,
        draw: Draw,
        lr: f64,
        probe: Option<&mut Probe>,
    ) -> Result<Step, TrainError> {
        let (exchange, start, mut timeline) = (self.exchange.clone(), Instant::now(), Timeline::default());
        let since = |earlier: f64| Span { start: earlier, end: start.elapsed().as_secs_f64() };
        let now = || start.elapsed().as_secs_f64();
        exchange.take_exposed_seconds();
        let batch = exchange.scatter(batch)?;
        exchange.refresh(&mut self.net.parameters)?;

        let (began, peers) = (now(), exchange.for_batch_norm());
        let Pass { logits, clips, tape } =
            self.forward(batch.inputs, Mode::Train { draw, samples: &batch.samples, peers });
        exchange.check()?;
        let (tally, of_logits) = exchange.loss(&logits.to_vec()?, &batch.labels)?;
        timeline.forward = since(began);

        let (mut averaging, mut probed) = (Averaging::new(&exchange, start), Vec::new());
        self.net.backward(tape, Tensor::new(of_logits, &logits.sides(), &self.device), |node, handed| {
            if let Some(of_output) = handed.layer_output.filter(|_| probe.is_some()) {
                probed.push((node, [of_output, handed.parameters[0].1.clone()]));
            }
            handed.parameters.into_iter().for_each(|gradient| averaging.push(gradient));
        });
        exchange.check()?;
        averaging.flush();
        // Otherwise what a GPU has left of the pass would count as communication.
        if exchange.group.size() > 1 {
            self.wait()?;
        }
        timeline.backward = since(timeline.forward.end);

        let (gradients, tally) = (averaging.finish()?, exchange.total(tally)?);
        timeline.buckets = gradients.1;
        if let Some(probe) = probe {
            let clips = on_host(&clips)?;
            for (node, gradients) in probed.iter().rev() {
                probe::add_layer(&self.net, probe, *node, &clips[*node], gradients)?;
            }
        }
        let began = now();
        self.descend(gradients.0, lr);
        timeline.update = since(began);
        Ok(Step { tally, timeline, exposed_seconds: exchange.take_exposed_seconds() })
    }

    fn wait(&self) -> Result<(), TrainError> {
        K::Backend::sync(&self.device).map_err(|error| TrainError::Device(error.to_string()))
    }

    fn settle(&mut self) -> Result<u64, TrainError> {
        self.exchange.refresh(&mut self.net.parameters)?;
        let mut hasher = FnvHasher::default();
        for parameter in
            self.net.parameters.iter().filter(|parameter| self.exchange.is_replicated(parameter.role))
        {
            hasher.write(bytemuck::cast_slice(&parameter.values.to_vec()?));
        }
        Ok(hasher.finish())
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
