//! Kernels that take values from other places.

use super::pass::{Pass, Stored, lowest_code};
use crate::{Blend, Foreign, Rearrangement, Shape, Slot};

pub(super) fn concat<A: Stored, B: Stored<Wide = A::Wide>>(operands: [&Slot; 2]) -> Pass {
    let ([first, second], lowest) = (operands.map(|slot| slot.shape.channels), operands.map(lowest_code));
    Pass::vectorized(
        2,
        #[inline(always)]
        move |strip, results: &mut [A::Wide]| {
            let pairs =
                strip.operand::<A>(0).chunks_exact(first).zip(strip.operand::<B>(1).chunks_exact(second));
            for (pixel, (a, b)) in results.chunks_exact_mut(first + second).zip(pairs) {
                let (start, end) = pixel.split_at_mut(first);
                start.iter_mut().zip(a).for_each(|(result, a)| *result = a.widen(lowest[0]));
                end.iter_mut().zip(b).for_each(|(result, b)| *result = b.widen(lowest[1]));
            }
        },
    )
}

pub(super) fn gather<X: Stored>(from: &Slot, to: Shape, by: &Rearrangement) -> Pass {
    let (size, lowest, by) = (from.shape.size(), lowest_code(from), by.clone());
    let is_run = |pixel: &[u32]| {
        (pixel[pixel.len() - 1] as usize) < size
            && pixel.windows(2).all(|two| two[0].wrapping_add(1) == two[1])
    };
    let copies_pixels = to.channels >= 8 && by.sources().chunks(to.channels).all(is_run);
    let pass = Pass::vectorized(
        0,
        #[inline(always)]
        move |strip, mut results: &mut [X::Wide]| {
            for (sample, pixels) in strip.by_sample(to.pixels()) {
                let values = &strip.operand::<X>(0)[sample * size..][..size];
                let sources = &by.sources()[pixels.start * to.channels..pixels.end * to.channels];
                let results = results.split_off_mut(..sources.len()).unwrap_or_default();
                if copies_pixels {
                    for (pixel, &source) in
                        results.chunks_exact_mut(to.channels).zip(sources.iter().step_by(to.channels))
                    {
                        pixel
                            .iter_mut()
                            .zip(&values[source as usize..])
                            .for_each(|(to, x)| *to = x.widen(lowest));
                    }
                } else {
                    for (result, &source) in results.iter_mut().zip(sources) {
                        *result =
                            values.get(source as usize).map_or_else(Default::default, |x| x.widen(lowest));
                    }
                }
            }
        },
    );
    Pass { work: if copies_pixels { 8 } else { 32 }, ..pass }
}

pub(super) fn resize<X: Stored>(
    from: &Slot,
    blends: &[Vec<Blend>; 2],
    shares: fn(Blend) -> [X::Wide; 2],
) -> Pass {
    let (shape, lowest) = (from.shape, lowest_code(from));
    let [rows, columns] =
        blends.each_ref().map(|all| Vec::from_iter(all.iter().map(|&it| (it.sources, shares(it)))));
    let pass = Pass::vectorized(
        0,
        #[inline(always)]
        move |strip, results: &mut [X::Wide]| {
            let (values, mut results) = (strip.operand::<X>(0), results.chunks_exact_mut(shape.channels));
            for (sample, pixels) in strip.by_sample(rows.len() * columns.len()) {
                for (pixel, results) in pixels.zip(&mut results) {
                    let ((ys, [upper, lower]), (xs, [left, right])) =
                        (rows[pixel / columns.len()], columns[pixel % columns.len()]);
                    let at = |y: usize, x: usize| {
                        let pixel = sample * shape.pixels() + ys[y] as usize * shape.width + xs[x] as usize;
                        &values[pixel * shape.channels..][..shape.channels]
                    };
                    let across = |(a, b): (&X, &X)| a.widen(lowest) * left + b.widen(lowest) * right;
                    let corners = at(0, 0).iter().zip(at(0, 1)).zip(at(1, 0).iter().zip(at(1, 1)));
                    for (result, (above, below)) in results.iter_mut().zip(corners) {
                        *result = across(above) * upper + across(below) * lower;
                    }
                }
            }
        },
    );
    Pass { work: 24, ..pass }
}

/// The library takes whole samples.
pub(super) fn foreign(foreign: &Foreign, operands: &[&Slot]) -> Pass {
    let (function, output) = (foreign.function.clone(), foreign.output);
    let sizes = Vec::from_iter(operands.iter().map(|slot| slot.shape.size()));
    let pass = Pass::new(0, move |strip, results: &mut [f32], _| {
        results.fill(f32::NAN);
        for ((sample, _), result) in strip.by_sample(output.pixels()).zip(results.chunks_mut(output.size())) {
            let own =
                sizes.iter().enumerate().map(|(nth, &size)| &strip.operand(nth)[sample * size..][..size]);
            function.run(&Vec::from_iter(own), result);
        }
    });
    Pass { granule: output.pixels(), ..pass }
}
