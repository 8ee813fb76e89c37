//! The frame of `perf.data`. Both forms come out as one stream of records, as the pipe form has them.
//!
//! It reads up to the first damage, and takes no size on trust.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

use zstd::stream::raw::{Decoder, Operation};

use super::fields::Fields;
use crate::Progress;

pub const MAGIC: &[u8] = b"PERFILE2";
pub const BIG_ENDIAN_MAGIC: &[u8] = b"2ELIFREP";

// The records that perf itself adds.
pub const ATTRIBUTE: u32 = 64;
const TRACING_DATA: u32 = 66;
pub const BUILD_ID: u32 = 67;
pub const FINISHED_ROUND: u32 = 68;
const AUX_TRACE: u32 = 71;
pub const FEATURE: u32 = 80;
const COMPRESSED: u32 = 81;
const COMPRESSED_ALIGNED: u32 = 83;

const HEADER_BYTES: usize = 8;
const PIPE_HEADER_BYTES: u64 = 16;
/// A machine's build ids, or its events' ids on all CPUs, take far less.
const MAX_SECTION_BYTES: u64 = 64 << 20;
const MAX_ATTRIBUTES: usize = 4096;
/// Those of the features that we use: build ids, the host, its architecture, the command and events' names.
const FEATURES: [u64; 5] = [2, 3, 6, 11, 12];

#[derive(Clone, Copy)]
pub struct Record<'a> {
    pub kind: u32,
    pub flags: u32,
    pub body: &'a [u8],
}

impl<'a> Record<'a> {
    /// The kind, flags and size of the body.
    fn header(bytes: &[u8]) -> Option<(u32, u32, usize)> {
        let mut fields = Fields(bytes);
        let (kind, rest) = (fields.half()?, fields.half()?);
        Some((kind, rest & 0xffff, ((rest >> 16) as usize).checked_sub(HEADER_BYTES)?))
    }

    /// Takes the first off a run of records, if it is whole.
    pub fn take(bytes: &mut &'a [u8]) -> Option<Record<'a>> {
        let (kind, flags, size) = Record::header(bytes)?;
        Some(Record { kind, flags, body: &bytes.split_off(..HEADER_BYTES + size)?[HEADER_BYTES..] })
    }
}

fn section(file: &File, fields: &mut Fields) -> Option<Vec<u8>> {
    let (offset, size) = (fields.word()?, fields.word()?);
    let is_there = offset.checked_add(size)? <= file.metadata().ok()?.len();
    let mut bytes = vec![0; Some(size).filter(|&it| is_there && it <= MAX_SECTION_BYTES)? as usize];
    file.read_exact_at(&mut bytes, offset).ok().map(|()| bytes)
}

/// Shows what the file form has in its sections. Returns where its records begin and end.
fn sections(
    file: &File,
    header: &[u8],
    show: &mut dyn FnMut(Record),
) -> Option<(u64, Option<u64>)> {
    let mut fields = Fields(header);
    fields.bytes(MAGIC.len() as u64)?;
    if fields.word()? == PIPE_HEADER_BYTES {
        return Some((PIPE_HEADER_BYTES, None));
    }
    let (entry_bytes, mut room) =
        (fields.word().filter(|&it| it > 16)? as usize, MAX_SECTION_BYTES as usize);
    for entry in section(file, &mut fields)?.chunks_exact(entry_bytes).take(MAX_ATTRIBUTES) {
        let (attribute, place) = entry.split_at(entry_bytes - 16);
        let ids = section(file, &mut Fields(place)).unwrap_or_default();
        room = room.checked_sub(ids.len())?;
        let mut body = [attribute, &ids].concat();
        body.get_mut(4..8)?.copy_from_slice(&(attribute.len() as u32).to_le_bytes());
        show(Record { kind: ATTRIBUTE, flags: 0, body: &body });
    }
    let (start, size, _event_types, present) =
        (fields.word()?, fields.word()?, fields.bytes(16)?, fields.word()?);
    // A perf that was killed has stored neither the size nor the features.
    if size == 0 {
        return Some((start, Some(u64::MAX)));
    }
    let end = start.checked_add(size)?;
    for feature in FEATURES.into_iter().filter(|bit| present >> bit & 1 == 1) {
        let (mut place, earlier) = ([0; 16], (present % (1 << feature)).count_ones());
        if file.read_exact_at(&mut place, end.checked_add(16 * u64::from(earlier))?).is_ok()
            && let Some(contents) = section(file, &mut Fields(&place))
        {
            show(Record {
                kind: FEATURE,
                flags: 0,
                body: &[&feature.to_le_bytes()[..], &contents].concat(),
            });
        }
    }
    Some((start, Some(end)))
}

/// With `perf record -z`, the kernel's records are one zstd stream that is cut into records of its own.
struct Unpacker {
    decoder: Decoder<'static>,
    /// It starts with the part of a record that has come so far.
    bytes: Vec<u8>,
    filled: usize,
}

impl Unpacker {
    fn feed(&mut self, mut packed: &[u8], show: &mut dyn FnMut(Record)) -> io::Result<()> {
        loop {
            let status = self.decoder.run_on_buffers(packed, &mut self.bytes[self.filled..])?;
            let (end, is_idle) =
                (self.filled + status.bytes_written, status.bytes_read + status.bytes_written == 0);
            let mut rest = &self.bytes[..end];
            std::iter::from_fn(|| Record::take(&mut rest)).for_each(&mut *show);
            (self.filled, packed) = (rest.len(), &packed[status.bytes_read..]);
            self.bytes.copy_within(end - self.filled..end, 0);
            if is_idle {
                return if packed.is_empty() {
                    Ok(())
                } else {
                    Err(io::ErrorKind::InvalidData.into())
                };
            }
        }
    }
}

/// Shows all records. It fails where the file is cut short or damaged.
pub fn read(
    mut file: &File,
    progress: &dyn Progress,
    show: &mut dyn FnMut(Record),
) -> io::Result<()> {
    let (damaged, length, mut head) =
        (|| io::Error::from(io::ErrorKind::InvalidData), file.metadata()?.len(), Vec::new());
    file.rewind().and_then(|()| file.take(104).read_to_end(&mut head))?;
    let (mut offset, end) = sections(file, &head, show).ok_or_else(damaged)?;
    let mut reader = BufReader::with_capacity(1 << 18, file);
    let mut unpacker = Unpacker { decoder: Decoder::new()?, bytes: vec![0; 1 << 18], filled: 0 };
    let (mut header, mut body, mut told) = ([0; HEADER_BYTES], Vec::new(), 0);
    reader.seek(SeekFrom::Start(offset))?;
    while offset < end.unwrap_or(length) {
        reader.read_exact(&mut header)?;
        let (kind, flags, size) = Record::header(&header).ok_or_else(damaged)?;
        body.resize(size, 0);
        reader.read_exact(&mut body)?;
        let mut fields = Fields(&body);
        // Two kinds are followed by data that their size leaves out.
        let more = match kind {
            TRACING_DATA => fields.half().map(|it| u64::from(it).next_multiple_of(8)),
            AUX_TRACE => fields.word().filter(|&it| it <= length),
            _ => Some(0),
        };
        match kind {
            COMPRESSED => unpacker.feed(&body, show)?,
            COMPRESSED_ALIGNED => unpacker.feed(
                fields.word().and_then(|size| fields.bytes(size)).ok_or_else(damaged)?,
                show,
            )?,
            _ => show(Record { kind, flags, body: &body }),
        }
        let more = more.ok_or_else(damaged)?;
        reader.seek_relative(more as i64)?;
        offset += (HEADER_BYTES + size) as u64 + more;
        if offset - told > 1 << 20 {
            progress.advance(offset - std::mem::replace(&mut told, offset));
        }
    }
    Ok(())
}
