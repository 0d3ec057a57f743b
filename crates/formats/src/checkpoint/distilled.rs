//! A distilled checkpoint: the float model's own files, unchanged, and the plan that training has made for it.
//!
//! So it holds any model that can be opened, and an export edits the same graph as that model's would.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, PoisonError},
};

use clipscope_model::{Shape, StoredPlan};
use safetensors::{Dtype, tensor::TensorView};
use serde::{Deserialize, Serialize};

use super::{FORMAT, NEWEST_VERSION, damaged, header::StoredTraining, parse};
use crate::{
    BuiltModel, File, Form, FormatError, Model, Trained,
    model::Origin,
    stored::{ATTACHED_PREFIX, CHECKPOINT_KEY},
};

/// The names of its attachments. A file that is read with the model has its path after the last.
const CODES: &str = "codes";
const MODEL: &str = "model";
const BESIDE: &str = "beside/";

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
    distilled: StoredOrigin,
    trained: StoredTraining,
    plan: StoredPlan,
}

/// How the float model is opened.
#[derive(Serialize, Deserialize)]
struct StoredOrigin {
    name: String,
    is_known: bool,
    input: Shape,
    /// These three are the user's choices, and the last two those that the data settled.
    architecture: Option<String>,
    output: Option<String>,
    variant: Option<String>,
    settled_output: Option<String>,
    settled_variant: Option<String>,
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

/// Writes the checkpoints of one model as it is distilled. It has a copy of the model's files, which may then change.
pub struct DistilledWriter {
    origin: Origin,
    files: BTreeMap<String, Vec<u8>>,
    built: BuiltModel,
}

impl DistilledWriter {
    /// `built` is the form of `model` that is trained.
    pub fn new(model: &Model, built: &BuiltModel) -> Result<Self, FormatError> {
        let (origin, asked) = (Origin::clone(&model.origin), Arc::new(Mutex::new(BTreeMap::new())));
        let (file, found) = (origin.file.clone(), asked.clone());
        // Opening the model again shows which files are read with it.
        let watched = origin.file.with_neighbours(move |path| {
            let neighbour = file.beside(path)?;
            found
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .insert(format!("{BESIDE}{path}"), neighbour.clone());
            Some(neighbour)
        });
        crate::read_model(&watched, origin.architecture)?;
        let mut files = std::mem::take(&mut *asked.lock().unwrap_or_else(PoisonError::into_inner));
        files.insert(MODEL.into(), origin.file.clone());
        let files = files.into_iter().map(|(name, file)| Ok((name, file.bytes()?.into_owned())));
        Ok(Self { files: files.collect::<Result<_, FormatError>>()?, origin, built: built.clone() })
    }

    /// The bytes of a safetensors file.
    ///
    /// # Panics
    /// If the record has no distilled plan.
    pub fn to_bytes(&self, trained: &Trained) -> Vec<u8> {
        let (Origin { file, architecture, output, variant, is_known }, BuiltModel { network, form, .. }) =
            (self.origin.clone(), &self.built);
        let plan = StoredPlan::clone(trained.distilled.as_ref().expect("the model has been distilled"));
        let header = Header {
            format: FORMAT.into(),
            version: NEWEST_VERSION,
            distilled: StoredOrigin {
                // A file's folders are private, and a name on Hugging Face says whose config is beside it.
                name: if file.name.starts_with("hf:") { file.name.clone() } else { file.base_name().into() },
                is_known,
                input: network.input_shape(),
                architecture: architecture.map(|architecture| architecture.to_string()),
                output,
                variant,
                settled_output: form.output.clone(),
                settled_variant: form.variant.clone(),
            },
            trained: StoredTraining::of(trained.clone(), network),
            plan,
        };
        let files = self.files.iter().map(|(name, bytes)| (name.as_str(), Dtype::U8, &bytes[..]));
        let views = files.chain([(CODES, Dtype::I8, bytemuck::cast_slice(&header.plan.codes))]).map(
            |(name, kind, bytes)| {
                (
                    format!("{ATTACHED_PREFIX}{name}"),
                    TensorView::new(kind, vec![bytes.len()], bytes).expect("each value is a byte"),
                )
            },
        );
        let json = serde_json::to_string(&header).expect("every key of a header is a string");
        safetensors::serialize(views, Some(HashMap::from([(CHECKPOINT_KEY.to_owned(), json)])))
            .expect("names differ, and the header is far below the format's limit")
    }
}
