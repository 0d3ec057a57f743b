//! What follows `hf:`, and the files that it stands for.

use percent_encoding::percent_decode_str;

/// Each part is safe both in an address and in a path.
pub struct HubName {
    /// This has the form `OWNER/NAME`.
    pub repository: String,
    pub revision: String,
    pub file: Option<String>,
}

impl HubName {
    /// A repository's weights are the first of these that it has.
    pub const USUAL_FILES: [&str; 4] =
        ["model.safetensors", "pytorch_model.bin", "model.onnx", "onnx/model.onnx"];
    /// These are read beside the weights.
    pub const CONFIGS: [&str; 2] = ["config.json", "preprocessor_config.json"];
    /// Optimum and PyTorch append these to an ONNX file's name for its external data.
    pub const DATA_SUFFIXES: [&str; 2] = ["_data", ".data"];

    pub fn parse(name: &str) -> Option<Self> {
        let (path, revision) = name.split_once('@').unwrap_or((name, "main"));
        let (repository, file) = split_after(path, 2);
        let (revision, file) = match file {
            Some(_) => (revision, file),
            // A pull request's revision is `refs/pr/N`. Any other slash in one is written `%2F`.
            None if name.contains('@') => {
                split_after(revision, if revision.starts_with("refs/") { 3 } else { 1 })
            }
            None => (revision, None),
        };
        let revision = percent_decode_str(revision).decode_utf8().ok()?;
        // The cache puts `--` between the owner and the name, so Hugging Face allows it in neither.
        let is_valid = repository.contains('/')
            && !repository.contains("--")
            && [repository, &revision]
                .into_iter()
                .chain(file)
                .flat_map(|path| path.split('/'))
                .all(Self::is_plain);
        is_valid.then(|| Self {
            repository: repository.into(),
            revision: revision.into(),
            file: file.map(String::from),
        })
    }

    /// Its revision, unless that is the usual one.
    pub(crate) fn named_revision(&self) -> Option<&str> {
        Some(self.revision.as_str()).filter(|&it| it != "main")
    }

    /// The address of one of its files, below a server's.
    pub fn path_of(&self, revision: &str, file: &str) -> String {
        format!("{}/resolve/{}/{file}", self.repository, revision.replace('/', "%2F"))
    }

    /// Tells whether the text can only be one name inside a folder.
    pub fn is_plain(part: &str) -> bool {
        (1..=255).contains(&part.len())
            && !part.starts_with('.')
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    }
}

/// Splits a path after this many parts.
fn split_after(path: &str, parts: usize) -> (&str, Option<&str>) {
    path.match_indices('/')
        .nth(parts - 1)
        .map_or((path, None), |(at, _)| (&path[..at], Some(&path[at + 1..])))
}
