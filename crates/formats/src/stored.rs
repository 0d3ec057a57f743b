//! What the reader of each tensor format collects from a file.

use std::collections::BTreeMap;

use clipscope_model::Tensor;

use crate::{
    File, FormatError,
    element::Element,
    error::{already_quantized, listed},
    limits,
    stated::Metadata,
};

/// A checkpoint of ours keeps its JSON under this key of the safetensors metadata.
pub(crate) const CHECKPOINT_KEY: &str = "clipscope";
/// In a checkpoint of ours, the names of the optimizer's tensors start with this.
pub(crate) const OPTIMIZER_PREFIX: &str = "clipscope.optimizer.";
/// Those of a distilled checkpoint start with this. They hold bytes, and no numbers.
pub(crate) const ATTACHED_PREFIX: &str = "clipscope.attached.";

/// A file's tensors, and what else it showed.
#[derive(Default)]
pub(crate) struct Stored {
    pub(crate) tensors: Vec<Tensor>,
    /// This names the first tensor whose values are the codes of a quantizer.
    pub(crate) quantized: Option<String>,
    pub(crate) notes: Vec<String>,
    /// The JSON that makes the file one of our checkpoints.
    pub(crate) checkpoint: Option<String>,
    /// A distilled checkpoint has these in place of tensors.
    pub(crate) attached: BTreeMap<String, Vec<u8>>,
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

    /// Leaves out the optimizer's state, which the checkpoint of an unfinished run holds too.
    pub(crate) fn into_weights(mut self) -> Vec<Tensor> {
        self.tensors.retain(|tensor| !tensor.name().starts_with(OPTIMIZER_PREFIX));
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

/// Chooses the tensors to read: `only` one, or all but the bookkeeping.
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
