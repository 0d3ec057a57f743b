//! A message's button mends that message's cause, or is absent.

use clipscope_model::{Note, Question};
use clipscope_web::{
    inputs::{FileRef, Kind},
    link::View,
    protocol::{FromWorker, Source},
};

use crate::{files::*, rig::Page};

#[test]
fn each_fault_of_a_link_has_a_button_that_mends_only_that() {
    for (fault, buttons) in [
        ("layer=conv9:float", &["Drop the changes to conv9"][..]),
        ("view=images&image=10000", &["Show the first image"]),
        ("view=images&trace-output=fc1:500", &["Trace the largest outputs"]),
        ("view=inspect&inspect-layer=conv9", &["Inspect another layer"]),
        ("view=inspect&operand=weights&channel=500", &["Inspect the first channel"]),
        ("crop=9", &["Reset the preprocessing"]),
        (
            "view=images&image=10000&layer=a:float&layer=b:float",
            &["Drop the changes to a", "Drop the changes to b", "Show the first image"],
        ),
        ("view=lab&tensor=w", &["Show a sample"]),
        ("classes=c.txt", &["Go on without it"]),
        ("saved=r.json", &["Go on without it"]),
    ] {
        let mut page = Page::visit(&format!("?limit=5&calibration=5&weight-bits=3&layer=fc1:float&{fault}"));
        for button in buttons {
            assert_eq!(page.buttons(), [*button], "{}", page.alert());
            page.act(|session| session.take_way_out()).settle();
        }
        assert_eq!(page.alert(), "");
        assert!(
            page.link().contains("weight-bits=3") && page.link().contains("layer=fc1:float"),
            "{}",
            page.link()
        );
    }
}

#[test]
fn the_way_back_keeps_what_worked_and_leaves_the_other_views_alone() {
    let mut page = Page::visit("?limit=5&calibration=5&weight-bits=3&lab-bits=6");
    let before = (page.link().to_owned(), page.report().clone());
    page.set("crop", "9").settle();
    assert_eq!((page.buttons(), page.report()), (vec!["Back to the last result".to_owned()], &before.1));
    page.act(|session| session.take_way_out()).settle();
    assert_eq!(page.session.state(), Page::visit(&before.0).session.state());

    page.change(|state| state.view = View::Lab).settle().set("tensor", "w").settle();
    page.act(|session| session.take_way_out()).settle();
    assert!(page.alert().is_empty() && page.link().contains("weight-bits=3"), "{}", page.link());
}

#[test]
fn resizing_is_offered_only_where_the_size_is_all_that_is_wrong() {
    let mut page = Page::visit("?limit=5&calibration=5");
    page.act(|session| session.open(Source::Chosen(Kind::Model, FileRef::named("lenet-cifar10")), vec![]))
        .settle();
    assert!(page.alert().contains("does not fit") && page.buttons().is_empty(), "{:?}", page.buttons());
    page.drop([copy("keras.onnx", "tests/fixtures/keras-15.onnx")]).settle();
    assert!(page.alert().contains("does not fit") && page.buttons().is_empty(), "{:?}", page.buttons());

    let mut page = Page::visit("?limit=5&calibration=5");
    page.drop([padded_arrays()]).settle();
    let message = page.session.messages().remove(0);
    let resizing = message.question.answers.iter().find(|answer| answer.text == "Resize the images").unwrap();
    page.act(|session| session.answer(&resizing.remedy, message.asked.as_ref()).unwrap()).settle();
    assert_eq!((page.names(), page.alert().as_str()), (["lenet-fashion", "padded"], ""));
}

#[test]
fn a_job_that_fails_after_its_scores_has_a_way_out_too() {
    let mut page = Page::visit("?limit=5&calibration=5&image=10000");
    page.change(|state| state.view = View::Images).settle();
    page.act(|session| session.take_way_out()).settle();
    assert_eq!((page.alert().as_str(), page.link()), ("", "?view=images&calibration=5&limit=5"));
}

#[test]
fn a_remedy_leads_on_to_a_download_only_if_a_message_has_offered_one() {
    let change = Note::advice("Use another mean").set("mean", 0.45);
    for (answer, downloads) in [(Note::advice("Use the command line"), 0), (change.clone(), 1)] {
        let mut page = Page::visit("?limit=5&calibration=5");
        let refusal = FromWorker::Exported(Err(Question::new("It cannot be saved", [answer])));
        page.act(|session| session.export()).act(|session| session.receive(refusal)).settle();
        assert_eq!((page.alert().as_str(), page.downloads.len()), ("It cannot be saved", 0));
        page.act(|session| session.answer(&change.remedy, None).unwrap()).settle();
        assert_eq!(page.downloads.len(), downloads);
    }
}

/// A reload alone would open the stored model again, and crash again.
#[test]
fn a_model_that_stops_the_worker_can_be_left() {
    let mut page = Page::visit("?limit=5&calibration=5");
    page.drop([model("huge.safetensors")]).settle();
    let mut page = page.reload();
    page.act(|session| session.receive(FromWorker::Crashed("no memory".into()))).settle();
    assert_eq!(page.buttons(), ["Use the built-in model"]);
    page.act(|session| session.take_way_out()).settle();
    assert_eq!((page.names()[0], page.alert().as_str()), ("lenet-fashion", ""));
}
