//! One image, on its way from a file to a network's input.

use std::{
    hash::{Hash, Hasher},
    io::Cursor,
};

use clipscope_model::{Normalization, Preprocessing, Shape, Size};
use image::{
    DynamicImage, ExtendedColorType, ImageBuffer, ImageDecoder, ImageEncoder, ImageError, ImageReader, Luma,
    Rgb,
    codecs::png::PngEncoder,
    imageops::{self, FilterType},
    metadata::Orientation,
};

use crate::{File, FormatError, error::lookalike, limits::IMAGE_PIXELS};

/// How far from a byte a float may be and still be taken for it. Half precision is off by up to 0.07.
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
    /// White is 1, unless they are normalized already.
    Floats(Vec<f32>),
}

impl Pixels {
    /// Numbers that stand for bytes become those bytes, so that they give the same result.
    pub(super) fn of_numbers(values: Vec<f32>, white: Option<f32>) -> Self {
        let Some(white) = white else { return Self::Floats(values) };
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
        match &self.pixels {
            Pixels::Bytes(bytes) => bytes.hash(hasher),
            Pixels::Floats(floats) => floats.iter().for_each(|value| value.to_bits().hash(hasher)),
        }
    }
}

impl Picture {
    pub(super) fn new(shape: Shape, pixels: Pixels) -> Self {
        Self { shape, pixels }
    }

    /// A PNG or a JPEG, whatever its name says: upright, and without its transparency.
    pub(super) fn decode(file: &File) -> Result<Self, FormatError> {
        let bytes = file.bytes()?;
        let unreadable = |error: ImageError| match lookalike(&bytes) {
            Some(problem) => file.error(problem),
            None => file.error(format!(
                "it cannot be read as a PNG or a JPEG ({}). Remove or replace it",
                error.to_string().trim().trim_end_matches('.')
            )),
        };
        let reader = ImageReader::new(Cursor::new(&bytes[..])).with_guessed_format();
        let mut decoder =
            reader.map_err(ImageError::from).and_then(ImageReader::into_decoder).map_err(unreadable)?;
        let (width, height) = decoder.dimensions();
        if !(1..=IMAGE_PIXELS).contains(&(u64::from(width) * u64::from(height))) {
            return Err(file.error(format!(
                "its {height}×{width} pixels are outside the limit of 1 to {IMAGE_PIXELS}. Scale it down"
            )));
        }
        let orientation = decoder.orientation().unwrap_or(Orientation::NoTransforms);
        let mut image = DynamicImage::from_decoder(decoder).map_err(unreadable)?;
        image.apply_orientation(orientation);
        let (height, width) = (image.height() as usize, image.width() as usize);
        let (channels, bytes) = if image.color().has_color() {
            (3, image.into_rgb8().into_raw())
        } else {
            (1, image.into_luma8().into_raw())
        };
        Ok(Self::new(Shape::new(channels, height, width), Pixels::Bytes(bytes)))
    }

    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// The part of this size whose corner is so many rows down and columns across.
    ///
    /// # Panics
    /// If it is not inside the picture.
    #[doc(hidden)]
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
        };
        Self::new(Shape::new(self.shape.channels, size.height, size.width), pixels)
    }

    /// With this many channels where it has 1 or 3, and preprocessed.
    /// `None` if the result would be too large, or if it needs bytes and the values are normalized already.
    pub fn prepared(self, channels: usize, preprocessing: &Preprocessing) -> Option<Self> {
        let mut picture = self.sized(channels, preprocessing)?;
        match &mut picture.pixels {
            _ if !preprocessing.bgr || picture.shape.channels != 3 => {}
            Pixels::Bytes(bytes) => bytes.chunks_mut(3).for_each(<[u8]>::reverse),
            Pixels::Floats(floats) => floats.chunks_mut(3).for_each(<[f32]>::reverse),
        }
        Some(picture)
    }

    fn sized(self, channels: usize, preprocessing: &Preprocessing) -> Option<Self> {
        let size = Size { height: self.shape.height, width: self.shape.width };
        let resized = preprocessing.resize.map_or(size, |resize| resize.of(size));
        let cropped = preprocessing.crop.unwrap_or(resized);
        let is_ready = (channels, resized, cropped) == (self.shape.channels, size, size);
        if is_ready || !matches!([channels, self.shape.channels], [1 | 3, 1 | 3]) {
            return Some(self);
        }
        if self.is_normalized() || !Shape::new(3, resized.height, resized.width).is_within_limits() {
            return None;
        }
        let bytes = match (self.shape.channels, channels, self.into_bytes()) {
            (1, 3, grey) => grey.into_iter().flat_map(|byte| [byte; 3]).collect(),
            // Pillow's weights, which most models were trained with.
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
            1 => resize::<Luma<u8>>(bytes, size, resized)?,
            _ => resize::<Rgb<u8>>(bytes, size, resized)?,
        };
        Some(Self::new(
            Shape::new(channels, cropped.height, cropped.width),
            Pixels::Bytes(crop(&bytes, channels, resized, cropped)),
        ))
    }

    /// Appends a network's input. `tables` has [`Normalization::table`] of each channel.
    #[doc(hidden)]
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
            (Pixels::Floats(floats), _) => input.extend(
                floats
                    .iter()
                    .enumerate()
                    .map(|(at, &value)| normalization.apply(at % tables.len(), value.into())),
            ),
        }
    }

    /// Its values as bytes. Normalized ones are stretched from black to white.
    pub fn into_bytes(self) -> Vec<u8> {
        match self.pixels {
            Pixels::Bytes(bytes) => bytes,
            Pixels::Floats(floats) => {
                let (black, white) = floats
                    .iter()
                    .fold((0f32, 1f32), |(least, most), &value| (least.min(value), most.max(value)));
                floats.iter().map(|value| ((value - black) / (white - black) * 255.0).round() as u8).collect()
            }
        }
    }

    /// Of a picture that is neither grey nor RGB, the first channel is shown.
    pub fn into_png(self) -> Vec<u8> {
        let Shape { channels, height, width } = self.shape;
        let (colour, step) =
            if channels == 3 { (ExtendedColorType::Rgb8, 1) } else { (ExtendedColorType::L8, channels) };
        let (bytes, mut png): (Vec<u8>, _) =
            (self.into_bytes().into_iter().step_by(step).collect(), Vec::new());
        PngEncoder::new(&mut png)
            .write_image(&bytes, width as u32, height as u32, colour)
            .expect("a picture has pixels, and memory takes any write");
        png
    }

    fn is_normalized(&self) -> bool {
        matches!(&self.pixels, Pixels::Floats(floats) if floats.iter().any(|&value| value < 0.0))
    }
}

fn resize<P: image::Pixel<Subpixel = u8> + 'static>(bytes: Vec<u8>, from: Size, to: Size) -> Option<Vec<u8>> {
    // The rows are resized first, into floats.
    if from.width as u64 * to.height as u64 > IMAGE_PIXELS / 4 {
        return None;
    }
    let image = ImageBuffer::<P, _>::from_raw(from.width as u32, from.height as u32, bytes)?;
    Some(imageops::resize(&image, to.width as u32, to.height as u32, FilterType::Triangle).into_raw())
}

/// Places the window as torchvision's `CenterCrop` does.
fn crop(bytes: &[u8], channels: usize, from: Size, to: Size) -> Vec<u8> {
    let margin =
        |outer: usize, inner: usize| (outer.saturating_sub(inner) as f64 / 2.0).round_ties_even() as usize;
    let border = |outer: usize, inner: usize| outer.saturating_sub(inner) / 2;
    let (mut cropped, len) = (vec![0; to.height * to.width * channels], from.width.min(to.width) * channels);
    let rows = bytes.chunks(from.width * channels).skip(margin(from.height, to.height));
    for (target, row) in
        cropped.chunks_mut(to.width * channels).skip(border(to.height, from.height)).zip(rows)
    {
        target[border(to.width, from.width) * channels..][..len]
            .copy_from_slice(&row[margin(from.width, to.width) * channels..][..len]);
    }
    cropped
}
