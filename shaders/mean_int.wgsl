// Average pooling on codes. The division is part of the next multiplier.

alias Number = i32;

fn finish(total: i32, factor: i32) -> i32 {
    return total * factor;
}
