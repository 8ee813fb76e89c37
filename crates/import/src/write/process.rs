//! Writes one process's pack.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use hetscope_trace::definition::{
    ClockPoint, CommId, Communicator, Definition, Device, End, Ending, Members, ProcessInfo, Rank,
};
use hetscope_trace::layout::PACK_EXTENSION;
use hetscope_trace::write::PackWriter;

use super::layers::Layers;
use super::sites::Output;
use crate::Progress;
use crate::error::Result;
use crate::model::collectives::Matched;
use crate::model::{LaneId, LaneKind, Model, Span};

const PROGRESS_STEP: u64 = 1 << 14;

#[derive(Default)]
pub struct Plan {
    pub index: usize,
    pub lanes: Vec<LaneId>,
    /// In its own times.
    pub first: i64,
    pub last: i64,
    /// What turns its times into ticks.
    pub shift: i64,
    /// The Unix time of tick 0.
    pub unix_ns: i64,
    pub domain: u64,
    pub rank: Option<Rank>,
    pub groups: BTreeMap<u32, Matched>,
}

/// Returns the unfinished pack, and how many spans found no track.
pub fn write(
    model: &Model,
    plan: &Plan,
    folder: &Path,
    progress: &dyn Progress,
) -> Result<(PackWriter, u64)> {
    let name = format!("import-{}-{:016x}", model.processes[plan.index].pid, plan.index);
    let mut pack = PackWriter::create(&folder.join(name).with_extension(PACK_EXTENSION))?;
    describe(model, plan, &mut pack)?;
    let (mut output, mut left_out, mut count) = (Output::new(model, pack), 0, 0);
    for &id in &plan.lanes {
        let mut layers = Layers::new(&model.lanes[id.0], plan.shift);
        model.spans.read(id, |span| {
            let mut span: Span = *span;
            span.end = span.end.min(plan.last);
            if span.group != 0
                && !plan.groups.get(&span.group).is_some_and(|it| it.starts.contains(&span.start))
            {
                span.group = 0;
            }
            left_out += u64::from(!layers.add(&mut span, &mut output)?);
            count += 1;
            if count % PROGRESS_STEP == 0 {
                progress.advance(PROGRESS_STEP);
            }
            Ok(())
        })?;
        layers.finish(&mut output)?;
    }
    Ok((output.pack, left_out))
}

fn describe(model: &Model, plan: &Plan, pack: &mut PackWriter) -> Result<()> {
    let process = &model.processes[plan.index];
    let ticks = |time: i64| time.wrapping_add(plan.shift) as u64;
    pack.define(&Definition::Process(ProcessInfo {
        pid: process.pid,
        host: process.host.as_bytes().into(),
        executable: process.name.as_bytes().into(),
        clock_domain: plan.domain,
        started: ticks(plan.first),
        unix_offset_ns: plan.unix_ns,
        ..ProcessInfo::default()
    }))?;
    pack.define(&Definition::Clock(ClockPoint { ticks: 0, ns: 0 }))?;
    let end = End { ending: Ending::Exited, ticks: ticks(plan.last), ..End::default() };
    pack.define(&Definition::End(end))?;
    if let Some(rank) = plan.rank {
        pack.define(&Definition::Rank(rank))?;
    }
    let used = plan.lanes.iter().filter_map(|id| match model.lanes[id.0].kind {
        LaneKind::Queue { device, .. } => Some(device),
        _ => None,
    });
    for number in used.collect::<BTreeSet<_>>() {
        if let Some(name) = process.devices.get(&number) {
            pack.define(&Definition::Device(Device { number, name: name.into(), bus: "".into() }))?;
        }
    }
    for (&group, matched) in &plan.groups {
        let comm = CommId(group);
        pack.define(&Definition::Communicator(Communicator { id: comm, key: matched.key }))?;
        for runs in model.collectives.seats[group as usize - 1].ranks.chunks(1 << 16) {
            pack.define(&Definition::Members(Members { comm, remote: false, runs: runs.into() }))?;
        }
    }
    Ok(())
}
