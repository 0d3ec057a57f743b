//! Batch norms and affine maps, as changes to a layer's weights and bias.

use crate::{Graph, GraphNode, Layer, ModelError, Op, Tensor};

/// A channel's value becomes `(value − centre) · gain + shift`.
pub(super) struct Rescaling {
    centre: f64,
    pub(super) gain: f64,
    shift: f64,
}

/// The rescaling of each channel, if the node is a batch norm or an affine map.
pub(super) fn rescaling(
    graph: &Graph,
    node: &GraphNode,
    channels: usize,
) -> Result<Option<Vec<Rescaling>>, ModelError> {
    let figures =
        |tensor: Option<&String>, absent: f32| per_channel(graph, &node.name, tensor, channels, absent);
    let (scale, shift, centre, variance, epsilon) = match &node.op {
        Op::BatchNorm { scale, shift, mean, variance, epsilon } => {
            (Some(scale), Some(shift), Some(mean), Some(variance), *epsilon)
        }
        Op::Affine { scale, shift } => (scale.as_ref(), shift.as_ref(), None, None, 0.0),
        _ => return Ok(None),
    };
    let (scale, shift, centre, variance) =
        (figures(scale, 1.0)?, figures(shift, 0.0)?, figures(centre, 0.0)?, figures(variance, 1.0)?);
    let of_channel = |channel: usize| Rescaling {
        centre: centre[channel].into(),
        gain: f64::from(scale[channel]) / (f64::from(variance[channel]) + f64::from(epsilon)).sqrt(),
        shift: shift[channel].into(),
    };
    Ok(Some((0..channels).map(of_channel).collect()))
}

impl Layer {
    pub(super) fn rescale(&mut self, channels: &[Rescaling]) -> Result<(), ModelError> {
        let mut weights = self.weights.values().to_vec();
        for ((row, bias), by) in weights.chunks_mut(self.conv.fan_in()).zip(&mut self.bias).zip(channels) {
            row.iter_mut().for_each(|weight| *weight = (f64::from(*weight) * by.gain) as f32);
            *bias = ((f64::from(*bias) - by.centre) * by.gain + by.shift) as f32;
        }
        let name = self.weights.name();
        Tensor::new(format!("bias of {name}"), vec![self.bias.len()], self.bias.clone())?;
        self.weights = Tensor::new(name, self.weights.shape().to_vec(), weights)?;
        Ok(())
    }
}

pub(super) fn per_channel(
    graph: &Graph,
    node: &str,
    tensor: Option<&String>,
    channels: usize,
    absent: f32,
) -> Result<Vec<f32>, ModelError> {
    let Some(tensor) = tensor else { return Ok(vec![absent; channels]) };
    match graph.parameter(tensor)?.values() {
        values if values.len() == channels => Ok(values.to_vec()),
        values => Err(ModelError::mismatch(node, format!("{channels} values in \"{tensor}\""), values.len())),
    }
}
