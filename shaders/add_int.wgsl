// The sum of two tensors of codes, each scaled to a common unit.

@group(0) @binding(1) var<storage, read> first: array<u32>;
@group(0) @binding(2) var<storage, read> second: array<u32>;
@group(0) @binding(3) var<storage, read> factors: vec2i;
@group(0) @binding(4) var<storage, read_write> output: array<i32>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let index = global_index(thread);
    if index >= op.threads {
        return;
    }
    let at = locate_code(index);
    output[index] = unpack_code(first[at.x], at.y, op.first_kind) * factors.x
        + unpack_code(second[at.x], at.y, op.second_kind) * factors.y;
}
