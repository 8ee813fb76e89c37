//! The files of an archive in the Open Trace Format 2, as versions 1.2 to 3 of its library write them.
//!
//! An archive is an anchor `NAME.otf2`, the definitions `NAME.def`, and for each *location* the files
//! `NAME/ID.evt` and `NAME/ID.def`. All but the anchor are chunks of one size, which hold records.

mod anchor;
mod chunks;
pub mod codes;
mod fields;
mod records;

use std::path::{Path, PathBuf};

pub use self::anchor::{Anchor, MAGIC, MAX_CHUNK_BYTES, MIN_CHUNK_BYTES};
pub use self::chunks::{Reader, Writer};
pub use self::fields::{Attribute, Few, Fixed, IdMap, Readings};
pub use self::records::{Definition, Event, Local, Record};

/// Stands for no reference.
pub const NONE: u32 = u32::MAX;

/// The paths of an archive's files.
pub struct Archive {
    pub anchor: PathBuf,
    pub definitions: PathBuf,
    pub folder: PathBuf,
}

impl Archive {
    pub fn of(anchor: &Path) -> Archive {
        Archive {
            anchor: anchor.into(),
            definitions: anchor.with_extension("def"),
            folder: anchor.with_extension(""),
        }
    }

    pub fn events(&self, location: u64) -> PathBuf {
        self.folder.join(format!("{location}.evt"))
    }

    pub fn local(&self, location: u64) -> PathBuf {
        self.folder.join(format!("{location}.def"))
    }
}
