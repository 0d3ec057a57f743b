// Moves each value to its level, as a float. A shader's division may be off by a few units in the last
// place, so a value that close to a tie may take the other level than on the CPU.

@group(0) @binding(1) var<storage, read> values: array<f32>;
@group(0) @binding(2) var<storage, read> clips: array<f32>;
@group(0) @binding(3) var<storage, read_write> levels: array<f32>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let index = global_index(thread);
    if index < rows.len {
        let step = clips[index / rows.row_len] / rows.steps;
        let code = clamp(round(values[index] / step), rows.lowest, rows.highest);
        levels[index] = select(0.0, code * step, step > 0.0);
    }
}
