//! Flags that the commands share.

use clap::{Arg, ArgAction, ArgMatches, Args, Command, FromArgMatches};
use clipscope_engine::{Device, Error};
use clipscope_experiment::DeviceChoice;
use clipscope_model::{Reach, SETTINGS, Setting, Settings};

pub(crate) type TensorFlags = SettingFlags<{ Reach::Tensor as u8 }>;
#[cfg(feature = "train")]
pub(crate) type TrainingFlags = SettingFlags<{ Reach::Training as u8 }>;
pub(crate) type QuantizingFlags = SettingFlags<{ Reach::Quantizing as u8 }>;
#[cfg(feature = "train")]
pub(crate) type DistillingFlags = SettingFlags<{ Reach::Quantizing as u8 }, { Reach::Quantizing as u8 }>;

/// A flag for each setting that has a say in this [`Reach`], but in none before `FROM`. It holds those that were given, in the
/// table's order.
#[derive(Clone)]
pub(crate) struct SettingFlags<const REACH: u8, const FROM: u8 = 0>(Vec<(&'static Setting, String)>);

impl<const REACH: u8, const FROM: u8> SettingFlags<REACH, FROM> {
    pub(crate) fn settings() -> impl Iterator<Item = &'static Setting> {
        SETTINGS.iter().filter(|setting| (FROM..=REACH).contains(&(setting.reach as u8)))
    }

    /// `base`, changed by the flags that were given.
    pub(crate) fn over(&self, mut base: Settings) -> Settings {
        for (setting, text) in &self.0 {
            (setting.in_model.parse)(&mut base, text).expect("clap has checked the value");
        }
        base
    }

    #[cfg(feature = "train")]
    pub(crate) fn has_width(&self) -> bool {
        self.0.iter().any(|given| given.0.is_a_width())
    }
}

impl<const REACH: u8, const FROM: u8> Args for SettingFlags<REACH, FROM> {
    fn augment_args(command: Command) -> Command {
        command.args(
            Self::settings().map(flag).map(|flag| if FROM > 0 { flag.requires("distill") } else { flag }),
        )
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

impl<const REACH: u8, const FROM: u8> FromArgMatches for SettingFlags<REACH, FROM> {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let given =
            |setting: &'static Setting| Some((setting, matches.get_one::<String>(setting.key)?.clone()));
        Ok(Self(Self::settings().filter_map(given).collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        self.0.extend(Self::from_arg_matches(matches)?.0);
        Ok(())
    }
}

fn flag(setting: &'static Setting) -> Arg {
    let check =
        |text: &str| (setting.in_model.parse)(&mut Settings::default(), text).map(|()| text.to_owned());
    let flag = Arg::new(setting.key).long(setting.key).action(ArgAction::Set).value_parser(check);
    match setting.value_name.zip(setting.default_text()) {
        Some((name, default)) => flag.value_name(name).help(format!("{} [default: {default}]", setting.help)),
        None => flag.num_args(0).default_missing_value("true").help(setting.help),
    }
}

#[derive(Args)]
pub(crate) struct DeviceFlag {
    /// auto, cpu or gpu. gpu accepts a software adapter, and fails rather than fall back.
    #[arg(id = "device", long, default_value = "auto")]
    pub(crate) choice: DeviceChoice,
    /// The GPUs to use, by the numbers that `clipscope gpus` lists, such as 2,3. Only training uses more than the first.
    /// [default: those of CUDA_VISIBLE_DEVICES or Slurm's grant, or else all]
    #[arg(long, value_name = "N", value_delimiter = ',')]
    pub(crate) gpus: Vec<usize>,
}

impl DeviceFlag {
    pub(crate) async fn open(&self) -> Result<Device, Error> {
        Device::open_among(self.choice, &self.gpus).await
    }
}
