//! CIFAR-10's batches. Each image is a red, a green and a blue plane.

use clipscope_model::Shape;

use super::{
    Images,
    classes::class_index,
    images::{Block, Layout},
};
use crate::{
    File, FormatError,
    error::{cut_off, lookalike},
    pickle::{Id, Pickle},
};

const SHAPE: Shape = Shape { channels: 3, height: 32, width: 32 };
const IMAGE: usize = 3 * 32 * 32;
/// In the binary version, a label byte comes before each image.
const RECORD: u64 = 1 + IMAGE as u64;
const RECORDS_AT_ONCE: u64 = 1024;

pub(super) const CLASSES: [&str; 10] =
    ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"];

pub(crate) fn read(batches: &[&File]) -> Result<Images, FormatError> {
    let (mut blocks, mut labels) = (Vec::new(), Vec::new());
    for batch in batches {
        let batch = batch.seekable()?;
        // A pickle starts with 0x80, which is never a label.
        let read = if batch.head()?.starts_with(&[0x80]) { read_pickled } else { read_binary };
        blocks.push(read(&batch, &mut labels)?);
    }
    Images::of_blocks(Layout::bytes(SHAPE, true), blocks, Some(labels))
}

fn read_binary(batch: &File, labels: &mut Vec<u32>) -> Result<Block, FormatError> {
    let (count, rest) = (batch.size() / RECORD, batch.size() % RECORD);
    if rest > 0 {
        let problem = lookalike(&batch.head()?).map(str::to_owned);
        return Err(batch.error(
            problem.unwrap_or_else(|| cut_off(format_args!("it ends {rest} bytes into image {}", count + 1))),
        ));
    }
    for first in (0..count).step_by(RECORDS_AT_ONCE as usize) {
        let records = batch.read(first * RECORD, RECORDS_AT_ONCE.min(count - first) * RECORD)?;
        labels.extend(records.iter().step_by(RECORD as usize).map(|&label| u32::from(label)));
    }
    Ok(Block { file: batch.clone(), start: 1, stride: RECORD, count: count as usize })
}

fn read_pickled(batch: &File, labels: &mut Vec<u32>) -> Result<Block, FormatError> {
    let bytes = batch.bytes()?;
    let pickle = Pickle::read(&bytes).map_err(|problem| batch.error(problem))?;
    let mut read = || {
        let listed = pickle.list(entry(&pickle, "labels")?);
        for &label in listed {
            labels.push(class_index(pickle.int(label)? as f64)?);
        }
        let array = entry(&pickle, "data")?;
        let data = match (pickle.call(array)?, pickle.state(array).map(|state| pickle.list(state))) {
            (("_frombuffer", &[data, _, _, order]), _) if pickle.text(order) == Some("C") => data,
            (_, Some(&[.., by_columns, data])) if pickle.int(by_columns) == Some(0) => data,
            _ => return None,
        };
        let pixels = match pickle.bytes(data) {
            // The pixels stay in the file.
            Some(pixels) => batch
                .part(
                    batch.name.clone(),
                    (pixels.as_ptr().addr() - bytes.as_ptr().addr()) as u64,
                    pixels.len() as u64,
                )
                .ok()?,
            None => File::new(&batch.name, latin1(&pickle, data)?),
        };
        (pixels.size() == listed.len() as u64 * IMAGE as u64).then_some(Block {
            file: pixels,
            start: 0,
            stride: IMAGE as u64,
            count: listed.len(),
        })
    };
    read().ok_or_else(|| batch.error("this is not a CIFAR-10 batch, with \"data\" of 3,072 bytes a row and a list of \"labels\". Download it again"))
}

fn entry(pickle: &Pickle, key: &str) -> Option<Id> {
    let encoded = pickle
        .pairs(pickle.root)
        .iter()
        .take(64)
        .find(|pair| latin1(pickle, pair[0]).as_deref() == Some(key.as_bytes()));
    pickle.entry(pickle.root, key).or(encoded.map(|pair| pair[1]))
}

/// Python 3 writes bytes in protocol 2 as text, and a call that encodes it.
fn latin1(pickle: &Pickle, id: Id) -> Option<Vec<u8>> {
    let ("encode", &[text, _]) = pickle.call(id)? else { return None };
    pickle.text(text)?.chars().map(|c| c.try_into().ok()).collect()
}
