//! What must hold before the float library sees a node. The library would make a result of any size that it is asked for.

use clipscope_model::volume;

use super::value::{Value, axis_of};
use crate::onnx::proto::Node;

/// Why a node is left unread. Each text continues a sentence about the node.
#[derive(Clone)]
pub(super) enum Obstacle {
    /// Its result cannot be compared value by value, as a list of detections cannot.
    Unmeasurable(&'static str),
    Fault(String),
}

impl From<String> for Obstacle {
    fn from(problem: String) -> Self {
        Self::Fault(problem)
    }
}

pub(super) const VARYING_SIZE: Obstacle =
    Obstacle::Unmeasurable("has a result whose size depends on the data");

/// No window, stride or count of a real model comes near this.
const LARGEST_ATTRIBUTE: u64 = 1 << 16;

/// The operands whose values decide the shape of the result.
fn shaping(kind: &str) -> &'static [usize] {
    match kind {
        "NonZero" | "Unique" | "ConstantOfShape" => &[0],
        "NonMaxSuppression" | "Range" => &[0, 1, 2],
        "Compress" | "Expand" | "OneHot" | "Pad" | "Reshape" | "Split" | "Squeeze" | "Tile" | "TopK"
        | "Unsqueeze" | "DFT" => &[1],
        "Resize" | "Upsample" | "Slice" => &[1, 2, 3, 4],
        "STFT" => &[1, 3],
        _ if kind.starts_with("Reduce") => &[1],
        _ => &[],
    }
}

pub(super) fn check(node: &Node, operands: &[Option<Value>]) -> Result<(), Obstacle> {
    if shaping(&node.op_type)
        .iter()
        .filter_map(|&nth| operands.get(nth)?.as_ref())
        .any(|it| it.live().is_some())
    {
        return Err(VARYING_SIZE);
    }
    if node.domain == "ai.onnx.ml"
        && matches!(node.op_type.as_str(), "ZipMap" | "ArrayFeatureExtractor" | "LabelEncoder")
    {
        return Err(Obstacle::Unmeasurable("only names the classes"));
    }
    let sizes = node.attribute.iter().filter(|it| !matches!(it.name.as_str(), "starts" | "ends"));
    let is_sound = sizes
        .flat_map(|it| it.ints.iter().chain(&it.int))
        .all(|value| value.unsigned_abs() <= LARGEST_ATTRIBUTE);
    let len = most_values(node, operands);
    match is_sound
        && node.graphs().next().is_none()
        && !len.is_nan()
        && volume(&[len.max(1.0) as usize]).is_some()
    {
        true => Ok(()),
        false => {
            Err(Obstacle::Fault("asks for a huge result, or has a subgraph that cannot be bounded".into()))
        }
    }
}

/// A bound on the size of its result. It is reckoned in floats, which cannot wrap.
fn most_values(node: &Node, operands: &[Option<Value>]) -> f64 {
    let operand = |nth: usize| operands.get(nth).and_then(Option::as_ref);
    let sides =
        |nth: usize| Vec::from_iter(operand(nth).into_iter().flat_map(Value::sides).map(|&side| side as f64));
    let values =
        |nth: usize| operand(nth).and_then(Value::constant).map_or(Vec::new(), |it| it.values.to_vec());
    let listed =
        |name: &str| Vec::from_iter(node.ints(name).into_iter().flatten().map(|&value| value as f64));
    let product = |figures: &[f64]| figures.iter().map(|figure| figure.abs().max(1.0)).product::<f64>();
    let (len, first) =
        (|nth: usize| product(&sides(nth)), |nth: usize| values(nth).first().copied().unwrap_or(1.0));
    let padded = |pads: Vec<f64>| {
        let (before, after) = pads.split_at(pads.len() / 2);
        let (mut sides, added) = (sides(0), before.iter().zip(after).map(|(a, b)| (a + b).max(0.0)));
        sides.iter_mut().rev().zip(added.rev()).for_each(|(side, added)| *side += added);
        product(&sides)
    };
    let each_of = |nth: usize, axis: i64| {
        let all = sides(nth);
        axis_of(axis, all.len()).map_or(1.0, |axis| all[axis].max(1.0))
    };
    match node.op_type.as_str() {
        "ConstantOfShape" => product(&values(0)),
        "Expand" => product(&broadcast([sides(0), values(1)])),
        "Range" => (first(1) - first(0)) / first(2),
        "Tile" | "OneHot" | "DFT" => len(0) * product(&values(1)),
        "Resize" | "Upsample" => {
            let scales =
                node.attribute("scales").into_iter().flat_map(|it| &it.floats).map(|&scale| scale.into());
            let scales: Vec<f64> = scales.chain(values(1)).chain(values(2)).collect();
            let unsized_axes = if node.ints("axes").is_some() { len(0) } else { 1.0 };
            (len(0) * product(&scales)).max(unsized_axes * product(&values(3)))
        }
        "Pad" => padded([values(1), listed("pads")].concat()),
        "MaxPool" | "AveragePool" => padded(listed("pads")),
        "Conv" => padded(listed("pads")) / each_of(0, 1) * each_of(1, 0) / product(&listed("strides")),
        "ConvTranspose" => {
            let reach = product(&listed("dilations")) * product(&listed("output_padding")) * len(1)
                / each_of(1, 0)
                / each_of(1, 1);
            let pixels = len(0) / each_of(0, 1) * product(&listed("strides")) + reach;
            pixels.max(product(&listed("output_shape"))) * each_of(1, 1) * node.int("group", 1) as f64
        }
        "Gather" => len(0) / each_of(0, node.int("axis", 0)) * len(1),
        "GatherND" => product(sides(0).get(each_of(1, -1) as usize..).unwrap_or_default()) * len(1),
        "GridSample" => each_of(0, 1) * len(1),
        "STFT" => len(0) / first(1) * len(2).max(first(3)) * 2.0,
        "LSTM" | "GRU" => len(0) / each_of(0, -1) * len(1) / each_of(1, -1),
        "Gemm" => len(0) * len(1) / each_of(0, -1 - node.int("transA", 0).signum()).powi(2),
        "MatMul" => {
            let stacks = [0, 1].map(|nth| sides(nth).into_iter().rev().skip(2).rev().collect());
            product(&broadcast(stacks)) * each_of(0, -2) * each_of(1, -1)
        }
        "Einsum" => einsum(node.text("equation").unwrap_or_default(), sides),
        "Attention" => len(0) / each_of(0, -1) * each_of(1, -2),
        "Concat" => (0..operands.len()).map(len).sum(),
        "Add" | "Sub" | "Mul" | "Div" | "Pow" | "Mod" | "Max" | "Min" | "Sum" | "Mean" | "Where" | "And"
        | "Or" | "Xor" | "Equal" | "Less" | "LessOrEqual" | "Greater" | "GreaterOrEqual" | "PRelu" => {
            product(&broadcast((0..operands.len()).map(sides)))
        }
        _ => len(0),
    }
}

/// The sides of a broadcast, from the last.
fn broadcast(all: impl IntoIterator<Item = Vec<f64>>) -> Vec<f64> {
    all.into_iter().fold(Vec::new(), |mut common, sides| {
        common.resize(common.len().max(sides.len()), 1.0);
        common.iter_mut().zip(sides.iter().rev()).for_each(|(common, side)| *common = common.max(*side));
        common
    })
}

/// Each letter of the result counts with the length that it has in an operand, and an ellipsis with all that it covers.
fn einsum(equation: &str, sides: impl Fn(usize) -> Vec<f64>) -> f64 {
    let equation = equation.replace("...", ".").replace(' ', "");
    let (terms, result) = equation.split_once("->").unwrap_or((&equation, &equation));
    let len_of = |letter: u8| {
        let in_term = |(nth, term): (usize, &str)| {
            let (at, sides) = (term.bytes().position(|own| own == letter)?, sides(nth));
            let (covered, is_late) =
                ((sides.len() + 1).checked_sub(term.len())?, term.as_bytes()[..at].contains(&b'.'));
            let start = if is_late { at + covered - 1 } else { at };
            Some(sides.get(start..start + if letter == b'.' { covered } else { 1 })?.iter().product())
        };
        terms.split(',').enumerate().filter_map(in_term).fold(1.0, f64::max)
    };
    let is_summed =
        |letter: u8| letter != b'.' && result.bytes().filter(|&other| other == letter).count() > 1;
    result.bytes().filter(|&letter| !is_summed(letter)).map(len_of).product()
}
