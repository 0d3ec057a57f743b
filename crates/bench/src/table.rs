//! The results, a row at a time.

use clipscope_experiment::words::{duration, number};

use crate::race::Turn;

#[derive(Clone, Copy)]
pub(crate) enum Target {
    /// So many times as fast as the other side.
    Faster(f64),
    /// At most so many times the other side's figure.
    Within(f64),
    None,
}

pub(crate) fn header() {
    println!("| Work | Ours | Against | Theirs | Ratio | Target |\n|---|---|---|---|---|---|");
}

pub(crate) fn times(work: &str, ours: &Turn, against: &str, theirs: &Turn, target: Target) {
    figures(work, against, [ours.seconds, theirs.seconds], duration, target);
}

/// For figures of which less is better.
pub(crate) fn figures(
    work: &str,
    against: &str,
    [ours, theirs]: [f64; 2],
    show: fn(f64) -> String,
    target: Target,
) {
    let verdict = |is_met: bool| if is_met { "met" } else { "**missed**" };
    let (ratio, target) = match target {
        Target::Faster(least) => (
            format!("{}× as fast", number(theirs / ours)),
            format!("{least}×, {}", verdict(theirs >= least * ours)),
        ),
        Target::Within(most) => (
            format!("{}× as much", number(ours / theirs)),
            format!("{most}×, {}", verdict(ours <= most * theirs)),
        ),
        Target::None => (format!("{}× as much", number(ours / theirs)), String::new()),
    };
    println!("| {work} | {} | {against} | {} | {ratio} | {target} |", show(ours), show(theirs));
}

pub(crate) fn bytes(figure: f64) -> String {
    clipscope_experiment::words::bytes(figure as usize)
}
