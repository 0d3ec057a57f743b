//! Good files for each target to start from.

use std::{
    fs,
    io::{Cursor, Write},
};

use clipscope_formats::{BuiltModel, Checkpoint, ExportOptions, File, Trainable, read_dataset, write_onnx};
use clipscope_model::Settings;
use clipscope_quant::Bits;
use clipscope_testkit::{
    files::{f32_bytes, idx, npy, npy_raw, repository, safetensors},
    graphs,
    programs::calibrated,
    tensors::gaussian,
};

fn fixtures(names: &[&str]) -> Vec<Vec<u8>> {
    names.iter().map(|name| fs::read(repository("tests/fixtures").join(name)).unwrap()).collect()
}

pub(crate) fn png() -> Vec<u8> {
    read_dataset("f", &[File::new("x.npy", arrays().swap_remove(0))])
        .unwrap()
        .test
        .picture(0)
        .unwrap()
        .into_png()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn onnx() -> Vec<Vec<u8>> {
    let mut seeds = fixtures(&[
        "torchscript-11-batch1.onnx",
        "torchscript-13-batch4.onnx",
        "dynamo-23-batch1.onnx",
        "keras-9.onnx",
        "keras-15.onnx",
        "antique.onnx",
        "looping.onnx",
        "upscaler.onnx",
    ]);
    let BuiltModel { network, interface, .. } = BuiltModel::new(graphs::residual()).unwrap();
    let plan = calibrated(
        &network,
        &Settings::default().with_bits(Bits::FOUR),
        &gaussian(4 * network.sample_size(), 1),
    );
    seeds.push(write_onnx(&network, &interface, &plan, &ExportOptions::default()).unwrap());
    seeds
}

pub fn squad() -> Vec<Vec<u8>> {
    fixtures(&["tiny-bert/squad/dev.json"])
}

pub fn pickle() -> Vec<Vec<u8>> {
    fixtures(&["legacy.pt", "checkpoint.pt", "views.pt", "method.pt"])
}

pub fn checkpoint() -> Vec<Vec<u8>> {
    let saved = |graph| Checkpoint {
        model: Trainable::Graph(BuiltModel::new(graph).unwrap().into()),
        momentum: Vec::new(),
        progress: ().into(),
    };
    [graphs::residual(), graphs::mobile(), graphs::leaky()].map(|graph| saved(graph).to_bytes()).into()
}

pub fn tensors() -> Vec<Vec<u8>> {
    [
        arrays(),
        vec![safetensors(&[("w", "F32", &[1, 2], f32_bytes(&[1.0, -2.0])), ("n", "I64", &[1], vec![0; 8])])],
    ]
    .concat()
}

pub fn archive() -> Vec<Vec<u8>> {
    let (mut zip, mut tar) = (zip::ZipWriter::new(Cursor::new(Vec::new())), tar::Builder::new(Vec::new()));
    for (name, method) in
        [("d/cat/a.png", zip::CompressionMethod::Stored), ("d/dog/b.png", zip::CompressionMethod::Deflated)]
    {
        zip.start_file(name, zip::write::SimpleFileOptions::default().compression_method(method)).unwrap();
        zip.write_all(&png()).unwrap();
        let mut header = tar::Header::new_ustar();
        header.set_size(png().len() as u64);
        tar.append_data(&mut header, name, &png()[..]).unwrap();
    }
    let tar = tar.into_inner().unwrap();
    vec![zip.finish().unwrap().into_inner(), gzip(&tar), tar]
}

pub fn records() -> Vec<Vec<u8>> {
    let images = idx(&[2, 1, 3], &[1, 2, 3, 4, 5, 6]);
    // As Python 2 wrote the original: byte strings, and an array's state.
    let start = b"\x80\x02}(U\x06labels]K\x03aU\x04datacnumpy.core.multiarray\n_reconstruct\n)R(K\x01K\x01M\x00\x0c\x86N\x89T\x00\x0c\x00\x00";
    vec![gzip(&images), images, vec![3; 3073], [&start[..], &[7; 3072], b"tbu."].concat()]
}

pub fn arrays() -> Vec<Vec<u8>> {
    vec![
        npy_raw("|u1", false, &[2, 2, 2, 3], &[9; 24]),
        npy(&[2, 1, 2], &[0.0, 0.25, 0.5, 1.0]),
        npy_raw(">i2", true, &[2, 2], &[0, 1, 0, 0, 0, 0, 0, 1]),
    ]
}

pub fn table() -> Vec<Vec<u8>> {
    [
        "file,label\na.png,0\nb.png,1\n",
        "\u{feff}Title;\r\nLabel;File\r\ncat;\"train\\c.png\"\r\ndog;test/c\r\n",
    ]
    .map(Vec::from)
    .to_vec()
}

pub fn classes() -> Vec<Vec<u8>> {
    [
        "dog\r\ncat\r\n",
        "cat, dog",
        r#"{"id2label": {"0": "dog", "1": ["cat", "x"]}}"#,
        r#"{"dog": 0, "cat": 1}"#,
    ]
    .map(Vec::from)
    .to_vec()
}

pub fn timings() -> Vec<Vec<u8>> {
    [
        "workers,batch,seconds\n1,32,2.5\n2,32,OOM\n",
        "Title\nGPUs;Global batch;Time (ms)\n2;1.024;1:02,5\n;64;3 s\n",
    ]
    .map(Vec::from)
    .into()
}
