//! An archive's definitions, arranged for look-up. EZTrace's ids are far apart, and some repeat.

use std::collections::BTreeMap;

use hetscope_otf2::codes::{GLOBAL_MEMBERS, group, location, paradigm};
use hetscope_otf2::{Anchor, Archive, Definition, NONE, Reader};
use hetscope_trace::definition::RankRun;
use rustc_hash::FxHashMap;

use super::regions::Region;
use crate::error::{ImportError, Result};

const MAX_LOCATIONS: usize = 1 << 22;

pub struct Location {
    pub id: u64,
    pub name: String,
    pub kind: u8,
    /// Counts all of the archive's, from 1, and stands for a thread's id.
    pub number: u32,
    /// Counts a process's devices.
    pub device: u32,
}

#[derive(Default)]
pub struct Process {
    pub name: String,
    pub host: String,
    pub rank: Option<u32>,
    /// The main thread's comes first.
    pub locations: Vec<Location>,
    pub devices: Vec<String>,
}

pub struct Catalogue {
    pub archive: Archive,
    pub anchor: Anchor,
    pub is_eztrace: bool,
    pub ticks_per_second: u64,
    pub first_tick: u64,
    pub unix_ns: u64,
    pub processes: Vec<Process>,
    pub ranks: u32,
    pub regions: FxHashMap<u32, Region>,
    /// The world ranks of each side. With none, it is a process's communicator with itself.
    pub comms: FxHashMap<u32, Vec<Vec<RankRun>>>,
    /// Their names.
    pub attributes: FxHashMap<u32, String>,
    /// Files and lines.
    pub sources: FxHashMap<u32, (String, u32)>,
    /// The name and unit of each of a class's values.
    pub metrics: FxHashMap<u32, Vec<(String, String)>>,
}

impl Catalogue {
    pub fn read(archive: Archive, anchor: Anchor) -> Result<Catalogue> {
        let (mut texts, mut others) = (FxHashMap::default(), Vec::new());
        let read = Reader::open(&archive.definitions, anchor.definition_chunk_bytes).and_then(
            |mut reader| {
                while let Some(definition) = reader.read()? {
                    match definition {
                        Definition::Text { id, text } => drop(texts.insert(id, text)),
                        other => others.push(other),
                    }
                }
                Ok(())
            },
        );
        if let Err(cause) = read {
            let cause =
                format!("{}: {cause}; copy the whole folder again", archive.definitions.display());
            return Err(ImportError::Archive { path: archive.anchor, cause });
        }
        let is_eztrace = texts.values().any(|text| text == "EZTrace finalize");
        let (processes, regions, comms, attributes, sources, metrics) = Default::default();
        let mut catalogue = Catalogue {
            archive,
            anchor,
            is_eztrace,
            ticks_per_second: 1_000_000_000,
            first_tick: 0,
            unix_ns: 0,
            processes,
            ranks: 0,
            regions,
            comms,
            attributes,
            sources,
            metrics,
        };
        let text = |id: u32| texts.get(&id).cloned().unwrap_or_default();
        catalogue.add_names(&others, text);
        let ranks = catalogue.add_communicators(&others);
        catalogue.add_processes(&others, ranks, text)?;
        Ok(catalogue)
    }

    pub fn tool(&self) -> &str {
        match self.anchor.creator.split(' ').next() {
            _ if self.is_eztrace => "EZTrace",
            Some(name @ ("Score-P" | "hetscope")) => name,
            _ => "OTF2",
        }
    }

    fn add_names(&mut self, definitions: &[Definition], text: impl Fn(u32) -> String) {
        let mut members = FxHashMap::default();
        for definition in definitions {
            match *definition {
                Definition::Clock { ticks_per_second, offset, unix_ns, .. } => {
                    (self.ticks_per_second, self.first_tick) = (ticks_per_second.max(1), offset);
                    self.unix_ns =
                        Some(unix_ns).filter(|&ns| i64::try_from(ns).is_ok()).unwrap_or(0);
                }
                Definition::Region {
                    id,
                    name,
                    about,
                    file,
                    first_line,
                    symbol,
                    role,
                    paradigm,
                    ..
                } => {
                    let source = Some((text(file), first_line))
                        .filter(|(file, line)| !file.is_empty() && *line > 0);
                    self.regions.insert(
                        id,
                        Region::new(
                            [name, symbol, about].map(&text),
                            source,
                            role,
                            paradigm,
                            self.tool(),
                        ),
                    );
                }
                Definition::Attribute { id, name, .. } => {
                    drop(self.attributes.insert(id, text(name)))
                }
                Definition::Source { id, file, line } => {
                    drop(self.sources.insert(id, (text(file), line)))
                }
                Definition::Metric { id, name, unit, .. } => {
                    drop(members.insert(id, (text(name), text(unit))))
                }
                Definition::MetricClass { id, members: ref own, .. } => {
                    self.metrics.insert(
                        id,
                        own.0
                            .iter()
                            .map(|id| members.get(id).cloned().unwrap_or_default())
                            .collect(),
                    );
                }
                Definition::MetricInstance { id, class, .. } => {
                    self.metrics.insert(id, self.metrics.get(&class).cloned().unwrap_or_default());
                }
                _ => {}
            }
        }
    }

    /// Returns each rank's location.
    fn add_communicators<'a>(&mut self, definitions: &'a [Definition]) -> &'a [u64] {
        let is_mpi =
            |it: &&Definition| matches!(it, Definition::Group { paradigm: paradigm::MPI, .. });
        let (mut ranks, mut groups): (&[u64], _) = (&[], FxHashMap::default());
        for definition in definitions.iter().filter(is_mpi) {
            match *definition {
                Definition::Group { ref members, kind: group::ALL_RANKS, .. } => ranks = members,
                Definition::Group { id, kind: group::SELF, .. } => drop(groups.insert(id, None)),
                Definition::Group { id, ref members, kind: group::RANKS, flags, .. } => {
                    let runs = match flags != NONE && flags & GLOBAL_MEMBERS != 0 {
                        true => vec![RankRun { first: 0, stride: 1, count: ranks.len() as u32 }],
                        false => RankRun::compress(&Vec::from_iter(
                            members.iter().map(|&rank| rank as i32),
                        )),
                    };
                    groups.insert(id, Some(runs));
                }
                _ => {}
            }
        }
        for definition in definitions {
            let (id, sides) = match *definition {
                Definition::Comm { id, group, .. } => (id, vec![group]),
                Definition::InterComm { id, first, second, .. } => (id, vec![first, second]),
                _ => continue,
            };
            let sides: Option<Vec<_>> =
                sides.iter().map(|side| groups.get(side).cloned()).collect();
            self.comms.extend(sides.map(|sides| (id, sides.into_iter().flatten().collect())));
        }
        // EZTrace gives every program a world.
        if self.regions.values().any(Region::is_mpi) || !self.is_eztrace { ranks } else { &[] }
    }

    fn add_processes(
        &mut self,
        definitions: &[Definition],
        ranks: &[u64],
        text: impl Fn(u32) -> String,
    ) -> Result<()> {
        let (mut hosts, mut groups) = (FxHashMap::default(), FxHashMap::default());
        for definition in definitions {
            match *definition {
                Definition::Node { id, name, .. } => drop(hosts.insert(id, name)),
                Definition::LocationGroup { id, name, kind, node, creator } => {
                    _ = groups.insert(id, (name, kind, node, creator))
                }
                _ => {}
            }
        }
        self.ranks = ranks.len() as u32;
        let ranks = FxHashMap::from_iter(ranks.iter().copied().zip(0..));
        let (mut processes, mut devices, mut seen) =
            (BTreeMap::<u32, Process>::new(), FxHashMap::default(), FxHashMap::default());
        for definition in definitions {
            let Definition::Location { id, name, kind, group, .. } = *definition else { continue };
            if seen.insert(id, ()).is_some() {
                continue;
            }
            if seen.len() > MAX_LOCATIONS {
                return Err(ImportError::TooMany { what: "locations", limit: MAX_LOCATIONS });
            }
            let owner = match groups.get(&group) {
                Some(&(_, location::ACCELERATOR, _, creator)) if groups.contains_key(&creator) => {
                    creator
                }
                _ => group,
            };
            let about = |group| groups.get(&group).copied().unwrap_or((NONE, 0, NONE, NONE));
            let process = processes.entry(owner).or_insert_with(|| {
                let (name, _, node, _) = about(owner);
                Process {
                    name: text(name),
                    host: hosts.get(&node).map_or(String::new(), |&name| text(name)),
                    ..Process::default()
                }
            });
            let device = (kind == location::STREAM).then(|| {
                *devices.entry(group).or_insert_with(|| {
                    process.devices.push(text(about(group).0));
                    process.devices.len() as u32 - 1
                })
            });
            process.locations.push(Location {
                id,
                name: text(name),
                kind,
                number: seen.len() as u32,
                device: device.unwrap_or(0),
            });
            process.rank = process.rank.or(ranks.get(&id).copied());
        }
        self.processes = processes.into_values().collect();
        for process in &mut self.processes {
            process.locations.sort_by_key(|it| {
                (!ranks.contains_key(&it.id), it.name != "main thread", it.kind != location::THREAD)
            });
        }
        Ok(())
    }
}
