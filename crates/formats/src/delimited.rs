//! CSV and its kin, as spreadsheets and scripts save them.

use std::cmp::Reverse;

use crate::{File, FormatError, decode_text};

/// A line's number, and its cells up to the last that is not empty.
pub(crate) type Row = (u64, Vec<String>);

pub(crate) struct Text<'a> {
    file: &'a File,
    text: String,
}

impl<'a> Text<'a> {
    pub(crate) fn read(file: &'a File) -> Result<Self, FormatError> {
        Ok(Self { file, text: decode_text(&file.bytes()?).replace("\r\n", "\n").replace('\r', "\n") })
    }

    /// Lists the separators that occur, the likeliest first, and then a space.
    pub(crate) fn separators(&self) -> Vec<u8> {
        let lines_with = |separator: &u8| {
            self.text.lines().take(1000).filter(|line| line.as_bytes().contains(separator)).count()
        };
        // Among equals the first wins: a comma may be part of a name, and a tab hardly.
        let mut found: Vec<u8> =
            [b'\t', b';', b','].into_iter().filter(|found| lines_with(found) > 0).collect();
        found.sort_by_key(|found| Reverse(lines_with(found)));
        [found, vec![b' ']].concat()
    }

    /// Empty rows are left out.
    pub(crate) fn rows(&self, separator: u8) -> Result<Vec<Row>, FormatError> {
        self.each_row(separator).collect()
    }

    /// Does what [`Text::rows`] does, for a table whose cells would not fit in memory together.
    pub(crate) fn each_row(&self, separator: u8) -> impl Iterator<Item = Result<Row, FormatError>> {
        let reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(separator)
            .trim(csv::Trim::All)
            .from_reader(self.text.as_bytes());
        let row = |record: csv::Result<csv::StringRecord>| {
            let record = record.map_err(|error| {
                self.file.error(format!("it cannot be read ({error}). Save it again as CSV"))
            })?;
            let mut cells: Vec<String> =
                record.iter().map(|cell| cell.trim_matches('"').to_owned()).collect();
            cells.truncate(cells.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1));
            Ok((!cells.is_empty()).then(|| (record.position().map_or(0, csv::Position::line), cells)))
        };
        reader.into_records().map(row).filter_map(Result::transpose)
    }
}

pub(crate) fn is_comment(row: &Row) -> bool {
    row.1[0].starts_with("# ")
}
