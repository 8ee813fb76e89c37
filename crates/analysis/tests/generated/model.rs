//! A model MPI job that writes its own trace, so that every wait and every fix has an exact answer.
//!
//! The caller plays all ranks, and makes each send before its receive. Sites are lines of `app.c`.

use std::collections::{HashMap, VecDeque};
use std::path::Path;

use hetscope_trace::definition::*;
use hetscope_trace::event::Note;
use hetscope_trace::manifest::{Finish, Manifest};
use hetscope_trace::role::Role;
use hetscope_trace::write::{PackWriter, TrackWriter};

pub const MS: u64 = 1_000_000;
/// What a call takes when it need not wait, and what a message takes on its way.
pub const CALL_NS: u64 = 1_000;
pub const LATENCY_NS: u64 = 2_000;
pub const WORLD: u64 = 1;
/// Sites with a line have ids above those of the functions.
const FUNCTION_IDS: u32 = 100;

/// A host's clock, against the true time.
#[derive(Clone, Copy, Default)]
pub struct Host {
    pub number: u64,
    pub offset_ns: i64,
    pub drift_ppm: f64,
}

impl Host {
    fn ticks(self, time: u64) -> u64 {
        const EPOCH: i64 = 1 << 44;
        (EPOCH + self.offset_ns + time as i64 + (time as f64 * self.drift_ppm / 1e6) as i64) as u64
    }
}

struct Member {
    pack: PackWriter,
    track: TrackWriter,
    host: Host,
    now: u64,
    functions: Vec<&'static str>,
    sites: Vec<(&'static str, u32)>,
    /// The handle, peer and tag of each posted receive, and the handles of sends.
    posted: Vec<(u64, usize, u64)>,
    sending: Vec<u64>,
    is_stuck: bool,
}

pub struct Job {
    members: Vec<Member>,
    /// When each message was sent, by sender, receiver and tag.
    in_flight: HashMap<(usize, usize, u64), VecDeque<u64>>,
    comms: Vec<Vec<usize>>,
}

impl Job {
    pub fn new(folder: &Path, size: usize) -> Job {
        Job::on_hosts(folder, &vec![Host::default(); size])
    }

    pub fn on_hosts(folder: &Path, hosts: &[Host]) -> Job {
        let finish =
            Some(Finish { exit_code: Some(0), signal: None, processes: hosts.len(), monitors: 0 });
        Manifest { modules: vec!["mpi".into()], finish, ..Manifest::new() }.write(folder).unwrap();
        let member = |(rank, &host): (u32, &Host)| {
            let path =
                folder.join(format!("model-{}-{}-{rank:016x}.pack", host.number, 100 + rank));
            let (mut pack, started) = (PackWriter::create(&path).unwrap(), host.ticks(0));
            let info = ProcessInfo {
                pid: 100 + rank,
                host: format!("node{}", host.number).into_bytes().into(),
                executable: b"/app".into(),
                clock_domain: host.number,
                started,
                ..ProcessInfo::default()
            };
            let thread = TrackKind::Thread { tid: 100 + rank, handle: 1 };
            let definitions = [
                Definition::Process(info),
                Definition::Clock(ClockPoint { ticks: started, ns: started }),
                Definition::Track(Track { id: TrackId(1), kind: thread, name: b"app".into() }),
                Definition::Module(Module {
                    id: ModuleId(1),
                    path: b"/app".into(),
                    build_id: b"".into(),
                }),
                Definition::Rank(Rank { rank, size: hosts.len() as u32, job: 0 }),
            ];
            definitions.iter().for_each(|definition| pack.define(definition).unwrap());
            let (functions, sites, posted, sending) = Default::default();
            let track = TrackWriter::new(TrackId(1), started);
            Member { pack, track, host, now: 0, functions, sites, posted, sending, is_stuck: false }
        };
        let members = (0..).zip(hosts).map(member).collect();
        let mut job = Job { members, in_flight: HashMap::new(), comms: Vec::new() };
        job.communicator(&Vec::from_iter(0..hosts.len()));
        job.meet("MPI_Init", Role::MPI_INIT, WORLD, 1);
        job
    }

    pub fn communicator(&mut self, ranks: &[usize]) -> u64 {
        self.comms.push(ranks.into());
        let (id, key) = (CommId(self.comms.len() as u32), self.comms.len() as u64);
        let runs = RankRun::compress(&Vec::from_iter(ranks.iter().map(|&rank| rank as i32)));
        for &rank in ranks {
            let pack = &mut self.members[rank].pack;
            pack.define(&Definition::Communicator(Communicator { id, key })).unwrap();
            pack.define(&Definition::Members(Members {
                comm: id,
                remote: false,
                runs: runs[..].into(),
            }))
            .unwrap();
        }
        key
    }

    pub fn work(&mut self, rank: usize, ns: u64) {
        self.members[rank].now += ns;
    }

    pub fn send(&mut self, from: usize, to: usize, tag: u64, line: u32) {
        self.in_flight.entry((from, to, tag)).or_default().push_back(self.members[from].now);
        self.members[from].call("MPI_Send", Role::SEND, line, 0, &[WORLD, to as u64, tag, 8]);
    }

    fn arrival(&mut self, from: usize, to: usize, tag: u64) -> u64 {
        self.in_flight.get_mut(&(from, to, tag)).unwrap().pop_front().unwrap() + LATENCY_NS
    }

    pub fn receive(&mut self, to: usize, from: usize, tag: u64, line: u32) {
        let ready = self.arrival(from, to, tag);
        self.members[to].call(
            "MPI_Recv",
            Role::RECEIVE,
            line,
            ready,
            &[WORLD, from as u64, tag, 8],
        );
    }

    pub fn start_send(&mut self, from: usize, to: usize, tag: u64, line: u32) {
        self.in_flight.entry((from, to, tag)).or_default().push_back(self.members[from].now);
        let member = &mut self.members[from];
        // As real libraries do for sends that are complete at once, all get the same handle.
        member.sending.push(7);
        member.call("MPI_Isend", Role::SEND, line, 0, &[WORLD, to as u64, tag, 8, 7]);
    }

    /// With `is_wildcard`, the trace has the sender and tag only at the completion.
    pub fn post(&mut self, to: usize, from: usize, tag: u64, is_wildcard: bool, line: u32) {
        let member = &mut self.members[to];
        let handle = 0x1000 + member.posted.len() as u64;
        member.posted.push((handle, from, tag));
        let [peer, tag] = if is_wildcard { [u64::MAX; 2] } else { [from as u64, tag] };
        member.call("MPI_Irecv", Role::POST, line, 0, &[WORLD, peer, tag, 0, handle]);
    }

    fn complete(
        &mut self,
        rank: usize,
        name: &'static str,
        line: u32,
        ready: u64,
        done: &[(u64, usize, u64)],
    ) {
        let member = &mut self.members[rank];
        member.call(name, Role::REQUESTS, line, ready, &[done[0].0, done.len() as u64]);
        for &(request, peer, tag) in done {
            member.track.note(Note::Completed {
                request,
                peer: peer as i64,
                tag: tag as i64,
                bytes: 8,
            });
        }
    }

    pub fn wait_all(&mut self, rank: usize, line: u32) {
        let mut done = std::mem::take(&mut self.members[rank].posted);
        let ready = done.iter().map(|&(_, from, tag)| self.arrival(from, rank, tag)).max();
        done.extend(self.members[rank].sending.drain(..).map(|handle| (handle, 0, 0)));
        self.complete(rank, "MPI_Waitall", line, ready.unwrap_or(0), &done);
    }

    /// Waits for each posted receive, the last first, on lines from `line` on.
    pub fn wait_in_reverse(&mut self, rank: usize, line: u32) {
        let posted = std::mem::take(&mut self.members[rank].posted);
        let arrivals: Vec<_> =
            posted.iter().map(|&(_, from, tag)| self.arrival(from, rank, tag)).collect();
        for ((receive, ready), line) in posted.into_iter().zip(arrivals).rev().zip(line..) {
            self.complete(rank, "MPI_Wait", line, ready, &[receive]);
        }
    }

    /// A collective whose root, if it has one, is the communicator's first member.
    pub fn meet(&mut self, name: &'static str, role: Role, comm: u64, line: u32) {
        let ranks = self.comms[comm as usize - 1].clone();
        let starts: Vec<_> = ranks.iter().map(|&rank| self.members[rank].now).collect();
        let last = *starts.iter().max().unwrap();
        for (position, &rank) in ranks.iter().enumerate() {
            let ready = match role {
                Role::ONE_TO_ALL => starts[0],
                Role::ALL_TO_ONE if position > 0 => 0,
                Role::PREFIX => *starts[..=position].iter().max().unwrap(),
                _ => last,
            };
            let is_on_world = [Role::MPI_INIT, Role::MPI_FINALIZE].contains(&role);
            let arguments = if is_on_world { &[][..] } else { &[comm] };
            self.members[rank].call(name, role, line, ready + LATENCY_NS, arguments);
        }
    }

    pub fn allreduce(&mut self, comm: u64, line: u32) {
        self.meet("MPI_Allreduce", Role::ALL_TO_ALL, comm, line);
    }

    /// Starts a call that never ends.
    pub fn hang(
        &mut self,
        rank: usize,
        name: &'static str,
        role: Role,
        line: u32,
        arguments: &[u64],
    ) {
        let member = &mut self.members[rank];
        let site = member.site(name, role, line);
        member.track.begin(site, member.host.ticks(member.now), arguments);
        member.is_stuck = true;
    }

    /// Returns how long the run took.
    pub fn finish(mut self) -> u64 {
        self.meet("MPI_Finalize", Role::MPI_FINALIZE, WORLD, 999);
        self.exit()
    }

    pub fn exit(self) -> u64 {
        let end = |member: &Member| End {
            ending: Ending::Exited,
            ticks: member.host.ticks(member.now),
            ..End::default()
        };
        self.close(end)
    }

    pub fn kill(self, after_ns: u64) {
        let last = self.members.iter().map(|member| member.now).max().unwrap();
        self.close(|member| End {
            seen_unix_ns: member.host.ticks(last + after_ns),
            ..End::default()
        });
    }

    fn close(self, end: impl Fn(&Member) -> End) -> u64 {
        let last = self.members.iter().map(|member| member.now).max().unwrap();
        for mut member in self.members {
            member.pack.define(&Definition::End(end(&member))).unwrap();
            member.track.flush(&mut member.pack).unwrap();
            member.pack.finish().unwrap();
        }
        last
    }
}

impl Member {
    fn site(&mut self, name: &'static str, role: Role, line: u32) -> SiteId {
        if let Some(index) = self.sites.iter().position(|&site| site == (name, line)) {
            return SiteId(FUNCTION_IDS + index as u32);
        }
        if !self.functions.contains(&name) {
            self.functions.push(name);
        }
        let callee =
            SiteId(1 + self.functions.iter().position(|&known| known == name).unwrap() as u32);
        let id = SiteId(FUNCTION_IDS + self.sites.len() as u32);
        let place = Place { module: ModuleId(1), address: line.into() };
        let frame = SourceFrame {
            function: Some("main".into()),
            file: Some("app.c".into()),
            line: Some(line),
        };
        let definitions = [
            Definition::Function(Function {
                id: callee,
                name: name.into(),
                api: "mpi".into(),
                role,
                arguments: role.arguments().into(),
            }),
            Definition::Site(Site { id, callee, place }),
            Definition::Names(Names { place, frames: vec![frame].into() }),
        ];
        definitions.iter().for_each(|definition| self.pack.define(definition).unwrap());
        self.sites.push((name, line));
        id
    }

    fn call(&mut self, name: &'static str, role: Role, line: u32, ready: u64, arguments: &[u64]) {
        assert!(!self.is_stuck);
        self.track.flush_if_full(&mut self.pack).unwrap();
        let (site, start) = (self.site(name, role, line), self.now);
        self.now = start.max(ready) + CALL_NS;
        self.track.call(site, self.host.ticks(start), self.host.ticks(self.now), arguments);
    }
}
