//! Batch norm remembers what its inputs were like in training, so it can tell whether a graph is the one that
//! was trained.

use clipscope_quant::Cpu;

use crate::{CpuProgram, Graph, NodeId, Op, Program};

/// A form whose misfit is this many times another's, on 8 or more real images, is decisively wrong.
pub const DECISIVE_MISFIT: f64 = 2.5;

/// With fewer batch norms than this, a wrong normalization can make the wrong graph fit best.
const FEWEST_NORMS: usize = 8;
/// The sum of squared steps that a few images leave even in the right graph, and the least for each step.
const NOISE: [f64; 2] = [0.08, 0.003];
/// Images of another kind or scale put every graph far off, and all of those must come out alike. So a graph can
/// only win by fitting well.
const FAR_OFF: f64 = 12.0;
/// No images do this much, but a wrong epsilon does. It counts as three times [`FAR_OFF`].
const BROKEN: f64 = 1200.0;

/// A batch norm, and the sums of its inputs in each channel.
struct Watched<'a> {
    input: NodeId,
    mean: &'a [f32],
    variance: &'a [f32],
    count: usize,
    /// The sums of the distances from the mean, and of their squares.
    sums: Vec<[f64; 2]>,
}

impl Graph {
    /// How far the inputs of its batch norms, on these samples, are from their running statistics. The input has
    /// channels innermost.
    ///
    /// Images with more or less contrast move the variances of all layers together, while a wrong operation moves
    /// them where it is. So this measures the steps from each batch norm to the next, and is 1 if there are none.
    ///
    /// This gives `None` with too few batch norms whose statistics were trained, or if the graph cannot run on this
    /// input.
    pub fn statistics_misfit(&self, input: &[f32]) -> Option<f64> {
        let mut norms: Vec<Watched> =
            self.nodes.iter().filter_map(|it| self.watch(&it.op, &it.inputs)).collect();
        if norms.len() < FEWEST_NORMS {
            return None;
        }
        // An output is not folded away.
        let mut open = self.clone();
        open.outputs = norms.iter().map(|norm| (String::new(), norm.input)).collect();
        let folded = open.fold_traced().ok()?;
        if input.is_empty() || !input.len().is_multiple_of(folded.network.sample_size()) {
            return None;
        }
        let program = Program::float(&folded.network);
        let (slots, program) = (program.outputs().to_vec(), CpuProgram::new(program, Cpu::Simd));
        for sample in input.chunks(folded.network.sample_size()) {
            for (norm, values) in norms.iter_mut().zip(program.run(sample, &slots)) {
                norm.add(values.floats());
            }
        }
        let excesses: Vec<f64> = norms.iter().map(Watched::excess).collect();
        let steps: f64 = excesses.windows(2).map(|pair| (pair[1] - pair[0]).powi(2)).sum();
        let noise = NOISE[0].max(NOISE[1] * (norms.len() - 1) as f64);
        // This also turns the NaN of an overflow into a number.
        let misfit = (1.0 + steps / noise).min(BROKEN);
        Some(misfit.min(FAR_OFF).max(3.0 * FAR_OFF * misfit / BROKEN))
    }

    fn watch(&self, op: &Op, inputs: &[NodeId]) -> Option<Watched<'_>> {
        let Op::BatchNorm { mean, variance, .. } = op else { return None };
        let (mean, variance) = (self.parameter(mean).ok()?.values(), self.parameter(variance).ok()?.values());
        let is_trained = variance.iter().any(|&variance| variance != 1.0);
        let sums = vec![[0.0; 2]; mean.len()];
        is_trained.then_some(Watched { input: *inputs.first()?, mean, variance, count: 0, sums })
    }
}

impl Watched<'_> {
    fn add(&mut self, values: &[f32]) {
        for pixel in values.chunks(self.mean.len()) {
            self.count += 1;
            for ((sums, &value), &mean) in self.sums.iter_mut().zip(pixel).zip(self.mean) {
                let distance = f64::from(value) - f64::from(mean);
                *sums = [sums[0] + distance, sums[1] + distance * distance];
            }
        }
    }

    /// The logarithm of how much more its inputs vary than they did in training, in the median channel.
    fn excess(&self) -> f64 {
        // Dead channels have no variance to compare.
        const SLACK: f64 = 1e-5;
        let of_channel = |(sums, &stored): (&[f64; 2], &f32)| {
            let [shift, square] = sums.map(|sum| sum / self.count as f64);
            (square - shift * shift + SLACK) / (f64::from(stored) + SLACK)
        };
        let mut ratios: Vec<f64> = self.sums.iter().zip(self.variance).map(of_channel).collect();
        ratios.sort_by(f64::total_cmp);
        libm::log(ratios[ratios.len() / 2])
    }
}
