//! Models as PyTorch and Keras save them, against those libraries' own answers.

use std::{
    borrow::Cow,
    fs,
    io::{Cursor, Write},
    ops::Range,
};

use clipscope_formats::{Bert, BuiltModel, Checkpoint, Contents, File, Trainable, read_model, read_tensors};
use clipscope_model::{Program, Shape};
use clipscope_testkit::{files::repository, graphs, programs};

struct Fixture(Vec<u8>);

impl Contents for Fixture {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read(&self, range: Range<u64>) -> Result<Cow<'_, [u8]>, String> {
        self.0.read(range)
    }

    fn beside(&self, path: &str) -> Option<File> {
        repository("tests/fixtures").join(path).exists().then(|| fixture(path))
    }
}

fn fixture(name: &str) -> File {
    File::lazy(name, Fixture(fs::read(repository("tests/fixtures").join(name)).unwrap()))
}

fn check(answers: &str, key: &str, models: &[&str]) {
    let tensor = |name| read_tensors(&fixture(answers), Some(name)).unwrap()[0].values().to_vec();
    let shape = Shape::new(3, 16, 16);
    let input: Vec<f32> =
        tensor("images").chunks(shape.size()).flat_map(|planes| shape.interleave(planes)).collect();
    let expected: Vec<f64> = tensor(key).into_iter().map(f64::from).collect();
    for name in models {
        let model = read_model(&fixture(name), None).unwrap().runnable().unwrap().build(shape).unwrap();
        let logits = programs::logits(&model.network, &Program::float(&model.network), &input);
        let finish = model.interface.finish(&model.network.outputs()[0].name);
        let finished = |row: &[f64]| finish.map_or(row.to_vec(), |finish| finish.apply(row));
        let error = clipscope_testkit::relative_error(
            &logits.chunks(5).flat_map(finished).collect::<Vec<_>>(),
            &expected,
        );
        assert!(error < 1e-5, "{name}: {error}");
    }
}

#[test]
fn both_of_pytorchs_exporters_are_read() {
    let models = [
        "torchscript-11-batch1.onnx",
        "torchscript-13-batch4.onnx",
        "torchscript-17.onnx",
        "dynamo.onnx",
        "dynamo-23-batch1.onnx",
    ];
    check("pytorch-answers.safetensors", "everything", &models);
}

#[test]
fn channels_last_models_from_tf2onnx_are_read() {
    check("keras-answers.npz", "keras", &["keras-9.onnx", "keras-15.onnx"]);
}

#[test]
fn every_way_to_call_torch_save_gives_the_same_weights() {
    let models = ["state-dict.pt", "legacy.pt", "checkpoint.pt", "views.pt", "whole-module.pt", "method.pt"];
    check("pytorch-answers.safetensors", "lenet", &models);
}

fn tiny_bert() -> Bert {
    let [config, weights, tokenizer] = ["config.json", "model.safetensors", "tokenizer.json"]
        .map(|name| fixture(&format!("tiny-bert/bert/{name}")));
    Bert::read("tiny", &config, &weights, &tokenizer).unwrap()
}

#[test]
#[should_panic(expected = "has no parameter")]
fn bert_takes_no_tensor_of_another_shape() {
    tiny_bert().insert(graphs::tensor("bert.embeddings.LayerNorm.bias", &[1], &[0.0]));
}

#[test]
fn both_kinds_of_checkpoint_are_read_as_they_were_written() {
    let graphs = [graphs::mobile(), graphs::leaky(), graphs::rare()]
        .map(|graph| Trainable::Graph(BuiltModel::new(graph).unwrap().into()));
    for model in graphs.into_iter().chain([Trainable::Bert(tiny_bert().into())]) {
        let momentum = vec![graphs::tensor("w", &[2], &[1.0, -2.0])];
        let bytes = Checkpoint { model, momentum, progress: 7.into() }.to_bytes();
        let read = Checkpoint::read(&File::new("f", bytes.clone())).unwrap();
        assert!(read.momentum[0].name() == "w" && read.to_bytes() == bytes);
    }
}

/// Builds a checkpoint of the format before zip, with this pickle as its object and no storages.
fn legacy(object: &[u8]) -> File {
    let magic = b"\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19.";
    File::new("f", [magic, &b"N.N."[..], object, b".]."].concat())
}

#[test]
fn a_file_cannot_ask_for_more_than_the_limits() {
    let doubling = [&b"]q\x00"[..], &b"h\x00h\x00\x86q\x00".repeat(40)].concat();
    let nodes = [&b"\x08\x08\x3a\x80\x80\x80\x02"[..], &b"\x0a\x00".repeat(1 << 21)].concat();
    let huge_weights = b"\x08\x08\x3a\x11\x2a\x0f\x08\x80\x80\x80\x08\x08\x80\x80\x80\x08\x10\x01\x42\x01w";
    for (file, cause) in [
        (legacy(&[b"]".to_vec(), b"\x85".repeat(100_000)].concat()), "nested beyond the limit of 64"),
        (legacy(&doubling), "repeated too often"),
        (legacy(&b"N0".repeat(1 << 22)), "over the limit of 4194304 instructions"),
        (legacy(b"\x8e\xff\xff\xff\xff\xff\xff\xff\x7f"), "cut off"),
        (legacy(b"cbuiltins\nprint\n\x8c\x02hi\x85R"), "holds no tensors"),
        (File::new("f", nodes), "over the limit of 1048576 nodes"),
        (File::new("f", huge_weights), "tensor \"w\" is over the limit"),
    ] {
        let message = read_tensors(&file, None).unwrap_err().to_string();
        assert!(message.starts_with("f: ") && message.contains(cause), "{message}");
    }
}

#[test]
fn a_checkpoint_opens_whatever_the_length_of_its_name() {
    let mut original =
        zip::ZipArchive::new(Cursor::new(fixture("state-dict.pt").bytes().unwrap().into_owned())).unwrap();
    for len in 1..40 {
        let mut copy = zip::ZipWriter::new(Cursor::new(Vec::new()));
        for index in 0..original.len() {
            let entry = original.by_index_raw(index).unwrap();
            let name = format!("{}/{}", "n".repeat(len), entry.name().unwrap().split_once('/').unwrap().1);
            copy.raw_copy_file_rename(entry, name).unwrap();
        }
        // PyTorch always writes 76 bytes of zip64 records before the last 22.
        let bytes = copy.finish().unwrap().into_inner();
        let (start, end) = bytes.split_at(bytes.len() - 22);
        assert_eq!(
            read_tensors(&File::new("f", [start, &[0; 76], end].concat()), None).unwrap().len(),
            6,
            "{len}"
        );
    }
}

#[test]
fn a_zip_cannot_unpack_beyond_the_limit() {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    zip.start_file("w.npy", zip::write::SimpleFileOptions::default()).unwrap();
    zip.write_all(&[0; 100]).unwrap();
    let mut bytes = zip.finish().unwrap().into_inner();
    let size_at = bytes.windows(4).position(|window| window == b"PK\x01\x02").unwrap() + 24;
    for (stated, cause) in [(3u32 << 30, "more than the limit of 2 GiB"), (10, "f/w.npy: its")] {
        bytes[size_at..][..4].copy_from_slice(&stated.to_le_bytes());
        let message = read_tensors(&File::new("f", bytes.clone()), None).unwrap_err().to_string();
        assert!(message.contains(cause), "{message}");
    }
}
