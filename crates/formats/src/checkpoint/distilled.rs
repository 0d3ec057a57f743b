//! A distilled checkpoint: the float model's own files, unchanged, and the plan that training has made for it.
//!
//! So it holds any model that can be opened, and an export edits the same graph as that model's would.

use std::collections::BTreeMap;

use clipscope_model::{Shape, StoredPlan};
use serde::{Deserialize, Serialize};

use super::{damaged, header::StoredTraining, parse};
use crate::{File, Form, FormatError, Trained, model::Origin};

/// The names of its attachments. A file that is read with the model has its path after the last.
pub(super) const CODES: &str = "codes";
pub(super) const MODEL: &str = "model";
pub(super) const BESIDE: &str = "beside/";

#[derive(Serialize, Deserialize)]
pub(super) struct Header {
    pub(super) format: String,
    pub(super) version: u32,
    pub(super) distilled: StoredOrigin,
    pub(super) trained: StoredTraining,
    pub(super) plan: StoredPlan,
}

/// How the float model is opened.
#[derive(Serialize, Deserialize)]
pub(super) struct StoredOrigin {
    pub(super) name: String,
    pub(super) is_known: bool,
    pub(super) input: Shape,
    /// These three are the user's choices, and the last two those that the data settled.
    pub(super) architecture: Option<String>,
    pub(super) output: Option<String>,
    pub(super) variant: Option<String>,
    pub(super) settled_output: Option<String>,
    pub(super) settled_variant: Option<String>,
}

/// A distilled checkpoint, taken apart.
pub(crate) struct Parts {
    pub(crate) origin: Origin,
    pub(crate) input: Shape,
    pub(crate) form: Form,
    pub(crate) trained: Trained,
}

pub(crate) fn read(
    file: &File,
    json: &str,
    mut attached: BTreeMap<String, Vec<u8>>,
) -> Result<Parts, FormatError> {
    let Header { distilled: stored, trained, mut plan, .. } = parse(file, json)?;
    let mut take =
        |name: &str| attached.remove(name).ok_or_else(|| damaged(file, &format_args!("it lacks its {name}")));
    plan.codes = bytemuck::cast_vec(take(CODES)?);
    let model = File::new(stored.name, take(MODEL)?);
    let beside = |(name, bytes): (String, Vec<u8>)| {
        let path = name.strip_prefix(BESIDE)?;
        Some((path.to_owned(), File::new(path, bytes)))
    };
    let beside: BTreeMap<String, File> = attached.into_iter().filter_map(beside).collect();
    let architecture =
        stored.architecture.map(|name| name.parse()).transpose().map_err(|error| damaged(file, &error))?;
    if !stored.input.is_within_limits() {
        return Err(damaged(file, &format_args!("its input is {}", stored.input)));
    }
    Ok(Parts {
        origin: Origin {
            file: model.with_neighbours(move |path| beside.get(path).cloned()),
            architecture,
            output: stored.output,
            variant: stored.variant,
            is_known: stored.is_known,
        },
        input: stored.input,
        form: Form { output: stored.settled_output, variant: stored.settled_variant, ..Form::only() },
        trained: Trained { distilled: Some(plan.into()), ..trained.without_plan() },
    })
}
