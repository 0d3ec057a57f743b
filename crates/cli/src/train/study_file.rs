//! A study file: the flags of `clipscope train` as TOML keys, where a list stands for each of its values in turn.

use std::{collections::BTreeMap, path::Path};

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::{CommandFactory, Parser};
use clipscope_formats::decode_text;
use clipscope_model::Setting;
use toml::{Table, Value};

use super::flags::Flags;

const VERSION: i64 = 1;
const MOST_RUNS: usize = 10_000;
/// A flat list under one of these keys is a single value, and not a value for each run.
const LISTS: [&str; 3] = ["mean", "std", "classes"];
/// The files that these keys name are first looked for beside the study file.
const PATHS: [&str; 4] = ["model", "init", "data", "classes"];
/// Like the settings of the quantizers, these keys mean nothing in full precision.
const OF_QUANTIZED_TRAINING: [&str; 2] = ["estimator", "static"];
const GRADIENT_BITS: &str = "gradient-bits";

pub(super) struct StudyFile {
    pub(super) name: String,
    pub(super) description: Option<String>,
    pub(super) runs: Vec<PlannedRun>,
}

pub(super) struct PlannedRun {
    /// The name of the run's folder depends only on its settings in the file, so a study can grow without repeating a
    /// run.
    pub(super) name: String,
    pub(super) flags: Flags,
}

#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
struct Line {
    #[command(flatten)]
    flags: Flags,
}

/// One run's keys. A switch that is on has no text.
pub(super) type Keys = BTreeMap<String, Option<String>>;

impl StudyFile {
    /// `overrides` replace the file's own keys in every run.
    pub(super) fn read(path: &Path, overrides: &Keys) -> Result<Self> {
        let file = clipscope_store::read(path)?;
        Self::parse(&decode_text(&file.bytes()?), path, overrides).context(file.name.clone())
    }

    fn parse(text: &str, path: &Path, overrides: &Keys) -> Result<Self> {
        let mut shared = with_flag_names(text.parse().map_err(|error: toml::de::Error| {
            let line = error.span().map_or(1, |span| text[..span.start].matches('\n').count() + 1);
            anyhow!(
                "line {line} is not TOML ({}). Write key = value, with straight quotes around text",
                error.message().trim()
            )
        })?)?;
        let version = shared.remove("version").map(|value| text_of("version", &value)).transpose()?;
        match version.map_or(Ok(VERSION), |text| text.parse()) {
            Ok(..=VERSION) => {}
            Ok(newer) => {
                bail!("it has format version {newer}, which is newer than this program. Update Clipscope")
            }
            Err(_) => bail!("its version is not a whole number. Write version = {VERSION}"),
        }
        ensure!(
            !shared.is_empty(),
            "it is empty. Write the flags of `clipscope train` as keys, such as bits = [4, 8]"
        );
        let mut words = |key: &str| shared.remove(key).map(|value| text_of(key, &value)).transpose();
        let stem = || path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let (name, description) = (words("name")?.unwrap_or_else(stem), words("description")?);
        let parts = match shared.remove("runs") {
            None => vec![Value::Table(Table::new())],
            Some(Value::Array(parts)) if !parts.is_empty() => parts,
            Some(other) => vec![other],
        };
        let mut runs: Vec<PlannedRun> = Vec::new();
        for part in parts {
            let Value::Table(own) = part else {
                bail!("runs is not a list of tables. Begin each with [[runs]]")
            };
            let mut table = shared.clone();
            table.extend(with_flag_names(own)?);
            for keys in combinations(&table, MOST_RUNS - runs.len())? {
                let planned = plan(keys, path.parent().unwrap_or(path), overrides)?;
                if runs.iter().all(|run| run.name != planned.name) {
                    runs.push(planned);
                }
            }
        }
        Ok(Self { name, description, runs })
    }
}

/// Spells each key as its flag, since people write `weight_decay` and `seeds` too.
fn with_flag_names(table: Table) -> Result<Table> {
    let mut named = Table::new();
    for (key, value) in table {
        let name = key.trim().trim_start_matches('-').to_lowercase().replace(['_', ' '], "-");
        let name = if name == "seeds" { "seed".into() } else { name };
        ensure!(named.insert(name.clone(), value).is_none(), "it gives {name} twice. Keep one");
    }
    Ok(named)
}

/// Makes a run for each combination of the listed values. The last key changes fastest.
fn combinations(table: &Table, most: usize) -> Result<Vec<Keys>> {
    let mut runs = vec![Keys::new()];
    for (key, value) in table {
        let choices = match value {
            Value::Array(items) if !LISTS.contains(&key.as_str()) || items.iter().all(Value::is_array) => {
                &items[..]
            }
            single => std::slice::from_ref(single),
        };
        ensure!(!choices.is_empty(), "{key} is an empty list. Give it a value, or leave it out");
        ensure!(runs.len() * choices.len() <= most, "it makes more than {MOST_RUNS} runs. Split it");
        let with = |keys: &Keys, choice: &Value| {
            let text = text_of(key, choice)?;
            let entry = match text.to_lowercase().as_str() {
                "false" if !PATHS.contains(&key.as_str()) => None,
                "float" if is_a_width(key) || key == GRADIENT_BITS => None,
                "true" if !PATHS.contains(&key.as_str()) => Some((key.clone(), None)),
                _ => Some((key.clone(), Some(text))),
            };
            Ok(keys.clone().into_iter().chain(entry).collect())
        };
        runs = runs
            .iter()
            .flat_map(|keys| choices.iter().map(|choice| with(keys, choice)))
            .collect::<Result<_>>()?;
    }
    Ok(runs)
}

fn is_a_width(key: &str) -> bool {
    Setting::named(key).is_some_and(Setting::is_a_width)
}

fn text_of(key: &str, value: &Value) -> Result<String> {
    Ok(match value {
        Value::String(text) => text.trim().to_owned(),
        Value::Integer(number) => number.to_string(),
        Value::Float(number) => number.to_string(),
        Value::Boolean(is_on) => is_on.to_string(),
        Value::Datetime(date) => date.to_string(),
        Value::Array(items) => {
            items.iter().map(|item| text_of(key, item)).collect::<Result<Vec<_>>>()?.join(",")
        }
        Value::Table(_) => {
            bail!("there is no table [{key}]. Put shared keys at the top, and others under [[runs]]")
        }
    })
}

fn plan(mut keys: Keys, folder: &Path, overrides: &Keys) -> Result<PlannedRun> {
    let command = Line::command();
    let known: Vec<&str> = command.get_arguments().filter_map(|flag| flag.get_long()).collect();
    if let Some(key) = keys.keys().find(|key| !known.contains(&key.as_str())) {
        bail!("there is no key \"{key}\". The keys are name, description, runs, {}", known.join(", "));
    }
    // Runs in full precision are the same whatever their method.
    if !keys.keys().any(|key| is_a_width(key)) {
        keys.retain(|key, _| Setting::named(key).is_none() && !OF_QUANTIZED_TRAINING.contains(&key.as_str()));
    }
    if !keys.contains_key(GRADIENT_BITS) {
        keys.remove("gradient-method");
    }
    let written = parse_flags(&keys)?;

    if let Some(data) = overrides.get("data").or(keys.get("data")).cloned() {
        keys.entry("data-name".into()).or_insert(data);
    }
    let is_architecture = written.start().0.is_some();
    for (_, text) in keys
        .iter_mut()
        .filter(|(key, _)| PATHS.contains(&key.as_str()) && !(is_architecture && *key == "model"))
    {
        let beside = text.as_ref().map(|text| folder.join(text)).filter(|path| path.exists());
        *text = beside.map(|path| path.display().to_string()).or(text.take());
    }
    keys.extend(overrides.clone());
    let flags = parse_flags(&keys)?;
    // BERT has defaults of its own, and only its files may show that it is one.
    let task = flags.task();
    written.request(task).check()?;
    Ok(PlannedRun { name: written.name_in_study(task), flags })
}

fn parse_flags(keys: &Keys) -> Result<Flags> {
    let arguments = keys
        .iter()
        .map(|(key, text)| text.as_ref().map_or(format!("--{key}"), |text| format!("--{key}={text}")));
    Line::try_parse_from(arguments).map(|line| line.flags).map_err(|error| {
        let message = error.render().to_string();
        anyhow!(
            "{}",
            message.lines().next().unwrap_or_default().trim_start_matches("error: ").replace("'--", "'")
        )
    })
}
