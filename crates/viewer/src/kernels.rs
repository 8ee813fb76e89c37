//! The static analysis of GPU code, for the page of kernels.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};

use hetscope_kernel::report::{Place, Summary};
use hetscope_kernel::{Analysis, Kernel, Program, source_lines};
use rayon::prelude::*;
use serde::Serialize;

pub struct Kernels {
    all: Vec<Kernel>,
    rows: OnceLock<Vec<Row>>,
}

#[derive(Serialize)]
pub struct Row {
    /// What a trace's kernel is matched by, if not by its whole name.
    bare_name: String,
    #[serde(flatten)]
    summary: Summary,
}

#[derive(Serialize)]
pub struct Shown {
    #[serde(flatten)]
    summary: Summary,
    sources: BTreeMap<Arc<str>, Excerpt>,
}

/// The first line's number, and the texts.
pub type Excerpt = (u32, Vec<String>);

impl Kernels {
    pub fn new(programs: Vec<Program>) -> Kernels {
        Kernels {
            all: programs.into_iter().flat_map(|it| it.kernels).collect(),
            rows: OnceLock::new(),
        }
    }

    pub fn rows(&self) -> &[Row] {
        let row = |kernel: &Kernel| {
            let summary = Summary { loops: Vec::new(), ..Analysis::new(kernel).summary(false) };
            Row { bare_name: kernel.bare_name().into(), summary }
        };
        self.rows.get_or_init(|| self.all.par_iter().map(row).collect())
    }

    pub fn shown(&self, index: usize) -> Option<Shown> {
        let summary = Analysis::new(self.all.get(index)?).summary(true);
        let instructions = summary.details.iter().flat_map(|it| &it.instructions);
        let sources = excerpts(instructions.filter_map(|it| it.position.place.as_ref()));
        Some(Shown { summary, sources })
    }
}

/// By file, the lines from just before the first place to just after the last.
pub fn excerpts<'a>(places: impl Iterator<Item = &'a Place>) -> BTreeMap<Arc<str>, Excerpt> {
    const CONTEXT_LINES: u32 = 3;

    let mut lines = BTreeMap::<_, BTreeSet<u32>>::new();
    for place in places {
        lines.entry(place.file.clone()).or_default().insert(place.line);
    }
    let read = |(file, lines): (Arc<str>, BTreeSet<u32>)| {
        let (first, last) = (
            lines.first()?.saturating_sub(CONTEXT_LINES).max(1),
            lines.last()?.saturating_add(CONTEXT_LINES),
        );
        let texts = Vec::from_iter(
            source_lines(&file).into_iter().take(last as usize).skip(first as usize - 1),
        );
        (!texts.is_empty()).then_some((file, (first, texts)))
    };
    lines.into_iter().filter_map(read).collect()
}
