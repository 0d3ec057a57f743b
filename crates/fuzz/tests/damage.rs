//! The fuzz targets on their seeds, with a few seeded changes each.

use clipscope_fuzz::{Outcome, seeds};
use proptest::{
    prelude::*,
    sample::Index,
    test_runner::{Config, RngSeed, TestRunner},
};

fn survives_damage(target: fn(&[u8]) -> Outcome, seeds: Vec<Vec<u8>>) {
    seeds.iter().for_each(|seed| target(seed).unwrap());
    let byte = prop_oneof![any::<u8>(), 0..4u8, b'0'..=b'9'];
    let damage = (
        any::<Index>(),
        prop::collection::vec((any::<Index>(), byte), 1..4),
        prop::option::weighted(0.1, any::<Index>()),
    );
    let config =
        Config { cases: 2000, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() };
    let check = |(seed, edits, cut): (Index, Vec<(Index, u8)>, Option<Index>)| {
        let mut bytes = seed.get(&seeds).clone();
        edits.iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = *byte);
        bytes.truncate(cut.map_or(bytes.len(), |cut| cut.index(bytes.len())));
        prop_assert!(target(&bytes).err().is_none_or(|error| error.to_string().starts_with('f')));
        Ok(())
    };
    TestRunner::new(config).run(&damage, check).unwrap();
}

macro_rules! damaged {
    ($($name:ident),*) => {$(
        #[test]
        fn $name() {
            survives_damage(clipscope_fuzz::$name, seeds::$name());
        }
    )*};
}

damaged!(onnx, pickle, checkpoint, tensors, archive, records, arrays, table, timings, classes, squad);
