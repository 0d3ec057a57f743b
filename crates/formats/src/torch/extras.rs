//! What a checkpoint keeps beside its weights, such as the names of its classes.

use serde_json::Value;

use super::walk::MODEL_KEYS;
use crate::{
    limits::CLASSES,
    pickle::{Id, Object, Pickle},
    stated::Metadata,
};

/// Training scripts put their settings under these keys.
const SETTINGS_KEYS: [&str; 4] = ["meta", "metadata", "hyper_parameters", "config"];
const LONGEST_NAME: usize = 1024;
/// A few bytes of pickle can repeat a large dictionary or a long name.
const MOST_ENTRIES: usize = 256;
const MOST_TEXT: usize = 1 << 24;

/// `floats` gives the values of a small tensor.
pub(super) fn metadata(pickle: &Pickle, mut floats: impl FnMut(Id) -> Option<Vec<f32>>) -> Metadata {
    let inner = MODEL_KEYS.iter().chain(&SETTINGS_KEYS).filter_map(|key| pickle.entry(pickle.root, key));
    // A module has them as attributes.
    let holders = [pickle.root].into_iter().chain(inner).map(|id| match pickle.pairs(id) {
        [] => pickle.state(id).unwrap_or(id),
        _ => id,
    });
    let (mut metadata, mut text_left) = (Metadata::default(), MOST_TEXT);
    for &[key, value] in holders.flat_map(|holder| pickle.pairs(holder).iter().take(MOST_ENTRIES)) {
        metadata.add(pickle.text(key).unwrap_or_default(), || {
            let json = floats(value).map(Value::from).or_else(|| flat(pickle, value, &mut text_left));
            json.map(|json| json.to_string())
        });
    }
    metadata
}

/// Converts a number or a text, or a list or a dictionary of those.
fn flat(pickle: &Pickle, id: Id, text_left: &mut usize) -> Option<Value> {
    let mut plain = |id: Id| {
        let len = pickle.bytes(id).map_or(0, <[u8]>::len);
        *text_left = text_left.checked_sub(8 + len).filter(|_| len <= LONGEST_NAME)?;
        match *pickle.get(id) {
            Object::Int(number) => Some(Value::from(number)),
            Object::Float(number) => Some(number.into()),
            Object::Bytes(_) => pickle.text(id).map(Value::from),
            _ => None,
        }
    };
    match (pickle.list(id), pickle.pairs(id)) {
        ([], []) => plain(id).filter(Value::is_number),
        (items, pairs) if items.len().max(pairs.len()) > CLASSES as usize => None,
        (items, []) => items.iter().map(|&item| plain(item)).collect(),
        (_, pairs) => {
            let entry = |&[key, value]: &[Id; 2]| {
                let key = plain(key)?;
                Some((key.as_str().map_or_else(|| key.to_string(), str::to_owned), plain(value)?))
            };
            pairs.iter().map(entry).collect::<Option<_>>().map(Value::Object)
        }
    }
}
