//! An OTF2 archive, for Vampir, ViTE and Scalasca's tools.

mod catalogue;
mod events;

use std::fs;
use std::io::{self, ErrorKind};
use std::path::Path;

use hetscope_analysis::Meter;
use hetscope_analysis::sites::Sites;
use hetscope_otf2::{Anchor, Archive, Event, Local, MAX_CHUNK_BYTES, MIN_CHUNK_BYTES, Writer};
use hetscope_trace::read::Trace;
use rayon::prelude::*;

use self::catalogue::Catalogue;
use crate::ExportError;
use crate::stream::{self, Losses};

/// Removes an archive's files, and nothing else. Several processes may do so at once.
pub fn remove(anchor: &Path) -> Result<(), ExportError> {
    let archive = Archive::of(anchor);
    let is_own = |path: &Path| {
        path.extension().is_some_and(|end| end == "evt" || end == "def")
            && path
                .file_stem()
                .and_then(|stem| stem.to_str())
                .is_some_and(|stem| stem.parse::<u64>().is_ok())
    };
    let files =
        fs::read_dir(&archive.folder).into_iter().flatten().flatten().map(|entry| entry.path());
    for path in
        [archive.anchor, archive.definitions].into_iter().chain(files.filter(|path| is_own(path)))
    {
        match fs::remove_file(&path) {
            Err(cause)
                if [ErrorKind::NotFound, ErrorKind::NotADirectory].contains(&cause.kind()) => {}
            removed => removed.map_err(ExportError::at(&path))?,
        }
    }
    let _ = fs::remove_dir(&archive.folder);
    Ok(())
}

/// Replaces the archive of this anchor, which is written last. Returns sentences on what is left out.
pub fn write(
    trace: &Trace,
    sites: &Sites,
    anchor: &Path,
    meter: &dyn Meter,
) -> Result<Vec<String>, ExportError> {
    let (archive, catalogue) = (Archive::of(anchor), Catalogue::new(trace, sites)?);
    remove(anchor)?;
    fs::create_dir_all(&archive.folder).map_err(ExportError::at(&archive.folder))?;
    meter.begin("exporting", stream::work(trace));
    let written = write_files(trace, &catalogue, &archive, meter).map_err(ExportError::at(anchor));
    written.inspect_err(|_| drop(remove(anchor))).map(|losses| losses.sentences())
}

fn write_files(
    trace: &Trace,
    catalogue: &Catalogue,
    archive: &Archive,
    meter: &dyn Meter,
) -> io::Result<Losses> {
    let sources = (0..trace.processes.len() + trace.monitors.len()).into_par_iter();
    let written: Vec<_> = sources
        .map(|source| events::write(trace, catalogue, source, archive, meter))
        .collect::<Result<_, _>>()?;
    let (mut counts, mut losses, mut end) = (Vec::new(), Losses::default(), 0);
    for source in written {
        counts.extend(source.counts);
        (losses, end) = (losses.merge(source.losses), end.max(source.end));
    }
    // A missing rank's location has no events.
    for location in counts.len()..catalogue.location_count() {
        counts
            .push(Writer::<Event>::new(archive.events(location as u64), MIN_CHUNK_BYTES).finish()?);
    }

    let definition_chunk_bytes =
        catalogue.largest_record().next_multiple_of(MIN_CHUNK_BYTES).min(MAX_CHUNK_BYTES);
    let (mut writer, mut definitions) =
        (Writer::new(archive.definitions.clone(), definition_chunk_bytes), 0);
    for definition in catalogue.definitions(&counts, end) {
        writer.put(&definition)?;
        definitions += 1;
    }
    writer.finish()?;
    let locations = counts.len() as u64;
    for location in 0..locations {
        Writer::<Local>::new(archive.local(location), definition_chunk_bytes).finish()?;
    }
    let creator = concat!("hetscope ", env!("CARGO_PKG_VERSION")).into();
    let anchor = Anchor {
        event_chunk_bytes: MIN_CHUNK_BYTES,
        definition_chunk_bytes,
        locations,
        definitions,
        creator,
    };
    fs::write(&archive.anchor, anchor.encode(trace.manifest.started_unix_ns | 1))?;
    Ok(losses)
}
