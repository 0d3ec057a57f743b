//! A tensor's histogram and error curve, ready to draw.

use clipscope_experiment::{Choice, CurvePoint, Distribution, Explanation};
use clipscope_model::Quantizer;
use clipscope_quant::{BinnedValues, Grid, Histogram, Method};

/// Both numbers of bins divide 256, so that 8-bit pixels fill the bins evenly.
pub(crate) const FEW_BINS: usize = 64;
pub(crate) const MANY_BINS: usize = 128;

pub(crate) fn distribution(values: &BinnedValues, bins: usize) -> Distribution {
    distribution_within(values, bins, values.max())
}

fn distribution_within(values: &BinnedValues, bins: usize, reach: f32) -> Distribution {
    let high = if reach > 0.0 { reach.into() } else { 1.0 };
    distribution_between(values, bins, if values.has_negatives() { -high } else { 0.0 }, high)
}

fn distribution_between(values: &BinnedValues, bins: usize, low: f64, high: f64) -> Distribution {
    let (counts, zeros) = (values.linear_counts(low..=high, bins), values.zeros());
    let outside = values.count() - zeros - counts.iter().sum::<u64>();
    Distribution { low, high, counts, zeros, outside, mean_square: values.mean_square() }
}

/// The usual methods, with these in place of the ones of their kind.
pub(crate) fn methods_with(chosen: impl IntoIterator<Item = Method>) -> Vec<Method> {
    let chosen: Vec<Method> = chosen.into_iter().collect();
    let mut methods = Vec::new();
    for usual in Method::USUAL {
        let same_kind = |method: &&Method| std::mem::discriminant(*method) == std::mem::discriminant(&usual);
        let before = methods.len();
        methods.extend(chosen.iter().filter(same_kind));
        if methods.len() == before {
            methods.push(usual);
        }
    }
    methods.dedup();
    methods
}

/// A clip, and the lower end that goes with it on levels with a zero point.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Ends {
    pub(crate) low: Option<f32>,
    pub(crate) clip: f32,
}

impl Ends {
    pub(crate) fn of(quantizer: &Quantizer, row: usize) -> Self {
        Self { low: quantizer.low, clip: quantizer.clips[row] }
    }

    pub(crate) fn chosen(values: &BinnedValues, grid: Grid, method: Method, has_zero_point: bool) -> Self {
        if has_zero_point { values.range(grid, method).into() } else { values.clip(grid, method).into() }
    }
}

impl From<f32> for Ends {
    fn from(clip: f32) -> Self {
        Self { low: None, clip }
    }
}

impl From<[f32; 2]> for Ends {
    fn from([low, clip]: [f32; 2]) -> Self {
        Self { low: Some(low), clip }
    }
}

/// The errors that these ends give.
pub(crate) fn at(values: &BinnedValues, grid: Grid, Ends { low, clip }: Ends) -> CurvePoint {
    let (clipped_share, measured, modelled) = match low.map(|low| [low, clip]) {
        Some(range) => (
            values.outside_share(range),
            values.measured_range_noise(grid, range),
            values.modelled_range_noise(grid, range),
        ),
        None => {
            (values.clipped_share(clip), values.measured_noise(grid, clip), values.modelled_noise(grid, clip))
        }
    };
    CurvePoint {
        clip,
        low,
        clipped_share,
        measured_rounding: measured.rounding,
        measured_clipping: measured.clipping,
        modelled_rounding: modelled.rounding,
        modelled_clipping: modelled.clipping,
    }
}

/// Each curve has a point at each choice and at `in_use`, so a slider over its points can reach them exactly. Either
/// all of those have a lower end, or none.
pub(crate) fn explanation(
    values: &BinnedValues,
    grid: Grid,
    choices: &[(Method, Ends)],
    in_use: Option<Ends>,
    first_guess: Option<f32>,
) -> Explanation {
    let (at, has_zero_point) =
        (|ends: Ends| at(values, grid, ends), choices.iter().any(|it| it.1.low.is_some()));
    let [widest, root] =
        [Method::Max, Method::Octav].map(|method| Ends::chosen(values, grid, method, has_zero_point));
    let (held, marked) = (in_use.unwrap_or(root), || choices.iter().map(|choice| choice.1).chain(in_use));
    let clips = magnitudes(widest.clip, marked().map(|ends| ends.clip));
    let lows = widest.low.map(|low| magnitudes(-low, marked().filter_map(|ends| Some(-ends.low?))));
    let iterates: Vec<Ends> = match has_zero_point {
        true => values.range_iterates(grid, first_guess).into_iter().map(Ends::from).collect(),
        false => values.octav_iterates(grid, first_guess).into_iter().map(Ends::from).collect(),
    };
    // Beside far outliers, all else would fall in a bin or two.
    let reach =
        |root: f32, max: f32| if root.abs() < max.abs() / 20.0 && root != 0.0 { 2.0 * root } else { max };
    let (bins, high) =
        (if values.count() < 5000 { FEW_BINS } else { MANY_BINS }, reach(root.clip, widest.clip));
    Explanation {
        grid,
        distribution: match root
            .low
            .zip(widest.low)
            .map(|(root, max)| reach(root, max))
            .filter(|&low| low < high)
        {
            Some(low) => distribution_between(values, bins, low.into(), high.into()),
            None => distribution_within(values, bins, high),
        },
        curve: clips.into_iter().map(|clip| at(Ends { clip, ..held })).collect(),
        low_curve: lows.into_iter().flatten().map(|low| at(Ends { low: Some(0.0 - low), ..held })).collect(),
        choices: choices
            .iter()
            .map(|&(method, ends)| Choice {
                method,
                clip: ends.clip,
                low: ends.low,
                mse: at(ends).measured(),
            })
            .collect(),
        iterates: iterates.into_iter().map(at).collect(),
    }
}

/// The places of a curve's points, in ascending order.
fn magnitudes(max: f32, marked: impl Iterator<Item = f32>) -> Vec<f32> {
    // Even steps, but finer ones near zero: outliers can put the best clip at a thousandth of the max.
    let shares = std::iter::successors(Some(1e-3f32), |share| Some(share + (share * 0.08).min(1.0 / 160.0)));
    let mut all: Vec<f32> =
        shares.take_while(|&share| share < 1.0).map(|share| share * max).chain(marked).collect();
    all.sort_by(f32::total_cmp);
    all.dedup();
    all
}

/// A tensor that has negative values, on levels with a zero point.
pub(crate) fn two_sided(values: &BinnedValues, grid: Grid, first_guess: Option<f32>) -> Option<Explanation> {
    let (grid, choice) =
        (Grid { signed: false, ..grid }, |method| (method, Ends::chosen(values, grid, method, true)));
    values
        .has_negatives()
        .then(|| explanation(values, grid, &[Method::Max, Method::Octav].map(choice), None, first_guess))
}

/// `values` come from a `Tensor`, so they are finite.
pub(crate) fn binned(values: &[f32]) -> BinnedValues {
    Histogram::of(values).binned().expect("a Tensor is finite")
}
