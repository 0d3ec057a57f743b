//! ResNet (He et al., 2016), for ImageNet and for CIFAR.

use super::{
    Architecture, IMAGENET_SIDE,
    builder::{Builder, Flow},
    count, shape_of,
};
use crate::{Fill, ModelError, Move, MoveKind, Op, Shape, Span, Tensor, Window};

const EPSILON: f32 = 1e-5;

#[derive(Clone, Debug)]
pub(super) struct Resnet {
    channels: usize,
    /// The blocks of each stage.
    stages: Vec<usize>,
    /// 2, or 3 in a bottleneck.
    convolutions: usize,
    /// Whether the stem strides and pools, as it does for ImageNet.
    shrinks: bool,
}

impl Resnet {
    pub(super) fn detect(tensors: &[Tensor], asked: Option<Architecture>) -> Option<Self> {
        let &[_, channels, kernel, _] =
            shape_of(tensors, "conv1").filter(|_| shape_of(tensors, "layer1.0.conv2").is_some())?
        else {
            return None;
        };
        let stages = 1..=count(tensors, |stage| format!("layer{}", stage + 1));
        let stages = stages.map(|stage| count(tensors, |block| format!("layer{stage}.{block}"))).collect();
        let shrinks = match asked {
            Some(Architecture::CifarResnet18) => false,
            Some(Architecture::Resnet18 | Architecture::Resnet50 | Architecture::Resnet101) => true,
            _ => kernel > 3,
        };
        let convolutions = if shape_of(tensors, "layer1.0.conv3").is_some() { 3 } else { 2 };
        Some(Self { channels, stages, convolutions, shrinks })
    }

    pub(super) fn name(&self) -> String {
        let depth = 2 + self.convolutions * self.stages.iter().sum::<usize>();
        format!("{}resnet{depth}", if self.stages.len() > 3 && !self.shrinks { "cifar-" } else { "" })
    }

    pub(super) fn usual_input(&self) -> Shape {
        let side = if self.shrinks { IMAGENET_SIDE } else { 32 };
        Shape::new(self.channels, side, side)
    }

    /// Returns what was assumed.
    pub(super) fn build(&self, net: &mut Builder) -> Result<String, ModelError> {
        let x = net.conv("conv1", net.input(), if self.shrinks { 2 } else { 1 })?;
        let x = net.norm("bn1", x, EPSILON);
        let mut x = net.push("relu", Op::Relu, &[x]);
        if self.shrinks {
            x = net.push("maxpool", Op::MaxPool(Window::new([3, 3]).with_stride(2).with_padding(1)), &[x]);
        }
        for (stage, &blocks) in (1..).zip(&self.stages) {
            for block in 0..blocks {
                x = self.block(
                    net,
                    &format!("layer{stage}.{block}"),
                    x,
                    if stage > 1 && block == 0 { 2 } else { 1 },
                )?;
            }
        }
        let x = net.push("avgpool", Op::GlobalAveragePool, &[x]);
        // Fine-tuning often puts dropout before the head.
        net.linear(["linear", "fc.0", "fc.1"].into_iter().find(|head| net.has(head)).unwrap_or("fc"), x)?;

        let stem = if self.shrinks { "strides and pools" } else { "neither strides nor pools" };
        let strides =
            if self.convolutions == 3 { ", each stride on a block's second convolution" } else { "" };
        let projects = projection(net, "layer2.0").is_some();
        let shortcuts = if projects || self.stages.len() == 1 {
            ""
        } else {
            ", and shortcuts that pad with zeros on both sides"
        };
        Ok(format!("the weights are taken as {}, with a stem that {stem}{strides}{shortcuts}", self.name()))
    }

    fn block(&self, net: &mut Builder, name: &str, input: Flow, stride: usize) -> Result<Flow, ModelError> {
        let mut x = input;
        for nth in 1..=self.convolutions {
            x = net.conv(
                &format!("{name}.conv{nth}"),
                x,
                if nth + 1 == self.convolutions { stride } else { 1 },
            )?;
            x = net.norm(&format!("{name}.bn{nth}"), x, EPSILON);
            if nth < self.convolutions {
                x = net.push(format!("{name}.relu{nth}"), Op::Relu, &[x]);
            }
        }
        let shortcut = match projection(net, name) {
            Some(projection) => {
                let projected = net.conv(&format!("{projection}.0"), input, stride)?;
                net.norm(&format!("{projection}.1"), projected, EPSILON)
            }
            None if input.shape == x.shape => input,
            None => net.push(format!("{name}.pad"), zero_padding(input.shape, x.shape, stride), &[input]),
        };
        let sum = net.push(format!("{name}.add"), Op::Add, &[x, shortcut]);
        Ok(net.push(format!("{name}.relu"), Op::Relu, &[sum]))
    }
}

fn projection(net: &Builder, block: &str) -> Option<String> {
    ["downsample", "shortcut"]
        .map(|name| format!("{block}.{name}"))
        .into_iter()
        .find(|name| net.has(&format!("{name}.0")))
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
