//! Nsight Systems' export to SQLite.

use std::collections::BTreeMap;
use std::path::Path;

use hetscope_trace::role::transfer;

use crate::Progress;
use crate::database::{Cell, Database};
use crate::error::Result;
use crate::model::names::Class;
use crate::model::{
    LaneId, LaneKind, MAX_TIME, Model, Roster, Shape, Span, UNENDED, UNTIMED, label,
};

/// A global id holds the machine, the process and the thread, the last two in this many bits each.
const ID_BITS: u32 = 24;
/// `cudaErrorNotReady` is how a query says no.
const NOT_READY: u64 = 600;
const GRAPHS: &str = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE";
/// They tell again of calls, or of the profiler itself.
const REPEATS: [&str; 5] = [
    "CUPTI_ACTIVITY_KIND_SYNCHRONIZATION",
    "CUPTI_ACTIVITY_KIND_CUDA_EVENT",
    "CUPTI_ACTIVITY_KIND_OVERHEAD",
    "PROFILER_OVERHEAD",
    "DIAGNOSTIC_EVENT",
];

pub fn has_table(name: &str) -> bool {
    name.starts_with("CUPTI_ACTIVITY_KIND_") || ["StringIds", "NVTX_EVENTS"].contains(&name)
}

fn process_key(global: Cell) -> Option<u64> {
    let global = global.integer()? as u64;
    let (machine, pid) = (global >> (2 * ID_BITS), (global >> ID_BITS) % (1 << ID_BITS));
    Some(machine << 32 | pid)
}

fn tid(global: Cell) -> u32 {
    global.integer().unwrap_or(0) as u32 % (1 << ID_BITS)
}

struct Reader<'a> {
    model: &'a mut Model,
    roster: Roster,
}

pub fn read(path: &Path, model: &mut Model, progress: &dyn Progress) -> Result<()> {
    let mut database = Database::open(path, progress)?;
    model.tool = "Nsight Systems";
    let mut reader = Reader { roster: Roster::new(model), model };
    reader.calls(&mut database)?;
    reader.ranges(&mut database)?;
    reader.kernels(&mut database)?;
    reader.transfers(&mut database)?;
    reader.devices(&mut database)?;
    reader.names(&mut database)?;
    let mut has_graphs = false;
    database.rows(GRAPHS, ["start"], |_| {
        has_graphs = true;
        model.omissions.skip("of whole CUDA graphs", 1);
        Ok(())
    })?;
    if has_graphs {
        model.omissions.note(
            path,
            "lacks the kernels of CUDA graphs, so devices seem idle during those; record with \
             `--cuda-graph-trace=node`",
        );
    }
    database.finish(&mut model.omissions, |table| Some(table).filter(|it| !REPEATS.contains(it)));
    Ok(())
}

impl Reader<'_> {
    fn thread(&mut self, global: Cell, kind: fn(u32) -> LaneKind) -> Result<LaneId> {
        self.roster.lane(self.model, process_key(global).or(Some(0)), kind(tid(global)))
    }

    fn queue(&mut self, global: Cell, device: Cell, stream: Cell) -> Result<LaneId> {
        let kind = LaneKind::Queue { device: device.number(), queue: stream.number() };
        self.roster.lane(self.model, process_key(global), kind)
    }

    fn calls(&mut self, database: &mut Database) -> Result<()> {
        let columns =
            ["start", "end", "globalTid", "correlationId", "returnValue", "nameId>StringIds.value"];
        for table in ["CUPTI_ACTIVITY_KIND_RUNTIME", "CUPTI_ACTIVITY_KIND_DRIVER"] {
            database.rows(table, columns, |[start, end, thread, launch, error, name]| {
                let lane = self.thread(thread, LaneKind::Thread)?;
                let name = self.model.names.id(Class::Call, name.text().unwrap_or_default());
                let error = Some(error.number()).filter(|&code| code != NOT_READY).unwrap_or(0);
                let span = Span::between(name, start.integer(), end.integer());
                self.model.add(lane, span.with(launch.number(), error))
            })?;
        }
        Ok(())
    }

    fn ranges(&mut self, database: &mut Database) -> Result<()> {
        let columns = ["start", "end", "globalTid", "eventType", "text", "textId>StringIds.value"];
        database.rows("NVTX_EVENTS", columns, |[start, end, thread, kind, text, registered]| {
            // The codes are those of the export's `ENUM_NSYS_EVENT_TYPE`.
            let (class, lane): (_, fn(_) -> _) = match kind.integer() {
                Some(34) => (Class::Mark, LaneKind::Thread),
                Some(59 | 70) | None => (Class::Nvtx, LaneKind::Thread),
                Some(60 | 71) => (Class::Nvtx, LaneKind::Beside),
                // These give names to categories, threads and domains.
                Some(33 | 39 | 75 | 76) => return Ok(()),
                Some(kind) => {
                    self.model.omissions.skip(&format!("of NVTX's type {kind}"), 1);
                    return Ok(());
                }
            };
            let Some(start) = start.integer() else {
                self.model.omissions.skip(UNTIMED, 1);
                return Ok(());
            };
            let end = if class == Class::Mark { start } else { end.integer().unwrap_or(UNENDED) };
            let lane = self.thread(thread, lane)?;
            let name =
                self.model.names.id(class, text.text().or(registered.text()).unwrap_or_default());
            self.model.add(lane, Span::new(name, start, end))
        })
    }

    fn kernels(&mut self, database: &mut Database) -> Result<()> {
        #[rustfmt::skip]
        let columns = [
            "start", "end", "globalPid", "deviceId", "streamId", "correlationId",
            "demangledName>StringIds.value", "shortName>StringIds.value",
            "gridX", "gridY", "gridZ", "blockX", "blockY", "blockZ",
            "registersPerThread", "staticSharedMemory", "dynamicSharedMemory",
        ];
        database.rows("CUPTI_ACTIVITY_KIND_KERNEL", columns, |row| {
            let [start, end, process, device, stream, launch, name, short, sizes @ ..] = row;
            let [x, y, z, block @ .., registers, fixed, dynamic] = sizes.map(Cell::number::<u32>);
            let shared_bytes = fixed.saturating_add(dynamic);
            let shape = Shape { grid: [x, y, z], block, registers, shared_bytes };
            let lane = self.queue(process, device, stream)?;
            let name = self
                .model
                .names
                .id(Class::Kernel, name.text().or(short.text()).unwrap_or_default());
            let span = Span::between(name, start.integer(), end.integer());
            self.model.add(lane, span.of_kernel(launch.number(), shape))
        })
    }

    fn transfers(&mut self, database: &mut Database) -> Result<()> {
        let columns = [
            "start",
            "end",
            "globalPid",
            "deviceId",
            "streamId",
            "correlationId",
            "bytes",
            "copyKind",
        ];
        for (table, is_fill) in
            [("CUPTI_ACTIVITY_KIND_MEMCPY", false), ("CUPTI_ACTIVITY_KIND_MEMSET", true)]
        {
            database.rows(
                table,
                columns,
                |[start, end, process, device, stream, launch, bytes, kind]| {
                    // The codes are those of `ENUM_CUDA_MEMCPY_OPER`. Arrays are on the device.
                    let name = match kind.number::<u8>() {
                        _ if is_fill => transfer::FILL,
                        1 | 3 | 11 => transfer::TO_DEVICE,
                        2 | 4 | 12 => transfer::TO_HOST,
                        5..=8 => transfer::ON_DEVICE,
                        9 => transfer::ON_HOST,
                        10 | 13 => transfer::TO_PEER,
                        _ => transfer::OTHER,
                    };
                    let lane = self.queue(process, device, stream)?;
                    let name = self.model.names.id(Class::Transfer, name.as_bytes());
                    let span = Span::between(name, start.integer(), end.integer());
                    self.model.add(lane, span.with(launch.number(), bytes.number()))
                },
            )?;
        }
        Ok(())
    }

    /// Each process may number the devices in its own way.
    fn devices(&mut self, database: &mut Database) -> Result<()> {
        let mut names = BTreeMap::<(Option<u32>, u32), String>::new();
        database.rows("TARGET_INFO_GPU", ["id", "name"], |[id, name]| {
            names.extend(name.text().map(|name| ((None, id.number()), label(name))));
            Ok(())
        })?;
        let columns = ["pid", "cudaId", "gpuId>TARGET_INFO_GPU.name"];
        database.rows("TARGET_INFO_CUDA_DEVICE", columns, |[pid, id, name]| {
            names.extend(name.text().map(|name| ((Some(pid.number()), id.number()), label(name))));
            Ok(())
        })?;
        self.roster.finish(self.model, 0, |pid, device| {
            names.get(&(Some(pid), device)).or(names.get(&(None, device))).cloned()
        })
    }

    fn names(&mut self, database: &mut Database) -> Result<()> {
        let Reader { model, roster } = self;
        database.rows("PROCESSES", ["globalPid", "name"], |[global, name]| {
            if let Some(process) = process_key(global).and_then(|key| roster.process(model, key)) {
                process.name = label(name.text().unwrap_or_default());
            }
            Ok(())
        })?;
        database.rows(
            "ThreadNames",
            ["globalTid", "nameId>StringIds.value"],
            |[global, name]| {
                if let Some((process, name)) = process_key(global).zip(name.text()) {
                    roster.name_thread(model, process, tid(global), label(name));
                }
                Ok(())
            },
        )?;
        let (mut epoch, mut host, mut command) = (None, String::new(), Vec::new());
        database.rows("TARGET_INFO_SESSION_START_TIME", ["utcEpochNs"], |[start]| {
            epoch = start.integer().filter(|ns| (0..MAX_TIME).contains(ns));
            Ok(())
        })?;
        database.rows("TARGET_INFO_SYSTEM_ENV", ["name", "value"], |[name, value]| {
            if name.text() == Some(b"Hostname") {
                host = label(value.text().unwrap_or_default());
            }
            Ok(())
        })?;
        database.rows("META_DATA_CAPTURE", ["name", "value"], |[name, value]| {
            let name = name.text().unwrap_or_default();
            let is_word = name == b"PROCESS_0:COMMAND" || name.starts_with(b"PROCESS_0:ARGUMENT_");
            command.extend(value.text().filter(|_| is_word && command.len() < 1000).map(label));
            Ok(())
        })?;
        for process in roster.processes(model) {
            (process.epoch, process.host) = (epoch, host.clone());
        }
        if model.command.is_empty() {
            model.command = command;
        }
        Ok(())
    }
}
