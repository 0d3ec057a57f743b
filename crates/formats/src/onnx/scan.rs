//! A first pass over a model's bytes. Two bytes can ask the decoder for a message of hundreds, so they are
//! counted before it runs.

use crate::{
    error::cut_off,
    limits::{NESTING, ONNX_FIELDS},
};

#[derive(Clone, Copy)]
enum Message {
    Model,
    Graph,
    Node,
    Attribute,
    Port,
    Type,
    TensorType,
    Dimensions,
    /// A message that holds no messages with others inside them.
    Leaf,
}

impl Message {
    fn inner(self, field: u64) -> Option<Self> {
        Some(match (self, field) {
            (Self::Model, 7) | (Self::Attribute, 6) => Self::Graph,
            (Self::Graph, 1) => Self::Node,
            (Self::Graph, 11 | 12) => Self::Port,
            (Self::Node, 5) => Self::Attribute,
            (Self::Port, 2) => Self::Type,
            (Self::Type, 1) => Self::TensorType,
            (Self::TensorType, 2) => Self::Dimensions,
            (Self::Graph | Self::Attribute, 5) => Self::Leaf,
            _ => return None,
        })
    }
}

pub(super) fn check(model: &[u8]) -> Result<(), String> {
    let mut fields = 0;
    match count(model, Message::Model, NESTING, &mut fields) {
        Some(()) => Ok(()),
        None if fields > ONNX_FIELDS => Err(format!(
            "it is over the limit of {ONNX_FIELDS} nodes, names and attributes. Use a smaller model"
        )),
        None => Err(cut_off("it ends inside a part, is damaged, or has graphs too deep within each other")),
    }
}

fn count(mut bytes: &[u8], message: Message, levels: usize, fields: &mut usize) -> Option<()> {
    while !bytes.is_empty() {
        let key = varint(&mut bytes)?;
        let len = match key & 7 {
            0 => varint(&mut bytes).map(|_| 0)?,
            1 => 8,
            2 => varint(&mut bytes)?,
            5 => 4,
            _ => return None,
        };
        let body = bytes.split_off(..usize::try_from(len).ok()?)?;
        if key & 7 == 2 {
            *fields += 1;
            if *fields > ONNX_FIELDS {
                return None;
            }
            message
                .inner(key >> 3)
                .map_or(Some(()), |inner| count(body, inner, levels.checked_sub(1)?, fields))?;
        }
    }
    Some(())
}

fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let len = bytes.iter().take(10).position(|&byte| byte < 0x80)? + 1;
    Some(bytes.split_off(..len)?.iter().rfold(0, |value, &byte| value << 7 | u64::from(byte & 0x7f)))
}
