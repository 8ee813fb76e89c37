//! The hardware's counters that the simulator can give exactly: waves, and instructions by their kind.

use hetscope_counters::{Catalogue, Definitions, Source};
use hetscope_isa::Target;
use hetscope_sim::{Counted, Dispatch};

/// Whether an instruction counts, or nothing if that depends on where its addresses lead.
type Test = fn(&Counted) -> Option<bool>;

fn starts(it: &Counted, starts: &[&str]) -> bool {
    starts.iter().any(|start| it.text.starts_with(start))
}

fn unless_flat(it: &Counted, counts: bool) -> Option<bool> {
    (!starts(it, &["flat_"])).then_some(counts)
}

const MEMORY: [&str; 4] = ["global_", "scratch_", "buffer_", "tbuffer_"];

/// With no test, it counts waves.
const COUNTED: [(&str, Option<Test>); 9] = [
    ("SQ_WAVES", None),
    ("SQ_INSTS_VALU", Some(|it| Some(starts(it, &["v_"])))),
    ("SQ_INSTS_MFMA", Some(|it| Some(starts(it, &["v_mfma", "v_smfmac"])))),
    ("SQ_INSTS_SALU", Some(|it| Some(["sop1", "sop2", "sopk", "sopc"].contains(&it.format)))),
    ("SQ_INSTS_SMEM", Some(|it| Some(it.format == "smem"))),
    ("SQ_INSTS_BRANCH", Some(|it| Some(starts(it, &["s_branch", "s_cbranch"])))),
    ("SQ_INSTS_FLAT", Some(|it| Some(starts(it, &["flat_", "global_", "scratch_"])))),
    ("SQ_INSTS_VMEM", Some(|it| unless_flat(it, starts(it, &MEMORY)))),
    ("SQ_INSTS_LDS", Some(|it| unless_flat(it, starts(it, &["ds_"])))),
];

struct Count {
    block: String,
    event: u32,
    test: Option<Test>,
    value: Option<u64>,
}

pub struct Counts(Vec<Count>);

impl Counts {
    pub fn new(target: &Target) -> Counts {
        let entries = Catalogue::new(target.name, &Definitions::default()).entries.into_iter();
        let count = |entry: hetscope_counters::Entry| match entry.source {
            Source::Counter { block, event } => COUNTED
                .iter()
                .find(|it| it.0 == entry.name)
                .map(|it| Count { block, event, test: it.1, value: Some(0) }),
            Source::Metric { .. } => None,
        };
        Counts(entries.filter_map(count).collect())
    }

    pub fn reset(&mut self) {
        self.0.iter_mut().for_each(|it| it.value = Some(0));
    }

    pub fn add(&mut self, dispatch: &Dispatch) {
        let profile = dispatch.profile();
        for Count { test, value, .. } in &mut self.0 {
            let more = test.map_or(Some(dispatch.wave_count()), |test| {
                profile.iter().map(|it| Some(u64::from(test(it)?) * it.counts.executions)).sum()
            });
            *value = value.zip(more).map(|(value, more)| value + more);
        }
    }

    pub fn of(&self, block: &str, event: u32) -> Option<u64> {
        self.0.iter().find(|it| it.block == block && it.event == event)?.value
    }
}
