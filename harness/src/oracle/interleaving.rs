//! Whether a device's text is some interleaving of what the work-items print.
//!
//! OpenCL lets the output of different work-items be mixed in any way. Deciding that exactly is
//! NP-hard, so one quick test accepts whole calls in any order, and two others prove a text wrong.

use std::collections::{BTreeSet, HashMap};

/// The search for whole calls may take this many steps for each call, before it gives up.
const STEPS_PER_CALL: usize = 64;
const EXTRA_STEPS: usize = 100_000;

#[derive(Debug, PartialEq, Eq)]
pub enum Interleaving {
    /// The text is all the calls, and each work-item's are there in their order.
    Found,
    /// The text has other characters, or those of some work-item in another order.
    Impossible,
    Undecided,
}

/// `work_items` has the text of each call of each work-item.
pub fn find(work_items: &[Vec<&str>], text: &[u8]) -> Interleaving {
    if !may_be_mixed_from(work_items, text) {
        return Interleaving::Impossible;
    }
    let Some(calls) = cut_into_calls(work_items, text) else {
        return Interleaving::Undecided;
    };

    let mut positions: HashMap<&[u8], Vec<usize>> = HashMap::new();
    for (position, call) in calls.into_iter().enumerate() {
        positions.entry(call).or_default().push(position);
    }
    let is_in_order =
        |calls: &Vec<&str>| is_subsequence(calls.iter().map(|call| &positions[call.as_bytes()]));
    if work_items.iter().all(is_in_order) {
        Interleaving::Found
    } else {
        Interleaving::Undecided
    }
}

/// Whether the text has just the characters that were printed, and each work-item's in their order.
fn may_be_mixed_from(work_items: &[Vec<&str>], text: &[u8]) -> bool {
    let mut positions = vec![Vec::new(); 256];
    for (position, &byte) in text.iter().enumerate() {
        positions[usize::from(byte)].push(position);
    }

    let mut counts = [0; 256];
    for calls in work_items {
        let bytes = || calls.iter().flat_map(|call| call.bytes()).map(usize::from);
        if !is_subsequence(bytes().map(|byte| &positions[byte])) {
            return false;
        }
        for byte in bytes() {
            counts[byte] += 1;
        }
    }
    positions.iter().map(Vec::len).eq(counts)
}

/// Whether one of the ascending positions can be taken from each list, each after the one before.
fn is_subsequence<'a>(lists: impl Iterator<Item = &'a Vec<usize>>) -> bool {
    let mut next = 0;
    for positions in lists {
        match positions.get(positions.partition_point(|&position| position < next)) {
            Some(position) => next = position + 1,
            None => return false,
        }
    }
    true
}

/// Cuts the text into the calls, each used as often as it was made. One call may begin as another
/// does, so the search tries the longest first, and backtracks.
fn cut_into_calls<'a>(work_items: &[Vec<&str>], text: &'a [u8]) -> Option<Vec<&'a [u8]>> {
    let mut unused: HashMap<&[u8], usize> = HashMap::new();
    for call in work_items.iter().flatten() {
        *unused.entry(call.as_bytes()).or_default() += 1;
    }
    let lengths: BTreeSet<usize> = unused.keys().map(|call| call.len()).collect();
    let steps = EXTRA_STEPS + STEPS_PER_CALL * unused.values().sum::<usize>();

    let mut calls: Vec<&[u8]> = Vec::new();
    let mut start = 0;
    let mut max_length = text.len();
    for _ in 0..steps {
        if start == text.len() {
            return Some(calls);
        }
        let mut candidates = lengths
            .range(..=max_length)
            .rev()
            .map(|length| &text[start..][..*length]);
        if let Some(call) = candidates.find(|call| unused.get(call).is_some_and(|&count| count > 0))
        {
            *unused.get_mut(call)? -= 1;
            calls.push(call);
            start += call.len();
            max_length = text.len() - start;
        } else {
            let call = calls.pop()?;
            *unused.get_mut(call)? += 1;
            start -= call.len();
            max_length = call.len() - 1;
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::Interleaving::{Found, Impossible, Undecided};
    use super::*;

    #[test]
    fn calls_may_come_in_any_order_but_each_work_item_s_own() {
        let work_items = [vec!["a1\n", "b1\n"], vec!["a12\n", "b12\n"]];
        for (text, expected) in [
            ("a12\na1\nb12\nb1\n", Found),
            ("aa112\n\nb12\nb1\n", Undecided),
            ("b12\na12\na1\nb1\n", Impossible),
            ("a12\na1\nb12\n", Impossible),
            ("a12\na1\nb12\nb1\nb1\n", Impossible),
            ("a13\na1\nb12\nb1\n", Impossible),
        ] {
            assert_eq!(find(&work_items, text.as_bytes()), expected, "{text:?}");
        }
        assert_eq!(find(&[], b""), Found);
        assert_eq!(find(&[], b"x"), Impossible);
    }

    /// Merges the lists in a random order that keeps the order within each.
    fn merge<T>(mut lists: Vec<Vec<T>>, random: &mut Rng) -> Vec<T> {
        let mut merged = Vec::new();
        while !lists.is_empty() {
            let index = random.usize(..lists.len());
            merged.push(lists[index].remove(0));
            lists.retain(|list| !list.is_empty());
        }
        merged
    }

    #[test]
    fn no_interleaving_is_ever_impossible() {
        let mut random = Rng::with_seed(5);
        for _ in 0..300 {
            let mut call = || format!("{} ", random.u32(..120));
            let texts: Vec<_> = (0..12).map(|_| [call(), call(), call()]).collect();
            let work_items: Vec<Vec<&str>> = texts
                .iter()
                .map(|calls| calls.iter().map(String::as_str).collect())
                .collect();

            let by_call = merge(work_items.clone(), &mut random).concat();
            assert_eq!(find(&work_items, by_call.as_bytes()), Found);
            let bytes = work_items.iter().map(|calls| calls.concat().into_bytes());
            let by_byte = merge(bytes.collect(), &mut random);
            assert_ne!(find(&work_items, &by_byte), Impossible);
        }
    }
}
