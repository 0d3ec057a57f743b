// The sum of two tensors of codes, each scaled to a common unit.

@group(0) @binding(3) var<storage, read> factors: vec2i;
@group(0) @binding(4) var<storage, read_write> output: array<i32>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let index = global_index(thread);
    if index >= op.threads {
        return;
    }
    output[index] = first_value(index) * factors.x + second_value(index, op.input_channels) * factors.y;
}
