//! The first reading of a file: its events, its build ids, and how long a cycle takes.

use perf_event_open_sys::bindings::*;
use rustc_hash::FxHashMap;

use super::event::Event;
use super::fields::Fields;
use super::file::{ATTRIBUTE, BUILD_ID, FEATURE, Record};

/// Enough for a median.
const MAX_KEPT: usize = 1 << 16;
const MAX_EVENTS: usize = 4096;

#[derive(Default)]
pub struct Seen {
    pub samples: u64,
    periods: Vec<u64>,
    /// The time since the same thread's last sample, for each unit of its period.
    paces: Vec<f64>,
    latest: FxHashMap<u64, u64>,
}

#[derive(Default)]
pub struct Survey {
    pub events: Vec<(Event, Seen)>,
    by_id: FxHashMap<u64, usize>,
    pub host: Option<String>,
    pub architecture: Option<String>,
    pub command: Vec<String>,
    pub build_ids: FxHashMap<Vec<u8>, Vec<u8>>,
    pub lost: u64,
}

impl Survey {
    /// A record that perf has made up has no id, and is laid out as the first event's.
    pub fn event_of(&self, record: Record) -> Option<usize> {
        let id = self.events.first()?.0.id(record);
        Some(id.and_then(|id| self.by_id.get(&id).copied()).unwrap_or(0))
    }

    pub fn add(&mut self, record: Record) -> Option<()> {
        let mut fields = Fields(record.body);
        match record.kind {
            ATTRIBUTE if self.events.len() < MAX_EVENTS => {
                let size = Fields(record.body.get(4..)?).half()?;
                let event = Event::parse(fields.bytes(size.into())?)?;
                self.by_id.extend(
                    fields.words(fields.0.len() as u64 / 8)?.map(|id| (id, self.events.len())),
                );
                self.events.push((event, Seen::default()));
            }
            FEATURE => self.feature(fields.word()?, fields)?,
            BUILD_ID => self.build_id(record)?,
            PERF_RECORD_MMAP2 if record.flags & PERF_RECORD_MISC_MMAP_BUILD_ID != 0 => {
                let (id, path) = (record.body.get(32..56)?, Fields(record.body.get(64..)?).text());
                self.build_ids.insert(path.into(), id[4..].get(..id[0].into())?.into());
            }
            PERF_RECORD_LOST => self.lost = self.lost.saturating_add(fields.words(2)?.last()?),
            PERF_RECORD_SAMPLE => {
                let index = self.event_of(record)?;
                let (event, seen) = &mut self.events[index];
                seen.samples += 1;
                if seen.periods.len() < MAX_KEPT && event.is_cycles() {
                    seen.periods.push(event.weight(record));
                    let (thread, time) = (
                        event.field(record, PERF_SAMPLE_TID)?,
                        event.field(record, PERF_SAMPLE_TIME)?,
                    );
                    let gap = time.checked_sub(seen.latest.insert(thread, time)?)?;
                    seen.paces.push(gap as f64 / event.weight(record).max(1) as f64);
                }
            }
            _ => {}
        }
        Some(())
    }

    fn build_id(&mut self, record: Record) -> Option<()> {
        const HAS_SIZE: u32 = 1 << 15;

        let (id, path) = (record.body.get(4..28)?, Fields(record.body.get(28..)?).text());
        let size = if record.flags & HAS_SIZE != 0 { id[20].min(20) } else { 20 };
        self.build_ids.insert(path.into(), id[..size.into()].into());
        Some(())
    }

    fn feature(&mut self, number: u64, mut fields: Fields) -> Option<()> {
        match number {
            2 => std::iter::from_fn(|| Record::take(&mut fields.0))
                .for_each(|it| _ = self.build_id(it)),
            3 => self.host = fields.string(),
            6 => self.architecture = fields.string(),
            11 => self.command = (0..fields.half()?).map_while(|_| fields.string()).collect(),
            12 => {
                let (count, attribute_bytes) = (fields.half()?, fields.half()?);
                for (event, _) in self.events.iter_mut().take(count as usize) {
                    let ids = fields.bytes(attribute_bytes.into()).and_then(|_| fields.half())?;
                    event.name = fields.string()?;
                    fields.bytes(8 * u64::from(ids))?;
                }
            }
            _ => {}
        }
        Some(())
    }
}

impl Seen {
    /// At a set rate, the usual period fills the time between two samples. Otherwise that time is
    /// measured, and the shorter ones are those in which a thread did not sleep.
    pub fn ns_per_cycle(&mut self, event: &Event) -> f64 {
        self.periods.sort_unstable();
        self.paces.sort_unstable_by(f64::total_cmp);
        let by_rate = self.periods.get(self.periods.len() / 2).filter(|_| event.is_by_rate);
        let by_rate = by_rate.map(|&cycles| 1e9 / (event.period as f64 * cycles as f64));
        // While the kernel looks for the right period, a short run's are far too short.
        let estimates = by_rate.into_iter().chain(self.paces.get(self.paces.len() / 4).copied());
        estimates.filter(|it| it.is_normal()).reduce(f64::min).unwrap_or(1.0).min(MAX_NS_PER_CYCLE)
    }
}

/// No processor runs at less than 200 MHz.
const MAX_NS_PER_CYCLE: f64 = 5.0;
