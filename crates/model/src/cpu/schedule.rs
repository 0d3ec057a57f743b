//! The stages that give some slots of a program, and the lifetimes of their results.

use super::{
    buffer::{Buffer, Spare},
    fuse::Fused,
    pass::bytes_per_pixel,
    stage::{Member, Operand, Stage, Worker},
};
use crate::{Program, SlotId};

pub(super) struct Schedule {
    pub(super) wanted: Vec<SlotId>,
    stages: Vec<Stage>,
    slots: usize,
}

/// The memory for one group of samples at a time.
#[derive(Default)]
pub(super) struct Workspace {
    spare: Spare,
    workers: Vec<Worker>,
}

impl Schedule {
    /// A pass joins the stage that completes its operands, unless it reads other pixels of that stage than its own.
    pub(super) fn new(program: &Program, passes: Vec<Fused>, wanted: &[SlotId]) -> Self {
        let (slots, mut stages) = (program.slots(), Vec::<Stage>::new());
        // The stage and the member that write each slot, and the last stage that needs all of it.
        let (mut writers, mut last) = (vec![None::<(usize, usize)>; slots.len()], vec![None; slots.len()]);
        for Fused { pass, inputs, slot } in passes {
            let latest = |inputs: &[SlotId]| inputs.iter().filter_map(|&it| Some(writers[it]?.0)).max();
            let (aligned, whole) = inputs.split_at(pass.aligned);
            let stage = latest(aligned).filter(|&stage| Some(stage) > latest(whole)).unwrap_or_else(|| {
                stages.push(Stage {
                    members: Vec::new(),
                    pixels: slots[slot].shape.pixels(),
                    spent: Vec::new(),
                });
                stages.len() - 1
            });
            let operand = |(nth, &input): (usize, &SlotId)| match writers[input] {
                Some((own, member)) if own == stage => Operand::Member(member),
                _ => {
                    last[input] = last[input].max(Some(stage));
                    match nth < pass.aligned {
                        true => Operand::Aligned(input, bytes_per_pixel(&slots[input])),
                        false => Operand::Whole(input),
                    }
                }
            };
            let operands = inputs.iter().enumerate().map(operand).collect();
            writers[slot] = Some((stage, stages[stage].members.len()));
            last[slot] = wanted.contains(&slot).then_some(stage);
            stages[stage].members.push(Member {
                pass,
                operands,
                slot,
                channels: slots[slot].shape.channels,
                bytes_per_pixel: bytes_per_pixel(&slots[slot]),
                is_kept: false,
            });
        }
        for (slot, ends) in writers.into_iter().zip(last).enumerate() {
            if let (Some((stage, member)), Some(last)) = ends {
                stages[stage].members[member].is_kept = true;
                stages[last].spent.push(slot);
            }
        }
        Self { wanted: wanted.to_vec(), stages, slots: slots.len() }
    }

    /// Runs one group of samples on up to `threads`. `see` gets each wanted slot, by its place among those, as soon as it is whole.
    pub(super) fn run(
        &self,
        (input, samples): (&[u8], usize),
        threads: usize,
        Workspace { spare, workers }: &mut Workspace,
        mut see: impl FnMut(usize, &[u8]),
    ) {
        workers.resize_with(threads, Worker::default);
        let mut show = |slot: SlotId, bytes: &[u8]| {
            self.wanted.iter().enumerate().filter(|it| *it.1 == slot).for_each(|(nth, _)| see(nth, bytes));
        };
        show(0, input);
        let mut held = Vec::from_iter((0..self.slots).map(|_| Buffer::default()));
        for stage in &self.stages {
            let bytes = |member: &Member| samples * stage.pixels * member.bytes_per_pixel;
            let mut results = Vec::from_iter(stage.kept().map(|member| spare.take(bytes(member))));
            let slots = |slot: SlotId| if slot == 0 { input } else { held[slot].values() };
            stage.run(samples, &slots, &mut results, workers);
            for (member, result) in stage.kept().zip(results) {
                show(member.slot, &result.values()[..bytes(member)]);
                held[member.slot] = result;
            }
            stage.spent.iter().for_each(|&slot| spare.give(std::mem::take(&mut held[slot])));
        }
    }
}
