//! Operators that the float library runs, each as a model of one node.

use std::{
    fmt,
    sync::{Arc, Mutex},
};

use clipscope_float::{Array, Session};
use clipscope_model::{Foreign, ForeignFunction, Graph, NodeId, Op, Shape};
use prost::Message;

use super::{
    Importer,
    bounds::{self, Obstacle},
    filters::Filter,
    stand_ins,
    value::{Constant, Live, Value, natural_shape},
};
use crate::onnx::{
    proto::{self, Node, data_type},
    upgrade::OLDEST_WRITTEN,
    writer::Writer,
};

/// Loading a node counts as this many values of work, which bounds how many a loop can ask for.
pub(super) const LOADING: usize = 1 << 14;

impl Importer<'_> {
    /// `reason` tells why it has no integer form. An optional operand that is left out is `None`.
    pub(super) fn in_library(
        &mut self,
        node: &Node,
        operands: &[Option<Value>],
        reason: &str,
    ) -> Result<Vec<Value>, Obstacle> {
        bounds::check(node, operands)?;
        let given = || operands.iter().flatten();
        self.work.spend(LOADING + given().map(Value::len).sum::<usize>())?;
        let lives: Vec<&Live> = given().filter_map(Value::live).collect();
        let refused = |cause: String| {
            Obstacle::Fault(format!("cannot be run by the library of float operators ({cause})"))
        };
        let filters = self.filters(node)?;
        let session =
            clipscope_float::load(model_of(node, operands, filters, self.opset)).map_err(refused)?;

        // Only the shapes of these results count, unless all operands are constants.
        let filled = |with: f32| {
            let array = |live: &&Live| Array {
                sides: live.sides.clone(),
                is_integer: live.is_integer,
                values: vec![with; live.len()],
            };
            session.run(lives.iter().map(array).collect())
        };
        let results: Option<Vec<Array>> =
            filled(0.0).or_else(|_| filled(1.0)).map_err(refused)?.into_iter().collect();
        let results = results.ok_or(Obstacle::Unmeasurable("gives a sequence"))?;
        let len = results.iter().map(|result| result.values.len()).sum();
        self.work.spend(len)?;
        let values = if lives.is_empty() || len == 0 {
            results.iter().map(constant).collect()
        } else {
            let (shape, mut values) = laid_out(&results, lives[0])?;
            let placed = |value: &Value| Placed {
                sides: value.sides().to_vec(),
                is_integer: value.is_integer(),
                places: value.live().map_or(Vec::new(), Live::stored_places),
            };
            let function = Arc::new(Function {
                session,
                operands: given().filter(|it| it.live().is_some()).map(placed).collect(),
                results: values.iter().map(placed).collect(),
                failure: Mutex::default(),
            });
            let (weights, multiplications) = cost(node, operands, len);
            let foreign = Foreign {
                function,
                output: shape,
                kind: node.op_type.clone(),
                reason: reason.into(),
                weights,
                multiplications,
            };
            let id = self.push(
                node.title(),
                Op::Foreign(foreign),
                &Vec::from_iter(lives.iter().map(|live| live.node)),
            );
            for value in &mut values {
                if let Value::Live(live) = value {
                    live.node = id;
                }
            }
            values
        };
        // A result that has no name was not asked for.
        let (mut values, blank) = (values.into_iter(), || Value::Constant(Constant::scalar(0.0)));
        Ok(node
            .output
            .iter()
            .map(|name| if name.is_empty() { None } else { values.next() }.unwrap_or_else(blank))
            .collect())
    }

    /// A node that holds this constant for every sample.
    pub(super) fn constant_node(&mut self, node: &Node, constant: &Constant, shape: Shape) -> NodeId {
        let values = shape.interleave(&Vec::from_iter(constant.values.iter().map(|&value| value as f32)));
        self.push(&format!("{}.constant", node.title()), copying(Some(values), shape), &[Graph::INPUT])
    }

    /// The same value, from a node that reads `others` too, so that nothing is folded into those or equalizes them.
    pub(super) fn guarding(&mut self, node: &Node, value: Live, others: &[NodeId]) -> Live {
        Live {
            node: self.push(node.title(), copying(None, value.shape), &[&[value.node], others].concat()),
            ..value
        }
    }
}

/// The node with its constants, and with inputs for its other operands.
fn model_of(node: &Node, operands: &[Option<Value>], filters: Option<Vec<Filter>>, opset: i64) -> Vec<u8> {
    let (mut writer, mut node) = (Writer::new(opset.max(OLDEST_WRITTEN), std::iter::empty()), node.clone());
    let name = |operand: &Option<Value>| match operand {
        None => String::new(),
        Some(Value::Constant(Constant { sides, values, is_integer: true })) => writer.tensor(
            "constant",
            data_type::INT64,
            sides,
            values.iter().flat_map(|&value| (value as i64).to_le_bytes()),
        ),
        Some(Value::Constant(Constant { sides, values, .. })) => writer.tensor(
            "constant",
            data_type::FLOAT,
            sides,
            values.iter().flat_map(|&value| (value as f32).to_le_bytes()),
        ),
        Some(Value::Live(live)) => {
            let (name, kind) =
                (writer.unique("operand"), if live.is_integer { data_type::INT32 } else { data_type::FLOAT });
            writer.graph.input.push(proto::Port::new(&name, kind, None));
            name
        }
    };
    node.input = operands.iter().map(name).collect();
    for name in node.output.iter_mut().filter(|name| !name.is_empty()) {
        *name = writer.unique("result");
        writer.graph.output.push(proto::Port { name: name.clone(), kind: None });
    }
    node.output.truncate(node.output.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1));
    let domain = Some(node.domain.clone()).filter(|_| !node.is_standard());
    stand_ins::write(&mut writer, node, operands, filters, opset);
    let sets = domain.map(|domain| (domain, 1)).into_iter().chain([(String::new(), writer.opset)]);
    let opset_import = sets.map(|(domain, version)| proto::OperatorSet { domain, version }).collect();
    proto::Model { ir_version: 10, graph: Some(writer.graph), opset_import, ..proto::Model::default() }
        .encode_to_vec()
}

fn constant(array: &Array) -> Value {
    Value::Constant(Constant::new(
        array.sides.clone(),
        array.values.iter().map(|&value| value.into()).collect(),
        array.is_integer,
    ))
}

/// The shape of a node that holds all these results, and each as a part of it. The layout is that which the next layer
/// most likely wants.
fn laid_out(results: &[Array], operand: &Live) -> Result<(Shape, Vec<Value>), String> {
    let len: usize = results.iter().map(|result| result.values.len()).sum();
    let whole = match results {
        [only] if only.sides == operand.sides && operand.is_permutation() => operand.clone(),
        [Array { sides, .. }] if sides.len() == 4 && sides[0] == 1 => {
            Live::new(Graph::INPUT, natural_shape(sides), sides.clone())
        }
        [Array { sides, .. }] => {
            let features = sides.last().copied().unwrap_or(1);
            Live::new(Graph::INPUT, Shape::new(features, 1, len / features), vec![features, len / features])
                .transposed(vec![1, 0])?
        }
        _ => Live::new(Graph::INPUT, Shape::new(1, 1, len), vec![len]),
    };
    let mut start = 0;
    let part = |result: &Array| {
        if result.values.is_empty() {
            return Ok(constant(result));
        }
        start += result.values.len();
        let part = whole.part(start - result.values.len()..start, &result.sides)?;
        Ok(Value::Live(Live { is_integer: result.is_integer, finish: None, ..part }))
    };
    Ok((whole.shape, results.iter().map(part).collect::<Result<_, String>>()?))
}

/// A node's weights, and its multiply-adds for results of `len` values.
fn cost(node: &Node, operands: &[Option<Value>], len: usize) -> (usize, u64) {
    let is_weights = |it: &&Constant| !it.is_integer && it.sides.iter().filter(|&&side| side > 1).count() > 1;
    let weights: usize = operands
        .iter()
        .flatten()
        .filter_map(Value::constant)
        .filter(is_weights)
        .map(|it| it.values.len())
        .sum();
    let sides = |nth: usize| operands.get(nth).and_then(Option::as_ref).map_or(&[][..], Value::sides);
    let product = |sides: &[usize]| sides.iter().product::<usize>() as u64;
    let each_of_first = || product(sides(1).get(1..).unwrap_or_default());
    let multiplications = match node.op_type.as_str() {
        "MatMul" | "Gemm" => len as u64 * sides(0).last().map_or(0, |&depth| depth as u64),
        "Conv" => len as u64 * each_of_first(),
        "ConvTranspose" => product(sides(0)) * each_of_first(),
        "LSTM" | "GRU" => weights as u64 * product(sides(0).get(..2).unwrap_or_default()),
        _ => 0,
    };
    (weights, multiplications)
}

/// An array whose values lie at these places in a node's result.
struct Placed {
    sides: Vec<usize>,
    is_integer: bool,
    places: Vec<u32>,
}

struct Function {
    session: Box<dyn Session>,
    operands: Vec<Placed>,
    results: Vec<Placed>,
    failure: Mutex<Option<String>>,
}

impl Function {
    fn try_run(&self, operands: &[&[f32]], result: &mut [f32]) -> Result<(), String> {
        let gathered = |(placed, stored): (&Placed, &&[f32])| Array {
            sides: placed.sides.clone(),
            is_integer: placed.is_integer,
            values: placed
                .places
                .iter()
                .map(|&place| stored.get(place as usize).copied().unwrap_or(0.0))
                .collect(),
        };
        let arrays = self.session.run(self.operands.iter().zip(operands).map(gathered).collect())?;
        for (placed, array) in self.results.iter().zip(arrays) {
            let array = array
                .filter(|array| array.sides == placed.sides)
                .ok_or("the shape of its result depends on the data")?;
            placed.places.iter().zip(array.values).for_each(|(&place, value)| result[place as usize] = value);
        }
        Ok(())
    }
}

impl ForeignFunction for Function {
    fn run(&self, operands: &[&[f32]], result: &mut [f32]) {
        if let (Err(cause), Ok(mut failure)) = (self.try_run(operands, result), self.failure.lock()) {
            *failure = Some(cause);
        }
    }

    fn take_failure(&self) -> Option<String> {
        self.failure.lock().ok()?.take()
    }
}

impl fmt::Debug for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a function of {} operands", self.operands.len())
    }
}

/// Gives these values, or else its first operand.
#[derive(Debug)]
struct Copying(Option<Vec<f32>>);

impl ForeignFunction for Copying {
    fn run(&self, operands: &[&[f32]], result: &mut [f32]) {
        result.copy_from_slice(self.0.as_deref().unwrap_or(operands[0]));
    }

    fn take_failure(&self) -> Option<String> {
        None
    }
}

/// It computes nothing, so it has no reason to report.
fn copying(values: Option<Vec<f32>>, output: Shape) -> Op {
    let (function, kind) = (Arc::new(Copying(values)), "Identity".into());
    Op::Foreign(Foreign { function, output, kind, reason: String::new(), weights: 0, multiplications: 0 })
}
