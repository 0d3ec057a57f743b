//! One image, on its way from a file to a network's input.

use std::hash::{Hash, Hasher};

use clipscope_model::{Interpolation, Normalization, Preprocessing, Shape, Size};
use image::{
    ImageBuffer, Luma, Rgb,
    imageops::{self, FilterType},
};

use crate::codecs;
use crate::limits::IMAGE_PIXELS;

/// A float this close to a byte is taken for that byte. Half precision is off by up to 0.07.
const BYTE_TOLERANCE: f32 = 0.08;

/// One decoded image. Its values are stored pixel by pixel, channels innermost.
#[derive(Clone, Debug, PartialEq)]
pub struct Picture {
    shape: Shape,
    pixels: Pixels,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Pixels {
    Bytes(Vec<u8>),
    /// White is 1.
    Floats(Vec<f32>),
    /// These are the model's input as they are, and need not be pixels.
    Raw(Vec<f32>),
}

impl Pixels {
    /// Numbers that stand for bytes become those bytes, so that they give the same result.
    pub(super) fn of_numbers(values: Vec<f32>, white: Option<f32>) -> Self {
        let Some(white) = white else { return Self::Raw(values) };
        let byte = |value: &f32| {
            let scaled = value * (255.0 / white);
            Some(scaled.round() as u8).filter(|&byte| (f32::from(byte) - scaled).abs() < BYTE_TOLERANCE)
        };
        values.iter().map(byte).collect::<Option<_>>().map_or_else(
            || Self::Floats(values.iter().map(|value| value.max(0.0) / white).collect()),
            Self::Bytes,
        )
    }
}

impl Hash for Picture {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        self.write_values(hasher)
    }
}

impl Picture {
    pub(super) fn new(shape: Shape, pixels: Pixels) -> Self {
        Self { shape, pixels }
    }

    /// The bytes are the same on every machine, and for a grey image whether it has one channel or three.
    pub(super) fn write_values(&self, hasher: &mut impl Hasher) {
        let is_grey = |bytes: &[u8]| bytes.as_chunks().0.iter().all(|[r, g, b]| r == g && g == b);
        match &self.pixels {
            Pixels::Bytes(bytes) if self.shape.channels == 3 && is_grey(bytes) => {
                hasher.write(&bytes.iter().copied().step_by(3).collect::<Vec<_>>())
            }
            Pixels::Bytes(bytes) => hasher.write(bytes),
            Pixels::Floats(floats) | Pixels::Raw(floats) => {
                hasher.write(&Vec::from_iter(floats.iter().map(|value| value.to_le_bytes())).into_flattened())
            }
        }
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// Returns the part of this size whose corner is so many rows down and columns across.
    ///
    /// # Panics
    /// If it is not inside the picture.
    pub fn part(&self, top: usize, left: usize, size: Size) -> Self {
        fn cut<T: Copy>(values: &[T], from: Shape, top: usize, left: usize, size: Size) -> Vec<T> {
            let row = |y: usize| &values[y * from.width * from.channels..][..from.width * from.channels];
            let parts = (top..top + size.height)
                .map(|y| &row(y)[left * from.channels..][..size.width * from.channels]);
            parts.collect::<Vec<_>>().concat()
        }
        let pixels = match &self.pixels {
            Pixels::Bytes(bytes) => Pixels::Bytes(cut(bytes, self.shape, top, left, size)),
            Pixels::Floats(floats) => Pixels::Floats(cut(floats, self.shape, top, left, size)),
            Pixels::Raw(floats) => Pixels::Raw(cut(floats, self.shape, top, left, size)),
        };
        Self::new(Shape::new(self.shape.channels, size.height, size.width), pixels)
    }

    /// Converts a picture of 1 or 3 channels to this many, and preprocesses it. Returns `None` if the result
    /// would be too large, or if it needs bytes and the values are normalized already.
    pub fn prepared(self, channels: usize, preprocessing: &Preprocessing) -> Option<Self> {
        let mut picture = self.sized(channels, preprocessing)?;
        match &mut picture.pixels {
            _ if !preprocessing.bgr || picture.shape.channels != 3 => {}
            Pixels::Bytes(bytes) => bytes.chunks_mut(3).for_each(<[u8]>::reverse),
            Pixels::Floats(floats) | Pixels::Raw(floats) => floats.chunks_mut(3).for_each(<[f32]>::reverse),
        }
        Some(picture)
    }

    fn sized(self, channels: usize, preprocessing: &Preprocessing) -> Option<Self> {
        let size = Size { height: self.shape.height, width: self.shape.width };
        let frame = preprocessing.resize.map_or(size, |resize| resize.of(size));
        let cropped = preprocessing.crop.unwrap_or(frame);
        let resized = if preprocessing.pad.is_some() { size.fitted_within(cropped) } else { frame };
        let is_ready = (channels, resized, cropped) == (self.shape.channels, size, size);
        if is_ready || !matches!([channels, self.shape.channels], [1 | 3, 1 | 3]) {
            return Some(self);
        }
        if matches!(self.pixels, Pixels::Raw(_))
            || !Shape::new(3, resized.height, resized.width).is_within_limits()
        {
            return None;
        }
        let bytes = match (self.shape.channels, channels, self.into_bytes()) {
            (1, 3, grey) => grey.into_iter().flat_map(|byte| [byte; 3]).collect(),
            // These are Pillow's weights, which most models were trained with.
            (3, 1, colour) => colour
                .as_chunks()
                .0
                .iter()
                .map(|pixel: &[u8; 3]| pixel.map(u32::from))
                .map(|[r, g, b]| ((r * 19595 + g * 38470 + b * 7471 + 0x8000) >> 16) as u8)
                .collect(),
            (.., same) => same,
        };
        let bytes = match channels {
            _ if resized == size => bytes,
            _ => (codecs().resize)(bytes, channels, [size, resized], preprocessing.interpolation)?,
        };
        Some(Self::new(
            Shape::new(channels, cropped.height, cropped.width),
            Pixels::Bytes(crop(&bytes, channels, resized, cropped, preprocessing.pad.unwrap_or(0))),
        ))
    }

    /// Appends a network's input. `tables` has [`Normalization::table`] of each channel.
    pub fn normalize_into(&self, normalization: &Normalization, tables: &[[f32; 256]], input: &mut Vec<f32>) {
        match (&self.pixels, tables) {
            (Pixels::Bytes(bytes), [grey]) => input.extend(bytes.iter().map(|&byte| grey[usize::from(byte)])),
            (Pixels::Bytes(bytes), [red, green, blue]) => {
                let colour =
                    |&[r, g, b]: &[u8; 3]| [red[usize::from(r)], green[usize::from(g)], blue[usize::from(b)]];
                input.extend_from_slice(
                    bytes.as_chunks().0.iter().map(colour).collect::<Vec<_>>().as_flattened(),
                );
            }
            (Pixels::Bytes(bytes), _) => input.extend(
                bytes.iter().zip(tables.iter().cycle()).map(|(&byte, table)| table[usize::from(byte)]),
            ),
            (Pixels::Raw(floats), _) => input.extend(floats),
            (Pixels::Floats(floats), _) => input.extend(
                floats
                    .iter()
                    .enumerate()
                    .map(|(at, &value)| normalization.apply(at % tables.len(), value.into())),
            ),
        }
    }

    /// Returns the values as bytes. Normalized ones are stretched from black to white.
    pub fn into_bytes(self) -> Vec<u8> {
        match self.pixels {
            Pixels::Bytes(bytes) => bytes,
            Pixels::Floats(floats) | Pixels::Raw(floats) => {
                let (black, white) = floats
                    .iter()
                    .fold((0f32, 1f32), |(least, most), &value| (least.min(value), most.max(value)));
                floats.iter().map(|value| ((value - black) / (white - black) * 255.0).round() as u8).collect()
            }
        }
    }

    /// Of a picture that is neither grey nor RGB, the first channel is shown. The file names Clipscope as its software.
    pub fn into_png(self) -> Vec<u8> {
        (codecs().png)(self)
    }
}

pub(crate) fn png(picture: Picture) -> Vec<u8> {
    let Shape { channels, height, width } = picture.shape;
    let (colour, step) =
        if channels == 3 { (png::ColorType::Rgb, 1) } else { (png::ColorType::Grayscale, channels) };
    let (bytes, mut png): (Vec<u8>, _) =
        (picture.into_bytes().into_iter().step_by(step).collect(), Vec::new());
    let mut encoder = png::Encoder::new(&mut png, width as u32, height as u32);
    encoder.set_color(colour);
    let signed = encoder.add_text_chunk("Software".into(), "clipscope".into());
    let written = signed.and_then(|()| encoder.write_header()?.write_image_data(&bytes));
    written.expect("a picture has pixels, and memory takes any write");
    png
}

pub(crate) fn resize(
    bytes: Vec<u8>,
    channels: usize,
    [from, to]: [Size; 2],
    interpolation: Option<Interpolation>,
) -> Option<Vec<u8>> {
    let resize = if channels == 1 { resize_pixels::<Luma<u8>> } else { resize_pixels::<Rgb<u8>> };
    resize(bytes, from, to, interpolation)
}

fn resize_pixels<P: image::Pixel<Subpixel = u8> + 'static>(
    bytes: Vec<u8>,
    from: Size,
    to: Size,
    interpolation: Option<Interpolation>,
) -> Option<Vec<u8>> {
    // One side is resized first, into floats.
    if (from.width as u64 * to.height as u64).max(to.width as u64 * from.height as u64) > IMAGE_PIXELS / 4 {
        return None;
    }
    let image = ImageBuffer::<P, _>::from_raw(from.width as u32, from.height as u32, bytes)?;
    let (width, height) = (to.width as u32, to.height as u32);
    // Pillow rounds between its two passes, which matters where a filter overshoots.
    let as_pillow = |filter| {
        let narrowed = imageops::resize(&image, width, image.height(), filter);
        imageops::resize(&narrowed, width, height, filter)
    };
    let resized = match interpolation {
        Some(Interpolation::Nearest) => imageops::resize(&image, width, height, FilterType::Nearest),
        Some(Interpolation::Bicubic) => as_pillow(FilterType::CatmullRom),
        Some(Interpolation::Lanczos) => as_pillow(FilterType::Lanczos3),
        _ => imageops::resize(&image, width, height, FilterType::Triangle),
    };
    Some(resized.into_raw())
}

/// Places the window as torchvision's `CenterCrop` does.
fn crop(bytes: &[u8], channels: usize, from: Size, to: Size, grey: u8) -> Vec<u8> {
    let margin =
        |outer: usize, inner: usize| (outer.saturating_sub(inner) as f64 / 2.0).round_ties_even() as usize;
    let border = |outer: usize, inner: usize| outer.saturating_sub(inner) / 2;
    let (mut cropped, len) =
        (vec![grey; to.height * to.width * channels], from.width.min(to.width) * channels);
    let rows = bytes.chunks(from.width * channels).skip(margin(from.height, to.height));
    for (target, row) in
        cropped.chunks_mut(to.width * channels).skip(border(to.height, from.height)).zip(rows)
    {
        target[border(to.width, from.width) * channels..][..len]
            .copy_from_slice(&row[margin(from.width, to.width) * channels..][..len]);
    }
    cropped
}
