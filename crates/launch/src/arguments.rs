//! Makes a launch's buffers, and lays out its arguments and its LDS.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use hetscope_isa::{Parameter, Resources};
use hetscope_sim::{Allocation, Life, Memory, Packet, Usage};

use crate::error::Mistake;
use crate::file::{Argument, Content, Fill, MAX_BUFFER_BYTES};
use crate::number::Number;
use crate::prepared::{CHUNK_BYTES, map, place};
use crate::{LaunchError, LaunchFile};

/// As on a GPU, an access is only a fault beyond its buffer's last page.
const PAGE_BYTES: u64 = 4096;
/// Lies after each of the LDS's arrays while checking. It moves no word to another bank.
const GAP_BYTES: u32 = 256;
const MAX_ARGUMENT_BYTES: u32 = 1 << 20;

pub struct Buffer {
    pub name: String,
    pub range: Range<u64>,
    pub file: Option<PathBuf>,
}

#[derive(Default)]
pub struct Arguments {
    pub bytes: Vec<u8>,
    pub buffers: Vec<Buffer>,
    pub lds_bytes: u32,
    pub lds_gaps: Vec<Range<u32>>,
}

/// Opens a buffer's file, and gives its size.
fn open(path: &Path, argument: &Argument, count: Option<u64>) -> Result<(File, u64), String> {
    let (shown, each) = (path.display(), argument.kind.bytes as u64);
    let unreadable = |cause: io::Error| format!("cannot read {shown}: {cause}");
    let about = path.metadata().map_err(unreadable)?;
    match (about.len(), count) {
        _ if !about.is_file() => Err(format!("{shown} is no regular file")),
        (size, Some(count)) if size != count * each => Err(format!(
            "{shown} has {size} bytes, but {count} of {} take {}; it must hold raw values",
            argument.kind.name,
            count * each
        )),
        (size, _) if size == 0 || size % each != 0 || size > MAX_BUFFER_BYTES => Err(format!(
            "{shown} has {size} bytes; it must hold raw values of {each} bytes, up to 64 GiB"
        )),
        (size, _) => Ok((File::open(path).map_err(unreadable)?, size)),
    }
}

fn buffer(
    file: &LaunchFile,
    argument: &Argument,
    count: Option<u64>,
    fill: &Fill,
    start: u64,
    memory: &Memory,
) -> Result<Buffer, LaunchError> {
    let (kind, mistake) =
        (argument.kind, |problem| file.mistake(Mistake(argument.lines[2], problem)));
    let path = if let Fill::File(name) = fill {
        Some(file.path.with_file_name("").join(name))
    } else {
        None
    };
    let mut opened =
        path.as_ref().map(|path| open(path, argument, count)).transpose().map_err(mistake)?;
    let size = opened.as_ref().map_or(count.unwrap_or(1) * kind.bytes as u64, |it| it.1);
    map(memory, start, size.next_multiple_of(PAGE_BYTES), Usage::Heap)?;
    let allocation =
        Allocation::new(format!("the buffer `{}`", argument.name), start..start + size, Life::Live);
    memory.allocate(if *fill == Fill::Uninitialised {
        allocation.uninitialised()
    } else {
        allocation
    });

    let is_blank = *fill == Fill::Uninitialised
        || matches!(fill, Fill::Pattern(bytes) if bytes.iter().all(|&it| it == 0));
    let mut chunk = Vec::new();
    for first in (0..if is_blank { 0 } else { size }).step_by(CHUNK_BYTES) {
        chunk.resize(CHUNK_BYTES.min((size - first) as usize), 0);
        match (fill, &mut opened) {
            (_, Some((file, _))) => file
                .read_exact(&mut chunk)
                .map_err(|cause| mistake(format!("cannot read its file: {cause}")))?,
            (Fill::Pattern(bytes), _) => chunk
                .iter_mut()
                .zip(bytes.iter().cycle().skip(first as usize % bytes.len()))
                .for_each(|(to, from)| *to = *from),
            _ => {
                for (index, to) in (first / kind.bytes as u64..).zip(chunk.chunks_mut(kind.bytes)) {
                    to.copy_from_slice(&kind.wrapped(Number::Whole(index.into()))[..kind.bytes]);
                }
            }
        }
        memory.write(start + first, &chunk);
    }
    Ok(Buffer { name: argument.name.clone(), range: start..start + size, file: path })
}

/// What the runtime would pass, as "Code Object V5 Metadata" of LLVM's AMDGPU guide lists it.
fn hidden(kind: &str, packet: &Packet, dynamic_lds_bytes: u32, missing: u64) -> u64 {
    let axis = ["_x", "_y", "_z"].iter().position(|end| kind.ends_with(end));
    let (grid, group) =
        axis.map_or((1, 1), |axis| (u64::from(packet.grid[axis]), u64::from(packet.group[axis])));
    match &kind["hidden_".len()..kind.len() - 2 * usize::from(axis.is_some())] {
        "block_count" => grid / group,
        "group_size" => group,
        "remainder" => grid % group,
        "grid_dims" => packet.dimensions.into(),
        "dynamic_lds_size" => dynamic_lds_bytes.into(),
        "printf_buffer" | "hostcall_buffer" | "heap_v1" | "multigrid_sync_arg"
        | "default_queue" => missing,
        _ => 0,
    }
}

impl Arguments {
    /// The offset of each `local` argument. They follow the kernel's own arrays.
    fn lay_out_lds(
        &mut self,
        file: &LaunchFile,
        resources: &Resources,
        parameters: &[&Parameter],
        gap: u32,
    ) -> Vec<u32> {
        (self.lds_bytes, self.lds_gaps) =
            (resources.lds_bytes.saturating_add(file.lds.0), Vec::new());
        let mut offset = |(argument, parameter): (&Argument, &&Parameter)| {
            let Content::Local { count } = argument.content else { return 0 };
            let end = self.lds_bytes.min(1 << 30);
            let start = (end + if end > 0 { gap } else { 0 })
                .next_multiple_of(parameter.alignment.clamp(1, 1024));
            self.lds_gaps.push(end..start);
            self.lds_bytes = start + count as u32 * argument.kind.bytes as u32;
            start
        };
        let offsets = file.arguments.iter().zip(parameters).map(&mut offset).collect();
        self.lds_gaps.retain(|it| !it.is_empty());
        offsets
    }

    /// The file has been checked against the kernel.
    pub fn new(
        file: &LaunchFile,
        resources: &Resources,
        packet: &Packet,
        checks: bool,
        memory: &Memory,
    ) -> Result<Arguments, LaunchError> {
        const MOST_LDS: u32 = 65536;

        let (hidden_ones, parameters): (Vec<_>, Vec<_>) =
            resources.parameters.iter().partition(|it| it.is_hidden());
        let mut all = Arguments {
            bytes: vec![0; resources.argument_bytes.min(MAX_ARGUMENT_BYTES) as usize],
            ..Arguments::default()
        };
        let mut offsets =
            all.lay_out_lds(file, resources, &parameters, if checks { GAP_BYTES } else { 0 });
        if all.lds_bytes > MOST_LDS {
            offsets = all.lay_out_lds(file, resources, &parameters, 0);
        }
        if all.lds_bytes > MOST_LDS {
            let line = file
                .arguments
                .iter()
                .rfind(|it| matches!(it.content, Content::Local { .. }))
                .map_or(file.lds.1, |it| it.lines[2]);
            let problem = format!(
                "a group needs {} bytes of LDS, {} of them for the kernel's own arrays, and has {MOST_LDS} at most",
                all.lds_bytes, resources.lds_bytes
            );
            return Err(file.mistake(Mistake(line, problem)));
        }

        let mut put = |parameter: &Parameter, value: &[u8]| {
            let to = all
                .bytes
                .get_mut(parameter.offset as usize..)
                .and_then(|it| it.get_mut(..value.len().min(parameter.size as usize)));
            to.map(|to| to.copy_from_slice(&value[..to.len()]))
                .ok_or(LaunchError::Damaged("an argument lies outside of their segment".into()))
        };
        for (index, (argument, parameter)) in file.arguments.iter().zip(parameters).enumerate() {
            match &argument.content {
                Content::Value(bytes) => put(parameter, bytes)?,
                Content::Local { .. } => put(parameter, &offsets[index].to_le_bytes())?,
                Content::Buffer { count, fill } => {
                    let start = place::buffer(index);
                    all.buffers.push(buffer(file, argument, *count, fill, start, memory)?);
                    put(parameter, &start.to_le_bytes())?;
                }
            }
        }
        let name = "memory that only a runtime has, as for printf, malloc or assert".into();
        memory.allocate(Allocation::new(name, place::MISSING..place::MISSING + 1, Life::Missing));
        for parameter in hidden_ones {
            put(
                parameter,
                &hidden(
                    &parameter.kind,
                    packet,
                    all.lds_bytes - resources.lds_bytes,
                    place::MISSING,
                )
                .to_le_bytes(),
            )?;
        }
        Ok(all)
    }
}
