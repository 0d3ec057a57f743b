//! IDX and CIFAR-10 files as people save them, and as they break.

use std::io::Write;

use clipscope_formats::{File, Images, read_dataset};
use clipscope_model::Shape;
use clipscope_testkit::files::idx;

fn contents(images: &Images) -> Vec<(Vec<u8>, Option<u32>)> {
    (0..images.count())
        .map(|index| {
            (images.picture(index).unwrap().into_bytes(), images.labels().map(|labels| labels[index]))
        })
        .collect()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn idx_pair(images: &str, labels: &str) -> Vec<File> {
    vec![File::new(images, idx(&[2, 1, 3], &[1, 2, 3, 4, 5, 6])), File::new(labels, idx(&[2], &[7, 1]))]
}

fn clean_idx() -> Vec<File> {
    idx_pair("t10k-images-idx3-ubyte", "t10k-labels-idx1-ubyte")
}

#[test]
fn idx_files_are_read_however_they_are_named_and_packed() {
    let expected = read_dataset("d", &clean_idx()).unwrap();
    assert_eq!(contents(&expected.test), [(vec![1, 2, 3], Some(7)), (vec![4, 5, 6], Some(1))]);
    assert_eq!(expected.test.shape(), Some(Shape::new(1, 1, 3)));

    let zipped = |file: &File| File::new(format!("{}.gz", file.name), gzip(&file.bytes().unwrap()));
    let strays = ["._t10k-images-idx3-ubyte", "README", "label_to_idx.json", "t10k-images-idx3-ubyte.md5"]
        .map(|name| File::new(name, "x"));
    for files in [
        clean_idx().iter().map(zipped).collect(),
        clean_idx().iter().map(zipped).chain(clean_idx()).chain(strays).collect(),
        idx_pair("T10K-IMAGES.IDX3-UBYTE", "T10K-LABELS.IDX1-UBYTE"),
        idx_pair("t10k-images-idx3-ubyte (1).gz", "t10k-labels-idx1-ubyte (1).gz"),
        idx_pair("train-images-idx3-ubyte", "train-labels-idx1-ubyte"),
    ] {
        assert_eq!(contents(&read_dataset("d", &files).unwrap().test), contents(&expected.test));
    }
}

#[test]
fn cifar_planes_become_pixels_and_class_names_survive_any_editor() {
    let record = |label: u8| [vec![label], vec![10; 1024], vec![20; 1024], vec![30; 1024]].concat();
    let utf16: Vec<u8> = "\u{feff}café\r\ndog\r\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for names in [&b"caf\xc3\xa9\ndog\n\n"[..], b"\xef\xbb\xbfcaf\xc3\xa9 \r\ndog", b"caf\xe9\rdog", &utf16] {
        let files = [
            ("data_batch_10.bin", record(3)),
            ("data_batch_2.bin", record(2)),
            ("test_batch.bin", record(1)),
        ];
        let mut files = files.map(|(name, bytes)| File::new(name, bytes)).to_vec();
        files.push(File::new("batches.meta.txt", names));
        let data = read_dataset("d", &files).unwrap();
        assert_eq!(contents(&data.test)[0].0[..6], [10, 20, 30, 10, 20, 30]);
        assert_eq!(data.train.unwrap().labels().unwrap(), [2, 3]);
        assert_eq!(data.classes, ["café", "dog"]);
    }
}

#[test]
fn a_bad_data_set_is_refused_with_the_file_and_cause() {
    let with_images =
        |bytes: Vec<u8>| vec![File::new("images.idx", bytes), File::new("labels.idx", idx(&[2], &[0, 1]))];
    let zipped = gzip(&idx(&[2, 1, 1], &[0, 0]));
    for (files, message) in [
        (vec![], "d: there is no data set here"),
        (clean_idx()[..1].to_vec(), "t10k-images-idx3-ubyte: images and labels come as a pair"),
        (with_images(idx(&[2, 1, 3], &[0; 5])), "images.idx: the file is cut off (it has 5 of 6"),
        (with_images(zipped[..zipped.len() - 5].to_vec()), "images.idx: the file is cut off"),
        (with_images(idx(&[3, 1, 1], &[0; 3])), "labels.idx: its shape is [2], but there are 3 images"),
        (with_images(idx(&[u32::MAX; 3], &[])), "images.idx: its shape [4294967295"),
        (vec![File::new("test_batch.bin", [])], "test_batch.bin: the data set is empty"),
        (vec![File::new("test_batch.bin", [0; 4000])], "test_batch.bin: the file is cut off"),
    ] {
        let found = read_dataset("d", &files).unwrap_err().to_string();
        assert!(found.starts_with(message), "{found}");
    }
}
