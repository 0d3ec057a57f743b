use safetensors::{Dtype, SafeTensorError, SafeTensors};

use crate::{
    File, FormatError,
    element::Element,
    error::cut_off,
    stored::{ATTACHED_PREFIX, CHECKPOINT_KEY, Stored, choose},
};

/// A header's length can begin like a pickle or like ONNX, but it is far below 2^32.
pub(crate) fn is_its_start(head: &[u8]) -> bool {
    matches!(head, [_, _, _, _, 0, 0, 0, 0, b'{', ..])
}

pub(crate) fn read(file: &File, only: Option<&str>) -> Result<Stored, FormatError> {
    decode(&file.bytes()?, only).map_err(|problem| file.error(problem))
}

fn decode(bytes: &[u8], only: Option<&str>) -> Result<Stored, String> {
    let file = SafeTensors::deserialize(bytes).map_err(|error| match error {
        SafeTensorError::InvalidHeaderLength => cut_off("it ends inside its header"),
        SafeTensorError::MetadataIncompleteBuffer => {
            cut_off("its length is not the one that its header gives")
        }
        other => format!("its safetensors header is damaged ({other}). Save or download it again"),
    })?;
    let mut views = file.tensors();
    views.sort_by(|a, b| natord::compare(&a.0, &b.0));
    let mut stored = Stored::default();
    let header = SafeTensors::read_metadata(bytes).ok().and_then(|(_, header)| header.metadata().clone());
    for (key, value) in header.into_iter().flatten().collect::<std::collections::BTreeMap<_, _>>() {
        match &*key {
            CHECKPOINT_KEY => stored.checkpoint = Some(value),
            _ => stored.metadata.add(&key, || Some(value)),
        }
    }
    let attached = views.iter().filter_map(|(name, view)| {
        Some((name.strip_prefix(ATTACHED_PREFIX)?.to_owned(), view.data().to_vec()))
    });
    stored.attached = attached.collect();
    if stored.checkpoint.is_some() && !stored.attached.is_empty() {
        return Ok(stored);
    }
    for (name, view) in choose(views, only, |view| element(view.dtype()))? {
        let element = element(view.dtype()).ok_or_else(|| {
            format!("tensor \"{name}\" has type {:?}. Save it as float32, float16 or bfloat16", view.dtype())
        })?;
        stored.push(&name, view.shape(), element, || element.floats(&name, view.data()))?;
    }
    Ok(stored)
}

fn element(kind: Dtype) -> Option<Element> {
    Some(match kind {
        Dtype::F32 => Element::F32,
        Dtype::F16 => Element::F16,
        Dtype::BF16 => Element::Bf16,
        Dtype::F64 => Element::F64,
        Dtype::I64 => Element::I64,
        Dtype::I32 => Element::I32,
        Dtype::I16 => Element::I16,
        Dtype::I8 => Element::I8,
        Dtype::U8 => Element::U8,
        Dtype::BOOL => Element::Bool,
        _ => return None,
    })
}
