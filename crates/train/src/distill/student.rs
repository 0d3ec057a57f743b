//! What is learned of a plan: each weight's place among its codes, each channel's step and bias, and the narrow
//! activations' steps. Each is learned in a unit of its own, so that one rate suits every model.

use std::collections::BTreeMap;

use clipscope_model::{Layer, Network, NodePlan, Plan, Quantizer};
use clipscope_quant::{Bits, Levels};
use rayon::prelude::*;

use super::knob;
use crate::net::Slope;

const BETAS: [f32; 2] = [0.9, 0.99];

pub(super) struct Student {
    start: Plan,
    /// The network that the plan quantizes.
    network: Network,
    layers: BTreeMap<usize, Rounded>,
    /// By the node that is rounded, the logarithm of what its step is multiplied by. Its readers keep equal levels.
    stretches: BTreeMap<usize, Figure>,
    steps: i32,
}

/// A number, with Adam's means of its gradient and of that gradient's square.
#[derive(Clone, Copy, Default)]
struct Figure {
    value: f32,
    means: [f32; 2],
}

/// Adam's step, with the means' start at 0 made up for.
#[derive(Clone, Copy)]
struct Rate(f32);

struct Rounded {
    /// In steps. A weight's code is the nearest whole number.
    places: Vec<Figure>,
    channels: Vec<Channel>,
    /// For each clip, the logarithm of what it is multiplied by.
    stretches: Vec<Figure>,
    ends: [f32; 2],
}

struct Channel {
    step: f32,
    /// A channel of zeros, or one whose step had to be widened, keeps its codes.
    is_fixed: bool,
    bias: f32,
    /// What is added to the bias, in units of about the channel's spread.
    shift: Figure,
    spread: f32,
}

impl Figure {
    #[inline]
    fn descend(&mut self, gradient: f32, Rate(rate): Rate) {
        let [mean, square] = &mut self.means;
        *mean += (gradient - *mean) * (1.0 - BETAS[0]);
        // The least square keeps the means clear of subnormal numbers, which are slow.
        *square += (gradient * gradient + 1e-30 - *square) * (1.0 - BETAS[1]);
        *mean = if mean.abs() < 1e-30 { 0.0 } else { *mean };
        self.value -= rate * *mean / square.sqrt();
    }

    /// Plain x86-64 has no instruction that rounds.
    #[inline]
    fn code(self) -> f32 {
        const ROUNDER: f32 = 12_582_912.0;
        self.value + ROUNDER - ROUNDER
    }
}

impl Student {
    /// `start` is a rounded plan of `network`.
    pub(super) fn new(network: &Network, start: &Plan) -> Self {
        let network = start.network(network).clone();
        let layers =
            network.layers().map(|(node, layer)| (node, Rounded::new(layer, &start.nodes[node]))).collect();
        Self { start: start.clone(), network, layers, stretches: BTreeMap::new(), steps: 0 }
    }

    /// The weights and the bias of a layer, as floats.
    pub(super) fn layer(&self, node: usize) -> [Vec<f32>; 2] {
        let layer = &self.layers[&node];
        let (mut weights, fan_in) =
            (vec![0.0; layer.places.len()], layer.places.len() / layer.channels.len());
        let rows = weights
            .par_chunks_mut(fan_in)
            .zip(layer.places.par_chunks(fan_in))
            .enumerate()
            .with_min_len(rows_at_a_time(fan_in));
        rows.for_each(|(channel, (weights, places))| {
            let step = layer.step(channel);
            weights.iter_mut().zip(places).for_each(|(weight, place)| *weight = place.code() * step);
        });
        [weights, layer.channels.iter().map(|it| it.bias + it.shift.value * it.spread).collect()]
    }

    pub(super) fn levels(&self, node: usize, operand: usize) -> Levels {
        self.quantizer(node, operand).levels()
    }

    fn quantizer(&self, node: usize, operand: usize) -> Quantizer {
        let mut quantizer = self.start.nodes[node].inputs[operand].clone();
        let stretch = self
            .stretches
            .get(&self.network.nodes()[node].inputs[operand])
            .filter(|_| quantizer.grid.bits < Bits::EIGHT);
        let factor = stretch.map_or(1.0, |stretch| stretch.value.exp());
        (quantizer.clips[0], quantizer.low) =
            (quantizer.clips[0] * factor, quantizer.low.map(|low| low * factor));
        quantizer
    }

    /// A 4-bit weight moves by at most about `rate` steps.
    pub(super) fn descend(&mut self, slopes: Vec<Slope>, rate: f32) {
        self.steps += 1;
        let [mean, square] = BETAS.map(|beta| 1.0 - beta.powi(self.steps));
        let (rate, mut of_stretches) = (rate * square.sqrt() / mean, BTreeMap::new());
        for slope in slopes {
            match slope {
                Slope::Layer { node, weights, bias } => {
                    self.layers.get_mut(&node).expect("every layer is here").descend(&weights, &bias, rate)
                }
                Slope::Step { node, operand, slope } => {
                    *of_stretches.entry(self.network.nodes()[node].inputs[operand]).or_insert(0.0) += slope
                }
            }
        }
        for (source, slope) in of_stretches {
            self.stretches.entry(source).or_default().descend(slope, Rate(rate * knob("ACT", 0.2)));
        }
    }

    /// The rounded plan that it has come to, unless a figure is no longer finite or a sum could leave an i32.
    pub(super) fn plan(&self) -> Option<Plan> {
        let mut plan = self.start.clone();
        for (node, layer) in self.network.layers() {
            let (own, placed) = (&self.layers[&node], &mut plan.nodes[node]);
            placed.inputs[0] = self.quantizer(node, 0);
            let clips = &mut placed.weights.as_mut()?.clips;
            clips.iter_mut().zip(&own.stretches).for_each(|(clip, stretch)| *clip *= stretch.value.exp());
            let shifts = own
                .channels
                .iter()
                .zip(&layer.bias)
                .map(|(it, bias)| it.bias - bias + it.shift.value * it.spread);
            placed.bias_shift = shifts.collect();
            let is_finite = clips
                .iter()
                .chain(&placed.bias_shift)
                .chain(&placed.inputs[0].clips)
                .all(|figure| figure.is_finite());
            let codes = Vec::from_iter(own.places.iter().map(|place| place.code() as i8));
            (is_finite && layer.round_to(placed, codes.chunks(layer.conv.fan_in()).map(Some)))
                .then_some(())?;
        }
        Some(plan)
    }
}

impl Rounded {
    fn new(layer: &Layer, placed: &NodePlan) -> Self {
        let (quantizer, rounded) =
            placed.weights.as_ref().zip(placed.codes()).expect("every layer is rounded");
        let ([low, high], fan_in) = (placed.inputs[0].levels().ends(), layer.conv.fan_in());
        let channel = |(channel, codes): (usize, &[i8])| {
            let (step, squares) =
                (rounded.steps[channel] as f32, codes.iter().map(|&code| f32::from(code).powi(2)));
            Channel {
                step,
                is_fixed: quantizer.clips[channel % quantizer.rows] == 0.0
                    || rounded.widened.contains(&channel),
                bias: layer.bias[channel] + placed.bias_shift.get(channel).unwrap_or(&0.0),
                shift: Figure::default(),
                spread: squares.sum::<f32>().sqrt() * step * (high - low) / knob("SPREAD", 8.0),
            }
        };
        let channels = Vec::from_iter(rounded.codes.chunks(fan_in).enumerate().map(channel));
        let lean = knob("LEAN", 0.25);
        // A weight starts on the side of its code where the float one is, and so is the first to move that way.
        let place = |(nth, (&code, weight)): (usize, (&i8, &f32))| {
            let side = (weight / channels[nth / fan_in].step - f32::from(code)).clamp(-0.5, 0.5);
            Figure {
                value: f32::from(code) + 2.0 * lean * if side.is_nan() { 0.0 } else { side },
                ..Figure::default()
            }
        };
        Self {
            places: rounded.codes.iter().zip(layer.weights.values()).enumerate().map(place).collect(),
            channels,
            stretches: vec![Figure::default(); quantizer.rows],
            ends: [quantizer.grid.lowest() as f32 - 0.49, quantizer.grid.highest() as f32 + 0.49],
        }
    }

    fn step(&self, channel: usize) -> f32 {
        self.channels[channel].step * self.stretches[channel % self.stretches.len()].value.exp()
    }

    fn descend(&mut self, of_weights: &[f32], of_bias: &[f32], rate: f32) {
        let (fan_in, [lowest, highest]) = (self.places.len() / self.channels.len(), self.ends);
        // Finer codes need more of them to move, but have less to gain.
        let own = Rate(rate * knob("CODE", 1.0) * (highest / 7.49).sqrt());
        let rows = self.places.par_chunks_mut(fan_in).zip(of_weights.par_chunks(fan_in)).zip(&self.channels);
        let of_row = |((places, gradients), channel): ((&mut [Figure], &[f32]), &Channel)| {
            if channel.is_fixed {
                return 0.0;
            }
            let along: f32 =
                places.iter().zip(gradients).map(|(place, gradient)| place.code() * gradient).sum();
            for (place, &gradient) in places.iter_mut().zip(gradients) {
                place.descend(gradient * channel.step, own);
                place.value = place.value.max(lowest).min(highest);
            }
            along * channel.step
        };
        let of_steps: Vec<f32> = rows.with_min_len(rows_at_a_time(fan_in)).map(of_row).collect();
        let of_stretches =
            of_steps.chunks(of_steps.len() / self.stretches.len()).map(|shared| shared.iter().sum());
        let stretching = Rate(rate * knob("GAIN", 0.1));
        self.stretches
            .iter_mut()
            .zip(of_stretches)
            .for_each(|(stretch, slope)| stretch.descend(slope, stretching));
        let shifting = Rate(rate * knob("BIAS", 0.1));
        self.channels
            .iter_mut()
            .zip(of_bias)
            .for_each(|(it, slope)| it.shift.descend(slope * it.spread, shifting));
    }
}

fn rows_at_a_time(fan_in: usize) -> usize {
    (1 << 14) / fan_in + 1
}
