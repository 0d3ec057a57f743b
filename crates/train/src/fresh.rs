//! Untrained weights for the built-in architectures, under torchvision's names and with its distributions.
//! The graph then comes from recognizing them, as it does for a user's file.

use clipscope_formats::BuiltModel;
use clipscope_model::{Architecture, Blueprint, IMAGENET_SIDE, ModelError, Shape, Tensor};
use rand::Rng;
use rand_distr::StandardNormal;

use crate::random::{Purpose, generator};

/// A block's kernel size, expanded channels and output channels, and whether it has squeeze-excite.
type MobileBlock = (usize, usize, usize, bool);

#[rustfmt::skip]
const V3_SMALL: [MobileBlock; 11] = [
    (3, 16, 16, true), (3, 72, 24, false), (3, 88, 24, false), (5, 96, 40, true), (5, 240, 40, true),
    (5, 240, 40, true), (5, 120, 48, true), (5, 144, 48, true), (5, 288, 96, true), (5, 576, 96, true),
    (5, 576, 96, true),
];
#[rustfmt::skip]
const V3_LARGE: [MobileBlock; 15] = [
    (3, 16, 16, false), (3, 64, 24, false), (3, 72, 24, false), (5, 72, 40, true), (5, 120, 40, true),
    (5, 120, 40, true), (3, 240, 80, false), (3, 200, 80, false), (3, 184, 80, false), (3, 184, 80, false),
    (3, 480, 112, true), (3, 672, 112, true), (5, 672, 160, true), (5, 960, 160, true), (5, 960, 160, true),
];
/// MobileNet-V2's blocks have these output channels.
const V2: [usize; 17] = [16, 24, 24, 32, 32, 32, 64, 64, 64, 64, 96, 96, 96, 160, 160, 160, 320];

/// The largest side of image files that are used as they are, and the side that any others are brought to.
pub(crate) fn sides(architecture: Architecture) -> [usize; 2] {
    use Architecture::*;
    match architecture {
        Lenet | Resnet8 | Resnet20 | Resnet32 | Resnet56 | CifarResnet18 => [64, 32],
        _ => [IMAGENET_SIDE; 2],
    }
}

pub(crate) fn model(
    architecture: Architecture,
    input: Shape,
    classes: usize,
    seed: u64,
) -> Result<BuiltModel, ModelError> {
    let mut fresh = Fresh { seed, channels: input.channels, tensors: Vec::new() };
    match architecture {
        Architecture::Lenet => fresh.lenet(input, classes)?,
        Architecture::Resnet8 => fresh.resnet(&[1; 3], 3, false, classes),
        Architecture::Resnet20 => fresh.resnet(&[3; 3], 3, false, classes),
        Architecture::Resnet32 => fresh.resnet(&[5; 3], 3, false, classes),
        Architecture::Resnet56 => fresh.resnet(&[9; 3], 3, false, classes),
        Architecture::CifarResnet18 => fresh.resnet(&[2; 4], 3, false, classes),
        Architecture::Resnet18 => fresh.resnet(&[2; 4], 7, false, classes),
        Architecture::Resnet50 => fresh.resnet(&[3, 4, 6, 3], 7, true, classes),
        Architecture::Resnet101 => fresh.resnet(&[3, 4, 23, 3], 7, true, classes),
        Architecture::MobilenetV2 => fresh.mobilenet_v2(classes),
        Architecture::MobilenetV3Small => fresh.mobilenet_v3(&V3_SMALL, 1024, classes),
        Architecture::MobilenetV3Large => fresh.mobilenet_v3(&V3_LARGE, 1280, classes),
        other => return Err(ModelError::Unrecognized(format!("{other} has no untrained form"))),
    }
    let blueprint = Blueprint::recognize(&fresh.tensors, Some(architecture))?;
    let mut built = BuiltModel::new(blueprint.build(input)?.graph)?;
    built.architecture = Some(architecture.to_string());
    Ok(built)
}

#[derive(Clone, Copy)]
enum Draw {
    Constant(f32),
    /// Values lie up to this far from 0.
    Uniform(f32),
    /// Values have this standard deviation.
    Normal(f32),
}

struct Fresh {
    seed: u64,
    /// The latest layer puts out this many channels, which the next one reads.
    channels: usize,
    tensors: Vec<Tensor>,
}

impl Fresh {
    fn lenet(&mut self, input: Shape, classes: usize) -> Result<(), ModelError> {
        let [height, width] = [input.height, input.width].map(|side| side.saturating_sub(12) / 4);
        if height * width == 0 {
            let (expected, found) = ("images of at least 16×16".into(), input.to_string());
            return Err(ModelError::Mismatch { node: "conv2".into(), expected, found });
        }
        self.plain("conv1", &[6, input.channels, 5, 5]);
        self.plain("conv2", &[16, 6, 5, 5]);
        self.plain("fc1", &[120, 16 * height * width]);
        self.plain("fc2", &[84, 120]);
        self.plain("fc3", &[classes, 84]);
        Ok(())
    }

    /// With three stages it is He et al.'s for CIFAR, whose shortcuts have no weights.
    fn resnet(&mut self, stages: &[usize], stem: usize, has_bottlenecks: bool, classes: usize) {
        let first_width = if stages.len() == 3 { 16 } else { 64 };
        self.unit(["conv1", "bn1"].map(String::from), first_width, stem, false);
        for (stage, &blocks) in stages.iter().enumerate() {
            let width = first_width << stage;
            let layers = if has_bottlenecks {
                vec![(width, 1), (width, 3), (4 * width, 1)]
            } else {
                vec![(width, 3); 2]
            };
            for block in 0..blocks {
                let (name, inputs) = (format!("layer{}.{block}", stage + 1), self.channels);
                for (nth, &(outputs, kernel)) in (1..).zip(&layers) {
                    self.unit(
                        [format!("{name}.conv{nth}"), format!("{name}.bn{nth}")],
                        outputs,
                        kernel,
                        false,
                    );
                }
                if inputs != self.channels && stages.len() > 3 {
                    let outputs = std::mem::replace(&mut self.channels, inputs);
                    self.unit(numbered(&format!("{name}.downsample"), 0), outputs, 1, false);
                }
            }
        }
        self.plain("fc", &[classes, self.channels]);
    }

    fn mobilenet_v2(&mut self, classes: usize) {
        self.unit(numbered("features.0", 0), 32, 3, false);
        for (nth, outputs) in (1..).zip(V2) {
            let (name, expands) = (format!("features.{nth}.conv"), usize::from(nth > 1));
            if expands == 1 {
                self.unit(numbered(&format!("{name}.0"), 0), 6 * self.channels, 1, false);
            }
            self.unit(numbered(&format!("{name}.{expands}"), 0), self.channels, 3, true);
            self.unit(numbered(&name, expands + 1), outputs, 1, false);
        }
        self.unit(numbered("features.18", 0), 1280, 1, false);
        self.with_zero_bias("classifier.1", &[classes, 1280], Draw::Normal(0.01));
    }

    fn mobilenet_v3(&mut self, blocks: &[MobileBlock], hidden: usize, classes: usize) {
        self.unit(numbered("features.0", 0), 16, 3, false);
        for (nth, &(kernel, expanded, outputs, excites)) in (1..).zip(blocks) {
            let mut parts = 0..;
            let mut next_part = || format!("features.{nth}.block.{}", parts.next().unwrap_or(0));
            if expanded != self.channels {
                self.unit(numbered(&next_part(), 0), expanded, 1, false);
            }
            self.unit(numbered(&next_part(), 0), expanded, kernel, true);
            if excites {
                // As in torchvision, this is a quarter of the channels, rounded to a multiple of 8 but never down by
                // over a tenth.
                let nearest = (expanded / 4 + 4) / 8 * 8;
                let (name, squeezed) =
                    (next_part(), if 40 * nearest < 9 * expanded { nearest + 8 } else { nearest });
                self.with_zero_bias(&format!("{name}.fc1"), &[squeezed, expanded, 1, 1], he(squeezed));
                self.with_zero_bias(&format!("{name}.fc2"), &[expanded, squeezed, 1, 1], he(expanded));
            }
            self.unit(numbered(&next_part(), 0), outputs, 1, false);
        }
        self.unit(numbered(&format!("features.{}", blocks.len() + 1), 0), 6 * self.channels, 1, false);
        self.with_zero_bias("classifier.0", &[hidden, self.channels], Draw::Normal(0.01));
        self.with_zero_bias("classifier.3", &[classes, hidden], Draw::Normal(0.01));
    }

    /// Adds a convolution and its batch norm.
    fn unit(&mut self, [conv, norm]: [String; 2], outputs: usize, kernel: usize, is_depthwise: bool) {
        let inputs = if is_depthwise { 1 } else { self.channels };
        self.push(&conv, "weight", &[outputs, inputs, kernel, kernel], he(outputs * kernel * kernel));
        for (role, value) in [("weight", 1.0), ("bias", 0.0), ("running_mean", 0.0), ("running_var", 1.0)] {
            self.push(&norm, role, &[outputs], Draw::Constant(value));
        }
        self.channels = outputs;
    }

    /// Adds a layer with PyTorch's default initialization.
    fn plain(&mut self, layer: &str, shape: &[usize]) {
        let draw = Draw::Uniform((shape[1..].iter().product::<usize>() as f32).sqrt().recip());
        self.push(layer, "weight", shape, draw);
        self.push(layer, "bias", &shape[..1], draw);
    }

    fn with_zero_bias(&mut self, layer: &str, shape: &[usize], draw: Draw) {
        self.push(layer, "weight", shape, draw);
        self.push(layer, "bias", &shape[..1], Draw::Constant(0.0));
    }

    fn push(&mut self, layer: &str, role: &str, shape: &[usize], draw: Draw) {
        let mut random = generator(self.seed, Purpose::Weights { tensor: self.tensors.len() });
        let values = (0..shape.iter().product()).map(|_| match draw {
            Draw::Constant(value) => value,
            Draw::Uniform(bound) => random.random_range(-bound..bound),
            Draw::Normal(deviation) => deviation * random.sample::<f32, _>(StandardNormal),
        });
        let tensor = Tensor::new(format!("{layer}.{role}"), shape.to_vec(), values.collect());
        self.tensors.push(tensor.expect("the draws are finite, and as many as the shape holds"));
    }
}

/// He et al.'s distribution, by fan-out.
fn he(fan_out: usize) -> Draw {
    Draw::Normal((2.0 / fan_out as f32).sqrt())
}

fn numbered(parent: &str, first: usize) -> [String; 2] {
    [first, first + 1].map(|child| format!("{parent}.{child}"))
}
