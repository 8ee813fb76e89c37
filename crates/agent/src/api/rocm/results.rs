//! The files beside the trace: code objects, and counters and thread traces as rocprofv3 writes them.

use std::ffi::OsStr;
use std::fmt::Write as _;
use std::fs::{self, File};
use std::io::{self, Write};
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hetscope_trace::collection::{
    self, COUNTERS_FOLDER, NOT_SIMULATED, REQUEST, THREAD_TRACES_FOLDER,
};
use hetscope_trace::layout;

use super::code::Object;
use super::runtime::Gpu;
use crate::{config, device, files, system};

/// The pass, if the recorder collects, and the trace's folder. That is not where a later pass's calls go.
fn pass_and_folder() -> (Option<u32>, &'static Path) {
    let asked = config::get().collection().and_then(collection::split_variable);
    (
        asked.map(|it| it.0),
        Path::new(OsStr::from_bytes(asked.map_or(config::get().folder(), |it| it.1))),
    )
}

/// The pass, from 1, and what the recorder asks for in all of them.
pub fn request() -> Option<(u32, Vec<u8>)> {
    let (pass, folder) = pass_and_folder();
    Some((pass?, fs::read(folder.join(REQUEST)).unwrap_or_default()))
}

/// What this process's files start with.
fn own_name() -> String {
    let host = layout::host_label(rustix::system::uname().nodename().to_bytes())
        .map(|it| if it == '_' { '-' } else { it })
        .collect::<String>();
    format!("{host}-{}", system::process_id())
}

fn write(folder: &str, name: &str, write: impl FnOnce(PathBuf) -> io::Result<()>) {
    let path = pass_and_folder().1.join(folder);
    if let Err(cause) = fs::create_dir_all(&path).and_then(|()| write(path.join(name))) {
        device::notice(format_args!(
            "files are missing from the trace's folder `{folder}`: {cause}"
        ));
    }
}

fn check_size(bytes: u64) -> io::Result<()> {
    files::check_size_limit(bytes).map_err(|it| io::Error::from_raw_os_error(it.raw_os_error()))
}

/// Unless it is there already. Each part is an address and a size, which only the kernel reads.
pub fn keep(folder: &str, name: &str, parts: &[[u64; 2]]) {
    write(folder, name, |path| {
        if path.exists() {
            return Ok(());
        }
        check_size(parts.iter().map(|it| it[1]).sum())?;
        // By renaming, since all ranks of a job do this at once.
        let draft = path.with_extension(format!("{}.part", own_name()));
        let file = File::create(&draft)?;
        let written = parts.iter().try_for_each(|&[mut address, mut bytes]| {
            while bytes > 0 {
                // SAFETY: at a bad address it fails.
                match unsafe { libc::write(file.as_raw_fd(), address as _, bytes as usize) } {
                    done @ 1.. => (address, bytes) = (address + done as u64, bytes - done as u64),
                    _ => return Err(io::Error::last_os_error()),
                }
            }
            Ok(())
        });
        written.and_then(|()| fs::rename(&draft, path)).inspect_err(|_| _ = fs::remove_file(&draft))
    });
}

pub fn keep_for_trace(gpu: &Gpu, object: &Object) {
    keep(
        THREAD_TRACES_FOLDER,
        &format!("{}_{}_code_object_id_{}.out", own_name(), gpu.target, object.id),
        &[object.file],
    );
}

pub fn write_trace(gpu: &Gpu, engine: u32, dispatch: u64, header: Option<u64>, data: Range<u64>) {
    let name = format!("{}_{}_shader_engine_{engine}_{dispatch}.att", own_name(), gpu.number);
    let header = header.as_slice();
    keep(
        THREAD_TRACES_FOLDER,
        &name,
        &[
            [header.as_ptr() as u64, size_of_val(header) as u64],
            [data.start, data.end - data.start],
        ],
    );
}

/// A spreadsheet would take some for formulas.
fn cell(text: &str) -> String {
    format!(
        "\"{}{}\"",
        if text.starts_with(['=', '+', '-', '@']) { "'" } else { "" },
        text.replace('"', "\"\"")
    )
}

fn append(pass: u32, name: &str, titles: &str, rows: &str) {
    write(
        &format!("{COUNTERS_FOLDER}/pass_{pass}"),
        &format!("{}_{name}.csv", own_name()),
        |path| {
            let mut file = File::options().create(true).append(true).open(path)?;
            let (had, text) = (file.metadata()?.len(), [titles, rows].concat());
            check_size(had + text.len() as u64)?;
            file.write_all(if had == 0 { text.as_bytes() } else { rows.as_bytes() })
        },
    );
}

pub fn describe(pass: u32, Gpu { number, target, name, topology, .. }: &Gpu) {
    let titles = "Logical_Node_Id,Agent_Type,Name,Product_Name,Cu_Count,Num_Shader_Banks,Simd_Arrays_Per_Engine,Num_Xcc\n";
    append(
        pass,
        "agent_info",
        titles,
        &format!(
            "{number},GPU,{target},{},{},{},{},{}\n",
            cell(name),
            topology.units,
            topology.engines,
            topology.arrays,
            topology.dies
        ),
    );
}

pub fn write_counters<'a>(
    pass: u32,
    gpu: &Gpu,
    dispatch: u64,
    kernel: &str,
    [start, end]: [u64; 2],
    values: impl Iterator<Item = (&'a str, Option<u64>)>,
) {
    let titles = "Dispatch_Id,Agent_Id,Process_Id,Kernel_Name,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp\n";
    // No rate is to be made of a simulator's times.
    let times = if gpu.is_simulated { ",".into() } else { format!("{start},{end}") };
    let (launch, mut rows) = (
        format!("{dispatch},{},{},{}", gpu.number, system::process_id(), cell(kernel)),
        String::new(),
    );
    for (name, value) in values {
        _ = writeln!(
            rows,
            "{launch},{},{},{times}",
            cell(name),
            value.map_or(NOT_SIMULATED.into(), |it| it.to_string())
        );
    }
    append(pass, "counter_collection", titles, &rows);
}
