// The gradient through `fake_quantize`: unchanged inside the clip, and beyond it 0 or, with MAD, scaled by clip / |x|.

@group(0) @binding(1) var<storage, read> values: array<f32>;
@group(0) @binding(2) var<storage, read> clips: array<f32>;
@group(0) @binding(3) var<storage, read> incoming: array<f32>;
@group(0) @binding(4) var<storage, read_write> outgoing: array<f32>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let index = global_index(thread);
    if index < rows.len {
        let clip = clips[index / rows.row_len];
        let magnitude = abs(values[index]);
        let beyond = select(0.0, clip / magnitude, rows.variant == 1u);
        outgoing[index] = incoming[index] * select(1.0, beyond, magnitude > clip);
    }
}
