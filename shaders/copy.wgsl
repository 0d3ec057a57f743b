// Copies a tensor, as a measure of the device's memory.

@group(0) @binding(1) var<storage, read> values: array<vec4u>;
@group(0) @binding(2) var<storage, read_write> copies: array<vec4u>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let index = global_index(thread);
    if index < rows.len / 4u {
        copies[index] = values[index];
    }
}
