//! The counters and metrics of one target.
//!
//! In `tables`, a row `NAME UNIT: DESCRIPTION` is followed by indented rows for targets whose names
//! go on so after `gfx`: `TARGETS BLOCK EVENT` or `TARGETS = EXPRESSION`. The first that fits
//! counts, and a metric is left out where the target lacks what it needs.

use std::collections::{BTreeSet, HashMap};

use hetscope_aqlprofile::Accumulate;
use serde::Serialize;

use crate::expression::{Expression, Fold};
use crate::machine::FACTS;
use crate::{CounterError, Definitions};

const TABLES: [&str; 2] =
    [include_str!("../tables/counters.txt"), include_str!("../tables/metrics.txt")];
/// Metrics within metrics.
const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Source {
    Counter { block: String, event: u32 },
    Metric { expression: String },
}

#[derive(Clone, Debug, Serialize)]
pub struct Entry {
    pub name: String,
    pub description: String,
    pub unit: &'static str,
    #[serde(flatten)]
    pub source: Source,
}

impl Entry {
    pub fn accumulates(&self) -> bool {
        matches!(&self.source, Source::Metric { expression } if expression.contains("accumulate("))
    }
}

/// A hardware counter, by its index among the entries.
pub type Need = (usize, Accumulate);

#[derive(Default)]
pub struct Catalogue {
    pub target: String,
    pub entries: Vec<Entry>,
    /// Each metric's expression, or what is wrong with it.
    expressions: Vec<Option<Result<Expression, String>>>,
    indices: HashMap<String, usize>,
    /// By the name in capitals. `LdsBankConflict` and `LDSBankConflict` are two metrics.
    any_case: HashMap<String, Option<usize>>,
}

fn built_in(target: &str) -> Vec<Entry> {
    let fits =
        |start: &str| start == "*" || target.get(3..).is_some_and(|it| it.starts_with(start));
    let source = |row: &str| {
        let (targets, rest) = row.trim().split_once(' ')?;
        targets.split(',').any(fits).then_some(())?;
        Some(match rest.split_once(' ')? {
            ("=", expression) => Source::Metric { expression: expression.into() },
            (block, event) => Source::Counter { block: block.into(), event: event.parse().ok()? },
        })
    };
    let rows =
        Vec::from_iter(TABLES.iter().flat_map(|it| it.lines()).filter(|it| !it.starts_with('#')));
    let entry = |rows: &[&'static str]| {
        let (head, description) = rows[0].split_once(": ")?;
        let (name, unit) = head.split_once(' ').unwrap_or((head, ""));
        let source = rows[1..].iter().find_map(|it| source(it))?;
        Some(Entry { name: name.into(), description: description.into(), unit, source })
    };
    rows.chunk_by(|_, next| next.starts_with(' ')).filter_map(entry).collect()
}

impl Catalogue {
    pub fn new(target: &str, definitions: &Definitions) -> Catalogue {
        let mut catalogue = Catalogue { target: target.into(), ..Catalogue::default() };
        for entry in built_in(target) {
            let is_possible = |expression: Expression| {
                let is_known = |name| catalogue.resolve(name).is_some() || FACTS.contains(&name);
                expression.names().iter().all(|it| is_known(it.0))
            };
            match &entry.source {
                Source::Metric { expression }
                    if !Expression::parse(expression).is_ok_and(is_possible) => {}
                _ => catalogue.add(entry),
            }
        }
        definitions.entries(target).for_each(|entry| catalogue.add(entry));
        catalogue
    }

    fn add(&mut self, entry: Entry) {
        let expression = match &entry.source {
            Source::Metric { expression } => Some(Expression::parse(expression)),
            Source::Counter { .. } => None,
        };
        if let Some(&index) = self.indices.get(&entry.name) {
            self.entries[index] = Entry { unit: self.entries[index].unit, ..entry };
            self.expressions[index] = expression;
            return;
        }
        let index = self.entries.len();
        self.any_case
            .entry(entry.name.to_uppercase())
            .and_modify(|it| *it = None)
            .or_insert(Some(index));
        self.indices.insert(entry.name.clone(), index);
        self.entries.push(entry);
        self.expressions.push(expression);
    }

    fn find(&self, name: &str) -> Option<usize> {
        self.indices.get(name).copied().or_else(|| *self.any_case.get(&name.to_uppercase())?)
    }

    /// Any `NAME_sum`, `_avr`, `_min` or `_max` that is not defined stands for `NAME` reduced so.
    pub(crate) fn resolve(&self, name: &str) -> Option<(usize, Option<Fold>)> {
        let folded =
            || Fold::split(name).and_then(|(name, fold)| Some((self.find(name)?, Some(fold))));
        self.find(name).map(|index| (index, None)).or_else(folded)
    }

    pub(crate) fn unknown(&self, name: &str) -> CounterError {
        CounterError::UnknownName { name: name.into(), target: self.target.clone() }
    }

    /// `None` of a hardware counter.
    pub(crate) fn expression(&self, index: usize) -> Option<&Expression> {
        self.expressions[index].as_ref()?.as_ref().ok()
    }

    /// The hardware counters behind a name. It fails if a definition on the way is not sound.
    pub(crate) fn needs(&self, name: &str) -> Result<BTreeSet<Need>, CounterError> {
        let (index, _) = self.resolve(name).ok_or_else(|| self.unknown(name))?;
        let mut needs = BTreeSet::new();
        self.gather(index, &mut Vec::new(), &mut BTreeSet::new(), &mut needs)?;
        Ok(needs)
    }

    fn gather(
        &self,
        index: usize,
        within: &mut Vec<usize>,
        done: &mut BTreeSet<usize>,
        needs: &mut BTreeSet<Need>,
    ) -> Result<(), CounterError> {
        let wrong =
            |problem| CounterError::Expression { name: self.entries[index].name.clone(), problem };
        let Some(expression) = &self.expressions[index] else {
            needs.insert((index, Accumulate::No));
            return Ok(());
        };
        if within.contains(&index) {
            return Err(wrong("depends on itself".into()));
        } else if within.len() == MAX_DEPTH {
            return Err(wrong(format!("lies over {MAX_DEPTH} metrics deep")));
        } else if !done.insert(index) {
            return Ok(());
        }
        within.push(index);
        let names = expression.as_ref().map_err(|problem| wrong(problem.clone()))?.names();
        for (name, how) in names.into_iter().filter(|it| !FACTS.contains(&it.0)) {
            match (self.resolve(name), how) {
                (None, _) => {
                    return Err(wrong(format!(
                        "names {name}, which {} does not have",
                        self.target
                    )));
                }
                (Some((inner, _)), Accumulate::No) => self.gather(inner, within, done, needs)?,
                (Some((inner, None)), _) if self.expressions[inner].is_none() => {
                    _ = needs.insert((inner, how))
                }
                _ => {
                    return Err(wrong(format!("accumulates {name}, which is no hardware counter")));
                }
            }
        }
        within.pop();
        Ok(())
    }

    /// The built-in metrics that measure a kernel.
    pub fn usual_metrics(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|it| !it.unit.is_empty())
    }

    pub(crate) fn need_name(&self, (index, how): Need) -> String {
        let name = &self.entries[index].name;
        match how {
            Accumulate::No => name.clone(),
            Accumulate::Coarsely => format!("accumulate({name},LOW_RES)"),
            Accumulate::Finely => format!("accumulate({name},HIGH_RES)"),
        }
    }
}
