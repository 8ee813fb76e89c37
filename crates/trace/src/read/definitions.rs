//! A process's definitions, arranged for look-up.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use crate::definition::{
    ClockPoint, CommId, Communicator, Count, Definition, Device, End, Function, Label, LabelId,
    Members, Meter, Module, ModuleId, Names, Part, Place, ProcessInfo, Rank, RankRun, Sampled,
    SampledId, Sampling, Series, SeriesId, Site, SiteId, SourceFrame, Stack, StackId, Track,
    TrackId,
};

/// Stacks deeper than this are shown without their outer callers.
const MAX_STACK: usize = 1024;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Definitions {
    pub info: Option<ProcessInfo<'static>>,
    pub clock: BTreeSet<ClockPoint>,
    pub tracks: BTreeMap<TrackId, Track<'static>>,
    pub modules: BTreeMap<ModuleId, Module<'static>>,
    pub functions: BTreeMap<SiteId, Function<'static>>,
    pub sites: BTreeMap<SiteId, Site>,
    pub names: BTreeMap<Place, Vec<SourceFrame>>,
    pub rank: Option<Rank>,
    pub communicators: FxHashMap<CommId, (u64, [Group; 2])>,
    pub series: BTreeMap<SeriesId, Series<'static>>,
    pub labels: BTreeMap<LabelId, Label<'static>>,
    pub end: End,
    pub notices: BTreeSet<String>,
    pub sampling: Option<Sampling>,
    pub sampled: BTreeMap<SampledId, Sampled<'static>>,
    pub stacks: BTreeMap<StackId, Stack>,
    pub counts: BTreeMap<(SampledId, TrackId), Count>,
    /// For each series that is a part of another, that one.
    pub wholes: BTreeMap<SeriesId, SeriesId>,
    pub devices: BTreeMap<u32, Device<'static>>,
    pub meters: BTreeMap<SeriesId, Meter<'static>>,
    pub shortest_ns: Option<u64>,
}

/// One side of a communicator.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Group {
    /// Each run, with the rank in the communicator of its first member.
    runs: Vec<(u32, RankRun)>,
    size: u32,
}

impl Group {
    pub fn size(&self) -> u32 {
        self.size
    }

    /// Each member's world rank, unless it has none.
    pub fn members(&self) -> impl Iterator<Item = Option<u32>> {
        (0..self.size).map(|member| self.world_rank(member.into()))
    }

    /// The world rank of a member, unless it has none.
    #[inline]
    pub fn world_rank(&self, member: i64) -> Option<u32> {
        let member = u32::try_from(member).ok().filter(|&member| member < self.size)?;
        let index = self.runs.partition_point(|&(first, _)| first <= member).checked_sub(1)?;
        let (first, run) = self.runs[index];
        u32::try_from(run.nth(member - first)).ok()
    }
}

impl Definitions {
    pub fn add(&mut self, definition: Definition<'static>) {
        match definition {
            Definition::Process(info) => self.info = Some(info),
            Definition::Clock(point) => drop(self.clock.insert(point)),
            Definition::Track(track) => drop(self.tracks.insert(track.id, track)),
            Definition::Module(module) => drop(self.modules.insert(module.id, module)),
            Definition::Function(function) => drop(self.functions.insert(function.id, function)),
            Definition::Site(site) => drop(self.sites.insert(site.id, site)),
            Definition::Names(names) => drop(self.names.insert(names.place, names.frames.into())),
            Definition::Rank(rank) => self.rank = Some(rank),
            Definition::Communicator(comm) => {
                self.communicators.insert(comm.id, (comm.key, Default::default()));
            }
            Definition::Members(members) => {
                if let Some((_, sides)) = self.communicators.get_mut(&members.comm) {
                    let group = &mut sides[usize::from(members.remote)];
                    for &run in members.runs.iter() {
                        group.runs.push((group.size, run));
                        group.size = group.size.saturating_add(run.count);
                    }
                }
            }
            Definition::Series(series) => drop(self.series.insert(series.id, series)),
            Definition::Label(label) => drop(self.labels.insert(label.id, label)),
            Definition::End(end) => self.end = end,
            Definition::Device(device) => drop(self.devices.insert(device.number, device)),
            Definition::Meter(meter) => drop(self.meters.insert(meter.series, meter)),
            Definition::Shortest(ns) => self.shortest_ns = Some(ns),
            Definition::Notice(text) => drop(self.notices.insert(text.into())),
            Definition::Sampling(sampling) => self.sampling = Some(sampling),
            Definition::Sampled(thread) => drop(self.sampled.insert(thread.id, thread)),
            Definition::Stack(stack) => drop(self.stacks.insert(stack.id, stack)),
            Definition::Count(count) => _ = self.counts.insert((count.thread, count.track), count),
            Definition::Part(part) => drop(self.wholes.insert(part.series, part.whole)),
        }
    }

    /// Definitions that add up to these again.
    pub fn all(&self) -> Vec<Definition<'_>> {
        let mut all: Vec<_> = self.info.iter().cloned().map(Definition::Process).collect();
        all.push(Definition::End(self.end));
        all.extend(self.rank.map(Definition::Rank));
        all.extend(self.shortest_ns.map(Definition::Shortest));
        all.extend(self.clock.iter().copied().map(Definition::Clock));
        all.extend(self.notices.iter().map(|text| Definition::Notice(text.into())));
        all.extend(self.functions.values().cloned().map(Definition::Function));
        all.extend(self.modules.values().cloned().map(Definition::Module));
        all.extend(self.sites.values().copied().map(Definition::Site));
        all.extend(self.tracks.values().cloned().map(Definition::Track));
        for (&comm, (key, sides)) in &self.communicators {
            all.push(Definition::Communicator(Communicator { id: comm, key: *key }));
            for (group, remote) in sides.iter().zip([false, true]) {
                all.extend(group.runs.chunks(1 << 16).map(|runs| {
                    let runs = runs.iter().map(|&(_, run)| run).collect();
                    Definition::Members(Members { comm, remote, runs })
                }));
            }
        }
        all.extend(self.series.values().cloned().map(Definition::Series));
        all.extend(self.labels.values().cloned().map(Definition::Label));
        all.extend(self.sampling.map(Definition::Sampling));
        all.extend(self.sampled.values().cloned().map(Definition::Sampled));
        all.extend(self.stacks.values().copied().map(Definition::Stack));
        all.extend(self.counts.values().copied().map(Definition::Count));
        all.extend(
            self.wholes.iter().map(|(&series, &whole)| Definition::Part(Part { series, whole })),
        );
        all.extend(self.devices.values().cloned().map(Definition::Device));
        all.extend(self.meters.values().cloned().map(Definition::Meter));
        all.extend(self.names.iter().map(|(&place, frames)| {
            Definition::Names(Names { place, frames: Cow::Borrowed(frames) })
        }));
        all
    }

    /// The function that a site calls, and the callers' places, innermost first.
    pub fn stack(&self, mut id: SiteId) -> (Option<&Function<'static>>, Vec<Place>) {
        let mut places = Vec::new();
        while let Some(site) = self.sites.get(&id).filter(|site| site.callee < id) {
            places.push(site.place);
            id = site.callee;
        }
        places.reverse();
        places.truncate(MAX_STACK);
        (self.functions.get(&id), places)
    }

    /// A communicator's key, and the group in which its calls' peers are counted.
    #[inline]
    pub fn peers(&self, comm: CommId) -> Option<(u64, &Group)> {
        let (key, [local, remote]) = self.communicators.get(&comm)?;
        Some((*key, if remote.size > 0 { remote } else { local }))
    }
}
