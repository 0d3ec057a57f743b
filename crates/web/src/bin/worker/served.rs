//! Models and data sets from the site's own server.

use std::collections::BTreeMap;

use clipscope_engine::Error;
use clipscope_formats::File;
use clipscope_web::{fetch::download, protocol::BUILT_IN_DATA};
use js_sys::Promise;

use crate::{data::Data, inbox::scope};

const BUILT_IN_FILES: [&str; 4] = [
    "t10k-images-idx3-ubyte.gz",
    "t10k-labels-idx1-ubyte.gz",
    "train-images-idx3-ubyte.gz",
    "train-labels-idx1-ubyte.gz",
];

pub(crate) async fn model(name: &str) -> Result<File, Error> {
    let path = format!("models/{name}.safetensors");
    Ok(File::new(name, download(&path, scope().fetch_with_str(&path)).await.map_err(Error::Input)?))
}

/// The files of each set that `clipscope data fetch` has downloaded. A plain file server has none.
pub(crate) async fn fetched() -> BTreeMap<String, Vec<String>> {
    let path = "data/fetched.json";
    download(path, scope().fetch_with_str(path))
        .await
        .ok()
        .and_then(|json| serde_json::from_slice(&json).ok())
        .unwrap_or_default()
}

/// `None` if the server has no set of this name.
pub(crate) async fn data(name: &str) -> Result<Option<Data>, Error> {
    let paths: Vec<String> = if name == BUILT_IN_DATA {
        BUILT_IN_FILES.iter().map(|file| format!("data/{name}/{file}")).collect()
    } else {
        let Some(files) = fetched().await.remove(name) else { return Ok(None) };
        files.iter().map(|file| format!("data/fetched/{name}/{file}")).collect()
    };
    // All requests start before any is awaited.
    let requests: Vec<Promise> = paths.iter().map(|path| scope().fetch_with_str(path)).collect();
    let mut files = Vec::new();
    for (path, request) in paths.iter().zip(requests) {
        files.push(File::new(path, download(path, request).await.map_err(Error::Input)?));
    }
    Data::read(name, &files).map(Some)
}
