//! From an address in a file to its function, source file and line.

mod binary;
mod debug_file;

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use hetscope_trace::definition::{Module, Place};
use hetscope_trace::read::Definitions;

use crate::binary::Binary;

#[derive(Debug, thiserror::Error)]
pub enum SymbolError {
    #[error("{path} cannot be read ({cause}), so its code is shown without names")]
    Unreadable { path: PathBuf, cause: io::Error },
    #[error("{path} has changed since it was run, so its code is shown without names")]
    Changed { path: PathBuf },
}

/// Keeps each file loaded, since the processes of a job share theirs.
#[derive(Default)]
pub struct Symbolizer {
    /// Each version of each file that [`Symbolizer::hold`] has seen, by inode.
    held: HashMap<PathBuf, HashMap<u64, File>>,
    /// By path and build id. `None` for a file that could not be used.
    loaded: HashMap<(PathBuf, Vec<u8>), Option<Binary>>,
}

impl Symbolizer {
    /// Opens a file now, so that it still gives names after it has been deleted or rebuilt.
    pub fn hold(&mut self, path: &Path) {
        if let Ok(file) = binary::open(path) {
            self.hold_as(path, file);
        }
    }

    /// The same for a file that is open already, and that processes know by this path.
    pub fn hold_as(&mut self, path: &Path, file: File) {
        /// Well below the usual limit on descriptors.
        const MAX_HELD: usize = 400;

        if let Ok(about) = file.metadata()
            && self.held.len() < MAX_HELD
        {
            self.held.entry(path.into()).or_default().entry(about.ino()).or_insert(file);
        }
    }

    /// Names the places of a process's sites and stacks that have no names yet. Returns an error for each
    /// file that is of no use, the first time that it is needed.
    pub fn name_sites(&mut self, definitions: &mut Definitions) -> Vec<SymbolError> {
        let places = definitions.sites.values().map(|site| site.place);
        let places = places.chain(definitions.stacks.values().map(|stack| stack.place));
        let unnamed: BTreeSet<Place> =
            places.filter(|p| !definitions.names.contains_key(p)).collect();
        let mut errors = Vec::new();
        for place in unnamed {
            let module = definitions.modules.get(&place.module);
            let Some(module) = module.filter(|it| !it.path.starts_with(b"[")) else { continue };
            if let Some(binary) = self.binary(module, &mut errors) {
                definitions.names.insert(place, binary.frames(place.address));
            }
        }
        errors
    }

    fn binary(&mut self, module: &Module, errors: &mut Vec<SymbolError>) -> Option<&Binary> {
        let path = Path::new(OsStr::from_bytes(&module.path));
        let load = || {
            let held = self.held.get(path).into_iter().flat_map(HashMap::values);
            let mut versions =
                held.filter_map(|file| Binary::load(file, path, &module.build_id).ok());
            versions.next().or_else(|| {
                let loaded = binary::open(path)
                    .map_err(|cause| SymbolError::Unreadable { path: path.into(), cause })
                    .and_then(|file| Binary::load(&file, path, &module.build_id));
                loaded.map_err(|error| errors.push(error)).ok()
            })
        };
        self.loaded.entry((path.into(), module.build_id.to_vec())).or_insert_with(load).as_ref()
    }
}
