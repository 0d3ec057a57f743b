//! Convolutions and pools.

use clipscope_model::{Conv, IntegerWeights, Shape, Shapes, Window};
use clipscope_quant::Levels;

use super::{
    graph::{Graph, Value, pixels_of},
    schema::{
        Builtin,
        Field::{self, Byte, Int},
        NO_ACTIVATION, Quantization, SAME, Type, VALID,
    },
};
use crate::element::nibbles;

/// A layer's integers, in PyTorch's layout.
pub(super) struct Filter<'a> {
    pub(super) conv: Conv,
    pub(super) weights: &'a IntegerWeights,
    pub(super) is_int4: bool,
}

impl Graph {
    pub(super) fn convolution(
        &mut self,
        value: Value,
        Filter { conv, weights, is_int4 }: Filter,
        levels: Option<Levels>,
    ) -> Value {
        let Conv { input, output, window, groups } = conv;
        let (taps, inputs, outputs) = (window.taps(), input.channels / groups, output.channels);
        let is_linear = groups == 1 && window.covers(input);
        let is_depthwise = inputs == 1 && groups > 1;
        let [height, width] = window.kernel;
        let (sides, axis) = match (is_linear, is_depthwise) {
            (true, _) if is_int4 => (vec![outputs, 1, 1, input.size()], 0),
            (true, _) => (vec![outputs, input.size()], 0),
            (_, true) => (vec![1, height, width, outputs], 3),
            _ => (vec![outputs, height, width, inputs], 0),
        };
        let place = |at: usize| match is_depthwise {
            true => at % outputs * taps + at / outputs,
            false => (at / (taps * inputs) * inputs + at % inputs) * taps + at / inputs % taps,
        };
        let codes = Vec::from_iter((0..weights.codes.len()).map(|at| weights.codes[place(at)]));
        let (kind, bytes) =
            if is_int4 { (Type::Int4, nibbles(&codes)) } else { (Type::Int8, bytemuck::cast_vec(codes)) };

        // A channel of zeros has a step of 1, which could put its rescaling beyond what XNNPACK takes.
        let finest = weights.steps.iter().copied().fold(f64::MAX, f64::min);
        let rows = weights.codes.chunks(conv.fan_in()).zip(&weights.bias).zip(&weights.steps);
        let steps = Vec::from_iter(rows.map(|((row, &bias), &step)| {
            (if bias == 0 && row.iter().all(|&code| code == 0) { finest } else { step } as f32)
                .max(f32::MIN_POSITIVE)
        }));
        let units =
            steps.iter().map(|step| (step * value.levels.map_or(1.0, |it| it.step)).max(f32::MIN_POSITIVE));
        let units = Quantization { scales: units.collect(), ..Quantization::default() };
        let bias = self.constant(
            &[outputs],
            Type::Int32,
            units,
            weights.bias.iter().flat_map(|it| it.to_le_bytes()).collect(),
        );
        let filter = self.constant(&sides, kind, Quantization { scales: steps, zero_point: 0, axis }, bytes);
        // The Micro runtime takes int4 with a step for each channel only in a convolution.
        let (window, input) = match is_linear {
            true => (Window::new([1, 1]), Shape::new(input.size(), 1, 1)),
            false => (window, input),
        };
        if is_linear && !is_int4 {
            let row = self.reshaped(value, &[input.size()]);
            return self.apply(
                Builtin::FullyConnected,
                &[row.tensor, filter, bias],
                &[NO_ACTIVATION],
                &[outputs],
                levels,
            );
        }
        let (value, mut options) = self.under_window(value, window, Shapes { input, output }, 0.0);
        options.extend(is_depthwise.then_some(Int(outputs / groups)));
        options.extend([NO_ACTIVATION, Int(window.dilation[1]), Int(window.dilation[0])]);
        let kind = if is_depthwise { Builtin::DepthwiseConv } else { Builtin::Conv };
        self.apply(kind, &[value.tensor, filter, bias], &options, &pixels_of(output), levels)
    }

    /// This gives `None` for a dilated window.
    pub(super) fn max_pool(&mut self, value: Value, window: Window, shapes: Shapes) -> Option<Value> {
        (window.dilation == [1; 2]).then(|| self.pool(Builtin::MaxPool, value, window, shapes))
    }

    /// `counts` has what each pixel's total is divided by. This gives `None` where no operator divides so.
    pub(super) fn mean(
        &mut self,
        value: Value,
        window: Window,
        counts: &[u32],
        shapes: Shapes,
        levels: Option<Levels>,
    ) -> Option<Value> {
        let Shapes { input, output } = shapes;
        if window.covers(input) {
            let (value, axes) = (self.reshaped(value, &pixels_of(input)), self.ints(&[2], [1, 2]));
            return Some(self.apply(
                Builtin::Mean,
                &[value.tensor, axes],
                &[Byte(1)],
                &pixels_of(output),
                levels,
            ));
        }
        if counts.iter().all(|&count| count == counts[0]) {
            // LiteRT's own pool would round at its operand's step, and a convolution rounds once, at its result's.
            let mut weights = IntegerWeights::default();
            (weights.codes, weights.bias) =
                (vec![1; window.taps() * input.channels], vec![0; input.channels]);
            weights.steps = vec![f64::from(counts[0]).recip(); input.channels];
            let conv = Conv { input, output, window, groups: input.channels };
            return Some(self.convolution(value, Filter { conv, weights: &weights, is_int4: false }, levels));
        }
        let skips_padding =
            counts == clipscope_model::Average { window, counted_after: None }.counts(input, output);
        (skips_padding && window.dilation == [1; 2] && pads_as_same(window, input, output))
            .then(|| self.pool(Builtin::AveragePool, value, window, shapes))
    }

    fn pool(&mut self, kind: Builtin, value: Value, window: Window, shapes: Shapes) -> Value {
        let (value, mut options) = self.under_window(value, window, shapes, f32::MIN);
        options.extend([Int(window.kernel[1]), Int(window.kernel[0]), NO_ACTIVATION]);
        self.apply(kind, &[value.tensor], &options, &pixels_of(shapes.output), value.levels)
    }

    /// The value with any padding that no operator adds by itself, and the options that all windows begin with.
    fn under_window(
        &mut self,
        value: Value,
        window: Window,
        Shapes { input, output }: Shapes,
        fill: f32,
    ) -> (Value, Vec<Field>) {
        let (value, is_same) = (self.reshaped(value, &pixels_of(input)), pads_as_same(window, input, output));
        let [rows, columns] = [0, 1].map(|axis| [window.pad_before[axis], window.pad_after[axis]]);
        let (value, padding) =
            if is_same { (value, SAME) } else { (self.padded(value, &[rows, columns, [0; 2]], fill), VALID) };
        (value, vec![padding, Int(window.stride[1]), Int(window.stride[0])])
    }
}

/// Whether TensorFlow's `SAME` puts the window at the same places.
fn pads_as_same(window: Window, input: Shape, output: Shape) -> bool {
    [(input.height, output.height), (input.width, output.width)].into_iter().enumerate().all(
        |(axis, (given, places))| {
            let padding = ((places - 1) * window.stride[axis] + window.reach(axis)).saturating_sub(given);
            places == given.div_ceil(window.stride[axis]) && window.pad_before[axis] == padding / 2
        },
    )
}
