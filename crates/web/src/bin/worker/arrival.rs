//! Sorting what the user has opened into a model, a data set and a list of classes.

use clipscope_engine::Error;
use clipscope_formats::{File, Model};
use clipscope_web::protocol::Source;

use crate::{data::Data, served};

/// Fewer images than this beside a model are its illustrations.
const FEWEST_IMAGES: usize = 5;

#[derive(Default)]
pub(crate) struct Arrival {
    pub(crate) model: Option<File>,
    pub(crate) data: Option<Data>,
    pub(crate) classes: Option<File>,
}

impl Arrival {
    pub(crate) async fn sort(source: Source, files: &[File]) -> Result<Self, Error> {
        let model = |file: Option<&File>| Self { model: file.cloned(), ..Self::default() };
        let data = |data: Option<Data>| Self { data, ..Self::default() };
        let is_list = |file: &File| {
            [".txt", ".json", ".names"].iter().any(|ending| file.name.to_lowercase().ends_with(ending))
        };
        Ok(match (source, files) {
            (Source::BuiltInModel(name), _) => model(Some(&served::model(&name).await?)),
            (Source::ServedData(name), _) => data(Some(
                served::data(&name)
                    .await?
                    .ok_or(Error::Input(format!("{name}: the server no longer has it. Fetch it again")))?,
            )),
            (Source::ModelFiles, _) => model(Model::choose_file(files)?.or(files.first())),
            (Source::DataFiles | Source::DataFolder, _) => data(Some(Data::read(&data_name(files), files)?)),
            (Source::ClassesFile, _) => Self { classes: files.first().cloned(), ..Self::default() },
            (Source::DroppedFiles, [only]) if is_list(only) => {
                Self { classes: Some(only.clone()), ..Self::default() }
            }
            (Source::DroppedFiles, _) => {
                let chosen = Model::choose_file(files)?;
                let rest: Vec<File> = files
                    .iter()
                    .filter(|file| chosen.is_none_or(|model| model.name != file.name))
                    .cloned()
                    .collect();
                let fewest = if chosen.is_some() { FEWEST_IMAGES } else { 1 };
                match (chosen, Data::find(&data_name(&rest), &rest, fewest)?) {
                    (Some(_), found) => Self { data: found, ..model(chosen) },
                    (None, None) if files.len() == 1 => model(files.first()),
                    (None, None) => data(Some(Data::read(&data_name(files), files)?)),
                    (None, found) => data(found),
                }
            }
            (Source::Answered(_) | Source::TensorFile, _) => Self::default(),
        })
    }
}

/// The folder that was picked, or else the file that is likeliest to hold the test images.
fn data_name(files: &[File]) -> String {
    let rank = |name: &&str| {
        let is_test = name.contains("t10k") || name.contains("test");
        (!name.contains('/'), name.starts_with('.'), !is_test, !name.ends_with(".csv"), name.to_string())
    };
    let best = files.iter().map(|file| file.name.as_str()).min_by_key(rank);
    best.and_then(|name| name.split('/').next()).unwrap_or("your data").to_owned()
}
