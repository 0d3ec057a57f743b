//! Convolution without groups, and its two gradients, with nothing unfolded.

use std::array;

use clipscope_model::Conv;
use fearless_simd::Simd;
use rayon::prelude::*;

use super::{
    geometry::{BLOCK, Geometry},
    tile::{Aligned, Vector, accumulate, add_to, lanes_for, load, multiply_add, store, with_tile},
};

/// Rows of weights that are transposed together. More would evict each other from the cache.
const BAND: usize = 8;
const MOST_LANES: usize = 64;

pub(super) fn forward(conv: Conv, x: &[f32], weights: &[f32], bias: &[f32]) -> Vec<f32> {
    let (batch, fan_in, lanes) =
        (x.len() / conv.input.size(), conv.fan_in(), lanes_for(conv.output.channels));
    let geometry = Geometry::shared(conv, batch);
    // A panel has the bias and then the weights of `lanes` output channels, side by side.
    let pack = |(rows, bias): (&[f32], &[f32])| {
        let mut panel = Aligned::zeros((1 + fan_in) * lanes);
        panel[..bias.len()].copy_from_slice(bias);
        for (first, rows) in (0..).step_by(BAND).zip(rows.chunks(BAND * fan_in)) {
            for (packed, &place) in panel[lanes..].chunks_exact_mut(lanes).zip(&geometry.weight_places) {
                packed[first..]
                    .iter_mut()
                    .zip(rows.chunks_exact(fan_in))
                    .for_each(|(packed, row)| *packed = row[place]);
            }
        }
        panel
    };
    let panels: Vec<Aligned> =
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
fn forward_group<S: Simd, V: Vector<S>, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    geometry: &Geometry,
    padded: &[f32],
    panels: &[Aligned],
    output: &mut [f32],
) {
    let (channels, lanes) = (geometry.conv.output.channels, VECTORS * V::LEN);
    for (output, corners) in output.chunks_mut(BLOCK * channels).zip(geometry.corners.chunks(BLOCK)) {
        for (first, panel) in (0..).step_by(lanes).zip(panels) {
            let (bias, weights) = panel.split_at(lanes);
            for (output, corners) in output.chunks_mut(ROWS * channels).zip(corners.chunks(ROWS)) {
                let corners: [usize; ROWS] = array::from_fn(|row| corners[row.min(corners.len() - 1)]);
                let mut tile: [[V; VECTORS]; ROWS] = [load(simd, bias); ROWS];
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
                if output.len() == ROWS * channels && first + lanes <= channels {
                    for (row, sums) in tile.into_iter().enumerate() {
                        store(&mut output[row * channels + first..], sums);
                    }
                    continue;
                }
                let mut whole = [[0.0; MOST_LANES]; ROWS];
                for (whole, sums) in whole.iter_mut().zip(tile) {
                    store(whole, sums);
                }
                for (pixel, whole) in output.chunks_mut(channels).zip(&whole) {
                    pixel[first..].iter_mut().zip(&whole[..lanes]).for_each(|(value, sum)| *value = *sum);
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
        let mut panel = Aligned::zeros(conv.output.channels * lanes);
        for (packed, row) in panel.chunks_exact_mut(lanes).zip(weights.chunks_exact(conv.fan_in())) {
            packed.iter_mut().zip(places).for_each(|(packed, &place)| *packed = row[place]);
        }
        (start, panel)
    };
    let panels: Vec<(usize, Aligned)> = geometry.pieces(lanes).into_par_iter().map(pack).collect();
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
fn input_gradient_group<S: Simd, V: Vector<S>, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    geometry: &Geometry,
    gradient: &[f32],
    panels: &[(usize, Aligned)],
    padded: &mut [f32],
) {
    let channels = geometry.conv.output.channels;
    for (gradient, corners) in gradient.chunks(BLOCK * channels).zip(geometry.corners.chunks(BLOCK)) {
        let corners = &corners[..gradient.len() / channels];
        for (start, panel) in panels {
            for (nth, corners) in corners.chunks(ROWS).enumerate() {
                let pixels = array::from_fn(|row| (nth * ROWS + row.min(corners.len() - 1)) * channels);
                let zeros = [[V::splat(simd, 0.0); VECTORS]; ROWS];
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

/// This runs on one thread.
pub(super) fn weight_gradient(conv: Conv, gradient: &[f32], x: &[f32]) -> Vec<f32> {
    let geometry = Geometry::new(conv, x.len() / conv.input.size());
    with_tile!(lanes_for(conv.output.channels), weight_gradient_tiles(&geometry, gradient, x))
}

#[inline(always)]
fn weight_gradient_tiles<S: Simd, V: Vector<S>, const ROWS: usize, const VECTORS: usize>(
    simd: S,
    geometry: &Geometry,
    gradient: &[f32],
    x: &[f32],
) -> Vec<f32> {
    let (conv, lanes, pieces) = (geometry.conv, VECTORS * V::LEN, geometry.pieces(ROWS));
    let (channels, panel_len) = (conv.output.channels, pieces.len() * ROWS * lanes);
    let mut totals = Aligned::zeros(channels.div_ceil(lanes) * panel_len);
    let (mut padded, mut panel) = (geometry.scratch(), Aligned::zeros(BLOCK * lanes));
    let (padded, panel) = (&mut padded[..], &mut panel[..]);
    let groups = gradient
        .chunks(geometry.images * conv.output.size())
        .zip(x.chunks(geometry.images * conv.input.size()));
    for (gradient, x) in groups {
        geometry.pad(x, padded);
        for (gradient, corners) in gradient.chunks(BLOCK * channels).zip(geometry.corners.chunks(BLOCK)) {
            let corners = &corners[..gradient.len() / channels];
            for (first, totals) in (0..).step_by(lanes).zip(totals.chunks_mut(panel_len)) {
                for (packed, pixel) in panel.chunks_exact_mut(lanes).zip(gradient.chunks_exact(channels)) {
                    match pixel[first..].get(..lanes) {
                        Some(whole) => packed.copy_from_slice(whole),
                        None => packed[..channels - first].copy_from_slice(&pixel[first..]),
                    }
                }
                for ((start, _), totals) in pieces.iter().zip(totals.chunks_exact_mut(ROWS * lanes)) {
                    let mut tile = [[V::splat(simd, 0.0); VECTORS]; ROWS];
                    let last = padded.len() - start - ROWS;
                    let values = &padded[*start..][..last + ROWS];
                    for (&corner, vectors) in corners.iter().zip(panel.chunks_exact(lanes)) {
                        let vectors = load(simd, vectors);
                        for (sums, &value) in tile.iter_mut().zip(&values[corner.min(last)..][..ROWS]) {
                            multiply_add(sums, V::splat(simd, value), vectors);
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
        for (first, rows) in (0..).step_by(BAND).zip(rows.chunks_mut(BAND * conv.fan_in())) {
            for ((_, places), totals) in pieces.iter().zip(totals.chunks_exact(ROWS * lanes)) {
                for (&place, totals) in places.iter().zip(totals.chunks_exact(lanes)) {
                    rows.chunks_exact_mut(conv.fan_in())
                        .zip(&totals[first..])
                        .for_each(|(row, &total)| row[place] = total);
                }
            }
        }
    }
    weights
}
