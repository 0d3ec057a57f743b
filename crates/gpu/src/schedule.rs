//! The launches that give some slots of a program, and the buffers that they share.

use clipscope_model::{Kernel, Program, SlotId, best_fit};

use crate::step::words;

/// One launch, or one call of a foreign function.
pub(crate) struct Task {
    /// The slot whose writer has the kernel.
    pub(crate) step: SlotId,
    pub(crate) inputs: Vec<SlotId>,
    /// This is a later slot where a convolution also rescales or clamps.
    pub(crate) output: SlotId,
}

pub(crate) struct Schedule {
    pub(crate) tasks: Vec<Task>,
    /// The buffer of each slot that is written.
    pub(crate) buffer_of: Vec<usize>,
    /// The words that each buffer needs for one sample.
    pub(crate) buffers: Vec<usize>,
}

impl Schedule {
    pub(crate) fn new(program: &Program, wanted: &[SlotId]) -> Self {
        let (tasks, slots) = (tasks(program, wanted), program.slots());
        let mut last_reader = vec![0; slots.len()];
        for (nth, task) in tasks.iter().enumerate() {
            task.inputs.iter().for_each(|&slot| last_reader[slot] = nth);
        }
        let (mut buffer_of, mut buffers, mut spare) =
            (vec![0; slots.len()], vec![words(&slots[0])], Vec::<usize>::new());
        for (nth, task) in tasks.iter().enumerate() {
            let len = words(&slots[task.output]);
            let best = best_fit(spare.iter().map(|&it| buffers[it]), len);
            let buffer = best.map_or(buffers.len(), |it| spare.swap_remove(it));
            buffers.resize(buffers.len().max(buffer + 1), 0);
            (buffer_of[task.output], buffers[buffer]) = (buffer, buffers[buffer].max(len));
            for &slot in
                task.inputs.iter().filter(|&&slot| last_reader[slot] == nth && !wanted.contains(&slot))
            {
                if !spare.contains(&buffer_of[slot]) {
                    spare.push(buffer_of[slot]);
                }
            }
        }
        Self { tasks, buffer_of, buffers }
    }
}

/// A convolution does the work of its only reader, if that rescales or clamps.
fn tasks(program: &Program, wanted: &[SlotId]) -> Vec<Task> {
    let needs = program.needs(wanted, |_| None);
    let mut readers = vec![0; program.slots().len()];
    needs.iter().flat_map(|need| &need.1).chain(wanted).for_each(|&slot| readers[slot] += 1);
    let (mut tasks, kernel) = (Vec::<Task>::new(), |slot: SlotId| &program.steps()[slot - 1].kernel);
    for (slot, inputs) in needs {
        let is_ending = matches!(
            kernel(slot),
            Kernel::Requantize(_) | Kernel::Relu | Kernel::ClampInt(_) | Kernel::ClampFloat(_)
        );
        let writer = tasks.iter_mut().rev().find(|task| task.step == inputs[0]);
        match writer.filter(|task| is_ending && readers[task.step] == 1 && kernel(task.step).conv().is_some())
        {
            Some(convolution) => convolution.output = slot,
            None => tasks.push(Task { step: slot, inputs, output: slot }),
        }
    }
    tasks
}
