//! Bytes to models, tensors and data sets, and back. Nothing here opens a file, so the page reads what the
//! command line does.

mod archive;
mod bert;
mod built;
mod c;
mod checkpoint;
mod codecs;
mod data;
mod delimited;
mod element;
mod error;
mod export_lines;
mod file;
mod form;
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

pub use bert::{Bert, BertConfig};
pub use built::{BuiltModel, QuantizedFile, Unread};
pub use c::{C_SIGNATURE, CFiles, write_c, write_c_program};
pub use checkpoint::{Checkpoint, Trainable, distilled::DistilledWriter};
pub use codecs::Codecs;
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
pub use litert::write_litert;
pub use model::{Model, Opened, is_model_file};
pub use onnx::{ExportOptions, Finish, Interface, Role, write_onnx};
pub use opening::read_model;
pub use split_record::SplitRecord;
pub use squad::{Question, Squad, read_squad};
pub use stated::Stated;
pub use tensors::read_tensors;
pub use text::decode_text;
pub use timings::{Timing, Timings, read_timings};
pub use trained::{Trained, Unfinished};
