//! The tables of work on devices.

use hetscope_analysis::device::{self, Kind};
use hetscope_trace::role::{Role, Stretch, unpack_block};

use crate::column::{
    DURATION_NS, END_NS, LABEL, NAME, NONE, OWNER, SITE, START_NS, field, new_row,
};
use crate::owners::{DEVICE, HOST, PID, PROCESS, QUEUE, RANK};
use crate::scan::Out;
use crate::{Column, Table, Tables, Time, calls};

const LAUNCHER: usize = 2;
const LAUNCH_SITE: usize = 3;
const LAUNCHED: usize = 6;
/// A kernel's arguments follow, from the second of its role's.
const GRID_X: usize = 7;
const GRID_Y: usize = 8;
const GRID_Z: usize = 9;
const BLOCK: usize = 10;
const REGISTERS: usize = 11;
const SHARED: usize = 12;
const BYTES: usize = GRID_X;

const STRETCH: usize = 2;
const FRAME: usize = 6;

const THREAD: Column =
    field!(thread: Integer = |all, LAUNCHER as at| all.owner(at).and_then(|it| it.thread));
const LAUNCHED_AT: Column = field!(site: Text = |all, LAUNCH_SITE as site| all.place(site));
const LAUNCH_NS: Column = field!(launch_ns: Integer = LAUNCHED);

/// A trace has 0 for what its tool did not know.
fn known(number: u64) -> Option<u64> {
    Some(number).filter(|&it| it != 0)
}

pub static KERNELS: Table = Table {
    name: "kernels",
    about: "a run of a kernel on a device",
    columns: &[
        PROCESS,
        HOST,
        RANK,
        PID,
        THREAD,
        DEVICE,
        QUEUE,
        NAME,
        LAUNCHED_AT,
        LAUNCH_NS,
        START_NS,
        END_NS,
        DURATION_NS,
        field!(communicates: Integer = |all, LABEL as at| all.site(at).map(|it| u32::from(it.role == Role::DEVICE_COMMUNICATION))),
        field!(grid_x: Integer = |_, GRID_X as size| known(size)),
        field!(grid_y: Integer = |_, GRID_Y as size| known(size)),
        field!(grid_z: Integer = |_, GRID_Z as size| known(size)),
        field!(block_x: Integer = |_, BLOCK as sizes| known(unpack_block(sizes)[0])),
        field!(block_y: Integer = |_, BLOCK as sizes| known(unpack_block(sizes)[1])),
        field!(block_z: Integer = |_, BLOCK as sizes| known(unpack_block(sizes)[2])),
        field!(registers: Integer = |_, REGISTERS as count| known(count)),
        field!(shared_bytes: Integer = |_, REGISTERS as count, SHARED as bytes| known(count | bytes).map(|_| bytes)),
    ],
    needs_analysis: false,
    labels: Tables::site_count,
    scan: |tables, source, out| activities(tables, source, false, out),
};

pub static TRANSFERS: Table = Table {
    name: "transfers",
    about: "a copy or a fill on a device",
    columns: &[
        PROCESS,
        HOST,
        RANK,
        PID,
        THREAD,
        DEVICE,
        QUEUE,
        NAME,
        LAUNCHED_AT,
        LAUNCH_NS,
        START_NS,
        END_NS,
        DURATION_NS,
        field!(bytes: Integer = BYTES),
    ],
    needs_analysis: false,
    labels: Tables::site_count,
    scan: |tables, source, out| activities(tables, source, true, out),
};

pub static GPU_WORK: Table = Table {
    name: "gpu_work",
    about: "a submit, command buffer, label, pass or draw on a graphics queue",
    columns: &[
        PROCESS,
        HOST,
        RANK,
        PID,
        DEVICE,
        QUEUE,
        NAME,
        SITE,
        START_NS,
        END_NS,
        DURATION_NS,
        field!(kind: Text = |_, STRETCH as kind| hetscope_analysis::frames::stretch_name(Stretch(kind))),
        field!(frame: Integer = FRAME),
    ],
    needs_analysis: false,
    labels: Tables::site_count,
    scan: |tables, source, out| {
        calls::read(tables, source, (Some(Role::GPU_WORK), true), out, |row, call| {
            (row[STRETCH], row[FRAME]) = (call.argument(1).min(u8::MAX.into()), call.argument(2));
        });
    },
};

fn activities(tables: &Tables, source: usize, of_transfers: bool, out: &mut Out) {
    let tracks = tables.owners.tracks(source);
    if !tracks.clone().any(|it| tables.owners.all[it].queue.is_some() && out.wants(OWNER, it)) {
        return;
    }
    let process = tables.trace.source(source);
    let all = device::launched(process, tables.sites.of_process(source), &tables.sites);
    let last = *out.time(Time::Start).end().min(out.time(Time::End).end());
    let own = all
        .take_while(|it| it.0.start <= last)
        .filter(|it| (it.0.kind == Kind::Transfer) == of_transfers);
    out.put_all(own.map(|(work, launch)| {
        let mut row = new_row(tracks.start + work.track, work.site.0, work.start, work.end);
        let launch =
            launch.map(|call| [(tracks.start + call.track) as u64, call.site.0.into(), call.start]);
        [row[LAUNCHER], row[LAUNCH_SITE], row[LAUNCHED]] = launch.unwrap_or([NONE; 3]);
        row[GRID_X..=SHARED].copy_from_slice(&work.arguments[1..7]);
        row
    }));
}
