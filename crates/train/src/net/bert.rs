//! BERT for question answering (Devlin et al., 2019), with quantizers where Sakr et al. have them (their E.2).

use burn_backend::tensor::Device;
use clipscope_experiment::Qat;
use clipscope_formats::{Bert, BertConfig};
use clipscope_model::{Conv, Shape, Signedness, Window};
use clipscope_quant::{Bits, Grid};

use super::{
    FakeQuantizer, Input, Net, Node,
    dropout::{Dropout, Share},
    operations::Operation,
    transformer::Transform,
};
use crate::{
    kernels::{Kernels, weight_sides},
    parameter::{Parameter, Role},
    tensor::Tensor,
};

/// Each linear layer of an encoder layer has a short name in reports, and a longer one in BERT's weights.
const LINEARS: [(&str, &str); 6] = [
    ("query", "attention.self.query"),
    ("key", "attention.self.key"),
    ("value", "attention.self.value"),
    ("projection", "attention.output.dense"),
    ("intermediate", "intermediate.dense"),
    ("output", "output.dense"),
];

/// Names a node's output, as [`Node::inputs`] does.
type Value = usize;

struct Builder<'a, K: Kernels> {
    model: &'a Bert,
    qat: Option<&'a Qat>,
    dropout: Option<f32>,
    device: &'a Device<K::Backend>,
    net: Net<K>,
}

impl<K: Kernels> Net<K> {
    /// The model must have its head. `dropout` takes the place of its own probabilities.
    ///
    /// Checkpoints list static clips by node, and dropout draws by node, so the nodes must keep their places.
    pub(crate) fn of_bert(
        model: &Bert,
        max_length: usize,
        qat: Option<&Qat>,
        dropout: Option<f32>,
        device: &Device<K::Backend>,
    ) -> Self {
        let net = Self { input: Input::Tokens { max_length }, nodes: Vec::new(), parameters: Vec::new() };
        let mut bert = Builder { model, qat, dropout, device, net };
        let mut x = bert.embeddings();
        for nth in 0..model.config().layers {
            x = bert.layer(nth, x);
        }
        if model.config().is_distilled {
            x = bert.dropout(x, model.config().head_dropout, Share::Tokens);
        }
        let logits = bert.linear([Bert::HEAD; 2].map(str::to_owned), x);
        bert.transform("logits", Transform::Spans { max_length }, &[logits]);
        bert.net.with_learned_clips()
    }
}

/// The names of the linear layers, in the order in which they run.
pub(crate) fn linear_names(config: BertConfig) -> Vec<String> {
    let of_layer = |nth| LINEARS.map(|(name, _)| format!("layer{nth}.{name}"));
    (0..config.layers).flat_map(of_layer).chain([Bert::HEAD.into()]).collect()
}

impl<K: Kernels> Builder<'_, K> {
    fn embeddings(&mut self) -> Value {
        let config = self.model.config();
        let names =
            ["word", "position", "token_type"].map(|table| format!("embeddings.{table}_embeddings.weight"));
        let tables = names
            .iter()
            .take(2 + usize::from(config.segments > 0))
            .map(|name| self.parameter(name, None))
            .collect();
        let x = self.transform("embeddings", Transform::Embed { tables }, &[]);
        let x = self.norm("embeddings.LayerNorm", x);
        self.dropout(x, config.dropout, Share::Tokens)
    }

    fn layer(&mut self, nth: usize, x: Value) -> Value {
        let BertConfig { heads, dropout, attention_dropout, is_distilled, .. } = self.model.config();
        let (name, part) =
            (|name: &str| format!("layer{nth}.{name}"), |part: &str| format!("encoder.layer.{nth}.{part}"));
        let [query, key, value, projection, intermediate, output] =
            LINEARS.map(|it| [name(it.0), part(it.1)]);
        let [queries, keys, values] = [query, key, value].map(|names| self.linear(names, x));
        let weights = self.product(&name("scores"), Transform::Attend { heads }, [queries, keys]);
        let weights = self.dropout(weights, attention_dropout, Share::TokenPairs);
        let context = self.product(&name("context"), Transform::Mix { heads }, [weights, values]);
        let mut attended = self.linear(projection, context);
        if !is_distilled {
            attended = self.dropout(attended, dropout, Share::Tokens);
        }
        let x = self.push("", Operation::Add, &[attended, x]);
        let x = self.norm(&part("attention.output.LayerNorm"), x);

        let wide = self.linear(intermediate, x);
        let wide = self.transform("", Transform::Gelu, &[wide]);
        let output = self.linear(output, wide);
        let output = self.dropout(output, dropout, Share::Tokens);
        let x = self.push("", Operation::Add, &[output, x]);
        self.norm(&part("output.LayerNorm"), x)
    }

    /// A linear layer is a convolution on one pixel for each token, so it needs no kernel of its own.
    fn linear(&mut self, [name, part]: [String; 2], x: Value) -> Value {
        let weight = format!("{part}.weight");
        let shape = self.stored(&weight).shape().to_vec();
        let [output, input] = [0, 1].map(|axis| Shape::new(shape[axis], 1, 1));
        let conv = Conv { input, output, window: Window::new([1, 1]), groups: 1 };
        let (weights, bias) =
            (self.parameter(&weight, Some(conv)), Some(self.parameter(&format!("{part}.bias"), None)));
        let value = self.push(&name, Operation::Layer { conv, weights, bias }, &[x]);
        if let Some(qat @ Qat { settings, .. }) = self.qat {
            let width = |bits: Bits| if part == Bert::HEAD { bits.max(settings.edge_bits) } else { bits };
            let [of_weights, of_input] = [settings.weight_bits, settings.activation_bits]
                .map(|bits| Grid::signed(width(bits), settings.grid));
            let (node, rows) = (&mut self.net.nodes[value - 1], settings.granularity.rows(&shape));
            node.weight_quantizer =
                Some(FakeQuantizer::new(of_weights, settings.method, rows, qat.estimator.weights()));
            node.input_quantizers =
                vec![FakeQuantizer::new(of_input, settings.method, 1, qat.estimator.activations())];
        }
        value
    }

    fn product(&mut self, name: &str, product: Transform, operands: [Value; 2]) -> Value {
        let follows_softmax = matches!(product, Transform::Mix { .. });
        let value = self.transform(name, product, &operands);
        if let Some(Qat { settings, estimator, .. }) = self.qat {
            let quantizer = |signed: bool| {
                let grid = Grid { bits: settings.activation_bits, signed, kind: settings.grid };
                FakeQuantizer::new(grid, settings.method, 1, estimator.activations())
            };
            let is_unsigned = follows_softmax && settings.activations == Signedness::Auto;
            self.net.nodes[value - 1].input_quantizers = vec![quantizer(!is_unsigned), quantizer(true)];
        }
        value
    }

    fn norm(&mut self, part: &str, x: Value) -> Value {
        let [scale, shift] = ["weight", "bias"].map(|kind| self.parameter(&format!("{part}.{kind}"), None));
        self.transform("", Transform::LayerNorm { scale, shift, epsilon: self.model.config().epsilon }, &[x])
    }

    fn dropout(&mut self, x: Value, probability: f32, share: Share) -> Value {
        let probability = self.dropout.unwrap_or(probability);
        self.push("", Operation::Dropout(Dropout { probability, share }), &[x])
    }

    fn transform(&mut self, name: &str, transform: Transform, inputs: &[Value]) -> Value {
        self.push(name, Operation::Transform(transform), inputs)
    }

    fn push(&mut self, name: &str, operation: Operation, inputs: &[Value]) -> Value {
        self.net.nodes.push(Node {
            name: name.to_owned(),
            operation,
            inputs: inputs.to_vec(),
            inputs_learn: vec![true; inputs.len()],
            weight_quantizer: None,
            input_quantizers: Vec::new(),
        });
        self.net.nodes.len()
    }

    fn stored(&self, name: &str) -> &clipscope_model::Tensor {
        self.model.parameter(name).expect("a Bert has every tensor of its configuration")
    }

    /// Adds a parameter and returns its index. Without `conv` it is an embedding table or a single row.
    fn parameter(&mut self, name: &str, conv: Option<Conv>) -> usize {
        let (stored, hidden) = (self.stored(name), *self.stored(name).shape().last().unwrap_or(&1));
        let sides = conv.map_or([stored.values().len() / hidden, 1, 1, hidden], weight_sides);
        let values = Tensor::new(stored.values().to_vec(), &sides, self.device);
        let parameter = Parameter {
            name: stored.name().to_owned(),
            shape: stored.shape().to_vec(),
            values,
            role: Role::Trained,
        };
        self.net.parameters.push(parameter);
        self.net.parameters.len() - 1
    }
}
