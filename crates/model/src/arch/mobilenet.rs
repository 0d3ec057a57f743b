//! MobileNet-V2 (Sandler et al., 2018) and V3 (Howard et al., 2019), under torchvision's and timm's names.

use super::{
    Architecture, Family, IMAGENET_SIDE, Variant,
    builder::{Builder, Flow, tensorflow_same},
    count, shape_of,
};
use crate::{
    Activation, ModelError, Op, Shape, Tensor,
    activation::{HardSigmoid, HardSwish},
};

/// What a version is at any width.
#[derive(Debug)]
struct Version {
    architecture: Architecture,
    /// The blocks of each stage, which all give the same number of channels.
    stages: &'static [usize],
    /// The blocks whose depthwise kernel is 5×5, and not 3×3.
    wide: &'static [usize],
    /// The blocks with squeeze-excite.
    excited: &'static [usize],
    /// The blocks with a stride of 2.
    strided: [usize; 4],
    /// The first block with hard-swish. V2 has none, and ReLU6 throughout.
    first_hard_swish: Option<usize>,
}

const VERSIONS: [Version; 3] = [
    Version {
        architecture: Architecture::MobilenetV2,
        stages: &[1, 2, 3, 4, 3, 3, 1],
        wide: &[],
        excited: &[],
        strided: [1, 3, 6, 13],
        first_hard_swish: None,
    },
    Version {
        architecture: Architecture::MobilenetV3Small,
        stages: &[1, 2, 3, 2, 3],
        wide: &[3, 4, 5, 6, 7, 8, 9, 10],
        excited: &[0, 3, 4, 5, 6, 7, 8, 9, 10],
        strided: [0, 1, 3, 8],
        first_hard_swish: Some(3),
    },
    Version {
        architecture: Architecture::MobilenetV3Large,
        stages: &[1, 2, 3, 4, 2, 3],
        wide: &[3, 4, 5, 12, 13, 14],
        excited: &[3, 4, 5, 10, 11, 12, 13, 14],
        strided: [1, 3, 6, 12],
        first_hard_swish: Some(6),
    },
];

/// The names of a convolution and its batch norm.
type Unit = [String; 2];

#[derive(Clone, Debug)]
struct Block {
    name: String,
    expand: Option<Unit>,
    depthwise: Unit,
    /// The two layers of squeeze-excite.
    excite: Option<[String; 2]>,
    project: Unit,
}

#[derive(Clone, Debug)]
struct Names {
    library: &'static str,
    stem: Unit,
    blocks: Vec<Block>,
    last: Unit,
    /// V3's layer after the pool.
    hidden: Option<String>,
    classifier: String,
}

#[derive(Clone, Debug)]
pub(super) struct Mobilenet {
    version: &'static Version,
    channels: usize,
    names: Names,
    /// Whether it has TensorFlow's padding and epsilon, as the weights that were ported from there do.
    is_ported: bool,
}

impl Mobilenet {
    pub(super) fn detect(tensors: &[Tensor]) -> Option<Self> {
        let names = if shape_of(tensors, "conv_stem").is_some() {
            timm_names(tensors)?
        } else {
            torchvision_names(tensors)?
        };
        let is_v3 = names.hidden.is_some();
        let version = VERSIONS.iter().find(|it| {
            it.stages.iter().sum::<usize>() == names.blocks.len() && it.first_hard_swish.is_some() == is_v3
        })?;
        let channels = *shape_of(tensors, &names.stem[0])?.get(1)?;
        Some(Self { version, channels, names, is_ported: false })
    }

    pub(super) fn variants(&self) -> Vec<Variant> {
        [false, true].map(|is_ported| Self { is_ported, ..self.clone() }.variant()).into()
    }

    pub(super) fn variant(&self) -> Variant {
        let (name, words) = match self.is_ported {
            true => ("tensorflow", "TensorFlow's padding and epsilon"),
            false => ("plain", "even padding"),
        };
        let family = Family::Mobilenet(self.clone());
        Variant { name: name.into(), words: words.into(), is_unusual: self.is_ported, family }
    }

    pub(super) fn head(&self) -> &str {
        &self.names.classifier
    }

    pub(super) fn architecture(&self) -> Architecture {
        self.version.architecture
    }

    pub(super) fn usual_input(&self) -> Shape {
        Shape::new(self.channels, IMAGENET_SIDE, IMAGENET_SIDE)
    }

    /// Adds the layers to `net`, and returns a description of the network.
    pub(super) fn build(&self, net: &mut Builder) -> Result<String, ModelError> {
        let Names { library, stem, blocks, last, hidden, classifier } = &self.names;
        let outer = self.activation(blocks.len());
        net.expect_kernel(&stem[0], 3)?;
        let mut x = self.unit(net, stem, net.input(), 2, Some(&outer))?;
        let continues_a_stage = self.version.stages.iter().flat_map(|&len| (0..len).map(|nth| nth > 0));
        for ((nth, block), continues) in blocks.iter().enumerate().zip(continues_a_stage) {
            self.check(net, nth, block)?;
            let channels = x.shape.channels;
            x = self.block(net, nth, block, x)?;
            if continues && x.shape.channels != channels {
                return Err(ModelError::mismatch(
                    &block.name,
                    format!("{channels} outputs"),
                    x.shape.channels,
                ));
            }
        }
        x = self.unit(net, last, x, 1, Some(&outer))?;
        x = net.push("avgpool", Op::GlobalAveragePool, &[x]);
        if let Some(hidden) = hidden {
            // timm's `mobilenetv3_rw` lacks this bias, and has other activations too.
            net.expect(&format!("{hidden}.bias"))?;
            x = if *library == "timm" { net.conv(hidden, x, 1)? } else { net.linear(hidden, x)? };
            x = net.push(format!("{hidden}.act"), outer, &[x]);
        }
        x = net.push("dropout", Op::Dropout { probability: 0.2 }, &[x]);
        net.linear(classifier, x)?;
        Ok(format!("{library}'s {}, with {}", self.architecture(), self.variant().words))
    }

    /// Other networks, such as MnasNet, have the same names and as many blocks.
    fn check(&self, net: &Builder, nth: usize, block: &Block) -> Result<(), ModelError> {
        net.expect_kernel(&block.depthwise[0], if self.version.wide.contains(&nth) { 5 } else { 3 })?;
        block.expand.iter().chain([&block.project]).try_for_each(|unit| net.expect_kernel(&unit[0], 1))?;
        match (self.version.excited.contains(&nth), block.excite.is_some()) {
            (true, false) => Err(ModelError::mismatch(&block.name, "squeeze-excite", "none")),
            (false, true) => Err(ModelError::mismatch(&block.name, "no squeeze-excite", "one")),
            _ => Ok(()),
        }
    }

    fn activation(&self, block: usize) -> Op {
        match self.version.first_hard_swish {
            None => Op::Clamp { low: 0.0, high: 6.0 },
            Some(first) if block < first => Op::Relu,
            Some(_) => Op::activation(Activation::HardSwish(HardSwish)),
        }
    }

    fn block(&self, net: &mut Builder, nth: usize, block: &Block, input: Flow) -> Result<Flow, ModelError> {
        let (name, activation) = (&block.name, self.activation(nth));
        let stride = if self.version.strided.contains(&nth) { 2 } else { 1 };
        let mut x = input;
        if let Some(expand) = &block.expand {
            x = self.unit(net, expand, x, 1, Some(&activation))?;
        }
        x = self.unit(net, &block.depthwise, x, stride, Some(&activation))?;
        if let Some([reduce, expand]) = &block.excite {
            let gate = net.push(format!("{name}.squeeze"), Op::GlobalAveragePool, &[x]);
            let gate = net.conv(reduce, gate, 1)?;
            let gate = net.push(format!("{reduce}.act"), Op::Relu, &[gate]);
            let gate = net.conv(expand, gate, 1)?;
            let gate = net.push(
                format!("{expand}.act"),
                Op::activation(Activation::HardSigmoid(HardSigmoid::PYTORCH)),
                &[gate],
            );
            x = net.push(format!("{name}.excite"), Op::Mul, &[x, gate]);
        }
        x = self.unit(net, &block.project, x, 1, None)?;
        let is_residual = stride == 1 && x.shape == input.shape;
        Ok(if is_residual { net.push(format!("{name}.add"), Op::Add, &[x, input]) } else { x })
    }

    fn unit(
        &self,
        net: &mut Builder,
        [conv, norm]: &Unit,
        x: Flow,
        stride: usize,
        activation: Option<&Op>,
    ) -> Result<Flow, ModelError> {
        let is_torchvisions_v3 = self.names.library == "torchvision" && self.names.hidden.is_some();
        let epsilon = if self.is_ported || is_torchvisions_v3 { 1e-3 } else { 1e-5 };
        let x = match self.is_ported {
            true => net.conv_with(conv, x, |kernel| tensorflow_same(kernel, stride, x.shape))?,
            false => net.conv(conv, x, stride)?,
        };
        let x = net.norm(norm, x, epsilon);
        Ok(activation.map_or(x, |activation| net.push(format!("{conv}.act"), activation.clone(), &[x])))
    }
}

fn pair(parent: &str, children: [&str; 2]) -> [String; 2] {
    children.map(|child| format!("{parent}.{child}"))
}

fn torchvision_names(tensors: &[Tensor]) -> Option<Names> {
    let last = count(tensors, |nth| format!("features.{nth}")).checked_sub(1)?;
    let is_v3 = shape_of(tensors, "features.1.block.0.0").is_some();
    let unit = |name: &str| pair(name, ["0", "1"]);
    let block = |nth: usize| {
        let part = |part: usize| format!("features.{nth}.{}.{part}", if is_v3 { "block" } else { "conv" });
        let mut parts: Vec<String> = (0..count(tensors, part)).map(part).collect();
        let project = if is_v3 {
            unit(&parts.pop()?)
        } else {
            parts.split_off(parts.len().checked_sub(2)?).try_into().ok()?
        };
        let excite = parts.pop_if(|part| shape_of(tensors, &format!("{part}.fc1")).is_some());
        let excite = excite.map(|part| pair(&part, ["fc1", "fc2"]));
        let (depthwise, expand) = (unit(&parts.pop()?), parts.pop().map(|part| unit(&part)));
        Some(Block { name: format!("features.{nth}"), expand, depthwise, excite, project })
    };
    Some(Names {
        library: "torchvision",
        stem: unit("features.0"),
        blocks: (1..last).map(block).collect::<Option<_>>()?,
        last: unit(&format!("features.{last}")),
        hidden: is_v3.then(|| "classifier.0".into()),
        classifier: if is_v3 { "classifier.3" } else { "classifier.1" }.into(),
    })
}

fn timm_names(tensors: &[Tensor]) -> Option<Names> {
    let in_stage = |stage: usize| {
        (0..count(tensors, move |nth| format!("blocks.{stage}.{nth}")))
            .map(move |nth| format!("blocks.{stage}.{nth}"))
    };
    let mut blocks: Vec<String> =
        (0..count(tensors, |stage| format!("blocks.{stage}"))).flat_map(in_stage).collect();
    let has = |block: &str, layer: &str| shape_of(tensors, &format!("{block}.{layer}")).is_some();
    let (last, hidden) = match blocks.pop_if(|block| has(block, "conv")) {
        Some(block) => (pair(&block, ["conv", "bn1"]), Some("conv_head".into())),
        None => (["conv_head", "bn2"].map(String::from), None),
    };
    let block = |name: String| {
        let expands = has(&name, "conv_pwl");
        Block {
            expand: expands.then(|| pair(&name, ["conv_pw", "bn1"])),
            depthwise: pair(&name, ["conv_dw", if expands { "bn2" } else { "bn1" }]),
            excite: has(&name, "se.conv_reduce").then(|| pair(&name, ["se.conv_reduce", "se.conv_expand"])),
            project: pair(&name, if expands { ["conv_pwl", "bn3"] } else { ["conv_pw", "bn2"] }),
            name,
        }
    };
    let (stem, blocks) = (["conv_stem", "bn1"].map(String::from), blocks.into_iter().map(block).collect());
    Some(Names { library: "timm", stem, blocks, last, hidden, classifier: "classifier".into() })
}
