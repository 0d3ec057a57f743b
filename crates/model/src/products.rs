//! Programs of one product, with which compensated rounding gathers its statistics on any device.

use clipscope_quant::{Bits, Grid, GridKind};

use crate::{Conv, IntegerWeights, Kernel, Kind, Layer, Program, Shape, Slot, Window};

impl Layer {
    /// Copies what the window covers at one output pixel of a sample, as [`Program::of_patches`] takes it. The places of
    /// any padding are left as they are.
    pub fn cut_patch(&self, sample: &[f32], pixel: usize, patch: &mut [f32]) {
        let Conv { input, output, window, .. } = self.conv;
        window.visit(input, pixel / output.width, pixel % output.width, |tap, source| {
            patch[tap * input.channels..][..input.channels]
                .copy_from_slice(&sample[source * input.channels..][..input.channels]);
        });
    }
}

impl Program {
    /// The dot products of vectors of signed bytes with each of `rows`. All are `depth` long, and a sample holds
    /// `vectors` of them.
    pub fn dot_products(rows: &[i16], depth: usize, vectors: usize) -> Self {
        let (input, output) = (Shape::new(depth, 1, vectors), Shape::new(rows.len() / depth, 1, vectors));
        let weights = IntegerWeights {
            codes: rows.iter().map(|&byte| byte as i8).collect(),
            bias: vec![0; output.channels],
            ..IntegerWeights::default()
        };
        let conv = Conv { input, output, window: Window::new([1, 1]), groups: 1 };
        let bytes = Grid::signed(Bits::EIGHT, GridKind::Standard).levels(1.0);
        let sums = Kind::Sums { scales: vec![1.0; output.channels] };
        Self::of_kernel(Kernel::ConvInt { conv, weights: weights.into() }, conv, [Kind::Codes(bytes), sums])
    }

    /// A layer without its bias, on patches that have been cut from its input. A sample holds `patches` of them, each
    /// tap by tap with channels innermost.
    pub fn of_patches(layer: &Layer, patches: usize) -> Self {
        let Conv { input, output, window, groups } = layer.conv;
        let conv = Conv {
            input: Shape::new(input.channels, patches, window.taps()),
            output: Shape::new(output.channels, patches, 1),
            window: Window::new([1, window.taps()]),
            groups,
        };
        let (weights, bias) = (layer.weights.values().to_vec(), vec![0.0; output.channels]);
        Self::of_kernel(Kernel::ConvFloat { conv, weights, bias }, conv, [Kind::Floats, Kind::Floats])
    }

    fn of_kernel(kernel: Kernel, conv: Conv, [from, to]: [Kind; 2]) -> Self {
        let mut program = Self::new(Slot { shape: conv.input, kind: from });
        program.outputs = vec![program.push(kernel, vec![0], conv.output, to)];
        program
    }
}
