//! Finds a stripped file's debug information where GDB does.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use object::Object;

use crate::binary::{Elf, map, open};

const SYSTEM_FOLDER: &str = "/usr/lib/debug";

pub fn find(elf: &Elf, path: &Path) -> Option<(PathBuf, Mmap)> {
    by_build_id(elf).or_else(|| by_link(elf, path))
}

fn load(path: PathBuf) -> Option<(PathBuf, Mmap)> {
    let bytes = open(&path).and_then(|file| map(&file)).ok()?;
    Some((path, bytes))
}

fn by_build_id(elf: &Elf) -> Option<(PathBuf, Mmap)> {
    let (first, rest) = elf.build_id().ok()??.split_first()?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    load(format!("{SYSTEM_FOLDER}/.build-id/{first:02x}/{rest}.debug").into())
}

fn by_link(elf: &Elf, path: &Path) -> Option<(PathBuf, Mmap)> {
    let (name, check) = elf.gnu_debuglink().ok()??;
    let folder = path.parent()?;
    let mirror = Path::new(SYSTEM_FOLDER).join(folder.strip_prefix("/").ok()?);
    [folder.into(), folder.join(".debug"), mirror]
        .into_iter()
        .filter_map(|folder: PathBuf| load(folder.join(OsStr::from_bytes(name))))
        .find(|(_, bytes)| crc32fast::hash(bytes) == check)
}
