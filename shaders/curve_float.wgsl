// Sigmoid, hard sigmoid, hard-swish and tanh in f32.

// `CurveParams` in Rust.
struct Curve {
    kind: u32,
    slope: f32,
    offset: f32,
}

const SIGMOID = 0u;
const HARD_SWISH = 2u;
const TANH = 3u;

@group(0) @binding(1) var<storage, read> input: array<f32>;
@group(0) @binding(2) var<storage, read> curve: Curve;
@group(0) @binding(3) var<storage, read_write> output: array<f32>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let index = global_index(thread);
    if index >= op.threads {
        return;
    }
    let x = input[index];
    if curve.kind == SIGMOID {
        // A shader may assume that nothing overflows.
        output[index] = 1.0 / (1.0 + exp(min(-x, 80.0)));
    } else if curve.kind == TANH {
        // Some drivers divide two exponentials, which overflow. From 10 on, the result is 1 in f32.
        output[index] = tanh(clamp(x, -10.0, 10.0));
    } else {
        output[index] = saturate(curve.slope * x + curve.offset) * select(1.0, x, curve.kind == HARD_SWISH);
    }
}
