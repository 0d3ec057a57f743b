//! Builds a graph from PyTorch's modules, each sized by its weights.

use std::collections::BTreeSet;

use crate::{Graph, ModelError, NodeId, Op, Shape, Tensor, Window};

/// A node, with the shape that later layers are sized against.
#[derive(Clone, Copy)]
pub(super) struct Flow {
    pub(super) node: NodeId,
    pub(super) shape: Shape,
}

pub(super) struct Builder {
    graph: Graph,
    unused: BTreeSet<String>,
}

impl Builder {
    pub(super) fn new(input: Shape, tensors: &[Tensor]) -> Self {
        let unused = tensors.iter().map(|tensor| tensor.name().to_owned()).collect();
        Self { graph: Graph::new(input, tensors.iter().cloned()), unused }
    }

    pub(super) fn input(&self) -> Flow {
        Flow { node: Graph::INPUT, shape: self.graph.input }
    }

    pub(super) fn has(&self, layer: &str) -> bool {
        self.graph.parameter(&format!("{layer}.weight")).is_ok()
    }

    pub(super) fn expect(&self, tensor: &str) -> Result<(), ModelError> {
        self.graph.parameter(tensor).map(drop)
    }

    /// Refuses a convolution whose kernel is not this square, since it belongs to some other network.
    pub(super) fn expect_kernel(&self, layer: &str, side: usize) -> Result<(), ModelError> {
        match *self.graph.parameter(&format!("{layer}.weight"))?.shape() {
            [_, _, height, width] if [height, width] != [side; 2] => Err(ModelError::mismatch(
                layer,
                format!("a {side}×{side} kernel"),
                format!("{height}×{width}"),
            )),
            _ => Ok(()),
        }
    }

    /// Adds a convolution that is padded so that a stride of 1 keeps the size.
    pub(super) fn conv(&mut self, name: &str, x: Flow, stride: usize) -> Result<Flow, ModelError> {
        self.conv_with(name, x, |kernel| same_size(kernel).with_stride(stride))
    }

    pub(super) fn conv_with(
        &mut self,
        name: &str,
        x: Flow,
        window: impl Fn([usize; 2]) -> Window,
    ) -> Result<Flow, ModelError> {
        let (weight, bias) = self.weight_and_bias(name);
        let &[outputs, inputs @ (1..), height, width] = self.graph.parameter(&weight)?.shape() else {
            return Err(ModelError::Unrecognized(format!("\"{weight}\" is not a convolution's")));
        };
        // Images with other channels must be refused, not read in groups.
        let groups = if x.node == Graph::INPUT { 1 } else { (x.shape.channels / inputs).max(1) };
        let window = window([height, width]);
        let node = self.graph.push(name, Op::Conv { weight, bias, window, groups }, &[x.node]);
        Ok(Flow { node, shape: window.output(x.shape, outputs).unwrap_or(Shape::new(outputs, 1, 1)) })
    }

    pub(super) fn linear(&mut self, name: &str, x: Flow) -> Result<Flow, ModelError> {
        let (weight, bias) = self.weight_and_bias(name);
        let outputs = self.graph.parameter(&weight)?.shape().first().copied().unwrap_or(1);
        Ok(Flow {
            node: self.graph.push(name, Op::Linear { weight, bias }, &[x.node]),
            shape: Shape::new(outputs, 1, 1),
        })
    }

    pub(super) fn norm(&mut self, name: &str, x: Flow, epsilon: f32) -> Flow {
        let [scale, shift, mean, variance] =
            ["weight", "bias", "running_mean", "running_var"].map(|role| self.take(name, role));
        self.push(name, Op::BatchNorm { scale, shift, mean, variance, epsilon }, &[x])
    }

    /// Adds an operation that has no parameters.
    pub(super) fn push(&mut self, name: impl Into<String>, op: Op, inputs: &[Flow]) -> Flow {
        let input = inputs[0].shape;
        let shape = match &op {
            Op::MaxPool(window) => window.output(input, input.channels).unwrap_or(input),
            Op::AveragePool(average) => average.window.output(input, input.channels).unwrap_or(input),
            Op::GlobalAveragePool => Shape::new(input.channels, 1, 1),
            Op::Rearrange { output, .. } => *output,
            _ => input,
        };
        Flow {
            node: self.graph.push(name, op, &inputs.iter().map(|flow| flow.node).collect::<Vec<_>>()),
            shape,
        }
    }

    pub(super) fn finish(self) -> Result<Graph, ModelError> {
        match self.unused.first() {
            Some(stray) => Err(fits_no_layer(self.graph.parameter(stray)?)),
            None => Ok(self.graph),
        }
    }

    fn weight_and_bias(&mut self, layer: &str) -> (String, Option<String>) {
        (
            self.take(layer, "weight"),
            Some(self.take(layer, "bias")).filter(|bias| self.graph.parameter(bias).is_ok()),
        )
    }

    fn take(&mut self, layer: &str, role: &str) -> String {
        let name = format!("{layer}.{role}");
        self.unused.remove(&name);
        name
    }
}

pub(super) fn same_size(kernel: [usize; 2]) -> Window {
    let pad_before = kernel.map(|side| side.saturating_sub(1) / 2);
    Window { pad_before, pad_after: kernel.map(|side| side / 2), ..Window::new(kernel) }
}

/// TensorFlow's "same": as little padding as covers the input, with the odd pixel after it.
pub(super) fn tensorflow_same(kernel: [usize; 2], stride: usize, input: Shape) -> Window {
    let sides = [input.height, input.width];
    let total = [0, 1].map(|axis| {
        (sides[axis].saturating_sub(1) / stride * stride + kernel[axis]).saturating_sub(sides[axis])
    });
    Window {
        pad_before: total.map(|total| total / 2),
        pad_after: total.map(|total| total.div_ceil(2)),
        ..Window::new(kernel).with_stride(stride)
    }
}

pub(super) fn fits_no_layer(stray: &Tensor) -> ModelError {
    ModelError::Unrecognized(format!("\"{}\" of shape {:?} fits no layer", stray.name(), stray.shape()))
}
