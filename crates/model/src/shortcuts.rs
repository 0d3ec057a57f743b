//! Steps that any executor may skip or merge, with the same results.

use std::cmp::Reverse;

use clipscope_quant::Multiplier;

use crate::{Kernel, Kind, Program, SlotId, Step};

/// How a slot's codes follow from sums, with the ReLUs and clamps between the two.
pub struct Rescaling<'a> {
    pub sums: SlotId,
    pub multipliers: &'a [Multiplier],
    /// The least and the greatest code of each channel.
    pub ends: Vec<[i32; 2]>,
}

/// Which of some spare buffers to use again: the smallest that is large enough, or else the largest, which then grows. Of
/// equal ones it is the last, which is likeliest to be in a cache.
pub fn best_fit(sizes: impl Iterator<Item = usize>, needed: usize) -> Option<usize> {
    let misfit = |&(nth, size): &(usize, usize)| (size < needed, size.abs_diff(needed), Reverse(nth));
    Some(sizes.enumerate().min_by_key(misfit)?.0)
}

impl Program {
    /// This is `None` unless a [`Kernel::Requantize`] writes the slot. Rescaling keeps order, so a clamp of the sums is a
    /// clamp of their codes.
    pub fn rescaling(&self, slot: SlotId) -> Option<Rescaling<'_>> {
        let step = self.writer(slot)?;
        let Kernel::Requantize(multipliers) = &step.kernel else { return None };
        let (levels, mut sums) = (self.slots[slot].levels(), step.inputs[0]);
        let mut ends = vec![[levels.lowest, levels.highest]; multipliers.len()];
        while let Some((bounds, operand)) = self.clamp_of_sums(sums) {
            for ((ends, multiplier), bounds) in ends.iter_mut().zip(multipliers).zip(bounds.iter().cycle()) {
                *ends = bounds.map(|sum| multiplier.apply(sum).clamp(ends[0].into(), ends[1].into()) as i32);
            }
            sums = operand;
        }
        Some(Rescaling { sums, multipliers, ends })
    }

    /// The bounds and the operand of the step that writes these sums, if it only clamps.
    fn clamp_of_sums(&self, slot: SlotId) -> Option<(&[[i32; 2]], SlotId)> {
        let step = self.writer(slot)?;
        let bounds = if let Kernel::ClampInt(bounds) = &step.kernel { Some(&bounds[..]) } else { None };
        Some((bounds.or(matches!(step.kernel, Kernel::Relu).then_some(&[[0, i32::MAX]]))?, step.inputs[0]))
    }

    /// The slots that must be computed for the wanted ones, in order, each with those that it reads. A slot with a
    /// [`Program::rescaling`] reads its sums. `shortcut` may name another slot from which one follows alone.
    pub fn needs(
        &self,
        wanted: &[SlotId],
        shortcut: impl Fn(SlotId) -> Option<SlotId>,
    ) -> Vec<(SlotId, Vec<SlotId>)> {
        let (idle, mut needs) = (self.idle_steps(wanted), Vec::new());
        let mut is_needed = Vec::from_iter((0..self.slots.len()).map(|slot| wanted.contains(&slot)));
        for slot in (1..self.slots.len()).rev() {
            if !is_needed[slot] {
                continue;
            }
            let only = shortcut(slot).or_else(|| Some(self.rescaling(slot)?.sums));
            let mut inputs = only.map_or_else(|| self.steps[slot - 1].inputs.clone(), |only| vec![only]);
            for input in &mut inputs {
                while *input > 0 && idle[*input - 1] {
                    *input = self.steps[*input - 1].inputs[0];
                }
                is_needed[*input] = true;
            }
            needs.push((slot, inputs));
        }
        needs.reverse();
        needs
    }

    /// For each step, whether it is a ReLU that changes no wanted slot. An unsigned grid after it does its work.
    fn idle_steps(&self, wanted: &[SlotId]) -> Vec<bool> {
        let mut keeps_negatives: Vec<bool> =
            (0..self.slots.len()).map(|slot| wanted.contains(&slot)).collect();
        for (index, step) in self.steps.iter().enumerate().rev() {
            let reads_negatives = match (&step.kernel, &self.slots[index + 1].kind) {
                (Kernel::Requantize(_), Kind::Codes(levels)) => levels.lowest < 0,
                (Kernel::MaxPool(_), _) => keeps_negatives[index + 1],
                _ => true,
            };
            step.inputs.iter().for_each(|&slot| keeps_negatives[slot] |= reads_negatives);
        }
        let is_idle = |(step, keeps): (&Step, &bool)| matches!(step.kernel, Kernel::Relu) && !keeps;
        self.steps.iter().zip(&keeps_negatives[1..]).map(is_idle).collect()
    }
}
