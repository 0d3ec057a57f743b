// OCTAV may read a long row twice. The coarse pass bins magnitudes by their top 11 bits. The fine pass
// splits the bin that holds the coarse root by 11 more, to a width of 2^-14 of the root.
// `totals` has the coarse bins and then the fine ones, each a count and a 64-bit sum of offsets.

// The passes, as `Pass` numbers them in Rust. GUESSED does both at once, for a coarse root that a sample has suggested.
// It only counts what lies below that bin, so its root holds only if it is in the bin.
const COARSE = 0u;
const FINE = 1u;
const GUESSED = 2u;

const BINS = 2048u;
const COARSE_SHIFT = 20u;
const FINE_SHIFT = 9u;
// Coarse offsets lose this many bits, so that a tile's sum fits a word.
const COARSE_DROP = 2u;
