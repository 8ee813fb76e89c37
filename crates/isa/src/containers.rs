//! Finds code objects in any file: alone, in executables, libraries and archives, or in bundles.
//!
//! All these containers hold an object either as it is or in a compressed bundle, so it is enough to
//! look for the first bytes of those two.

use std::io::{self, Read};
use std::ops::Range;

use memchr::memmem;

use crate::{ObjectError, code_object};

/// 64 bits, little-endian, version 1.
const ELF: &[u8] = b"\x7fELF\x02\x01\x01";
const COMPRESSED: &[u8] = b"CCOB";
const MAX_UNPACKED_BYTES: u64 = 8 << 30;

pub enum Found {
    /// A part of the file.
    Plain(Range<usize>),
    /// What a compressed bundle holds, which is to be searched in turn.
    Unpacked(Vec<u8>),
}

/// The header's size, the whole bundle's size if it states one, the unpacked size, and whether it is zstd's.
fn bundle_header(bytes: &[u8]) -> Option<(usize, Option<u64>, u64, bool)> {
    let number = |range: Range<usize>| {
        Some(bytes.get(range)?.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte)))
    };
    let is_zstd = number(6..8).filter(|&method| method <= 1)? == 1;
    match number(4..6)? {
        1 => Some((20, None, number(8..12)?, is_zstd)),
        2 => Some((24, number(8..12), number(12..16)?, is_zstd)),
        3 => Some((32, number(8..16), number(16..24)?, is_zstd)),
        _ => None,
    }
}

/// With the number of bytes that it took. `None` if the letters only happen to be there.
fn unpack(bytes: &[u8]) -> Option<Result<(Found, usize), ObjectError>> {
    let (header, size, unpacked_size, is_zstd) = bundle_header(bytes)?;
    let packed = bytes.get(header..)?;
    packed.starts_with(if is_zstd { b"\x28\xb5\x2f\xfd" } else { b"\x78" }).then_some(())?;
    if unpacked_size > MAX_UNPACKED_BYTES {
        return Some(Err(ObjectError::TooLarge));
    }
    let mut unpacked = Vec::new();
    let mut read = || match is_zstd {
        true => {
            let mut decoder = zstd::Decoder::with_buffer(packed)?.single_frame();
            decoder.window_log_max(31)?;
            decoder.take(unpacked_size).read_to_end(&mut unpacked)
        }
        false => {
            flate2::bufread::ZlibDecoder::new(packed).take(unpacked_size).read_to_end(&mut unpacked)
        }
    };
    let whole = read().and_then(|count| {
        if count as u64 == unpacked_size {
            Ok(())
        } else {
            Err(io::ErrorKind::UnexpectedEof.into())
        }
    });
    Some(
        whole
            .map(|()| (Found::Unpacked(unpacked), size.unwrap_or(0) as usize))
            .map_err(ObjectError::Bundle),
    )
}

/// Plain objects come first. A bundle is unpacked only when its turn comes.
pub fn find_code(file: &[u8]) -> impl Iterator<Item = Result<Found, ObjectError>> {
    let mut end = 0;
    let plain = memmem::find_iter(file, ELF).filter_map(move |start| {
        let size = (start >= end).then(|| code_object::extent(&file[start..]))??;
        Some(size.map(|size| {
            end = start + size;
            Found::Plain(start..end)
        }))
    });
    let mut end = 0;
    plain.chain(memmem::find_iter(file, COMPRESSED).filter_map(move |start| {
        let unpacked = (start >= end).then(|| unpack(&file[start..]))??;
        Some(unpacked.map(|(found, size)| {
            end = start.saturating_add(size);
            found
        }))
    }))
}
