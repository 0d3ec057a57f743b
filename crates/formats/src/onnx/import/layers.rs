//! Operators with weights.

use clipscope_model::{MoveKind, Op, Shape, Window};

use super::{
    Importer,
    constants::{combine, sizes},
    in_training,
    value::{Constant, Live, Value, common_sides},
    window::{like, output, planes, window, with_pixels},
};
use crate::onnx::{
    proto::Node,
    source::{Spelling, WeightOrder},
};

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
        let bias = self.bias(name, bias)?;
        let source = self.settle(name, &x, input);
        Ok(Live::new(
            self.push_spelled(
                name,
                Op::Conv { weight, bias, window, groups },
                &[source],
                Spelling::Layer(WeightOrder::plain(&weights.sides)),
            ),
            shape,
            like(&x, outputs, shape),
        ))
    }

    pub(super) fn bias(&mut self, layer: &str, bias: Option<Constant>) -> Result<Option<String>, String> {
        bias.map(|bias| {
            self.parameter(&format!("{layer}.bias"), vec![bias.values.len()], bias.values.iter().copied())
        })
        .transpose()
    }

    /// Reads a Gemm or a MatMul.
    pub(super) fn product(&mut self, node: &Node) -> Result<Live, String> {
        let (Value::Live(mut x), Value::Constant(matrix)) = (self.input(node, 0)?, self.input(node, 1)?)
        else {
            return Err("has no weights as its second operand".into());
        };
        let addend = self.optional(node, 2)?;
        if node.int("transA", 0) != 0 {
            x = x.transposed(vec![1, 0])?;
        }
        if matrix.sides.len() > 2 && node.op_type == "MatMul" && !self.is_in_place {
            return self.stacked_product(node, x, &matrix);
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
        let place = |index: usize| {
            let (output, input) =
                if by_rows { (index / inputs, index % inputs) } else { (index % outputs, index / outputs) };
            (output * inputs + if rows == 1 { x.place(input) } else { input }) as u32
        };
        let places: Vec<u32> = (0..weights.len()).map(place).collect();
        places
            .iter()
            .zip(matrix.values.iter())
            .for_each(|(&place, value)| weights[place as usize] = alpha * value);
        let order =
            WeightOrder::new(&matrix.sides, places, outputs).expect("a matrix has an axis of outputs");
        let weight_sides = if rows == 1 { vec![outputs, inputs] } else { vec![outputs, inputs, 1, 1] };
        let weight = self.parameter(&format!("{name}.weight"), weight_sides, weights)?;

        let beta = f64::from(node.float("beta", 1.0));
        let addend = addend.map(|addend| addend.map(|value| beta * value));
        let row = addend.as_ref().and_then(|addend| addend.broadcast(&[1, outputs]).ok());
        let bias = self.bias(name, row)?;
        let unfolded = addend.filter(|_| bias.is_none());
        let (op, source) = match rows {
            1 => (Op::Linear { weight, bias }, x.node),
            _ => (
                Op::Conv { weight, bias, window: Window::new([1, 1]), groups: 1 },
                self.settle(name, &x, Shape::new(inputs, 1, rows)),
            ),
        };
        let layer = self.push_spelled(name, op, &[source], Spelling::Layer(order));
        if node.int("transA", 0) == 0 && (rows > 1 || (0..inputs).all(|input| x.place(input) == input)) {
            self.feature_readers.extend(self.graph.nodes().last().map(|layer| layer.name.clone()));
        }
        let product = Live { sides, ..Live::new(layer, shape, vec![outputs, rows]).transposed(vec![1, 0])? };
        match unfolded {
            Some(addend) => self.affine(node, product, None, Some(&addend)),
            None => Ok(product),
        }
    }

    /// A MatMul with a stack of matrices, each of which is one group of a 1×1 convolution.
    fn stacked_product(&mut self, node: &Node, x: Live, matrices: &Constant) -> Result<Live, String> {
        let (own_stack, &[inputs, outputs]) =
            matrices.sides.split_last_chunk().expect("it has over two axes");
        let (given_stack, given) = x.sides.split_at(x.sides.len().saturating_sub(2));
        let Some(rows) = given.strip_suffix(&[inputs]).map(<[usize]>::to_vec) else {
            return Err(format!("takes {inputs} values, but gets {:?}", x.sides));
        };
        let (stack, row_count) = (common_sides(given_stack, own_stack)?, rows.iter().product());
        let x = x.broadcast(&[&stack[..], &[row_count, inputs]].concat())?;
        let (groups, matrices) =
            (x.len() / row_count / inputs, matrices.broadcast(&[&stack[..], &[inputs, outputs]].concat())?);
        let by_output = Constant { sides: vec![groups, inputs, outputs], ..matrices }
            .moved(MoveKind::Transpose(vec![0, 2, 1]))?;
        let (name, shape) = (
            layer_name(node),
            Some(Shape::new(groups * outputs, 1, row_count))
                .filter(|shape| shape.is_within_limits())
                .ok_or("has too many outputs")?,
        );
        let weight = self.parameter(
            &format!("{name}.weight"),
            vec![shape.channels, inputs, 1, 1],
            by_output.values.iter().copied(),
        )?;
        let columns = Live { sides: vec![groups, row_count, inputs], ..x }.transposed(vec![0, 2, 1])?;
        let source = self.settle(name, &columns, Shape::new(groups * inputs, 1, row_count));
        let product =
            self.push(name, Op::Conv { weight, bias: None, window: Window::new([1, 1]), groups }, &[source]);
        Ok(Live {
            sides: [stack, rows, vec![outputs]].concat(),
            ..Live::new(product, shape, vec![groups, outputs, row_count]).transposed(vec![0, 2, 1])?
        })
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
        let planes = x.held_by(self.settle(node.title(), &x, shape), shape);
        Ok(self.each_value(node, &planes, op))
    }
}

/// The layer's name in the model's source if its weights have kept that name, and otherwise the node's title.
pub(in crate::onnx) fn layer_name(node: &Node) -> &str {
    node.input
        .get(1)
        .and_then(|weights| weights.strip_suffix(".weight"))
        .filter(|name| !name.is_empty())
        .unwrap_or(node.title())
}
