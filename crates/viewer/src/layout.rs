//! What a trace consists of: its tracks, counters and sites, which other answers refer to by number.

use std::collections::HashMap;

use hetscope_analysis::cpu::Thread;
use hetscope_analysis::report::{Location, Queue, Who};
use hetscope_analysis::sites::Site;
use hetscope_analysis::words;
use hetscope_trace::definition::{CPU_BUS, SeriesId, TrackKind};
use hetscope_trace::read::{Process, Trace};
use hetscope_trace::role::Role;
use serde::Serialize;

use crate::timeline::Timeline;

/// A thread that is on a CPU for less than this part of the run is hidden at first.
const SLIGHT_PART: u64 = 200;

/// Tracks and counters are numbered through the processes in their order, and then the monitors.
pub struct Tracks {
    /// Each as a process, and an index within that.
    pub all: Vec<(usize, usize)>,
    pub counters: Vec<(usize, SeriesId)>,
    /// The heat map's rows: each rank's main thread or, with no ranks, every thread.
    pub units: Vec<usize>,
}

impl Tracks {
    pub fn new(trace: &Trace) -> Tracks {
        let mut tracks = Tracks { all: Vec::new(), counters: Vec::new(), units: Vec::new() };
        let has_ranks = trace.processes.iter().any(|process| process.definitions.rank.is_some());
        for (index, process) in trace.processes.iter().enumerate() {
            let (first, own) = (tracks.all.len(), 0..process.tracks.len());
            let is_thread =
                |&at: &usize| matches!(process.kind(at), Some(TrackKind::Thread { .. }));
            if !has_ranks {
                tracks.units.extend(own.clone().filter(is_thread).map(|at| first + at));
            } else if process.definitions.rank.is_some() {
                tracks.units.extend(process.main_track().map(|main| first + main));
            }
            tracks.all.extend(own.map(|track| (index, track)));
            tracks.counters.extend(process.definitions.series.keys().map(|&id| (index, id)));
        }
        for (index, monitor) in trace.sources().enumerate().skip(trace.processes.len()) {
            let own =
                (0..monitor.tracks.len()).filter(|&at| monitor.kind(at) == Some(TrackKind::Other));
            tracks.all.extend(own.map(|track| (index, track)));
            tracks.counters.extend(monitor.definitions.series.keys().map(|&id| (index, id)));
        }
        tracks
    }
}

#[derive(Serialize)]
pub struct Layout<'a> {
    command: &'a [String],
    imported_from: &'a Option<String>,
    host: &'a str,
    started_unix_ms: u64,
    duration_ns: u64,
    /// Then the monitors, and the processes that only they have seen.
    processes: Vec<ProcessEntry>,
    tracks: Vec<TrackEntry>,
    counters: Vec<CounterEntry<'a>>,
    lanes: Vec<LaneEntry>,
    units: &'a [usize],
    sites: Vec<SiteEntry<'a>>,
}

#[derive(Serialize)]
struct ProcessEntry {
    name: String,
    detail: String,
}

#[derive(Serialize)]
struct TrackEntry {
    process: usize,
    name: String,
    #[serde(flatten)]
    who: Who,
    /// How deeply its calls nest, as far as that is known yet. 0 is for a track with no calls.
    lanes: u32,
    /// A thread of MPI or another runtime, in which the program itself made no call.
    is_helper: bool,
    start_ns: u64,
    end_ns: u64,
}

#[derive(Serialize)]
struct CounterEntry<'a> {
    process: usize,
    name: &'a str,
    unit: &'a str,
    is_sensor: bool,
}

/// A sampled thread.
#[derive(Serialize)]
struct LaneEntry {
    process: usize,
    /// That of its calls, if it made any.
    track: Option<usize>,
    name: String,
    /// Whether it has no track, and next to no samples.
    is_helper: bool,
}

#[derive(Serialize)]
struct SiteEntry<'a> {
    name: String,
    family: &'static str,
    #[serde(flatten)]
    location: &'a Location,
}

/// What a call's colour says.
fn family(site: &Site) -> &'static str {
    match site.role {
        Role::SEND | Role::SEND_SYNCHRONOUS | Role::SEND_INIT => "send",
        Role::READY | Role::REMOTE => "send",
        Role::RECEIVE | Role::POST | Role::POST_INIT | Role::PROBE => "receive",
        Role::SEND_RECEIVE | Role::REQUESTS | Role::MESSAGES => "receive",
        Role::ALL_TO_ALL | Role::ONE_TO_ALL | Role::ALL_TO_ONE | Role::PREFIX => "collective",
        Role::BARRIER | Role::TEAM_BARRIER | Role::COLLECTIVE_INIT | Role::DEVICE_COMMUNICATION => {
            "collective"
        }
        Role::LAUNCH => "launch",
        Role::DEVICE_WAIT | Role::ACQUIRE => "receive",
        Role::PRESENT => "present",
        Role::COMPILE => "compile",
        Role::UPLOAD => "upload",
        Role::KERNEL => "kernel",
        Role::TRANSFER => "transfer",
        Role::RANGE | Role::MARK | Role::FUNCTION => "range",
        Role::SHARE | Role::TASK | Role::GPU_WORK => "task",
        Role::FORK => "runtime",
        role if role.is_device_call() => "runtime",
        _ => match site.module.as_str() {
            "mpi" => "runtime",
            "pthread" | "openmp" => "thread",
            "posixio" | "stdio" => "io",
            "memory" => "memory",
            _ => "other",
        },
    }
}

fn process_entry(process: &Process) -> ProcessEntry {
    let info = process.definitions.info.clone().unwrap_or_default();
    let (path, host) =
        (String::from_utf8_lossy(&info.executable), String::from_utf8_lossy(&info.host));
    let program = if path.is_empty() { "process" } else { words::file_name(&path) };
    ProcessEntry {
        name: match process.definitions.rank {
            Some(rank) => format!("rank {}", rank.rank),
            None => format!("{program} {}", info.pid),
        },
        detail: format!("{program}, process {} on {host}", info.pid),
    }
}

fn monitor_entry(monitor: &Process) -> ProcessEntry {
    let host = String::from_utf8_lossy(monitor.host());
    ProcessEntry { name: format!("sensors of {host}"), detail: format!("the sensors of {host}") }
}

/// Adds the processes that have samples and no calls.
fn lane_entries(timeline: &Timeline, processes: &mut Vec<ProcessEntry>) -> Vec<LaneEntry> {
    let Timeline { trace, sites, tracks, .. } = *timeline;
    let key = |(number, &(owner, at)): (usize, &(usize, usize))| {
        Some(((owner, trace.source(owner).thread_id(at)?), number))
    };
    // A thread's own track comes before that of its signal handlers.
    let by_thread: HashMap<_, _> = tracks.all.iter().enumerate().rev().filter_map(key).collect();
    let (mut untraced, slight_ns) = (HashMap::new(), timeline.duration_ns() / SLIGHT_PART);
    let entry = |Thread { who, process, monitor, name, program, sampled_ns }: &Thread| {
        let process = process.unwrap_or_else(|| {
            *untraced.entry((*monitor, who.pid)).or_insert_with(|| {
                let (pid, host) =
                    (who.pid, String::from_utf8_lossy(trace.monitors[*monitor].host()));
                let detail = format!("{program}, process {pid} on {host}");
                processes.push(ProcessEntry { name: format!("{program} {pid}"), detail });
                processes.len() - 1
            })
        });
        let name = match who.thread == who.pid {
            true => "main thread".into(),
            false => format!("thread {} {name}", who.thread),
        };
        let track = by_thread.get(&(process, who.thread)).copied();
        let is_slight = |ns| ns == 0 || (who.thread != who.pid && ns < slight_ns);
        LaneEntry {
            process,
            track,
            name,
            is_helper: track.is_none() && sampled_ns.is_some_and(is_slight),
        }
    };
    sites.samples.threads().iter().map(entry).collect()
}

fn track_name(process: &Process, track: usize) -> String {
    let defined = process.definitions.tracks.get(&process.tracks[track].id);
    let name = defined.map(|track| String::from_utf8_lossy(&track.name)).unwrap_or_default();
    match process.kind(track) {
        Some(TrackKind::Thread { .. }) if process.main_track() == Some(track) => {
            "main thread".into()
        }
        Some(TrackKind::Thread { tid, .. }) => format!("thread {tid} {name}").trim_end().into(),
        Some(TrackKind::Handler { tid }) => format!("signals on {tid}"),
        Some(TrackKind::Queue { device, queue }) if name.is_empty() => {
            let is_cpu =
                process.definitions.devices.get(&device).is_some_and(|it| it.bus == CPU_BUS);
            format!("{} {device}, queue {queue}", if is_cpu { "CPU" } else { "GPU" })
        }
        _ if name.is_empty() => "track".into(),
        _ => name.into(),
    }
}

impl<'a> Layout<'a> {
    pub fn new(timeline: &Timeline<'a>) -> Layout<'a> {
        let Timeline { trace, sites, tracks, index, .. } = *timeline;
        let track = |(number, &(owner, at)): (usize, &(usize, usize))| {
            let process = trace.source(owner);
            let (chunks, is_main) = (&process.tracks[at].chunks, process.main_track() == Some(at));
            let time =
                |ticks: Option<u64>| ticks.filter(|_| !is_main).map(|t| process.clock.time(t));
            TrackEntry {
                process: owner,
                name: track_name(process, at),
                who: Who {
                    rank: process.definitions.rank.map(|rank| rank.rank),
                    pid: process.definitions.info.as_ref().map_or(0, |info| info.pid),
                    thread: process.thread_id(at).unwrap_or(0),
                    queue: match process.kind(at) {
                        Some(TrackKind::Queue { device, queue }) => Some(Queue { device, queue }),
                        _ => None,
                    },
                },
                lanes: index.lanes(number).max((process.kind(at) != Some(TrackKind::Other)).into()),
                is_helper: matches!(process.kind(at), Some(TrackKind::Thread { .. }))
                    && !is_main
                    && index.lanes(number) > 0
                    && !index.has_users_calls(number),
                start_ns: time(chunks.first().map(|c| c.contents.start)).unwrap_or(process.start),
                end_ns: time(chunks.last().map(|c| c.contents.end)).unwrap_or(process.end),
            }
        };
        let counter = |&(process, id): &(usize, SeriesId)| {
            let series = &trace.source(process).definitions.series[&id];
            CounterEntry {
                process,
                name: &series.name,
                unit: &series.unit,
                is_sensor: process >= trace.processes.len(),
            }
        };
        let site = |site: &'a Site| SiteEntry {
            name: site.short_name(),
            family: family(site),
            location: &site.location,
        };
        let monitors = trace.monitors.iter().map(monitor_entry);
        let mut processes = trace.processes.iter().map(process_entry).chain(monitors).collect();
        Layout {
            lanes: lane_entries(timeline, &mut processes),
            command: &trace.manifest.command,
            imported_from: &trace.manifest.imported_from,
            host: &trace.manifest.host,
            started_unix_ms: trace.manifest.started_unix_ns / 1_000_000,
            duration_ns: timeline.duration_ns(),
            processes,
            tracks: tracks.all.iter().enumerate().map(track).collect(),
            counters: tracks.counters.iter().map(counter).collect(),
            units: &tracks.units,
            sites: sites.all().iter().map(site).collect(),
        }
    }
}
