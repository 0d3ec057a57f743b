//! Transposes, slices, pads and broadcasts, as one gather.

use super::{IntegerForm, IntegerKernel, OnCodes, OnSums, Operator, Scaling, Shapes};
use crate::{
    Kernel, Move, MoveKind, NodePlan, Rearrangement, Shape,
    error::Mismatch,
    onnx::{Attribute, OnnxNode, OnnxWriter, Rank},
};

#[derive(Debug)]
pub(crate) struct Rearrange {
    moves: Vec<Move>,
    output: Shape,
    places: Rearrangement,
    /// The input channel of each output channel that is not all zeros. It is absent if one of them mixes several.
    channel_origins: Option<Vec<Option<usize>>>,
}

impl Rearrange {
    pub(crate) fn new(input: Shape, moves: &[Move], output: Shape) -> Result<Self, Mismatch> {
        let places = Rearrangement::new(input, moves, output)
            .ok_or_else(|| Mismatch::new(format!("values that can become {output}"), input))?;
        let origin = |channel: usize| {
            let sources = places.sources()[channel..].iter().step_by(output.channels);
            let mut channels = sources
                .filter(|&&source| source != Rearrangement::ZERO)
                .map(|&source| source as usize % input.channels);
            let first = channels.next();
            channels.all(|channel| Some(channel) == first).then_some(first)
        };
        let channel_origins = (0..output.channels).map(origin).collect();
        Ok(Self { moves: moves.to_vec(), output, places, channel_origins })
    }
}

impl Operator for Rearrange {
    fn label(&self) -> String {
        "Rearrange".into()
    }

    fn shape(&self, _: &[Shape]) -> Result<Shape, Mismatch> {
        Ok(self.output)
    }

    fn float(&self, _: Shapes) -> Kernel {
        Kernel::Gather(self.places.clone())
    }

    /// Sums have a scale for each channel, so they can move only as long as no channel mixes several.
    fn integer(&self) -> Option<IntegerForm<'_>> {
        Some(if self.channel_origins.is_some() {
            IntegerForm::OnSums(self)
        } else {
            IntegerForm::OnCodes(self)
        })
    }

    fn scaling(&self) -> Scaling<'_> {
        self.channel_origins.as_deref().map_or(Scaling::Fixed, Scaling::Moved)
    }

    fn is_non_negative(&self, operand_is: bool) -> bool {
        operand_is
    }

    fn onnx_rank(&self) -> Rank {
        Rank::Planes
    }

    fn write_onnx(&self, writer: &mut dyn OnnxWriter, node: &OnnxNode) -> String {
        let (mut value, mut sides) = (node.operands[0].to_owned(), node.input.sides().to_vec());
        for step in self.moves.iter().map(without_batch) {
            if step.sides != sides {
                value = writer.reshape(&value, &step.sides);
            }
            value = write_move(writer, &value, &step.kind);
            sides = step.output().expect("a network's moves are checked");
        }
        if sides == self.output.sides() { value } else { writer.reshape(&value, &self.output.sides()) }
    }
}

impl OnSums for Rearrange {
    fn lower(&self, scales: &[f64]) -> IntegerKernel {
        // A channel of zeros may have any scale, and a fine one serves a clamp best.
        let finest = scales.iter().copied().fold(f64::MAX, f64::min);
        let origins = self.channel_origins.iter().flatten();
        IntegerKernel {
            kernel: Kernel::Gather(self.places.clone()),
            scales: origins.map(|origin| origin.map_or(finest, |channel| scales[channel])).collect(),
        }
    }
}

impl OnCodes for Rearrange {
    fn lower(&self, plan: &NodePlan, _: Shapes) -> IntegerKernel {
        IntegerKernel { kernel: Kernel::Gather(self.places.clone()), scales: vec![plan.input_scale(0)] }
    }
}

fn write_move(writer: &mut dyn OnnxWriter, input: &str, kind: &MoveKind) -> String {
    match kind {
        MoveKind::Transpose(axes) => {
            let axes = [0].into_iter().chain(axes.iter().map(|axis| axis + 1));
            writer.node("Transpose", &[input], vec![("perm", Attribute::sizes(axes))])
        }
        MoveKind::Pad { amounts, fill } => writer.pad(input, amounts, *fill),
        MoveKind::Broadcast(sides) => {
            let shape = writer.ints("shape", [1].iter().chain(sides).map(|&side| side as i64).collect());
            writer.node("Expand", &[input, &shape], vec![])
        }
        MoveKind::Slice(spans) => {
            // A step of 0 repeats one position.
            let counts: Vec<usize> = spans.iter().map(|span| span.count).collect();
            let repeats = spans.iter().any(|span| span.step == 0);
            let steps: Vec<i64> =
                spans.iter().map(|span| if span.step == 0 { 1 } else { span.step }).collect();
            let past_last =
                spans.iter().zip(&steps).map(|(span, step)| span.position(span.count - 1) + step.signum());
            let starts = writer.ints("starts", spans.iter().map(|span| span.start as i64).collect());
            // An end of −1 would count from the back.
            let ends =
                writer.ints("ends", past_last.map(|end| if end < 0 { i64::MIN } else { end }).collect());
            let (axes, steps) =
                (writer.ints("axes", (1..=spans.len() as i64).collect()), writer.ints("steps", steps));
            let sliced = writer.node("Slice", &[input, &starts, &ends, &axes, &steps], vec![]);
            if repeats { write_move(writer, &sliced, &MoveKind::Broadcast(counts)) } else { sliced }
        }
    }
}

/// A move read from ONNX begins with the batch of 1 that it was read for. The real batch takes its place.
fn without_batch(step: &Move) -> Move {
    let untouched =
        step.sides.len() > 1 && step.sides[0] == 1 && step.output().is_some_and(|sides| sides[0] == 1);
    let kind = match &step.kind {
        MoveKind::Transpose(axes) if untouched && axes[0] == 0 => {
            MoveKind::Transpose(axes[1..].iter().map(|axis| axis - 1).collect())
        }
        MoveKind::Slice(spans) if untouched => MoveKind::Slice(spans[1..].to_vec()),
        MoveKind::Pad { amounts, fill } if untouched => {
            MoveKind::Pad { amounts: amounts[1..].to_vec(), fill: *fill }
        }
        MoveKind::Broadcast(sides) if untouched => MoveKind::Broadcast(sides[1..].to_vec()),
        _ => return step.clone(),
    };
    Move { sides: step.sides[1..].to_vec(), kind }
}
