//! A node's operands, as the kind of value that it needs.

use super::{
    Importer,
    value::{Constant, Live, Value},
};
use crate::{
    limits,
    onnx::proto::{self, Node},
};

impl Importer<'_> {
    pub(super) fn value(&mut self, name: &str) -> Result<Value, String> {
        match self.values.get(name) {
            Some(Value::Live(live)) => {
                return Ok(Value::Live(Live { name: Some(name.into()), ..live.clone() }));
            }
            Some(constant) => return Ok(constant.clone()),
            None => {}
        }
        let tensor = *self.stored.get(name).ok_or_else(|| {
            format!(
                "needs \"{name}\", which is neither stored nor a result of an earlier node that can be read"
            )
        })?;
        self.decode(tensor).map(Value::Constant)
    }

    pub(super) fn decode(&mut self, tensor: &proto::Tensor) -> Result<Constant, String> {
        let mut read = || {
            let (element, sides) = tensor.header()?;
            self.weights.spend(sides.iter().product())?;
            Ok(Constant::new(
                sides,
                tensor.with_bytes(&self.onnx.file, |bytes| element.doubles(bytes))?,
                !element.is_float(),
            ))
        };
        read().map_err(|problem: String| format!("cannot be read: {problem}"))
    }

    pub(super) fn input(&mut self, node: &Node, nth: usize) -> Result<Value, String> {
        self.value(node.input.get(nth).ok_or_else(|| format!("lacks its operand {}", nth + 1))?)
    }

    pub(super) fn inputs(&mut self, node: &Node) -> Result<Vec<Value>, String> {
        (0..node.input.len().max(1)).map(|nth| self.input(node, nth)).collect()
    }

    /// An optional operand that is left out is `None`.
    pub(super) fn operands(&mut self, node: &Node) -> Result<Vec<Option<Value>>, String> {
        node.input.iter().map(|name| (!name.is_empty()).then(|| self.value(name)).transpose()).collect()
    }

    pub(super) fn live(&mut self, node: &Node, nth: usize) -> Result<Live, String> {
        match self.input(node, nth)? {
            Value::Live(live) => Ok(live),
            Value::Constant(_) => Err(format!("needs its operand {} to come from the input", nth + 1)),
        }
    }

    pub(super) fn constant(&mut self, node: &Node, nth: usize) -> Result<Constant, String> {
        match self.input(node, nth)? {
            Value::Constant(constant) => Ok(constant),
            Value::Live(_) => Err(format!("needs its operand {} to be a constant", nth + 1)),
        }
    }

    pub(super) fn optional(&mut self, node: &Node, nth: usize) -> Result<Option<Constant>, String> {
        node.input.get(nth).filter(|name| !name.is_empty()).map(|_| self.constant(node, nth)).transpose()
    }

    /// Integers that were an attribute in early opsets, and became an operand.
    pub(super) fn ints(
        &mut self,
        node: &Node,
        attribute: &str,
        nth: usize,
    ) -> Result<Option<Vec<i64>>, String> {
        let ints = self
            .optional(node, nth)?
            .map(|constant| constant.ints())
            .or_else(|| node.ints(attribute).map(<[i64]>::to_vec));
        match ints {
            Some(ints) if ints.len() > 2 * limits::AXES => {
                Err(format!("has {} values for its {attribute}", ints.len()))
            }
            ints => Ok(ints),
        }
    }
}
