//! The readers and writers that the page's first screen does not need.
//!
//! They are called through one table, so a program can keep their code in a module that it fetches when it is needed.

use std::sync::OnceLock;

use clipscope_model::{Architecture, Interpolation, ModelError, Network, Plan, Size, Tensor};

use crate::{
    BuiltModel, CFiles, Dataset, File, FormatError, Images, InputArray, Interface, Model, Needs, Opened,
    Picture, Reading, Survey, c,
    data::{self, cifar, decode, inputs, picture},
    litert,
    onnx::{Feed, Onnx, import},
    opening,
    stored::Stored,
    tensors, text,
};

type Read<T> = Result<T, FormatError>;

/// All but safetensors, IDX and the writer of ONNX.
#[expect(clippy::type_complexity, reason = "each field has the signature of its function")]
pub struct Codecs {
    pub(crate) text: fn(&[u8]) -> String,
    pub(crate) tensors: fn(&File, Option<&str>) -> Read<Vec<Tensor>>,
    pub(crate) model: fn(&File, Option<Stored>, Option<Architecture>) -> Read<Opened>,
    pub(crate) import: fn(&Onnx, Feed, &str, bool) -> Result<BuiltModel, String>,
    pub(crate) samples: fn(&str, &[&File], Option<&str>) -> Read<Option<Dataset>>,
    pub(crate) packed: fn(&str, &[File], Option<&str>) -> Read<Option<Dataset>>,
    pub(crate) inputs: fn(&Model, Needs, &str, &[File], Option<&str>, bool) -> Read<Option<Dataset>>,
    pub(crate) cifar: fn(&[&File]) -> Read<Images>,
    pub(crate) picture: fn(&File, Reading) -> Read<Picture>,
    pub(crate) survey: fn(&File, &mut Survey) -> Read<()>,
    pub(crate) resize: fn(Vec<u8>, usize, [Size; 2], Option<Interpolation>) -> Option<Vec<u8>>,
    pub(crate) png: fn(Picture) -> Vec<u8>,
    pub(crate) litert:
        fn(&Network, &Interface, &[InputArray], &Plan, &[(String, String)]) -> Result<Vec<u8>, ModelError>,
    pub(crate) c: fn(&Network, &Plan, &str, &[String]) -> Result<CFiles, ModelError>,
}

static LOADER: OnceLock<fn() -> &'static Codecs> = OnceLock::new();

impl Codecs {
    /// Those that are linked into this program.
    pub fn linked() -> &'static Self {
        &Self {
            text: text::decode,
            tensors: tensors::read,
            model: opening::read_any,
            import: import::import,
            samples: data::read_samples,
            packed: data::read_packed,
            inputs: inputs::read_needed,
            cifar: cifar::read,
            picture: decode::picture,
            survey: decode::survey,
            resize: picture::resize,
            png: picture::png,
            litert: litert::write,
            c: c::write,
        }
    }

    /// In WebAssembly this must come before any file is read. The loader may be [`Codecs::linked`].
    pub fn set_loader(loader: fn() -> &'static Self) {
        LOADER.get_or_init(|| loader);
    }
}

pub(crate) fn codecs() -> &'static Codecs {
    if cfg!(target_arch = "wasm32") {
        LOADER.get().expect("the program sets a loader")()
    } else {
        Codecs::linked()
    }
}
