//! LeNet, of any width and depth: convolutions, then linear layers, with ReLU between all.

use std::collections::HashMap;

use super::builder::{Builder, fits_no_layer, same_size};
use crate::{ModelError, Op, Shape, Tensor, Window};

/// What weights do not record. Only the inputs of the first linear layer can tell these apart.
#[derive(Clone, Copy)]
struct Layout {
    /// How many convolutions, from the first, are padded to keep their size.
    padded: usize,
    /// A 2×2 max pool follows every so many convolutions.
    pool_period: usize,
    /// Whether that holds for the last convolution too.
    pools_last: bool,
}

/// The first is PyTorch's tutorial, and the first that fits is taken.
const LAYOUTS: [Layout; 7] = [
    Layout { padded: 0, pool_period: 1, pools_last: true },
    Layout { padded: usize::MAX, pool_period: 1, pools_last: true },
    Layout { padded: 0, pool_period: 1, pools_last: false },
    Layout { padded: 1, pool_period: 1, pools_last: true },
    Layout { padded: 1, pool_period: 1, pools_last: false },
    Layout { padded: 0, pool_period: 2, pools_last: true },
    Layout { padded: usize::MAX, pool_period: 2, pools_last: true },
];

impl Layout {
    fn window(self, nth: usize, kernel: [usize; 2]) -> Window {
        if nth < self.padded { same_size(kernel) } else { Window::new(kernel) }
    }

    /// After the `nth` convolution of `all`.
    fn pool(self, nth: usize, all: usize) -> Option<Window> {
        ((nth + 1).is_multiple_of(self.pool_period) && (self.pools_last || nth + 1 < all))
            .then(|| Window::new([2, 2]).with_stride(2))
    }

    fn words(self) -> String {
        let padding = match self.padded {
            0 => "no padding",
            1 => "padding on the first alone",
            _ => "padding that keeps their size",
        };
        let pooled = match (self.pool_period, self.pools_last) {
            (1, true) => "each",
            (1, false) => "each but the last",
            _ => "every second one",
        };
        format!("{padding}, and 2×2 max pooling after {pooled}")
    }
}

#[derive(Clone, Debug)]
pub(super) struct Lenet {
    convolutions: Vec<(String, Vec<usize>)>,
    /// Never empty.
    linears: Vec<(String, Vec<usize>)>,
}

impl Lenet {
    /// Weight files keep no order, so layers of a kind follow their shapes and then their names.
    pub(super) fn detect(tensors: &[Tensor]) -> Result<Self, ModelError> {
        let of_rank = |rank: usize| {
            let matching = tensors.iter().filter(|tensor| tensor.shape().len() == rank);
            let mut layers: Vec<_> = matching
                .filter_map(|tensor| Some((tensor.name().strip_suffix(".weight")?, tensor.shape())))
                .collect();
            layers.sort_by(|a, b| natord::compare(a.0, b.0));
            chain(&mut layers);
            layers.into_iter().map(|(name, shape)| (name.to_owned(), shape.to_vec())).collect()
        };
        let lenet = Self { convolutions: of_rank(4), linears: of_rank(2) };
        let outputs: HashMap<&str, usize> =
            lenet.layers().map(|(name, shape)| (name.as_str(), shape[0])).collect();
        let belongs = |tensor: &&Tensor| {
            let (layer, role) = tensor.name().rsplit_once('.').unwrap_or_default();
            outputs.get(layer).is_some_and(|&outputs| {
                role == "weight" || (role == "bias" && tensor.values().len() == outputs)
            })
        };
        if let Some(stray) = tensors.iter().find(|tensor| !belongs(tensor)) {
            return Err(fits_no_layer(stray));
        }
        if lenet.linears.is_empty() {
            return Err(ModelError::Unrecognized("there is no linear layer".into()));
        }
        if let Some(pair) = lenet.neighbours().find(|pair| pair[0].1[0] != pair[1].1[1]) {
            return Err(ModelError::Unrecognized(format!(
                "\"{}\" cannot follow \"{}\"",
                pair[1].0, pair[0].0
            )));
        }
        Ok(lenet)
    }

    /// The square that it accepts, with the sizes of well-known data sets tried first.
    pub(super) fn usual_input(&self) -> Option<Shape> {
        let channels = self.convolutions.first().map_or(vec![1, 3], |first| vec![first.1[1]]);
        let sides = [32, 28, 64, 96, 128, 224].into_iter().chain(1..=512);
        let mut squares =
            sides.flat_map(|side| channels.iter().map(move |&channels| Shape::new(channels, side, side)));
        squares
            .clone()
            .find(|&square| self.fits(LAYOUTS[0], square) && matches!(square.width, 28 | 32))
            .or_else(|| squares.find(|&square| self.accepts(square)))
    }

    pub(super) fn accepts(&self, input: Shape) -> bool {
        LAYOUTS.iter().any(|&layout| self.fits(layout, input))
    }

    /// Returns what was assumed.
    pub(super) fn build(&self, net: &mut Builder, input: Shape) -> Result<Vec<String>, ModelError> {
        let layout = LAYOUTS.into_iter().find(|&layout| self.fits(layout, input)).unwrap_or(LAYOUTS[0]);
        let mut x = net.input();
        for (nth, (name, _)) in self.convolutions.iter().enumerate() {
            x = net.conv_with(name, x, |kernel| layout.window(nth, kernel))?;
            x = net.push(format!("{name}.relu"), Op::Relu, &[x]);
            if let Some(pool) = layout.pool(nth, self.convolutions.len()) {
                x = net.push(format!("{name}.pool"), Op::MaxPool(pool), &[x]);
            }
        }
        for (nth, (name, _)) in (1..).zip(&self.linears) {
            x = net.linear(name, x)?;
            if nth < self.linears.len() {
                x = net.push(format!("{name}.relu"), Op::Relu, &[x]);
            }
        }
        let convolutions = if self.convolutions.is_empty() {
            String::new()
        } else {
            format!("; its convolutions have {}", layout.words())
        };
        let taken = format!("the weights are taken as a lenet with ReLU between its layers{convolutions}");
        let steps = |layout: Layout| {
            let all = self.convolutions.iter().enumerate();
            all.map(|(nth, (_, shape))| {
                (layout.window(nth, [shape[2], shape[3]]), layout.pool(nth, self.convolutions.len()))
            })
            .collect::<Vec<_>>()
        };
        let rival =
            LAYOUTS.into_iter().find(|&other| self.fits(other, input) && steps(other) != steps(layout));
        let doubt = rival.map(|rival| {
            format!("the same weights also fit {}; if the model has that, export it to ONNX", rival.words())
        });
        Ok([taken].into_iter().chain(doubt).chain(self.order_assumed()).collect())
    }

    fn layers(&self) -> impl Iterator<Item = &(String, Vec<usize>)> {
        self.convolutions.iter().chain(&self.linears)
    }

    /// Pairs of one kind.
    fn neighbours(&self) -> impl Iterator<Item = &[(String, Vec<usize>)]> {
        self.convolutions.windows(2).chain(self.linears.windows(2))
    }

    fn fits(&self, layout: Layout, input: Shape) -> bool {
        let flattened = self.convolutions.iter().enumerate().try_fold(input, |x, (nth, (_, shape))| {
            let x = layout
                .window(nth, [shape[2], shape[3]])
                .output(x, shape[0])
                .filter(|_| x.channels == shape[1])?;
            layout.pool(nth, self.convolutions.len()).map_or(Some(x), |pool| pool.output(x, x.channels))
        });
        flattened.is_some_and(|shape| shape.size() == self.linears[0].1[1])
    }

    /// Names tell an order only where neighbours differ in nothing but their digits.
    fn order_assumed(&self) -> Option<String> {
        let stem = |name: &str| name.replace(|c: char| c.is_ascii_digit(), "");
        self.neighbours().any(|pair| stem(&pair[0].0) != stem(&pair[1].0)).then(|| {
            let names: Vec<&str> = self.layers().map(|layer| layer.0.as_str()).collect();
            format!(
                "the layers are taken to run in the order {}; number their names if they do not",
                names.join(", ")
            )
        })
    }
}

/// Reorders the layers of one kind so that each takes what the one before gives. Where the order of
/// their names does that, or none does, it stays.
fn chain(layers: &mut [(&str, &[usize])]) {
    fn extend(layers: &mut [(&str, &[usize])], placed: usize, tries: &mut u32) -> bool {
        placed == layers.len()
            || (placed..layers.len()).any(|next| {
                if *tries == 0 || (placed > 0 && layers[placed - 1].1[0] != layers[next].1[1]) {
                    return false;
                }
                *tries -= 1;
                layers[placed..=next].rotate_right(1);
                extend(layers, placed + 1, tries) || {
                    layers[placed..=next].rotate_left(1);
                    false
                }
            })
    }
    // The search could be long where many layers have one width.
    extend(layers, 0, &mut 1000);
}
