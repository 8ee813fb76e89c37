//! `perf.data`, as a file and in pipe form. Its samples go through the sampler's own unwinder.

mod event;
mod fields;
mod file;
mod order;
mod output;
mod survey;

use std::collections::BTreeMap;
use std::fs::File;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use hetscope_sampler::recorded::Recorded;
use hetscope_trace::definition::{CPU_TIME, Definition, Sampling, TrackId};
use hetscope_trace::manifest::{Finish, Manifest};
use perf_event_open_sys::bindings::*;

use self::fields::Fields;
pub use self::file::{BIG_ENDIAN_MAGIC, MAGIC};
use self::file::{FINISHED_ROUND, Record};
use self::order::Order;
use self::output::Output;
use self::survey::Survey;
use crate::error::{ImportError, Result};
use crate::{Progress, stream};

/// Where an event's samples go.
#[derive(Clone, Copy)]
struct Way {
    track: TrackId,
    /// For cycles that stand in for time: how long one takes, and the track that counts them.
    cycles: Option<(f64, TrackId)>,
}

/// Without its PMU and modifiers, if it is one that `record --events` knows.
fn plain_name(name: &str) -> String {
    let known =
        name.split(['/', ':']).find_map(hetscope_sampler::Event::named).map(|it| it.to_string());
    known.filter(|it| it != CPU_TIME).unwrap_or_else(|| name.into())
}

/// The first clock gives the CPU time, or with none the cycles do.
fn ways(survey: &mut Survey, recorded: &mut Recorded) -> (Vec<Way>, Sampling) {
    let clock = survey.events.iter().position(|(event, seen)| event.is_clock() && seen.samples > 0);
    let (time, mut tracks) = (recorded.add_track(CPU_TIME), BTreeMap::new());
    let mut sampling = Sampling { rate_hz: 0, is_by_timer: false, has_kernel: true };
    let ways = survey.events.iter_mut().enumerate().map(|(at, (event, seen))| {
        let mut track =
            |name: String| *tracks.entry(name).or_insert_with_key(|name| recorded.add_track(name));
        let way = match clock {
            _ if seen.samples == 0 => return Way { track: time, cycles: None },
            Some(first) if first == at => Way { track: time, cycles: None },
            None if event.is_cycles() => Way {
                track: time,
                cycles: Some((seen.ns_per_cycle(event), track("cycles".into()))),
            },
            _ => return Way { track: track(plain_name(&event.name)), cycles: None },
        };
        let period_ns = event.period as f64 * way.cycles.map_or(1.0, |it| it.0);
        let rate_hz =
            if event.is_by_rate { event.period as u32 } else { (1e9 / period_ns).round() as u32 };
        sampling = Sampling { rate_hz, has_kernel: event.has_kernel, ..sampling };
        way
    });
    (ways.collect(), sampling)
}

fn replay(
    survey: &Survey,
    ways: &[Way],
    recorded: &mut Recorded,
    time: u64,
    record: Record,
) -> Option<()> {
    let (mut fields, has) = (Fields(record.body), |flag| record.flags & flag != 0);
    if record.kind == PERF_RECORD_SAMPLE {
        let index = survey.event_of(record)?;
        let (event, Way { track, cycles }) = (&survey.events[index].0, ways[index]);
        let (mut sample, period) = (event.sample(record), event.weight(record).min(1 << 40));
        (sample.time, sample.weight) =
            (time, cycles.map_or(period, |it| (period as f64 * it.0).ceil() as u64));
        if survey.architecture.as_deref().is_some_and(|it| it != std::env::consts::ARCH) {
            sample.stack = &[];
        }
        recorded.sample(track, &sample);
        return cycles.map(|(_, track)| recorded.count(sample.tid, track, period));
    }
    let (pid, second) = (fields.half()?, fields.half()?);
    match record.kind {
        PERF_RECORD_MMAP | PERF_RECORD_MMAP2
            if !has(PERF_RECORD_MISC_MMAP_DATA) && pid != u32::MAX =>
        {
            let place = [fields.word()?, fields.word()?, fields.word()?];
            fields.bytes(if record.kind == PERF_RECORD_MMAP2 { 32 } else { 0 })?;
            recorded.mapped(pid, place, fields.text());
        }
        PERF_RECORD_COMM => {
            recorded.named(pid, second, fields.text(), has(PERF_RECORD_MISC_COMM_EXEC), time)
        }
        // perf makes one up for a process that was there before it, and that has its own code.
        PERF_RECORD_FORK if pid == second || !has(PERF_RECORD_MISC_FORK_EXEC) => {
            recorded.forked(pid, fields.half()?, (second, fields.half()?), time)
        }
        _ => {}
    }
    Some(())
}

fn notices(paths: &[PathBuf], survey: &Survey, reading: std::io::Result<()>) -> Vec<String> {
    let path = paths[0].display();
    let damage = reading.err().map(|cause| match cause.kind() {
        ErrorKind::UnexpectedEof => format!("{path} {}", stream::CUT),
        _ => format!("{path} is damaged ({cause}); later events are left out"),
    });
    let lost = (survey.lost > 0).then(|| {
        format!("perf has lost {} records; a larger --mmap-pages keeps more", survey.lost)
    });
    let others = paths
        .get(1)
        .map(|_| format!("the folder has several of perf's files, and only {path} is read"));
    damage.into_iter().chain(lost).chain(others).collect()
}

/// Converts the first of these files.
pub fn convert(paths: &[PathBuf], folder: &Path, progress: &dyn Progress) -> Result<()> {
    let (path, mut survey) = (&paths[0], Survey::default());
    let file = File::open(path).map_err(ImportError::reading(path))?;
    let (bytes, written) = file
        .metadata()
        .and_then(|it| Ok((it.len(), it.modified()?)))
        .map_err(ImportError::reading(path))?;
    progress.begin("importing", 2 * bytes);
    let reading = file::read(&file, progress, &mut |record| _ = survey.add(record));
    let mut notices = notices(paths, &survey, reading);
    if survey.events.iter().all(|it| it.1.samples == 0) {
        notices.extend(path.with_file_name("data.0").exists().then(|| "the folders of `perf record --threads` cannot be read; `perf inject` joins one into a file".into()));
        return Err(ImportError::NoSamples { path: path.clone(), notices });
    }

    let host = survey.host.clone().unwrap_or_default();
    let (mut recorded, mut output) =
        (Recorded::new(output::finder(&survey, written)), Output::new(folder, &host)?);
    let (ways, sampling) = ways(&mut survey, &mut recorded);
    output.define(Definition::Sampling(sampling))?;
    notices.extend(ways.iter().find_map(|it| it.cycles).map(|(ns, _)| {
        format!("perf has counted cycles, so CPU times are estimates, at {:.2} GHz", 1.0 / ns)
    }));
    let (mut order, mut latest, mut stored) = (Order::default(), 0, Ok(()));
    let mut show = |time: u64, record: Record| {
        latest = time.min(i64::MAX as u64 / 2).max(latest);
        if stored.is_ok() {
            replay(&survey, &ways, &mut recorded, latest, record);
            stored = output.store(recorded.collect());
        }
    };
    // The first reading has told of any damage.
    let _ = file::read(&file, progress, &mut |record| match record.kind {
        FINISHED_ROUND => order.end_round(&mut show),
        PERF_RECORD_SAMPLE | PERF_RECORD_MMAP | PERF_RECORD_MMAP2 | PERF_RECORD_COMM
        | PERF_RECORD_FORK => {
            let time = survey
                .event_of(record)
                .and_then(|it| survey.events[it].0.field(record, PERF_SAMPLE_TIME));
            order.add(time.filter(|&it| it != u64::MAX).unwrap_or(0), record, &mut show);
        }
        _ => {}
    });
    order.show_until(u64::MAX, &mut show);
    stored.and_then(|()| output.finish(recorded, notices))?;

    let manifest = Manifest {
        imported_from: Some("perf".into()),
        host,
        command: survey.command,
        started_unix_ns: written.duration_since(UNIX_EPOCH).map_or(0, |it| it.as_nanos() as u64),
        finish: Some(Finish { monitors: 1, ..Finish::default() }),
        ..Manifest::new()
    };
    Ok(manifest.write(folder)?)
}
