//! Compensated rounding, judged by the error that it leaves in a layer's output.

use clipscope_quant::{Bits, Cpu, Grid, GridKind, Method};
use clipscope_rounding::{Clipping, Compensated, Problem, Processor, compensate};
use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64;

/// Inputs that move together, as neighbouring pixels do, and errors that are partly their doing.
struct Layer {
    weights: Vec<f32>,
    inputs: Vec<i8>,
    errors: Vec<f32>,
    rows: usize,
}

const OFFSET: i32 = 100;

fn grid() -> Grid {
    Grid::signed(Bits::new(3).unwrap(), GridKind::Standard)
}

impl Layer {
    fn new(width: usize, outputs: usize, rows: usize) -> Self {
        let mut random = Pcg64::seed_from_u64(1);
        let mut normal = |len: usize| Vec::<f32>::from_iter((0..len).map(|_| random.sample(StandardNormal)));
        let (weights, shared, own) = (normal(outputs * width), normal(4 * rows), normal(width * rows));
        let input = |at: usize| (25.0 * shared[at / rows % 4 * rows + at % rows] + 8.0 * own[at]) as i8;
        let inputs: Vec<i8> = (0..width * rows).map(input).collect();
        let errors = (0..outputs * rows).map(|at| 3.0 + 0.5 * f32::from(inputs[at % rows])).collect();
        Self { weights, inputs, errors, rows }
    }

    fn round(&self, cpu: Cpu, given: &[Option<f32>]) -> Vec<Compensated> {
        let Self { weights, inputs, errors, rows } = self;
        let problem = Problem { weights, rows: *rows, inputs, offset: OFFSET, errors: errors.clone() };
        let clipping = Clipping { grid: grid(), method: Method::Octav, given };
        pollster::block_on(compensate(&mut Processor(cpu), problem, clipping)).unwrap().unwrap()
    }

    /// The mean and the variance of what a channel with these levels still lacks.
    fn left(&self, channel: usize, levels: &[f32]) -> [f64; 2] {
        let mut left: Vec<f64> =
            self.errors[channel * self.rows..][..self.rows].iter().map(|&it| it.into()).collect();
        let weights = &self.weights[channel * levels.len()..];
        for ((level, weight), codes) in levels.iter().zip(weights).zip(self.inputs.chunks(self.rows)) {
            let change = f64::from(level - weight);
            left.iter_mut()
                .zip(codes)
                .for_each(|(left, &code)| *left -= change * f64::from(i32::from(code) + OFFSET));
        }
        let mean = left.iter().sum::<f64>() / self.rows as f64;
        [mean, left.iter().map(|left| (left - mean).powi(2)).sum::<f64>() / self.rows as f64]
    }

    /// The variance that compensated rounding leaves, as a share of nearest rounding's. It checks the means too.
    fn share_of_nearest(&self) -> f64 {
        let (outputs, mut totals) = (self.errors.len() / self.rows, [0.0; 2]);
        let rounded = self.round(Cpu::Simd, &vec![None; outputs]);
        for (channel, (rounded, weights)) in
            rounded.iter().zip(self.weights.chunks(self.weights.len() / outputs)).enumerate()
        {
            let [step, nearest_step] =
                [rounded.clip, Cpu::Simd.clip(weights, grid(), Method::Octav)].map(|clip| grid().step(clip));
            let [mean, variance] =
                self.left(channel, &Vec::from_iter(rounded.codes.iter().map(|&code| f32::from(code) * step)));
            assert!(
                (mean - rounded.mean_error).abs() < 1e-3 * (1.0 + mean.abs()),
                "{mean} and {}",
                rounded.mean_error
            );
            let nearest =
                weights.iter().map(|&weight| grid().code(weight, nearest_step) as f32 * nearest_step);
            totals = [totals[0] + variance, totals[1] + self.left(channel, &Vec::from_iter(nearest))[1]];
        }
        totals[0] / totals[1]
    }
}

#[test]
fn it_leaves_far_less_error_than_nearest_rounding() {
    for (width, outputs) in [(12, 40), (70, 70), (600, 8)] {
        let share = Layer::new(width, outputs, 3000).share_of_nearest();
        assert!(share < 0.5, "{width} inputs: {share}");
    }
}

#[test]
fn a_layer_that_is_too_wide_is_solved_in_blocks() {
    let share = Layer::new(4700, 4, 120).share_of_nearest();
    assert!(share < 0.2, "{share}");
}

#[test]
fn its_own_clips_repeat_its_codes_on_any_number_of_threads() {
    let layer = Layer::new(400, 150, 500);
    let found = layer.round(Cpu::Simd, &[None; 150]);
    let clips: Vec<Option<f32>> = found.iter().map(|channel| Some(channel.clip)).collect();
    assert!(layer.round(Cpu::Scalar, &clips) == found);
}

#[test]
fn constant_inputs_and_a_single_row_give_the_nearest_codes() {
    for rows in [1, 50] {
        let mut layer = Layer::new(20, 3, rows);
        layer.inputs.fill(-7);
        layer.weights[..20].fill(0.0);
        for (rounded, weights) in layer.round(Cpu::Simd, &[None; 3]).iter().zip(layer.weights.chunks(20)) {
            let nearest = weights.iter().map(|&weight| grid().code(weight, grid().step(rounded.clip)) as i8);
            assert!(rounded.codes.iter().copied().eq(nearest) && rounded.mean_error.is_finite());
        }
    }
}
