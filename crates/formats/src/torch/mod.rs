//! What `torch.save` writes: a pickle whose tensors are views of storages kept beside it.

mod extras;
mod walk;

use std::collections::HashMap;

use crate::{
    File, FormatError,
    element::Element,
    error::cut_off,
    limits::{self, Allowance},
    pickle::{Id, Object, Pickle},
    stored::{Stored, choose},
};

/// The number that opens a file from before PyTorch 1.6, as its pickle holds it.
const LEGACY_MAGIC: &[u8] = b"\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
/// Tied weights are views of one storage. No real model ties them this often.
const VIEWS_OF_A_BYTE: u64 = 16;

pub(crate) fn read_zip(
    file: &File,
    pickle: &File,
    entries: &[File],
    only: Option<&str>,
) -> Result<Stored, FormatError> {
    let folder = format!("{}/data", pickle.folder());
    let storages = entries
        .iter()
        .filter(|entry| entry.folder() == folder)
        .map(|entry| (entry.base_name(), entry.clone()))
        .collect();
    if let Some(order) = entries.iter().find(|entry| entry.base_name() == "byteorder")
        && order.head()?.starts_with(b"big")
    {
        return Err(file.error("it was saved on a big-endian machine. Save it as safetensors"));
    }
    let bytes = pickle.bytes()?;
    Pickle::read(&bytes)
        .and_then(|pickle| gather(&pickle, &storages, only))
        .map_err(|problem| file.error(problem))
}

/// Such a file has three pickles of preamble, the object, a list of storages, and then each storage after its
/// length.
pub(crate) fn read_legacy(file: &File, only: Option<&str>) -> Result<Stored, FormatError> {
    if !file.head()?.windows(LEGACY_MAGIC.len()).take(16).any(|window| window == LEGACY_MAGIC) {
        return Err(file.error("this is a pickle, but not one from torch.save. Save the model with torch.save(model.state_dict(), …)"));
    }
    let bytes = file.bytes()?;
    let read = || {
        let pickle = (0..3).try_fold(Pickle::read(&bytes)?, |earlier, _| Pickle::read(earlier.rest))?;
        let keys = Pickle::read(pickle.rest)?;
        let elements: HashMap<&str, Option<Element>> =
            pickle.ids().filter_map(|id| storage(&pickle, id)).collect();
        let (mut start, mut storages) = ((bytes.len() - keys.rest.len()) as u64, HashMap::new());
        for key in keys.list(keys.root).iter().filter_map(|&key| keys.text(key)) {
            let element = elements.get(key).copied().flatten().ok_or_else(|| unsupported(key))?;
            let count =
                bytes[start as usize..].first_chunk().ok_or_else(|| cut_off("a tensor is missing"))?;
            let len = u64::from_le_bytes(*count).saturating_mul(element.size() as u64);
            storages.insert(
                key,
                file.part(file.name.clone(), start + 8, len).map_err(|error| error.problem().to_owned())?,
            );
            start += 8 + len;
        }
        gather(&pickle, &storages, only)
    };
    read().map_err(|problem| file.error(problem))
}

fn unsupported(name: &str) -> String {
    format!("tensor \"{name}\" is not a dense one of real numbers. Save it as float32")
}

/// A tensor, as a place in a storage.
struct View<'a> {
    storage: &'a str,
    element: Element,
    offset: usize,
    sides: Vec<usize>,
    strides: Vec<usize>,
}

/// Returns a storage's key and type.
fn storage<'a>(pickle: &Pickle<'a>, id: Id) -> Option<(&'a str, Option<Element>)> {
    let &Object::Persistent(reference) = pickle.get(id) else { return None };
    let &[tag, kind, key, ..] = pickle.list(reference) else { return None };
    let element = match pickle.text(kind)?.strip_suffix("Storage")? {
        "Float" => Some(Element::F32),
        "Half" => Some(Element::F16),
        "BFloat16" => Some(Element::Bf16),
        "Double" => Some(Element::F64),
        "Long" => Some(Element::I64),
        "Int" | "QInt32" => Some(Element::I32),
        "Short" => Some(Element::I16),
        "Char" | "QInt8" => Some(Element::I8),
        "Byte" | "QUInt8" => Some(Element::U8),
        "Bool" => Some(Element::Bool),
        _ => None,
    };
    (pickle.text(tag)? == "storage").then_some((pickle.text(key)?, element))
}

impl<'a> View<'a> {
    /// Reads a view from the call that would rebuild its tensor.
    fn new(pickle: &Pickle<'a>, id: Id) -> Option<Self> {
        let (
            "_rebuild_tensor" | "_rebuild_tensor_v2" | "_rebuild_qtensor",
            &[source, offset, sides, strides, ..],
        ) = pickle.call(id)?
        else {
            return None;
        };
        let sizes = |list: Id| {
            Some(pickle.list(list))
                .filter(|list| list.len() <= limits::AXES)?
                .iter()
                .map(|&size| pickle.size(size))
                .collect::<Option<Vec<_>>>()
        };
        let (storage, element) = storage(pickle, source)?;
        Some(Self {
            storage,
            element: element?,
            offset: pickle.size(offset)?,
            sides: sizes(sides)?,
            strides: sizes(strides)?,
        })
        .filter(|view| view.sides.len() == view.strides.len())
    }

    fn values(&self, name: &str, storage: &File, allowance: &mut Allowance) -> Result<Vec<f32>, String> {
        let (count, size) = (self.sides.iter().product::<usize>(), self.element.size());
        if count == 0 {
            return Ok(Vec::new());
        }
        let steps = self
            .sides
            .iter()
            .zip(&self.strides)
            .map(|(&side, &stride)| (side as u64 - 1).saturating_mul(stride as u64));
        let len = steps.fold(1, u64::saturating_add).saturating_mul(size as u64);
        let bytes = storage
            .read((self.offset as u64).saturating_mul(size as u64), len)
            .map_err(|error| format!("tensor \"{name}\": {}", error.problem()))?;
        allowance.spend(count.max(bytes.len() / size))?;
        let spanned = self.element.floats(name, &bytes)?;
        let mut places = vec![0];
        for (&side, &stride) in self.sides.iter().zip(&self.strides) {
            places = places.iter().flat_map(|start| (0..side).map(move |nth| start + nth * stride)).collect();
        }
        Ok(places.into_iter().map(|place| spanned[place]).collect())
    }
}

fn gather(pickle: &Pickle, storages: &HashMap<&str, File>, only: Option<&str>) -> Result<Stored, String> {
    let (found, notes) = walk::model_tensors(pickle)?;
    let mut stored = Stored::default();
    stored.notes = notes;
    let stored_bytes =
        storages.values().map(|storage| storage.size().min(limits::UNPACKED_BYTES)).sum::<u64>();
    let mut allowance = Allowance::new(stored_bytes * VIEWS_OF_A_BYTE + (1 << 20));
    let views = found.into_iter().map(|(name, id)| (name, View::new(pickle, id))).collect();
    for (name, view) in choose(views, only, |view| Some(view.as_ref()?.element))? {
        let view = view.ok_or_else(|| unsupported(&name))?;
        let storage = storages
            .get(view.storage)
            .ok_or_else(|| cut_off(format_args!("the values of \"{name}\" are missing")))?;
        stored.push(&name, &view.sides, view.element, || view.values(&name, storage, &mut allowance))?;
    }
    stored.metadata = extras::metadata(pickle, |id| {
        let view =
            View::new(pickle, id).filter(|view| limits::count(&view.sides).is_some_and(|len| len <= 4))?;
        view.values("", storages.get(view.storage)?, &mut allowance).ok()
    });
    if pickle.ids().any(|id| pickle.call(id).is_some_and(|call| call.0 == "_rebuild_qtensor")) {
        stored.quantized.get_or_insert_with(|| "_packed_params".into());
    }
    Ok(stored)
}
