//! Work on devices: who launched it, how busy it kept them, and why they were idle.
//!
//! The main scan meets events by their ends, and an activity may end before its launch does. So a
//! process with queues gets a pass of its own, which takes activities by their starts and reads the
//! host's calls just far enough ahead.

pub mod calls;
mod errors;
pub mod findings;
mod host;
mod idle;
mod joules;
mod lanes;
mod queues;
mod sums;

use std::collections::BTreeMap;

use hetscope_trace::definition::{CPU_BUS, TrackKind};
use hetscope_trace::read::Trace;

use self::host::Host;
use self::idle::Use;
use self::joules::Meter;
use self::lanes::Lanes;
use self::queues::Activities;
pub use self::sums::Sums;
use crate::graph::Track;
use crate::layout::ProcessIndex;
use crate::report::DeviceRow;
use crate::scan::Context;

/// Returns the sums, and each queue's index in the process with its steps.
pub fn scan(trace: &Trace, context: &Context, index: ProcessIndex) -> (Sums, Vec<(usize, Track)>) {
    let (layout, process) = (context.layout, context.layout.process(index));
    let first_track = layout.tracks(index).start;
    let device_of = |track| match layout.kind(track) {
        Some(TrackKind::Queue { device, .. }) => Some(device),
        _ => None,
    };
    let devices: Vec<_> = layout.tracks(index).map(device_of).collect();
    if devices.iter().all(Option::is_none) {
        return Default::default();
    }
    let (mut host, mut lanes) = (Host::new(context, index, &devices), Lanes::new(context, index));
    let (mut sums, mut uses) = (Sums::default(), BTreeMap::new());
    let about = |number: u32| process.definitions.devices.get(&number);
    for activity in Activities::new(context, index, &devices) {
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
