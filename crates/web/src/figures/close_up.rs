//! One output in float and in integers, and their difference: as pictures, as heat maps or as lines.

use clipscope_experiment::{CloseUp, QuantizeReport, words::number};
use clipscope_model::Shape;

use crate::{
    chart::{Axis, Chart, Ink, Key, Mark, Point, Stroke},
    protocol::Picture,
    row,
};

/// Colours from the least value to the greatest, and from an error below zero to one above.
const HEAT: [[f32; 3]; 4] =
    [[18.0, 16.0, 48.0], [120.0, 40.0, 130.0], [238.0, 110.0, 60.0], [252.0, 240.0, 170.0]];
const ERRORS: [[f32; 3]; 3] = [[33.0, 102.0, 172.0], [247.0, 247.0, 247.0], [178.0, 24.0, 43.0]];

/// A picture, and what its colours stand for.
#[derive(Clone, Debug, PartialEq)]
pub struct Panel {
    pub picture: Picture,
    pub scale: String,
}

/// The float output, the integer one on the same scale, and their difference. A line has none.
pub fn panels(report: &QuantizeReport) -> Option<[Panel; 3]> {
    let it = report.analyses.close_up.as_ref().filter(|it| it.height > 1 && it.width > 0)?;
    let planes = it.float.len() / (it.height * it.width);
    let is_image =
        report.run.outputs.iter().any(|output| output.name == it.output && output.psnr_db.is_some());
    let panel = |pixels: Vec<u8>, scale: String| {
        let shape = Shape::new(pixels.len() / (it.height * it.width), it.height, it.width);
        Panel { picture: Picture { index: it.sample, shape, pixels }, scale }
    };
    let [least, most] = it
        .float
        .iter()
        .fold([f32::MAX, f32::MIN], |[least, most], &value| [least.min(value), most.max(value)]);
    let [float, quantized] = [&it.float, &it.quantized].map(|values| {
        let shares = values.iter().map(|value| (value - least) / (most - least));
        let pixels = match is_image || planes == 3 {
            true => shares.map(|share| (255.0 * share).round() as u8).collect(),
            false => shares.flat_map(|share| colour(&HEAT, share)).collect(),
        };
        panel(pixels, format!("dark is {}, and bright {}", number(least), number(most)))
    });
    let largest =
        |errors: &[f32]| errors.iter().copied().max_by(|a, b| a.abs().total_cmp(&b.abs())).unwrap_or(0.0);
    let errors = Vec::from_iter(errors(it).chunks(planes).map(largest));
    let reach = largest(&errors).abs();
    let pixels = errors
        .iter()
        .flat_map(|error| colour(&ERRORS, 0.5 + error / reach.max(f32::MIN_POSITIVE) / 2.0))
        .collect();
    Some([
        float,
        quantized,
        panel(pixels, format!("red is {} too high, and blue as much too low", number(reach))),
    ])
}

/// Both outputs as lines, or else their difference. A picture has none.
pub fn lines(report: &QuantizeReport, of_difference: bool) -> Option<Chart> {
    let (it, ink) =
        (report.analyses.close_up.as_ref().filter(|it| it.height == 1)?, Ink::Method(report.run.method));
    let (errors, name) = (errors(it), if of_difference { "integer less float" } else { "value" });
    let series = match of_difference {
        true => vec![("difference", ink, &errors)],
        false => vec![("float", Ink::Muted, &it.float), ("integer", ink, &it.quantized)],
    };
    let values = series.iter().flat_map(|series| series.2).map(|&value| f64::from(value));
    let y = Axis::around(name, values.chain(of_difference.then_some(0.0)));
    let start = |nth: usize| nth as f64 * it.block as f64;
    let x = Axis::between("place in the output", -0.5, start(it.float.len()) - 0.5).in_whole_numbers();
    let mut chart = Chart::new(
        format!("{} of sample {}: {name}", it.output, it.sample),
        220.0,
        x,
        y,
        &["place", "float", "integer"],
    );
    chart.tips_by_x = true;
    for (name, ink, values) in series {
        let points: Vec<Point> =
            values.iter().enumerate().map(|(place, &value)| [start(place), value.into()]).collect();
        chart.marks.extend((points.len() <= 64).then(|| Mark::dots(ink, points.clone())));
        chart.marks.push(Mark::Line(ink, Stroke::Hairline, points));
        chart.legend.push((Key::Line(ink, Stroke::Solid), name.into()));
    }
    for (place, (&float, &quantized)) in it.float.iter().zip(&it.quantized).enumerate() {
        let at = [start(place), if of_difference { errors[place] } else { quantized }.into()];
        chart.tip(at, format!("float {}\ninteger {}", number(float), number(quantized)));
        chart.table.rows.push(row![start(place), float, quantized]);
    }
    Some(chart)
}

fn errors(it: &CloseUp) -> Vec<f32> {
    it.quantized.iter().zip(&it.float).map(|(quantized, float)| quantized - float).collect()
}

fn colour(stops: &[[f32; 3]], share: f32) -> [u8; 3] {
    let at = if share.is_nan() { 0.0 } else { share.clamp(0.0, 1.0) * (stops.len() - 1) as f32 };
    let (below, above) = (stops[at.floor() as usize], stops[at.ceil() as usize]);
    std::array::from_fn(|nth| (below[nth] + (above[nth] - below[nth]) * at.fract()).round() as u8)
}
