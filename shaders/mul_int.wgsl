// The product of two tensors of codes.

@group(0) @binding(3) var<storage, read_write> output: array<i32>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let index = global_index(thread);
    if index >= op.threads {
        return;
    }
    output[index] = first_value(index) * partner(index);
}
