//! The net that distills, against inference and against differences.

use std::cell::RefCell;

use burn_backend::tensor::Device;
use clipscope_model::{Arithmetic, Blend, Graph, Network, Op, Plan, Program, Settings, Shape, Window};
use clipscope_quant::Bits;
use clipscope_testkit::{graphs, programs, tensors::gaussian};

use super::assert_near;
use crate::{
    kernels::Kernels,
    net::{Differentiate, Planned, Slope},
};

fn resized() -> Graph {
    let layer = |name: &str| {
        [
            graphs::random_tensor(&format!("{name}.weight"), &[3, 3, 1, 1]),
            graphs::random_tensor(&format!("{name}.bias"), &[3]),
        ]
    };
    let mut graph = Graph::new(Shape::new(3, 3, 4), ["a", "b"].into_iter().flat_map(layer));
    let blends = |count: u32, side: u32| {
        Vec::from_iter(
            (0..count).map(|at| Blend { sources: [at % side, (at + 1) % side], share: at as f32 / 8.0 }),
        )
    };
    let first = graph.push("a", graphs::conv("a", Window::new([1, 1]), 1), &[Graph::INPUT]);
    let larger = graph.push("resize", Op::Resize([blends(5, 3), blends(7, 4)]), &[first]);
    graph.push("b", graphs::conv("b", Window::new([1, 1]), 1), &[larger]);
    graph
}

/// Each network with an input, and a plan that is equalized and has zero points.
fn cases() -> impl Iterator<Item = (Network, Vec<f32>, Plan)> {
    [graphs::residual(), graphs::mobile(), graphs::leaky(), resized()].into_iter().map(|graph| {
        let network = graph.fold().unwrap();
        let input = gaussian(4 * network.sample_size(), 3);
        let mut plan = programs::calibrated(&network, &Settings::default().with_bits(Bits::FOUR), &input);
        plan.round(&network).unwrap();
        (network, input, plan)
    })
}

/// The output with these weights, and the slopes of half the sum of its squares.
fn pass<K: Kernels>(
    network: &Network,
    plan: &Plan,
    input: &[f32],
    layer: &dyn Fn(usize) -> [Vec<f32>; 2],
    device: &Device<K::Backend>,
) -> (Vec<f32>, Vec<Slope>) {
    let mut net = Planned::<K>::new(network, plan, &[0], &Vec::from_iter(1..network.nodes().len()), device);
    net.set(layer, &|node, operand| plan.nodes[node].inputs[operand].levels());
    let output = RefCell::new(Vec::new());
    let loss = |_, values: Vec<f32>| {
        output.replace(values.clone());
        values
    };
    let slopes = net.slopes(vec![(0, input.to_vec())], &[network.output()], &loss).unwrap();
    (output.take(), slopes)
}

fn own_weights(network: &Network, node: usize) -> [Vec<f32>; 2] {
    let layer = network.nodes()[node].layer().unwrap();
    [layer.weights.values().to_vec(), layer.bias.clone()]
}

pub(super) fn a_planned_pass_rounds_as_inference_does<K: Kernels>(device: &Device<K::Backend>) {
    for (network, input, plan) in cases() {
        let expected = programs::logits(
            &network,
            &Program::lower(&network, &plan, Arithmetic::Activations).unwrap(),
            &input,
        );
        let equalized = plan.network(&network);
        let (found, _) = pass::<K>(equalized, &plan, &input, &|node| own_weights(equalized, node), device);
        assert_near(
            &found,
            &Vec::from_iter(expected.into_iter().map(|value| value as f32)),
            1e-2,
            "the output",
        );
    }
}

pub(super) fn a_planned_gradient_is_the_slope_of_the_loss<K: Kernels>(device: &Device<K::Backend>) {
    for (network, input, plan) in cases() {
        let (network, float) = (plan.network(&network), plan.only(&[]));
        let (_, slopes) = pass::<K>(network, &float, &input, &|node| own_weights(network, node), device);
        assert_eq!(slopes.len(), network.layers().count());
        let Some(Slope::Layer { node: first, weights: slope, .. }) = slopes.last() else {
            panic!("the first layer comes last")
        };
        let length = slope.iter().map(|it| it * it).sum::<f32>().sqrt();
        let [behind, ahead] = [-2e-3, 2e-3].map(|distance| {
            let moved = |node: usize| {
                let [mut weights, bias] = own_weights(network, node);
                weights
                    .iter_mut()
                    .zip(slope)
                    .filter(|_| node == *first)
                    .for_each(|(weight, slope)| *weight += distance * slope / length);
                [weights, bias]
            };
            pass::<K>(network, &float, &input, &moved, device)
                .0
                .into_iter()
                .map(|it| f64::from(it).powi(2) / 2.0)
                .sum::<f64>()
        });
        assert_near(&[((ahead - behind) / 4e-3) as f32], &[length], 3e-2, "the slope");
    }
}

pub(super) fn a_learned_step_has_the_gradient_of_lsq<K: Kernels>(device: &Device<K::Backend>) {
    let (network, mut settings) = (graphs::single_linear(&[1.0, 1.0, 1.0], &[0.0]), Settings::plain());
    settings.layer_mut("fc").apply("activation-bits=3,input-clip=1.5").unwrap();
    let plan = programs::calibrated(&network, &settings, &[0.0; 3]);
    let (output, slopes) =
        pass::<K>(&network, &plan, &[0.6, 9.0, -0.3], &|node| own_weights(&network, node), device);
    let Some(&Slope::Step { slope, .. }) = slopes.last() else { panic!("the step comes last") };
    // The levels are 0.5, 1.5 and −0.5. The second counts whole, and the others by what rounding added.
    assert_near(&[output[0], slope], &[1.5, 1.5 * (-0.1 + 1.5 - 0.2)], 1e-6, "the step");
}
