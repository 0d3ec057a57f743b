//! Cubic and antialiased resizing, as a matrix for each axis. The float library would resize linearly, and not say so.

use super::{Importer, resize::Axis};
use crate::onnx::proto::Node;

/// How one axis is resized.
pub(super) struct Filter {
    pub(super) axis: usize,
    /// The lengths before and after.
    pub(super) sides: [usize; 2],
    pub(super) matrix: Vec<f32>,
}

impl Importer<'_> {
    /// This gives `None` for any node that the library runs rightly.
    pub(super) fn filters(&mut self, node: &Node) -> Result<Option<Vec<Filter>>, String> {
        let is_filtered = match node.text("mode") {
            Some("cubic") => true,
            Some("linear") => node.int("antialias", 0) != 0,
            _ => false,
        };
        if node.op_type != "Resize" || !is_filtered {
            return Ok(None);
        }
        let (sides, mut filters) = (self.input(node, 0)?.sides().to_vec(), Vec::new());
        for (nth, axis) in self.resized_axes(node, &sides)?.into_iter().enumerate() {
            if axis.from != axis.to || axis.scale != 1.0 {
                self.work.spend(axis.from.saturating_mul(axis.to).saturating_mul(16))?;
                filters.push(Filter { axis: nth, sides: [axis.from, axis.to], matrix: matrix(node, axis)? });
            }
        }
        Ok(Some(filters))
    }
}

fn matrix(node: &Node, axis: Axis) -> Result<Vec<f32>, String> {
    let (is_cubic, sharpness) = (node.text("mode") == Some("cubic"), node.float("cubic_coeff_a", -0.75));
    let weight = |distance: f32| match distance.abs() {
        it if !is_cubic => (1.0 - it).max(0.0),
        it @ ..1.0 => ((sharpness + 2.0) * it - sharpness - 3.0) * it * it + 1.0,
        it @ ..2.0 => (((it - 5.0) * it + 8.0) * it - 4.0) * sharpness,
        _ => 0.0,
    };
    // Against aliasing, the filter is as wide as the pixels of the result.
    let narrowing = if node.int("antialias", 0) != 0 { axis.scale.min(1.0) } else { 1.0 };
    let (last, mut matrix) = (axis.from as i64 - 1, vec![0.0; axis.from * axis.to]);
    let reach = ((2.0 / narrowing).ceil() as i64).min(2 * last + 2);
    for nth in 0..axis.to {
        let at = axis.source(node, false, nth)?;
        let nearest = (at.floor() as i64).clamp(-1, last + 1);
        let taps = (nearest - reach..=nearest + reach)
            .filter(|tap| node.int("exclude_outside", 0) == 0 || (0..=last).contains(tap))
            .map(|tap| (tap.clamp(0, last.max(0)) as usize, weight((tap as f32 - at) * narrowing)));
        let whole: f32 = taps.clone().map(|tap| tap.1).sum();
        for (source, weight) in taps.filter(|tap| tap.0 < axis.from) {
            matrix[source * axis.to + nth] += weight / whole;
        }
    }
    Ok(matrix)
}
