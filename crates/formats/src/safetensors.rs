use clipscope_model::Tensor;
use half::{bf16, f16};
use safetensors::{Dtype, SafeTensorError, SafeTensors, tensor::TensorView};

use crate::{
    error::cut_off,
    tensors::{choose, narrow},
};

pub(crate) fn read(bytes: &[u8], only: Option<&str>) -> Result<Vec<Tensor>, String> {
    let file = SafeTensors::deserialize(bytes).map_err(|error| match error {
        SafeTensorError::InvalidHeaderLength => cut_off("it ends inside its header"),
        SafeTensorError::MetadataIncompleteBuffer => {
            cut_off("its length is not the one that its header gives")
        }
        other => format!("its safetensors header is damaged ({other}). Save or download it again"),
    })?;
    let read = |name: &str| {
        let view = file.tensor(name).map_err(|error| error.to_string())?;
        Tensor::new(name, view.shape().to_vec(), floats(name, &view)?).map_err(|error| error.to_string())
    };
    // Checkpoints keep counters, positions and masks beside their weights.
    let is_buffer = |name: &&str| {
        file.tensor(name).is_ok_and(|view| matches!(view.dtype(), Dtype::I64 | Dtype::I32 | Dtype::BOOL))
    };
    let (buffers, weights): (Vec<_>, Vec<_>) = choose(file.names(), only)?.into_iter().partition(is_buffer);
    if weights.is_empty() { buffers } else { weights }.into_iter().map(read).collect()
}

fn floats(name: &str, view: &TensorView) -> Result<Vec<f32>, String> {
    fn each<const N: usize, T>(view: &TensorView, convert: impl Fn([u8; N]) -> T) -> Vec<T> {
        view.data().as_chunks().0.iter().map(|&bytes| convert(bytes)).collect()
    }
    Ok(match view.dtype() {
        Dtype::F32 => each(view, f32::from_le_bytes),
        Dtype::F16 => each(view, |bytes| f16::from_le_bytes(bytes).to_f32()),
        Dtype::BF16 => each(view, |bytes| bf16::from_le_bytes(bytes).to_f32()),
        Dtype::F64 => narrow(name, each(view, f64::from_le_bytes))?,
        Dtype::I64 => each(view, |bytes| i64::from_le_bytes(bytes) as f32),
        Dtype::I32 => each(view, |bytes| i32::from_le_bytes(bytes) as f32),
        Dtype::I16 => each(view, |bytes| f32::from(i16::from_le_bytes(bytes))),
        Dtype::I8 => each(view, |bytes| f32::from(i8::from_le_bytes(bytes))),
        Dtype::U8 | Dtype::BOOL => each(view, |[byte]| f32::from(byte)),
        other => {
            return Err(format!(
                "tensor \"{name}\" has type {other:?}. Save it as float32, float16 or bfloat16"
            ));
        }
    })
}
