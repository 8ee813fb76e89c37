//! Converts other tools' traces to ours, as `docs/importing.md` describes.
//!
//! A format's reader adds spans in any order to a `Model`, which sorts them on disk. One writer
//! then makes an ordinary trace of them. A new format is a reader and a variant of `Format`.
//! OTF2 is sorted already and has messages, and perf has only samples, so both go straight to the trace.

mod cache;
mod chrome;
mod database;
mod error;
mod find;
mod model;
mod nsys;
mod otf2;
mod perf;
mod presentmon;
mod rocprof;
mod stream;
mod write;

use std::path::{Path, PathBuf};

pub use self::cache::Cache;
pub use self::error::ImportError;
use self::find::Inputs;
use self::model::Model;

/// Is told how far an import has come.
pub trait Progress: Sync {
    fn begin(&self, _stage: &'static str, _work: u64) {}
    fn advance(&self, _work: u64) {}
}

impl Progress for () {}

/// A trace in our format. One that was converted stays on disk while this lives.
pub struct Opened {
    pub folder: PathBuf,
    _hold: Option<cache::Hold>,
}

/// Gives our own trace as it is, and another tool's as a converted copy.
pub fn open(path: &Path, cache: &Cache, progress: &dyn Progress) -> Result<Opened, ImportError> {
    let Some(inputs) = Inputs::find(path)? else {
        return Ok(Opened { folder: path.into(), _hold: None });
    };
    let convert = |folder: &Path| {
        if let Some(convert) = inputs.direct_way() {
            return convert(&inputs.files, folder, progress);
        }
        let mut model = Model::new(folder);
        progress.begin("importing", inputs.bytes());
        // On one of the pool's threads, so that no batch is handed over from outside it.
        rayon::scope(|_| inputs.read(&mut model, progress))?;
        write::trace(model, path, folder, progress)
    };
    let (folder, hold) = cache.get(&inputs, convert)?;
    Ok(Opened { folder, _hold: Some(hold) })
}
