//! Where a LeNet pads and how it shrinks. Only the inputs of its first linear layer can tell layouts apart.

use super::{builder::same_size, stack::Stack};
use crate::{Shape, Window};

/// How a convolution's output is halved.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Shrink {
    /// A 2×2 pool.
    Pool,
    /// A 3×3 pool with a stride of 2 and this much padding.
    Overlap(usize),
    /// The convolution's own stride.
    Stride,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Layout {
    pub(super) name: &'static str,
    /// How many convolutions, from the first, are padded to keep their size.
    padded: usize,
    shrink: Shrink,
    /// The number of convolutions from one shrinking to the next.
    period: usize,
    /// Whether the last convolution shrinks too when its turn comes.
    shrinks_last: bool,
}

const UNPADDED: Layout =
    Layout { name: "unpadded", padded: 0, shrink: Shrink::Pool, period: 1, shrinks_last: true };
const PADDED: Layout = Layout { name: "padded", padded: usize::MAX, ..UNPADDED };

/// The known layouts. The first is that of PyTorch's tutorial.
pub(super) const LAYOUTS: [Layout; 12] = [
    UNPADDED,
    PADDED,
    Layout { name: "classic", shrinks_last: false, ..UNPADDED },
    Layout { name: "first-padded", padded: 1, ..UNPADDED },
    Layout { name: "classic-padded", padded: 1, shrinks_last: false, ..UNPADDED },
    Layout { name: "pairs", period: 2, ..UNPADDED },
    Layout { name: "pairs-padded", period: 2, ..PADDED },
    Layout { name: "strided", shrink: Shrink::Stride, ..UNPADDED },
    Layout { name: "strided-padded", shrink: Shrink::Stride, ..PADDED },
    Layout { name: "overlapping", shrink: Shrink::Overlap(0), ..UNPADDED },
    Layout { name: "overlapping-padded", shrink: Shrink::Overlap(0), ..PADDED },
    Layout { name: "overlapping-same", shrink: Shrink::Overlap(1), ..PADDED },
];

impl Layout {
    pub(super) fn is_usual(self) -> bool {
        self.shrink == Shrink::Pool
    }

    /// The window of each convolution, and of the pool after it.
    pub(super) fn steps(self, stack: &Stack) -> impl Iterator<Item = (Window, Option<Window>)> {
        (1..).zip(&stack.convolutions).map(move |(nth, layer): (usize, _)| {
            let kernel = [layer.shape[2], layer.shape[3]];
            let window = if nth <= self.padded { same_size(kernel) } else { Window::new(kernel) };
            let shrinks =
                nth.is_multiple_of(self.period) && (self.shrinks_last || nth < stack.convolutions.len());
            match self.shrink {
                _ if !shrinks => (window, None),
                Shrink::Pool => (window, Some(Window::new([2, 2]).with_stride(2))),
                Shrink::Overlap(padding) => {
                    (window, Some(Window::new([3, 3]).with_stride(2).with_padding(padding)))
                }
                Shrink::Stride => (window.with_stride(2), None),
            }
        })
    }

    pub(super) fn fits(self, stack: &Stack, input: Shape) -> bool {
        let flattened =
            self.steps(stack).zip(&stack.convolutions).try_fold(input, |x, ((window, pool), layer)| {
                let x = window.output(x, layer.shape[0]).filter(|_| x.channels == layer.shape[1])?;
                pool.map_or(Some(x), |pool| pool.output(x, x.channels))
            });
        flattened.is_some_and(|shape| shape.size() == stack.linears[0].shape[1])
    }

    pub(super) fn words(self) -> String {
        let padding = match self.padded {
            0 => "no padding",
            1 => "padding on the first alone",
            _ => "padding that keeps their size",
        };
        let place = match (self.period, self.shrinks_last) {
            (1, true) => "each",
            (1, false) => "each but the last",
            _ => "every second one",
        };
        let shrink = match self.shrink {
            Shrink::Pool => "a 2×2 pool after",
            Shrink::Overlap(0) => "a 3×3 pool after",
            Shrink::Overlap(_) => "a padded 3×3 pool after",
            Shrink::Stride => "a stride of 2 in",
        };
        format!("convolutions that have {padding}, and {shrink} {place}")
    }
}
