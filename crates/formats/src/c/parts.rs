//! A program as floats, then integers, and then floats again.

use clipscope_model::{Kernel, Kind, ModelError, Network, Program, Runtime, SlotId, Window};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Part {
    Before,
    Integers,
    After,
}

pub(super) struct Parts {
    /// For each slot, its part. One that no output needs has none.
    pub(super) of_slot: Vec<Option<Part>>,
    /// The slots that the integers start from, and those that they end with.
    pub(super) codes: Vec<SlotId>,
    pub(super) sums: Vec<SlotId>,
}

impl Parts {
    /// This fails, and names the nodes, if floats lie between the integers or have no form in the header.
    pub(super) fn of(program: &Program, network: &Network) -> Result<Self, ModelError> {
        let (slots, mut all) = (program.slots(), vec![Part::Before]);
        for (step, slot) in program.steps().iter().zip(&slots[1..]) {
            let is_first = step.inputs.iter().all(|&source| all[source] == Part::Before);
            all.push(match slot.kind {
                Kind::Floats if is_first => Part::Before,
                Kind::Floats => Part::After,
                Kind::Sums { .. } | Kind::Codes(_) => Part::Integers,
            });
        }
        let mut parts = Self { of_slot: vec![None; slots.len()], codes: Vec::new(), sums: Vec::new() };
        let (mut is_between, mut faults) = (vec![false; slots.len()], Vec::new());
        for &output in program.outputs() {
            parts.of_slot[output] = Some(all[output]);
            parts.sums.extend((all[output] == Part::Integers).then_some(output));
            faults.extend((all[output] == Part::Before).then_some(output));
        }
        for (slot, step) in (1..slots.len()).zip(program.steps()).rev() {
            let Some(part) = parts.of_slot[slot] else { continue };
            for &source in &step.inputs {
                parts.of_slot[source] = Some(all[source]);
                is_between[source] |=
                    all[source] == Part::After && (part == Part::Integers || is_between[slot]);
            }
            let skips_integers =
                part == Part::After && step.inputs.iter().any(|&source| all[source] == Part::Before);
            match step.kernel {
                Kernel::Quantize => parts.codes.push(slot),
                Kernel::Dequantize => parts.sums.push(step.inputs[0]),
                _ if is_between[slot] || skips_integers => faults.push(slot),
                _ if part != Part::Integers && !has_form(&step.kernel) => faults.push(slot),
                _ => {}
            }
        }
        for list in [&mut parts.codes, &mut parts.sums] {
            list.sort_unstable();
            list.dedup();
        }
        if faults.is_empty() {
            return Ok(parts);
        }
        let is_faulty =
            |&node: &usize| faults.contains(&program.slot_of(node)) && !network.nodes()[node].is_move();
        Err(ModelError::beyond_target(Runtime::C, network, (0..network.nodes().len()).filter(is_faulty)))
    }

    pub(super) fn slots(&self, part: Part) -> impl DoubleEndedIterator<Item = SlotId> {
        (0..self.of_slot.len()).filter(move |&slot| self.of_slot[slot] == Some(part))
    }
}

/// Each slot with the place at which it starts, where they follow one another.
pub(super) fn placed(program: &Program, slots: &[SlotId]) -> Vec<(usize, SlotId)> {
    let start = |nth: usize| slots[..nth].iter().map(|&slot| program.slots()[slot].shape.size()).sum();
    slots.iter().enumerate().map(|(nth, &slot)| (start(nth), slot)).collect()
}

/// Whether the header can spell this kernel on floats. Of convolutions, that is a gain and a shift for each channel.
fn has_form(kernel: &Kernel) -> bool {
    match kernel {
        Kernel::ConvFloat { conv, .. } => {
            conv.window == Window::new([1, 1])
                && [conv.input.channels, conv.output.channels] == [conv.groups; 2]
        }
        Kernel::ActivationFloat { function, .. } => matches!(function.onnx_name(), "Sigmoid" | "Tanh"),
        _ => !matches!(kernel, Kernel::Resize(_) | Kernel::Foreign(_)),
    }
}
