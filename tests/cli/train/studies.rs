//! Study files.

use clipscope_testkit::files::repository;

use super::{resuming::*, *};

const STUDY: &str = r#"
name = "Bands"
data = "d"
epochs = 2
batch = 8
mean = [0.4]
seed = [0, 1]

[[runs]]
bits = ["float", 4]
method = ["max", "octav"]

[[runs]]
lr = 1e6
seed = 5
"#;

#[cfg(unix)]
#[test]
fn a_study_runs_its_grid_and_continues_where_it_stopped() {
    let scratch = Scratch::new();
    scratch.bands("work/d", 16, 160, 16).write("work/s.toml", STUDY);
    let names = scratch.text("study work/s.toml --list");
    let names: Vec<&str> = names.lines().collect();
    assert_eq!(names.len(), 7, "{names:?}");

    let line = "study work/s.toml --out out --device cpu";
    interrupt(start_until(
        &scratch,
        &format!("{line} --checkpoint-every 0"),
        &format!("out/{}", names[1]),
        1.0,
    ));
    let first = scratch.experiment("out");
    assert_eq!((&first["planned_runs"], &first["runs"][0]["status"]), (&7.into(), &"finished".into()));
    assert_eq!(list(&first["runs"]).last().unwrap()["status"], "interrupted");

    let study = scratch.json(line);
    assert_eq!((&study, &study["runs"][0]), (&scratch.experiment("out"), &first["runs"][0]));
    let statuses: Vec<_> = list(&study["runs"]).iter().map(|run| run["status"].as_str().unwrap()).collect();
    assert_eq!(statuses, [["finished"; 6].as_slice(), &["diverged"]].concat());
    let mut alone = scratch
        .json("train --data work/d --data-name d --epochs 2 --batch 8 --mean 0.4 --bits 4 --method max --device cpu");
    alone.as_object_mut().unwrap().retain(|key, _| !["format", "version", "kind"].contains(&key.as_str()));
    assert_eq!(without_times(alone), without_times(study["runs"][1].clone()));

    // A study that grows repeats nothing.
    scratch.write("work/s.toml", STUDY.replace("seed = [0, 1]", "seed = [0, 1, 2]"));
    let table = scratch.text(line);
    assert!(
        table.contains("10 of 10 runs") && table.contains("1 (1 diverged)") && table.contains(" ± "),
        "{table}"
    );
    assert_eq!(list(&scratch.experiment("out")["runs"])[..6], list(&study["runs"])[..6]);
    scratch.write("work/s.toml", STUDY.replace("Bands", "Another"));
    assert!(scratch.refusal(line).contains("does not hold the study \"Another\""));
}

#[test]
fn runs_are_told_apart_by_their_settings_and_not_by_their_spelling() {
    let scratch = Scratch::new();
    let names = |text: &str| scratch.write("s.toml", text).text("study s.toml --list");
    assert_eq!(
        names("bits = 4"),
        names("bits = 4\nseed = 0\nlr = 0.03\nestimator = ['mph', 'MPH']\nrecipe = 'quick'")
    );
    assert_ne!(names("bits = 4"), names("bits = 4\nlr = 0.031"));
    assert_ne!(
        names("recipe = 'imagenet'\ninit = 'r.pth'"),
        names("recipe = 'imagenet'\ninit = 'r.pth'\nepochs = 150")
    );

    scratch.bands("st/d", 16, 8, 4);
    for (out, seed) in [("a", 1), ("b", 2)] {
        scratch.json(&format!("train --data st/d --epochs 1 --seed {seed} --out st/{out}"));
    }
    scratch.write("st/s.toml", "data = 'd'\nmean = 0.5\ninit = ['a', 'b', 'gone.pth']");
    assert!(
        scratch.refusal("study st/s.toml --out out").contains("gone.pth") && !scratch.path("out").exists()
    );
    scratch.write("st/s.toml", "data = 'd'\nmean = 0.5\ninit = ['a', 'b']");
    let table = scratch.text("study st/s.toml --out out");
    assert!(table.contains("init st/a/") && table.contains("init st/b/") && !table.contains('±'), "{table}");
    let study = scratch.experiment("out");
    assert_eq!(
        json_of(scratch.command("study s.toml --out ../out --data d/").current_dir(scratch.path("st"))),
        study
    );
}

#[test]
fn a_study_file_reads_as_people_write_it() {
    let scratch = Scratch::new();
    let plain = "weight-decay = 0.001\nseed = [1, 2]\nbits = 4\nstatic = true\n";
    let expected = scratch.write("s.toml", plain).text("study s.toml --list");
    let utf16: Vec<u8> = format!("\u{feff}{plain}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let loose = "\u{feff}version = '1'\r\nWeight_Decay = 1e-3 # as usual\r\nseeds = ['1', 2,]\r\n--bits = \" 4\"\r\nstatic = \"True\"";
    for bytes in [utf16, loose.into()] {
        assert_eq!(scratch.write("s.toml", bytes).text("study s.toml --list"), expected);
    }
    for (text, expected) in [
        ("", "it is empty"),
        ("bits = 4\nmethod = octav", "line 2 is not TOML"),
        ("epoch = 3", "there is no key \"epoch\""),
        ("bits = [4, 9]", "expected a width from 2 to 8 bits"),
        ("bits = []", "bits is an empty list"),
        ("bits = 4\nmethod = 'sweep'", "Fix them so (--static)"),
        ("[grid]\nbits = 4", "there is no table [grid]"),
        ("seed = 1\nseeds = [2]", "gives seed twice"),
        ("version = 2", "newer than this program"),
    ] {
        let message = scratch.write("s.toml", text).refusal("study s.toml");
        assert!(message.starts_with("error: s.toml: ") && message.contains(expected), "{message}");
        assert!(!scratch.path("runs").exists());
    }
}

#[test]
fn the_shipped_studies_have_a_run_for_each_figure_of_their_tables() {
    let tables = [("table1", 6), ("table2", 42), ("table3", 42), ("table4", 12), ("quick", 10)];
    let runs = |name: &str| {
        stdout_of(Scratch::new().command("study --list").arg(repository(&format!("studies/{name}.toml"))))
            .lines()
            .count()
    };
    for (name, expected) in tables {
        assert_eq!(runs(name), expected, "{name}");
    }
    for name in ["lenet", "resnet8", "resnet20-retraining"] {
        let bundled: Value =
            serde_json::from_slice(&fs::read(repository(&format!("www/experiments/{name}.json"))).unwrap())
                .unwrap();
        assert_eq!(list(&bundled["runs"]).len(), runs(name), "{name}");
    }
}
