//! Reads and writes a file of records, a chunk at a time.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use crate::fields::{Attribute, Field, Fixed};
use crate::records::{Event, Record};

/// A mark and the byte order. The numbers of the chunk's first and last events follow.
const START: [u8; 2] = [3, b'B'];
const HEADER_BYTES: usize = 18;
const END_OF_CHUNK: u8 = 0;
const END_OF_FILE: [u8; 2] = [2, 1];
// Among events only.
const TIME: u8 = 5;
const ATTRIBUTES: u8 = 6;
/// A length that is followed by the real one.
const LONG: u8 = u8::MAX;

/// It keeps no file open, since an archive may have any number of locations.
pub struct Writer<R> {
    path: PathBuf,
    chunk_bytes: usize,
    chunk: Vec<u8>,
    is_first: bool,
    /// Of the events so far, and of those in earlier chunks.
    count: u64,
    earlier: u64,
    time: Option<u64>,
    record: Vec<u8>,
    fields: Vec<u8>,
    kind: PhantomData<R>,
}

fn frame(out: &mut Vec<u8>, code: u8, fields: &[u8], is_bare: bool) {
    out.push(code);
    match u8::try_from(fields.len()) {
        _ if is_bare => {}
        Ok(length) if length != LONG => out.push(length),
        _ => out.extend([LONG].iter().chain(&(fields.len() as u64).to_le_bytes())),
    }
    out.extend_from_slice(fields);
}

impl<R: Record> Writer<R> {
    pub fn new(path: PathBuf, chunk_bytes: usize) -> Writer<R> {
        let (chunk, record, fields) = (vec![0; HEADER_BYTES], Vec::new(), Vec::new());
        Writer {
            path,
            chunk_bytes,
            chunk,
            is_first: true,
            count: 0,
            earlier: 0,
            time: None,
            record,
            fields,
            kind: PhantomData,
        }
    }

    pub fn put(&mut self, record: &R) -> io::Result<()> {
        self.record.clear();
        self.stage(record)?;
        self.chunk.extend_from_slice(&self.record);
        Ok(())
    }

    /// Appends to the staged record, and makes room for that, a time and the file's end.
    fn stage(&mut self, record: &R) -> io::Result<()> {
        const SPARE: usize = 16;

        self.fields.clear();
        let code = record.put(&mut self.fields);
        frame(&mut self.record, code, &self.fields, R::BARE.contains(&code));
        if HEADER_BYTES + self.record.len() + SPARE > self.chunk_bytes {
            return Err(io::Error::other("a record is larger than OTF2 allows"));
        }
        if self.chunk.len() + self.record.len() + SPARE > self.chunk_bytes {
            self.chunk.resize(self.chunk_bytes, END_OF_CHUNK);
            self.flush()?;
        }
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        let header =
            [&START[..], &(self.earlier + 1).to_le_bytes(), &self.count.to_le_bytes()].concat();
        self.chunk[..HEADER_BYTES].copy_from_slice(&header);
        let mut file = match std::mem::take(&mut self.is_first) {
            true => File::create(&self.path)?,
            false => File::options().append(true).open(&self.path)?,
        };
        file.write_all(&self.chunk)?;
        self.chunk.truncate(HEADER_BYTES);
        (self.earlier, self.time) = (self.count, None);
        Ok(())
    }

    /// Returns the number of events.
    pub fn finish(mut self) -> io::Result<u64> {
        self.chunk.extend(END_OF_FILE);
        self.flush().map(|()| self.count)
    }
}

impl Writer<Event> {
    /// Times must not fall.
    pub fn put_at(
        &mut self,
        time: u64,
        attributes: &Vec<Attribute>,
        event: &Event,
    ) -> io::Result<()> {
        self.record.clear();
        if !attributes.is_empty() {
            self.fields.clear();
            attributes.put(&mut self.fields);
            frame(&mut self.record, ATTRIBUTES, &self.fields, false);
        }
        self.stage(event)?;
        if self.time.replace(time) != Some(time) {
            self.chunk.push(TIME);
            Fixed(time).put(&mut self.chunk);
        }
        self.chunk.extend_from_slice(&self.record);
        self.count += 1;
        Ok(())
    }
}

pub struct Reader<R> {
    file: File,
    chunk_bytes: usize,
    chunk: Vec<u8>,
    position: usize,
    /// Those of the latest event.
    pub time: u64,
    pub attributes: Vec<Attribute>,
    /// The size of the chunks that have been read.
    pub bytes: u64,
    kind: PhantomData<R>,
}

fn damaged() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "it is damaged or cut short")
}

impl<R: Record> Reader<R> {
    pub fn open(path: &Path, chunk_bytes: usize) -> io::Result<Reader<R>> {
        // Opening a pipe would wait for ever.
        if !path.metadata()?.is_file() {
            return Err(io::Error::other("not a regular file"));
        }
        let (file, chunk, attributes) = (File::open(path)?, Vec::new(), Vec::new());
        Ok(Reader {
            file,
            chunk_bytes,
            chunk,
            position: 0,
            time: 0,
            attributes,
            bytes: 0,
            kind: PhantomData,
        })
    }

    fn load(&mut self) -> io::Result<()> {
        self.chunk.clear();
        self.bytes +=
            (&self.file).take(self.chunk_bytes as u64).read_to_end(&mut self.chunk)? as u64;
        self.position = HEADER_BYTES;
        (self.chunk.starts_with(&START) && self.chunk.len() > HEADER_BYTES)
            .then_some(())
            .ok_or_else(damaged)
    }

    /// The next record of a known kind, or `None` at the file's end.
    pub fn read(&mut self) -> io::Result<Option<R>> {
        let has_events = !R::BARE.is_empty();
        self.attributes.clear();
        loop {
            let bytes = &mut &self.chunk[self.position..];
            let found = match u8::take(bytes) {
                None | Some(END_OF_CHUNK) => {
                    self.load()?;
                    continue;
                }
                Some(code) if code == END_OF_FILE[0] => return Ok(None),
                Some(TIME) if has_events => {
                    self.time = Fixed::take(bytes).ok_or_else(damaged)?.0;
                    None
                }
                Some(code) => {
                    let mut fields =
                        take_fields(bytes, R::BARE.contains(&code)).ok_or_else(damaged)?;
                    if has_events && code == ATTRIBUTES {
                        self.attributes = Field::take(&mut fields).ok_or_else(damaged)?;
                        None
                    } else {
                        let record = R::take(code, fields).ok_or_else(damaged)?;
                        record.is_none().then(|| self.attributes.clear());
                        record
                    }
                }
            };
            self.position = self.chunk.len() - bytes.len();
            if found.is_some() {
                return Ok(found);
            }
        }
    }
}

fn take_fields<'a>(bytes: &mut &'a [u8], is_bare: bool) -> Option<&'a [u8]> {
    let length = match *bytes.first()? {
        u8::MAX if is_bare => 1,
        count if is_bare => 1 + usize::from(count),
        _ => match u8::take(bytes)? {
            LONG => usize::try_from(Fixed::take(bytes)?.0).ok()?,
            length => length.into(),
        },
    };
    bytes.split_off(..length)
}
