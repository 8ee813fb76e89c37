//! Each sampled thread's lane, which shows the function that it was in.
//!
//! A short time is decoded anew. For a long one, an overview of the whole run will do.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::OnceLock;

use hetscope_analysis::cpu::{CLOCK, Code, Line, NodeIndex};
use hetscope_analysis::report::Location;
use rayon::prelude::*;
use serde::Serialize;

use super::Timeline;

/// The most that is decoded of a monitor for one screen, which takes about 10 ms.
const MAX_DECODED_BYTES: u64 = 8 << 20;
/// For all threads together, and for each at most and at least.
const OVERVIEW_CELLS: usize = 4 << 20;
const THREAD_CELLS: [usize; 2] = [256, 1 << 16];
/// A sample whose time is this many cells wide is a mark at its moment, since that is all it tells.
const MARK_CELLS: u64 = 24;
const MAX_CALLERS: usize = 6;

/// A sample, or all those in one cell under the stack that stands for most of them.
#[derive(Clone, Copy)]
struct Cell {
    time: u64,
    ns: u64,
    node: NodeIndex,
}

pub struct Lanes {
    /// By stack: the line that names it. That is the user's own, or their call into a runtime.
    labels: Vec<u32>,
    /// For each monitor, by thread. Times count from the monitor's start.
    overviews: Vec<OnceLock<BTreeMap<u32, Vec<Cell>>>>,
}

impl Lanes {
    pub fn new(code: &Code, monitors: usize) -> Lanes {
        let mut labels: Vec<u32> = Vec::with_capacity(code.nodes.len());
        for node in &code.nodes {
            let line = |index: u32| &code.lines[index as usize];
            let above = labels.get(node.caller as usize).copied().unwrap_or(node.line);
            let is_call_out = line(above).is_users
                && line(above).location.library != line(node.line).location.library;
            let is_own = node.users_line == node.line || is_call_out;
            labels.push(if is_own { node.line } else { above });
        }
        Lanes { labels, overviews: vec![OnceLock::new(); monitors] }
    }
}

/// Gathers one thread's samples into cells.
#[derive(Default)]
struct Gatherer {
    cells: Vec<Cell>,
    /// The current cell's functions, each with its first sample and all its time.
    open: Vec<(u32, Cell)>,
}

impl Gatherer {
    fn add(&mut self, quantum: u64, function: u32, sample: Cell) {
        if self.open.first().is_some_and(|(_, it)| it.time / quantum != sample.time / quantum) {
            self.close();
        }
        match self.open.iter_mut().find(|(known, _)| *known == function) {
            Some((_, cell)) => cell.ns = cell.ns.saturating_add(sample.ns),
            None => self.open.push((function, sample)),
        }
    }

    fn close(&mut self) {
        let ns = self.open.iter().fold(0, |sum, (_, cell)| cell.ns.saturating_add(sum));
        let most = self.open.drain(..).map(|(_, cell)| cell).max_by_key(|cell| cell.ns);
        self.cells.extend(most.map(|cell| Cell { ns, ..cell }));
    }

    fn finish(mut self) -> Vec<Cell> {
        self.close();
        self.cells
    }
}

#[derive(Default, Serialize)]
pub struct SampleTiles {
    lanes: Vec<LaneTile>,
    /// Those that the lanes refer to.
    stacks: BTreeMap<NodeIndex, StackEntry>,
}

#[derive(Serialize)]
struct LaneTile {
    lane: usize,
    /// The start, the end, the time on a CPU and the stack. A mark has no length.
    runs: Vec<[u64; 4]>,
}

#[derive(Serialize)]
struct StackEntry {
    name: String,
    is_users: bool,
    /// The user's own innermost line.
    #[serde(flatten)]
    location: Location,
    callers: Vec<String>,
}

impl<'a> Timeline<'a> {
    fn label(&self, node: NodeIndex) -> &'a Line {
        &self.sites.samples.code.lines[self.lanes.labels[node as usize] as usize]
    }

    fn gather(
        &self,
        monitor: usize,
        window: &Range<u64>,
        quantum: u64,
        is_wanted: impl Fn(u32) -> bool,
    ) -> BTreeMap<u32, Vec<Cell>> {
        let mut threads: BTreeMap<u32, Gatherer> = BTreeMap::new();
        let start = self.trace.monitors[monitor].start;
        self.sites.samples.visit(self.trace, (monitor, CLOCK), window, |sample| {
            if is_wanted(sample.thread) {
                let (time, ns, node) =
                    (sample.time.saturating_sub(start), sample.weight, sample.node);
                let function = self.label(node).function;
                threads.entry(sample.thread).or_default().add(
                    quantum,
                    function,
                    Cell { time, ns, node },
                );
            }
        });
        threads.into_iter().map(|(thread, gatherer)| (thread, gatherer.finish())).collect()
    }

    /// The length of its cells, and the overview.
    fn overview(&self, monitor: usize) -> (u64, &'a BTreeMap<u32, Vec<Cell>>) {
        let cells = OVERVIEW_CELLS / self.sites.samples.threads().len().max(1);
        let source = &self.trace.monitors[monitor];
        let length = source.end.saturating_sub(source.start);
        let quantum = length / cells.clamp(THREAD_CELLS[0], THREAD_CELLS[1]) as u64 + 1;
        let build = || self.gather(monitor, &(0..u64::MAX), quantum, |_| true);
        (quantum, self.lanes.overviews[monitor].get_or_init(build))
    }

    fn is_long(&self, monitor: usize, window: &Range<u64>) -> bool {
        let source = &self.trace.monitors[monitor];
        let track = self.sites.samples.track(monitor, CLOCK);
        let Some(at) = source.tracks.iter().position(|it| Some(it.id) == track) else {
            return false;
        };
        let chunks = &source.tracks[at].chunks[source.chunks_in(at, window)];
        chunks.iter().map(|it| u64::from(it.contents.unpacked_bytes)).sum::<u64>()
            > MAX_DECODED_BYTES
    }

    pub(super) fn build_overviews(&self) {
        let long = (0..self.trace.monitors.len()).into_par_iter();
        long.filter(|&it| self.is_long(it, &(0..u64::MAX))).for_each(|it| _ = self.overview(it));
    }

    /// Joins neighbouring cells of one function.
    fn runs(&self, cells: &[Cell], origin: u64, quantum: u64) -> Vec<[u64; 4]> {
        let mut runs: Vec<[u64; 4]> = Vec::new();
        for &Cell { time, ns, node } in cells {
            let time = origin.saturating_add(time);
            if ns / MARK_CELLS > quantum {
                runs.push([time, time, ns, node.into()]);
                continue;
            }
            let length = ns.max(quantum);
            let start = time.saturating_sub(length / 2);
            let end = start.saturating_add(length);
            let is_same =
                |other: u64| self.label(other as NodeIndex).function == self.label(node).function;
            match runs.last_mut() {
                Some([first, last, sum, other])
                    if *first < *last && start <= last.saturating_add(length) =>
                {
                    let between = start.midpoint(*last).clamp(*first + 1, end.max(*first + 1));
                    if is_same(*other) {
                        (*last, *sum) = (end.max(*last), sum.saturating_add(ns));
                    } else {
                        *last = between;
                        runs.push([between, end.max(between), ns, node.into()]);
                    }
                }
                _ => runs.push([start, end, ns, node.into()]),
            }
        }
        runs
    }

    fn lanes_of(
        &self,
        monitor: usize,
        lanes: &[usize],
        window: &Range<u64>,
        quantum: u64,
    ) -> Vec<LaneTile> {
        let start = self.trace.monitors[monitor].start;
        let margin = quantum.saturating_mul(MARK_CELLS);
        let window = window.start.saturating_sub(margin)..window.end.saturating_add(margin);
        let tile = |lane, cells: &[Cell], quantum| LaneTile {
            lane,
            runs: self.runs(cells, start, quantum),
        };
        if !self.is_long(monitor, &window) {
            let threads =
                self.gather(monitor, &window, quantum, |it| lanes.contains(&(it as usize)));
            return threads
                .iter()
                .map(|(&lane, cells)| tile(lane as usize, cells, quantum))
                .collect();
        }
        let (finest, overview) = self.overview(monitor);
        let coarser = |&lane: &usize| {
            let (cells, mut gatherer) = (overview.get(&(lane as u32))?, Gatherer::default());
            let before =
                |time: u64| cells.partition_point(|it| start.saturating_add(it.time) < time);
            let first = before(window.start.saturating_sub(finest));
            for &cell in &cells[first..before(window.end.saturating_add(finest)).max(first)] {
                gatherer.add(quantum, self.label(cell.node).function, cell);
            }
            Some(tile(lane, &gatherer.finish(), quantum.max(finest)))
        };
        lanes.iter().filter_map(coarser).collect()
    }

    fn stack_entry(&self, node: NodeIndex) -> StackEntry {
        let (code, label) = (&self.sites.samples.code, self.label(node));
        let callers = code.stack(node).skip_while(|&line| !std::ptr::eq(line, label)).skip(1);
        let callers = callers.filter(|line| line.is_users).take(MAX_CALLERS);
        StackEntry {
            name: code.name(label).into(),
            is_users: label.is_users,
            location: code.lines[code.nodes[node as usize].users_line as usize].location.clone(),
            callers: callers.map(|line| code.name(line).into()).collect(),
        }
    }

    pub(super) fn sample_tiles(
        &self,
        lanes: &[usize],
        window: &Range<u64>,
        quantum: u64,
    ) -> SampleTiles {
        let mut monitors: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for &lane in lanes {
            monitors.entry(self.sites.samples.threads()[lane].monitor).or_default().push(lane);
        }
        let tiles =
            monitors.par_iter().flat_map_iter(|(&at, own)| self.lanes_of(at, own, window, quantum));
        let mut tiles = SampleTiles { lanes: tiles.collect(), ..SampleTiles::default() };
        for node in tiles.lanes.iter().flat_map(|lane| &lane.runs).map(|run| run[3] as NodeIndex) {
            tiles.stacks.entry(node).or_insert_with(|| self.stack_entry(node));
        }
        tiles
    }
}
