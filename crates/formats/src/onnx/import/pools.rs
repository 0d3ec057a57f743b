//! Pools and means.

use clipscope_model::{Average, Op, Shape, Window};

use super::{
    Importer,
    constants::sizes,
    value::{Live, axis_of},
    window::{like, output, planes, window, with_ceil_mode, with_pixels},
};
use crate::onnx::proto::Node;

impl Importer<'_> {
    pub(super) fn pool(&mut self, node: &Node) -> Result<Live, String> {
        let x = self.live(node, 0)?;
        let (&[batch, channels, depth, height, width], Some([_, _, _])) =
            (&x.sides[..], node.ints("kernel_shape"))
        else {
            return self.pool_planes(node, x);
        };
        // Both kinds of pool can take a volume one axis at a time: through its depth, and then within each slice.
        let slices = self.pool_planes(
            &with_axes(node, [Some(0), None]),
            Live { sides: vec![batch, channels, depth, height * width], ..x },
        )?;
        let depth = slices.sides[2];
        let pooled = self.pool_planes(
            &with_axes(node, [Some(1), Some(2)]),
            Live { sides: vec![batch, channels * depth, height, width], ..slices },
        )?;
        Ok(Live { sides: [&[batch, channels, depth], &pooled.sides[2..]].concat(), ..pooled })
    }

    fn pool_planes(&mut self, node: &Node, x: Live) -> Result<Live, String> {
        let input = planes(&x)?;
        let declared = match node.op_type.starts_with("Global") {
            true => Window::new([input.height, input.width]),
            false => window(node, &sizes(node.ints("kernel_shape").ok_or("has no kernel_shape")?)?, input)?,
        };
        let counts_pads = node.has_pads() && node.int("count_include_pad", 0) != 0;
        if self.is_in_place && node.rounds_up() && counts_pads {
            return Err("counts its padding and rounds up, which ONNX Runtime gets wrong in integers".into());
        }
        let window = if node.rounds_up() { with_ceil_mode(declared, input) } else { declared };
        let counted = [0, 1].map(|axis| declared.pad_after[axis].min(window.pad_after[axis]));
        let op = match node.op_type.as_str() {
            "GlobalAveragePool" => Op::GlobalAveragePool,
            "AveragePool" => Op::AveragePool(Average {
                window,
                counted_after: (node.int("count_include_pad", 0) != 0).then_some(counted),
            }),
            _ => Op::MaxPool(window),
        };
        let (shape, source) = (output(window, input, input.channels)?, self.settle(node.title(), &x, input));
        Ok(Live::new(self.push(node.title(), op, &[source]), shape, like(&x, x.sides[1], shape)))
    }

    pub(super) fn reduce_mean(&mut self, node: &Node) -> Result<Live, String> {
        let (x, axes) = (self.live(node, 0)?, self.ints(node, "axes", 1)?.unwrap_or_default());
        if axes.is_empty() && node.int("noop_with_empty_axes", 0) != 0 {
            return Ok(x);
        }
        let (rank, keeps_axes) = (x.sides.len(), node.int("keepdims", 1) != 0);
        let axes = axes.into_iter().map(|axis| axis_of(axis, rank)).collect::<Result<Vec<_>, _>>()?;
        let (reduced, kept): (Vec<usize>, Vec<usize>) =
            (0..rank).partition(|axis| axes.is_empty() || axes.contains(axis));
        let sides = (0..rank)
            .filter_map(
                |axis| if kept.contains(&axis) { Some(x.sides[axis]) } else { keeps_axes.then_some(1) },
            )
            .collect();
        let x = x.transposed([&kept[..], &reduced].concat())?;
        let (channels, pixels) = x.sides.split_at(kept.len());
        let input = with_pixels(channels.iter().product(), pixels);
        let source = self.settle(node.title(), &x, input);
        Ok(Live::new(
            self.push(node.title(), Op::GlobalAveragePool, &[source]),
            Shape::new(input.channels, 1, 1),
            sides,
        ))
    }
}

/// A pool of three axes as one of two, where `None` is an axis that is left alone.
fn with_axes(node: &Node, axes: [Option<usize>; 2]) -> Node {
    let mut node = node.clone();
    for attribute in &mut node.attribute {
        let untouched = i64::from(attribute.name != "pads");
        let lists = attribute.ints.as_chunks::<3>().0;
        attribute.ints = lists
            .iter()
            .flat_map(|list| axes.map(|axis| axis.map_or(untouched, |axis| list[axis])))
            .collect();
    }
    node
}
