//! Operators that change the size of an image.

use clipscope_model::{Blend, MoveKind, Op, Shape};

use super::{
    Importer,
    constants::sizes,
    value::{Live, axis_of},
    window::planes,
};
use crate::onnx::proto::Node;

impl Importer<'_> {
    /// Reads a Resize or an Upsample.
    pub(super) fn resize(&mut self, node: &Node) -> Result<Live, String> {
        let x = self.live(node, 0)?;
        if node.int("antialias", 0) != 0 {
            return Err("has no integer form with antialiasing".into());
        }
        let (input, mut axes) = (planes(&x)?, self.resized_axes(node, &x.sides)?);
        let sides: Vec<usize> = axes.iter().map(|axis| axis.to).collect();
        if axes.drain(..2).any(|axis| axis.from != axis.to) {
            return Err("changes the batch or the channels".into());
        }
        let rows = if axes.len() == 2 { axes[0] } else { Axis::kept(1) };
        let (columns, is_old) = (axes[axes.len() - 1], self.opset < 11);
        let output = Some(Shape::new(input.channels, rows.to, columns.to))
            .filter(|it| it.is_within_limits())
            .ok_or("gives an empty or huge result")?;
        let blends = [rows.blends(node, is_old)?, columns.blends(node, is_old)?];

        // Repeating each pixel is a move, which needs no rounding.
        let [down, across] = [rows, columns].map(|axis| axis.to / axis.from);
        let repeats = |blends: &[Blend], axis: Axis| {
            let is_copy = |(nth, blend): (usize, &Blend)| {
                blend.share == 0.0 && blend.sources[0] as usize == nth / (axis.to / axis.from)
            };
            axis.to.is_multiple_of(axis.from) && blends.iter().enumerate().all(is_copy)
        };
        if repeats(&blends[0], rows) && repeats(&blends[1], columns) {
            let repeated = Live { sides: vec![input.channels, input.height, 1, input.width, 1], ..x }
                .broadcast(&[input.channels, input.height, down, input.width, across])?;
            return Ok(Live { sides, ..repeated });
        }
        let source = self.settle(node.title(), &x, input);
        Ok(Live::new(self.push(node.title(), Op::Resize(blends), &[source]), output, sides))
    }

    pub(super) fn resized_axes(&mut self, node: &Node, sides: &[usize]) -> Result<Vec<Axis>, String> {
        let listed = node.attribute("scales").map(|it| it.floats.clone());
        let given = self.optional(node, if self.opset < 11 { 1 } else { 2 })?;
        let scales = given
            .map(|it| it.values.iter().map(|&scale| scale as f32).collect())
            .or(listed)
            .unwrap_or_default();
        let lens = sizes(&self.optional(node, 3)?.map_or(Vec::new(), |it| it.ints()))?;
        let chosen = node.ints("axes").map_or((0..sides.len() as i64).collect(), <[i64]>::to_vec);
        if scales.len().max(lens.len()) != chosen.len() || scales.len().min(lens.len()) > 0 {
            return Err("needs either a scale or a size for each axis".into());
        }
        let mut axes: Vec<Axis> = sides.iter().copied().map(Axis::kept).collect();
        let chosen =
            chosen.into_iter().map(|axis| axis_of(axis, sides.len())).collect::<Result<Vec<_>, _>>()?;
        let ratios = chosen.iter().zip(&lens).map(|(&axis, &len)| len as f32 / sides[axis] as f32);
        let common = match node.text("keep_aspect_ratio_policy") {
            Some("not_larger") => ratios.reduce(f32::min),
            Some("not_smaller") => ratios.reduce(f32::max),
            _ => None,
        };
        for (nth, axis) in chosen.into_iter().enumerate() {
            let axis = &mut axes[axis];
            (axis.to, axis.scale) = match (common, lens.get(nth)) {
                (Some(scale), _) => ((axis.from as f32 * scale).round() as usize, scale),
                (None, Some(&len)) => (len, len as f32 / axis.from as f32),
                (None, None) => ((axis.from as f32 * scales[nth]) as usize, scales[nth]),
            };
        }
        Ok(axes)
    }

    /// Reads a DepthToSpace or a SpaceToDepth.
    pub(super) fn shuffle_pixels(&mut self, node: &Node) -> Result<Live, String> {
        let (x, block) = (self.live(node, 0)?, sizes(&[node.int("blocksize", 0)])?[0]);
        let (&[batch, channels, height, width], 1..=4096) = (&x.sides[..], block) else {
            return Err(format!("has blocks of {block} for an operand of {:?}", x.sides));
        };
        let (thin, [low, narrow]) = (channels / block.pow(2), [height / block, width / block]);
        let spread = [thin, height.saturating_mul(block), width.saturating_mul(block)];
        let (parts, order, result) = match (node.op_type.as_str(), node.text("mode")) {
            ("SpaceToDepth", mode) => (
                [channels, low, block, narrow, block],
                if mode == Some("CRD") { [0, 1, 3, 5, 2, 4] } else { [0, 3, 5, 1, 2, 4] },
                [channels.saturating_mul(block.pow(2)), low, narrow],
            ),
            (_, Some("CRD")) => ([thin, block, block, height, width], [0, 1, 4, 2, 5, 3], spread),
            _ => ([block, block, thin, height, width], [0, 3, 4, 1, 5, 2], spread),
        };
        let moved = Live { sides: [&[batch][..], &parts].concat(), ..x }
            .moved(MoveKind::Transpose(order.to_vec()))?;
        Ok(Live { sides: [&[batch][..], &result].concat(), ..moved })
    }
}

/// The length of one axis before and after, and the ratio that the file gives for them.
#[derive(Clone, Copy)]
pub(super) struct Axis {
    pub(super) from: usize,
    pub(super) to: usize,
    pub(super) scale: f32,
}

impl Axis {
    fn kept(len: usize) -> Self {
        Self { from: len, to: len, scale: 1.0 }
    }

    /// Where a pixel of the result lies in the operand. Before opset 11, pixels were counted from their corners.
    pub(super) fn source(self, node: &Node, is_old: bool, nth: usize) -> Result<f32, String> {
        let (from, to, scale) = (self.from as f32, self.to as f32, self.scale);
        let (centred, usual) =
            ((nth as f32 + 0.5) / scale - 0.5, if is_old { "asymmetric" } else { "half_pixel" });
        Ok(match node.text("coordinate_transformation_mode").unwrap_or(usual) {
            "pytorch_half_pixel" | "align_corners" if self.to == 1 => 0.0,
            "half_pixel" | "pytorch_half_pixel" => centred,
            "half_pixel_symmetric" => centred + from / 2.0 * (1.0 - to / (scale * from)),
            "align_corners" => nth as f32 * (from - 1.0) / (to - 1.0),
            "asymmetric" => nth as f32 / scale,
            "tf_half_pixel_for_nn" => centred + 0.5,
            other => return Err(format!("has no integer form for the coordinates {other}")),
        })
    }

    fn blends(self, node: &Node, is_old: bool) -> Result<Vec<Blend>, String> {
        let text = |name, old, new| node.text(name).unwrap_or(if is_old { old } else { new });
        let blend = |nth: usize| {
            let at = self.source(node, is_old, nth)?;
            let at = match (
                text("mode", "nearest", "nearest"),
                text("nearest_mode", "floor", "round_prefer_floor"),
            ) {
                ("linear" | "bilinear", _) => at,
                ("nearest", "floor") => at.floor(),
                ("nearest", "ceil") => at.ceil(),
                ("nearest", "round_prefer_ceil") => (at + 0.5).floor(),
                ("nearest", _) => (at - 0.5).ceil(),
                (other, _) => return Err(format!("has no integer form in the mode {other}")),
            };
            let at = at.clamp(0.0, self.from as f32 - 1.0);
            Ok(Blend { sources: [at.floor() as u32, at.ceil() as u32], share: at.fract() })
        };
        (0..self.to).map(blend).collect()
    }
}
