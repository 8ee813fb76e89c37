//! How a table is declared, and the columns that several have.

use hetscope_analysis::sites::Site;

use crate::scan::Out;
use crate::{Tables, Value};

/// A row's *fields*. The first four have few different values, so rows can be grouped by them.
pub type Row = [u64; 17];

/// The thread, queue or host that a row belongs to.
pub const OWNER: usize = 0;
/// What gives it its name. In most tables that is a site.
pub const LABEL: usize = 1;
pub const FEW: usize = 4;
pub const START: usize = 4;
pub const LENGTH: usize = 5;
/// In a field that has no value.
pub const NONE: u64 = u64::MAX;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Integer,
    Real,
    Text,
}

#[derive(Clone, Copy)]
pub struct Column {
    pub name: &'static str,
    pub kind: Kind,
    /// A bit for each field that it reads.
    pub fields: u32,
    pub get: for<'a> fn(&'a Tables, &Row) -> Value<'a>,
}

impl Column {
    pub fn has_few_values(&self) -> bool {
        self.fields >> FEW == 0
    }
}

pub struct Table {
    pub name: &'static str,
    /// What one row is.
    pub about: &'static str,
    /// The first is `process`.
    pub columns: &'static [Column],
    /// Whether its rows come from [`Tables::ledger`].
    pub needs_analysis: bool,
    pub(crate) labels: fn(&Tables) -> usize,
    /// Shows the rows that are stored with one of the trace's sources.
    pub(crate) scan: fn(&Tables, usize, &mut Out),
}

/// `field!(name: Kind = FIELD)`, or `field!(name: Kind = |tables, FIELD as x, …| value)`.
macro_rules! field {
    ($name:ident: $kind:ident = |$tables:pat_param, $($field:ident as $bound:ident),+| $value:expr) => {
        $crate::Column {
            name: stringify!($name),
            kind: $crate::Kind::$kind,
            fields: 0 $(| 1 << $field)+,
            get: |$tables, row| {
                $(let $bound = row[$field];)+
                $value.into()
            },
        }
    };
    ($name:ident: $kind:ident = $field:ident) => {
        field!($name: $kind = |_, $field as value| value)
    };
}
pub(crate) use field;

impl Tables {
    #[inline]
    pub(crate) fn site(&self, index: u64) -> Option<&Site> {
        self.sites.all().get(index as usize)
    }

    pub(crate) fn place(&self, site: u64) -> Option<&str> {
        self.site(site)?.location.site.as_deref()
    }

    pub(crate) fn site_count(&self) -> usize {
        self.sites.all().len()
    }
}

pub const NAME: Column =
    field!(name: Text = |all, LABEL as site| all.site(site).map(|it| &*it.name));
pub const MODULE: Column =
    field!(module: Text = |all, LABEL as site| all.site(site).map(|it| &*it.module));
pub const SITE: Column = field!(site: Text = |all, LABEL as site| all.place(site));
pub const START_NS: Column = field!(start_ns: Integer = START);
pub const END_NS: Column =
    field!(end_ns: Integer = |_, START as start, LENGTH as ns| start.saturating_add(ns));
pub const DURATION_NS: Column = field!(duration_ns: Integer = LENGTH);
pub const TIME_NS: Column = field!(time_ns: Integer = START);

pub fn new_row(owner: usize, label: u32, start: u64, end: u64) -> Row {
    let mut row = Row::default();
    (row[OWNER], row[LABEL], row[START], row[LENGTH]) =
        (owner as u64, label.into(), start, end.saturating_sub(start));
    row
}
