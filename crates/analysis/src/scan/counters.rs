//! The counters that a program sets itself, or that another tool has read.

use std::collections::BTreeMap;

use hetscope_trace::definition::SeriesId;
use hetscope_trace::read::Definitions;

use crate::report::CounterRow;

#[derive(Clone, Copy)]
struct Sum {
    count: u64,
    total: f64,
    min: f64,
    max: f64,
}

impl Sum {
    const NONE: Sum = Sum { count: 0, total: 0.0, min: f64::INFINITY, max: f64::NEG_INFINITY };

    fn add(&mut self, other: Sum) {
        (self.count, self.total) = (self.count + other.count, self.total + other.total);
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
    }
}

/// One process's.
#[derive(Default)]
pub struct Values(BTreeMap<SeriesId, Sum>);

impl Values {
    pub fn add(&mut self, series: SeriesId, value: f64) {
        if value.is_finite() {
            self.0.entry(series).or_insert(Sum::NONE).add(Sum {
                count: 1,
                total: value,
                min: value,
                max: value,
            });
        }
    }
}

/// Those of all processes, by name.
#[derive(Default)]
pub struct Counters(BTreeMap<String, Sum>);

impl Counters {
    pub fn merge(&mut self, values: Values, definitions: &Definitions) {
        for (id, sum) in values.0 {
            if let Some(series) = definitions.series.get(&id) {
                self.0.entry(series.name.to_string()).or_insert(Sum::NONE).add(sum);
            }
        }
    }

    pub fn into_rows(self) -> Vec<CounterRow> {
        let row = |(name, Sum { count, total, min, max })| CounterRow {
            name,
            values: count,
            mean: (total / count as f64).clamp(min, max),
            min,
            max,
        };
        self.0.into_iter().map(row).collect()
    }
}
