//! The tables that take an analysis: messages and waits.

use hetscope_analysis::report::WaitKind;
use hetscope_trace::role::NEIGHBOURS;

use crate::column::{
    DURATION_NS, END_NS, LENGTH, NAME, NONE, OWNER, SITE, START_NS, field, new_row,
};
use crate::owners::{HOST, PID, PROCESS, RANK, THREAD};
use crate::scan::Out;
use crate::{Table, Tables};

const TO_RANK: usize = 2;
/// The owner that received a message, or that was waited for.
const OTHER: usize = 3;
const COMM: usize = 6;
const TAG: usize = 7;
const BYTES: usize = 8;

const KIND: usize = 2;
const CAUSE_SITE: usize = 6;

pub static MESSAGES: Table = Table {
    name: "messages",
    about: "a message that a rank sent to another",
    columns: &[
        PROCESS,
        HOST,
        RANK,
        PID,
        THREAD,
        NAME,
        SITE,
        START_NS,
        END_NS,
        DURATION_NS,
        field!(to_rank: Integer = TO_RANK),
        field!(to_thread: Integer = |all, OTHER as at| all.owner(at).and_then(|it| it.thread)),
        field!(comm: Integer = COMM),
        field!(tag: Integer = TAG),
        field!(bytes: Integer = BYTES),
    ],
    needs_analysis: true,
    labels: Tables::site_count,
    scan: messages,
};

pub static WAITS: Table = Table {
    name: "waits",
    about: "a time in which a thread waited for another",
    columns: &[
        PROCESS,
        HOST,
        RANK,
        PID,
        THREAD,
        NAME,
        SITE,
        START_NS,
        END_NS,
        DURATION_NS,
        field!(kind: Text = |_, KIND as kind| KINDS.get(kind as usize).map(|it| it.1)),
        field!(cause_rank: Integer = |all, OTHER as at| all.owner(at).and_then(|it| it.rank)),
        field!(cause_pid: Integer = |all, OTHER as at| all.owner(at).and_then(|it| it.pid)),
        field!(cause_thread: Integer = |all, OTHER as at| all.owner(at).and_then(|it| it.thread)),
        field!(cause_site: Text = |all, CAUSE_SITE as site| all.place(site)),
    ],
    needs_analysis: true,
    labels: Tables::site_count,
    scan: waits,
};

const KINDS: [(WaitKind, &str); 5] = [
    (WaitKind::LateSender, "late_sender"),
    (WaitKind::LateReceiver, "late_receiver"),
    (WaitKind::Collective, "collective"),
    (WaitKind::Lock, "lock"),
    (WaitKind::Barrier, "barrier"),
];

fn tracks(tables: &Tables, source: usize, out: &Out) -> Vec<usize> {
    let is_process = source < tables.trace.processes.len();
    tables.owners.tracks(source).filter(|&track| is_process && out.wants(OWNER, track)).collect()
}

fn messages(tables: &Tables, source: usize, out: &mut Out) {
    for track in
        tracks(tables, source, out).into_iter().filter(|&it| tables.owners.all[it].rank.is_some())
    {
        let all =
            tables.ledger().messages(track as u32).filter(|it| i64::from(it.0.tag) != NEIGHBOURS);
        out.put_all(all.map(|(sent, arrival)| {
            let mut row = new_row(track, sent.site.0, sent.start, 0);
            (row[OTHER], row[LENGTH]) = arrival
                .map_or((NONE, NONE), |(to, time)| (to.into(), time.saturating_sub(sent.start)));
            (row[TO_RANK], row[COMM], row[TAG], row[BYTES]) =
                (sent.to.into(), sent.comm.into(), sent.tag as u64, sent.bytes);
            row
        }));
    }
}

fn waits(tables: &Tables, source: usize, out: &mut Out) {
    for track in tracks(tables, source, out) {
        out.put_all(tables.ledger().waits(track as u32).map(|wait| {
            let mut row = new_row(track, wait.site.0, wait.start, wait.end);
            row[KIND] = KINDS.iter().position(|it| it.0 == wait.kind).map_or(NONE, |at| at as u64);
            (row[OTHER], row[CAUSE_SITE]) = (wait.cause.0.into(), wait.cause.1.0.into());
            row
        }));
    }
}
