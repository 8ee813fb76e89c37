//! Claims a folder for a trace, alone or with the other ranks, and closes it at the end.

use std::collections::BTreeSet;
use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use hetscope_trace::collection::{COUNTERS_FOLDER, THREAD_TRACES_FOLDER};
use hetscope_trace::layout::{
    FOCUS, LOG_EXTENSION, MANIFEST, MEMBERS, OVERFLOW, OVERFLOW_WORDS, PACK_EXTENSION, PROGRAMS,
    RING_EXTENSION, VIEW_CACHE,
};
use hetscope_trace::manifest::{Finish, Manifest};
use hetscope_trace::{TraceError, read};

use crate::job::Job;
use crate::members::Members;
use crate::{Options, RecordError, Warn, program};

pub struct Folder {
    path: PathBuf,
    absolute: PathBuf,
    job: Option<Job>,
    /// Whether the recorder made it, and not the user.
    is_new: bool,
}

/// Removes what the agent writes into a folder beside the trace, and the folder if that was all.
fn remove_results(folder: &Path) {
    const ENDINGS: [&str; 14] = [
        ".png",
        ".spv",
        ".vert",
        ".tesc",
        ".tese",
        ".geom",
        ".frag",
        ".comp",
        ".co",
        ".att",
        ".out",
        ".part",
        "_agent_info.csv",
        "_counter_collection.csv",
    ];
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        match entry.file_name().to_string_lossy() {
            name if name.starts_with("pass_") && entry.file_type().is_ok_and(|it| it.is_dir()) => {
                remove_results(&entry.path())
            }
            name if ENDINGS.iter().any(|it| name.ends_with(it)) => {
                _ = fs::remove_file(entry.path())
            }
            _ => {}
        }
    }
    _ = fs::remove_dir(folder);
}

impl Folder {
    pub fn claim(
        options: &Options,
        command: &[OsString],
        job: Option<Job>,
        manifest: &Manifest,
    ) -> Result<Folder, RecordError> {
        if let Some(path) = &options.output {
            return Folder::claim_at(path, options.force, job, manifest);
        }
        // Ranks pass over the same earlier traces, and so arrive at the same new one.
        let mut number = 1;
        loop {
            let mut name = program::main_name(command).to_owned();
            name.push(if number == 1 { ".trace".into() } else { format!("-{number}.trace") });
            match Folder::claim_at(name.as_ref(), options.force, job, manifest) {
                Err(
                    RecordError::EarlierTrace { .. }
                    | RecordError::Occupied { .. }
                    | RecordError::InUse { .. },
                ) => number += 1,
                claimed => return claimed,
            }
        }
    }

    fn claim_at(
        path: &Path,
        force: bool,
        job: Option<Job>,
        manifest: &Manifest,
    ) -> Result<Folder, RecordError> {
        let failed = TraceError::at(path);
        let is_new = !path.exists();
        match fs::create_dir_all(path) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => {
                return Err(RecordError::Occupied { path: path.into() });
            }
            created => created.map_err(&failed)?,
        }
        let folder = Folder {
            path: path.into(),
            absolute: path.canonicalize().map_err(&failed)?,
            job,
            is_new,
        };
        let has = |name| path.join(name).exists();
        let is_empty = fs::read_dir(path).map_err(&failed)?.next().is_none();
        // In this order, since the members' file comes before the others and goes after them.
        let has_members = || Members::exists(&path.join(MEMBERS));
        if !is_empty && !folder.is_trace() && !has_members() && !folder.is_trace() {
            return Err(RecordError::Occupied { path: path.into() });
        }
        if has(MANIFEST) && !has(MEMBERS) && !force {
            return Err(RecordError::EarlierTrace { path: path.into() });
        }
        let Some(job) = job else {
            return folder.start(force, manifest).map(|()| folder);
        };

        let members = Members::lock(&path.join(MEMBERS), job).map_err(&failed)?;
        if !members.awaits_us() {
            if let Err(error) = folder.start(force, manifest) {
                if members.is_empty() {
                    let _ = fs::remove_file(path.join(MEMBERS));
                }
                return Err(error);
            }
            members.start_job().map_err(&failed)?;
        }
        members.join().map_err(&failed)?;
        Ok(folder)
    }

    /// Another tool's `trace.json` does not make a folder ours.
    fn is_trace(&self) -> bool {
        matches!(Manifest::read(&self.path), Ok(_) | Err(TraceError::NewerFormat { .. }))
            || read::process_stems(&self.path).is_ok_and(|stems| !stems.is_empty())
    }

    /// Writes a new trace's first files.
    fn start(&self, force: bool, manifest: &Manifest) -> Result<(), RecordError> {
        let earlier = || RecordError::EarlierTrace { path: self.path.clone() };
        if self.is_trace() {
            force.then_some(()).ok_or_else(earlier)?;
            self.clear()?;
        }
        // Of two recorders that start at once, only one creates this.
        let overflow = self.path.join(OVERFLOW);
        let mut file = match File::create_new(&overflow) {
            Err(cause) if cause.kind() == ErrorKind::AlreadyExists => return Err(earlier()),
            file => file.map_err(TraceError::at(&overflow))?,
        };
        let written = (file.write_all(&[0; OVERFLOW_WORDS * size_of::<u64>()]))
            .and_then(|()| match manifest.focus.is_default() {
                true => Ok(()),
                false => fs::write(
                    self.path.join(FOCUS),
                    manifest.focus.encode(manifest.started_unix_ns),
                ),
            })
            .and_then(|()| fs::write(self.path.join(PROGRAMS), ""))
            .map_err(TraceError::at(&self.path))
            .and_then(|()| manifest.write(&self.path));
        Ok(written.inspect_err(|_| self.remove_own_files())?)
    }

    /// Removes an earlier trace's files, and nothing else that the user keeps there.
    fn clear(&self) -> Result<(), RecordError> {
        let stems = read::process_stems(&self.path)?;
        let rings = stems.iter().map(|stem| stem.with_extension(RING_EXTENSION));
        let is_held = |path| File::open(path).is_ok_and(|file| read::ring_is_held(&file));
        if rings.chain(read::monitor_files(&self.path)?).any(is_held) {
            return Err(RecordError::InUse { path: self.path.clone() });
        }
        for stem in stems {
            for extension in [PACK_EXTENSION, LOG_EXTENSION, RING_EXTENSION, "tmp"] {
                let path = stem.with_extension(extension);
                match fs::remove_file(&path) {
                    Err(cause) if cause.kind() == ErrorKind::NotFound => {}
                    removed => removed.map_err(TraceError::at(&path))?,
                }
            }
        }
        for name in [
            hetscope_trace::layout::CODE_FOLDER,
            hetscope_trace::layout::CAPTURE_FOLDER,
            COUNTERS_FOLDER,
            THREAD_TRACES_FOLDER,
        ] {
            remove_results(&self.path.join(name));
        }
        self.remove_own_files();
        Ok(())
    }

    fn remove_own_files(&self) {
        let members = self.job.is_none().then_some(MEMBERS);
        for name in [MANIFEST, FOCUS, OVERFLOW, PROGRAMS, VIEW_CACHE].into_iter().chain(members) {
            let _ = fs::remove_file(self.path.join(name));
        }
        read::monitor_files(&self.path).iter().flatten().for_each(|path| _ = fs::remove_file(path));
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn absolute(&self) -> &Path {
        &self.absolute
    }

    /// Takes back the claim, since the program did not start.
    pub fn abandon(&self) {
        if self.job.is_none() {
            self.remove_own_files();
            if self.is_new {
                let _ = fs::remove_dir(&self.path);
            }
        }
    }

    /// Returns whether this recorder is the last, in which case it closes the trace and shows
    /// `each_program` every program that was started.
    pub fn leave(
        &self,
        own: Finish,
        saw_rank: bool,
        warn: Warn,
        mut each_program: impl FnMut(&Path),
    ) -> bool {
        let folder = &self.absolute;
        let members = self.job.map(|job| Members::lock(&folder.join(MEMBERS), job)).transpose();
        // No rank gets through `MPI_Init` before all have started.
        let finish = members.and_then(|members| match &members {
            Some(file) => Ok((file.leave(own, saw_rank)?, members)),
            None => Ok((Some(own), None)),
        });
        let (finish, _lock) = match finish {
            Ok((Some(finish), lock)) => (finish, lock),
            Ok((None, _)) => return false,
            Err(cause) => {
                warn(&format!("cannot tell the other ranks of this one's end: {cause}"));
                return false;
            }
        };

        let programs = fs::read(folder.join(PROGRAMS)).unwrap_or_default();
        let programs: BTreeSet<_> = programs.split(|&byte| byte == 0).collect();
        programs.into_iter().for_each(|path| each_program(OsStr::from_bytes(path).as_ref()));
        let _ = fs::remove_file(folder.join(PROGRAMS));
        if read::Loss::of_overflow(folder).any().is_none() {
            let _ = fs::remove_file(folder.join(OVERFLOW));
        }
        let closed = Manifest::read(folder).and_then(|manifest| {
            let (processes, monitors) =
                (read::process_stems(folder)?, read::monitor_files(folder)?);
            let finish = Finish { processes: processes.len(), monitors: monitors.len(), ..finish };
            Manifest { finish: Some(finish), ..manifest }.write(folder)
        });
        if let Err(error) = closed {
            warn(&format!("cannot note the run's end in {error}"));
        }
        let _ = fs::remove_file(folder.join(MEMBERS));
        true
    }
}
