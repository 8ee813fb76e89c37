//! Sets each event's count against the one that says most about it.

use std::collections::BTreeMap;

use crate::report::Counts;

/// An event, and the first of these that was counted. Any other goes by seconds of CPU time.
const BASES: [(&str, &[&str]); 8] = [
    ("instructions", &["cycles"]),
    ("stalled-cycles-frontend", &["cycles"]),
    ("stalled-cycles-backend", &["cycles"]),
    ("cache-misses", &["cache-references", "instructions"]),
    ("branch-misses", &["branches", "instructions"]),
    ("L1-dcache-load-misses", &["L1-dcache-loads", "instructions"]),
    ("LLC-load-misses", &["LLC-loads", "instructions"]),
    ("dTLB-load-misses", &["dTLB-loads", "instructions"]),
];

pub fn with_ratios(counts: BTreeMap<String, u64>, cpu_ns: u64) -> Counts {
    let ratio = |(event, &count): (&String, &u64)| {
        let mut bases = BASES.iter().filter(|(it, _)| it == event).flat_map(|(_, bases)| *bases);
        let base = bases.find_map(|&base| Some((base, *counts.get(base)? as f64)));
        let (base, amount) = base.unwrap_or(("s", cpu_ns as f64 / 1e9));
        (amount > 0.0).then(|| (format!("{event}/{base}"), count as f64 / amount))
    };
    Counts { ratios: counts.iter().filter_map(ratio).collect(), counts }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_event_has_the_best_base_that_was_counted() {
        let counts = [("cycles", 6000), ("instructions", 9000), ("cache-misses", 90)];
        let counts = counts.into_iter().chain([("branches", 0), ("branch-misses", 0)]);
        let ratios = with_ratios(counts.map(|(name, n)| (name.into(), n)).collect(), 2_000_000_000);
        let expected = [
            ("branches/s", 0.0),
            ("cache-misses/instructions", 0.01),
            ("cycles/s", 3000.0),
            ("instructions/cycles", 1.5),
        ];
        assert_eq!(ratios.ratios, expected.map(|(name, it)| (name.into(), it)).into());
    }
}
