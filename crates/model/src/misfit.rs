//! Batch norm remembers what its inputs were like in training, so it can tell whether a graph is the one that
//! was trained.

use clipscope_quant::Cpu;

use crate::{CpuProgram, Graph, NodeId, Op, Program, Values};

/// A form whose misfit is this many times another's, on 8 or more real images, is decisively wrong.
pub const DECISIVE_MISFIT: f64 = 2.0;

/// What a few images show even in the right graph. It is added, so that no ratio is one of noise.
const FLOOR: f64 = 0.01;

/// A batch norm, and the sums of its inputs in each channel.
struct Watched<'a> {
    input: NodeId,
    mean: &'a [f32],
    variance: &'a [f32],
    count: usize,
    /// Of the distances from the mean, and of their squares.
    sums: Vec<[f64; 2]>,
}

impl Graph {
    /// How far the inputs of its batch norms, on these samples, are from their running statistics. The input has
    /// channels innermost.
    ///
    /// `None` without a batch norm whose statistics were trained, or if the graph cannot run on this input.
    #[doc(hidden)]
    pub fn statistics_misfit(&self, input: &[f32]) -> Option<f64> {
        let mut norms: Vec<Watched> =
            self.nodes.iter().filter_map(|it| self.watch(&it.op, &it.inputs)).collect();
        if norms.is_empty() {
            return None;
        }
        // A value with a second reader is not folded away. The last reader keeps the output what it was.
        let mut open = self.clone();
        for (nth, value) in norms.iter().map(|norm| norm.input).chain([NodeId(self.nodes.len())]).enumerate()
        {
            open.push(format!("\0{nth}"), Op::Dropout { probability: 0.0 }, &[value]);
        }
        let folded = open.fold_traced().ok()?;
        if input.is_empty() || !input.len().is_multiple_of(self.input.size()) {
            return None;
        }
        let program = Program::float(&folded.network);
        let slots: Vec<_> = norms.iter().map(|norm| program.slot_of(folded.places[norm.input.0])).collect();
        let program = CpuProgram::new(program, Cpu::Simd);
        for sample in input.chunks(self.input.size()) {
            for (norm, values) in norms.iter_mut().zip(program.run(sample, &slots)) {
                let Values::Floats(values) = values else { return None };
                norm.add(&values);
            }
        }
        Some(FLOOR + norms.iter().map(Watched::misfit).sum::<f64>() / norms.len() as f64)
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

    /// The mean over its channels of the squared Hellinger distance between two normal distributions. That is at
    /// most 1, so no channel can decide alone, and two graphs that are both far off come out alike.
    fn misfit(&self) -> f64 {
        // Dead channels have no variance to compare.
        const SLACK: f64 = 1e-5;
        let of_channel = |(sums, &stored): (&[f64; 2], &f32)| {
            let [shift, square] = sums.map(|sum| sum / self.count as f64);
            let (found, stored) =
                ((square - shift * shift).max(0.0) + SLACK, f64::from(stored).max(0.0) + SLACK);
            let overlap = (2.0 * (found * stored).sqrt() / (found + stored)).sqrt()
                * libm::exp(-shift * shift / (4.0 * (found + stored)));
            if overlap.is_finite() { 1.0 - overlap } else { 1.0 }
        };
        self.sums.iter().zip(self.variance).map(of_channel).sum::<f64>() / self.sums.len() as f64
    }
}
