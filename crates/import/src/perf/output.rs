//! Writes perf's samples as a monitor, and names their code from the files that are still here.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::SystemTime;

use hetscope_sampler::Batch;
use hetscope_sampler::recorded::{Finder, Recorded};
use hetscope_symbols::Symbolizer;
use hetscope_trace::definition::{Definition, End, Ending, Names, ProcessInfo, TrackId};
use hetscope_trace::layout::MONITOR_EXTENSION;
use hetscope_trace::read::Definitions;
use hetscope_trace::runtime::file_name;
use hetscope_trace::write::{PackWriter, TrackWriter};

use super::survey::Survey;
use crate::error::Result;

/// A file counts if it has the build id on record, or with none, if this is its host and it has not changed since.
pub fn finder(survey: &Survey, written: SystemTime) -> Finder {
    let here = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
    let (is_here, ids) =
        (survey.host.as_deref().is_none_or(|it| it == here.trim_end()), survey.build_ids.clone());
    Box::new(move |path| {
        let id = ids.get(path).cloned().unwrap_or_default();
        let digits: String = id.iter().map(|byte| format!("{byte:02x}")).collect();
        let kept = std::env::home_dir()
            .zip(digits.split_at_checked(2))
            .map(|(home, (first, rest))| home.join(format!(".debug/.build-id/{first}/{rest}/elf")));
        let fits = |about: fs::Metadata| {
            about.is_file()
                && (!id.is_empty() || (is_here && about.modified().is_ok_and(|it| it <= written)))
        };
        let paths =
            path.starts_with(b"/").then(|| OsStr::from_bytes(path).into()).into_iter().chain(kept);
        paths
            .filter(|it| it.metadata().is_ok_and(fits))
            .filter_map(|it| Some((File::open(it).ok()?, id.clone())))
            .collect()
    })
}

pub struct Output {
    pack: PackWriter,
    tracks: BTreeMap<TrackId, TrackWriter>,
    /// The modules and stacks so far.
    code: Definitions,
}

impl Output {
    pub fn new(folder: &Path, host: &str) -> Result<Output> {
        let mut pack =
            PackWriter::create(&folder.join(format!("perf-0-{:016x}.{MONITOR_EXTENSION}", 0)))?;
        pack.define(&Definition::Process(ProcessInfo {
            host: host.as_bytes().into(),
            ..ProcessInfo::default()
        }))?;
        Ok(Output { pack, tracks: BTreeMap::new(), code: Definitions::default() })
    }

    pub fn define(&mut self, definition: Definition<'static>) -> Result<()> {
        self.pack.define(&definition)?;
        if matches!(definition, Definition::Module(_) | Definition::Stack(_)) {
            self.code.add(definition);
        }
        Ok(())
    }

    pub fn store(&mut self, Batch { definitions, samples, notices }: Batch) -> Result<()> {
        let notices = notices.into_iter().map(|it| Definition::Notice(it.into()));
        definitions.into_iter().chain(notices).try_for_each(|it| self.define(it))?;
        for (track, time, point) in samples {
            let writer = self.tracks.entry(track).or_insert_with(|| TrackWriter::new(track, time));
            writer.flush_if_full(&mut self.pack)?;
            writer.point(time, point);
        }
        Ok(())
    }

    pub fn finish(mut self, recorded: Recorded, mut notices: Vec<String>) -> Result<()> {
        let (mut symbolizer, mut found) = (Symbolizer::default(), BTreeSet::new());
        self.store(recorded.finish(|path, file| {
            found.insert(path.as_os_str().as_bytes().to_vec());
            symbolizer.hold_as(path, file);
        }))?;
        let missing = self
            .code
            .modules
            .extract_if(.., |_, it| it.path.starts_with(b"/") && !found.contains(&*it.path));
        let missing = Vec::from_iter(
            missing.map(|(_, it)| String::from_utf8_lossy(file_name(&it.path)).into_owned()),
        );
        if !missing.is_empty() {
            let more = if missing.len() > 3 {
                format!(" and {} more", missing.len() - 3)
            } else {
                String::new()
            };
            notices.push(format!(
                "the code of {}{more} has no names, since the files that ran are not here; `perf archive` brings them, and `touch -a` on the recording then has it read again",
                missing[..missing.len().min(3)].join(", ")
            ));
        }
        notices.extend(symbolizer.name_sites(&mut self.code).iter().map(ToString::to_string));
        for (place, frames) in std::mem::take(&mut self.code.names) {
            self.define(Definition::Names(Names { place, frames: frames.into() }))?;
        }
        self.store(Batch { notices, ..Batch::default() })?;
        self.define(Definition::End(End { ending: Ending::Exited, ..End::default() }))?;
        self.tracks.values_mut().try_for_each(|it| it.flush(&mut self.pack))?;
        Ok(self.pack.finish()?)
    }
}
