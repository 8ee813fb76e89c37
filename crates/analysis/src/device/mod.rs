//! Work on devices: who launched it, how busy it kept them, and why they were idle.
//!
//! The main scan meets events by their ends, and an activity may end before its launch does. So a
//! process with queues gets a pass of its own, which takes activities by their starts and reads the
//! host's calls just far enough ahead.

pub(crate) mod calls;
mod errors;
pub(crate) mod findings;
mod host;
mod idle;
mod joules;
mod lanes;
mod queues;
mod sums;

use std::collections::BTreeMap;

use hetscope_trace::definition::{CPU_BUS, TrackKind};
use hetscope_trace::read::{Process, Trace};

use self::host::Host;
pub use self::host::HostCall;
use self::idle::Use;
use self::joules::Meter;
use self::lanes::Lanes;
use self::queues::Activities;
pub use self::queues::{Activity, Kind};
pub(crate) use self::sums::Sums;
use crate::graph::Track;
use crate::layout::ProcessIndex;
use crate::report::DeviceRow;
use crate::scan::Context;
use crate::sites::{SiteIndex, Sites};

/// By track, the device of each queue.
fn devices(process: &Process) -> Vec<Option<u32>> {
    let device = |id| match process.definitions.tracks.get(id)?.kind {
        TrackKind::Queue { device, .. } => Some(device),
        _ => None,
    };
    process.tracks.iter().map(|track| device(&track.id)).collect()
}

/// A process's activities by their starts, each with the call that launched it. `indices` are its sites'.
pub fn launched<'a>(
    process: &'a Process,
    indices: &'a [SiteIndex],
    sites: &'a Sites,
) -> impl Iterator<Item = (Activity, Option<HostCall>)> {
    let devices = devices(process);
    let mut host = Host::new(process, (sites, indices), &devices);
    Activities::new(process, (sites, indices), &devices)
        .map(move |it| (it, host.launch_of(&it).map(|launch| launch.call)))
}

/// Returns the sums, and each queue's index in the process with its steps.
pub(crate) fn scan(
    trace: &Trace,
    context: &Context,
    index: ProcessIndex,
) -> (Sums, Vec<(usize, Track)>) {
    let (layout, process) = (context.layout, context.layout.process(index));
    let first_track = layout.tracks(index).start;
    let (devices, sites) =
        (devices(process), (context.sites, context.sites.of_process(index as usize)));
    if devices.iter().all(Option::is_none) {
        return Default::default();
    }
    let (mut host, mut lanes) = (Host::new(process, sites, &devices), Lanes::new(context, index));
    let (mut sums, mut uses) = (Sums::default(), BTreeMap::new());
    let about = |number: u32| process.definitions.devices.get(&number);
    for activity in Activities::new(process, sites, &devices) {
        let launch = host.launch_of(&activity);
        lanes.add(&activity, launch.as_ref());
        let number = devices[activity.track].unwrap_or(0);
        let new = || Use::new(context, first_track, Meter::of(trace, process, about(number)));
        if context.selection.filter.has_rank(layout.who(first_track).rank) {
            uses.entry(number).or_insert_with(new).add(&activity, launch.as_ref());
        }
    }
    for (number, own) in uses {
        let who = layout.who(first_track);
        let row = DeviceRow {
            rank: who.rank,
            pid: who.pid,
            device: number,
            name: about(number).map(|device| device.name.to_string()),
            is_cpu: about(number).is_some_and(|device| device.bus == CPU_BUS),
            simulated: about(number)
                .is_some_and(|device| device.bus == hetscope_trace::definition::SIMULATOR_BUS),
            ..DeviceRow::default()
        };
        sums.merge(own.finish(row));
    }
    (sums, lanes.finish())
}
