//! What the Experiments view shows of training runs.

use clipscope_experiment::{Group, Operand, Spread, Status, TrainReport, words::*};
use clipscope_model::{Note, listed};
use clipscope_quant::{Estimators, Method};

use super::{Focus, Offered, Recorded, distinct};
use crate::{
    chart::Chart,
    figures::training::{self, Series},
    rows::Rows,
};

const MOST_DIFFERENCES: usize = 4;

/// The results of every run that has the same task as the model in view.
#[derive(Clone, Debug, PartialEq)]
pub struct Results {
    pub models: Offered,
    pub is_of_questions: bool,
    pub table: Rows,
    /// This charts the model in view by width, if it answers questions.
    pub by_width: Option<Chart>,
}

/// The charts are of one model at one width, beside that model in full precision.
#[derive(Clone, Debug, PartialEq)]
pub struct Training {
    pub widths: Offered,
    pub layers: Offered,
    /// This is absent for a single epoch of fine-tuning, which would be one dot.
    pub accuracy: Option<Chart>,
    pub loss: Chart,
    /// These chart the clips of the weights and of the input. They are absent if every run is in full
    /// precision.
    pub clips: Option<[Chart; 2]>,
    pub gradient_variance: Chart,
    /// The setting that the others are divided by, and the ratios.
    pub variance_ratio: Option<(String, Chart)>,
    pub zero_gradients: Chart,
    /// This is a recorded step of the first setting with several workers.
    pub step: Option<Recorded>,
}

impl Training {
    pub(super) fn new(
        shown: &[&Group],
        widths: Offered,
        measure: &'static str,
        is_of_questions: bool,
        focus: &Focus,
    ) -> Self {
        let runs = || shown.iter().flat_map(|group| group.runs.iter().copied());
        let layers =
            Offered::new(shown[0].first().layer_names.iter().cloned(), &focus.layer, |count| count / 2)
                .unwrap_or_default();
        let (series, layer) = (Series::all(shown), layers.chosen.as_str());
        let (gradient_variance, ratio) = training::gradient_variance(&series, &layers.names, focus.moment);
        Self {
            accuracy: (!is_of_questions || runs().any(|run| run.recipe.epochs > 1))
                .then(|| training::accuracy(&series, measure)),
            loss: training::loss(&series, is_of_questions),
            clips: (!widths.names.is_empty()).then(|| {
                [Operand::Weights, Operand::Input].map(|operand| training::clips(&series, layer, operand))
            }),
            gradient_variance,
            variance_ratio: training::reference(&series).map(|reference| reference.name.clone()).zip(ratio),
            zero_gradients: training::zero_gradients(&series, layer),
            step: runs().find_map(|run| run.parallel.as_ref()?.timeline.as_ref()).map(Recorded::new),
            widths,
            layers,
        }
    }
}

/// `is_alone` says that the group has the only run in view.
pub(super) fn notes(group: &Group, is_alone: bool) -> Vec<Note> {
    let of_run = |run: &&TrainReport| {
        let seed = format!("seed {} of “{}”", run.seed, group.label());
        let repeats = || group.repeats.iter().filter(|repeat| repeat.seed == run.seed);
        let repeated = repeats().next().map(|_| {
            let has_diverged = repeats().any(|repeat| repeat.status == Status::Diverged);
            Note::info(format!(
                "{seed} was run {} times, and counts once: as the run on {}, which got as far as any{}",
                1 + repeats().count(),
                run.device,
                if has_diverged { ". Another of them diverged" } else { "" }
            ))
        });
        let own: Vec<Note> = match run.status {
            // Its own note is advice to whoever ran it, and does not say which run it is.
            Status::Diverged if !is_alone => {
                vec![Note::info(format!(
                    "{seed} diverged after {}, and counts in no mean",
                    plural(run.steps, "step")
                ))]
            }
            _ => run.notes.iter().filter(|note| is_alone || note.is_warning()).cloned().collect(),
        };
        own.into_iter().chain(repeated)
    };
    group.runs.iter().flat_map(of_run).collect()
}

pub(super) fn provenance(run: &TrainReport) -> String {
    let (data, machine) = (&run.data, &run.machine);
    let devices = match &run.parallel {
        Some(parallel) => format!("with {}", parallel.cluster),
        None => {
            format!("on {}, in a machine with {} cores of {}", run.device, machine.cores, machine.processor)
        }
    };
    format!("{}: {}; {}. Run {devices}.", data.name, samples(run), recipe(run))
}

/// Compares OCTAV with max-scaling, where just one pair of them is alike in all else. If none is, it says
/// what differs.
fn comparison(groups: &[&Group]) -> Option<String> {
    let usual = |method: Method| {
        let is_usual = move |group: &&Group| {
            group.first().quantization.as_ref().is_some_and(|qat| {
                (qat.settings.method, qat.estimator, qat.is_static) == (method, Estimators::Mph, false)
            })
        };
        groups.iter().copied().filter(is_usual)
    };
    let pairs = || usual(Method::Octav).flat_map(|octav| usual(Method::Max).map(move |max| (octav, max)));
    match pairs().filter(|(octav, max)| octav.differences(max).is_empty()).collect::<Vec<_>>()[..] {
        [] => Some(format!(
            "At {}, OCTAV and max-scaling cannot be compared: their runs also differ in {}.",
            pairs().next()?.0.bits(),
            listed(distinct(pairs().flat_map(|(octav, max)| octav.differences(max))), MOST_DIFFERENCES)
        )),
        [(octav, max)] => Some(verdict(octav, octav.figure()?, max.figure()?)),
        _ => None,
    }
}

/// `group` is either of the two, which are alike but for their method.
fn verdict(group: &Group, octav: Spread, max: Spread) -> String {
    let variant = if group.variant.is_empty() { String::new() } else { format!(" ({})", group.variant) };
    let (setting, run) = (group.bits() + &variant, group.first());
    if run.is_of_questions() {
        let how = if run.recipe.epochs == 0 { "Rounded to" } else { "Fine-tuned at" };
        let [octav, max] = [octav, max].map(|f1| 100.0 * f1.mean);
        return format!("{how} {setting}, it scores {octav:.1} F1 with OCTAV and {max:.1} with max-scaling.");
    }
    let has_seeds = octav.deviation.is_some() && max.deviation.is_some();
    match 100.0 * (octav.mean - max.mean) {
        _ if has_seeds && octav.least <= max.most && max.least <= octav.most => {
            format!("Trained at {setting}, OCTAV and max-scaling differ by less than their seeds do.")
        }
        gap => format!(
            "Trained at {setting}, OCTAV ends {:.2} points {} max-scaling{}.",
            gap.abs(),
            if gap < 0.0 { "below" } else { "above" },
            if has_seeds { "" } else { ", with one seed" }
        ),
    }
}

/// Compares OCTAV with max-scaling if both are there, and otherwise names the best. `groups` is not empty.
pub(super) fn headline(groups: &[&Group]) -> String {
    if let Some(comparison) = comparison(groups) {
        return comparison;
    }
    let finished = groups.iter().filter_map(|group| Some((group, group.figure()?.mean)));
    let across_workers = groups.iter().any(|group| group.first().parallel.is_some());
    let spread = Spread::of(finished.clone().map(|finished| finished.1))
        .filter(|it| across_workers && it.deviation.is_some());
    if let Some(Spread { least, most, .. }) = spread {
        return format!("Across these settings, accuracy runs from {} to {}.", percent(least), percent(most));
    }
    match (finished.max_by(|a, b| a.1.total_cmp(&b.1)), groups[0].first()) {
        (Some((only, f1)), run)
            if run.is_of_questions()
                && groups.len() == 1
                && let [first, .., last] = &run.probes[..] =>
        {
            let [first, last] = [first, last].map(|probe| probe.train_loss.map_or("–".into(), number));
            let (steps, bits) = (plural(run.steps, "step"), only.bits().to_lowercase());
            format!(
                "In {steps} ({bits}), the loss goes from {first} to {last}, and F1 ends at {:.1}.",
                100.0 * f1
            )
        }
        (Some((best, mean)), run) => {
            let unit = if run.is_of_questions() { " F1" } else { "" };
            format!("{} reaches {}{unit} ({}).", best.model(), percent(mean), best.label())
        }
        (None, run) if run.status == Status::Diverged => {
            format!("{} diverged after {}.", groups[0].model(), plural(run.steps, "step"))
        }
        (None, run) => format!(
            "{} has taken {} of its {} steps.",
            groups[0].model(),
            count(run.steps),
            count(run.planned_steps())
        ),
    }
}
