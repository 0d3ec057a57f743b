//! The shape that each operation gives, or why its input does not fit.

use crate::{Conv, ModelError, Shape, Window, shape::MOST_VALUES};

/// The most taps that a pool reads in one channel.
const MOST_POOL_TAPS: u64 = MOST_VALUES as u64;

pub(super) fn conv_geometry(
    name: &str,
    input: Shape,
    weights: &[usize],
    window: Window,
    groups: usize,
) -> Result<Conv, ModelError> {
    let (outputs, inputs) = match *weights {
        [outputs, inputs, height, width]
            if [height, width] == window.kernel && outputs > 0 && outputs.is_multiple_of(groups) =>
        {
            (outputs, inputs.saturating_mul(groups))
        }
        _ => {
            let expected = format!("weights for a {:?} kernel in {groups} groups", window.kernel);
            return Err(ModelError::mismatch(name, expected, format!("{weights:?}")));
        }
    };
    if inputs != input.channels {
        return Err(ModelError::mismatch(name, format!("{inputs}-channel input"), input));
    }
    Ok(Conv { input, output: windowed_shape(name, input, window, outputs)?, window, groups })
}

pub(super) fn linear_geometry(name: &str, input: Shape, weights: &[usize]) -> Result<Conv, ModelError> {
    match *weights {
        [outputs, inputs] if outputs > 0 && inputs == input.size() => {
            let window = Window::new([input.height, input.width]);
            Ok(Conv { input, output: windowed_shape(name, input, window, outputs)?, window, groups: 1 })
        }
        [outputs, inputs] if outputs > 0 => {
            Err(ModelError::mismatch(name, format!("{inputs} inputs"), format!("{} ({input})", input.size())))
        }
        _ => Err(ModelError::mismatch(name, "a matrix of weights", format!("{weights:?}"))),
    }
}

pub(super) fn joined_shape(
    name: &str,
    operands: impl Iterator<Item = Shape>,
    first: Shape,
) -> Result<Shape, ModelError> {
    let mut joined = Shape { channels: 0, ..first };
    for operand in operands {
        joined.channels += operand.channels;
        if (operand.height, operand.width) != (first.height, first.width) || !joined.is_within_limits() {
            return Err(ModelError::mismatch(name, format!("operands that can join {first}"), operand));
        }
    }
    Ok(joined)
}

pub(super) fn pooled_shape(name: &str, input: Shape, window: Window) -> Result<Shape, ModelError> {
    let output = windowed_shape(name, input, window, input.channels)?;
    let reaches_input = |axis: usize, len: usize, places: usize| {
        let span = window.pad_before[axis]..window.pad_before[axis] + len;
        (0..places).all(|place| window.taps_within(axis, place, span.clone()) > 0)
    };
    if !(reaches_input(0, input.height, output.height) && reaches_input(1, input.width, output.width)) {
        return Err(ModelError::mismatch(name, "a pixel in every window", "one of nothing but padding"));
    }
    // 255 in each tap must fit an i32.
    if window.taps() > 1 << 23 || window.taps() as u64 * output.pixels() as u64 > MOST_POOL_TAPS {
        return Err(ModelError::mismatch(
            name,
            "a smaller window",
            format!("{:?} on {input}", window.kernel),
        ));
    }
    Ok(output)
}

fn windowed_shape(name: &str, input: Shape, window: Window, channels: usize) -> Result<Shape, ModelError> {
    window.output(input, channels).ok_or_else(|| {
        let [height, width] = window.kernel;
        ModelError::mismatch(
            name,
            format!("room for a {height}×{width} window, in at most {MOST_VALUES} values"),
            input,
        )
    })
}
