//! A transformer's operations, forward and backward. A batch's tokens lie end to end, as `[tokens, 1, 1, features]`.

use std::{ops::Range, rc::Rc};

use super::step::{Gradients, Step, unary};
use crate::{
    kernels::{Kernels, TensorOf},
    parameter::Parameter,
    squad::Tokens,
    tensor::Tensor,
};

/// A place past a window's end gets this logit, so that it is never the answer.
const NEVER: f32 = -1e30;

/// An operation that only a transformer has. `tables`, `scale` and `shift` are indices of the net's parameters.
pub(super) enum Transform {
    /// Adds up one row of each table: the word's, the position's and, if there is a third table, the segment's.
    Embed {
        tables: Vec<usize>,
    },
    LayerNorm {
        scale: usize,
        shift: usize,
        epsilon: f32,
    },
    Gelu,
    /// Turns queries and keys into attention's weights. Each window's `[heads, tokens, tokens]` lie end to end.
    Attend {
        heads: usize,
    },
    /// Multiplies attention's weights by the values.
    Mix {
        heads: usize,
    },
    /// Arranges each token's start and end logits as `[windows, 2, max_length]`, which the loss expects.
    Spans {
        max_length: usize,
    },
}

impl Transform {
    pub(super) fn forward<K: Kernels>(
        &self,
        mut operands: Vec<TensorOf<K>>,
        parameters: &[Parameter<K>],
        tokens: &Rc<Tokens>,
    ) -> Step<K> {
        let mut next = || operands.remove(0);
        match *self {
            Self::Embed { ref tables } => embed(tables, parameters, tokens),
            Self::LayerNorm { scale, shift, epsilon } => {
                layer_norm(next(), [scale, shift], epsilon, parameters)
            }
            Self::Gelu => {
                let x = next();
                unary(K::gelu(x.clone()), move |gradient| K::gelu_backward(gradient, &x))
            }
            Self::Attend { heads } => attend::<K>(next(), next(), Heads { heads, tokens: tokens.clone() }),
            Self::Mix { heads } => mix::<K>(next(), next(), Heads { heads, tokens: tokens.clone() }),
            Self::Spans { max_length } => spans::<K>(next(), max_length, tokens),
        }
    }
}

fn embed<K: Kernels>(tables: &[usize], parameters: &[Parameter<K>], tokens: &Tokens) -> Step<K> {
    let looked_up = |(&table, rows): (&usize, &Vec<usize>)| {
        let values = &parameters[table].values;
        // A model with only one segment embedding uses it for both the question and the context.
        let rows: Vec<usize> = rows.iter().map(|&row| row.min(values.batch() - 1)).collect();
        (values.clone().select(&rows), (table, values.batch(), rows))
    };
    let (parts, sources): (Vec<_>, Vec<_>) = tables.iter().zip(&tokens.rows).map(looked_up).unzip();
    let backward = move |gradient: TensorOf<K>| {
        let of_tables =
            sources.into_iter().map(|(table, len, rows)| (table, gradient.clone().scatter(&rows, len)));
        Gradients::of([], of_tables)
    };
    (parts.into_iter().reduce(|sum, part| K::add(sum, &part)).expect("there are words"), Box::new(backward))
}

fn layer_norm<K: Kernels>(
    x: TensorOf<K>,
    [scale, shift]: [usize; 2],
    epsilon: f32,
    parameters: &[Parameter<K>],
) -> Step<K> {
    let (features, gain) = (x.channels() as f32, parameters[scale].values.clone());
    let (mean, zeros) = (move |x: TensorOf<K>| x.sum_over_last() / features, gain.clone() * 0.0);
    let centred = x.clone() - mean(x);
    let deviation = (mean(centred.clone() * centred.clone()) + epsilon).sqrt();
    let normalized = centred / deviation.clone();
    let output = K::rescale(normalized.clone(), [&zeros, &gain, &parameters[shift].values]);
    let backward = move |gradient: TensorOf<K>| {
        let [of_shift, of_scale] = K::totals_along(&gradient, &normalized, &zeros);
        let of_normalized = K::rescale(gradient, [&zeros, &gain, &zeros]);
        let (across, along) = (mean(of_normalized.clone()), mean(of_normalized.clone() * normalized.clone()));
        let of_input = (of_normalized - across - normalized * along) / deviation;
        Gradients::of([of_input], [(scale, of_scale), (shift, of_shift)])
    };
    (output, Box::new(backward))
}

/// Takes a batch apart into each window's heads, and puts it together again.
struct Heads {
    heads: usize,
    tokens: Rc<Tokens>,
}

impl Heads {
    /// Returns a `[heads, tokens, features of a head]` tensor for each window.
    fn of_tokens<K: Kernels>(&self, x: &TensorOf<K>) -> Vec<TensorOf<K>> {
        let of_window = |span: &Range<usize>| {
            x.clone()
                .narrow(0, span.clone())
                .reshape(&[span.len(), self.heads, x.channels() / self.heads])
                .swap(0, 1)
        };
        self.tokens.spans.iter().map(of_window).collect()
    }

    /// Takes attention's packed weights apart into a `[heads, tokens, tokens]` tensor for each window.
    fn of_pairs<K: Kernels>(&self, packed: &TensorOf<K>) -> Vec<TensorOf<K>> {
        let mut end = 0;
        let of_window = |span: &Range<usize>| {
            let (start, sides) = (end, [self.heads, span.len(), span.len()]);
            end += sides.iter().product::<usize>();
            packed.clone().narrow(0, start..end).reshape(&sides)
        };
        self.tokens.spans.iter().map(of_window).collect()
    }

    /// Multiplies each window's two matrices, and lays the results end to end as tokens again.
    fn products<K: Kernels>(
        left: impl IntoIterator<Item = TensorOf<K>>,
        right: &[TensorOf<K>],
    ) -> TensorOf<K> {
        let of_window = |(left, right): (TensorOf<K>, &TensorOf<K>)| {
            let product = left.matmul(right.clone()).swap(0, 1);
            let (tokens, len) = (product.batch(), product.len());
            product.reshape(&[tokens, 1, 1, len / tokens])
        };
        Tensor::join(left.into_iter().zip(right).map(of_window).collect(), 0)
    }
}

fn transposed<K: Kernels>(windows: &[TensorOf<K>]) -> impl Iterator<Item = TensorOf<K>> {
    windows.iter().map(|window| window.clone().swap(1, 2))
}

fn attend<K: Kernels>(queries: TensorOf<K>, keys: TensorOf<K>, heads: Heads) -> Step<K> {
    let scale = ((queries.channels() / heads.heads) as f32).sqrt().recip();
    let (queries, keys) = (heads.of_tokens::<K>(&(queries * scale)), heads.of_tokens::<K>(&keys));
    let weights: Vec<_> = queries
        .iter()
        .zip(transposed::<K>(&keys))
        .map(|(queries, keys)| queries.clone().matmul(keys).softmax())
        .collect();
    let output = Tensor::pack(&weights);
    let weights = heads.of_pairs::<K>(&output);
    let backward = move |gradient: TensorOf<K>| {
        let through_softmax = |(gradient, weights): (TensorOf<K>, TensorOf<K>)| {
            (gradient.clone() - (gradient * weights.clone()).sum_over_last()) * weights
        };
        let of_scores: Vec<_> =
            heads.of_pairs::<K>(&gradient).into_iter().zip(weights).map(through_softmax).collect();
        let of_keys = Heads::products::<K>(transposed::<K>(&of_scores), &queries);
        Gradients::of([Heads::products::<K>(of_scores, &keys) * scale, of_keys], [])
    };
    (output, Box::new(backward))
}

fn mix<K: Kernels>(weights: TensorOf<K>, values: TensorOf<K>, heads: Heads) -> Step<K> {
    let (weights, values) = (heads.of_pairs::<K>(&weights), heads.of_tokens::<K>(&values));
    let output = Heads::products::<K>(weights.clone(), &values);
    let backward = move |gradient: TensorOf<K>| {
        let gradients = heads.of_tokens::<K>(&gradient);
        let of_weights: Vec<_> = gradients
            .iter()
            .zip(transposed::<K>(&values))
            .map(|(gradient, values)| gradient.clone().matmul(values))
            .collect();
        Gradients::of(
            [Tensor::pack(&of_weights), Heads::products::<K>(transposed::<K>(&weights), &gradients)],
            [],
        )
    };
    (output, Box::new(backward))
}

fn spans<K: Kernels>(x: TensorOf<K>, max_length: usize, tokens: &Tokens) -> Step<K> {
    let (sides, len) = (x.sides(), x.len());
    let (mut sources, mut places) = (vec![len; 2 * tokens.spans.len() * max_length], Vec::with_capacity(len));
    for (window, span) in tokens.spans.iter().enumerate() {
        for place in
            (0..span.len()).flat_map(|token| [0, 1].map(|side| (2 * window + side) * max_length + token))
        {
            sources[place] = places.len();
            places.push(place);
        }
    }
    let never = Tensor::new(vec![NEVER], &[1], &x.device());
    unary(Tensor::pack(&[x, never]).select(&sources), move |gradient: TensorOf<K>| {
        gradient.select(&places).reshape(&sides)
    })
}
