//! What a layer read at some of its outputs, and how far that put it from the float model.

use clipscope_quant::{Cpu, Levels};

use crate::Problem;

/// Rows become columns this many at a time, so that both stay in cache.
const TILE: usize = 64;

/// Rows, which are kept column by column, as the products read them.
pub struct Rows {
    count: usize,
    filled: usize,
    taps: usize,
    levels: Levels,
    /// Each input's code on every row, as a signed byte. Inputs are in the order of a channel's weights.
    inputs: Vec<i8>,
    /// Each output channel's error on every row, in steps of the input.
    errors: Vec<f32>,
}

impl Rows {
    /// Room for `count` rows of a layer that reads `channels` under each of `taps`, at these levels.
    pub fn new(count: usize, [taps, channels]: [usize; 2], outputs: usize, levels: Levels) -> Self {
        let (inputs, errors) = (vec![0; taps * channels * count], vec![0.0; outputs * count]);
        Self { count, filled: 0, taps, levels, inputs, errors }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// Returns the codes of the quantized network's values, and takes their levels off the float network's.
    pub fn quantize(&self, cpu: Cpu, quantized: &[f32], float: &mut [f32]) -> Vec<i16> {
        const PIECE: usize = 1 << 15;
        let (levels, mut codes) = (self.levels, vec![0; quantized.len()]);
        cpu.change_chunks(&mut codes, PIECE, |at, codes| {
            cpu.quantize_to(&quantized[at..][..codes.len()], levels, codes)
        });
        cpu.change_chunks(float, PIECE, |at, values| {
            values
                .iter_mut()
                .zip(&codes[at..])
                .for_each(|(value, &code)| *value -= f32::from(code) * levels.step);
        });
        codes
    }

    /// Adds rows. Their codes come tap by tap with channels innermost.
    pub fn extend(&mut self, cpu: Cpu, codes: &[i16], errors: &[f32]) {
        let Self { count, filled, taps, levels, .. } = *self;
        let offset = self.offset() as i16;
        let (width, outputs) = (self.inputs.len() / count, self.errors.len() / count);
        let added = errors.len() / outputs;
        cpu.change_chunks(&mut self.inputs, TILE * count, |at, columns| {
            let place = |input: usize| input % taps * (width / taps) + input / taps;
            transpose(
                &codes[..added * width],
                width,
                (columns, count, filled),
                |nth| place(at / count + nth),
                |code| (code - offset) as i8,
            );
        });
        cpu.change_chunks(&mut self.errors, TILE * count, |at, columns| {
            transpose(
                errors,
                outputs,
                (columns, count, filled),
                |nth| at / count + nth,
                |error| error * levels.step.recip(),
            );
        });
        self.filled += added;
    }

    /// The problem of one of the layer's equal groups. `weights` are those of all groups.
    pub fn of_group<'a>(&'a self, weights: &'a [f32], group: usize, groups: usize) -> Problem<'a> {
        let part = |len: usize| group * (len / groups)..(group + 1) * (len / groups);
        Problem {
            weights: &weights[part(weights.len())],
            rows: self.count,
            inputs: &self.inputs[part(self.inputs.len())],
            offset: self.offset(),
            errors: self.errors[part(self.errors.len())].to_vec(),
        }
    }

    /// What is taken off the codes, to make signed bytes of them.
    fn offset(&self) -> i32 {
        self.levels.lowest - i32::from(i8::MIN)
    }
}

/// Copies from rows of `width` to columns of `len`, from the place `first` on. `place` finds a column in a row.
fn transpose<A: Copy, B>(
    rows: &[A],
    width: usize,
    (columns, len, first): (&mut [B], usize, usize),
    place: impl Fn(usize) -> usize,
    convert: impl Fn(A) -> B,
) {
    let places: Vec<usize> = (0..columns.len() / len).map(place).collect();
    for (tile, first) in rows.chunks(TILE * width).zip((first..).step_by(TILE)) {
        for (column, &place) in columns.chunks_mut(len).zip(&places) {
            column[first..]
                .iter_mut()
                .zip(tile.chunks_exact(width))
                .for_each(|(to, row)| *to = convert(row[place]));
        }
    }
}
