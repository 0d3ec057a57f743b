//! From an ONNX graph to ours, for one image. All that does not depend on the image is worked out here.

mod activations;
mod arithmetic;
mod building;
mod constants;
mod gelu;
mod layers;
mod layout;
mod operands;
mod outputs;
mod pools;
mod split;
mod value;
mod window;

use std::collections::{HashMap, HashSet};

use clipscope_model::{Activation, Graph, Note, Op, Shape};

use self::value::{Live, Value, axis_of};
use super::{
    Finish, Interface, Onnx, Port,
    declared::Declared,
    proto::{self, Node},
};
use crate::{
    BuiltModel,
    error::listed,
    limits::{self, Allowance},
};

/// Bounds the time and memory of working out shapes, beyond the weights themselves.
const WORKING_VALUES: u64 = 1 << 28;
/// Each output is folded to see that it can run, which bounds how many are worth trying.
const MOST_OUTPUTS: usize = 64;
const MOST_PENDING_MOVES: usize = 32;

/// `scored` is the output that labels are compared with. With `keeps_others`, every other that can be read follows it.
pub(super) fn import(
    onnx: &Onnx,
    image: Shape,
    scored: &str,
    keeps_others: bool,
) -> Result<BuiltModel, String> {
    let port = onnx.input()?;
    let declared = Declared::new(port)?;
    let sides =
        Some(image).filter(|image| image.is_within_limits()).and_then(|image| declared.sides_for(image));
    let sides = sides.ok_or_else(|| format!("its input \"{}\" does not take {image} images", port.name))?;
    let mut input = Live::new(Graph::INPUT, image, image.sides().to_vec());
    if declared.channels_last {
        input = input.transposed(vec![1, 2, 0])?;
    }
    input.sides = [&[1], &sides[..]].concat();

    let others: Vec<&str> =
        onnx.outputs().into_iter().filter(|&other| keeps_others && other != scored).collect();
    let mut importer = Importer {
        onnx,
        opset: onnx.opset.unwrap_or_default(),
        batch: declared.batch,
        stored: onnx.graph.initializer.iter().map(|tensor| (tensor.name.as_str(), tensor)).collect(),
        values: HashMap::from([(port.name.as_str(), Value::Live(input))]),
        forgets_values: others.is_empty(),
        graph: Graph::new(image, []),
        names: HashSet::from(["input".to_owned()]),
        weights: Allowance::new(limits::WEIGHTS),
        work: Allowance::new(WORKING_VALUES),
    };
    let (mut outputs, mut export_notes) = (vec![importer.scores(scored)?], Vec::new());
    let (others, surplus) = others.split_at(others.len().min(MOST_OUTPUTS - 1));
    if !surplus.is_empty() {
        let names = listed(surplus, 4);
        export_notes.push(Note::warning(format!(
            "the export keeps at most {MOST_OUTPUTS} outputs, and drops {names}"
        )));
    }
    for other in others {
        match importer.other_output(other, &outputs) {
            Ok(output) => outputs.push(output),
            Err(problem) => export_notes
                .push(Note::warning(format!("the export drops the output \"{other}\": {problem}"))),
        }
    }
    let mut graph = importer.graph;
    graph.set_outputs(outputs.iter().map(|(port, node)| (port.name.clone(), *node)));
    let network = graph.fold().map_err(|error| error.to_string())?;

    let mut outputs: Vec<Port> = outputs.into_iter().map(|output| output.0).collect();
    outputs.sort_by_cached_key(|output| onnx.graph.output.iter().position(|port| port.name == output.name));
    let input =
        Port { channels_last: declared.channels_last, ..Port::new(&port.name, sides, port.elem_type()) };
    export_notes.extend(declared.is_open().then(|| {
        Note::warning(format!(
            "the export takes only {image} images, though the model leaves their size symbolic"
        ))
    }));
    let notes = (onnx.graph.output.len() > 1)
        .then(|| Note::info(format!("the scores are taken from the output \"{scored}\"")));
    Ok(BuiltModel {
        graph,
        network,
        interface: Interface { inputs: vec![input], outputs, batch: declared.batch_name },
        architecture: None,
        trained: None,
        notes: Vec::from_iter(notes),
        export_notes,
    })
}

/// The state of one import. The errors of its methods continue a sentence about the node.
struct Importer<'a> {
    onnx: &'a Onnx,
    opset: i64,
    /// What the file's batch is fixed at. It is read as if it were 1.
    batch: usize,
    stored: HashMap<&'a str, &'a proto::Tensor>,
    values: HashMap<&'a str, Value>,
    /// With a single output to read, each value is forgotten after its last use.
    forgets_values: bool,
    graph: Graph,
    names: HashSet<String>,
    weights: Allowance,
    work: Allowance,
}

impl<'a> Importer<'a> {
    /// Reads the nodes that `output` needs and that have not been read yet.
    fn run(&mut self, output: &'a str) -> Result<(), String> {
        let (mut needed, mut steps) = (HashSet::from([output]), Vec::new());
        for node in self.onnx.graph.node.iter().rev() {
            if node
                .output
                .iter()
                .any(|name| needed.contains(name.as_str()) && !self.values.contains_key(name.as_str()))
            {
                let last_uses: Vec<&String> =
                    node.input.iter().filter(|name| !name.is_empty() && needed.insert(name)).collect();
                steps.push((node, last_uses));
            }
        }
        for (node, last_uses) in steps.into_iter().rev() {
            let results = self.results(node).map_err(|problem| {
                let way_out = if problem.contains(". ") {
                    ""
                } else {
                    ". Change that part of the model, and export it again"
                };
                format!("the {} node \"{}\" {problem}{way_out}", node.op_type, node.title())
            })?;
            if self.forgets_values {
                last_uses.into_iter().for_each(|name| drop(self.values.remove(name.as_str())));
            }
            self.values.extend(node.output.iter().map(String::as_str).zip(results));
        }
        Ok(())
    }

    /// Only a Split has more than one result.
    fn results(&mut self, node: &Node) -> Result<Vec<Value>, String> {
        let kind = node.op_type.as_str();
        let is_finished = |name: &String| {
            matches!(self.values.get(name.as_str()), Some(Value::Live(Live { finish: Some(_), .. })))
        };
        if node.input.iter().any(is_finished)
            && !matches!(
                kind,
                "Identity" | "Cast" | "Shape" | "Reshape" | "Flatten" | "Squeeze" | "Unsqueeze"
            )
        {
            return Err("follows a softmax, which can only be the last step".into());
        }
        let results = if kind == "Split" { self.split(node)? } else { vec![self.evaluate(node)?] };
        results.into_iter().map(|value| self.account(node, value)).collect()
    }

    fn account(&mut self, node: &Node, value: Value) -> Result<Value, String> {
        match &value {
            Value::Live(live) if live.moves.len() > MOST_PENDING_MOVES => {
                Ok(Value::Live(self.settled(node, live)))
            }
            Value::Live(live) => self
                .work
                .spend(live.places.as_ref().map_or(0, |places| places.len() * live.moves.len()))
                .map(|()| value),
            Value::Constant(constant) => self.weights.spend(constant.values.len()).map(|()| value),
        }
    }

    fn evaluate(&mut self, node: &Node) -> Result<Value, String> {
        let kind = node.op_type.as_str();
        let live = match kind {
            "Conv" => self.conv(node),
            "Gemm" | "MatMul" => self.product(node),
            "BatchNormalization" => self.batch_norm(node),
            "MaxPool" | "AveragePool" | "GlobalMaxPool" | "GlobalAveragePool" => self.pool(node),
            "ReduceMean" => self.reduce_mean(node),
            "Softmax" | "LogSoftmax" => self.softmax(node),
            "Dropout" => self.dropout(node),
            "Relu" => self.pointwise(node, Op::Relu),
            "Clip" => return self.clip(node),
            "Add" | "Sum" | "Sub" | "Mul" | "Div" | "Max" | "Min" | "Neg" => return self.arithmetic(node),
            "Identity" => return self.input(node, 0),
            "Reshape" | "Flatten" | "Squeeze" | "Unsqueeze" => return self.reshape(node),
            "Transpose" | "Slice" | "Pad" | "Expand" | "Gather" => return self.rearrange(node),
            "Concat" => return self.concat(node),
            "Cast" | "CastLike" => return self.cast(node),
            _ => match Activation::read(kind, node) {
                Some(function) => return self.activation(node, function?),
                None => return self.fold_constant(node).map(Value::Constant),
            },
        };
        live.map(Value::Live)
    }

    fn softmax(&mut self, node: &Node) -> Result<Live, String> {
        let logits = self.live(node, 0)?;
        let axis = axis_of(node.int("axis", if self.opset < 13 { 1 } else { -1 }), logits.sides.len())?;
        let covered =
            if self.opset < 13 { logits.sides[axis..].iter().product() } else { logits.sides[axis] };
        if covered != logits.len() {
            return Err(format!(
                "covers only a part of its operand of shape {:?}. A softmax can only be the last step, over the classes",
                logits.sides
            ));
        }
        Ok(Live {
            finish: Some(if node.op_type == "Softmax" { Finish::Softmax } else { Finish::LogSoftmax }),
            ..logits
        })
    }

    fn dropout(&mut self, node: &Node) -> Result<Live, String> {
        let probability = self
            .optional(node, 1)?
            .and_then(|ratio| ratio.values.first().copied())
            .map_or(node.float("ratio", 0.5), |ratio| ratio as f32);
        if probability > 0.0 && self.optional(node, 2)?.is_some_and(|training| training.values.contains(&1.0))
        {
            return Err(in_training());
        }
        self.pointwise(node, Op::Dropout { probability })
    }

    fn pointwise(&mut self, node: &Node, op: Op) -> Result<Live, String> {
        let operand = self.live(node, 0)?;
        Ok(self.each_value(node, &operand, op))
    }

    /// Adds an operation that does not care where a value is.
    fn each_value(&mut self, node: &Node, operand: &Live, op: Op) -> Live {
        let operand = self.permutation(node, operand);
        Live { node: self.push(node.title(), op, &[operand.node]), ..operand }
    }
}

fn in_training() -> String {
    "is in training mode. Call model.eval() before the export".into()
}
