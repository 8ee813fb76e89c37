//! rocprofv3's CSV files. A process has one for each kind of record, and few of them name it.

use std::collections::BTreeMap;

use std::path::{Path, PathBuf};

use hetscope_sheet::{number, whole};
use hetscope_trace::role::transfer;

use super::rows::{Field, Table};
use super::sheet::{self, Kind};
use super::{TOOL, region, shape};
use crate::Progress;
use crate::error::{ImportError, Result};
use crate::model::names::Class;
use crate::model::{LaneId, LaneKind, Model, Roster, Span, label, roles};
use crate::stream;

/// What rocprofv3 puts after the prefix that a process's files share.
const ENDINGS: [&str; 11] = [
    "agent_", "kernel_", "hip_", "hsa_", "marker_", "rccl_", "memory_", "scratch_", "counter_",
    "domain_", "roc",
];

pub fn is_likely(head: &[u8]) -> bool {
    sheet::header(head).is_some()
}

/// Only their names tie a process's files together.
fn prefix(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let ending = |ending| name.rfind(ending).filter(|&at| at == 0 || name[..at].ends_with('_'));
    let start = ENDINGS.into_iter().find_map(ending).unwrap_or(0);
    name[..start].trim_end_matches("scratch_").into()
}

pub fn read(files: &[PathBuf], model: &mut Model, progress: &dyn Progress) -> Result<()> {
    (model.tool, model.device_api) = (TOOL, "hip");
    let mut runs: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for path in files {
        let header = sheet::header(&stream::head(path)?.0);
        let header = header.ok_or_else(|| ImportError::Unknown { path: path.clone() })?;
        runs.entry((path.parent(), prefix(path))).or_default().push((header, path));
    }
    let is_spread = runs.keys().any(|(folder, _)| *folder != files[0].parent());
    for ((folder, prefix), mut tables) in runs {
        tables.sort_by_key(|(header, _)| header.kind);
        let has_kernels = tables.iter().any(|(header, _)| header.kind == Kind::Kernels);
        let mut run =
            Run { roster: Roster::new(model), model, devices: BTreeMap::new(), has_kernels };
        for (header, path) in &tables {
            run.table(Table { path, header, progress })?;
        }
        let Run { roster, devices, .. } = run;
        let pid = prefix.trim_end_matches('_').parse().unwrap_or(0);
        roster.finish(model, pid, |_, device| devices.get(&device).cloned())?;
        // rocprofv3 names a folder after each host.
        let host = folder.and_then(Path::file_name).filter(|_| is_spread).unwrap_or_default();
        for process in roster.processes(model) {
            process.host = label(host.as_encoded_bytes());
        }
    }
    Ok(())
}

struct Run<'a> {
    model: &'a mut Model,
    roster: Roster,
    devices: BTreeMap<u32, String>,
    has_kernels: bool,
}

fn queue(
    roster: &mut Roster,
    model: &mut Model,
    [pid, agent, queue]: [Field; 3],
) -> Result<LaneId> {
    let kind = LaneKind::Queue { device: number(agent), queue: number(queue) };
    roster.lane(model, whole(pid), kind)
}

impl Run<'_> {
    fn table(&mut self, table: Table) -> Result<()> {
        match table.header.kind {
            Kind::Agents => self.agents(table),
            Kind::Calls => self.calls(table),
            Kind::Copies => self.copies(table),
            Kind::Kernels | Kind::Counters => self.kernels(table),
            Kind::Statistics => Ok(()),
            Kind::Other => table.rows(self.model, ["kind"], |model, _, [kind]| {
                model.omissions.skip(&format!("of kind {}", label(kind)), 1);
                Ok(())
            }),
        }
    }

    fn agents(&mut self, table: Table) -> Result<()> {
        table.rows(self.model, ["logicalnodeid|nodeid", "productname|name"], |_, _, [id, name]| {
            if self.devices.len() < 1 << 10 && !name.is_empty() {
                self.devices.insert(number(id), label(name));
            }
            Ok(())
        })
    }

    fn calls(&mut self, table: Table) -> Result<()> {
        let columns = ["domain", "function", "processid", "threadid", "correlationid"];
        table.rows(self.model, columns, |model, (start, end), [domain, name, pid, tid, launch]| {
            let lane = self.roster.lane(model, Some(number(pid)), LaneKind::Thread(number(tid)))?;
            let span = region(model, domain, name, start, end);
            model.add(lane, span.with(number(launch), 0))
        })
    }

    fn kernels(&mut self, table: Table) -> Result<()> {
        #[rustfmt::skip]
        let columns = [
            "processid", "agentid", "streamid|queueid", "kernelname", "correlationid", "dispatchid",
            "gridsizex|gridsize", "gridsizey", "gridsizez",
            "workgroupsizex|workgroupsize", "workgroupsizey", "workgroupsizez",
            "ldsblocksize|groupsegmentsize", "vgprcount", "accumvgprcount",
        ];
        let mut last = None;
        table.rows(self.model, columns, |model, (start, end), row| {
            let [pid, agent, stream, name, launch, dispatch, sizes @ ..] = row;
            if table.header.kind == Kind::Counters {
                model.omissions.skip("of hardware counters", 1);
                let own = (whole(pid), whole(dispatch));
                if self.has_kernels || last.replace(own) == Some(own) {
                    return Ok(());
                }
            }
            let [x, mut y, mut z, mut block @ .., shared, vector, matrix] =
                sizes.map(number::<u32>);
            // The table of counters has only their products.
            if block[0] != 0 && block[1] == 0 {
                (y, z, block) = (1, 1, [block[0], 1, 1]);
            }
            let shape = shape([x, y, z], block, vector.saturating_add(matrix), shared);
            let lane = queue(&mut self.roster, model, [pid, agent, stream])?;
            let name = model.names.id(Class::Kernel, name);
            model.add(lane, Span::between(name, start, end).of_kernel(number(launch), shape))
        })
    }

    fn copies(&mut self, table: Table) -> Result<()> {
        #[rustfmt::skip]
        let columns = [
            "processid", "sourceagentid", "destinationagentid", "streamid", "direction",
            "correlationid", "bytes|size",
        ];
        table.rows(self.model, columns, |model, (start, end), row| {
            let [pid, source, target, stream, direction, launch, bytes] = row;
            let name = roles::copy_name(direction, source == target);
            let agent = if name == transfer::TO_DEVICE { target } else { source };
            let lane = queue(&mut self.roster, model, [pid, agent, stream])?;
            let span = Span::between(model.names.id(Class::Transfer, name.as_bytes()), start, end);
            model.add(lane, span.with(number(launch), number(bytes)))
        })
    }
}
