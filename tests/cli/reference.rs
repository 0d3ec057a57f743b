//! Against the NumPy reference and its table of accuracies.

use std::{fs, path::Path};

use clipscope_engine::{DataOptions, Device, Unwatched, Workbench};
use clipscope_experiment::{DeviceChoice, QuantizeRequest};
use clipscope_formats::read_model;
use clipscope_testkit::{
    assert_close,
    files::{npy, repository},
    needs,
    tensors::{gaussian, hard_cases, heavy_tailed},
};
use pollster::block_on;

use crate::*;

const REFERENCE: &str = "reference/reference.py";

fn check_table(model: &str, data: &Path) {
    let (Some(fixtures), Some(_)) = (needs::fixtures(), needs::fixture_script(REFERENCE)) else { return };
    let (scratch, weights) = (Scratch::new(), repository(&format!("www/models/{model}.safetensors")));
    let mut shaders = Shaders::open(&weights, data);
    let table = fs::read_to_string(fixtures.join("reference/lenet-accuracy.csv")).unwrap();
    let rows: Vec<&str> = table.lines().filter(|line| line.starts_with(model)).collect();
    assert!(!rows.is_empty());
    for row in rows {
        let [_, bits, edge_bits, granularity, method, float, accuracy] =
            row.split(',').collect::<Vec<_>>()[..]
        else {
            panic!("{row}")
        };
        let flags =
            format!("--bits {bits} --edge-bits {edge_bits} --granularity {granularity} --method {method}");
        // The reference's clips do not depend on how many images it scores.
        let mut reference = needs::fixture_script(REFERENCE).unwrap();
        reference
            .arg("quantize")
            .arg(&weights)
            .args(flags.split(' '))
            .args(["--limit", "1", "--data"])
            .arg(data);
        scratch.write("clips.json", stdout_of(&mut reference));

        let tolerance = [("8", 0.003), ("4", 0.006)].iter().find(|it| it.0 == bits).map(|it| it.1);
        let check = |[own, given]: &[Value; 2]| {
            let off = |report: &Value, key: &str, expected: &str| {
                (number(&report[key]) - expected.parse::<f64>().unwrap()).abs()
            };
            let (own_off, given_off) = (off(own, "accuracy", accuracy), off(given, "accuracy", accuracy));
            println!(
                "{row} on {}: off by {own_off:.4}, and by {given_off:.4} with the reference's clips",
                own["device"]["kind"]
            );
            assert!(own["samples"] == 10_000 && off(own, "float_accuracy", float) <= 0.0003);
            assert!(own_off <= tolerance.unwrap_or(0.02) && given_off <= 0.001);
            // Neighbouring hundredths can tie, and the sweep's activations come from a histogram.
            if method != "sweep" {
                compare_clips(own, given);
            }
        };
        let on_cpu = ["", "--clips clips.json"].map(|clips| {
            json_of(
                scratch
                    .command(&format!("quantize {model} --plain {flags} --device cpu {clips} --data"))
                    .arg(data),
            )
        });
        check(&on_cpu);
        if let (Some(shaders), Some(_)) = (&mut shaders, tolerance) {
            let on_gpu = on_cpu.each_ref().map(|report| shaders.repeat(report));
            check(&on_gpu);
            assert_eq!(on_gpu[1]["sums_digest"].as_str().unwrap(), on_cpu[1]["sums_digest"]);
        }
    }
}

/// The command line's job, kept open: a software adapter then runs the float model once, not for each row.
struct Shaders(Workbench, Device);

impl Shaders {
    fn open(weights: &Path, data: &Path) -> Option<Self> {
        let device = block_on(Device::open(DeviceChoice::Gpu)).ok().or_else(needs::skip_without_gpu)?;
        let model = read_model(&clipscope_store::read(weights).unwrap(), None).unwrap().runnable().unwrap();
        let mut options = DataOptions::default();
        options.normalization = Some(Default::default());
        let data = clipscope_store::open_dataset(data).unwrap().into();
        Some(Self(Workbench::open(&model, data, options).unwrap(), device))
    }

    fn repeat(&mut self, report: &Value) -> Value {
        let mut request = QuantizeRequest::default();
        request.settings = serde_json::from_value(report["settings"].clone()).unwrap();
        serde_json::to_value(block_on(self.0.quantize(&mut self.1, &request, &mut Unwatched)).unwrap())
            .unwrap()
    }
}

fn compare_clips(found: &Value, expected: &Value) {
    for (found, expected) in list(&found["layers"]).iter().zip(list(&expected["layers"])) {
        assert_close(number(&found["input_clip"]), number(&expected["input_clip"]), 2e-3, &found["name"]);
        assert_all_close(&found["weight_clips"], &expected["weight_clips"], &found["name"].to_string());
    }
}

fn assert_all_close(found: &Value, expected: &Value, case: &str) {
    assert_eq!(list(found).len(), list(expected).len(), "{case}");
    for (found, expected) in list(found).iter().zip(list(expected)) {
        assert_close(number(found), number(expected), 1e-4, case);
    }
}

#[test]
fn fashion_mnist_meets_the_table() {
    check_table("lenet-fashion", &repository("www/data/fashion-mnist"));
}

#[test]
fn cifar_10_meets_the_table() {
    let Some(data) = unpacked("cifar-10-batches-bin") else { return };
    check_table("lenet-cifar10", &data);
}

fn check_clip(scratch: &Scratch, devices: &[&str], case: &str, flags: &str) {
    let mut reference = needs::fixture_script(REFERENCE).unwrap();
    let expected =
        json_of(reference.current_dir(scratch.0.path()).args(["clip", "x.npy"]).args(flags.split(' ')));
    for device in devices {
        let (found, case) = (
            scratch.json(&format!("clip x.npy {flags} --device {device}")),
            format!("{case} {flags} on {device}"),
        );
        assert_all_close(&found["clips"], &expected["clips"], &case);
        // Values that sit on the grid leave only the last bits of f32 as error.
        let floor = 1e-12 * number(&found["tensors"][0]["max"]).powi(2);
        assert_close(number(&found["mse"]).max(floor), number(&expected["mse"]).max(floor), 1e-3, case);
    }
}

#[test]
fn octav_meets_the_reference_on_hard_tensors() {
    let Some(_) = needs::fixture_script(REFERENCE) else { return };
    let (scratch, devices) = (Scratch::new(), devices());
    for (name, values) in hard_cases(100_000).into_iter().chain([("40 million", gaussian(40_000_000, 11))]) {
        scratch.write("x.npy", npy(&[values.len() as u64], &values));
        for bits in ["--bits 4", "--bits 8"] {
            check_clip(&scratch, &devices, name, bits);
        }
    }
}

#[test]
fn every_method_grid_and_granularity_meets_the_reference() {
    let Some(_) = needs::fixture_script(REFERENCE) else { return };
    let (scratch, devices) = (Scratch::new(), devices());
    scratch.write("x.npy", npy(&[6, 20, 25], &heavy_tailed(3000, 12)));
    for method in ["max", "octav", "sweep", "percentile:99", "sigma:2.5"] {
        for flags in
            ["--bits 3", "--bits 2 --grid paper --granularity channel", "--bits 5 --unsigned --grid paper"]
        {
            check_clip(&scratch, &devices, "heavy-tailed", &format!("--method {method} {flags}"));
        }
    }
}
