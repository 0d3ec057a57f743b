//! Whole passes over graphs that hold every operation between them.

use std::collections::BTreeMap;

use burn_backend::tensor::Device;
use burn_flex::FlexDevice;
use clipscope_dist::Group;
use clipscope_experiment::{BucketSizes, Qat, Recipe};
use clipscope_model::{Arithmetic, Graph, Program, Tensor as Stored};
use clipscope_quant::{Bits, Granularity};
use clipscope_testkit::{graphs, programs, tensors::gaussian};

use super::{Twin, assert_near};
use crate::{
    clips,
    exchange::Exchange,
    feed::{Batch, Draw},
    kernels::{CpuKernels, Kernels},
    learner::{Learn, Learner},
    loss::cross_entropy,
    net::{Mode, Net},
    optimizer::Optimizer,
    tensor::Tensor,
};

const SAMPLES: [usize; 6] = [0, 1, 2, 3, 4, 5];
const DRAW: Draw = Draw { seed: 1, epoch: 0 };

fn all_graphs() -> [Graph; 4] {
    [graphs::residual(), graphs::mobile(), graphs::leaky(), graphs::rare()]
}

fn batch(graph: &Graph) -> Batch {
    let network = graph.fold().unwrap();
    let labels = SAMPLES.map(|sample| (sample % network.classes()) as u32).to_vec();
    Batch {
        inputs: gaussian(SAMPLES.len() * network.input_shape().size(), 3),
        labels,
        samples: SAMPLES.to_vec(),
    }
}

fn four_bits() -> Qat {
    let mut qat = Qat::default();
    qat.settings = qat.settings.with_bits(Bits::FOUR);
    qat
}

fn learner<K: Kernels>(graph: &Graph, qat: Option<&Qat>, device: &Device<K::Backend>) -> Learner<K> {
    let alone = Exchange::new(Group::alone().into(), &Recipe::default(), BucketSizes::default());
    let net = Net::new(graph, qat, None, device).unwrap();
    let optimizer = Optimizer::new(&Recipe::default(), 0, &net.parameters, &[]);
    Learner::new(net, optimizer, alone)
}

fn logits<K: Kernels>(graph: &Graph, qat: Option<&Qat>, mode: Mode, device: &Device<K::Backend>) -> Vec<f32> {
    let mut net = Net::<K>::new(graph, qat, None, device).unwrap();
    net.forward(batch(graph).inputs, mode).logits.to_vec().unwrap()
}

/// Inference folds batch norm, and shares no kernel with training.
pub(super) fn a_test_pass_gives_the_logits_of_inference<K: Kernels>(device: &Device<K::Backend>) {
    for graph in all_graphs() {
        let network = graph.fold().unwrap();
        let expected = programs::logits(&network, &Program::float(&network), &batch(&graph).inputs);
        let expected: Vec<f32> = expected.into_iter().map(|logit| logit as f32).collect();
        assert_near(&logits::<K>(&graph, None, Mode::Test, device), &expected, 1e-5, "logits");
    }
}

/// What so many steps add to each parameter and running statistic.
fn changes<K: Kernels>(
    graph: &Graph,
    qat: Option<&Qat>,
    steps: usize,
    device: &Device<K::Backend>,
) -> Vec<f32> {
    let mut learner = learner::<K>(graph, qat, device);
    (0..steps).for_each(|_| _ = learner.step(batch(graph), DRAW, 0.05, None).unwrap());
    let [parameters, _] = learner.weights().unwrap().unwrap();
    let change = |after: &Stored| {
        let before = graph.parameter(after.name()).unwrap().values();
        after.values().iter().zip(before).map(|(after, before)| after - before).collect::<Vec<_>>()
    };
    parameters.iter().flat_map(change).collect()
}

pub(super) fn a_step_matches_the_twins<K: Kernels>(device: &Device<K::Backend>) {
    for graph in all_graphs() {
        assert_near(
            &changes::<K>(&graph, None, 2, device),
            &changes::<Twin>(&graph, None, 2, &FlexDevice),
            1e-4,
            "float",
        );
        // A value at a tie may take either level.
        let qat = Some(&four_bits());
        assert_near(
            &changes::<K>(&graph, qat, 1, device),
            &changes::<Twin>(&graph, qat, 1, &FlexDevice),
            2e-2,
            "4 bits",
        );
    }
}

#[test]
fn each_gradient_is_the_slope_of_the_loss_and_they_come_from_last_layer_to_first() {
    let mode = Mode::Train { draw: DRAW, samples: &SAMPLES, peers: None };
    for graph in all_graphs() {
        let (mut net, Batch { inputs, labels, .. }) =
            (Net::<CpuKernels>::new(&graph, None, None, &FlexDevice).unwrap(), batch(&graph));
        let pass = net.forward(inputs, mode);
        let of_logits = cross_entropy(&pass.logits.to_vec().unwrap(), &labels).1;
        let (mut gradients, mut order) = (BTreeMap::new(), Vec::new());
        net.backward(pass.tape, Tensor::new(of_logits, &pass.logits.sides(), &FlexDevice), |node, handed| {
            order.push(node);
            gradients.extend(
                handed.parameters.into_iter().map(|(index, gradient)| (index, gradient.to_vec().unwrap())),
            );
        });
        assert!(order.is_sorted_by(|a, b| a > b));
        assert_eq!(
            gradients.len(),
            net.parameters
                .iter()
                .filter(|parameter| parameter.role == crate::parameter::Role::Trained)
                .count()
        );

        for (index, gradient) in gradients {
            let stored = graph.parameter(&net.parameters[index].name).unwrap();
            // The step goes up the gradient, and as far again in an unrelated direction.
            let (norm, noise) =
                (gradient.iter().map(|slope| slope * slope).sum::<f32>().sqrt(), gaussian(gradient.len(), 9));
            let direction = gradient
                .iter()
                .zip(&noise)
                .map(|(slope, noise)| slope / norm.max(1e-4) + noise / (gradient.len() as f32).sqrt());
            let loss_at = |distance: f32| {
                let (mut moved, values) = (graph.clone(), stored.values().iter().zip(direction.clone()));
                let values = values.map(|(value, towards)| value + distance * towards).collect();
                moved.insert(Stored::new(stored.name(), stored.shape().to_vec(), values).unwrap());
                cross_entropy(&logits::<CpuKernels>(&moved, None, mode, &FlexDevice), &labels).0.loss()
            };
            let measured = (loss_at(1e-3) - loss_at(-1e-3)) / 2e-3;
            let claimed = f64::from(
                gradient.iter().zip(direction.clone()).map(|(slope, towards)| slope * towards).sum::<f32>(),
            );
            assert!(
                (measured - claimed).abs() < 0.03 * f64::from(norm) + 1e-4,
                "{}: {claimed} for {measured}",
                stored.name()
            );
        }
    }
}

#[test]
fn frozen_clips_give_the_folded_network_the_same_logits() {
    for (mut graph, granularity) in all_graphs()
        .into_iter()
        .flat_map(|graph| [(graph.clone(), Granularity::Channel), (graph, Granularity::Tensor)])
    {
        // A negative gain mirrors a channel's codes, and the lowest code has no mirror image.
        let scales: Vec<Stored> =
            graph.parameters().filter(|tensor| tensor.shape().len() == 1).cloned().collect();
        for scale in scales {
            graph.insert(
                Stored::new(
                    scale.name(),
                    scale.shape().to_vec(),
                    scale.values().iter().map(|value| value.abs()).collect(),
                )
                .unwrap(),
            );
        }
        let mut qat = four_bits();
        qat.settings.granularity = granularity;
        let clips =
            learner::<CpuKernels>(&graph, Some(&qat), &FlexDevice).clips(batch(&graph), Mode::Test).unwrap();
        let folded = graph.fold_traced().unwrap();
        let plan = clips::frozen(&qat.settings, &graph, &folded, clips).unwrap();
        let program = Program::lower(&folded.network, &plan, Arithmetic::Simulated).unwrap();
        let deployed: Vec<f32> = programs::logits(&folded.network, &program, &batch(&graph).inputs)
            .into_iter()
            .map(|logit| logit as f32)
            .collect();
        assert_near(
            &deployed,
            &logits::<CpuKernels>(&graph, Some(&qat), Mode::Test, &FlexDevice),
            2e-3,
            granularity,
        );
    }
}
