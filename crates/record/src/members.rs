//! The file through which the recorders of one job's ranks share a trace.
//!
//! It holds the job's name and size, then two bytes for each rank: its stage and its status.

use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use hetscope_trace::manifest::Finish;

use crate::job::{Job, MAX_RANKS};

const HEADER_BYTES: u64 = 8;
const ABSENT: u8 = 0;
const RUNNING: u8 = 1;
const EXITED: u8 = 2;
const SIGNALLED: u8 = 3;

/// Holds the file's lock.
pub struct Members {
    file: File,
    job: Job,
}

impl Members {
    /// Whether there is such a file, and not a user's of the same name.
    pub fn exists(path: &Path) -> bool {
        let mut header = [0; HEADER_BYTES as usize];
        match path.is_file().then(|| File::open(path)?.read_at(&mut header, 0)) {
            Some(Ok(0)) => true,
            Some(Ok(8)) => u64::from_le_bytes(header) as u32 <= MAX_RANKS,
            _ => false,
        }
    }

    pub fn lock(path: &Path, job: Job) -> io::Result<Members> {
        loop {
            let file =
                File::options().read(true).write(true).create(true).truncate(false).open(path)?;
            // A file system with no locks leaves the ranks to their luck.
            let _ = file.lock();
            // Whoever held the lock may have removed the file.
            if path.metadata().map(|about| about.ino()).ok() == Some(file.metadata()?.ino()) {
                return Ok(Members { file, job });
            }
        }
    }

    fn header(&self) -> [u8; HEADER_BYTES as usize] {
        (u64::from(self.job.name) << 32 | u64::from(self.job.size)).to_le_bytes()
    }

    fn own_offset(&self) -> u64 {
        HEADER_BYTES + 2 * u64::from(self.job.rank)
    }

    pub fn is_empty(&self) -> bool {
        self.file.metadata().is_ok_and(|about| about.len() == 0)
    }

    /// Whether the trace is of this job, and still lacks this rank. In an earlier run's trace,
    /// even one that was killed, the rank's place is taken.
    pub fn awaits_us(&self) -> bool {
        let (mut header, mut stage) = ([0; HEADER_BYTES as usize], [RUNNING]);
        self.file.read_exact_at(&mut header, 0).is_ok()
            && self.file.read_exact_at(&mut stage, self.own_offset()).is_ok()
            && (header, stage) == (self.header(), [ABSENT])
    }

    pub fn start_job(&self) -> io::Result<()> {
        self.file.set_len(0)?;
        self.file.write_all_at(&self.header(), 0)?;
        // Written, not left as a hole, so that leaving still works on a full disk.
        self.file.write_all_at(&vec![ABSENT; 2 * self.job.size as usize], HEADER_BYTES)
    }

    pub fn join(&self) -> io::Result<()> {
        self.file.write_all_at(&[RUNNING, 0], self.own_offset())
    }

    /// Returns how the job ended, if this rank is the last. `all_have_come` says that the ranks
    /// that are absent have no recorder, rather than one that is late.
    pub fn leave(&self, own: Finish, all_have_come: bool) -> io::Result<Option<Finish>> {
        let entry = match own.signal {
            Some(signal) => [SIGNALLED, signal as u8],
            None => [EXITED, own.exit_code.unwrap_or(0) as u8],
        };
        self.file.write_all_at(&entry, self.own_offset())?;
        let mut entries = vec![[0; 2]; self.job.size as usize];
        self.file.read_exact_at(entries.as_flattened_mut(), HEADER_BYTES)?;
        let is_awaited =
            |&[stage, _]: &[u8; 2]| stage == RUNNING || (stage == ABSENT && !all_have_come);
        if entries.iter().any(is_awaited) {
            return Ok(None);
        }
        Ok(Some(match entries.into_iter().find(|&[_, status]| status != 0) {
            Some([SIGNALLED, signal]) => {
                Finish { signal: Some(signal.into()), ..Finish::default() }
            }
            failed => Finish {
                exit_code: Some(failed.map_or(0, |[_, code]| code.into())),
                ..Finish::default()
            },
        }))
    }
}
