//! A tensor's error against its clip, OCTAV's recursion, and the gradient estimators.

use clipscope_experiment::{Choice, CurvePoint, Explanation, words::*};
use clipscope_quant::{Estimator, Method};

use crate::{
    chart::{Axis, Chart, Ink, Key, Mark, Point, Stroke},
    prose::method_name,
    row,
};

const OCTAV: Ink = Ink::Method(Method::Octav);

/// Returns the index of the curve's point nearest to a clip.
pub fn nearest_point(explanation: &Explanation, clip: f64) -> usize {
    let distances = explanation.curve.iter().map(|point| (f64::from(point.clip) - clip).abs()).enumerate();
    distances.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |nearest| nearest.0)
}

/// The lower end of a range with a zero point as a clip of its own: its magnitude takes the place of each clip.
pub fn of_lower_end(explanation: &Explanation) -> Option<Explanation> {
    let mirrored = |point: &CurvePoint| Some(CurvePoint { clip: point.low?.abs(), ..*point });
    let choice = |choice: &Choice| Some(Choice { clip: choice.low?.abs(), ..*choice });
    let lower = Explanation {
        curve: explanation.low_curve.iter().filter_map(mirrored).collect(),
        choices: explanation.choices.iter().filter_map(choice).collect(),
        iterates: explanation.iterates.iter().filter_map(mirrored).collect(),
        ..explanation.clone()
    };
    (lower.widest_clip() > 0.0).then_some(lower)
}

/// Draws the paper's Figure 1, with the first `iterates` of the recursion and a rule at `marked`.
pub fn against_clip(
    title: String,
    explanation: &Explanation,
    iterates: usize,
    marked: f32,
    ink: Ink,
    draggable: bool,
) -> Chart {
    let columns = [
        "what",
        "clip",
        "clipped_share",
        "measured",
        "measured_rounding",
        "measured_clipping",
        "modelled",
        "modelled_rounding",
        "modelled_clipping",
    ];
    let max = f64::from(explanation.widest_clip());
    let measured = explanation.curve.iter().map(CurvePoint::measured);
    // Far outliers squeeze all that matters into the first pixels of an even axis, and flatten the error.
    let (x, y) = if explanation.distribution.outside > 0 {
        (
            Axis::log("clip (log scale)", [max / 1000.0, max], [1.0, 1.1]),
            Axis::from_zero("mean squared error", measured),
        )
    } else {
        let totals = measured.chain(explanation.curve.iter().map(CurvePoint::modelled));
        let floor = 1e-7 * explanation.distribution.mean_square;
        let y = Axis::log("mean squared error (log scale)", totals.map(|total| total.max(floor)), [5.0, 1.6]);
        (Axis::between("clip", 0.0, 1.02 * max), y)
    };
    let mut chart = Chart::new(title, 250.0, x, y, &columns);
    chart.tips_by_x = true;

    let line = |error: fn(&CurvePoint) -> f64| {
        explanation.curve.iter().map(|point| [point.clip.into(), error(point)]).collect::<Vec<Point>>()
    };
    // With a zero point the curve holds the other end, which each method and each iterate moves too.
    let on_curve = |clip: f32| &explanation.curve[nearest_point(explanation, clip.into())];
    let steps: Vec<Point> = explanation
        .iterates
        .iter()
        .take(iterates)
        .map(|point| [point.clip.into(), point.low.map_or(point, |_| on_curve(point.clip)).modelled()])
        .collect();
    chart.marks = vec![
        Mark::Area(Ink::Muted, line(|point| point.measured_rounding)),
        Mark::Line(Ink::Muted, Stroke::Dotted, line(|point| point.measured_clipping)),
        Mark::Line(Ink::Text, Stroke::Solid, line(CurvePoint::measured)),
        Mark::Line(OCTAV, Stroke::Dashed, line(CurvePoint::modelled)),
        Mark::Rule(ink, Stroke::Hairline, marked.into()),
        Mark::Dots { ink: OCTAV, size: 3.2, hollow: true, points: steps },
    ];
    chart.marks.extend(draggable.then_some(Mark::Handle(ink, marked.into())));
    chart.legend = vec![
        (Key::Line(Ink::Text, Stroke::Solid), "measured".into()),
        (Key::Shade(Ink::Muted), "from rounding".into()),
        (Key::Line(Ink::Muted, Stroke::Dotted), "from clipping".into()),
        (Key::Line(OCTAV, Stroke::Dashed), "modelled, J(s)".into()),
        (Key::Ring(OCTAV), "iterates".into()),
    ];
    let pins = explanation
        .choices
        .iter()
        .map(|choice| (Ink::Method(choice.method), [choice.clip.into(), on_curve(choice.clip).measured()]));
    chart.marks.push(Mark::Pins(pins.collect()));
    chart.legend.extend(
        explanation
            .choices
            .iter()
            .map(|choice| (Key::Dot(Ink::Method(choice.method)), method_name(choice.method))),
    );

    let mut record = |what: String, point: &CurvePoint| {
        let CurvePoint {
            clip,
            clipped_share,
            measured_rounding,
            measured_clipping,
            modelled_rounding,
            modelled_clipping,
            ..
        } = *point;
        chart.table.rows.push(row![
            what,
            clip,
            clipped_share,
            point.measured(),
            measured_rounding,
            measured_clipping,
            point.modelled(),
            modelled_rounding,
            modelled_clipping
        ]);
    };
    explanation.curve.iter().for_each(|point| record("curve".into(), point));
    explanation.choices.iter().for_each(|choice| record(choice.method.to_string(), on_curve(choice.clip)));
    (1..).zip(&explanation.iterates).for_each(|(nth, point)| record(format!("iterate {nth}"), point));
    for point in &explanation.curve {
        let choosers = explanation.choices.iter().filter(|choice| choice.clip == point.clip);
        let names: String = choosers.map(|choice| format!(" · {}", method_name(choice.method))).collect();
        let split = |total, rounding, clipping| {
            format!("{} = {} rounding + {} clipping", number(total), number(rounding), number(clipping))
        };
        let measured = split(point.measured(), point.measured_rounding, point.measured_clipping);
        let modelled = split(point.modelled(), point.modelled_rounding, point.modelled_clipping);
        chart.tip(
            [point.clip.into(), point.measured()],
            format!("clip {}{names}\nmeasured {measured}\nmodelled {modelled}", number(point.clip)),
        );
    }
    chart
}

/// Charts the iterates in turn, up to the one in view.
pub fn recursion(explanation: &Explanation, in_view: usize) -> Chart {
    let root = explanation
        .choices
        .iter()
        .find(|choice| choice.method == Method::Octav)
        .map_or(0.0, |choice| f64::from(choice.clip));
    let points: Vec<Point> =
        (1..).zip(&explanation.iterates).map(|(nth, point)| [f64::from(nth), point.clip.into()]).collect();
    let x = Axis::between("iterate", 0.6, points.len() as f64 + 0.4).in_whole_numbers();
    let y = Axis::from_zero("clip", points.iter().map(|point| point[1]).chain([root]));
    let mut chart = Chart::new(
        "OCTAV's recursion",
        170.0,
        x,
        y,
        &["iterate", "clip", "clipped_share", "modelled", "measured"],
    );
    let (done, to_come) = points.split_at((in_view + 1).min(points.len()));
    chart.marks = vec![
        Mark::Level(Ink::Muted, Stroke::Dashed, root),
        Mark::Line(OCTAV, Stroke::Solid, done.to_vec()),
        Mark::dots(OCTAV, done.to_vec()),
        Mark::Dots { ink: Ink::Bars, size: 3.0, hollow: true, points: to_come.to_vec() },
    ];
    chart.legend = vec![
        (Key::Dot(OCTAV), "iterates".into()),
        (Key::Line(Ink::Muted, Stroke::Dashed), format!("root {}", number(root))),
    ];
    for (nth, (point, at)) in (1usize..).zip(explanation.iterates.iter().zip(points)) {
        chart.tip(
            at,
            format!(
                "iterate {nth}: clip {}\n{} of values beyond it",
                number(point.clip),
                percent(point.clipped_share)
            ),
        );
        chart.table.rows.push(row![nth, point.clip, point.clipped_share, point.modelled(), point.measured()]);
    }
    chart
}

/// Charts both ends of the iterates in turn, up to the one in view.
pub fn two_sided_recursion(explanation: &Explanation, in_view: usize) -> Chart {
    let both = |low: Option<f32>, clip: f32| [low.unwrap_or(0.0), clip].map(f64::from);
    let ranges: Vec<[f64; 2]> =
        explanation.iterates.iter().map(|point| both(point.low, point.clip)).collect();
    let root = explanation.choices.iter().find(|choice| choice.method == Method::Octav);
    let x = Axis::between("iterate", 0.6, ranges.len() as f64 + 0.4).in_whole_numbers();
    let y = Axis::around("ends", ranges.iter().flatten().copied().chain([0.0]));
    let columns = ["iterate", "low", "high", "clipped_share", "modelled", "measured"];
    let mut chart = Chart::new("Two-sided OCTAV's recursion", 250.0, x, y, &columns);
    chart.tips_by_x = true;
    chart.legend.push((Key::Dot(OCTAV), "iterates".into()));
    if let Some(root) = root {
        chart.marks.extend(both(root.low, root.clip).map(|end| Mark::Level(Ink::Muted, Stroke::Dashed, end)));
        chart
            .legend
            .push((Key::Line(Ink::Muted, Stroke::Dashed), format!("root {}", ends(root.low, root.clip))));
    }
    for end in 0..2 {
        let points: Vec<Point> =
            (1..).zip(&ranges).map(|(nth, range)| [f64::from(nth), range[end]]).collect();
        let (done, to_come) = points.split_at((in_view + 1).min(points.len()));
        chart.marks.extend(Mark::joined_dots(OCTAV, done.to_vec()));
        chart.marks.push(Mark::Dots { ink: Ink::Bars, size: 3.0, hollow: true, points: to_come.to_vec() });
    }
    for (nth, (point, [low, high])) in (1usize..).zip(explanation.iterates.iter().zip(ranges)) {
        let outside = percent(point.clipped_share);
        chart.tip(
            [nth as f64, high],
            format!("iterate {nth}: {}\n{outside} of values outside", ends(point.low, point.clip)),
        );
        chart.table.rows.push(row![nth, low, high, point.clipped_share, point.modelled(), point.measured()]);
    }
    chart
}

/// Draws the paper's Figure 3, at this clip.
pub fn slopes(clip: f32) -> Chart {
    let clip = if clip > 0.0 { clip } else { 1.0 };
    let reach = 3.0 * f64::from(clip);
    let (x, y) = (Axis::between("value", -reach, reach), Axis::between("slope", -0.06, 1.12));
    let mut chart = Chart::new("Gradient estimators", 170.0, x, y, &["value", "ste", "pwl", "mad"]);
    chart.tips_by_x = true;
    let mut values: Vec<f32> = (-60..=60)
        .map(|twentieth| clip * (twentieth as f32 / 20.0))
        .filter(|value| value.is_finite())
        .collect();
    values.extend([-clip.next_up(), clip.next_up()]);
    values.sort_by(f32::total_cmp);
    let styles = [
        (Estimator::Ste, "STE", Ink::Muted, Stroke::Dotted),
        (Estimator::Pwl, "PWL", Ink::Muted, Stroke::Dashed),
        (Estimator::Mad, "MAD", Ink::Text, Stroke::Solid),
    ];
    for (estimator, name, ink, stroke) in styles {
        let points = values.iter().map(|&value| [value.into(), estimator.slope(value, clip).into()]);
        chart.marks.push(Mark::Line(ink, stroke, points.collect()));
        chart.legend.push((Key::Line(ink, stroke), name.into()));
    }
    chart.marks.extend([-1.0, 1.0].map(|side| Mark::Band(OCTAV, side * f64::from(clip), side * reach)));
    chart.legend.push((Key::Shade(OCTAV), "beyond the clip".into()));
    for value in values {
        let [ste, pwl, mad] = styles.map(|(estimator, ..)| estimator.slope(value, clip));
        chart.tip(
            [value.into(), mad.into()],
            format!("value {}\nSTE {ste}, PWL {pwl}, MAD {mad:.2}", number(value)),
        );
        chart.table.rows.push(row![value, ste, pwl, mad]);
    }
    chart
}
