//! Settings have one spelling, shared by flags, links and JSON.

/// Text that does not name a valid setting.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {expected}, found \"{found}\"")]
pub struct SettingError {
    expected: String,
    found: String,
}

impl SettingError {
    pub fn new(expected: impl Into<String>, found: impl ToString) -> Self {
        Self { expected: expected.into(), found: found.to_string() }
    }
}

/// Declares an enum whose variants print, parse and serialize as the given words.
#[macro_export]
macro_rules! keyword_enum {
    ($(#[$meta:meta])* pub enum $name:ident { $($(#[$doc:meta])* $variant:ident = $word:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        pub enum $name {
            $($(#[$doc])* #[serde(rename = $word)] $variant,)+
        }

        impl $name {
            /// Lists every variant, in the order of declaration.
            pub const ALL: &[Self] = &[$(Self::$variant),+];
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(match self { $(Self::$variant => $word),+ })
            }
        }

        impl std::str::FromStr for $name {
            type Err = $crate::SettingError;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                match text.trim().to_ascii_lowercase().as_str() {
                    $($word => Ok(Self::$variant),)+
                    _ => Err($crate::SettingError::new([$($word),+].join(" or "), text)),
                }
            }
        }
    };
}

/// Reads a clip, which must be finite and at least 0.
pub fn parse_clip(text: &str) -> Result<f32, SettingError> {
    let clip = text.parse().ok().filter(|clip: &f32| clip.is_finite() && *clip >= 0.0);
    clip.ok_or_else(|| SettingError::new("a clip of at least 0", text))
}
