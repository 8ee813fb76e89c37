//! Keeps a large trace's coarsest index and first page for the next time. It may be deleted.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use hetscope_analysis::sites::Sites;
use hetscope_trace::definition::Ending;
use hetscope_trace::layout::VIEW_CACHE;
use hetscope_trace::read::Trace;
use serde_json::value::RawValue;

use super::Index;
use super::index::Summary;

/// A trace with fewer bytes of unpacked events is read before the page has loaded.
const WORTHWHILE_BYTES: u64 = 32 << 20;
const MAX_BYTES: u64 = 1 << 30;

type Stored = (u64, Vec<Summary>, Option<String>);

pub struct Cache {
    /// Stands for the trace's contents and for this program.
    key: u64,
    /// In the trace and, for when that is read-only, in the user's cache.
    paths: Vec<PathBuf>,
}

impl Cache {
    /// A trace that is not all packed may still change, and has none.
    pub fn of(trace: &Trace, folder: &Path) -> Option<Cache> {
        let bytes: u64 = trace.processes.iter().map(|process| process.event_bytes()).sum();
        let may_change = trace.processes.iter().any(|process| !process.is_packed())
            || trace.monitors.iter().any(|it| it.definitions.end.ending == Ending::Running);
        if bytes < WORTHWHILE_BYTES || may_change {
            return None;
        }
        let mut hasher = DefaultHasher::new();
        let program = Path::new("/proc/self/exe");
        for path in trace.sources().map(|process| process.path.as_path()).chain([program]) {
            let about = fs::metadata(path).ok()?;
            (path.file_name(), about.len(), about.modified().ok()).hash(&mut hasher);
        }
        serde_json::to_string(&trace.manifest).ok().hash(&mut hasher);
        let key = hasher.finish();

        let folder = fs::canonicalize(folder).ok()?;
        let name =
            format!("{:08x}.{VIEW_CACHE}", crc32fast::hash(folder.as_os_str().as_encoded_bytes()));
        let own = hetscope_trace::cache::folder();
        let paths = [Some(folder.join(VIEW_CACHE)), own.map(|own| own.join(name))];
        Some(Cache { key, paths: paths.into_iter().flatten().collect() })
    }

    /// Fills the index, and gives the first page's answers if it has them.
    pub fn load(&self, index: &mut Index, sites: &Sites) -> Option<Option<Box<RawValue>>> {
        let read = |path: &PathBuf| {
            fs::metadata(path).ok().filter(|about| about.is_file() && about.len() <= MAX_BYTES)?;
            let mut bytes = Vec::new();
            fs::File::open(path).ok()?.read_to_end(&mut bytes).ok()?;
            decode(&bytes).filter(|stored| stored.0 == self.key)
        };
        let (_, summaries, answers) = self.paths.iter().find_map(read)?;
        index.restore(summaries, sites)?;
        Some(answers.and_then(|json| RawValue::from_string(json).ok()))
    }

    /// Where it cannot, the next start is only slower.
    pub fn store(&self, index: &Index, answers: Option<String>) {
        let Some(bytes) = index.to_cache().and_then(|all| encode(&(self.key, all, answers))) else {
            return;
        };
        // A trace that was deleted meanwhile must not come back as a folder, nor leave a cache.
        if !self.paths[0].parent().is_some_and(Path::is_dir) {
            return;
        }
        let write = |path: &&PathBuf| {
            let folder = path.parent().unwrap_or(path);
            let draft =
                fs::create_dir_all(folder).and_then(|()| tempfile::NamedTempFile::new_in(folder));
            draft.is_ok_and(|mut draft| {
                draft.write_all(&bytes).is_ok() && draft.persist(path).is_ok()
            })
        };
        self.paths.iter().find(write);
    }
}

fn encode(stored: &Stored) -> Option<Vec<u8>> {
    let mut bytes = postcard::to_allocvec(stored).ok()?;
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    Some(bytes)
}

fn decode(bytes: &[u8]) -> Option<Stored> {
    let (body, check) = bytes.split_last_chunk()?;
    (crc32fast::hash(body).to_le_bytes() == *check).then(|| postcard::from_bytes(body).ok())?
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::Index;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn it_comes_back_whole_or_not_at_all(key: u64, sites: Vec<u32>, text: String, at: Index, bits in 1..=u8::MAX) {
            let summary = Summary { levels: Vec::new(), sites: sites.clone().into(), lasting: 2 };
            let mut bytes = encode(&(key, vec![summary], Some(text.clone()))).unwrap();
            let (found, summaries, answers) = decode(&bytes).unwrap();
            prop_assert_eq!((found, summaries[0].sites.to_vec(), answers), (key, sites, Some(text)));
            prop_assert!(decode(&bytes[..at.index(bytes.len())]).is_none());
            *at.get_mut(&mut bytes) ^= bits;
            prop_assert!(decode(&bytes).is_none());
        }
    }
}
