//! Fits a line to each host's clock, within the bounds between pairs of hosts.

use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;

use crate::graph::Correction;

/// Clocks that run steadily give a pair of hosts a few dozen bounds that count.
const MAX_BOUNDS: usize = 256;
/// Where the bounds leave more room than this on both sides, the calendars are left to decide.
const MARGIN_NS: f64 = 5_000.0;
/// Quartz is off by a hundredth of this at worst.
const MAX_DRIFT: f64 = 0.01;
/// Each round fits every host against all others as they then stand.
const ROUNDS: usize = 20;

pub type Host = u32;

/// Something at `earlier` on one host came before something at `later` on another.
#[derive(Clone, Copy)]
pub struct Bound {
    pub earlier: f64,
    pub later: f64,
}

impl Bound {
    /// Whether every line that keeps both neighbours keeps this one too.
    fn is_implied(self, before: Bound, after: Bound) -> bool {
        let slack = |bound: Bound| bound.later - bound.earlier;
        (slack(self) - slack(before)) * (after.earlier - before.earlier)
            >= (slack(after) - slack(before)) * (self.earlier - before.earlier)
    }
}

/// The bounds that no others imply, by time: their lower convex hull. Which of them is tightest
/// depends on the drift, which is not known yet.
#[derive(Default)]
pub struct Hull(Vec<Bound>);

impl Hull {
    #[inline]
    pub fn add(&mut self, bound: Bound) {
        let hull = &mut self.0;
        let before = hull.iter().rposition(|known| known.earlier <= bound.earlier);
        let mut at = before.map_or(0, |before| before + 1);
        match before.map(|before| (hull[before], hull.get(at))) {
            Some((same, _)) if same.earlier == bound.earlier && same.later <= bound.later => return,
            Some((same, _)) if same.earlier == bound.earlier => {
                at -= 1;
                hull.remove(at);
            }
            Some((before, Some(&after))) if bound.is_implied(before, after) => return,
            _ => {}
        }
        hull.insert(at, bound);
        while at >= 2 && hull[at - 1].is_implied(hull[at - 2], bound) {
            at -= 1;
            hull.remove(at);
        }
        while at + 2 < hull.len() && hull[at + 1].is_implied(bound, hull[at + 2]) {
            hull.remove(at + 1);
        }
        if hull.len() > MAX_BOUNDS {
            *hull = hull.iter().copied().step_by(2).collect();
        }
    }
}

/// At `time` on a host, its correction is at least, or at most, `ns`.
struct Limit {
    time: f64,
    ns: f64,
}

/// The least and greatest offset that the limits allow with this drift.
fn offsets([floors, ceilings]: &[Vec<Limit>; 2], drift: f64) -> (f64, f64) {
    let offset = |limit: &Limit| limit.ns - drift * limit.time;
    (
        floors.iter().map(offset).fold(f64::NEG_INFINITY, f64::max),
        ceilings.iter().map(offset).fold(f64::INFINITY, f64::min),
    )
}

/// The line within the limits that is nearest to `usual_offset` with no drift.
fn fit(limits: &[Vec<Limit>; 2], usual_offset: f64) -> Correction {
    let room = |drift| {
        let (least, greatest) = offsets(limits, drift);
        (greatest - least).min(2.0 * MARGIN_NS)
    };
    // Room is concave in drift. On a level stretch the search goes towards no drift.
    let (mut low, mut high) = (-MAX_DRIFT, MAX_DRIFT);
    for _ in 0..64 {
        let (left, right) = (low + (high - low) / 3.0, high - (high - low) / 3.0);
        let score = |drift: f64| (room(drift), -drift.abs());
        if score(left) < score(right) { low = left } else { high = right }
    }
    let drift = if room(0.0) >= room(low) { 0.0 } else { low };
    let ((least, greatest), margin) = (offsets(limits, drift), room(drift) / 2.0);
    Correction { offset_ns: usual_offset.max(least + margin).min(greatest - margin), drift }
}

/// Offsets near the usual ones that keep all bounds at once, if there are any with no drift. One host
/// at a time would leave no room for those behind it in a chain of one-way messages.
fn joint_offsets(
    pairs: &FxHashMap<(Host, Host), Hull>,
    usual: &[f64],
    is_root: &[bool],
) -> Option<Vec<f64>> {
    const PASSES: usize = 64;

    let slack =
        |hull: &Hull| hull.0.iter().map(|it| it.later - it.earlier).fold(f64::INFINITY, f64::min);
    let mut edges = Vec::from_iter(
        pairs.iter().map(|(&(from, to), hull)| (from as usize, to as usize, slack(hull))),
    );
    edges.sort_by_key(|&(from, to, _)| (from, to));
    // Moves offsets one way until each sender's is at most its receiver's plus the slack.
    let settle = |mut offsets: Vec<f64>, is_raised: bool| {
        for _ in 0..PASSES {
            let mut has_moved = false;
            for &(from, to, slack) in edges.iter().chain(edges.iter().rev()) {
                if offsets[from] > offsets[to] + slack + 1.0 {
                    match is_raised {
                        true => offsets[to] = offsets[from] - slack,
                        false => offsets[from] = offsets[to] + slack,
                    }
                    has_moved = true;
                }
            }
            if !has_moved {
                return Some(offsets);
            }
        }
        None
    };
    let pinned = usual
        .iter()
        .zip(is_root)
        .map(|(&ns, &is_root)| if is_root { ns } else { f64::NEG_INFINITY });
    let least = settle(pinned.collect(), true)?;
    settle(least.iter().zip(usual).map(|(least, &usual)| least.max(usual)).collect(), false)
}

pub fn solve(pairs: &FxHashMap<(Host, Host), Hull>, usual_offsets: &[f64]) -> Vec<Correction> {
    // For each host: the other host, and whether this one is the later in the pair's bounds.
    let mut neighbours = vec![Vec::new(); usual_offsets.len()];
    for (&(from, to), bounds) in pairs.iter().collect::<BTreeMap<_, _>>() {
        neighbours[to as usize].push((from as usize, true, bounds));
        neighbours[from as usize].push((to as usize, false, bounds));
    }
    let mut lines: Vec<Option<Correction>> = vec![None; usual_offsets.len()];
    let refit = |lines: &mut [Option<Correction>], host: usize| {
        let mut limits = [Vec::new(), Vec::new()];
        for &(other, is_later, bounds) in &neighbours[host] {
            let Some(line) = lines[other] else { continue };
            limits[usize::from(!is_later)].extend(bounds.0.iter().map(|bound| {
                let (own, theirs) = if is_later {
                    (bound.later, bound.earlier)
                } else {
                    (bound.earlier, bound.later)
                };
                Limit { time: own, ns: theirs + line.offset_ns + line.drift * theirs - own }
            }));
        }
        let line = fit(&limits, usual_offsets[host]);
        lines[host].replace(line).is_none_or(|old| (old.offset_ns - line.offset_ns).abs() > 1.0)
    };

    // Outwards from the first host of each connected set, which stays as it is.
    let (mut order, mut is_queued) = (Vec::new(), vec![false; lines.len()]);
    for root in 0..lines.len() {
        if std::mem::replace(&mut is_queued[root], true) {
            continue;
        }
        lines[root] = Some(Correction { offset_ns: usual_offsets[root], drift: 0.0 });
        let mut queue = VecDeque::from([root]);
        while let Some(host) = queue.pop_front() {
            order.extend(Some(host).filter(|&host| host != root));
            let new = neighbours[host].iter().map(|&(other, ..)| other);
            queue.extend(new.filter(|&other| !std::mem::replace(&mut is_queued[other], true)));
        }
    }
    let is_root = Vec::from_iter(lines.iter().map(Option::is_some));
    if let Some(offsets) = joint_offsets(pairs, usual_offsets, &is_root) {
        lines = offsets
            .into_iter()
            .map(|offset_ns| Some(Correction { offset_ns, drift: 0.0 }))
            .collect();
    }
    for _ in 0..ROUNDS {
        if order.iter().filter(|&&host| refit(&mut lines, host)).count() == 0 {
            break;
        }
    }
    lines.into_iter().map(Option::unwrap_or_default).collect()
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn a_chain_of_hosts_moves_as_far_as_its_last_one_must() {
        let mut pairs = FxHashMap::<_, Hull>::default();
        // Only the last host's messages show that the first one's clock is 40 ms behind all others.
        for (pair, slack) in [((0, 1), 41e6), ((1, 2), 2e4), ((2, 3), 2e4), ((3, 0), -40e6)] {
            for earlier in [1e8, 1e9] {
                pairs.entry(pair).or_default().add(Bound { earlier, later: earlier + slack });
            }
        }
        for line in &solve(&pairs, &[0.0; 4])[1..] {
            assert!(
                (line.offset_ns + 40e6).abs() < 1e5 && line.drift.abs() < 1e-6,
                "{}",
                line.offset_ns
            );
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn the_tightest_bound_is_kept_for_every_drift(
            messages in vec((0..500, 0..500), 1..200),
            drift in -40..40,
        ) {
            let bound = |&(sent, delay): &(i32, i32)| {
                Bound { earlier: sent.into(), later: (sent + delay).into() }
            };
            let (all, mut hull) = (Vec::from_iter(messages.iter().map(bound)), Hull::default());
            all.iter().for_each(|&bound| hull.add(bound));
            let tightest = |bounds: &[Bound]| {
                let room = |it: &Bound| it.later - it.earlier * (1.0 + f64::from(drift) / 8.0);
                bounds.iter().map(room).reduce(f64::min)
            };
            prop_assert_eq!(tightest(&hull.0), tightest(&all));
        }
    }
}
