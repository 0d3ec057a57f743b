//! Models saved as C, compiled and run.

use std::hash::Hasher;

use clipscope_formats::{write_c, write_c_program};
use clipscope_model::{CpuProgram, Kernel, Program, Settings};
use clipscope_quant::Cpu;
use clipscope_testkit::{files::repository, graphs, programs, tensors::gaussian};

use crate::*;

const STRICT: [&str; 7] = ["-std=c99", "-pedantic", "-O1", "-Wall", "-Wextra", "-Wshadow", "-Werror"];

/// It runs every sample, and prints the sums.
const PRINT_SUMS: &str = r#"
#include <stdio.h>
#include "net.h"
int main(void) {
    static float input[NET_INPUT_VALUES];
    static uint8_t codes[NET_INPUT_CODES];
    static int32_t sums[NET_OUTPUT_SUMS];
    for (;;) {
        for (int i = 0; i < NET_INPUT_VALUES; i++) if (scanf("%f", &input[i]) != 1) return 0;
        net_quantize(input, codes);
        net_run(codes, sums);
        for (int i = 0; i < NET_OUTPUT_SUMS; i++) printf("%ld\n", (long)sums[i]);
    }
}
"#;

impl Scratch {
    /// Compiles these files with every warning an error, and returns the numbers that the program prints.
    fn compiled(&self, sources: [&str; 2], input: &[f32]) -> Vec<f64> {
        stdout_of(
            Command::new("cc")
                .current_dir(self.path("."))
                .args(STRICT)
                .args(sources)
                .args(["-lm", "-o", "program"]),
        );
        self.write("input.txt", String::from_iter(input.iter().map(|value| format!("{value:e}\n"))));
        let printed = stdout_of(
            Command::new(self.path("program")).stdin(fs::File::open(self.path("input.txt")).unwrap()),
        );
        printed.lines().map(|line| line.parse().unwrap()).collect()
    }
}

fn has_compiler() -> bool {
    Command::new("cc").arg("--version").output().is_ok()
        || needs::skip::<()>("a C compiler", "Install gcc").is_some()
}

/// The slots whose sums leave the integers.
fn last_sums(program: &Program) -> Vec<usize> {
    let dequantized =
        program.steps().iter().filter(|step| step.kernel == Kernel::Dequantize).map(|step| step.inputs[0]);
    let mut slots = Vec::from_iter(dequantized.chain(program.outputs().iter().copied()));
    slots.retain(|&slot| program.slots()[slot].scales().is_some());
    slots.sort_unstable();
    slots
}

#[test]
fn compiled_programs_give_our_sums_bit_for_bit() {
    if !has_compiler() {
        return;
    }
    // It only names the ports in the header's comment.
    let (scratch, network) = (Scratch::new(), graphs::single_linear(&[1.0], &[0.0]));
    for (name, program, input) in programs::hard_programs() {
        let files =
            write_c_program(&program, &network, "net", &[]).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert!(!files.source.contains("float") && !files.source.contains("alloc"));
        scratch.write("net.c", files.source).write("net.h", files.header).write("main.c", PRINT_SUMS);
        let (size, slots) = (program.slots()[0].shape.size(), last_sums(&program));
        let ours = CpuProgram::new(program, Cpu::Scalar);
        let sums = input.chunks(size).flat_map(|sample| ours.run(sample, &slots));
        let expected = Vec::from_iter(sums.flat_map(|values| values.sums().to_vec()).map(f64::from));
        assert!(scratch.compiled(["main.c", "net.c"], &input) == expected, "{name}");
    }
}

#[test]
fn weights_take_their_true_widths() {
    let weights = gaussian(4000, 1);
    let network = graphs::single_linear(&weights, &[0.0; 4]);
    for bits in clipscope_quant::Bits::ALL {
        let mut settings = Settings::plain().with_bits(bits);
        settings.edge_bits = bits;
        let plan = programs::calibrated(&network, &settings, &gaussian(2000, 2));
        let bytes = write_c(&network, &plan, "net", &[]).unwrap().constant_bytes;
        assert!((0..=1).contains(&(bytes - 500 * usize::from(bits.get()))), "{bytes} bytes at {bits} bits");
    }
}

#[test]
fn the_manuals_program_gives_the_outputs_that_were_scored() {
    let Some(scratch) = any_model::models().filter(|_| has_compiler()) else { return };
    let manual = fs::read_to_string(repository("docs/deploying.md")).unwrap();
    scratch.write("main.c", manual.split("```c\n").nth(1).unwrap().split("```").next().unwrap());
    for name in ["census", "segmenter", "regression"] {
        let flags = "--raw --device cpu --weight-bits 5 --edge-bits 3 --close-up 0 --out lenet.c";
        let report = scratch.json(&format!("quantize {name}.onnx --data {name}.npz {flags}"));
        let file = clipscope_store::read(&scratch.path(&format!("{name}.npz"))).unwrap();
        let arrays = clipscope_formats::read_tensors(&file, Some("x_test")).unwrap();
        let sample = &arrays[0].values()[..arrays[0].values().len() / 30];
        let expected = Vec::from_iter(list(&report["close_up"]["quantized"]).iter().map(number));
        let found = scratch.compiled(["main.c", "lenet.c"], sample);
        assert!(
            found.len() == expected.len() && found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5),
            "{name}"
        );
    }

    let output =
        scratch.command("quantize transformer.onnx --data transformer.npz --out t.c").output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(message.contains("(LayerNormalization)") && message.contains(".onnx"), "{message}");
    assert!(!scratch.path("t.c").exists() && !scratch.path("t.h").exists());
    scratch.write("own.h", "int mine;");
    assert!(
        scratch.refusal("quantize census.onnx --data census.npz --out own.c").contains("own.h: it exists")
    );
}

const ON_CORTEX_M: &str = r#"
#include "net.h"
void run(const float *input, int32_t *sums) {
    static uint8_t codes[NET_INPUT_CODES];
    net_quantize(input, codes);
    net_run(codes, sums);
}
"#;

/// The sums on the emulator have the report's digest, and the object file has the sizes that were told.
fn check_on_cortex_m(scratch: &Scratch, line: &str, save_input: impl Fn(&Value)) {
    let saved = scratch
        .command(&format!("quantize {line} --device cpu --calibration 100 --limit 8 --out net.c --json"))
        .output()
        .unwrap();
    let report: Value = serde_json::from_slice(&saved.stdout).unwrap();
    save_input(&report);
    let shape: clipscope_model::Shape = serde_json::from_value(report["model"]["input"].clone()).unwrap();
    let planes = floats(&scratch.path("input.npy"));
    let pixels = planes.chunks(shape.size()).take(8).flat_map(|sample| shape.interleave(sample));
    scratch
        .write("input.bin", Vec::from_iter(pixels.flat_map(f32::to_le_bytes)))
        .write("main.c", ON_CORTEX_M);
    let tool = |name: &str, line: &str| {
        let mut command = Command::new(name);
        command.current_dir(scratch.path(".")).args(line.split_whitespace());
        command
    };
    let gcc = "-mcpu=cortex-m4 -mthumb -Os -ffreestanding -Wall -Wextra -Werror";
    stdout_of(&mut tool("arm-none-eabi-gcc", &format!("{gcc} -std=c99 -c net.c")));
    stdout_of(&mut tool(
        "arm-none-eabi-gcc",
        &format!("{gcc} -nostdlib -Wl,-Ttext=0,-erun main.c net.o -lgcc -o program"),
    ));
    stdout_of(&mut tool("arm-none-eabi-objcopy", "-O binary program program.bin"));
    let symbols = stdout_of(&mut tool("arm-none-eabi-nm", "program"));
    let entry = symbols.lines().find_map(|line| line.strip_suffix(" T run")).unwrap();
    let arguments =
        ["program.bin", entry, "input.bin", "8", &report["model"]["classes"].to_string(), "sums.bin"];
    stdout_of(
        needs::peer_script("run_on_cortex_m.py").unwrap().current_dir(scratch.path(".")).args(arguments),
    );
    let mut hasher = fnv::FnvHasher::default();
    hasher.write(&scratch.read("sums.bin"));
    assert_eq!(report["sums_digest"], format!("{:016x}", hasher.finish()), "{line}");

    let sizes = stdout_of(&mut tool("arm-none-eabi-size", "net.o"));
    let sizes = Vec::from_iter(sizes.split_whitespace().filter_map(|word| word.parse::<f64>().ok()));
    let (header, told) = (String::from_utf8(scratch.read("net.h")).unwrap(), number(&report["file_bytes"]));
    println!("{line}: {told} bytes of flash told, and {sizes:?} found");
    assert!((told / sizes[0] - 1.0).abs() < 0.1, "{line}: {told} bytes of flash, not {}", sizes[0]);
    assert!(header.contains(&format!("NET_ARENA_BYTES {}\n", sizes[1] + sizes[2])), "{line}: {sizes:?}");
}

#[test]
fn an_emulated_cortex_m_gives_our_sums_in_the_flash_and_ram_that_were_told() {
    let Some((fixtures, cifar)) = needs::fixtures().zip(unpacked("cifar-10-batches-bin")) else { return };
    if Command::new("arm-none-eabi-gcc").arg("--version").output().is_err() {
        return needs::skip("a compiler for Arm", "On Debian: apt-get install gcc-arm-none-eabi")
            .unwrap_or(());
    }
    let scratch = Scratch::new();
    for (model, data, flags) in [
        (
            repository("www/models/lenet-fashion.safetensors"),
            &repository("www/data/fashion-mnist"),
            "--weight-bits 2",
        ),
        (repository("www/models/lenet-cifar10.safetensors"), &cifar, ""),
        (fixtures.join("wild/resnet20-dataparallel.th"), &cifar, "--weight-bits 3"),
        (repository("tests/fixtures/mobilenet-v3.safetensors"), &cifar, "--weight-bits 5"),
    ] {
        let line = format!("{} --data {} {flags}", model.display(), data.display());
        check_on_cortex_m(&scratch, &line, |report| drop(scratch.save_images(data, report)));
    }
    scratch.copy(&fixtures.join("cases/tabular"), ".").save_array("data.npz", "x_test");
    check_on_cortex_m(&scratch, "model.onnx --data data.npz --raw", |_| {});
}
