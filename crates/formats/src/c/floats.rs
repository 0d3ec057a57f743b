//! The header's inline functions: from a model's input to codes, and from sums to its outputs.

use clipscope_model::{Kernel, Program, SlotId};

use super::{
    parts::{Part, Parts, placed},
    text::{Tables, concat, each_tap, float, place_in_gate},
};

pub(super) fn write(program: &Program, parts: &Parts, name: &str) -> String {
    let mut text = String::new();
    for (part, given) in [(Part::Before, "const float *given"), (Part::After, "const int32_t *given")] {
        for slot in parts.slots(part) {
            // A table inside an inline function takes no room unless that is called.
            let mut tables = Tables::default();
            let body = value(program, parts, name, slot, &mut tables);
            text += &format!(
                "static inline float {name}_value{slot}({given}, int32_t i) {{\n{}{body}}}\n\n",
                tables.text
            );
        }
    }
    text += &format!(
        "/* Takes the input, normalized as the float model takes it. */\nstatic inline void {name}_quantize(const float *input, uint8_t *codes) {{\n"
    );
    for (start, slot) in placed(program, &parts.codes) {
        let (levels, source) = (program.slots()[slot].levels(), program.steps()[slot - 1].inputs[0]);
        let (lowest, highest) = (levels.lowest, levels.highest);
        text += &format!(
            "    for (int32_t i = 0; i < {}; i++) {{
        const float exact = {name}_value{source}(input, i) / {};
        const float clipped = exact > {highest} ? {highest} : exact > {lowest} ? exact : {lowest};
        const int32_t whole = (int32_t)clipped;
        const float rest = clipped - (float)whole;
        const int32_t up = rest > 0.5f || (rest >= 0.5f && (whole & 1)), down = rest < -0.5f || (rest <= -0.5f && (whole & 1));
        codes[{start} + i] = (uint8_t)(whole + up - down + {});
    }}
",
            program.slots()[slot].shape.size(),
            float(levels.step),
            levels.zero_point()
        );
    }
    text += &format!(
        "}}\n\n/* Gives the outputs, one after another. */\nstatic inline void {name}_dequantize(const int32_t *sums, float *outputs) {{\n"
    );
    for (start, slot) in placed(program, program.outputs()) {
        let mut tables = Tables::default();
        let value = match parts.of_slot[slot] {
            Some(Part::Integers) => real(program, parts, slot, "sums", &mut tables),
            _ => format!("{name}_value{slot}(sums, i)"),
        };
        let size = program.slots()[slot].shape.size();
        text += &format!(
            "    for (int32_t i = 0; i < {size}; i++) {{\n{}        outputs[{start} + i] = {value};\n    }}\n",
            tables.text
        );
    }
    let library =
        if text.contains("expf(") || text.contains("tanhf(") { "#include <math.h>\n\n" } else { "" };
    format!("{library}{text}}}\n")
}

/// An expression for the real value of an integer slot's sum `i`.
fn real(program: &Program, parts: &Parts, slot: SlotId, sums: &str, tables: &mut Tables) -> String {
    let start = placed(program, &parts.sums).into_iter().find(|it| it.1 == slot).map_or(0, |it| it.0);
    let scales = program.slots()[slot].scales().unwrap_or_default();
    let scale =
        tables.floats("scales", scales.iter().map(|&scale| scale as f32), &format!("i % {}", scales.len()));
    format!("(float){sums}[{start} + i] * {scale}")
}

/// Statements that return a float slot's value `i`.
fn value(program: &Program, parts: &Parts, name: &str, slot: SlotId, tables: &mut Tables) -> String {
    let Some(step) = program.writer(slot) else { return "    return given[i];\n".into() };
    let shape = |operand: usize| program.slots()[step.inputs[operand]].shape;
    let read = |operand: usize, index: &str| format!("{name}_value{}(given, {index})", step.inputs[operand]);
    let (to, x) = (program.slots()[slot].shape, read(0, "i"));
    let channel = format!("i % {}", to.channels);
    let result = match &step.kernel {
        Kernel::Gather(by) => return tables.gather("move", by, to, |index| read(0, index)),
        Kernel::Concat => return concat(shape(0), to, read),
        Kernel::Relu => return format!("    const float value = {x};\n    return value < 0 ? 0 : value;\n"),
        Kernel::ClampFloat(bounds) => {
            let [low, high] = [(0, "lows"), (1, "highs")]
                .map(|(end, name)| tables.floats(name, bounds.iter().map(|it| it[end]), &channel));
            return format!(
                "    const float value = {x};\n    return value > {high} ? {high} : value < {low} ? {low} : value;\n"
            );
        }
        Kernel::MaxPool(window) => {
            let body = format!(
                "const float value = {};\n            if (value > most) most = value;",
                read(0, &format!("pixel + {channel}"))
            );
            return format!(
                "    float most = {};\n{}    return most;\n",
                float(f32::MIN),
                each_tap(*window, shape(0), to, &body)
            );
        }
        Kernel::MeanFloat { window, counts } => {
            let count = tables.floats(
                "counts",
                counts.iter().map(|&count| count as f32),
                &format!("i / {}", to.channels),
            );
            let taps = each_tap(
                *window,
                shape(0),
                to,
                &format!("total += {};", read(0, &format!("pixel + {channel}"))),
            );
            return format!("    float total = 0;\n{taps}    return total / {count};\n");
        }
        Kernel::Dequantize => real(program, parts, step.inputs[0], "given", tables),
        Kernel::AddFloat => format!("{x} + {}", read(1, "i")),
        Kernel::MulFloat => format!("{x} * {}", read(1, &place_in_gate(shape(1), to))),
        Kernel::ConvFloat { weights, bias, .. } => {
            let gain = tables.floats("gains", weights.iter().copied(), &channel);
            format!("{} + {x} * {gain}", tables.floats("shifts", bias.iter().copied(), &channel))
        }
        Kernel::ActivationFloat { function, gains, .. } => {
            let [before, after] = [(0, "befores"), (1, "afters")]
                .map(|(end, name)| tables.floats(name, gains.iter().map(|it| it[end]), &channel));
            match function.onnx_name() {
                "Tanh" => format!("{after} * tanhf({x} * {before})"),
                _ => format!("{after} / (1 + expf(-{x} * {before}))"),
            }
        }
        Kernel::ConvInt { .. }
        | Kernel::ClampInt(_)
        | Kernel::AddInt { .. }
        | Kernel::MulInt
        | Kernel::MeanInt { .. }
        | Kernel::Lookup(_)
        | Kernel::Resize(_)
        | Kernel::Foreign(_)
        | Kernel::Quantize
        | Kernel::Requantize(_) => unreachable!("the parts of a program are checked"),
    };
    format!("    return {result};\n")
}
