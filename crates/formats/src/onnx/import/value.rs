//! What a name in an ONNX graph stands for while it is read.

use std::{ops::Range, rc::Rc, sync::Arc};

use clipscope_model::{Move, MoveKind, NodeId, Shape, Span, onnx::ChannelMap};

use crate::{Finish, limits};

#[derive(Clone)]
pub(super) enum Value {
    Constant(Constant),
    Live(Live),
}

/// A value that is known without an image. Every integer that a shape needs is exact as an f64.
#[derive(Clone)]
pub(super) struct Constant {
    pub(super) sides: Vec<usize>,
    pub(super) values: Rc<Vec<f64>>,
    pub(super) is_integer: bool,
}

/// A value that is computed from one image. Moves are put off until an operator needs them, because most cancel: a
/// channels-last model transposes before and after each convolution.
#[derive(Clone)]
pub(super) struct Live {
    pub(super) node: NodeId,
    /// The shape of the node's result, before the moves.
    pub(super) shape: Shape,
    pub(super) moves: Vec<Move>,
    /// After the moves, each value's place in the node's planes. `None` if there are no moves.
    pub(super) places: Option<Rc<Vec<u32>>>,
    /// The value's sides, as the ONNX graph sees them.
    pub(super) sides: Vec<usize>,
    pub(super) finish: Option<Finish>,
    /// Integers are held as floats too.
    pub(super) is_integer: bool,
    /// The operand of the node in hand that it was made from by moves alone.
    pub(super) name: Option<Arc<str>>,
}

impl Constant {
    pub(super) fn new(sides: Vec<usize>, values: Vec<f64>, is_integer: bool) -> Self {
        Self { sides, values: values.into(), is_integer }
    }

    pub(super) fn scalar(value: f64) -> Self {
        Self::new(Vec::new(), vec![value], false)
    }

    pub(super) fn ints(&self) -> Vec<i64> {
        self.values.iter().map(|&value| value as i64).collect()
    }

    pub(super) fn map(&self, change: impl Fn(f64) -> f64) -> Self {
        Self::new(
            self.sides.clone(),
            self.values.iter().map(|&value| change(value)).collect(),
            self.is_integer,
        )
    }

    pub(super) fn moved(&self, kind: MoveKind) -> Result<Self, String> {
        let step = Move { sides: self.sides.clone(), kind };
        let (sides, values) =
            step.output().zip(step.apply(&self.values, 0.0)).ok_or_else(|| unsuited(&step))?;
        Ok(Self::new(sides, values, self.is_integer))
    }

    pub(super) fn broadcast(&self, sides: &[usize]) -> Result<Self, String> {
        match (Self { sides: widened(&self.sides, sides.len()), ..self.clone() }) {
            same if same.sides == sides => Ok(same),
            other => other.moved(MoveKind::Broadcast(sides.to_vec())),
        }
    }
}

impl Live {
    pub(super) fn new(node: NodeId, shape: Shape, sides: Vec<usize>) -> Self {
        Self {
            node,
            shape,
            moves: Vec::new(),
            places: None,
            sides,
            finish: None,
            is_integer: false,
            name: None,
        }
    }

    /// The same value, which this node holds with no moves left to make.
    pub(super) fn held_by(&self, node: NodeId, shape: Shape) -> Self {
        Self { node, shape, moves: Vec::new(), places: None, ..self.clone() }
    }

    /// Each value's place among those that its node stores, or `u32::MAX` for padding.
    pub(super) fn stored_places(&self) -> Vec<u32> {
        let (pixels, channels) = (self.shape.pixels(), self.shape.channels);
        let stored = |place: usize| {
            if place < self.shape.size() {
                (place % pixels * channels + place / pixels) as u32
            } else {
                u32::MAX
            }
        };
        (0..self.len()).map(|index| stored(self.place(index))).collect()
    }

    /// Where the channels of a permutation's node lie in it.
    pub(super) fn channel_map(&self) -> ChannelMap {
        let pixels = self.shape.pixels();
        let mut channels: Vec<u32> =
            (0..self.len()).map(|index| (self.place(index) / pixels) as u32).collect();
        let mut sides = self.sides.clone();
        for axis in (0..sides.len()).rev() {
            let stride: usize = sides[axis + 1..].iter().product();
            let blocks = || channels.chunks(stride * sides[axis]);
            if blocks().all(|block| block[stride..] == block[..block.len() - stride]) {
                channels = blocks().flat_map(|block| &block[..stride]).copied().collect();
                sides[axis] = 1;
            }
        }
        ChannelMap { sides, channels }
    }

    pub(super) fn len(&self) -> usize {
        self.sides.iter().product()
    }

    /// Whether it holds each of its node's values once.
    pub(super) fn is_permutation(&self) -> bool {
        self.moves.iter().all(|step| matches!(step.kind, MoveKind::Transpose(_)))
    }

    pub(super) fn place(&self, index: usize) -> usize {
        self.places.as_ref().map_or(index, |places| places[index] as usize)
    }

    pub(super) fn moved(mut self, kind: MoveKind) -> Result<Self, String> {
        let step = Move { sides: self.sides.clone(), kind };
        let places = self.places.take().unwrap_or_else(|| Rc::new((0..self.shape.size() as u32).collect()));
        let (sides, places) =
            step.output().zip(step.apply(&places, u32::MAX)).ok_or_else(|| unsuited(&step))?;
        if places.iter().copied().eq(0..self.shape.size() as u32) {
            return Ok(Self { moves: Vec::new(), sides, ..self });
        }
        self.moves.push(step);
        Ok(Self { places: Some(places.into()), sides, ..self })
    }

    /// These of its values, in row-major order, with new sides.
    pub(super) fn part(&self, range: Range<usize>, sides: &[usize]) -> Result<Self, String> {
        let (whole, span) = (
            Self { sides: vec![self.len()], ..self.clone() },
            Span { start: range.start, step: 1, count: range.len() },
        );
        let part =
            if range.len() == self.len() { whole } else { whole.moved(MoveKind::Slice(vec![span]))? };
        Ok(Self { sides: sides.to_vec(), ..part })
    }

    pub(super) fn transposed(self, axes: Vec<usize>) -> Result<Self, String> {
        self.moved(MoveKind::Transpose(axes))
    }

    pub(super) fn broadcast(self, sides: &[usize]) -> Result<Self, String> {
        match (Self { sides: widened(&self.sides, sides.len()), ..self }) {
            same if same.sides == sides => Ok(same),
            other => other.moved(MoveKind::Broadcast(sides.to_vec())),
        }
    }

    /// This value with the transposes of `other` undone, so that it is in the order of that one's node. `other` must be
    /// a permutation of the same length.
    pub(super) fn aligned_with(self, other: &Self) -> Result<Self, String> {
        other.moves.iter().rev().try_fold(self, |live, step| {
            let (MoveKind::Transpose(axes), Some(sides)) = (&step.kind, step.output()) else {
                return Err(unsuited(step));
            };
            Self { sides, ..live }.transposed(inverse(axes))
        })
    }
}

impl Value {
    pub(super) fn sides(&self) -> &[usize] {
        match self {
            Self::Constant(constant) => &constant.sides,
            Self::Live(live) => &live.sides,
        }
    }

    pub(super) fn len(&self) -> usize {
        self.sides().iter().product()
    }

    pub(super) fn is_integer(&self) -> bool {
        match self {
            Self::Constant(constant) => constant.is_integer,
            Self::Live(live) => live.is_integer,
        }
    }

    pub(super) fn live(&self) -> Option<&Live> {
        if let Self::Live(live) = self { Some(live) } else { None }
    }

    pub(super) fn constant(&self) -> Option<&Constant> {
        if let Self::Constant(constant) = self { Some(constant) } else { None }
    }

    pub(super) fn reshaped(self, sides: Vec<usize>) -> Result<Self, String> {
        if limits::count(&sides) != Some(self.len()) || sides.len() > limits::AXES {
            return Err(format!("cannot give {:?} values the shape {sides:?}", self.sides()));
        }
        Ok(match self {
            Self::Constant(constant) => Self::Constant(Constant { sides, ..constant }),
            Self::Live(live) => Self::Live(Live { sides, ..live }),
        })
    }

    pub(super) fn moved(self, kind: MoveKind) -> Result<Self, String> {
        match self {
            Self::Constant(constant) => constant.moved(kind).map(Self::Constant),
            Self::Live(live) => live.moved(kind).map(Self::Live),
        }
    }
}

fn unsuited(step: &Move) -> String {
    format!("does not suit an operand of shape {:?}, or gives an empty or huge result", step.sides)
}

/// The sides, with sides of 1 put in front to reach this rank.
fn widened(sides: &[usize], rank: usize) -> Vec<usize> {
    [&vec![1; rank.saturating_sub(sides.len())], sides].concat()
}

/// The sides that NumPy's broadcasting gives.
pub(super) fn common_sides(first: &[usize], second: &[usize]) -> Result<Vec<usize>, String> {
    let pairs = widened(first, second.len()).into_iter().zip(widened(second, first.len()));
    let sides = pairs
        .map(|(a, b)| if a == 1 { Some(b) } else { (b == 1 || a == b).then_some(a) })
        .collect::<Option<Vec<_>>>();
    sides
        .filter(|sides| sides.len() <= limits::AXES)
        .ok_or_else(|| format!("cannot combine shapes {first:?} and {second:?}"))
}

pub(super) fn inverse(permutation: &[usize]) -> Vec<usize> {
    let mut axes: Vec<usize> = (0..permutation.len()).collect();
    axes.sort_by_key(|&axis| permutation[axis]);
    axes
}

/// The index of an axis. A negative `axis` counts from the end.
pub(super) fn axis_of(axis: i64, rank: usize) -> Result<usize, String> {
    let index = if axis < 0 { axis + rank as i64 } else { axis };
    usize::try_from(index)
        .ok()
        .filter(|&index| index < rank)
        .ok_or_else(|| format!("names axis {axis} of only {rank}"))
}

/// The shape that keeps the last two axes as rows and columns, once the batch is set aside.
pub(super) fn natural_shape(sides: &[usize]) -> Shape {
    match *sides.strip_prefix(&[1]).unwrap_or(sides) {
        [] => Shape::new(1, 1, 1),
        [channels] => Shape::new(channels, 1, 1),
        [channels, width] => Shape::new(channels, 1, width),
        [ref channels @ .., height, width] => Shape::new(channels.iter().product(), height, width),
    }
}
