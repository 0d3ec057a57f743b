//! Sorting files that came together. Each goes where it belongs, or a message says why it did not.

use std::collections::HashSet;

use clipscope_engine::Error;
use clipscope_experiment::{Document, DocumentError, Report};
use clipscope_formats::{
    File, Opened, export_lines, has_picture_name, is_archive, is_class_list, is_model_file, read_class_names,
    read_model, read_tensors,
};
use clipscope_model::{Tensor, listed};

use super::{
    Blob, Picked, class_lists,
    data::Data,
    documents,
    picked::{self, Group},
};
use crate::{inputs::Kind, link::View, protocol::Message};

/// Fewer images than this beside a model are its illustrations.
const FEWEST_IMAGES: usize = 5;
/// A repository holds one model under several of these names. The first is the best.
const USUAL_MODELS: [&str; 3] = ["model.safetensors", "pytorch_model.bin", "model.onnx"];
/// No data set is read from these.
const NEVER_DATA: [&str; 12] =
    ["md", "rst", "py", "ipynb", "sh", "pdf", "html", "yaml", "yml", "toml", "log", "json"];

pub(super) struct Arrival<B> {
    pub(super) model: Option<Group<B>>,
    pub(super) data: Option<(Group<B>, Data)>,
    pub(super) classes: Option<Group<B>>,
    /// The length of that list, if only its length can show that it is one.
    pub(super) guessed_classes: Option<usize>,
    pub(super) tensors: Option<(Group<B>, Vec<Tensor>)>,
    pub(super) documents: Vec<(Group<B>, Document)>,
    pub(super) messages: Vec<Message>,
    picked: Vec<Picked<B>>,
    /// Those that have found no place yet.
    rest: Vec<File>,
}

impl<B: Blob> Arrival<B> {
    pub(super) fn new(picked: Vec<Picked<B>>) -> Self {
        let mut rest = picked::files(&picked);
        // A system's own litter needs no answer, unless it is all that came.
        if !rest.iter().all(is_litter) {
            rest.retain(|file| !is_litter(file));
        }
        let (model, data, classes, guessed_classes, tensors) = (None, None, None, None, None);
        Self {
            model,
            data,
            classes,
            guessed_classes,
            tensors,
            documents: vec![],
            messages: vec![],
            picked,
            rest,
        }
    }

    /// The button has said what they are.
    pub(super) fn sort_as(&mut self, kind: Kind) {
        let Some(first) = self.rest.first().cloned() else { return };
        match kind {
            Kind::Model if !self.rest.iter().any(is_model_file) => self.take_model(&first),
            Kind::Model => return self.sort(View::Clips),
            Kind::Document => return self.sort(View::Experiments),
            Kind::Data => self.take_data(|name, files| Data::read(name, files).map(Some)),
            Kind::Classes => match read_class_names(&first) {
                Ok(_) => self.classes = Some(self.take(Kind::Classes, &first)),
                Err(error) => self.refuse(&first, error.into()),
            },
            Kind::Tensors => self.take_tensors(&first),
        }
        self.answer_the_rest(View::Clips);
    }

    /// The view decides only where a file has two uses.
    pub(super) fn sort(&mut self, view: View) {
        self.take_documents(view);
        let is_array = |file: &&File| file.has_extension(&["npy", "npz"]);
        let mut of_tensors = self.rest.iter().filter(|file| is_model_file(file) || is_array(file));
        let lone = of_tensors.next().filter(|_| of_tensors.next().is_none()).cloned();
        if let Some(lone) =
            lone.as_ref().filter(|_| view == View::Lab && !self.rest.iter().any(is_image_data))
        {
            self.take_tensors(lone);
            return self.answer_the_rest(view);
        }
        self.choose_model();
        let (list, earlier) = (self.likeliest_list(), self.messages.len());
        let (has_model, is_alone) = (self.model.is_some(), self.picked.len() == 1);
        let reads_lists = self.rest.iter().any(|file| !is_text(file) && !is_archive(file));
        self.take_data(|name, files| Data::find(name, files, if has_model { FEWEST_IMAGES } else { 1 }));
        if let Some((file, length)) =
            list.filter(|list| !(self.data.is_some() && reads_lists && is_class_list(&list.0)))
        {
            self.guessed_classes = (!class_lists::is_named_as_one(&file)).then_some(length);
            self.classes = Some(self.take(Kind::Classes, &file));
        }
        match (&lone, &self.rest[..], self.messages.get_mut(earlier)) {
            // An array that holds no images is still a tensor.
            (Some(array), _, Some(why)) if is_alone && let Ok(tensors) = read_tensors(array, None) => {
                why.question.cause += ". Its values are open here, in the Tensor lab";
                self.tensors = Some((self.take(Kind::Tensors, array), tensors));
            }
            // Models are saved under all kinds of endings.
            (_, [only], None) if is_alone && !is_text(only) => self.take_model(&only.clone()),
            _ => {}
        }
        self.answer_the_rest(view);
    }

    fn take_documents(&mut self, view: View) {
        let may_be_timings = !self.rest.iter().any(has_picture_name);
        for file in self.rest.clone() {
            let timings =
                || (may_be_timings && documents::is_table(&file)).then(|| documents::timings(&file).ok())?;
            match documents::experiment(&file).or_else(|| timings().map(Ok)) {
                Some(Ok(document)) => {
                    let group = self.take(Kind::Document, &file);
                    self.documents.push((group, document));
                }
                Some(Err(cause)) => self.refuse(&file, Error::Input(cause)),
                None => {}
            }
        }
        let is_run = |it: &&(_, Document)| matches!(it.1.report, Report::Train(_) | Report::Study(_));
        let runs = self.documents.iter().filter(is_run).count();
        if runs > usize::from(view != View::Experiments) {
            let checkpoints: Vec<File> = self.rest.extract_if(.., |file| is_model_file(file)).collect();
            self.pass_over(
                &checkpoints,
                "To quantize a run's model, drop its folder alone on the Quantize view",
            );
        }
    }

    fn choose_model(&mut self) {
        let mut models: Vec<File> = self.rest.extract_if(.., |file| is_model_file(file)).collect();
        let rank = |file: &File| USUAL_MODELS.iter().position(|&usual| usual == file.base_name());
        models.sort_by_key(rank);
        let Some((first, others)) = models.split_first() else { return };
        if others.is_empty()
            || models.iter().all(|file| rank(file).is_some() && file.folder() == first.folder())
        {
            self.pass_over(others, &format!("{} is taken for the model", first.name));
            return self.take_model(first);
        }
        let others = listed(others.iter().map(|file| &file.name), 3);
        self.messages
            .push(format!("{}: it came with other models ({others}). Open one at a time", first.name).into());
    }

    fn take_model(&mut self, file: &File) {
        match read_model(file, None).map_err(Error::from) {
            Ok(Opened::Weights(tensors, why)) => {
                let mut message = why.question();
                message.cause += ". Its weights are open here, in the Tensor lab";
                self.messages.push(Message { export_lines: export_lines(file), ..message.into() });
                self.tensors = Some((self.take(Kind::Tensors, file), tensors));
            }
            // A question is asked again once the model has a partner, and can then be answered.
            Ok(_) | Err(Error::Question(_)) => self.model = Some(self.take(Kind::Model, file)),
            Err(error) => self.refuse(file, error),
        }
    }

    fn take_tensors(&mut self, file: &File) {
        match read_tensors(file, None) {
            Ok(tensors) => self.tensors = Some((self.take(Kind::Tensors, file), tensors)),
            Err(error) => self.refuse(file, error.into()),
        }
    }

    fn take_data(&mut self, read: impl Fn(&str, &[File]) -> Result<Option<Data>, Error>) {
        let folders: HashSet<&str> =
            self.rest.iter().filter(|file| !is_text(file)).filter_map(top_folder).collect();
        let belongs = |file: &File| {
            let is_readme = is_text(file) && file.base_name().to_lowercase().starts_with("readme");
            !(is_readme || file.has_extension(&NEVER_DATA))
                || top_folder(file).is_some_and(|folder| folders.contains(folder))
        };
        let (files, others): (Vec<File>, Vec<File>) = self.rest.iter().cloned().partition(belongs);
        let name = data_name(&files);
        match read(&name, &files) {
            Ok(None) => return,
            Ok(Some(data)) => {
                let group = self.group(Kind::Data, &name, files.into_iter().map(|file| file.name).collect());
                self.data = Some((group, data));
            }
            Err(error) => self.messages.push(error.into_question().into()),
        }
        self.rest = others;
    }

    /// With its length. Only one that lies loose or beside the model is the model's.
    fn likeliest_list(&self) -> Option<(File, usize)> {
        let home = self.model.as_ref().map(|model| File::new(&model.record.file.name, []));
        let is_near =
            |file: &&File| file.folder().is_empty() || home.iter().any(|it| it.folder() == file.folder());
        let lists = self
            .rest
            .iter()
            .filter(is_near)
            .filter_map(|file| Some((file.clone(), class_lists::guess(file)?.len())));
        lists.min_by_key(|list| !class_lists::is_named_as_one(&list.0))
    }

    fn answer_the_rest(&mut self, view: View) {
        let is_alone = self.picked.len() == 1;
        for file in self.rest.clone() {
            let is_awaited = is_alone || view == View::Experiments;
            if is_awaited && file.has_extension(&["json"]) {
                self.refuse(&file, Error::Input(format!("{}: {}", file.name, DocumentError::Foreign)));
            } else if is_awaited
                && documents::is_table(&file)
                && !file.has_extension(&["txt"])
                && let Err(cause) = documents::timings(&file)
            {
                let as_data = "As data, a table needs an image in each row, or its images beside it";
                self.refuse(&file, Error::Input(format!("{cause}. {as_data}")));
            }
        }
        let (images, others): (Vec<File>, Vec<File>) = self.rest.drain(..).partition(has_picture_name);
        self.pass_over(&images, &format!("A data set needs at least {FEWEST_IMAGES} images"));
        self.pass_over(
            &others,
            "The page takes a model, its data and its list of classes, tensors, experiments and timings",
        );
    }

    fn pass_over(&mut self, files: &[File], why: &str) {
        let names = listed(files.iter().map(|file| &file.name), 3);
        self.messages.extend((!files.is_empty()).then(|| format!("Not used: {names}. {why}").into()));
    }

    fn refuse(&mut self, file: &File, error: Error) {
        self.messages.push(error.into_question().into());
        self.remove(file);
    }

    fn take(&mut self, kind: Kind, file: &File) -> Group<B> {
        let paths = self.remove(file);
        self.group(kind, &file.name, paths)
    }

    /// Returns its path, and those of the files that were read with it.
    fn remove(&mut self, file: &File) -> HashSet<String> {
        let paths: HashSet<String> = file.companions().into_iter().chain([file.name.clone()]).collect();
        self.rest.retain(|other| !paths.contains(&other.name));
        paths
    }

    fn group(&self, kind: Kind, name: &str, paths: HashSet<String>) -> Group<B> {
        Group::new(
            kind,
            name,
            self.picked.iter().filter(|picked| paths.contains(&picked.path)).cloned().collect(),
        )
    }
}

fn is_litter(file: &File) -> bool {
    let is_litter =
        |part: &str| part.starts_with('.') || ["__MACOSX", "Thumbs.db", "desktop.ini"].contains(&part);
    file.name.split('/').skip(usize::from(top_folder(file).is_some())).any(is_litter)
}

fn is_text(file: &File) -> bool {
    file.has_extension(&NEVER_DATA)
        || file.has_extension(&["txt", "csv", "tsv", "names", "labels", "xlsx", "ods"])
        || ["README", "LICENSE"].contains(&file.base_name())
}

fn is_image_data(file: &File) -> bool {
    has_picture_name(file) || is_archive(file)
}

fn top_folder(file: &File) -> Option<&str> {
    file.name.split_once('/').map(|split| split.0)
}

/// The folder that was picked, or else the file that is likeliest to hold the test images.
fn data_name(files: &[File]) -> String {
    let rank = |file: &&File| {
        let (name, is_table) = (&file.name, file.has_extension(&["csv"]));
        let is_test = name.contains("t10k") || name.contains("test");
        (
            is_text(file) && !is_table,
            !name.contains('/'),
            has_picture_name(file),
            !is_test,
            !is_table,
            name.clone(),
        )
    };
    match files.iter().min_by_key(rank) {
        Some(best) if let Some(folder) = top_folder(best) => folder.to_owned(),
        Some(best) if files.len() == 1 || !has_picture_name(best) => best.name.clone(),
        _ => "your images".to_owned(),
    }
}
