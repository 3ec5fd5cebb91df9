use fastrobust_core::numeric::{Random, order_statistics, sort_and_count_inversions};
use proptest::prelude::*;

use crate::common::{config, contexts};

/// Counts with a Fenwick tree, which shares nothing with a merge.
fn inversions(values: &[usize], bound: usize) -> u64 {
    let (mut tree, mut count) = (vec![0u64; bound + 1], 0);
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
        .map(|at| (len as i64 + ramp * at as i64) as usize + random.below(spread))
        .collect()
}

proptest! {
    #![proptest_config(config(150))]

    #[test]
    fn the_sort_sorts_and_counts(len in lengths(), bits in 0u32..18, ramp in -1i64..=1, seed: u64) {
        let values = values(len, 1 << bits, ramp, seed);
        let keys: Vec<i64> = (0..len).map(|at| (1 << 61) | (values[at] as i64) << 20 | at as i64).collect();
        let mut sorted = keys.clone();
        sorted.sort_unstable();
        let expected = inversions(&values, 2 * len + (1 << bits));
        for context in contexts() {
            let mut keys = keys.clone();
            prop_assert_eq!(sort_and_count_inversions(&context, &mut keys, &mut vec![0; len], (1 << 20) - 1).unwrap(), expected);
            prop_assert!(keys == sorted);
        }
    }

    #[test]
    fn selection_agrees_with_sorting(len in lengths(), bits in 0u32..18, ramp in -1i64..=1, seed: u64, shares: [u16; 3]) {
        let values: Vec<f64> = values(len, 1 << bits, ramp, seed).into_iter().map(|value| value as f64).collect();
        let mut sorted = values.clone();
        sorted.sort_by(f64::total_cmp);
        let mut ranks = shares.map(|share| (share as usize * len) >> 16);
        ranks.sort_unstable();
        for context in contexts() {
            prop_assert_eq!(order_statistics(&context, &values, |&value| value, ranks).unwrap(), ranks.map(|rank| sorted[rank]));
        }
    }
}
