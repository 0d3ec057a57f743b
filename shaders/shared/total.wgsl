// The total of a workgroup's shares, in two levels of sixteen.

const THREADS = 256u;

var<workgroup> shares: array<vec4f, THREADS>;

fn sixteen_from(first: u32, step: u32) -> vec4f {
    var sum = vec4f();
    for (var nth = 0u; nth < 16u; nth++) {
        sum += shares[first + nth * step];
    }
    return sum;
}

// Only the first lane gets the total.
fn total(share: vec4f, lane: u32) -> vec4f {
    shares[lane] = share;
    workgroupBarrier();
    if lane < 16u {
        shares[lane] = sixteen_from(lane, 16u);
    }
    workgroupBarrier();
    if lane == 0u {
        return sixteen_from(0u, 1u);
    }
    return vec4f();
}
