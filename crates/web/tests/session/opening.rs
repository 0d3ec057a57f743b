//! Files find their partners and their places, and settings follow their model.

use clipscope_testkit::files::npy;
use clipscope_web::{
    inputs::{FileRef, Kind},
    link::View,
    protocol::Source,
};

use crate::{files::*, rig::Page};

const QUICK: &str = "?limit=100&calibration=50";

#[test]
fn a_model_and_data_that_come_before_either_is_read_are_paired_in_either_order() {
    let mut together = Page::visit(QUICK);
    together.drop([model("m.safetensors"), folder("shots", 0)]).settle();
    for parts in [[model("m.safetensors"), folder("shots", 0)], [folder("shots", 0), model("m.safetensors")]]
    {
        let ([first, second], mut page) = (parts, Page::visit(QUICK));
        page.drop([first]).drop([second]).settle();
        assert_eq!((page.names(), page.alert().as_str()), (["m.safetensors", "shots"], ""));
        assert_eq!(page.report(), together.report());
    }
}

#[test]
fn own_data_that_waits_is_not_passed_over_for_the_built_in_set() {
    let mut page = Page::visit(QUICK);
    page.drop([padded_arrays()]).settle();
    assert!(page.alert().contains("padded is kept"), "{}", page.alert());
    page.drop([model("m.safetensors")]).settle();
    assert!(page.alert().starts_with("m.safetensors does not fit padded"), "{}", page.alert());
    assert_eq!(page.buttons(), ["Resize the images"]);
}

#[test]
fn a_folder_with_a_cut_off_image_leaves_the_last_result() {
    let mut page = Page::visit("");
    let (before, mut images) = (page.report().clone(), folder("shots", 0));
    // Neither calibration nor the first batch reaches this one.
    let last = images.iter().map(|image| image.path.clone()).max().unwrap();
    images.retain(|image| image.path != last);
    page.drop([images, file(&last, b"P5 28 28 255\n12")]).settle();
    assert!(page.alert().starts_with(&last), "{}", page.alert());
    assert_eq!((page.report(), page.link()), (&before, ""));
    assert!(page.session.status().is_current);
}

#[test]
fn a_model_that_came_with_a_cut_off_image_waits_for_the_mended_folder() {
    // One is met while calibrating, and the other while scoring.
    for cut in ["shots/0/000.pgm", "shots/9/999.pgm"] {
        let mut page = Page::visit("");
        page.drop([model("m.safetensors"), file(cut, b"P5 28 28 255\n12"), folder("shots", 0)]).settle();
        assert!(page.alert().starts_with(cut) && page.names()[0] == "lenet-fashion", "{}", page.alert());
        assert_eq!(page.drop([folder("shots", 0)]).settle().names(), ["m.safetensors", "shots"]);
    }
}

#[test]
fn a_list_that_comes_with_a_model_is_used_and_outlasts_it() {
    let mut page = Page::visit(QUICK);
    page.drop([model("m.safetensors"), order("labels.txt"), folder("moved", 3), file("README.md", "# Mine")])
        .settle();
    assert!(page.report().float_accuracy > Some(0.85));
    assert!(page.alert().starts_with("Not used: README.md"), "{}", page.alert());

    page.drop([retrained_model("n.safetensors")]).settle();
    assert_eq!(page.names(), ["n.safetensors", "moved"]);
    assert!(page.report().float_accuracy > Some(0.85));
    assert!(page.alert().starts_with("labels.txt still gives the classes"), "{}", page.alert());

    page.drop([folder("plain", 0)]).settle();
    assert!(page.report().float_accuracy > Some(0.85));
    assert!(page.alert().starts_with("labels.txt no longer gives the classes"), "{}", page.alert());
}

#[test]
fn a_list_waits_with_its_model() {
    let mut page = Page::visit(QUICK);
    page.drop([model("m.safetensors"), order("labels.txt")]).settle().drop([folder("moved", 3)]).settle();
    assert_eq!(page.names(), ["m.safetensors", "moved"]);
    assert!(page.report().float_accuracy > Some(0.85));
}

#[test]
fn a_model_finds_its_data_after_the_lab_a_reload_or_a_choice() {
    let mut page = Page::visit(&format!("{QUICK}&view=lab"));
    page.drop([model("m.safetensors")]).settle();
    let mut page = page.reload();
    assert_eq!(page.drop([folder("shots", 0)]).settle().names(), ["m.safetensors", "shots"]);

    let mut page = Page::visit(QUICK);
    page.drop([model("a.safetensors"), retrained_model("b.safetensors"), folder("shots", 0)]).settle();
    assert!(page.alert().starts_with("Several models") && page.link() == QUICK, "{}", page.alert());
    let second = page.session.own(Kind::Model).last().unwrap().clone();
    page.act(|session| session.open(Source::Chosen(Kind::Model, second), vec![])).settle();
    assert_eq!(page.names(), ["b.safetensors", "shots"]);
}

#[test]
fn a_second_data_set_is_neither_merged_nor_swallowed() {
    let mut page = Page::visit(QUICK);
    page.drop([folder("a", 0), folder("b", 0)]).settle();
    assert_eq!(
        (page.alert().as_str(), page.link()),
        ("a and b both hold a data set. Drop one at a time", QUICK)
    );
    page.drop([folder("a", 0), file("x.npy", npy(&[1], &[0.0])), file("requirements.txt", "numpy\ntorch\n")])
        .settle();
    assert!(
        page.names()[1] == "a" && page.alert().contains("x.npy") && page.alert().contains("requirements.txt"),
        "{}",
        page.alert()
    );
    page.drop([folder("train", 0), folder("test", 0)]).settle();
    assert_eq!((page.report().data.test_samples, page.alert().as_str()), (200, ""));
}

#[test]
fn a_list_that_comes_first_waits_for_a_model_with_as_many_outputs() {
    let mut page = Page::visit(QUICK);
    page.drop([file("classes.txt", "a\nb\nc\nd\ne\n")]).settle();
    assert!(
        page.alert().contains("5 classes, and lenet-fashion has 10") && page.link() == QUICK,
        "{}",
        page.alert()
    );
    page.drop([copy("keras.onnx", "tests/fixtures/keras-15.onnx")]).settle();
    assert_eq!(
        page.session.messages()[0].asked.as_ref().unwrap().setup.classes.as_ref().unwrap().name,
        "classes.txt"
    );
}

#[test]
fn several_arrays_on_the_lab_are_all_its_tensors() {
    let mut page = Page::visit("?view=lab");
    page.drop(["a.npy", "b.npy"].map(|name| file(name, npy(&[2], &[-1.0, 0.5])))).settle();
    assert_eq!((page.alert().as_str(), page.session.own_tensors().len()), ("", 2));
}

#[test]
fn a_mended_list_goes_to_the_pair_that_refused_the_first() {
    let mut page = Page::visit(QUICK);
    page.drop([model("m.safetensors"), folder("moved", 3), file("labels.txt", "3\n4\n5\n")]).settle();
    assert!(page.alert().starts_with("labels.txt: it lacks these classes"), "{}", page.alert());
    assert_eq!(page.drop([order("labels.txt")]).settle().names(), ["m.safetensors", "moved"]);
}

#[test]
fn files_that_are_refused_as_data_get_one_message() {
    let mut page = Page::visit(QUICK);
    page.drop([folder("shots", 0), file("classes.txt", "3\n4\n5\n")]).settle();
    assert!(page.alert().starts_with("classes.txt: it lacks these classes"), "{}", page.alert());
    assert_eq!(page.session.messages().len(), 1, "{}", page.alert());

    let mut page = Page::visit(QUICK);
    let project = [file("project/README.md", "# Mine"), file("project/train.py", "pass")].concat();
    page.act(|session| session.open(Source::Picked(Kind::Data), project)).settle();
    assert!(page.alert().starts_with("project: there is no data set here"), "{}", page.alert());
    assert_eq!(page.session.messages().len(), 1, "{}", page.alert());
}

#[test]
fn what_is_typed_while_data_is_read_stays() {
    let mut page = Page::visit(QUICK);
    page.drop([model("m.safetensors")]).settle().drop([folder("shots", 0)]).set("mean", "0.45").settle();
    assert_eq!((page.names()[1], &page.report().data.normalization.mean[..]), ("shots", &[0.45][..]));
}

#[test]
fn a_link_takes_no_stray_text_for_its_list_and_keeps_its_levers() {
    let mut page = Page::visit(&format!("{QUICK}&model=m.safetensors&bits=3"));
    page.drop([model("m.safetensors"), file("results.txt", "good\nbetter\n")]).settle();
    assert!(
        page.session.state().inputs.setup.classes.is_none() && page.report().settings.weight_bits.get() == 3
    );

    let timings = |name| file(name, "workers,batch_per_worker,epoch_seconds\n1,32,20\n2,32,12\n");
    let link = "?view=experiments&experiment=own&timing=t.csv&if-bandwidth=12.5";
    assert_eq!(Page::visit(link).drop([timings("t.csv"), timings("u.csv")]).settle().link(), link);
}

#[test]
fn other_text_is_answered_and_changes_nothing() {
    let mut page = Page::visit(QUICK);
    let ten_lines: String = (0..10).map(|nth| format!("Line {nth} of it.\n")).collect();
    for (name, text) in [
        ("README.txt", &*ten_lines),
        ("README.md", &ten_lines),
        ("how.txt", "Run it.\nThen wait.\n"),
        ("package.json", "{}"),
    ] {
        page.drop([file(name, text)]).settle();
        assert!(page.alert().contains(name), "{}", page.alert());
        assert_eq!((page.link(), page.stored_names().len()), (QUICK, 0));
    }
    page.drop([model("m.safetensors"), folder("few", 0)[..2].to_vec()]).settle();
    assert!(page.alert().starts_with("Not used: few/"), "{}", page.alert());
}

#[test]
fn a_namesake_starts_afresh_and_back_or_the_menu_brings_the_first_with_its_settings() {
    let mut page = Page::visit(QUICK);
    page.drop([model("best.safetensors")]).settle();
    page.set("mean", "0.45").set("bits", "3").set("method", "max").set("layer", "fc1:float").settle();
    let first = page.report().clone();

    page.drop([retrained_model("best.safetensors")]).settle();
    let second = page.report().clone();
    assert_eq!((&second.settings, &second.data.normalization.mean[..]), (&Default::default(), &[0.5][..]));
    assert_eq!(page.back().settle().report(), &first);

    let files: Vec<FileRef> = page.session.own(Kind::Model).cloned().collect();
    for (file, report) in [(&files[1], &second), (&files[0], &first)] {
        page.act(|session| session.open(Source::Chosen(Kind::Model, file.clone()), vec![])).settle();
        assert_eq!(page.report(), report);
    }
}

#[test]
fn a_reload_keeps_the_files_until_they_are_forgotten() {
    let mut page = Page::visit(QUICK);
    page.drop([model("m.safetensors"), folder("moved", 3), order("labels.txt")]).settle();
    let (before, link) = (page.report().clone(), page.link().to_owned());
    let mut page = page.reload();
    assert_eq!((page.report(), page.alert().as_str()), (&before, ""));

    page.act(|session| session.forget(None)).settle();
    assert_eq!((page.names(), page.stored_names().len()), (["lenet-fashion", "fashion-mnist"], 0));
    assert!(page.back().settle().alert().contains("m.safetensors, moved, labels.txt"), "{}", page.alert());

    // In another browser they may come one at a time, and the link's settings wait for them.
    let mut page = Page::visit(&link);
    assert!(page.session.failure().unwrap().awaits_files && page.jobs == 0);
    page.drop([folder("moved", 3)]).drop([model("m.safetensors")]).settle();
    assert!(page.alert().starts_with("These settings are for labels.txt,"), "{}", page.alert());
    assert_eq!(page.drop([order("labels.txt")]).settle().report(), &before);
}

#[test]
fn a_reload_keeps_data_that_only_its_model_can_read() {
    let (mut page, fixtures) = (Page::visit(QUICK), clipscope_testkit::files::repository("tests/fixtures"));
    let files = ["listener.onnx", "listener.npz"];
    page.drop(files.map(|name| file(name, std::fs::read(fixtures.join(name)).unwrap()))).settle();
    let before = page.report().clone();
    let page = page.reload();
    assert_eq!((page.names(), page.report(), page.alert().as_str()), (files, &before, ""));
}

#[test]
fn a_tensor_from_a_file_is_signed_and_back_brings_the_file_before() {
    let (mut page, tensor) = (Page::visit("?view=lab&sample=relu&unsigned=true"), |name, low: f32| {
        file(name, npy(&[3], &[low, 0.5, 1.0]))
    });
    let shown = |page: &Page| {
        page.session
            .clipped()
            .map(|it| (it.report.data.name.clone(), it.report.tensors[0].max, it.report.settings.grid.signed))
    };
    assert_eq!(shown(page.drop([tensor("a.npy", -2.0)]).settle()), Some(("a.npy".into(), 2.0, true)));
    assert_eq!(shown(page.drop([tensor("b.npy", -3.0)]).settle()), Some(("b.npy".into(), 3.0, true)));
    assert_eq!(shown(page.back().settle()), Some(("a.npy".into(), 2.0, true)));
    assert_eq!((page.alert().as_str(), shown(&page.reload())), ("", Some(("a.npy".into(), 2.0, true))));
}

#[test]
fn any_file_on_any_view_goes_where_it_belongs() {
    let timings = "workers,batch_per_worker,epoch_seconds\n1,32,20\n2,32,12\n";
    for view in [View::Blame, View::Lab, View::Experiments] {
        let on_a_model = if view == View::Blame { view } else { View::Clips };
        for (files, place) in [
            (folder("shots", 0), on_a_model),
            ([model("m.safetensors"), folder("shots", 0)].concat(), on_a_model),
            (model("m.safetensors"), if view == View::Lab { view } else { on_a_model }),
            (file("w.npy", npy(&[3], &[-1.0, 0.5, 1.0])), View::Lab),
            (file("times.csv", timings), View::Experiments),
            (copy("t.json", "tests/stored/v1/experiments/train.json"), View::Experiments),
        ] {
            let (mut page, name) =
                (Page::visit("?view=experiments&limit=5&calibration=5"), files[0].path.clone());
            page.change(|state| state.view = view).drop([files]).settle();
            assert_eq!(
                (page.session.state().view, page.session.failure()),
                (place, None),
                "{name} on {view}"
            );
            assert!(page.stored_names().iter().any(|stored| name.starts_with(stored)), "{name} on {view}");
        }
    }
}

#[test]
fn a_lone_matrix_goes_to_the_lab_and_leaves_the_result_alone() {
    let mut page = Page::visit(QUICK);
    let before = page.settle().report().clone();
    page.drop([file("w.npy", npy(&[6, 20], &clipscope_testkit::tensors::gaussian(120, 1)))]).settle();
    assert!(
        page.link().contains("view=lab") && page.alert().contains("drop it with their model"),
        "{}",
        page.alert()
    );
    assert_eq!(*page.change(|state| state.view = View::Clips).settle().report(), before);
}
