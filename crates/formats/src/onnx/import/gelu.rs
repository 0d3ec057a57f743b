//! Before opset 20, GELU is written out as `x · (1 + erf(x / √2)) / 2`, with its factors in any order.
//!
//! As one activation it is rounded once, where its parts would be rounded five times.

use std::f32::consts::FRAC_1_SQRT_2;

use clipscope_model::{Activation, NodeId, Op, activation::Gelu};

use super::{
    Importer,
    value::{Constant, Live},
};
use crate::onnx::proto::Node;

const GELU: Op = Op::activation(Activation::Gelu(Gelu { by_tanh: false }));
/// Exporters round √2 to as few as five digits.
const TOLERANCE: f32 = 1e-4;
/// No spelling of GELU has more scalings in a row.
const LONGEST_CHAIN: usize = 4;

/// A value that is `scale · source + shift`.
#[derive(Clone, Copy)]
struct Scaled {
    source: NodeId,
    scale: f32,
    shift: f32,
}

impl Importer<'_> {
    /// The product of these two nodes in the layout of `like`, if it is a multiple of a GELU.
    pub(super) fn gelu(
        &mut self,
        node: &Node,
        factors: [NodeId; 2],
        like: &Live,
    ) -> Result<Option<Live>, String> {
        let [a, b] = factors;
        let Some((x, multiple)) = self.as_gelu(a, b).or_else(|| self.as_gelu(b, a)) else { return Ok(None) };
        let gelu = self.push_each(node, GELU, &[(x, self.operand_names.get(&x.index()).cloned())], like);
        self.affine(node, gelu, Some(&Constant::scalar(multiple.into())), None).map(Some)
    }

    /// The GELU that `value` equals, if the scalings after one cancel. Otherwise this is `value` itself.
    pub(super) fn without_idle_scalings(&self, value: NodeId) -> NodeId {
        let is_gelu = |it: &Scaled| self.graph.node(it.source).is_some_and(|node| *node.0 == GELU);
        let idle = self.scalings(value).find(|it| is_gelu(it) && (it.scale, it.shift) == (1.0, 0.0));
        idle.map_or(value, |it| it.source)
    }

    /// The operand and the multiple, if `linear` is a multiple of `x` and `gate` one of `1 + erf(x / √2)`.
    fn as_gelu(&self, linear: NodeId, gate: NodeId) -> Option<(NodeId, f32)> {
        let gate = self.scalings(gate).last().filter(|it| it.scale == it.shift)?;
        let (Op::Activation { function: Activation::Erf(_), .. }, &[argument]) =
            self.graph.node(gate.source)?
        else {
            return None;
        };
        let x = self
            .scalings(argument)
            .find(|it| (it.scale - FRAC_1_SQRT_2).abs() < TOLERANCE && it.shift == 0.0)?;
        let linear = self.scalings(linear).find(|it| it.source == x.source && it.shift == 0.0)?;
        Some((x.source, 2.0 * linear.scale * gate.scale))
    }

    /// A value in terms of itself, and then of each earlier one that it is scaled and shifted from, alike in all
    /// channels.
    fn scalings(&self, value: NodeId) -> impl Iterator<Item = Scaled> {
        let figure = |name: &Option<String>, absent: f32| match name {
            Some(name) => {
                let values = self.graph.parameter(name).ok()?.values();
                values.first().copied().filter(|&first| values.iter().all(|&value| value == first))
            }
            None => Some(absent),
        };
        let earlier = move |later: &Scaled| {
            let (Op::Affine { scale, shift }, &[source]) = self.graph.node(later.source)? else {
                return None;
            };
            let (scale, shift) = (figure(scale, 1.0)?, figure(shift, 0.0)?);
            Some(Scaled { source, scale: later.scale * scale, shift: later.scale * shift + later.shift })
        };
        std::iter::successors(Some(Scaled { source: value, scale: 1.0, shift: 0.0 }), earlier)
            .take(LONGEST_CHAIN)
    }
}
