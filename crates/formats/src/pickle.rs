//! Python's pickles, read as data. What Python would import or call is only recorded, and nothing runs.

use std::collections::HashMap;

use crate::{error::cut_off, limits::PICKLE_STEPS};

/// An index of an object. Objects may refer to each other in a circle.
pub(crate) type Id = usize;

pub(crate) enum Object<'a> {
    /// This stands for `None`, or anything else that no reader here looks at.
    Other,
    Int(i64),
    Float(f64),
    /// Bytes, or text in UTF-8.
    Bytes(&'a [u8]),
    /// A tuple, a list or a set.
    List(Vec<Id>),
    /// Keys and values alternate.
    Dict(Vec<Id>),
    /// The name of a class or a function, without its module.
    Global(&'a [u8]),
    /// What a call would return, with the state and the items given to it afterwards.
    Call {
        callee: Id,
        arguments: Id,
        state: Option<Id>,
        items: Vec<Id>,
    },
    /// A reference to data outside the pickle.
    Persistent(Id),
}

pub(crate) struct Pickle<'a> {
    objects: Vec<Object<'a>>,
    pub(crate) root: Id,
    /// These bytes follow the pickle.
    pub(crate) rest: &'a [u8],
}

impl<'a> Pickle<'a> {
    /// Reads the first pickle in `bytes`, of protocol 1 to 5.
    pub(crate) fn read(bytes: &'a [u8]) -> Result<Self, String> {
        let mut machine = Machine { rest: bytes, ..Machine::default() };
        for _ in 0..PICKLE_STEPS {
            match machine.take(1)?[0] {
                b'.' => {
                    return Ok(Self { root: machine.pop()?, objects: machine.objects, rest: machine.rest });
                }
                opcode => machine.step(opcode)?,
            }
        }
        Err(format!(
            "its pickle is over the limit of {PICKLE_STEPS} instructions. Save arrays, not lists of numbers"
        ))
    }

    pub(crate) fn ids(&self) -> std::ops::Range<Id> {
        0..self.objects.len()
    }

    pub(crate) fn get(&self, id: Id) -> &Object<'a> {
        &self.objects[id]
    }

    pub(crate) fn int(&self, id: Id) -> Option<i64> {
        if let Object::Int(value) = self.objects[id] { Some(value) } else { None }
    }

    pub(crate) fn size(&self, id: Id) -> Option<usize> {
        self.int(id)?.try_into().ok()
    }

    pub(crate) fn bytes(&self, id: Id) -> Option<&'a [u8]> {
        if let Object::Bytes(bytes) | Object::Global(bytes) = self.objects[id] { Some(bytes) } else { None }
    }

    pub(crate) fn text(&self, id: Id) -> Option<&'a str> {
        str::from_utf8(self.bytes(id)?).ok()
    }

    /// Returns a list's items, or nothing for any other object.
    pub(crate) fn list(&self, id: Id) -> &[Id] {
        if let Object::List(items) = &self.objects[id] { items } else { &[] }
    }

    /// Returns the name of what was called, and its arguments.
    pub(crate) fn call(&self, id: Id) -> Option<(&'a str, &[Id])> {
        let Object::Call { callee, arguments, .. } = self.objects[id] else { return None };
        Some((self.text(callee)?, self.list(arguments)))
    }

    pub(crate) fn state(&self, id: Id) -> Option<Id> {
        if let Object::Call { state, .. } = self.objects[id] { state } else { None }
    }

    /// Returns the keys and values of a dictionary of any class.
    pub(crate) fn pairs(&self, id: Id) -> &[[Id; 2]] {
        if let Object::Dict(items) | Object::Call { items, .. } = &self.objects[id] {
            items.as_chunks().0
        } else {
            &[]
        }
    }

    pub(crate) fn entry(&self, dictionary: Id, key: &str) -> Option<Id> {
        self.pairs(dictionary).iter().find(|pair| self.text(pair[0]) == Some(key)).map(|pair| pair[1])
    }
}

#[derive(Default)]
struct Machine<'a> {
    rest: &'a [u8],
    objects: Vec<Object<'a>>,
    stack: Vec<Id>,
    marks: Vec<usize>,
    memo: HashMap<u64, Id>,
}

fn damaged() -> String {
    "its pickle is damaged. Save or download it again".into()
}

impl<'a> Machine<'a> {
    /// The opcodes are those of Python's `pickletools`.
    fn step(&mut self, opcode: u8) -> Result<(), String> {
        let object = match opcode {
            0x80 => return self.take(1).map(drop),
            0x95 => return self.take(8).map(drop),
            b'(' => {
                self.marks.push(self.stack.len());
                return Ok(());
            }
            b'0' => return self.pop().map(drop),
            b'1' => return self.since_mark().map(drop),
            b'q' | b'r' | 0x94 => return self.memoize(opcode),
            b'h' | b'j' | b'2' => return self.recall(opcode),
            b'a' | b'e' | b's' | b'u' | 0x90 => return self.extend(opcode),
            b'b' => return self.build(),
            b'N' => Object::Other,
            b'G' => Object::Float(f64::from_bits(self.unsigned(8)?.swap_bytes())),
            0x88 | 0x89 => Object::Int((opcode == 0x88).into()),
            b'K' => Object::Int(self.unsigned(1)? as i64),
            b'M' => Object::Int(self.unsigned(2)? as i64),
            b'J' => long(self.take(4)?),
            0x8a => long(self.counted(1)?),
            0x8b => long(self.counted(4)?),
            b'I' | b'L' => str::from_utf8(self.line()?)
                .ok()
                .and_then(|digits| digits.trim_end_matches('L').parse().ok())
                .map_or(Object::Other, Object::Int),
            b'U' | b'C' | 0x8c => Object::Bytes(self.counted(1)?),
            b'T' | b'B' | b'X' => Object::Bytes(self.counted(4)?),
            0x8d | 0x8e | 0x96 => Object::Bytes(self.counted(8)?),
            b')' | b']' | 0x8f => Object::List(Vec::new()),
            b't' | b'l' | 0x91 => Object::List(self.since_mark()?),
            0x85..=0x87 => Object::List(self.last(usize::from(opcode - 0x84))?),
            b'}' => Object::Dict(Vec::new()),
            b'd' => Object::Dict(self.since_mark()?),
            b'c' => Object::Global(self.line().and_then(|_| self.line())?),
            0x93 => match self.last(2).map(|pair| &self.objects[pair[1]])? {
                &Object::Bytes(name) => Object::Global(name),
                _ => return Err(damaged()),
            },
            b'R' | 0x81 | 0x92 => {
                let parts = self.last(if opcode == 0x92 { 3 } else { 2 })?;
                Object::Call { callee: parts[0], arguments: parts[1], state: None, items: Vec::new() }
            }
            b'Q' => Object::Persistent(self.pop()?),
            _ => {
                return Err(format!(
                    "its pickle is damaged, or of an old kind (instruction {opcode:#04x}). Save it again with protocol 2 or later"
                ));
            }
        };
        self.stack.push(self.objects.len());
        self.objects.push(object);
        Ok(())
    }

    fn memoize(&mut self, opcode: u8) -> Result<(), String> {
        let key = if opcode == 0x94 {
            self.memo.len() as u64
        } else {
            self.unsigned(if opcode == b'q' { 1 } else { 4 })?
        };
        self.memo.insert(key, self.top()?);
        Ok(())
    }

    fn recall(&mut self, opcode: u8) -> Result<(), String> {
        let id = match opcode {
            b'2' => self.top()?,
            _ => {
                let key = self.unsigned(if opcode == b'h' { 1 } else { 4 })?;
                *self.memo.get(&key).ok_or_else(damaged)?
            }
        };
        self.stack.push(id);
        Ok(())
    }

    fn extend(&mut self, opcode: u8) -> Result<(), String> {
        let added = match opcode {
            b'a' => self.last(1)?,
            b's' => self.last(2)?,
            _ => self.since_mark()?,
        };
        let target = self.top()?;
        match (&mut self.objects[target], matches!(opcode, b's' | b'u')) {
            (Object::List(items), false) | (Object::Dict(items) | Object::Call { items, .. }, true) => {
                items.extend(added)
            }
            (Object::Call { .. }, false) => {}
            _ => return Err(damaged()),
        }
        Ok(())
    }

    fn build(&mut self) -> Result<(), String> {
        let (given, target) = (self.pop()?, self.top()?);
        if let Object::Call { state, .. } = &mut self.objects[target] {
            *state = Some(given);
        }
        Ok(())
    }

    fn take(&mut self, len: usize) -> Result<&'a [u8], String> {
        self.rest.split_off(..len).ok_or_else(|| cut_off("it ends inside a pickle"))
    }

    fn unsigned(&mut self, width: usize) -> Result<u64, String> {
        Ok(self.take(width)?.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte)))
    }

    /// Reads bytes that follow their count.
    fn counted(&mut self, width: usize) -> Result<&'a [u8], String> {
        let len = self.unsigned(width)?;
        self.take(len.try_into().unwrap_or(usize::MAX))
    }

    fn line(&mut self) -> Result<&'a [u8], String> {
        let len = self.rest.iter().position(|&byte| byte == b'\n').unwrap_or(self.rest.len());
        Ok(&self.take(len + 1)?[..len])
    }

    fn top(&self) -> Result<Id, String> {
        self.stack.last().copied().ok_or_else(damaged)
    }

    fn pop(&mut self) -> Result<Id, String> {
        self.stack.pop().ok_or_else(damaged)
    }

    fn last(&mut self, count: usize) -> Result<Vec<Id>, String> {
        Ok(self.stack.split_off(self.stack.len().checked_sub(count).ok_or_else(damaged)?))
    }

    fn since_mark(&mut self) -> Result<Vec<Id>, String> {
        let mark = self.marks.pop().filter(|&mark| mark <= self.stack.len()).ok_or_else(damaged)?;
        Ok(self.stack.split_off(mark))
    }
}

/// Reads a little-endian integer in two's complement.
fn long(bytes: &[u8]) -> Object<'static> {
    let sign = -i64::from(bytes.last().is_some_and(|&byte| byte >= 0x80));
    if bytes.len() > 8 {
        Object::Other
    } else {
        Object::Int(bytes.iter().rfold(sign, |value, &byte| value << 8 | i64::from(byte)))
    }
}
