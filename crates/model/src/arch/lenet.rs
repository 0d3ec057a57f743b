//! LeNet, of any width and depth: convolutions, then linear layers, with one kind of activation between all.

use std::sync::Arc;

use super::{
    Family, Variant,
    builder::{Builder, Flow},
    layout::{LAYOUTS, Layout},
    stack::{Layer, Stack},
};
use crate::{
    Activation, Average, ModelError, Op, Shape, Tensor, Window,
    activation::{Elu, Gelu, LeakyRelu, Sigmoid, Tanh},
};

const EPSILON: f32 = 1e-5;
/// Deeper stacks, such as VGG and Darknet, have shortcuts, strides or pools that no layout here has.
const MOST_CONVOLUTIONS: usize = 7;

/// The activations that a LeNet may have, each with its name and its description.
static ACTIVATIONS: [(&str, &str, Op); 8] = [
    ("relu", "ReLU", Op::Relu),
    ("tanh", "tanh", Op::activation(Activation::Tanh(Tanh))),
    ("sigmoid", "sigmoid", Op::activation(Activation::Sigmoid(Sigmoid))),
    ("elu", "ELU", Op::activation(Activation::Elu(Elu { alpha: 1.0 }))),
    ("gelu", "GELU", Op::activation(Activation::Gelu(Gelu { by_tanh: false }))),
    ("leaky0.01", "LeakyReLU(0.01)", leaky(0.01)),
    ("leaky0.1", "LeakyReLU(0.1)", leaky(0.1)),
    ("leaky0.2", "LeakyReLU(0.2)", leaky(0.2)),
];
/// The activations after these are taken only if evidence speaks for them.
const USUAL_ACTIVATIONS: usize = 3;
/// The activations after these must be named. They are so near ReLU that a network trained with that can do better
/// with one of them by luck.
const TRIED_ACTIVATIONS: usize = 4;

const fn leaky(alpha: f32) -> Op {
    Op::activation(Activation::LeakyRelu(LeakyRelu { alpha }))
}

/// What a layer's batch norm comes after.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum NormPlace {
    #[default]
    Layer,
    Activation,
    Pool,
}

/// All that weights do not record.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Choices {
    /// An index into `ACTIVATIONS`.
    activation: usize,
    averages: bool,
    norm: NormPlace,
    /// Whether the linear layers have no activation between them.
    has_bare_head: bool,
    /// The layout. Without one, the first usual layout that fits is taken.
    layout: Option<Layout>,
    /// An index into the stacks. Without one, the first stack that fits is taken.
    order: Option<usize>,
}

#[derive(Clone, Debug)]
pub(super) struct Lenet {
    /// The layers, in each order that they may have.
    stacks: Arc<[Stack]>,
    /// Whether it can matter where its batch norms are, and their names do not tell.
    norms_are_loose: bool,
    /// Whether a batch norm has a negative scale. Otherwise it gives the same before a pool as after it.
    norms_flip: bool,
    /// Whether the user called it a LeNet, and so most likely the usual one.
    is_asked: bool,
    choices: Choices,
}

impl Lenet {
    pub(super) fn detect(tensors: &[Tensor], is_asked: bool) -> Result<Self, ModelError> {
        let stacks = Stack::orders(tensors)?;
        if stacks[0].convolutions.len() > MOST_CONVOLUTIONS && !is_asked {
            let convolutions = stacks[0].convolutions.len();
            return Err(ModelError::Unrecognized(format!(
                "{convolutions} convolutions are too many to be taken for a lenet"
            )));
        }
        let is_trained = |tensor: &Tensor| {
            tensor.name().ends_with(".running_var") && tensor.values().iter().any(|&value| value != 1.0)
        };
        let norms_are_loose = !stacks[0].norms_are_adjacent() && tensors.iter().any(is_trained);
        let norms_flip = tensors.iter().any(|tensor| {
            tensor.name().ends_with(".weight")
                && tensor.shape().len() == 1
                && tensor.values().iter().any(|&scale| scale < 0.0)
        });
        Ok(Self { stacks: stacks.into(), norms_are_loose, norms_flip, is_asked, choices: Choices::default() })
    }

    pub(super) fn head(&self) -> &str {
        let stack = self.usual_input().and_then(|input| self.fitting(input).next()).map(|fit| fit.0);
        self.stacks[stack.unwrap_or(0)].linears.last().map_or("", |layer| &layer.name)
    }

    /// The square that it accepts, with the sizes of well-known data sets tried first.
    pub(super) fn usual_input(&self) -> Option<Shape> {
        let channels = self.stacks[0].convolutions.first().map_or(vec![1, 3], |first| vec![first.shape[1]]);
        let sides = [32, 28, 64, 96, 128, 224].into_iter().chain(1..=512);
        let mut squares =
            sides.flat_map(|side| channels.iter().map(move |&channels| Shape::new(channels, side, side)));
        squares
            .clone()
            .find(|&square| {
                matches!(square.width, 28 | 32) && self.fitting(square).any(|fit| fit.1 == LAYOUTS[0])
            })
            .or_else(|| squares.find(|&square| self.accepts(square)))
    }

    pub(super) fn accepts(&self, input: Shape) -> bool {
        self.fitting(input).next().is_some()
    }

    /// The orders and layouts that the choices allow.
    fn allowed(&self) -> impl Iterator<Item = (usize, Layout)> {
        let Choices { order, layout, .. } = self.choices;
        self.all_layouts().filter(move |it| {
            order.is_none_or(|order| order == it.0) && layout.map_or(it.1.is_usual(), |layout| layout == it.1)
        })
    }

    fn all_layouts(&self) -> impl Iterator<Item = (usize, Layout)> + use<> {
        (0..self.stacks.len()).flat_map(|order| LAYOUTS.map(|layout| (order, layout)))
    }

    fn fitting(&self, input: Shape) -> impl Iterator<Item = (usize, Layout)> {
        self.allowed().filter(move |&(order, layout)| layout.fits(&self.stacks[order], input))
    }

    /// The order and the layout to build, even if none fits.
    fn settled(&self, input: Option<Shape>) -> (&Stack, Layout) {
        let first = (self.choices.order.unwrap_or(0), self.choices.layout.unwrap_or(LAYOUTS[0]));
        let (order, layout) = input.and_then(|input| self.fitting(input).next()).unwrap_or(first);
        (&self.stacks[order], layout)
    }

    /// The choices of order and layout that give networks of their own. Each names only what it must.
    fn structures(&self, input: Option<Shape>) -> Vec<Choices> {
        let mut all = vec![Choices::default()];
        let Some(input) = input else {
            let orders = [None].into_iter().chain((0..self.stacks.len()).map(Some));
            let layouts = [None].into_iter().chain(LAYOUTS.map(Some));
            let of_order =
                |order| layouts.clone().map(move |layout| Choices { order, layout, ..Choices::default() });
            return orders.flat_map(of_order).collect();
        };
        let mut seen: Vec<(usize, Layout)> = Vec::new();
        // A rare layout that alone fits is more often a sign of images of the wrong size.
        let is_rival = |it: &(usize, Layout)| {
            !it.1.is_usual()
                && self.choices.layout.is_none()
                && self.accepts(input)
                && it.1.fits(&self.stacks[it.0], input)
        };
        for (order, layout) in self.fitting(input).chain(self.all_layouts().filter(is_rival)) {
            let stack = &self.stacks[order];
            if seen.iter().any(|it| it.0 == order && it.1.steps(stack).eq(layout.steps(stack))) {
                continue;
            }
            if let Some(first) = seen.first() {
                all.push(Choices {
                    order: Some(order).filter(|&order| order != first.0),
                    layout: Some(layout)
                        .filter(|_| !layout.is_usual() || seen.iter().any(|it| it.0 == order)),
                    ..Choices::default()
                });
            }
            seen.push((order, layout));
        }
        all
    }

    pub(super) fn variants(&self, input: Option<Shape>) -> Vec<Variant> {
        let mut variants = Vec::new();
        for structure in self.structures(input) {
            let with = |choices| Self { choices, ..self.clone() };
            let (pools, activations) = (with(structure).pools(input), self.activations());
            let activations = if input.is_some() { activations.min(TRIED_ACTIVATIONS) } else { activations };
            // Each rare choice is tried with ReLU alone, which keeps the variants few.
            let activations = if structure.layout.is_none_or(Layout::is_usual) { activations } else { 1 };
            let places = [NormPlace::Layer, NormPlace::Activation, NormPlace::Pool];
            for &norm in
                &places[..if self.norms_are_loose { 2 + usize::from(pools && self.norms_flip) } else { 1 }]
            {
                let bare = (self.stacks[0].linears.len() > 1).then_some((0, true));
                for (activation, has_bare_head) in (0..activations).map(|nth| (nth, false)).chain(bare) {
                    for averages in
                        [false, true].into_iter().take(1 + usize::from(pools && norm != NormPlace::Pool))
                    {
                        variants.push(
                            with(Choices { activation, averages, norm, has_bare_head, ..structure })
                                .variant(input),
                        );
                    }
                }
            }
        }
        variants
    }

    /// How many activations make a difference: a single layer has none.
    fn activations(&self) -> usize {
        if self.stacks[0].layers().count() > 1 { ACTIVATIONS.len() } else { 1 }
    }

    fn pools(&self, input: Option<Shape>) -> bool {
        let (stack, layout) = self.settled(input);
        !stack.convolutions.is_empty()
            && (input.is_none() || layout.steps(stack).any(|step| step.1.is_some()))
    }

    pub(super) fn variant(&self, input: Option<Shape>) -> Variant {
        let Choices { activation, averages, norm, has_bare_head, layout, order } = self.choices;
        let (stack, pool) = (self.settled(input).0, if averages { "average" } else { "max" });
        let mut name = ACTIVATIONS[activation].0.to_owned();
        let mut words =
            if self.activations() > 1 { ACTIVATIONS[activation].1 } else { "no activation" }.to_owned();
        let mut add = |to_name: &str, to_words: &str| {
            name += to_name;
            words += to_words;
        };
        if !stack.convolutions.is_empty() {
            add(
                &format!("-{pool}"),
                &if self.pools(input) { format!(" and {pool} pooling") } else { String::new() },
            );
        }
        match norm {
            NormPlace::Layer if self.norms_are_loose => add("", ", batch norm before the activation"),
            NormPlace::Layer => {}
            NormPlace::Activation => add("-norm-after", ", batch norm after the activation"),
            NormPlace::Pool => add("-norm-last", ", batch norm after the pool"),
        }
        if has_bare_head {
            add("-bare-head", ", no activation between the linear layers");
        }
        if let Some(layout) = layout {
            add(&format!("-{}", layout.name), &format!(", {}", layout.words()));
        }
        if order.is_some() || self.stacks.len() > 1 {
            let names: Vec<&str> = stack.layers().map(|layer| layer.name.as_str()).collect();
            let number = order.map_or(String::new(), |order| format!("-order{}", order + 1));
            add(&number, &format!(", layers in the order {}", names.join(", ")));
        }
        let is_rare = norm == NormPlace::Pool
            || has_bare_head
            || activation >= USUAL_ACTIVATIONS
            || layout.is_some_and(|layout| !layout.is_usual());
        let is_unusual = is_rare || (self.is_asked && self.choices != Choices::default());
        Variant { name, words, is_unusual, family: Family::Lenet(self.clone()) }
    }

    /// Adds the layers to `net`, and returns a description of the network.
    pub(super) fn build(&self, net: &mut Builder, input: Shape) -> Result<String, ModelError> {
        let (stack, layout) = self.settled(Some(input));
        let mut x = net.input();
        for (layer, (window, pool)) in stack.convolutions.iter().zip(layout.steps(stack)) {
            x = net.conv_with(&layer.name, x, |_| window)?;
            x = self.follow(net, layer, x, true, pool);
        }
        for (nth, layer) in (1..).zip(&stack.linears) {
            x = net.linear(&layer.name, x)?;
            x = self.follow(net, layer, x, nth < stack.linears.len() && !self.choices.has_bare_head, None);
        }
        let layout = Some(layout).filter(|_| !stack.convolutions.is_empty());
        let spelled_out = Self { choices: Choices { layout, ..self.choices }, ..self.clone() };
        Ok(format!("a lenet with {}", spelled_out.variant(Some(input)).words))
    }

    /// Adds all that comes between a layer and the next.
    fn follow(
        &self,
        net: &mut Builder,
        layer: &Layer,
        mut x: Flow,
        activates: bool,
        pool: Option<Window>,
    ) -> Flow {
        let norm = |net: &mut Builder, x: Flow, place: NormPlace| match &layer.norm {
            Some(norm) if place == self.choices.norm => net.norm(norm, x, EPSILON),
            _ => x,
        };
        x = norm(net, x, NormPlace::Layer);
        if activates {
            let (name, _, op) = &ACTIVATIONS[self.choices.activation];
            x = net.push(format!("{}.{name}", layer.name), op.clone(), &[x]);
        }
        x = norm(net, x, NormPlace::Activation);
        if let Some(window) = pool {
            let op = match self.choices.averages {
                true => Op::AveragePool(Average { window, counted_after: None }),
                false => Op::MaxPool(window),
            };
            x = net.push(format!("{}.pool", layer.name), op, &[x]);
        }
        norm(net, x, NormPlace::Pool)
    }
}
