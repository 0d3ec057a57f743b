//! Operators with weights, and pools.

use clipscope_model::{Average, Op, Shape, Window};

use super::{
    Importer,
    constants::{combine, sizes},
    in_training,
    value::{Constant, Live, axis_of},
    window::{output, window, with_ceil_mode},
};
use crate::onnx::proto::Node;

impl Importer<'_> {
    pub(super) fn conv(&mut self, node: &Node) -> Result<Live, String> {
        let (x, weights, bias) = (self.live(node, 0)?, self.constant(node, 1)?, self.optional(node, 2)?);
        let input = planes(&x)?;
        let (&[outputs, inputs, ref kernel @ ..], 1) = (&weights.sides[..], x.sides[0]) else {
            return Err(format!("has weights of shape {:?} for an operand of {:?}", weights.sides, x.sides));
        };
        let (window, groups) = (window(node, kernel, input)?, sizes(&[node.int("group", 1)])?[0]);
        let shape = output(window, input, outputs)?;
        let name = layer_name(node);
        let weight = self.parameter(
            &format!("{name}.weight"),
            [[outputs, inputs], window.kernel].concat(),
            weights.values.iter().copied(),
        )?;
        let bias = bias
            .map(|bias| {
                self.parameter(&format!("{name}.bias"), vec![bias.values.len()], bias.values.iter().copied())
            })
            .transpose()?;
        let source = self.settle(name, &x, input);
        Ok(Live::new(
            self.push(name, Op::Conv { weight, bias, window, groups }, &[source]),
            shape,
            like(&x, outputs, shape),
        ))
    }

    /// Gemm and MatMul.
    pub(super) fn product(&mut self, node: &Node) -> Result<Live, String> {
        let (mut x, matrix, addend) = (self.live(node, 0)?, self.constant(node, 1)?, self.optional(node, 2)?);
        if node.int("transA", 0) != 0 {
            x = x.transposed(vec![1, 0])?;
        }
        let by_rows = node.int("transB", 0) != 0;
        let (inputs, outputs) = match matrix.sides[..] {
            [outputs, inputs] if by_rows => (inputs, outputs),
            [inputs, outputs] => (inputs, outputs),
            [inputs] => (inputs, 1),
            _ => return Err(format!("has weights of shape {:?}, not a matrix", matrix.sides)),
        };
        let (Some((_, leading)), true) =
            (x.sides.split_last().filter(|split| *split.0 == inputs), outputs > 0)
        else {
            return Err(format!(
                "takes {inputs} values, but gets {:?}. Check the size of the images",
                x.sides
            ));
        };
        let (rows, sides, name) =
            (x.len() / inputs, [leading, &[outputs][..matrix.sides.len() - 1]].concat(), layer_name(node));
        let shape = Some(Shape::new(outputs, 1, rows))
            .filter(|shape| shape.is_within_limits())
            .ok_or("has too many outputs")?;
        // One row is a linear layer, whose weights take up any transposes. More rows are pixels of a 1×1 convolution.
        let x = if rows == 1 {
            self.permutation(node, &x)
        } else {
            Live { sides: vec![rows, inputs], ..x }.transposed(vec![1, 0])?
        };
        let (alpha, mut weights) = (f64::from(node.float("alpha", 1.0)), vec![0.0; inputs * outputs]);
        for (index, value) in matrix.values.iter().enumerate() {
            let (output, input) =
                if by_rows { (index / inputs, index % inputs) } else { (index % outputs, index / outputs) };
            weights[output * inputs + if rows == 1 { x.place(input) } else { input }] = alpha * value;
        }
        let weight_sides = if rows == 1 { vec![outputs, inputs] } else { vec![outputs, inputs, 1, 1] };
        let weight = self.parameter(&format!("{name}.weight"), weight_sides, weights)?;

        let beta = f64::from(node.float("beta", 1.0));
        let addend = addend.map(|addend| addend.map(|value| beta * value));
        let row = addend.as_ref().and_then(|addend| addend.broadcast(&[1, outputs]).ok());
        let bias = row
            .map(|row| self.parameter(&format!("{name}.bias"), vec![outputs], row.values.iter().copied()))
            .transpose()?;
        let unfolded = addend.filter(|_| bias.is_none());
        let (op, source) = match rows {
            1 => (Op::Linear { weight, bias }, x.node),
            _ => (
                Op::Conv { weight, bias, window: Window::new([1, 1]), groups: 1 },
                self.settle(name, &x, Shape::new(inputs, 1, rows)),
            ),
        };
        let product = Live {
            sides,
            ..Live::new(self.push(name, op, &[source]), shape, vec![outputs, rows]).transposed(vec![1, 0])?
        };
        match unfolded {
            Some(addend) => self.affine(node, product, None, Some(&addend)),
            None => Ok(product),
        }
    }

    pub(super) fn batch_norm(&mut self, node: &Node) -> Result<Live, String> {
        if node.int("training_mode", 0) != 0 || node.output.iter().filter(|name| !name.is_empty()).count() > 1
        {
            return Err(in_training());
        }
        let (x, epsilon) = (self.live(node, 0)?, node.float("epsilon", 1e-5));
        let figures = [
            self.constant(node, 1)?,
            self.constant(node, 2)?,
            self.constant(node, 3)?,
            self.constant(node, 4)?,
        ];
        let [batch, channels, ref rest @ ..] = x.sides[..] else {
            return Err("has an operand with no channels".into());
        };
        if figures.iter().any(|figure| figure.sides != [channels]) {
            return Err(format!("needs one figure of each kind for each of {channels} channels"));
        }
        if batch > 1 {
            let [scale, shift, mean, variance] = figures
                .map(|figure| Constant { sides: [vec![channels], vec![1; rest.len()]].concat(), ..figure });
            let gain =
                combine(&scale, &variance, |scale, variance| scale / (variance + f64::from(epsilon)).sqrt())?;
            let shift =
                combine(&shift, &combine(&mean, &gain, |mean, gain| mean * gain)?, |shift, centre| {
                    shift - centre
                })?;
            return self.affine(node, x, Some(&gain), Some(&shift));
        }
        let mut store = |nth: usize, role: &str| {
            self.parameter(
                &format!("{}.{role}", node.title()),
                vec![channels],
                figures[nth].values.iter().copied(),
            )
        };
        let op = Op::BatchNorm {
            scale: store(0, "weight")?,
            shift: store(1, "bias")?,
            mean: store(2, "running_mean")?,
            variance: store(3, "running_var")?,
            epsilon,
        };
        let shape = with_pixels(channels, rest);
        let source = self.settle(node.title(), &x, shape);
        Ok(Live::new(self.push(node.title(), op, &[source]), shape, x.sides))
    }

    pub(super) fn pool(&mut self, node: &Node) -> Result<Live, String> {
        let x = self.live(node, 0)?;
        let input = planes(&x)?;
        let declared = match node.op_type.starts_with("Global") {
            true => Window::new([input.height, input.width]),
            false => window(node, &sizes(node.ints("kernel_shape").ok_or("has no kernel_shape")?)?, input)?,
        };
        let rounds_up =
            node.int("ceil_mode", 0) != 0 && node.text("auto_pad").is_none_or(|mode| mode == "NOTSET");
        let window = if rounds_up { with_ceil_mode(declared, input) } else { declared };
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

/// As in the model's source where the weights have kept their name, and otherwise the node's.
fn layer_name(node: &Node) -> &str {
    node.input
        .get(1)
        .and_then(|weights| weights.strip_suffix(".weight"))
        .filter(|name| !name.is_empty())
        .unwrap_or(node.title())
}

/// The last axis becomes the columns, and any others the rows.
pub(super) fn with_pixels(channels: usize, axes: &[usize]) -> Shape {
    let (&width, rows) = axes.split_last().unwrap_or((&1, &[]));
    Shape::new(channels, rows.iter().product(), width)
}

fn planes(x: &Live) -> Result<Shape, String> {
    match x.sides[..] {
        [batch, channels, ref pixels @ ..] if matches!(pixels.len(), 1 | 2) => {
            Ok(with_pixels(batch * channels, pixels))
        }
        _ => Err(format!("works on shape {:?}, where only rows and images are supported", x.sides)),
    }
}

/// The sides of a window's result, with the rank of its operand.
fn like(x: &Live, channels: usize, result: Shape) -> Vec<usize> {
    [&[x.sides[0], channels], &[result.height, result.width][4 - x.sides.len()..]].concat()
}
