//! Rows of a convolution's input with their padding, as its instruction reads them.
//!
//! Rows count on from one sample into the next, padded ones too.

use std::ops::Range;

use crate::Conv;

/// The padded row at which an output row's windows start.
#[inline(always)]
pub(super) fn top_of(conv: Conv, row: usize) -> usize {
    let height = conv.output.height;
    row / height * conv.window.padded(conv.input).height + row % height * conv.window.stride[0]
}

/// The padded rows that some output rows read.
#[inline(always)]
pub(super) fn rows_read(conv: Conv, rows: &Range<usize>) -> Range<usize> {
    top_of(conv, rows.start)..top_of(conv, rows.end - 1) + conv.window.reach(0)
}

/// Fills `to` with a padded row, and with more padding if it is longer.
#[inline(always)]
pub(super) fn pad_row<X: Copy, T: Copy>(
    conv: Conv,
    (input, zero): (&[X], X),
    row: usize,
    to: &mut [T],
    convert: impl Fn(X) -> T,
) {
    let (from, [top, left]) = (conv.input, conv.window.pad_before);
    let (height, len) = (conv.window.padded(from).height, from.width * from.channels);
    let y = (row % height).wrapping_sub(top);
    if y >= from.height {
        return to.fill(convert(zero));
    }
    let (before, rest) = to.split_at_mut(left * from.channels);
    let (own, after) = rest.split_at_mut(len);
    before.fill(convert(zero));
    own.iter_mut()
        .zip(&input[(row / height * from.height + y) * len..])
        .for_each(|(to, &x)| *to = convert(x));
    after.fill(convert(zero));
}
