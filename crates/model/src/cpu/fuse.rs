//! From a program's steps to the fewest passes that give the same wanted slots.

use super::{moves, pass::Pass, pointwise, pool, requantize, tables};
use crate::{Activation, Blend, Kernel, Kind, Program, Rescaling, Slot, SlotId, Step};

/// A pass that does the work of one step or of several.
pub(super) struct Fused {
    pub(super) pass: Pass,
    pub(super) inputs: Vec<SlotId>,
    pub(super) slot: SlotId,
}

/// In the order of their steps. `convolution` gives the pass that writes a slot, since packing its weights is slow.
pub(super) fn passes(
    program: &Program,
    wanted: &[SlotId],
    convolution: impl Fn(SlotId) -> Pass,
) -> Vec<Fused> {
    let roots = tables::roots(program);
    let fused = |(slot, inputs): (SlotId, _)| match roots[slot] {
        Some(_) => Fused { pass: tables::pass(program, &roots, slot), inputs, slot },
        None => Fused { pass: of_step(program, slot, &convolution), inputs, slot },
    };
    program.needs(wanted, |slot| roots[slot]).into_iter().map(fused).collect()
}

fn of_step(program: &Program, slot: SlotId, convolution: impl Fn(SlotId) -> Pass) -> Pass {
    let Step { kernel, inputs } = &program.steps[slot - 1];
    let operands = Vec::from_iter(inputs.iter().map(|&input| &program.slots[input]));
    let (from, other, to): (&Slot, &Slot, &Slot) =
        (operands[0], operands[operands.len() - 1], &program.slots[slot]);
    match (kernel, &from.kind) {
        (Kernel::ConvFloat { .. } | Kernel::ConvInt { .. }, _) => convolution(slot),
        (Kernel::Relu, Kind::Floats) => pointwise::relu::<f32>(),
        (Kernel::Relu, _) => pointwise::relu::<i32>(),
        (Kernel::ClampFloat(bounds), _) => pointwise::clamp(bounds),
        (Kernel::ClampInt(bounds), _) => pointwise::clamp(bounds),
        (Kernel::MaxPool(window), Kind::Floats) => pool::max::<f32>(from.shape, to.shape, *window),
        (Kernel::MaxPool(window), _) => pool::max::<i32>(from.shape, to.shape, *window),
        (Kernel::AddFloat, _) => pointwise::add_float(),
        (Kernel::AddInt { factors }, _) => pointwise::add_int([from, other], *factors),
        (Kernel::MulFloat, _) => pointwise::mul::<f32>([from, other]),
        (Kernel::MulInt, _) => pointwise::mul::<u8>([from, other]),
        (Kernel::MeanFloat { window, counts }, _) => {
            pool::mean::<f32, _>(from, to.shape, *window, counts, |total, count| total / count as f32)
        }
        (Kernel::MeanInt { window, factors }, _) => {
            pool::mean::<u8, _>(from, to.shape, *window, factors, |total, factor| total * factor)
        }
        (Kernel::ActivationFloat { function: Activation::Sigmoid(_), gains, .. }, _)
            if program.only_scores && gains == &[[1.0; 2]] =>
        {
            pointwise::quick_sigmoid()
        }
        (Kernel::ActivationFloat { function, figures, gains }, _) => {
            pointwise::activation(*function, figures, gains)
        }
        (Kernel::Lookup(_), _) => unreachable!("a lookup has a root"),
        (Kernel::Concat, Kind::Floats) => moves::concat::<f32, f32>([from, other]),
        (Kernel::Concat, Kind::Sums { .. }) => moves::concat::<i32, u8>([from, other]),
        (Kernel::Concat, Kind::Codes(_)) => moves::concat::<u8, u8>([from, other]),
        (Kernel::Gather(by), Kind::Floats) => moves::gather::<f32>(from, to.shape, by),
        (Kernel::Gather(by), Kind::Sums { .. }) => moves::gather::<i32>(from, to.shape, by),
        (Kernel::Gather(by), Kind::Codes(_)) => moves::gather::<u8>(from, to.shape, by),
        (Kernel::Resize(blends), Kind::Floats) => moves::resize::<f32>(from, blends, Blend::float_shares),
        (Kernel::Resize(blends), _) => moves::resize::<u8>(from, blends, Blend::integer_shares),
        (Kernel::Foreign(foreign), _) => moves::foreign(foreign, &operands),
        (Kernel::Quantize, _) => pointwise::quantize(to.levels()),
        (Kernel::Dequantize, Kind::Codes(_)) => pointwise::dequantize::<u8>(from),
        (Kernel::Dequantize, _) => pointwise::dequantize::<i32>(from),
        (Kernel::Requantize(_), _) => {
            let Rescaling { multipliers, ends, .. } = program.rescaling(slot).expect("this is its kernel");
            requantize::pass(multipliers, &ends, to.levels().lowest)
        }
    }
}
