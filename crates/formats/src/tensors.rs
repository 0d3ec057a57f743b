//! Files of tensors, told apart by their contents.

use clipscope_model::Tensor;

use crate::{File, FormatError, error::lookalike, npy, safetensors};

/// The tensors of a `.npy` or safetensors file as f32, in the order of their names, or `only` one of them.
pub fn read_tensors(file: &File, only: Option<&str>) -> Result<Vec<Tensor>, FormatError> {
    let bytes = &file.bytes[..];
    let tensors = if let Some(problem) = lookalike(bytes) {
        Err(problem.to_owned())
    } else if bytes.starts_with(npy::MAGIC) {
        let name = file.name.rsplit(['/', '\\']).next().unwrap_or_default();
        let stem = name.rsplit_once('.').map_or(name, |split| split.0);
        choose(vec![stem], only).and_then(|_| npy::read(stem, bytes)).map(|tensor| vec![tensor])
    } else if bytes.get(8) == Some(&b'{') {
        safetensors::read(bytes, only)
    } else if bytes.starts_with(b"PK") || bytes.starts_with(b"\x80\x02") {
        Err("this is a zip archive or a PyTorch checkpoint. Save its tensors with safetensors or numpy.save"
            .into())
    } else {
        Err("this is neither a safetensors nor a .npy file. Save the tensors as one of those".into())
    };
    tensors.map_err(|problem| FormatError::new(&file.name, problem))
}

/// The names to read.
pub(crate) fn choose<'a>(mut names: Vec<&'a str>, only: Option<&'a str>) -> Result<Vec<&'a str>, String> {
    names.sort_by(|a, b| natord::compare(a, b));
    match only {
        _ if names.is_empty() => Err("the file holds no tensors. Save it again".into()),
        None => Ok(names),
        Some(name) if names.contains(&name) => Ok(vec![name]),
        Some(name) => Err(format!("there is no tensor \"{name}\". Choose one of {}", names.join(", "))),
    }
}

/// Refuses finite values whose largest magnitude f32 cannot hold.
pub(crate) fn narrow(name: &str, values: Vec<f64>) -> Result<Vec<f32>, String> {
    let max =
        values.iter().filter(|value| value.is_finite()).fold(0.0, |max: f64, value| max.max(value.abs()));
    if max > 0.0 && !(max as f32).is_normal() {
        return Err(format!(
            "tensor \"{name}\" reaches {max:e}, which is beyond the range of f32. Rescale it first"
        ));
    }
    Ok(values.into_iter().map(|value| value as f32).collect())
}
