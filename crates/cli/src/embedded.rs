//! The files that `build.rs` put in the binary.

use clipscope_formats::File;

static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/embedded.rs"));

pub(crate) fn site() -> clipscope_site::Files {
    FILES.iter().map(|&(path, bytes)| (path.to_owned(), bytes.into())).collect()
}

/// The built-in model of this name.
pub(crate) fn model(name: &str) -> Option<File> {
    let path = clipscope_web::inputs::built_in_model_path(name)?;
    FILES.iter().find(|file| file.0 == path).map(|file| File::new(name, file.1))
}

/// The files of the built-in data set of this name; none if there is no such set.
pub(crate) fn dataset(name: &str) -> Vec<File> {
    let folder = format!("data/{name}/");
    FILES
        .iter()
        .filter(|file| file.0.starts_with(&folder))
        .map(|&(path, bytes)| File::new(path, bytes))
        .collect()
}
