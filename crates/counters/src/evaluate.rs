//! Works a metric out from what was recorded. Files hold sums over instances, and seldom more.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use hetscope_aqlprofile::Accumulate;
use serde::Serialize;

use crate::expression::{Expression, Fold};
use crate::{Catalogue, Machine, Source};

#[derive(Clone, Debug, Default, Serialize)]
pub struct Value {
    /// `None` if a counter is missing, or if it divides by zero.
    pub value: Option<f64>,
    pub not_collected: BTreeSet<String>,
    /// Whether the mean of the instances stands for their least or most.
    pub is_estimate: bool,
}

impl Value {
    pub(crate) fn of(value: f64) -> Value {
        Value { value: Some(value).filter(|it| it.is_finite()), ..Value::default() }
    }

    pub(crate) fn missing(what: impl Into<String>) -> Value {
        Value { not_collected: [what.into()].into(), ..Value::default() }
    }

    pub(crate) fn with(mut self, sign: char, other: Value) -> Value {
        let apply = |(a, b): (f64, f64)| match sign {
            '+' => a + b,
            '-' => a - b,
            '*' => a * b,
            _ => a / b,
        };
        self.value = self.value.zip(other.value).map(apply).filter(|it| it.is_finite());
        self.not_collected.extend(other.not_collected);
        Value { is_estimate: self.is_estimate || other.is_estimate, ..self }
    }
}

pub struct Evaluator<'a> {
    pub machine: &'a Machine,
    catalogue: &'a Catalogue,
    recorded: &'a BTreeMap<String, f64>,
    /// By the name in capitals: the values of `NAME`, and of each `NAME[n]`.
    any_case: HashMap<String, (Vec<f64>, Vec<f64>)>,
    known: HashMap<usize, Value>,
}

impl<'a> Evaluator<'a> {
    pub fn new(
        machine: &'a Machine,
        catalogue: &'a Catalogue,
        recorded: &'a BTreeMap<String, f64>,
    ) -> Self {
        let mut any_case = HashMap::<_, (Vec<_>, Vec<_>)>::new();
        for (name, &value) in recorded {
            match name.split_once('[') {
                Some((name, _)) => any_case.entry(Evaluator::key(name)).or_default().1.push(value),
                // A metric's own spelling must not stand for its twin's.
                None if catalogue.resolve(&name.to_uppercase()).is_none()
                    && catalogue.resolve(name).is_some() => {}
                None => any_case.entry(Evaluator::key(name)).or_default().0.push(value),
            }
        }
        Evaluator { machine, catalogue, recorded, any_case, known: HashMap::new() }
    }

    /// Releases of ROCm differ on whether the first path to memory has a number.
    fn key(name: &str) -> String {
        name.to_uppercase().replace("TCC_EA0_", "TCC_EA_")
    }

    fn recorded(&self, name: &str) -> Option<f64> {
        self.recorded
            .get(name)
            .or_else(|| self.any_case.get(&Evaluator::key(name))?.0.first())
            .copied()
    }

    /// The definitions behind it must have been checked with [`Catalogue::needs`].
    pub fn name(&mut self, name: &str) -> Value {
        if let Some(value) = self.machine.fact(name).or_else(|| self.recorded(name)) {
            return Value::of(value);
        }
        match self.catalogue.resolve(name) {
            Some((index, fold)) => self.entry(index, fold.unwrap_or(Fold::Sum)),
            None => Value::missing(name),
        }
    }

    fn entry(&mut self, index: usize, fold: Fold) -> Value {
        let catalogue = self.catalogue;
        let entry = &catalogue.entries[index];
        if let Source::Counter { block, .. } = &entry.source {
            return self.counter(&entry.name, block, fold);
        }
        if let Some(value) = self.known.get(&index) {
            return value.clone();
        }
        let computed = catalogue.expression(index).map(|it| self.expression(it));
        let value = self.recorded(&entry.name).map(Value::of).or(computed).unwrap_or_default();
        self.known.insert(index, value.clone());
        value
    }

    fn counter(&self, name: &str, block: &str, fold: Fold) -> Value {
        let folded = |fold: Fold| self.recorded(&format!("{name}_{}", fold.name()));
        let each =
            self.any_case.get(&Evaluator::key(name)).map(|it| &it.1).filter(|it| !it.is_empty());
        let sum =
            self.recorded(name).or_else(|| folded(Fold::Sum)).or(each.map(|it| it.iter().sum()));
        let count = each.map(|it| it.len() as u32).or(self.machine.instances(block));
        let mean = folded(Fold::Mean).or(sum.zip(count).map(|(sum, count)| sum / f64::from(count)));
        let extreme = |pick| folded(fold).or_else(|| each?.iter().copied().reduce(pick));
        let exact = match fold {
            Fold::Sum => sum,
            Fold::Mean => mean,
            Fold::Least => extreme(f64::min as fn(f64, f64) -> f64),
            Fold::Most => extreme(f64::max),
        };
        // The dies of a GPU share one clock.
        let estimate =
            |mean| Value { is_estimate: count != Some(1) && block != "GRBM", ..Value::of(mean) };
        (exact.map(Value::of).or(mean.filter(|_| fold != Fold::Sum).map(estimate))).unwrap_or_else(
            || {
                Value::missing(if sum.is_some() {
                    format!("{name}_{}", fold.name())
                } else {
                    name.into()
                })
            },
        )
    }

    fn expression(&mut self, expression: &Expression) -> Value {
        match expression {
            Expression::Number(number) => Value::of(*number),
            Expression::Name(name) | Expression::Accumulate(name, Accumulate::No) => {
                self.name(name)
            }
            Expression::Chain(first, rest) => {
                let first = self.expression(first);
                rest.iter()
                    .fold(first, |value, (sign, next)| value.with(*sign, self.expression(next)))
            }
            Expression::Reduce(inner, fold) => match &**inner {
                Expression::Name(name)
                    if let Some((index, None)) = self.catalogue.resolve(name) =>
                {
                    self.entry(index, *fold)
                }
                inner if *fold == Fold::Sum => self.expression(inner),
                _ => Value::missing("each instance's value"),
            },
            // rocprof-compute's name for it.
            Expression::Accumulate(name, Accumulate::Finely) => {
                let name = format!("{name}_ACCUM");
                self.recorded(&name).map_or_else(|| Value::missing(name), Value::of)
            }
            Expression::Accumulate(name, Accumulate::Coarsely) => {
                Value::missing(format!("accumulate({name},LOW_RES)"))
            }
            Expression::ByDimension(_) => Value::missing("each instance's value"),
        }
    }
}
