// Resizing: each value blends two rows and two columns. Codes become sums.

struct Blend {
    sources: vec2u,
    // The bits of two floats, or two integers if the operand is codes.
    shares: vec2i,
}

// One for each output row, and then one for each output column.
@group(0) @binding(2) var<storage, read> blends: array<Blend>;
@group(0) @binding(3) var<storage, read_write> output: array<i32>;

@compute @workgroup_size(WORKGROUP)
fn main(thread: Thread) {
    let index = global_index(thread);
    if index >= op.threads {
        return;
    }
    let pixel = index / op.output_channels;
    let line = pixel / op.output_size.y;
    let row = blends[line % op.output_size.x];
    let column = blends[op.output_size.x + pixel % op.output_size.y];
    let lines = (line / op.output_size.x * op.input_size.x + row.sources) * op.input_size.y;
    let places = (lines.xxyy + column.sources.xyxy) * op.input_channels + index % op.output_channels;
    let corners = vec4i(first_value(places.x), first_value(places.y), first_value(places.z), first_value(places.w));
    if op.first_kind == CODES {
        let across = corners.xz * column.shares.x + corners.yw * column.shares.y;
        output[index] = dot(across, row.shares);
    } else {
        let values = bitcast<vec4f>(corners);
        let shares = bitcast<vec2f>(column.shares);
        output[index] = bitcast<i32>(dot(values.xz * shares.x + values.yw * shares.y, bitcast<vec2f>(row.shares)));
    }
}
