//! `clipscope completions`.

use std::{any::TypeId, fmt::Display};

use anyhow::Result;
use clap::{Arg, Command, ValueHint};
use clap_complete::Shell;
use clipscope_experiment::DeviceChoice;
use clipscope_model::{Architecture, Signedness};
use clipscope_quant::{Bits, Granularity, GridKind, Method};

use crate::print;

pub(crate) fn run(shell: Shell, command: Command) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut with_choices(command), "clipscope", &mut script);
    print::to_stdout(&String::from_utf8(script)?)
}

fn with_choices(command: Command) -> Command {
    command.mut_args(offer_choices).mut_subcommands(with_choices)
}

/// Settings parse themselves, so clap knows neither their words nor which text is a path.
fn offer_choices(flag: Arg) -> Arg {
    let parsed = flag.get_value_parser().type_id();
    match choices().into_iter().find(|choice| parsed == choice.0) {
        Some((_, words)) => {
            flag.value_parser(words.into_iter().map(|word| &*word.leak()).collect::<Vec<_>>())
        }
        None if ["model", "init", "data", "classes"].contains(&flag.get_id().as_str()) => {
            flag.value_hint(ValueHint::AnyPath)
        }
        None => flag,
    }
}

fn choices() -> Vec<(TypeId, Vec<String>)> {
    fn of<T: Display + 'static>(values: &[T]) -> (TypeId, Vec<String>) {
        (TypeId::of::<T>(), values.iter().map(T::to_string).collect())
    }
    let methods = ["max", "octav", "sweep", "percentile:99.9", "sigma:3", "entropy"];
    vec![
        (TypeId::of::<Method>(), methods.map(String::from).into()),
        of(&Bits::ALL),
        of(Architecture::ALL),
        of(DeviceChoice::ALL),
        of(Granularity::ALL),
        of(GridKind::ALL),
        of(Signedness::ALL),
        #[cfg(feature = "train")]
        of(clipscope_experiment::Augmentation::ALL),
        #[cfg(feature = "train")]
        of(clipscope_experiment::BatchNorm::ALL),
        #[cfg(feature = "train")]
        of(clipscope_experiment::Optimizer::ALL),
        #[cfg(feature = "train")]
        of(clipscope_experiment::Schedule::ALL),
        #[cfg(feature = "train")]
        of(clipscope_experiment::Scheme::ALL),
        #[cfg(feature = "train")]
        of(clipscope_quant::Estimators::ALL),
        #[cfg(feature = "train")]
        of(clipscope_train::Preset::ALL),
    ]
}
