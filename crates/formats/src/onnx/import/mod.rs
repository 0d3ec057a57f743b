//! From an ONNX graph to ours, for one image. All that does not depend on the image is worked out here.

mod arithmetic;
mod building;
mod constants;
mod layers;
mod layout;
mod operands;
mod pools;
mod value;
mod window;

use std::collections::{HashMap, HashSet};

use clipscope_model::{Curve, Graph, Note, Op, Shape};

use self::value::{Live, Value, axis_of};
use super::{
    Finish, Interface, Onnx,
    interface::{Declared, Terminal},
    proto::{self, Node},
};
use crate::{
    Fitted,
    error::listed,
    limits::{self, Allowance},
};

/// Bounds the time and memory of working out shapes, beyond the weights themselves.
const WORKING_VALUES: u64 = 1 << 28;
const MOST_PENDING_MOVES: usize = 32;

pub(super) fn import(onnx: &Onnx, image: Shape, output: &str) -> Result<Fitted, String> {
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

    let mut importer = Importer {
        onnx,
        opset: onnx.opset.unwrap_or_default(),
        batch: declared.batch,
        stored: onnx.graph.initializer.iter().map(|tensor| (tensor.name.as_str(), tensor)).collect(),
        values: HashMap::from([(port.name.as_str(), Value::Live(input))]),
        graph: Graph::new(image, []),
        names: HashSet::from(["input".to_owned()]),
        weights: Allowance::new(limits::WEIGHTS),
        work: Allowance::new(WORKING_VALUES),
    };
    let output = onnx.graph.output.iter().find(|port| port.name == output);
    let output = output.ok_or("it has no such output. Export it again")?;
    importer.run(&output.name)?;
    let Value::Live(logits) =
        importer.value(&output.name).map_err(|problem| format!("its output {problem}. Export it again"))?
    else {
        return Err("its output does not depend on its input. Export it again".into());
    };
    if logits.sides.iter().filter(|&&side| side > 1).count() > 1 {
        return Err(format!(
            "its output \"{}\" has shape {:?}, not one score for each class. Give an image classifier",
            output.name, logits.sides
        ));
    }
    let last = importer.settle(&output.name, &logits, Shape::new(logits.len(), 1, 1));
    importer.graph.end_at(last);
    let network = importer.graph.fold().map_err(|error| error.to_string())?;

    let export_notes = export_notes(onnx, &output.name, &declared, image);
    let interface = Interface {
        input: Terminal { name: port.name.clone(), sides, data_type: port.elem_type() },
        output: Terminal {
            name: output.name.clone(),
            sides: logits.sides.strip_prefix(&[1]).unwrap_or(&logits.sides).to_vec(),
            data_type: output.elem_type(),
        },
        batch: declared.batch_name,
        channels_last: declared.channels_last,
        finish: logits.finish,
    };
    let notes = (onnx.graph.output.len() > 1)
        .then(|| Note::info(format!("the scores are taken from the output \"{}\"", output.name)));
    Ok(Fitted {
        graph: importer.graph,
        network,
        interface,
        architecture: None,
        trained: None,
        notes: Vec::from_iter(notes),
        export_notes,
    })
}

/// What the source has and an export would not.
fn export_notes(onnx: &Onnx, output: &str, declared: &Declared, image: Shape) -> Vec<Note> {
    let others: Vec<String> = onnx
        .outputs()
        .into_iter()
        .filter(|&other| other != output)
        .map(|other| format!("\"{other}\""))
        .collect();
    let dropped = (!others.is_empty())
        .then(|| format!("the export has only the output \"{output}\", and drops {}", listed(&others, 4)));
    let fixed = declared.is_open().then(|| {
        format!("the export takes only {image} images, though the model leaves their size symbolic")
    });
    dropped.into_iter().chain(fixed).map(Note::warning).collect()
}

/// The errors of its methods continue a sentence about the node.
struct Importer<'a> {
    onnx: &'a Onnx,
    opset: i64,
    /// What the file's batch is fixed at. It is read as if it were 1.
    batch: usize,
    stored: HashMap<&'a str, &'a proto::Tensor>,
    values: HashMap<&'a str, Value>,
    graph: Graph,
    names: HashSet<String>,
    weights: Allowance,
    work: Allowance,
}

impl<'a> Importer<'a> {
    /// Reads the nodes that `output` needs, and forgets each value after its last use.
    fn run(&mut self, output: &'a str) -> Result<(), String> {
        let (mut needed, mut steps) = (HashSet::from([output]), Vec::new());
        for node in self.onnx.graph.node.iter().rev() {
            if node.output.iter().any(|name| needed.contains(name.as_str())) {
                let last_uses: Vec<&String> =
                    node.input.iter().filter(|name| !name.is_empty() && needed.insert(name)).collect();
                steps.push((node, last_uses));
            }
        }
        for (node, last_uses) in steps.into_iter().rev() {
            let value =
                self.evaluate(node).and_then(|value| self.account(node, value)).map_err(|problem| {
                    let way_out = if problem.contains(". ") {
                        ""
                    } else {
                        ". Change that part of the model, and export it again"
                    };
                    format!("the {} node \"{}\" {problem}{way_out}", node.op_type, node.title())
                })?;
            last_uses.into_iter().for_each(|name| drop(self.values.remove(name.as_str())));
            self.values.insert(&node.output[0], value);
        }
        Ok(())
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
        let live = match kind {
            "Conv" => self.conv(node),
            "Gemm" | "MatMul" => self.product(node),
            "BatchNormalization" => self.batch_norm(node),
            "MaxPool" | "AveragePool" | "GlobalMaxPool" | "GlobalAveragePool" => self.pool(node),
            "ReduceMean" => self.reduce_mean(node),
            "Softmax" | "LogSoftmax" => self.softmax(node),
            "Dropout" => self.dropout(node),
            "Relu" => self.pointwise(node, Op::Relu),
            "Sigmoid" => self.pointwise(node, Op::Curve(Curve::Sigmoid)),
            "Tanh" => self.pointwise(node, Op::Curve(Curve::Tanh)),
            "HardSwish" => self.pointwise(node, Op::Curve(Curve::HardSwish)),
            "HardSigmoid" => self.pointwise(
                node,
                Op::Curve(Curve::HardSigmoid {
                    slope: node.float("alpha", 0.2),
                    offset: node.float("beta", 0.5),
                }),
            ),
            "Clip" => return self.clip(node),
            "Add" | "Sum" | "Sub" | "Mul" | "Div" | "Max" | "Min" | "Neg" => return self.arithmetic(node),
            "Identity" => return self.input(node, 0),
            "Reshape" | "Flatten" | "Squeeze" | "Unsqueeze" => return self.reshape(node),
            "Transpose" | "Slice" | "Pad" | "Expand" | "Gather" => return self.rearrange(node),
            "Concat" => return self.concat(node),
            "Cast" | "CastLike" => return self.cast(node),
            _ => return self.fold_constant(node).map(Value::Constant),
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

    /// For an operation that does not care where a value is.
    fn each_value(&mut self, node: &Node, operand: &Live, op: Op) -> Live {
        let operand = self.permutation(node, operand);
        Live { node: self.push(node.title(), op, &[operand.node]), ..operand }
    }
}

fn in_training() -> String {
    "is in training mode. Call model.eval() before the export".into()
}
