//! A trace as the tables that `docs/sql.md` describes.
//!
//! Nothing is loaded. A scan reads the trace and shows rows of plain numbers, and a [`Column`] looks
//! its value up from those only when it is asked.

mod calls;
mod column;
mod csv;
mod devices;
mod exchanges;
mod groups;
mod owners;
mod points;
mod scan;
mod value;

use std::collections::BTreeSet;
use std::sync::{Mutex, OnceLock};

use hetscope_analysis::ledger::Ledger;
use hetscope_analysis::sites::Sites;
use hetscope_trace::read::Trace;

pub use self::calls::Arguments;
pub use self::column::{Column, Kind, Row, Table};
pub use self::csv::CsvWriter;
use self::owners::Owners;
pub use self::scan::{ScanError, Selection, Time};
pub use self::value::Value;

pub static TABLES: [&Table; 8] = [
    &calls::CALLS,
    &exchanges::MESSAGES,
    &exchanges::WAITS,
    &devices::KERNELS,
    &devices::TRANSFERS,
    &devices::GPU_WORK,
    &points::SAMPLES,
    &points::COUNTERS,
];

pub struct Tables {
    pub trace: Trace,
    pub sites: Sites,
    pub arguments: Arguments,
    owners: Owners,
    series: points::Series,
    ledger: OnceLock<Ledger>,
    warnings: Mutex<BTreeSet<String>>,
}

impl Tables {
    /// The trace's clocks are aligned.
    pub fn new(trace: Trace, sites: Sites) -> Tables {
        Tables {
            arguments: Arguments::new(&trace, &sites),
            owners: Owners::new(&trace, &sites),
            series: points::Series::new(&trace),
            trace,
            sites,
            ledger: OnceLock::new(),
            warnings: Mutex::default(),
        }
    }

    /// The first call analyses the whole trace.
    pub fn ledger(&self) -> &Ledger {
        self.ledger.get_or_init(|| hetscope_analysis::itemise(&self.trace, &self.sites))
    }

    /// The damage that scans have met since the last call.
    pub fn take_warnings(&self) -> BTreeSet<String> {
        self.warnings.lock().map(|mut all| std::mem::take(&mut *all)).unwrap_or_default()
    }

    fn warn(&self, warning: impl ToString) {
        let _ = self.warnings.lock().map(|mut all| all.insert(warning.to_string()));
    }
}
