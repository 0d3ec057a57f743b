//! The built-in architectures. A weights file keeps no graph, so its names and shapes must tell which it is.

mod builder;
mod lenet;
mod mobilenet;
mod resnet;

use clipscope_quant::keyword_enum;

use crate::{Graph, ModelError, Shape, Tensor};

keyword_enum! {
    #[non_exhaustive]
    pub enum Architecture {
        /// Convolutions and then linear layers, of any width and depth.
        Lenet = "lenet",
        Resnet8 = "resnet8",
        Resnet20 = "resnet20",
        Resnet32 = "resnet32",
        Resnet56 = "resnet56",
        /// ResNet-18 whose stem neither strides nor pools.
        CifarResnet18 = "cifar-resnet18",
        Resnet18 = "resnet18",
        Resnet50 = "resnet50",
        Resnet101 = "resnet101",
        MobilenetV2 = "mobilenet-v2",
        MobilenetV3Small = "mobilenet-v3-small",
        MobilenetV3Large = "mobilenet-v3-large",
    }
}

/// The side of the images that ImageNet models are trained on.
pub const IMAGENET_SIDE: usize = 224;

/// Weights whose architecture is known.
#[derive(Clone, Debug)]
pub struct Blueprint {
    tensors: Vec<Tensor>,
    family: Family,
}

#[derive(Clone, Debug)]
enum Family {
    Lenet(lenet::Lenet),
    Resnet(resnet::Resnet),
    Mobilenet(mobilenet::Mobilenet),
}

/// A graph, and what had to be taken on trust to build it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Built {
    pub graph: Graph,
    pub assumptions: Vec<String>,
}

impl Blueprint {
    /// Every tensor must find a place. `asked` decides where names and shapes leave a choice.
    pub fn recognize(tensors: &[Tensor], asked: Option<Architecture>) -> Result<Self, ModelError> {
        let tensors = unwrapped(tensors);
        let family = match (resnet::Resnet::detect(&tensors, asked), mobilenet::Mobilenet::detect(&tensors)) {
            (Some(resnet), _) => Family::Resnet(resnet),
            (_, Some(mobilenet)) => Family::Mobilenet(mobilenet),
            _ => Family::Lenet(lenet::Lenet::detect(&tensors)?),
        };
        let blueprint = Self { tensors, family };
        // These take images of any size, so whatever is wrong at one size is wrong with the weights.
        if let (Some(input), false) = (blueprint.usual_input(), matches!(blueprint.family, Family::Lenet(_)))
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

    /// An [`Architecture`]'s, or one like it for another depth, such as `resnet34`.
    pub fn name(&self) -> String {
        match &self.family {
            Family::Lenet(_) => Architecture::Lenet.to_string(),
            Family::Resnet(resnet) => resnet.name(),
            Family::Mobilenet(mobilenet) => mobilenet.architecture().to_string(),
        }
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

    /// [`Graph::fold`] tells why images that are not accepted do not fit.
    pub fn build(&self, input: Shape) -> Result<Built, ModelError> {
        let mut builder = builder::Builder::new(input, &self.tensors);
        let assumptions = match &self.family {
            Family::Lenet(lenet) => lenet.build(&mut builder, input)?,
            Family::Resnet(resnet) => vec![resnet.build(&mut builder)?],
            Family::Mobilenet(mobilenet) => vec![mobilenet.build(&mut builder)?],
        };
        Ok(Built { graph: builder.finish()?, assumptions })
    }
}

/// Without the prefixes that wrappers add to every name, such as `DataParallel`'s, or what inference has no use for.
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

/// Batch norm's counters, a profiler's, and the class weights of a loss.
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
