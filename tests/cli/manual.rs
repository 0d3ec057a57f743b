//! The README and `docs/`: their commands run, their flags exist, and their links lead somewhere.

use std::collections::BTreeSet;

use clipscope_testkit::{files::repository, tensors::gaussian};

use crate::*;

/// What a command is given, unless the manual gives it, so that it ends in seconds.
const SMALL: [(&str, &[&str]); 6] = [
    ("quantize", &["--limit 20", "--calibration 10"]),
    ("train", &["--epochs 1", "--limit 16", "--test-limit 8"]),
    ("scale", &["--batch 2", "--limit 16", "--warmup-steps 0"]),
    ("allreduce", &["--sizes 1K,16K,64K"]),
    ("calibrate", &["--batches 1"]),
    ("study", &["--list"]),
];

/// These need the network or never end, so they are only parsed. `downloads.rs` and `serve.rs` run them.
const PARSED: [&str; 2] = ["data", "serve"];

struct Page {
    path: PathBuf,
    text: String,
}

fn pages() -> Vec<Page> {
    let docs = fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().path());
    let paths = docs.filter(|path| path.extension().is_some_and(|it| it == "md"));
    let read = |path| Page { text: fs::read_to_string(&path).unwrap(), path };
    paths.chain([repository("README.md")]).map(read).collect()
}

impl Page {
    fn blocks(&self, language: &str) -> impl Iterator<Item = &str> {
        let fenced = self.text.split("```").skip(1).step_by(2);
        fenced.filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
    }

    fn prose(&self) -> String {
        self.text.split("```").step_by(2).collect()
    }

    /// As GitHub makes them from the headings.
    fn anchors(&self) -> Vec<String> {
        let anchor = |heading: &str| {
            let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
            words.replace(|c: char| !c.is_alphanumeric() && c != '-', "")
        };
        self.prose().lines().filter(|line| line.starts_with('#')).map(anchor).collect()
    }
}

/// The arguments of a line that calls `clipscope`, without any comment or redirection.
fn at_small_size(line: &str) -> Option<String> {
    let (launcher, arguments) = line.split(['#', '>']).next()?.split_once("clipscope ")?;
    let command = arguments.split_whitespace().next()?;
    if launcher.starts_with("mpirun") || PARSED.contains(&command) {
        return Some(format!("{arguments} --help"));
    }
    let small = SMALL.iter().filter(|it| it.0 == command && !line.contains("--import")).flat_map(|it| it.1);
    let missing = small.filter(|flag| flags_in(flag).all(|name| flags_in(line).all(|given| given != name)));
    launcher.is_empty().then(|| missing.fold(arguments.to_owned(), |line, flag| format!("{line} {flag}")))
}

/// A small file in the place of each that the manual names.
fn with_stand_ins() -> Scratch {
    let (scratch, commit) = (Scratch::new(), "0".repeat(40));
    let on_hub = |model: &str| {
        scratch.write(&format!("cache/models/models--{model}/refs/main"), &commit);
        format!("cache/models/models--{model}/snapshots/{commit}")
    };
    for (from, to) in [
        // A file's contents decide what it is, and these must know their images.
        ("www/models/lenet-fashion.safetensors", "model.onnx"),
        ("www/models/lenet-fashion.safetensors", &(on_hub("timm--resnet18.a1_in1k") + "/model.safetensors")),
        ("tests/fixtures/tiny-bert/bert", &on_hub("google-bert--bert-base-uncased")),
        ("tests/fixtures/tiny-bert/distilbert", &on_hub("distilbert--distilbert-base-cased-distilled-squad")),
        ("tests/fixtures/tiny-bert/squad/train.json", "squad.json"),
        ("www/models/lenet-fashion.safetensors", "mine.pth"),
        ("www/models/lenet-fashion.safetensors", "model.safetensors"),
        ("www/data/fashion-mnist", "cache/data/mnist"),
        ("www/data/fashion-mnist", "cache/data/fashion-mnist-full"),
        ("studies", "studies"),
    ] {
        scratch.copy(&repository(from), to);
    }
    let noise = |seed| gaussian(3072, seed).into_iter().map(|value| (128.0 + 40.0 * value) as u8);
    let records: Vec<u8> = (0..40).flat_map(|nth| [nth as u8 % 10].into_iter().chain(noise(nth))).collect();
    for name in ["test_batch.bin", "data_batch_1.bin"] {
        scratch.write(&format!("cache/data/cifar10/{name}"), &records);
    }
    let images = clipscope_store::open_dataset(&scratch.path("cache/data/mnist")).unwrap().test;
    for (nth, class) in images.labels().unwrap()[..300].iter().enumerate() {
        let png = images.picture(nth).unwrap().into_png();
        scratch.write(&format!("images/c{class}/{nth}.png"), &png);
        scratch.write(&format!("val/n{class}/{nth}.png"), &png);
    }
    scratch
        .write("weights.npy", clipscope_testkit::files::npy(&[4, 8], &gaussian(32, 1)))
        .write("times.csv", "workers,batch_per_worker,epoch_seconds\n1,32,20\n2,32,12\n");
    scratch
}

#[test]
fn every_command_runs_at_a_small_size() {
    let mut commands = 0;
    for page in pages() {
        let scratch = with_stand_ins();
        for line in page.blocks("sh").flat_map(str::lines).filter_map(at_small_size) {
            stdout_of(scratch.command(&line).env("HF_HUB_OFFLINE", "1"));
            commands += 1;
        }
        for script in page.blocks("python") {
            let Some(mut python) = needs::python(scratch.write("script.py", script).path("script.py")) else {
                continue;
            };
            assert!(!stdout_of(python.current_dir(scratch.path(""))).is_empty());
        }
        for study in page.blocks("toml") {
            assert!(scratch.write("study.toml", study).text("study study.toml --list").lines().count() > 1);
        }
    }
    assert!(commands >= 25, "only {commands} commands were found");
}

fn flags_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    words.filter(|word| word.strip_prefix("--").is_some_and(|name| name.starts_with(char::is_alphabetic)))
}

#[test]
fn the_manual_and_the_binary_have_the_same_flags() {
    let commands = "serve,clip,quantize,train,study,calibrate,scale,allreduce,data fetch,".split(',');
    let help: String = commands.map(|command| Scratch::new().text(&format!("{command} --help"))).collect();
    let real: BTreeSet<&str> = flags_in(&help).collect();

    let mut described = String::new();
    for page in pages() {
        let prose = page.prose();
        let spans = prose.split('`').skip(1).step_by(2).chain(page.blocks("sh").flat_map(str::lines));
        let ours = spans.filter(|span| span.starts_with("--") || span.starts_with("clipscope "));
        described.extend(ours.flat_map(|span| [span, " "]));
    }
    let of_other_programs =
        ["--bind-to", "--features", "--full", "--locked", "--no-default-features", "--strict"];
    let described: BTreeSet<&str> =
        flags_in(&described).filter(|flag| !of_other_programs.contains(flag)).collect();
    assert_eq!(real.symmetric_difference(&described).collect::<Vec<_>>(), [] as [&&str; 0]);
}

#[test]
fn every_link_has_its_file_and_its_heading() {
    let pages = pages();
    for page in &pages {
        for rest in page.prose().split("](").skip(1).filter(|rest| !rest.starts_with("https:")) {
            let link = rest.split(')').next().unwrap();
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let path = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            assert!(path.exists(), "{:?}: {link}", page.path);
            let has_anchor = |other: &Page| other.anchors().iter().any(|it| it == anchor);
            let target = pages.iter().find(|other| other.path.file_name() == path.file_name());
            assert!(anchor.is_empty() || target.is_some_and(has_anchor), "{:?}: {link}", page.path);
        }
    }
}
