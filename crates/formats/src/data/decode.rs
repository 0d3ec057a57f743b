//! Image files, whose contents decide their format.

use std::io::Cursor;

use clipscope_model::{Alpha, Shape};
use image::{DynamicImage, ImageDecoder, ImageError, ImageFormat, ImageReader, metadata::Orientation};

use super::{
    Picture,
    picture::Pixels,
    reading::{Reading, Survey},
};
use crate::{
    File, FormatError,
    error::{cut_off, lookalike},
    limits::IMAGE_PIXELS,
};

/// The last eight cannot be decoded. They count as pictures, so that none is left out of a score unseen.
pub(super) const EXTENSIONS: [&str; 22] = [
    "png", "jpg", "jpeg", "jpe", "jfif", "bmp", "gif", "webp", "tif", "tiff", "pnm", "ppm", "pgm", "pbm",
    "heic", "heif", "avif", "jxl", "jp2", "tga", "dcm", "exr",
];
/// A data set may have one of these beside each image, and they are not worth opening.
const NO_PICTURES: [&str; 10] = ["txt", "xml", "json", "csv", "tsv", "md", "npy", "npz", "db", "ico"];

pub(super) fn is_picture(file: &File) -> bool {
    let has_signature = |head: &[u8]| match image::guess_format(head) {
        // Text can begin with the two letters that these do.
        Ok(format @ (ImageFormat::Bmp | ImageFormat::Pnm)) => {
            let start = file.read(0, file.size().min(4096)).unwrap_or_default();
            ImageReader::with_format(Cursor::new(&start[..]), format).into_dimensions().is_ok()
        }
        found => found.is_ok_and(|format| format.reading_enabled()),
    };
    file.has_extension(&EXTENSIONS)
        || (!file.has_extension(&NO_PICTURES) && file.head().is_ok_and(|head| has_signature(&head)))
}

pub(super) fn is_jpeg(bytes: &[u8]) -> bool {
    bytes.starts_with(&[0xff, 0xd8])
}

/// Decodes the image and turns it upright. Of an animation it takes the first frame.
fn open(file: &File) -> Result<DynamicImage, FormatError> {
    let bytes = file.bytes()?;
    if is_jpeg(&bytes) && !reaches_its_end(&bytes) {
        return Err(file.error(cut_off("the JPEG ends before its picture does")));
    }
    let unreadable = |error: ImageError| match (lookalike(&bytes), error) {
        (Some(problem), _) => file.error(problem),
        (None, error) => file.error(format!(
            "it cannot be read as PNG, JPEG, BMP, WebP, TIFF, GIF or PNM ({}). Convert, replace or remove it",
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
    Ok(image)
}

/// The decoder fills what a JPEG lacks with grey. Segments are stepped over, since a thumbnail has an end of its own.
fn reaches_its_end(jpeg: &[u8]) -> bool {
    let mut rest = jpeg;
    loop {
        rest = match *rest {
            [] => return false,
            [0xff, 0xd9, ..] => return true,
            [0xff, 0xc0..=0xcf | 0xda..=0xfe, high, low, ..] => {
                rest.get(2 + usize::from(u16::from_be_bytes([high, low]))..).unwrap_or_default()
            }
            _ => &rest[1..],
        };
    }
}

fn is_deep(image: &DynamicImage) -> bool {
    image.color().bytes_per_pixel() == 2 * image.color().channel_count()
}

pub(crate) fn picture(file: &File, reading: Reading) -> Result<Picture, FormatError> {
    let image = open(file)?;
    let (height, width) = (image.height() as usize, image.width() as usize);
    let alpha = reading.alpha.filter(|&alpha| alpha != Alpha::Drop && image.color().has_alpha());
    let opacities = || image.to_luma_alpha8().pixels().map(|pixel| pixel[1]).collect::<Vec<u8>>();
    if alpha == Some(Alpha::Only) {
        return Ok(Picture::new(Shape::new(1, height, width), Pixels::Bytes(opacities())));
    }
    let (opacities, channels) = (alpha.map(|_| opacities()), if image.color().has_color() { 3 } else { 1 });
    let mut bytes = match (reading.white.filter(|_| is_deep(&image)), channels) {
        (None, 3) => image.into_rgb8().into_raw(),
        (None, _) => image.into_luma8().into_raw(),
        (Some(white), _) => {
            let values =
                if channels == 3 { image.into_rgb16().into_raw() } else { image.into_luma16().into_raw() };
            values
                .into_iter()
                .map(|value| (f32::from(value) * 255.0 / white.get() as f32).round() as u8)
                .collect()
        }
    };
    let behind = if alpha == Some(Alpha::OnWhite) { 255 } else { 0 };
    for (pixel, opacity) in bytes.chunks_mut(channels).zip(opacities.into_iter().flatten().map(u32::from)) {
        for byte in pixel {
            *byte = ((u32::from(*byte) * opacity + behind * (255 - opacity) + 127) / 255) as u8;
        }
    }
    Ok(Picture::new(Shape::new(channels, height, width), Pixels::Bytes(bytes)))
}

/// Adds what this file shows of depth and transparency.
pub(crate) fn survey(file: &File, survey: &mut Survey) -> Result<(), FormatError> {
    let image = open(file)?;
    if is_deep(&image) {
        survey.add_numbers(image.to_rgb16().iter().map(|&value| value.into()), false);
    }
    if image.color().has_alpha() {
        let pixels = image.into_rgba8();
        if pixels.pixels().any(|pixel| pixel[3] < 255) {
            let is_blank = pixels.pixels().all(|pixel| pixel.0[..3] == pixels[(0, 0)].0[..3]);
            survey.is_blank_without_alpha =
                is_blank && (survey.is_blank_without_alpha || !survey.has_transparency);
            survey.has_transparency = true;
        }
    }
    Ok(())
}
