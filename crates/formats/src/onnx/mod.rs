//! ONNX: float models in, quantized ones out.

mod account;
mod declared;
mod dialects;
mod export;
pub(crate) mod import;
mod initializer;
mod interface;
mod outputs;
mod proto;
mod quantized;
mod scan;
mod source;
mod support;
mod upgrade;
mod writer;

use std::{collections::HashSet, sync::Arc};

use clipscope_model::{FileLevels, Shape};
use prost::{Message, bytes::Bytes};

pub use export::{ExportOptions, write_onnx};
pub use interface::{Finish, Interface, Role};

pub(crate) use {import::Feed, interface::Port};

use self::declared::Declared;
use crate::{
    BuiltModel, File, FormatError, codecs,
    data::{Needs, WantedInput},
    stated::Metadata,
    stored::{Stored, choose},
};

/// ONNX Runtime takes no older one.
const OLDEST_OPSET: i64 = 7;

/// Every writer begins with the format's version, which is a small number.
pub(crate) fn starts_like_a_model(head: &[u8]) -> bool {
    matches!(head, [0x08, 1..=30, ..])
}

pub(crate) struct Onnx {
    file: File,
    model: Arc<proto::Model>,
    metadata: Metadata,
    /// If the file is quantized, `model` is its float form, and this has the rest.
    levels: Option<FileLevels>,
    bytes: usize,
}

impl std::fmt::Debug for Onnx {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({} nodes)", self.file.name, self.graph().node.len())
    }
}

impl Onnx {
    pub(crate) fn read(file: &File) -> Result<Self, FormatError> {
        let bytes = Bytes::from(file.bytes()?.into_owned());
        scan::check(&bytes).map_err(|problem| file.error(problem))?;
        let mut model = proto::Model::decode(bytes.clone())
            .map_err(|error| file.error(format!("it is damaged ({error}). Export or download it again")))?;
        let graph =
            model.graph.as_mut().ok_or_else(|| file.error("it holds no graph. Export the model again"))?;
        dialects::spell_out(graph);
        let levels = quantized::dequantize(graph, file).map_err(|problem| file.error(problem))?;
        let mut metadata = Metadata::default();
        model.metadata_props.iter().for_each(|it| metadata.add(&it.key, || Some(it.value.clone())));
        Ok(Self { file: file.clone(), model: model.into(), metadata, levels, bytes: bytes.len() })
    }

    fn graph(&self) -> &proto::Graph {
        self.model.graph()
    }

    /// Refuses all that is wrong whatever the data.
    pub(crate) fn check(&self) -> Result<(), FormatError> {
        let check = || {
            self.graph().with_inner().into_iter().try_for_each(support::refuse_quantized)?;
            match self.model.opset() {
                Some(OLDEST_OPSET..) => {}
                Some(opset) => {
                    return Err(format!(
                        "it has opset {opset}. Export it with {OLDEST_OPSET} or a later one"
                    ));
                }
                None => return Err(crate::error::cut_off("it names no opset")),
            }
            self.graph()
                .initializer
                .iter()
                .try_for_each(|tensor| tensor.external_file(&self.file).map(drop))?;
            match (self.inputs().len(), self.outputs().len()) {
                (0, _) => Err("it has no input. Export it again".into()),
                (_, 0) => Err("it has no output. Export it again".into()),
                _ => Ok(()),
            }
        };
        check().map_err(|problem| self.file.error(problem))
    }

    pub(crate) fn is_quantized(&self) -> bool {
        self.levels.is_some()
    }

    /// What data must hold to run it.
    pub(crate) fn needs(&self) -> Needs {
        let wanted = |port: &proto::Port| WantedInput {
            name: port.name.clone(),
            sides: port.sides(),
            is_integer: port.is_integer(),
        };
        let size = |port: &proto::Port| {
            port.sides()?.iter().skip(1).try_fold(1, |size: usize, side| size.checked_mul((*side)?))
        };
        Needs {
            inputs: self.inputs().into_iter().map(wanted).collect(),
            takes_images: self.declared().is_some(),
            output_size: self.graph().output.first().and_then(size),
        }
    }

    pub(crate) fn usual_input(&self) -> Option<Shape> {
        self.declared()?.usual()
    }

    pub(crate) fn accepts(&self, image: Shape) -> bool {
        self.declared().is_some_and(|declared| declared.sides_for(image).is_some())
    }

    /// `first` is the output that labels are compared with.
    pub(crate) fn import(&self, feed: Feed, first: &str) -> Result<BuiltModel, FormatError> {
        (codecs().import)(self, feed, first, true).map_err(|problem| self.file.error(problem))
    }

    /// The number of values in this output, if they could be the scores of classes.
    pub(crate) fn classes(&self, feed: Feed, output: &str) -> Option<usize> {
        let sides = self.graph().output.iter().find(|port| port.name == output)?.sides().unwrap_or_default();
        if sides.iter().skip(1).filter(|side| side.is_some_and(|side| side > 1)).count() > 1 {
            return None;
        }
        let BuiltModel { network, interface, .. } = (codecs().import)(self, feed, output, false).ok()?;
        let role = interface.role(&network.outputs()[0].name);
        (network.outputs()[0].name == output && matches!(role, Role::Scores | Role::Row))
            .then(|| network.classes())
    }

    /// The initializers, whatever the operators.
    pub(crate) fn weights(&self, only: Option<&str>) -> Result<Stored, FormatError> {
        let read = || {
            let named = self.graph().initializer.iter().map(|tensor| (tensor.name.clone(), tensor)).collect();
            let mut stored = Stored::default();
            for (name, tensor) in choose(named, only, |tensor| initializer::element(tensor.data_type))? {
                let (element, sides) = tensor.header()?;
                stored.push(&name, &sides, element, || {
                    tensor.with_bytes(&self.file, |bytes| element.floats(&name, bytes))?
                })?;
            }
            Ok(stored)
        };
        read().map_err(|problem: String| self.file.error(problem))
    }

    /// Old files list their initializers as inputs too.
    fn inputs(&self) -> Vec<&proto::Port> {
        let stored: HashSet<&str> =
            self.graph().initializer.iter().map(|tensor| tensor.name.as_str()).collect();
        self.graph().input.iter().filter(|input| !stored.contains(input.name.as_str())).collect()
    }

    /// Its input, if it has only one and that can take images or rows.
    fn declared(&self) -> Option<Declared> {
        let [only] = self.inputs()[..] else { return None };
        Declared::new(only)
    }
}
