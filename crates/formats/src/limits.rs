//! What a file may ask for. `docs/formats.md` lists these, and each is checked before memory is set aside.

/// WebAssembly has 4 GiB for everything.
const IN_BROWSER: bool = cfg!(target_pointer_width = "32");

/// This limits a file that is read whole. Arrays of images are read piece by piece, and may be larger.
pub(crate) const FILE_BYTES: u64 = if IN_BROWSER { 1 << 30 } else { 8 << 30 };
/// This limits one gzip stream, or one entry of a zip.
pub(crate) const UNPACKED_BYTES: u64 = if IN_BROWSER { 1 << 30 } else { 2 << 30 };
/// This limits the values in all the tensors of a model together.
pub(crate) const WEIGHTS: u64 = if IN_BROWSER { 1 << 28 } else { 1 << 31 };
pub(crate) const ARCHIVE_ENTRIES: usize = 1 << 21;
pub(crate) const IMAGES: usize = 1 << 24;
pub(crate) const IMAGE_PIXELS: u64 = 1 << 27;
pub(crate) const CLASSES: u32 = 1 << 17;
pub(crate) const PICKLE_STEPS: usize = 1 << 22;
/// Containers in a pickle may be nested this deep.
pub(crate) const NESTING: usize = 64;
pub(crate) const ONNX_FIELDS: usize = 1 << 20;
pub(crate) const AXES: usize = 8;

pub(crate) fn in_gib(bytes: u64) -> String {
    format!("{} GiB", bytes >> 30)
}

/// Returns the number of values in an array of these sides, unless a model may not have so many.
pub(crate) fn count(sides: &[usize]) -> Option<usize> {
    // An empty array must not hide sides whose product overflows.
    let bound = sides.iter().fold(1u64, |count, &side| count.saturating_mul(side.max(1) as u64));
    (bound <= WEIGHTS).then(|| sides.iter().product())
}

/// An allowance counts the values that may still be made. A small file can name one tensor many times, so its
/// length is no bound.
pub(crate) struct Allowance(u64);

impl Allowance {
    pub(crate) fn new(values: u64) -> Self {
        Self(values + 1)
    }

    pub(crate) fn spend(&mut self, values: usize) -> Result<(), String> {
        let problem =
            "it asks for far more values than it holds, or than a model may have. Save the model again";
        self.0 = self.0.saturating_sub(values as u64);
        if self.is_spent() { Err(problem.into()) } else { Ok(()) }
    }

    pub(crate) fn is_spent(&self) -> bool {
        self.0 == 0
    }
}
