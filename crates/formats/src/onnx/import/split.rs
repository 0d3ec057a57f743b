//! Split, which is read as one slice for each result.

use clipscope_model::{MoveKind, Span};

use super::{
    Importer,
    constants::sizes,
    value::{Constant, Value, axis_of},
};
use crate::onnx::proto::Node;

impl Importer<'_> {
    pub(super) fn split(&mut self, node: &Node) -> Result<Vec<Value>, String> {
        let value = self.input(node, 0)?;
        let axis = axis_of(node.int("axis", 0), value.sides().len())?;
        let (len, parts) = (value.sides()[axis], node.output.len());
        // The lengths were an attribute before opset 13. Without any, the parts are equal, and the last may be shorter.
        let given = self.optional(node, 1)?.map(|lengths| lengths.ints());
        let lengths = match given.as_deref().or(node.ints("split")) {
            Some(lengths) => sizes(lengths)?,
            None => (0..parts)
                .map(|nth| len.saturating_sub(nth * len.div_ceil(parts)).min(len.div_ceil(parts)))
                .collect(),
        };
        if lengths.len() != parts
            || lengths.iter().try_fold(len, |rest, &part| rest.checked_sub(part)) != Some(0)
        {
            return Err(format!("cannot cut an axis of {len} into {parts} parts of the lengths that it has"));
        }
        let mut spans: Vec<Span> = value.sides().iter().map(|&side| Span::whole(side)).collect();
        spans[axis].count = 0;
        let next_part = |count: usize| {
            self.work.spend(value.len())?;
            spans[axis] = Span { start: spans[axis].start + spans[axis].count, step: 1, count };
            match count {
                0 => Ok(Value::Constant(Constant::new(
                    spans.iter().map(|span| span.count).collect(),
                    Vec::new(),
                    false,
                ))),
                _ => value.clone().moved(MoveKind::Slice(spans.clone())),
            }
        };
        lengths.into_iter().map(next_part).collect()
    }
}
