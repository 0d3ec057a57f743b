//! A quantized network as standard ONNX, in QDQ form. `docs/your-own-model.md` gives the reasons for its shape.

mod afresh;
mod in_place;
mod ports;
mod quantizers;
mod rules;
mod tidy;

use clipscope_model::{ModelError, Network, Plan, Runtime};
use prost::Message;

use super::{Interface, proto};

/// The options of [`write_onnx`]. None of them changes a quantized value.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ExportOptions {
    /// Whose rules the file keeps. The plan must have been made for it.
    pub target: Runtime,
    /// Stores 8-bit weights as int8. By default they are uint8 with zero point 128, since ONNX
    /// Runtime's int8 kernels saturate on x86 without VNNI.
    pub signed_weights: bool,
    /// Stores the codes of signed activations as int8, in place of uint8 with zero point 128.
    pub signed_activations: bool,
    /// Keys and values for the model's metadata.
    pub metadata: Vec<(String, String)>,
}

impl ExportOptions {
    fn has_only_int8(&self) -> bool {
        matches!(self.target, Runtime::Xnnpack | Runtime::Tensorrt)
    }

    fn has_int8_activations(&self) -> bool {
        self.signed_activations || self.has_only_int8()
    }
}

/// The bytes of an ONNX model in QDQ form. The plan must be this network's, with all its clips.
///
/// A classifier of one size is written afresh, with a symbolic batch axis. Any other ONNX model keeps its own graph.
pub fn write_onnx(
    network: &Network,
    interface: &Interface,
    plan: &Plan,
    export: &ExportOptions,
) -> Result<Vec<u8>, ModelError> {
    let mut plan = plan.clone();
    plan.round(network)?;
    let network = plan.network(network);
    let mut model = match &interface.source {
        Some(source) => in_place::write(network, source, &plan, export)?,
        None => afresh::write(network, interface, &plan, export)?,
    };
    rules::check(model.graph(), export)?;
    (model.producer_name, model.producer_version) = ("clipscope".into(), env!("CARGO_PKG_VERSION").into());
    model.metadata_props.retain(|own| export.metadata.iter().all(|(key, _)| *key != own.key));
    model
        .metadata_props
        .extend(export.metadata.iter().cloned().map(|(key, value)| proto::Property { key, value }));
    Ok(model.encode_to_vec())
}
