//! What an operator needs to spell itself in ONNX. The file format itself belongs to `clipscope-formats`.

use crate::{Fill, Shape, Window};

/// The value of an attribute of an ONNX node.
#[derive(Clone, Debug, PartialEq)]
pub enum Attribute {
    Int(i64),
    Float(f32),
    Text(&'static str),
    Ints(Vec<i64>),
}

/// The attributes that are written for one node, by name.
pub type Attributes = Vec<(&'static str, Attribute)>;

impl Attribute {
    pub fn sizes(sizes: impl IntoIterator<Item = usize>) -> Self {
        Self::Ints(sizes.into_iter().map(|size| size as i64).collect())
    }
}

/// The attributes of a node that is being read.
pub trait ReadAttributes {
    fn float(&self, name: &str) -> Option<f32>;
    fn text(&self, name: &str) -> Option<&str>;
}

/// The rank of an operator's operands and of its result.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rank {
    /// `[N, C]`.
    Rows,
    /// `[N, C, H, W]`.
    Planes,
    /// Rows if all its operands are rows already, and planes otherwise.
    Either,
}

/// A node that is being written.
pub struct OnnxNode<'a> {
    /// The names of its operands. A layer's weights and bias follow its input.
    pub operands: &'a [&'a str],
    /// The shape of its first operand.
    pub input: Shape,
    pub output: Shape,
    /// Whether its operands are `[N, C]`, and not `[N, C, H, W]`.
    pub is_flat: bool,
    /// Where its channels lie in its result.
    pub channels: &'a ChannelMap,
}

/// The smallest array that broadcasts to a value, with the channel that each of its entries falls on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChannelMap {
    pub sides: Vec<usize>,
    pub channels: Vec<u32>,
}

impl ChannelMap {
    /// For a value whose channels are followed by so many axes.
    pub fn along(channels: usize, later_axes: usize) -> Self {
        Self {
            sides: [vec![channels], vec![1; later_axes]].concat(),
            channels: (0..channels as u32).collect(),
        }
    }
}

impl OnnxNode<'_> {
    /// Writes a constant that has one figure for each channel, such that it broadcasts.
    pub(crate) fn by_channel(&self, writer: &mut dyn OnnxWriter, role: &str, figures: &[f32]) -> String {
        // One figure for all suits an axis of any length.
        if figures.iter().all(|&figure| figure == figures[0]) {
            return writer.floats(role, &[], &figures[..1]);
        }
        let spread = self.channels.channels.iter().map(|&channel| figures[channel as usize]);
        writer.floats(role, &self.channels.sides, &spread.collect::<Vec<_>>())
    }
}

/// An ONNX graph that is being written. A method that adds a value returns its name.
pub trait OnnxWriter {
    fn node(&mut self, kind: &str, inputs: &[&str], attributes: Attributes) -> String;
    fn floats(&mut self, role: &str, sides: &[usize], values: &[f32]) -> String;
    fn ints(&mut self, role: &str, values: Vec<i64>) -> String;
    /// Raises the model's opset to this one, if it is older.
    fn needs_opset(&mut self, opset: i64);

    /// `sides` leave out the batch.
    fn reshape(&mut self, input: &str, sides: &[usize]) -> String {
        let shape =
            self.ints("shape", [-1].into_iter().chain(sides.iter().map(|&side| side as i64)).collect());
        self.node("Reshape", &[input, &shape], vec![])
    }

    fn clip(&mut self, input: &str, low: f32, high: f32) -> String {
        let (low, high) = (self.floats("min", &[], &[low]), self.floats("max", &[], &[high]));
        self.node("Clip", &[input, &low, &high], vec![])
    }

    /// `amounts` leave out the batch.
    fn pad(&mut self, input: &str, amounts: &[[usize; 2]], fill: Fill) -> String {
        let at_end = |end: usize| [0].into_iter().chain(amounts.iter().map(move |pair| pair[end] as i64));
        let pads = self.ints("pads", at_end(0).chain(at_end(1)).collect());
        let mode = match fill {
            Fill::Zeros => "constant",
            Fill::Reflect => "reflect",
            Fill::Edge => "edge",
            Fill::Wrap => {
                self.needs_opset(19);
                "wrap"
            }
        };
        self.node("Pad", &[input, &pads], vec![("mode", Attribute::Text(mode))])
    }
}

pub(crate) fn window_attributes(window: Window) -> Attributes {
    let mut attributes = vec![
        ("kernel_shape", Attribute::sizes(window.kernel)),
        ("strides", Attribute::sizes(window.stride)),
        ("pads", Attribute::sizes([window.pad_before, window.pad_after].concat())),
    ];
    attributes.extend((window.dilation != [1; 2]).then(|| ("dilations", Attribute::sizes(window.dilation))));
    attributes
}
