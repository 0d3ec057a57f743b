use std::{error::Error, path::Path, sync::Arc};

use clipscope_engine::{DataOptions, Device, Unwatched, Workbench};
use clipscope_experiment::{QuantizeReport, QuantizeRequest};
use clipscope_formats::{ExportOptions, read_model};
use clipscope_quant::{Bits, Cpu};

/// Scores a model with 4-bit weights, and saves it as ONNX.
pub async fn save(model: &Path, data: &Path, out: &Path) -> Result<QuantizeReport, Box<dyn Error>> {
    let model = read_model(&clipscope_store::read(model)?, None)?.runnable()?;
    let data = Arc::new(clipscope_store::open_dataset(data)?);
    let mut workbench = Workbench::open(&model, data, DataOptions::default())?;

    let mut request = QuantizeRequest::default();
    request.settings.weight_bits = Bits::FOUR;
    let mut device = Device::cpu(Cpu::Simd);
    let report = workbench.quantize(&mut device, &request, &mut Unwatched).await?;

    let options = ExportOptions::default();
    let onnx = workbench.export(&mut device, &request.settings, options, &mut Unwatched).await?;
    clipscope_store::write(out, &onnx)?;
    Ok(report)
}
