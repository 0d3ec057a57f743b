//! Files of tensors, told apart by their contents.

use clipscope_model::Tensor;

use crate::{
    File, FormatError, archive,
    element::Element,
    error::{already_quantized, listed, lookalike},
    file::stem,
    limits, npy, onnx, safetensors,
    stated::Metadata,
    torch,
};

/// The tensors of a file as f32, or `only` one of them. It may be safetensors, `.npy`, `.npz`, a PyTorch
/// checkpoint or an ONNX model.
pub fn read_tensors(file: &File, only: Option<&str>) -> Result<Vec<Tensor>, FormatError> {
    match read_stored(file, only)? {
        Some(stored) if only.is_some() => Ok(stored.tensors),
        Some(stored) => Ok(stored.into_weights()),
        None => Ok(onnx::Onnx::read(file)?.weights(only)?.tensors),
    }
}

/// A file's tensors, and what else it showed.
#[derive(Default)]
pub(crate) struct Stored {
    pub(crate) tensors: Vec<Tensor>,
    /// The first whose values are the codes of a quantizer.
    pub(crate) quantized: Option<String>,
    pub(crate) notes: Vec<String>,
    /// The JSON that makes the file one of our checkpoints.
    pub(crate) checkpoint: Option<String>,
    pub(crate) metadata: Metadata,
    values: u64,
}

impl Stored {
    pub(crate) fn push(
        &mut self,
        name: &str,
        sides: &[usize],
        element: Element,
        values: impl FnOnce() -> Result<Vec<f32>, String>,
    ) -> Result<(), String> {
        self.values += limits::count(sides).map_or(u64::MAX / 2, |count| count as u64);
        if self.values > limits::WEIGHTS {
            return Err(format!(
                "it holds more than the limit of {} values. Use a smaller model",
                limits::WEIGHTS
            ));
        }
        if matches!(element, Element::I8 | Element::U8) && sides.len() > 1 && name.contains("weight") {
            self.quantized.get_or_insert_with(|| name.to_owned());
        }
        self.tensors.push(Tensor::new(name, sides.to_vec(), values()?).map_err(|error| error.to_string())?);
        Ok(())
    }

    /// Without the optimizer's state, which the checkpoint of an unfinished run holds too.
    pub(crate) fn into_weights(mut self) -> Vec<Tensor> {
        self.tensors.retain(|tensor| !tensor.name().starts_with(crate::checkpoint::OPTIMIZER_PREFIX));
        self.tensors
    }

    pub(crate) fn refuse_quantized(&self, file: &File) -> Result<(), FormatError> {
        match &self.quantized {
            Some(tensor) => {
                Err(file.error(already_quantized(format_args!("\"{tensor}\" holds integer codes"))))
            }
            None => Ok(()),
        }
    }
}

/// `None` for an ONNX model.
pub(crate) fn read_stored(file: &File, only: Option<&str>) -> Result<Option<Stored>, FormatError> {
    let head = file.head()?;
    let stored = match &head[..] {
        head if head.starts_with(npy::MAGIC) => read_arrays(file, std::slice::from_ref(file), only),
        head if archive::is_zip(head) => {
            let entries = archive::entries(file)?.unwrap_or_default();
            match entries.iter().find(|entry| entry.base_name() == "data.pkl") {
                Some(pickle) => torch::read_zip(file, pickle, &entries, only),
                None if entries.iter().any(|entry| entry.has_extension(&["npy"])) => read_arrays(file, &entries, only),
                None => Err(file.error("this zip is neither a PyTorch checkpoint nor an .npz. Unpack it, or export the model to ONNX")),
            }
        }
        // A header's length can begin like a pickle or like ONNX, but it is far below 2^32.
        [_, _, _, _, 0, 0, 0, 0, b'{', ..] => safetensors::read(file, only),
        [0x80, 2..=5, ..] => torch::read_legacy(file, only),
        head if onnx::starts_like_a_model(head) => return Ok(None),
        head => Err(file.error(lookalike(head).unwrap_or(
            "this is not a safetensors, PyTorch, ONNX or NumPy file. Save the model or its tensors as one of those",
        ))),
    };
    stored.map(Some)
}

fn read_arrays(file: &File, entries: &[File], only: Option<&str>) -> Result<Stored, FormatError> {
    let arrays = entries.iter().filter(|entry| entry.name == file.name || entry.has_extension(&["npy"]));
    let named = arrays.map(|entry| (stem(entry.base_name()).to_owned(), entry)).collect();
    let mut stored = Stored::default();
    for (name, entry) in choose(named, only, |_| None).map_err(|problem| file.error(problem))? {
        let array = npy::Array::open(entry)?;
        let bytes = array.bytes()?;
        stored
            .push(&name, &array.sides, array.element, || array.element.floats(&name, &bytes))
            .map_err(|problem| entry.error(problem))?;
    }
    Ok(stored)
}

/// The tensors to read: `only` one, or all but the bookkeeping.
pub(crate) fn choose<T>(
    mut named: Vec<(String, T)>,
    only: Option<&str>,
    element: impl Fn(&T) -> Option<Element>,
) -> Result<Vec<(String, T)>, String> {
    let is_weight = |tensor: &(String, T)| !element(&tensor.1).is_some_and(Element::is_bookkeeping);
    match only {
        _ if named.is_empty() => return Err("the file holds no tensors. Save it again".into()),
        None if named.iter().any(is_weight) => named.retain(is_weight),
        None => {}
        Some(name) if named.iter().any(|tensor| tensor.0 == name) => named.retain(|tensor| tensor.0 == name),
        Some(name) => {
            let names = listed(named.iter().map(|tensor| &tensor.0), 400);
            return Err(format!("there is no tensor \"{name}\". Choose one of {names}"));
        }
    }
    Ok(named)
}
