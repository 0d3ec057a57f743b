//! Models and data sets from the site's own server.

use std::collections::BTreeMap;

use clipscope_engine::Error;
use clipscope_formats::File;

use super::Host;
use crate::inputs::{BUILT_IN_DATA, Kind, built_in_model_path};

const BUILT_IN_FILES: [&str; 4] = [
    "t10k-images-idx3-ubyte.gz",
    "t10k-labels-idx1-ubyte.gz",
    "train-images-idx3-ubyte.gz",
    "train-labels-idx1-ubyte.gz",
];

/// Returns the files of each set that `clipscope data fetch` has downloaded. A plain file server has none.
pub(super) async fn fetched(host: &impl Host) -> BTreeMap<String, Vec<String>> {
    let listing = host.download(&["data/fetched.json".into()]).await.ok();
    listing.and_then(|json| serde_json::from_slice(&json[0]).ok()).unwrap_or_default()
}

/// Returns `None` if the server has nothing of this name.
pub(super) async fn files(host: &impl Host, kind: Kind, name: &str) -> Result<Option<Vec<File>>, Error> {
    let paths: Vec<String> = match kind {
        Kind::Model if let Some(path) = built_in_model_path(name) => vec![path],
        Kind::Data if name == BUILT_IN_DATA => {
            BUILT_IN_FILES.map(|file| format!("data/{name}/{file}")).into()
        }
        Kind::Data if let Some(files) = fetched(host).await.remove(name) => {
            files.iter().map(|file| format!("data/fetched/{name}/{file}")).collect()
        }
        _ => return Ok(None),
    };
    let contents = host.download(&paths).await.map_err(Error::Input)?;
    let file = |(path, bytes): (&String, _)| File::new(if kind == Kind::Model { name } else { path }, bytes);
    Ok(Some(paths.iter().zip(contents).map(file).collect()))
}
