//! Finding the model and the data that the command line names.

use std::{
    fmt,
    num::{NonZeroU32, NonZeroUsize},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Result, ensure};
use clap::Args;
use clipscope_engine::DataOptions;
use clipscope_formats::{
    BuiltModel, Checkpoint, Dataset, File, FormatError, Model, NO_LABELS, Needs, Opened, Role, export_lines,
    read_class_names, read_dataset_with,
};
use clipscope_model::{Alpha, Interpolation, Normalization, Numbering, Resize, Shape, Size};
use clipscope_store::{DataSource, Hub};
use clipscope_web::inputs::{FileRef, Setup};
use serde::{Deserialize, Serialize};

use crate::{embedded, print, progress};

#[derive(Args)]
#[command(next_help_heading = "Data")]
pub(crate) struct Data {
    /// A folder or archive of images, NumPy arrays, CSV rows of pixels or features, IDX files or CIFAR-10 batches; a set that
    /// `clipscope data fetch` has downloaded; or the built-in one. [default: fashion-mnist]
    #[arg(long, value_name = "PATH")]
    pub(crate) data: Option<PathBuf>,
    /// How many samples to calibrate on.
    #[arg(long, default_value = "1000", value_name = "N", value_parser = count)]
    pub(crate) calibration: NonZeroUsize,
    /// Calibrate on this data set in place of the training split.
    #[arg(long, value_name = "PATH")]
    pub(crate) calibration_data: Option<PathBuf>,
    /// Score only the first N samples.
    #[arg(long, value_name = "N", value_parser = count)]
    pub(crate) limit: Option<NonZeroUsize>,
    #[command(flatten)]
    pub(crate) preparation: Preparation,
}

/// How images and labels reach a model.
#[derive(Args, Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Preparation {
    /// Arrays enter the model as they are, with no mean or std.
    #[arg(long, conflicts_with_all = ["white", "resize", "crop"])]
    pub(crate) raw: bool,
    /// The value of white in 16-bit images, and in arrays that are not bytes: 4095 for 12 bits.
    #[arg(long, value_name = "N")]
    pub(crate) white: Option<NonZeroU32>,
    /// What becomes of transparency: drop, only (it is the picture), on-white or on-black.
    #[arg(long)]
    pub(crate) alpha: Option<Alpha>,
    /// Scale the shorter side to N, or the image to HEIGHTxWIDTH. [default for image files: the model's size]
    #[arg(long, value_name = "SIZE")]
    pub(crate) resize: Option<Resize>,
    /// nearest, bilinear, bicubic or lanczos. [default: that of the model's config, or bilinear]
    #[arg(long, value_name = "FILTER")]
    pub(crate) interpolation: Option<Interpolation>,
    /// Keep each image's proportions: scale it to fit the model's size, or that of --resize, and fill the border with
    /// this grey, from 0 to 255.
    #[arg(long, value_name = "GREY", conflicts_with_all = ["raw", "crop"])]
    pub(crate) pad: Option<u8>,
    /// Then cut N by N, or HEIGHTxWIDTH, from the centre.
    #[arg(long, value_name = "SIZE")]
    pub(crate) crop: Option<Size>,
    /// Put blue first, as OpenCV does. --mean and --std are then in that order too.
    #[arg(long)]
    pub(crate) bgr: bool,
    /// Keep red first, whatever the model's answers show.
    #[arg(long, conflicts_with = "bgr")]
    pub(crate) rgb: bool,
    /// An input is (pixel / 255 - mean) / std. One figure, or one for each channel with commas between.
    /// With neither, the model's files or its answers decide. With one, the other is 0.5.
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true)]
    pub(crate) mean: Vec<f64>,
    /// See --mean.
    #[arg(long, value_delimiter = ',', allow_hyphen_values = true)]
    pub(crate) std: Vec<f64>,
    /// The classes in the order of the model's outputs: a file with one on each line, or names with commas between.
    #[arg(long, value_name = "FILE|NAMES")]
    pub(crate) classes: Option<String>,
    /// The column or the array that holds the labels or the targets, or none.
    #[arg(long, value_name = "NAME")]
    pub(crate) labels: Option<String>,
    /// How labels become outputs, whatever the model's answers show: as-is, from-1, sorted (as text), ranked
    /// (with no gaps) or after-background.
    #[arg(long, value_name = "RULE")]
    pub(crate) numbering: Option<Numbering>,
    /// The output of an ONNX model that labels are compared with.
    #[arg(long, value_name = "NAME")]
    pub(crate) output: Option<String>,
    /// What a file of weights does not record, such as tanh-average for a LeNet. A wrong name lists the right ones.
    #[arg(long, value_name = "NAME")]
    pub(crate) variant: Option<String>,
}

/// Weights of an architecture that is not built in.
#[derive(Debug)]
pub(crate) struct Lacking {
    why: FormatError,
    lines: Option<String>,
}

impl Lacking {
    pub(crate) fn new(file: &File, why: FormatError) -> Self {
        Self { why, lines: export_lines(file) }
    }

    /// The lines of Python that export such weights to ONNX.
    pub(crate) fn export_help(&self) -> String {
        let help = self.lines.as_ref().map(|lines| format!("\nIn Python:\n\n{}\n", lines.trim_end()));
        print::harmless(&help.unwrap_or_default())
    }
}

impl fmt::Display for Lacking {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.why.fmt(f)
    }
}

impl std::error::Error for Lacking {}

pub(crate) fn count(text: &str) -> Result<NonZeroUsize, &'static str> {
    text.parse().map_err(|_| "expected a whole number of at least 1")
}

impl Data {
    pub(crate) fn open(&self, model: &Model) -> Result<(Arc<Dataset>, DataOptions)> {
        let model_is_built_in = embedded::model(model.name()).is_some();
        let open = |path: &Path| self.preparation.open(path, Some(model)).map(Arc::new);
        // Calibration needs no labels, so a set that lacks the named ones will do.
        let unlabelled = Preparation { labels: Some(NO_LABELS.into()), ..self.preparation.clone() };
        let open_apart = |path: &Path| {
            open(path).or_else(|error| unlabelled.open(path, Some(model)).map(Arc::new).map_err(|_| error))
        };
        let mut options = self.preparation.options(model_is_built_in);
        options.calibration = self.calibration;
        options.calibration_data = self.calibration_data.as_deref().map(open_apart).transpose()?;
        Ok((open(self.data.as_deref().unwrap_or(Path::new("fashion-mnist")))?, options))
    }

    /// What the model needs, if no data is named and the built-in set is not for it.
    pub(crate) fn lacking(&self, model: &Model) -> Option<Needs> {
        let fashion = Shape::new(1, 28, 28);
        let classifies = |built: BuiltModel| {
            matches!(built.interface.role(&built.network.outputs()[0].name), Role::Scores | Role::Row)
        };
        let is_resized = self.preparation.resize.is_some() || self.preparation.crop.is_some();
        let suits =
            || is_resized || (model.accepts(fashion) && model.build(fashion).map_or(true, classifies));
        model.needs().filter(|_| self.data.is_none() && embedded::model(model.name()).is_none() && !suits())
    }

    /// Whether the user said anything about data, and so expects a score.
    pub(crate) fn is_given(&self) -> bool {
        self.data.is_some() || self.calibration_data.is_some() || self.preparation != Preparation::default()
    }

    /// The flags that were given, but for the limit. A switch has the value `true`.
    pub(crate) fn flags(&self) -> impl Iterator<Item = (&'static str, String)> {
        let own = self.preparation.clone();
        let setup = Setup {
            architecture: None,
            preprocessing: own.options(false).preprocessing,
            mean: own.mean,
            std: own.std,
            rgb: own.rgb,
            classes: own.classes.as_deref().map(FileRef::named),
            labels: own.labels,
            numbering: own.numbering,
            output: own.output,
            variant: own.variant,
            calibration: (self.calibration != DataOptions::default().calibration)
                .then(|| self.calibration.get()),
        };
        let paths = [("data", &self.data), ("calibration-data", &self.calibration_data)];
        let paths =
            paths.into_iter().filter_map(|(flag, path)| Some((flag, path.as_ref()?.display().to_string())));
        paths.chain(Vec::from_iter(setup.training_flags()))
    }

    /// The files and folders that may be read.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &Path> {
        let sets = self.data.iter().chain(&self.calibration_data).map(PathBuf::as_path);
        sets.chain(self.preparation.classes.as_deref().map(Path::new))
    }
}

impl Preparation {
    /// Some data makes sense only to its model.
    pub(crate) fn open(&self, path: &Path, model: Option<&Model>) -> Result<Dataset> {
        let open = || open_dataset(path, self.labels.as_deref(), model.map(|model| (model, self.raw)));
        let list = match &self.classes {
            Some(names) if names.contains(',') && !Path::new(names).exists() => {
                File::new("--classes", names.as_bytes())
            }
            Some(list) => clipscope_store::read(Path::new(list))?,
            None => return open(),
        };
        Ok(open()?.with_classes(&list.name, read_class_names(&list)?)?)
    }

    /// The opened model, in the form that these flags choose.
    pub(crate) fn model(&self, file: &File, opened: Opened) -> Result<Model> {
        let model = opened.runnable().map_err(|why| Lacking::new(file, why))?;
        let model = model.known(embedded::model(&file.name).is_some());
        Ok(model.choose(self.output.as_deref(), self.variant.as_deref())?)
    }

    /// These flags, and `base` where they say nothing.
    #[cfg(feature = "train")]
    pub(crate) fn over(&self, base: Self) -> Self {
        let figures = |given: &Vec<f64>, base: Vec<f64>| if given.is_empty() { base } else { given.clone() };
        Self {
            raw: self.raw || base.raw,
            white: self.white.or(base.white),
            alpha: self.alpha.or(base.alpha),
            resize: self.resize.or(base.resize),
            interpolation: self.interpolation.or(base.interpolation),
            pad: self.pad.or(base.pad),
            crop: self.crop.or(base.crop),
            bgr: self.bgr || base.bgr,
            rgb: self.rgb || base.rgb,
            mean: figures(&self.mean, base.mean),
            std: figures(&self.std, base.std),
            classes: self.classes.clone().or(base.classes),
            labels: self.labels.clone().or(base.labels),
            numbering: self.numbering.or(base.numbering),
            output: self.output.clone().or(base.output),
            variant: self.variant.clone().or(base.variant),
        }
    }

    pub(crate) fn options(&self, model_is_built_in: bool) -> DataOptions {
        let mut options = DataOptions::default();
        let steps = &mut options.preprocessing;
        (steps.raw, steps.white, steps.alpha, steps.pad) = (self.raw, self.white, self.alpha, self.pad);
        (steps.resize, steps.interpolation, steps.crop, steps.bgr) =
            (self.resize, self.interpolation, self.crop, self.bgr);
        (options.rgb, options.numbering) = (self.rgb || model_is_built_in, self.numbering);
        options.normalization =
            Normalization::given(&self.mean, &self.std).or(model_is_built_in.then(Normalization::default));
        options
    }
}

pub(crate) fn hub() -> Hub {
    Hub::from_environment(&clipscope_site::cache_folder().join("models"))
}

/// A built-in name wins; a file called the same is `./lenet-fashion`. A folder stands for the model in it.
pub(crate) fn model_file(path: &Path) -> Result<File> {
    let name = path.to_string_lossy();
    if let Some(model) = name.strip_prefix("hf:") {
        let mut file = clipscope_store::read(&hub().fetch(model, progress::transfers())?)?;
        file.name = name.into_owned();
        return Ok(file);
    }
    let usual = [Checkpoint::FILE_NAME, "model.safetensors", "pytorch_model.bin", "model.onnx"];
    let in_folder = usual.into_iter().map(|name| path.join(name)).find(|file| file.exists());
    Ok(embedded::model(&name)
        .map_or_else(|| clipscope_store::read(in_folder.as_deref().unwrap_or(path)), Ok)?)
}

/// A built-in name wins, then a path that exists, then a set that has been fetched. The model comes with whether
/// arrays enter it raw.
fn open_dataset(path: &Path, labels: Option<&str>, reader: Option<(&Model, bool)>) -> Result<Dataset> {
    let name = path.to_string_lossy();
    let built_in = embedded::dataset(&name);
    if !built_in.is_empty() {
        return Ok(read_dataset_with(&name, &built_in, labels)?);
    }
    let Some(source) = DataSource::KNOWN.iter().find(|source| source.local_name == name && !path.exists())
    else {
        return Ok(match reader {
            Some((model, raw)) => clipscope_store::open_dataset_for(model, path, labels, raw)?,
            None => clipscope_store::open_dataset_with(path, labels)?,
        });
    };
    let folder = clipscope_site::fetched_data_folder().join(path);
    ensure!(
        folder.exists(),
        "{name}: it has not been downloaded. Run `clipscope data fetch {}`",
        source.name
    );
    let mut data = clipscope_store::open_dataset_with(&folder, labels)?;
    data.name = name.into_owned();
    Ok(data)
}
