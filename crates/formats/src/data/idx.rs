//! IDX, the format of MNIST and Fashion-MNIST, plain or gzipped.

use clipscope_model::Shape;

use super::{
    Images,
    images::{Block, Layout},
};
use crate::{
    File, FormatError, archive,
    error::{cut_off, lookalike},
};

pub(super) fn read(images: &File, labels: &File) -> Result<Images, FormatError> {
    let ((sides, pixels), (label_sides, classes)) = (read_array(images)?, read_array(labels)?);
    let shape = match sides[..] {
        [_, height, width] => Some(Shape::new(1, height, width)),
        [_, height, width, channels @ (1 | 3)] => Some(Shape::new(channels, height, width)),
        _ => None,
    };
    let shape = shape.filter(|shape| shape.is_within_limits());
    let shape = shape.ok_or_else(|| {
        images.error(format!("its shape {sides:?} is not that of images. Check the files' names"))
    })?;
    if label_sides != sides[..1] {
        return Err(labels.error(format!(
            "its shape is {label_sides:?}, but there are {} images. Use the matching labels",
            sides[0]
        )));
    }
    let block = Block { file: pixels, start: 0, stride: shape.size() as u64, count: sides[0] };
    Images::check_count(images, block.count)?;
    Images::of_blocks(
        Layout::bytes(shape, false),
        vec![block],
        Some(classes.bytes()?.iter().map(|&label| label.into()).collect()),
    )
}

/// Returns the array's sides and its data.
fn read_array(file: &File) -> Result<(Vec<usize>, File), FormatError> {
    if let Some(problem) = lookalike(&file.head()?) {
        return Err(file.error(problem));
    }
    let file = archive::gunzipped(file)?;
    let [0, 0, 8, dimensions @ 1..=4] = file.read(0, 4)?[..] else {
        return Err(file.error("this is not an IDX file of bytes. Use the files as MNIST distributes them"));
    };
    let start = 4 + 4 * u64::from(dimensions);
    let sides: Vec<u32> =
        file.read(4, start - 4)?.as_chunks().0.iter().map(|&word| u32::from_be_bytes(word)).collect();
    let Some(len) = sides.iter().try_fold(1u64, |len, &side| len.checked_mul(side.into())) else {
        return Err(file.error(format!("its shape {sides:?} is impossibly large. Download it again")));
    };
    match file.size() - start {
        found if found < len => {
            Err(file.error(cut_off(format_args!("it has {found} of {len} bytes of data"))))
        }
        found if found > len => {
            Err(file.error(format!("it holds more than its shape {sides:?} says. Correct its header")))
        }
        _ => Ok((
            sides.into_iter().map(|side| side as usize).collect(),
            file.part(file.name.clone(), start, len)?,
        )),
    }
}
