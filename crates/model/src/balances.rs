//! Where a network gets a [`Balance`].

use std::{any::Any, sync::Arc};

use crate::{
    Network, Node, Operator, Shape, Window,
    ops::{Balance, Concat, Rearrange},
};

impl Network {
    /// Puts a balance before each of these linear layers that takes a table's row, or a float operator's tokens.
    pub fn with_balances(&self, is_chosen: impl Fn(&Node) -> bool) -> Self {
        let (mut nodes, mut places) = (Vec::<Node>::new(), Vec::<usize>::new());
        let (mut is_float, mut balances) = (Vec::<bool>::new(), vec![None; self.nodes.len()]);
        for own in &self.nodes {
            let only_joins = own.is_move() || (&*own.op as &dyn Any).is::<Concat>();
            let joins_floats = only_joins && own.inputs.iter().all(|&source| is_float[source]);
            is_float.push(own.inputs.is_empty() || own.foreign().is_some() || joins_floats);
            let mut node =
                Node { inputs: own.inputs.iter().map(|&source| places[source]).collect(), ..own.clone() };
            let layer = own.layer().filter(|_| is_float[own.inputs[0]] && is_chosen(own));
            if let Some(mut layer) = layer.filter(|layer| layer.conv.input.height == 1).cloned() {
                let (source, mut shape) = (node.inputs[0], layer.conv.input);
                if shape.channels == 1 && layer.conv.window.taps() == shape.width {
                    shape = Shape::new(shape.width, 1, 1);
                    (layer.conv.input, layer.conv.window) = (shape, Window::new([1, 1]));
                }
                if layer.conv.window == Window::new([1, 1]) && layer.conv.groups == 1 {
                    let balance = balances[own.inputs[0]]
                        .get_or_insert_with(|| push_balance(&mut nodes, &own.name, source, shape));
                    (node.inputs, node.op) = (vec![*balance], Arc::new(layer));
                }
            }
            places.push(nodes.len());
            nodes.push(node);
        }
        let mut outputs = self.outputs.clone();
        outputs.iter_mut().for_each(|output| output.node = places[output.node]);
        Self { nodes, outputs }
    }
}

/// Returns the index of the new balance. In `shape`, each feature is a channel.
fn push_balance(nodes: &mut Vec<Node>, reader: &str, mut source: usize, shape: Shape) -> usize {
    let given = nodes[source].shape;
    let mut push = |role: &str, op: Arc<dyn Operator>, source: usize| {
        let name = format!("{reader}.{role}");
        nodes.push(Node { name, op, inputs: vec![source], shape, non_negative: false });
        nodes.len() - 1
    };
    if given != shape {
        let reshape = Rearrange::new(given, &[], shape).expect("both shapes have one size");
        source = push("features", Arc::new(reshape), source);
    }
    push("balance", Arc::new(Balance(None)), source)
}
