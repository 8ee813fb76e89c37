//! What a recording has left out on purpose: times and names.

use std::ops::Range;

use hetscope_names::Patterns;
use hetscope_trace::focus::Focus;
use hetscope_trace::read::Trace;

/// How long one process's recording was off.
#[derive(Clone, Copy, Default)]
pub struct Pauses {
    /// The latest change, and whether it was off from then on.
    last: Option<(u64, bool)>,
    ns: u64,
}

impl Pauses {
    pub fn change(&mut self, start: u64, time: u64, is_on: bool) {
        let (since, was_off) = self.last.unwrap_or((start, is_on));
        self.ns = self.ns.saturating_add(if was_off { time.saturating_sub(since) } else { 0 });
        self.last = Some((time, !is_on));
    }

    pub fn total(mut self, life: Range<u64>, focus: &Focus) -> u64 {
        let is_outside = focus.from_ns.is_some_and(|from| from > life.end)
            || focus.to_ns.is_some_and(|to| to < life.start);
        self.last.get_or_insert((life.start, is_outside || focus.starts_paused == Some(true)));
        self.change(life.start, life.end, true);
        self.ns
    }
}

#[derive(Clone, Copy)]
pub struct Gaps {
    /// Of the rank, or with none the process, that recorded for longest.
    pub paused_ns: u64,
    pub has_any: bool,
    has_window: bool,
}

impl Gaps {
    /// Given for each process whether it is a rank, its length, and the part of that which is off.
    pub fn new(focus: &Focus, processes: impl Iterator<Item = (bool, u64, u64)> + Clone) -> Gaps {
        let longest =
            processes.clone().max_by_key(|&(is_rank, ns, off)| (is_rank, ns.saturating_sub(off)));
        let has_any =
            focus.filters_names() || focus.has_window() || { processes }.any(|(.., off)| off > 0);
        Gaps {
            paused_ns: longest.map_or(0, |(.., off)| off),
            has_any,
            has_window: focus.has_window(),
        }
    }

    /// Whether counting would pair the wrong messages. What a window's two ends cut off may cancel out.
    pub fn is_loose(self, unmatched: u64, is_imported: bool) -> bool {
        self.has_window || (unmatched > 0 && (self.has_any || is_imported))
    }

    pub fn caution(self, run_ns: u64) -> Option<String> {
        (self.paused_ns > 0 && self.paused_ns >= run_ns - run_ns / 1000).then(|| {
            "recording was off for the whole run: the program never resumed it, or --from is past its end".into()
        })
    }
}

/// Says which of the functions that the user asked for had no call.
pub fn idle_functions(trace: &Trace) -> Option<String> {
    const SHOWN: usize = 5;

    let focus = &trace.manifest.focus;
    let wanted =
        focus.functions.iter().chain(focus.templates.iter().map(|template| &template.name));
    let functions =
        trace.processes.iter().flat_map(|process| process.definitions.functions.values());
    let called = std::cell::LazyCell::new(|| {
        std::collections::BTreeSet::from_iter(functions.map(|it| &*it.name))
    });
    let is_idle = |text: &&String| {
        let pattern = Patterns::new(std::slice::from_ref(text));
        !called.contains(text.as_str()) && !called.iter().any(|name| pattern.matches(name))
    };
    let idle = Vec::from_iter(wanted.filter(is_idle).map(|text| format!("`{text}`")));
    let more = idle
        .len()
        .checked_sub(SHOWN)
        .filter(|&more| more > 0)
        .map(|more| format!(" and {more} more"));
    (!idle.is_empty()).then(|| {
        format!(
            "no call of {}{} was recorded; a function that is inlined, or in a stripped file, cannot be traced",
            idle[..idle.len().min(SHOWN)].join(", "),
            more.unwrap_or_default()
        )
    })
}
