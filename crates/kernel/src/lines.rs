//! From an instruction's address to its line of source.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::sync::Arc;

use addr2line::gimli::{Dwarf, DwarfSections, EndianSlice, LittleEndian};
use encoding_rs_io::DecodeReaderBytesBuilder;
use hetscope_isa::CodeObject;
use rustc_hash::FxHashMap;

use crate::report::Place;

const MAX_SOURCE_BYTES: u64 = 4 << 20;
/// Parts of the paths of compilers' and ROCm's headers, whose inlined code goes by its caller's line.
const LIBRARIES: [&str; 6] =
    ["/usr/include/", "/usr/lib/", "/opt/rocm", "/lib/clang/", "/include/hip/", "/include/c++/"];

fn is_library(file: &str) -> bool {
    LIBRARIES.iter().any(|it| file.contains(it))
}

impl Place {
    pub fn is_library(&self) -> bool {
        is_library(&self.file)
    }
}

/// Stretches of addresses, in order.
#[derive(Default)]
pub struct Lines(Vec<(Range<u64>, Place)>);

impl Lines {
    /// Debug information that is missing or damaged gives no lines.
    pub fn read(object: &[u8]) -> Lines {
        let load = |id: addr2line::gimli::SectionId| {
            Ok::<_, ()>(CodeObject::debug_section(object, id.name()).unwrap_or_default())
        };
        let sections = DwarfSections::load(load).unwrap_or_default();
        Lines::of(sections.borrow(|bytes| EndianSlice::new(bytes, LittleEndian)))
            .unwrap_or_default()
    }

    fn of(dwarf: Dwarf<EndianSlice<LittleEndian>>) -> Option<Lines> {
        let context = addr2line::Context::from_dwarf(dwarf).ok()?;
        let (mut files, mut all) = (FxHashMap::<&str, (Arc<str>, bool)>::default(), Vec::new());
        let mut place = |location: &addr2line::Location<'_>, file| {
            let (file, is_library) =
                files.entry(file).or_insert_with(|| (file.into(), is_library(file)));
            Some((
                Place { file: file.clone(), line: location.line.filter(|&line| line > 0)? },
                *is_library,
            ))
        };
        for (address, size, location) in context.find_location_range(0, u64::MAX).ok()? {
            let Some((mut found, mut is_library)) =
                location.file.and_then(|file| place(&location, file))
            else {
                continue;
            };
            let mut frames =
                is_library.then(|| context.find_frames(address).skip_all_loads().ok()).flatten();
            while is_library && let Some(frame) = frames.as_mut().and_then(|it| it.next().ok()?) {
                if let Some((caller, false)) = frame.location.and_then(|it| place(&it, it.file?)) {
                    (found, is_library) = (caller, false);
                }
            }
            all.push((address..address.saturating_add(size), found));
        }
        all.sort_by_key(|(range, _)| range.start);
        Some(Lines(all))
    }

    pub fn at(&self, address: u64) -> Option<&Place> {
        let (range, place) = self
            .0
            .get(self.0.partition_point(|(range, _)| range.start <= address).checked_sub(1)?)?;
        range.contains(&address).then_some(place)
    }
}

/// Nothing, unless it is a regular file of at most 4 MiB.
pub fn source_lines(path: &str) -> Vec<String> {
    let read = || {
        std::fs::metadata(path)
            .ok()
            .filter(|about| about.is_file() && about.len() <= MAX_SOURCE_BYTES)?;
        let mut bytes = Vec::new();
        let file = File::open(path).ok()?.take(MAX_SOURCE_BYTES);
        DecodeReaderBytesBuilder::new().strip_bom(true).build(file).read_to_end(&mut bytes).ok()?;
        Some(String::from_utf8_lossy(&bytes).lines().map(Into::into).collect())
    };
    read().unwrap_or_default()
}
