//! The frames' page.

use std::io::Read;

use base64::Engine;
use hetscope_analysis::report::{
    FailedCallRow, FrameDetail, FrameRow, FramesReport, GpuWorkRow, LeakRow, Report,
};
use serde::Serialize;

use crate::session::Session;

/// More than a screen has pixels.
const MAX_BARS: usize = 2000;
const MAX_CALLS: usize = 5000;
const MAX_IMAGE_BYTES: u64 = 64 << 20;

#[derive(Serialize)]
pub struct Frames<'a> {
    #[serde(flatten)]
    report: &'a FramesReport,
    /// Each is the longest of so many frames.
    bars: Vec<FrameRow>,
    frames_per_bar: usize,
    gpu_work: &'a [GpuWorkRow],
    failures: &'a [FailedCallRow],
    leaks: &'a [LeakRow],
}

pub fn of(whole: &Report) -> Option<Frames<'_>> {
    let report = whole.frames.as_ref()?;
    let frames_per_bar = report.rows.len().div_ceil(MAX_BARS).max(1);
    // The first frame has the start-up, and would hide its neighbours.
    let longest =
        |some: &[FrameRow]| some.iter().max_by_key(|it| (it.frame > 1, it.duration_ns)).copied();
    let bars = report.rows.chunks(frames_per_bar).filter_map(longest).collect();
    Some(Frames {
        report,
        bars,
        frames_per_bar,
        gpu_work: &whole.gpu_work,
        failures: &whole.failed_calls,
        leaks: &whole.leaked_objects,
    })
}

/// Its image is an address that holds the file.
pub fn one(session: &Session, whole: &Report, number: u64) -> Option<FrameDetail> {
    let mut frame = hetscope_analysis::frames::detail(
        &session.trace(),
        &session.sites,
        whole.frames.as_ref()?,
        number,
        &session.folder,
    )?;
    for list in [&mut frame.calls, &mut frame.gpu_work] {
        frame.left_out += list.len().saturating_sub(MAX_CALLS) as u64;
        list.truncate(MAX_CALLS);
    }
    let mut bytes = Vec::new();
    let read = frame.image.take().and_then(|it| {
        std::fs::File::open(it).ok()?.take(MAX_IMAGE_BYTES).read_to_end(&mut bytes).ok()
    });
    frame.image = read.map(|_| {
        format!("data:image/png;base64,{}", base64::engine::general_purpose::STANDARD.encode(bytes))
    });
    Some(frame)
}

/// For a single file: the captured frame and the worst stutters, as far as they fit.
pub fn chosen(session: &Session, whole: &Report) -> Vec<FrameDetail> {
    const MOST: usize = 10;
    const ROOM: usize = 5 << 20;

    let numbers = whole
        .frames
        .iter()
        .flat_map(|it| it.captured.into_iter().chain(it.stutters.iter().map(|it| it.frame)));
    let (mut room, size) =
        (ROOM, |it: &FrameDetail| serde_json::to_vec(it).map_or(ROOM, |it| it.len()));
    let frames = numbers.take(MOST).filter_map(|it| one(session, whole, it));
    let frames =
        frames.map(|it| if size(&it) > ROOM { FrameDetail { image: None, ..it } } else { it });
    frames.filter(|it| room.checked_sub(size(it)).map(|rest| room = rest).is_some()).collect()
}
