//! The documents that the repository holds.

use clipscope_testkit::files::repository;
use serde_json::Value;

pub(crate) fn bundled(name: &str) -> Value {
    read("www/experiments", name)
}

pub(crate) fn stored(name: &str) -> Value {
    read("tests/stored/v1/experiments", name)
}

fn read(folder: &str, name: &str) -> Value {
    let path = repository(&format!("{folder}/{name}.json"));
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}
