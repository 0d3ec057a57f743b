//! The ONNX form of each operation without weights. All take and give NCHW.

use clipscope_model::{Average, Curve, Fill, Move, MoveKind, Shape, Window};

use super::writer::{Attribute, Writer};

pub(super) fn window_attributes(window: Window) -> Vec<(&'static str, Attribute)> {
    let mut attributes = vec![
        ("kernel_shape", Attribute::sizes(window.kernel)),
        ("strides", Attribute::sizes(window.stride)),
        ("pads", Attribute::sizes([window.pad_before, window.pad_after].concat())),
    ];
    attributes.extend((window.dilation != [1; 2]).then(|| ("dilations", Attribute::sizes(window.dilation))));
    attributes
}

impl Writer {
    pub(super) fn curve(&mut self, input: &str, curve: Curve) -> String {
        match curve {
            Curve::Sigmoid => self.node("Sigmoid", &[input], vec![]),
            Curve::Tanh => self.node("Tanh", &[input], vec![]),
            Curve::HardSwish => self.node("HardSwish", &[input], vec![]),
            Curve::HardSigmoid { slope, offset } => self.node(
                "HardSigmoid",
                &[input],
                vec![("alpha", Attribute::Float(slope)), ("beta", Attribute::Float(offset))],
            ),
        }
    }

    pub(super) fn average(&mut self, input: &str, shape: Shape, average: Average) -> String {
        let Average { mut window, counted_after } = average;
        if window == Average::global(shape).window {
            return self.node("GlobalAveragePool", &[input], vec![]);
        }
        if window.dilation != [1; 2] {
            self.needs_opset(19);
        }
        // ONNX counts all of the padding or none, so a part that counts becomes pixels.
        let mut input = input.to_owned();
        if let Some(after) = counted_after.filter(|&after| after != window.pad_after) {
            input = self.pad(
                &input,
                &[[0; 2], [window.pad_before[0], after[0]], [window.pad_before[1], after[1]]],
                Fill::Zeros,
            );
            (window.pad_before, window.pad_after) =
                ([0; 2], [0, 1].map(|axis| window.pad_after[axis] - after[axis]));
        }
        let mut attributes = window_attributes(window);
        attributes.push((
            "count_include_pad",
            Attribute::Int((counted_after == Some(average.window.pad_after)).into()),
        ));
        self.node("AveragePool", &[&input], attributes)
    }

    /// `sides` are the input's and `output` the result's, both without the batch.
    pub(super) fn moves(
        &mut self,
        input: &str,
        mut sides: Vec<usize>,
        moves: &[Move],
        output: Shape,
    ) -> String {
        let mut value = input.to_owned();
        for step in moves {
            let step = without_batch(step);
            if step.sides != sides {
                value = self.reshape(&value, &step.sides);
            }
            value = self.one_move(&value, &step.kind);
            sides = step.output().expect("a network's moves are checked");
        }
        if sides == output.sides() { value } else { self.reshape(&value, &output.sides()) }
    }

    fn one_move(&mut self, input: &str, kind: &MoveKind) -> String {
        match kind {
            MoveKind::Transpose(axes) => self.node(
                "Transpose",
                &[input],
                vec![("perm", Attribute::sizes([0].into_iter().chain(axes.iter().map(|axis| axis + 1))))],
            ),
            MoveKind::Pad { amounts, fill } => self.pad(input, amounts, *fill),
            MoveKind::Broadcast(sides) => {
                let shape = self.ints("shape", [1].iter().chain(sides).map(|&side| side as i64));
                self.node("Expand", &[input, &shape], vec![])
            }
            MoveKind::Slice(spans) => {
                // A step of 0 repeats one position.
                let counts: Vec<usize> = spans.iter().map(|span| span.count).collect();
                let repeats = spans.iter().any(|span| span.step == 0);
                let steps = spans.iter().map(|span| if span.step == 0 { 1 } else { span.step });
                let past_last = spans
                    .iter()
                    .zip(steps.clone())
                    .map(|(span, step)| span.position(span.count - 1) + step.signum());
                let starts = self.ints("starts", spans.iter().map(|span| span.start as i64));
                // An end of −1 would count from the back.
                let ends = self.ints("ends", past_last.map(|end| if end < 0 { i64::MIN } else { end }));
                let (axes, steps) = (self.ints("axes", 1..=spans.len() as i64), self.ints("steps", steps));
                let sliced = self.node("Slice", &[input, &starts, &ends, &axes, &steps], vec![]);
                if repeats { self.one_move(&sliced, &MoveKind::Broadcast(counts)) } else { sliced }
            }
        }
    }

    fn pad(&mut self, input: &str, amounts: &[[usize; 2]], fill: Fill) -> String {
        let pads = self.ints(
            "pads",
            [0, 1]
                .into_iter()
                .flat_map(|end| [0].into_iter().chain(amounts.iter().map(move |pair| pair[end] as i64))),
        );
        let mode = match fill {
            Fill::Zeros => "constant",
            Fill::Reflect => "reflect",
            Fill::Edge => "edge",
            Fill::Wrap => {
                self.needs_opset(19);
                "wrap"
            }
        };
        self.node("Pad", &[input, &pads], vec![("mode", Attribute::Text(mode))])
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
