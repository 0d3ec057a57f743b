// An activation in f32. `formula` is written from its definition in Rust, and joined to this file.

@group(0) @binding(1) var<storage, read> input: array<f32>;

struct Channel {
    figure: f32,
    // These multiply the operand and the result.
    before: f32,
    after: f32,
}

// There is one for each channel, or a single one for all.
@group(0) @binding(2) var<storage, read> channels: array<Channel>;
@group(0) @binding(3) var<storage, read_write> output: array<f32>;

// A shader may assume that nothing overflows.
fn sigmoid(x: f32) -> f32 {
    return 1.0 / (1.0 + exp(min(-x, 80.0)));
}

// Some drivers divide two exponentials, which overflow. From 10 on, the result is 1 in f32.
fn bounded_tanh(x: f32) -> f32 {
    return tanh(clamp(x, -10.0, 10.0));
}

// This is formula 7.1.26 of Abramowitz and Stegun, which errs by at most 1.5e-7.
fn erf(x: f32) -> f32 {
    let size = min(abs(x), 6.0);
    let t = 1.0 / (1.0 + 0.3275911 * size);
    let series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
    return sign(x) * (1.0 - series * exp(-size * size));
}

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let index = global_index(thread);
    if index >= op.threads {
        return;
    }
    let channel = channels[index % arrayLength(&channels)];
    output[index] = formula(input[index] * channel.before, channel.figure) * channel.after;
}
