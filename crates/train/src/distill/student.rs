//! What is learned of a plan: each weight's place among its codes, each channel's step and bias, and the narrow
//! activations' steps. Each is learned in a unit of its own, so that one rate suits every model.

use std::collections::BTreeMap;

use clipscope_model::{Layer, Network, NodePlan, Plan, Quantizer};
use clipscope_quant::{Bits, Levels};
use rayon::prelude::*;

use super::moments::Moments;
use crate::net::Slope;

const BETAS: [f32; 2] = [0.9, 0.99];
/// A step or a bias moves a whole channel, so it gets this share of a weight's rate.
const SLOWER: f32 = 0.25;
/// A weight at the border of two codes would change sides until the end. So it is pulled to its code by this share of its rate,
/// times the square of the run's progress (Nagel et al., 2022).
const DAMPING: f32 = 0.3;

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
    /// For each group of channels, the mean of what each weight multiplies. The bias makes up for what a weight's change does
    /// to its channel's mean, which would otherwise outweigh all else that it does.
    centres: Vec<Vec<f32>>,
}

struct Channel {
    step: f32,
    /// A channel of zeros, or one whose step had to be widened, keeps its codes.
    is_fixed: bool,
    bias: f32,
    /// What the weights added to the channel's mean at the start.
    mean: f32,
    /// What is added to the bias, in units of the channel's deviation.
    shift: Figure,
    deviation: f32,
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
    pub(super) fn new(network: &Network, start: &Plan, moments: &BTreeMap<usize, Moments>) -> Self {
        let network = start.network(network).clone();
        let layers = network
            .layers()
            .map(|(node, layer)| (node, Rounded::new(layer, &start.nodes[node], &moments[&node])))
            .collect();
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
        [weights, layer.biases(self.levels(node, 0))]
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

    /// A 4-bit weight moves by at most about `rate` steps. `progress` rises from 0 to 1 in a run.
    pub(super) fn descend(&mut self, slopes: Vec<Slope>, rate: f32, progress: f32) {
        self.steps += 1;
        let [mean, square] = BETAS.map(|beta| 1.0 - beta.powi(self.steps));
        let (rate, mut of_stretches) = (rate * square.sqrt() / mean, BTreeMap::new());
        for slope in slopes {
            match slope {
                Slope::Layer { node, weights, bias } => self
                    .layers
                    .get_mut(&node)
                    .expect("every layer is here")
                    .descend(&weights, &bias, rate, progress),
                Slope::Step { node, operand, slope } => {
                    *of_stretches.entry(self.network.nodes()[node].inputs[operand]).or_insert(0.0) += slope
                }
            }
        }
        for (source, slope) in of_stretches {
            self.stretches.entry(source).or_default().descend(slope, Rate(rate * SLOWER));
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
            placed.bias_shift = own
                .biases(self.levels(node, 0))
                .iter()
                .zip(&layer.bias)
                .map(|(own, bias)| own - bias)
                .collect();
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
    fn new(layer: &Layer, placed: &NodePlan, moments: &Moments) -> Self {
        let (quantizer, rounded) =
            placed.weights.as_ref().zip(placed.codes()).expect("every layer is rounded");
        let (fan_in, taps) = (layer.conv.fan_in(), layer.conv.window.taps());
        let channel = |channel: usize| Channel {
            step: rounded.steps[channel] as f32,
            mean: 0.0,
            is_fixed: quantizer.clips[channel % quantizer.rows] == 0.0 || rounded.widened.contains(&channel),
            bias: (f64::from(rounded.bias[channel])
                * rounded.steps[channel]
                * f64::from(placed.inputs[0].levels().step)) as f32,
            shift: Figure::default(),
            deviation: moments.deviations[channel],
        };
        let channels = Vec::from_iter((0..layer.conv.output.channels).map(channel));
        // A weight starts on the side of its code where the float one is, and so is the first to move that way.
        let place = |(nth, (&code, weight)): (usize, (&i8, &f32))| {
            let side = (weight / channels[nth / fan_in].step - f32::from(code)).clamp(-0.5, 0.5);
            Figure {
                value: f32::from(code) + 0.5 * if side.is_nan() { 0.0 } else { side },
                ..Figure::default()
            }
        };
        let centres =
            |means: &[f32]| means.iter().flat_map(|&mean| std::iter::repeat_n(mean, taps)).collect();
        let mut own = Self {
            centres: moments.means.chunks(fan_in / taps).map(centres).collect(),
            places: rounded.codes.iter().zip(layer.weights.values()).enumerate().map(place).collect(),
            channels,
            stretches: vec![Figure::default(); quantizer.rows],
            ends: [quantizer.grid.lowest() as f32 - 0.49, quantizer.grid.highest() as f32 + 0.49],
        };
        (0..own.channels.len()).for_each(|channel| own.channels[channel].mean = own.mean(channel));
        own
    }

    /// What a channel's weights add to its mean.
    fn mean(&self, channel: usize) -> f32 {
        let centres = &self.centres[channel * self.centres.len() / self.channels.len()];
        let places = &self.places[channel * centres.len()..];
        self.step(channel)
            * places.iter().zip(centres).map(|(place, centre)| place.code() * centre).sum::<f32>()
    }

    /// They are whole steps of the sums, as in the integer model. With few bits such a step is large.
    fn biases(&self, input: Levels) -> Vec<f32> {
        let bias = |(nth, it): (usize, &Channel)| {
            let bias = it.bias + (it.mean - self.mean(nth)) + it.shift.value * it.deviation;
            let unit = self.step(nth) * input.step;
            Some((bias / unit).round() * unit).filter(|rounded| rounded.is_finite()).unwrap_or(bias)
        };
        let channels = self.channels.par_iter().enumerate();
        channels.with_min_len(rows_at_a_time(self.centres[0].len())).map(bias).collect()
    }

    fn step(&self, channel: usize) -> f32 {
        self.channels[channel].step * self.stretches[channel % self.stretches.len()].value.exp()
    }

    fn descend(&mut self, of_weights: &[f32], of_bias: &[f32], rate: f32, progress: f32) {
        let (fan_in, [lowest, highest]) = (self.places.len() / self.channels.len(), self.ends);
        // Finer codes need more of them to move, but have less to gain.
        let own = Rate(rate * (highest / 7.49).sqrt());
        let pull = own.0 * DAMPING * progress * progress;
        let rows = self.places.par_chunks_mut(fan_in).zip(of_weights.par_chunks(fan_in)).enumerate();
        let of_row = |(nth, (places, gradients)): (usize, (&mut [Figure], &[f32]))| {
            let (channel, centres) =
                (&self.channels[nth], &self.centres[nth * self.centres.len() / self.channels.len()]);
            if channel.is_fixed {
                return 0.0;
            }
            let gradients =
                || gradients.iter().zip(centres).map(|(gradient, centre)| gradient - centre * of_bias[nth]);
            let along: f32 =
                places.iter().zip(gradients()).map(|(place, gradient)| place.code() * gradient).sum();
            for (place, gradient) in places.iter_mut().zip(gradients()) {
                place.descend(gradient * channel.step, own);
                place.value = place.value.max(lowest).min(highest);
                place.value += pull * (place.code() - place.value);
            }
            along * channel.step
        };
        let of_steps: Vec<f32> = rows.with_min_len(rows_at_a_time(fan_in)).map(of_row).collect();
        let of_stretches =
            of_steps.chunks(of_steps.len() / self.stretches.len()).map(|shared| shared.iter().sum());
        let stretching = Rate(rate * SLOWER);
        self.stretches
            .iter_mut()
            .zip(of_stretches)
            .for_each(|(stretch, slope)| stretch.descend(slope, stretching));
        let shifting = Rate(rate * SLOWER);
        self.channels
            .iter_mut()
            .zip(of_bias)
            .for_each(|(it, slope)| it.shift.descend(slope * it.deviation, shifting));
    }
}

fn rows_at_a_time(fan_in: usize) -> usize {
    (1 << 14) / fan_in + 1
}
