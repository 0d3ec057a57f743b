//! LeNet, of any width and depth.

use crate::{Graph, ModelError, Op, Shape, Tensor, Window};

/// The graph of PyTorch's tutorial network around these weights: each convolution is followed by
/// ReLU and 2×2 max pooling, and each linear layer but the last by ReLU. Weight files keep no order,
/// so convolutions come first, and layers of a kind follow their shapes and then their names.
pub fn lenet(tensors: &[Tensor], input: Shape) -> Result<Graph, ModelError> {
    let mut layers: Vec<(&str, &[usize])> = tensors
        .iter()
        .filter(|tensor| matches!(tensor.shape().len(), 2 | 4))
        .filter_map(|tensor| Some((tensor.name().strip_suffix(".weight")?, tensor.shape())))
        .collect();
    layers.sort_by(|a, b| b.1.len().cmp(&a.1.len()).then_with(|| natord::compare(a.0, b.0)));

    layers.chunk_by_mut(|a, b| a.1.len() == b.1.len()).for_each(chain);

    let belongs = |tensor: &&Tensor| {
        let (layer, role) = tensor.name().rsplit_once('.').unwrap_or_default();
        let fits =
            |shape: &[usize]| role == "weight" || (role == "bias" && tensor.values().len() == shape[0]);
        layers.iter().any(|&(name, shape)| name == layer && fits(shape))
    };
    if let Some(stray) = tensors.iter().find(|tensor| !belongs(tensor)) {
        let (name, shape) = (stray.name(), stray.shape());
        return Err(ModelError::NotLenet(format!("tensor \"{name}\" of shape {shape:?} fits no layer")));
    }
    if layers.last().is_none_or(|last| last.1.len() != 2) {
        return Err(ModelError::NotLenet("there is no linear layer".into()));
    }

    let mut graph = Graph::new(input, tensors.iter().cloned());
    let mut x = Graph::INPUT;
    for (position, &(name, shape)) in layers.iter().enumerate() {
        let weight = format!("{name}.weight");
        let bias = Some(format!("{name}.bias")).filter(|bias| graph.parameter(bias).is_ok());
        if let [_, _, height, width] = *shape {
            x = graph.push(
                name,
                Op::Conv { weight, bias, window: Window::new([height, width]), groups: 1 },
                &[x],
            );
            x = graph.push(format!("{name}.relu"), Op::Relu, &[x]);
            x = graph.push(format!("{name}.pool"), Op::MaxPool(Window::new([2, 2]).with_stride(2)), &[x]);
        } else {
            x = graph.push(name, Op::Linear { weight, bias }, &[x]);
            if position + 1 < layers.len() {
                x = graph.push(format!("{name}.relu"), Op::Relu, &[x]);
            }
        }
    }
    Ok(graph)
}

/// Reorders the layers of one kind so that each takes what the one before gives. Where the order of
/// their names does that, or none does, it stays.
fn chain(layers: &mut [(&str, &[usize])]) {
    fn extend(layers: &mut [(&str, &[usize])], placed: usize, tries: &mut u32) -> bool {
        placed == layers.len()
            || (placed..layers.len()).any(|next| {
                if *tries == 0 || (placed > 0 && layers[placed - 1].1[0] != layers[next].1[1]) {
                    return false;
                }
                *tries -= 1;
                layers[placed..=next].rotate_right(1);
                extend(layers, placed + 1, tries) || {
                    layers[placed..=next].rotate_left(1);
                    false
                }
            })
    }
    // The search could be long where many layers have one width.
    extend(layers, 0, &mut 1000);
}
