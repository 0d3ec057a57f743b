//! Rounding one input at a time, with each error spread over the inputs still to come.

use clipscope_quant::Grid;
use faer::{Accum, Par, linalg::matmul::matmul};

use crate::cholesky::{Factor, rows_of};

/// The errors of this many inputs are spread among themselves one by one, and over all others in one product.
const BLOCK: usize = 64;

/// Each weight waits for the one before it, so this many channels take turns.
const TOGETHER: usize = 4;

/// This many of a channel's first weights are kept to be drawn.
const KEPT_NUDGES: usize = 32;

/// What happened to one weight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Nudge {
    /// Its place in its channel.
    pub input: usize,
    /// The value that would be best if nothing were rounded.
    pub aim: f32,
    /// Where the errors of the weights before it had moved it, when its turn came.
    pub moved: f32,
}

/// One output channel's weights as codes, in the order of the factor.
#[derive(Clone, Default)]
pub(crate) struct Rounded {
    pub(crate) clip: f32,
    pub(crate) codes: Vec<i8>,
    /// The mean square of what rounding adds to the channel's output.
    pub(crate) error: f64,
    pub(crate) nudges: Vec<Nudge>,
}

/// Rounds each channel of `aims`, which has a clip, from its last weight to its first.
///
/// The error of `e` is `|Lᵀe|²`. Its last term holds the last weight alone, and each term before that one weight more.
/// So each weight in turn gets the level that makes its own term least.
pub(crate) fn sweep(factor: &Factor, aims: &[f64], clips: &[f32], grid: Grid) -> Vec<Rounded> {
    let width = factor.width();
    let mut all: Vec<Rounded> =
        clips.iter().map(|&clip| Rounded { clip, codes: vec![0; width], ..Rounded::default() }).collect();
    // Once a weight is rounded, its place here holds its error. Before that it holds the others' part of its term.
    let mut carried = vec![0.0; aims.len()];
    for start in (0..width).step_by(BLOCK).rev() {
        let end = width.min(start + BLOCK);
        for ((all, aims), carried) in all
            .chunks_mut(TOGETHER)
            .zip(aims.chunks(TOGETHER * width))
            .zip(carried.chunks_mut(TOGETHER * width))
        {
            let steps: [f32; TOGETHER] = std::array::from_fn(|nth| grid.step(all[nth % all.len()].clip));
            for input in (start..end).rev() {
                let row = factor.row(input);
                for (nth, (rounded, step)) in all.iter_mut().zip(steps).enumerate() {
                    let (aim, carried) = (aims[nth * width + input], &mut carried[nth * width..][..=input]);
                    let moved = aim + carried[input] / row[input];
                    let code = if rounded.clip > 0.0 { grid.code(moved as f32, step) } else { 0 };
                    let level = f64::from(code) * f64::from(step);
                    rounded.codes[input] = code as i8;
                    rounded.error += ((moved - level) * row[input]).powi(2);
                    if rounded.nudges.len() < KEPT_NUDGES {
                        rounded.nudges.push(Nudge { input, aim: aim as f32, moved: moved as f32 });
                    }
                    carried[input] = aim - level;
                    let earlier = carried[start..input].iter_mut().zip(&row[start..]);
                    earlier.for_each(|(carried, share)| *carried += (aim - level) * share);
                }
            }
        }
        if start > 0 {
            let (earlier, errors) = rows_of(&mut carried, width).split_at_col_mut(start);
            let shares = factor.matrix().submatrix(start, 0, end - start, start);
            matmul(earlier, Accum::Add, errors.subcols(0, end - start), shares, 1.0, Par::Seq);
        }
    }
    all
}
