//! A user's model, whichever way it was saved.

use clipscope_model::{Architecture, Blueprint, Graph, ModelError, Network, Shape, Tensor};

use crate::{
    File, FormatError, Interface, Trained, checkpoint, error::listed, onnx::Onnx, tensors::read_stored,
};

const EXTENSIONS: [&str; 6] = ["onnx", "safetensors", "pt", "pth", "th", "ckpt"];

/// Whether its name makes it likely to be a model, rather than data.
fn is_model_file(file: &File) -> bool {
    !file.base_name().starts_with('.')
        && (file.has_extension(&EXTENSIONS) || file.base_name() == "pytorch_model.bin")
}

/// What a model file turned out to hold.
#[derive(Debug)]
#[non_exhaustive]
pub enum Opened {
    Model(Model),
    /// Weights that cannot be run, and why not. They can still be analysed.
    Weights(Vec<Tensor>, FormatError),
}

/// Reads an ONNX model, a checkpoint of ours, or the weights of a built-in architecture. Weights are
/// recognized by their names and shapes, as `architecture` if one is given.
pub fn read_model(file: &File, architecture: Option<Architecture>) -> Result<Opened, FormatError> {
    let model =
        |source, notes| Opened::Model(Model { name: file.name.clone(), source, notes, is_known: false });
    let Some(stored) = read_stored(file, None)? else {
        let onnx = Onnx::read(file)?;
        onnx.check()?;
        let ignored = architecture
            .map(|asked| format!("an ONNX file has its own graph, so the architecture {asked} was not used"));
        return Ok(model(Source::Onnx(Box::new(onnx)), Vec::from_iter(ignored)));
    };
    if let Some(header) = &stored.checkpoint {
        if checkpoint::holds_bert(file, header)? {
            let why = "BERT has no integer inference and no ONNX export. Score it with `clipscope train --epochs 0`";
            return Ok(Opened::Weights(stored.into_weights(), file.error(why)));
        }
        let (fitted, _) = checkpoint::read_graph(file, header, stored.tensors)?;
        if let Some(asked) = architecture.filter(|asked| Some(asked.to_string()) != fitted.architecture) {
            let found = fitted.architecture.unwrap_or("a model from ONNX".into());
            return Err(file.error(ModelError::OtherArchitecture { asked, found }));
        }
        return Ok(model(Source::Checkpoint(fitted.into()), Vec::new()));
    }
    stored.refuse_quantized(file)?;
    match Blueprint::recognize(&stored.tensors, architecture) {
        Ok(blueprint) => Ok(model(Source::Weights(blueprint.into()), stored.notes)),
        Err(error @ ModelError::Unrecognized(_)) => Ok(Opened::Weights(stored.tensors, file.error(error))),
        Err(error) => Err(file.error(error)),
    }
}

impl Opened {
    /// Fails for weights that cannot be run.
    pub fn runnable(self) -> Result<Model, FormatError> {
        match self {
            Self::Model(model) => Ok(model),
            Self::Weights(_, why) => Err(why),
        }
    }
}

/// A model that is yet to meet its data: many take images of more than one size.
#[derive(Debug)]
pub struct Model {
    name: String,
    source: Source,
    notes: Vec<String>,
    is_known: bool,
}

#[derive(Debug)]
enum Source {
    Onnx(Box<Onnx>),
    Weights(Box<Blueprint>),
    Checkpoint(Box<Fitted>),
}

/// A model made ready for images of one shape.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Fitted {
    pub graph: Graph,
    /// The graph, folded.
    pub network: Network,
    pub interface: Interface,
    /// The built-in architecture that weights were recognized as.
    pub architecture: Option<String>,
    /// Present for a checkpoint of ours.
    pub trained: Option<Trained>,
    /// What was assumed or passed over.
    pub notes: Vec<String>,
}

impl Fitted {
    /// A graph that was built in code.
    pub fn new(graph: Graph) -> Result<Self, ModelError> {
        let network = graph.fold()?;
        let interface = Interface::plain(&network);
        Ok(Self { graph, network, interface, architecture: None, trained: None, notes: Vec::new() })
    }
}

impl Model {
    /// The one model among files that were picked together.
    #[doc(hidden)]
    pub fn choose_file(files: &[File]) -> Result<Option<&File>, FormatError> {
        match files.iter().filter(|file| is_model_file(file)).collect::<Vec<_>>()[..] {
            [first, ref others @ ..] if !others.is_empty() => {
                let others = listed(others.iter().map(|file| &file.name), 3);
                Err(first.error(format!("it came with other models ({others}). Open one at a time")))
            }
            ref found => Ok(found.first().copied()),
        }
    }

    /// For weights that are known to be what they are recognized as. They then take only their usual size,
    /// and nothing is noted as assumed.
    #[doc(hidden)]
    pub fn known(self, is_known: bool) -> Self {
        Self { is_known, ..self }
    }

    /// That of its file.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What a checkpoint of ours was trained with.
    pub fn trained(&self) -> Option<&Trained> {
        if let Source::Checkpoint(fitted) = &self.source { fitted.trained.as_ref() } else { None }
    }

    /// The built-in architecture that it is, if that is known.
    pub fn architecture(&self) -> Option<String> {
        match &self.source {
            Source::Onnx(_) => None,
            Source::Weights(blueprint) => Some(blueprint.name()),
            Source::Checkpoint(fitted) => fitted.architecture.clone(),
        }
    }

    /// The images that it takes, or that such a model most often does.
    pub fn usual_input(&self) -> Option<Shape> {
        match &self.source {
            Source::Onnx(onnx) => onnx.usual_input(),
            Source::Weights(blueprint) => blueprint.usual_input(),
            Source::Checkpoint(fitted) => Some(fitted.network.input_shape()),
        }
    }

    /// Whether it takes images of this shape.
    pub fn accepts(&self, input: Shape) -> bool {
        match &self.source {
            Source::Onnx(onnx) => onnx.accepts(input),
            Source::Weights(blueprint) if self.is_known => blueprint.usual_input() == Some(input),
            Source::Weights(blueprint) => blueprint.accepts(input),
            Source::Checkpoint(fitted) => fitted.network.input_shape() == input,
        }
    }

    /// Builds its graph for images of this shape.
    pub fn fit(&self, input: Shape) -> Result<Fitted, FormatError> {
        let mut fitted = match &self.source {
            Source::Onnx(onnx) => onnx.import(input)?,
            Source::Weights(blueprint) => {
                let failed = |error| FormatError::new(&self.name, error);
                let built = blueprint.build(input).map_err(failed)?;
                Fitted {
                    architecture: Some(blueprint.name()),
                    notes: if self.is_known { Vec::new() } else { built.assumptions },
                    ..Fitted::new(built.graph).map_err(failed)?
                }
            }
            Source::Checkpoint(fitted) if self.accepts(input) => (**fitted).clone(),
            Source::Checkpoint(_) => {
                return Err(FormatError::new(&self.name, format!("it was not trained on {input} images")));
            }
        };
        fitted.notes.splice(..0, self.notes.iter().cloned());
        Ok(fitted)
    }
}
