//! PresentMon's CSV, with a row for each present. Its three generations of columns give the same frames.
//!
//! Frames are laid end to end from their lengths, since the columns of absolute times vary with its options.

use std::io::Read;
use std::path::Path;

use csv::ByteRecord;
use hetscope_sheet::{dialect, field, is_blank_from, number};
use rustc_hash::FxHashMap;

use crate::Progress;
use crate::error::{ImportError, Result};
use crate::model::names::Class;
use crate::model::{LaneKind, Model, Roster, Span, label};
use crate::stream::{self, CUT, Stream};

const MAX_ROW_BYTES: u64 = 1 << 20;
const MAX_CHAINS: usize = 1 << 16;
/// Of any one time: a day.
const MAX_MS: f64 = 8.64e7;

/// From the end of one present to the end of the next.
const LENGTH: &str = "msbetweenappstart|frametime";
/// From start to start.
const GAP: &str = "msbetweenpresents";
const IN_PRESENT: &str = "mscpuwait|cpuwait|msinpresentapi";
const GPU_BUSY: &str = "msgpubusy|gpubusy|msgpuactive";
const GPU_LATENCY: &str = "msgpulatency|gpulatency";

fn header(head: &[u8]) -> Option<hetscope_sheet::Header<()>> {
    let has = |columns: &[String], names: &str| {
        names.split('|').any(|name| columns.iter().any(|it| it == name))
    };
    hetscope_sheet::Header::find(head, |it| {
        (has(it, "application") && has(it, "processid") && (has(it, LENGTH) || has(it, GAP)))
            .then_some(())
    })
}

pub fn is_likely(head: &[u8]) -> bool {
    header(head).is_some()
}

/// In nanoseconds. A spreadsheet may have given it a decimal comma. What is not known is `NA`.
fn time(field: &[u8]) -> Option<i64> {
    let text = str::from_utf8(field).ok()?;
    // Of two kinds of mark, the first groups thousands.
    let point = text.rfind(['.', ',']).unwrap_or(text.len());
    let ms: f64 = format!(
        "{}.{}",
        text[..point].replace(hetscope_sheet::MARKS, ""),
        text.get(point + 1..).unwrap_or_default()
    )
    .parse()
    .ok()?;
    (0.0..MAX_MS).contains(&ms).then(|| (ms * 1e6).round() as i64)
}

/// A swap chain.
#[derive(Default)]
struct Chain {
    /// Each becomes a process, so that its frames are reported apart.
    key: u64,
    frames: u64,
    /// Of its last present.
    start: i64,
    end: i64,
    gpu_end: i64,
}

struct Times {
    length: Option<i64>,
    gap: Option<i64>,
    in_present: i64,
    gpu_busy: Option<i64>,
    gpu_latency: i64,
}

impl Chain {
    /// Returns whether the row has a frame's time.
    fn add(&mut self, model: &mut Model, roster: &mut Roster, times: Times) -> Result<bool> {
        let by_gap = times.gap.map(|it| self.start.saturating_add(it + times.in_present));
        let Some(end) = times.length.map(|it| self.end.saturating_add(it)).or(by_gap) else {
            return Ok(false);
        };
        let (name, lane) = (
            model.names.id(Class::Present, b"Present"),
            roster.lane(model, Some(self.key), LaneKind::Thread(self.key as u32))?,
        );
        // The first frame begins with a present that has no row.
        if self.frames == 0 {
            let start = model.names.id(Class::Mark, b"first frame");
            model.add(lane, Span::new(start, 0, 0))?;
        }
        let (before, end) = (self.end, end.max(self.end));
        (self.frames, self.start, self.end) =
            (self.frames + 1, (end - times.in_present).max(before), end);
        model.add(lane, Span::new(name, self.start, end).with(self.frames, 0))?;
        if let Some(busy @ 1..) = times.gpu_busy {
            let (name, start) = (
                model.names.id(Class::GpuWork, b"GPU busy"),
                before.saturating_add(times.gpu_latency).max(self.gpu_end),
            );
            let lane =
                roster.lane(model, Some(self.key), LaneKind::Queue { device: 0, queue: 0 })?;
            self.gpu_end = start.saturating_add(busy);
            model.add(lane, Span::new(name, start, self.gpu_end).with(self.frames, 0))?;
        }
        Ok(true)
    }
}

pub fn read(path: &Path, model: &mut Model, progress: &dyn Progress) -> Result<()> {
    (model.tool, model.device_api) = ("PresentMon", "dxgi");
    let header =
        header(&stream::head(path)?.0).ok_or_else(|| ImportError::Unknown { path: path.into() })?;
    let places = [
        "application",
        "processid",
        "swapchainaddress",
        "frametype",
        LENGTH,
        GAP,
        IN_PRESENT,
        GPU_BUSY,
        GPU_LATENCY,
    ]
    .map(|it| header.column(it));
    let (mut stream, mut roster, mut chains) =
        (Stream::open(path, progress)?, Roster::new(model), FxHashMap::default());
    stream.fill(&mut vec![0; header.offset]);
    let (mut reader, mut row, mut is_short) = (
        dialect(header.separator).from_reader(stream.take(MAX_ROW_BYTES)),
        ByteRecord::new(),
        false,
    );
    let _ = reader.read_byte_record(&mut row);
    while reader.read_byte_record(&mut row).unwrap_or(false) && reader.get_ref().limit() > 0 {
        reader.get_mut().set_limit(MAX_ROW_BYTES);
        let [program, pid, address, kind, times @ ..] = places.map(|it| field(&row, it));
        if is_blank_from(&row, 0) {
            continue;
        }
        model
            .omissions
            .skip("with too few or too many fields", std::mem::take(&mut is_short).into());
        is_short = row.len() < header.width() || !is_blank_from(&row, header.width());
        // A driver's own frames between the program's have no work of the program.
        if is_short || !(kind.is_empty() || kind.eq_ignore_ascii_case(b"application")) {
            model.omissions.skip("of frames that a driver has generated", (!is_short).into());
            continue;
        }
        if chains.len() > MAX_CHAINS {
            return Err(ImportError::TooMany { what: "swap chains", limit: MAX_CHAINS });
        }
        let (pid, next, [length, gap, in_present, gpu_busy, gpu_latency]) =
            (number::<u32>(pid), chains.len() as u64, times.map(time));
        let chain = chains
            .entry((pid, label(address).to_lowercase()))
            .or_insert(Chain { key: next << 32 | u64::from(pid), ..Chain::default() });
        let times = Times {
            length,
            gap,
            in_present: in_present.unwrap_or(0),
            gpu_busy,
            gpu_latency: gpu_latency.unwrap_or(0),
        };
        let is_timed = chain.add(model, &mut roster, times)?;
        model.omissions.skip("without a frame's time", (!is_timed).into());
        roster
            .process(model, chain.key)
            .filter(|it| it.name.is_empty())
            .into_iter()
            .for_each(|it| it.name = label(program));
    }
    let is_long = (reader.get_ref().limit() == 0)
        .then(|| "has a row of over 1 MiB; the rest is left out".into());
    if let Some(problem) =
        reader.get_ref().get_ref().problem().or(is_long).or(is_short.then(|| CUT.into()))
    {
        model.omissions.note(path, &problem);
    }
    Ok(())
}
