//! CIFAR-10's binary version: a label byte, then a red, a green and a blue plane, for each image.

use clipscope_model::{Images, Shape};

use crate::{
    File, FormatError,
    error::{cut_off, lookalike},
};

const PLANE: usize = 32 * 32;
const RECORD: usize = 1 + 3 * PLANE;

pub(crate) const CLASSES: [&str; 10] =
    ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"];

pub(crate) fn read(batches: &[&File]) -> Result<Images, FormatError> {
    let (mut pixels, mut labels) = (Vec::new(), Vec::new());
    for batch in batches {
        let (records, rest) = batch.bytes.as_chunks::<RECORD>();
        if !rest.is_empty() {
            let problem = lookalike(&batch.bytes).map(str::to_owned);
            let detail = format!("it ends {} bytes into image {}", rest.len(), records.len() + 1);
            return Err(FormatError::new(&batch.name, problem.unwrap_or_else(|| cut_off(detail))));
        }
        for record in records {
            labels.push(record[0].into());
            pixels
                .extend((1..=PLANE).flat_map(|at| [record[at], record[at + PLANE], record[at + 2 * PLANE]]));
        }
    }
    Ok(Images::new(Shape::new(3, 32, 32), pixels, labels))
}
