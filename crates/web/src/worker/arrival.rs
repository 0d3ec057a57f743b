//! Sorting files that came together. Each goes where it belongs, or a message says why it did not.

use std::collections::HashSet;

use clipscope_engine::Error;
use clipscope_experiment::{Document, DocumentError, Report};
use clipscope_formats::{
    File, Opened, decode_text, export_lines, has_picture_name, is_archive, is_class_list, is_model_file,
    read_class_names, read_dataset, read_model, read_tensors,
};
use clipscope_model::{Tensor, listed};

use super::{
    Blob, Picked, class_lists,
    data::Data,
    documents,
    names::{
        FEWEST_IMAGES, data_name, is_array, is_beside_the_data, is_image_data, is_litter, is_text,
        rival_folders,
    },
    picked::{self, Group},
};
use crate::{
    inputs::{FileRef, Kind},
    link::View,
    protocol::Message,
};

/// A repository holds one model under several of these names. The first is the best.
const USUAL_MODELS: [&str; 3] = ["model.safetensors", "pytorch_model.bin", "model.onnx"];
/// More models than this in one drop are not worth reading.
const MOST_MODELS: usize = 4;

pub(super) struct Arrival<B> {
    pub(super) model: Option<Group<B>>,
    /// These models are not to run yet: several that came together, or one that is in the Tensor lab.
    pub(super) spare_models: Vec<Group<B>>,
    pub(super) data: Option<(Group<B>, Data)>,
    pub(super) classes: Option<Group<B>>,
    /// This is true if only its length can show that `classes` is a list of classes.
    pub(super) is_list_a_guess: bool,
    /// A file that is also a spare model has its group there, and none here.
    pub(super) tensors: Vec<(FileRef, Option<Group<B>>, Vec<Tensor>)>,
    pub(super) documents: Vec<(Group<B>, Document)>,
    pub(super) messages: Vec<Message>,
    picked: Vec<Picked<B>>,
    /// These files have found no place yet.
    rest: Vec<File>,
}

impl<B: Blob> Arrival<B> {
    pub(super) fn new(picked: Vec<Picked<B>>) -> Self {
        let mut rest = picked::files(&picked);
        // A system's own litter needs no answer, unless it is all that came.
        if !rest.iter().all(is_litter) {
            rest.retain(|file| !is_litter(file));
        }
        let (model, data, classes, is_list_a_guess) = (None, None, None, false);
        let (spare_models, tensors, documents, messages) = Default::default();
        Self {
            model,
            spare_models,
            data,
            classes,
            is_list_a_guess,
            tensors,
            documents,
            messages,
            picked,
            rest,
        }
    }

    /// Sorts files that were picked with the button for this kind.
    pub(super) fn sort_as(&mut self, kind: Kind) {
        let Some(first) = self.rest.first().cloned() else { return };
        match kind {
            Kind::Model if !self.rest.iter().any(is_model_file) => self.model = self.take_model(&first),
            Kind::Model => return self.sort(View::Clips, true),
            Kind::Document => return self.sort(View::Experiments, false),
            Kind::Data => self.take_data(|name, files| Data::read(name, files).map(Some)),
            Kind::Classes => match read_class_names(&first) {
                Ok(_) => self.classes = Some(self.take(Kind::Classes, &first)),
                Err(error) => self.refuse(&first, error.into()),
            },
            Kind::Tensors => self.take_tensors(&first),
        }
        self.answer_the_rest(View::Clips);
    }

    /// The view decides only where a file has two uses. So does `has_own_model`, for a matrix that may be rows of features.
    pub(super) fn sort(&mut self, view: View, has_own_model: bool) {
        self.take_documents(view);
        let of_tensors: Vec<File> =
            self.rest.iter().filter(|file| is_model_file(file) || is_array(file)).cloned().collect();
        let are_tensors = |files: &[File]| match files {
            [_] => true,
            several => {
                several.iter().all(is_array) && !Data::find("", several, 1).is_ok_and(|data| data.is_some())
            }
        };
        if view == View::Lab
            && !of_tensors.is_empty()
            && !self.rest.iter().any(is_image_data)
            && are_tensors(&of_tensors)
        {
            of_tensors.iter().for_each(|file| self.take_tensors(file));
            return self.answer_the_rest(view);
        }
        if let ([array], [_], false) = (&of_tensors[..], &self.rest[..], has_own_model)
            && is_bare_matrix(array)
        {
            let name = &array.name;
            let text = format!(
                "{name} is open here, in the Tensor lab. If its rows are samples, drop it with their model"
            );
            self.messages.push(text.into());
            return self.take_tensors(array);
        }
        self.choose_model();
        let (list, earlier) = (self.likeliest_list(), self.messages.len());
        let (has_model, is_alone) =
            (self.model.is_some() || !self.spare_models.is_empty(), self.picked.len() == 1);
        let reads_lists = self.rest.iter().any(|file| !is_text(file) && !is_archive(file));
        let may_be_inputs =
            (has_model || has_own_model) && (list.is_none() || self.rest.iter().any(is_array));
        self.take_data(|name, files| {
            match Data::find(name, files, if has_model { FEWEST_IMAGES } else { 1 }) {
                found @ (Ok(None) | Err(_)) if may_be_inputs => {
                    Data::awaiting_a_model(name, files).map_or(found, |data| Ok(Some(data)))
                }
                found => found,
            }
        });
        // A list that was read with the data belongs to it, whether the data was taken or refused.
        let has_read_data = self.data.is_some() || self.messages.len() > earlier;
        if let Some(file) = list.filter(|list| !(has_read_data && reads_lists && is_class_list(list))) {
            self.is_list_a_guess = !class_lists::is_named_as_one(&file);
            self.classes = Some(self.take(Kind::Classes, &file));
        }
        match (of_tensors.first(), &self.rest[..], self.messages.get_mut(earlier)) {
            // An array that holds no images is still a tensor.
            (Some(array), _, Some(why)) if is_alone && let Ok(tensors) = read_tensors(array, None) => {
                why.question.cause += ". Its values are open here, in the Tensor lab";
                self.keep_tensors(array, tensors);
            }
            // Models are saved under all kinds of endings.
            (_, [only], None) if is_alone && !is_text(only) => self.model = self.take_model(&only.clone()),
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
            self.model = self.take_model(first);
        } else if models.len() > MOST_MODELS {
            self.pass_over(&models, "Open one model at a time");
        } else {
            let names = listed(models.iter().map(|file| &file.name), MOST_MODELS);
            self.messages
                .push(format!("Several models came together: {names}. Choose one in the Model menu").into());
            self.spare_models = models.iter().filter_map(|file| self.take_model(file)).collect();
        }
    }

    fn take_model(&mut self, file: &File) -> Option<Group<B>> {
        match read_model(file, None).map_err(Error::from) {
            Ok(Opened::Weights(tensors, why)) => {
                let mut message = why.question();
                message.cause += ". Its weights are open here, in the Tensor lab";
                self.messages.push(Message { export_lines: export_lines(file), ..message.into() });
                self.keep_tensors(file, tensors);
            }
            // A question is asked again once the model has a partner, and can then be answered.
            Ok(_) | Err(Error::Question(_)) => return Some(self.take(Kind::Model, file)),
            Err(error) => self.refuse(file, error),
        }
        None
    }

    /// A file that can also be run is kept as a model, since its data may follow.
    fn take_tensors(&mut self, file: &File) {
        let can_run = is_model_file(file) && matches!(read_model(file, None), Ok(Opened::Model(_)));
        match read_tensors(file, None) {
            Ok(tensors) if can_run => {
                let model = self.take(Kind::Model, file);
                self.tensors.push((model.record.file.clone(), None, tensors));
                self.spare_models.push(model);
            }
            Ok(tensors) => self.keep_tensors(file, tensors),
            Err(error) => self.refuse(file, error.into()),
        }
    }

    fn keep_tensors(&mut self, file: &File, tensors: Vec<Tensor>) {
        let group = self.take(Kind::Tensors, file);
        self.tensors.push((group.record.file.clone(), Some(group), tensors));
    }

    fn take_data(&mut self, read: impl Fn(&str, &[File]) -> Result<Option<Data>, Error>) {
        let is_beside = is_beside_the_data(&self.rest);
        let (others, files): (Vec<File>, Vec<File>) = self.rest.iter().cloned().partition(is_beside);
        if let Some([first, second]) = rival_folders(&files) {
            self.messages
                .push(format!("{first} and {second} both hold a data set. Drop one at a time").into());
            return self.rest = others;
        }
        let has_only_others = files.is_empty();
        let name = data_name(if has_only_others { &others } else { &files });
        match read(&name, &files) {
            Ok(None) => return,
            Ok(Some(data)) => {
                let group = self.group(Kind::Data, &name, files.into_iter().map(|file| file.name).collect());
                self.data = Some((group, data));
            }
            Err(error) => self.messages.push(error.into_question().into()),
        }
        // If nothing could be data, the refusal names one of the others or their folder, and so answers for them.
        let folder = format!("{name}/");
        let is_answered =
            |file: &File| file.name == name || (has_only_others && file.name.starts_with(&folder));
        self.rest = others.into_iter().filter(|file| !is_answered(file)).collect();
    }

    /// Only a list that lies loose or beside the model is taken for the model's.
    fn likeliest_list(&self) -> Option<File> {
        let home = self.model.as_ref().map(|model| File::new(&model.record.file.name, []));
        let is_near =
            |file: &&File| file.folder().is_empty() || home.iter().any(|it| it.folder() == file.folder());
        let lists = self.rest.iter().filter(is_near).filter(|file| class_lists::looks_like_one(file));
        lists.min_by_key(|list| !class_lists::is_named_as_one(list)).cloned()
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
                let head = decode_text(&file.head().unwrap_or_default()).to_lowercase();
                let is_of_times = ["worker", "gpu", "batch", "epoch"].iter().any(|word| head.contains(word));
                let as_data = ". As data, a table needs an image in each row, or its images beside it";
                self.refuse(&file, Error::Input(cause + if is_of_times { "" } else { as_data }));
            }
        }
        let (images, others): (Vec<File>, Vec<File>) = self.rest.drain(..).partition(has_picture_name);
        let (sets, others): (Vec<File>, Vec<File>) =
            others.into_iter().partition(|file| is_array(file) || is_archive(file));
        self.pass_over(&sets, "Drop each data set or tensor on its own");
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

/// Whether it reads as rows of features without labels, as any matrix of weights does.
fn is_bare_matrix(file: &File) -> bool {
    let data = is_array(file).then(|| read_dataset(&file.name, std::slice::from_ref(file)).ok()).flatten();
    data.is_some_and(|data| {
        data.test.labels().is_none() && data.test.shape().is_some_and(|shape| shape.height == 1)
    })
}
