//! Finds a capture's streams and code objects, and decodes the streams side by side.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use rayon::prelude::*;

use crate::object::Object;
use crate::report::Report;
use crate::{SqttError, stream, summary};

pub const MAX_FILES: usize = 1_000_000;
/// rocprofv3 makes a folder for the host, and users one for each rank.
const MAX_DEPTH: usize = 3;
/// Over all streams.
const SHOWN_WAVES: usize = 4096;

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// None means all.
    pub engines: Vec<u32>,
    pub dispatches: Vec<u32>,
    pub with_waves: bool,
}

/// A file named `PROCESS_AGENT_shader_engine_ENGINE_DISPATCH.att`, or anything else with that ending.
pub struct Source {
    pub path: PathBuf,
    pub engine: Option<u32>,
    pub dispatch: Option<u32>,
    owner: Option<PathBuf>,
}

/// The folder and the process, from what a name has before its last `_`.
fn owner(path: &Path, start: &str) -> PathBuf {
    path.with_file_name(start.rsplit_once('_').map_or(start, |it| it.0))
}

fn stem<'a>(path: &'a Path, ending: &str) -> Option<&'a str> {
    path.extension()?.eq_ignore_ascii_case(ending).then(|| path.file_stem()?.to_str())?
}

impl Source {
    fn new(path: &Path) -> Source {
        let parts = stem(path, "att").and_then(|stem| stem.rsplit_once("_shader_engine_"));
        let number = |at| parts?.1.split('_').nth(at)?.parse().ok();
        let owner = parts.map(|(start, _)| owner(path, start));
        Source { path: path.into(), engine: number(0), dispatch: number(1), owner }
    }

    /// Ids are a process's own, so that process's file comes first, and then one beside the stream.
    fn object<'a>(&self, objects: &'a [(PathBuf, Object)], id: u64) -> Option<&'a Object> {
        let distance = |owner: &PathBuf| {
            (Some(owner) != self.owner.as_ref(), owner.parent() != self.path.parent())
        };
        let first = objects.partition_point(|it| it.1.id < id);
        let candidates = objects[first..].iter().take_while(|it| it.1.id == id);
        candidates.min_by_key(|it| distance(&it.0)).map(|it| &it.1)
    }
}

pub fn map(path: &Path) -> io::Result<Mmap> {
    // SAFETY: a capture is not written to while it is read.
    unsafe { Mmap::map(&File::open(path)?) }
}

fn list(folder: &Path, depth: usize, files: &mut Vec<PathBuf>) -> Result<(), SqttError> {
    let unreadable = |cause| SqttError::Read { path: folder.into(), cause };
    for entry in fs::read_dir(folder).map_err(unreadable)? {
        let entry = entry.map_err(unreadable)?;
        match entry.file_type().map_err(unreadable)?.is_dir() {
            true if depth > 0 => list(&entry.path(), depth - 1, files)?,
            _ if files.len() == MAX_FILES => return Err(SqttError::TooManyFiles(folder.into())),
            _ => files.extend(Some(entry.path()).filter(|it| it.is_file())),
        }
    }
    Ok(())
}

fn choose(all: Vec<Source>, options: &Options) -> Result<Vec<Source>, SqttError> {
    let names = |number: fn(&Source) -> Option<u32>| {
        let numbers = BTreeSet::from_iter(all.iter().filter_map(number));
        Vec::from_iter(numbers.iter().map(u32::to_string)).join(", ")
    };
    let (engines, dispatches) = (names(|it| it.engine), names(|it| it.dispatch));
    let has = |wanted: &[u32], own: Option<u32>| {
        wanted.is_empty() || own.is_some_and(|own| wanted.contains(&own))
    };
    let is_chosen =
        |it: &Source| has(&options.engines, it.engine) && has(&options.dispatches, it.dispatch);
    let mut chosen = Vec::from_iter(all.into_iter().filter(is_chosen));
    chosen.sort_by_key(|it| (it.dispatch, it.engine));
    (!chosen.is_empty()).then_some(chosen).ok_or(SqttError::NoneChosen { engines, dispatches })
}

/// `path` is a capture's folder, or one of its streams.
pub fn decode(path: &Path, options: &Options) -> Result<Report, SqttError> {
    let about = fs::metadata(path).map_err(|cause| SqttError::Read { path: path.into(), cause })?;
    let (mut files, beside) = (Vec::new(), Path::new(".").join(path).with_file_name(""));
    if about.is_file() { list(&beside, 0, &mut files) } else { list(path, MAX_DEPTH, &mut files) }?;
    files.sort();
    let sources = match about.is_file() {
        true => vec![Source::new(&Path::new(".").join(path))],
        false => {
            files.iter().filter(|it| stem(it, "att").is_some()).map(|it| Source::new(it)).collect()
        }
    };
    if sources.is_empty() {
        return Err(SqttError::NoStreams(path.into()));
    }
    let sources = choose(sources, options)?;
    let object = |path: &PathBuf| {
        let (start, id) = stem(path, "out")?.rsplit_once("code_object_id_")?;
        Some((owner(path, start.trim_end_matches('_')), Object::new(path, id.parse().ok()?)))
    };
    let mut objects = Vec::from_iter(files.iter().filter_map(object));
    objects.sort_by_key(|it| it.1.id);

    let shown_waves = if options.with_waves { (SHOWN_WAVES / sources.len()).max(1) } else { 0 };
    let read = |source: &Source| {
        let path = || source.path.clone();
        let bytes = map(&source.path).map_err(|cause| SqttError::Read { path: path(), cause })?;
        stream::decode(&bytes, &|id| source.object(&objects, id), shown_waves)
            .ok_or_else(|| SqttError::NotATrace(path()))
    };
    let (mut streams, mut failures) = (Vec::new(), Vec::new());
    for (source, result) in sources.iter().zip(sources.par_iter().map(read).collect::<Vec<_>>()) {
        match result {
            Ok(stream) => streams.push((source, stream)),
            Err(cause) => failures.push(cause),
        }
    }
    if streams.is_empty() {
        return Err(failures.swap_remove(0));
    }
    let mut report = summary::report(streams);
    report.warnings.extend(failures.iter().take(10).map(|cause| format!("left out: {cause}")));
    Ok(report)
}
