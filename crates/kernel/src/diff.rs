//! What has changed in each kernel between two builds.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::report::{Report, Summary};
use crate::require::FIGURES;

pub type Figures = BTreeMap<&'static str, Option<u64>>;

#[derive(Serialize)]
pub struct Change {
    pub name: String,
    pub target: String,
    /// `None` if that build lacks the kernel.
    pub before: Option<Figures>,
    pub after: Option<Figures>,
    /// The later build's sentences of kinds that the earlier one had none of.
    pub new_advice: Vec<String>,
}

#[derive(Serialize)]
pub struct Diff {
    pub before: String,
    pub after: String,
    /// Those that lost most waves come first.
    pub kernels: Vec<Change>,
    pub unchanged: usize,
}

/// If each build is for one target, kernels are paired by name alone.
pub fn compare(before: &Report, after: &Report) -> Diff {
    let is_single = |report: &Report| {
        BTreeSet::from_iter(report.kernels.iter().map(|it| &it.target)).len() == 1
    };
    let by_name = is_single(before) && is_single(after);
    let mut pairs = BTreeMap::<_, [Vec<&Summary>; 2]>::new();
    for (side, report) in [before, after].into_iter().enumerate() {
        for kernel in &report.kernels {
            pairs.entry((&kernel.name, Some(&kernel.target).filter(|_| !by_name))).or_default()
                [side]
                .push(kernel);
        }
    }
    let change = |old: Option<&Summary>, new: Option<&Summary>| {
        let figures =
            |kernel| Figures::from_iter(FIGURES.map(|(name, figure)| (name, figure(kernel))));
        let mut targets =
            Vec::from_iter([old, new].into_iter().flatten().map(|it| it.target.as_str()));
        targets.dedup();
        let advice = new.iter().flat_map(|it| &it.advice).filter(|it| {
            old.is_none_or(|old| old.advice.iter().all(|known| known.kind != it.kind))
        });
        let new_advice = advice.map(|it| it.sentence.clone()).collect();
        Some(Change {
            name: old.or(new)?.name.clone(),
            target: targets.join(" → "),
            before: old.map(figures),
            after: new.map(figures),
            new_advice,
        })
    };
    let all = pairs.values().flat_map(|[old, new]| {
        (0..old.len().max(new.len()))
            .filter_map(|index| change(old.get(index).copied(), new.get(index).copied()))
    });
    let (same, mut kernels): (Vec<_>, Vec<_>) =
        all.partition(|it| it.before == it.after && it.new_advice.is_empty());
    let waves = |figures: &Option<Figures>| figures.as_ref()?["waves"].map(|count| count as i64);
    kernels.sort_by_key(|it| {
        waves(&it.after).zip(waves(&it.before)).map_or(0, |(after, before)| after - before)
    });
    Diff { before: before.file.clone(), after: after.file.clone(), kernels, unchanged: same.len() }
}
