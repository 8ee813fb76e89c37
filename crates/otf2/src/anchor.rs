//! The file that names an archive, and says how its other files are laid out.

use crate::fields::{Field, Fixed};

/// Its start, in the byte order of every machine that hetscope runs on.
pub const MAGIC: &[u8] = b"\x03BOTF2\0";
pub const MIN_CHUNK_BYTES: usize = 256 << 10;
pub const MAX_CHUNK_BYTES: usize = 16 << 20;

/// Plain files, and no compression.
const PLAIN: [u8; 2] = [1, 1];
/// Of the anchor, of the other files, and of the library whose records these are.
const VERSIONS: [u8; 5] = [3, 2, 3, 0, 0];

#[derive(Clone, Debug, PartialEq)]
pub struct Anchor {
    pub event_chunk_bytes: usize,
    pub definition_chunk_bytes: usize,
    pub locations: u64,
    pub definitions: u64,
    pub creator: String,
}

impl Anchor {
    /// `id` tells the archive from others.
    pub fn encode(&self, id: u64) -> Vec<u8> {
        let mut out = [MAGIC, &VERSIONS].concat();
        [self.event_chunk_bytes, self.definition_chunk_bytes]
            .iter()
            .for_each(|&it| Fixed(it as u64).put(&mut out));
        out.extend(PLAIN);
        [self.locations, self.definitions].iter().for_each(|&it| Fixed(it).put(&mut out));
        // The machine and the description are left empty, and there are no properties.
        [String::new(), self.creator.clone(), String::new()]
            .iter()
            .for_each(|text| text.put(&mut out));
        out.extend([0; 4]);
        Fixed(id).put(&mut out);
        // No snapshots and no thumbnails, and then the marks of the end.
        out.extend([0, 0, 0, 0, 0, 0, 0, 0, 2, 1, 0]);
        out
    }

    /// Fails with what is wrong, and what to do.
    pub fn decode(bytes: &[u8]) -> Result<Anchor, &'static str> {
        const DAMAGED: &str = "its anchor is damaged; copy the archive again";

        let bytes = &mut bytes.strip_prefix(MAGIC).ok_or(DAMAGED)?;
        let versions = bytes.split_off(..VERSIONS.len()).ok_or(DAMAGED)?;
        if versions[1] > VERSIONS[1] {
            return Err("its layout is newer than that of OTF2 3");
        }
        let mut chunk = || {
            Fixed::take(bytes)
                .map(|it| it.0 as usize)
                .filter(|it| (MIN_CHUNK_BYTES..=MAX_CHUNK_BYTES).contains(it))
        };
        let (event_chunk_bytes, definition_chunk_bytes) = chunk().zip(chunk()).ok_or(DAMAGED)?;
        if bytes.split_off(..PLAIN.len()).ok_or(DAMAGED)? != PLAIN {
            return Err(
                "it is compressed or uses SIONlib; record it with SCOREP_TRACING_USE_SION=false",
            );
        }
        let (Fixed(locations), Fixed(definitions)) =
            Fixed::take(bytes).zip(Fixed::take(bytes)).ok_or(DAMAGED)?;
        let (_machine, creator) = String::take(bytes).zip(String::take(bytes)).ok_or(DAMAGED)?;
        Ok(Anchor { event_chunk_bytes, definition_chunk_bytes, locations, definitions, creator })
    }
}
