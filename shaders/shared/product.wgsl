// A convolution or one of its gradients, as a product of two matrices that are never stored. Activations have their
// channels innermost, and weights have PyTorch's layout. Workgroup (x, y) takes tile x and slice y of the depth.
//
// The kernel defines `row_of` and `depth_of`, which take an index apart, and `left`, `right` and `place`.

// The twin of `ProductParams` in Rust. Each pair is down, then across.
struct Product {
    input: vec2i,
    output: vec2i,
    kernel: vec2i,
    stride: vec2i,
    dilation: vec2i,
    pad: vec2i,
    input_channels: i32,
    output_channels: i32,
    rows: u32,
    columns: u32,
    depth: u32,
    slice_depth: u32,
    // Slices follow each other if there are several. Otherwise the tiles spread over both dimensions.
    slices: u32,
    unused: u32,
}

const SIDE = 64u;
const LANES = 16u;
const NOWHERE = -1;

@group(0) @binding(0) var<uniform> given: Product;
@group(0) @binding(1) var<storage, read> first: array<f32>;
@group(0) @binding(2) var<storage, read> second: array<f32>;
@group(0) @binding(3) var<storage, read_write> result: array<f32>;

var<private> op: Product;
// The staged values of both matrices, by depth and lane. A lane has every sixteenth row or column of the tile.
var<workgroup> lefts: array<vec4f, 256>;
var<workgroup> rights: array<vec4f, 256>;

// The row, the column and the image of the pixel with this index.
fn pixel_of(index: u32, sides: vec2i) -> vec3i {
    let line = index / u32(sides.y);
    return vec3i(vec3u(line % u32(sides.x), index % u32(sides.y), line / u32(sides.x)));
}

// The row and the column in the window, and the channel, of the tap with this index.
fn tap_of(index: u32, channels: i32) -> vec3i {
    let tap = index / u32(channels);
    return vec3i(vec3u(tap / u32(op.kernel.y), tap % u32(op.kernel.y), index % u32(channels)));
}

fn value_at(image: i32, at: vec2i, sides: vec2i, channel: i32, channels: i32) -> i32 {
    let is_inside = all(at >= vec2i()) && all(at < sides);
    return select(NOWHERE, ((image * sides.x + at.x) * sides.y + at.y) * channels + channel, is_inside);
}

// The input that an output pixel sees through a tap.
fn input_at(pixel: vec3i, tap: vec3i) -> i32 {
    return value_at(pixel.z, pixel.xy * op.stride + tap.xy * op.dilation - op.pad, op.input, tap.z, op.input_channels);
}

fn weight_at(output_channel: i32, input_channel: i32, tap: vec2i) -> i32 {
    return ((output_channel * op.input_channels + input_channel) * op.kernel.x + tap.x) * op.kernel.y + tap.y;
}

fn load_left(at: vec4i, is_needed: vec4<bool>) -> vec4f {
    let is_read = is_needed & (at != vec4i(NOWHERE));
    let safe = select(vec4i(), at, is_read);
    return select(vec4f(), vec4f(first[safe.x], first[safe.y], first[safe.z], first[safe.w]), is_read);
}

fn load_right(at: vec4i, is_needed: vec4<bool>) -> vec4f {
    let safe = select(vec4i(), at, is_needed);
    return select(vec4f(), vec4f(second[safe.x], second[safe.y], second[safe.z], second[safe.w]), is_needed);
}

fn store(row: u32, columns: vec4u, slice: u32, sums: vec4f) {
    for (var nth = 0; nth < 4; nth++) {
        if row < op.rows && columns[nth] < op.columns {
            result[slice * op.rows * op.columns + place(row, columns[nth])] = sums[nth];
        }
    }
}

var<workgroup> turns: u32;

@compute @workgroup_size(256)
fn main(
    @builtin(workgroup_id) workgroup: vec3u,
    @builtin(num_workgroups) workgroups: vec3u,
    @builtin(local_invocation_index) thread: u32,
) {
    op = given;
    let slice = select(0u, workgroup.y, op.slices > 1u);
    let tile = workgroup.x + (workgroup.y - slice) * workgroups.x;
    let across = (op.columns + SIDE - 1u) / SIDE;
    let quad = LANES * vec4u(0u, 1u, 2u, 3u);
    let corner = vec2u(tile / across, tile % across) * SIDE;
    let lanes = vec2u(thread / LANES, thread % LANES);

    // Neighbouring threads load neighbouring values: x is a thread's lane, and y its place in the depth.
    let load = select(lanes.yx, lanes, DEPTH_IS_INNERMOST);
    let rows = corner.x + load.x + quad;
    let columns = corner.y + load.x + quad;
    let own = array(row_of(rows.x), row_of(rows.y), row_of(rows.z), row_of(rows.w));
    if thread == 0u {
        turns = (op.slice_depth + LANES - 1u) / LANES;
    }
    let count = workgroupUniformLoad(&turns);
    var sums = mat4x4f();
    for (var turn = 0u; turn < count; turn++) {
        let offset = turn * LANES + load.y;
        let depth = slice * op.slice_depth + offset;
        let is_deep_enough = vec4(offset < op.slice_depth && depth < op.depth);
        let at = depth_of(depth);
        let of_rows = vec4i(left(own[0], at), left(own[1], at), left(own[2], at), left(own[3], at));
        let of_columns = vec4i(right(columns.x, at), right(columns.y, at), right(columns.z, at), right(columns.w, at));
        // The lanes are skewed by the depth, which spreads a store over the banks.
        let slot = load.y * LANES + (load.x + load.y) % LANES;
        lefts[slot] = load_left(of_rows, is_deep_enough & (rows < vec4(op.rows)));
        rights[slot] = load_right(of_columns, is_deep_enough & (columns < vec4(op.columns)));
        workgroupBarrier();
        for (var step = 0u; step < LANES; step++) {
            let a = lefts[step * LANES + (lanes.x + step) % LANES];
            let b = rights[step * LANES + (lanes.y + step) % LANES];
            sums += mat4x4f(a.x * b, a.y * b, a.z * b, a.w * b);
        }
        workgroupBarrier();
    }
    let stored = corner.y + lanes.y + quad;
    store(corner.x + lanes.x, stored, slice, sums[0]);
    store(corner.x + lanes.x + LANES, stored, slice, sums[1]);
    store(corner.x + lanes.x + 2u * LANES, stored, slice, sums[2]);
    store(corner.x + lanes.x + 3u * LANES, stored, slice, sums[3]);
}
