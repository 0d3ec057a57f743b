//! A shift and a gain for each feature that a layer takes from floats, which no earlier weights could take up.

use super::{Affine, Operator, Shapes};
use crate::{
    Kernel, Rearrangement, Shape,
    error::Mismatch,
    onnx::{OnnxNode, OnnxWriter},
};

/// It changes nothing until equalization sets its figures. It always runs in float.
#[derive(Debug)]
pub(crate) struct Balance(pub(crate) Option<Affine>);

impl Operator for Balance {
    fn label(&self) -> String {
        "Balance".into()
    }

    fn shape(&self, operands: &[Shape]) -> Result<Shape, Mismatch> {
        Ok(operands[0])
    }

    fn float(&self, shapes: Shapes) -> Kernel {
        let copy = || Kernel::Gather(Rearrangement::of_range(0..shapes.input.size()));
        self.0.as_ref().map_or_else(copy, |affine| affine.float(shapes))
    }

    fn is_non_negative(&self, _: bool) -> bool {
        false
    }

    fn write_onnx(&self, writer: &mut dyn OnnxWriter, node: &OnnxNode) -> String {
        self.0.as_ref().map_or_else(|| node.operands[0].to_owned(), |affine| affine.write_onnx(writer, node))
    }
}
