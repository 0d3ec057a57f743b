//! Between the caller's layouts and types, and the float NCHW that the network is written in.

use clipscope_model::{
    Shape,
    onnx::{Attribute, OnnxWriter},
};

use crate::onnx::{
    interface::Port,
    proto::{self, data_type},
    writer::Writer,
};

pub(super) fn declaration(port: &Port, batch: &str) -> proto::Port {
    let sides = port.sides.iter().map(|&side| proto::Dimension { value: Some(side as i64), symbol: None });
    let dim =
        [proto::Dimension { value: None, symbol: Some(batch.to_owned()) }].into_iter().chain(sides).collect();
    proto::Port::new(&port.name, port.data_type, Some(dim))
}

/// Returns the name of the input in this shape.
pub(super) fn write_input(writer: &mut Writer, port: &Port, shape: Shape) -> String {
    let mut name = port.name.clone();
    if port.data_type != data_type::FLOAT {
        name = writer.node("Cast", &[&name], vec![("to", Attribute::Int(data_type::FLOAT.into()))]);
    }
    if port.channels_last {
        name = writer.node("Transpose", &[&name], vec![("perm", Attribute::sizes([0, 3, 1, 2]))]);
    } else if port.sides != shape.sides() {
        name = writer.reshape(&name, &shape.sides());
    }
    name
}

/// `value` has these `sides`. If nothing else needs its name, `may_rename` lets it take the port's.
pub(super) fn write_output(
    writer: &mut Writer,
    port: &Port,
    value: &str,
    mut sides: Vec<usize>,
    may_rename: bool,
) {
    writer.scope = "output".into();
    let (mut name, row) = (value.to_owned(), vec![sides.iter().product()]);
    if let Some(finish) = port.finish {
        if sides != row {
            (name, sides) = (writer.reshape(&name, &row), row);
        }
        name = writer.node(finish.onnx_name(), &[&name], vec![]);
    }
    if sides != port.sides {
        name = writer.reshape(&name, &port.sides);
    }
    if port.data_type != data_type::FLOAT {
        name = writer.node("Cast", &[&name], vec![("to", Attribute::Int(port.data_type.into()))]);
    }
    if (name == value && !may_rename) || writer.graph.node.last().is_none_or(|last| last.name != name) {
        writer.node("Identity", &[&name], vec![]);
    }
    writer.graph.node.last_mut().expect("there is one now").output = vec![port.name.clone()];
}
