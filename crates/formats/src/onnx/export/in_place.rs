//! A model's own graph, with quantizers put into it.

use std::collections::HashMap;

use clipscope_model::{
    Layer, ModelError, Network, Plan,
    onnx::{ChannelMap, OnnxNode, OnnxWriter},
};

use super::{
    ExportOptions,
    quantizers::{Levels, demands, write_bias, write_weights},
    tidy,
};
use crate::onnx::{
    proto::{self, Node},
    source::{Site, Source, Spelling, WeightOrder, address},
    upgrade::OLDEST_WRITTEN,
    writer::Writer,
};

pub(super) fn write(
    network: &Network,
    source: &Source,
    plan: &Plan,
    export: &ExportOptions,
) -> Result<proto::Model, ModelError> {
    let (own, opset) = (source.model.graph(), source.model.opset().unwrap_or_default());
    let mut editor = Editor {
        network,
        plan,
        export,
        source,
        writer: Writer::new(opset.max(OLDEST_WRITTEN), tidy::names(own)),
        indices: network
            .nodes()
            .iter()
            .enumerate()
            .map(|(index, node)| (node.name.as_str(), index))
            .collect(),
        demands: demands(network, plan),
        levels: HashMap::new(),
    };
    let (mut graph, mut writer) = (editor.graph(own), editor.writer);
    tidy::upgrade(&mut graph, &mut writer, opset);
    graph.initializer.append(&mut writer.graph.initializer);
    tidy::prune(&mut graph);
    tidy::gather_tensors(&mut graph, &source.file).map_err(ModelError::Source)?;
    tidy::compute_in_f32(&mut graph, &mut writer);

    let mut opset_import = source.model.opset_import.clone();
    opset_import.iter_mut().filter(|set| set.is_standard()).for_each(|set| set.version = writer.opset);
    Ok(proto::Model {
        ir_version: source.model.ir_version.max(((writer.opset - 1) / 2).clamp(7, 10)),
        graph: Some(graph),
        opset_import,
        metadata_props: source.model.metadata_props.clone(),
        functions: source.model.functions.clone(),
        ..proto::Model::default()
    })
}

struct Editor<'a> {
    network: &'a Network,
    plan: &'a Plan,
    export: &'a ExportOptions,
    source: &'a Source,
    writer: Writer,
    /// By name, the network's nodes. An operation that was folded into another is not among them.
    indices: HashMap<&'a str, usize>,
    demands: Vec<Option<Levels>>,
    /// By name, the levels of each value that comes straight from a quantizer.
    levels: HashMap<String, Levels>,
}

impl Editor<'_> {
    /// New tensors stay with the writer. The outermost graph takes them, since all others can read its tensors.
    fn graph(&mut self, own: &proto::Graph) -> proto::Graph {
        let outer = std::mem::take(&mut self.writer.graph.node);
        own.node.iter().for_each(|node| self.node(node));
        proto::Graph { node: std::mem::replace(&mut self.writer.graph.node, outer), ..own.clone() }
    }

    fn node(&mut self, node: &Node) {
        let sites = self.source.sites.get(&address(node)).map_or(&[][..], Vec::as_slice);
        self.writer.scope = sites.first().map_or(node.title(), |site| &site.name).to_owned();
        let written = sites.iter().try_fold(String::new(), |earlier, site| self.site(node, site, earlier));
        let Some(result) = written.filter(|_| !sites.is_empty()) else {
            let mut copy = node.clone();
            for (inner, own) in
                copy.attribute.iter_mut().filter_map(|it| it.graph.as_deref_mut()).zip(node.graphs())
            {
                *inner = self.graph(own);
            }
            return self.writer.graph.node.push(copy);
        };
        // Only a value that this node has just made may lose its name.
        let is_own = !node.reads().any(|name| name == result)
            && self
                .writer
                .graph
                .node
                .last()
                .is_some_and(|last| last.output == [result.as_str()] && last.name == result);
        if !is_own {
            self.writer.node("Identity", &[&result], vec![]);
        }
        self.writer.graph.node.last_mut().expect("there is one now").output = node.output[..1].to_vec();
        self.levels.extend(self.levels.get(&result).map(|&levels| (node.output[0].clone(), levels)));
    }

    /// Returns the name of the result, or `None` if the file's node is to stay as it is.
    fn site(&mut self, node: &Node, site: &Site, earlier: String) -> Option<String> {
        let index = self.indices.get(site.name.as_str()).copied();
        let result = match &site.spelling {
            Spelling::EachValue { operands, channels } => {
                let names: Vec<&str> =
                    operands.iter().map(|name| name.as_deref().unwrap_or(&earlier)).collect();
                let Some(index) = index.filter(|&index| !self.is_idle(index, names[0])) else {
                    return Some(names[0].to_owned());
                };
                let operands: Vec<String> =
                    names.iter().enumerate().map(|(nth, name)| self.operand(index, nth, name)).collect();
                let (operands, shapes) =
                    (Vec::from_iter(operands.iter().map(String::as_str)), self.network.shapes(index));
                let written = OnnxNode {
                    operands: &operands,
                    input: shapes.input,
                    output: shapes.output,
                    is_flat: false,
                    channels,
                };
                self.network.nodes()[index].op.write_onnx(&mut self.writer, &written)
            }
            Spelling::Same => {
                let (index, mut copy) = (index?, node.clone());
                for nth in 0..self.network.nodes()[index].inputs.len() {
                    copy.input[nth] = self.operand(index, nth, &node.input[nth]);
                }
                // ONNX Runtime's integer pool would count what ceil_mode adds, and there is no other padding.
                if copy.op_type == "AveragePool" && copy.rounds_up() && !copy.has_pads() {
                    copy.remove("count_include_pad");
                }
                self.push(copy)
            }
            Spelling::Layer(order) => self.layer(node, index?, self.network.nodes()[index?].layer()?, order),
        };
        Some(self.at_levels(result, self.demands[index?]))
    }

    /// A quantizer clamps too, which can leave a ReLU after it nothing to do.
    fn is_idle(&self, index: usize, operand: &str) -> bool {
        let bounds = self.network.nodes()[index].op.bounds();
        bounds.zip(self.levels.get(operand)).is_some_and(|([low, high], levels)| levels.lie_within(low, high))
    }

    fn layer(&mut self, node: &Node, index: usize, layer: &Layer, order: &WeightOrder) -> String {
        let (mut copy, placed) = (node.clone(), &self.plan.nodes[index]);
        let input = self.balanced(self.network.nodes()[index].inputs[0], &node.input[0]);
        let input = self.operand(index, 0, &input);
        copy.input = vec![input, write_weights(&mut self.writer, layer, placed, order, self.export)];
        let bias = write_bias(&mut self.writer, layer, placed, self.export);
        if node.op_type == "MatMul" {
            let product = self.push(copy);
            return self.writer.node("Add", &[&product, &bias], vec![]);
        }
        copy.input.push(bias);
        copy.attribute.retain(|attribute| !matches!(attribute.name.as_str(), "alpha" | "beta"));
        self.push(copy)
    }

    /// Writes this node if it is a balance, which the file lacks.
    fn balanced(&mut self, index: usize, operand: &str) -> String {
        let node = &self.network.nodes()[index];
        if !node.is_balance() {
            return operand.to_owned();
        }
        let (shape, channels) = (node.shape, &ChannelMap::along(node.shape.channels, 0));
        let written =
            OnnxNode { operands: &[operand], input: shape, output: shape, is_flat: false, channels };
        node.op.write_onnx(&mut self.writer, &written)
    }

    fn push(&mut self, node: Node) -> String {
        let name = self.writer.unique(&node.op_type);
        self.writer.graph.node.push(Node { output: vec![name.clone()], name: name.clone(), ..node });
        name
    }

    /// An operand at the levels that its reader needs.
    ///
    /// The file's own nodes make the moves before it, so a move that rounds its operand has that done here. Moving and
    /// rounding commute.
    fn operand(&mut self, index: usize, nth: usize, name: &str) -> String {
        let (nodes, plans) = (self.network.nodes(), &self.plan.nodes);
        let is_move = |&source: &usize| nodes[source].is_move();
        let moves = std::iter::successors(Some(nodes[index].inputs[nth]).filter(is_move), |&step| {
            Some(nodes[step].inputs[0]).filter(is_move)
        });
        let mut quantizers: Vec<_> = plans[index]
            .inputs
            .get(nth)
            .into_iter()
            .chain(moves.filter_map(|step| plans[step].inputs.first()))
            .collect();
        quantizers.reverse();
        quantizers
            .into_iter()
            .fold(name.to_owned(), |value, quantizer| self.at_levels(value, Some(Levels::of(quantizer))))
    }

    fn at_levels(&mut self, value: String, wanted: Option<Levels>) -> String {
        let Some(wanted) = wanted.filter(|wanted| self.levels.get(&value) != Some(wanted)) else {
            return value;
        };
        let rounded = wanted.write(&mut self.writer, &value, self.export.has_int8_activations());
        self.levels.insert(rounded.clone(), wanted);
        rounded
    }
}
