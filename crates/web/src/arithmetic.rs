//! One output's way from its products to its code, in lines that can be checked by hand.

use clipscope_experiment::{LayerTrace, Rescale};

/// A sign, the name above the figure, and the figure.
pub type Term = (&'static str, &'static str, String);

/// Prints commas between the thousands. The page's `usize` is too narrow for a product.
pub fn signed(value: impl Into<i128>) -> String {
    match value.into() {
        value @ ..0 => format!("−{}", signed(-value)),
        value @ ..1000 => value.to_string(),
        value => format!("{},{:03}", signed(value / 1000), value % 1000),
    }
}

pub fn lines(layer: &LayerTrace) -> Vec<Vec<Term>> {
    let sum = signed(layer.sum);
    let adding = vec![
        ("", "products", signed(layer.products)),
        ("+", "bias", signed(layer.bias)),
        ("=", "sum", sum.clone()),
    ];
    let Some(Rescale { multiplier, shift, rounded, code, .. }) = layer.rescale else { return vec![adding] };
    let quotient = quotient(i128::from(layer.sum) * i128::from(multiplier), shift);
    let power: String = shift
        .to_string()
        .bytes()
        .filter_map(|digit| "⁰¹²³⁴⁵⁶⁷⁸⁹".chars().nth((digit - b'0').into()))
        .collect();
    let mut rescaling = vec![
        ("", "sum", sum),
        ("×", "multiplier", signed(multiplier)),
        ("÷", "shift", format!("2{power}")),
        ("=", "exactly", quotient),
        ("≈", "rounded", signed(rounded)),
    ];
    let limit = match rounded.cmp(&code.into()) {
        std::cmp::Ordering::Equal => "next code",
        std::cmp::Ordering::Less => "raised to the lowest code",
        std::cmp::Ordering::Greater => "cut to the highest code",
    };
    rescaling.push(("→", limit, signed(code)));
    vec![adding, rescaling]
}

/// Prints a quotient, cut off after two decimals, or after as many as show on which side of a half it lies.
fn quotient(product: i128, shift: u32) -> String {
    let (one, mut digits) = (1i128 << shift.min(100), String::new());
    let mut rest = product.abs() % one;
    while rest > 0 && (digits.len() < 2 || digits.trim_end_matches('0') == "5") {
        digits += &(rest * 10 / one).to_string();
        rest = rest * 10 % one;
    }
    let (sign, whole) = (if product < 0 { "−" } else { "" }, signed(product.abs() / one));
    format!(
        "{sign}{whole}{}{digits}{}",
        if digits.is_empty() { "" } else { "." },
        if rest > 0 { "…" } else { "" }
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quotient_shows_which_way_it_rounds() {
        assert_eq!(quotient(415 * 1_448_008_098, 36), "8.74…");
        assert_eq!([quotient(5, 1), quotient(-8, 2), quotient(-1, 2)], ["2.5", "−2", "−0.25"]);
        assert_eq!(quotient((5 << 19) + 1, 20), "2.5000009…");
        assert_eq!(signed(-4_611_686_014_132_420_609i64), "−4,611,686,014,132,420,609");
    }
}
