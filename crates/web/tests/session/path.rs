//! The path never passes another model's result off as that of the files which were opened.

use std::fs;

use clipscope_model::{Runtime, Settings};
use clipscope_testkit::files::repository;
use clipscope_web::link::State;

use crate::{
    files::*,
    rig::{Files, Page},
};

const PATH: &str = "?view=path&limit=20&calibration=20";

fn fixture(name: &str) -> Files {
    file(name, fs::read(repository(&format!("tests/fixtures/{name}"))).unwrap())
}

#[test]
fn a_model_or_its_arrays_may_come_first_and_wait_without_an_alert() {
    for ([first, second], partner) in
        [(["listener.onnx", "listener.npz"], "data"), (["listener.npz", "listener.onnx"], "model")]
    {
        let mut page = Page::visit(PATH);
        page.drop([fixture(first)]).settle();
        assert_eq!(page.session.unpaired(), Some(format!("{first} is waiting for its {partner}.")));
        assert_eq!(page.alert(), "");
        page.drop([fixture(second)]).settle();
        assert_eq!((page.names(), page.session.unpaired()), (["listener.onnx", "listener.npz"], None));
    }
}

#[test]
fn a_second_model_waits_for_its_own_data_and_has_no_budget() {
    let mut page = Page::visit(PATH);
    page.drop([fixture("listener.onnx"), fixture("listener.npz")]).settle();
    page.set("max-size", "1MB").drop([fixture("upscaler.onnx")]).settle();
    assert_eq!(page.session.unpaired().unwrap(), "upscaler.onnx is waiting for its data.");
    page.drop([fixture("upscaler.npz")]).settle();
    assert_eq!(page.names(), ["upscaler.onnx", "upscaler.npz"]);
    assert!(page.session.state().goal.is_empty());
}

#[test]
fn any_name_gives_c_that_can_include_its_header() {
    let mut page = Page::visit(PATH);
    page.drop([model("bob's net?.safetensors")]).settle();
    page.change(|state| state.settings.target = Runtime::C).settle().act(|session| session.export()).settle();
    let names = Vec::from_iter(page.downloads.iter().map(|download| download.0.as_str()));
    assert_eq!(names, ["bob_s net_-int8.c", "bob_s net_-int8.h"]);
}

#[test]
fn a_link_to_hugging_face_has_the_command_lines_defaults() {
    assert_eq!(State::from_query("?model=hf:a/b").0.settings, Settings::default());
    let (state, _) = State::from_query("?bits=4&equalize=off&model=hf:a/b");
    assert_eq!(state.to_query(), "?model=hf:a/b&weight-bits=4&activation-bits=4&equalize=off");
}
