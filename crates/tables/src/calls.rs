//! The table of calls.

use hetscope_analysis::sites::{SiteIndex, Sites};
use hetscope_trace::Warning;
use hetscope_trace::definition::SiteId;
use hetscope_trace::event::{Call, Outcome};
use hetscope_trace::read::{ChunkLoader, Cursor, Trace, Visitor};
use hetscope_trace::record::MAX_ARGUMENTS;
use hetscope_trace::role::{REAL_SUFFIX, Role};
use rustc_hash::FxHashMap;
use serde::Serializer;

use crate::column::{END_NS, LABEL, MODULE, NAME, OWNER, SITE, START_NS, field, new_row};
use crate::owners::{HOST, PID, PROCESS, RANK, THREAD};
use crate::scan::Out;
use crate::{Column, Kind, Row, Table, Tables, Time, Value};

const DEPTH: usize = 2;
/// Twice its outcome, and 1 if it is within a call of the same function.
const STATE: usize = 3;
const TOTAL: usize = 6;
const OWN: usize = 7;
const COUNT: usize = 8;
const ARGUMENTS: usize = 9;
const WITH_ARGUMENTS: u32 = 1 << LABEL | 1 << STATE | ((1 << MAX_ARGUMENTS) - 1) << ARGUMENTS;

const OUTCOMES: [&str; 6] = ["returned", "polled", "counted", "left", "unfinished", "unknown"];

pub static CALLS: Table = Table {
    name: "calls",
    about: "a call or a range on a thread",
    columns: &[
        PROCESS,
        HOST,
        RANK,
        PID,
        THREAD,
        NAME,
        MODULE,
        SITE,
        START_NS,
        END_NS,
        field!(duration_ns: Integer = TOTAL),
        field!(self_ns: Integer = OWN),
        field!(count: Integer = COUNT),
        field!(depth: Integer = DEPTH),
        field!(recursive: Integer = |_, STATE as state| state & 1),
        field!(outcome: Text = |_, STATE as state| OUTCOMES.get(state as usize / 2).copied()),
        Column { name: "bytes", kind: Kind::Integer, fields: WITH_ARGUMENTS, get: bytes },
        Column { name: "arguments", kind: Kind::Text, fields: WITH_ARGUMENTS, get: json },
    ],
    needs_analysis: false,
    labels: Tables::site_count,
    scan,
};

/// The names of each site's arguments, each with whether it is real.
pub struct Arguments(Vec<Vec<(String, bool)>>);

impl Arguments {
    pub(crate) fn new(trace: &Trace, sites: &Sites) -> Arguments {
        let mut all = vec![None; sites.all().len()];
        for (source, process) in trace.processes.iter().enumerate() {
            for (id, site) in (0..).zip(sites.of_process(source)) {
                all[site.0 as usize].get_or_insert_with(|| {
                    let names =
                        process.definitions.stack(SiteId(id)).0.map_or("", |it| &it.arguments);
                    let split = |name: &str| {
                        (name.trim_end_matches(REAL_SUFFIX).into(), name.ends_with(REAL_SUFFIX))
                    };
                    names.split_terminator(',').map(split).collect()
                });
            }
        }
        Arguments(all.into_iter().map(Option::unwrap_or_default).collect())
    }

    pub fn named<'a>(
        &'a self,
        site: SiteIndex,
        words: &[u64],
    ) -> impl Iterator<Item = (&'a str, Value<'static>)> {
        self.0[site.0 as usize].iter().zip(words).map(|((name, is_real), &word)| {
            (
                &**name,
                if *is_real {
                    Value::Real(f64::from_bits(word))
                } else {
                    Value::Integer(word as i64)
                },
            )
        })
    }
}

/// A sum of calls has none.
fn arguments<'a>(tables: &'a Tables, row: &Row) -> impl Iterator<Item = (&'a str, Value<'static>)> {
    let is_sum =
        [Outcome::Polled, Outcome::Counted].map(|it| it as u64).contains(&(row[STATE] / 2));
    tables
        .arguments
        .named(SiteIndex(row[LABEL] as u32), if is_sum { &[] } else { &row[ARGUMENTS..] })
}

fn bytes<'a>(tables: &'a Tables, row: &Row) -> Value<'a> {
    arguments(tables, row)
        .find(|it| matches!(it, ("bytes", Value::Integer(0..))))
        .map_or(Value::Null, |it| it.1)
}

fn json<'a>(tables: &'a Tables, row: &Row) -> Value<'a> {
    let mut text = Vec::with_capacity(128);
    let _ = serde_json::Serializer::new(&mut text).collect_map(arguments(tables, row));
    Value::Text(String::from_utf8(text).unwrap_or_default().into())
}

/// A call with others inside it that is under way.
struct Open<'a> {
    start: u64,
    /// Its name and module, if recursion is looked for.
    function: Option<(&'a str, &'a str)>,
}

struct Reader<'a, 'b, 'c> {
    tables: &'a Tables,
    indices: &'a [SiteIndex],
    owner: usize,
    out: &'b mut Out<'c>,
    on_queues: Option<Role>,
    fill: fn(&mut Row, &Call),
    open: Vec<Open<'a>>,
    /// How many of each function are open, if that matters.
    recursion: Option<FxHashMap<(&'a str, &'a str), u32>>,
    /// The latest start of a call that was no poll. No poll that began before it is still to come.
    latest: u64,
}

impl Reader<'_, '_, '_> {
    #[inline]
    fn site(&self, call: &Call) -> SiteIndex {
        self.indices.get(call.site.0 as usize).copied().unwrap_or_default()
    }

    #[inline]
    fn put(&mut self, call: &Call, is_recursive: bool) {
        if self.on_queues.is_some_and(|role| role != self.tables.sites[self.site(call)].role) {
            return;
        }
        let mut row = new_row(self.owner, self.site(call).0, call.start, call.end);
        row[STATE] = call.outcome as u64 * 2 + u64::from(is_recursive);
        (self.fill)(&mut row, call);
        self.out.put(&row);
    }

    /// Whether all calls that the selection's times allow have been shown.
    fn is_done(&self, time: u64) -> bool {
        let last_start = *self.out.time(Time::Start).end();
        time > *self.out.time(Time::End).end()
            || (self.latest > last_start
                && self.open.iter().all(|it| {
                    it.start > last_start || it.start < *self.out.time(Time::Start).start()
                }))
    }
}

impl Visitor for Reader<'_, '_, '_> {
    fn begin(&mut self, _: usize, call: &Call) {
        let site = &self.tables.sites[self.site(call)];
        let function = self.recursion.as_mut().filter(|_| site.role.is_container()).map(|open| {
            *open.entry((&site.name, &site.module)).or_default() += 1;
            (&*site.name, &*site.module)
        });
        self.open.push(Open { start: call.start, function });
    }

    #[inline]
    fn call(&mut self, _: usize, call: &Call) {
        let own = if (call.depth as usize) < self.open.len() { self.open.pop() } else { None };
        let site = self.site(call);
        let is_recursive =
            self.recursion.as_mut().filter(|it| !it.is_empty()).is_some_and(|open| {
                own.and_then(|it| open.get_mut(&it.function?))
                    .into_iter()
                    .for_each(|count| *count -= 1);
                let site = &self.tables.sites[site];
                open.get(&(&*site.name, &*site.module)).is_some_and(|&count| count > 0)
            });
        if call.outcome != Outcome::Polled {
            self.latest = self.latest.max(call.start);
        }
        self.put(call, is_recursive);
    }

    fn counted(&mut self, _: usize, calls: &Call) {
        self.put(calls, false);
    }

    fn damage(&mut self, warning: Warning) {
        self.tables.warn(warning);
    }
}

/// Reads a source's threads, or its queues for one role, a chunk at a time. `fill` adds a row's own fields.
pub fn read(
    tables: &Tables,
    source: usize,
    (on_queues, has_arguments): (Option<Role>, bool),
    out: &mut Out,
    fill: fn(&mut Row, &Call),
) {
    let (process, indices) = (tables.trace.source(source), tables.sites.of_process(source));
    if !indices.iter().any(|site| out.wants(LABEL, site.0 as usize)) {
        return;
    }
    let mut loader = ChunkLoader::default();
    loader.wants_times_only = !has_arguments;
    // A call's own time is known only to one who has read all that is within it.
    let first_end = if out.reads(OWN) { 0 } else { *out.time(Time::End).start() };
    let from = first_end.max(*out.time(Time::Start).start());
    for (track, owner) in tables.owners.tracks(source).enumerate() {
        if !out.wants(OWNER, owner)
            || tables.owners.all[owner].queue.is_some() != on_queues.is_some()
        {
            continue;
        }
        let chunks = process.chunks_in(track, &(from..u64::MAX));
        let mut cursor = Cursor::new(process, track, chunks.clone());
        let recursion = out.reads(STATE).then(FxHashMap::default);
        let mut reader = Reader {
            tables,
            indices,
            owner,
            out,
            on_queues,
            fill,
            open: Vec::new(),
            recursion,
            latest: 0,
        };
        for until in chunks.map(|chunk| process.span(track, chunk).end).chain([u64::MAX]) {
            let next = cursor.advance(until, &mut loader, &mut reader);
            if next.is_none() || reader.is_done(until) || reader.out.is_stopped() {
                break;
            }
        }
    }
}

fn scan(tables: &Tables, source: usize, out: &mut Out) {
    read(tables, source, (None, out.reads(ARGUMENTS)), out, |row, call| {
        (row[DEPTH], row[TOTAL], row[OWN], row[COUNT]) =
            (call.depth.into(), call.total_ns, call.self_ns, call.count);
        row[ARGUMENTS..].iter_mut().zip(call.arguments).for_each(|(field, &word)| *field = word);
    });
}
