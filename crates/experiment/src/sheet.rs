//! Figures for a spreadsheet: those behind a chart, or those of a report.

#[derive(Clone, Debug, PartialEq)]
pub enum Cell {
    Text(String),
    Number(String),
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

macro_rules! numbers {
    ($($type:ty),+) => {$(
        impl From<$type> for Cell {
            fn from(number: $type) -> Self {
                Self::Number(format!("{number:?}"))
            }
        }
    )+};
}
numbers!(f32, f64, u8, u64, usize, bool);

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Number(String::new()), Into::into)
    }
}

/// A row of cells from values of mixed types.
#[macro_export]
macro_rules! row {
    ($($cell:expr),+ $(,)?) => { vec![$($crate::Cell::from($cell)),+] };
}

#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    columns: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
}

impl Table {
    pub fn new(columns: &[&str]) -> Self {
        Self { columns: columns.iter().map(|&column| column.to_owned()).collect(), rows: Vec::new() }
    }

    /// Text that a spreadsheet would run as a formula gets an apostrophe in front.
    pub fn to_csv(&self) -> String {
        let field = |cell: &Cell| match cell {
            Cell::Text(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => format!("'{text}"),
            Cell::Text(text) | Cell::Number(text) => text.clone(),
        };
        let mut writer = csv::Writer::from_writer(Vec::new());
        let rows = self.rows.iter().map(|row| row.iter().map(field).collect());
        for record in [self.columns.clone()].into_iter().chain(rows) {
            writer.write_record(record).expect("every row has a cell for each column");
        }
        String::from_utf8_lossy(&writer.into_inner().expect("memory can be written")).into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_stay_text_and_numbers_stay_numbers() {
        let mut table = Table::new(&["layer", "clip"]);
        table.rows = vec![row!["=cmd(\"a,b\")", -0.1f32], row!["fc1", None::<f64>], row!["-x", 1e-30]];
        assert_eq!(table.to_csv(), "layer,clip\n\"'=cmd(\"\"a,b\"\")\",-0.1\nfc1,\n'-x,1e-30\n");
    }
}
