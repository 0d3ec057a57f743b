//! Where the labels are, and how they are numbered.

use clipscope_testkit::files::{f32_bytes, safetensors};

use super::*;

#[test]
fn labels_are_found_and_numbered_with_no_flag() {
    for (data, expected) in [
        ("csv-pred", IN_A_TABLE),
        ("csv-name-id", IN_A_TABLE),
        ("csv-case", IN_A_TABLE),
        ("npy-pred", IN_AN_ARRAY),
        ("npy-coarse", IN_AN_ARRAY),
        ("npy-from1", IN_AN_ARRAY),
        ("from1", IN_FOLDERS),
        ("stray-class", IN_FOLDERS),
        ("subset", 74.0 / 75.0),
        ("word-test", 1.0),
    ] {
        let Some(scratch) = cases(&format!("lenet.onnx {data}")) else { return };
        assert_eq!(scratch.float_accuracy(&format!("lenet.onnx --data {data}")), expected, "{data}");
    }
}

#[test]
fn numbered_folders_take_the_order_that_the_model_was_trained_in() {
    let Some(scratch) = cases("lenet12.onnx numeric12") else { return };
    assert_eq!(scratch.float_accuracy("lenet12.onnx --data numeric12"), 220.0 / 242.0);
    assert!(scratch.notes("lenet12.onnx --data numeric12").contains("as ImageFolder does"));
    assert_eq!(
        scratch.float_accuracy("lenet12.onnx --data numeric12 --mean 0.5 --numbering as-is"),
        60.0 / 242.0
    );
}

#[test]
fn a_list_of_classes_settles_a_subset_a_stray_and_labels_from_one() {
    let Some(scratch) = cases("lenet.onnx subset stray-class npy-from1 classes.txt") else { return };
    for (data, expected) in [("subset", 74.0 / 75.0), ("stray-class", IN_FOLDERS), ("npy-from1", IN_AN_ARRAY)]
    {
        let report = scratch.json(&format!("quantize lenet.onnx --data {data} --classes classes.txt"));
        assert_eq!(report["float_accuracy"], expected, "{data}");
        assert_eq!(report["data"]["class_names"][8], "i_bag", "{data}");
    }
    // A list of only the data's classes is not the model's.
    scratch.asks(
        "quantize lenet.onnx --data subset --classes b_trouser,h_sneaker,i_bag",
        &["not numbered as", "--classes"],
    );
}

#[test]
fn names_in_another_order_follow_the_answers_and_numbers_ask() {
    let Some(scratch) = cases("lenet.onnx good") else { return };
    let classes = fs::read_dir(scratch.path("good")).unwrap().map(|entry| entry.unwrap().file_name());
    let mut classes: Vec<String> = classes.map(|name| name.into_string().unwrap()).collect();
    classes.sort();
    for (nth, class) in classes.iter().enumerate() {
        scratch.copy(&scratch.path(&format!("good/{class}")), &format!("named/{}", &class[2..]));
        scratch.copy(&scratch.path(&format!("good/{class}")), &format!("shifted/{}", (nth + 3) % 10));
    }
    let report = scratch.json("quantize lenet.onnx --data named");
    assert!(number(&report["float_accuracy"]) > 0.9, "{}", report["float_accuracy"]);
    assert_eq!([&report["data"]["class_names"][0], &report["data"]["class_names"][9]], ["top", "boot"]);

    let answer = "--classes 3,4,5,6,7,8,9,0,1,2";
    scratch.asks(
        "quantize lenet.onnx --data shifted --report r.json --preview p.png",
        &["not numbered as", answer],
    );
    assert!(scratch.float_accuracy(&format!("lenet.onnx --data shifted {answer}")) > 0.9);
}

#[test]
fn columns_that_names_do_not_tell_apart_are_asked_about() {
    let Some(scratch) = cases("lenet.onnx csv-pred") else { return };
    let table = scratch.text_of("csv-pred/labels.csv");
    scratch.write("csv-pred/labels.csv", table.replace("predicted_label,true_label", "label_a,label_b"));
    scratch
        .asks("quantize lenet.onnx --data csv-pred", &["labels.csv", "--labels label_a", "--labels label_b"]);
    assert_eq!(scratch.float_accuracy("lenet.onnx --data csv-pred --labels label_b"), IN_A_TABLE);
    scratch.asks("quantize lenet.onnx --data csv-pred --labels label_c", &["no labels called \"label_c\""]);
    assert_eq!(scratch.json("quantize lenet.onnx --data csv-pred --labels none")["data"]["labelled"], false);
    // These labels have nothing to do with the images.
    scratch.asks(
        "quantize lenet.onnx --data csv-pred --labels label_a",
        &["does not fit csv-pred in any usual way"],
    );
}

#[test]
fn the_output_with_the_classes_is_found_or_named() {
    let Some(scratch) = cases("two-outputs.onnx good") else { return };
    assert_eq!(scratch.float_accuracy("two-outputs.onnx --data good"), IN_FOLDERS);
    assert_eq!(scratch.float_accuracy("two-outputs.onnx --data good --output logits"), IN_FOLDERS);
    scratch.asks("quantize two-outputs.onnx --data good --output scores", &["--output logits"]);
    let outputs = &scratch.json("quantize two-outputs.onnx --data good --out o.onnx")["outputs"];
    assert_eq!([&outputs[0]["name"], &outputs[1]["name"]], ["logits", "features"]);
}

#[test]
fn a_stray_folder_does_not_pass_for_a_missing_class() {
    let Some(scratch) = cases("lenet.onnx good unlabelled") else { return };
    fs::remove_dir_all(scratch.path("good/j_boot")).unwrap();
    for nth in 1..30 {
        scratch.rename(&format!("unlabelled/{nth}.png"), &format!("{nth}.png"));
        scratch.copy(&scratch.path(&format!("{nth}.png")), &format!("good/unsorted/{nth}.png"));
    }
    scratch.asks("quantize lenet.onnx --data good", &["but not \"unsorted\"", "--numbering as-is"]);
}

#[test]
fn numbered_folders_keep_imagefolders_order_when_some_are_missing() {
    let Some(scratch) = cases("lenet12.onnx numeric12") else { return };
    ["8", "9", "10"]
        .iter()
        .for_each(|class| fs::remove_dir_all(scratch.path(&format!("numeric12/{class}"))).unwrap());
    assert!(scratch.float_accuracy("lenet12.onnx --data numeric12") > 0.88);
}

#[test]
fn imagenets_folders_are_numbered_by_their_names() {
    // Whatever the image, this model answers 217, which is n02102040.
    let (scratch, mut bias) = (Scratch::new(), vec![0.0; 1000]);
    bias[217] = 9.0;
    let weights = [
        ("fc.weight", "F32", &[1000, 4][..], f32_bytes(&[0.0; 4000])),
        ("fc.bias", "F32", &[1000], f32_bytes(&bias)),
    ];
    scratch.write("m.safetensors", safetensors(&weights));
    for (nth, class) in ["n02102040"; 9].into_iter().chain(["n01440764"]).enumerate() {
        scratch.write(&format!("d/{class}/{nth}.pgm"), format!("P2 2 2 255 {nth} 1 2 3 "));
    }
    let report = scratch.json("quantize m.safetensors --data d --mean 0.5 --calibration 1");
    assert!(report["float_accuracy"] == 1.0 && report["data"]["class_names"][217] == "n02102040");
}
