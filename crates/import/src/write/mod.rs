//! Writes a model as a trace: one pack for each process, on a common clock.

mod layers;
mod process;
mod sites;

use std::collections::BTreeMap;
use std::path::Path;

use hetscope_trace::definition::{Definition, Rank};
use hetscope_trace::manifest::{Finish, Manifest};
use rayon::prelude::*;

use self::process::Plan;
use crate::Progress;
use crate::error::{ImportError, Result};
use crate::model::{LaneId, LaneKind, Model, ProcessId};

/// Each pack that is being written takes some tens of megabytes.
const MAX_AT_ONCE: usize = 4;

pub fn trace(mut model: Model, input: &Path, folder: &Path, progress: &dyn Progress) -> Result<()> {
    model.spans.sort();
    let mut plans = plans(&model);
    let Model { processes, collectives, omissions, names, .. } = &mut model;
    let about =
        |id: ProcessId| Some((plans.get(&id.0)?.rank?.job, processes[id.0].epoch.unwrap_or(0)));
    let matched = collectives.settle(about, omissions);
    names.notice().into_iter().for_each(|notice| omissions.say(notice));
    if plans.is_empty() {
        return Err(ImportError::Empty { path: input.into(), notices: omissions.notices() });
    }
    for (group, matched) in matched {
        let owner = collectives.seats[group as usize - 1].process;
        if let Some(plan) = owner.and_then(|owner| plans.get_mut(&owner.0)) {
            plan.groups.insert(group, matched);
        }
    }

    progress.begin("converting", model.spans.count());
    let plans: Vec<_> = plans.into_values().collect();
    // The last pack stays open for the notices, which count what all packs left out.
    let (mut last, mut crowded) = (None, 0);
    for round in plans.chunks(MAX_AT_ONCE) {
        let written = round.par_iter().map(|plan| process::write(&model, plan, folder, progress));
        for (pack, left_out) in written.collect::<Result<Vec<_>>>()? {
            crowded += left_out;
            last.replace(pack).map(|pack| pack.finish()).transpose()?;
        }
    }
    model.omissions.skip("that overlap too many others", crowded);
    if let Some(mut pack) = last {
        for notice in model.omissions.notices() {
            pack.define(&Definition::Notice(notice.into()))?;
        }
        pack.finish()?;
    }

    let first = &plans[0];
    let manifest = Manifest {
        imported_from: Some(model.tool.into()),
        host: model.processes[first.index].host.clone(),
        started_unix_ns: first.unix_ns.max(0) as u64,
        finish: Some(Finish { processes: plans.len(), ..Finish::default() }),
        command: model.command,
        ..Manifest::new()
    };
    Ok(manifest.write(folder)?)
}

/// For each process that has spans.
fn plans(model: &Model) -> BTreeMap<usize, Plan> {
    let mut plans: BTreeMap<usize, Plan> = BTreeMap::new();
    for (at, lane) in model.lanes.iter().enumerate() {
        let (Some(process), Some((first, last))) = (lane.process, lane.extent) else { continue };
        let new = || Plan { index: process.0, first, last, ..Plan::default() };
        let plan = plans.entry(process.0).or_insert_with(new);
        (plan.first, plan.last) = (plan.first.min(first), plan.last.max(last));
        plan.lanes.push(LaneId(at));
    }

    // Calendar times compare across hosts. Times since boot do not, so each host starts at 0.
    let clock = |plan: &Plan| {
        let process = &model.processes[plan.index];
        (process.epoch.is_none().then_some(&process.host), process.epoch.unwrap_or(0))
    };
    let (mut origins, mut domains, mut jobs) = (BTreeMap::new(), BTreeMap::new(), BTreeMap::new());
    for plan in plans.values() {
        let (clock, epoch) = clock(plan);
        let origin = origins.entry(clock).or_insert(i64::MAX);
        *origin = (epoch + plan.first).min(*origin);
    }
    // Old files do not state their job's size.
    let ranks = model.processes.iter().filter_map(|it| Some(it.rank?.0 + 1)).max().unwrap_or(0);
    for plan in plans.values_mut() {
        let (process, (clock, epoch)) = (&model.processes[plan.index], clock(plan));
        plan.shift = epoch.wrapping_sub(origins[&clock]);
        plan.unix_ns = if clock.is_none() { origins[&clock] } else { 0 };
        // The upper half of a domain stands for a kernel's boot.
        let next = (domains.len() as u64 + 1) << 32;
        plan.domain = *domains.entry(&process.host).or_insert(next);
        // A second file of one rank is of another stretch of the run, or another run.
        plan.rank = process.rank.map(|(rank, size)| {
            let job = jobs.entry((rank, size)).and_modify(|job| *job += 1).or_insert(1_u64);
            Rank { rank, size: size.max(ranks), job: u64::from(size) << 32 | *job }
        });
        let main = LaneKind::Thread(process.pid);
        plan.lanes.sort_by_key(|id| (model.lanes[id.0].kind != main, model.lanes[id.0].kind));
    }
    plans
}
