//! What turns one location's ids and times into those of the archive.

use std::io::{self, ErrorKind};

use hetscope_otf2::{Local, Reader};
use rustc_hash::FxHashMap;

use super::catalogue::Catalogue;

pub struct Translation {
    /// By the kind of id.
    ids: FxHashMap<(u8, u32), u32>,
    /// By time. Between two, the offset runs straight.
    offsets: Vec<(u64, i64)>,
    first_tick: u64,
    ticks_per_second: u64,
}

impl Translation {
    pub fn read(catalogue: &Catalogue, location: u64) -> io::Result<Translation> {
        let (first_tick, ticks_per_second) = (catalogue.first_tick, catalogue.ticks_per_second);
        let mut translation = Translation {
            ids: FxHashMap::default(),
            offsets: Vec::new(),
            first_tick,
            ticks_per_second,
        };
        let mut reader = match Reader::open(
            &catalogue.archive.local(location),
            catalogue.anchor.definition_chunk_bytes,
        ) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Ok(translation),
            reader => reader?,
        };
        while let Some(definition) = reader.read()? {
            match definition {
                Local::Mapping { kind, map } => translation
                    .ids
                    .extend(map.0.iter().map(|&(own, global)| ((kind, own as u32), global as u32))),
                Local::ClockOffset { time, offset, .. } => {
                    translation.offsets.push((time.0, offset))
                }
            }
        }
        translation.offsets.sort_unstable();
        translation.offsets.dedup_by_key(|&mut (time, _)| time);
        Ok(translation)
    }

    #[inline]
    pub fn id(&self, kind: u8, own: u32) -> u32 {
        self.ids.get(&(kind, own)).copied().unwrap_or(own)
    }

    /// In nanoseconds from the archive's start.
    #[inline]
    pub fn time(&self, ticks: u64) -> u64 {
        /// Over a century, and far from where sums of times overflow.
        const LATEST: u128 = 1 << 62;

        let next = self
            .offsets
            .partition_point(|&(time, _)| time < ticks)
            .min(self.offsets.len().saturating_sub(1))
            .max(1);
        let offset = match self.offsets.get(next - 1..=next) {
            Some(&[(start, first), (end, last)]) => {
                let slope = (last as f64 - first as f64) / (end - start) as f64;
                first.saturating_add((slope * ticks.wrapping_sub(start) as i64 as f64).round() as i64)
            }
            _ => 0,
        };
        let ticks = u128::from(ticks.saturating_add_signed(offset).saturating_sub(self.first_tick));
        match self.ticks_per_second {
            1_000_000_000 => ticks.min(LATEST) as u64,
            rate => (ticks * 1_000_000_000 / u128::from(rate)).min(LATEST) as u64,
        }
    }
}
