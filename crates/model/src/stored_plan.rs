//! A whole plan as a distilled checkpoint stores it. These types change only with that format.

use clipscope_quant::Grid;
use serde::{Deserialize, Serialize};

use crate::{Equalization, ModelError, Network, Node, NodePlan, Plan, Quantizer};

/// All that a rounded plan has beyond what its settings decide.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StoredPlan {
    nodes: Vec<StoredNode>,
    /// The codes of one layer after another, in PyTorch's layout. They are stored as a tensor.
    #[serde(skip)]
    pub codes: Vec<i8>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct StoredNode {
    name: String,
    /// What equalization has divided each channel by, unless that is 1 for all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    factors: Vec<f32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    balance: Vec<[f32; 2]>,
    /// Those of its weights, of each input and of its output, as far as it has them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    quantizers: Vec<StoredQuantizer>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    bias_shift: Vec<f32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct StoredQuantizer {
    grid: Grid,
    clips: Vec<f32>,
    low: Option<f32>,
}

impl StoredPlan {
    /// The plan must be this network's, and rounded.
    pub fn of(network: &Network, plan: &Plan) -> Self {
        let stored = |(index, (node, placed)): (usize, (&Node, &NodePlan))| {
            let (quantizers, equalization) = (
                placed.weights.iter().chain(&placed.inputs).chain(&placed.output),
                plan.equalization.as_ref(),
            );
            let factors =
                equalization.map(|it| &it.factors[index]).filter(|it| it.iter().any(|&factor| factor != 1.0));
            StoredNode {
                name: node.name.clone(),
                factors: factors.cloned().unwrap_or_default(),
                balance: equalization.map(|it| it.balances[index].clone()).unwrap_or_default(),
                quantizers: quantizers
                    .map(|it| StoredQuantizer { grid: it.grid, clips: it.clips.clone(), low: it.low })
                    .collect(),
                bias_shift: placed.bias_shift.clone(),
            }
        };
        Self {
            nodes: network.nodes().iter().zip(&plan.nodes).enumerate().map(stored).collect(),
            codes: plan
                .nodes
                .iter()
                .filter_map(NodePlan::codes)
                .flat_map(|it| it.codes.iter().copied())
                .collect(),
        }
    }

    /// Fills in a plan that has only been placed. This fails unless it has the stored quantizers, or wider ones for weights.
    pub fn fill(&self, network: &Network, mut plan: Plan, is_equalized: bool) -> Result<Plan, ModelError> {
        if self.nodes.len() != network.nodes().len() {
            return Err(ModelError::OtherPlan { planned: self.nodes.len(), nodes: network.nodes().len() });
        }
        let misfit = |node: &Node| {
            ModelError::mismatch(&node.name, "the quantizers that it was trained with", "others")
        };
        for ((stored, node), placed) in self.nodes.iter().zip(network.nodes()).zip(&mut plan.nodes) {
            stored.fill(node, placed).ok_or_else(|| misfit(node))?;
        }
        plan.equalization = is_equalized.then(|| {
            let factors = self.nodes.iter().zip(network.nodes()).map(|(stored, node)| {
                if stored.factors.is_empty() {
                    vec![1.0; node.shape.channels]
                } else {
                    stored.factors.clone()
                }
            });
            let balances = self.nodes.iter().map(|stored| stored.balance.clone()).collect();
            Equalization::with(network, balances, factors.collect()).into()
        });
        let (float, mut codes) = (plan.only(&[]), &self.codes[..]);
        for (index, layer) in float.network(network).layers() {
            let placed = &mut plan.nodes[index];
            let mut round = |own: &[i8]| layer.round_to(placed, own.chunks(layer.conv.fan_in()).map(Some));
            if !codes.split_off(..layer.weights.values().len()).is_some_and(&mut round) {
                return Err(misfit(&network.nodes()[index]));
            }
        }
        Ok(plan)
    }
}

impl StoredNode {
    fn fill(&self, node: &Node, placed: &mut NodePlan) -> Option<()> {
        let is_by_channel = |len: usize| len == 0 || len == node.shape.channels;
        let scales = self.factors.iter().chain(self.balance.iter().map(|figures| &figures[1]));
        let is_sound = self.name == node.name
            && [self.factors.len(), self.balance.len(), self.bias_shift.len()].into_iter().all(is_by_channel)
            && (self.balance.is_empty() || node.is_balance())
            && scales.into_iter().all(|&scale| scale.is_normal() && scale > 0.0)
            && self.bias_shift.iter().chain(self.balance.as_flattened()).all(|figure| figure.is_finite());
        let mut stored = self.quantizers.iter();
        if let Some(weights) = &mut placed.weights {
            let own = stored.next()?;
            if own.grid.signed
                && weights.grid.lowest() <= own.grid.lowest()
                && own.grid.highest() <= weights.grid.highest()
            {
                weights.grid = own.grid;
            }
            own.fill(weights)?;
        }
        placed.inputs.iter_mut().chain(&mut placed.output).try_for_each(|it| stored.next()?.fill(it))?;
        placed.bias_shift.clone_from(&self.bias_shift);
        (is_sound && stored.next().is_none()).then_some(())
    }
}

impl StoredQuantizer {
    fn fill(&self, placed: &mut Quantizer) -> Option<()> {
        let suits = (self.grid, self.clips.len(), self.low.is_some())
            == (placed.grid, placed.rows, placed.low.is_some())
            && self
                .clips
                .iter()
                .copied()
                .chain(self.low.map(|low| -low))
                .all(|end| (0.0..=f32::MAX).contains(&end));
        suits.then(|| (placed.clips, placed.low) = (self.clips.clone(), self.low))
    }
}
