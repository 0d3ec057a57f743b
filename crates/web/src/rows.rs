//! Tables of text, as the page shows them.

/// The first row is the header.
pub type Rows = Vec<Vec<String>>;

pub fn under(header: &[impl ToString], rows: impl IntoIterator<Item = Vec<String>>) -> Rows {
    [header.iter().map(ToString::to_string).collect()].into_iter().chain(rows).collect()
}
