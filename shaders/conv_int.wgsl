// Convolution and linear layers: packed 8-bit codes to exact i32 sums, with bias.

alias Sums = vec4i;

// The dot product is signed, so bytes enter less 128. The bias makes up for that, and for the zero point.
fn operands_of(words: vec4u) -> vec4u {
    return words ^ vec4u(0x80808080u);
}

fn products(codes: u32, by: vec4u) -> Sums {
    return Sums(dot_bytes(codes, by.x), dot_bytes(codes, by.y), dot_bytes(codes, by.z), dot_bytes(codes, by.w));
}
