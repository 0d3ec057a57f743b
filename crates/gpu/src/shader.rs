//! The kernels in `shaders/`, each joined to the shared files that it needs.

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shader {
    pub(crate) name: &'static str,
    parts: &'static [&'static str],
    /// WGSL that is written at run time, and that the parts use. It tells apart two shaders of one name.
    pub(crate) generated: String,
}

macro_rules! wgsl {
    ($($path:literal),+) => { include_str!(concat!("../../../shaders/", $($path,)+ ".wgsl")) };
}

macro_rules! shaders {
    ($($constant:ident = $name:literal with [$($shared:literal),+];)+) => {$(
        pub(crate) const $constant: Shader = Shader {
            name: $name,
            parts: &[wgsl!("shared/grid"), $(wgsl!("shared/", $shared),)+ wgsl!($name)],
            generated: String::new(),
        };
    )+};
}

shaders! {
    MAX = "max" with ["rows"];
    HISTOGRAM = "histogram" with ["rows", "wide_add"];
    HISTOGRAM_PAGES = "histogram_pages" with ["rows"];
    COPY = "copy" with ["rows"];
    SWEEP = "sweep" with ["rows"];
    OCTAV_ROWS = "octav_rows" with ["rows"];
    OCTAV_BINS = "octav_bins" with ["rows", "bins", "wide_add"];
    OCTAV_SOLVE = "octav_solve" with ["rows", "bins"];
    RECURSION_PASS = "recursion_pass" with ["rows", "total"];
    RECURSION_STEP = "recursion_step" with ["rows", "total"];
    FAKE_QUANTIZE = "fake_quantize" with ["rows"];
    FAKE_GRADIENT = "fake_gradient" with ["rows"];
    CONV_FORWARD = "conv_forward" with ["product"];
    CONV_INPUT_GRADIENT = "conv_input_gradient" with ["product"];
    CONV_WEIGHT_GRADIENT = "conv_weight_gradient" with ["product"];
    CONV_FLOAT = "conv_float" with ["step", "order", "ending", "conv", "conv_direct"];
    CONV_INT = "conv_int" with ["step", "order", "ending", "conv", "conv_direct"];
    CONV_FLOAT_TILED = "conv_float" with ["step", "order", "ending", "conv", "conv_tiled"];
    CONV_INT_TILED = "conv_int" with ["step", "order", "ending", "conv", "conv_tiled"];
    RELU = "relu" with ["step", "order"];
    CLAMP = "clamp" with ["step", "order"];
    MAX_POOL = "max_pool" with ["step", "order"];
    ADD_FLOAT = "add_float" with ["step"];
    ADD_INT = "add_int" with ["step", "operand", "second"];
    MUL_FLOAT = "mul_float" with ["step", "operand", "second"];
    MUL_INT = "mul_int" with ["step", "operand", "second"];
    MEAN_FLOAT = "mean_float" with ["step", "operand", "mean"];
    MEAN_INT = "mean_int" with ["step", "operand", "mean"];
    ACTIVATION_FLOAT = "activation_float" with ["step"];
    LOOKUP = "lookup" with ["step", "operand"];
    CONCAT = "concat" with ["step", "operand", "second"];
    GATHER = "gather" with ["step", "operand"];
    RESIZE = "resize" with ["step", "operand"];
    QUANTIZE = "quantize" with ["step", "order", "pack"];
    REQUANTIZE = "requantize" with ["step", "ending", "pack"];
    DEQUANTIZE = "dequantize" with ["step", "operand"];
}

impl Shader {
    pub(crate) fn with(self, generated: String) -> Self {
        Self { generated, ..self }
    }

    pub(crate) fn source(&self, packed_dot: bool) -> String {
        // This comes first, as a `requires` directive must.
        let dot = match (self.name == CONV_INT.name, packed_dot) {
            (false, _) => "",
            (true, true) => wgsl!("shared/dot_packed"),
            (true, false) => wgsl!("shared/dot_unpacked"),
        };
        [dot, &self.parts.join("\n"), &self.generated].join("\n")
    }
}
