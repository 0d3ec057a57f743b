//! Writes [distilled checkpoints](super::distilled).

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Mutex, PoisonError},
};

use clipscope_model::StoredPlan;
use safetensors::{Dtype, tensor::TensorView};

use super::{
    FORMAT, NEWEST_VERSION,
    distilled::{BESIDE, CODES, Header, MODEL, StoredOrigin},
    header::StoredTraining,
};
use crate::{
    BuiltModel, FormatError, Model, Trained,
    model::Origin,
    stored::{ATTACHED_PREFIX, CHECKPOINT_KEY},
};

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
