//! The order of a LeNet's layers, and the layer that each batch norm belongs to. Weight files keep neither.

use std::collections::{HashMap, HashSet};

use super::builder::fits_no_layer;
use crate::{ModelError, Tensor};

/// This bounds the searches, and is far more layers than any plain stack has.
const MOST_LAYERS: usize = 256;
/// The most orders that are searched for among the convolutions, or among the linear layers.
const MOST_ORDERS: usize = 6;
const NORM_ROLES: [&str; 4] = ["weight", "bias", "running_mean", "running_var"];

#[derive(Clone, Debug)]
pub(super) struct Layer {
    pub(super) name: String,
    pub(super) shape: Vec<usize>,
    pub(super) norm: Option<String>,
}

/// Convolutions, and then at least one linear layer.
#[derive(Clone, Debug)]
pub(super) struct Stack {
    pub(super) convolutions: Vec<Layer>,
    pub(super) linears: Vec<Layer>,
}

impl Stack {
    /// Each order that names and shapes allow, the likeliest first. There is at least one.
    pub(super) fn orders(tensors: &[Tensor]) -> Result<Vec<Self>, ModelError> {
        let [convolutions, linears] = [4, 2].map(|rank| layers_of_rank(tensors, rank));
        let norms = norms(tensors);
        let widths: HashMap<&str, usize> =
            convolutions.iter().chain(&linears).map(|layer| (layer.name.as_str(), layer.shape[0])).collect();
        let is_norm: HashSet<&str> = norms.iter().map(|norm| norm.0).collect();
        let belongs = |tensor: &&Tensor| {
            let (layer, role) = tensor.name().rsplit_once('.').unwrap_or_default();
            match widths.get(layer) {
                Some(&width) => role == "weight" || (role == "bias" && tensor.values().len() == width),
                None => is_norm.contains(layer) && NORM_ROLES.contains(&role),
            }
        };
        if let Some(stray) = tensors.iter().find(|tensor| !belongs(tensor)) {
            return Err(fits_no_layer(stray));
        }
        if linears.is_empty() {
            return Err(ModelError::Unrecognized("there is no linear layer".into()));
        }
        if widths.len().max(norms.len()) > MOST_LAYERS {
            return Err(ModelError::Unrecognized(format!("a lenet has at most {MOST_LAYERS} layers")));
        }
        let (convolutions, linears) = (chains(&convolutions)?, chains(&linears)?);
        let stacks = convolutions.iter().flat_map(|convolutions| {
            linears
                .iter()
                .map(|linears| Self { convolutions: convolutions.clone(), linears: linears.clone() })
        });
        stacks.map(|stack| stack.with_norms(&norms)).collect()
    }

    pub(super) fn layers(&self) -> impl Iterator<Item = &Layer> {
        self.convolutions.iter().chain(&self.linears)
    }

    /// Whether the numbers of a `Sequential` show that nothing runs between any layer and its batch norm.
    pub(super) fn norms_are_adjacent(&self) -> bool {
        self.layers()
            .all(|layer| layer.norm.as_ref().is_none_or(|norm| distance(&layer.name, norm) == Some(1)))
    }

    /// A batch norm goes to a layer of its width: the one that its name points to, or else the next in order.
    fn with_norms(mut self, norms: &[(&str, usize)]) -> Result<Self, ModelError> {
        let mut layers: Vec<&mut Layer> = self.convolutions.iter_mut().chain(&mut self.linears).collect();
        let mut left = Vec::new();
        for &(norm, width) in norms {
            let distances =
                layers.iter().enumerate().filter_map(|(nth, it)| Some((distance(&it.name, norm)?, nth)));
            let nearest = distances.min().map(|nearest| nearest.1);
            let is_free = |nth: &usize| layers[*nth].norm.is_none() && layers[*nth].shape[0] == width;
            let namesake = || {
                only((0..layers.len()).filter(is_free).filter(|&nth| is_named_for(norm, &layers[nth].name)))
            };
            match nearest.filter(is_free).or_else(namesake) {
                Some(nth) => layers[nth].norm = Some(norm.to_owned()),
                None if nearest.is_some() => return Err(homeless(norm)),
                None => left.push((norm, width)),
            }
        }
        for (placed, &(norm, width)) in left.iter().enumerate() {
            let rivals = left[placed..].iter().filter(|other| other.1 == width).count();
            let is_free = |&nth: &usize| layers[nth].norm.is_none() && layers[nth].shape[0] == width;
            let mut free: Vec<usize> = (0..layers.len()).filter(is_free).collect();
            // The last layer seldom has one.
            if free.len() > rivals {
                free.pop_if(|last| *last + 1 == layers.len());
            }
            let nth = match free.len() == rivals {
                true => free.first().copied(),
                false => free.into_iter().find(|&nth| digits(&layers[nth].name) == digits(norm)),
            };
            layers[nth.ok_or_else(|| homeless(norm))?].norm = Some(norm.to_owned());
        }
        Ok(self)
    }
}

fn homeless(norm: &str) -> ModelError {
    ModelError::Unrecognized(format!("nothing tells which layer the batch norm \"{norm}\" follows"))
}

/// The layers whose weights have this rank, in the order of their names.
fn layers_of_rank(tensors: &[Tensor], rank: usize) -> Vec<Layer> {
    let layer = |tensor: &Tensor| {
        let name = tensor.name().strip_suffix(".weight").filter(|_| tensor.shape().len() == rank)?;
        Some(Layer { name: name.to_owned(), shape: tensor.shape().to_vec(), norm: None })
    };
    let mut layers: Vec<Layer> = tensors.iter().filter_map(layer).collect();
    layers.sort_by(|a, b| natord::compare(&a.name, &b.name));
    layers
}

/// Each whole batch norm with its width, in the order of their names.
fn norms(tensors: &[Tensor]) -> Vec<(&str, usize)> {
    let shapes: HashMap<&str, &[usize]> = tensors.iter().map(|it| (it.name(), it.shape())).collect();
    let norms = tensors.iter().filter_map(|tensor| {
        let (name, &[width]) = (tensor.name().strip_suffix(".running_mean")?, tensor.shape()) else {
            return None;
        };
        let has = |role: &&str| shapes.get(format!("{name}.{role}").as_str()) == Some(&tensor.shape());
        NORM_ROLES.iter().all(has).then_some((name, width))
    });
    let mut norms: Vec<_> = norms.collect();
    norms.sort_by(|a, b| natord::compare(a.0, b.0));
    norms
}

fn parent_and_own(name: &str) -> (&str, &str) {
    name.rsplit_once('.').unwrap_or(("", name))
}

/// How many places after `layer` the other is, if both are in one `Sequential`.
fn distance(layer: &str, other: &str) -> Option<usize> {
    let (layer, other) = (parent_and_own(layer), parent_and_own(other));
    other.1.parse::<usize>().ok()?.checked_sub(layer.1.parse().ok()?).filter(|_| layer.0 == other.0)
}

/// Whether the batch norm is named after the layer, as `conv1_bn` is after `conv1`, and `block1.bn` after
/// `block1.conv`.
fn is_named_for(norm: &str, layer: &str) -> bool {
    let (norm, layer) = (parent_and_own(norm), parent_and_own(layer));
    norm.0 == layer.0 && (!norm.0.is_empty() || norm.1.split('_').any(|word| word == layer.1))
}

fn digits(name: &str) -> String {
    name.matches(|c: char| c.is_ascii_digit()).collect()
}

fn only<T>(mut all: impl Iterator<Item = T>) -> Option<T> {
    all.next().filter(|_| all.next().is_none())
}

/// The orders in which each layer takes what the one before gives. Names that differ only in their digits
/// keep their order, unless none then does.
fn chains(layers: &[Layer]) -> Result<Vec<Vec<Layer>>, ModelError> {
    let stems: Vec<String> =
        layers.iter().map(|it| it.name.replace(|c: char| c.is_ascii_digit(), "")).collect();
    for stems in [Some(&stems[..]), None] {
        // The search could be long where many layers have one width.
        let mut search = Search { layers, stems, tries: 2000, found: Vec::new() };
        search.extend(&mut Vec::new());
        if !search.found.is_empty() {
            return Ok(search.found);
        }
    }
    let broken = layers.windows(2).find(|pair| pair[0].shape[0] != pair[1].shape[1]).unwrap_or(layers);
    Err(ModelError::Unrecognized(format!("\"{}\" cannot follow \"{}\"", broken[1].name, broken[0].name)))
}

struct Search<'a> {
    layers: &'a [Layer],
    /// Layers with the same stem keep their order.
    stems: Option<&'a [String]>,
    tries: u32,
    found: Vec<Vec<Layer>>,
}

impl Search<'_> {
    fn extend(&mut self, order: &mut Vec<usize>) {
        let layers = self.layers;
        if order.len() == layers.len() {
            return self.found.push(order.iter().map(|&nth| layers[nth].clone()).collect());
        }
        let mut seen = HashSet::new();
        for next in 0..layers.len() {
            if order.contains(&next) || self.stems.is_some_and(|stems| !seen.insert(&stems[next])) {
                continue;
            }
            let follows = order.last().is_none_or(|&last| layers[last].shape[0] == layers[next].shape[1]);
            if follows && self.tries > 0 && self.found.len() < MOST_ORDERS {
                self.tries -= 1;
                order.push(next);
                self.extend(order);
                order.pop();
            }
        }
    }
}
