//! All that quantizing has decided about one node.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
};

use clipscope_quant::Levels;

use crate::{IntegerWeights, Quantizer};

/// The quantizers of one node, and a layer's codes. A node with no quantizers computes in float.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct NodePlan {
    pub weights: Option<Quantizer>,
    /// A quantizer for each of the node's inputs, or none at all.
    pub inputs: Vec<Quantizer>,
    /// This rounds its result for all that read it, where a file has codes and no reader's quantizer gives them.
    pub output: Option<Quantizer>,
    /// An output is rounded to these after any softmax, which the network leaves out.
    pub finished: Option<Levels>,
    /// This is added to the bias of a layer whose weights are quantized. It is empty unless the bias is corrected.
    pub bias_shift: Vec<f32>,
    rounded: Option<Rounded>,
}

#[derive(Clone, Debug, PartialEq)]
struct Rounded {
    weights: Arc<IntegerWeights>,
    /// A hash of the clips and the bias shift that the codes were made for.
    made_for: u64,
    /// A hash of the codes. The nearest codes need none, since they follow from the clips.
    choice: Option<u64>,
}

impl NodePlan {
    pub(crate) fn new(weights: Option<Quantizer>, inputs: Vec<Quantizer>) -> Self {
        Self { weights, inputs, ..Self::default() }
    }

    /// A layer's codes, biases and steps, once it is rounded. Changing a clip or the bias shift discards them.
    pub fn codes(&self) -> Option<&Arc<IntegerWeights>> {
        self.current().map(|rounded| &rounded.weights)
    }

    /// The nearest codes follow from the clips. Any others are chosen, and become a part of its hash.
    pub(crate) fn set_codes(&mut self, weights: IntegerWeights, are_chosen: bool) {
        let choice = are_chosen.then(|| hash_of(&weights.codes));
        self.rounded = Some(Rounded { weights: weights.into(), made_for: self.clips_hash(), choice });
    }

    /// The real value of one code of an operand.
    pub(crate) fn input_scale(&self, operand: usize) -> f64 {
        self.inputs[operand].step().into()
    }

    fn current(&self) -> Option<&Rounded> {
        self.rounded.as_ref().filter(|rounded| rounded.made_for == self.clips_hash())
    }

    fn clips_hash(&self) -> u64 {
        hash_of((&self.weights, &self.inputs, bytemuck::cast_slice::<f32, u32>(&self.bias_shift)))
    }
}

/// Plans that lower to the same steps hash alike, however their clips were chosen.
impl Hash for NodePlan {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.finished.map(|levels| (levels.lowest, levels.step.to_bits())).hash(hasher);
        (self.clips_hash(), &self.output, self.current().and_then(|rounded| rounded.choice)).hash(hasher);
    }
}

fn hash_of(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
