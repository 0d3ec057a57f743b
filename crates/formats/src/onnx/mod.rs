//! ONNX: float models in, quantized ones out.

mod account;
mod declared;
mod export;
mod import;
mod initializer;
mod interface;
mod outputs;
mod proto;
mod scan;
mod support;

use clipscope_model::Shape;
use prost::{Message, bytes::Bytes};

pub use export::{ExportOptions, write_onnx};
pub use interface::{Finish, Interface};

pub(crate) use interface::Port;

use self::declared::Declared;
use crate::{
    BuiltModel, File, FormatError,
    error::listed,
    stated::Metadata,
    stored::{Stored, choose},
};

const OPSETS: std::ops::RangeInclusive<i64> = 7..=23;

/// Every writer begins with the format's version, which is a small number.
pub(crate) fn starts_like_a_model(head: &[u8]) -> bool {
    matches!(head, [0x08, 1..=30, ..])
}

pub(crate) struct Onnx {
    file: File,
    graph: proto::Graph,
    opset: Option<i64>,
    metadata: Metadata,
}

impl std::fmt::Debug for Onnx {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} ({} nodes)", self.file.name, self.graph.node.len())
    }
}

impl Onnx {
    pub(crate) fn read(file: &File) -> Result<Self, FormatError> {
        let bytes = Bytes::from(file.bytes()?.into_owned());
        scan::check(&bytes).map_err(|problem| file.error(problem))?;
        let model = proto::Model::decode(bytes)
            .map_err(|error| file.error(format!("it is damaged ({error}). Export or download it again")))?;
        let opset =
            model.opset_import.iter().find(|set| support::is_standard(&set.domain)).map(|set| set.version);
        let graph = model.graph.ok_or_else(|| file.error("it holds no graph. Export the model again"))?;
        let mut metadata = Metadata::default();
        model.metadata_props.into_iter().for_each(|it| metadata.add(&it.key, || Some(it.value)));
        Ok(Self { file: file.clone(), graph, opset, metadata })
    }

    /// Refuses all that is wrong whatever the images.
    pub(crate) fn check(&self) -> Result<(), FormatError> {
        let check = || {
            support::refuse_quantized(&self.graph)?;
            self.check_operators()?;
            let (oldest, newest) = OPSETS.into_inner();
            match self.opset {
                Some(opset) if OPSETS.contains(&opset) => {}
                Some(opset) => {
                    return Err(format!(
                        "it has opset {opset}. Export it with one from {oldest} to {newest}"
                    ));
                }
                None => return Err(crate::error::cut_off("it names no opset")),
            }
            self.graph
                .initializer
                .iter()
                .try_for_each(|tensor| tensor.external_file(&self.file).map(drop))?;
            Declared::new(self.input()?).map(drop)
        };
        check().map_err(|problem| self.file.error(problem))
    }

    pub(crate) fn usual_input(&self) -> Option<Shape> {
        Declared::new(self.input().ok()?).ok()?.usual()
    }

    pub(crate) fn accepts(&self, image: Shape) -> bool {
        self.input().and_then(Declared::new).is_ok_and(|declared| declared.sides_for(image).is_some())
    }

    /// Reads all the outputs that can be read. `scored` is the one that labels are compared with.
    pub(crate) fn import(&self, image: Shape, scored: &str) -> Result<BuiltModel, FormatError> {
        let imported = self.check_output(scored).and_then(|()| import::import(self, image, scored, true));
        imported.map_err(|problem| self.file.error(problem))
    }

    /// The number of scores in this output, if it can be read as a row of them.
    pub(crate) fn classes(&self, image: Shape, output: &str) -> Option<usize> {
        let imported = self.check_output(output).and_then(|()| import::import(self, image, output, false));
        Some(imported.ok()?.network.classes())
    }

    /// The initializers, whatever the operators.
    pub(crate) fn weights(&self, only: Option<&str>) -> Result<Stored, FormatError> {
        let read = || {
            let named = self.graph.initializer.iter().map(|tensor| (tensor.name.clone(), tensor)).collect();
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
    fn input(&self) -> Result<&proto::Port, String> {
        let stored: std::collections::HashSet<&str> =
            self.graph.initializer.iter().map(|tensor| tensor.name.as_str()).collect();
        match self
            .graph
            .input
            .iter()
            .filter(|input| !stored.contains(input.name.as_str()))
            .collect::<Vec<_>>()[..]
        {
            [only] => Ok(only),
            [] => Err("it has no input. Export it again".into()),
            ref all => Err(format!(
                "it has {} inputs ({}). Export it with its weights, and images as its only input",
                all.len(),
                listed(all.iter().map(|input| &input.name), 4)
            )),
        }
    }
}
