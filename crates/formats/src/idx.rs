//! IDX, the format of MNIST and Fashion-MNIST, plain or gzipped.

use std::io::{ErrorKind, Read};

use clipscope_model::{Images, Shape};
use flate2::read::MultiGzDecoder;

use crate::{
    File, FormatError,
    error::{cut_off, lookalike},
};

const MOST_BYTES: u64 = 1 << 30;

pub(crate) fn read(images: &File, labels: &File) -> Result<Images, FormatError> {
    let array =
        |file: &File| read_array(&file.bytes).map_err(|problem| FormatError::new(&file.name, problem));
    let ((sides, pixels), (label_sides, classes)) = (array(images)?, array(labels)?);
    let refuse = |file: &File, problem: String| Err(FormatError::new(&file.name, problem));
    let shape = match sides[..] {
        [_, height, width] if height > 0 && width > 0 => Shape::new(1, height, width),
        [_, height, width, channels @ (1 | 3)] if height > 0 && width > 0 => {
            Shape::new(channels, height, width)
        }
        _ => {
            return refuse(
                images,
                format!("its shape {sides:?} is not that of images. Check the files' names"),
            );
        }
    };
    if label_sides != sides[..1] {
        let problem = format!(
            "its shape is {label_sides:?}, but there are {} images. Use the matching labels",
            sides[0]
        );
        return refuse(labels, problem);
    }
    Ok(Images::new(shape, pixels, classes.into_iter().map(u32::from).collect()))
}

fn read_array(bytes: &[u8]) -> Result<(Vec<usize>, Vec<u8>), String> {
    if let Some(problem) = lookalike(bytes) {
        return Err(problem.to_owned());
    }
    // Browsers unpack some downloads and keep the name, so the contents decide.
    let mut source: Box<dyn Read> =
        if bytes.starts_with(&[0x1f, 0x8b]) { Box::new(MultiGzDecoder::new(bytes)) } else { Box::new(bytes) };
    let unreadable = |error: std::io::Error| match error.kind() {
        ErrorKind::UnexpectedEof => cut_off("it ends too soon"),
        _ => format!("its gzip data is damaged ({error}). Download it again"),
    };
    let mut word = || {
        let mut word = [0; 4];
        source.read_exact(&mut word).map(|()| word).map_err(unreadable)
    };
    let [0, 0, 8, dimensions @ 1..=4] = word()? else {
        return Err("this is not an IDX file of bytes. Use the files as MNIST distributes them".into());
    };
    let sides = (0..dimensions).map(|_| word().map(u32::from_be_bytes)).collect::<Result<Vec<_>, _>>()?;
    if sides.iter().fold(1u64, |len, &side| len.saturating_mul(side.max(1).into())) > MOST_BYTES {
        return Err(format!("its shape {sides:?} is over the limit of 1 GiB. Use a part of the data set"));
    }
    let len: u64 = sides.iter().map(|&side| u64::from(side)).product();
    let mut data = Vec::new();
    // Asking for one byte more reaches gzip's checksum.
    source.take(len + 1).read_to_end(&mut data).map_err(unreadable)?;
    match data.len() as u64 {
        found if found < len => Err(cut_off(format_args!("it has {found} of {len} bytes of data"))),
        found if found > len => {
            Err(format!("it holds more than its shape {sides:?} says. Correct its header"))
        }
        _ => Ok((sides.into_iter().map(|side| side as usize).collect(), data)),
    }
}
