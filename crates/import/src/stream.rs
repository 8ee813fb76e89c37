//! Reads a text file as UTF-8, through gzip if need be.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::bufread::MultiGzDecoder;

use crate::Progress;
use crate::error::{ImportError, Result};

pub const CUT: &str = "is cut short; later events are left out";
const HEAD_BYTES: usize = 64 << 10;

/// The start of a file, and the stream that has read it.
pub fn head(path: &Path) -> Result<(Vec<u8>, Stream<'static>)> {
    let (mut stream, mut head) = (Stream::open(path, &())?, vec![0; HEAD_BYTES]);
    let length = stream.fill(&mut head);
    head.truncate(length);
    Ok((head, stream))
}

struct Counted<'a>(File, &'a dyn Progress);

impl Read for Counted<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect(|&count| self.1.advance(count as u64))
    }
}

/// It ends where the file can no longer be read, so that what came before is kept.
pub struct Stream<'a> {
    text: Box<dyn Read + Send + 'a>,
    pub is_packed: bool,
    pub failure: Option<io::Error>,
}

impl<'a> Stream<'a> {
    pub fn open(path: &Path, progress: &'a dyn Progress) -> Result<Stream<'a>> {
        let file = File::open(path).map_err(ImportError::reading(path))?;
        let mut file = BufReader::with_capacity(64 << 10, Counted(file, progress));
        let is_packed =
            file.fill_buf().map_err(ImportError::reading(path))?.starts_with(&[0x1f, 0x8b]);
        let bytes: Box<dyn Read + Send> =
            if is_packed { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        Ok(Stream { text: Box::new(text), is_packed, failure: None })
    }

    /// Fills less than the whole buffer only at the end.
    pub fn fill(&mut self, buffer: &mut [u8]) -> usize {
        let mut filled = 0;
        while filled < buffer.len() && self.failure.is_none() {
            match self.text.read(&mut buffer[filled..]) {
                Ok(0) => break,
                Ok(count) => filled += count,
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => self.failure = Some(error),
            }
        }
        filled
    }

    /// What to say of a file that could not be read to its end.
    pub fn problem(&self) -> Option<String> {
        self.failure.as_ref().map(|failure| match failure.kind() {
            io::ErrorKind::UnexpectedEof => CUT.into(),
            _ => format!("is damaged ({failure}); events may be missing or wrong"),
        })
    }
}

impl Read for Stream<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        Ok(self.fill(buffer))
    }
}
