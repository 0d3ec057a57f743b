//! The model, the data and the lab's tensors: the built-in ones, or the user's files.

use std::rc::Rc;

use clipscope_engine::{DataOptions, Device, Unwatched, Workbench};
use clipscope_experiment::QuantizeRequest;
use clipscope_formats::{Dataset, File, is_dataset_file, read_dataset, read_tensors};
use clipscope_model::Tensor;
use clipscope_web::protocol::{BUILT_IN_DATA, BUILT_IN_MODELS, Source};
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

/// A model and a data set that fit each other.
pub(crate) struct Pair {
    model: Tensors,
    pub(crate) data: Rc<Dataset>,
    pub(crate) workbench: Workbench,
}

#[derive(Default)]
pub(crate) struct Sources {
    pub(crate) pair: Option<Pair>,
    /// Opened, but waiting for a partner that fits: models and data arrive one at a time.
    spare_model: Option<Tensors>,
    spare_data: Option<Rc<Dataset>>,
}

impl Sources {
    /// The pair in use; at first, the built-in one.
    pub(crate) async fn pair(&mut self) -> Result<&mut Pair, String> {
        match &mut self.pair {
            Some(pair) => Ok(pair),
            none => Ok(none.insert(join(built_in_model(BUILT_IN_MODELS[0]).await?, built_in_data().await?)?)),
        }
    }

    /// Changes the pair in use only if the new one runs.
    pub(crate) async fn open(
        &mut self,
        source: Source,
        files: Vec<web_sys::File>,
        device: &mut Device,
    ) -> Result<(), String> {
        let (model, data) = read_source(source, files).await?;
        let (spare_model, spare_data) = (self.spare_model.clone(), self.spare_data.clone());
        let current = self.pair().await?;
        let with_current =
            (model.clone().unwrap_or(current.model.clone()), data.clone().unwrap_or(current.data.clone()));
        let with_spare = model.clone().or(spare_model).zip(data.clone().or(spare_data));
        let joined = with_spare.and_then(|(model, data)| join(model, data).ok());
        let mut pair = match joined.map_or_else(|| join(with_current.0, with_current.1), Ok) {
            Ok(pair) => pair,
            Err(message) => {
                self.spare_model = model.or(self.spare_model.take());
                self.spare_data = data.or(self.spare_data.take());
                return Err(message);
            }
        };
        // Calibration is where finite weights can still overflow.
        let mut trial = QuantizeRequest::default();
        trial.limit = Some(1);
        pair.workbench.quantize(device, &trial, &mut Unwatched).await.map_err(text)?;
        *self = Self { pair: Some(pair), ..Self::default() };
        Ok(())
    }
}

fn join(model: Tensors, data: Rc<Dataset>) -> Result<Pair, String> {
    let workbench =
        Workbench::from_weights(&model.0, &model.1, data.clone(), DataOptions::default()).map_err(text)?;
    Ok(Pair { model, data, workbench })
}

async fn read_source(
    source: Source,
    files: Vec<web_sys::File>,
) -> Result<(Option<Tensors>, Option<Rc<Dataset>>), String> {
    let (data_files, others): (Vec<_>, Vec<_>) =
        files.iter().cloned().partition(|file| is_dataset_file(&file.name()));
    let weights = others.iter().find(|file| file.name().to_lowercase().ends_with(".safetensors"));
    Ok(match source {
        Source::BuiltInModel(name) => (Some(built_in_model(&name).await?), None),
        Source::BuiltInData => (None, Some(built_in_data().await?)),
        Source::DataFiles => (None, Some(own_data(&files).await?)),
        Source::DroppedFiles if !data_files.is_empty() && weights.is_none() => {
            (None, Some(own_data(&data_files).await?))
        }
        Source::DroppedFiles if !data_files.is_empty() => {
            (Some(own_tensors(weights).await?), Some(own_data(&data_files).await?))
        }
        _ => (Some(own_tensors(weights.or(files.first())).await?), None),
    })
}

pub(crate) async fn own_tensors(file: Option<&web_sys::File>) -> Result<Tensors, String> {
    tensors(read(file.ok_or("No file was chosen")?).await?)
}

fn tensors(file: File) -> Result<Tensors, String> {
    let tensors = read_tensors(&file, None).map_err(text)?;
    Ok(Rc::new((file.name, tensors)))
}

async fn own_data(chosen: &[web_sys::File]) -> Result<Rc<Dataset>, String> {
    let mut files = Vec::new();
    for file in chosen.iter().filter(|file| is_dataset_file(&file.name())) {
        files.push(read(file).await?);
    }
    let mut names: Vec<String> = chosen.iter().map(web_sys::File::name).collect();
    names.sort_by_key(|name| (!name.contains("t10k") && !name.contains("test"), name.clone()));
    Ok(read_dataset(names.first().map_or("your data", String::as_str), &files).map_err(text)?.into())
}

async fn built_in_model(name: &str) -> Result<Tensors, String> {
    let path = format!("models/{name}.safetensors");
    tensors(File { name: name.to_owned(), ..download(&path, scope().fetch_with_str(&path)).await? })
}

async fn built_in_data() -> Result<Rc<Dataset>, String> {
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
