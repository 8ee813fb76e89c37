//! Writes a process call by call, and remembers each call as the viewer should give it back.

use std::ops::Range;
use std::path::Path;

use fastrand::Rng;
use hetscope_trace::definition::*;
use hetscope_trace::manifest::Manifest;
use hetscope_trace::role::Role;
use hetscope_trace::write::{PackWriter, TrackWriter};
use tempfile::TempDir;

/// Functions are called `f1` and so on, each from the line of `app.c` with its number.
pub const FUNCTIONS: u32 = 6;
/// Further functions, which are MPI's.
pub const SEND: u32 = 7;
pub const SEND_INIT: u32 = 8;
pub const START: u32 = 9;
pub const FREE: u32 = 10;

#[derive(Clone, Debug)]
pub struct Call {
    pub start: u64,
    pub end: u64,
    pub function: u32,
    pub depth: u64,
    pub busy_ns: u64,
    pub count: u64,
    pub outcome: &'static str,
}

impl Call {
    pub fn name(&self) -> String {
        format!("f{}", self.function)
    }

    /// How much of its length is within the window.
    pub fn within(&self, window: &Range<u64>) -> u64 {
        self.end.min(window.end).saturating_sub(self.start.max(window.start))
    }

    pub fn is_parent_of(&self, other: &Call) -> bool {
        other.depth == self.depth + 1 && other.start >= self.start && other.end <= self.end
    }
}

pub fn site(function: u32) -> SiteId {
    SiteId(100 + function)
}

/// Ticks are the trace's nanoseconds. Tracks are written one after another.
pub struct Script {
    pub pack: PackWriter,
    pub track: TrackWriter,
    pub now: u64,
    pid: u32,
    /// By track.
    calls: Vec<Vec<Call>>,
    open: Vec<usize>,
}

pub fn folder() -> TempDir {
    let folder = TempDir::new().unwrap();
    Manifest::new().write(folder.path()).unwrap();
    folder
}

impl Script {
    /// It begins on its main thread. With `size`, `number` is its rank among so many.
    pub fn new(folder: &Path, number: u32, size: Option<u32>) -> Script {
        let pid = 1000 * (number + 1);
        let mut pack =
            PackWriter::create(&folder.join(format!("s-{pid}-{pid:016x}.pack"))).unwrap();
        let mut define = |definition| pack.define(&definition).unwrap();
        let (module, path) = (ModuleId(1), || b"/app".into());
        define(Definition::Process(ProcessInfo { pid, executable: path(), ..Default::default() }));
        define(Definition::Clock(ClockPoint { ticks: 0, ns: 0 }));
        define(Definition::Module(Module { id: module, path: path(), build_id: b"".into() }));
        if let Some(size) = size {
            let (comm, runs) = (CommId(1), vec![RankRun { first: 0, stride: 1, count: size }]);
            define(Definition::Rank(Rank { rank: number, size, job: 0 }));
            define(Definition::Communicator(Communicator { id: comm, key: 1 }));
            define(Definition::Members(Members { comm, remote: false, runs: runs.into() }));
        }
        for line in 1..=FREE {
            let role = match line {
                SEND => Role::SEND,
                SEND_INIT => Role::SEND_INIT,
                START => Role::REQUESTS,
                FREE => Role::REQUEST_FREE,
                _ => Role::PLAIN,
            };
            let (api, arguments) =
                if role == Role::PLAIN { ("posixio", "bytes") } else { ("mpi", role.arguments()) };
            let (id, place) = (SiteId(line), Place { module, address: line.into() });
            let (name, api, arguments) = (format!("f{line}").into(), api.into(), arguments.into());
            define(Definition::Function(Function { id, name, api, role, arguments }));
            define(Definition::Site(Site { id: site(line), callee: id, place }));
            let frame = SourceFrame {
                function: Some(["even", "odd"][line as usize % 2].into()),
                file: Some("app.c".into()),
                line: Some(line),
            };
            define(Definition::Names(Names { place, frames: vec![frame].into() }));
        }
        let (id, kind) = (TrackId(1), TrackKind::Thread { tid: pid, handle: 1 });
        define(Definition::Track(Track { id, kind, name: b"".into() }));
        let track = TrackWriter::new(id, 0);
        Script { pack, track, now: 0, pid, calls: vec![Vec::new()], open: Vec::new() }
    }

    /// Goes on with another track, from the start of the run.
    pub fn switch(&mut self, kind: TrackKind) {
        self.flush();
        self.calls.push(Vec::new());
        let id = TrackId(self.calls.len() as u32);
        self.pack.define(&Definition::Track(Track { id, kind, name: b"".into() })).unwrap();
        (self.track, self.now, self.open) = (TrackWriter::new(id, 0), 0, Vec::new());
    }

    pub fn switch_thread(&mut self) {
        let tid = self.pid + self.calls.len() as u32;
        self.switch(TrackKind::Thread { tid, handle: tid.into() });
    }

    pub fn flush(&mut self) {
        self.track.flush(&mut self.pack).unwrap();
    }

    fn remember(&mut self, function: u32, ns: u64, outcome: &'static str) -> &mut Call {
        let (start, depth) = (self.now, self.open.len() as u64);
        self.now += ns;
        let call = Call { start, end: self.now, function, depth, busy_ns: ns, count: 1, outcome };
        self.calls.last_mut().unwrap().push_mut(call)
    }

    pub fn call(&mut self, function: u32, ns: u64, arguments: &[u64]) {
        self.track.call(site(function), self.now, self.now + ns, arguments);
        self.remember(function, ns, "returned");
    }

    pub fn polls(&mut self, function: u32, ns: u64, count: u64, busy_ns: u64) {
        self.track.polls(site(function), self.now, self.now + ns, count, busy_ns);
        let call = self.remember(function, ns, "polled");
        (call.count, call.busy_ns) = (count, busy_ns);
    }

    pub fn begin(&mut self, function: u32, arguments: &[u64]) {
        self.track.begin(site(function), self.now, arguments);
        self.remember(function, 0, "unfinished");
        self.open.push(self.calls.last().unwrap().len() - 1);
    }

    pub fn end(&mut self, arguments: &[u64]) {
        self.track.end(self.now, arguments);
        let call = &mut self.calls.last_mut().unwrap()[self.open.pop().unwrap()];
        (call.end, call.busy_ns, call.outcome) = (self.now, self.now - call.start, "returned");
    }

    /// Calls of all lengths that nest, touch and poll, in chunks of about `per_chunk` events.
    /// Each has its function's number as its argument.
    pub fn improvise(&mut self, dice: &mut Rng, events: u32, per_chunk: u32) {
        let outer = self.open.len();
        let length = |dice: &mut Rng| {
            let bits = if dice.u32(..200) == 0 { dice.u32(10..20) } else { dice.u32(1..10) };
            dice.u64(1..1 << bits)
        };
        for _ in 0..events {
            let (function, depth) = (dice.u32(1..=FUNCTIONS), self.open.len());
            self.now += if dice.u8(..4) == 0 { 0 } else { length(dice) };
            let ns = length(dice);
            // Outer calls last longer, so that some span many chunks.
            if depth > outer && dice.u32(..(1000 >> (3 * depth.min(3))).max(2)) == 0 {
                self.now += 1;
                let own = self.calls.last().unwrap()[self.open[depth - 1]].function;
                self.end(&[own.into()]);
            } else if depth < 4 && dice.u32(..if depth == 0 { 100 } else { 20 }) == 0 {
                self.begin(function, &[function.into()]);
            } else if dice.u8(..30) == 0 {
                self.polls(function, ns, dice.u64(2..50), dice.u64(1..=ns));
            } else {
                self.call(function, ns, &[function.into()]);
            }
            if dice.u32(..per_chunk) == 0 {
                self.flush();
            }
        }
        while let Some(&at) = self.open.get(outer..).and_then(<[_]>::last) {
            self.now += 1;
            let own = self.calls.last().unwrap()[at].function;
            self.end(&[own.into()]);
        }
    }

    /// The process exits at this time. Returns each track's calls, in the order of their starts.
    pub fn exit(mut self, end: u64) -> Vec<Vec<Call>> {
        self.flush();
        let exited = End { ending: Ending::Exited, ticks: end, ..End::default() };
        self.pack.define(&Definition::End(exited)).unwrap();
        self.pack.finish().unwrap();
        for call in self.calls.iter_mut().flatten() {
            if call.outcome == "unfinished" {
                (call.end, call.busy_ns) = (end, end - call.start);
            }
            assert!(call.end <= end);
        }
        self.calls
    }
}

/// A thread, another that ends within a call, and a device queue.
pub fn improvised(seed: u64, events: u32, per_chunk: u32) -> (TempDir, Vec<Vec<Call>>) {
    let (folder, dice) = (folder(), &mut Rng::with_seed(seed));
    let mut script = Script::new(folder.path(), 0, None);
    script.improvise(dice, events, per_chunk);
    let mut end = script.now;

    script.switch_thread();
    script.improvise(dice, events / 2, per_chunk);
    script.begin(1, &[1]);
    script.improvise(dice, events / 2, per_chunk);
    end = end.max(script.now);

    script.switch(TrackKind::Queue { device: 2, queue: 5 });
    for turn in 1..events / 4 {
        script.now += dice.u64(1..2000);
        let function = dice.u32(1..=FUNCTIONS);
        script.call(function, dice.u64(1..5000), &[function.into()]);
        if turn % per_chunk == 0 {
            script.flush();
        }
    }
    end = end.max(script.now);
    let calls = script.exit(end + 1000);
    (folder, calls)
}

/// A part of the run, of any size from all of it to a 65,536th.
pub fn some_window(dice: &mut Rng, whole: &Range<u64>) -> Range<u64> {
    let length = (whole.end >> dice.u32(..=16)).max(1);
    let start = dice.u64(..=whole.end - length);
    start..start + length
}
