//! A small program with the commonest integer kernels, on which a device is tried.

use clipscope_quant::{Levels, Multiplier};

use crate::{Conv, IntegerWeights, Kernel, Kind, Program, Shape, Slot, SlotId, Window};

const LEVELS: Levels = Levels { lowest: -100, highest: 155, step: 1.0 / 32.0 };
const CHANNELS: usize = 64;

impl Program {
    /// A residual block between a stem and a mean, whose weights follow from the seed. It suits inputs of about unit size.
    pub fn trial(seed: u32) -> Self {
        let input = Shape::new(3, 10, 10);
        let mut program = Self::new(Slot { shape: input, kind: Kind::Floats });
        let codes = program.push(Kernel::Quantize, vec![0], input, Kind::Codes(LEVELS));
        let stem = program.trial_layer(codes, 3, 1, seed);
        let branch = [(3, 1), (3, CHANNELS), (1, 1)];
        let branch = branch
            .into_iter()
            .fold(stem, |from, (side, groups)| program.trial_layer(from, side, groups, seed));
        let (shape, sums) = (program.slots[stem].shape, Kind::Sums { scales: vec![1.0; CHANNELS] });
        let added = program.push(Kernel::AddInt { factors: [3, 5] }, vec![stem, branch], shape, sums.clone());
        let codes = program.trial_codes(added, 0.125);
        let mean = Kernel::MeanInt { window: Window::new([shape.height, shape.width]), factors: vec![1] };
        program.outputs = vec![program.push(mean, vec![codes], Shape::new(CHANNELS, 1, 1), sums)];
        program
    }

    fn trial_layer(&mut self, from: SlotId, side: usize, groups: usize, seed: u32) -> SlotId {
        let (input, window) = (self.slots[from].shape, Window::new([side; 2]).with_padding(side / 2));
        let conv = Conv { input, output: Shape { channels: CHANNELS, ..input }, window, groups };
        let scattered =
            |nth: usize| ((nth as u32 ^ seed).wrapping_pow(2).wrapping_mul(2_654_435_761) >> 24) as i8;
        let weights = IntegerWeights {
            codes: (0..CHANNELS * conv.fan_in()).map(scattered).collect(),
            bias: (0..CHANNELS).map(|nth| 50 * i32::from(scattered(nth))).collect(),
            ..IntegerWeights::default()
        };
        let kernel = Kernel::ConvInt { conv, weights: weights.into() };
        let sums = self.push(kernel, vec![from], conv.output, Kind::Sums { scales: vec![1.0; CHANNELS] });
        self.trial_codes(sums, 1.0 / (64.0 * (conv.fan_in() as f64).sqrt()))
    }

    fn trial_codes(&mut self, sums: SlotId, ratio: f64) -> SlotId {
        let kernel = Kernel::Requantize(vec![Multiplier::new(ratio); CHANNELS]);
        self.push(kernel, vec![sums], self.slots[sums].shape, Kind::Codes(LEVELS))
    }
}
