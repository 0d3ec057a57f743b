//! A network's named tensors, and which of them learn.

use crate::kernels::{Kernels, TensorOf};

pub(crate) struct Parameter<K: Kernels> {
    pub(crate) name: String,
    /// The shape in the graph, which checkpoints keep. The kernels may see `values` in another.
    pub(crate) shape: Vec<usize>,
    pub(crate) values: TensorOf<K>,
    pub(crate) role: Role,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Trained,
    /// It is trained too, but belongs to a quantizer and not to the model.
    Clip,
    /// Batch norm updates it as a running mean or variance.
    Statistic,
    /// It never changes, like an ONNX graph's factor of 1 / 255.
    Constant,
}
