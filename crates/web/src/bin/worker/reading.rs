//! Tensors and data sets from the site's own files, or from the user's.

use std::rc::Rc;

use clipscope_formats::{Dataset, File, is_dataset_file, read_dataset, read_tensors};
use clipscope_model::Tensor;
use clipscope_web::protocol::BUILT_IN_DATA;
use js_sys::{Promise, Uint8Array};
use wasm_bindgen::JsCast;
use wasm_bindgen_futures::JsFuture;
use web_sys::Response;

use crate::inbox::scope;

/// A file is in memory twice while it is read, and wasm32 has 4 GiB in all.
const LARGEST_FILE: f64 = (1u64 << 30) as f64;
const BUILT_IN_FILES: [&str; 4] = [
    "t10k-images-idx3-ubyte.gz",
    "t10k-labels-idx1-ubyte.gz",
    "train-images-idx3-ubyte.gz",
    "train-labels-idx1-ubyte.gz",
];

/// A file's name and its tensors.
pub(crate) type Tensors = Rc<(String, Vec<Tensor>)>;

pub(crate) async fn own_tensors(file: Option<&web_sys::File>) -> Result<Tensors, String> {
    tensors(read(file.ok_or("No file was chosen")?).await?)
}

fn tensors(file: File) -> Result<Tensors, String> {
    let tensors = read_tensors(&file, None).map_err(text)?;
    Ok(Rc::new((file.name, tensors)))
}

pub(crate) async fn own_data(chosen: &[web_sys::File]) -> Result<Rc<Dataset>, String> {
    let mut files = Vec::new();
    for file in chosen.iter().filter(|file| is_dataset_file(&file.name())) {
        files.push(read(file).await?);
    }
    let mut names: Vec<String> = chosen.iter().map(web_sys::File::name).collect();
    names.sort_by_key(|name| {
        (!is_dataset_file(name), !name.contains("t10k") && !name.contains("test"), name.clone())
    });
    Ok(read_dataset(names.first().map_or("your data", String::as_str), &files).map_err(text)?.into())
}

pub(crate) async fn built_in_model(name: &str) -> Result<Tensors, String> {
    let path = format!("models/{name}.safetensors");
    tensors(File { name: name.to_owned(), ..download(&path, scope().fetch_with_str(&path)).await? })
}

pub(crate) async fn built_in_data() -> Result<Rc<Dataset>, String> {
    // All four requests start before any is awaited.
    let requests = BUILT_IN_FILES
        .map(|name| format!("data/{BUILT_IN_DATA}/{name}"))
        .map(|path| (scope().fetch_with_str(&path), path));
    let mut files = Vec::new();
    for (request, path) in requests {
        files.push(download(&path, request).await?);
    }
    Ok(read_dataset(BUILT_IN_DATA, &files).map_err(text)?.into())
}

async fn download(path: &str, request: Promise) -> Result<File, String> {
    let body = async {
        let response: Response = JsFuture::from(request).await.ok()?.unchecked_into();
        JsFuture::from(response.ok().then(|| response.array_buffer())?.ok()?).await.ok()
    };
    let body = body.await.ok_or_else(|| {
        format!("{path}: it could not be downloaded. Check the connection, and reload the page")
    })?;
    Ok(File::new(path, Uint8Array::new(&body).to_vec()))
}

async fn read(file: &web_sys::File) -> Result<File, String> {
    let name = file.name();
    if file.size() > LARGEST_FILE {
        return Err(format!(
            "{name}: the page reads files of up to 1 GiB. Use the command line for this one"
        ));
    }
    let unreadable =
        |_| format!("{name}: the browser could not read it. If it is a folder, choose the files inside it");
    let buffer = JsFuture::from(file.array_buffer()).await.map_err(unreadable)?;
    Ok(File::new(name, Uint8Array::new(&buffer).to_vec()))
}

pub(crate) fn text(error: impl ToString) -> String {
    error.to_string()
}
