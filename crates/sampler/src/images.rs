//! The files that sampled processes have mapped. Each is read when a sample first needs it.

use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use hetscope_trace::definition::{ANONYMOUS_MODULE, Definition, Module, ModuleId};
use memmap2::{Mmap, MmapMut};
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSegment};
use rustc_hash::FxHashMap;

use crate::procfs;
use crate::recorded::Finder;
use crate::space::Mapped;
use crate::unwind::Tables;

const VDSO: &[u8] = b"[vdso]";

pub type ImageIndex = usize;

pub struct Images {
    all: Vec<Image>,
    /// By path and inode.
    indices: FxHashMap<(Vec<u8>, u64), ImageIndex>,
    modules: u32,
    held: usize,
    since: SystemTime,
    round: u64,
    /// For a recording, whose files may be others by now.
    pub finder: Option<Finder>,
}

struct Image {
    path: Vec<u8>,
    inode: u64,
    /// Its file, if that was opened before any sample needed it.
    held: Option<File>,
    code: Option<Code>,
}

pub struct Code {
    pub module: ModuleId,
    pub tables: Option<Tables>,
    /// The offset, size and address of each part of the file that is loaded.
    segments: Vec<[u64; 3]>,
    build_id: Vec<u8>,
    /// With its version. It is given up if it comes to hold other code.
    file: Option<(File, Option<Version>)>,
    is_overwritten: bool,
    /// The round in which the file was last looked at.
    checked: u64,
}

/// A file's size and time of change.
type Version = (u64, SystemTime);

fn version(file: &File) -> Option<Version> {
    file.metadata().and_then(|about| Ok((about.len(), about.modified()?))).ok()
}

fn map(file: &File) -> Option<Mmap> {
    // SAFETY: linkers replace a file instead of writing to it, and `Code::check` notices others.
    unsafe { Mmap::map(file) }.ok()
}

impl Code {
    /// `cp` writes into the file that it replaces, and to read past the new end would be fatal.
    fn check(&mut self) {
        let Some((file, known)) = &mut self.file else { return };
        let now = version(file);
        if now.is_some() && std::mem::replace(known, now) != now {
            let is_same = |bytes: &Mmap| describe(bytes).is_some_and(|it| it.0 == self.build_id);
            match map(file).filter(is_same) {
                Some(bytes) => self.tables = Tables::new(bytes),
                None => (self.tables, self.file, self.is_overwritten) = (None, None, true),
            }
        }
    }

    /// From an offset in the file to the address that its symbols have for it.
    pub fn address(&self, offset: u64) -> u64 {
        let within = |&[start, size, address]: &[u64; 3]| {
            offset.checked_sub(start).filter(|&at| at < size).map(|at| address.wrapping_add(at))
        };
        self.segments.iter().find_map(within).unwrap_or(0)
    }
}

impl Default for Images {
    fn default() -> Images {
        Images {
            all: Vec::new(),
            indices: Default::default(),
            modules: 0,
            held: 0,
            since: SystemTime::now(),
            round: 0,
            finder: None,
        }
    }
}

pub fn without_deleted(path: &[u8]) -> &[u8] {
    path.strip_suffix(b" (deleted)").unwrap_or(path)
}

impl Images {
    /// Has each file looked at again before it is next used.
    pub fn begin_round(&mut self) {
        self.round += 1;
    }

    pub fn of_mapping(&mut self, mapped: &Mapped) -> ImageIndex {
        const NO_FILES: [&[u8]; 4] = [b"//", b"/memfd:", b"/dev/zero", b"/anon_hugepage"];
        match mapped.path {
            VDSO => self.index(VDSO, 0),
            path @ [b'/', ..] if !NO_FILES.iter().any(|start| path.starts_with(start)) => {
                self.index(without_deleted(path), mapped.inode)
            }
            _ => self.index(ANONYMOUS_MODULE, 0),
        }
    }

    pub fn index(&mut self, path: &[u8], inode: u64) -> ImageIndex {
        let next = self.all.len();
        let index = self.indices.entry((path.into(), inode)).or_insert(next);
        let is_current = |image: &mut Image| {
            image.code.iter_mut().for_each(Code::check);
            image.code.as_ref().is_none_or(|code| !code.is_overwritten)
        };
        if !self.all.get_mut(*index).is_some_and(is_current) {
            self.all.push(Image { path: path.into(), inode, held: None, code: None });
            *index = next;
        }
        *index
    }

    /// Opens a program now, since it may be rebuilt and ended by the time that its samples are read.
    pub fn hold(&mut self, index: ImageIndex, pid: u32) {
        /// A build runs thousands of programs that are never sampled.
        const MAX_HELD: usize = 200;

        if let Image { path, inode, held: held @ None, code: None } = &mut self.all[index]
            && self.held < MAX_HELD
        {
            *held = open(path, *inode, pid, self.since);
            self.held += 1;
        }
    }

    /// Defines its module the first time. Process `pid` has it mapped.
    pub fn code(&mut self, index: ImageIndex, pid: u32, out: &mut Vec<Definition>) -> &mut Code {
        let Image { path, inode, held, code } = &mut self.all[index];
        let code = code.get_or_insert_with(|| {
            self.modules += 1;
            let module = ModuleId(self.modules);
            let file = match &mut self.finder {
                Some(finder) => {
                    finder(path).into_iter().find(|(file, id)| has_id(file, id)).map(|it| it.0)
                }
                None => held.take().or_else(|| open(path, *inode, pid, self.since)),
            };
            let known = file.as_ref().and_then(version);
            let bytes = match &file {
                Some(file) => map(file),
                None => own_vdso().filter(|_| path == VDSO),
            };
            let (build_id, segments) = bytes.as_deref().and_then(describe).unwrap_or_default();
            let path = path.clone().into();
            out.push(Definition::Module(Module {
                id: module,
                path,
                build_id: build_id.clone().into(),
            }));
            let (tables, file) = (bytes.and_then(Tables::new), file.map(|file| (file, known)));
            Code {
                module,
                tables,
                segments,
                build_id,
                file,
                is_overwritten: false,
                checked: self.round,
            }
        });
        if std::mem::replace(&mut code.checked, self.round) != self.round {
            code.check();
        }
        code
    }

    pub fn hand_over(self, mut keep: impl FnMut(&Path, File)) {
        for Image { path, code, .. } in self.all {
            if let Some((file, _)) = code.and_then(|code| code.file) {
                keep(OsStr::from_bytes(&path).as_ref(), file);
            }
        }
    }
}

/// A file's build id and segments.
fn describe(bytes: &[u8]) -> Option<(Vec<u8>, Vec<[u64; 3]>)> {
    let elf = ElfFile64::<Endianness>::parse(bytes).ok()?;
    let segments = elf.segments().map(|segment| {
        let (offset, size) = segment.file_range();
        [offset, size, segment.address()]
    });
    Some((elf.build_id().ok().flatten().unwrap_or_default().into(), segments.collect()))
}

/// perf may pad an id with zeros, or cut it short. Any file has the empty one.
fn has_id(file: &File, id: &[u8]) -> bool {
    let padded =
        |id: &[u8]| -> [u8; 20] { std::array::from_fn(|at| id.get(at).copied().unwrap_or(0)) };
    map(file)
        .and_then(|bytes| describe(&bytes))
        .is_some_and(|own| id.is_empty() || padded(&own.0) == padded(id))
}

/// The process may be in a container or gone, and the file deleted or rebuilt.
fn open(path: &[u8], inode: u64, pid: u32, since: SystemTime) -> Option<File> {
    let own = PathBuf::from(OsStr::from_bytes(path));
    let theirs = Path::new(&format!("/proc/{pid}/root")).join(own.strip_prefix("/").ok()?);
    let paths = [theirs, own, format!("/proc/{pid}/exe").into()];
    let about = |path: &PathBuf| path.metadata().ok().filter(|about| about.is_file());
    let is_same = |path: &&PathBuf| about(path).is_some_and(|about| about.ino() == inode);
    // Stacked file systems give other inode numbers than the kernel reports for a mapping.
    let is_old = |path: &&PathBuf| {
        about(path).and_then(|about| about.modified().ok()).is_some_and(|time| time < since)
    };
    // The process may end between the look at a path and its opening.
    let mut fitting = paths.iter().filter(is_same).chain(paths[..2].iter().filter(is_old));
    fitting.find_map(|path| File::open(path).ok())
}

/// All 64-bit processes have the same one.
fn own_vdso() -> Option<Mmap> {
    let maps = procfs::maps(std::process::id()).ok()?;
    let vdso = procfs::code(&maps).find(|mapped| mapped.path == VDSO)?;
    let mut copy = MmapMut::map_anon((vdso.end - vdso.start) as usize).ok()?;
    File::open("/proc/self/mem").ok()?.read_exact_at(&mut copy, vdso.start).ok()?;
    copy.make_read_only().ok()
}
