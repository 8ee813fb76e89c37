//! Perfetto's own format: packets of track events on one sequence, whose names are each written once.

mod schema;

use std::io::{self, Write};

use hetscope_analysis::Meter;
use hetscope_analysis::ledger::Sent;
use hetscope_analysis::sites::SiteIndex;
use hetscope_tables::{Tables, Value};
use hetscope_trace::definition::{Series, SeriesId};
use rustc_hash::{FxHashMap, FxHashSet};

use self::schema::*;
use crate::stream::Entered;
use crate::timeline::{self, Arrow, Format, MESSAGE, Track};

struct Perfetto<'a> {
    tables: &'a Tables,
    out: &'a mut dyn Write,
    buffer: Vec<u8>,
    /// For categories, names and annotations' names.
    ids: [FxHashMap<String, u64>; 3],
    /// What the next packet has to bring along.
    new: Interned,
    /// By site, once it has been met: the ids of its category, name and location.
    sites: Vec<Option<[u64; 3]>>,
    counters: FxHashSet<u64>,
}

const CATEGORY: usize = 0;
const NAME: usize = 1;
const ANNOTATION: usize = 2;

/// Tracks go by their own ids, which leaves the higher numbers to processes and their counters.
fn process_uuid(pid: u32) -> u64 {
    u64::from(pid) << 32
}

impl Perfetto<'_> {
    fn put(&mut self, packet: Packet) -> io::Result<()> {
        /// The file is a message with nothing but packets.
        const PACKETS: u32 = 1;

        let interned = (self.new != Interned::default()).then(|| std::mem::take(&mut self.new));
        self.buffer.clear();
        prost::encoding::message::encode(
            PACKETS,
            &Packet { sequence: 1, interned, ..packet },
            &mut self.buffer,
        );
        self.out.write_all(&self.buffer)
    }

    fn describe(&mut self, track: TrackDescriptor) -> io::Result<()> {
        self.put(Packet { track: Some(track), ..Packet::default() })
    }

    fn event(&mut self, track: u64, time: u64, event: TrackEvent) -> io::Result<()> {
        self.put(Packet {
            timestamp: Some(time),
            event: Some(TrackEvent { track, ..event }),
            ..Packet::default()
        })
    }

    fn intern(&mut self, kind: usize, name: &str) -> u64 {
        self.ids[kind].get(name).copied().unwrap_or_else(|| {
            let (id, Interned { categories, names, annotation_names, .. }) =
                (self.ids[kind].len() as u64 + 1, &mut self.new);
            [categories, names, annotation_names][kind].push(Name { id, name: name.into() });
            self.ids[kind].insert(name.into(), id);
            id
        })
    }

    fn annotations<'b>(
        &mut self,
        all: impl Iterator<Item = (&'b str, Value<'static>)>,
    ) -> Vec<Annotation> {
        Vec::from_iter(all.map(|(name, value)| Annotation {
            name_id: self.intern(ANNOTATION, name),
            integer: if let Value::Integer(number) = value { Some(number) } else { None },
            real: if let Value::Real(number) = value { Some(number) } else { None },
        }))
    }

    fn site(&mut self, index: SiteIndex) -> [u64; 3] {
        self.sites[index.0 as usize].unwrap_or_else(|| {
            let site = &self.tables.sites[index];
            let file = site.location.file.as_ref().or(site.location.site.as_ref());
            let id = file.map_or(0, |_| u64::from(index.0) + 1);
            self.new.locations.extend(file.map(|file| Location {
                id,
                file: file.clone(),
                function: site.location.caller.clone().unwrap_or_default(),
                line: site.location.line.unwrap_or(0),
            }));
            let ids =
                [self.intern(CATEGORY, &site.module), self.intern(NAME, &site.short_name()), id];
            *self.sites[index.0 as usize].insert(ids)
        })
    }
}

impl Format for Perfetto<'_> {
    fn process(&mut self, pid: u32, name: &str) -> io::Result<()> {
        let process = Some(ProcessDescriptor { pid, name: name.into() });
        self.describe(TrackDescriptor {
            uuid: process_uuid(pid),
            process,
            ..TrackDescriptor::default()
        })
    }

    fn track(&mut self, Track { pid, tid }: Track, name: &str, is_thread: bool) -> io::Result<()> {
        let (uuid, name, others) = (tid.into(), name.into(), TrackDescriptor::default());
        self.describe(match is_thread {
            true => TrackDescriptor {
                uuid,
                thread: Some(ThreadDescriptor { pid, tid, name }),
                ..others
            },
            false => TrackDescriptor { uuid, name, parent: process_uuid(pid), ..others },
        })
    }

    fn enter(&mut self, track: Track, time: u64, site: SiteIndex) -> io::Result<()> {
        let [category_id, name_id, location_id] = self.site(site);
        self.event(
            track.tid.into(),
            time,
            TrackEvent {
                kind: SLICE_BEGIN,
                category_id,
                name_id,
                location_id,
                ..TrackEvent::default()
            },
        )
    }

    fn leave(
        &mut self,
        track: Track,
        time: u64,
        site: SiteIndex,
        call: &Entered,
        arrow: Option<Arrow>,
    ) -> io::Result<()> {
        let (annotations, flow) =
            (self.annotations(call.named(&self.tables.arguments, site)), arrow.map(|it| it.id));
        self.event(
            track.tid.into(),
            time,
            TrackEvent { kind: SLICE_END, annotations, flow, ..TrackEvent::default() },
        )
    }

    fn mark(&mut self, track: Track, time: u64, name: &str) -> io::Result<()> {
        let name_id = self.intern(NAME, name);
        self.event(
            track.tid.into(),
            time,
            TrackEvent { kind: INSTANT, name_id, ..TrackEvent::default() },
        )
    }

    fn counter(
        &mut self,
        pid: u32,
        time: u64,
        (id, series): (SeriesId, &Series),
        value: f64,
    ) -> io::Result<()> {
        let (parent, uuid) =
            (process_uuid(pid), process_uuid(pid) | u64::from(id.0.wrapping_add(1)));
        if self.counters.insert(uuid) {
            let (name, counter) = (
                series.name.to_string(),
                Some(CounterDescriptor { unit: series.unit.to_string() }),
            );
            self.describe(TrackDescriptor {
                uuid,
                name,
                parent,
                counter,
                ..TrackDescriptor::default()
            })?;
        }
        self.event(
            uuid,
            time,
            TrackEvent { kind: COUNTER, value: Some(value), ..TrackEvent::default() },
        )
    }

    fn message(&mut self, track: Track, time: u64, sent: &Sent, arrow: Arrow) -> io::Result<()> {
        let (category_id, name_id) =
            (self.intern(CATEGORY, MESSAGE), self.intern(NAME, arrow.name()));
        let annotations = self.annotations(
            [("tag", Value::Integer(sent.tag.into())), ("bytes", sent.bytes.into())].into_iter(),
        );
        let event = TrackEvent {
            kind: INSTANT,
            category_id,
            name_id,
            annotations,
            flow: Some(arrow.id),
            ..TrackEvent::default()
        };
        self.event(track.tid.into(), time, event)
    }
}

/// Returns sentences on what is left out.
pub fn write(tables: &Tables, out: &mut dyn Write, meter: &dyn Meter) -> io::Result<Vec<String>> {
    let (buffer, ids, new, counters) = Default::default();
    let sites = vec![None; tables.sites.all().len()];
    let mut perfetto = Perfetto { tables, out, buffer, ids, new, sites, counters };
    perfetto.put(Packet { flags: STATE_CLEARED, ..Packet::default() })?;
    timeline::write(tables, &mut perfetto, meter)
}
