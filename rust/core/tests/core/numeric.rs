//! The merge sort and selection, against simple oracles.

use fastrobust_core::numeric::{Random, order_statistics, sort_and_count_inversions};
use proptest::prelude::*;

use crate::common::{config, contexts};

/// Counts the inversions of values below `bound` with a Fenwick tree, which shares no logic with a
/// merge sort.
fn inversions(values: &[usize], bound: usize) -> u64 {
    let mut tree = vec![0u64; bound + 1];
    let mut count = 0;
    for &value in values.iter().rev() {
        let mut node = value;
        while node > 0 {
            count += tree[node];
            node &= node - 1;
        }
        node = value + 1;
        while node <= bound {
            tree[node] += 1;
            node += node & node.wrapping_neg();
        }
    }
    count
}

fn lengths() -> impl Strategy<Value = usize> {
    prop_oneof![8 => 1usize..300, 3 => 300usize..5000, 1 => 30_000usize..150_000]
}

/// Random values, added to a ramp that rises, falls or is flat.
fn values(len: usize, spread: usize, ramp: i64, seed: u64) -> Vec<usize> {
    let mut random = Random::new(seed, 0);
    (0..len)
        .map(|index| (len as i64 + ramp * index as i64) as usize + random.below(spread))
        .collect()
}

fn check_sort(values: &[usize], bound: usize) {
    /// Enough for the longest of the `lengths`.
    const POSITION_BITS: u32 = 20;
    /// This bit makes every key a normal float.
    const OFFSET: i64 = 1 << 61;
    let position_mask = (1 << POSITION_BITS) - 1;
    let key =
        |(position, &value): (i64, &usize)| OFFSET | (value as i64) << POSITION_BITS | position;
    let keys: Vec<i64> = (0..).zip(values).map(key).collect();
    let mut sorted = keys.clone();
    sorted.sort_unstable();
    let expected = inversions(values, bound);
    for context in contexts() {
        let mut keys = keys.clone();
        let mut scratch = vec![0; keys.len()];
        let counted = sort_and_count_inversions(&context, &mut keys, &mut scratch, position_mask);
        assert_eq!(counted.unwrap(), expected);
        assert!(keys == sorted);
    }
}

/// Each of the `shares` gives a rank, as a fraction of 2^16 of the length.
fn check_selection(values: &[usize], shares: [u16; 3]) {
    let values: Vec<f64> = values.iter().map(|&value| value as f64).collect();
    let mut sorted = values.clone();
    sorted.sort_by(f64::total_cmp);
    let mut ranks = shares.map(|share| (share as usize * values.len()) >> u16::BITS);
    ranks.sort_unstable();
    for context in contexts() {
        let selected = order_statistics(&context, &values, |&value| value, ranks).unwrap();
        assert_eq!(selected, ranks.map(|rank| sorted[rank]));
    }
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn the_sort_sorts_and_counts(len in lengths(), bits in 0u32..18, ramp in -1i64..=1, seed: u64) {
        let spread = 1 << bits;
        check_sort(&values(len, spread, ramp, seed), 2 * len + spread);
    }

    #[test]
    fn selection_agrees_with_sorting(
        len in lengths(),
        bits in 0u32..18,
        ramp in -1i64..=1,
        seed: u64,
        shares: [u16; 3],
    ) {
        check_selection(&values(len, 1 << bits, ramp, seed), shares);
    }
}
