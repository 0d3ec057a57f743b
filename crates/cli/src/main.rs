//! The `clipscope` command.

/// As `eprintln!`, which panics on a closed pipe or a full disk, while the result must still be saved.
macro_rules! say {
    ($($words:tt)*) => {
        _ = std::io::Write::write_all(&mut std::io::stderr(), crate::print::harmless(&(format!($($words)*) + "\n")).as_bytes())
    };
}

mod clip;
mod completions;
mod data;
mod embedded;
mod export;
mod inputs;
mod options;
mod outputs;
mod print;
mod progress;
mod quantize;
#[cfg(feature = "train")]
mod train;

use std::{io::Write, net::IpAddr, process::ExitCode};

use anyhow::{Result, anyhow, ensure};
use clap::{CommandFactory, Parser};
use clipscope_experiment::Document;
use clipscope_gpu::Adapters;

/// Quantize neural networks, and compare max-scaling with OCTAV's optimal clipping.
#[derive(Parser)]
#[command(name = "clipscope", version)]
enum Command {
    /// Serve the playground page.
    Serve {
        /// [default: 8080, or any free port if that is taken]
        #[arg(long)]
        port: Option<u16>,
        /// The address to listen on. Browsers offer WebGPU only on loopback or over HTTPS.
        #[arg(long, default_value = "127.0.0.1")]
        host: IpAddr,
    },
    /// Find the clips of the tensors in a safetensors, PyTorch, ONNX or NumPy file.
    Clip(clip::Arguments),
    /// Quantize a model, run it in integers, score it, and save it as ONNX, LiteRT or C.
    Quantize(Box<quantize::Arguments>),
    /// Train a model, in full precision or with its quantizers in the loop.
    #[cfg(feature = "train")]
    Train(Box<train::Arguments>),
    /// Train every setting and seed of a study file. Run it again to continue.
    #[cfg(feature = "train")]
    Study(train::StudyArguments),
    /// Find each method's clip for every tensor of a BERT, and time OCTAV against the sweep.
    #[cfg(feature = "train")]
    Calibrate(train::CalibrateArguments),
    /// Time an epoch by workers and batch, or analyse times that were taken elsewhere.
    #[cfg(feature = "train")]
    Scale(Box<train::ScaleArguments>),
    /// Time an all-reduce by its size, and fit the link's latency and bandwidth.
    #[cfg(feature = "train")]
    Allreduce(train::AllReduceArguments),
    /// List this machine's GPUs, with their numbers for --gpus.
    Gpus,
    /// Print the JSON Schema of the experiment documents.
    Schema,
    /// Download data sets.
    #[command(subcommand)]
    Data(data::Command),
    /// Print a script that completes these commands in a shell.
    Completions {
        /// For example, in ~/.bashrc: source <(clipscope completions bash)
        shell: clap_complete::Shell,
    },
}

fn main() -> ExitCode {
    set_library_defaults();
    let outcome = match Command::parse() {
        Command::Serve { port, host } => serve(host, port),
        Command::Clip(arguments) => pollster::block_on(clip::run(&arguments)),
        Command::Quantize(arguments) => pollster::block_on(quantize::run(&arguments)),
        #[cfg(feature = "train")]
        Command::Train(arguments) => return train::run(&arguments).unwrap_or_else(fail),
        #[cfg(feature = "train")]
        Command::Study(arguments) => return train::study(&arguments).unwrap_or_else(fail),
        #[cfg(feature = "train")]
        Command::Scale(arguments) => return train::scale(&arguments).unwrap_or_else(fail),
        #[cfg(feature = "train")]
        Command::Allreduce(arguments) => return train::all_reduce(&arguments).unwrap_or_else(fail),
        #[cfg(feature = "train")]
        Command::Calibrate(arguments) => train::calibrate(&arguments),
        Command::Gpus => {
            print::to_stdout(&print::harmless(&print::gpus(&pollster::block_on(Adapters::find()))))
        }
        Command::Schema => print::to_stdout(&Document::schema()),
        Command::Data(command) => data::run(&command),
        Command::Completions { shell } => completions::run(shell, Command::command()),
    };
    outcome.map_or_else(fail, |()| ExitCode::SUCCESS)
}

fn fail(error: anyhow::Error) -> ExitCode {
    complain(&error).into()
}

/// Prints the error, and returns its exit code.
fn complain(error: &anyhow::Error) -> u8 {
    let message = print::harmless(&format!("{error:#}").replace('\n', " "));
    let is_gpus = matches!(error.downcast_ref(), Some(clipscope_engine::Error::Gpu(_)));
    // In one write, so that the lines of several processes do not mix.
    let lines =
        error.downcast_ref().map(|lacking: &inputs::Lacking| lacking.export_help()).unwrap_or_default();
    let line = format!("error: {message}{}\n{lines}", if is_gpus { ". Try --device cpu" } else { "" });
    std::io::stderr().write_all(line.as_bytes()).ok();
    #[cfg(feature = "train")]
    if let Some(clipscope_train::TrainError::Device(_) | clipscope_train::TrainError::Group(_)) =
        error.downcast_ref()
    {
        return 1;
    }
    match error.is::<quantize::OverBudget>() {
        true => 3,
        false if is_gpus => 1,
        false => 2,
    }
}

fn serve(host: IpAddr, port: Option<u16>) -> Result<()> {
    let files = embedded::site();
    ensure!(
        files.contains_key("index.html"),
        "this binary was built without its page. Run `rustup target add wasm32-unknown-unknown`, and then `cargo install --force` it, with its default features"
    );
    clipscope_site::serve(files, host, port).map_err(|error| anyhow!("{error} (--port)"))
}

#[expect(
    unsafe_code,
    reason = "the Vulkan loader and Open MPI take these settings only from the environment"
)]
fn set_library_defaults() {
    let unset = |name| std::env::var_os(name).is_none();
    let is_headless = cfg!(target_os = "linux")
        && ["XDG_RUNTIME_DIR", "MESA_VK_DEVICE_SELECT", "DRI_PRIME"].into_iter().all(unset);
    let switches = [
        // Without a desktop, Mesa's device-selection layer prints errors about Wayland that look like ours.
        ("NODEVICE_SELECT", is_headless),
        // A bucket that waits for the network would otherwise take half a core from the backward pass.
        ("OMPI_MCA_mpi_yield_when_idle", cfg!(feature = "mpi")),
    ];
    for (name, _) in switches.into_iter().filter(|&(name, is_wanted)| is_wanted && unset(name)) {
        // SAFETY: `main` calls this first, while there is no other thread to read the environment.
        unsafe { std::env::set_var(name, "1") };
    }
}
