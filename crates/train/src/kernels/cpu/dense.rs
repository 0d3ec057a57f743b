//! Convolution without groups, and its two gradients, with nothing unfolded.
//!
//! With channels innermost, a window is a few runs of neighbouring values in the padded input. Each of the three
//! products keeps a tile of sums in registers: `ROWS` values, broadcast one by one, times `VECTORS` vectors.

use std::{array, ops::Range};

use clipscope_model::{Conv, Shape};
use fearless_simd::{Level, dispatch, f32x8, prelude::*};
use rayon::prelude::*;

const LANES: usize = 8;
/// Output pixels that are worked on together, while their values are in cache.
const BLOCK: usize = 240;
/// Tiles reach this far past a run, with zeros or with sums that are dropped.
const SLACK: usize = 16;

type Tile<S, const ROWS: usize, const VECTORS: usize> = [[f32x8<S>; VECTORS]; ROWS];

/// Runs a kernel with the tile for this many lanes. Either fills most of AVX2's sixteen registers.
macro_rules! with_tile {
    ($lanes:expr, $kernel:ident($($argument:expr),*)) => {
        if $lanes == LANES {
            dispatch!(Level::new(), simd => $kernel::<_, 8, 1>(simd, $($argument),*))
        } else {
            dispatch!(Level::new(), simd => $kernel::<_, 6, 2>(simd, $($argument),*))
        }
    };
}

/// The lanes of the tile that suits rows of this length.
fn lanes_for(len: usize) -> usize {
    if len <= LANES { LANES } else { 2 * LANES }
}

/// Where windows lie in a group of padded images.
struct Geometry {
    conv: Conv,
    padded: Shape,
    /// Images in a group.
    images: usize,
    /// The start of each output pixel's window.
    corners: Vec<usize>,
    /// The start of each run, from the corner.
    runs: Vec<usize>,
    run_len: usize,
    /// For each value of each run in turn, its weight's place in PyTorch's row.
    weight_places: Vec<usize>,
}

impl Geometry {
    fn new(conv: Conv, most_images: usize) -> Self {
        let Conv { input, output, window, .. } = conv;
        let (padded, images) = (window.padded(input), (BLOCK / output.pixels()).clamp(1, most_images));
        let place = |y: usize, x: usize| (y * padded.width + x) * input.channels;
        let corner = |pixel: usize| {
            let (image, within) = (pixel / output.pixels(), pixel % output.pixels());
            image * padded.size()
                + place(within / output.width * window.stride[0], within % output.width * window.stride[1])
        };
        let taps_per_run = if window.dilation[1] == 1 { window.kernel[1] } else { 1 };
        let run = |tap: usize| {
            place(tap / window.kernel[1] * window.dilation[0], tap % window.kernel[1] * window.dilation[1])
        };
        Self {
            conv,
            padded,
            images,
            corners: (0..images * output.pixels()).map(corner).collect(),
            runs: (0..window.taps()).step_by(taps_per_run).map(run).collect(),
            run_len: taps_per_run * input.channels,
            weight_places: (0..conv.fan_in())
                .map(|at| at % input.channels * window.taps() + at / input.channels)
                .collect(),
        }
    }

    /// For a batch that all threads share.
    fn shared(conv: Conv, batch: usize) -> Self {
        Self::new(conv, batch.div_ceil(rayon::current_num_threads()))
    }

    fn scratch(&self) -> Vec<f32> {
        vec![0.0; self.images * self.padded.size() + SLACK]
    }

    /// Where each row of the group's images lies in the padded ones.
    fn rows(&self) -> impl Iterator<Item = Range<usize>> {
        let Conv { input, window, .. } = self.conv;
        (0..self.images * input.height).map(move |row| {
            let y = row / input.height * self.padded.height + row % input.height + window.pad_before[0];
            let start = (y * self.padded.width + window.pad_before[1]) * input.channels;
            start..start + input.width * input.channels
        })
    }

    fn pad(&self, images: &[f32], padded: &mut [f32]) {
        for (row, place) in images.chunks(self.conv.input.width * self.conv.input.channels).zip(self.rows()) {
            padded[place].copy_from_slice(row);
        }
    }

    /// Each run in pieces of at most `len`: where the piece starts from the corner, and its weights' places.
    fn pieces(&self, len: usize) -> Vec<(usize, &[usize])> {
        let runs = self.runs.iter().zip(self.weight_places.chunks(self.run_len));
        runs.flat_map(|(&run, places)| (run..).step_by(len).zip(places.chunks(len))).collect()
    }
}

#[inline(always)]
fn load<S: Simd, const VECTORS: usize>(simd: S, values: &[f32]) -> [f32x8<S>; VECTORS] {
    let mut vectors = [f32x8::splat(simd, 0.0); VECTORS];
    for (vector, lanes) in vectors.iter_mut().zip(values[..VECTORS * LANES].as_chunks().0) {
        *vector = f32x8::load_array_ref(simd, lanes);
    }
    vectors
}

/// Adds `rows[r][k] · panel[k]` to row `r` of the tile, for every `k` of the panel.
#[inline(always)]
fn accumulate<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    mut tile: Tile<S, ROWS, VECTORS>,
    values: &[f32],
    starts: [usize; ROWS],
    panel: &[f32],
) -> Tile<S, ROWS, VECTORS> {
    let panel = panel.as_chunks::<LANES>().0.as_chunks::<VECTORS>().0;
    let mut rows = [values; ROWS];
    for (row, start) in rows.iter_mut().zip(starts) {
        *row = &values[start..][..panel.len()];
    }
    for (k, vectors) in (0..panel.len()).zip(panel) {
        let vectors: [_; VECTORS] = load(simd, vectors.as_flattened());
        for (sums, row) in tile.iter_mut().zip(rows) {
            multiply_add(sums, f32x8::splat(simd, row[k]), vectors);
        }
    }
    tile
}

#[inline(always)]
fn multiply_add<S: Simd, const VECTORS: usize>(
    sums: &mut [f32x8<S>; VECTORS],
    value: f32x8<S>,
    vectors: [f32x8<S>; VECTORS],
) {
    for (sum, vector) in sums.iter_mut().zip(vectors) {
        *sum = value.mul_add(vector, *sum);
    }
}

#[inline(always)]
fn add_to<S: Simd, const VECTORS: usize>(simd: S, totals: &mut [f32], sums: [f32x8<S>; VECTORS]) {
    for (lanes, sum) in totals[..VECTORS * LANES].as_chunks_mut().0.iter_mut().zip(sums) {
        (f32x8::load_array_ref(simd, lanes) + sum).store_array(lanes);
    }
}

pub(super) fn forward(conv: Conv, x: &[f32], weights: &[f32], bias: &[f32]) -> Vec<f32> {
    let (batch, fan_in, lanes) =
        (x.len() / conv.input.size(), conv.fan_in(), lanes_for(conv.output.channels));
    let geometry = Geometry::shared(conv, batch);
    // A panel has the bias and then the weights of `lanes` output channels, side by side.
    let pack = |(rows, bias): (&[f32], &[f32])| {
        let mut panel = vec![0.0; (1 + fan_in) * lanes];
        panel[..bias.len()].copy_from_slice(bias);
        for (packed, &place) in panel[lanes..].chunks_exact_mut(lanes).zip(&geometry.weight_places) {
            packed.iter_mut().zip(rows.chunks_exact(fan_in)).for_each(|(packed, row)| *packed = row[place]);
        }
        panel
    };
    let panels: Vec<Vec<f32>> =
        weights.par_chunks(lanes * fan_in).zip(bias.par_chunks(lanes)).map(pack).collect();
    let mut output = vec![0.0; batch * conv.output.size()];
    let groups = output
        .par_chunks_mut(geometry.images * conv.output.size())
        .zip(x.par_chunks(geometry.images * conv.input.size()));
    groups.for_each_init(
        || geometry.scratch(),
        |padded, (output, x)| {
            geometry.pad(x, padded);
            with_tile!(lanes, forward_group(&geometry, padded, &panels, output));
        },
    );
    output
}

#[inline(always)]
fn forward_group<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    geometry: &Geometry,
    padded: &[f32],
    panels: &[Vec<f32>],
    output: &mut [f32],
) {
    let (channels, lanes) = (geometry.conv.output.channels, VECTORS * LANES);
    for (output, corners) in output.chunks_mut(BLOCK * channels).zip(geometry.corners.chunks(BLOCK)) {
        for (first, panel) in (0..).step_by(lanes).zip(panels) {
            let (bias, weights) = panel.split_at(lanes);
            for (output, corners) in output.chunks_mut(ROWS * channels).zip(corners.chunks(ROWS)) {
                let corners: [usize; ROWS] = array::from_fn(|row| corners[row.min(corners.len() - 1)]);
                let mut tile: Tile<S, ROWS, VECTORS> = [load(simd, bias); ROWS];
                let run_weights = geometry.run_len * lanes;
                for (nth, &run) in geometry.runs.iter().enumerate() {
                    tile = accumulate(
                        simd,
                        tile,
                        &padded[run..],
                        corners,
                        &weights[nth * run_weights..][..run_weights],
                    );
                }
                let mut sums = [[[0.0; LANES]; VECTORS]; ROWS];
                for (lanes, vector) in sums.as_flattened_mut().iter_mut().zip(tile.as_flattened()) {
                    vector.store_array(lanes);
                }
                for (row, sums) in sums.iter().enumerate() {
                    if row * channels >= output.len() {
                        break;
                    }
                    let (pixel, sums) = (&mut output[row * channels..][first..channels], sums.as_flattened());
                    match pixel.get_mut(..lanes) {
                        Some(whole) => whole.copy_from_slice(sums),
                        None => pixel.copy_from_slice(&sums[..pixel.len()]),
                    }
                }
            }
        }
    }
}

pub(super) fn input_gradient(conv: Conv, gradient: &[f32], weights: &[f32]) -> Vec<f32> {
    let batch = gradient.len() / conv.output.size();
    let geometry = Geometry::shared(conv, batch);
    let lanes = lanes_for(geometry.run_len);
    // A panel has every output channel's weights for one piece of a run.
    let pack = |(start, places): (usize, &[usize])| {
        let mut panel = vec![0.0; conv.output.channels * lanes];
        for (packed, row) in panel.chunks_exact_mut(lanes).zip(weights.chunks_exact(conv.fan_in())) {
            packed.iter_mut().zip(places).for_each(|(packed, &place)| *packed = row[place]);
        }
        (start, panel)
    };
    let panels: Vec<(usize, Vec<f32>)> = geometry.pieces(lanes).into_par_iter().map(pack).collect();
    let mut totals = vec![0.0; batch * conv.input.size()];
    let groups = totals.par_chunks_mut(geometry.images * conv.input.size());
    groups.zip(gradient.par_chunks(geometry.images * conv.output.size())).for_each_init(
        || geometry.scratch(),
        |padded, (totals, gradient)| {
            padded.fill(0.0);
            with_tile!(lanes, input_gradient_group(&geometry, gradient, &panels, padded));
            for (row, place) in totals.chunks_mut(conv.input.width * conv.input.channels).zip(geometry.rows())
            {
                row.copy_from_slice(&padded[place]);
            }
        },
    );
    totals
}

#[inline(always)]
fn input_gradient_group<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    geometry: &Geometry,
    gradient: &[f32],
    panels: &[(usize, Vec<f32>)],
    padded: &mut [f32],
) {
    let channels = geometry.conv.output.channels;
    for (gradient, corners) in gradient.chunks(BLOCK * channels).zip(geometry.corners.chunks(BLOCK)) {
        let corners = &corners[..gradient.len() / channels];
        for (start, panel) in panels {
            for (nth, corners) in corners.chunks(ROWS).enumerate() {
                let pixels = array::from_fn(|row| (nth * ROWS + row.min(corners.len() - 1)) * channels);
                let zeros: Tile<S, ROWS, VECTORS> = [[f32x8::splat(simd, 0.0); VECTORS]; ROWS];
                let tile = accumulate(simd, zeros, gradient, pixels, panel);
                for (row, sums) in tile.into_iter().enumerate() {
                    if let Some(corner) = corners.get(row) {
                        add_to(simd, &mut padded[corner + start..], sums);
                    }
                }
            }
        }
    }
}

/// On one thread.
pub(super) fn weight_gradient(conv: Conv, gradient: &[f32], x: &[f32]) -> Vec<f32> {
    let geometry = Geometry::new(conv, x.len() / conv.input.size());
    with_tile!(lanes_for(conv.output.channels), weight_gradient_tiles(&geometry, gradient, x))
}

#[inline(always)]
fn weight_gradient_tiles<S: Simd, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    geometry: &Geometry,
    gradient: &[f32],
    x: &[f32],
) -> Vec<f32> {
    let (conv, lanes, pieces) = (geometry.conv, VECTORS * LANES, geometry.pieces(ROWS));
    let (channels, panel_len) = (conv.output.channels, pieces.len() * ROWS * lanes);
    let mut totals = vec![0.0; channels.div_ceil(lanes) * panel_len];
    let (mut padded, mut panel) = (geometry.scratch(), [[[0.0; LANES]; VECTORS]; BLOCK]);
    let groups = gradient
        .chunks(geometry.images * conv.output.size())
        .zip(x.chunks(geometry.images * conv.input.size()));
    for (gradient, x) in groups {
        geometry.pad(x, &mut padded);
        for (gradient, corners) in gradient.chunks(BLOCK * channels).zip(geometry.corners.chunks(BLOCK)) {
            let corners = &corners[..gradient.len() / channels];
            for (first, totals) in (0..).step_by(lanes).zip(totals.chunks_mut(panel_len)) {
                for (packed, pixel) in panel.iter_mut().zip(gradient.chunks_exact(channels)) {
                    match pixel[first..].get(..lanes) {
                        Some(whole) => packed.as_flattened_mut().copy_from_slice(whole),
                        None => {
                            packed.as_flattened_mut()[..channels - first].copy_from_slice(&pixel[first..])
                        }
                    }
                }
                for ((start, _), totals) in pieces.iter().zip(totals.chunks_exact_mut(ROWS * lanes)) {
                    let mut tile: Tile<S, ROWS, VECTORS> = [[f32x8::splat(simd, 0.0); VECTORS]; ROWS];
                    let last = padded.len() - start - ROWS;
                    let values = &padded[*start..][..last + ROWS];
                    for (&corner, vectors) in corners.iter().zip(&panel) {
                        let vectors = load(simd, vectors.as_flattened());
                        for (sums, &value) in tile.iter_mut().zip(&values[corner.min(last)..][..ROWS]) {
                            multiply_add(sums, f32x8::splat(simd, value), vectors);
                        }
                    }
                    for (totals, sums) in totals.chunks_exact_mut(lanes).zip(tile) {
                        add_to(simd, totals, sums);
                    }
                }
            }
        }
    }
    let mut weights = vec![0.0; channels * conv.fan_in()];
    for (rows, totals) in weights.chunks_mut(lanes * conv.fan_in()).zip(totals.chunks(panel_len)) {
        for ((_, places), totals) in pieces.iter().zip(totals.chunks_exact(ROWS * lanes)) {
            for (&place, totals) in places.iter().zip(totals.chunks_exact(lanes)) {
                rows.chunks_exact_mut(conv.fan_in()).zip(totals).for_each(|(row, &total)| row[place] = total);
            }
        }
    }
    weights
}
