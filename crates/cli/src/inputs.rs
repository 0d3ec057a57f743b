//! Finding the model and the data that the command line names.

use std::{
    num::NonZeroUsize,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Result, ensure};
use clap::Args;
use clipscope_engine::DataOptions;
use clipscope_formats::{Checkpoint, Dataset, File, read_class_names, read_dataset};
use clipscope_model::{Normalization, Resize, Size};
use clipscope_store::{DataSource, Hub};
use serde::{Deserialize, Serialize};

use crate::{embedded, progress};

#[derive(Args)]
#[command(next_help_heading = "Data")]
pub(crate) struct Data {
    /// A folder or archive of PNG or JPEG images, NumPy arrays, IDX files or CIFAR-10 batches; a set that
    /// `clipscope data fetch` has downloaded; or the built-in fashion-mnist.
    #[arg(long, default_value = "fashion-mnist", value_name = "PATH")]
    pub(crate) data: PathBuf,
    /// How many samples to calibrate on.
    #[arg(long, default_value = "1000", value_name = "N", value_parser = count)]
    calibration: NonZeroUsize,
    /// Calibrate on this data set in place of the training split.
    #[arg(long, value_name = "PATH")]
    calibration_data: Option<PathBuf>,
    /// Score only the first N samples.
    #[arg(long, value_name = "N", value_parser = count)]
    pub(crate) limit: Option<NonZeroUsize>,
    #[command(flatten)]
    preparation: Preparation,
}

/// How images and labels reach a model.
#[derive(Args, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Preparation {
    /// Scale the shorter side to N, or the image to HEIGHTxWIDTH. [default for image files: the model's size]
    #[arg(long, value_name = "SIZE")]
    pub(crate) resize: Option<Resize>,
    /// Then cut N by N, or HEIGHTxWIDTH, from the centre.
    #[arg(long, value_name = "SIZE")]
    pub(crate) crop: Option<Size>,
    /// Put blue first, as OpenCV does. --mean and --std are then in that order too.
    #[arg(long)]
    pub(crate) bgr: bool,
    /// An input is (pixel / 255 - mean) / std. One figure, or one for each channel with commas between.
    /// With neither, the usual ones are tried. With one, the other is 0.5.
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true)]
    pub(crate) mean: Vec<f64>,
    /// See --mean.
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true)]
    pub(crate) std: Vec<f64>,
    /// The classes in the order of the model's outputs: a file with one on each line, or names with commas between.
    #[arg(long, value_name = "FILE|NAMES")]
    pub(crate) classes: Option<String>,
}

pub(crate) fn count(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse().map_err(|_| "expected a whole number of at least 1")
}

impl Data {
    pub(crate) fn open(&self, model_is_built_in: bool) -> Result<(Arc<Dataset>, DataOptions)> {
        let open = |path: &Path| self.preparation.open(path).map(Arc::new);
        let mut options = self.preparation.options(model_is_built_in);
        options.calibration = self.calibration;
        options.calibration_data = self.calibration_data.as_deref().map(open).transpose()?;
        Ok((open(&self.data)?, options))
    }
}

impl Preparation {
    pub(crate) fn open(&self, path: &Path) -> Result<Dataset> {
        let list = match &self.classes {
            Some(names) if names.contains(',') && !Path::new(names).exists() => {
                File::new("--classes", names.as_bytes())
            }
            Some(list) => clipscope_store::read(Path::new(list))?,
            None => return open_dataset(path),
        };
        Ok(open_dataset(path)?.with_classes(&list.name, read_class_names(&list)?)?)
    }

    pub(crate) fn options(&self, model_is_built_in: bool) -> DataOptions {
        let mut options = DataOptions::default();
        (options.preprocessing.resize, options.preprocessing.crop, options.preprocessing.bgr) =
            (self.resize, self.crop, self.bgr);
        options.normalization =
            Normalization::given(&self.mean, &self.std).or(model_is_built_in.then(Normalization::default));
        options
    }
}

pub(crate) fn hub() -> Hub {
    Hub::from_environment(&clipscope_site::cache_folder().join("models"))
}

/// A built-in name wins; a file called the same is `./lenet-fashion`. A run's folder stands for its checkpoint.
pub(crate) fn model_file(path: &Path) -> Result<File> {
    let name = path.to_string_lossy();
    if let Some(model) = name.strip_prefix("hf:") {
        let mut file = clipscope_store::read(&hub().fetch(model, progress::transfers())?)?;
        file.name = name.into_owned();
        return Ok(file);
    }
    let in_run = Some(path.join(Checkpoint::FILE_NAME)).filter(|checkpoint| checkpoint.exists());
    Ok(embedded::model(&name).map_or_else(|| clipscope_store::read(in_run.as_deref().unwrap_or(path)), Ok)?)
}

/// A built-in name wins, then a path that exists, then a set that has been fetched.
fn open_dataset(path: &Path) -> Result<Dataset> {
    let name = path.to_string_lossy();
    let built_in = embedded::dataset(&name);
    if !built_in.is_empty() {
        return Ok(read_dataset(&name, &built_in)?);
    }
    let Some(source) = DataSource::KNOWN.iter().find(|source| source.local_name == name && !path.exists())
    else {
        return Ok(clipscope_store::open_dataset(path)?);
    };
    let folder = clipscope_site::fetched_data_folder().join(path);
    ensure!(
        folder.exists(),
        "{name}: it has not been downloaded. Run `clipscope data fetch {}`",
        source.name
    );
    let mut data = clipscope_store::open_dataset(&folder)?;
    data.name = name.into_owned();
    Ok(data)
}
