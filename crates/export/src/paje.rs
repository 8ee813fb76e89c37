//! Pajé's text format, for ViTE and PajeNG: calls as states, messages as links, counters as variables.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::fmt;
use std::io::{self, Write};

use hetscope_analysis::Meter;
use hetscope_analysis::layout::{CommIndex, Layout};
use hetscope_analysis::sites::Sites;
use hetscope_trace::event::Point;
use hetscope_trace::read::Trace;
use rustc_hash::FxHashMap;

use crate::messages::{Envelope, Exchange};
use crate::stream::{self, Event};

/// The kinds of line, numbered in this order, with their fields.
const LINES: [(&str, &str); 12] = [
    ("DefineContainerType", "Alias Type Name"),
    ("DefineStateType", "Alias Type Name"),
    ("DefineLinkType", "Alias Type StartContainerType EndContainerType Name"),
    ("DefineVariableType", "Alias Type Name Color"),
    ("DefineEntityValue", "Alias Type Name Color"),
    ("CreateContainer", "Time Alias Type Container Name"),
    ("DestroyContainer", "Time Type Name"),
    ("PushState", "Time Container Type Value"),
    ("PopState", "Time Container Type"),
    ("StartLink", "Time Container Type StartContainer Value Key"),
    ("EndLink", "Time Container Type EndContainer Value Key"),
    ("SetVariable", "Time Container Type Value"),
];
/// Told apart by most who are colour-blind.
const COLOURS: [&str; 7] = [
    "0.9 0.6 0",
    "0.35 0.7 0.9",
    "0 0.6 0.5",
    "0.95 0.9 0.25",
    "0 0.45 0.7",
    "0.8 0.4 0",
    "0.8 0.6 0.7",
];

/// The format has no way to escape anything.
struct Quoted<'a>(&'a str);

impl fmt::Display for Quoted<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let text = self.0.replace('"', "'").replace(char::is_control, " ");
        write!(out, "\"{}\"", if text.trim().is_empty() { "(no name)" } else { &text })
    }
}

struct Seconds(u64);

impl fmt::Display for Seconds {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}.{:09}", self.0 / 1_000_000_000, self.0 % 1_000_000_000)
    }
}

/// A communicator, the world ranks of sender and receiver, and a tag.
type Route = (CommIndex, u32, u32, u32);

/// The route of a message, and 0 for its send or 1 for its receive.
fn route(layout: &Layout, process: usize, exchange: &Exchange) -> Option<(Route, usize)> {
    let (&Envelope { comm, peer, tag, .. }, side) = match exchange {
        Exchange::Send(envelope, _) => (envelope, 0),
        Exchange::Receive(envelope, _) => (envelope, 1),
        _ => return None,
    };
    let definitions = &layout.processes.get(process)?.definitions;
    let (key, peers) = definitions.peers(comm)?;
    let ranks = [definitions.rank?.rank, peers.world_rank(peer.into())?];
    Some((
        (layout.comm(layout.job_of(process as u32)?, key)?, ranks[side], ranks[1 - side], tag),
        side,
    ))
}

/// A reader refuses a link with one end, so messages are counted first.
#[derive(Default)]
struct Links {
    /// The key of its first message, and how many have both ends.
    first: u64,
    whole: u64,
    /// Sends and receives so far.
    counts: [u64; 2],
}

/// Returns sentences on what is left out.
pub fn write(
    trace: &Trace,
    sites: &Sites,
    out: &mut dyn Write,
    meter: &dyn Meter,
) -> io::Result<Vec<String>> {
    let layout = Layout::new(&trace.processes);
    let tracks = trace
        .sources()
        .enumerate()
        .flat_map(|(source, it)| crate::tracks(it).map(move |track| (source, track)));
    let tracks = Vec::from_iter(tracks);
    let has_ranks = !layout.jobs.is_empty();
    meter.begin("exporting", stream::work(trace) * (1 + u64::from(has_ranks)));

    let mut links: FxHashMap<Route, Links> = FxHashMap::default();
    let Ok(_) = stream::merge::<Infallible>(
        trace,
        sites,
        if has_ranks { &tracks } else { &[] },
        meter,
        |track, _, event| {
            if let Event::Exchange(exchange) = event
                && let Some((route, side)) = route(&layout, tracks[track].0, &exchange)
            {
                links.entry(route).or_default().counts[side] += 1;
            }
            Ok(())
        },
    );
    links.values_mut().fold(0, |first, route| {
        let [sends, receives] = std::mem::take(&mut route.counts);
        (route.first, route.whole) = (first, sends.min(receives));
        first + route.whole
    });

    let (values, variables) = define(trace, sites, &tracks, out)?;
    let mut end = trace.sources().map(|source| source.end).max().unwrap_or(0);
    let losses = stream::merge(trace, sites, &tracks, meter, |track, time, event| {
        let (source, now) = (tracks[track].0, Seconds(time));
        end = end.max(time);
        match event {
            Event::Enter(site, _) => {
                writeln!(out, "7 {now} t{track} S f{}", values[site.0 as usize])
            }
            Event::Leave(..) => writeln!(out, "8 {now} t{track} S"),
            Event::Exchange(exchange) => {
                let found = route(&layout, source, &exchange)
                    .and_then(|(route, side)| Some((links.get_mut(&route)?, side)));
                let Some((route, side)) =
                    found.filter(|(route, side)| route.counts[*side] < route.whole)
                else {
                    return Ok(());
                };
                route.counts[side] += 1;
                writeln!(
                    out,
                    "{} {now} 0 L t{track} message {}",
                    9 + side,
                    route.first + route.counts[side]
                )
            }
            Event::Point(Point::Counter { series, value }) if value.is_finite() => {
                let name = trace.source(source).definitions.series.get(&series).map(|it| &*it.name);
                name.map_or(Ok(()), |name| {
                    writeln!(out, "11 {now} p{source} v{} {value:?}", variables[name])
                })
            }
            Event::Point(_) => Ok(()),
        }
    })?;
    (0..tracks.len()).try_for_each(|track| writeln!(out, "6 {} T t{track}", Seconds(end)))?;
    tracks
        .chunk_by(|a, b| a.0 == b.0)
        .try_for_each(|own| writeln!(out, "6 {} P p{}", Seconds(end), own[0].0))?;
    Ok(losses.sentences())
}

/// Returns the number of each site's state, and of each counter's variable.
fn define<'a>(
    trace: &'a Trace,
    sites: &Sites,
    tracks: &[(usize, usize)],
    out: &mut dyn Write,
) -> io::Result<(Vec<usize>, BTreeMap<&'a str, usize>)> {
    for (number, (name, fields)) in LINES.iter().enumerate() {
        writeln!(out, "%EventDef Paje{name} {number}")?;
        for field in fields.split(' ') {
            let kind = match field {
                "Time" => "date",
                "Color" => "color",
                "Value" if *name == "SetVariable" => "double",
                _ => "string",
            };
            writeln!(out, "% {field} {kind}")?;
        }
        writeln!(out, "%EndEventDef")?;
    }
    writeln!(out, "0 P 0 Process\n0 T P Thread\n1 S T Call\n2 L 0 T T Message")?;

    let (mut states, mut values) = (FxHashMap::default(), Vec::new());
    for site in sites.all() {
        let next = states.len();
        values.push(*states.entry(&site.name).or_insert(next));
        if states.len() > next {
            writeln!(
                out,
                "4 f{next} S {} \"{}\"",
                Quoted(&site.short_name()),
                COLOURS[next % COLOURS.len()]
            )?;
        }
    }
    let mut variables = BTreeMap::new();
    for series in trace.sources().flat_map(|source| source.definitions.series.values()) {
        let next = variables.len();
        if *variables.entry(&*series.name).or_insert(next) == next {
            writeln!(
                out,
                "3 v{next} P {} \"{}\"",
                Quoted(&series.name),
                COLOURS[next % COLOURS.len()]
            )?;
        }
    }
    for (number, &(source, track)) in tracks.iter().enumerate() {
        let process = trace.source(source);
        let name = crate::process_name(process, source >= trace.processes.len());
        if number == 0 || tracks[number - 1].0 != source {
            writeln!(out, "5 0 p{source} P 0 {}", Quoted(&name))?;
        }
        writeln!(
            out,
            "5 0 t{number} T p{source} {}",
            Quoted(&format!("{name}: {}", crate::track_name(process, track)))
        )?;
    }
    Ok((values, variables))
}
