//! `clipscope completions`.

use std::{any::TypeId, fmt::Display};

use anyhow::Result;
use clap::{Arg, Command, ValueHint};
use clap_complete::Shell;
use clipscope_experiment::DeviceChoice;
use clipscope_model::{Architecture, Setting};
use clipscope_quant::{Bits, Method};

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
    let by_type = choices().into_iter().find(|choice| parsed == choice.0).map(|choice| choice.1);
    let setting = Setting::named(flag.get_id().as_str()).filter(|setting| setting.value_name.is_some());
    match by_type.or(setting.map(|setting| (setting.words)())) {
        Some(words) => flag.value_parser(words.into_iter().map(|word| &*word.leak()).collect::<Vec<_>>()),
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
    vec![
        (TypeId::of::<Method>(), Setting::named("method").map_or(Vec::new(), |it| (it.words)())),
        of(&Bits::ALL),
        of(Architecture::ALL),
        of(DeviceChoice::ALL),
        #[cfg(feature = "train")]
        of(clipscope_experiment::Augmentation::ALL),
        #[cfg(feature = "train")]
        of(clipscope_experiment::BatchNorm::ALL),
        #[cfg(feature = "train")]
        of(clipscope_experiment::GradientMethod::ALL),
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
