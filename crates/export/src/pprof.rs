//! pprof's profile of samples: one protobuf message, with gzip.

use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};

use flate2::Compression;
use flate2::write::GzEncoder;
use hetscope_analysis::Filter;
use hetscope_analysis::cpu::{CLOCK, NodeIndex, Samples};
use hetscope_trace::Warning;
use hetscope_trace::read::Trace;
use prost::Message;
use rustc_hash::FxHashMap;

/// Texts are indices into `strings`. Messages that follow each other count as one, so it is written in parts.
#[derive(Message)]
struct Part {
    #[prost(message, repeated, tag = "1")]
    sample_types: Vec<ValueType>,
    #[prost(message, optional, tag = "2")]
    sample: Option<Sample>,
    #[prost(message, optional, tag = "3")]
    mapping: Option<Mapping>,
    #[prost(message, optional, tag = "4")]
    location: Option<Location>,
    #[prost(message, optional, tag = "5")]
    function: Option<Function>,
    #[prost(string, repeated, tag = "6")]
    strings: Vec<String>,
    #[prost(uint64, tag = "9")]
    started_unix_ns: u64,
    #[prost(uint64, tag = "10")]
    duration_ns: u64,
    #[prost(uint64, tag = "14")]
    default_sample_type: u64,
}

#[derive(Message)]
struct ValueType {
    #[prost(uint64, tag = "1")]
    name: u64,
    #[prost(uint64, tag = "2")]
    unit: u64,
}

#[derive(Message)]
struct Sample {
    /// Innermost first.
    #[prost(uint64, repeated, tag = "1")]
    locations: Vec<u64>,
    #[prost(uint64, repeated, tag = "2")]
    values: Vec<u64>,
    #[prost(message, repeated, tag = "3")]
    labels: Vec<Label>,
}

#[derive(Message)]
struct Label {
    #[prost(uint64, tag = "1")]
    key: u64,
    #[prost(uint64, tag = "2")]
    text: u64,
}

#[derive(Message)]
struct Mapping {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "5")]
    file: u64,
    /// So that pprof does not look for the file.
    #[prost(bool, tag = "7")]
    has_functions: bool,
}

#[derive(Message)]
struct Location {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    mapping: u64,
    #[prost(message, optional, tag = "4")]
    line: Option<Line>,
}

#[derive(Message)]
struct Line {
    #[prost(uint64, tag = "1")]
    function: u64,
    #[prost(uint32, tag = "2")]
    line: u32,
}

#[derive(Message)]
struct Function {
    #[prost(uint64, tag = "1")]
    id: u64,
    #[prost(uint64, tag = "2")]
    name: u64,
    #[prost(uint64, tag = "4")]
    file: u64,
}

struct Writer<W> {
    out: W,
    strings: FxHashMap<String, u64>,
    /// Those that the next part has to bring along.
    new: Vec<String>,
}

impl<W: Write> Writer<W> {
    fn text(&mut self, text: &str) -> u64 {
        let next = self.strings.len() as u64;
        *self.strings.entry(text.into()).or_insert_with(|| {
            self.new.push(text.into());
            next
        })
    }

    fn put(&mut self, part: Part) -> io::Result<()> {
        self.out.write_all(&Part { strings: std::mem::take(&mut self.new), ..part }.encode_to_vec())
    }
}

pub struct Profile<'a> {
    trace: &'a Trace,
    samples: &'a Samples,
    /// By thread and stack: the number of samples, and each event's sum.
    sums: BTreeMap<(u32, NodeIndex), Vec<u64>>,
    pub damage: Vec<Warning>,
}

impl<'a> Profile<'a> {
    pub fn read(trace: &'a Trace, samples: &'a Samples, filter: &Filter) -> Profile<'a> {
        let (mut sums, mut damage, events) = (BTreeMap::new(), Vec::new(), samples.events.len());
        for source in (0..trace.monitors.len())
            .flat_map(|monitor| (0..events).map(move |event| (monitor, event)))
        {
            damage.extend(samples.visit(trace, source, &filter.time(), |sample| {
                let own: &mut Vec<u64> =
                    sums.entry((sample.thread, sample.node)).or_insert_with(|| vec![0; 1 + events]);
                own[0] += u64::from(source.1 == CLOCK);
                own[1 + source.1] =
                    own[1 + source.1].saturating_add(sample.weight).min(i64::MAX as u64);
            }));
        }
        sums.retain(|&(thread, node), _| {
            filter.has(samples.threads()[thread as usize].who)
                && samples.code.stack(node).any(|it| filter.has_name(samples.code.name(it)))
        });
        Profile { trace, samples, sums, damage }
    }

    pub fn is_empty(&self) -> bool {
        self.sums.is_empty()
    }

    fn write_code(&self, writer: &mut Writer<impl Write>) -> io::Result<()> {
        let (code, mut mappings, mut functions) =
            (&self.samples.code, FxHashMap::default(), FxHashMap::default());
        for (id, own) in (1..).zip(&code.lines) {
            let [name, file, library] = [
                Some(code.name(own)),
                own.location.file.as_deref(),
                own.location.library.as_deref(),
            ]
            .map(|it| writer.text(it.unwrap_or_default()));
            let mut part = Part::default();
            let mapping = *mappings.entry(library).or_insert_with(|| {
                part.mapping.insert(Mapping { id, file: library, has_functions: true }).id
            });
            let function = *functions
                .entry((name, file))
                .or_insert_with(|| part.function.insert(Function { id, name, file }).id);
            let line = Some(Line { function, line: own.location.line.unwrap_or(0) });
            writer.put(Part { location: Some(Location { id, mapping, line }), ..part })?;
        }
        Ok(())
    }

    pub fn write(&self, out: &mut dyn Write) -> io::Result<()> {
        let Samples { code, events, .. } = self.samples;
        let out = BufWriter::new(GzEncoder::new(out, Compression::default()));
        let mut writer = Writer { out, strings: FxHashMap::default(), new: Vec::new() };
        writer.text("");
        let types = [("samples", "count"), ("cpu", "nanoseconds")]
            .into_iter()
            .chain(events[1..].iter().map(|it| (&**it, "count")));
        let sample_types =
            Vec::from_iter(types.map(|(name, unit)| ValueType {
                name: writer.text(name),
                unit: writer.text(unit),
            }));
        let first_used = (1..=events.len()).find(|&at| self.sums.values().any(|it| it[at] > 0));
        writer.put(Part {
            default_sample_type: sample_types[first_used.unwrap_or(0)].name,
            sample_types,
            started_unix_ns: self.trace.manifest.started_unix_ns,
            duration_ns: self.trace.sources().map(|it| it.end).max().unwrap_or(0),
            ..Part::default()
        })?;
        self.write_code(&mut writer)?;
        for (&(thread, node), values) in &self.sums {
            let own = &self.samples.threads()[thread as usize];
            // As text, since a numeric label of 0 is none.
            let numbers = [
                ("rank", own.who.rank),
                ("pid", Some(own.who.pid)),
                ("thread", Some(own.who.thread)),
            ];
            let labels = numbers
                .into_iter()
                .filter_map(|(key, it)| Some((key, it?.to_string())))
                .chain([("program", own.program.clone())]);
            let labels = labels
                .map(|(key, text)| Label { key: writer.text(key), text: writer.text(&text) })
                .collect();
            let nodes = std::iter::successors(Some(node), |&it| {
                Some(code.nodes[it as usize].caller).filter(|&it| it != 0)
            });
            let locations = nodes.map(|it| u64::from(code.nodes[it as usize].line) + 1).collect();
            writer.put(Part {
                sample: Some(Sample { locations, values: values.clone(), labels }),
                ..Part::default()
            })?;
        }
        writer.out.into_inner()?.finish().map(drop)
    }
}
