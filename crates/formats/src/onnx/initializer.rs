//! The tensors stored in a model, or in files beside it.

use super::proto;
use crate::{
    File,
    element::Element,
    error::{cut_off, lookalike},
    file::segments,
    limits,
};

pub(super) fn element(data_type: i32) -> Option<Element> {
    use Element::*;
    let types = [
        (1, F32),
        (2, U8),
        (3, I8),
        (4, U16),
        (5, I16),
        (6, I32),
        (7, I64),
        (9, Bool),
        (10, F16),
        (11, F64),
        (12, U32),
        (13, U64),
        (16, Bf16),
    ];
    types.into_iter().find(|known| known.0 == data_type).map(|known| known.1)
}

impl proto::Tensor {
    /// Its type and sides, if they are within the limits.
    pub(super) fn header(&self) -> Result<(Element, Vec<usize>), String> {
        let name = &self.name;
        let element = element(self.data_type).ok_or_else(|| {
            format!(
                "tensor \"{name}\" has ONNX type {}. Save it as float32, float16 or bfloat16",
                self.data_type
            )
        })?;
        let sides: Option<Vec<usize>> = self.dims.iter().map(|&side| side.try_into().ok()).collect();
        let sides = sides.filter(|sides| sides.len() <= limits::AXES && limits::count(sides).is_some());
        let sides = sides.ok_or_else(|| {
            format!(
                "tensor \"{name}\" is over the limit of {} axes and {} values. Use a smaller model",
                limits::AXES,
                limits::WEIGHTS
            )
        })?;
        Ok((element, sides))
    }

    /// Hands its little-endian bytes to `read`, from wherever they are kept.
    pub(super) fn with_bytes<T>(&self, model: &File, read: impl FnOnce(&[u8]) -> T) -> Result<T, String> {
        let (element, sides) = self.header()?;
        let len = sides.iter().product::<usize>() as u64 * element.size() as u64;
        if let Some(file) = self.external_file(model)? {
            let offset =
                self.external("offset").map_or(Some(0), |offset| offset.parse().ok()).unwrap_or(u64::MAX);
            return file.read(offset, len).map(|bytes| read(&bytes)).map_err(|error| error.to_string());
        }
        let listed: Vec<u8> = match element {
            _ if !self.raw_data.is_empty() => Vec::new(),
            Element::F32 => self.float_data.iter().flat_map(|value| value.to_le_bytes()).collect(),
            Element::F64 => self.double_data.iter().flat_map(|value| value.to_le_bytes()).collect(),
            Element::I64 => self.int64_data.iter().flat_map(|value| value.to_le_bytes()).collect(),
            Element::U32 | Element::U64 => self
                .uint64_data
                .iter()
                .flat_map(|value| value.to_le_bytes().into_iter().take(element.size()))
                .collect(),
            // Narrower types take one entry each.
            _ => self
                .int32_data
                .iter()
                .flat_map(|value| value.to_le_bytes().into_iter().take(element.size()))
                .collect(),
        };
        match if listed.is_empty() { &self.raw_data[..] } else { &listed } {
            bytes if bytes.len() as u64 == len => Ok(read(bytes)),
            bytes => {
                Err(cut_off(format_args!("tensor \"{}\" has {} of {len} bytes", self.name, bytes.len())))
            }
        }
    }

    pub(super) fn external_file(&self, model: &File) -> Result<Option<File>, String> {
        self.external("location").map(|location| find(model, location)).transpose()
    }

    fn external(&self, key: &str) -> Option<&str> {
        self.external_data.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str())
    }
}

fn find(model: &File, location: &str) -> Result<File, String> {
    let path: Vec<&str> = segments(location).collect();
    if location.starts_with(['/', '\\']) || location.contains(':') || path.contains(&"..") {
        return Err(format!(
            "its external data \"{location}\" lies outside the model's folder, and is not read. Save the model with its data beside it"
        ));
    }
    let file = model.beside(&path.join("/")).ok_or_else(|| format!("its external data file \"{location}\" is missing from its folder. Keep it beside the model, and in the page open both together"))?;
    match lookalike(&file.head().map_err(|error| error.to_string())?) {
        Some(problem) => Err(format!("its external data file \"{location}\": {problem}")),
        None => Ok(file),
    }
}
