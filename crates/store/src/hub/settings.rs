//! The variables and files that Hugging Face's own client reads.

use std::{fs, path::PathBuf};

use crate::Environment;

pub(super) fn endpoint(environment: &Environment) -> String {
    environment
        .text("HF_ENDPOINT")
        .as_deref()
        .unwrap_or("https://huggingface.co")
        .trim_end_matches('/')
        .into()
}

pub(super) fn is_offline(environment: &Environment) -> bool {
    is_on(environment, "HF_HUB_OFFLINE")
}

pub(super) fn token(environment: &Environment) -> Option<String> {
    let saved = || {
        let path = environment.path("HF_TOKEN_PATH").or_else(|| Some(home(environment)?.join("token")))?;
        Some(fs::read_to_string(path).ok()?.trim().to_owned()).filter(|token| !token.is_empty())
    };
    environment
        .text("HF_TOKEN")
        .or_else(saved)
        .filter(|_| !is_on(environment, "HF_HUB_DISABLE_IMPLICIT_TOKEN"))
}

/// A user who has given Clipscope a cache of its own has no shared one.
pub(super) fn shared_cache(environment: &Environment) -> Option<PathBuf> {
    let shared = environment.path("HF_HUB_CACHE").or_else(|| Some(home(environment)?.join("hub")));
    shared.filter(|_| environment.path("CLIPSCOPE_CACHE").is_none())
}

fn home(environment: &Environment) -> Option<PathBuf> {
    let caches =
        || environment.path("XDG_CACHE_HOME").or_else(|| Some(environment.home.as_ref()?.join(".cache")));
    environment.path("HF_HOME").or_else(|| Some(caches()?.join("huggingface")))
}

fn is_on(environment: &Environment, name: &str) -> bool {
    environment.text(name).is_some_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase()))
}
