//! From an ONNX graph to ours, for one sample. All that does not depend on the sample is worked out here.

mod activations;
mod arithmetic;
mod bounds;
mod building;
mod constants;
mod control;
mod filters;
mod gelu;
mod in_place;
mod inputs;
mod layers;
mod layout;
mod library;
mod operands;
mod outputs;
mod pools;
mod resize;
mod split;
mod stand_ins;
mod transposed;
mod value;
mod window;

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use clipscope_model::{Activation, Graph, Op, Shape};

pub(crate) use self::inputs::Feed;
pub(super) use self::layers::layer_name;
use self::value::{Live, Value, axis_of};
use super::{
    Finish, Interface, Onnx,
    proto::{self, Node},
    source::{Site, Source},
    support,
};
use crate::{
    BuiltModel, QuantizedFile, Unread,
    limits::{self, Allowance},
};

/// Bounds the time and memory of working out shapes, beyond the weights themselves.
const WORKING_VALUES: u64 = 1 << 29;
const MOST_OUTPUTS: usize = 1024;
const MOST_PENDING_MOVES: usize = 32;

/// `first` is the output that labels are compared with. With `keeps_others`, every other follows it.
///
/// A classifier of one size, with forms of ours throughout, is exported afresh. Any other model is exported in place.
pub(crate) fn import(onnx: &Onnx, feed: Feed, first: &str, keeps_others: bool) -> Result<BuiltModel, String> {
    let all = onnx.graph().output.iter().map(|port| port.name.as_str());
    let (mut names, others): (Vec<&str>, Vec<&str>) = all.partition(|&name| name == first);
    names.truncate(1);
    if names.is_empty() || others.len() >= MOST_OUTPUTS {
        return Err(format!("it lacks the output \"{first}\", or has over {MOST_OUTPUTS}. Export it again"));
    }
    names.extend(others.into_iter().filter(|_| keeps_others));
    let has_one_size =
        matches!(feed, Feed::Images(_)) && onnx.declared().is_some_and(|declared| !declared.is_open());
    let afresh = has_one_size.then(|| Importer::new(onnx, feed, false).build(feed, &names).ok()).flatten();
    afresh.map_or_else(|| Importer::new(onnx, feed, true).build(feed, &names), Ok)
}

/// The state of one import. The errors of its methods continue a sentence about the node.
struct Importer<'a> {
    onnx: &'a Onnx,
    opset: i64,
    /// What the file's batch is fixed at. It is read as if it were 1.
    batch: usize,
    /// The first input that is an image, or else the whole sample.
    picture: Shape,
    stored: HashMap<&'a str, &'a proto::Tensor>,
    values: HashMap<&'a str, Value>,
    graph: Graph,
    names: HashSet<String>,
    weights: Allowance,
    work: Allowance,
    /// By the index of a node, its name in the file when an operation on each value last read it.
    operand_names: HashMap<usize, Arc<str>>,
    /// The linear layers whose operand has its features along its last axis, in our order.
    feature_readers: HashSet<String>,

    /// Whether the export will edit the file's graph. The fields that follow serve only that.
    is_in_place: bool,
    has_open_axes: bool,
    /// The constants that would be others with another size of input.
    varying: HashSet<&'a str>,
    /// Why all that is read now must stay in float, if it must.
    float_because: Option<&'static str>,
    /// The operations that the node in hand has become so far.
    pending: Vec<Site>,
    sites: HashMap<usize, Vec<Site>>,
    unread: Vec<Unread>,
    /// By name, why a value is not computed, and whether that is a fault.
    unread_values: HashMap<&'a str, (String, bool)>,
    /// The computed values that unread nodes take.
    frontier: Vec<&'a str>,
}

impl<'a> Importer<'a> {
    fn new(onnx: &'a Onnx, feed: Feed, is_in_place: bool) -> Self {
        Self {
            onnx,
            opset: onnx.model.opset().unwrap_or_default(),
            batch: 1,
            picture: feed.picture(),
            stored: onnx.graph().initializer.iter().map(|tensor| (tensor.name.as_str(), tensor)).collect(),
            values: HashMap::new(),
            graph: Graph::new(feed.shape(), []),
            names: HashSet::from(["input".to_owned()]),
            weights: Allowance::new(limits::WEIGHTS),
            work: Allowance::new(WORKING_VALUES),
            operand_names: HashMap::new(),
            feature_readers: HashSet::new(),
            is_in_place,
            has_open_axes: onnx
                .inputs()
                .iter()
                .any(|port| port.sides().is_none_or(|sides| sides.contains(&None))),
            varying: HashSet::new(),
            float_because: None,
            pending: Vec::new(),
            sites: HashMap::new(),
            unread: Vec::new(),
            unread_values: HashMap::new(),
            frontier: Vec::new(),
        }
    }

    fn build(mut self, feed: Feed, names: &[&'a str]) -> Result<BuiltModel, String> {
        let inputs = self.begin(feed)?;
        let outputs =
            if self.is_in_place { self.outputs_in_place(names) } else { self.outputs_afresh(names) }?;
        let Self { onnx, mut graph, sites, unread, is_in_place, feature_readers, .. } = self;
        graph.set_outputs(outputs.iter().map(|(port, node)| (port.name.clone(), *node)));
        graph.drop_unused_parameters();
        let network = graph.fold().map_err(|error| error.to_string())?;
        let mut network = network.with_balances(|layer| feature_readers.contains(&layer.name));
        let quantized = onnx
            .levels
            .as_ref()
            .map(|levels| QuantizedFile { plan: levels.plan(&mut network), bytes: onnx.bytes });

        let mut outputs = Vec::from_iter(outputs.into_iter().map(|output| output.0));
        outputs.sort_by_cached_key(|output| {
            onnx.graph().output.iter().position(|port| port.name == output.name)
        });
        let source = is_in_place.then(|| Source {
            file: onnx.file.clone(),
            model: onnx.model.clone(),
            sites: sites.into(),
        });
        let batch = onnx.declared().map_or("batch".into(), |declared| declared.batch_name);
        let interface = Interface { inputs, outputs, batch, source };
        Ok(BuiltModel {
            graph,
            network,
            interface,
            architecture: None,
            form: crate::Form::only(),
            trained: None,
            quantized,
            notes: Vec::new(),
            unread,
        })
    }

    /// Reads the nodes that `output` needs and that have not been read yet.
    fn run(&mut self, output: &'a str) -> Result<(), String> {
        let (mut needed, mut steps) = (HashSet::from([output]), Vec::new());
        let is_new = |name: &str| !self.values.contains_key(name) && !self.unread_values.contains_key(name);
        for node in self.onnx.graph().node.iter().rev() {
            if node.output.iter().any(|name| needed.contains(name.as_str()) && is_new(name)) {
                steps.push((node, Vec::from_iter(node.reads().filter(|name| needed.insert(name)))));
            }
        }
        if !self.is_in_place && !steps.iter().all(|step| support::is_known(step.0, false)) {
            return Err("it needs the float library".into());
        }
        // With a single output, no later walk can need a value that this one is done with.
        let forgets = !self.is_in_place && self.onnx.graph().output.len() == 1;
        for (node, last_uses) in steps.into_iter().rev() {
            if self.is_in_place {
                self.read_in_place(node)?;
                continue;
            }
            let results = self.results(node)?;
            last_uses.into_iter().filter(|_| forgets).for_each(|name| drop(self.values.remove(name)));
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
        if kind == "MaxPool"
            && node.output.get(1).is_some_and(|indices| !indices.is_empty())
            && self.is_in_place
        {
            return Err("has no integer form with indices".into());
        }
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
            "ConvTranspose" => self.conv_transpose(node),
            "Resize" | "Upsample" => self.resize(node),
            "DepthToSpace" | "SpaceToDepth" => self.shuffle_pixels(node),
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
            return Err("has no integer form".into());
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
}

/// A whole sentence about a node, with the way out.
fn described(node: &Node, problem: &str) -> String {
    let way_out =
        if problem.contains(". ") { "" } else { ". Change that part of the model, and export it again" };
    let domain = if node.is_standard() { String::new() } else { format!("{}.", node.domain) };
    format!("the {domain}{} node \"{}\" {problem}{way_out}", node.op_type, node.title())
}

fn in_training() -> String {
    "is in training mode. Call model.eval() before the export".into()
}
