// Convolution and linear layers in f32, with bias.

alias Sums = vec4f;

fn operands_of(words: vec4u) -> vec4u {
    return words;
}

fn products(value: u32, by: vec4u) -> Sums {
    return bitcast<f32>(value) * bitcast<Sums>(by);
}
