//! Tells by their contents which files at a path are traces, and of which tool.

use std::fs;
use std::path::{Path, PathBuf};

use hetscope_trace::manifest::Manifest;
use hetscope_trace::read::{monitor_files, process_stems};
use hetscope_trace::{TraceError, layout};

use crate::database::{self, Database};
use crate::error::{ImportError, Result};
use crate::model::Model;
use crate::rocprof::{rocpd, tables};
use crate::{Progress, chrome, nsys, otf2, perf, presentmon, stream};

const MAX_FILES: usize = 1 << 16;
/// rocprofv3 writes `FOLDER/HOST/FILE`, and with several passes `FOLDER/PASS/HOST/FILE`.
const MAX_LEVELS: usize = 3;

/// A folder may hold one run in several formats, so only the first of these that it has is read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Format {
    Otf2,
    Rocpd,
    RocprofTables,
    Nsight,
    Chrome,
    PresentMon,
    Perf,
}

type Converter = fn(&[PathBuf], &Path, &dyn Progress) -> Result<()>;

pub struct Inputs {
    format: Format,
    pub files: Vec<PathBuf>,
    /// Those beside them that are not read.
    pub others: Vec<PathBuf>,
}

/// A file that the user has named gets the benefit of the doubt.
fn recognise(path: &Path, is_named: bool) -> Result<Format> {
    let ((head, stream), path) = (stream::head(path)?, PathBuf::from(path));
    match &head[..] {
        _ if head.starts_with(hetscope_otf2::MAGIC) => Ok(Format::Otf2),
        _ if [database::MAGIC, perf::MAGIC].iter().any(|it| head.starts_with(it))
            && stream.is_packed =>
        {
            Err(ImportError::Packed { path })
        }
        _ if head.starts_with(perf::MAGIC) => Ok(Format::Perf),
        _ if head.starts_with(perf::BIG_ENDIAN_MAGIC) => Err(ImportError::BigEndian { path }),
        _ if head.starts_with(database::MAGIC) => {
            let format = |table| match nsys::has_table(table) {
                true => Some(Format::Nsight),
                false => rocpd::has_table(table).then_some(Format::Rocpd),
            };
            let database = Database::open(&path, &())?;
            database.tables().find_map(format).ok_or(ImportError::Unknown { path })
        }
        _ if head.starts_with(b"NVIDIA Tegra Profiler Report") => {
            Err(ImportError::NsightReport { path })
        }
        _ if chrome::is_likely(&head) => Ok(Format::Chrome),
        _ if tables::is_likely(&head) => Ok(Format::RocprofTables),
        _ if presentmon::is_likely(&head) => Ok(Format::PresentMon),
        // Its events may come after much else.
        _ if is_named && head.trim_ascii_start().starts_with(b"{") => Ok(Format::Chrome),
        _ if path.extension().is_some_and(|end| end == "otf2") => Ok(Format::Otf2),
        // The format is not published, so its first bytes may change.
        _ if path.extension().is_some_and(|end| end == "nsys-rep" || end == "qdrep") => {
            Err(ImportError::NsightReport { path })
        }
        _ => Err(match stream.failure {
            Some(cause) => ImportError::Read { path, cause },
            None => ImportError::Unknown { path },
        }),
    }
}

/// PyTorch's traces are often called `trace.json`, as our manifest is.
fn is_ours(folder: &Path) -> bool {
    let has = |files: Result<Vec<_>, _>| files.is_ok_and(|files| !files.is_empty());
    has(process_stems(folder))
        || has(monitor_files(folder))
        || matches!(Manifest::read(folder), Ok(_) | Err(TraceError::NewerFormat { .. }))
}

impl Inputs {
    /// None, if it is our own trace.
    pub fn find(path: &Path) -> Result<Option<Inputs>> {
        let about = fs::metadata(path).map_err(ImportError::reading(path))?;
        if about.is_file() {
            let format = recognise(path, true)?;
            return Ok(Some(Inputs { format, files: vec![path.into()], others: Vec::new() }));
        }
        match about.is_dir() {
            true if is_ours(path) => Ok(None),
            true => match Inputs::in_folder(path) {
                // The reader of traces says what is wrong with it.
                Err(ImportError::Unknown { .. }) if path.join(layout::MANIFEST).exists() => {
                    Ok(None)
                }
                found => found.map(Some),
            },
            false => Err(ImportError::NotAFile { path: path.into() }),
        }
    }

    /// Takes the highest level that has traces.
    fn in_folder(top: &Path) -> Result<Inputs> {
        let (mut folders, mut seen) = (vec![top.to_path_buf()], 0);
        let mut refusal = None;
        for _ in 0..MAX_LEVELS {
            let mut paths = Vec::new();
            for folder in std::mem::take(&mut folders) {
                match fs::read_dir(&folder) {
                    Ok(entries) => {
                        paths.extend(entries.flatten().take(MAX_FILES + 1).map(|it| it.path()))
                    }
                    Err(cause) if folder == top => return Err(ImportError::reading(top)(cause)),
                    Err(_) => {}
                }
                if seen + paths.len() > MAX_FILES {
                    return Err(ImportError::TooMany { what: "files", limit: MAX_FILES });
                }
            }
            seen += paths.len();
            paths.retain(|it| it.file_name().is_none_or(|it| it.as_encoded_bytes()[0] != b'.'));
            paths.sort();
            let (mut found, mut others) = (Vec::new(), Vec::new());
            for path in paths {
                if path.is_dir() {
                    folders.push(path);
                } else if path.is_file() {
                    match recognise(&path, false) {
                        Ok(format) => found.push((format, path)),
                        Err(ImportError::Unknown { .. }) => {}
                        Err(error) => {
                            // A report is what the export beside it was made from.
                            let is_source = matches!(error, ImportError::NsightReport { .. })
                                && path.with_extension("sqlite").exists();
                            others.extend((!is_source).then_some(path));
                            refusal.get_or_insert(error);
                        }
                    }
                }
            }
            if let Some(format) = found.iter().map(|(format, _)| *format).min() {
                let (own, rest): (Vec<_>, Vec<_>) =
                    found.into_iter().partition(|it| it.0 == format);
                others.extend(rest.into_iter().map(|(_, path)| path));
                let files = own.into_iter().map(|(_, path)| path).collect();
                return Ok(Inputs { format, files, others });
            }
        }
        Err(refusal.unwrap_or(ImportError::Unknown { path: top.into() }))
    }

    /// For a format that needs no model.
    pub fn direct_way(&self) -> Option<Converter> {
        match self.format {
            Format::Otf2 => Some(otf2::convert),
            Format::Perf => Some(perf::convert),
            _ => None,
        }
    }

    pub fn bytes(&self) -> u64 {
        self.files.iter().filter_map(|path| Some(fs::metadata(path).ok()?.len())).sum()
    }

    pub fn read(&self, model: &mut Model, progress: &dyn Progress) -> Result<()> {
        if !self.others.is_empty() {
            let names = self.others.iter().filter_map(|path| path.file_name());
            let names = Vec::from_iter(names.take(5).map(|name| name.to_string_lossy())).join(", ");
            let count = self.others.len();
            let (files, more) =
                (if count == 1 { "file" } else { "files" }, if count > 5 { ", ..." } else { "" });
            model.omissions.say(format!(
                "the import left out {count} {files} of another kind, or that cannot be read: {names}{more}"
            ));
        }
        let read = match self.format {
            Format::Otf2 | Format::Perf => return Ok(()),
            Format::Chrome => chrome::read,
            Format::Nsight => nsys::read,
            Format::PresentMon => presentmon::read,
            Format::Rocpd => rocpd::read,
            Format::RocprofTables => return tables::read(&self.files, model, progress),
        };
        for path in &self.files {
            match read(path, model, progress) {
                // One rank's file must not cost the others'.
                Err(ImportError::Unknown { .. } | ImportError::Database { .. })
                    if self.files.len() > 1 =>
                {
                    model.omissions.note(path, "is left out, as it cannot be read");
                }
                result => result?,
            }
        }
        if self.format == Format::Chrome {
            chrome::share_epoch(model);
        }
        Ok(())
    }
}
