//! Steps whose results follow from one code alone, as a single lookup.
//!
//! A SiLU is a lookup, a rescaling, a product and another rescaling. Together they turn a byte into a byte.

use std::collections::HashMap;

use super::{
    lookup::{self, BYTES},
    pass::{Pass, lowest_code},
    scalar,
};
use crate::{Kernel, Kind, Program, SlotId, Step};

/// For each slot, the earliest codes of which it is a function, value by value.
pub(super) fn roots(program: &Program) -> Vec<Option<SlotId>> {
    let mut roots = vec![None];
    for Step { kernel, inputs } in &program.steps {
        let of_codes = |nth: usize| roots[inputs[nth]].unwrap_or(inputs[nth]);
        roots.push(if matches!(kernel, Kernel::Lookup(_)) {
            Some(of_codes(0))
        } else if matches!(kernel, Kernel::AddInt { .. } | Kernel::MulInt) {
            Some(of_codes(0)).filter(|&root| root == of_codes(1))
        } else {
            roots[inputs[0]]
                .filter(|_| matches!(kernel, Kernel::Relu | Kernel::ClampInt(_) | Kernel::Requantize(_)))
        });
    }
    roots
}

/// From the slot's root to the slot.
pub(super) fn pass(program: &Program, roots: &[Option<SlotId>], slot: SlotId) -> Pass {
    let root = roots[slot].expect("the caller found it");
    let chain = Vec::from_iter((root..=slot).filter(|&it| roots[it] == Some(root)));
    let is_shared = chain.iter().all(|&it| treats_channels_alike(&program.steps[it - 1].kernel));
    let channels = if is_shared { 1 } else { program.slots[slot].shape.channels };
    let tables = (0..channels).map(|channel| table(program, root, &chain, channel));
    let lowest = lowest_code(&program.slots[slot]);
    match program.slots[slot].kind {
        Kind::Codes(_) => {
            lookup::of_bytes(tables.map(|codes| codes.map(|code| (code - lowest) as u8)).collect())
        }
        Kind::Floats | Kind::Sums { .. } => lookup::of_any(tables.collect()),
    }
}

fn treats_channels_alike(kernel: &Kernel) -> bool {
    fn are_equal<T: PartialEq>(figures: &[T]) -> bool {
        figures.iter().all(|figure| *figure == figures[0])
    }
    match kernel {
        Kernel::Lookup(tables) => are_equal(tables),
        Kernel::ClampInt(bounds) => are_equal(bounds),
        Kernel::Requantize(multipliers) => are_equal(multipliers),
        _ => true,
    }
}

/// The value of the chain's last slot for each byte of the root, in one channel.
fn table(program: &Program, root: SlotId, chain: &[SlotId], channel: usize) -> [i32; BYTES] {
    let levels = program.slots[root].levels();
    let mut last: [i32; BYTES] = std::array::from_fn(|byte| levels.highest.min(levels.lowest + byte as i32));
    let mut known = HashMap::from([(root, last)]);
    for &slot in chain {
        let Step { kernel, inputs } = &program.steps[slot - 1];
        let (x, y) = (&known[&inputs[0]], &known[&inputs[inputs.len() - 1]]);
        last = match kernel {
            Kernel::Lookup(tables) => {
                let (table, lowest) =
                    (&tables[channel % tables.len()], lowest_code(&program.slots[inputs[0]]));
                x.map(|code| table[(code - lowest) as usize])
            }
            Kernel::AddInt { factors } => {
                std::array::from_fn(|nth| x[nth] * factors[0] + y[nth] * factors[1])
            }
            Kernel::MulInt => std::array::from_fn(|nth| x[nth] * y[nth]),
            Kernel::Relu => x.map(|sum| sum.max(0)),
            Kernel::ClampInt(bounds) => x.map(|sum| scalar::within(sum, bounds[channel % bounds.len()])),
            Kernel::Requantize(multipliers) => {
                let (multiplier, levels) =
                    (multipliers[channel % multipliers.len()], program.slots[slot].levels());
                x.map(|sum| scalar::code(sum, multiplier, levels).into())
            }
            _ => unreachable!("no other kernel has a root"),
        };
        known.insert(slot, last);
    }
    last
}
