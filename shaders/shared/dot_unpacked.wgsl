// These functions serve browsers that lack the packed dot product.
fn signed_bytes(word: u32) -> vec4i {
    return bitcast<vec4i>(vec4u(word) << vec4u(24u, 16u, 8u, 0u)) >> vec4u(24u);
}

fn dot_bytes(a: u32, b: u32) -> i32 {
    return dot(signed_bytes(a), signed_bytes(b));
}
