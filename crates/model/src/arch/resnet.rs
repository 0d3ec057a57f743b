//! ResNet (He et al., 2016), for ImageNet and for CIFAR, under torchvision's, timm's and transformers' names.

use super::{
    Architecture, Family, IMAGENET_SIDE, Variant,
    builder::{Builder, Flow},
    count, shape_of,
};
use crate::{Average, Fill, ModelError, Move, MoveKind, Op, Shape, Span, Tensor, Window};

const EPSILON: f32 = 1e-5;
/// Only on images up to this side do people keep a wide stem from shrinking them.
const SMALL_SIDE: usize = 96;

/// What the first layers do to an image's size.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Stem {
    strides: bool,
    pools: bool,
}

impl Stem {
    const IMAGENET: Self = Self { strides: true, pools: true };
    const CIFAR: Self = Self { strides: false, pools: false };
    const POOLED: Self = Self { strides: false, pools: true };
    const STRIDED: Self = Self { strides: true, pools: false };

    /// A variant's name, and what the stem does.
    fn words(self) -> (&'static str, &'static str) {
        match (self.strides, self.pools) {
            (true, true) => ("imagenet-stem", "strides and pools"),
            (false, false) => ("cifar-stem", "neither strides nor pools"),
            (false, true) => ("pooled-stem", "pools but does not stride"),
            (true, false) => ("strided-stem", "strides but does not pool"),
        }
    }
}

/// How a stage halves the size.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Halving {
    /// A stride on the first 3×3 convolution.
    Stride,
    /// A stride on a bottleneck's first convolution, as in the paper.
    StrideFirst,
    /// Zhang's (2019) blur filter, as in timm's `resnetblur`.
    Blur,
    /// An average pool, as in timm's `resnetaa`.
    Average,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Names {
    /// The names that torchvision and timm share.
    Torchvision,
    Transformers,
}

/// The names of a convolution and its batch norm.
type Unit = [String; 2];

impl Names {
    fn stem(self) -> Unit {
        match self {
            Self::Torchvision => ["conv1", "bn1"].map(String::from),
            Self::Transformers => transformers_unit("resnet.embedder.embedder"),
        }
    }

    fn block(self, stage: usize, block: usize) -> String {
        match self {
            Self::Torchvision => format!("layer{}.{block}", stage + 1),
            Self::Transformers => format!("resnet.encoder.stages.{stage}.layers.{block}"),
        }
    }

    /// The names of a block's `nth` convolution and batch norm, counting from 1.
    fn unit(self, block: &str, nth: usize) -> Unit {
        match self {
            Self::Torchvision => [format!("{block}.conv{nth}"), format!("{block}.bn{nth}")],
            Self::Transformers => transformers_unit(&format!("{block}.layer.{}", nth - 1)),
        }
    }
}

fn transformers_unit(parent: &str) -> Unit {
    [format!("{parent}.convolution"), format!("{parent}.normalization")]
}

#[derive(Clone, Debug)]
pub(super) struct Resnet {
    names: Names,
    head: &'static str,
    channels: usize,
    /// The blocks of each stage.
    stages: Vec<usize>,
    /// The number of convolutions in a block: 2, or 3 in a bottleneck.
    convolutions: usize,
    /// The stem that its kernel suggests, or that was asked for.
    usual_stem: Stem,
    /// The other stems that these weights may have.
    other_stems: Vec<Stem>,
    /// Whether it began as a library's ImageNet model, whose pool is often left in when its stem is replaced.
    may_keep_pool: bool,
    stem: Stem,
    halving: Halving,
}

impl Resnet {
    pub(super) fn detect(tensors: &[Tensor], asked: Option<Architecture>) -> Option<Self> {
        let has = |layer: &str| shape_of(tensors, layer).is_some();
        let has_unit = |names: Names, nth: usize| has(&names.unit(&names.block(0, 0), nth)[0]);
        let names =
            [Names::Torchvision, Names::Transformers].into_iter().find(|&names| has_unit(names, 2))?;
        let &[_, channels, kernel, _] = shape_of(tensors, &names.stem()[0])? else { return None };
        let stages = 0..count(tensors, |stage| names.block(stage, 0));
        let stages: Vec<usize> =
            stages.map(|stage| count(tensors, |block| names.block(stage, block))).collect();
        let (stem, other_stems) = match asked {
            Some(Architecture::CifarResnet18) => (Stem::CIFAR, vec![]),
            Some(Architecture::Resnet18 | Architecture::Resnet50 | Architecture::Resnet101) => {
                (Stem::IMAGENET, vec![])
            }
            _ if kernel > 3 => (Stem::IMAGENET, vec![Stem::STRIDED, Stem::POOLED, Stem::CIFAR]),
            _ if stages.len() > 3 => (Stem::CIFAR, vec![Stem::POOLED, Stem::IMAGENET, Stem::STRIDED]),
            _ => (Stem::CIFAR, vec![]),
        };
        Some(Self {
            names,
            // Fine-tuning often puts dropout before the head.
            head: ["linear", "fc.0", "fc.1", "classifier.1"]
                .into_iter()
                .find(|head| has(head))
                .unwrap_or("fc"),
            channels,
            stages,
            convolutions: if has_unit(names, 3) { 3 } else { 2 },
            usual_stem: stem,
            other_stems,
            may_keep_pool: kernel <= 3 && has("layer2.0.downsample.0"),
            stem,
            halving: Halving::Stride,
        })
    }

    pub(super) fn name(&self) -> String {
        let depth = 2 + self.convolutions * self.stages.iter().sum::<usize>();
        format!("{}resnet{depth}", if self.stages.len() > 3 && !self.stem.strides { "cifar-" } else { "" })
    }

    pub(super) fn head(&self) -> &str {
        self.head
    }

    pub(super) fn usual_input(&self) -> Shape {
        let side = if self.stem == Stem::IMAGENET { IMAGENET_SIDE } else { 32 };
        Shape::new(self.channels, side, side)
    }

    pub(super) fn variants(&self, input: Option<Shape>) -> Vec<Variant> {
        let smooths = self.usual_stem == Stem::IMAGENET && self.names == Names::Torchvision;
        let halvings = [
            (Halving::Stride, true),
            (Halving::StrideFirst, self.convolutions == 3 && self.stages.len() > 1),
            (Halving::Blur, smooths && input.is_none_or(|input| self.halves(input, |side| side > 1))),
            (Halving::Average, smooths && input.is_none_or(|input| self.halves(input, |side| side % 2 == 0))),
        ];
        let halvings = halvings.into_iter().filter(|it| it.1).map(|it| (self.usual_stem, it.0));
        let is_small = input.is_none_or(|input| input.height.max(input.width) <= SMALL_SIDE);
        let stems = self.other_stems.iter().filter(|_| is_small || self.usual_stem == Stem::CIFAR);
        let all = halvings.chain(stems.map(|&stem| (stem, Halving::Stride)));
        all.map(|(stem, halving)| Self { stem, halving, ..self.clone() }.variant()).collect()
    }

    /// Whether this holds for each side that is halved after the first convolution.
    fn halves(&self, input: Shape, holds: impl Fn(usize) -> bool) -> bool {
        [input.height, input.width].into_iter().all(|mut side| {
            self.stages.iter().all(|_| {
                side = side.div_ceil(2);
                holds(side)
            })
        })
    }

    pub(super) fn variant(&self) -> Variant {
        let (stem_name, stem) = self.stem.words();
        let (name, halving) = match self.halving {
            Halving::Stride if self.stem != self.usual_stem => (stem_name, ""),
            Halving::Stride if self.convolutions == 3 => {
                ("plain", ", and each stride on a block's second convolution")
            }
            Halving::Stride => ("plain", ""),
            Halving::StrideFirst => ("stride-first", ", and each stride on a block's first convolution"),
            Halving::Blur => ("blur", ", and blur pooling in place of later strides"),
            Halving::Average => ("average", ", and average pooling in place of later strides"),
        };
        Variant {
            name: name.into(),
            words: format!("a stem that {stem}{halving}"),
            is_unusual: name != "plain" && !(self.may_keep_pool && self.stem == Stem::POOLED),
            family: Family::Resnet(self.clone()),
        }
    }

    /// Adds the layers to `net`, and returns a description of the network.
    pub(super) fn build(&self, net: &mut Builder) -> Result<String, ModelError> {
        let [conv, norm] = self.names.stem();
        let x = net.conv(&conv, net.input(), if self.stem.strides { 2 } else { 1 })?;
        let x = net.norm(&norm, x, EPSILON);
        let mut x = net.push("relu", Op::Relu, &[x]);
        if self.stem.pools {
            let pool = |stride| Op::MaxPool(Window::new([3, 3]).with_stride(stride).with_padding(1));
            x = match self.halving {
                Halving::Stride | Halving::StrideFirst => net.push("maxpool", pool(2), &[x]),
                Halving::Blur => net.push("maxpool", pool(1), &[x]),
                Halving::Average => x,
            };
            x = self.smooth(net, "maxpool", x);
        }
        for (stage, &blocks) in self.stages.iter().enumerate() {
            for block in 0..blocks {
                let stride = if stage > 0 && block == 0 { 2 } else { 1 };
                x = self.block(net, &self.names.block(stage, block), x, stride)?;
            }
        }
        let x = net.push("avgpool", Op::GlobalAveragePool, &[x]);
        net.linear(self.head, x)?;

        let pads = self.stages.len() > 1 && projection(net, &self.names.block(1, 0)).is_none();
        let shortcuts = if pads { ", and shortcuts that pad with zeros on both sides" } else { "" };
        Ok(format!("{}, with {}{shortcuts}", self.name(), self.variant().words))
    }

    fn block(&self, net: &mut Builder, name: &str, input: Flow, stride: usize) -> Result<Flow, ModelError> {
        let halves_at = if self.halving == Halving::StrideFirst { 1 } else { self.convolutions - 1 };
        let strides = matches!(self.halving, Halving::Stride | Halving::StrideFirst);
        let mut x = input;
        for nth in 1..=self.convolutions {
            let [conv, norm] = self.names.unit(name, nth);
            net.expect_kernel(&conv, if self.convolutions == 3 && nth != 2 { 1 } else { 3 })?;
            x = net.conv(&conv, x, if nth == halves_at && strides { stride } else { 1 })?;
            x = net.norm(&norm, x, EPSILON);
            if nth < self.convolutions {
                x = net.push(format!("{name}.relu{nth}"), Op::Relu, &[x]);
            }
            if nth == halves_at && stride > 1 {
                x = self.smooth(net, name, x);
            }
        }
        let shortcut = match projection(net, name) {
            Some([conv, norm]) => {
                let projected = net.conv(&conv, input, stride)?;
                net.norm(&norm, projected, EPSILON)
            }
            None if input.shape == x.shape => input,
            None => net.push(format!("{name}.pad"), zero_padding(input.shape, x.shape, stride), &[input]),
        };
        let sum = net.push(format!("{name}.add"), Op::Add, &[x, shortcut]);
        Ok(net.push(format!("{name}.relu"), Op::Relu, &[sum]))
    }

    /// Halves the size, unless a stride has.
    fn smooth(&self, net: &mut Builder, name: &str, mut x: Flow) -> Flow {
        let average = |stride| {
            Op::AveragePool(Average { window: Window::new([2, 2]).with_stride(stride), counted_after: None })
        };
        match self.halving {
            Halving::Stride | Halving::StrideFirst => return x,
            Halving::Average => {}
            // Two 2×2 averages make the 3×3 binomial filter, with no weights to quantize or to train.
            Halving::Blur => {
                let kind = MoveKind::Pad { amounts: vec![[0; 2], [1; 2], [1; 2]], fill: Fill::Reflect };
                let moves = vec![Move { sides: x.shape.sides().to_vec(), kind }];
                let output = Window::new([3, 3]).with_padding(1).padded(x.shape);
                x = net.push(format!("{name}.reflect"), Op::Rearrange { moves, output }, &[x]);
                x = net.push(format!("{name}.blur"), average(1), &[x]);
            }
        }
        net.push(format!("{name}.aa"), average(2), &[x])
    }
}

fn projection(net: &Builder, block: &str) -> Option<Unit> {
    let numbered = |name: &str| [0, 1].map(|nth| format!("{block}.{name}.{nth}"));
    [numbered("downsample"), numbered("shortcut"), transformers_unit(&format!("{block}.shortcut"))]
        .into_iter()
        .find(|unit| net.has(&unit[0]))
}

/// The paper's option A: every other pixel, with channels of zeros around.
fn zero_padding(from: Shape, to: Shape, stride: usize) -> Op {
    let every = |count: usize| Span { start: 0, step: stride as i64, count };
    let added = to.channels.saturating_sub(from.channels);
    let slice = MoveKind::Slice(vec![Span::whole(from.channels), every(to.height), every(to.width)]);
    let pad =
        MoveKind::Pad { amounts: vec![[added / 2, added - added / 2], [0; 2], [0; 2]], fill: Fill::Zeros };
    let moves = vec![
        Move { sides: from.sides().to_vec(), kind: slice },
        Move { sides: vec![from.channels, to.height, to.width], kind: pad },
    ];
    Op::Rearrange { moves, output: to }
}
