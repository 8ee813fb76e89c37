//! One HTML file that holds the page and all its answers.

use std::collections::{BTreeMap, BTreeSet};

use hetscope_analysis::Meter;
use hetscope_analysis::excerpt::{Excerpt, excerpt};
use hetscope_analysis::report::Report;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::extras::{Extras, Reports};
use crate::kernels::{Kernels, Row};
use crate::layout::Layout;
use crate::session::{Session, TracePath, WHOLE_RUN};
use crate::timeline::Screen;
use crate::{ViewError, answers, frames, matrix, page, source};

const MAX_BYTES: usize = 9_900_000;
/// About as many slices as fit.
const SLICES: u64 = 400_000;
/// With more tracks, the others are in the heat map only.
const MAX_TRACKS: usize = 256;
const MIN_COLUMNS: u64 = 32;
/// Only this much of the source goes with each line that made a call or is hot.
const CONTEXT_LINES: u32 = 6;
const MAX_LINES: usize = 1000;
const MAX_HOT_LINES: usize = 200;

pub struct SingleFile {
    pub html: String,
    /// Calls shorter than this are merged on the timeline. It is 1 if none is.
    pub resolution_ns: u64,
    /// Those that the timeline lacks. The tables still count their calls.
    pub tracks_left_out: usize,
    pub has_source: bool,
    pub warnings: Vec<String>,
}

/// Those that findings name, then the first.
fn chosen_tracks(session: &Session, report: &Report) -> Vec<usize> {
    let (trace, all) = (session.trace(), &session.tracks.all);
    let is_named = |&track: &usize| {
        let (process, at) = all[track];
        let (process, thread) = (trace.source(process), trace.source(process).thread_id(at));
        let rank = process.definitions.rank.map(|rank| rank.rank);
        report.findings.iter().any(|finding| {
            [(finding.worst.rank, finding.worst.thread), (finding.cause_rank, finding.cause_thread)]
                .contains(&(rank, thread.unwrap_or(0)))
        })
    };
    let (named, others): (Vec<_>, Vec<_>) = (0..all.len()).partition(is_named);
    let most = if all.len() > MAX_TRACKS { MAX_TRACKS / 8 } else { MAX_TRACKS };
    named.into_iter().chain(others).take(most).collect()
}

/// The sampled threads of the processes that have a chosen track, and of those that have no track.
fn chosen_lanes(session: &Session, tracks: &[usize]) -> Vec<usize> {
    let processes: BTreeSet<_> = tracks.iter().map(|&track| session.tracks.all[track].0).collect();
    let threads = session.sites.samples.threads().iter().enumerate();
    let chosen = threads.filter(|(_, it)| it.process.is_none_or(|own| processes.contains(&own)));
    chosen.map(|(lane, _)| lane).take(MAX_TRACKS).collect()
}

fn sources(
    session: &Session,
    report: &Report,
    excerpt: &Excerpt,
) -> BTreeMap<String, source::Source> {
    let named = report.findings.iter().flat_map(|finding| [&finding.location, &finding.origin]);
    let computing = report.findings.iter().filter_map(|it| Some(&it.computing.as_ref()?.location));
    let hot = excerpt.cpu.iter().flat_map(|cpu| &cpu.lines).take(MAX_HOT_LINES);
    let named =
        named.chain(computing).chain(hot.filter(|it| it.self_ns > 0).map(|it| &it.location));
    let mut lines: BTreeMap<&str, BTreeSet<u32>> = BTreeMap::new();
    for place in named.chain(excerpt.sites.iter().map(|row| &row.location)).take(MAX_LINES) {
        if let Some((file, line)) = place.file.as_deref().zip(place.line) {
            lines.entry(file).or_default().insert(line);
        }
    }
    let read = |(file, lines): (&str, BTreeSet<u32>)| {
        let is_near = |number: u32| {
            let near = number.saturating_sub(CONTEXT_LINES)..=number.saturating_add(CONTEXT_LINES);
            lines.range(near).next().is_some()
        };
        (file.into(), source::read(&session.trace(), file, is_near))
    };
    lines.into_iter().map(read).collect()
}

pub fn single_file(
    traces: &[TracePath],
    extras: Extras,
    meter: &dyn Meter,
) -> Result<SingleFile, ViewError> {
    let (code, reports) = extras.split();
    let (kernels, mut shown, mut bytes) = (Kernels::new(code), Vec::new(), 0);
    while let Some(kernel) = kernels.shown(shown.len()) {
        let text = serde_json::value::to_raw_value(&kernel).map_err(std::io::Error::from)?;
        bytes += text.get().len();
        shown.push(text);
        if bytes > MAX_BYTES / 10 * 9 {
            return Err(ViewError::TooMuchCode);
        }
    }
    let (mut parts, mut opened) = (Vec::new(), Vec::new());
    for path in traces {
        let session = Session::open(path)?;
        session.build_index(meter);
        let report = session.analyse(meter);
        let trace = session.trace();
        let excerpt = excerpt(&trace, &session.sites, &WHOLE_RUN, meter);
        let timeline = session.timeline(&trace);
        let whole = |width| Screen { window: 0..timeline.duration_ns().max(1), width };
        parts.push(json!({
            "status": session.status(),
            "layout": Layout::new(&timeline),
            "answers": answers::of(&report),
            "profile": answers::profile(&excerpt),
            "flames": answers::flames(&excerpt),
            "cpu": answers::cpu(&excerpt),
            "power": answers::power(&excerpt),
            "devices": answers::devices(&report),
            "frames": frames::of(&report),
        "chosen_frames": frames::chosen(&session, &report),
        "matrix": matrix::of(&excerpt.messages),
            "sources": sources(&session, &report, &excerpt),
            "activity": timeline.heat(&whole(1500), 1),
            "heat": timeline.heat(&whole(1000), 256),
        }));
        drop(trace);
        opened.push((chosen_tracks(&session, &report), session, report));
    }
    let has_text =
        |source: &Value| source["parts"].as_array().is_some_and(|parts| !parts.is_empty());
    let has_source = parts
        .iter()
        .filter_map(|part| part["sources"].as_object())
        .any(|all| all.values().any(has_text));
    let diff = match &opened[..] {
        [(.., before), (.., after)] => Some(answers::diff(before, after)),
        _ => None,
    };

    // The finest resolution that fits, from a guess that is rather too fine.
    let longest =
        opened.iter().map(|(_, s, _)| s.timeline(&s.trace()).duration_ns()).max().unwrap_or(0);
    let launches = opened.iter().flat_map(|(.., report)| &report.kernels).map(|row| row.launches);
    let launches = launches.fold(0, u64::saturating_add);
    let calls = opened.iter().fold(launches, |sum, (.., report)| {
        report.calls.saturating_add(report.samples).saturating_add(sum)
    });
    let rows: usize = opened.iter().map(|(tracks, ..)| tracks.len()).sum();
    let lanes: usize = opened.iter().map(|(tracks, it, _)| chosen_lanes(it, tracks).len()).sum();
    let guess = (longest / (SLICES / (rows + lanes).max(1) as u64)).max(1);
    let mut resolution_ns = if calls <= SLICES { 1 } else { guess };
    loop {
        let tile = |(tracks, session, _): &(Vec<usize>, Session, _)| {
            session.timeline(&session.trace()).whole_tile(
                resolution_ns,
                tracks,
                &chosen_lanes(session, tracks),
            )
        };
        let data = Data {
            traces: &parts,
            tiles: opened.iter().map(tile).collect(),
            diff: &diff,
            kernels: kernels.rows(),
            shown: &shown,
            reports: &reports,
        };
        let html =
            page::document(Some(&serde_json::to_string(&data).map_err(std::io::Error::from)?))?;
        if html.len() <= MAX_BYTES {
            let warnings = opened.iter().flat_map(|(.., report)| report.warnings.clone()).collect();
            let all: usize = opened.iter().map(|(_, session, _)| session.tracks.all.len()).sum();
            let tracks_left_out = all - rows;
            return Ok(SingleFile { html, resolution_ns, tracks_left_out, has_source, warnings });
        }
        if resolution_ns > longest / MIN_COLUMNS {
            return Err(if !reports.is_empty() {
                ViewError::LongReport
            } else if traces.is_empty() {
                ViewError::TooMuchCode
            } else {
                ViewError::TooLarge
            });
        }
        let excess = (html.len() / MAX_BYTES + 1) as u64;
        resolution_ns = resolution_ns.saturating_mul(excess).max(guess);
    }
}

#[derive(serde::Serialize)]
struct Data<'a> {
    traces: &'a [Value],
    tiles: Vec<crate::timeline::Tile>,
    diff: &'a Option<hetscope_analysis::diff::Diff>,
    kernels: &'a [Row],
    shown: &'a [Box<RawValue>],
    reports: &'a Reports,
}
