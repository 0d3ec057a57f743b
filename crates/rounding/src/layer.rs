//! From a layer's rows to its codes, clips and biases.

use clipscope_quant::{Cpu, Grid, Method};
use faer::{Accum, Mat, Par, linalg::matmul::matmul};

use crate::{
    Host, Nudge,
    cholesky::{Factor, rows_of},
    moments::{Input, Moments, moments},
    sweep::{Rounded, sweep},
};

/// The most inputs that are solved together. Their covariances take 170 MB, and a ResNet's widest layer has as many.
const WIDEST_BLOCK: usize = 4608;

/// The least damping, as a share of the mean variance.
const LEAST_DAMPING: f64 = 0.01;

/// Passing errors on widens the weights' spread, so a clip near OCTAV's may do better than OCTAV's own.
const OCTAV_FACTORS: [f32; 4] = [1.0, 0.85, 1.2, 1.45];

/// This many output channels are one piece of work.
const CHANNELS: usize = 64;

/// Output channels that read the same inputs, and what they saw on some rows.
pub struct Problem<'a> {
    /// The float weights, channel by channel.
    pub weights: &'a [f32],
    pub rows: usize,
    /// Each input's code on every row, less `offset`.
    pub inputs: &'a [i8],
    pub offset: i32,
    /// For each channel, on every row: what it should give, less what its float weights make of those codes.
    pub errors: Vec<f32>,
}

/// How the weights' clips are chosen.
#[derive(Clone, Copy)]
pub struct Clipping<'a> {
    pub grid: Grid,
    pub method: Method,
    /// For each channel, the clip that it must have, if any.
    pub given: &'a [Option<f32>],
}

/// One output channel's result.
#[derive(Clone, Debug, PartialEq)]
pub struct Compensated {
    pub clip: f32,
    pub codes: Vec<i8>,
    /// The mean error that is left, which the bias takes up. It is in the unit of [`Problem::errors`].
    pub mean_error: f64,
    /// The share of nearest rounding's error that is expected to be left, at any width.
    pub share_left: f64,
    /// The first weights to be rounded, in that order.
    pub nudges: Vec<Nudge>,
}

/// Rounds every channel. This gives `None` if the numbers are too large for f32.
///
/// A wider layer than one block is solved block after block, each making up for what the others have left.
pub async fn compensate<H: Host>(
    host: &mut H,
    mut problem: Problem<'_>,
    clipping: Clipping<'_>,
) -> Result<Option<Vec<Compensated>>, H::Error> {
    let (cpu, rows) = (host.cpu(), problem.rows);
    let mut inputs: Vec<Input> =
        problem.inputs.chunks(rows).enumerate().map(|(index, bytes)| Input::new(index, bytes)).collect();
    // The sweep starts from the end, so the inputs that matter most are rounded while most others can still help.
    inputs.sort_by(|a, b| a.variance.total_cmp(&b.variance).then(b.index.cmp(&a.index)));
    let width = inputs.len();
    // The second term keeps a wide layer from fitting few rows.
    let share = LEAST_DAMPING + width as f64 / rows as f64;
    let damping = share * (inputs.iter().map(|input| input.variance).sum::<f64>() / width as f64).max(1e-6);
    let variances: f64 = inputs.iter().map(|input| input.variance + damping).sum();

    let blank = |errors: &[f32]| {
        let mean_error = errors.iter().copied().map(f64::from).sum::<f64>() / rows as f64;
        Compensated { clip: 0.0, codes: vec![0; width], mean_error, share_left: 0.0, nudges: Vec::new() }
    };
    let mut channels: Vec<Compensated> = problem.errors.chunks(rows).map(blank).collect();
    let mut given = clipping.given.to_vec();
    if width > WIDEST_BLOCK {
        // All blocks share a channel's clip, so it comes from the weights as they are.
        let clips = cpu.clips(problem.weights, given.len(), clipping.grid, clipping.method);
        given.iter_mut().zip(clips).for_each(|(given, clip)| *given = given.or(Some(clip)));
    }
    let mut blocks = inputs.rchunks(width.div_ceil(width.div_ceil(WIDEST_BLOCK))).peekable();
    while let Some(block) = blocks.next() {
        let weights: Vec<f32> = problem
            .weights
            .chunks(width)
            .flat_map(|row| block.iter().map(|input| row[input.index]))
            .collect();
        let clipping = Clipping { given: &given, ..clipping };
        let moments = moments(host, block, &problem.errors).await?;
        let Some((rounded, pivots)) = round_block(host, moments, damping, &weights, clipping).await? else {
            return Ok(None);
        };
        let mut changes = weights;
        for ((channel, rounded), changes) in
            channels.iter_mut().zip(rounded).zip(changes.chunks_mut(block.len()))
        {
            channel.share_left += pivots / variances;
            let step = clipping.grid.step(rounded.clip);
            for ((input, &code), change) in block.iter().zip(&rounded.codes).zip(changes) {
                (channel.codes[input.index], *change) = (code, f32::from(code) * step - *change);
                channel.mean_error -= f64::from(*change) * (input.mean() + f64::from(problem.offset));
            }
            if channel.nudges.is_empty() {
                let placed = |nudge: &Nudge| Nudge { input: block[nudge.input].index, ..*nudge };
                (channel.clip, channel.nudges) = (rounded.clip, rounded.nudges.iter().map(placed).collect());
            }
        }
        if blocks.peek().is_some() {
            take_off(host, &mut problem.errors, block, &changes).await?;
        }
    }
    Ok(channels.iter().all(|channel| channel.mean_error.is_finite()).then_some(channels))
}

/// Also returns the sum of the squared pivots, which are what is left of the inputs' variances as each one's turn comes.
async fn round_block<H: Host>(
    host: &mut H,
    Moments { mut covariance, pull }: Moments,
    damping: f64,
    weights: &[f32],
    clipping: Clipping<'_>,
) -> Result<Option<(Vec<Rounded>, f64)>, H::Error> {
    let (cpu, width) = (host.cpu(), weights.len() / clipping.given.len());
    covariance.iter_mut().step_by(width + 1).for_each(|variance| *variance += damping);
    let Some(factor) = Factor::of(host, covariance, width).await? else { return Ok(None) };
    let round = |firsts: &[usize]| {
        let channels = firsts[0]..clipping.given.len().min(firsts[0] + CHANNELS);
        let values = channels.start * width..channels.end * width;
        let mut aims = pull[values.clone()].to_vec();
        factor.solve(&mut aims);
        aims.iter_mut().zip(&weights[values]).for_each(|(aim, weight)| *aim += f64::from(*weight));
        let clipping = Clipping { given: &clipping.given[channels], ..clipping };
        aims.iter().all(|aim| (*aim as f32).is_finite()).then(|| best_clips(cpu, &factor, &aims, clipping))
    };
    let (firsts, mut all) = (Vec::from_iter((0..clipping.given.len()).step_by(CHANNELS)), Vec::new());
    for firsts in firsts.chunks(2 * cpu.threads()) {
        if firsts[0] > 0 {
            host.check_in().await?;
        }
        all.extend(cpu.map_chunks(firsts, 1, round));
    }
    let pivots = (0..width).map(|nth| factor.row(nth)[nth].powi(2)).sum();
    Ok(all.into_iter().collect::<Option<Vec<_>>>().map(|all| (all.into_iter().flatten().collect(), pivots)))
}

/// Every try sweeps all channels, so a channel's codes depend on its own clip alone, and given clips repeat them.
fn best_clips(
    cpu: Cpu,
    factor: &Factor,
    aims: &[f64],
    Clipping { grid, method, given }: Clipping,
) -> Vec<Rounded> {
    let found: Vec<f32> = aims
        .chunks(factor.width())
        .map(|aims| cpu.clip(&Vec::from_iter(aims.iter().map(|&aim| aim as f32)), grid, method))
        .collect();
    let tries = if method == Method::Octav && given.contains(&None) { &OCTAV_FACTORS[..] } else { &[1.0] };
    let tried = tries.iter().map(|times| {
        let clips =
            given.iter().zip(&found).map(|(given, found)| given.unwrap_or((found * times).min(f32::MAX)));
        sweep(factor, aims, &Vec::from_iter(clips), grid)
    });
    let better = |(best, next): (Rounded, Rounded)| if next.error < best.error { next } else { best };
    tried.reduce(|best, next| best.into_iter().zip(next).map(better).collect()).unwrap_or_default()
}

/// Takes what a block's changed weights add to each channel off that channel's errors.
async fn take_off<H: Host>(
    host: &mut H,
    errors: &mut [f32],
    block: &[Input<'_>],
    changes: &[f32],
) -> Result<(), H::Error> {
    const INPUTS: usize = 256;
    let (rows, width) = (block[0].bytes.len(), block.len());
    let mut added = vec![0.0; errors.len()];
    for (inputs, start) in block.chunks(INPUTS).zip((0..).step_by(INPUTS)) {
        host.check_in().await?;
        let change = |channel: usize, nth: usize| f64::from(changes[channel * width + start + nth]);
        let centred = |row: usize, nth: usize| f64::from(inputs[nth].bytes[row]) - inputs[nth].mean();
        let (changes, codes) = (
            Mat::from_fn(changes.len() / width, inputs.len(), change),
            Mat::from_fn(rows, inputs.len(), centred),
        );
        matmul(rows_of(&mut added, rows), Accum::Add, changes, codes.transpose(), 1.0, Par::Seq);
    }
    errors.iter_mut().zip(added).for_each(|(error, added)| *error -= added as f32);
    Ok(())
}
