//! One function for each parser: it reads any bytes as a user's file, and must return a result or a message.
//! `docs/development.md` tells how to run them under libFuzzer.

pub mod seeds;

use clipscope_formats::{
    ExportOptions, File, FormatError, read_class_names, read_dataset, read_model, read_squad, read_tensors,
    write_onnx,
};
use clipscope_model::{Arithmetic, Plan, Preprocessing, Program};
use clipscope_testkit::{files::idx, programs};

/// A larger model is read but not run, which would only slow the search.
const MOST_WORK: u64 = 1 << 20;

/// Under `cargo fuzz`, the entry point. Otherwise a program that writes the target's seeds into a folder.
#[macro_export]
macro_rules! target {
    ($name:ident) => {
        #[cfg(fuzzing)]
        libfuzzer_sys::fuzz_target!(|bytes: &[u8]| drop($crate::$name(bytes)));

        #[cfg(not(fuzzing))]
        fn main() -> std::io::Result<()> {
            let folder = std::path::PathBuf::from(std::env::args().nth(1).unwrap_or("corpus".into()));
            std::fs::create_dir_all(&folder)?;
            let mut seeds = $crate::seeds::$name().into_iter().enumerate();
            seeds.try_for_each(|(nth, seed)| std::fs::write(folder.join(format!("seed-{nth}")), seed))
        }
    };
}

pub type Outcome = Result<(), FormatError>;

/// Whatever is read must also run and export.
pub fn onnx(bytes: &[u8]) -> Outcome {
    let model = read_model(&File::new("f", bytes), None)?.runnable()?;
    let Some(input) = model.usual_input().filter(|input| input.size() as u64 <= MOST_WORK / 64) else {
        return Ok(());
    };
    let built = model.build(input)?;
    let plan = built.quantized.map_or_else(|| Plan::float(&built.network), |file| file.plan);
    let (network, program) = (
        &built.network,
        Program::lower(&built.network, &plan, Arithmetic::Integer).expect("a file's plan is whole"),
    );
    if program.work_per_sample() <= MOST_WORK {
        assert_eq!(programs::logits(network, &program, &vec![0.5; input.size()]).len(), network.classes());
        write_onnx(network, &built.interface, &Plan::float(network), &ExportOptions::default())
            .expect("a float plan needs no clips");
    }
    Ok(())
}

/// A checkpoint, whose pickle has no checksum around it in the format before zip.
pub fn pickle(bytes: &[u8]) -> Outcome {
    onnx(bytes)
}

/// One of our own, whose header holds a graph.
pub fn checkpoint(bytes: &[u8]) -> Outcome {
    onnx(bytes)
}

pub fn squad(bytes: &[u8]) -> Outcome {
    for question in read_squad(&File::new("f", bytes))?.questions {
        let quoted = question.span.map(|span| &question.context[span]);
        assert!(quoted.is_none_or(|quoted| question.answers.iter().any(|answer| answer.trim() == quoted)));
    }
    Ok(())
}

pub fn tensors(bytes: &[u8]) -> Outcome {
    let tensors = read_tensors(&File::new("f", bytes), None)?;
    assert!(tensors.iter().flat_map(|tensor| tensor.values()).all(|value| value.is_finite()));
    Ok(())
}

pub fn archive(bytes: &[u8]) -> Outcome {
    dataset(&[File::new("f", bytes)])
}

/// IDX or a CIFAR-10 batch.
pub fn records(bytes: &[u8]) -> Outcome {
    let as_idx = dataset(&[File::new("f-images.idx", bytes), File::new("f-labels.idx", idx(&[2], &[0, 1]))]);
    dataset(&[File::new("f/test_batch", bytes)]).or(as_idx)
}

/// As the images, and as the labels.
pub fn arrays(bytes: &[u8]) -> Outcome {
    let as_labels =
        dataset(&[File::new("f/x.npy", seeds::arrays().swap_remove(0)), File::new("f/y.npy", bytes)]);
    dataset(&[File::new("f/x.npy", bytes)]).or(as_labels)
}

pub fn table(bytes: &[u8]) -> Outcome {
    let pictures =
        ["f/a.png", "f/b.png", "f/train/c.png", "f/test/c.png"].map(|name| File::new(name, seeds::png()));
    dataset(&[&pictures[..], &[File::new("f/labels.csv", bytes)]].concat())
}

pub fn classes(bytes: &[u8]) -> Outcome {
    let names = read_class_names(&File::new("f", bytes))?;
    let pictures = ["f/cat/a.png", "f/dog/a.png"].map(|name| File::new(name, seeds::png()));
    read_dataset("f", &pictures)?.with_classes("f", names).map(drop)
}

pub fn timings(bytes: &[u8]) -> Outcome {
    clipscope_formats::read_timings(&File::new("f", bytes)).map(drop)
}

fn dataset(files: &[File]) -> Outcome {
    let (data, mut steps) = (read_dataset("f", files)?, Preprocessing::default());
    (steps.resize, steps.crop, steps.bgr) = ("5x3".parse().ok(), "4".parse().ok(), true);
    for images in [&data.test].into_iter().chain(&data.train) {
        assert!(images.labels().is_none_or(|labels| labels.len() == images.count()));
        for index in [0, images.count() - 1] {
            if let Some(picture) = images.picture(index)?.prepared(3, &steps) {
                assert_eq!(picture.shape().size(), picture.into_bytes().len());
            }
        }
    }
    Ok(())
}
