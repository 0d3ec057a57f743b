//! Files of tensors, told apart by their contents.

use clipscope_model::shell_word;

use crate::{
    File, FormatError, archive,
    error::lookalike,
    file::stem,
    npy, onnx, safetensors,
    stored::{Stored, choose},
    torch,
};

/// Returns `None` for an ONNX model.
pub(crate) fn read_stored(file: &File, only: Option<&str>) -> Result<Option<Stored>, FormatError> {
    let head = file.head()?;
    let stored = match &head[..] {
        head if head.starts_with(npy::MAGIC) => read_arrays(file, std::slice::from_ref(file), only),
        head if archive::is_zip(head) => {
            let entries = archive::entries(file)?.unwrap_or_default();
            match entries.iter().find(|entry| entry.base_name() == "data.pkl") {
                Some(pickle) => torch::read_zip(file, pickle, &entries, only),
                None if entries.iter().any(|entry| entry.has_extension(&["npy"])) => read_arrays(file, &entries, only),
                None if entries.iter().any(|entry| entry.base_name() == "model.weights.h5") => Err(from_keras(file)),
                None => Err(file.error("this zip is neither a PyTorch checkpoint nor an .npz. Unpack it, or export the model to ONNX")),
            }
        }
        [_, _, _, _, b'T', b'F', b'L', b'3', ..] => Err(file.error(format!(
            "this is a LiteRT file. Convert the float model to ONNX: python -m tf2onnx.convert --tflite {} --output model.onnx",
            shell_word(&file.name)
        ))),
        [0x89, b'H', b'D', b'F', ..] => Err(from_keras(file)),
        head if safetensors::is_its_start(head) => safetensors::read(file, only),
        [0x80, 2..=5, ..] => torch::read_legacy(file, only),
        head if onnx::starts_like_a_model(head) => return Ok(None),
        head => Err(file.error(lookalike(head).unwrap_or(
            "this is not a safetensors, PyTorch, ONNX or NumPy file. Save the model or its tensors as one of those",
        ))),
    };
    stored.map(Some)
}

fn from_keras(file: &File) -> FormatError {
    // Keras exports only a model that has been called since it was loaded.
    let script = "import keras, sys; m = keras.saving.load_model(sys.argv[1], compile=False); \
        x = [keras.ops.zeros([n or 1 for n in i.shape], i.dtype) for i in m.inputs]; m(x if x[1:] else x[0]); \
        m.export('model.onnx', format='onnx')";
    file.error(format!(
        "this is a Keras or HDF5 file. Convert the model to ONNX: python -c \"{script}\" {}",
        shell_word(&file.name)
    ))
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
