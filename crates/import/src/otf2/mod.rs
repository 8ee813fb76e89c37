//! OTF2 archives, as Score-P, EZTrace and hetscope write them.

mod catalogue;
mod local;
mod location;
mod messages;
mod output;
mod regions;

use std::collections::BTreeSet;
use std::io::Read;
use std::path::{Path, PathBuf};

use hetscope_otf2::{Anchor, Archive};
use hetscope_trace::definition::Definition;
use hetscope_trace::manifest::{Finish, Manifest};
use hetscope_trace::write::PackWriter;
use rayon::prelude::*;

use self::catalogue::Catalogue;
use self::output::Output;
use crate::Progress;
use crate::error::{ImportError, Result};

/// Each pack that is being written takes some megabytes.
const MAX_AT_ONCE: usize = 4;

/// What could not be carried over.
#[derive(Default)]
struct Omissions {
    /// Each file that is missing or damaged, with the reason.
    files: BTreeSet<String>,
    too_deep: u64,
    /// Receives that were posted, less those that were completed.
    open_receives: i64,
}

impl Omissions {
    fn add(&mut self, other: Omissions) {
        self.files.extend(other.files);
        (self.too_deep, self.open_receives) =
            (self.too_deep + other.too_deep, self.open_receives + other.open_receives);
    }

    fn sentences(&self, is_eztrace: bool) -> impl Iterator<Item = String> {
        let more = match self.files.len() {
            ..2 => String::new(),
            count => format!(", as for {} more files", count - 1),
        };
        let files = self
            .files
            .first()
            .map(|file| format!("the rest of a location's events is left out: {file}{more}"));
        let deep = (self.too_deep > 0)
            .then(|| format!("{} calls are left out, since they nest too deeply", self.too_deep));
        let open = (self.open_receives > 0 && is_eztrace).then(|| {
            format!("EZTrace has not recorded the end of {} nonblocking receives, so the waits for those are missing", self.open_receives)
        });
        files.into_iter().chain(deep).chain(open)
    }
}

/// Converts the first of these archives.
pub fn convert(anchors: &[PathBuf], folder: &Path, progress: &dyn Progress) -> Result<()> {
    let path = &anchors[0];
    let mut bytes = Vec::new();
    let read =
        std::fs::File::open(path).and_then(|file| file.take(1 << 20).read_to_end(&mut bytes));
    read.map_err(ImportError::reading(path))?;
    let anchor = Anchor::decode(&bytes)
        .map_err(|cause| ImportError::Archive { path: path.clone(), cause: cause.into() })?;
    let catalogue = &Catalogue::read(Archive::of(path), anchor)?;

    let locations = catalogue.processes.iter().flat_map(|process| &process.locations);
    let sizes =
        locations.filter_map(|location| catalogue.archive.events(location.id).metadata().ok());
    progress.begin("importing", sizes.map(|about| about.len()).sum());
    let write = |process: &catalogue::Process| -> Result<(Option<PackWriter>, Omissions)> {
        let (mut output, mut omissions) =
            (Output::new(catalogue, process, folder)?, Omissions::default());
        process.locations.iter().try_for_each(|location| {
            location::convert(location, &mut output, &mut omissions, progress)
        })?;
        Ok((output.finish()?, omissions))
    };
    // The last pack stays open for the notices, which count what all packs left out.
    let (mut last, mut count, mut omissions) = (None, 0, Omissions::default());
    for round in catalogue.processes.chunks(MAX_AT_ONCE) {
        for (pack, own) in round.par_iter().map(write).collect::<Result<Vec<_>>>()? {
            omissions.add(own);
            count += usize::from(pack.is_some());
            pack.and_then(|pack| last.replace(pack)).map(PackWriter::finish).transpose()?;
        }
    }
    let others = anchors
        .get(1)
        .map(|_| format!("the folder has several archives, and only {} is read", path.display()));
    let notices = Vec::from_iter(omissions.sentences(catalogue.is_eztrace).chain(others));
    let Some(mut pack) = last else {
        return Err(ImportError::Empty { path: path.clone(), notices });
    };
    notices.into_iter().try_for_each(|notice| pack.define(&Definition::Notice(notice.into())))?;
    pack.finish()?;

    let manifest = Manifest {
        imported_from: Some(catalogue.tool().into()),
        host: catalogue.processes[0].host.clone(),
        started_unix_ns: catalogue.unix_ns,
        finish: Some(Finish { processes: count, ..Finish::default() }),
        ..Manifest::new()
    };
    Ok(manifest.write(folder)?)
}
