//! A model program with a GPU that writes its own trace. Sites are lines of `app.cu`.

use std::collections::BTreeMap;
use std::path::Path;

use hetscope_trace::definition::*;
use hetscope_trace::manifest::{Finish, Manifest};
use hetscope_trace::role::{Role, pack_block};
use hetscope_trace::write::{PackWriter, TrackWriter};

pub const US: u64 = 1000;
/// What a launch takes, and then its work's way to the device or the news of its end.
pub const LAUNCH_NS: u64 = 5 * US;
pub const LATENCY_NS: u64 = 2 * US;
pub const BUS: &str = "0000:65:00.0";

pub struct Program {
    pack: PackWriter,
    thread: TrackWriter,
    /// Each with the time at which it is free.
    queues: BTreeMap<u32, (TrackWriter, u64)>,
    sites: BTreeMap<(String, u32), SiteId>,
    launches: u64,
    pub now: u64,
}

impl Program {
    /// With `ranks`, it is one of so many, which share communicator 1.
    pub fn new(folder: &Path, rank: u32, ranks: Option<u32>) -> Program {
        let finish = Some(Finish { exit_code: Some(0), ..Finish::default() });
        Manifest { finish, ..Manifest::new() }.write(folder).unwrap();
        let pid = 100 + rank;
        let mut pack =
            PackWriter::create(&folder.join(format!("g-{pid}-{pid:016x}.pack"))).unwrap();
        let mut define = |definition| pack.define(&definition).unwrap();
        define(Definition::Process(ProcessInfo { pid, ..ProcessInfo::default() }));
        define(Definition::Clock(ClockPoint { ticks: 0, ns: 0 }));
        define(Definition::Module(Module {
            id: ModuleId(1),
            path: b"/app".into(),
            build_id: b"".into(),
        }));
        define(Definition::Device(Device { number: 0, name: "Model".into(), bus: BUS.into() }));
        let kind = TrackKind::Thread { tid: pid, handle: 1 };
        define(Definition::Track(Track { id: TrackId(1), kind, name: b"".into() }));
        if let Some(size) = ranks {
            let (comm, runs) = (CommId(1), vec![RankRun { first: 0, stride: 1, count: size }]);
            define(Definition::Rank(Rank { rank, size, job: 0 }));
            define(Definition::Communicator(Communicator { id: comm, key: 1 }));
            define(Definition::Members(Members { comm, remote: false, runs: runs.into() }));
        }
        let (thread, (queues, sites)) = (TrackWriter::new(TrackId(1), 0), Default::default());
        Program { pack, thread, queues, sites, launches: 0, now: 0 }
    }

    /// Line 0 is for the function itself.
    fn site(&mut self, name: &str, role: Role, line: u32) -> SiteId {
        if let Some(&known) = self.sites.get(&(name.into(), line)) {
            return known;
        }
        let callee = (line > 0).then(|| self.site(name, role, 0));
        let id = SiteId(self.sites.len() as u32 + 1);
        self.sites.insert((name.into(), line), id);
        let place = Place { module: ModuleId(1), address: line.into() };
        let frame = SourceFrame { function: None, file: Some("app.cu".into()), line: Some(line) };
        let (api, arguments) = ("cuda".into(), role.arguments().into());
        let definition = callee.map_or(
            Definition::Function(Function { id, name: name.into(), api, role, arguments }),
            |callee| Definition::Site(Site { id, callee, place }),
        );
        self.pack.define(&definition).unwrap();
        self.pack.define(&Definition::Names(Names { place, frames: vec![frame].into() })).unwrap();
        id
    }

    pub fn call(&mut self, name: &str, role: Role, line: u32, ns: u64, arguments: &[u64]) {
        let site = self.site(name, role, line);
        self.thread.call(site, self.now, self.now + ns, arguments);
        self.thread.flush_if_full(&mut self.pack).unwrap();
        self.now += ns;
    }

    /// Queues the work of the next launch, and returns its start. `end` gives its end from that.
    pub fn work(
        &mut self,
        queue: u32,
        (name, role): (&str, Role),
        rest: &[u64],
        end: impl Fn(u64) -> u64,
    ) -> u64 {
        let (site, id) = (self.site(name, role, 0), TrackId(2 + queue));
        let (track, free) = self.queues.entry(queue).or_insert_with(|| {
            let kind = TrackKind::Queue { device: 0, queue: queue.into() };
            self.pack.define(&Definition::Track(Track { id, kind, name: b"".into() })).unwrap();
            (TrackWriter::new(id, self.now), 0)
        });
        let start = (self.now + LAUNCH_NS + LATENCY_NS).max(*free);
        *free = end(start);
        track.call(site, start, *free, &[&[self.launches + 1], rest].concat());
        track.flush_if_full(&mut self.pack).unwrap();
        start
    }

    pub fn launch(&mut self, name: &str, line: u32, ns: u64) {
        self.launches += 1;
        self.call(name, Role::LAUNCH, line, ns, &[0, self.launches]);
    }

    pub fn kernel(&mut self, queue: u32, name: &str, line: u32, ns: u64) {
        let shape = [40, 2, 1, pack_block([16, 8, 1]), 32, 4096];
        self.work(queue, (name, Role::KERNEL), &shape, |start| start + ns);
        self.launch("cudaLaunchKernel", line, LAUNCH_NS);
    }

    /// It moves 10 bytes a nanosecond.
    pub fn copy(&mut self, queue: u32, name: &str, line: u32, ns: u64, blocks: bool) {
        let end = self.work(queue, (name, Role::TRANSFER), &[10 * ns], |start| start + ns) + ns;
        self.launch(
            "cudaMemcpy",
            line,
            if blocks { end + LATENCY_NS - self.now } else { LAUNCH_NS },
        );
    }

    /// Has a queue wait for all others.
    pub fn order(&mut self, queue: u32) {
        let last = self.queues.values().map(|&(_, free)| free).max().unwrap_or(0);
        self.queues.entry(queue).and_modify(|(_, free)| *free = last);
    }

    pub fn synchronize(&mut self, line: u32) {
        let last = self.queues.values().map(|&(_, free)| free).max().unwrap_or(0);
        let ns = last.saturating_sub(self.now) + LATENCY_NS;
        self.call("cudaDeviceSynchronize", Role::DEVICE_WAIT, line, ns, &[0]);
    }

    /// Returns how long it ran.
    pub fn exit(mut self) -> u64 {
        self.synchronize(99);
        let tracks = self.queues.values_mut().map(|(track, _)| track).chain([&mut self.thread]);
        tracks.for_each(|track| track.flush(&mut self.pack).unwrap());
        let end = End { ending: Ending::Exited, ticks: self.now, ..End::default() };
        self.pack.define(&Definition::End(end)).unwrap();
        self.pack.finish().unwrap();
        self.now
    }
}
