//! Writes one process's events, each track to a file of its own.

use std::io;

use hetscope_analysis::Meter;
use hetscope_analysis::sites::SiteIndex;
use hetscope_otf2::codes::{COLLECTIVES, CREATE_HANDLE, ROOT_IS_HERE, paradigm, value};
use hetscope_otf2::{Archive, Attribute, Event, MIN_CHUNK_BYTES, NONE, Readings, Writer};
use hetscope_trace::definition::SiteId;
use hetscope_trace::event::Point;
use hetscope_trace::layout::Api;
use hetscope_trace::read::{Definitions, Trace};
use hetscope_trace::role::Role;
use rustc_hash::FxHashMap;

use super::catalogue::{Catalogue, POLLS, POLLS_NS, SOURCE, paradigm_of};
use crate::messages::{Collective, Envelope, Exchange};
use crate::stream::{self, Entered, Losses};

const MEASUREMENT_ON: u8 = 1;
const MEASUREMENT_OFF: u8 = 2;

pub struct Written {
    /// By location.
    pub counts: Vec<u64>,
    pub losses: Losses,
    pub end: u64,
}

struct Translator<'a> {
    catalogue: &'a Catalogue<'a>,
    source: usize,
    definitions: &'a Definitions,
    /// The attribute of each of a site's arguments.
    arguments: FxHashMap<SiteId, Vec<(u32, u8)>>,
    /// By address: a lock's number, and how often it has been taken.
    locks: FxHashMap<u64, (u32, u32)>,
    /// The paradigm of each track's latest call.
    paradigms: Vec<u8>,
}

pub fn write(
    trace: &Trace,
    catalogue: &Catalogue,
    source: usize,
    archive: &Archive,
    meter: &dyn Meter,
) -> io::Result<Written> {
    let process = trace.source(source);
    let tracks = Vec::from_iter(crate::tracks(process).map(|track| (source, track)));
    let locations = (catalogue.first_locations[source]..).take(tracks.len());
    let mut writers =
        Vec::from_iter(locations.map(|id| Writer::new(archive.events(id as u64), MIN_CHUNK_BYTES)));
    let (arguments, locks, paradigms) =
        (FxHashMap::default(), FxHashMap::default(), vec![0; tracks.len()]);
    let mut translator = Translator {
        catalogue,
        source,
        definitions: &process.definitions,
        arguments,
        locks,
        paradigms,
    };
    let (mut attributes, none, mut end) = (Vec::new(), Vec::new(), 0);
    let losses = stream::merge(trace, catalogue.sites, &tracks, meter, |track, time, event| {
        let (writer, region) =
            (&mut writers[track], |site: SiteIndex| catalogue.regions[site.0 as usize].0);
        let is_fork = |site: SiteIndex| catalogue.sites[site].role == Role::FORK;
        end = time;
        let event = match event {
            stream::Event::Enter(site, entered) => {
                translator.enter(track, site, entered, &mut attributes);
                writer.put_at(time, &attributes, &Event::Enter { region: region(site) })?;
                is_fork(site).then_some(Event::Fork { paradigm: paradigm::OPENMP, threads: 0 })
            }
            stream::Event::Leave(site, _) => {
                if is_fork(site) {
                    writer.put_at(time, &none, &Event::Join { paradigm: paradigm::OPENMP })?;
                }
                Some(Event::Leave { region: region(site) })
            }
            stream::Event::Exchange(exchange) => translator.exchange(track, exchange),
            stream::Event::Point(point) => translator.point(point),
        };
        event.map_or(Ok(()), |event| writer.put_at(time, &none, &event))
    })?;
    Ok(Written {
        counts: writers.into_iter().map(Writer::finish).collect::<Result<_, _>>()?,
        losses,
        end,
    })
}

impl Translator<'_> {
    fn enter(
        &mut self,
        track: usize,
        site: SiteIndex,
        entered: &Entered,
        out: &mut Vec<Attribute>,
    ) {
        let catalogue = self.catalogue;
        if matches!(catalogue.sites[site].role, Role::LOCK | Role::LOCK_SHARED | Role::UNLOCK) {
            self.paradigms[track] = paradigm_of(&catalogue.sites[site]);
        }
        let arguments = self.arguments.entry(entered.id).or_insert_with(|| {
            let function =
                self.definitions.stack(entered.id).0.filter(|it| it.api != Api::Mpi.name());
            let names = function.into_iter().flat_map(|it| it.arguments.split_terminator(','));
            let mut all: Vec<(u32, u8)> = Vec::new();
            // An event may have each attribute once.
            for attribute in names.map_while(|name| catalogue.attributes.get(name)) {
                if all.contains(attribute) || attribute.0 <= POLLS_NS {
                    break;
                }
                all.push(*attribute);
            }
            all
        });
        let source =
            catalogue.regions[site.0 as usize].1.map(|line| ((SOURCE, value::SOURCE), line.into()));
        let polls = entered
            .polls
            .into_iter()
            .flat_map(|(count, ns)| [((POLLS, value::U64), count), ((POLLS_NS, value::U64), ns)]);
        let given = arguments.iter().copied().zip(entered.arguments).filter(|&(_, bits)| bits != 0);
        out.clear();
        out.extend(
            source.into_iter().chain(polls).chain(given).map(|((id, kind), bits)| Attribute {
                id,
                kind,
                bits,
            }),
        );
    }

    fn exchange(&mut self, track: usize, exchange: Exchange) -> Option<Event> {
        let comm = |envelope: Envelope| {
            let (comm, peers) = self.catalogue.comm(self.source, envelope.comm)?;
            (envelope.peer < peers).then_some(comm)
        };
        let paradigm = self.paradigms[track];
        Some(match exchange {
            Exchange::Send(envelope @ Envelope { peer, tag, bytes, .. }, request) => {
                match (comm(envelope)?, request) {
                    (comm, None) => Event::Send { peer, comm, tag, bytes },
                    (comm, Some(request)) => Event::StartSend { peer, comm, tag, bytes, request },
                }
            }
            Exchange::Receive(envelope @ Envelope { peer, tag, bytes, .. }, request) => {
                match (comm(envelope), request) {
                    (comm, None) => Event::Receive { peer, comm: comm?, tag, bytes },
                    (Some(comm), Some(request)) => {
                        Event::EndReceive { peer, comm, tag, bytes, request }
                    }
                    (None, Some(request)) => Event::Cancel { request },
                }
            }
            Exchange::Sent(request) => Event::EndSend { request },
            Exchange::Post(request) => Event::StartReceive { request },
            Exchange::Cancel(request) => Event::Cancel { request },
            Exchange::Join(collective, request) => {
                self.catalogue.comm(self.source, collective.comm)?;
                request
                    .map_or(Event::BeginCollective {}, |request| Event::StartCollective { request })
            }
            Exchange::Part(collective, request) => self.collective(collective, request)?,
            Exchange::Acquire(address) => {
                let next = self.locks.len() as u32;
                let (lock, order) = self.locks.entry(address).or_insert((next, 0));
                *order = order.wrapping_add(1);
                Event::Acquire { paradigm, lock: *lock, order: *order }
            }
            Exchange::Release(address) => {
                let &(lock, order) = self.locks.get(&address)?;
                Event::Release { paradigm, lock, order }
            }
        })
    }

    fn collective(&self, collective: Collective, request: Option<u64>) -> Option<Event> {
        let Collective { comm, root, bytes, role, site } = collective;
        let (comm, peers) = self.catalogue.comm(self.source, comm)?;
        let root = match role {
            Role::ONE_TO_ALL | Role::ALL_TO_ONE => {
                u32::try_from(root).ok().filter(|&root| root < peers).unwrap_or(ROOT_IS_HERE)
            }
            _ => NONE,
        };
        let operation = operation(&self.catalogue.sites[site].name);
        let (sent, received) = (
            if role == Role::ONE_TO_ALL { 0 } else { bytes },
            if role == Role::ALL_TO_ONE { 0 } else { bytes },
        );
        Some(match request {
            None => Event::Collective { operation, comm, root, sent, received },
            Some(request) => {
                Event::EndCollective { operation, comm, root, sent, received, request }
            }
        })
    }

    fn point(&self, point: Point) -> Option<Event> {
        match point {
            Point::Counter { series, value } if value.is_finite() => {
                let metric =
                    *self.catalogue.metrics.get(&*self.definitions.series.get(&series)?.name)?;
                Some(Event::Readings {
                    metric,
                    values: Readings(vec![(value::DOUBLE, value.to_bits())]),
                })
            }
            Point::Recording { is_on } => Some(Event::Measurement {
                mode: if is_on { MEASUREMENT_ON } else { MEASUREMENT_OFF },
            }),
            _ => None,
        }
    }
}

/// A call on a window or a file counts as a barrier.
fn operation(function: &str) -> u8 {
    let name = function.trim_start_matches("MPI_").trim_end_matches("_c").trim_end_matches("_init");
    let is_named = |known: &&str| {
        [name, name.strip_prefix('I').unwrap_or(name)]
            .iter()
            .any(|it| it.eq_ignore_ascii_case(known))
    };
    let makes = ["Comm_", "Cart_", "Graph_", "Dist_", "Intercomm_"]
        .iter()
        .any(|start| name.starts_with(start));
    COLLECTIVES
        .iter()
        .position(is_named)
        .map_or(if makes { CREATE_HANDLE } else { 0 }, |code| code as u8)
}
