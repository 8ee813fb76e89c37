//! What is shown beside traces, or without one.

use std::collections::BTreeMap;
use std::sync::Arc;

use hetscope_kernel::Program;
use serde::Serialize;

use crate::kernels::{Excerpt, excerpts};

#[derive(Default)]
pub struct Extras {
    pub code: Vec<Program>,
    pub stalls: Option<hetscope_sqtt::report::Report>,
    pub counters: Option<hetscope_counters::report::Report>,
    /// Of kernels among `code`.
    pub simulated: Option<hetscope_sim_report::report::Report>,
}

#[derive(Serialize)]
struct Stalls {
    #[serde(flatten)]
    report: hetscope_sqtt::report::Report,
    sources: BTreeMap<Arc<str>, Excerpt>,
}

/// The reports that the page gets whole.
#[derive(Serialize)]
pub struct Reports {
    stalls: Option<Stalls>,
    simulated: Option<hetscope_sim_report::report::Report>,
    counters: Option<hetscope_counters::report::Report>,
}

impl Extras {
    pub(crate) fn split(self) -> (Vec<Program>, Reports) {
        let stalls = self.stalls.map(|report| Stalls {
            sources: excerpts(report.lines.iter().map(|it| &it.place)),
            report,
        });
        let mut counters = self.counters;
        // Thousands of columns for each kernel, which the page does not show.
        counters.iter_mut().flat_map(|it| &mut it.kernels).for_each(|it| it.counters.clear());
        (self.code, Reports { stalls, counters, simulated: self.simulated })
    }
}

impl Reports {
    pub fn is_empty(&self) -> bool {
        self.stalls.is_none() && self.counters.is_none()
    }
}
