//! Bytes to models, tensors and data sets, and back. Nothing here opens a file, so the page reads what the
//! command line does.

mod archive;
mod bert;
mod built;
mod c;
mod checkpoint;
mod data;
mod delimited;
mod element;
mod error;
mod export_lines;
mod file;
mod form;
mod hub_name;
mod limits;
mod litert;
mod model;
mod npy;
mod onnx;
mod opening;
mod pickle;
mod safetensors;
mod split_record;
mod squad;
mod stated;
mod stored;
mod tensors;
mod text;
mod timings;
mod torch;
mod trained;

use std::sync::OnceLock;

use clipscope_model::{Architecture, Interpolation, ModelError, Network, Plan, Size, Tensor};

pub use bert::{Bert, BertConfig};
pub use built::{BuiltModel, QuantizedFile, Unread};
pub use c::{C_SIGNATURE, CFiles, write_c, write_c_program};
pub use checkpoint::{Checkpoint, Trainable, distilled_writer::DistilledWriter};
pub use data::{
    Dataset, Images, NO_LABELS, Picture, find_dataset, read_class_names, read_dataset, read_dataset_with,
    read_inputs,
};
pub use data::{
    InputArray, LabelOrder, Needs, Numbers, Reading, Survey, has_picture_name, is_archive, is_class_list,
};
pub use error::FormatError;
pub use export_lines::export_lines;
pub use file::{Contents, File};
pub use form::Form;
pub use hub_name::HubName;
pub use litert::write_litert;
pub use model::{Model, Opened, is_model_file};
pub use onnx::{ExportOptions, Finish, Interface, Role, write_onnx};
pub use opening::{read_model, read_tensors};
pub use split_record::SplitRecord;
pub use squad::{Question, Squad, read_squad};
pub use stated::Stated;
pub use text::decode_text;
pub use timings::{Timing, Timings, read_timings};
pub use trained::{Trained, Unfinished};

use self::{
    data::{cifar, decode, inputs, picture},
    onnx::{Feed, Onnx, import},
    stored::Stored,
};

type Read<T> = Result<T, FormatError>;

/// The readers and writers that the page's first screen does not need: all but safetensors, IDX and the writer of ONNX.
///
/// They are called through this table, so a program can keep their code in a module that it fetches when it is needed.
#[expect(clippy::type_complexity, reason = "each field has the signature of its function")]
pub struct Codecs {
    text: fn(&[u8]) -> String,
    tensors: fn(&File, Option<&str>) -> Read<Vec<Tensor>>,
    model: fn(&File, Option<Stored>, Option<Architecture>) -> Read<Opened>,
    import: fn(&Onnx, Feed, &str, bool) -> Result<BuiltModel, String>,
    samples: fn(&str, &[&File], Option<&str>) -> Read<Option<Dataset>>,
    packed: fn(&str, &[File], Option<&str>) -> Read<Option<Dataset>>,
    inputs: fn(&Model, Needs, &str, &[File], Option<&str>, bool) -> Read<Option<Dataset>>,
    cifar: fn(&[&File]) -> Read<Images>,
    picture: fn(&File, Reading) -> Read<Picture>,
    survey: fn(&File, &mut Survey) -> Read<()>,
    resize: fn(Vec<u8>, usize, [Size; 2], Option<Interpolation>) -> Option<Vec<u8>>,
    png: fn(Picture) -> Vec<u8>,
    litert:
        fn(&Network, &Interface, &[InputArray], &Plan, &[(String, String)]) -> Result<Vec<u8>, ModelError>,
    c: fn(&Network, &Plan, &str, &[String]) -> Result<CFiles, ModelError>,
}

static LOADER: OnceLock<fn() -> &'static Codecs> = OnceLock::new();

impl Codecs {
    /// Those that are linked into this program.
    pub fn linked() -> &'static Self {
        &Self {
            text: text::decode,
            tensors: opening::tensors_of_any,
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

fn codecs() -> &'static Codecs {
    if cfg!(target_arch = "wasm32") {
        LOADER.get().expect("the program sets a loader")()
    } else {
        Codecs::linked()
    }
}
