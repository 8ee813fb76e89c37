//! Numbers all that an archive's events refer to. Readers want each kind's ids in order, from 0.

use std::collections::BTreeMap;

use hetscope_analysis::layout::{CommIndex, Layout};
use hetscope_analysis::sites::{Site, Sites};
use hetscope_otf2::codes::{group, location, paradigm, region, value};
use hetscope_otf2::{Definition, Few, NONE};
use hetscope_trace::definition::{CommId, TrackKind};
use hetscope_trace::layout::Api;
use hetscope_trace::read::{Group, Trace};
use hetscope_trace::role::{REAL_SUFFIX, Role};
use rustc_hash::FxHashMap;

use crate::ExportError;

/// As many as a group of the largest chunk holds.
const MAX_RANKS: u64 = 1 << 20;
const MAX_TEXT_BYTES: usize = 64 << 10;
/// The attributes that every archive has.
pub const SOURCE: u32 = 0;
pub const POLLS: u32 = 1;
pub const POLLS_NS: u32 = 2;

pub struct Catalogue<'a> {
    pub sites: &'a Sites,
    trace: &'a Trace,
    layout: Layout<'a>,
    texts: FxHashMap<String, u32>,
    /// All but the strings, each after those that it refers to.
    others: Vec<Definition>,
    /// By site: its region, and its line in the source.
    pub regions: Vec<(u32, Option<u32>)>,
    /// By the name of an argument: its attribute, and that one's type.
    pub attributes: FxHashMap<&'a str, (u32, u8)>,
    pub metrics: FxHashMap<&'a str, u32>,
    /// By source.
    pub first_locations: Vec<usize>,
    locations: usize,
    location_groups: u32,
    groups: FxHashMap<Vec<u64>, u32>,
    comms: FxHashMap<CommIndex, u32>,
}

impl<'a> Catalogue<'a> {
    pub fn new(trace: &'a Trace, sites: &'a Sites) -> Result<Catalogue<'a>, ExportError> {
        let layout = Layout::new(&trace.processes);
        let ranks = layout.jobs.iter().map(|job| u64::from(job.size)).sum();
        if ranks > MAX_RANKS {
            return Err(ExportError::TooManyRanks { ranks, limit: MAX_RANKS });
        }
        let (texts, others, regions, attributes, metrics, first_locations, groups, comms) =
            Default::default();
        let mut catalogue = Catalogue {
            sites,
            trace,
            layout,
            texts,
            others,
            regions,
            attributes,
            metrics,
            first_locations,
            locations: 0,
            location_groups: 0,
            groups,
            comms,
        };
        catalogue.add_locations();
        catalogue.add_communicators();
        catalogue.add_regions();
        catalogue.add_attributes();
        catalogue.add_metrics();
        Ok(catalogue)
    }

    fn text(&mut self, text: &str) -> u32 {
        let (text, next) =
            (&text[..text.floor_char_boundary(MAX_TEXT_BYTES)], self.texts.len() as u32);
        *self.texts.entry(text.into()).or_insert(next)
    }

    fn add_location_group(&mut self, name: &str, kind: u8, node: u32, creator: u32) -> u32 {
        let (id, name) = (self.location_groups, self.text(name));
        self.others.push(Definition::LocationGroup { id, name, kind, node, creator });
        self.location_groups += 1;
        id
    }

    fn add_location(&mut self, name: &str, kind: u8, group: u32) -> u64 {
        let (id, name) = (self.locations as u64, self.text(name));
        self.others.push(Definition::Location { id, name, kind, events: 0, group });
        self.locations += 1;
        id
    }

    fn add_locations(&mut self) {
        let (trace, machine, class) = (self.trace, self.text("machine"), self.text("node"));
        self.others.push(Definition::Node { id: 0, name: machine, class: machine, parent: NONE });
        let mut hosts = BTreeMap::new();
        for (index, process) in trace.sources().enumerate() {
            self.first_locations.push(self.locations);
            if crate::tracks(process).next().is_none() {
                continue;
            }
            let next = hosts.len() as u32 + 1;
            let node = *hosts.entry(process.host()).or_insert(next);
            if node == next {
                let name = self.text(&String::from_utf8_lossy(process.host()));
                self.others.push(Definition::Node { id: node, name, class, parent: 0 });
            }
            let is_monitor = index >= trace.processes.len();
            let name = crate::process_name(process, is_monitor);
            let (own, mut devices) =
                (self.add_location_group(&name, location::PROCESS, node, NONE), BTreeMap::new());
            for track in crate::tracks(process) {
                let (kind, group) = match process.kind(track) {
                    Some(TrackKind::Queue { device, .. }) => {
                        let add = || {
                            self.add_location_group(
                                &format!("{name}, device {device}"),
                                location::ACCELERATOR,
                                node,
                                own,
                            )
                        };
                        (location::STREAM, *devices.entry(device).or_insert_with(add))
                    }
                    _ => (if is_monitor { location::METRIC } else { location::THREAD }, own),
                };
                self.add_location(&crate::track_name(process, track), kind, group);
            }
        }
    }

    /// The ranks of several jobs are numbered through.
    fn add_communicators(&mut self) {
        let (mut ranks, mut first_ranks) = (Vec::new(), Vec::new());
        for job in 0..self.layout.jobs.len() {
            first_ranks.push(ranks.len() as u64);
            for rank in 0..self.layout.jobs[job].size {
                let main = self.layout.jobs[job].ranks.get(&rank).and_then(|&process| {
                    let own = self.layout.process(process);
                    let place =
                        crate::tracks(own).position(|track| Some(track) == own.main_track())?;
                    Some((self.first_locations[process as usize] + place) as u64)
                });
                ranks.push(main.unwrap_or_else(|| {
                    let group = self.add_location_group(
                        &format!("rank {rank}"),
                        location::PROCESS,
                        0,
                        NONE,
                    );
                    self.add_location("not recorded", location::THREAD, group)
                }));
            }
        }
        if ranks.is_empty() {
            return;
        }
        let (name, kind, old_kind) = (self.text(""), group::ALL_RANKS, group::OLD_ALL_RANKS);
        self.others.push(Definition::Group {
            id: 0,
            name,
            old_kind,
            members: ranks,
            kind,
            paradigm: paradigm::MPI,
            flags: 0,
        });
        for (index, process) in (0..).zip(&self.trace.processes) {
            let Some(job) = self.layout.job_of(index) else { continue };
            for (id, (key, [local, remote])) in
                BTreeMap::from_iter(&process.definitions.communicators)
            {
                let Some(comm) =
                    self.layout.comm(job, *key).filter(|comm| !self.comms.contains_key(comm))
                else {
                    continue;
                };
                let mut add =
                    |side| self.add_group(side, first_ranks[job], self.layout.jobs[job].size);
                // One with members in another job has no place among the ranks.
                let (Some(first), Some(second)) =
                    (add(local), if remote.size() == 0 { Some(NONE) } else { add(remote) })
                else {
                    continue;
                };
                let number = self.comms.len() as u32;
                let name = self.text(&if *id == CommId(1) {
                    "MPI_COMM_WORLD".into()
                } else {
                    format!("communicator {number}")
                });
                self.comms.insert(comm, number);
                self.others.push(match second {
                    NONE => {
                        Definition::Comm { id: number, name, group: first, parent: NONE, flags: 0 }
                    }
                    _ => Definition::InterComm {
                        id: number,
                        name,
                        first,
                        second,
                        common: NONE,
                        flags: 0,
                    },
                });
            }
        }
    }

    fn add_group(&mut self, side: &Group, first_rank: u64, size: u32) -> Option<u32> {
        let rank =
            |member: Option<u32>| Some(first_rank + u64::from(member.filter(|&rank| rank < size)?));
        let members: Vec<_> =
            (side.size() <= size).then(|| side.members().map(rank).collect::<Option<_>>())??;
        let (next, name) = (self.groups.len() as u32 + 1, self.text(""));
        let id = *self.groups.entry(members.clone()).or_insert(next);
        if id == next {
            let (kind, old_kind) = (group::RANKS, group::OLD_RANKS);
            self.others.push(Definition::Group {
                id,
                name,
                old_kind,
                members,
                kind,
                paradigm: paradigm::MPI,
                flags: 0,
            });
        }
        Some(id)
    }

    fn add_regions(&mut self) {
        let (mut regions, mut lines) = (FxHashMap::default(), FxHashMap::default());
        for site in self.sites.all() {
            let next = regions.len() as u32;
            let id = *regions.entry((&site.name, &site.module)).or_insert(next);
            if id == next {
                let [name, symbol, about] =
                    [&site.short_name(), &site.name, &site.module].map(|text| self.text(text));
                let (role, paradigm) = (role_of(site), paradigm_of(site));
                let old_role = region::FUNCTION;
                self.others.push(Definition::Region {
                    id,
                    name,
                    about,
                    old_role,
                    file: NONE,
                    first_line: 0,
                    last_line: 0,
                    symbol,
                    role,
                    paradigm,
                    flags: 0,
                });
            }
            let source = site.location.file.as_ref().zip(site.location.line).map(|(file, line)| {
                let next = lines.len() as u32;
                let id = *lines.entry((file, line)).or_insert(next);
                if id == next {
                    let file = self.text(file);
                    self.others.push(Definition::Source { id, file, line });
                }
                id
            });
            self.regions.push((id, source));
        }
    }

    fn add_attributes(&mut self) {
        let fixed = [
            ("SOURCE_CODE_LOCATION", value::SOURCE),
            ("polls", value::U64),
            ("polls_ns", value::U64),
        ];
        let functions =
            self.trace.processes.iter().flat_map(|process| process.definitions.functions.values());
        let names = functions
            .filter(|it| it.api != Api::Mpi.name())
            .flat_map(|it| it.arguments.split_terminator(','));
        let typed = names.map(|name| {
            (name, if name.ends_with(REAL_SUFFIX) { value::DOUBLE } else { value::I64 })
        });
        for (key, kind) in fixed.into_iter().chain(typed) {
            let next = self.attributes.len() as u32;
            if self.attributes.entry(key).or_insert((next, kind)).0 == next {
                let (name, about) = (self.text(key.trim_end_matches(REAL_SUFFIX)), self.text(""));
                self.others.push(Definition::Attribute { id: next, name, kind, about });
            }
        }
    }

    fn add_metrics(&mut self) {
        /// The user's own, each value of which holds until the next, and comes at any time.
        const SOURCE_MODE_OCCURRENCE: [u8; 3] = [3, 49, 2];
        const DECIMAL: u8 = 1;
        const ON_CPU: u8 = 2;

        let [source, mode, occurrence] = SOURCE_MODE_OCCURRENCE;
        for series in self.trace.sources().flat_map(|source| source.definitions.series.values()) {
            let id = self.metrics.len() as u32;
            if *self.metrics.entry(&series.name).or_insert(id) == id {
                let [name, about, unit] =
                    [&*series.name, "", &series.unit].map(|text| self.text(text));
                self.others.push(Definition::Metric {
                    id,
                    name,
                    about,
                    source,
                    mode,
                    kind: value::DOUBLE,
                    base: DECIMAL,
                    exponent: 0,
                    unit,
                });
                self.others.push(Definition::MetricClass {
                    id,
                    members: Few(vec![id]),
                    occurrence,
                    recorder: ON_CPU,
                });
            }
        }
    }

    /// The archive's number for a process's communicator, and how many peers that has.
    pub fn comm(&self, process: usize, id: CommId) -> Option<(u32, u32)> {
        let (key, peers) = self.trace.processes.get(process)?.definitions.peers(id)?;
        let comm = self.layout.comm(self.layout.job_of(process as u32)?, key)?;
        Some((*self.comms.get(&comm)?, peers.size()))
    }

    pub fn location_count(&self) -> usize {
        self.locations
    }

    /// In bytes, with room to spare.
    pub fn largest_record(&self) -> usize {
        2 * MAX_TEXT_BYTES + 9 * self.locations
    }

    /// Given each location's number of events, and the time of the last.
    pub fn definitions(&self, counts: &[u64], end: u64) -> impl Iterator<Item = Definition> {
        let unix_ns =
            Some(self.trace.manifest.started_unix_ns).filter(|&ns| ns > 0).unwrap_or(u64::MAX);
        let clock =
            Definition::Clock { ticks_per_second: 1_000_000_000, offset: 0, length: end, unix_ns };
        let texts = BTreeMap::from_iter(self.texts.iter().map(|(text, &id)| (id, text)));
        let others = self.others.iter().map(|definition| match *definition {
            Definition::Location { id, name, kind, group, .. } => {
                Definition::Location { id, name, kind, events: counts[id as usize], group }
            }
            _ => definition.clone(),
        });
        [clock]
            .into_iter()
            .chain(texts.into_iter().map(|(id, text)| Definition::Text { id, text: text.clone() }))
            .chain(others)
    }
}

pub fn paradigm_of(site: &Site) -> u8 {
    match Api::ALL.into_iter().find(|api| api.name() == site.module) {
        Some(Api::Mpi) => paradigm::MPI,
        Some(Api::Pthread) => paradigm::PTHREAD,
        Some(Api::OpenMp) => paradigm::OPENMP,
        Some(Api::Cuda) => paradigm::CUDA,
        Some(Api::OpenCl) => paradigm::OPENCL,
        Some(Api::Compiler | Api::Function) => paradigm::COMPILER,
        Some(Api::User | Api::Python) | None => paradigm::USER,
        _ => paradigm::NONE,
    }
}

fn role_of(site: &Site) -> u8 {
    match site.role {
        Role::ALL_TO_ALL if site.name == "MPI_Barrier" => region::BARRIER,
        Role::ALL_TO_ALL => region::ALL_TO_ALL,
        Role::ONE_TO_ALL => region::ONE_TO_ALL,
        Role::ALL_TO_ONE => region::ALL_TO_ONE,
        Role::PREFIX => region::OTHER_COLLECTIVE,
        Role::SEND | Role::SEND_SYNCHRONOUS | Role::RECEIVE | Role::POST | Role::SEND_RECEIVE => {
            region::POINT_TO_POINT
        }
        Role::REMOTE => region::RMA,
        Role::TEAM_BARRIER if site.name.contains("implicit") => region::IMPLICIT_BARRIER,
        Role::BARRIER | Role::TEAM_BARRIER => region::BARRIER,
        Role::SHARE => region::PARALLEL,
        Role::TASK => region::TASK,
        Role::THREAD_CREATE => region::THREAD_CREATE,
        Role::THREAD_JOIN => region::THREAD_WAIT,
        Role::OPEN | Role::CLOSE | Role::READ | Role::WRITE | Role::FILE => region::FILE_IO,
        Role::ALLOCATE => region::ALLOCATE,
        Role::REALLOCATE => region::REALLOCATE,
        Role::FREE => region::DEALLOCATE,
        Role::TRANSFER => region::DATA_TRANSFER,
        Role::RANGE | Role::MARK => region::CODE,
        Role::FUNCTION | Role::KERNEL | Role::DEVICE_COMMUNICATION => region::FUNCTION,
        _ => region::WRAPPER,
    }
}
