//! A tensor's histogram and error curve, ready to draw.

use clipscope_experiment::{Choice, CurvePoint, Distribution, Explanation};
use clipscope_quant::{BinnedValues, Grid, Histogram, Method};

/// Both numbers of bins divide 256, so that 8-bit pixels fill the bins evenly.
pub(crate) const FEW_BINS: usize = 64;
pub(crate) const MANY_BINS: usize = 128;

pub(crate) fn distribution(values: &BinnedValues, bins: usize) -> Distribution {
    distribution_within(values, bins, values.max())
}

fn distribution_within(values: &BinnedValues, bins: usize, reach: f32) -> Distribution {
    let high = if reach > 0.0 { reach.into() } else { 1.0 };
    let low = if values.has_negatives() { -high } else { 0.0 };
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

/// The curve has a point at each choice and at `in_use`, so a slider over its points can reach them exactly.
pub(crate) fn explanation(
    values: &BinnedValues,
    grid: Grid,
    choices: &[(Method, f32)],
    in_use: Option<f32>,
    first_guess: Option<f32>,
) -> Explanation {
    let at = |clip: f32| {
        let (measured, modelled) = (values.measured_noise(grid, clip), values.modelled_noise(grid, clip));
        CurvePoint {
            clip,
            clipped_share: values.clipped_share(clip),
            measured_rounding: measured.rounding,
            measured_clipping: measured.clipping,
            modelled_rounding: modelled.rounding,
            modelled_clipping: modelled.clipping,
        }
    };
    // Even steps, but finer ones near zero: outliers can put the best clip at a thousandth of the max.
    let shares = std::iter::successors(Some(1e-3f32), |share| Some(share + (share * 0.08).min(1.0 / 160.0)));
    let mut clips: Vec<f32> =
        shares.take_while(|&share| share < 1.0).map(|share| share * values.max()).collect();
    clips.extend(choices.iter().map(|choice| choice.1).chain(in_use));
    clips.sort_by(f32::total_cmp);
    clips.dedup();
    // Beside far outliers, all else would fall in a bin or two.
    let root = values.clip(grid, Method::Octav);
    let reach = if root < values.max() / 20.0 { 2.0 * root } else { values.max() };
    Explanation {
        grid,
        distribution: distribution_within(
            values,
            if values.count() < 5000 { FEW_BINS } else { MANY_BINS },
            reach,
        ),
        curve: clips.into_iter().map(at).collect(),
        choices: choices
            .iter()
            .map(|&(method, clip)| Choice { method, clip, mse: at(clip).measured() })
            .collect(),
        iterates: values.octav_iterates(grid, first_guess).into_iter().map(at).collect(),
    }
}

/// `values` come from a `Tensor`, so they are finite.
pub(crate) fn binned(values: &[f32]) -> BinnedValues {
    Histogram::of(values).binned().expect("a Tensor is finite")
}
