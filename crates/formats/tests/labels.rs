//! Which image gets which label and split, from folders, tables and arrays.

use clipscope_formats::{Dataset, File, Images, read_dataset};
use clipscope_testkit::files::{npy, npy_raw};

/// Images are not opened until they are used, so their names are enough.
fn read(pictures: &str, tables: &[(&str, &str)]) -> Result<Dataset, String> {
    let files = pictures.split(' ').map(|path| (path, "")).chain(tables.iter().copied());
    read_dataset("d", &files.map(|(path, text)| File::new(format!("d/{path}"), text)).collect::<Vec<_>>())
        .map_err(|error| error.to_string())
}

/// The labels of the test split, and then of the training split.
fn labels(data: &Dataset) -> String {
    let of = |images: &Images| images.labels().map_or("none".into(), |labels| format!("{labels:?}"));
    [of(&data.test)].into_iter().chain(data.train.iter().map(of)).collect::<Vec<_>>().join(" ")
}

#[test]
fn folders_tell_splits_from_classes() {
    for (pictures, expected) in [
        ("car/1.png train/1.png", "[0, 1]"),
        ("train/a/1.png train/b/1.png val/b/1.png val/a/2.png", "[0, 1] [0, 1]"),
        (
            "seg_train/seg_train/a/1.png seg_train/seg_train/b/1.png seg_test/x/a/1.png seg_test/x/b/1.png seg_pred/x/1.png",
            "[0, 1] [0, 1]",
        ),
        ("train/a/images/1.png train/b/images/1.png test/unknown/1.png", "[0, 1]"),
        ("train/1.png test/1.png", "none none"),
        ("test/7/1.png test/3/1.png", "[3, 7]"),
    ] {
        assert_eq!(labels(&read(pictures, &[]).unwrap()), expected, "{pictures}");
    }
}

#[test]
fn numbered_folders_can_take_the_order_of_text() {
    let data = read("1/a.png 2/a.png 10/a.png", &[]).unwrap();
    assert!(labels(&data) == "[1, 10, 2]" && data.notes[0].contains("(1, 10, 2)"));
    let data = data.with_classes("list", ["1", "10", "2"].map(str::to_owned).to_vec()).unwrap();
    assert_eq!((labels(&data), data.notes.len()), ("[0, 1, 2]".into(), 0));
}

#[test]
fn a_tables_columns_are_found_even_where_all_are_numbers() {
    for table in [
        ",id,label\n0,2,5\n1,0,1\n2,1,0\n",
        "label,id\n1,0\n0,1\n5,2\n",
        "filename,width,class_id\n0.png,32,1\n1.PNG,32,0.0\n./2.png,32,5\n",
        "0.png 1\n1.png 0\n2.png 5\n",
    ] {
        assert_eq!(
            labels(&read("0.png 1.png 2.png", &[("labels.csv", table)]).unwrap()),
            "[1, 0, 5]",
            "{table}"
        );
    }
    let tables = [
        ("trainLabels.csv", "id,label\n0,cat\n1,dog"),
        ("test.csv", "0,dog\n1,cat"),
        ("submission.csv", "0,cat"),
    ];
    assert_eq!(
        labels(&read("train/0.png train/1.png test/0.png test/1.png", &tables).unwrap()),
        "[1, 0] [0, 1]"
    );

    let mixed = read("0.png 1.png", &[("labels.csv", "0.png,3\n1.png,NaN")]).unwrap();
    assert!(mixed.notes[0].starts_with("warning: some labels are numbers and some are not (NaN)"));

    for (table, cause) in [
        ("file,a,b,c\n0.png,0,1,0", "none is headed \"label\""),
        ("0.png,-1\n1.png,0", "the label -1 is no class"),
        ("0.png,1\n0.png,2", "line 2 labels \"0.png\" as 2"),
        ("0.png,1\n1.png,", "line 2 gives \"1.png\" no label"),
        ("x.png,1", "none of its rows names an image"),
    ] {
        let message = read("0.png 1.png", &[("labels.csv", table)]).unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}

#[test]
fn arrays_are_understood_from_their_values() {
    // Red and blue vary across the image, and little from one row to the next.
    let pixels: Vec<u8> = (0..1024)
        .flat_map(|at| [at % 32 * 8, 100 + at / 32, 255 - at % 32 * 4])
        .map(|value: usize| value as u8)
        .collect();
    let mut floats: Vec<f32> = pixels.iter().map(|&byte| f32::from(byte) / 255.0).collect();
    floats[0] = -1e-7;
    let names = File::new("label_names.npy", npy_raw("<U1", false, &[1], b"a\0\0\0"));
    for (images, label) in [
        (npy_raw("|u1", false, &[1, 3072], &pixels), npy(&[1], &[2.0])),
        (npy(&[1, 32, 32, 3], &floats), npy(&[1, 3], &[0.0, 0.0, 1.0])),
    ] {
        let data = read_dataset(
            "d",
            &[File::new("arr_0.npy", images), File::new("arr_1.npy", label), names.clone()],
        )
        .unwrap();
        assert!(labels(&data) == "[2]" && data.test.picture(0).unwrap().into_bytes() == pixels);
    }
}
