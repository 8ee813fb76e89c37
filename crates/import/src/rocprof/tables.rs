//! rocprofv3's CSV files. A process has one for each kind of record, and few of them name it.

use std::collections::BTreeMap;
use std::io::Read;
use std::path::{Path, PathBuf};

use csv::ByteRecord;
use hetscope_trace::role::transfer;

use super::sheet::{Header, Kind, dialect};
use super::{TOOL, region, shape};
use crate::Progress;
use crate::error::{ImportError, Result};
use crate::model::names::Class;
use crate::model::{LaneId, LaneKind, Model, Roster, Span, label, roles};
use crate::stream::{self, CUT, Stream};

/// A quote that is never closed would otherwise make one row of the whole file.
const MAX_ROW_BYTES: u64 = 1 << 20;
/// What rocprofv3 puts after the prefix that a process's files share.
const ENDINGS: [&str; 11] = [
    "agent_", "kernel_", "hip_", "hsa_", "marker_", "rccl_", "memory_", "scratch_", "counter_",
    "domain_", "roc",
];

const COUNTER_VALUES: &str = "of hardware counters";

pub fn is_likely(head: &[u8]) -> bool {
    Header::find(head).is_some()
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
        let header = Header::find(&stream::head(path)?.0);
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

#[derive(Clone, Copy)]
struct Table<'a> {
    path: &'a Path,
    header: &'a Header,
    progress: &'a dyn Progress,
}

/// A field without the space and quotes around it. It is empty if the table lacks the column.
type Field<'a> = &'a [u8];
type Times = (Option<i64>, Option<i64>);

/// The whole number in a field such as `Agent 4`, `1,024` or `7.00`, or 0.
fn number<T: TryFrom<u64> + Default>(field: Field) -> T {
    let field = &field[field.iter().position(u8::is_ascii_digit).unwrap_or(field.len())..];
    whole(field).and_then(|number| number.try_into().ok()).unwrap_or_default()
}

/// No column has fractions, so a mark before three digits groups thousands.
fn whole(field: Field) -> Option<u64> {
    let text = str::from_utf8(field).ok()?;
    if let Ok(number) = text.parse() {
        return Some(number);
    }
    let mut groups: Vec<_> = text.split([',', '.', '\'', '’', ' ', '\u{a0}', '\u{202f}']).collect();
    groups.pop_if(|last| last.len() != 3 && last.bytes().all(|byte| byte == b'0'));
    groups.iter().skip(1).all(|group| group.len() == 3).then(|| groups.concat().parse().ok())?
}

impl Table<'_> {
    /// Shows each row that has all its fields. `a|b` stands for the first that the table has.
    fn rows<const N: usize>(
        self,
        model: &mut Model,
        columns: [&str; N],
        mut visit: impl FnMut(&mut Model, Times, [Field; N]) -> Result<()>,
    ) -> Result<()> {
        let Table { path, header, progress } = self;
        let mut stream = Stream::open(path, progress)?;
        stream.fill(&mut vec![0; header.offset]);
        let mut reader = dialect(header.separator).from_reader(stream.take(MAX_ROW_BYTES));
        let (places, times) = (
            columns.map(|it| header.column(it)),
            ["starttimestamp", "endtimestamp"].map(|it| header.column(it)),
        );
        let width = header.columns.iter().rposition(|name| !name.is_empty()).unwrap_or(0) + 1;
        let (mut row, mut next, mut problem) = (ByteRecord::new(), ByteRecord::new(), None);
        // The first is the header.
        let mut has_next = (0..2).all(|_| reader.read_byte_record(&mut next).unwrap_or(false));
        while has_next {
            if reader.get_ref().limit() == 0 {
                let line = header.line + next.position().map_or(1, |at| at.line()) - 1;
                problem = Some(format!(
                    "has a row of over 1 MiB at line {line}; later rows are left out"
                ));
                break;
            }
            std::mem::swap(&mut row, &mut next);
            reader.get_mut().set_limit(MAX_ROW_BYTES);
            has_next = reader.read_byte_record(&mut next).unwrap_or(false);
            let field = |place: Option<usize>| {
                let field = place.and_then(|at| row.get(at)).unwrap_or_default().trim_ascii();
                field.strip_prefix(b"\"").and_then(|it| it.strip_suffix(b"\"")).unwrap_or(field)
            };
            if row.iter().all(|field| field.trim_ascii().is_empty()) {
                continue;
            }
            let [start, end] = times.map(field);
            let time = |field| whole(field).and_then(|ns| i64::try_from(ns).ok());
            let (start_ns, end_ns) = (time(start), time(end));
            // Where the end is the last field, a cut leaves it with fewer digits than the start.
            let is_short = row.len() < width || end.len() < start.len();
            if is_short && !has_next {
                problem = Some(CUT.into());
            } else if row.len() < width
                || row.iter().skip(width).any(|it| !it.trim_ascii().is_empty())
            {
                model.omissions.skip("with too few or too many fields", 1);
            } else if let Some(value) = [start, end].into_iter().find(|it| is_rounded(it)) {
                let line = header.line + row.position().map_or(1, |at| at.line()) - 1;
                return Err(ImportError::RoundedTime {
                    path: path.into(),
                    line,
                    value: label(value),
                });
            } else {
                visit(model, (start_ns, end_ns), places.map(field))?;
            }
        }
        if let Some(problem) = reader.get_ref().get_ref().problem().or(problem) {
            model.omissions.note(path, &problem);
        }
        Ok(())
    }
}

/// As in `1.55015E+15`.
fn is_rounded(field: Field) -> bool {
    field.first().is_some_and(u8::is_ascii_digit) && field.iter().any(|byte| b"eE".contains(byte))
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
        let kind = match table.header.kind {
            Kind::Agents => return self.agents(table),
            Kind::Calls => return self.calls(table),
            Kind::Copies => return self.copies(table),
            Kind::Statistics => return Ok(()),
            Kind::Kernels => return self.kernels(table),
            Kind::Counters if !self.has_kernels => return self.kernels(table),
            Kind::Counters => COUNTER_VALUES,
            Kind::Other => "",
        };
        table.rows(self.model, ["kind"], |model, _, [own]| {
            let own = format!("of kind {}", label(own));
            model.omissions.skip(if kind.is_empty() { &own } else { kind }, 1);
            Ok(())
        })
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
                model.omissions.skip(COUNTER_VALUES, 1);
                let own = (whole(pid), whole(dispatch));
                if last.replace(own) == Some(own) {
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
            let name = model.names.id(Class::Kernel, name.strip_suffix(b".kd").unwrap_or(name));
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
