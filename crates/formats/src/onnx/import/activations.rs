//! Any operator that `clipscope_model::activation` knows.

use clipscope_model::{Activation, Op, onnx::ReadAttributes};

use super::{Importer, value::Value};
use crate::onnx::proto::Node;

impl Importer<'_> {
    pub(super) fn activation(&mut self, node: &Node, function: Activation) -> Result<Value, String> {
        if !function.takes_figures() {
            return Ok(match self.input(node, 0)? {
                Value::Constant(constant) => {
                    Value::Constant(constant.map(|x| function.at(x as f32, 0.0).into()))
                }
                Value::Live(x) => Value::Live(self.each_value(node, &x, Op::activation(function))),
            });
        }
        let (x, figures) = (self.live(node, 0)?, self.constant(node, 1)?);
        let (x, [figures]) = self.by_channel(node, x, [("slope", Some(&figures))])?;
        Ok(Value::Live(self.each_value(node, &x, Op::Activation { function, figures })))
    }
}

impl ReadAttributes for Node {
    fn float(&self, name: &str) -> Option<f32> {
        self.attribute(name).map(|attribute| attribute.float.unwrap_or(0.0))
    }

    fn text(&self, name: &str) -> Option<&str> {
        Self::text(self, name)
    }
}
