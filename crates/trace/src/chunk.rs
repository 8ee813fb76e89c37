//! The framing of log and pack files: a preamble, then chunks that each carry check sums.

use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::FORMAT_VERSION;
use crate::definition::TrackId;

#[cfg(target_endian = "big")]
compile_error!("the format's structures are stored as a little-endian machine lays them out");

/// No chunk is larger than this, packed or not.
pub const MAX_CHUNK_BYTES: usize = 4 << 20;

/// The first bytes of every binary file of a trace.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct Preamble {
    magic: [u8; 8],
    version: u32,
    check: u32,
}

impl Preamble {
    pub const BYTES: usize = size_of::<Preamble>();
    const MAGIC: [u8; 8] = *b"HETSCOPE";

    pub fn current() -> Preamble {
        Preamble::of_version(FORMAT_VERSION)
    }

    pub fn of_version(version: u32) -> Preamble {
        Preamble { magic: Self::MAGIC, version, check: crc32fast::hash(&version.to_le_bytes()) }
    }

    /// The version, unless these bytes are damaged or no preamble.
    pub fn version(&self) -> Option<u32> {
        (self.as_bytes() == Preamble::of_version(self.version).as_bytes()).then_some(self.version)
    }
}

/// A reader skips kinds that it does not know.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct ChunkKind(pub u32);

impl ChunkKind {
    pub const DEFINITIONS: ChunkKind = ChunkKind(1);
    pub const EVENTS: ChunkKind = ChunkKind(2);
    pub const PACKED_DEFINITIONS: ChunkKind = ChunkKind(3);
    pub const PACKED_EVENTS: ChunkKind = ChunkKind(4);
    /// Empty, and last in a pack, so that a cut at a chunk's edge is noticed.
    pub const LAST: ChunkKind = ChunkKind(5);
}

/// What a chunk holds, known without reading it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub struct Contents {
    pub kind: ChunkKind,
    /// 0 for definitions.
    pub track: u32,
    /// Counts from 0 on each track.
    pub sequence: u32,
    pub unpacked_bytes: u32,
    /// The ticks that its events span.
    pub start: u64,
    pub end: u64,
}

impl Contents {
    pub fn definitions(sequence: u32, bytes: usize) -> Contents {
        let kind = ChunkKind::DEFINITIONS;
        Contents { kind, track: 0, sequence, unpacked_bytes: bytes as u32, start: 0, end: 0 }
    }

    pub fn events(track: TrackId, sequence: u32, words: &[u64], end: u64) -> Contents {
        // The first record states the time.
        let start = words.get(1).copied().unwrap_or(end);
        let unpacked_bytes = size_of_val(words) as u32;
        Contents { kind: ChunkKind::EVENTS, track: track.0, sequence, unpacked_bytes, start, end }
    }
}

#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub struct ChunkHeader {
    magic: [u8; 4],
    pub payload_bytes: u32,
    pub contents: Contents,
    payload_check: u32,
    header_check: u32,
}

impl ChunkHeader {
    pub const BYTES: usize = size_of::<ChunkHeader>();
    pub const MAGIC: [u8; 4] = *b"\xf7HSC";

    pub fn new(contents: Contents, payload: &[u8]) -> ChunkHeader {
        let mut header = ChunkHeader {
            magic: Self::MAGIC,
            payload_bytes: payload.len() as u32,
            contents,
            payload_check: crc32fast::hash(payload),
            header_check: 0,
        };
        header.header_check = header.own_check();
        header
    }

    fn own_check(&self) -> u32 {
        crc32fast::hash(&self.as_bytes()[..Self::BYTES - 4])
    }

    pub fn is_sound(&self) -> bool {
        self.magic == Self::MAGIC
            && self.header_check == self.own_check()
            && self.payload_bytes.max(self.contents.unpacked_bytes) as usize <= MAX_CHUNK_BYTES
    }

    pub fn matches(&self, payload: &[u8]) -> bool {
        self.payload_check == crc32fast::hash(payload)
    }
}
