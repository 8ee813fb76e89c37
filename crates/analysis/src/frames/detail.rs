//! One frame's calls and work, as trees.

use std::cmp::Reverse;
use std::path::Path;

use hetscope_trace::Warning;
use hetscope_trace::definition::TrackKind;
use hetscope_trace::event::{Call, Note};
use hetscope_trace::layout::{CAPTURE_FOLDER, image_name};
use hetscope_trace::read::{ChunkLoader, Process, Trace, Visitor};
use hetscope_trace::role::Role;

use super::{has_frames, identity};
use crate::report::{FrameCall, FrameDetail, FrameRow, FramesReport};
use crate::sites::{SiteIndex, Sites};

const MAX_CALLS: usize = 100_000;
/// How long after its frame the GPU's work is looked for.
const LATEST_NS: u64 = 2_000_000_000;

struct Gatherer<'a> {
    process: &'a Process,
    sites: &'a Sites,
    indices: &'a [SiteIndex],
    row: FrameRow,
    calls: Vec<FrameCall>,
    /// Each with what orders those that have the same times.
    work: Vec<(u64, FrameCall)>,
    /// By track: its latest call, if that is kept.
    latest: Vec<Option<usize>>,
    room: usize,
    left_out: u64,
}

impl Gatherer<'_> {
    fn has_room(&mut self) -> bool {
        self.left_out += u64::from(self.room == 0);
        self.room.checked_sub(1).map(|it| self.room = it).is_some()
    }
}

impl Visitor for Gatherer<'_> {
    fn call(&mut self, track: usize, call: &Call) {
        let site = &self.sites[self.indices.get(call.site.0 as usize).copied().unwrap_or_default()];
        let (is_work, FrameRow { frame, start_ns, duration_ns, .. }) =
            (site.role == Role::GPU_WORK, self.row);
        let is_within = if is_work {
            call.argument(2) == frame
        } else {
            call.end > start_ns && call.end - start_ns <= duration_ns
        };
        let thread = match self.process.kind(track) {
            Some(TrackKind::Queue { queue, .. }) if is_work => Some(queue),
            _ => self.process.thread_id(track).map(Into::into),
        };
        self.latest[track] = None;
        let Some(thread) = thread.filter(|_| is_within && self.has_room()) else { return };
        let (name, location, count) = (site.name.clone(), site.location.clone(), call.count);
        let own = FrameCall {
            thread,
            depth: call.depth,
            name,
            location,
            start_ns: call.start,
            duration_ns: call.end - call.start,
            count,
            arguments: None,
            commands: Vec::new(),
        };
        if is_work {
            return self.work.push((call.argument(1), own));
        }
        self.latest[track] = Some(self.calls.len());
        self.calls.push(own);
    }

    fn note(&mut self, track: usize, note: Note) {
        if let (Note::Text(text), Some(at)) = (note, self.latest[track]) {
            let text = String::from_utf8_lossy(text);
            if self.calls[at].arguments.is_none() {
                // A file's path is the only other text.
                self.calls[at].arguments =
                    Some(if text.starts_with('(') { text.into() } else { format!("({text:?})") });
            } else if self.has_room() {
                self.calls[at].commands.push(text.into());
            }
        }
    }

    fn damage(&mut self, _: Warning) {}
}

/// Puts each before those within it, and counts those around it. A range may reach past the frame, so the trace's depths would have gaps.
fn nest(mut all: Vec<(u64, FrameCall)>) -> Vec<FrameCall> {
    all.sort_by_key(|(level, it)| (it.thread, it.start_ns, Reverse(it.duration_ns), *level));
    let mut open = Vec::<(u64, u64)>::new();
    for (_, call) in &mut all {
        let end = call.start_ns + call.duration_ns;
        while open
            .pop_if(|&mut (thread, own)| thread != call.thread || own < end || own <= call.start_ns)
            .is_some()
        {}
        call.depth = open.len() as u32;
        open.push((call.thread, end));
    }
    all.into_iter().map(|it| it.1).collect()
}

/// None, if the report has no frame of that number. `folder` has the trace's files.
pub fn detail(
    trace: &Trace,
    sites: &Sites,
    report: &FramesReport,
    number: u64,
    folder: &Path,
) -> Option<FrameDetail> {
    let row = *report.rows.iter().find(|it| it.frame == number)?;
    let is_meant = |it: &Process| {
        has_frames(it)
            && identity(it).0 == report.pid
            && (it.start..=it.end).contains(&row.start_ns)
    };
    let (index, process) = trace.processes.iter().enumerate().find(|it| is_meant(it.1))?;
    let (indices, latest, (calls, work)) =
        (sites.of_process(index), vec![None; process.tracks.len()], Default::default());
    let mut gatherer = Gatherer {
        process,
        sites,
        indices,
        row,
        calls,
        work,
        latest,
        room: MAX_CALLS,
        left_out: 0,
    };
    let time = row.start_ns..(row.start_ns + row.duration_ns).saturating_add(LATEST_NS);
    process.visit_chunks(
        |track| process.chunks_in(track, &time),
        &mut ChunkLoader::default(),
        &mut gatherer,
    );

    let files = (report.captured == Some(number))
        .then(|| std::fs::read_dir(folder.join(CAPTURE_FOLDER)).ok())
        .flatten();
    let mut files = Vec::from_iter(
        files
            .into_iter()
            .flatten()
            .flatten()
            .filter(|it| it.file_type().is_ok_and(|it| it.is_file()))
            .map(|it| it.path()),
    );
    files.sort();
    let text = |path: &std::path::PathBuf| path.to_string_lossy().into();
    Some(FrameDetail {
        row,
        calls: nest(gatherer.calls.into_iter().map(|it| (it.depth.into(), it)).collect()),
        gpu_work: nest(gatherer.work),
        left_out: gatherer.left_out,
        image: files.iter().find(|it| it.ends_with(image_name(report.pid))).map(text),
        shaders: files
            .iter()
            .filter(|it| it.extension().is_some_and(|it| it != "png" && it != "part"))
            .map(text)
            .collect(),
    })
}
