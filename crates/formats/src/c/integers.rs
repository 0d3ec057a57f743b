//! The source file: a function for each value's sums, and the loops that store them as codes.

use clipscope_model::{Blend, Conv, IntegerWeights, Kernel, Kind, Program, SlotId};

use super::{
    arena::Arena,
    parts::{Part, Parts, placed},
    text::{Tables, concat, each_tap, place_in_gate},
};

const REQUANTIZE: &str = "\
/* Rounds sum * mantissa / 2^shift once, with ties to even. The byte counts from the lowest code. */
static uint8_t requantize(int32_t sum, int32_t mantissa, int32_t shift, int32_t lowest, int32_t highest) {
    const int64_t product = (int64_t)sum * mantissa;
    const int64_t code = (product + ((int64_t)1 << (shift - 1)) - 1 + ((product >> shift) & 1)) >> shift;
    return (uint8_t)((code < lowest ? lowest : code > highest ? highest : code) - lowest);
}

";

/// Returns the text, and the bytes of its constants.
pub(super) fn write(program: &Program, parts: &Parts, arena: &Arena, name: &str) -> (String, usize) {
    let mut writer = Writer { program, parts, arena, tables: Tables::default() };
    let is_sums = |&slot: &SlotId| matches!(program.slots()[slot].kind, Kind::Sums { .. });
    let function = |slot| {
        format!(
            "static int32_t sum{slot}(const uint8_t *codes, int32_t i) {{\n    (void)codes;\n{}}}\n\n",
            writer.sum(slot)
        )
    };
    let functions = String::from_iter(parts.slots(Part::Integers).filter(is_sums).map(function));
    let mut loops = String::from_iter(arena.passes.iter().map(|pass| writer.pass(pass)));
    for (start, slot) in placed(program, &parts.sums) {
        let (size, value) = (program.slots()[slot].shape.size(), writer.read(slot, "i"));
        loops += &format!("    for (int32_t i = 0; i < {size}; i++) sums[{start} + i] = {value};\n");
    }
    let room = format!(
        "static union {{\n    uint8_t codes[{}];\n    int32_t sums[{}];\n}} arena;\n\n",
        arena.bytes,
        arena.bytes / 4
    );
    let room = if arena.bytes > 0 { room.as_str() } else { "" };
    let requantize = if loops.contains("requantize(") { REQUANTIZE } else { "" };
    let Tables { text, bytes } = writer.tables;
    (
        format!(
            "{text}\n{room}{requantize}{functions}void {name}_run(const uint8_t *codes, int32_t *sums) {{\n{loops}}}\n"
        ),
        bytes,
    )
}

struct Writer<'a> {
    program: &'a Program,
    parts: &'a Parts,
    arena: &'a Arena,
    tables: Tables,
}

impl Writer<'_> {
    /// An expression for one of a slot's values, as an `int32_t`.
    fn read(&self, slot: SlotId, index: &str) -> String {
        let given = || {
            placed(self.program, &self.parts.codes).into_iter().find(|it| it.1 == slot).map_or(0, |it| it.0)
        };
        match (&self.program.slots()[slot].kind, self.arena.starts[slot]) {
            (Kind::Codes(levels), Some(start)) => {
                format!("((int32_t)arena.codes[{start} + {index}] - {})", levels.zero_point())
            }
            (Kind::Codes(levels), None) => {
                format!("((int32_t)codes[{} + {index}] - {})", given(), levels.zero_point())
            }
            (_, Some(start)) => format!("arena.sums[{} + {index}]", start / 4),
            (_, None) => format!("sum{slot}(codes, {index})"),
        }
    }

    fn pass(&mut self, slots: &[SlotId]) -> String {
        let (program, mut stores) = (self.program, String::new());
        let (shape, mut value) = (program.slots()[slots[0]].shape, format!("sum{}(codes, i)", slots[0]));
        for &slot in slots {
            let (step, start) = (&program.steps()[slot - 1], self.arena.starts[slot].unwrap_or_default());
            let Kernel::Requantize(multipliers) = &step.kernel else {
                stores += &format!("        arena.sums[{} + i] = sum;\n", start / 4);
                continue;
            };
            let (levels, channel) = (program.slots()[slot].levels(), format!("i % {}", multipliers.len()));
            let mantissa = self.tables.integers(
                &format!("mantissas{slot}"),
                multipliers.iter().map(|it| it.mantissa() as i32),
                &channel,
            );
            let shift = self.tables.integers(
                &format!("shifts{slot}"),
                multipliers.iter().map(|it| it.shift() as i32),
                &channel,
            );
            stores += &format!(
                "        arena.codes[{start} + i] = requantize(sum, {mantissa}, {shift}, {}, {});\n",
                levels.lowest, levels.highest
            );
            value = self.read(step.inputs[0], "i");
        }
        format!(
            "    for (int32_t i = 0; i < {}; i++) {{\n        const int32_t sum = {value};\n{stores}    }}\n",
            shape.size()
        )
    }

    /// Statements that return a slot's sum `i`.
    fn sum(&mut self, slot: SlotId) -> String {
        let (step, slots) = (&self.program.steps()[slot - 1], self.program.slots());
        let (from, to) = (&slots[step.inputs[0]], slots[slot].shape);
        // The tables change while operands are read, so a copy without any does the reading.
        let reader = Self { tables: Tables::default(), ..*self };
        let read = |operand: usize, index: &str| reader.read(step.inputs[operand], index);
        let (tables, channel) = (&mut self.tables, format!("i % {}", to.channels));
        let in_window = read(0, &format!("pixel + {channel}"));
        match &step.kernel {
            Kernel::ConvInt { conv, weights } => {
                convolution(tables, slot, *conv, weights, &read(0, "pixel + first + nth"))
            }
            Kernel::Relu => {
                format!("    const int32_t sum = {};\n    return sum < 0 ? 0 : sum;\n", read(0, "i"))
            }
            Kernel::ClampInt(bounds) => {
                let [low, high] = [(0, "lows"), (1, "highs")].map(|(end, name)| {
                    tables.integers(&format!("{name}{slot}"), bounds.iter().map(|it| it[end]), &channel)
                });
                format!(
                    "    const int32_t sum = {}, low = {low}, high = {high};\n    return sum > high ? high : sum < low ? low : sum;\n",
                    read(0, "i")
                )
            }
            Kernel::MaxPool(window) => {
                let body =
                    format!("const int32_t sum = {in_window};\n            if (sum > most) most = sum;");
                format!(
                    "    int32_t most = INT32_MIN;\n{}    return most;\n",
                    each_tap(*window, from.shape, to, &body)
                )
            }
            Kernel::MeanInt { window, factors } => {
                let factor = tables.integers(
                    &format!("factors{slot}"),
                    factors.iter().copied(),
                    &format!("i / {}", to.channels),
                );
                let taps = each_tap(*window, from.shape, to, &format!("total += {in_window};"));
                format!("    int32_t total = 0;\n{taps}    return total * {factor};\n")
            }
            Kernel::AddInt { factors: [a, b] } => {
                format!("    return {} * {a} + {} * {b};\n", read(0, "i"), read(1, "i"))
            }
            Kernel::MulInt => format!(
                "    return {} * {};\n",
                read(0, "i"),
                read(1, &place_in_gate(slots[step.inputs[1]].shape, to))
            ),
            Kernel::Lookup(all) => {
                let place = format!(
                    "i % {} * {} + {} + {}",
                    all.len(),
                    all[0].len(),
                    from.levels().zero_point(),
                    read(0, "i")
                );
                format!(
                    "    (void)i;\n    return {};\n",
                    tables.integers(&format!("table{slot}"), all.concat(), &place)
                )
            }
            Kernel::Concat => concat(from.shape, to, read),
            Kernel::Gather(by) => tables.gather(&format!("move{slot}"), by, to, |index| read(0, index)),
            Kernel::Resize([rows, columns]) => {
                let (row, column) = (
                    format!("i / {}", to.channels * to.width),
                    format!("i / {} % {}", to.channels, to.width),
                );
                let blends =
                    blend(tables, slot, "y", rows, &row) + &blend(tables, slot, "x", columns, &column);
                let at = |y: &str, x: &str| {
                    read(0, &format!("({y} * {} + {x}) * {} + {channel}", from.shape.width, to.channels))
                };
                let [upper, lower] = ["y0", "y1"]
                    .map(|y| format!("({} * ({} - x2) + {} * x2)", at(y, "x0"), Blend::ONE, at(y, "x1")));
                format!("{blends}    return {upper} * ({} - y2)\n        + {lower} * y2;\n", Blend::ONE)
            }
            Kernel::ConvFloat { .. }
            | Kernel::ClampFloat(_)
            | Kernel::AddFloat
            | Kernel::MulFloat
            | Kernel::MeanFloat { .. }
            | Kernel::ActivationFloat { .. }
            | Kernel::Foreign(_)
            | Kernel::Quantize
            | Kernel::Requantize(_)
            | Kernel::Dequantize => unreachable!("it gives no sums"),
        }
    }
}

/// Declares a blend's two sources, and the share of the second, as the axis with 0, 1 and 2.
fn blend(tables: &mut Tables, slot: SlotId, axis: &str, blends: &[Blend], index: &str) -> String {
    let figure =
        |it: &Blend, nth: usize| it.sources.get(nth).map_or(it.integer_shares()[1], |&source| source as i32);
    let declaration = |nth: usize| {
        let figures = blends.iter().map(|it| figure(it, nth));
        format!(
            "    const int32_t {axis}{nth} = {};\n",
            tables.integers(&format!("blend{slot}_{axis}{nth}"), figures, index)
        )
    };
    (0..3).map(declaration).collect()
}

/// `value` reads channel `first + nth` of a tap's `pixel`.
fn convolution(
    tables: &mut Tables,
    slot: SlotId,
    conv: Conv,
    weights: &IntegerWeights,
    value: &str,
) -> String {
    let (taps, inputs, outputs) =
        (conv.window.taps(), conv.input.channels / conv.groups, conv.output.channels);
    // The innermost loop runs over channels, as the input does.
    let by_tap = |row: &[i8]| Vec::from_iter((0..row.len()).map(|at| row[at % inputs * taps + at / inputs]));
    let codes = Vec::from_iter(weights.codes.chunks(conv.fan_in()).flat_map(by_tap));
    let bits =
        (2..8).find(|bits| codes.iter().all(|&code| matches!(code >> (bits - 1), -1 | 0))).unwrap_or(8);
    let (name, start) =
        (format!("weights{slot}"), format!("(uint32_t)((channel * {taps} + tap) * {inputs} + nth)"));
    let weight = if bits == 8 {
        tables.add("int8_t", 1, &name, codes);
        format!("const int32_t weight = {name}[{start}];")
    } else {
        tables.add("uint8_t", 1, &name, packed(&codes, bits));
        format!(
            "const uint32_t bit = {start} * {bits};
                const uint32_t pair = {name}[bit >> 3] | (uint32_t){name}[(bit >> 3) + 1] << 8;
                const int32_t weight = (int32_t)((pair >> (bit & 7)) & {}) - {};",
            (1 << bits) - 1,
            1 << (bits - 1)
        )
    };
    let body = format!(
        "for (int32_t nth = 0; nth < {inputs}; nth++) {{\n                {weight}\n                sum += {value} * weight;\n            }}"
    );
    format!(
        "    const int32_t channel = i % {outputs}, first = channel / {} * {inputs};\n    int32_t sum = {};\n{}    return sum;\n",
        outputs / conv.groups,
        tables.integers(&format!("bias{slot}"), weights.bias.iter().copied(), "channel"),
        each_tap(conv.window, conv.input, conv.output, &body)
    )
}

/// Each code counts from the least that its width holds, and the lowest bits come first. Bytes are read in pairs, so one
/// more follows.
fn packed(codes: &[i8], bits: usize) -> Vec<u8> {
    let mut bytes = vec![0; (codes.len() * bits).div_ceil(8) + 1];
    for (nth, &code) in codes.iter().enumerate() {
        let (bit, field) = (nth * bits, (i16::from(code) + (1 << (bits - 1))) as u16);
        let [low, high] = (field << (bit % 8)).to_le_bytes();
        (bytes[bit / 8], bytes[bit / 8 + 1]) = (bytes[bit / 8] | low, bytes[bit / 8 + 1] | high);
    }
    bytes
}
