// Average pooling in f32.

alias Number = f32;

fn finish(total: f32, count: f32) -> f32 {
    return total / count;
}
