//! A model's own file, with the place of each of its network's nodes in it. An export changes those places only, so
//! all else stays as it came: symbolic axes, subgraphs and the operators that stay in float.

use std::{collections::HashMap, fmt, sync::Arc};

use clipscope_model::onnx::ChannelMap;

use super::proto;
use crate::File;

#[derive(Clone)]
pub(crate) struct Source {
    pub(super) file: File,
    pub(super) model: Arc<proto::Model>,
    /// By a node's [`address`], the operations that it became. One that only moves values has none.
    pub(super) sites: Arc<HashMap<usize, Vec<Site>>>,
}

/// One operation of the graph, as the file spells it.
pub(super) struct Site {
    pub(super) name: String,
    pub(super) spelling: Spelling,
}

pub(super) enum Spelling {
    /// The file's node does just this, and its first inputs are the operands.
    Same,
    /// Likewise, but its weights and bias are replaced.
    Layer(WeightOrder),
    /// It works value by value, so it can be written in any layout.
    EachValue {
        /// An operand without a name is the result of the site before this one.
        operands: Vec<Option<Arc<str>>>,
        channels: ChannelMap,
    },
}

/// How a file lays out a layer's weights.
pub(super) struct WeightOrder {
    pub(super) sides: Vec<usize>,
    /// Each weight's place in PyTorch's layout, unless that is the same.
    places: Option<Vec<u32>>,
    /// The axis of the output channels.
    pub(super) axis: usize,
}

impl WeightOrder {
    /// PyTorch's layout.
    pub(super) fn plain(sides: &[usize]) -> Self {
        Self { sides: sides.to_vec(), places: None, axis: 0 }
    }

    /// This gives `None` unless the output channels lie along one axis, as ONNX needs for a scale of each.
    pub(super) fn new(sides: &[usize], places: Vec<u32>, channels: usize) -> Option<Self> {
        let fan_in = places.len() / channels;
        let has_them = |&axis: &usize| {
            let stride: usize = sides[axis + 1..].iter().product();
            places
                .iter()
                .enumerate()
                .all(|(nth, &place)| place as usize / fan_in == nth / stride % sides[axis])
        };
        let axis = if channels == 1 { 0 } else { (0..sides.len()).find(has_them)? };
        Some(Self { sides: sides.to_vec(), places: Some(places), axis })
    }

    /// `weights` have PyTorch's layout.
    pub(super) fn arrange<T: Copy>(&self, weights: &[T]) -> Vec<T> {
        match &self.places {
            Some(places) => places.iter().map(|&place| weights[place as usize]).collect(),
            None => weights.to_vec(),
        }
    }
}

/// Tells a node from all others of its model. Names cannot, since two branches may use the same ones.
pub(super) fn address(node: &proto::Node) -> usize {
    std::ptr::from_ref(node).addr()
}

impl PartialEq for Source {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.sites, &other.sites)
    }
}

impl Eq for Source {}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.file.name)
    }
}
