//! Arrays as words, for passing them between two WebAssembly modules.

use crate::Array;

/// Each array is its kind, its rank, its sides and its values. A sequence has the kind 0, and nothing more.
pub fn pack(arrays: impl IntoIterator<Item = Option<Array>>) -> Vec<u32> {
    let mut words = Vec::new();
    for array in arrays {
        words.push(array.as_ref().map_or(0, |array| 1 + u32::from(array.is_integer)));
        if let Some(Array { sides, values, .. }) = array {
            words.extend([sides.len()].into_iter().chain(sides).map(|number| number as u32));
            words.extend(values.into_iter().map(f32::to_bits));
        }
    }
    words
}

/// # Panics
/// If the words are not those of [`pack`].
pub fn unpack(mut words: &[u32]) -> Vec<Option<Array>> {
    let mut take = |count: usize| words.split_off(..count);
    let next = || {
        let kind = take(1)?[0];
        Some((kind > 0).then(|| {
            let mut take = |count: usize| take(count).expect("the words are whole arrays");
            let rank = take(1)[0] as usize;
            let sides = Vec::from_iter(take(rank).iter().map(|&side| side as usize));
            let values = take(sides.iter().product()).iter().copied().map(f32::from_bits).collect();
            Array { sides, is_integer: kind == 2, values }
        }))
    };
    std::iter::from_fn(next).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scalars_empty_arrays_and_sequences_come_back_as_they_were() {
        let array = |sides: &[usize], is_integer, values: &[f32]| {
            Some(Array { sides: sides.to_vec(), is_integer, values: values.to_vec() })
        };
        let arrays = [
            array(&[], true, &[7.0]),
            None,
            array(&[3, 0], false, &[]),
            array(&[1, 2], false, &[-0.5, f32::INFINITY]),
        ];
        assert_eq!(unpack(&pack(arrays.clone())), arrays);
    }
}
