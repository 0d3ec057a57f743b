//! How a document stores notes: as sentences, for people and scripts, and beside those as data.

/// Declares the two keys of a list of notes, for `#[serde(flatten, with)]`.
macro_rules! stored_notes {
    ($module:ident, $stored:ident, $sentences:literal, $details:literal, $plain:path) => {
        pub(crate) mod $module {
            use clipscope_model::Note;
            use serde::{Deserialize, Deserializer, Serialize, Serializer};

            #[derive(Serialize, Deserialize, schemars::JsonSchema)]
            pub(crate) struct $stored {
                #[serde(rename = $sentences, default, skip_serializing_if = "Vec::is_empty")]
                sentences: Vec<String>,
                /// These are the same notes as data. A document need not have these.
                #[serde(rename = $details, default, skip_serializing_if = "Vec::is_empty")]
                details: Vec<Note>,
            }

            pub(crate) fn serialize<S: Serializer>(notes: &[Note], serializer: S) -> Result<S::Ok, S::Error> {
                let sentences = notes.iter().map(Note::to_string).collect();
                $stored { sentences, details: notes.to_vec() }.serialize(serializer)
            }

            pub(crate) fn deserialize<'de, D: Deserializer<'de>>(
                deserializer: D,
            ) -> Result<Vec<Note>, D::Error> {
                let $stored { sentences, details } = $stored::deserialize(deserializer)?;
                let of_sentence = |sentence: String| match sentence.strip_prefix(Note::WARNING_MARK) {
                    Some(text) => Note::warning(text),
                    None => $plain(sentence),
                };
                Ok(if details.len() == sentences.len() {
                    details
                } else {
                    sentences.into_iter().map(of_sentence).collect()
                })
            }
        }
    };
}

stored_notes!(remarks, Remarks, "notes", "note_details", Note::info);
stored_notes!(advice, Advice, "advice", "advice_details", Note::advice);
