//! Sorts rows by columns that have few values, in one pass: each group has a stream on disk.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::Ordering::Relaxed;

use hetscope_analysis::spool::{Spool, Stream};
use rustc_hash::FxHashMap;

use crate::column::FEW;
use crate::scan::fields_of;
use crate::{Row, Selection, Tables, Value};

/// A value and whether its column falls. No such column is real, so any two have an order.
#[derive(PartialEq)]
struct Key<'a>(Value<'a>, bool);

impl Eq for Key<'_> {}

impl Ord for Key<'_> {
    fn cmp(&self, other: &Self) -> Ordering {
        let rising = self.0.partial_cmp(&other.0).unwrap_or(Ordering::Equal);
        if self.1 { rising.reverse() } else { rising }
    }
}

impl PartialOrd for Key<'_> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

struct Group {
    /// It gives the fields that are not stored.
    first: Row,
    count: u64,
    words: Stream,
}

pub struct Groups<'a> {
    tables: &'a Tables,
    selection: &'a Selection,
    /// All ones for the fields that the order reads.
    mask: [u32; FEW],
    stored: Vec<usize>,
    by_fields: FxHashMap<[u32; FEW], usize>,
    by_values: BTreeMap<Vec<Key<'a>>, usize>,
    all: Vec<Group>,
    spool: Spool,
}

impl<'a> Groups<'a> {
    pub fn new(tables: &'a Tables, selection: &'a Selection) -> Groups<'a> {
        let keys = || selection.order.iter().map(|it| it.0);
        let others =
            selection.columns.iter().copied().filter(|it| keys().all(|key| key.name != it.name));
        let (read, (by_fields, by_values, all, spool)) = (fields_of(keys()), Default::default());
        let mask = std::array::from_fn(|at| if read.contains(&at) { u32::MAX } else { 0 });
        Groups {
            tables,
            selection,
            mask,
            stored: fields_of(others),
            by_fields,
            by_values,
            all,
            spool,
        }
    }

    pub fn error(&self) -> Option<&io::Error> {
        self.spool.error()
    }

    #[inline]
    pub fn add(&mut self, row: &Row) {
        let fields = std::array::from_fn(|at| row[at] as u32 & self.mask[at]);
        let index = *self.by_fields.entry(fields).or_insert_with(|| {
            let keys = self
                .selection
                .order
                .iter()
                .map(|&(it, falls)| Key((it.get)(self.tables, row), falls));
            *self.by_values.entry(keys.collect()).or_insert_with(|| {
                self.all.push(Group { first: *row, count: 0, words: Stream::default() });
                self.all.len() - 1
            })
        });
        let group = &mut self.all[index];
        group.count += 1;
        self.stored.iter().for_each(|&at| group.words.put(&self.spool, [row[at]]));
    }

    pub fn show(&self, show: &mut dyn FnMut(&Row)) {
        for Group { first, count, words } in self.by_values.values().map(|&at| &self.all[at]) {
            let (mut row, mut words) = (*first, words.forwards(&self.spool));
            for _ in (0..*count).take_while(|_| !self.selection.stop.load(Relaxed)) {
                for &at in &self.stored {
                    let Some([word]) = words.next() else { return };
                    row[at] = word;
                }
                show(&row);
            }
        }
    }
}
