//! From a file, and the configs beside it, to a model.

use clipscope_model::{Architecture, Blueprint, ModelError, Note, Tensor};

use crate::{
    File, FormatError, Model, Opened,
    checkpoint::{self, Holds, distilled::Parts},
    codecs,
    model::Source,
    onnx::Onnx,
    safetensors,
    stated::{Account, Config, Described, Verdict},
    stored::Stored,
    tensors::read_stored,
};

/// Reads an ONNX model, a checkpoint of ours, or the weights of a built-in architecture. Weights are
/// recognized by their names and shapes, as `architecture` if one is given. The `config.json` and
/// `preprocessor_config.json` beside the file are read too, if they are this model's.
pub fn read_model(file: &File, architecture: Option<Architecture>) -> Result<Opened, FormatError> {
    let stored =
        safetensors::is_its_start(&file.head()?).then(|| safetensors::read(file, None)).transpose()?;
    let mut opened = match stored {
        Some(weights) if weights.checkpoint.is_none() => open_weights(file, weights, architecture),
        stored => (codecs().model)(file, stored, architecture),
    }?;
    if let Opened::Model(model) = &mut opened {
        model.origin.architecture = model.origin.architecture.or(architecture);
    }
    Ok(opened)
}

fn open_distilled(file: &File, Parts { origin, input, form, trained }: Parts) -> Result<Model, FormatError> {
    let stored = read_stored(&origin.file, None)?;
    if stored.as_ref().is_some_and(|stored| !stored.attached.is_empty()) {
        return Err(file.error("this checkpoint is damaged (it holds another). Copy it again"));
    }
    let model = read_any(&origin.file, stored, origin.architecture)?.runnable()?.known(origin.is_known);
    let mut model = model.choose(origin.output.as_deref(), origin.variant.as_deref())?;
    *model.origin = origin;
    Ok(model.into_distilled(&file.name, input, form, trained))
}

/// `stored` has the file's tensors, if they have been read already.
pub(crate) fn read_any(
    file: &File,
    stored: Option<Stored>,
    architecture: Option<Architecture>,
) -> Result<Opened, FormatError> {
    let Some(stored) = stored.map_or_else(|| read_stored(file, None), |stored| Ok(Some(stored)))? else {
        let onnx = Onnx::read(file)?;
        onnx.check()?;
        let ignored = architecture
            .map(|asked| format!("an ONNX file has its own graph, so the architecture {asked} was not used"));
        let account = onnx.account(None)?;
        let source = Source::Onnx(Box::new(onnx), None);
        return Ok(Opened::Model(Model::new(file, source, Vec::from_iter(ignored), account)));
    };
    if let Some(header) = &stored.checkpoint {
        let holds = checkpoint::holds(file, header)?;
        if holds == Holds::Distilled {
            let parts = checkpoint::distilled::read(file, header, stored.attached)?;
            let within = |error: FormatError| file.error(error.problem());
            return open_distilled(file, parts).map(Opened::Model).map_err(within);
        }
        if holds == Holds::Bert {
            let answer = Note::advice("Score it by training it for no epochs").set("epochs", 0);
            let why = file.error("BERT has no integer inference and no ONNX export").answered_by([answer]);
            return Ok(Opened::Weights(stored.into_weights(), why));
        }
        let (built, _) = checkpoint::read_graph(file, header, stored.tensors)?;
        if let Some(asked) = architecture.filter(|asked| Some(asked.to_string()) != built.architecture) {
            let found = built.architecture.unwrap_or("a model from ONNX".into());
            return Err(file.error(ModelError::OtherArchitecture { asked, found }));
        }
        return Ok(Opened::Model(Model::new(
            file,
            Source::Checkpoint(built.into()),
            Vec::new(),
            Account::default(),
        )));
    }
    open_weights(file, stored, architecture)
}

fn open_weights(file: &File, stored: Stored, asked: Option<Architecture>) -> Result<Opened, FormatError> {
    stored.refuse_quantized(file)?;
    let mut blueprint = match Blueprint::recognize(&stored.tensors, asked) {
        Ok(blueprint) => blueprint,
        Err(error @ ModelError::Unrecognized(_)) => {
            return Ok(Opened::Weights(stored.tensors, file.error(error)));
        }
        Err(error) => return Err(file.error(error)),
    };
    let config = match Config::beside(file) {
        // Neither library has a LeNet, so a damaged config is some other model's.
        Err(_) if blueprint.name() == Architecture::Lenet.to_string() => None,
        config => config?,
    };
    let verdict = config.as_ref().map(|config| (config, config.judge(&blueprint, &stored.tensors)));
    match verdict {
        Some((config, Verdict::Lacking)) if asked.is_none() => {
            return Ok(Opened::Weights(stored.tensors, file.error(config.lacking())));
        }
        Some((_, Verdict::Variant(name))) => blueprint = blueprint.choose(name).unwrap_or(blueprint),
        _ => {}
    }
    let described = Described {
        file,
        metadata: &stored.metadata,
        usual_input: blueprint.usual_input(),
        accepts: &|input| blueprint.accepts(input),
        classes: &|| Some(blueprint.classes()),
    };
    let account = Account::gather(&described, verdict.map(|it| (it.0, !matches!(it.1, Verdict::Unrelated))))?;
    Ok(Opened::Model(Model::new(file, Source::Weights(blueprint.into()), stored.notes, account)))
}

/// Reads the tensors of a file as f32, or `only` one of them. It may be safetensors, `.npy`, `.npz`, a
/// PyTorch checkpoint or an ONNX model.
pub fn read_tensors(file: &File, only: Option<&str>) -> Result<Vec<Tensor>, FormatError> {
    (codecs().tensors)(file, only)
}

pub(crate) fn tensors_of_any(file: &File, only: Option<&str>) -> Result<Vec<Tensor>, FormatError> {
    let mut stored = read_stored(file, only)?;
    let mut file = file.clone();
    if let Some(Stored { checkpoint: Some(json), attached, .. }) =
        stored.take_if(|it| it.checkpoint.is_some() && it.tensors.is_empty())
    {
        // A distilled checkpoint has the tensors of its float model.
        let inner = checkpoint::distilled::read(&file, &json, attached)?.origin.file;
        file.name = std::mem::replace(&mut file, inner).name;
        stored = read_stored(&file, only)?;
    }
    match stored {
        Some(stored) if only.is_some() => Ok(stored.tensors),
        Some(stored) => Ok(stored.into_weights()),
        None => Ok(Onnx::read(&file)?.weights(only)?.tensors),
    }
}
