//! Flags that the commands share.

use clap::Args;
use clipscope_experiment::DeviceChoice;
use clipscope_model::{Settings, Signedness};
use clipscope_quant::{Bits, Granularity, GridKind, Method};

#[derive(Args, Clone)]
pub(crate) struct Quantization {
    /// The width of the codes, from 2 to 8. [default: 8]
    #[arg(long, value_name = "N")]
    pub(crate) bits: Option<Bits>,
    /// max, octav, sweep, percentile:P, sigma:K or entropy. [default: octav]
    #[arg(long)]
    pub(crate) method: Option<Method>,
    /// standard puts the clip on the highest code; paper puts it one step above. [default: standard]
    #[arg(long)]
    pub(crate) grid: Option<GridKind>,
}

/// Where a model's quantizers go, and how wide they are.
#[derive(Args, Clone)]
pub(crate) struct Quantizers {
    #[command(flatten)]
    common: Quantization,
    /// [default: --bits]
    #[arg(long, value_name = "N")]
    weight_bits: Option<Bits>,
    /// [default: --bits]
    #[arg(long, value_name = "N")]
    activation_bits: Option<Bits>,
    /// The least width of the first and the last layer. [default: 8]
    #[arg(long, value_name = "N")]
    edge_bits: Option<Bits>,
    /// One weight clip for each output channel, or for each tensor. [default: channel]
    #[arg(long)]
    granularity: Option<Granularity>,
    /// auto makes an activation unsigned where the graph proves that it can be; signed never does. [default: auto]
    #[arg(long)]
    activations: Option<Signedness>,
}

impl Quantizers {
    /// `base`, changed by the flags that were given.
    pub(crate) fn over(&self, mut base: Settings) -> Settings {
        let Quantization { bits, method, grid } = self.common;
        base.weight_bits = self.weight_bits.or(bits).unwrap_or(base.weight_bits);
        base.activation_bits = self.activation_bits.or(bits).unwrap_or(base.activation_bits);
        base.edge_bits = self.edge_bits.unwrap_or(base.edge_bits);
        (base.method, base.grid) = (method.unwrap_or(base.method), grid.unwrap_or(base.grid));
        base.granularity = self.granularity.unwrap_or(base.granularity);
        base.activations = self.activations.unwrap_or(base.activations);
        base
    }

    #[cfg(feature = "train")]
    pub(crate) fn has_width(&self) -> bool {
        self.common.bits.or(self.weight_bits).or(self.activation_bits).is_some()
    }
}

#[derive(Args)]
pub(crate) struct DeviceFlag {
    /// auto, cpu or gpu. gpu accepts a software adapter, and fails rather than fall back.
    #[arg(id = "device", long, default_value = "auto")]
    pub(crate) choice: DeviceChoice,
}
