//! Summing short calls loses no call and no time, and moves none that stays.

use std::collections::BTreeMap;

use hetscope_trace::focus::Focus;
use hetscope_trace::record::{Head, Kind, Records};
use hetscope_trace::thin::{Class, Thinner};
use proptest::collection::vec;
use proptest::prelude::*;
use zerocopy::FromZeros;

use crate::{seeded, word};

fn class(site: u32) -> Class {
    Class((site % 5) as u8)
}

/// Each step begins a call, ends one or is a whole one, on one of two objects.
fn chunk(steps: &[(u8, u32, u64, u64)]) -> Vec<u64> {
    let (mut words, mut now, mut depth) = (vec![Head::long(Kind::TIME, 0, 1).0, 0], 0, 0);
    for &(act, site, gap, duration) in steps {
        now += gap;
        match act {
            0 => {
                words.extend([Head::long(Kind::BEGIN, site, 1).0, now]);
                depth += 1;
            }
            1 if depth > 0 => {
                words.extend([Head::long(Kind::END, 0, 1).0, now]);
                depth -= 1;
            }
            _ => {
                let object = u64::from(act % 2) + 1;
                let second = if class(site) == Class::ALLOCATION { object } else { 0 };
                words.extend([Head::short(site, gap, duration, 2).0, object, second]);
                now += duration;
            }
        }
    }
    words.extend([Head::long(Kind::END, 0, 1).0, now].repeat(depth));
    words
}

/// The calls with records, as site, start and end, and each site's count, time and own time.
fn read(words: &[u64]) -> (Vec<[u64; 3]>, BTreeMap<u64, [u64; 3]>) {
    let (mut calls, mut sums, mut now) = (Vec::new(), BTreeMap::new(), 0);
    let mut open = vec![[0; 3]];
    let mut add = |site, more: [u64; 3]| {
        let sum: &mut [u64; 3] = sums.entry(site).or_default();
        *sum = [0, 1, 2].map(|index| sum[index] + more[index]);
    };
    for (head, body) in Records(words) {
        let site = u64::from(head.id());
        let ([site, start, inner], end) = match head.kind() {
            _ if head.is_short() => {
                ([site, now + head.gap(), 0], now + head.gap() + head.duration())
            }
            Kind::CALL => ([site, body[0], 0], body[1]),
            Kind::END => (open.pop().unwrap(), body[0]),
            kind => {
                match kind {
                    Kind::COUNTED => add(site, [body[2], body[3], body[4]]),
                    Kind::HIDDEN => open.last_mut().unwrap()[2] += body[0],
                    _ => now = body[0],
                }
                open.extend((kind == Kind::BEGIN).then_some([site, now, 0]));
                continue;
            }
        };
        now = end;
        open.last_mut().unwrap()[2] += end - start;
        add(site, [1, end - start, end - start - inner]);
        calls.push([site, start, end]);
    }
    (calls, sums)
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn sums_are_kept(steps in vec((0..4_u8, 1..11_u32, 0..30_u64, 0..60_u64), 0..60), shortest in 0..200_u64) {
        let words = chunk(&steps);
        let (all, sums) = read(&words);
        let (kept, thinned) = read(Thinner::new_box_zeroed().unwrap().thin(&words, shortest, class));
        prop_assert_eq!(thinned, sums);
        prop_assert!(kept.iter().all(|call| all.contains(call)));
        let must_stay = |&&[site, start, end]: &&[u64; 3]| end - start >= shortest || class(site as u32) == Class::KEPT;
        prop_assert!(all.iter().filter(must_stay).all(|call| kept.contains(call)));
    }

    #[test]
    fn any_words_give_whole_records(words in vec(word(), 0..200), shortest in word()) {
        let mut thinner = Thinner::new_box_zeroed().unwrap();
        let words = [&[Head::long(Kind::TIME, 0, 1).0, 0], &words[..]].concat();
        let mut records = Records(thinner.thin(&words, shortest, class));
        prop_assert!(records.by_ref().count() > 0 && records.0.is_empty());
    }

    #[test]
    fn a_focus_reaches_the_agent(include in vec(".{0,8}", 0..4), time in word(), cut in 0..8_usize) {
        let focus = Focus { include, shortest_ns: !time, to_ns: Some(time), ..Focus::default() };
        let bytes = focus.encode(time);
        prop_assert_eq!(Focus::decode(&bytes[..cut]), None);
        prop_assert_eq!(Focus::decode(&bytes), Some((time, focus)));
    }
}
