//! The runtime's list of loaded code objects, which it keeps for debuggers as `ld.so` keeps its own.

use std::ffi::{CStr, OsString};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use zerocopy::FromBytes;

/// The list is in memory that the program may have overwritten.
const MOST_LINKS: usize = 1 << 16;
const MOST_NAME_BYTES: u64 = 16 << 10;
const MOST_OBJECT_BYTES: u64 = 2 << 30;

/// Fills the bytes from an address of the process, and says whether all were there.
pub trait Peek: Fn(u64, &mut [u8]) -> bool {}
impl<T: Fn(u64, &mut [u8]) -> bool> Peek for T {}

crate::layouts! {
    /// The start of `r_debug`. Its version is the trap handler's, and the loader calls `hook` around each change.
    List { version: u32, pad: u32, first: u64, hook: u64, is_changing: u32, pad2: u32 }
    /// The start of `link_map`. `name` points to a [`Source`] as text.
    Link { load: u64, name: u64, dynamic: u64, next: u64 }
}

impl List {
    pub fn links(&self, peek: impl Peek) -> impl Iterator<Item = Link> {
        let link = move |address: u64| {
            let mut bytes = [0; size_of::<Link>()];
            Link::read_from_bytes((address != 0 && peek(address, &mut bytes)).then_some(&bytes)?)
                .ok()
        };
        std::iter::successors(link(self.first), move |it| link(it.next)).take(MOST_LINKS)
    }
}

impl Link {
    pub fn uri(&self, peek: impl Peek) -> Option<String> {
        let mut text = Vec::new();
        // In aligned pieces, of which none reaches into a page that is missing.
        for address in (self.name & !63..self.name.saturating_add(MOST_NAME_BYTES)).step_by(64) {
            let mut piece = [0; 64];
            peek(address, &mut piece).then_some(())?;
            text.extend(&piece[self.name.saturating_sub(address) as usize..]);
            if let Ok(text) = CStr::from_bytes_until_nul(&text) {
                return Some(text.to_string_lossy().into());
            }
        }
        None
    }
}

/// Where a code object came from, as "Loaded Code Object Path Uniform Resource Identifier" of LLVM's
/// AMDGPU guide has it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// Without one, it is in the process's memory.
    pub file: Option<PathBuf>,
    pub offset: u64,
    /// Without it, it is all the rest of the file.
    pub bytes: Option<u64>,
}

fn number(text: &str) -> Option<u64> {
    match text.strip_prefix("0x").or(text.strip_prefix("0X")) {
        Some(digits) => u64::from_str_radix(digits, 16).ok(),
        None => u64::from_str_radix(text, if text.starts_with('0') { 8 } else { 10 }).ok(),
    }
}

impl Source {
    pub fn parse(uri: &str) -> Option<Source> {
        let (place, range) = uri.split_once(['#', '?']).unwrap_or((uri, ""));
        let file = match place.split_once("://")? {
            ("file", path) => Some(
                OsString::from_vec(percent_encoding::percent_decode_str(path).collect()).into(),
            ),
            ("memory", _) => None,
            _ => return None,
        };
        let mut source = Source { file, offset: 0, bytes: None };
        for field in range.split_terminator('&') {
            match field.split_once('=')? {
                ("offset", value) => source.offset = number(value)?,
                ("size", value) => source.bytes = Some(number(value)?),
                _ => return None,
            }
        }
        (source.file.is_some() || source.bytes.is_some()).then_some(source)
    }

    pub fn read(&self, peek: impl Peek) -> Option<Vec<u8>> {
        let most = self.bytes.unwrap_or(u64::MAX).min(MOST_OBJECT_BYTES);
        let Some(path) = &self.file else {
            let mut object = vec![0; most as usize];
            return peek(self.offset, &mut object).then_some(object);
        };
        let (mut file, mut object) = (File::open(path).ok()?, Vec::new());
        file.seek(SeekFrom::Start(self.offset))
            .and_then(|_| file.take(most).read_to_end(&mut object))
            .ok()?;
        Some(object)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_is_read() {
        let source = |file: Option<&str>, offset, bytes| {
            Some(Source { file: file.map(Into::into), offset, bytes })
        };
        assert_eq!(Source::parse("file:///a%20b/c%23"), source(Some("/a b/c#"), 0, None));
        assert_eq!(
            Source::parse("file:///a#offset=0x2000&size=13"),
            source(Some("/a"), 8192, Some(13))
        );
        assert_eq!(Source::parse("memory://12?offset=010&size=0"), source(None, 8, Some(0)));
        for bad in [
            "",
            "/a",
            "http://a",
            "memory://12",
            "file:///a#offset",
            "file:///a#size=-1",
            "file:///a#x=1",
        ] {
            assert_eq!(Source::parse(bad), None, "{bad}");
        }
    }

    #[test]
    fn any_path_and_range_come_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let path = Vec::from_iter((0..random.usize(..20)).map(|_| random.u8(..)));
            let (offset, bytes) = (random.u64(..), random.u64(..));
            let escaped =
                percent_encoding::percent_encode(&path, percent_encoding::NON_ALPHANUMERIC);
            let uri = format!("file://{escaped}#offset={offset:#x}&size={bytes}");
            let file = Some(OsString::from_vec(path).into());
            assert_eq!(Source::parse(&uri), Some(Source { file, offset, bytes: Some(bytes) }));
            Source::parse(&uri[..random.usize(..uri.len())]);
        }
    }
}
