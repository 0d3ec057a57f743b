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

/// For a lead in decibels, which should be at least `least`.
pub(crate) fn lead(work: &str, against: &str, [ours, theirs]: [String; 2], lead: f64, least: f64) {
    println!(
        "| {work} | {ours} | {against} | {theirs} | {lead:+.1} dB | {least:+} dB, {} |",
        verdict(lead >= least)
    );
}

/// For the geometric mean of some speeds, each as a multiple of the other side's.
pub(crate) fn mean(work: &str, against: &str, ratios: &[f64], least: f64) {
    let mean = ratios.iter().product::<f64>().powf((ratios.len() as f64).recip());
    println!("| {work} | | {against} | | {}× as fast | {least}×, {} |", number(mean), verdict(mean >= least));
}

/// For a figure with nothing to compare.
pub(crate) fn alone(work: &str, figure: &str) {
    println!("| {work} | {figure} | | | | |");
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "**missed**" }
}

pub(crate) fn bytes(figure: f64) -> String {
    clipscope_experiment::words::bytes(figure as usize)
}
