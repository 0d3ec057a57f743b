//! Saved runs open as they were, and are compared by what differs.

use std::fs;

use clipscope_experiment::{Document, Report};
use clipscope_testkit::files::repository;
use clipscope_web::{
    comparison::Comparison,
    experiments::{Focus, Overview},
    link::View,
    prose,
};

use crate::{
    files::*,
    rig::{Files, Page},
};

fn saved(name: &str, query: &str) -> Files {
    let report = Page::visit(&format!("?limit=50&calibration=50&{query}")).report().clone();
    file(name, Document::new(Report::Quantize(report.into())).to_json())
}

fn names(page: &Page) -> Vec<String> {
    let runs: Vec<_> = page.session.documents().runs.iter().map(|run| &**run).collect();
    Comparison::new(&runs).unwrap().table.into_iter().skip(1).map(|mut row| row.remove(0)).collect()
}

#[test]
fn a_saved_run_opens_on_a_tab_that_it_fills_and_costs_the_live_one_nothing() {
    let mut page = Page::visit("?limit=20&calibration=20");
    let (live, jobs) = (page.report().clone(), page.jobs);
    page.drop([saved("r.json", "view=blame&layer=conv2:input-clip=0.5")]).settle();
    assert_eq!((page.session.state().view, page.session.status().can_export), (View::Blame, false));
    assert!(
        prose::headline(page.report()).contains("OCTAV with your changes")
            && page.report().analyses.sensitivity.is_some()
    );
    let shown = page.report().clone();
    page.back().settle();
    assert_eq!((page.report(), page.jobs), (&live, jobs));

    page.drop([saved("r.json", "view=blame&layer=conv2:input-clip=0.5")]).settle();
    let page = page.reload();
    assert_eq!((page.report(), page.session.documents().count(), page.jobs), (&shown, 1, 0));
}

#[test]
fn saved_runs_are_named_by_what_differs() {
    let mut page = Page::visit("?view=lab");
    page.drop([saved("a.json", "bits=4"), saved("b.json", "bits=3")]).settle();
    assert_eq!(
        (page.session.state().view, names(&page)),
        (View::Compare, vec!["4 bits".into(), "3 bits".into()])
    );
    page.drop([saved("c.json", "bits=3&view=images"), saved("d.json", "layer=fc1:method=max")]).settle();
    assert_eq!(names(&page), ["4 bits", "3 bits; b.json", "3 bits; c.json", "4 bits; fc1: method=max"]);
}

#[test]
fn namesakes_with_other_float_scores_are_not_told_apart_by_their_methods_alone() {
    let (mut page, other) = (Page::visit("?view=lab"), saved("b.json", "method=max"));
    let mut json: serde_json::Value = serde_json::from_slice(&other[0].blob.0).unwrap();
    json["float_accuracy"] = 0.6.into();
    page.drop([saved("a.json", ""), file("b.json", json.to_string())]).settle();
    assert_eq!(names(&page), ["OCTAV; a.json", "Max-scaling; b.json"]);
}

#[test]
fn clips_from_a_file_are_credited_to_no_method() {
    let given = ["conv1", "conv2", "fc1", "fc2", "fc3"]
        .map(|layer| format!("layer={layer}:input-clip=3,weight-clip=0.5"));
    let mut page = Page::visit("?view=lab");
    page.drop([saved("a.json", ""), saved("b.json", &format!("granularity=tensor&{}", given.join("&")))])
        .settle();
    assert_eq!(names(&page), ["OCTAV; per channel", "Given clips; per tensor"]);
    assert!(!prose::headline(page.report()).contains("OCTAV"));
}

#[test]
fn a_value_out_of_range_is_refused_and_replaces_nothing() {
    let (mut page, good) = (Page::visit("?view=lab"), saved("r.json", ""));
    let before = page.drop([good.clone()]).settle().report().clone();
    let mut json: serde_json::Value = serde_json::from_slice(&good[0].blob.0).unwrap();
    json["accuracy"] = 91.5.into();
    page.drop([file("r.json", json.to_string())]).settle();
    assert!(page.alert().starts_with("r.json: its `accuracy` is 91.5"), "{}", page.alert());
    assert_eq!((page.report(), page.stored_names().len()), (&before, 1));
}

#[test]
fn a_table_of_timings_is_analysed_with_the_sizes_that_the_user_gives() {
    let mut page = Page::visit("?view=lab");
    page.drop([file("times.csv", "GPUs;Global batch;Epoch (s)\n1;256;40\n2;256;22\n4;256;13\n")]).settle();
    page.set("samples", "50000").set("gradient-bytes", "44695848");
    let overview =
        |focus: &Focus| Overview::new(&page.session.documents().collection, focus).scaling.unwrap();
    assert!(overview(&Focus::default()).what_if.is_none());
    let scaling = overview(&page.session.state().focus);
    // That is 22 − 40 / 2 seconds, for 196 steps of 44,695,848 bytes.
    assert_eq!(
        (&scaling.times[2][..], scaling.what_if.is_some()),
        (&["2 × 128", "2.00 s", "4.38"].map(String::from)[..], true)
    );
}

#[test]
fn every_experiment_of_format_version_1_opens_when_it_is_dropped() {
    for entry in fs::read_dir(repository("tests/stored/v1/experiments")).unwrap() {
        let (path, mut page) = (entry.unwrap().path(), Page::visit("?view=experiments"));
        page.drop([file("old.json", fs::read(&path).unwrap())]).settle();
        let headline = match page.session.state().view {
            View::Experiments => {
                Overview::new(&page.session.documents().collection, &page.session.state().focus).headline
            }
            View::Lab => prose::lab_headline(
                page.session.clipped().unwrap().report.tensors[0].explanation.as_ref().unwrap(),
            ),
            _ => prose::headline(page.report()),
        };
        assert!(
            !headline.is_empty() && page.alert().is_empty() && page.jobs == 0,
            "{path:?}: {}",
            page.alert()
        );
    }
}
