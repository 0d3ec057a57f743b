//! How images and labels are brought to a network, but for the mean and the std.

use std::{fmt, num::NonZeroU32, str::FromStr};

use clipscope_quant::{SettingError, keyword_enum};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The longest side that may be asked for. It is far above the input of any classifier.
const LONGEST_SIDE: usize = 4096;

/// The steps run in the order of the fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Preprocessing {
    /// Arrays enter the model as they are: they are no pixels, and get no mean or std.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub raw: bool,
    /// The value of white, in 16-bit images and in arrays that are not bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub white: Option<NonZeroU32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub alpha: Option<Alpha>,
    pub resize: Option<Resize>,
    /// If this is absent, resizing is bilinear.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub interpolation: Option<Interpolation>,
    /// If this is present, an image keeps its proportions and is scaled to fit within the final size. This grey
    /// fills the border.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pad: Option<u8>,
    /// From the centre. A smaller image gets a black border.
    pub crop: Option<Size>,
    /// Blue first, as OpenCV has it. The mean and the std are then in that order too.
    pub bgr: bool,
}

keyword_enum! {
    /// What becomes of an image's transparency.
    #[non_exhaustive]
    pub enum Alpha {
        /// The colours are taken without it, as Pillow's `convert` does.
        Drop = "drop",
        /// It is the picture, as when a drawing is saved from a canvas.
        Only = "only",
        OnWhite = "on-white",
        OnBlack = "on-black",
    }
}

keyword_enum! {
    /// Pillow's filters of these names. All but the nearest are antialiased when they shrink.
    #[non_exhaustive]
    pub enum Interpolation {
        Nearest = "nearest",
        Bilinear = "bilinear",
        Bicubic = "bicubic",
        Lanczos = "lanczos",
    }
}

keyword_enum! {
    /// How labels become the numbers of a model's outputs.
    pub enum Numbering {
        /// A number is its output. Names are in the order of their list, or else sorted.
        AsItIs = "as-is",
        FromOne = "from-1",
        /// Labels are in the order of their text, as in torchvision's `ImageFolder`, which puts 10 before 2.
        Sorted = "sorted",
        /// Labels are in the order of their numbers, with no gaps.
        Ranked = "ranked",
        /// Output 0 is no class, as in TensorFlow's ImageNet models.
        AfterBackground = "after-background",
    }
}

/// Written `224` for a square, or `HEIGHTxWIDTH`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", try_from = "String")]
pub struct Size {
    pub height: usize,
    pub width: usize,
}

/// The size that an image is scaled to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(into = "String", try_from = "String")]
#[non_exhaustive]
pub enum Resize {
    /// The length of the shorter side, written `256`. The proportions are kept.
    ShorterSide(usize),
    /// An exact size, written `HEIGHTxWIDTH`.
    Exactly(Size),
}

impl Resize {
    /// The size that an image gets.
    pub fn of(self, image: Size) -> Size {
        let shorter = image.height.min(image.width).max(1) as u64;
        match self {
            Self::Exactly(size) => size,
            Self::ShorterSide(side) => {
                let scaled =
                    |len: usize| (len as u64 * side as u64 / shorter).try_into().unwrap_or(usize::MAX);
                Size { height: scaled(image.height), width: scaled(image.width) }
            }
        }
    }
}

impl FromStr for Resize {
    type Err = SettingError;

    fn from_str(text: &str) -> Result<Self, SettingError> {
        let side = |text: &str| text.trim().parse().ok().filter(|side| (1..=LONGEST_SIDE).contains(side));
        match text.split(['x', 'X', '×', ',']).map(side).collect::<Vec<_>>()[..] {
            [Some(side)] => Ok(Self::ShorterSide(side)),
            [Some(height), Some(width)] => Ok(Self::Exactly(Size { height, width })),
            _ => Err(SettingError::new("a side such as 224, or HEIGHTxWIDTH, from 1 to 4096", text)),
        }
    }
}

impl Size {
    /// The largest size with its proportions that fits within the frame.
    pub fn fitted_within(self, frame: Self) -> Self {
        let scale = (frame.height as f64 / self.height as f64).min(frame.width as f64 / self.width as f64);
        let scaled = |len: usize| ((len as f64 * scale).round() as usize).max(1);
        Self { height: scaled(self.height), width: scaled(self.width) }
    }
}

impl FromStr for Size {
    type Err = SettingError;

    fn from_str(text: &str) -> Result<Self, SettingError> {
        Ok(text.parse::<Resize>()?.of(Self { height: 1, width: 1 }))
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.height, self.width)
    }
}

impl fmt::Display for Resize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ShorterSide(side) => side.fmt(f),
            Self::Exactly(size) => size.fmt(f),
        }
    }
}

macro_rules! stored_as_text {
    ($($kind:ty),*) => {$(
        impl From<$kind> for String {
            fn from(value: $kind) -> Self {
                value.to_string()
            }
        }

        impl TryFrom<String> for $kind {
            type Error = SettingError;

            fn try_from(text: String) -> Result<Self, SettingError> {
                text.parse()
            }
        }
    )*};
}

stored_as_text!(Size, Resize);
