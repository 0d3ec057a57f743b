//! A [`Foreign`] function as an operator.

use std::ops::RangeInclusive;

use super::{Operator, Shapes};
use crate::{
    Foreign, Kernel, Shape,
    error::Mismatch,
    onnx::{OnnxNode, OnnxWriter},
};

impl Operator for Foreign {
    fn label(&self) -> String {
        self.kind.clone()
    }

    fn arity(&self) -> RangeInclusive<usize> {
        1..=usize::MAX
    }

    fn shape(&self, _: &[Shape]) -> Result<Shape, Mismatch> {
        Ok(self.output)
    }

    fn float(&self, _: Shapes) -> Kernel {
        Kernel::Foreign(self.clone())
    }

    fn is_non_negative(&self, _: bool) -> bool {
        false
    }

    fn has_spelling(&self) -> bool {
        false
    }

    fn write_onnx(&self, _: &mut dyn OnnxWriter, _: &OnnxNode) -> String {
        unreachable!("it is copied from the model's own file")
    }
}
