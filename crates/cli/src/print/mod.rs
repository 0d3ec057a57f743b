//! Reports as text for a terminal.

mod analyses;
#[cfg(feature = "train")]
pub(crate) mod calibration;
mod clip;
mod gpus;
mod quantize;
#[cfg(feature = "train")]
pub(crate) mod scale;
#[cfg(feature = "train")]
pub(crate) mod train;

use std::io::{self, ErrorKind, Write};

use anyhow::{Context, Result};
pub(crate) use clip::clip;
use clipscope_experiment::DeviceInfo;
use clipscope_model::Note;
use comfy_table::{CellAlignment, Table, presets};
pub(crate) use gpus::gpus;
pub(crate) use quantize::quantize;

/// A reader that has had enough, such as `head`, is no error.
pub(crate) fn to_stdout(text: &str) -> Result<()> {
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        printed => printed.context("cannot print the result"),
    }
}

/// Names come from files, and must not be able to steer the terminal.
pub(crate) fn harmless(text: &str) -> String {
    text.chars().map(|c| if c.is_control() && c != '\n' { char::REPLACEMENT_CHARACTER } else { c }).collect()
}

/// Labels on the left and figures on the right, after a blank line.
fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let mut table = Table::new();
    table.load_preset(presets::NOTHING).set_header(header).add_rows(rows);
    for (nth, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 3));
        column.set_cell_alignment(if nth == 0 { CellAlignment::Left } else { CellAlignment::Right });
    }
    format!("\n{}\n", table.trim_fmt())
}

/// A table whose header is the first row. It is empty if there is no other row.
fn headed(mut rows: Vec<Vec<String>>) -> String {
    let header = rows.remove(0);
    if rows.is_empty() {
        String::new()
    } else {
        table(&header.iter().map(String::as_str).collect::<Vec<_>>(), rows)
    }
}

fn device_line(device: &DeviceInfo) -> String {
    let why = device.failure.as_ref().or(device.reason.as_ref()).map(|why| format!(", since {why}"));
    format!("device  {device}{}\n", why.unwrap_or_default())
}

fn notes(notes: &[Note]) -> String {
    notes.iter().map(|note| format!("\n{}{note}\n", if note.is_warning() { "" } else { "note: " })).collect()
}
