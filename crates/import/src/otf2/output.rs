//! One process's pack, in which things are defined as its events come to them.

use std::borrow::Cow;
use std::path::Path;

use hetscope_trace::definition::{
    ClockPoint, CommId, Communicator, Definition, Device, End, Ending, Function, Members, Module,
    ModuleId, Names, Place, ProcessInfo, Rank, RankRun, Series, SeriesId, Site, SiteId,
    SourceFrame,
};
use hetscope_trace::layout::PACK_EXTENSION;
use hetscope_trace::role::Role;
use hetscope_trace::write::PackWriter;
use rustc_hash::FxHashMap;

use super::catalogue::{Catalogue, Process};
use super::regions::Region;
use crate::error::Result;

/// The one module, which all places are in.
const PROGRAM: ModuleId = ModuleId(1);
/// A reader takes a rank's first communicator for its world.
const WORLD: CommId = CommId(1);

/// What is known of where a call was made.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Origin<'a> {
    pub caller: Option<&'a str>,
    pub source: Option<&'a (String, u32)>,
}

pub struct Output<'a> {
    pub catalogue: &'a Catalogue,
    pub process: &'a Process,
    pub pack: PackWriter,
    /// By a region's address, its role and its origin's addresses.
    sites: FxHashMap<(usize, Role, [usize; 2]), SiteId>,
    comms: FxHashMap<u32, CommId>,
    series: FxHashMap<String, SeriesId>,
    /// From its first event to its last.
    pub life: Option<(u64, u64)>,
}

impl<'a> Output<'a> {
    pub fn new(
        catalogue: &'a Catalogue,
        process: &'a Process,
        folder: &Path,
    ) -> Result<Output<'a>> {
        let pid = process.locations[0].number;
        let pack =
            PackWriter::create(&folder.join(format!("import-{pid}-{pid:016x}.{PACK_EXTENSION}")))?;
        let (sites, comms, series) = Default::default();
        let mut output = Output { catalogue, process, pack, sites, comms, series, life: None };
        output.pack.define(&Definition::Module(Module {
            id: PROGRAM,
            path: b"program".into(),
            build_id: Cow::default(),
        }))?;
        if let Some(rank) = process.rank {
            output.pack.define(&Definition::Rank(Rank { rank, size: catalogue.ranks, job: 0 }))?;
            output.define_comm(
                WORLD,
                u64::MAX,
                &[&[RankRun { first: 0, stride: 1, count: catalogue.ranks }]],
            )?;
        }
        for (number, name) in (0..).zip(&process.devices) {
            output.pack.define(&Definition::Device(Device {
                number,
                name: name.into(),
                bus: "".into(),
            }))?;
        }
        Ok(output)
    }

    pub fn site(&mut self, region: &Region, role: Role, origin: Origin) -> Result<SiteId> {
        let places = [
            origin.caller.map_or(0, |it| it.as_ptr() as usize),
            origin.source.map_or(0, |it| &raw const *it as usize),
        ];
        let key = (&raw const *region as usize, role, places);
        if let Some(&known) = self.sites.get(&key) {
            return Ok(known);
        }
        let is_function = origin == Origin::default();
        let callee =
            if is_function { SiteId(0) } else { self.site(region, role, Origin::default())? };
        let id = SiteId(self.sites.len() as u32 + 1);
        if is_function {
            let (name, api, arguments) =
                ((&*region.name).into(), region.module.into(), role.arguments().into());
            self.pack.define(&Definition::Function(Function { id, name, api, role, arguments }))?;
        } else {
            let (place, (file, line)) =
                (Place { module: PROGRAM, address: id.0.into() }, origin.source.cloned().unzip());
            let frame = SourceFrame { function: origin.caller.map(Into::into), file, line };
            self.pack.define(&Definition::Site(Site { id, callee, place }))?;
            self.pack.define(&Definition::Names(Names { place, frames: vec![frame].into() }))?;
        }
        self.sites.insert(key, id);
        Ok(id)
    }

    /// 0 for one that the archive does not define.
    pub fn comm(&mut self, global: u32) -> Result<u32> {
        if let Some(known) = self.comms.get(&global) {
            return Ok(known.0);
        }
        let Some((sides, rank)) = self.catalogue.comms.get(&global).zip(self.process.rank) else {
            return Ok(0);
        };
        let (id, key) = (CommId(WORLD.0 + 1 + self.comms.len() as u32), u64::from(global));
        let has_rank = |runs: &[RankRun]| {
            runs.iter().any(|run| (0..run.count).any(|index| run.nth(index) == rank as i32))
        };
        match &sides[..] {
            [] => self.define_comm(
                id,
                u64::from(rank + 1) << 32 | key,
                &[&RankRun::compress(&[rank as i32])],
            ),
            [first, second] if has_rank(second) => self.define_comm(id, key, &[second, first]),
            _ => self.define_comm(id, key, &Vec::from_iter(sides.iter().map(Vec::as_slice))),
        }?;
        self.comms.insert(global, id);
        Ok(id.0)
    }

    fn define_comm(&mut self, comm: CommId, key: u64, sides: &[&[RankRun]]) -> Result<()> {
        self.pack.define(&Definition::Communicator(Communicator { id: comm, key }))?;
        for (side, remote) in sides.iter().zip([false, true]) {
            side.chunks(1 << 16).try_for_each(|runs| {
                self.pack.define(&Definition::Members(Members { comm, remote, runs: runs.into() }))
            })?;
        }
        Ok(())
    }

    pub fn series(&mut self, name: &str, unit: &str) -> Result<SeriesId> {
        if let Some(&known) = self.series.get(name) {
            return Ok(known);
        }
        let id = SeriesId(self.series.len() as u32 + 1);
        self.pack.define(&Definition::Series(Series {
            id,
            name: name.into(),
            unit: unit.into(),
        }))?;
        Ok(*self.series.entry(name.into()).or_insert(id))
    }

    /// Gives the unfinished pack, unless the process has had no event.
    pub fn finish(mut self) -> Result<Option<PackWriter>> {
        let Some((first, last)) = self.life else { return Ok(None) };
        let (catalogue, pid) = (self.catalogue, self.process.locations[0].number);
        self.pack.define(&Definition::Process(ProcessInfo {
            pid,
            host: self.process.host.as_bytes().into(),
            executable: self.process.name.as_bytes().into(),
            // Each of EZTrace's ranks counts from a start of its own. Score-P has aligned its clocks.
            clock_domain: u64::from(if catalogue.is_eztrace { pid } else { 1 }) << 32,
            started: first,
            unix_offset_ns: catalogue.unix_ns as i64,
            ..ProcessInfo::default()
        }))?;
        self.pack.define(&Definition::Clock(ClockPoint { ticks: first, ns: first }))?;
        self.pack.define(&Definition::End(End {
            ending: Ending::Exited,
            ticks: last,
            ..End::default()
        }))?;
        Ok(Some(self.pack))
    }
}
