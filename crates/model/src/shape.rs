//! The geometry of activations and of the windows that slide over them.

use std::{fmt, ops::Range};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::error::Mismatch;

/// The most values in one sample's activation. ResNet-50's largest has 802,816.
pub(crate) const MOST_VALUES: usize = 1 << 26;

/// The number of values in an array of these sides, if that is from 1 to `MOST_VALUES`.
pub fn volume(sides: &[usize]) -> Option<usize> {
    let product = sides.iter().try_fold(1usize, |product, &side| product.checked_mul(side));
    product.filter(|product| (1..=MOST_VALUES).contains(product))
}

/// One sample's activation. Its values are stored pixel by pixel, channels innermost.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Shape {
    pub channels: usize,
    pub height: usize,
    pub width: usize,
}

impl Shape {
    pub fn new(channels: usize, height: usize, width: usize) -> Self {
        Self { channels, height, width }
    }

    /// Height times width.
    pub fn pixels(self) -> usize {
        self.height * self.width
    }

    /// Channels, height and width.
    pub fn sides(self) -> [usize; 3] {
        [self.channels, self.height, self.width]
    }

    /// Whether an activation may have this shape: at least one value, and at most `MOST_VALUES`.
    pub fn is_within_limits(self) -> bool {
        volume(&self.sides()).is_some()
    }

    /// Reorders one sample from planes, as PyTorch stores it, to channels innermost.
    pub fn interleave<T: Copy>(self, planes: &[T]) -> Vec<T> {
        let (mut values, pixels) = (planes.to_vec(), self.pixels());
        let channels = planes.len() / pixels;
        for channel in 0..channels {
            for pixel in 0..pixels {
                values[pixel * channels + channel] = planes[channel * pixels + pixel];
            }
        }
        values
    }

    /// The number of values.
    pub fn size(self) -> usize {
        self.channels * self.pixels()
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}×{}×{}", self.channels, self.height, self.width)
    }
}

/// A sliding window. Each pair is vertical, then horizontal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Window {
    pub kernel: [usize; 2],
    pub stride: [usize; 2],
    pub dilation: [usize; 2],
    /// The padding above and to the left.
    pub pad_before: [usize; 2],
    /// The padding below and to the right.
    pub pad_after: [usize; 2],
}

impl Window {
    /// A window with a stride of 1 and no padding.
    pub fn new(kernel: [usize; 2]) -> Self {
        Self { kernel, stride: [1; 2], dilation: [1; 2], pad_before: [0; 2], pad_after: [0; 2] }
    }

    /// The same stride along both axes.
    pub fn with_stride(self, stride: usize) -> Self {
        Self { stride: [stride; 2], ..self }
    }

    /// The same padding on all four sides.
    pub fn with_padding(self, padding: usize) -> Self {
        Self { pad_before: [padding; 2], pad_after: [padding; 2], ..self }
    }

    /// The number of pixels that it reads at each place.
    pub fn taps(self) -> usize {
        self.kernel[0] * self.kernel[1]
    }

    /// The input pixels from the first tap to the last, along one axis.
    pub fn reach(self, axis: usize) -> usize {
        self.kernel[axis].saturating_sub(1).saturating_mul(self.dilation[axis]).saturating_add(1)
    }

    /// Whether it has one place, where it reads the whole input and no padding.
    pub fn covers(self, input: Shape) -> bool {
        self.kernel == [input.height, input.width] && self.padded(input) == input
    }

    /// The input with its padding.
    pub fn padded(self, input: Shape) -> Shape {
        let side = |axis: usize, len: usize| {
            len.saturating_add(self.pad_before[axis]).saturating_add(self.pad_after[axis])
        };
        Shape::new(input.channels, side(0, input.height), side(1, input.width))
    }

    /// The output's shape, or `None` if the window does not fit the input, or a size is beyond the limit.
    pub fn output(self, input: Shape, channels: usize) -> Option<Shape> {
        let padded = Some(self.padded(input)).filter(|padded| padded.is_within_limits())?;
        let side = |axis: usize, len: usize| {
            let room = len
                .checked_sub(self.reach(axis))
                .filter(|_| self.kernel[axis].min(self.dilation[axis]) > 0)?;
            Some(room.checked_div(self.stride[axis])? + 1)
        };
        Some(Shape::new(channels, side(0, padded.height)?, side(1, padded.width)?))
            .filter(|output| output.is_within_limits())
    }

    /// As [`Window::output`], with the reason if there is none.
    pub(crate) fn slid(self, input: Shape, channels: usize) -> Result<Shape, Mismatch> {
        self.output(input, channels).ok_or_else(|| {
            let [height, width] = self.kernel;
            Mismatch::new(
                format!("room for a {height}×{width} window, in at most {MOST_VALUES} values"),
                input,
            )
        })
    }

    /// The shape that a pool with this window gives.
    pub(crate) fn pooled(self, input: Shape) -> Result<Shape, Mismatch> {
        let output = self.slid(input, input.channels)?;
        let reaches_input = |axis: usize, len: usize, places: usize| {
            let span = self.pad_before[axis]..self.pad_before[axis] + len;
            (0..places).all(|place| self.taps_within(axis, place, span.clone()) > 0)
        };
        if !(reaches_input(0, input.height, output.height) && reaches_input(1, input.width, output.width)) {
            return Err(Mismatch::new("a pixel in every window", "one of nothing but padding"));
        }
        // A code of 255 in each tap must fit an i32, and the work on one channel is bounded too.
        if self.taps() > 1 << 23 || self.taps() as u64 * output.pixels() as u64 > MOST_VALUES as u64 {
            return Err(Mismatch::new("a smaller window", format!("{:?} on {input}", self.kernel)));
        }
        Ok(output)
    }

    /// How many taps fall within `span` of the padded input, for the output at `place` along one axis.
    fn taps_within(self, axis: usize, place: usize, span: Range<usize>) -> usize {
        let before = |edge: usize| {
            edge.saturating_sub(place * self.stride[axis])
                .div_ceil(self.dilation[axis])
                .min(self.kernel[axis])
        };
        before(span.end) - before(span.start)
    }

    /// The taps that fall inside the input for output pixel (`y`, `x`), each with its input pixel.
    #[inline(always)]
    pub fn visit(self, input: Shape, y: usize, x: usize, mut visitor: impl FnMut(usize, usize)) {
        let position = |axis: usize, out: usize, tap: usize| {
            (out * self.stride[axis] + tap * self.dilation[axis]).wrapping_sub(self.pad_before[axis])
        };
        for tap_y in 0..self.kernel[0] {
            for tap_x in 0..self.kernel[1] {
                let (row, column) = (position(0, y, tap_y), position(1, x, tap_x));
                if row < input.height && column < input.width {
                    visitor(tap_y * self.kernel[1] + tap_x, row * input.width + column);
                }
            }
        }
    }
}

/// An average pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Average {
    pub window: Window,
    /// If padding counts as zeros, how much of `pad_after` does: what PyTorch's `ceil_mode` adds never counts.
    pub counted_after: Option<[usize; 2]>,
}

impl Average {
    /// One window over the whole input.
    pub fn global(input: Shape) -> Self {
        Self { window: Window::new([input.height, input.width]), counted_after: None }
    }

    /// What the total of each output pixel is divided by.
    pub fn counts(self, input: Shape, output: Shape) -> Vec<u32> {
        let along = |axis: usize, place: usize, len: usize| {
            let end = self.window.pad_before[axis] + len;
            let span = self.counted_after.map_or(end - len..end, |after| 0..end.saturating_add(after[axis]));
            self.window.taps_within(axis, place, span) as u32
        };
        (0..output.pixels())
            .map(|pixel| {
                along(0, pixel / output.width, input.height) * along(1, pixel % output.width, input.width)
            })
            .collect()
    }
}

/// A convolution's geometry. A linear layer is one whose window covers its whole input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Conv {
    pub input: Shape,
    pub output: Shape,
    pub window: Window,
    pub groups: usize,
}

impl Conv {
    /// The number of weights of one output channel.
    pub fn fan_in(self) -> usize {
        self.input.channels / self.groups * self.window.taps()
    }

    /// The input channels that any of these output channels reads.
    pub fn input_channels(self, outputs: Range<usize>) -> Range<usize> {
        let (inputs_per_group, outputs_per_group) =
            (self.input.channels / self.groups, self.output.channels / self.groups);
        let last = outputs.end.min(self.output.channels) - 1;
        outputs.start / outputs_per_group * inputs_per_group
            ..(last / outputs_per_group + 1) * inputs_per_group
    }

    /// The weight between two channels, from PyTorch's layout. It is zero where the channels are not
    /// connected or do not exist, so that kernels can work on whole blocks of them.
    pub fn weight<T: Copy + Default>(self, weights: &[T], output: usize, input: usize, tap: usize) -> T {
        if output >= self.output.channels {
            return T::default();
        }
        let inputs = self.input_channels(output..output + 1);
        if !inputs.contains(&input) {
            return T::default();
        }
        weights[output * self.fan_in() + (input - inputs.start) * self.window.taps() + tap]
    }
}
