//! What each worker's codes have missed of its gradients, from one step to the next and in checkpoints.

use std::collections::BTreeMap;

use clipscope_dist::{Feedback, Group, GroupError};
use clipscope_model::Tensor as Stored;
use clipscope_quant::Packing;

use crate::{kernels::Kernels, parameter::Parameter};

/// The index and the length of each of a bucket's parameters.
pub(super) type Layout = Vec<(usize, usize)>;

#[derive(Default)]
pub(crate) struct Residuals {
    /// This worker's own, for each bucket that it has sent.
    own: BTreeMap<Layout, Vec<f32>>,
    /// By parameter and rank, as the checkpoint had them or the leader last gathered them. Buckets may differ after a resume.
    saved: BTreeMap<(usize, usize), Vec<f32>>,
}

fn name_of<K: Kernels>(parameter: &Parameter<K>, rank: usize) -> String {
    format!("{}.error.{rank}", parameter.name)
}

impl Residuals {
    /// Those of the optimizer's saved state that this worker sends or saves.
    pub(crate) fn restored<K: Kernels>(group: &Group, parameters: &[Parameter<K>], state: &[Stored]) -> Self {
        let ranks =
            if group.is_leader() { 0..group.size() } else { group.shard().rank..group.shard().rank + 1 };
        let by_name = BTreeMap::from_iter(state.iter().map(|tensor| (tensor.name(), tensor)));
        let find = |(index, rank): (usize, usize)| {
            let tensor = by_name.get(name_of(&parameters[index], rank).as_str())?;
            (tensor.shape() == parameters[index].shape).then(|| ((index, rank), tensor.values().to_vec()))
        };
        let all = ranks.flat_map(|rank| (0..parameters.len()).map(move |index| (index, rank)));
        Self { own: BTreeMap::new(), saved: all.filter_map(find).collect() }
    }

    pub(super) fn take(&mut self, layout: &Layout, rank: usize, packing: Packing) -> Feedback {
        let saved = |&(index, len): &(usize, usize)| {
            self.saved.get(&(index, rank)).cloned().unwrap_or(vec![0.0; len])
        };
        let errors = self.own.remove(layout).unwrap_or_else(|| layout.iter().flat_map(saved).collect());
        Feedback { packing, errors }
    }

    pub(super) fn keep(&mut self, layout: Layout, feedback: Feedback) {
        self.own.insert(layout, feedback.errors);
    }

    /// Every worker calls it, and the leader can then save them all.
    pub(super) fn gather(&mut self, group: &Group) -> Result<(), GroupError> {
        for (layout, own) in &self.own {
            for (rank, mut errors) in group.gather(own)?.chunks(own.len()).enumerate() {
                for &(index, len) in layout {
                    self.saved.insert((index, rank), errors[..len].to_vec());
                    errors = &errors[len..];
                }
            }
        }
        Ok(())
    }

    /// The name, the parameter and the values of each tensor to save.
    pub(crate) fn to_save<'a, K: Kernels>(
        &'a self,
        parameters: &'a [Parameter<K>],
    ) -> impl Iterator<Item = (String, &'a Parameter<K>, Vec<f32>)> {
        self.saved.iter().map(|(&(index, rank), errors)| {
            (name_of(&parameters[index], rank), &parameters[index], errors.clone())
        })
    }
}
