//! A net with its optimizer, behind one interface for every device. All that it takes and gives is on the host.

use std::{hash::Hasher, rc::Rc, time::Instant};

use clipscope_experiment::{Probe, Span, Timeline};
use clipscope_model::{ModelError, Tensor as Stored};
use fnv::FnvHasher;

use crate::{
    TrainError,
    clips::NodeClips,
    exchange::{Averaging, Exchange},
    feed::{Batch, Draw},
    kernels::{Kernels, TensorOf},
    loss::Tally,
    net::{Mode, Net, Node, Pass, UsedClips},
    optimizer::{Optimizer, STATE_NAMES},
    parameter::Role,
    probe,
    tensor::Tensor,
};

/// The parameters and their optimizer's state.
pub(crate) type Weights = [Vec<Stored>; 2];

pub(crate) struct Step {
    /// The tally covers all workers, with the weights from before the update.
    pub(crate) tally: Tally,
    pub(crate) timeline: Timeline,
    /// The worker spent this long on communication and nothing else.
    pub(crate) exposed_seconds: f64,
    /// It sent so many bytes of gradients as codes.
    pub(crate) coded_bytes: usize,
}

pub(crate) trait Learn {
    /// Counts the values in all parameters that have this role.
    fn count(&self, role: Role) -> usize;

    /// Takes one step together with all other workers. The device may still be updating when it returns.
    fn step(
        &mut self,
        batch: Batch,
        draw: Draw,
        lr: f64,
        probe: Option<&mut Probe>,
    ) -> Result<Step, TrainError>;

    /// Waits until the device has done all that it was given.
    fn wait(&self) -> Result<(), TrainError>;

    /// Brings all workers up to date with the last step, and returns a hash of what they should now have in common.
    fn settle(&mut self) -> Result<u64, TrainError>;

    fn logits(&mut self, inputs: Vec<f32>) -> Result<Vec<f32>, TrainError>;

    /// Returns the clips that each node uses on this batch.
    fn clips(&mut self, batch: Batch, mode: Mode) -> Result<Vec<NodeClips>, TrainError>;

    /// Makes the quantizers static, or else starts their learned clips. Returns `None` if the clips do not fit this net.
    fn fix_clips(&mut self, clips: &[NodeClips], is_static: bool) -> Option<()>;

    /// Returns each node's clips, but for those that depend on the batch.
    fn own_clips(&self) -> Result<Vec<NodeClips>, TrainError>;

    /// Copies the weights to the host. The inner error means that a value is no longer finite.
    fn weights(&self) -> Result<Result<Weights, ModelError>, TrainError>;
}

pub(crate) struct Learner<K: Kernels> {
    net: Net<K>,
    exchange: Rc<Exchange>,
    optimizer: Optimizer<K>,
}

impl<K: Kernels> Learner<K> {
    pub(crate) fn new(net: Net<K>, optimizer: Optimizer<K>, exchange: Rc<Exchange>) -> Self {
        Self { net, exchange, optimizer }
    }
}

fn on_host<K: Kernels>(clips: &[UsedClips<K>]) -> Result<Vec<NodeClips>, TrainError> {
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
            self.net.forward(batch.inputs, Mode::Train { draw, samples: &batch.samples, peers });
        exchange.check()?;
        let (tally, of_logits) = exchange.loss(&logits.to_vec()?, &batch.labels)?;
        timeline.forward = since(began);

        let (mut averaging, mut probed) = (Averaging::new(&exchange, start), Vec::new());
        self.net.backward(tape, Tensor::new(of_logits, &logits.sides(), &logits.device()), |node, handed| {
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

        let ((gradients, buckets), tally) = (averaging.finish()?, exchange.total(tally)?);
        timeline.buckets = buckets;
        if let Some(probe) = probe {
            let clips = on_host(&clips)?;
            for (node, gradients) in probed.iter().rev() {
                probe::add_layer(&self.net, probe, *node, &clips[*node], gradients, batch.samples.len())?;
            }
        }
        let began = now();
        self.optimizer.step(&mut self.net.parameters, gradients, lr)?;
        timeline.update = since(began);
        Ok(Step {
            tally,
            timeline,
            exposed_seconds: exchange.take_exposed_seconds(),
            coded_bytes: exchange.coded_bytes.get(),
        })
    }

    fn wait(&self) -> Result<(), TrainError> {
        self.net.parameters[0].values.wait()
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

    fn logits(&mut self, inputs: Vec<f32>) -> Result<Vec<f32>, TrainError> {
        self.net.forward(inputs, Mode::Test).logits.to_vec()
    }

    fn clips(&mut self, batch: Batch, mode: Mode) -> Result<Vec<NodeClips>, TrainError> {
        on_host(&self.net.forward(batch.inputs, mode).clips)
    }

    fn fix_clips(&mut self, clips: &[NodeClips], is_static: bool) -> Option<()> {
        let device = self.net.device();
        for (index, node) in self.net.nodes.iter_mut().enumerate() {
            let NodeClips { weights, inputs } = clips.get(index)?;
            let mut given = weights.iter().chain(inputs).copied();
            for quantizer in node.weight_quantizer.iter_mut().chain(&mut node.input_quantizers) {
                let own = (0..quantizer.rows).map(|_| given.next()).collect::<Option<_>>()?;
                quantizer.fix(
                    Tensor::new(own, &[quantizer.rows], &device),
                    is_static,
                    &mut self.net.parameters,
                );
            }
        }
        Some(())
    }

    fn own_clips(&self) -> Result<Vec<NodeClips>, TrainError> {
        let parameters = &self.net.parameters;
        let of_node = |node: &Node<K>| UsedClips::<K> {
            weights: node.weight_quantizer.as_ref().zip(node.weights()).map(|(quantizer, weights)| {
                quantizer
                    .own_clips(parameters)
                    .unwrap_or_else(|| quantizer.find_clips(&parameters[weights].values))
            }),
            inputs: node.input_quantizers.iter().filter_map(|it| it.own_clips(parameters)).collect(),
        };
        on_host(&Vec::from_iter(self.net.nodes.iter().map(of_node)))
    }

    fn weights(&self) -> Result<Result<Weights, ModelError>, TrainError> {
        let (mut values, mut states) = (Vec::new(), Vec::new());
        for (parameter, state) in self.net.parameters.iter().zip(&self.optimizer.states) {
            if parameter.role != Role::Clip {
                values.push((parameter.name.clone(), parameter, parameter.values.to_vec()?));
            }
            for (ending, tensor) in STATE_NAMES.into_iter().zip(state) {
                states.push((parameter.name.clone() + ending, parameter, tensor.to_vec()?));
            }
        }
        let residuals = self.exchange.residuals.borrow();
        states.extend(residuals.to_save(&self.net.parameters));
        let [values, states] = [values, states].map(|list| -> Result<_, ModelError> {
            list.into_iter()
                .map(|(name, like, values)| Stored::new(name, like.shape.clone(), values))
                .collect()
        });
        Ok(values.and_then(|values| Ok([values, states?])))
    }
}
