//! Writes files into folders beside the trace's own.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hetscope_trace::{collection, layout};

use crate::{config, files, system};

/// The pass, if the recorder collects, and the trace's folder. That is not where a later pass's calls go.
pub fn pass_and_folder() -> (Option<u32>, &'static Path) {
    let asked = config::get().collection().and_then(collection::split_variable);
    (
        asked.map(|it| it.0),
        Path::new(OsStr::from_bytes(asked.map_or(config::get().folder(), |it| it.1))),
    )
}

/// What this process's files start with.
pub fn own_name() -> String {
    let host = layout::host_label(rustix::system::uname().nodename().to_bytes())
        .map(|it| if it == '_' { '-' } else { it })
        .collect::<String>();
    format!("{host}-{}", system::process_id())
}

pub fn write(folder: &str, name: &str, write: impl FnOnce(PathBuf) -> io::Result<()>) {
    let path = pass_and_folder().1.join(folder);
    if let Err(cause) = fs::create_dir_all(&path).and_then(|()| write(path.join(name))) {
        super::notice(format_args!(
            "files are missing from the trace's folder `{folder}`: {cause}"
        ));
    }
}

pub fn check_size(bytes: u64) -> io::Result<()> {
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
