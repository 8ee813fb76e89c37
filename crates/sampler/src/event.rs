//! The events that can be counted, by the names that `perf list` has for them.

use std::fmt;

use perf_event_open_sys::bindings::*;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    pub(crate) kind: u32,
    pub(crate) config: u64,
}

const fn hardware(config: u32) -> Event {
    Event { kind: PERF_TYPE_HARDWARE, config: config as u64 }
}

const fn software(config: u32) -> Event {
    Event { kind: PERF_TYPE_SOFTWARE, config: config as u64 }
}

const fn loads(cache: u32, result: u32) -> Event {
    let config = cache | PERF_COUNT_HW_CACHE_OP_READ << 8 | result << 16;
    Event { kind: PERF_TYPE_HW_CACHE, config: config as u64 }
}

const ACCESS: u32 = PERF_COUNT_HW_CACHE_RESULT_ACCESS;
const MISS: u32 = PERF_COUNT_HW_CACHE_RESULT_MISS;

const NAMES: [(&str, Event); 20] = [
    ("cycles", Event::CYCLES),
    ("instructions", hardware(PERF_COUNT_HW_INSTRUCTIONS)),
    ("cache-references", hardware(PERF_COUNT_HW_CACHE_REFERENCES)),
    ("cache-misses", hardware(PERF_COUNT_HW_CACHE_MISSES)),
    ("branches", hardware(PERF_COUNT_HW_BRANCH_INSTRUCTIONS)),
    ("branch-misses", hardware(PERF_COUNT_HW_BRANCH_MISSES)),
    ("ref-cycles", hardware(PERF_COUNT_HW_REF_CPU_CYCLES)),
    ("stalled-cycles-frontend", hardware(PERF_COUNT_HW_STALLED_CYCLES_FRONTEND)),
    ("stalled-cycles-backend", hardware(PERF_COUNT_HW_STALLED_CYCLES_BACKEND)),
    ("L1-dcache-loads", loads(PERF_COUNT_HW_CACHE_L1D, ACCESS)),
    ("L1-dcache-load-misses", loads(PERF_COUNT_HW_CACHE_L1D, MISS)),
    ("LLC-loads", loads(PERF_COUNT_HW_CACHE_LL, ACCESS)),
    ("LLC-load-misses", loads(PERF_COUNT_HW_CACHE_LL, MISS)),
    ("dTLB-loads", loads(PERF_COUNT_HW_CACHE_DTLB, ACCESS)),
    ("dTLB-load-misses", loads(PERF_COUNT_HW_CACHE_DTLB, MISS)),
    ("page-faults", software(PERF_COUNT_SW_PAGE_FAULTS)),
    ("minor-faults", software(PERF_COUNT_SW_PAGE_FAULTS_MIN)),
    ("major-faults", software(PERF_COUNT_SW_PAGE_FAULTS_MAJ)),
    ("context-switches", Event::SWITCHES),
    ("cpu-migrations", Event::MIGRATIONS),
];

const ALIASES: [(&str, Event); 8] = [
    ("cpu-cycles", Event::CYCLES),
    ("branch-instructions", hardware(PERF_COUNT_HW_BRANCH_INSTRUCTIONS)),
    ("faults", software(PERF_COUNT_SW_PAGE_FAULTS)),
    ("cs", Event::SWITCHES),
    ("migrations", Event::MIGRATIONS),
    ("cpu-clock", Event::CLOCK),
    ("task-clock", Event::CLOCK),
    (hetscope_trace::definition::CPU_TIME, Event::CLOCK),
];

impl Event {
    /// One with a name, by its type and number in `perf_event_open`.
    pub fn from_perf(kind: u32, config: u64) -> Option<Event> {
        NAMES.iter().chain(&ALIASES).map(|it| it.1).find(|&it| it == Event { kind, config })
    }

    /// It is always sampled.
    pub(crate) const CLOCK: Event = software(PERF_COUNT_SW_CPU_CLOCK);
    pub(crate) const NOTHING: Event = software(PERF_COUNT_SW_DUMMY);
    pub(crate) const CYCLES: Event = hardware(PERF_COUNT_HW_CPU_CYCLES);
    pub(crate) const SWITCHES: Event = software(PERF_COUNT_SW_CONTEXT_SWITCHES);
    pub(crate) const MIGRATIONS: Event = software(PERF_COUNT_SW_CPU_MIGRATIONS);

    pub fn names() -> impl Iterator<Item = &'static str> {
        NAMES.into_iter().map(|(name, _)| name)
    }

    /// Also `r` and a processor's own code in hexadecimal.
    pub fn named(name: &str) -> Option<Event> {
        let name = name.replace('_', "-");
        let mut known = NAMES.into_iter().chain(ALIASES);
        known.find(|(it, _)| it.eq_ignore_ascii_case(&name)).map(|(_, event)| event).or_else(|| {
            let digits = name.strip_prefix(['r', 'R']).filter(|rest| !rest.starts_with('+'))?;
            Some(Event { kind: PERF_TYPE_RAW, config: u64::from_str_radix(digits, 16).ok()? })
        })
    }

    pub(crate) fn is_software(self) -> bool {
        self.kind == PERF_TYPE_SOFTWARE
    }
}

impl fmt::Display for Event {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match NAMES.iter().chain(ALIASES.last()).find(|(_, event)| event == self) {
            Some((name, _)) => out.write_str(name),
            None => write!(out, "r{:x}", self.config),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_come_back_however_they_are_typed() {
        for name in Event::names().chain(["r1c2", "cpu-time"]) {
            let typed = name.to_uppercase().replace('-', "_");
            assert_eq!(Event::named(&typed).unwrap().to_string(), name);
        }
        assert_eq!(Event::named("cs"), Event::named("context-switches"));
        for name in ["", "r", "r+1", "rx", "cycle", "r11112222333344445"] {
            assert_eq!(Event::named(name), None, "{name}");
        }
    }
}
