// The entry point for all other layers: a product of matrices, tiled in workgroup memory. A workgroup has 64 pixels and
// 32 channels for each of its threads' `QUADS`, which is 1 or 2. `Tiling` in Rust has the same figures.

const THREADS = 128u;
// The words of each window that are staged at once. Neighbouring threads load them, so each pixel's come in one piece.
const DEPTH = 8u;
const TILE_QUADS = THREADS / DEPTH;
const TILE_BLOCKS = 8u * QUADS;
// One place more in each row puts the threads that fill a column into different banks.
const ROW = TILE_QUADS + 1u;

var<workgroup> staged_operands: array<vec4u, DEPTH * ROW>;
var<workgroup> staged_weights: array<vec4u, DEPTH * TILE_BLOCKS>;

// Words count through the whole window. Past its end they are zero, as the weights are.
fn operands_at(corners: Corners, word: u32, depth: u32) -> vec4u {
    let tap = word / op.words;
    let row = tap / op.kernel.y;
    if word >= depth {
        return vec4u();
    }
    return load_words(corners, vec2u(row, tap - row * op.kernel.y), word - tap * op.words);
}

fn weights_at(block: u32, word: u32, depth: u32) -> vec4u {
    if word >= depth {
        return vec4u();
    }
    return weights[word * words_per_pixel(op.output_channels) + block];
}

@compute @workgroup_size(THREADS)
fn main(thread: Thread) {
    let all_blocks = words_per_pixel(op.output_channels);
    let tiles_across = (all_blocks + TILE_BLOCKS - 1u) / TILE_BLOCKS;
    let tile = thread.workgroup.y * thread.workgroups.x + thread.workgroup.x;
    let first_pixel = tile / tiles_across * 4u * TILE_QUADS;
    let column = thread.lane % TILE_BLOCKS;
    let row = thread.lane / TILE_BLOCKS;
    let block = tile % tiles_across * TILE_BLOCKS + column;
    let last_block = min(block, all_blocks - 1u);
    let depth = op.kernel.x * op.kernel.y * op.words;

    let corners = corners_from(first_pixel + thread.lane / DEPTH * 4u);
    let own_word = thread.lane % DEPTH;
    var next_operands = operands_at(corners, own_word, depth);
    var next_weights = weights_at(last_block, select(depth, row, row < DEPTH), depth);
    var upper = biases_of(last_block);
    var lower = upper;
    for (var next = DEPTH; next < depth + DEPTH; next += DEPTH) {
        staged_operands[own_word * ROW + thread.lane / DEPTH] = next_operands;
        if row < DEPTH {
            staged_weights[thread.lane] = next_weights;
        }
        workgroupBarrier();
        // The next loads are under way while these are multiplied.
        next_operands = operands_at(corners, next + own_word, depth);
        next_weights = weights_at(last_block, select(depth, next + row, row < DEPTH), depth);
        for (var word = 0u; word < DEPTH; word++) {
            let by = staged_weights[word * TILE_BLOCKS + column];
            upper = multiply_add(upper, staged_operands[word * ROW + row * QUADS], by);
            if QUADS == 2u {
                lower = multiply_add(lower, staged_operands[word * ROW + row * QUADS + 1u], by);
            }
        }
        workgroupBarrier();
    }
    if block < all_blocks {
        store(upper, first_pixel + 4u * QUADS * row, block);
        if QUADS == 2u {
            store(lower, first_pixel + 8u * row + 4u, block);
        }
    }
}
