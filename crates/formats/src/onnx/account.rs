//! What an ONNX model's metadata, and the configs beside it, say about its inputs and classes.

use std::cell::OnceCell;

use super::{Feed, Onnx, proto};
use crate::{
    FormatError,
    stated::{Account, Config, Described, Library},
};

impl Onnx {
    /// Gathers what the files say about this output, or about the likeliest one if none is given.
    pub(crate) fn account(&self, output: Option<&str>) -> Result<Account, FormatError> {
        let (config, classes) = (Config::beside(&self.file)?, OnceCell::new());
        let count = || {
            let input = Feed::Images(self.usual_input()?);
            let output = output.or_else(|| Some(self.candidates(input).first()?.0))?;
            self.classes(input, output)
        };
        let described = Described {
            file: &self.file,
            metadata: &self.metadata,
            usual_input: self.usual_input(),
            accepts: &|input| self.accepts(input),
            classes: &|| *classes.get_or_init(count),
        };
        let mut account =
            Account::gather(&described, config.as_ref().map(|it| (it, self.may_be_described_by(it))))?;
        account.stated.normalization.take_if(|_| self.takes_bytes());
        Ok(account)
    }

    /// Checks that the graph has the operators that are typical of the family that the config names.
    fn may_be_described_by(&self, config: &Config) -> bool {
        let is_of = |families: &[&str]| families.iter().any(|family| config.architecture().contains(family));
        let is_for_images = config.library == Library::Timm
            || config.json["architectures"].to_string().contains("ImageClassification")
            || config.json.get("num_channels").is_some();
        is_for_images
            && (!is_of(&["vit", "deit", "beit", "swin", "convnext"]) || self.has("Erf") || self.has("Gelu"))
            && (!is_of(&["resne", "regnet"]) || (self.has("Add") && self.has("Conv")))
            && (!is_of(&["mobilenet", "efficientnet", "mnasnet", "resnext"]) || self.has_groups())
            && !(config.architecture().starts_with("resnet") && !is_of(&["blur"]) && self.has_groups())
    }

    /// Whether its input is uint8, so that it does its own normalizing.
    fn takes_bytes(&self) -> bool {
        self.inputs().first().is_some_and(|input| input.elem_type() == proto::data_type::UINT8)
    }

    fn has(&self, operator: &str) -> bool {
        self.graph().node.iter().any(|node| node.op_type == operator)
    }

    /// Whether a convolution is depthwise, or has groups of another size.
    fn has_groups(&self) -> bool {
        self.graph().node.iter().any(|node| node.int("group", 1) > 1)
    }
}
