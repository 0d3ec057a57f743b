//! Deciding whether a `config.json` describes the weights beside it.

use clipscope_model::{Architecture, Blueprint, Tensor};

use super::{Config, Library, Verdict, timm, transformers};

impl Config {
    /// Tells whether these tensors have the names and the classes of the model that it describes.
    pub(crate) fn may_describe(&self, tensors: &[Tensor]) -> bool {
        let has_classes = self.class_count().is_none_or(|count| {
            count == 0 || tensors.iter().any(|tensor| tensor.shape().len() > 1 && tensor.shape()[0] == count)
        });
        has_classes
            && match self.library {
                Library::Timm => timm::has_named_layers(self, tensors),
                Library::Transformers => transformers::has_its_prefix(self, tensors),
            }
    }

    pub(crate) fn judge(&self, blueprint: &Blueprint, tensors: &[Tensor]) -> Verdict {
        if !self.may_describe(tensors) || self.class_count().is_some_and(|count| count != blueprint.classes())
        {
            return Verdict::Unrelated;
        }
        match self.library {
            // Any plain stack passes for a LeNet, so only the names of its layers can tie a config to it.
            Library::Timm if blueprint.name() == Architecture::Lenet.to_string() => {
                if self.pretrained()["first_conv"].is_null() {
                    Verdict::Unrelated
                } else {
                    Verdict::Lacking
                }
            }
            Library::Timm => timm::judge(self, blueprint),
            Library::Transformers => transformers::judge(self, blueprint),
        }
    }
}
