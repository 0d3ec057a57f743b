//! The map of a network, and the report in HTML.

use clipscope_experiment::{Document, MapNode, QuantizeReport, Report};
use clipscope_testkit::files::repository;
use clipscope_web::map::{Line, Map};

use crate::*;

const SMALL: &str = "--limit 20 --calibration 20 --device cpu";

fn report(flags: &str) -> QuantizeReport {
    let json = Scratch::new().text(&format!("quantize {flags} {SMALL} --json"));
    let Report::Quantize(report) = Document::from_json(&json).unwrap().report else { panic!("{json}") };
    *report
}

#[test]
fn the_map_has_the_models_branches_and_the_noise_that_snr_finds() {
    let report = report("mobilenet-fashion --bits 4 --map --snr --layer *block3/project*:float");
    let nodes = report.analyses.map.as_ref().unwrap();
    let ratios = nodes.iter().filter(|node| node.layer.is_some()).map(|node| (&node.name, node.output_db));
    assert!(
        ratios.eq(report.analyses.snr.as_ref().unwrap().layers.iter().map(|it| (&it.name, it.output_db)))
    );

    // `train_examples.py` has two runs of two residual blocks, each of three layers and an addition.
    let map = Map::of(&report).unwrap();
    let sums = Vec::from_iter(map.rows.iter().enumerate().filter(|row| row.1.operators[0] == "Add"));
    assert_eq!(sums.len(), 4);
    sums.iter().for_each(|(nth, row)| assert_eq!(row.inputs, [nth - 4, nth - 1]));
    assert_eq!(map.rows[3].operators, ["Depthwise 3×3", "HardSwish"]);
    let folded = map.folds.iter().map(|fold| (&*map.rows[fold.rows.start].name, fold.rows.len()));
    assert_eq!(Vec::from_iter(folded), [("block3/expand/conv/Conv", 4), ("block6/expand/conv/Conv", 4)]);

    let spared =
        Vec::from_iter(map.rows.iter().filter(|row| row.float_reason.is_some()).map(|row| &row.name));
    assert_eq!(spared, ["block3/project/conv/Conv"]);
    let layers = map.rows.iter().flat_map(|row| &row.layer);
    assert_eq!(layers.map(|layer| layer.bytes).sum::<usize>(), report.run.weight_bytes);
    let shares: f64 = (0..map.rows.len()).filter_map(|row| map.noise_share(row)).sum();
    assert!((shares - 1.0).abs() < 1e-9, "{shares}");
}

#[test]
fn blocks_that_share_a_mask_fold_into_one_line_and_no_row_is_lost() {
    let mut report = report("--plain --map");
    let nodes = report.analyses.map.as_mut().unwrap();
    let (mask, input) = (0, nodes[0].clone());
    let node = |operator: &str, inputs| MapNode { operator: operator.into(), inputs, ..input.clone() };
    *nodes = vec![input.clone(), input.clone()];
    for _ in 0..250 {
        let x = nodes.len() - 1;
        nodes.extend([
            node("MatMul", vec![x, x]),
            node("Add", vec![x + 1, mask]),
            node("Softmax", vec![x + 2]),
            node("Add", vec![x, x + 3]),
        ]);
    }
    let map = Map::of(&report).unwrap();
    let [fold] = &map.folds[..] else { panic!("{:?}", map.folds) };
    assert_eq!((fold.period, fold.blocks(), map.lines(|_| false).len()), (3, 249, 6));
    let rows = map.lines(|_| true).into_iter().filter(|line| matches!(line, Line::Row(_)));
    assert!(rows.eq((0..752).map(Line::Row)));
}

#[test]
fn a_map_that_points_forward_is_refused() {
    let mut report = report("--plain --map");
    report.analyses.map.as_mut().unwrap()[1].inputs = vec![1];
    let error = Document::from_json(&Document::new(Report::Quantize(report.into())).to_json()).unwrap_err();
    assert!(error.to_string().contains("map[1].inputs[0]"), "{error}");
}

#[test]
fn a_report_in_html_has_the_score_and_keeps_names_as_text() {
    let (scratch, name) = (Scratch::new(), "<b>\"&.onnx");
    let mut model = fs::read(repository("www/models/upscaler-fashion.onnx")).unwrap();
    // A name of the same length keeps the file sound.
    while let Some(at) = model.windows(5).position(|it| it == b"conv2") {
        model[at..at + 5].copy_from_slice(b"<i>\"&");
    }
    scratch.write(name, model);
    let line =
        format!("quantize {name} --data fashion-mnist --mean 0.5 --map --histograms --report r.HTML {SMALL}");
    for _ in 0..2 {
        let document = scratch.json(&line);
        let html = String::from_utf8(scratch.read("r.HTML")).unwrap();
        assert!(html.contains(&format!("<td>{:.1} dB</td>", number(&document["outputs"][0]["snr_db"]))));
        assert!(
            html.contains("&lt;b&gt;&quot;&amp;.onnx") && html.contains("<bdi>&lt;i&gt;&quot;&amp;</bdi>")
        );
        assert!(!html.contains("<b>") && !html.contains("<i>\"") && !html.contains("<script"));
    }
}

#[test]
fn a_report_in_html_costs_no_file_and_is_only_of_a_quantized_model() {
    let scratch = Scratch::new();
    scratch.write("index.html", "<!doctype html><p>mine");
    assert!(scratch.refusal("quantize --report index.html").contains("--overwrite"));
    assert!(scratch.refusal("clip sample:relu --report clip.html").contains("ends in .json"));
    assert_eq!((scratch.read("index.html").len(), scratch.path("clip.html").exists()), (22, false));
}
