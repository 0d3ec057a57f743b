//! The window of a convolution or a pool, from its attributes.

use clipscope_model::{Shape, Window};

use super::{constants::sizes, value::Live};
use crate::onnx::proto::Node;

/// A 1-D window works on one row.
pub(super) fn window(node: &Node, kernel: &[usize], input: Shape) -> Result<Window, String> {
    let rank = kernel.len();
    let pair = |values: &[usize], absent: usize| match *values {
        [width] if rank == 1 => Ok([absent, width]),
        [height, width] if rank == 2 => Ok([height, width]),
        _ => Err(format!("has {values:?} for a window of {rank} axes, where 1 or 2 are supported")),
    };
    let attribute = |name: &str| node.ints(name).map_or(Ok([1; 2]), |ints| pair(&sizes(ints)?, 1));
    let mut window = Window {
        stride: attribute("strides")?,
        dilation: attribute("dilations")?,
        ..Window::new(pair(kernel, 1)?)
    };
    if window.stride.contains(&0) || (0..2).any(|axis| window.reach(axis) > 1 << 28) {
        return Err("has a stride of 0, or a huge window".into());
    }
    match (node.text("auto_pad").unwrap_or("NOTSET"), node.ints("pads")) {
        ("NOTSET", Some(pads)) => {
            let (before, after) = pads.split_at(pads.len() / 2);
            (window.pad_before, window.pad_after) = (pair(&sizes(before)?, 0)?, pair(&sizes(after)?, 0)?);
        }
        ("NOTSET" | "VALID", _) => {}
        (same @ ("SAME_UPPER" | "SAME_LOWER"), _) => {
            for (axis, len) in [input.height, input.width].into_iter().enumerate() {
                let total = ((len.div_ceil(window.stride[axis]) - 1) * window.stride[axis]
                    + window.reach(axis))
                .saturating_sub(len);
                window.pad_before[axis] = if same == "SAME_UPPER" { total / 2 } else { total.div_ceil(2) };
                window.pad_after[axis] = total - window.pad_before[axis];
            }
        }
        (other, _) => return Err(format!("has the unknown auto_pad {other}")),
    }
    Ok(window)
}

/// Pads for one more window where pixels are left over, unless it would start past the input.
pub(super) fn with_ceil_mode(mut window: Window, input: Shape) -> Window {
    for (axis, len) in [input.height, input.width].into_iter().enumerate() {
        let (end, stride) = (window.pad_before[axis] + len, window.stride[axis]);
        let last_start =
            (end + window.pad_after[axis]).saturating_sub(window.reach(axis)).next_multiple_of(stride);
        let last_start = if last_start >= end { last_start - stride } else { last_start };
        window.pad_after[axis] = (last_start + window.reach(axis)).saturating_sub(end);
    }
    window
}

pub(super) fn output(window: Window, input: Shape, channels: usize) -> Result<Shape, String> {
    window.output(input, channels).ok_or_else(|| {
        format!(
            "has a {:?} window that does not fit {input} values. Check the size of the images",
            window.kernel
        )
    })
}

/// The last axis becomes the columns, and any others the rows.
pub(super) fn with_pixels(channels: usize, axes: &[usize]) -> Shape {
    let (&width, rows) = axes.split_last().unwrap_or((&1, &[]));
    Shape::new(channels, rows.iter().product(), width)
}

pub(super) fn planes(x: &Live) -> Result<Shape, String> {
    match x.sides[..] {
        [batch, channels, ref pixels @ ..] if matches!(pixels.len(), 1 | 2) => {
            Ok(with_pixels(batch * channels, pixels))
        }
        _ => Err(format!("works on shape {:?}, where only rows and images are supported", x.sides)),
    }
}

/// The sides of a window's result, with the rank of its operand.
pub(super) fn like(x: &Live, channels: usize, result: Shape) -> Vec<usize> {
    [&[x.sides[0], channels], &[result.height, result.width][4 - x.sides.len()..]].concat()
}
