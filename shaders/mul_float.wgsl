// The product of two float tensors.

@group(0) @binding(3) var<storage, read_write> output: array<f32>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let index = global_index(thread);
    if index >= op.threads {
        return;
    }
    output[index] = bitcast<f32>(first_value(index)) * bitcast<f32>(partner(index));
}
