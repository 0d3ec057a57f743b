//! Experiments and tables of timings.

use clipscope_experiment::{Document, DocumentError, Report, ScaleReport};
use clipscope_formats::{File, decode_text, read_timings};

use super::{Host, picked, served};
use crate::{
    inputs::{FileRef, Kind, Record},
    protocol::Recalled,
};

const LARGEST_DOCUMENT: u64 = 64 << 20;
const LARGEST_SEARCHED: u64 = 4 << 20;
const LARGEST_TABLE: u64 = 1 << 20;

pub(super) fn is_table(file: &File) -> bool {
    file.has_extension(&["csv", "tsv", "txt", "xlsx", "ods"]) && file.size() <= LARGEST_TABLE
}

/// Returns `None` for a file that is not JSON of ours.
pub(super) fn experiment(file: &File) -> Option<Result<Document, String>> {
    // A data set's annotations can be huge, and ours name their format first.
    let names_the_format = || file.head().is_ok_and(|head| decode_text(&head).contains(Document::FORMAT));
    if !file.has_extension(&["json"]) || (file.size() > LARGEST_SEARCHED && !names_the_format()) {
        return None;
    }
    if file.size() > LARGEST_DOCUMENT {
        let cause = "it is larger than the limit of 64 MiB. Open its runs' own files, a part at a time";
        return Some(Err(format!("{}: {cause}", file.name)));
    }
    match Document::from_json(&decode_text(&file.bytes().ok()?)) {
        Err(DocumentError::Foreign) => None,
        read => Some(read.map_err(|error| format!("{}: {error}", file.name))),
    }
}

pub(super) fn timings(file: &File) -> Result<Document, String> {
    let timings = read_timings(file).map_err(|error| error.to_string())?;
    let times = timings.rows.iter().map(|row| (row.workers, row.batch_per_worker, row.epoch_seconds));
    let report =
        ScaleReport::imported(file.base_name().to_owned(), times, timings.notes).with_sizes(None, None);
    Ok(Document::new(Report::Scale(report.into())))
}

/// Lists what the server and the browser's storage have. It lacks the [`stored_documents`].
pub async fn recall(host: &impl Host) -> Recalled {
    let records = host.stored().await;
    Recalled { fetched: served::fetched(host).await.into_keys().collect(), records, documents: Vec::new() }
}

pub async fn stored_documents(host: &impl Host, records: &[Record]) -> Vec<(FileRef, Document)> {
    let mut documents = Vec::new();
    for record in records.iter().filter(|record| record.kind == Kind::Document) {
        for file in picked::files(&host.recall(&record.file).await.unwrap_or_default()) {
            let document = experiment(&file).unwrap_or_else(|| timings(&file));
            documents.extend(document.ok().map(|document| (record.file.clone(), document)));
        }
    }
    documents
}
