//! The files that the user picks or drops, with the folders that they were in.

use js_sys::{Array, Function, Promise, Reflect};
use wasm_bindgen::prelude::*;
use wasm_bindgen_futures::JsFuture;
use web_sys::{DataTransfer, File, FileList, FileSystemDirectoryEntry, FileSystemEntry, FileSystemFileEntry};

#[derive(Clone)]
pub(crate) struct Picked {
    pub(crate) path: String,
    pub(crate) file: File,
}

pub(crate) fn listed(list: Option<FileList>) -> Vec<Picked> {
    let picked = |file: File| {
        let path = Reflect::get(&file, &"webkitRelativePath".into()).ok().and_then(|path| path.as_string());
        Picked { path: path.filter(|path| !path.is_empty()).unwrap_or_else(|| file.name()), file }
    };
    list.iter().flat_map(|list| (0..list.length()).filter_map(|nth| list.get(nth))).map(picked).collect()
}

/// A drop's items are gone once its event has returned, so they are taken at once and walked later.
pub(crate) fn dropped(transfer: &DataTransfer) -> impl Future<Output = Result<Vec<Picked>, String>> + use<> {
    let (items, plain) = (transfer.items(), listed(transfer.files()));
    let mut entries: Vec<FileSystemEntry> =
        (0..items.length()).filter_map(|nth| items.get(nth)?.webkit_get_as_entry().ok()?).collect();
    async move {
        if !entries.iter().any(FileSystemEntry::is_directory) {
            return Ok(plain);
        }
        let mut requests = Vec::new();
        while let Some(entry) = entries.pop() {
            let path = entry.full_path().trim_start_matches('/').to_owned();
            if entry.is_file() {
                let entry: FileSystemFileEntry = entry.unchecked_into();
                requests
                    .push((path, answer(|done, failed| entry.file_with_callback_and_callback(done, failed))));
            } else if !entry.name().starts_with('.') {
                entries.extend(children(entry.unchecked_into()).await.map_err(|_| unreadable(&path))?);
            }
        }
        let mut files = Vec::new();
        for (path, request) in requests {
            files.push(Picked { file: request.await.map_err(|_| unreadable(&path))?.unchecked_into(), path });
        }
        Ok(files)
    }
}

/// A reader gives a hundred at a time.
async fn children(folder: FileSystemDirectoryEntry) -> Result<Vec<FileSystemEntry>, JsValue> {
    let (reader, mut children) = (folder.create_reader(), Vec::new());
    loop {
        let more: Array =
            answer(|done, failed| _ = reader.read_entries_with_callback_and_callback(done, failed))
                .await?
                .unchecked_into();
        if more.length() == 0 {
            return Ok(children);
        }
        children.extend(more.iter().map(JsCast::unchecked_into));
    }
}

fn answer(ask: impl Fn(&Function, &Function)) -> JsFuture {
    Promise::new(&mut |done, failed| ask(&done, &failed)).into()
}

fn unreadable(path: &str) -> String {
    format!("{path}: the browser could not read it. Open the folder with the Folder button, or zip it")
}
