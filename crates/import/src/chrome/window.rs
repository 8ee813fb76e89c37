//! Holds the part of a file that is being scanned.

use super::scan::{MAX_NESTING, Scanned, Scanner, Stop};
use crate::stream::Stream;

const STEP_BYTES: usize = 2 << 20;
/// No single event, nor any part of the header that is read, may be larger.
pub const MAX_VALUE_BYTES: usize = 32 << 20;

/// Why a file was not read to its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Cut,
    Damaged,
    TooLarge,
    TooDeep,
}

pub struct Window<'a> {
    pub stream: Stream<'a>,
    buffer: Vec<u8>,
    at: usize,
    end: usize,
    /// The offset in the text of the first byte that is not passed.
    pub offset: u64,
}

impl<'a> Window<'a> {
    pub fn new(stream: Stream<'a>) -> Window<'a> {
        Window { stream, buffer: Vec::new(), at: 0, end: 0, offset: 0 }
    }

    pub fn rest(&self) -> &[u8] {
        &self.buffer[self.at..self.end]
    }

    pub fn pass(&mut self, count: usize) {
        self.at += count;
        self.offset += count as u64;
    }

    /// Reads on, and moves the rest to the buffer's start.
    pub fn grow(&mut self) -> Result<(), Fault> {
        self.buffer.copy_within(self.at..self.end, 0);
        (self.at, self.end) = (0, self.end - self.at);
        if self.end >= MAX_VALUE_BYTES {
            return Err(Fault::TooLarge);
        }
        let wanted = self.end + STEP_BYTES;
        self.buffer.resize(self.buffer.len().max(wanted), 0);
        let count = self.stream.fill(&mut self.buffer[self.end..wanted]);
        self.end += count;
        if count == 0 { Err(Fault::Cut) } else { Ok(()) }
    }

    /// Passes `count` bytes and hands them over in exchange for `spare`. Returns where they start.
    pub fn take(&mut self, count: usize, spare: &mut Vec<u8>) -> usize {
        let start = self.at;
        self.pass(count);
        let rest = self.rest().len();
        spare.resize(spare.len().max(rest), 0);
        spare[..rest].copy_from_slice(self.rest());
        std::mem::swap(spare, &mut self.buffer);
        (self.at, self.end) = (0, rest);
        start
    }

    /// Passes what `scan` does, with more of the file if it needs that.
    pub fn scan<T>(&mut self, scan: impl Fn(&mut Scanner) -> Scanned<T>) -> Result<T, Fault> {
        loop {
            let mut scanner = Scanner::new(self.rest());
            match scan(&mut scanner) {
                Ok(found) => {
                    self.pass(scanner.at);
                    return Ok(found);
                }
                Err(Stop::More) => self.grow()?,
                Err(Stop::Bad) => return Err(Fault::Damaged),
            }
        }
    }

    pub fn peek(&mut self) -> Result<u8, Fault> {
        self.scan(|scanner| scanner.peek())
    }

    /// Passes a value of any size.
    pub fn skip(&mut self) -> Result<(), Fault> {
        if !b"\"[{".contains(&self.peek()?) {
            return self.scan(|scanner| scanner.value().map(drop));
        }
        let (mut depth, mut is_in_string, mut is_escaped) = (0, false, false);
        loop {
            let end = self.rest().iter().position(|byte| {
                match byte {
                    _ if is_escaped => is_escaped = false,
                    b'\\' => is_escaped = is_in_string,
                    b'"' => is_in_string = !is_in_string,
                    b'[' | b'{' if !is_in_string => depth += 1,
                    b']' | b'}' if !is_in_string => depth -= 1,
                    _ => {}
                }
                (depth == 0 && !is_in_string) || depth > MAX_NESTING
            });
            self.pass(end.map_or(self.rest().len(), |end| end + 1));
            match end {
                Some(_) if depth > MAX_NESTING => return Err(Fault::TooDeep),
                Some(_) => return Ok(()),
                None => self.grow()?,
            }
        }
    }
}
