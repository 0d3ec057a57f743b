//! Runs that are stopped, and what their folders then hold.

use std::{
    process::{Child, Stdio},
    thread,
    time::Duration,
};

use super::*;

/// Starts the command, and returns once it has saved this many steps.
pub(crate) fn start_until(scratch: &Scratch, line: &str, folder: &str, steps: f64) -> Child {
    let mut child = scratch.command(line).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    // As when Ctrl-C has ended `tee` too.
    drop(child.stderr.take());
    wait_for_steps(scratch, &mut child, folder, steps);
    child
}

pub(super) fn wait_for_steps(scratch: &Scratch, child: &mut Child, folder: &str, steps: f64) {
    while !scratch.path(&format!("{folder}/experiment.json")).exists()
        || number(&scratch.experiment(folder)["steps"]) < steps
    {
        assert!(child.try_wait().unwrap().is_none(), "the run in {folder} ended early");
        thread::sleep(Duration::from_millis(2));
    }
}

#[cfg(unix)]
pub(super) fn signal(process: u32, name: &str) {
    stdout_of(Command::new("sh").args(["-c", &format!("kill -{name} {process}")]));
}

#[cfg(unix)]
pub(crate) fn interrupt(mut child: Child) {
    signal(child.id(), "INT");
    assert_eq!(child.wait().unwrap().code(), Some(130));
}

/// Spoils an image once the run has saved this many steps, and returns what the run says as it fails.
#[cfg(unix)]
pub(super) fn damage_after(scratch: &Scratch, line: &str, folder: &str, steps: f64, image: &str) -> String {
    let mut command = scratch.command(&format!("{line} --checkpoint-every 0"));
    let mut child = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    wait_for_steps(scratch, &mut child, folder, steps);
    scratch.write(image, vec![b'?'; scratch.read(image).len()]);
    let output = child.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    String::from_utf8(output.stderr).unwrap()
}

pub(super) fn without_times(mut report: Value) -> Value {
    report["epochs"].as_array_mut().unwrap().iter_mut().for_each(|epoch| epoch["seconds"] = 0.into());
    report
}

#[cfg(unix)]
#[test]
fn after_kills_and_ctrl_c_a_run_ends_as_an_unbroken_one_does() {
    let scratch = Scratch::new();
    scratch.bands("d", 16, 50, 8);
    for flags in ["--model resnet8 --bits 4", "--model mobilenet-v3-small --bits 8 --static --lr 0.001"] {
        let line = format!(
            "train {flags} --data d --epochs 4 --batch 4 --augment crop-flip --seed 7 --threads 2 --device cpu"
        );
        let unbroken = scratch.json(&format!("{line} --out whole --overwrite"));
        let resumed = format!("{line} --out broken --resume --checkpoint-every 0");
        for steps in [3.0, 13.0] {
            let mut child = start_until(&scratch, &resumed, "broken", steps);
            signal(child.id(), "STOP");
            assert!(scratch.refusal(&resumed).contains("another process is training"));
            child.kill().unwrap();
            child.wait().unwrap();
            assert_eq!(scratch.experiment("broken")["status"], "running");
        }
        let so_far = number(&scratch.experiment("broken")["steps"]);
        interrupt(start_until(&scratch, &resumed, "broken", so_far + 2.0));
        assert_eq!(scratch.experiment("broken")["status"], "interrupted");
        assert!(!scratch.checkpoint("broken").momentum.is_empty());

        let from_inside = "train --resume --out . --threads 2 --device cpu";
        let finished = json_of(scratch.command(from_inside).current_dir(scratch.path("broken")));
        assert_eq!(without_times(finished.clone()), without_times(unbroken), "{flags}");
        assert!(scratch.weights("broken") == scratch.weights("whole"), "{flags}");
        assert_eq!(scratch.model("broken").trained, scratch.model("whole").trained);
        assert_eq!(scratch.json(&resumed), finished, "a finished run is only reported");
        fs::remove_dir_all(scratch.path("broken")).unwrap();
    }
}

#[cfg(unix)]
#[test]
fn an_unreadable_image_saves_the_run_which_continues_with_its_own_data_and_settings_only() {
    let scratch = Scratch::new();
    let data = clipscope_store::open_dataset(&scratch.bands("d", 16, 1, 60).path("d")).unwrap();
    let png = |index: usize| data.test.picture(index).unwrap().into_png();
    (0..60).for_each(|index| _ = scratch.write(&format!("photos/{}/{index:02}.png", index % 4), png(index)));
    let line = "train --batch 2 --epochs 8 --device cpu";
    scratch.json(&format!("{line} --data photos --out whole"));

    let message =
        damage_after(&scratch, &format!("{line} --data photos --out run"), "run", 1.0, "photos/2/22.png");
    assert!(
        message.contains("22.png: it cannot be read") && scratch.experiment("run")["status"] == "interrupted"
    );
    scratch.write("photos/2/22.png", png(26));
    assert!(scratch.refusal("train --resume --out run").contains("not the images"));
    scratch.write("photos/2/22.png", png(22));
    for (flags, expected) in [
        ("--lr 0.5", "started with --lr 0.03, not 0.5"),
        ("--bits 4", "started with --bits left out, not 4"),
        ("--model resnet8", "--model \"lenet\", not \"resnet8\""),
        ("--data d", "d: these are not the images that the run started with"),
    ] {
        let message = scratch.refusal(&format!("train --resume --out run {flags}"));
        assert!(message.contains(expected), "{message}");
    }
    fs::rename(scratch.path("photos"), scratch.path("moved")).unwrap();
    scratch.json(&format!("{line} --data moved --out run --resume"));
    assert!(scratch.weights("run") == scratch.weights("whole"));
    assert!(scratch.refusal("train --resume --out run --data d").contains("not the images"));
}

#[test]
fn a_folder_is_not_overwritten_unasked() {
    let scratch = Scratch::new();
    scratch.bands("d", 16, 8, 4).write("mine/notes.txt", "keep");
    let line = "train --data d --epochs 1 --out mine";
    assert!(scratch.refusal(line).contains("mine: this folder is not empty"));
    assert!(scratch.refusal(&format!("{line} --resume")).contains("holds no run to continue"));
    assert!(scratch.refusal(&format!("{line}/notes.txt")).contains("it is a file"));
    scratch.json(&format!("{line} --overwrite"));
    let first = scratch.read("mine/checkpoint.safetensors");
    assert!(scratch.refusal(&format!("{line} --seed 1")).contains("--resume"));
    assert!(
        scratch
            .refusal(&format!("{line} --overwrite --report mine/checkpoint.safetensors"))
            .contains("would replace")
    );
    assert!(
        scratch.read("mine/checkpoint.safetensors") == first && scratch.read("mine/notes.txt") == b"keep"
    );
}
