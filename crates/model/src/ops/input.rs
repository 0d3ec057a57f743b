//! One of a network's inputs. A sample holds the values of all of them, one input after another.

use std::ops::RangeInclusive;

use super::{Operator, Shapes};
use crate::{
    Kernel, Rearrangement, Shape,
    error::Mismatch,
    onnx::{OnnxNode, OnnxWriter, Rank},
    shape::MOST_VALUES,
};

#[derive(Debug)]
pub(crate) struct Input {
    pub(crate) shape: Shape,
}

impl Operator for Input {
    fn label(&self) -> String {
        "Input".into()
    }

    fn arity(&self) -> RangeInclusive<usize> {
        0..=0
    }

    fn shape(&self, _: &[Shape]) -> Result<Shape, Mismatch> {
        match self.shape.is_within_limits() {
            true => Ok(self.shape),
            false => Err(Mismatch::new(format!("1 to {MOST_VALUES} values"), self.shape)),
        }
    }

    /// Lowering cuts its values from the sample, so nothing is left to do.
    fn float(&self, _: Shapes) -> Kernel {
        Kernel::Gather(Rearrangement::of_range(0..self.shape.size()))
    }

    fn is_non_negative(&self, _: bool) -> bool {
        false
    }

    fn onnx_rank(&self) -> Rank {
        Rank::Planes
    }

    /// The exporter gives it the graph's own input as its operand.
    fn write_onnx(&self, _: &mut dyn OnnxWriter, node: &OnnxNode) -> String {
        node.operands[0].to_owned()
    }
}
