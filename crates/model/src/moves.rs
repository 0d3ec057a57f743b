//! Transposing, slicing, padding and broadcasting: all that moves values and changes none.

use std::{ops::Range, sync::Arc};

use crate::{Shape, volume};

/// One move of a row-major array. It first takes the values as having `sides`, so reshaping needs no move.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Move {
    pub sides: Vec<usize>,
    pub kind: MoveKind,
}

/// Each list has an entry for every axis.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MoveKind {
    /// The axis that each new axis was.
    Transpose(Vec<usize>),
    Slice(Vec<Span>),
    /// The amounts before and after.
    Pad {
        amounts: Vec<[usize; 2]>,
        fill: Fill,
    },
    /// The new sides. Only sides of 1 may change.
    Broadcast(Vec<usize>),
}

/// `count` positions from `start`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Span {
    pub start: usize,
    pub step: i64,
    pub count: usize,
}

/// What padding holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    Zeros,
    Reflect,
    Edge,
    Wrap,
}

impl Span {
    pub fn whole(side: usize) -> Self {
        Self { start: 0, step: 1, count: side }
    }

    /// The position of its `nth` value, which may lie outside the array.
    pub fn position(self, nth: usize) -> i64 {
        (self.start as i64).saturating_add(self.step.saturating_mul(nth as i64))
    }
}

impl Move {
    /// The result's sides, or `None` if the move does not suit its own, or the result is empty or too large.
    pub fn output(&self) -> Option<Vec<usize>> {
        let sides = self.sides.iter().copied();
        let (entries, output): (usize, Option<Vec<usize>>) = match &self.kind {
            MoveKind::Transpose(axes) => {
                let is_permutation = (0..axes.len()).all(|axis| axes.contains(&axis));
                (
                    axes.len(),
                    axes.iter()
                        .map(|&axis| self.sides.get(axis).copied().filter(|_| is_permutation))
                        .collect(),
                )
            }
            MoveKind::Slice(spans) => {
                let fits = |side: usize, span: &Span| {
                    span.start < side
                        && (0..side as i64).contains(&span.position(span.count.saturating_sub(1)))
                };
                (
                    spans.len(),
                    sides.zip(spans).map(|(side, span)| fits(side, span).then_some(span.count)).collect(),
                )
            }
            MoveKind::Pad { amounts, .. } => (
                amounts.len(),
                sides
                    .zip(amounts)
                    .map(|(side, [before, after])| side.checked_add(*before)?.checked_add(*after))
                    .collect(),
            ),
            MoveKind::Broadcast(new) => (
                new.len(),
                sides.zip(new).map(|(side, &new)| (side == new || side == 1).then_some(new)).collect(),
            ),
        };
        output.filter(|output| {
            entries == self.sides.len() && !self.sides.contains(&0) && volume(output).is_some()
        })
    }

    /// The moved values, with `zero` for zero padding. `None` if the move does not suit them.
    pub fn apply<T: Copy>(&self, values: &[T], zero: T) -> Option<Vec<T>> {
        let output = self.output()?;
        self.sides
            .iter()
            .try_fold(1usize, |len, &side| len.checked_mul(side))
            .filter(|&len| len == values.len())?;
        // An offset past the values stands for padding, and stays past them whatever is added.
        let offsets: Vec<Vec<usize>> = (0..output.len())
            .map(|axis| {
                (0..output[axis]).map(|place| self.offset(axis, place).unwrap_or(usize::MAX)).collect()
            })
            .collect();
        let mut moved = Vec::with_capacity(output.iter().product());
        collect(&offsets, 0, &mut |offset| moved.push(values.get(offset).copied().unwrap_or(zero)));
        Some(moved)
    }

    /// What a place along an axis of the result adds to the position of its value.
    fn offset(&self, axis: usize, place: usize) -> Option<usize> {
        let (axis, position) = match &self.kind {
            MoveKind::Transpose(axes) => (axes[axis], place),
            MoveKind::Slice(spans) => (axis, spans[axis].position(place) as usize),
            MoveKind::Broadcast(_) => (axis, place % self.sides[axis]),
            MoveKind::Pad { amounts, fill } => {
                let (at, last) = (place as i64 - amounts[axis][0] as i64, self.sides[axis] as i64 - 1);
                let position = match fill {
                    Fill::Zeros => (0..=last).contains(&at).then_some(at)?,
                    Fill::Edge => at.clamp(0, last),
                    Fill::Wrap => at.rem_euclid(last + 1),
                    Fill::Reflect => last - (at.rem_euclid((2 * last).max(1)) - last).abs(),
                };
                (axis, position as usize)
            }
        };
        Some(position * self.sides[axis + 1..].iter().product::<usize>())
    }
}

fn collect(offsets: &[Vec<usize>], base: usize, take: &mut impl FnMut(usize)) {
    match offsets {
        [] => take(base),
        [last] => last.iter().for_each(|&offset| take(base.saturating_add(offset))),
        [first, rest @ ..] => {
            first.iter().for_each(|&offset| collect(rest, base.saturating_add(offset), take))
        }
    }
}

/// The place in a sample that each value of a result comes from. Both have channels innermost.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Rearrangement(Arc<[u32]>);

impl Rearrangement {
    /// The source of a value that is zero padding.
    pub const ZERO: u32 = u32::MAX;

    /// The moves take the values in PyTorch's order.
    pub(crate) fn new(input: Shape, moves: &[Move], output: Shape) -> Option<Self> {
        let places = (0..input.channels).flat_map(|channel| (channel..input.size()).step_by(input.channels));
        let places: Vec<u32> = places.map(|place| place as u32).collect();
        let planes = moves.iter().try_fold(places, |places, next| next.apply(&places, Self::ZERO))?;
        volume(&output.sides()).filter(|&len| len == planes.len())?;
        Some(Self(output.interleave(&planes).into()))
    }

    pub(crate) fn of_range(places: Range<usize>) -> Self {
        Self(places.map(|place| place as u32).collect())
    }

    /// For each value of the result, this has its place in the input sample, or [`Self::ZERO`].
    pub fn sources(&self) -> &[u32] {
        &self.0
    }
}
