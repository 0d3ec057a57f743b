//! The built-in architectures. A weights file keeps no graph, so its names and shapes must tell which it is.

mod builder;
mod layout;
mod lenet;
mod mobilenet;
mod resnet;
mod stack;

use crate::{Architecture, Graph, ModelError, Shape, Tensor};

/// The side of the images that ImageNet models are trained on.
pub const IMAGENET_SIDE: usize = 224;

/// Weights whose architecture is known.
#[derive(Clone, Debug)]
pub struct Blueprint {
    tensors: Vec<Tensor>,
    family: Family,
    /// Whether a variant was chosen, which `family` then is.
    is_settled: bool,
}

#[derive(Clone, Debug)]
enum Family {
    Lenet(lenet::Lenet),
    Resnet(resnet::Resnet),
    Mobilenet(mobilenet::Mobilenet),
}

/// One of the networks that have the same tensors.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Variant {
    /// A short and stable name, such as `tanh-average`.
    pub name: String,
    /// The words that complete "Run it with".
    pub words: String,
    /// Whether it is to be taken only if evidence speaks for it.
    pub is_unusual: bool,
    family: Family,
}

/// A graph, and what it is.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Built {
    pub graph: Graph,
    /// The network in words, with every choice that the weights do not record.
    pub description: String,
}

impl Blueprint {
    /// Every tensor must find a place. `asked` decides where names and shapes leave a choice.
    pub fn recognize(tensors: &[Tensor], asked: Option<Architecture>) -> Result<Self, ModelError> {
        let tensors = unwrapped(tensors);
        let family = match (resnet::Resnet::detect(&tensors, asked), mobilenet::Mobilenet::detect(&tensors)) {
            (Some(resnet), _) => Family::Resnet(resnet),
            (_, Some(mobilenet)) => Family::Mobilenet(mobilenet),
            _ => Family::Lenet(lenet::Lenet::detect(&tensors, asked == Some(Architecture::Lenet))?),
        };
        let blueprint = Self { tensors, family, is_settled: false };
        // These take images of any size, so whatever is wrong at one size is wrong with the weights.
        if let (false, Some(input)) = (matches!(blueprint.family, Family::Lenet(_)), blueprint.usual_input())
        {
            blueprint.build(input).and_then(|built| built.graph.fold()).map_err(|error| match error {
                ModelError::MissingTensor(name) => {
                    ModelError::Unrecognized(format!("{} would have \"{name}\"", blueprint.name()))
                }
                ModelError::Mismatch { .. } => {
                    ModelError::Unrecognized(format!("as {}, {error}", blueprint.name()))
                }
                other => other,
            })?;
        }
        match asked {
            Some(asked) if asked.to_string() != blueprint.name() => {
                Err(ModelError::OtherArchitecture { asked, found: blueprint.name() })
            }
            _ => Ok(blueprint),
        }
    }

    /// The name of its [`Architecture`], or a similar one for another depth, such as `resnet34`.
    pub fn name(&self) -> String {
        match &self.family {
            Family::Lenet(_) => Architecture::Lenet.to_string(),
            Family::Resnet(resnet) => resnet.name(),
            Family::Mobilenet(mobilenet) => mobilenet.architecture().to_string(),
        }
    }

    /// The number of its outputs.
    pub fn classes(&self) -> usize {
        let head = match &self.family {
            Family::Lenet(lenet) => lenet.head(),
            Family::Resnet(resnet) => resnet.head(),
            Family::Mobilenet(mobilenet) => mobilenet.head(),
        };
        shape_of(&self.tensors, head).and_then(|shape| shape.first().copied()).unwrap_or(0)
    }

    /// The images that such a model is most often trained on.
    pub fn usual_input(&self) -> Option<Shape> {
        match &self.family {
            Family::Lenet(lenet) => lenet.usual_input(),
            Family::Resnet(resnet) => Some(resnet.usual_input()),
            Family::Mobilenet(mobilenet) => Some(mobilenet.usual_input()),
        }
    }

    /// Whether these weights can take images of this shape.
    pub fn accepts(&self, input: Shape) -> bool {
        match &self.family {
            Family::Lenet(lenet) => lenet.accepts(input),
            _ => self.usual_input().is_some_and(|usual| usual.channels == input.channels),
        }
    }

    /// The networks that these weights could be on such images, the likeliest first. There is at least one.
    pub fn variants(&self, input: Shape) -> Vec<Variant> {
        match &self.family {
            Family::Lenet(lenet) if self.is_settled => vec![lenet.variant(Some(input))],
            Family::Resnet(resnet) if self.is_settled => vec![resnet.variant()],
            Family::Mobilenet(mobilenet) if self.is_settled => vec![mobilenet.variant()],
            _ => self.family.variants(Some(input)),
        }
    }

    /// The same weights as the variant of this name, and as no other.
    pub fn choose(&self, name: &str) -> Option<Self> {
        let variant = self.family.variants(None).into_iter().find(|variant| variant.name == name)?;
        (!self.is_settled || self.variants(Shape::new(1, 1, 1))[0].name == name).then(|| Self {
            tensors: self.tensors.clone(),
            family: variant.family,
            is_settled: true,
        })
    }

    /// Builds the first variant. [`Graph::fold`] tells why images that are not accepted do not fit.
    pub fn build(&self, input: Shape) -> Result<Built, ModelError> {
        let mut builder = builder::Builder::new(input, &self.tensors);
        let description = match &self.family {
            Family::Lenet(lenet) => lenet.build(&mut builder, input)?,
            Family::Resnet(resnet) => resnet.build(&mut builder)?,
            Family::Mobilenet(mobilenet) => mobilenet.build(&mut builder)?,
        };
        Ok(Built { graph: builder.finish()?, description })
    }
}

impl Family {
    /// The variants for this input. Without an input, this lists every variant that has a name.
    fn variants(&self, input: Option<Shape>) -> Vec<Variant> {
        match self {
            Self::Lenet(lenet) => lenet.variants(input),
            Self::Resnet(resnet) => resnet.variants(input),
            Self::Mobilenet(mobilenet) => mobilenet.variants(),
        }
    }
}

/// The tensors that inference uses, without the prefixes that wrappers such as `DataParallel` add to every name.
fn unwrapped(tensors: &[Tensor]) -> Vec<Tensor> {
    let mut tensors: Vec<Tensor> =
        tensors.iter().filter(|tensor| !is_for_training(tensor.name())).cloned().collect();
    while let Some((wrapper, _)) = tensors.first().and_then(|first| first.name().split_once('.')) {
        let prefix = format!("{wrapper}.");
        // What is left must still name layers, and not by bare numbers alone.
        let inner = |tensor: &Tensor| {
            let name = tensor.name().strip_prefix(&prefix).filter(|name| name.contains('.'))?;
            (wrapper == "module" || !name.starts_with(|c: char| c.is_ascii_digit()))
                .then(|| tensor.renamed(name))
        };
        let Some(inner) = tensors.iter().map(inner).collect() else { break };
        tensors = inner;
    }
    tensors
}

/// Whether the tensor is a counter of batch norm or of a profiler, or the class weights of a loss.
fn is_for_training(name: &str) -> bool {
    ["num_batches_tracked", "total_ops", "total_params"].iter().any(|end| name.ends_with(end))
        || ["criterion.", "loss.", "loss_fn.", "loss_func."].iter().any(|start| name.starts_with(start))
}

fn shape_of<'a>(tensors: &'a [Tensor], layer: &str) -> Option<&'a [usize]> {
    tensors.iter().find(|tensor| tensor.name().strip_suffix(".weight") == Some(layer)).map(Tensor::shape)
}

/// How many of the layers `name(0)`, `name(1)` and so on exist.
fn count(tensors: &[Tensor], name: impl Fn(usize) -> String) -> usize {
    let exists = |prefix: String| tensors.iter().any(|tensor| tensor.name().starts_with(&prefix));
    (0..).take_while(|&nth| exists(name(nth) + ".")).count()
}
