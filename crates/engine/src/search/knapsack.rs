//! The widths whose costs add up to least, for each size.

use clipscope_quant::Bits;

/// Keeps the memory bounded in deep networks.
const MOST_PARTIAL_CHOICES: usize = 2048;

/// Widths for some layers. A layer left in float has none.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Choice {
    pub(crate) bits: Vec<Option<Bits>>,
    pub(crate) bytes: usize,
    pub(crate) cost: f64,
}

impl Choice {
    /// For one layer, each of whose weights takes `stored` bits, or else is an f32.
    pub(super) fn new(bits: Option<Bits>, weights: usize, stored: Option<Bits>, cost: f64) -> Self {
        let bytes = (weights as u64 * u64::from(stored.map_or(32, Bits::get))).div_ceil(8) as usize;
        Self { bits: vec![bits], bytes, cost }
    }
}

/// The ways to take one option of each layer within the budget that no smaller one beats, the smallest first.
pub(crate) fn frontier(options: &[Vec<Choice>], budget: usize) -> Vec<Choice> {
    let mut frontier = vec![Choice::default()];
    for layer in options {
        let pairs = frontier.iter().flat_map(|so_far| layer.iter().rev().map(move |next| (so_far, next)));
        let totals =
            pairs.map(|(so_far, next)| (so_far.bytes + next.bytes, so_far.cost + next.cost, [so_far, next]));
        let mut longer = Vec::from_iter(totals.filter(|it| it.0 <= budget));
        longer.sort_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
        longer.dedup_by(|larger, kept| larger.1 >= kept.1);
        let (last, stride) = (longer.len().saturating_sub(1), longer.len().div_ceil(MOST_PARTIAL_CHOICES));
        let kept = longer.into_iter().enumerate().filter(|(nth, _)| nth % stride == 0 || *nth == last);
        frontier = kept
            .map(|(_, (bytes, cost, [a, b]))| Choice { bits: [&a.bits[..], &b.bits].concat(), bytes, cost })
            .collect();
    }
    frontier
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_knapsack_finds_what_trying_everything_finds() {
        let layer = |weights: usize, fragility: f64| {
            let option = |bits: Bits| Choice {
                bits: vec![Some(bits)],
                bytes: weights * usize::from(bits.get()),
                cost: fragility / 4f64.powi(bits.get().into()),
            };
            Bits::ALL.map(option).to_vec()
        };
        let options = [layer(3, 50.0), layer(40, 1.0), layer(11, 7.0)];
        for budget in (108..440).step_by(13) {
            let all = (0..343)
                .map(|pick| [&options[0][pick % 7], &options[1][pick / 7 % 7], &options[2][pick / 49]]);
            let within = all.filter(|picks| picks.iter().map(|pick| pick.bytes).sum::<usize>() <= budget);
            let least = within.map(|picks| picks.iter().map(|pick| pick.cost).sum()).fold(f64::MAX, f64::min);
            assert_eq!(frontier(&options, budget).last().unwrap().cost, least, "within {budget}");
        }
        assert_eq!(frontier(&options, 107), []);
    }
}
