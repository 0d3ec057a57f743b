//! A quantized network as one C99 file and its header. `docs/deploying.md` has their interface.
//!
//! The file holds integers alone. The header has the float steps before and after those, for callers who want them.

mod arena;
mod floats;
mod integers;
mod parts;
mod text;

use clipscope_model::{Arithmetic, Kernel, ModelError, Network, Plan, Program};

use self::{
    arena::Arena,
    parts::{Part, Parts},
    text::{comment, identifier},
};
use crate::codecs;

/// Both files begin with this.
pub const C_SIGNATURE: &str = "/* Written by Clipscope";

/// The two files of a model, and what they take on a device.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CFiles {
    pub source: String,
    pub header: String,
    /// The bytes of its weights and tables, which go to flash beside the code.
    pub constant_bytes: usize,
    /// Those, and about as many as its code takes on a Cortex-M.
    pub flash_bytes: usize,
    /// The bytes of its arena, which is all the RAM that it needs but for the stack.
    pub arena_bytes: usize,
}

/// The plan must be this network's, with all its clips. The source includes `STEM.h`, and the names in both start with
/// the stem. `remarks` go into the header's opening comment.
pub fn write_c(network: &Network, plan: &Plan, stem: &str, remarks: &[String]) -> Result<CFiles, ModelError> {
    (codecs().c)(network, plan, stem, remarks)
}

pub(crate) fn write(
    network: &Network,
    plan: &Plan,
    stem: &str,
    remarks: &[String],
) -> Result<CFiles, ModelError> {
    if stem.contains(['"', '\\', '\'', '?']) || stem.contains(char::is_control) {
        return Err(ModelError::Target(format!(
            "C cannot include a file called {stem}.h. Give it a plainer name"
        )));
    }
    let program = Program::lower(network, plan, Arithmetic::Integer)?;
    write_c_program(&program, network, stem, remarks)
}

/// As [`write_c`], for a program that was lowered from this network.
#[doc(hidden)]
pub fn write_c_program(
    program: &Program,
    network: &Network,
    stem: &str,
    remarks: &[String],
) -> Result<CFiles, ModelError> {
    let (name, parts) = (identifier(stem), Parts::of(program, network)?);
    let (arena, upper) = (Arena::plan(program, &parts), name.to_uppercase());
    let (body, constant_bytes) = integers::write(program, &parts, &arena, &name);
    let opening = format!("{C_SIGNATURE} {}. */\n", env!("CARGO_PKG_VERSION"));

    let ports = network.outputs().iter().scan(0, |start, output| {
        let shape = network.nodes()[output.node].shape;
        *start += shape.size();
        Some(format!(
            "Output \"{}\" has {} rows, {} columns and {} channels, with channels innermost, from place {}.",
            output.name,
            shape.height,
            shape.width,
            shape.channels,
            *start - shape.size()
        ))
    });
    let lines = String::from_iter(remarks.iter().cloned().chain(ports).map(|line| comment(&line)));
    let size = |slots: &[usize]| slots.iter().map(|&slot| program.slots()[slot].shape.size()).sum::<usize>();
    let sizes = [
        ("INPUT_VALUES", size(&[0])),
        ("INPUT_CODES", size(&parts.codes)),
        ("OUTPUT_SUMS", size(&parts.sums)),
        ("OUTPUT_VALUES", size(program.outputs())),
        ("ARENA_BYTES", arena.bytes),
    ];
    let sizes = String::from_iter(sizes.map(|(key, size)| format!("#define {upper}_{key} {size}\n")));
    let header = format!(
        "{opening}{lines}
#ifndef {upper}_H
#define {upper}_H

#include <stdint.h>

{sizes}
#ifdef __cplusplus
extern \"C\" {{
#endif

/* Runs the model in integers. It has one static arena, so calls must not overlap. */
void {name}_run(const uint8_t *codes, int32_t *sums);

#ifdef __cplusplus
}}
#endif

{}
#endif
",
        floats::write(program, &parts, &name)
    );
    let source = format!("{opening}\n#include \"{stem}.h\"\n\n{body}");
    let flash_bytes = constant_bytes + code_bytes(program, &parts);
    Ok(CFiles { source, header, constant_bytes, flash_bytes, arena_bytes: arena.bytes })
}

/// What `arm-none-eabi-gcc -Os` makes of each kind of step, roughly.
fn code_bytes(program: &Program, parts: &Parts) -> usize {
    let of_step = |slot: usize| match &program.steps()[slot - 1].kernel {
        Kernel::ConvInt { conv, .. } if conv.window.taps() > 1 => 200,
        Kernel::ConvInt { .. } => 90,
        Kernel::MaxPool(_) | Kernel::MeanInt { .. } | Kernel::Resize(_) => 100,
        Kernel::Requantize(_) => 60,
        Kernel::Relu | Kernel::Quantize => 0,
        _ => 30,
    };
    150 + parts.slots(Part::Integers).map(of_step).sum::<usize>()
}
