//! `clipscope scale` and `clipscope allreduce`. No time is held against a limit, only against the other figures.

use clipscope_testkit::{assert_close, files::repository};

use super::*;

const RESNET18: &str = "--samples 50000 --gradient-bytes 44695848";

fn row(report: &Value, workers: usize, batch: usize) -> &Value {
    list(&report["rows"])
        .iter()
        .find(|row| row["workers"] == workers && row["batch_per_worker"] == batch)
        .unwrap()
}

#[test]
fn the_reported_tables_give_their_known_figures_and_are_bundled_as_imported() {
    let (Some(fixtures), scratch) = (needs::fixtures(), Scratch::new()) else { return };
    let import = |name: &str| {
        json_of(
            scratch
                .command(&format!("scale {RESNET18} --import"))
                .arg(fixtures.join(format!("tables/{name}.csv"))),
        )
    };
    for (name, workers, batch, figures) in [
        (
            "a40-epoch",
            2,
            32,
            &[
                ("speedup", "1.46"),
                ("communication_seconds", "4.389"),
                ("steps", "782"),
                ("bus_gb_per_second", "7.96"),
            ][..],
        ),
        (
            "a40-epoch",
            4,
            128,
            &[
                ("speedup", "3.65"),
                ("communication_seconds", "0.445"),
                ("steps", "98"),
                ("bus_gb_per_second", "14.76"),
            ],
        ),
        ("v100-epoch", 2, 32, &[("speedup", "0.74")]),
        (
            "v100-epoch-without-loading",
            2,
            32,
            &[("communication_seconds", "20.90"), ("steps", "782"), ("bus_gb_per_second", "1.67")],
        ),
    ] {
        let report = import(name);
        for (key, expected) in figures {
            let digits = expected.split_once('.').map_or(0, |split| split.1.len());
            assert_eq!(
                &format!("{:.digits$}", number(&row(&report, workers, batch)[key])),
                expected,
                "{name}: {key}"
            );
        }
    }
    for name in ["a40-epoch", "a40-epoch-without-loading", "v100-epoch", "v100-epoch-without-loading"] {
        let bundled: Value =
            serde_json::from_slice(&fs::read(repository(&format!("www/experiments/{name}.json"))).unwrap())
                .unwrap();
        assert_eq!((&bundled["rows"], &bundled["workload"]), (&import(name)["rows"], &Value::Null));
    }
}

#[test]
fn an_import_shows_no_figure_that_its_table_cannot_give() {
    let scratch = Scratch::new();
    scratch
        .write("t.csv", "Times\nGPUs;Batch;Seconds\n1;10;8\n2;10;5,0\n4;10;1,5\n1;20;OOM\n2;20;4\n2;5;6\n");
    let report = scratch.json("scale --import t.csv --samples 101 --gradient-bytes 1GB");
    let figures = |workers, batch| {
        ["steps", "speedup", "strong_speedup", "communication_seconds", "bus_gb_per_second"]
            .map(|key| row(&report, workers, batch)[key].as_f64())
    };
    assert_eq!(figures(2, 10), [Some(6.0), Some(1.6), None, Some(1.0), Some(6.0)]);
    assert_eq!(figures(4, 10), [Some(3.0), Some(8.0 / 1.5), None, Some(-0.5), None]);
    assert_eq!(figures(2, 5), [Some(11.0), None, Some(8.0 / 6.0), Some(2.0), Some(5.5)]);
    assert_eq!(row(&report, 1, 20)["out_of_memory"], true);
    let text = scratch.text("scale --import t.csv");
    assert!(
        [
            "reported by others",
            "−500 ms",
            "(--samples --gradient-bytes)",
            "in 2 × 20, so there is no speedup"
        ]
        .iter()
        .all(|words| text.contains(words)),
        "{text}"
    );
    assert!(scratch.refusal("scale --import t.csv --report t.csv").contains("would replace"));
    assert!(
        scratch
            .write("t.csv", "a,b\n1,2")
            .refusal("scale --import t.csv")
            .contains("t.csv: it has no column for")
    );
}

#[test]
fn measured_rows_follow_the_formulas_and_memory_ends_the_batches() {
    let scratch = Scratch::new();
    scratch.bands("d", 16, 1100, 4);
    let report = scratch.json("scale --model resnet8 --data d --workers 2 --strong --steps 5 --memory 100MB --device cpu --report r.json");
    assert_eq!(report, serde_json::from_slice::<Value>(&scratch.read("r.json")).unwrap());
    assert_eq!([&report["gradient_bytes"], &report["buffer_bytes"]], [4 * 74_612, 8 * 240]);
    let cells: Vec<_> = list(&report["rows"])
        .iter()
        .filter(|row| row["out_of_memory"] == true)
        .map(|row| [&row["workers"], &row["batch_per_worker"]])
        .collect();
    assert_eq!(cells, [[2, 256], [1, 512], [2, 512]], "{}", report["notes"]);

    let (two, seconds) =
        (row(&report, 2, 16), |workers, batch| number(&row(&report, workers, batch)["epoch_seconds"]));
    let part = |name: &str| number(&two["measured"][format!("{name}_seconds")]);
    let communication = part("hidden_communication") + part("exposed_communication");
    let bus = 35.0 * number(&report["gradient_bytes"]) / 1e9 / communication;
    let peak = list(&report["sweeps"][0]["rows"])
        .iter()
        .map(|row| number(&row["in_place"]["bus_gb_per_second"]))
        .fold(0.0, f64::max);
    for (key, expected) in [
        ("steps", 35.0),
        ("speedup", seconds(1, 16) / seconds(2, 16)),
        ("strong_efficiency", seconds(1, 32) / seconds(2, 16) / 2.0),
        ("communication_seconds", communication),
        ("communication_by_subtraction_seconds", seconds(2, 16) - seconds(1, 16) / 2.0),
        ("bus_gb_per_second", bus),
        ("share_of_peak", bus / peak),
    ] {
        assert_close(number(&two[key]), expected, 1e-9, key);
    }
    assert!(part("compute") > 0.0 && part("loading") > 0.0);
    assert_eq!([two, row(&report, 2, 128)].map(|row| &row["measured"]["extrapolated"]), [true, false]);
}

#[test]
fn a_sweep_has_the_columns_of_nccl_tests_and_a_size_that_it_did_not_fit() {
    let scratch = Scratch::new();
    let report = scratch.json("allreduce --workers 4 --sizes 5,1K,16K --predict 1K");
    let sweep = &report["sweeps"][0];
    assert_eq!(list(&sweep["rows"]).iter().map(|row| &row["bytes"]).collect::<Vec<_>>(), [8, 16_384]);
    let timing = &sweep["rows"][1]["out_of_place"];
    assert_close(
        number(&timing["bus_gb_per_second"]),
        1.5 * 16_384e-9 / number(&timing["seconds"]),
        1e-9,
        "busbw",
    );
    let modelled = 6.0 * number(&sweep["fit"]["latency_seconds"])
        + 1.5 * 1024e-9 / number(&sweep["fit"]["gb_per_second"]);
    assert_close(number(&sweep["predictions"][0]["predicted_seconds"]), modelled, 1e-9, "the prediction");
    let text = scratch.text("allreduce --sizes 64");
    assert!(
        ["redop", "algbw", "busbw", "#wrong", "in place"].iter().all(|column| text.contains(column)),
        "{text}"
    );
    assert!(scratch.refusal("allreduce --sizes 90000G").contains("Give smaller ones (--sizes)"));
}

#[test]
fn codes_cut_the_bytes_that_a_worker_sends() {
    let scratch = Scratch::new();
    scratch.bands("d", 16, 12, 4);
    let report =
        scratch.json("scale --model resnet8 --data d --workers 3 --batch 2 --gradient-bits 4 --device cpu");
    let sent = number(&report["rows"][1]["sent_bytes"]) / number(&report["gradient_bytes"]);
    assert!(
        (1.0..1.01).contains(&(sent / (4.0 / 3.0 / 8.0))) && report["rows"][0]["sent_bytes"] == 0,
        "{sent}"
    );

    let text = scratch
        .text("allreduce --workers 3 --sizes 4,1M --gradient-bits 2 --gradient-method max --report a.json");
    let sweep = &serde_json::from_slice::<Value>(&scratch.read("a.json")).unwrap()["sweeps"][0];
    assert!(text.contains("int2") && sweep["gradients"]["method"] == "max", "{text}");
    assert!(list(&sweep["rows"]).iter().all(|row| row["in_place"]["wrong"] == 0));
}

#[test]
fn tables_are_saved_as_csv_and_replace_only_their_own_kind() {
    let scratch = Scratch::new();
    scratch.bands("d", 16, 8, 4).write("s.toml", "data = 'd'\ndata-name = '=1+1'\nepochs = 1\nworkers = 2\ngradient-bits = ['float', 4]\ngradient-method = ['octav', 'max']");
    let column = |file: &str, name: &str| {
        let text = String::from_utf8(scratch.read(file)).unwrap();
        let mut rows =
            text.lines().map(|line| Vec::from_iter(line.replace(", ", " ").split(',').map(str::to_owned)));
        let nth = rows.next().unwrap().iter().position(|it| it == name).unwrap();
        Vec::from_iter(rows.map(|row| row[nth].clone()))
    };
    let figures = |file: &str, name: &str| {
        Vec::from_iter(column(file, name).iter().map(|cell| cell.parse::<f64>().unwrap() as f32))
    };
    let of = |rows: &Value, figure: fn(&Value) -> &Value| {
        Vec::from_iter(list(rows).iter().map(|row| number(figure(row)) as f32))
    };
    for _ in 0..2 {
        let scale = scratch.json("scale --data d --workers 2 --batch 2 --device cpu --csv scale.csv");
        assert_eq!(figures("scale.csv", "epoch_seconds"), of(&scale["rows"], |row| &row["epoch_seconds"]));
        assert_eq!(
            figures("scale.csv", "speedup"),
            of(&scratch.json("scale --import scale.csv")["rows"], |row| &row["speedup"])
        );
        let sweep = scratch.json("allreduce --sizes 4,8 --csv link.csv");
        assert_eq!(
            figures("link.csv", "in_place_seconds"),
            of(&sweep["sweeps"][0]["rows"], |row| &row["in_place"]["seconds"])
        );
        let study = scratch.json("study s.toml --device cpu --csv study.csv");
        assert_eq!(
            figures("study.csv", "test_loss"),
            of(&study["runs"], |run| &run["epochs"][0]["test_loss"])
        );
    }
    assert_eq!(column("study.csv", "gradient_method"), ["", "octav", "max"]);
    assert_eq!(column("study.csv", "data"), ["'=1+1"; 3]);
    scratch.write("times.csv", "workers,batch_per_worker,epoch_seconds\n1,2,3\n");
    for line in [
        "allreduce --csv scale.csv",
        "scale --data d --csv times.csv",
        "study s.toml --csv s.toml",
        "study s.toml --csv runs/s/experiment.json --overwrite",
    ] {
        assert!(scratch.refusal(line).contains("Give --csv another name"), "{line}");
    }
}
