//! Which image gets which label and split, from folders, tables and arrays.

use clipscope_formats::{Dataset, File, Images, read_class_names, read_dataset};
use clipscope_testkit::files::{npy, npy_raw};

/// Images are not opened until they are used, so their names are enough.
fn read(pictures: &str, tables: &[(&str, &str)]) -> Result<Dataset, String> {
    let files = pictures.split(' ').map(|path| (path, "")).chain(tables.iter().copied());
    read_dataset("d", &files.map(|(path, text)| File::new(format!("d/{path}"), text)).collect::<Vec<_>>())
        .map_err(|error| error.to_string())
}

/// Returns the labels of the test split, and then of the training split.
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
        ("crash_test/1.png bullet_train/1.png", "[0, 1]"),
        ("negative_test/ann/1.png negative_test/bo/1.png positive_test/cy/1.png", "[0, 0, 1]"),
        ("train/a/1.png train/b/1.png train_extra/a/2.png train_extra/b/2.png", "[0, 1, 0, 1]"),
        ("train2017/1.png val2017/1.png", "none none"),
        (
            "train/Cat/1.bmp train/Cat/2.tif train/dog/1.gif test/cat/1.webp test/dog/1.pgm",
            "[0, 1] [0, 0, 1]",
        ),
        ("A/1.png a/1.png", "[0, 1]"),
        ("test/7/1.png test/3/1.png", "[3, 7]"),
    ] {
        assert_eq!(labels(&read(pictures, &[]).unwrap()), expected, "{pictures}");
    }
}

#[test]
fn numbered_folders_can_take_the_order_of_text() {
    let data = read("1/a.png 2/a.png 10/a.png", &[]).unwrap();
    assert!(labels(&data) == "[1, 10, 2]" && data.notes.is_empty());
    let data = data.with_classes("list", ["1", "10", "2"].map(str::to_owned).to_vec()).unwrap();
    assert_eq!((labels(&data), data.notes.len()), ("[0, 1, 2]".into(), 0));
}

#[test]
fn a_tables_columns_are_found_even_where_all_are_numbers() {
    for table in [
        ",id,label\n0,2,5\n1,0,1\n2,1,0\n",
        ",file,kind\n0,0.png,1\n1,1.png,0\n2,2.png,5\n",
        "label,id\n1,0\n0,1\n5,2\n",
        "filename,width,class_id\n0.png,32,1\n1.PNG,32,0.0\n./2.png,32,5\n",
        "file,y_pred,confidence,trueLabel\n0.png,0,0.9,1\n1.png,0,0.8,0\n2.png,5,0.7,5\n",
        "file,class_name,class_id\n0.png,ant,1\n1.png,zebra,0\n2.png,bee,5\n",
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

    for (table, cause) in [
        ("file,a,b,c\n0.png,0,1,0\n1.png,0,1,1", "any of \"a\", \"b\", \"c\" could hold the labels"),
        ("file,label,true_label\n0.png,0,1\n1.png,1,1", "could hold the labels"),
        ("file,label,corrected\n0.png,0,0\n1.png,1,1\n2.png,1,1\n3.png,1,0", "could hold the labels"),
        ("file,prediction\n0.png,0\n1.png,1", "holds predictions and not labels"),
        ("0.png,3\n1.png,NaN", "line 2 gives \"1.png\" no label"),
        ("0.png,-1\n1.png,0", "the label -1 is no class"),
        ("0.png,1\n0.png,2", "line 2 labels \"0.png\" as 2"),
        ("0.png,1\n1.png,", "line 2 gives \"1.png\" no label"),
        ("x.png,1", "none of its rows names an image"),
    ] {
        let message = read("0.png 1.png 2.png 3.png", &[("labels.csv", table)]).unwrap_err();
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

#[test]
fn rows_of_pixels_are_read_with_the_label_at_either_end() {
    let pixels = |row: usize| (0..64).map(move |at| if at % 63 == 0 { 0 } else { (at + 7 * row) as u8 });
    let joined = |cells: Vec<String>| cells.join(",");
    let line = |row: usize| joined(pixels(row).map(|pixel| pixel.to_string()).collect());
    let headings = |name: fn(usize) -> String| joined((0..64).map(name).collect());
    let table = |header: String, row: &dyn Fn(usize) -> String| {
        header + &(0..4).map(|nth| row(nth) + "\n").collect::<String>()
    };
    let [first, last]: [&dyn Fn(usize) -> String; 2] =
        [&|row| format!("{row},{}", line(row)), &|row| format!("{},{row}", line(row))];
    for text in [
        table(format!("label,{}\n", headings(|at| format!("pixel{at}"))), first),
        table(format!("My digits\n\n{},class\n", headings(|at| format!("{}x{}", at / 8, at % 8))), last)
            .replace(',', ";"),
        table(format!(",{},target\n", headings(|at| at.to_string())), &|row| format!("{row},{}", last(row))),
        table(format!("{},64\n", headings(|at| at.to_string())), first),
        table(String::new(), first),
        table(String::new(), last),
    ] {
        let unlabelled = File::new("d/test.csv", table(String::new(), &line));
        let data = read_dataset("d", &[File::new("d/train.csv", text.as_bytes()), unlabelled]).unwrap();
        assert_eq!(labels(&data), "[0, 1, 2, 3]", "{text}");
        assert_eq!(data.test.picture(2).unwrap().into_bytes(), pixels(2).collect::<Vec<_>>(), "{text}");
    }
    let cut = table(String::new(), first) + "4,1,2";
    assert!(
        read_dataset("d", &[File::new("t.csv", cut)])
            .unwrap_err()
            .to_string()
            .contains("line 5 has 3 values")
    );
}

#[test]
fn excels_encodings_give_the_names_that_were_typed() {
    let text = "file;label\r\n0.png;Café “noir”\r\n1.png;Œuf 5€\r\n";
    let windows = b"file;label\r\n0.png;Caf\xe9 \x93noir\x94\r\n1.png;\x8cuf 5\x80\r\n".to_vec();
    let wide = |unit: fn(u16) -> [u8; 2]| format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect();
    for bytes in [text.into(), windows, wide(u16::to_le_bytes), wide(u16::to_be_bytes)] {
        let files = [File::new("0.png", ""), File::new("1.png", ""), File::new("labels.csv", bytes)];
        assert_eq!(read_dataset("d", &files).unwrap().classes, ["Café “noir”", "Œuf 5€"]);
    }
}

#[test]
fn a_picture_is_known_by_its_contents_whatever_its_name() {
    let files = [
        File::new("a/scan", *b"P5 2 1 255\n\x07\x09"),
        File::new("b/1.dat", "P2 1 1 255 8 "),
        File::new("b/NOTES", "P1 is done"),
    ];
    let data = read_dataset("d", &files).unwrap();
    assert_eq!((labels(&data), data.test.picture(0).unwrap().into_bytes()), ("[0, 1]".into(), vec![7, 9]));
}

#[test]
fn a_table_is_found_under_any_name_if_nothing_else_gives_labels() {
    for table in [
        ("data.csv", "file,label\n0.png,dog\n1.png,cat"),
        ("val.txt", "0.png 1\n1.png 0"),
        ("_classes.csv", "filename, cat, dog\n0.png, 0, 1\n1.png, 1, 0"),
        (
            "metadata.jsonl",
            "{\"file_name\": \"0.png\", \"label\": 1}\n{\"label\": 0, \"file_name\": \"1.png\"}",
        ),
    ] {
        assert_eq!(labels(&read("0.png 1.png", &[table]).unwrap()), "[1, 0]", "{}", table.0);
    }
    assert_eq!(
        labels(&read("0.png 1.png", &[("submission.csv", "id,label\n0.png,1\n1.png,0")]).unwrap()),
        "none"
    );
}

#[test]
fn a_list_of_classes_may_have_indices_and_other_accents() {
    for list in ["id,name\n0,Tea\n1,Caf\u{e9}", "2: Caf\u{e9}\n1: Tea", "tea\ncaf\u{e9}"] {
        let names = read_class_names(&File::new("list", list)).unwrap();
        let data = read("Cafe\u{301}/0.png Tea/0.png", &[]).unwrap().with_classes("list", names).unwrap();
        assert_eq!(labels(&data), "[1, 0]", "{list}");
    }
}
