//! What a model's files say besides its weights: its architecture, its inputs and its classes.

mod config;
mod matching;
mod metadata;
mod timm;
mod transformers;

use clipscope_model::{Normalization, Note, Preprocessing, Shape, Size};

pub(crate) use self::config::{Config, Library, Verdict};
pub(crate) use self::metadata::Metadata;
use crate::{File, FormatError};

/// What a model's files say about its inputs and classes.
#[derive(Clone, Debug, Default)]
pub struct Stated {
    pub preprocessing: Option<Preprocessing>,
    pub normalization: Option<Normalization>,
    /// The names are in the order of the outputs. There are none if they are unknown, or mere placeholders.
    pub classes: Vec<String>,
    /// This names a step that the files ask for and that Clipscope lacks. There is then no preprocessing.
    pub lacking: Option<String>,
    /// This names the files that said so, such as `config.json`.
    pub source: String,
}

/// What one file says of the images.
#[derive(Clone, Debug, Default)]
struct Inputs {
    size: Option<Size>,
    preprocessing: Option<Preprocessing>,
    normalization: Option<Normalization>,
    /// This names a step that the file asks for and that Clipscope lacks.
    lacking: Option<String>,
}

/// The model that the files must agree with.
pub(crate) struct Described<'a> {
    pub(crate) file: &'a File,
    pub(crate) metadata: &'a Metadata,
    pub(crate) usual_input: Option<Shape>,
    pub(crate) accepts: &'a dyn Fn(Shape) -> bool,
    /// The number of its outputs. It is asked for only if something must be compared with it.
    pub(crate) classes: &'a dyn Fn() -> Option<usize>,
}

/// All that the files say and that the model bears out.
#[derive(Debug, Default)]
pub(crate) struct Account {
    pub(crate) stated: Stated,
    pub(crate) input: Option<Shape>,
    pub(crate) notes: Vec<Note>,
}

impl Account {
    /// `config` is the `config.json` beside the model, with whether it is of this architecture.
    pub(crate) fn gather(
        described: &Described,
        config: Option<(&Config, bool)>,
    ) -> Result<Self, FormatError> {
        let mut account = Self::default();
        let file = described.file.base_name();
        account.take_classes(described, file, described.metadata.classes());
        account.take_normalization(described, file, described.metadata.normalization());
        if let Some(own) = described.metadata.preprocessing() {
            account.stated.preprocessing = Some(own);
            account.credit(file);
            return Ok(account);
        }

        let counts_agree =
            |config: &Config| config.class_count().is_none_or(|count| Some(count) == (described.classes)());
        let (source, inputs) = match config {
            Some((config, is_alike)) if !is_alike || !counts_agree(config) => {
                return Ok(account.passing_over(config::NAME));
            }
            Some((config, _)) if config.library == Library::Timm => (config::NAME, timm::inputs(config)?),
            _ => (transformers::PROCESSOR, transformers::inputs(described.file, config.map(|it| it.0))?),
        };
        let input = inputs.size.zip(described.usual_input);
        let input = input.map(|(size, usual)| Shape::new(usual.channels, size.height, size.width));
        if input.is_some_and(|input| !(described.accepts)(input)) {
            return Ok(account.passing_over(source));
        }
        account.take_classes(described, config::NAME, config.and_then(|it| it.0.class_names()));
        account.take_normalization(described, source, inputs.normalization);
        if inputs.preprocessing.is_some() {
            account.credit(source);
        }
        (account.input, account.stated.preprocessing) = (input, inputs.preprocessing);
        account.stated.lacking = inputs.lacking;
        Ok(account)
    }

    fn passing_over(mut self, source: &str) -> Self {
        self.notes
            .push(Note::info(format!("the {source} beside it is of another model, and was passed over")));
        self
    }

    /// Takes the first list that has a name for each output.
    fn take_classes(
        &mut self,
        described: &Described,
        source: &str,
        lists: impl IntoIterator<Item = Vec<String>>,
    ) {
        let suits =
            |names: &Vec<String>| !are_placeholders(names) && Some(names.len()) == (described.classes)();
        if self.stated.classes.is_empty()
            && let Some(names) = lists.into_iter().find(suits)
        {
            self.stated.classes = names;
            self.credit(source);
        }
    }

    fn take_normalization(&mut self, described: &Described, source: &str, figures: Option<Normalization>) {
        let suits =
            |it: &Normalization| described.usual_input.is_some_and(|usual| it.check(usual.channels).is_ok());
        if self.stated.normalization.is_none() && figures.as_ref().is_some_and(suits) {
            self.stated.normalization = figures;
            self.credit(source);
        }
    }

    fn credit(&mut self, source: &str) {
        let sources = &mut self.stated.source;
        if !sources.split(" and ").any(|known| known == source) {
            *sources += if sources.is_empty() { "" } else { " and " };
            *sources += source;
        }
    }
}

/// Libraries make up `LABEL_0` or `class0` where they were given no names.
fn are_placeholders(names: &[String]) -> bool {
    names.iter().enumerate().all(|(nth, name)| {
        let word = name.strip_suffix(&nth.to_string()).unwrap_or_default().trim_end_matches(['_', ' ']);
        ["label", "class"].iter().any(|known| known.eq_ignore_ascii_case(word))
    })
}

/// Reads one number, or a list of them.
fn figures(json: &serde_json::Value) -> Option<Vec<f64>> {
    match json.as_array() {
        Some(list) => {
            list.iter().map(|it| it.as_f64()).collect::<Option<Vec<_>>>().filter(|it| !it.is_empty())
        }
        None => json.as_f64().map(|only| vec![only]),
    }
}

/// Converts a side of an image, if it is in the range that the settings allow.
fn side(pixels: f64) -> Option<usize> {
    (pixels as usize).to_string().parse::<Size>().ok().map(|size| size.width)
}

/// Reads class names in any form that a file of classes may have.
fn class_names(text: String) -> Option<Vec<String>> {
    crate::read_class_names(&File::new("", text)).ok()
}
