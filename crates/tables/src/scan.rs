//! Chooses a table's rows, so that a scan can leave out whole processes and chunks.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use crate::column::{LABEL, LENGTH, OWNER, START};
use crate::groups::Groups;
use crate::{Column, Row, Table, Tables, Value};

#[derive(Debug, thiserror::Error)]
#[error("cannot use a temporary file ({0}); set TMPDIR to a folder with room")]
pub struct ScanError(String);

/// The two times of a row.
#[derive(Clone, Copy)]
pub enum Time {
    Start,
    End,
}

impl Column {
    pub fn time(&self) -> Option<Time> {
        const BOTH: u32 = 1 << START | 1 << LENGTH;
        (self.fields == 1 << START)
            .then_some(Time::Start)
            .or((self.fields == BOTH).then_some(Time::End))
    }

    /// Whether [`Selection::restrict`] takes it.
    pub fn is_restrictable(&self) -> bool {
        [1 << OWNER, 1 << LABEL].contains(&self.fields)
    }
}

pub struct Selection {
    pub table: &'static Table,
    /// The columns that will be read. Other fields may be left at 0.
    pub columns: Vec<&'static Column>,
    /// Columns with few values by which the rows are sorted, each with whether it falls.
    pub order: Vec<(&'static Column, bool)>,
    /// Of the trace's processes and monitors, those that are read.
    pub sources: Range<usize>,
    /// Set it to end the scan early.
    pub stop: Arc<AtomicBool>,
    /// For the owners and the labels, whether each is wanted. Empty is for all.
    wanted: [Vec<bool>; 2],
    times: [RangeInclusive<u64>; 2],
}

impl Selection {
    /// All its rows and columns.
    pub fn new(table: &'static Table) -> Selection {
        Selection {
            table,
            columns: table.columns.iter().collect(),
            order: Vec::new(),
            sources: 0..usize::MAX,
            stop: Arc::default(),
            wanted: Default::default(),
            times: [0..=u64::MAX, 0..=u64::MAX],
        }
    }

    pub fn restrict(
        &mut self,
        tables: &Tables,
        column: &Column,
        is_wanted: impl Fn(&Value) -> bool,
    ) {
        let field = if column.fields == 1 << OWNER { OWNER } else { LABEL };
        let (wanted, mut row) = (&mut self.wanted[field], Row::default());
        wanted.resize([tables.owners.all.len(), (self.table.labels)(tables)][field], true);
        for (index, wanted) in (0..).zip(wanted) {
            row[field] = index;
            *wanted = *wanted && is_wanted(&(column.get)(tables, &row));
        }
    }

    pub fn restrict_time(&mut self, time: Time, range: RangeInclusive<u64>) {
        let own = &mut self.times[time as usize];
        *own = *own.start().max(range.start())..=*own.end().min(range.end());
    }

    /// The indices of the fields that its columns read.
    pub fn fields(&self) -> Vec<usize> {
        fields_of(self.columns.iter().copied())
    }
}

pub fn fields_of<'a>(columns: impl Iterator<Item = &'a Column>) -> Vec<usize> {
    let bits = columns.fold(0, |bits, column| bits | column.fields);
    (0..Row::default().len()).filter(|at| bits >> at & 1 == 1).collect()
}

/// Where a table's scan puts its rows.
pub struct Out<'a> {
    selection: &'a Selection,
    show: &'a mut dyn FnMut(&Row),
}

impl Out<'_> {
    pub fn reads(&self, field: usize) -> bool {
        self.selection.columns.iter().any(|column| column.fields >> field & 1 == 1)
    }

    #[inline]
    pub fn wants(&self, field: usize, index: usize) -> bool {
        self.selection.wanted[field].get(index).is_none_or(|&it| it)
    }

    pub fn is_stopped(&self) -> bool {
        self.selection.stop.load(Relaxed)
    }

    pub fn time(&self, time: Time) -> &RangeInclusive<u64> {
        &self.selection.times[time as usize]
    }

    #[inline]
    pub fn put(&mut self, row: &Row) {
        if [OWNER, LABEL].into_iter().all(|field| self.wants(field, row[field] as usize))
            && self.time(Time::Start).contains(&row[START])
            && self.time(Time::End).contains(&row[START].saturating_add(row[LENGTH]))
        {
            (self.show)(row);
        }
    }

    pub fn put_all(&mut self, rows: impl Iterator<Item = Row>) {
        let stop = &self.selection.stop;
        rows.take_while(|_| !stop.load(Relaxed)).for_each(|row| self.put(&row));
    }
}

impl Tables {
    pub fn scan(&self, selection: &Selection, show: &mut dyn FnMut(&Row)) -> Result<(), ScanError> {
        let read = |show: &mut dyn FnMut(&Row)| {
            let count = self.trace.processes.len() + self.trace.monitors.len();
            let sources = selection.sources.start..selection.sources.end.min(count);
            for source in sources.take_while(|_| !selection.stop.load(Relaxed)) {
                (selection.table.scan)(self, source, &mut Out { selection, show });
            }
        };
        let mut groups = Groups::new(self, selection);
        if selection.order.is_empty() {
            read(show);
        } else {
            read(&mut |row| groups.add(row));
            groups.show(show);
        }
        let error = groups.error().or(self.ledger.get().and_then(|it| it.error()));
        error.map_or(Ok(()), |cause| Err(ScanError(cause.to_string())))
    }
}
