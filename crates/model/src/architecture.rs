//! The names of the built-in architectures.

use clipscope_quant::keyword_enum;

keyword_enum! {
    #[non_exhaustive]
    pub enum Architecture {
        /// Convolutions and then linear layers, of any width and depth, with or without batch norm.
        Lenet = "lenet",
        Resnet8 = "resnet8",
        Resnet20 = "resnet20",
        Resnet32 = "resnet32",
        Resnet56 = "resnet56",
        /// ResNet-18 whose stem neither strides nor pools.
        CifarResnet18 = "cifar-resnet18",
        Resnet18 = "resnet18",
        Resnet50 = "resnet50",
        Resnet101 = "resnet101",
        MobilenetV2 = "mobilenet-v2",
        MobilenetV3Small = "mobilenet-v3-small",
        MobilenetV3Large = "mobilenet-v3-large",
    }
}
