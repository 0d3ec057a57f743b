// An activation on codes, by a table for each channel or by one for all.

struct Tables {
    count: u32,
    // The number of entries in each table. The first entry is for the lowest code.
    entries: u32,
    sums: array<i32>,
}

@group(0) @binding(2) var<storage, read> tables: Tables;
@group(0) @binding(3) var<storage, read_write> output: array<i32>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let index = global_index(thread);
    if index >= op.threads {
        return;
    }
    output[index] = tables.sums[index % tables.count * tables.entries + u32(first_value(index) + op.zero_points.x)];
}
