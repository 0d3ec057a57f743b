//! What an edited graph needs before it can stand alone.

use std::collections::HashSet;

use clipscope_model::onnx::Attribute;

use crate::{
    File,
    onnx::{
        initializer::element,
        proto::{Graph, Node, Tensor, data_type::FLOAT},
        upgrade,
        writer::Writer,
    },
};

/// The names of all its values and nodes.
pub(super) fn names(graph: &Graph) -> impl Iterator<Item = String> {
    graph.with_inner().into_iter().flat_map(|graph| {
        let made = graph.node.iter().flat_map(|node| node.output.iter().chain([&node.name]));
        made.chain(graph.initializer.iter().map(|it| &it.name))
            .chain(graph.input.iter().map(|it| &it.name))
            .cloned()
    })
}

/// Brings nodes of opset `from` to the writer's.
pub(super) fn upgrade(graph: &mut Graph, writer: &mut Writer, from: i64) {
    graph.visit_mut(&mut |graph| {
        std::mem::take(&mut graph.node).into_iter().for_each(|node| upgrade::write(writer, node, from));
        graph.node = std::mem::take(&mut writer.graph.node);
    });
}

/// Drops all that no output needs, which the float weights are among.
pub(super) fn prune(graph: &mut Graph) {
    let (mut needed, mut kept): (HashSet<String>, _) =
        (graph.output.iter().map(|port| port.name.clone()).collect(), Vec::new());
    for mut node in std::mem::take(&mut graph.node).into_iter().rev() {
        if node.output.iter().any(|name| needed.contains(name)) {
            node.attribute.iter_mut().filter_map(|it| it.graph.as_deref_mut()).for_each(prune);
            needed.extend(node.reads().map(str::to_owned));
            kept.push(node);
        }
    }
    graph.node.extend(kept.into_iter().rev());
    // Old files list their tensors as inputs too, which keeps a runtime from taking them for constants.
    let stored: HashSet<&String> = graph.initializer.iter().map(|tensor| &tensor.name).collect();
    graph.input.retain(|port| !stored.contains(&port.name));
    graph.initializer.retain(|tensor| needed.contains(&tensor.name));
}

/// Brings in the tensors that lie in other files, and makes every float an f32.
pub(super) fn gather_tensors(graph: &mut Graph, model: &File) -> Result<(), String> {
    let gather = |tensor: &mut Tensor| {
        let is_float = is_other_float(tensor.data_type);
        if is_float || !tensor.external_data.is_empty() {
            let (element, _) = tensor.header()?;
            let narrowed = |bytes: &[u8]| {
                element.doubles(bytes).into_iter().flat_map(|value| (value as f32).to_le_bytes()).collect()
            };
            let bytes: Vec<u8> =
                tensor.with_bytes(model, |bytes| if is_float { narrowed(bytes) } else { bytes.to_vec() })?;
            let (name, dims) = (tensor.name.clone(), tensor.dims.clone());
            let data_type = if is_float { FLOAT } else { tensor.data_type };
            *tensor = Tensor { name, dims, data_type, raw_data: bytes.into(), ..Tensor::default() };
        }
        Ok(())
    };
    let mut outcome = Ok(());
    graph.visit_mut(&mut |graph| {
        outcome = outcome.clone().and_then(|()| graph.tensors_mut().try_for_each(gather))
    });
    outcome
}

/// Quantizers take f32, as the scored model does. Inputs and outputs keep their types, by a cast.
pub(super) fn compute_in_f32(graph: &mut Graph, writer: &mut Writer) {
    let ports = [graph.input.clone(), graph.output.clone()];
    graph.visit_mut(&mut |graph| {
        let casts =
            graph.node.iter_mut().filter(|node| node.op_type == "Cast").flat_map(|node| &mut node.attribute);
        casts
            .filter(|it| it.name == "to" && it.int.is_some_and(|to| is_other_float(to as i32)))
            .for_each(|it| it.int = Some(FLOAT.into()));
        let types = graph
            .input
            .iter_mut()
            .chain(&mut graph.output)
            .filter_map(|port| port.kind.as_mut()?.tensor.as_mut());
        types.filter(|it| is_other_float(it.elem_type)).for_each(|it| it.elem_type = FLOAT);
    });
    for (ports, are_inputs) in ports.iter().zip([true, false]) {
        for port in ports.iter().filter(|port| is_other_float(port.elem_type())) {
            writer.scope = port.name.clone();
            let inner = writer.unique("float");
            graph.visit_mut(&mut |graph| {
                let names =
                    graph.node.iter_mut().flat_map(|node| node.input.iter_mut().chain(&mut node.output));
                names.filter(|name| **name == port.name).for_each(|name| name.clone_from(&inner));
            });
            let cast = |from, to, kind: i32| {
                Node::new("Cast", &[from], to, vec![("to", Attribute::Int(kind.into()))])
            };
            match are_inputs {
                true => graph.node.insert(0, cast(&port.name, &inner, FLOAT)),
                false => graph
                    .node
                    .push(Node { name: writer.unique("Cast"), ..cast(&inner, &port.name, port.elem_type()) }),
            }
        }
    }
    [graph.input, graph.output] = ports;
}

fn is_other_float(data_type: i32) -> bool {
    data_type != FLOAT && element(data_type).is_some_and(|element| element.is_float())
}
