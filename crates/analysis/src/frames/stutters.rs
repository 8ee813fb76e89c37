//! Frames that take far longer than those around them, and what has grown in each.

use super::cut::{Frame, PARTS, Share};
use crate::report::{Stutter, StutterCause as Cause};
use crate::sites::{SiteIndex, Sites};
use crate::words::{bytes, duration, site};

/// How many frames on either side are around one.
const REACH: usize = 10;
/// A stutter takes so many times as long as usual, and so much longer.
const FACTOR: f32 = 1.8;
const LEAST_EXCESS_NS: f32 = 4e6;
/// The slowest that an upload is thought to be, at 200 MB/s.
const NS_PER_BYTE: f32 = 5.0;
/// The frames whose work the GPU may still have before it.
const IN_FLIGHT: usize = 3;

fn median(frames: &[Frame], value: impl Fn(&Frame) -> f32) -> f32 {
    let mut all = [0.0; 2 * REACH + 1];
    let count = all.iter_mut().zip(frames).map(|(to, it)| *to = value(it)).count();
    *all[..count].select_nth_unstable_by((count - 1) / 2, f32::total_cmp).1
}

/// The cause, the site to blame, and the words for it. `recent` ends with the frame.
fn explain(recent: &[Frame], around: &[Frame], excess: f32) -> (Cause, SiteIndex, String) {
    let frame = &recent[recent.len() - 1];
    let grown = |frame: &Frame, value: &dyn Fn(&Frame) -> f32| value(frame) - median(around, value);
    let part = |cause: Cause| grown(frame, &|it| it.shares[cause as usize].0);
    let parts = PARTS
        .map(|it| (it, part(it)))
        .into_iter()
        .chain([(Cause::OwnCode, grown(frame, &Frame::own_ns))]);
    let (most, ns) = parts.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or((Cause::OwnCode, 0.0));
    let (is_held, site_of) =
        (matches!(most, Cause::Wait | Cause::Display), |it: &Frame, cause: Cause| {
            it.shares.get(cause as usize).map_or(SiteIndex(0), |it| it.1)
        });
    let time = |ns: f32| duration(ns as u64);
    // The GPU's share of a frame holds up a later one.
    let culprit = |value: &dyn Fn(&Frame) -> f32, weight: f32| {
        recent
            .iter()
            .rev()
            .take(if is_held { IN_FLIGHT } else { 1 })
            .find(|it| grown(it, value) * weight >= excess / 2.0)
    };
    let (compiling, Share(elsewhere, other)) = (part(Cause::Compilation), frame.elsewhere);
    let uploading = culprit(&|it| it.counts[2] as f32, NS_PER_BYTE)
        .filter(|_| !matches!(most, Cause::Io | Cause::Lock));
    let busy = culprit(&|it| it.gpu_ns.unwrap_or(0) as f32, 1.0).filter(|_| is_held);
    match (most, uploading, busy) {
        // A driver may put off the rest until the first draw.
        (Cause::Driver, ..) if compiling > excess / 50.0 => (
            Cause::Compilation,
            site_of(frame, Cause::Compilation),
            format!("compiles shaders for {}", time(compiling + ns)),
        ),
        _ if most == Cause::Compilation || compiling >= excess / 4.0 => (
            Cause::Compilation,
            site_of(frame, Cause::Compilation),
            format!("compiles shaders for {}", time(compiling)),
        ),
        (Cause::Lock, ..) if elsewhere >= ns / 2.0 => (
            Cause::Compilation,
            other,
            format!("waits {} for a thread that compiles shaders", time(ns)),
        ),
        (_, None, None) => {
            let words = match most {
                Cause::Upload => "uploads for",
                Cause::Wait => "waits for the GPU for",
                Cause::Display => "waits for the display for",
                Cause::Allocation => "makes or frees objects for",
                Cause::Driver => "is in the driver for",
                Cause::Io => "reads or writes files for",
                Cause::Lock => "waits for other threads for",
                _ => "is in the program's own code for",
            };
            (most, site_of(frame, most), format!("{words} {} more", time(ns)))
        }
        (_, Some(uploading), _) => (
            Cause::Upload,
            site_of(uploading, Cause::Upload),
            format!("uploads {}", bytes(uploading.counts[2])),
        ),
        (.., Some(busy)) => (
            Cause::GpuWork,
            site_of(frame, most),
            format!("waits for {} of work on the GPU", duration(busy.gpu_ns.unwrap_or(0))),
        ),
    }
}

/// In the frames' order.
pub fn find(frames: &[Frame], sites: &Sites) -> Vec<Stutter> {
    let stutter = |(index, frame): (usize, &Frame)| {
        let first = index.saturating_sub(REACH).min(frames.len().saturating_sub(2 * REACH + 1));
        let around = &frames[first..frames.len().min(first + 2 * REACH + 1)];
        let (own, usual) = (frame.duration() as f32, median(around, |it| it.duration() as f32));
        (own >= FACTOR * usual && own - usual >= LEAST_EXCESS_NS).then_some(())?;
        let (cause, blamed, words) = explain(&frames[..=index], around, own - usual);
        let blamed = Some(&sites[blamed]).filter(|_| blamed != SiteIndex(0));
        let place = blamed.map(|it| match it.location.site {
            Some(_) => format!(", in {} at {}", it.name, site(&it.location)),
            None => format!(", in {}", it.name),
        });
        let (duration_ns, usual_ns) = (frame.duration(), (usual as u64).min(frame.duration()));
        Some(Stutter {
            frame: frame.number,
            start_ns: frame.start,
            duration_ns,
            usual_ns,
            cause,
            name: blamed.map(|it| it.name.clone()),
            location: blamed.map(|it| it.location.clone()).unwrap_or_default(),
            sentence: format!(
                "Frame {} takes {} where {} is usual: it {words}{}.",
                frame.number,
                duration(duration_ns),
                duration(usual_ns),
                place.unwrap_or_default()
            ),
        })
    };
    frames.iter().enumerate().filter_map(stutter).collect()
}
