//! The page takes the links of each release. `tests/stored/README.md` describes the files.

use std::{collections::BTreeSet, fs, path::PathBuf};

use clipscope_experiment::Document;
use clipscope_testkit::files::repository;
use clipscope_web::{
    experiments::{BUNDLED, Collection, Focus, Overview},
    link::State,
};

fn links() -> Vec<String> {
    let files = ["v1", "v2"]
        .map(|it| fs::read_to_string(repository(&format!("tests/stored/{it}/links.txt"))).unwrap());
    files.concat().lines().map(String::from).collect()
}

fn opened(path: PathBuf, focus: &Focus) -> Overview {
    let mut collection = Collection::default();
    collection.add(Document::from_json(&fs::read_to_string(path).unwrap()).unwrap());
    Overview::new(&collection, focus)
}

#[test]
fn every_key_of_a_link_is_still_taken() {
    for link in links() {
        let (state, complaints) = State::from_query(&link);
        let pairs = |query: &str| query[1..].split('&').map(String::from).collect::<BTreeSet<_>>();
        assert_eq!((pairs(&state.to_query()), complaints), (pairs(&link), Vec::new()));
    }
}

/// A link leaves these out, so they are a part of its format.
#[test]
fn the_defaults_stay() {
    let spelled_out = "?view=clips&device=auto&model=lenet-fashion&data=fashion-mnist&method=octav&baseline=max\
        &bits=4&edge-bits=8&granularity=channel&grid=standard&activations=auto&bias-correction=false\
        &signed-weights=false&bgr=false&operand=input&channel=0&log-counts=false&fit-size=3.5bits&changes=broken\
        &image=0&sample=gaussian&lab-bits=4&unsigned=false&experiment=lenet&moment=start&role=input\
        &step=open&zero-points=off&equalize=off&rounding=nearest&target=none";
    assert_eq!(State::from_query(spelled_out), State::from_query(""));
}

/// Links name these as the page's menus do, so new wording must still take the old.
#[test]
fn a_link_finds_the_part_of_an_experiment_that_it_names() {
    let chosen = |link: &str, file: &str| {
        opened(repository(&format!("www/experiments/{file}.json")), &State::from_query(link).0.focus)
    };
    let training = chosen(&links()[4], "lenet").training.unwrap();
    assert_eq!([training.widths.chosen, training.layers.chosen], ["2 bits", "fc2"]);
    assert_eq!(chosen(&links()[5], "scale-resnet20").scaling.unwrap().steps.chosen, "2 × 32");
    for key in [
        "lenet",
        "resnet8",
        "resnet20-retraining",
        "distilbert",
        "bert-calibration",
        "bert-short",
        "scaling",
        "reported",
        "allreduce",
        "large-batch",
        "batch-norm",
    ] {
        assert!(BUNDLED.iter().any(|bundle| bundle.key == key), "{key}");
    }
}
