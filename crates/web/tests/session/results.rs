//! What is shown and saved is named after the result, whatever the controls have moved on to.

use clipscope_experiment::Operand;
use clipscope_web::{
    describe::file_stem,
    figures::{accuracy, histogram, layers},
    link::View,
    prose,
};

use crate::{files::*, rig::Page};

const QUICK: &str = "?limit=50&calibration=50";

#[test]
fn a_download_while_a_model_is_read_is_of_the_model_in_view() {
    let mut page = Page::visit(QUICK);
    page.act(|session| session.export()).settle();
    page.drop([retrained_model("new.safetensors")]).act(|session| session.export()).settle();
    assert_eq!(
        (page.names()[0], page.downloads[1].0.as_str()),
        ("new.safetensors", "lenet-fashion-int4.onnx")
    );
    assert!(page.downloads[0] == page.downloads[1]);
}

#[test]
fn nothing_is_saved_of_settings_that_have_no_result_yet() {
    let mut page = Page::visit(QUICK);
    page.set("bits", "2").act(|session| session.export());
    assert!(!page.session.status().can_save);
    assert!(page.settle().downloads.is_empty());
}

#[test]
fn a_file_is_named_by_the_widths_that_its_layers_have() {
    let all_at_four: String = ["conv2", "fc1", "fc2"].map(|layer| format!("&layer={layer}:bits=4")).concat();
    for (keys, ending) in [
        ("&bits=8", "int8"),
        ("&weight-bits=8", "w8a4"),
        ("&bits=8&layer=fc1:weight-bits=3", "mixed"),
        ("&bits=8&layer=conv1:float", "mixed"),
        (&format!("&bits=8{all_at_four}"), "int4"),
    ] {
        assert_eq!(
            file_stem(Page::visit(&format!("{QUICK}{keys}")).report()),
            format!("lenet-fashion-{ending}")
        );
    }
}

#[test]
fn a_download_does_not_run_a_finished_job_again() {
    let mut page = Page::visit(QUICK);
    let jobs = page.jobs;
    page.act(|session| session.export()).settle();
    assert_eq!((page.jobs, page.downloads.len()), (jobs, 1));
    // A job that an opening interrupted is taken up again.
    page.change(|state| state.view = View::Images).drop([file("README.md", "")]).settle();
    assert!(page.report().analyses.answers.is_some());
}

#[test]
fn a_changed_run_is_named_so_in_every_table() {
    for change in ["conv2:method=max", "conv2:input-clip=0.5"] {
        let mut page = Page::visit(&format!("{QUICK}&layer={change}"));
        let mut charts = vec![
            histogram::with_both_clips(page.report(), 1, Operand::Input, false).unwrap(),
            layers::across_layers(page.report(), Operand::Input, layers::Quantity::Clip),
        ];
        charts.extend(accuracy::ladder(page.change(|state| state.view = View::Bits).settle().report()));
        for csv in charts.iter().map(|chart| chart.table.to_csv()) {
            let (all, changed) = (csv.matches("octav").count(), csv.matches("octav with changes").count());
            assert!(all == changed && all > 0, "{csv}");
        }
    }
}

#[test]
fn folders_that_are_no_classes_give_the_agreement_in_words_and_tables() {
    let mut page = Page::visit("?view=bits&bits=2&limit=100");
    page.drop([folder("days", 0)]).settle().set("labels", "none").settle();
    let report = page.report().clone();
    assert!(report.float_accuracy.is_none() && prose::verdict(&report).contains("points of agreement"));
    let confusion = accuracy::confusion(page.change(|state| state.view = View::Images).settle().report());
    for chart in [
        accuracy::ladder(&report),
        accuracy::against_bits(&report),
        accuracy::gain_over_max(&report),
        confusion,
    ] {
        let text = format!("{:?}", chart.unwrap()).to_lowercase();
        assert!(
            !["accuracy", "true class", "mistaken", "taken for"].iter().any(|word| text.contains(word)),
            "{text}"
        );
    }
}

#[test]
fn every_output_of_a_layer_can_be_traced_and_checks_by_hand() {
    let mut page = Page::visit("?view=images&limit=1&calibration=50&image=363");
    let mut pooled_away = 0;
    for position in (0..16).map(|nth| [nth % 2, 2 + nth / 4, 2 + nth % 4]) {
        page.set("trace-output", &format!("conv2:{},{},{}", position[0], position[1], position[2])).settle();
        let layer = &page.report().analyses.trace.as_ref().unwrap().layers[1];
        let rescale = layer.rescale.unwrap();
        let exact = f64::from(layer.sum) * f64::from(rescale.multiplier) / 2f64.powi(rescale.shift as i32);
        assert_eq!((layer.position, layer.products + layer.bias), (position, layer.sum));
        assert_eq!(
            (rescale.rounded, rescale.code),
            (exact.round_ties_even() as i64, exact.round_ties_even().clamp(0.0, 15.0) as i16)
        );
        pooled_away += usize::from(rescale.pooled_away);
    }
    assert!((1..16).contains(&pooled_away), "{pooled_away}");
}
