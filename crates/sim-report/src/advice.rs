//! The places where a kernel wastes the most.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hetscope_analysis::words::percent;
use hetscope_kernel::report::Position;

use crate::count;
use crate::report::{Advice, Counts, Profile, Topic};

/// Of each topic.
const MOST: usize = 2;

/// What some instructions use of a resource, and the least that they could.
fn cost(topic: Topic, counts: &Counts, wave_size: u32) -> (u64, u64) {
    match topic {
        Topic::BankConflicts => (counts.lds_passes, counts.lds_passes - counts.bank_conflicts),
        Topic::ScatteredAccess => (counts.transactions, counts.ideal_transactions),
        Topic::IdleLanes => (counts.vector_executions * u64::from(wave_size), counts.active_lanes),
    }
}

fn sentence(topic: Topic, position: &Position, (used, least): (u64, u64), whole: u64) -> String {
    let (times, share) =
        (format!("{:.1}", used as f64 / least.max(1) as f64), percent(used - least, whole));
    match topic {
        Topic::BankConflicts => format!(
            "{position} takes {times} times the passes through the LDS that it needs: {} bank conflicts, or {share} of the kernel's passes. \
             Pad the array's rows, or let neighbouring work-items use neighbouring words.",
            count(used - least)
        ),
        Topic::ScatteredAccess => format!(
            "{position} touches {times} times the cache lines that its bytes need: {} too many, or {share} of the kernel's transactions. \
             Let neighbouring work-items use neighbouring addresses.",
            count(used - least)
        ),
        Topic::IdleLanes => format!(
            "{position} runs with {} of its lanes on, which leaves {share} of the kernel's lanes idle. \
             Let the work-items of a wave take the same path.",
            percent(least, used)
        ),
    }
}

/// A place is named if it uses twice what it needs, and wastes a tenth of what the kernel uses.
pub fn of(profile: &Profile) -> Vec<Advice> {
    let mut all = Vec::new();
    for topic in [Topic::ScatteredAccess, Topic::BankConflicts, Topic::IdleLanes] {
        // By line, or else by address. Each has its most wasteful instruction.
        let mut places = BTreeMap::<_, (u64, u64, (u64, &Position))>::new();
        for instruction in &profile.instructions {
            let (position, (used, least)) =
                (&instruction.position, cost(topic, &instruction.counts, profile.wave_size));
            let sum = places.entry(position.place.as_ref().ok_or(position.address)).or_insert((
                0,
                0,
                (0, position),
            ));
            *sum = (
                sum.0 + used,
                sum.1 + least,
                if used - least > sum.2.0 { (used - least, position) } else { sum.2 },
            );
        }
        let whole = cost(topic, &profile.counts, profile.wave_size).0;
        let mut wasteful = Vec::from_iter(places.into_values().filter(|&(used, least, _)| {
            used > 0 && used / 2 >= least && used - least >= whole.div_ceil(10)
        }));
        wasteful.sort_by_key(|(used, least, _)| Reverse(used - least));
        let advice = |(used, least, (_, position)): (u64, u64, (u64, &Position))| Advice {
            kind: topic,
            sentence: sentence(topic, position, (used, least), whole),
            position: position.clone(),
        };
        all.extend(wasteful.into_iter().take(MOST).map(advice));
    }
    all
}
