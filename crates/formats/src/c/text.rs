//! Pieces of C. No text from a model or a file's name can become code here.

use std::fmt::Display;

use clipscope_model::{Rearrangement, Shape, Window};

/// A name of letters, digits and underscores that starts with a letter.
pub(super) fn identifier(text: &str) -> String {
    let name = text.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    if name.starts_with(|letter: char| letter.is_ascii_alphabetic()) { name } else { format!("model{name}") }
}

/// One line of comment. What could end it, join the next line to it or make a trigraph is replaced.
pub(super) fn comment(text: &str) -> String {
    let is_unsafe = |letter: char| !matches!(letter, ' '..='~') || "*?\\".contains(letter);
    format!("/* {} */\n", text.replace('×', "x").replace(is_unsafe, "_"))
}

pub(super) fn float(value: f32) -> String {
    format!("{:e}f", value.clamp(f32::MIN, f32::MAX))
}

/// The definition of a constant array.
pub(super) fn array(kind: &str, name: &str, values: impl IntoIterator<Item = impl Display>) -> String {
    let values = Vec::from_iter(values.into_iter().map(|value| value.to_string()));
    let lines = String::from_iter(values.chunks(20).map(|line| format!("    {},\n", line.join(", "))));
    format!("static const {kind} {name}[{}] = {{\n{lines}}};\n", values.len())
}

/// The constants that some code reads.
#[derive(Default)]
pub(super) struct Tables {
    pub(super) text: String,
    pub(super) bytes: usize,
}

impl Tables {
    pub(super) fn add(&mut self, kind: &str, size: usize, name: &str, values: Vec<impl Display>) {
        self.bytes += size * values.len();
        self.text += &array(kind, name, values);
    }

    /// An expression for the value at `index`. The table has the narrowest type that suits, and equal values need none.
    pub(super) fn integers(
        &mut self,
        name: &str,
        values: impl IntoIterator<Item = i32>,
        index: &str,
    ) -> String {
        let values = Vec::from_iter(values);
        // C has no literal for the least int32_t.
        let literal = |&value: &i32| if value == i32::MIN { "INT32_MIN".into() } else { value.to_string() };
        if values.iter().all(|&value| value == values[0]) {
            return format!("(int32_t)({})", literal(&values[0]));
        }
        let fit = |bits: &usize| values.iter().all(|&value| matches!(value >> (bits - 1), -1 | 0));
        let bits = [8, 16].into_iter().find(fit).unwrap_or(32);
        self.add(&format!("int{bits}_t"), bits / 8, name, values.iter().map(literal).collect());
        format!("(int32_t){name}[{index}]")
    }

    /// As [`Tables::integers`], for floats.
    pub(super) fn floats(
        &mut self,
        name: &str,
        values: impl IntoIterator<Item = f32>,
        index: &str,
    ) -> String {
        let values = Vec::from_iter(values.into_iter().map(float));
        if values.iter().all(|value| *value == values[0]) {
            return format!("({})", values[0]);
        }
        self.add("float", 4, name, values);
        format!("{name}[{index}]")
    }

    /// Statements that return the value which a move puts at `i`. `read` gives an operand's value at an index.
    pub(super) fn gather(
        &mut self,
        name: &str,
        by: &Rearrangement,
        to: Shape,
        read: impl Fn(&str) -> String,
    ) -> String {
        let (all, channels) = (by.sources(), to.channels);
        let is_zero = |source: u32| source == Rearrangement::ZERO;
        if all.iter().enumerate().all(|(nth, &source)| !is_zero(source) && source == all[0] + nth as u32) {
            return format!("    return {};\n", read(&format!("i + {}", all[0])));
        }
        // Most moves shift whole pixels and whole channels, and two short tables then stand for one long one.
        let anchor = all.iter().position(|&source| !is_zero(source)).unwrap_or(0);
        let (row, column) = (
            &all[anchor - anchor % channels..][..channels],
            all[anchor % channels..].iter().step_by(channels),
        );
        let least = row.iter().copied().min().unwrap_or(0);
        let signed = |source: u32, less: u32| if is_zero(source) { -1 } else { source as i32 - less as i32 };
        let by_channel = Vec::from_iter(row.iter().map(|&source| signed(source, least)));
        let by_pixel = Vec::from_iter(column.map(|&source| signed(source, all[anchor] - least)));
        let is_separable = all.iter().enumerate().all(|(nth, &source)| {
            let (pixel, channel) = (by_pixel[nth / channels], by_channel[nth % channels]);
            signed(source, 0) == if pixel.min(channel) < 0 { -1 } else { pixel + channel }
        });
        let (pixel, channel) = match is_separable {
            true => (
                self.integers(&format!("{name}_pixels"), by_pixel, &format!("i / {channels}")),
                self.integers(&format!("{name}_channels"), by_channel, &format!("i % {channels}")),
            ),
            false => (
                self.integers(&format!("{name}_places"), all.iter().map(|&it| signed(it, 0)), "i"),
                "0".into(),
            ),
        };
        format!(
            "    const int32_t pixel = {pixel}, channel = {channel};\n    (void)i;\n    return pixel < 0 || channel < 0 ? 0 : {};\n",
            read("pixel + channel")
        )
    }
}

/// Statements that run `body` for each tap of the window of value `i` that lies inside the input. The body sees the
/// `tap`, and where its `pixel` starts in the input.
pub(super) fn each_tap(window: Window, from: Shape, to: Shape, body: &str) -> String {
    let (Window { kernel, stride, dilation, pad_before, .. }, Shape { channels, height, width }) =
        (window, from);
    format!(
        "    const int32_t top = i / {} * {} - {}, left = i / {} % {} * {} - {};
    for (int32_t down = 0, tap = 0; down < {}; down++) {{
        for (int32_t across = 0; across < {}; across++, tap++) {{
            const int32_t y = top + down * {}, x = left + across * {};
            if (y < 0 || y >= {height} || x < 0 || x >= {width}) continue;
            const int32_t pixel = (y * {width} + x) * {channels};
            {body}
            (void)tap;
        }}
    }}
",
        to.channels * to.width,
        stride[0],
        pad_before[0],
        to.channels,
        to.width,
        stride[1],
        pad_before[1],
        kernel[0],
        kernel[1],
        dilation[0],
        dilation[1],
    )
}

/// Statements that return value `i` of two operands' joined channels.
pub(super) fn concat(first: Shape, to: Shape, read: impl Fn(usize, &str) -> String) -> String {
    let (left, all) = (first.channels, to.channels);
    let places = [format!("pixel * {left} + channel"), format!("pixel * {} + channel - {left}", all - left)];
    format!(
        "    const int32_t pixel = i / {all}, channel = i % {all};\n    return channel < {left} ? {} : {};\n",
        read(0, &places[0]),
        read(1, &places[1])
    )
}

/// Where a product's second operand has its value for `i`. A gate of one pixel serves all.
pub(super) fn place_in_gate(gate: Shape, to: Shape) -> String {
    if gate.size() == to.size() { "i".into() } else { format!("i % {}", to.channels) }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_name_cannot_leave_its_comment() {
        assert_eq!(super::comment("a */ evil(); /* ??/\\\né"), "/* a _/ evil(); /_ __/___ */\n");
        assert_eq!(["my-net.v2", "3x3", "_"].map(super::identifier), ["my_net_v2", "model3x3", "model_"]);
    }
}
