//! The ways to run a model whose file leaves a choice.

use clipscope_model::{Note, Variant};

use crate::{FormatError, error::listed};

/// The most answers that an error offers.
const MOST_ANSWERS: usize = 24;

/// One way to run a model whose file leaves a choice.
#[derive(Clone, Debug, PartialEq)]
pub struct Form {
    /// The value of the setting `output`, which is the name of an ONNX output. `None` where there is only one.
    pub output: Option<String>,
    /// The value of the setting `variant`, such as `tanh-average`. `None` where there is only one.
    pub variant: Option<String>,
    /// These words complete "Run it with".
    pub words: String,
    /// An unusual form is taken only if evidence speaks for it. Any other is open until evidence rules it
    /// out.
    pub is_unusual: bool,
}

impl Form {
    pub(crate) fn only() -> Self {
        Self { output: None, variant: None, words: "its own graph".into(), is_unusual: false }
    }

    pub(crate) fn of_output((name, is_unusual): (&str, bool)) -> Self {
        Self { output: Some(name.into()), variant: None, words: format!("the output \"{name}\""), is_unusual }
    }

    pub(crate) fn of_variant(variant: Variant) -> Self {
        Self {
            output: None,
            variant: Some(variant.name),
            words: variant.words,
            is_unusual: variant.is_unusual,
        }
    }
}

/// Returns the settings that would run each of these forms.
pub(crate) fn answers(forms: impl IntoIterator<Item = Form>) -> impl Iterator<Item = Note> {
    forms.into_iter().take(MOST_ANSWERS).map(|Form { output, variant, words, .. }| {
        let settings = [("output", output), ("variant", variant)].into_iter();
        let settings = settings.filter_map(|(setting, value)| Some((setting, value?)));
        settings.fold(Note::advice(format!("Run it with {words}")), |note, it| note.set(it.0, it.1))
    })
}

/// Makes the error for a value of `setting` that none of these forms has.
pub(crate) fn unknown(file: &str, setting: &str, name: &str, known: Vec<Form>) -> FormatError {
    let problem = match known.len() {
        0 => format!("it has no {setting} to choose, so none is called \"{name}\". Leave the {setting} out"),
        1..=MOST_ANSWERS => format!("it has no {setting} \"{name}\""),
        _ => {
            let names = known.iter().filter_map(|form| form.output.as_ref().or(form.variant.as_ref()));
            format!("it has no {setting} \"{name}\" among {}", listed(names, 100))
        }
    };
    FormatError::new(file, problem).answered_by(answers(known))
}
