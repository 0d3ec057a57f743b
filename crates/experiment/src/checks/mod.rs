//! What a document must satisfy beyond its types, so that no view of it panics, hangs or shows what cannot be.

mod quantized;
mod ranges;
mod structure;

use std::fmt::Display;

pub(crate) use ranges::ranges;
pub(crate) use structure::structure;

use crate::DocumentError;

type Checked = Result<(), DocumentError>;

fn ensure(holds: bool, key: &str, found: impl Display, expected: impl Display) -> Checked {
    let fault = || DocumentError::OutOfRange {
        key: key.trim_start_matches('.').to_owned(),
        found: found.to_string(),
        expected: expected.to_string(),
    };
    if holds { Ok(()) } else { Err(fault()) }
}

/// Checks every item of the list at `key`, which is given its own path.
fn each<T>(key: &str, items: &[T], mut check: impl FnMut(&str, &T) -> Checked) -> Checked {
    items.iter().enumerate().try_for_each(|(nth, item)| check(&format!("{key}[{nth}]"), item))
}

fn filled<T>(key: &str, items: &[T]) -> Checked {
    ensure(!items.is_empty(), key, "empty", "a list of at least one")
}

/// `why` continues the length, as in `, one for each layer`.
fn length<T>(key: &str, items: &[T], expected: usize, why: &str) -> Checked {
    let found = items.len();
    ensure(
        found == expected,
        key,
        format_args!("a list of {found}"),
        format_args!("a list of {expected}{why}"),
    )
}

/// `what` names the limit.
fn at_most(key: &str, found: usize, most: usize, what: &str) -> Checked {
    ensure(found <= most, key, found, format_args!("at most {most}, {what}"))
}

/// Checks an index among `count` things, which `what` names.
fn index(key: &str, found: usize, count: usize, what: &str) -> Checked {
    ensure(found < count, key, found, format_args!("below {count}, the number of {what}"))
}
