//! A QDQ model as a float one: real values in place of its stored codes, and a Clip in place of each quantizer.

use std::collections::{HashMap, HashSet};

use clipscope_model::FileLevels;
use clipscope_quant::Levels;

use super::{
    dialects::store,
    import::layer_name,
    proto::{Graph, Node, Tensor, data_type::*},
};
use crate::{
    File,
    limits::{self, Allowance},
};

/// This gives `None`, and changes nothing, for a model with no quantizers. Any that it cannot read stay in the graph.
pub(super) fn dequantize(graph: &mut Graph, file: &File) -> Result<Option<FileLevels>, String> {
    if !graph.node.iter().any(|node| node.op_type == "DequantizeLinear") {
        return Ok(None);
    }
    let mut reader = Reader::new(graph, file);
    for mut node in std::mem::take(&mut graph.node) {
        node.input.iter_mut().for_each(|name| *name = reader.renamed.get(name).unwrap_or(name).clone());
        let read = reader
            .read(graph, &node)
            .map_err(|problem| format!("its node \"{}\": {problem}", node.title()))?;
        if !read {
            let steps = node.input.get(1).and_then(|weights| reader.steps.get(weights));
            reader.levels.steps.extend(steps.map(|steps| (layer_name(&node).to_owned(), steps.clone())));
            graph.node.push(node);
        }
    }
    // A quantizer has been left out, so nothing else may want its codes.
    let outputs = graph.output.iter().map(|port| port.name.as_str());
    let read: HashSet<String> =
        graph.node.iter().flat_map(Node::reads).chain(outputs).map(str::to_owned).collect();
    graph.node.extend(reader.quantizers.into_iter().filter(|it| read.contains(&it.0)).map(|it| it.1));
    graph.input.retain(|port| read.contains(&port.name) || !reader.stored.contains_key(&port.name));
    graph.initializer.retain(|tensor| read.contains(&tensor.name));
    Ok(Some(reader.levels))
}

struct Reader<'a> {
    file: &'a File,
    stored: HashMap<String, Tensor>,
    names: HashSet<String>,
    outputs: HashSet<String>,
    /// The values that several nodes read.
    shared: HashSet<String>,
    /// The results that are probabilities.
    finished: HashSet<String>,
    /// By the name of its codes, each QuantizeLinear so far.
    quantizers: HashMap<String, Node>,
    /// The tensor that stands for the result of each constant's DequantizeLinear, and by that name its steps.
    renamed: HashMap<String, String>,
    steps: HashMap<String, Vec<f32>>,
    values: Allowance,
    levels: FileLevels,
}

impl<'a> Reader<'a> {
    fn new(graph: &Graph, file: &'a File) -> Self {
        let constants = graph.node.iter().filter(|node| node.op_type == "Constant");
        let constants = constants
            .filter_map(|node| Some((node.output.first()?, node.attribute("value")?.tensor.as_deref()?)));
        let all = graph.initializer.iter().map(|tensor| (&tensor.name, tensor)).chain(constants);
        let stored: HashMap<String, Tensor> = all
            .map(|(name, tensor)| (name.clone(), Tensor { name: name.clone(), ..tensor.clone() }))
            .collect();
        let is_finish = |node: &&Node| matches!(node.op_type.as_str(), "Softmax" | "LogSoftmax" | "Sigmoid");
        let made =
            graph.node.iter().flat_map(|node| &node.output).chain(graph.input.iter().map(|port| &port.name));
        let mut read = HashSet::new();
        let shared = graph
            .node
            .iter()
            .flat_map(Node::reads)
            .filter(|&name| !read.insert(name))
            .map(str::to_owned)
            .collect();
        Self {
            file,
            shared,
            names: made.chain(stored.keys()).cloned().collect(),
            stored,
            outputs: graph.output.iter().map(|port| port.name.clone()).collect(),
            finished: graph.node.iter().filter(is_finish).flat_map(|node| node.output.clone()).collect(),
            quantizers: HashMap::new(),
            renamed: HashMap::new(),
            steps: HashMap::new(),
            values: Allowance::new(limits::WEIGHTS),
            levels: FileLevels::default(),
        }
    }

    /// Returns whether it has put something else in the node's place.
    fn read(&mut self, graph: &mut Graph, node: &Node) -> Result<bool, String> {
        let ([codes, scale, ..], [result]) = (&node.input[..], &node.output[..]) else { return Ok(false) };
        if node.op_type == "QuantizeLinear" {
            self.quantizers.insert(result.clone(), node.clone());
            return Ok(true);
        }
        if node.op_type != "DequantizeLinear" || node.int("block_size", 0) != 0 {
            return Ok(false);
        }
        let zero = node.input.get(2).and_then(|name| self.stored.get(name)).cloned();
        let Some(steps) = self.stored.get(scale).cloned() else { return Ok(false) };
        let (steps, zeros) =
            (self.numbers(&steps)?, zero.as_ref().map_or(Ok(vec![0.0]), |it| self.numbers(it))?);
        if steps.is_empty()
            || zeros.is_empty()
            || !steps.iter().all(|&step| step > 0.0 && (step as f32).is_finite())
        {
            return Err("its scales must be above 0. Quantize the model again".into());
        }
        let source = self.quantizers.get(codes).map(|quantizer| quantizer.input[0].clone());
        let span = match zero.map_or(UINT8, |zero| zero.data_type) {
            UINT8 => Some([0.0, 255.0]),
            INT8 => Some([-128.0, 127.0]),
            _ => None,
        };
        match (self.stored.get(source.as_ref().unwrap_or(codes)).cloned(), source, span) {
            (Some(tensor), None, _) => self.weights(graph, node, &tensor, [&steps, &zeros], None)?,
            // Training leaves the weights in float, with a quantizer after them.
            (Some(tensor), Some(_), Some(_)) => self.weights(graph, node, &tensor, [&steps, &zeros], span)?,
            (None, Some(source), Some(span)) if steps.len() == 1 => {
                let [lowest, highest] = span.map(|end| (end - zeros[0]) as i32);
                self.activation(graph, &source, result, Levels { lowest, highest, step: steps[0] as f32 });
            }
            _ => return Ok(false),
        }
        Ok(true)
    }

    fn activation(&mut self, graph: &mut Graph, source: &str, result: &str, levels: Levels) {
        // A network ends before its softmax, and an output's kind is known by its last operator.
        if self.finished.contains(source) && self.outputs.contains(result) {
            self.levels.finished.insert(result.to_owned(), levels);
            return graph.node.push(Node::new("Identity", &[source], result, vec![]));
        }
        let [low, high] = levels.ends();
        let [low, high] =
            [("min", low), ("max", high)].map(|(role, end)| store(graph, result, role, vec![], &[end]));
        let clip = Node::new("Clip", &[source, &low, &high], result, vec![]);
        self.levels.activations.insert(clip.title().to_owned(), levels);
        graph.node.push(clip);
    }

    /// The tensor holds codes, unless there is a `span` to round it to.
    fn weights(
        &mut self,
        graph: &mut Graph,
        node: &Node,
        tensor: &Tensor,
        [steps, zeros]: [&[f64]; 2],
        span: Option<[f64; 2]>,
    ) -> Result<(), String> {
        let (numbers, rank) = (self.numbers(tensor)?, tensor.dims.len() as i64);
        let axis = node.int("axis", 1).rem_euclid(rank.max(1)) as usize;
        if steps.len() > 1 && tensor.dims.get(axis) != Some(&(steps.len() as i64)) {
            return Err(format!(
                "it has {} scales for a tensor of {:?}. Quantize the model again",
                steps.len(),
                tensor.dims
            ));
        }
        let run = tensor.dims.iter().skip(axis + 1).product::<i64>().max(1) as usize;
        let real = |(nth, &number): (usize, &f64)| {
            let (step, zero) = (steps[nth / run % steps.len()], zeros[nth / run % zeros.len()]);
            let rounded = |[low, high]: [f64; 2]| {
                (f64::from((number as f32 / step as f32).round_ties_even()) + zero).clamp(low, high)
            };
            ((span.map_or(number, rounded) - zero) * step) as f32
        };
        // Layers are named after their weights, as they are in the float model.
        let (result, own) = (&node.output[0], tensor.name.strip_suffix("_quantized").unwrap_or(&tensor.name));
        let is_free = !self.steps.contains_key(own) && (own == tensor.name || !self.names.contains(own));
        let is_private = !self.outputs.contains(result) && !self.shared.contains(&tensor.name);
        // A Constant node stays in the graph, and keeps its name.
        let is_initializer = graph.initializer.iter().any(|it| it.name == tensor.name);
        let name = if is_free && is_private && is_initializer { own } else { result }.to_owned();
        let raw_data = numbers.iter().enumerate().map(real).flat_map(f32::to_le_bytes).collect();
        graph.initializer.retain(|tensor| tensor.name != name);
        graph.initializer.push(Tensor {
            name: name.clone(),
            dims: tensor.dims.clone(),
            data_type: FLOAT,
            raw_data,
            ..Tensor::default()
        });
        self.steps.insert(name.clone(), steps.iter().map(|&step| step as f32).collect());
        self.renamed.insert(result.clone(), name);
        Ok(())
    }

    fn numbers(&mut self, tensor: &Tensor) -> Result<Vec<f64>, String> {
        let count = tensor.dims.iter().fold(1usize, |count, &side| count.saturating_mul(side as usize));
        self.values.spend(count)?;
        if tensor.data_type != INT4 {
            let (element, _) = tensor.header()?;
            return tensor.with_bytes(self.file, |bytes| element.doubles(bytes));
        }
        let pairs = Tensor { data_type: UINT8, dims: vec![count.div_ceil(2) as i64], ..tensor.clone() };
        let halves = |&byte: &u8| [(byte << 4) as i8 >> 4, byte as i8 >> 4].map(f64::from);
        pairs.with_bytes(self.file, |bytes| bytes.iter().flat_map(halves).take(count).collect())
    }
}
