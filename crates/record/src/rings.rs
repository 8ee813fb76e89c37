//! Where rings live, and how a node-local one gets into the trace.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use hetscope_trace::ring::{CONTROL_BYTES, HEADER_BYTES, SLOT_BYTES, State};
use memmap2::{MmapOptions, MmapRaw};

/// Names a folder for rings whatever the trace's file system.
const CHOICE_VARIABLE: &str = "HETSCOPE_RINGS";

/// The magic numbers of ext4, XFS, tmpfs and overlayfs, which overwrite a mapped page in place.
/// Elsewhere a store may wait for the network, or need a new block that a full disk cannot give.
const IN_PLACE: [u32; 4] = [0xef53, 0x5846_5342, 0x0102_1994, 0x794c_7630];

/// A node-local folder for rings, unless the trace's own will do.
pub fn local_folder(trace: &Path) -> Option<PathBuf> {
    let is_fit = |folder: &Path| {
        rustix::fs::statfs(folder).is_ok_and(|about| IN_PLACE.contains(&(about.f_type as u32)))
    };
    let chosen = std::env::var_os(CHOICE_VARIABLE).and_then(|folder| fs::canonicalize(folder).ok());
    let usual =
        || ["/dev/shm", "/tmp"].into_iter().map(PathBuf::from).find(|folder| is_fit(folder));
    chosen.or_else(|| usual().filter(|_| !is_fit(trace)))
}

/// Copies the parts of a ring that are in use. The copy replaces the last one in one step.
///
/// The copy of a living process's ring is locked as the ring is, which tells readers that it runs.
/// The mapping that is returned keeps that lock, at no cost in descriptors.
pub fn mirror(ring: &File, to: &Path, is_alive: bool) -> io::Result<Option<MmapRaw>> {
    let draft = to.with_extension("tmp");
    let replace = || {
        let copy =
            File::options().read(true).write(true).create(true).truncate(true).open(&draft)?;
        copy_used(ring, &copy)?;
        let is_locked = is_alive && copy.try_lock().is_ok();
        let lock = is_locked.then(|| MmapOptions::new().len(1).map_raw_read_only(&copy).ok());
        fs::rename(&draft, to).map(|()| lock.flatten())
    };
    replace().inspect_err(|_| _ = fs::remove_file(&draft))
}

fn copy_used(ring: &File, copy: &File) -> io::Result<()> {
    let slots = ring.metadata()?.len().saturating_sub(HEADER_BYTES as u64) / SLOT_BYTES as u64;
    let offset_of = |slot| HEADER_BYTES as u64 + slot * SLOT_BYTES as u64;
    let mut bytes = vec![0; SLOT_BYTES];
    // As a reader does: a slot's state before its records, and definitions after all slots.
    for offset in (0..slots).map(offset_of) {
        let (control, records) = bytes.split_at_mut(CONTROL_BYTES);
        ring.read_exact_at(control, offset)?;
        let state = State(control.first_chunk().copied().map_or(0, u64::from_le_bytes));
        let used = records.len().min(8 * state.words());
        ring.read_exact_at(&mut records[..used], offset + CONTROL_BYTES as u64)?;
        copy.write_all_at(&bytes[..CONTROL_BYTES + used], offset)?;
    }
    ring.read_exact_at(&mut bytes[..HEADER_BYTES], 0)?;
    copy.write_all_at(&bytes[..HEADER_BYTES], 0)?;
    copy.set_len(offset_of(slots))
}
