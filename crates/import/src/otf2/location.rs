//! Turns one location's events into a track.

use std::io;
use std::sync::LazyLock;

use hetscope_otf2::codes::{location, mapping, value};
use hetscope_otf2::{Attribute, Event, Reader};
use hetscope_trace::definition::{Definition, Track, TrackId, TrackKind};
use hetscope_trace::event::{Act, Message, Note, Point};
use hetscope_trace::layout::Api;
use hetscope_trace::record::MAX_DEPTH;
use hetscope_trace::role::{ANY, Role};
use hetscope_trace::write::TrackWriter;
use rustc_hash::FxHashMap;

use super::Omissions;
use super::catalogue::Location;
use super::local::Translation;
use super::messages::{self, Arguments, arguments, handle};
use super::output::{Origin, Output};
use super::regions::Region;
use crate::Progress;
use crate::error::Result;

const MEASUREMENT_ON: u8 = 1;

struct Implied {
    unknown: Region,
    message: Region,
    fork: Region,
    lock: Region,
    unlock: Region,
}

static IMPLIED: LazyLock<Implied> = LazyLock::new(|| Implied {
    unknown: Region::implied("(unknown)", Api::User, Role::PLAIN),
    message: Region::implied("(message)", Api::Mpi, Role::PLAIN),
    fork: Region::implied("omp fork", Api::OpenMp, Role::FORK),
    lock: Region::implied("omp critical", Api::OpenMp, Role::LOCK),
    unlock: Region::implied("omp end critical", Api::OpenMp, Role::UNLOCK),
});

struct Open<'a> {
    region: &'a Region,
    start: u64,
    origin: Origin<'a>,
    role: Role,
    arguments: Arguments,
    polls: Option<(u64, u64)>,
    notes: Vec<Note<'static>>,
    /// Whether it has a record, as it must before anything inside it.
    has_begun: bool,
}

struct Converter<'a, 'b> {
    location: &'a Location,
    output: &'b mut Output<'a>,
    omissions: &'b mut Omissions,
    local: Translation,
    track: TrackWriter,
    open: Vec<Open<'a>>,
    /// How many of the calls under way are nested too deeply.
    beyond: u64,
    time: u64,
    /// By request, what each nonblocking collective is. Only its completion says so.
    collectives: Option<FxHashMap<u64, Vec<Event>>>,
}

pub fn convert<'a>(
    location: &'a Location,
    output: &mut Output<'a>,
    omissions: &mut Omissions,
    progress: &dyn Progress,
) -> Result<()> {
    let catalogue = output.catalogue;
    let path = catalogue.archive.events(location.id);
    let failed = |omissions: &mut Omissions, path: &std::path::Path, cause: io::Error| {
        omissions.files.insert(format!("{}: {cause}", path.display()));
    };
    let local = match Translation::read(catalogue, location.id) {
        Ok(local) => local,
        Err(cause) => {
            failed(omissions, &catalogue.archive.local(location.id), cause);
            return Ok(());
        }
    };
    let opened = Reader::open(&path, catalogue.anchor.event_chunk_bytes)
        .and_then(|mut reader| Ok((reader.read()?, reader)));
    let (mut next, mut reader) = match opened {
        Ok((first @ Some(_), reader)) => (first, reader),
        other => {
            other.err().into_iter().for_each(|cause| failed(omissions, &path, cause));
            return Ok(());
        }
    };

    let (id, first) = (TrackId(location.number), local.time(reader.time));
    let kind = match location.kind {
        location::STREAM => {
            TrackKind::Queue { device: location.device, queue: location.number.into() }
        }
        location::METRIC => TrackKind::Other,
        _ => TrackKind::Thread { tid: location.number, handle: 0 },
    };
    output.pack.define(&Definition::Track(Track {
        id,
        kind,
        name: location.name.as_bytes().into(),
    }))?;
    let (track, mut told) = (TrackWriter::new(id, first), 0);
    let mut converter = Converter {
        location,
        output,
        omissions,
        local,
        track,
        open: Vec::new(),
        beyond: 0,
        time: first,
        collectives: None,
    };
    while let Some(event) = next {
        converter.time = converter.time.max(converter.local.time(reader.time));
        converter.take(event, &reader.attributes)?;
        converter.track.flush_if_full(&mut converter.output.pack)?;
        if reader.bytes > told {
            progress.advance(reader.bytes - std::mem::replace(&mut told, reader.bytes));
        }
        next = reader.read().unwrap_or_else(|cause| {
            failed(converter.omissions, &path, cause);
            None
        });
    }
    converter.begin_innermost()?;
    let Converter { mut track, time, .. } = converter;
    track.point(time, Point::ThreadEnd);
    output.life =
        Some(output.life.map_or((first, time), |(start, end)| (start.min(first), end.max(time))));
    Ok(track.flush(&mut output.pack)?)
}

impl<'a> Converter<'a, '_> {
    fn take(&mut self, event: Event, attributes: &[Attribute]) -> Result<()> {
        let catalogue = self.output.catalogue;
        let region = |id| {
            catalogue.regions.get(&self.local.id(mapping::REGION, id)).unwrap_or(&IMPLIED.unknown)
        };
        let is_in_fork = self.open.last().is_some_and(|open| open.role == Role::FORK);
        match event {
            Event::Enter { region: id } | Event::Leave { region: id } if region(id).is_hidden => {
                Ok(())
            }
            Event::Enter { region: id } => self.enter(region(id), attributes),
            Event::Leave { region: id } => self.leave(region(id)),
            Event::Fork { .. } if !is_in_fork => self.enter(&IMPLIED.fork, &[]),
            Event::Join { .. } => self.leave(&IMPLIED.fork),
            Event::Acquire { lock, .. } => self.lock(&IMPLIED.lock, lock),
            Event::Release { lock, .. } => self.lock(&IMPLIED.unlock, lock),
            Event::Measurement { mode } => {
                self.point(Point::Recording { is_on: mode == MEASUREMENT_ON })
            }
            Event::Readings { metric, values } => {
                let members = catalogue
                    .metrics
                    .get(&self.local.id(mapping::METRIC, metric))
                    .into_iter()
                    .flatten();
                members.zip(values.0).try_for_each(|((name, unit), (kind, bits))| {
                    self.reading(name, unit, kind, bits)
                })
            }
            Event::Fork { .. } | Event::BeginCollective {} => Ok(()),
            _ if self.open.last().is_some_and(|open| open.region.is_mpi()) => self.exchange(event),
            _ => {
                self.enter(&IMPLIED.message, &[])?;
                self.exchange(event)?;
                self.leave(&IMPLIED.message)
            }
        }
    }

    fn begin_innermost(&mut self) -> Result<()> {
        if let Some(open) = self.open.last_mut().filter(|open| !open.has_begun) {
            // Work on a device does not nest, so what does is a range.
            open.role =
                if self.location.kind == location::STREAM { Role::RANGE } else { open.role };
            open.has_begun = true;
            self.track.begin(
                self.output.site(open.region, open.role, open.origin)?,
                open.start,
                significant(&open.arguments),
            );
        }
        Ok(())
    }

    fn enter(&mut self, region: &'a Region, attributes: &[Attribute]) -> Result<()> {
        if self.open.len() >= MAX_DEPTH {
            (self.beyond, self.omissions.too_deep) = (self.beyond + 1, self.omissions.too_deep + 1);
            return Ok(());
        }
        self.begin_innermost()?;
        let catalogue = self.output.catalogue;
        let name = |it: &Attribute| {
            catalogue.attributes.get(&self.local.id(mapping::ATTRIBUTE, it.id)).map(String::as_str)
        };
        let named =
            |wanted| attributes.iter().find(|it| name(it) == Some(wanted)).map(|it| it.bits);
        let role = match self.location.kind {
            location::STREAM if region.is_transfer => Role::TRANSFER,
            location::STREAM => Role::KERNEL,
            _ => region.role,
        };
        let mut arguments = Arguments::default();
        match catalogue.is_eztrace {
            _ if attributes.is_empty() || region.is_mpi() => {}
            // Its attributes are the function's parameters, which start as the role's do.
            true => arguments[0] = attributes[0].bits,
            false => arguments
                .iter_mut()
                .zip(role.arguments().split(','))
                .for_each(|(it, name)| *it = named(name).unwrap_or(0)),
        }
        let source = attributes.iter().find(|it| it.kind == value::SOURCE);
        let source = source
            .and_then(|it| catalogue.sources.get(&self.local.id(mapping::SOURCE, it.bits as u32)));
        let caller = self
            .open
            .last()
            .filter(|open| open.role == Role::FUNCTION)
            .map(|open| &*open.region.name);
        let origin = Origin { caller, source: source.or(region.source.as_ref()) };
        let polls = named("polls").zip(named("polls_ns"));
        self.open.push(Open {
            region,
            start: self.time,
            origin,
            role,
            arguments,
            polls,
            notes: Vec::new(),
            has_begun: false,
        });
        Ok(())
    }

    /// Regions that were entered since, such as those of a task that is set aside, end too.
    fn leave(&mut self, region: &Region) -> Result<()> {
        if let Some(fewer) = self.beyond.checked_sub(1) {
            self.beyond = fewer;
            return Ok(());
        }
        let Some(depth) = self.open.iter().rposition(|open| std::ptr::eq(open.region, region))
        else {
            return Ok(());
        };
        while self.open.len() > depth
            && let Some(mut open) = self.open.pop()
        {
            let summary = open
                .role
                .eq(&Role::PLAIN)
                .then(|| messages::summarise(&open.region.name, &mut open.notes))
                .flatten();
            let (role, arguments) = summary.unwrap_or((open.role, open.arguments));
            let site = self.output.site(open.region, role, open.origin)?;
            match open.polls {
                _ if open.has_begun => self.track.end_as(site, self.time, significant(&arguments)),
                Some((count, ns)) => self.track.polls(site, open.start, self.time, count, ns),
                None => self.track.call(site, open.start, self.time, significant(&arguments)),
            }
            for note in open.notes {
                self.track.note(note);
                self.track.flush_if_full(&mut self.output.pack)?;
            }
        }
        Ok(())
    }

    fn point(&mut self, point: Point) -> Result<()> {
        self.begin_innermost()?;
        self.track.point(self.time, point);
        Ok(())
    }

    fn reading(&mut self, name: &str, unit: &str, kind: u8, bits: u64) -> Result<()> {
        let value = match kind {
            value::DOUBLE => f64::from_bits(bits),
            value::I64 => bits as i64 as f64,
            _ => bits as f64,
        };
        // Score-P reads its counters for each thread.
        let is_own = self.output.catalogue.tool() != "hetscope"
            && self.location.id != self.output.process.locations[0].id;
        let series = match is_own {
            true => self.output.series(&format!("{name} of {}", self.location.name), unit)?,
            false => self.output.series(name, unit)?,
        };
        self.point(Point::Counter { series, value })
    }

    /// The region is the call, unless it holds the lock for its whole length.
    fn lock(&mut self, implied: &'a Region, lock: u32) -> Result<()> {
        let (role, arguments) = (implied.role, arguments([u64::from(lock) + 1]));
        let mut start = self.time;
        match self.open.last_mut() {
            Some(open) if open.role == Role::PLAIN && !open.region.holds_lock => {
                (open.role, open.arguments) = (role, arguments);
                return Ok(());
            }
            Some(open) if open.region.holds_lock && !open.has_begun => start = open.start,
            _ => {}
        }
        self.begin_innermost()?;
        let origin = self.open.last().map_or(Origin::default(), |open| open.origin);
        self.track.call(
            self.output.site(implied, role, origin)?,
            start,
            self.time,
            significant(&arguments),
        );
        Ok(())
    }

    /// For an event within an MPI region.
    fn exchange(&mut self, event: Event) -> Result<()> {
        let mut message = |act, comm, peer: u32, tag: u32, bytes, request| {
            let comm = self.output.comm(self.local.id(mapping::COMM, comm))?;
            Result::<_>::Ok(Note::Message(Message {
                act,
                request,
                comm,
                peer: (peer as i32).into(),
                tag: (tag as i32).into(),
                bytes,
            }))
        };
        let note = match event {
            Event::Send { peer, comm, tag, bytes } => {
                message(Act::Send, comm, peer, tag, bytes, 0)?
            }
            Event::StartSend { peer, comm, tag, bytes, request } => {
                message(Act::Send, comm, peer, tag, bytes, handle(request))?
            }
            Event::Receive { peer, comm, tag, bytes } => {
                message(Act::Receive, comm, peer, tag, bytes, 0)?
            }
            Event::StartReceive { request } => {
                self.omissions.open_receives += 1;
                Note::Message(Message {
                    act: Act::Receive,
                    request: handle(request),
                    comm: 0,
                    peer: ANY,
                    tag: ANY,
                    bytes: 0,
                })
            }
            Event::EndReceive { peer, comm, tag, bytes, request } => {
                self.omissions.open_receives -= 1;
                message(Act::Arrive, comm, peer, tag, bytes, handle(request))?
            }
            Event::EndSend { request } | Event::EndCollective { request, .. } => {
                Note::Completed { request: handle(request), peer: 0, tag: 0, bytes: 0 }
            }
            Event::Cancel { request } => Note::Cancelled { request: handle(request) },
            Event::StartCollective { request } => {
                return self.completion_of(request).map_or(Ok(()), |it| self.collective(it));
            }
            _ => return self.collective(event),
        };
        self.open.last_mut().into_iter().for_each(|open| open.notes.push(note));
        Ok(())
    }

    fn collective(&mut self, event: Event) -> Result<()> {
        let (operation, comm, root, bytes, request) = match event {
            Event::Collective { operation, comm, root, sent, received } => {
                (operation, comm, root, sent.max(received), 0)
            }
            Event::EndCollective { operation, comm, root, sent, received, request } => {
                (operation, comm, root, sent.max(received), handle(request))
            }
            _ => return Ok(()),
        };
        let comm = self.output.comm(self.local.id(mapping::COMM, comm))?;
        let (role, arguments) = messages::collective(operation, comm, root, bytes, request);
        match self.open.last_mut() {
            Some(open) if open.role == Role::PLAIN && open.notes.is_empty() => {
                (open.role, open.arguments) = (role, arguments)
            }
            // Score-P gives MPI's start and end events of their own.
            Some(open) if matches!(open.role, Role::MPI_INIT | Role::MPI_FINALIZE) => {}
            // One call has started several.
            _ => {
                self.begin_innermost()?;
                let site = self.output.site(&IMPLIED.message, role, Origin::default())?;
                self.track.call(site, self.time, self.time, significant(&arguments));
            }
        }
        Ok(())
    }

    fn completion_of(&mut self, request: u64) -> Option<Event> {
        let catalogue = self.output.catalogue;
        let read_ahead = || {
            let mut all: FxHashMap<u64, Vec<Event>> = FxHashMap::default();
            let reader = Reader::open(
                &catalogue.archive.events(self.location.id),
                catalogue.anchor.event_chunk_bytes,
            );
            for event in reader
                .into_iter()
                .flat_map(|mut reader| std::iter::from_fn(move || reader.read().ok()?))
            {
                if let Event::EndCollective { request, .. } = event {
                    all.entry(request).or_default().push(event);
                }
            }
            all.values_mut().for_each(|same| same.reverse());
            all
        };
        self.collectives.get_or_insert_with(read_ahead).get_mut(&request)?.pop()
    }
}

fn significant(arguments: &Arguments) -> &[u64] {
    &arguments[..arguments.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1)]
}
