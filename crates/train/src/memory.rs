//! How much memory a worker takes, by estimate.

use clipscope_experiment::TrainReport;
use clipscope_model::{Network, NodeOp};

/// The weights, their gradients and momentum, a bucket on its way, and the last checkpoint's graph and network.
const COPIES_OF_WEIGHTS: u64 = 8;
/// For the gradients in flight, the batches that are loaded ahead, and the gaps in the heap.
const MARGIN: f64 = 1.25;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Footprint {
    fixed: u64,
    per_image: u64,
}

impl Footprint {
    /// The backward pass keeps about one tensor for each node, one more for a curve, and one for each quantizer.
    pub(crate) fn of(network: &Network, report: &TrainReport) -> Self {
        let kept = |node: &clipscope_model::Node| match &node.op {
            NodeOp::Layer(layer) if report.quantization.is_some() => {
                node.shape.size() + layer.conv.input.size()
            }
            NodeOp::Add | NodeOp::Mul if report.quantization.is_some() => 2 * node.shape.size(),
            NodeOp::Curve(_) => 2 * node.shape.size(),
            _ => node.shape.size(),
        };
        let values: usize = network.nodes().iter().map(kept).sum();
        Self {
            fixed: 4 * COPIES_OF_WEIGHTS * report.model.weights as u64,
            per_image: (4.0 * MARGIN * values as f64) as u64,
        }
    }

    pub(crate) fn bytes(self, workers: usize, batch: usize) -> u64 {
        self.per_image.saturating_mul(batch as u64).saturating_add(self.fixed).saturating_mul(workers as u64)
    }

    /// A power of two with which the workers fill at most half of this much.
    pub(crate) fn fitting_batch(self, workers: usize, memory: u64) -> u64 {
        1 << ((memory / 2 / workers as u64).saturating_sub(self.fixed) / self.per_image).max(1).ilog2()
    }
}
