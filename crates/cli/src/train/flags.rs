//! The settings of one run. A study file has the same ones, under the same names.

use std::{num::NonZeroUsize, path::Path};

use clap::Args;
use clipscope_experiment::{
    Augmentation, BatchNorm, GradientCodes, GradientMethod, Optimizer, Qat, Recipe, Schedule, Scheme,
};
use clipscope_model::Architecture;
use clipscope_quant::{Bits, Estimators};
use clipscope_train::Preset;

use crate::{
    inputs::{Preparation, count},
    options::TrainingFlags,
};

#[derive(Args, Clone)]
pub(super) struct Flags {
    /// An architecture to train from scratch: lenet, resnet8, resnet20, resnet32, resnet56, cifar-resnet18,
    /// resnet18, resnet50, resnet101, mobilenet-v2, mobilenet-v3-small or mobilenet-v3-large. Anything else is
    /// taken as --init, such as bert-base or bert-large. [default: lenet]
    #[arg(long)]
    pub(super) model: Option<String>,
    /// Retrain this: any model that `clipscope quantize` opens, or a BERT or DistilBERT from a folder or hf:OWNER/NAME.
    #[arg(long, value_name = "MODEL")]
    pub(super) init: Option<String>,
    /// Decides the weights, the order, the augmentation and the dropout. [default: 0]
    #[arg(long, value_name = "N")]
    pub(super) seed: Option<u64>,
    #[command(flatten)]
    pub(super) quantization: QuantizationFlags,
    #[command(flatten)]
    pub(super) recipe: RecipeFlags,
    #[command(flatten)]
    pub(super) workers: WorkerFlags,
    #[command(flatten)]
    pub(super) data: DataFlags,
    /// This replaces the quick recipe's batch once the data has turned out to be small.
    #[arg(skip)]
    pub(super) small_batch: Option<usize>,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Quantization")]
#[command(mut_arg("bits", |bits| bits.help("The width of the codes, from 2 to 8. [default: full precision]")))]
pub(super) struct QuantizationFlags {
    #[command(flatten)]
    pub(super) quantizers: TrainingFlags,
    /// The gradient beyond a clip: ste, pwl, mad, or mph (mad for weights and pwl for activations). [default: mph]
    #[arg(long)]
    pub(super) estimator: Option<Estimators>,
    /// Fix the clips before training. Without this they are found anew at every step, by octav or max, or learned, by lsq or pact.
    #[arg(long = "static")]
    pub(super) is_static: bool,
}

#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Recipe")]
pub(super) struct RecipeFlags {
    /// The defaults of the flags below: quick, retrain, cifar, or the paper's imagenet, imagenet-short,
    /// imagenet-long or squad. [default: quick; with --init retrain; for BERT squad]
    #[arg(long = "recipe", value_name = "NAME")]
    pub(super) preset: Option<Preset>,
    /// Passes over the training samples. 0 scores a fine-tuned BERT as it is.
    #[arg(long, value_name = "N")]
    pub(super) epochs: Option<usize>,
    /// Samples in a step, for each worker. [default: the recipe's, or from scratch on small data as few as 16,
    /// shared out among the workers]
    #[arg(long, value_name = "N", value_parser = count)]
    pub(super) batch: Option<NonZeroUsize>,
    /// The highest learning rate.
    #[arg(long, value_name = "RATE", allow_hyphen_values = true)]
    pub(super) lr: Option<f64>,
    /// The batch that --lr is for. The rate is scaled in proportion to the batch of all workers together, and warms
    /// up to that. [default: without --lr, the recipe's batch if this one is larger]
    #[arg(long, value_name = "N", value_parser = count)]
    pub(super) base_batch: Option<NonZeroUsize>,
    /// sgd or adamw.
    #[arg(long)]
    pub(super) optimizer: Option<Optimizer>,
    /// Scale the gradients down to this length, if together they are longer.
    #[arg(long, value_name = "NORM", allow_hyphen_values = true)]
    pub(super) max_grad_norm: Option<f64>,
    /// Of SGD, or AdamW's first beta.
    #[arg(long, allow_hyphen_values = true)]
    pub(super) momentum: Option<f64>,
    /// With sgd on every trained parameter, and with adamw on every matrix.
    #[arg(long, value_name = "DECAY", allow_hyphen_values = true)]
    pub(super) weight_decay: Option<f64>,
    /// constant, step, cosine, one-cycle or linear.
    #[arg(long)]
    pub(super) schedule: Option<Schedule>,
    /// How often the step schedule divides the rate by 10.
    #[arg(long, value_name = "N", value_parser = count)]
    pub(super) step_epochs: Option<NonZeroUsize>,
    /// Raise the rate in a line over this many epochs. [default for a rate that is scaled up: a tenth of them, to 5]
    #[arg(long, value_name = "EPOCHS", allow_hyphen_values = true)]
    pub(super) warmup: Option<f64>,
    /// none, flip, crop-flip or resized-crop.
    #[arg(long)]
    pub(super) augment: Option<Augmentation>,
    /// In place of the probability of the model's dropout layers.
    #[arg(long, value_name = "P", allow_hyphen_values = true)]
    pub(super) dropout: Option<f32>,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Workers")]
pub(super) struct WorkerFlags {
    /// One for each GPU, or on the CPU for each share of the cores. [default: 1, or under MPI one for each process]
    #[arg(id = "workers", long, value_name = "N", value_parser = count)]
    pub(super) count: Option<NonZeroUsize>,
    #[command(flatten)]
    pub(super) sharing: SharingFlags,
}

#[derive(Args, Clone, Copy)]
pub(super) struct SharingFlags {
    /// Whose statistics batch norm uses: local, broadcast or synchronized. [default: broadcast]
    #[arg(long, value_name = "MODE")]
    pub(super) batch_norm: Option<BatchNorm>,
    /// all-reduce, as DistributedDataParallel, or gather, as the older DataParallel. [default: all-reduce]
    #[arg(long)]
    pub(super) scheme: Option<Scheme>,
    #[command(flatten)]
    pub(super) gradients: GradientFlags,
}

#[derive(Args, Clone, Copy)]
pub(super) struct GradientFlags {
    /// Send gradients in 8, 4 or 2 bits. What rounding misses goes into the next step. [default: as floats]
    #[arg(long, value_name = "N", value_parser = gradient_width)]
    gradient_bits: Option<Bits>,
    /// What clips each block of them: octav or max. [default: octav]
    #[arg(long, value_name = "METHOD", requires = "gradient_bits")]
    gradient_method: Option<GradientMethod>,
}

fn gradient_width(text: &str) -> Result<Bits, &'static str> {
    text.parse().ok().filter(|bits| GradientCodes::WIDTHS.contains(bits)).ok_or("expected 8, 4 or 2")
}

impl GradientFlags {
    pub(super) fn codes(self) -> Option<GradientCodes> {
        self.gradient_bits
            .map(|bits| GradientCodes { bits, method: self.gradient_method.unwrap_or_default() })
    }
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Data")]
#[command(mut_arg("mean", |mean| mean.help(
    "An input is (pixel / 255 - mean) / std. One figure, or one for each channel with commas between. \
     [default: 0.5 from scratch; with --init, the model's files or its answers decide]"
)))]
pub(super) struct DataFlags {
    /// Labelled images, in any form that `clipscope quantize` reads, or SQuAD's JSON. Without a test split, a tenth
    /// is held out.
    /// [default: the built-in part of fashion-mnist]
    #[arg(long, value_name = "PATH")]
    pub(super) data: Option<String>,
    /// What the experiment calls the data. [default: --data]
    #[arg(long, value_name = "NAME")]
    pub(super) data_name: Option<String>,
    /// Train on only the first N samples.
    #[arg(long, value_name = "N", value_parser = count)]
    pub(super) limit: Option<NonZeroUsize>,
    /// Test on only the first N samples.
    #[arg(long, value_name = "N", value_parser = count)]
    pub(super) test_limit: Option<NonZeroUsize>,
    /// For BERT: the tokens in a window of a question and its context. [default: 384]
    #[arg(long, value_name = "N", value_parser = count)]
    pub(super) max_length: Option<NonZeroUsize>,
    /// For BERT: the tokens of a long context that each window shares with the next. [default: a third of them]
    #[arg(long, value_name = "N")]
    pub(super) overlap: Option<usize>,
    #[command(flatten)]
    pub(super) preparation: Preparation,
}

impl Flags {
    /// Returns the architecture and the model to start from. A `--model` that is no architecture counts as `--init`.
    pub(super) fn start(&self) -> (Option<&str>, Option<&str>) {
        match (self.model.as_deref(), self.init.as_deref()) {
            (Some(file), None) if file.parse::<Architecture>().is_err() => (None, Some(file)),
            both => both,
        }
    }

    pub(super) fn names_data(&self) -> bool {
        self.data.data.is_some()
    }

    pub(super) fn files(&self) -> impl Iterator<Item = &Path> {
        [self.start().1, self.data.data.as_deref(), self.data.preparation.classes.as_deref()]
            .into_iter()
            .flatten()
            .map(Path::new)
    }

    /// Whether some flag shapes quantizers that, with no width, the run will not have.
    pub(super) fn has_idle_quantizers(&self) -> bool {
        !self.quantization.quantizers.has_width() && self.quantization.over(Qat::default()) != Qat::default()
    }
}

impl QuantizationFlags {
    pub(super) fn over(&self, mut base: Qat) -> Qat {
        base.settings = self.quantizers.over(base.settings);
        base.estimator = self.estimator.unwrap_or(base.estimator);
        base.is_static |= self.is_static;
        base
    }
}

impl RecipeFlags {
    pub(super) fn over(&self, mut base: Recipe) -> Recipe {
        base.epochs = self.epochs.unwrap_or(base.epochs);
        base.batch = self.batch.map_or(base.batch, usize::from);
        base.lr = self.lr.unwrap_or(base.lr);
        base.base_batch = self.base_batch.map(usize::from).or(base.base_batch);
        base.optimizer = self.optimizer.unwrap_or(base.optimizer);
        base.max_grad_norm = self.max_grad_norm.or(base.max_grad_norm);
        base.momentum = self.momentum.unwrap_or(base.momentum);
        base.weight_decay = self.weight_decay.unwrap_or(base.weight_decay);
        base.schedule = self.schedule.unwrap_or(base.schedule);
        base.step_epochs = self.step_epochs.map_or(base.step_epochs, usize::from);
        base.warmup = self.warmup.unwrap_or(base.warmup);
        base.augment = self.augment.unwrap_or(base.augment);
        base.dropout = self.dropout.or(base.dropout);
        base
    }
}

impl WorkerFlags {
    pub(super) fn over(&self, mut base: Recipe) -> Recipe {
        base.workers = self.count.map_or(base.workers, usize::from);
        base.batch_norm = self.sharing.batch_norm.unwrap_or(base.batch_norm);
        base.scheme = self.sharing.scheme.unwrap_or(base.scheme);
        base.gradient_bits = self.sharing.gradients.gradient_bits.or(base.gradient_bits);
        base.gradient_method = self.sharing.gradients.gradient_method.unwrap_or(base.gradient_method);
        base
    }
}
