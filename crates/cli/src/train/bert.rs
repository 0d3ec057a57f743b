//! Finding a BERT and its questions: by name, in a folder, or on Hugging Face.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use clipscope_experiment::Report;
use clipscope_formats::{Bert, Checkpoint, Trainable, decode_text, read_squad};
use clipscope_model::Architecture;
use clipscope_train::Questions;

use crate::{embedded, inputs, progress};

/// The model of a run that names none.
pub(super) const USUAL: &str = "bert-base";
const NAMES: [(&str, &str); 2] =
    [("bert-base", "google-bert/bert-base-uncased"), ("bert-large", "google-bert/bert-large-uncased")];
const CONFIG: &str = "config.json";
/// Each list is in the order of preference.
const WEIGHTS: [&str; 2] = ["model.safetensors", "pytorch_model.bin"];
const TOKENIZERS: [&str; 2] = ["tokenizer.json", "vocab.txt"];
const TOKENIZER_CONFIG: &str = "tokenizer_config.json";
const SPLITS: [&str; 4] = ["train", "dev", "val", "test"];

/// Whether the names of the model and the data call for BERT, without opening either.
pub(super) fn is_named(model: Option<&str>, data: Option<&str>) -> bool {
    model.and_then(repository_of).is_some() || data.is_some_and(|data| is_json(Path::new(data)))
}

/// Whether the names, or the files that they lead to, call for BERT.
pub(super) fn is_found(model: Option<&str>, data: Option<&str>) -> bool {
    let is_run = |path: &Path| {
        let folder = path.parent().filter(|_| path.ends_with(Checkpoint::FILE_NAME)).unwrap_or(path);
        matches!(super::saved_report(folder), Some(Report::Train(run)) if run.is_of_questions())
    };
    is_named(model, data)
        || model.map(Path::new).is_some_and(|model| names_a_bert(&model.join(CONFIG)) || is_run(model))
        || data.is_some_and(|data| holds_questions(Path::new(data)))
}

/// An image classifier's folder has a config too, so its keys must tell the two apart.
fn names_a_bert(config: &Path) -> bool {
    let is_of_images = |text: &[u8]| {
        ["num_channels", "pretrained_cfg", "input_size"].iter().any(|key| decode_text(text).contains(key))
    };
    fs::read(config).is_ok_and(|text| !is_of_images(&text))
}

/// The search stops at the first image, so a large folder of images costs nothing.
fn holds_questions(folder: &Path) -> bool {
    let is_text = |path: &Path| {
        path.extension().is_none_or(|it| ["txt", "md", "py"].iter().any(|known| it == *known))
            && path.is_file()
    };
    entries(folder).all(|path| is_json(&path) || is_text(&path))
        && entries(folder).any(|path| is_json(&path) && is_any_split(&path))
}

pub(super) fn model(name: &str) -> Result<Bert> {
    ensure!(
        name.parse::<Architecture>().is_err() && embedded::model(name).is_none(),
        "{name}: it classifies images, and cannot answer questions. Give --model bert-base, or a BERT's folder"
    );
    let path = Path::new(name);
    let is_weights =
        path.file_name().is_some_and(|file| file == CONFIG || WEIGHTS.iter().any(|known| file == *known));
    if path.join(Checkpoint::FILE_NAME).exists() || path.is_file() && !is_weights {
        return match Checkpoint::read(&inputs::model_file(path)?)?.model {
            Trainable::Bert(model) => Ok(*model),
            _ => bail!("{name}: it classifies images, and cannot answer questions. Give a BERT"),
        };
    }
    let paths = match repository(name) {
        Some(repository) => fetched(repository)?,
        None => in_folder(if path.is_file() { path.parent().unwrap_or(path) } else { path })?,
    };
    let settings = Some(paths[2].with_file_name(TOKENIZER_CONFIG)).filter(|path| path.is_file());
    let [config, weights, tokenizer] = paths.map(|path| clipscope_store::read(&path));
    let model = Bert::read(name, &config?, &weights?, &tokenizer?)?;
    Ok(match settings {
        Some(path) => model.with_tokenizer_config(&clipscope_store::read(&path)?)?,
        None => model,
    })
}

/// Reads one file, or a folder with a file for each split.
pub(super) fn questions(path: &Path) -> Result<Questions> {
    let name = path.display().to_string();
    let read = |path: &Path| anyhow::Ok(read_squad(&clipscope_store::read(path)?)?);
    ensure!(
        embedded::dataset(&name).is_empty(),
        "{name}: these are images, and BERT answers questions. Give --data SQuAD's JSON"
    );
    if !path.is_dir() {
        return Ok(Questions::new(name, None, read(path)?));
    }
    let mut files: Vec<_> = entries(path).filter(|file| is_json(file)).collect();
    files.sort();
    let split = |word: &str| match files.iter().filter(|file| is_split(file, word)).collect::<Vec<_>>()[..] {
        [] => Ok(None),
        [only] => read(only).map(Some),
        [first, second, ..] => {
            bail!("{name}: both {} and {} are its {word} split. Keep one", first.display(), second.display())
        }
    };
    match (split("train")?, SPLITS[1..].iter().find_map(|word| split(word).transpose()).transpose()?) {
        (None, Some(_)) if let Some(other) = files.iter().find(|it| !is_any_split(it)) => {
            bail!(
                "{}: its name does not tell its split. Call it train.json, or give --data one file",
                other.display()
            )
        }
        (train, Some(test)) => Ok(Questions::new(name, train, test)),
        (Some(only), None) => Ok(Questions::new(name, None, only)),
        (None, None) => bail!(
            "{name}: it has no train.json and no dev.json. Give --data SQuAD's JSON, or a folder with those"
        ),
    }
}

fn repository_of(name: &str) -> Option<&'static str> {
    NAMES.iter().find(|known| known.0.eq_ignore_ascii_case(name)).map(|known| known.1)
}

/// A path that exists wins over any name. `OWNER/NAME` needs no `hf:`, unless there is a folder called OWNER.
fn repository(name: &str) -> Option<&str> {
    let is_on_hub = name.split_once('/').is_some_and(|(owner, rest)| {
        owner.starts_with(|c: char| c.is_ascii_alphanumeric())
            && !Path::new(owner).exists()
            && !rest.is_empty()
            && !rest.contains('/')
    });
    let named = repository_of(name).filter(|_| !Path::new(name).is_dir());
    name.strip_prefix("hf:").or(named).or(is_on_hub.then_some(name))
}

fn fetched(repository: &str) -> Result<[PathBuf; 3]> {
    ensure!(
        repository.split('@').next().is_some_and(|name| name.matches('/').count() < 2),
        "hf:{repository}: BERT needs more than one file. Write hf:OWNER/NAME"
    );
    let (hub, mut progress) = (inputs::hub(), progress::transfers());
    // The small files come first, so that a wrong name costs no long download.
    let config = hub.fetch_any(repository, &[CONFIG], &mut progress)?;
    let tokenizer = hub.fetch_any(repository, &TOKENIZERS, &mut progress)?;
    if tokenizer.ends_with(TOKENIZERS[1]) {
        hub.fetch_optional(repository, TOKENIZER_CONFIG, &mut progress)?;
    }
    Ok([config, hub.fetch_any(repository, &WEIGHTS, &mut progress)?, tokenizer])
}

fn in_folder(folder: &Path) -> Result<[PathBuf; 3]> {
    let name = folder.display();
    ensure!(
        folder.is_dir() || folder.as_os_str().is_empty(),
        "{name}: there is no such folder. Give bert-base, bert-large, a BERT's folder, or hf:OWNER/NAME"
    );
    let find = |files: &[&str], saver: &str| {
        files.iter().map(|file| folder.join(file)).find(|path| path.is_file()).with_context(|| {
            format!(
                "{name}: it has no {}. Copy that in, or save it there with the {saver}'s save_pretrained",
                files.join(" or ")
            )
        })
    };
    Ok([find(&[CONFIG], "model")?, find(&WEIGHTS, "model")?, find(&TOKENIZERS, "tokenizer")?])
}

/// Whether a word of the file's name begins with `word`, as `validation` does with `val`.
fn is_split(path: &Path, word: &str) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    name.split(|c: char| !c.is_alphabetic()).any(|part| part.starts_with(word))
}

fn is_any_split(path: &Path) -> bool {
    SPLITS.iter().any(|word| is_split(path, word))
}

fn is_json(path: &Path) -> bool {
    path.extension().is_some_and(|it| it.eq_ignore_ascii_case("json") || it.eq_ignore_ascii_case("jsonl"))
}

/// Lists a folder's entries in no order, leaving out the hidden ones.
fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.filter(|it| !it.file_name().to_string_lossy().starts_with('.')).map(|it| it.path())
}
