use bytemuck::Pod;

use super::*;
use crate::{
    Shape, Window,
    cpu::{
        levels,
        pass::{Scratch, Strip},
        scalar,
    },
};

const SAMPLES: usize = 3;

/// Bytes of which half are at the ends of the range, where an instruction that saturates would show.
fn bytes(len: usize) -> Vec<u8> {
    (0..len)
        .map(|nth| ((nth as u32).wrapping_mul(2_654_435_761) >> 11) % 512)
        .map(|it| it.saturating_sub(128).min(255) as u8)
        .collect()
}

/// Runs a pass in strips of one granule and of several, which must give the same.
fn run<X: Pod, T: Pod + PartialEq>(pass: &Pass, conv: Conv, input: &[X]) -> Vec<T> {
    let [short, long] = [1, 5].map(|granules| {
        let (mut sums, mut scratch) = (vec![T::zeroed(); SAMPLES * conv.output.size()], Scratch::default());
        let len = granules * if pass.granule == 1 { 13 } else { pass.granule };
        for (nth, sums) in sums.chunks_mut(len * conv.output.channels).enumerate() {
            let pixels = nth * len..nth * len + sums.len() / conv.output.channels;
            let own = match pass.aligned {
                0 => input,
                _ => &input[pixels.start * conv.input.channels..pixels.end * conv.input.channels],
            };
            let strip = Strip { pixels, operands: &|_| bytemuck::cast_slice(own) };
            (pass.compute)(&strip, bytemuck::cast_slice_mut(sums), &mut scratch);
        }
        sums
    });
    assert!(short == long, "{conv:?}");
    long
}

fn layers() -> Vec<Conv> {
    let spread = Window { dilation: [2, 2], pad_after: [3, 0], ..Window::new([2, 3]) };
    let [one, three, five] = [1, 3, 5].map(|side| Window::new([side; 2]));
    let windows =
        [one, one.with_stride(2), three, three.with_padding(1), three.with_padding(1).with_stride(2)];
    let others =
        [five.with_padding(2), five.with_stride(3), spread, spread.with_stride(2), Window::new([9, 15])];
    let layers = [(1, 1, 1), (3, 6, 1), (5, 19, 1), (7, 61, 1), (2, 210, 1), (17, 37, 1), (32, 80, 1)];
    let grouped = [(18, 18, 18), (3, 3, 3), (32, 32, 32), (6, 66, 3), (5, 10, 5)];
    let conv = |window: Window, (inputs, outputs, groups)| {
        let input = Shape::new(inputs, 9, 15);
        Conv { input, output: window.output(input, outputs).unwrap(), window, groups }
    };
    windows
        .into_iter()
        .chain(others)
        .flat_map(|window| layers.iter().chain(&grouped).map(move |&it| conv(window, it)))
        .collect()
}

#[test]
fn every_instruction_and_algorithm_gives_the_scalar_sums() {
    assert!(layers().into_iter().filter(|&conv| winograd::suits(conv)).count() >= 4);
    for (nth, conv) in layers().into_iter().enumerate() {
        let (x, zero) = (bytes(SAMPLES * conv.input.size()), [0, 37, 128, 255, 1][nth % 5]);
        let codes = Vec::from_iter(x.iter().map(|&byte| i32::from(byte) - i32::from(zero)));
        for narrowing in [0, 1] {
            let weights = IntegerWeights {
                codes: bytes(conv.output.channels * conv.fan_in())
                    .iter()
                    .map(|&it| (it ^ 0x80) as i8 >> narrowing)
                    .collect(),
                bias: (0..conv.output.channels as i32).map(|nth| 1000 * nth - 7000).collect(),
                ..IntegerWeights::default()
            };
            let expected = scalar::conv(conv, &codes, &weights.codes, &weights.bias, |sum, x, it| {
                sum + x * i32::from(it)
            });
            let layer = OfCodes { conv, weights: &weights, zero };
            let mut passes = Vec::from_iter(levels().into_iter().map(|level| layer.by_pairs(level)));
            passes.extend(layer.by_dot_product());
            #[cfg(target_arch = "x86_64")]
            {
                passes.extend(x86::Vnni256::detect().map(|it| layer.by_bytes(it, 0)));
                let narrow =
                    x86::NarrowWeights::detect().filter(|_| x86::NarrowWeights::takes(&weights.codes));
                passes.extend(narrow.map(|it| layer.by_bytes(it, 0)));
            }
            for (nth, pass) in passes.iter().enumerate() {
                assert!(run::<u8, i32>(pass, conv, &x) == expected, "pass {nth} of {conv:?}");
            }
        }
    }
}

#[test]
fn floats_keep_their_order_unless_they_only_score() {
    let floats =
        |len: usize| Vec::from_iter(bytes(len).into_iter().map(|byte| (f32::from(byte) - 100.0) / 7.0));
    for conv in layers() {
        let [x, weights, bias] =
            [SAMPLES * conv.input.size(), conv.output.channels * conv.fan_in(), conv.output.channels]
                .map(floats);
        let expected = scalar::conv(conv, &x, &weights, &bias, |sum, x, weight| sum + x * weight);
        let largest = expected.iter().fold(0.0, |largest: f32, sum| largest.max(sum.abs()));
        for level in levels() {
            let [exact, fast] = [false, true]
                .map(|it| run::<f32, f32>(&of_floats(level, conv, (&weights, &bias), it), conv, &x));
            assert!(exact == expected, "{level:?} {conv:?}");
            assert!(
                fast.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 2e-5 * largest),
                "{level:?} {conv:?}"
            );
        }
    }
}

#[test]
fn the_widest_layer_that_is_transformed_does_not_overflow() {
    let conv = |channels: usize| {
        let (input, window) = (Shape::new(channels, 10, 10), Window::new([3, 3]));
        Conv { input, output: window.output(input, 16).unwrap(), window, groups: 1 }
    };
    let conv = (1..4000).rev().map(conv).find(|&it| winograd::suits(it)).unwrap();
    let weights =
        IntegerWeights { codes: vec![-128; 16 * conv.fan_in()], bias: vec![5; 16], ..Default::default() };
    let pass = OfCodes { conv, weights: &weights, zero: 0 }.by_pairs(Level::new());
    let sums = run::<u8, i32>(&pass, conv, &vec![255; SAMPLES * conv.input.size()]);
    assert!(sums.iter().all(|&sum| sum == 5 - 255 * 128 * conv.fan_in() as i32));
}
