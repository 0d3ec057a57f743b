//! What every operation returns: its output, and the function that will turn that output's gradient into others.

use crate::kernels::{Kernels, TensorOf};

/// What one node's backward step gives.
pub(crate) struct Gradients<K: Kernels> {
    /// There is one for each input in turn, but a layer leaves out an input that depends on no trained parameter.
    pub(super) inputs: Vec<TensorOf<K>>,
    /// Each comes with the index of its parameter. A layer's weights come first.
    pub(crate) parameters: Vec<(usize, TensorOf<K>)>,
    /// The gradient that a weighted layer was given, which probes record.
    pub(crate) layer_output: Option<TensorOf<K>>,
}

/// A node's backward step. It owns the tensors that the forward step kept for it.
pub(super) type Backward<K> = Box<dyn FnOnce(TensorOf<K>) -> Gradients<K>>;

pub(super) type Step<K> = (TensorOf<K>, Backward<K>);

impl<K: Kernels> Gradients<K> {
    pub(super) fn of(
        inputs: impl IntoIterator<Item = TensorOf<K>>,
        parameters: impl IntoIterator<Item = (usize, TensorOf<K>)>,
    ) -> Self {
        Self { inputs: Vec::from_iter(inputs), parameters: Vec::from_iter(parameters), layer_output: None }
    }
}

/// Makes the step of an operation with one input and no parameters.
pub(super) fn unary<K: Kernels>(
    output: TensorOf<K>,
    backward: impl FnOnce(TensorOf<K>) -> TensorOf<K> + 'static,
) -> Step<K> {
    (output, Box::new(|gradient| Gradients::of([backward(gradient)], [])))
}
