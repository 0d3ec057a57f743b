//! Each analysis against the plain runs that it stands for.

use clipscope_testkit::assert_close;
use serde_json::json;

use crate::*;

fn run(flags: &str) -> Value {
    Scratch::new().json(&format!("quantize --plain --limit 600 --calibration 200 --device cpu {flags}"))
}

const LAYERS: [&str; 5] = ["conv1", "conv2", "fc1", "fc2", "fc3"];

#[test]
fn the_ladder_ends_at_the_integer_model_and_each_rung_ignores_the_other_width() {
    let report = run("--bits 2 --baseline max --ladder");
    let ladder = list(&report["ladder"]);
    assert_eq!(
        ladder.iter().map(|rung| &rung["arithmetic"]).collect::<Vec<_>>(),
        ["weights", "activations", "simulated", "integer"]
    );
    assert_eq!(
        (&ladder[3]["accuracy"], &ladder[3]["gain"]),
        (&report["accuracy"], &report["baseline"]["gain"])
    );
    assert_eq!(ladder[3]["baseline"]["accuracy"], run("--bits 2 --method max")["accuracy"]);
    for (rung, flags) in ["--weight-bits 2", "--activation-bits 2"].into_iter().enumerate() {
        let other = run(&format!("{flags} --ladder"));
        assert_eq!(ladder[rung]["against_float"], other["ladder"][rung]["against_float"]);
        assert_ne!(ladder[1 - rung]["against_float"], other["ladder"][1 - rung]["against_float"]);
    }
}

#[test]
fn the_sweep_holds_the_runs_of_each_width_and_method() {
    let report = run("--bits-sweep --method percentile:99");
    let points = list(&report["bits_sweep"]);
    assert_eq!(points.len(), 42);
    assert!(points.iter().any(|point| point["method"] == "percentile:99"));
    for point in points.iter().step_by(8) {
        let alone = run(&format!(
            "--bits {} --method {} --baseline max",
            point["bits"],
            point["method"].as_str().unwrap()
        ));
        assert_eq!(
            (&point["accuracy"], &point["weight_bytes"]),
            (&alone["accuracy"], &alone["weight_bytes"])
        );
        assert_eq!(point["against_max"], alone["baseline"]["gain"]);
    }
}

#[test]
fn sensitivity_and_own_noise_are_those_of_runs_with_layers_in_float() {
    let report = run("--bits 2 --sensitivity --snr");
    for (nth, name) in LAYERS.into_iter().enumerate() {
        let others: String = LAYERS
            .iter()
            .filter(|&&other| other != name)
            .map(|other| format!(" --layer {other}:float"))
            .collect();
        let only = run(&format!("--bits 2 --snr{others}"));
        assert_eq!(report["sensitivity"][nth]["only"]["against_float"], only["against_float"]);
        assert_eq!(report["snr"]["layers"][nth]["own_db"], only["snr"]["layers"][nth]["accumulated_db"]);
        assert_eq!(
            report["sensitivity"][nth]["spared"]["accuracy"],
            run(&format!("--bits 2 --layer {name}:float"))["accuracy"]
        );
    }
}

#[test]
fn the_benchmark_finds_a_gaussians_clips_and_runs_both_models() {
    let report = run("--bits 4 --grid paper --benchmark");
    let laps = list(&report["benchmark"]["laps"]);
    let works: Vec<_> = laps.iter().map(|lap| &lap["work"]).collect();
    assert_eq!(json!(works), json!(["max", "octav", "float-model", "integer-model"]));
    // Where s·P(|x| ≤ s) / 768 equals a standard normal's expected excess over s.
    assert_close(number(&laps[1]["clip"]), 2.5621, 2e-3, "OCTAV");
    assert!(number(&laps[0]["clip"]) > 5.0);
}

#[test]
fn a_bit_is_worth_about_six_decibels() {
    let own =
        |bits: u8| number(&run(&format!("--bits {bits} --method max --snr"))["snr"]["layers"][2]["own_db"]);
    assert_close(own(8) - own(5), 18.06, 0.1, "three bits");
}

#[test]
fn a_fit_keeps_its_budget_ignores_the_scored_images_and_can_be_run() {
    let fit = &run("--bits 4 --fit-size 18.5kB")["fit_size"];
    let (fitted, widths) = (&fit["fitted"], list(&fit["fitted"]["weight_bits"]));
    let bits: f64 = widths
        .iter()
        .zip([150, 2400, 30_720, 10_080, 840])
        .map(|(bits, weights)| number(bits) * f64::from(weights))
        .sum();
    assert!(bits / 8.0 == number(&fitted["weight_bytes"]) && bits / 8.0 <= 18_500.0);
    assert!(list(&fit["uniform"]).iter().all(|uniform| uniform["weight_bits"] != fitted["weight_bits"]));

    let on_one_image = Scratch::new()
        .json("quantize --plain --limit 1 --calibration 200 --device cpu --bits 4 --fit-size 18.5kB");
    assert_eq!(on_one_image["fit_size"]["fitted"]["weight_bits"], fitted["weight_bits"]);
    let layers: String =
        LAYERS.iter().zip(widths).map(|(name, bits)| format!(" --layer {name}:weight-bits={bits}")).collect();
    assert_eq!(run(&format!("--bits 4{layers}"))["accuracy"], fitted["accuracy"]);

    let too_small = &run("--fit-size 1bit")["fit_size"];
    assert_eq!((&too_small["fitted"], &too_small["least_bytes"]), (&Value::Null, &json!(11_790)));
}

#[test]
fn changed_answers_and_the_confusion_matrix_add_up_to_the_scores() {
    let report = run("--bits 2 --answers");
    let (changed, cells) = (list(&report["answers"]["changed"]), list(&report["answers"]["confusion"]));
    let share = |kind: &str| changed.iter().filter(|it| it["change"] == kind).count() as f64 / 600.0;
    assert_close(1.0 - changed.len() as f64 / 600.0, number(&report["agreement"]), 1e-12, "agreement");
    assert_close(
        share("fixed") - share("broken"),
        number(&report["against_float"]["estimate"]),
        1e-12,
        "change",
    );
    for (key, accuracy) in [("count", "accuracy"), ("float_count", "float_accuracy")] {
        let right: f64 =
            cells.iter().filter(|cell| cell["label"] == cell["answer"]).map(|cell| number(&cell[key])).sum();
        assert_eq!(right / 600.0, number(&report[accuracy]));
        assert_eq!(cells.iter().map(|cell| number(&cell[key])).sum::<f64>(), 600.0);
    }
    let trace = &run(&format!("--bits 2 --trace {}", changed[0]["image"]))["trace"];
    assert_eq!((&trace["float"], &trace["quantized"]), (&changed[0]["float"], &changed[0]["quantized"]));
}

#[test]
fn a_trace_is_the_arithmetic_that_the_device_did() {
    for device in devices() {
        let report = Scratch::new().json(&format!(
            "quantize --plain --bits 4 --limit 1 --calibration 100 --trace 7 --device {device}"
        ));
        let layers = list(&report["trace"]["layers"]);
        assert_eq!(
            layers.iter().map(|layer| layer["rescale"].is_object()).collect::<Vec<_>>(),
            [true, true, true, true, false]
        );
        for layer in layers {
            let products: f64 = list(&layer["input_codes"])
                .iter()
                .zip(list(&layer["weight_codes"]))
                .map(|(x, w)| number(x) * number(w))
                .sum();
            assert_eq!(
                [products, products + number(&layer["bias"])],
                [number(&layer["products"]), number(&layer["sum"])]
            );
            assert_close(number(&layer["value"]), number(&layer["float_value"]), 0.3, &layer["name"]);
            if let rescale @ Value::Object(_) = &layer["rescale"] {
                let scaled =
                    number(&layer["sum"]) * number(&rescale["multiplier"]) / number(&rescale["shift"]).exp2();
                assert_eq!(
                    scaled.round_ties_even().min(number(&rescale["highest"])),
                    number(&rescale["code"])
                );
            }
        }
    }
}

#[test]
fn an_inspection_agrees_with_the_layer_that_it_inspects() {
    let report = run("--bits 3 --inspect conv2:5 --layer conv2:weight-clip.5=0.1");
    let (inspection, layer) = (&report["inspection"], &report["layers"][1]);
    assert_eq!([&inspection["clip"], &layer["weight_clips"][5]], [0.1, 0.1]);
    assert_eq!(
        inspection["explanation"]["choices"][1]["clip"],
        run("--bits 3")["layers"][1]["weight_clips"][5]
    );
    let point = list(&inspection["explanation"]["curve"]).iter().find(|point| point["clip"] == 0.1).unwrap();
    let errors = list(&inspection["channel_mse"][0]);
    assert_close(
        number(&point["measured_rounding"]) + number(&point["measured_clipping"]),
        number(&errors[5]),
        1e-3,
        "channel 5",
    );
    assert_close(
        errors.iter().map(number).sum::<f64>() / 16.0,
        number(&layer["weight_mse"]),
        1e-9,
        "the mean",
    );

    let next = run("--bits 3 --inspect fc2");
    let (shown, used) = (&next["inspection"]["outputs"][1], &next["layers"][4]);
    assert_eq!((&shown["grid"], &shown["clip"]), (&used["input_grid"], &used["input_clip"]));

    let [before, after] = [0, 1].map(|nth| &inspection["outputs"][nth]["distribution"]);
    let positive: f64 = list(&before["counts"])[64..].iter().map(number).sum();
    assert_eq!(positive, list(&after["counts"]).iter().map(number).sum::<f64>());
    assert_eq!(positive + number(&after["zeros"]), f64::from(200 * 16 * 8 * 8));
}

#[test]
fn far_outliers_give_two_minima_and_the_sweep_takes_the_far_one() {
    let explanation =
        &Scratch::new().json("clip sample:outliers --bits 4 --explain")["tensors"][0]["explanation"];
    let (octav, sweep) =
        (number(&explanation["choices"][1]["clip"]), number(&explanation["choices"][2]["clip"]));
    assert!(octav < 10.0 && sweep > 300.0);
    let error_near = |clip: f64| {
        let point = list(&explanation["curve"]).iter().find(|point| number(&point["clip"]) >= clip).unwrap();
        number(&point["measured_rounding"]) + number(&point["measured_clipping"])
    };
    assert!(
        error_near(0.0) > error_near(octav)
            && error_near(octav) < error_near(25.0)
            && error_near(25.0) > error_near(sweep)
    );
}
