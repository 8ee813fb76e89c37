//! A monitor's file. It appears once there is something to keep, and can be read at any time.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use hetscope_sampler::steady_ns;
use hetscope_trace::TraceError;
use hetscope_trace::definition::{Definition, End, Ending, ProcessInfo, TrackId};
use hetscope_trace::event::Point;
use hetscope_trace::layout::{self, MONITOR_EXTENSION};
use hetscope_trace::write::{PackWriter, TrackWriter};

use crate::{Warn, host, unix_ns};

/// As much is lost if the recorder itself is killed.
const PUBLISH_PAUSE: Duration = Duration::from_secs(1);

enum State {
    /// With the definitions that wait for a first event.
    Unborn(Vec<Definition<'static>>),
    Open(Box<PackWriter>),
    Failed,
}

pub struct MonitorFile<'a> {
    path: PathBuf,
    state: State,
    tracks: BTreeMap<TrackId, TrackWriter>,
    /// Those with events that are not yet in the file.
    pending: BTreeSet<TrackId>,
    published: Instant,
    said: BTreeSet<String>,
    warn: Warn<'a>,
}

fn about_us() -> Definition<'static> {
    let boot = fs::read("/proc/sys/kernel/random/boot_id").unwrap_or_default();
    let namespace = fs::read_link("/proc/self/ns/time").unwrap_or_default();
    let (host, started) = (host(), steady_ns());
    let sums = [&boot[..], &host, namespace.as_os_str().as_bytes()].map(crc32fast::hash);
    Definition::Process(ProcessInfo {
        pid: std::process::id(),
        clock_domain: layout::clock_domain(sums, false),
        unix_offset_ns: unix_ns().wrapping_sub(steady_ns()) as i64,
        host: host.into(),
        started,
        ..ProcessInfo::default()
    })
}

impl<'a> MonitorFile<'a> {
    /// `files` is how the paths of this host's files begin.
    pub fn new(files: &Path, warn: Warn<'a>) -> MonitorFile<'a> {
        let (mut path, pid) = (files.as_os_str().to_owned(), std::process::id());
        path.push(format!("-{pid}-{:016x}.{MONITOR_EXTENSION}", fastrand::u64(..)));
        MonitorFile {
            path: path.into(),
            state: State::Unborn(Vec::new()),
            tracks: BTreeMap::new(),
            pending: BTreeSet::new(),
            published: Instant::now(),
            said: BTreeSet::new(),
            warn,
        }
    }

    /// Creates the file if need be. After a failure it does nothing.
    fn write(
        &mut self,
        work: impl FnOnce(
            &mut PackWriter,
            &mut BTreeMap<TrackId, TrackWriter>,
        ) -> Result<(), TraceError>,
    ) {
        let attempt = || {
            if let State::Unborn(waiting) = &self.state {
                let mut pack = PackWriter::create_growing(&self.path)?;
                [about_us()].iter().chain(waiting).try_for_each(|it| pack.define(it))?;
                if let Err(error) = pack.publish() {
                    let _ = fs::remove_file(&self.path);
                    return Err(error);
                }
                self.state = State::Open(pack.into());
            }
            match &mut self.state {
                State::Open(pack) => work(pack, &mut self.tracks),
                _ => Ok(()),
            }
        };
        if let Err(error) = attempt() {
            self.fail(&error);
        }
    }

    fn fail(&mut self, error: &TraceError) {
        self.state = State::Failed;
        (self.warn)(&format!("cannot write {error}; later samples and readings are left out"));
    }

    pub fn define(&mut self, definition: Definition<'static>) {
        match &mut self.state {
            State::Unborn(waiting) if !matches!(definition, Definition::Count(_)) => {
                waiting.push(definition);
            }
            _ => self.write(|pack, _| pack.define(&definition)),
        }
    }

    /// Says once what cannot be measured, now and to whoever reads the trace.
    pub fn notice(&mut self, text: String) {
        if self.said.insert(text.clone()) {
            (self.warn)(&text);
            let notice = Definition::Notice(text.into());
            self.write(|pack, _| pack.define(&notice).and_then(|()| pack.publish()));
        }
    }

    pub fn point(&mut self, track: TrackId, time: u64, point: Point) {
        self.pending.insert(track);
        self.write(|pack, tracks| {
            let writer = tracks.entry(track).or_insert_with(|| TrackWriter::new(track, time));
            writer.flush_if_full(pack)?;
            writer.point(time, point);
            Ok(())
        });
    }

    pub fn publish_if_due(&mut self) {
        if self.published.elapsed() >= PUBLISH_PAUSE {
            self.publish();
        }
    }

    /// Returns the file's path, if there is one.
    pub fn publish(&mut self) -> Option<&Path> {
        self.published = Instant::now();
        let pending = std::mem::take(&mut self.pending);
        if let State::Open(_) = self.state {
            self.write(|pack, tracks| {
                let mut due = tracks.iter_mut().filter(|(track, _)| pending.contains(track));
                due.try_for_each(|(_, writer)| writer.flush(pack)).and_then(|()| pack.publish())
            });
        }
        matches!(self.state, State::Open(_)).then_some(&self.path)
    }

    pub fn finish(mut self) {
        self.define(Definition::End(End { ending: Ending::Exited, ..End::default() }));
        self.publish();
        if let State::Open(pack) = std::mem::replace(&mut self.state, State::Failed)
            && let Err(error) = pack.finish()
        {
            self.fail(&error);
        }
    }
}
