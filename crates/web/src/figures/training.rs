//! Training runs as charts. A line is the mean over the seeds of one setting.

use clipscope_experiment::{Epoch, Group, Operand, Probe, Spread, Status, TrainReport, words::*};
use clipscope_quant::{Estimator, Estimators, Method};

use crate::{
    chart::{Axis, Chart, Ink, Key, Mark, Point, Stroke},
    experiments::Moment,
    row,
};

/// There are six colours, each solid and dashed.
pub(crate) const MOST_SERIES: usize = 12;
/// More dots than this would hide their line.
const MOST_DOTS: usize = 24;

pub(crate) struct Series<'a> {
    runs: &'a [&'a TrainReport],
    /// These seeds make the line, and there is at least one.
    counted: Vec<&'a TrainReport>,
    pub(crate) name: String,
    pub(super) ink: Ink,
    pub(super) stroke: Stroke,
}

impl<'a> Series<'a> {
    fn has_diverged(&self) -> bool {
        self.counted[0].status == Status::Diverged
    }

    /// A method keeps its colour, dashed where it is static, and each other estimator borrows one.
    pub(crate) fn all(groups: &[&'a Group]) -> Vec<Self> {
        let inks = Method::USUAL.map(Ink::Method);
        let spare =
            [Stroke::Solid, Stroke::Dashed].into_iter().flat_map(|stroke| inks.map(|ink| (ink, stroke)));
        let mut all: Vec<Self> = Vec::new();
        for group in groups {
            let usual = group.first().quantization.as_ref().map_or((Ink::Muted, Stroke::Dotted), |qat| {
                let ink = match qat.estimator {
                    Estimators::Ste => inks[3],
                    Estimators::Pwl => inks[2],
                    Estimators::Mad => inks[4],
                    _ => Ink::Method(qat.settings.method),
                };
                (ink, if qat.is_static { Stroke::Dashed } else { Stroke::Solid })
            });
            let is_free = |&(ink, stroke): &(Ink, Stroke)| {
                all.iter().all(|other| (other.ink.variable(), other.stroke) != (ink.variable(), stroke))
            };
            let (ink, stroke) = [usual].into_iter().chain(spare.clone()).find(is_free).unwrap_or(usual);
            let name = group.label();
            let name = name
                .strip_prefix(&format!("{}, ", group.bits()))
                .filter(|_| group.first().quantization.is_some())
                .unwrap_or(&name);
            let mut series =
                Self { runs: &group.runs, counted: counted(group), name: name.to_owned(), ink, stroke };
            if series.has_diverged() {
                series.name += &format!(" (seed {}, diverged)", series.counted[0].seed);
            }
            all.push(series);
        }
        all
    }
}

/// Returns the seeds that finished, or else those that still may. If all diverged there is no mean, and the
/// furthest stands alone.
fn counted<'a>(group: &Group<'a>) -> Vec<&'a TrainReport> {
    let runs = || group.runs.iter().copied();
    let choices: [Vec<_>; 3] = [
        group.finished().collect(),
        runs().filter(|run| run.status != Status::Diverged).collect(),
        runs().max_by_key(|run| run.steps).into_iter().collect(),
    ];
    choices.into_iter().find(|runs| !runs.is_empty()).expect("a group has a run")
}

/// One chart's data and words.
struct Curves<'a> {
    title: String,
    /// The CSV file has these names for x and y.
    columns: [&'a str; 2],
    x: Axis,
    y: fn(Vec<f64>) -> Axis,
    /// This gives the points of one run. The seeds of a setting have the same x at the same index.
    points: &'a dyn Fn(&TrainReport) -> Vec<Point>,
    x_words: &'a dyn Fn(f64) -> String,
    y_words: fn(f64) -> String,
    shows_seeds: bool,
}

impl Curves<'_> {
    fn chart(self, series: &[Series], height: f64) -> Chart {
        let seeds: Vec<Vec<Vec<Point>>> =
            series.iter().map(|series| series.runs.iter().map(|run| (self.points)(run)).collect()).collect();
        let of_series = |series: &Series| {
            over_seeds(&series.counted.iter().copied().map(self.points).collect::<Vec<_>>())
        };
        let spreads: Vec<Vec<(f64, Spread)>> = series.iter().map(of_series).collect();
        let seed_figures =
            seeds.iter().flatten().flatten().filter(|_| self.shows_seeds).map(|point| point[1]);
        let y =
            (self.y)(spreads.iter().flatten().map(|(_, spread)| spread.mean).chain(seed_figures).collect());
        let mut chart = Chart::new(
            self.title,
            height,
            self.x,
            y,
            &["setting", self.columns[0], self.columns[1], "least", "most"],
        );
        for (series, seeds) in series.iter().zip(seeds).filter(|entry| self.shows_seeds && entry.1.len() > 1)
        {
            chart.marks.extend(seeds.into_iter().map(|points| Mark::Line(series.ink, Stroke::Wash, points)));
        }
        for (series, spreads) in series.iter().zip(spreads).filter(|entry| !entry.1.is_empty()) {
            for &(x, Spread { mean, deviation, least, most }) in &spreads {
                let range = deviation
                    .map(|_| format!("\nseeds from {} to {}", (self.y_words)(least), (self.y_words)(most)));
                let text = format!(
                    "{}\n{}: {}{}",
                    (self.x_words)(x),
                    series.name,
                    (self.y_words)(mean),
                    range.unwrap_or_default()
                );
                chart.tip([x, mean], text);
                let place = if self.columns[0] == "layer" { row![(self.x_words)(x)] } else { row![x] };
                chart.table.rows.push([row![series.name.as_str()], place, row![mean, least, most]].concat());
            }
            let points: Vec<Point> = spreads.iter().map(|(x, spread)| [*x, spread.mean]).collect();
            chart.marks.push(Mark::Line(series.ink, series.stroke, points.clone()));
            if points.len() <= MOST_DOTS {
                let (size, hollow) =
                    (if points.len() > 10 { 2.2 } else { 3.4 }, series.stroke == Stroke::Dashed);
                chart.marks.push(Mark::Dots { ink: series.ink, size, hollow, points });
            }
            chart.legend.push((Key::Line(series.ink, series.stroke), series.name.clone()));
        }
        chart
    }
}

/// A seed counts for as far as it has got.
fn over_seeds(seeds: &[Vec<Point>]) -> Vec<(f64, Spread)> {
    let longest = seeds.iter().max_by_key(|points| points.len()).into_iter().flatten().enumerate();
    longest
        .filter_map(|(nth, [x, _])| {
            Some((*x, Spread::of(seeds.iter().filter_map(|points| Some(points.get(nth)?[1])))?))
        })
        .collect()
}

fn epoch_axis(series: &[Series], first: f64) -> Axis {
    let last = series.iter().map(|series| series.runs[0].recipe.epochs).max().unwrap_or(1) as f64;
    let margin = 0.03 * last;
    let axis = Axis::between("epoch", first - margin, last + margin);
    if first > 0.0 || last > 2.0 { axis.in_whole_numbers() } else { axis }
}

fn by_epoch(
    series: &[Series],
    name: &str,
    figure: fn(&Epoch) -> f64,
    y: fn(Vec<f64>) -> Axis,
    y_words: fn(f64) -> String,
) -> Chart {
    Curves {
        title: format!("{name} by epoch"),
        columns: ["epoch", name],
        x: epoch_axis(series, 1.0),
        y,
        points: &|run| (1..).zip(&run.epochs).map(|(nth, epoch)| [f64::from(nth), figure(epoch)]).collect(),
        x_words: &|epoch| format!("after epoch {epoch}"),
        y_words,
        shows_seeds: true,
    }
    .chart(series, 230.0)
}

/// Draws the paper's Figure 4.
pub(crate) fn accuracy(series: &[Series], measure: &str) -> Chart {
    let name = format!("test {measure}");
    let mut chart = by_epoch(
        series,
        &name,
        |epoch| epoch.tested().figure(),
        |all| Axis::around("", all).in_percent(),
        percent,
    );
    chart.y.label = name;
    chart
}

/// Fine-tuning has too few epochs to draw, so its loss is taken between probes.
pub(crate) fn loss(series: &[Series], by_probes: bool) -> Chart {
    let (name, y) = ("training loss", |all| Axis::around("training loss", all));
    if !by_probes {
        return by_epoch(series, name, |epoch| epoch.train_loss, y, number);
    }
    Chart {
        height: 230.0,
        ..over_probes(series, "", name, &|_, probe| probe.train_loss.map(f64::from), y, number)
    }
}

fn of_layer(run: &TrainReport, figures: &[f32], layer: &str) -> Option<f64> {
    figures.get(run.layer_names.iter().position(|name| name == layer)?).map(|&figure| figure.into())
}

fn by_probe(
    series: &[Series],
    layer: &str,
    name: &str,
    figures: fn(&Probe) -> &[f32],
    y: fn(Vec<f64>) -> Axis,
    y_words: fn(f64) -> String,
) -> Chart {
    over_probes(series, layer, name, &|run, probe| of_layer(run, figures(probe), layer), y, y_words)
}

fn over_probes(
    series: &[Series],
    layer: &str,
    name: &str,
    figure: &dyn Fn(&TrainReport, &Probe) -> Option<f64>,
    y: fn(Vec<f64>) -> Axis,
    y_words: fn(f64) -> String,
) -> Chart {
    let points = |run: &TrainReport| {
        let epoch = |probe: &Probe| probe.step as f64 / run.steps_per_epoch().max(1) as f64;
        run.probes.iter().filter_map(|probe| Some([epoch(probe), figure(run, probe)?])).collect()
    };
    Curves {
        title: format!("{layer} {name} over training").trim().into(),
        columns: ["epoch", name],
        x: epoch_axis(series, 0.0),
        y,
        points: &points,
        x_words: &|epoch| format!("after {} epochs", number(epoch)),
        y_words,
        shows_seeds: false,
    }
    .chart(series, 180.0)
}

pub(crate) fn clips(series: &[Series], layer: &str, operand: Operand) -> Chart {
    let y = |all| Axis::from_zero("clip", all);
    match operand {
        Operand::Weights => by_probe(series, layer, "weight clip", |probe| &probe.weight_clips, y, number),
        Operand::Input => by_probe(series, layer, "input clip", |probe| &probe.input_clips, y, number),
    }
}

/// Illustrates the paper's Proposition 4.2.
pub(crate) fn zero_gradients(series: &[Series], layer: &str) -> Chart {
    let y = |all: Vec<f64>| {
        Axis::from_zero("weights with no gradient", all.into_iter().chain([0.01])).in_percent()
    };
    by_probe(series, layer, "zero gradients", |probe| &probe.zero_gradients, y, percent)
}

/// Illustrates the paper's Proposition 4.1 with the variance, and if there are several settings with its
/// ratio to that of one of them.
pub(crate) fn gradient_variance(
    series: &[Series],
    layers: &[String],
    moment: Moment,
) -> (Chart, Option<Chart>) {
    let variances = |run: &TrainReport| -> Vec<Point> {
        let probe = match moment {
            Moment::Start => run.probes.first(),
            Moment::Middle => run.probes.get(run.probes.len() / 2),
            Moment::End => run.probes.last(),
        };
        let point = |(nth, layer): (usize, &String)| {
            Some([nth as f64, of_layer(run, &probe?.gradient_variances, layer)?])
        };
        layers.iter().enumerate().filter_map(point).collect()
    };
    let chart = |title: String,
                 name: &str,
                 y: fn(Vec<f64>) -> Axis,
                 points: &dyn Fn(&TrainReport) -> Vec<Point>| {
        let (x, x_words) = (Axis::categories("layer", layers.to_vec()), &|nth| layers[nth as usize].clone());
        let title = format!("{title} at the {moment}");
        Curves { title, columns: ["layer", name], x, y, points, x_words, y_words: number, shows_seeds: false }
            .chart(series, 180.0)
    };
    let ratio = reference(series).map(|reference| {
        let means = over_seeds(&reference.counted.iter().copied().map(variances).collect::<Vec<_>>());
        let ratio = |[x, variance]: Point| {
            Some([x, variance / means.iter().find(|mean| mean.0 == x && mean.1.mean > 0.0)?.1.mean])
        };
        let ratios = |run: &TrainReport| match run.status {
            Status::Diverged => Vec::new(),
            _ => variances(run).into_iter().filter_map(ratio).collect(),
        };
        chart(
            format!("gradient variance over that of {}", reference.name),
            "ratio",
            |all| Axis::around("ratio", all),
            &ratios,
        )
    });
    (
        chart(
            "gradient variance by layer".into(),
            "variance",
            |all| Axis::log("variance (log scale)", all, [1.6, 1.6]),
            &variances,
        ),
        ratio,
    )
}

/// Chooses the series that the others' variance is divided by. PWL on the activations gives the true gradient
/// of clipping.
pub(crate) fn reference<'a>(series: &'a [Series<'a>]) -> Option<&'a Series<'a>> {
    let is_true = |series: &&Series| {
        let qat = series.runs[0].quantization.as_ref();
        qat.is_some_and(|qat| {
            qat.settings.method != Method::Max && qat.estimator.activations() == Estimator::Pwl
        })
    };
    let sound = || series.iter().filter(|series| !series.has_diverged());
    sound().find(is_true).or(sound().next()).filter(|_| sound().count() > 1)
}
