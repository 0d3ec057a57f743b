// Sums to codes, where no convolution has done that itself.

@group(0) @binding(2) var<storage, read> endings: array<Ending>;
