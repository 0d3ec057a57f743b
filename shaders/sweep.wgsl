// Each tile's squared error at the sweep's 100 clips, in units of the row's max squared.

const CLIPS = 100u;

@group(0) @binding(1) var<storage, read> values: array<u32>;
@group(0) @binding(2) var<storage, read> maxima: array<u32>;
@group(0) @binding(3) var<storage, read_write> errors: array<f32>;

// Positions in 0..1 of the max, staged so that the whole workgroup shares each load.
var<workgroup> staged: array<f32, WORKGROUP>;

@compute @workgroup_size(WORKGROUP)
fn main(
    // The built-ins are separate parameters, because the barriers' loop must depend on nothing that varies within a
    // workgroup.
    @builtin(workgroup_id) workgroup: vec3u,
    @builtin(num_workgroups) workgroups: vec3u,
    @builtin(local_invocation_index) lane: u32,
) {
    let tile = tile_of(workgroup);
    let largest = max(maxima[workgroup.y], 1u);
    let exponent = exponent_of(largest);
    // A thread tries two clips.
    let hundredths = vec2u(lane, lane + WORKGROUP);
    let step = vec2f(hundredths + 1u) / (f32(CLIPS) * rows.steps);
    let per_step = 1.0 / step;

    var total = vec2f();
    for (var start = tile.x; start < tile.y; start += WORKGROUP) {
        var share = 0.0;
        if start + lane < tile.y {
            let bits = values[start + lane];
            share = scaled(bits & MAGNITUDE, exponent) / scaled(largest, exponent) * select(1.0, -1.0, bits > MAGNITUDE);
        }
        workgroupBarrier();
        staged[lane] = share;
        workgroupBarrier();
        var part = vec2f();
        for (var index = 0u; index < WORKGROUP; index++) {
            let position = staged[index] * per_step;
            let error = clamp(round(position), vec2f(rows.lowest), vec2f(rows.highest)) - position;
            part += error * error;
        }
        total += part;
    }
    total *= step * step;
    let first = (workgroup.y * workgroups.x + workgroup.x) * CLIPS;
    errors[first + hundredths.x] = total.x;
    if hundredths.y < CLIPS {
        errors[first + hundredths.y] = total.y;
    }
}
