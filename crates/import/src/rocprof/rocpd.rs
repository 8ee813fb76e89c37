//! The rocpd database. Each table's name ends in the id of its run, and a file may hold several.

use std::collections::BTreeMap;
use std::path::Path;

use super::{TOOL, region, shape};
use crate::Progress;
use crate::database::{Cell, Database};
use crate::error::Result;
use crate::model::names::Class;
use crate::model::{LaneId, LaneKind, Model, Roster, Span, label, roles};

/// Every run has this table.
const PROCESSES: &str = "rocpd_info_process";
const PID: &str = "pid>rocpd_info_process.pid";
/// Work has the id of the call that launched it here. `correlation_id` is the user's own.
const LAUNCH: &str = "event_id>rocpd_event.stack_id";

pub fn has_table(name: &str) -> bool {
    name.starts_with(PROCESSES)
}

struct Reader<'a> {
    model: &'a mut Model,
    roster: Roster,
}

pub fn read(path: &Path, model: &mut Model, progress: &dyn Progress) -> Result<()> {
    let mut database = Database::open(path, progress)?;
    (model.tool, model.device_api) = (TOOL, "hip");
    let suffixes = database.tables().filter_map(|table| table.strip_prefix(PROCESSES));
    let suffixes: Vec<_> = suffixes.map(String::from).collect();
    for suffix in &suffixes {
        database.suffix = suffix.clone();
        let mut reader = Reader { roster: Roster::new(model), model };
        reader.regions(&mut database)?;
        reader.kernels(&mut database)?;
        reader.copies(&mut database)?;
        reader.names(&mut database)?;
    }
    database.finish(&mut model.omissions, |table| {
        let own = suffixes.iter().rev().find_map(|suffix| table.strip_suffix(suffix.as_str()));
        own.or(Some(table))
    });
    Ok(())
}

/// ROCTx's text, where the region is named after ROCTx's function.
fn message(details: Cell) -> Option<String> {
    let details = details.text().filter(|text| text.len() > "{}".len() && text.len() < 1 << 16)?;
    let details: serde_json::Value = serde_json::from_slice(details).ok()?;
    Some(details["message"].as_str()?.into())
}

impl Reader<'_> {
    fn queue(&mut self, pid: Cell, device: Cell, stream: Cell, queue: Cell) -> Result<LaneId> {
        let queue = if stream.integer().is_some() { stream } else { queue };
        let kind = LaneKind::Queue { device: device.number(), queue: queue.number() };
        self.roster.lane(self.model, pid.integer().map(|_| pid.number()), kind)
    }

    fn regions(&mut self, database: &mut Database) -> Result<()> {
        #[rustfmt::skip]
        let columns = [
            "start", "end", PID, "tid>rocpd_info_thread.tid", LAUNCH, "name_id>rocpd_string.string",
            "event_id>rocpd_event.category_id>rocpd_string.string", "event_id>rocpd_event.extdata",
        ];
        database.rows(
            "rocpd_region",
            columns,
            |[start, end, pid, tid, launch, name, domain, details]| {
                let lane = self.roster.lane(
                    self.model,
                    Some(pid.number()),
                    LaneKind::Thread(tid.number()),
                )?;
                let message = message(details);
                let name =
                    message.as_deref().map(str::as_bytes).or(name.text()).unwrap_or_default();
                let domain = domain.text().unwrap_or_default();
                let span = region(self.model, domain, name, start.integer(), end.integer());
                self.model.add(lane, span.with(launch.number(), 0))
            },
        )
    }

    fn kernels(&mut self, database: &mut Database) -> Result<()> {
        #[rustfmt::skip]
        let columns = [
            "start", "end", PID, "agent_id>rocpd_info_agent.type_index", "stream_id", "queue_id", LAUNCH,
            "kernel_id>rocpd_info_kernel_symbol.display_name",
            "kernel_id>rocpd_info_kernel_symbol.kernel_name",
            "grid_size_x", "grid_size_y", "grid_size_z",
            "workgroup_size_x", "workgroup_size_y", "workgroup_size_z", "group_segment_size",
            "kernel_id>rocpd_info_kernel_symbol.arch_vgpr_count",
            "kernel_id>rocpd_info_kernel_symbol.accum_vgpr_count",
        ];
        database.rows("rocpd_kernel_dispatch", columns, |row| {
            let [start, end, pid, device, stream, queue, launch, name, symbol, sizes @ ..] = row;
            let [x, y, z, block @ .., shared, vector, matrix] = sizes.map(Cell::number::<u32>);
            let shape = shape([x, y, z], block, vector.saturating_add(matrix), shared);
            let lane = self.queue(pid, device, stream, queue)?;
            let name =
                name.text().filter(|name| !name.is_empty()).or(symbol.text()).unwrap_or_default();
            let name = self.model.names.id(Class::Kernel, name);
            let span = Span::between(name, start.integer(), end.integer());
            self.model.add(lane, span.of_kernel(launch.number(), shape))
        })
    }

    fn copies(&mut self, database: &mut Database) -> Result<()> {
        #[rustfmt::skip]
        let columns = [
            "start", "end", PID, "stream_id", "queue_id", LAUNCH, "size", "name_id>rocpd_string.string",
            "src_agent_id>rocpd_info_agent.type", "src_agent_id>rocpd_info_agent.type_index",
            "dst_agent_id>rocpd_info_agent.type_index",
        ];
        database.rows("rocpd_memory_copy", columns, |row| {
            let [start, end, pid, stream, queue, launch, bytes, name, source_kind, source, target] =
                row;
            let device = if source_kind.text() == Some(b"GPU") { source } else { target };
            let lane = self.queue(pid, device, stream, queue)?;
            let is_local = source.integer() == target.integer();
            let name = roles::copy_name(name.text().unwrap_or_default(), is_local);
            let name = self.model.names.id(Class::Transfer, name.as_bytes());
            let span = Span::between(name, start.integer(), end.integer());
            self.model.add(lane, span.with(launch.number(), bytes.number()))
        })
    }

    fn names(&mut self, database: &mut Database) -> Result<()> {
        let Reader { model, roster } = self;
        let mut devices = BTreeMap::<u32, String>::new();
        database.rows(
            "rocpd_info_agent",
            ["type", "type_index", "product_name"],
            |[kind, index, name]| {
                let name = name.text().filter(|_| kind.text() == Some(b"GPU"));
                devices.extend(name.map(|name| (index.number(), label(name))));
                Ok(())
            },
        )?;
        roster.finish(model, 0, |_, device| devices.get(&device).cloned())?;
        database.rows("rocpd_info_thread", [PID, "tid", "name"], |[pid, tid, name]| {
            roster.name_thread(
                model,
                pid.number(),
                tid.number(),
                label(name.text().unwrap_or_default()),
            );
            Ok(())
        })?;
        let columns = ["pid", "command", "nid>rocpd_info_node.hostname"];
        database.rows(PROCESSES, columns, |[pid, command, host]| {
            let command = label(command.text().unwrap_or_default());
            let words: Vec<_> = command.split_whitespace().map(String::from).collect();
            if let Some(process) = roster.process(model, pid.number()) {
                process.host = label(host.text().unwrap_or_default());
                process.name = words.first().cloned().unwrap_or_default();
            }
            if model.command.is_empty() {
                model.command = words;
            }
            Ok(())
        })
    }
}
