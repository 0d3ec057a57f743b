//! Random changes to a training image.

use clipscope_formats::Picture;
use clipscope_model::{Shape, Size};
use rand::Rng;

/// Cuts out 8% to 100% of the area, with proportions from 3:4 to 4:3, as Szegedy et al. (2015) do.
pub(crate) fn random_part(picture: &Picture, random: &mut impl Rng) -> Picture {
    let shape = picture.shape();
    let mut draw = || {
        let area = shape.pixels() as f64 * random.random_range(0.08..1.0);
        let ratio = (4f64 / 3.0).powf(random.random_range(-1.0..1.0));
        let [height, width] = [area / ratio, area * ratio].map(|square| square.sqrt().round() as usize);
        ((1..=shape.height).contains(&height) && (1..=shape.width).contains(&width)).then(|| {
            let [top, left] =
                [shape.height - height, shape.width - width].map(|room| random.random_range(0..=room));
            picture.part(top, left, Size { height, width })
        })
    };
    (0..10).find_map(|_| draw()).unwrap_or_else(|| {
        let (height, width) = (shape.height.min(shape.width * 4 / 3), shape.width.min(shape.height * 4 / 3));
        picture.part((shape.height - height) / 2, (shape.width - width) / 2, Size { height, width })
    })
}

/// Moves the image by up to an eighth of each side. `black` is one pixel, and fills what is uncovered.
pub(crate) fn shift(image: &mut [f32], shape: Shape, black: &[f32], random: &mut impl Rng) {
    let [down, across] = [shape.height, shape.width].map(|side| {
        let reach = side.div_ceil(8) as i32;
        random.random_range(-reach..=reach) as isize
    });
    let original = image.to_vec();
    for (nth, pixel) in image.chunks_exact_mut(shape.channels).enumerate() {
        let (y, x) =
            ((nth / shape.width).wrapping_add_signed(down), (nth % shape.width).wrapping_add_signed(across));
        let source = (y < shape.height && x < shape.width)
            .then(|| &original[(y * shape.width + x) * shape.channels..]);
        pixel.iter_mut().zip(source.unwrap_or(black)).for_each(|(value, source)| *value = *source);
    }
}

pub(crate) fn mirror(image: &mut [f32], shape: Shape) {
    for row in image.chunks_exact_mut(shape.width * shape.channels) {
        row.reverse();
        row.chunks_exact_mut(shape.channels).for_each(<[f32]>::reverse);
    }
}
