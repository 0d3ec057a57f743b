//! How much memory a worker takes, by estimate.

use clipscope_experiment::{Optimizer, TrainReport};
use clipscope_formats::BertConfig;
use clipscope_model::{Kernel, Network, Node};

/// The weights, their gradients and momentum, a bucket on its way, and the last checkpoint's graph and network.
const COPIES_OF_WEIGHTS: u64 = 8;
/// Each part of the optimizer's state has this many of those: on the device, in the checkpoint, and in its bytes.
const STATE_COPIES: u64 = 3;
/// This allows for the gradients in flight, the batches that are loaded ahead, and the gaps in the heap.
const MARGIN: f64 = 1.25;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Footprint {
    fixed: u64,
    per_sample: u64,
}

impl Footprint {
    /// The backward pass keeps about one tensor for each node, one more for an activation, and one for each quantizer.
    pub(crate) fn of(network: &Network, report: &TrainReport) -> Self {
        let kept = |(index, node): (usize, &Node)| {
            let (shapes, is_quantized) = (network.shapes(index), report.quantization.is_some());
            let extra = match node.layer() {
                Some(_) if is_quantized => shapes.input.size(),
                Some(_) => 0,
                None => match node.op.float(shapes) {
                    Kernel::AddFloat | Kernel::MulFloat if is_quantized => node.shape.size(),
                    Kernel::ActivationFloat { .. } => node.shape.size(),
                    Kernel::ConvFloat { .. }
                    | Kernel::ConvInt { .. }
                    | Kernel::Relu
                    | Kernel::ClampFloat(_)
                    | Kernel::ClampInt(_)
                    | Kernel::MaxPool(_)
                    | Kernel::AddFloat
                    | Kernel::AddInt { .. }
                    | Kernel::MulFloat
                    | Kernel::MulInt
                    | Kernel::MeanFloat { .. }
                    | Kernel::MeanInt { .. }
                    | Kernel::Lookup(_)
                    | Kernel::Concat
                    | Kernel::Gather(_)
                    | Kernel::Resize(_)
                    | Kernel::Foreign(_)
                    | Kernel::Quantize
                    | Kernel::Requantize(_)
                    | Kernel::Dequantize => 0,
                },
            };
            node.shape.size() + extra
        };
        let values: usize = network.nodes().iter().enumerate().map(kept).sum();
        Self::keeping(values, report)
    }

    /// The footprint for windows of so many tokens. Without training, one layer's tensors exist at a time.
    pub(crate) fn of_bert(config: BertConfig, tokens: usize, report: &TrainReport) -> Self {
        let layers = if report.recipe.epochs > 0 { config.layers } else { 1 };
        let of_token = 16 * config.hidden + 3 * config.intermediate + 4 * config.heads * tokens;
        Self::keeping(layers * tokens * of_token, report)
    }

    fn keeping(values: usize, report: &TrainReport) -> Self {
        let copies = match report.recipe.optimizer {
            _ if report.recipe.epochs == 0 => COPIES_OF_WEIGHTS - STATE_COPIES,
            Optimizer::Adamw => COPIES_OF_WEIGHTS + STATE_COPIES,
            _ => COPIES_OF_WEIGHTS,
        };
        // The first worker saves the rounding errors of all, which comes to as much as if each kept its own.
        let copies = copies + report.recipe.gradient_bits.map_or(0, |_| 1 + STATE_COPIES);
        Self {
            fixed: 4 * copies * report.model.weights as u64,
            per_sample: (4.0 * MARGIN * values as f64) as u64,
        }
    }

    pub(crate) fn bytes(self, workers: usize, batch: usize) -> u64 {
        self.per_sample.saturating_mul(batch as u64).saturating_add(self.fixed).saturating_mul(workers as u64)
    }

    /// A power of two with which the workers fill at most half of this much.
    pub(crate) fn fitting_batch(self, workers: usize, memory: u64) -> u64 {
        1 << ((memory / 2 / workers as u64).saturating_sub(self.fixed) / self.per_sample).max(1).ilog2()
    }
}
