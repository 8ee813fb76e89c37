//! Finds the header of one of rocprofv3's tables, also after a spreadsheet has saved it.

use csv::{ByteRecord, ReaderBuilder};

/// A title may stand above the header.
const MAX_TITLE_LINES: usize = 50;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Agents,
    Calls,
    Kernels,
    Copies,
    /// It has a row for each kernel and counter.
    Counters,
    /// Sums of the other tables.
    Statistics,
    /// Such as allocations and scratch memory.
    Other,
}

pub struct Header {
    pub kind: Kind,
    pub separator: u8,
    /// Where its line starts, in bytes and in lines.
    pub offset: usize,
    pub line: u64,
    /// In lower case, with letters and digits only.
    pub columns: Vec<String>,
}

pub fn dialect(separator: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(separator).has_headers(false).flexible(true);
    builder
}

fn columns(line: &[u8], separator: u8) -> Vec<String> {
    let mut record = ByteRecord::new();
    let _ = dialect(separator).from_reader(line).read_byte_record(&mut record);
    let plain = |name: &[u8]| {
        let letters = name.iter().filter(|byte| byte.is_ascii_alphanumeric());
        letters.map(|byte| char::from(byte.to_ascii_lowercase())).collect()
    };
    record.iter().map(plain).collect()
}

fn kind(columns: &[String]) -> Option<Kind> {
    let has = |names: &[&str]| names.iter().all(|name| columns.iter().any(|it| it == name));
    let is_timed = has(&["starttimestamp", "endtimestamp"]);
    Some(match is_timed {
        _ if has(&["kernelname", "countername", "dispatchid"]) => Kind::Counters,
        true if has(&["kernelname"]) => Kind::Kernels,
        true if has(&["domain", "function"]) => Kind::Calls,
        true if has(&["direction"]) => Kind::Copies,
        true if has(&["kind", "operation"]) => Kind::Other,
        false if has(&["nodeid", "agenttype"]) => Kind::Agents,
        false if has(&["name", "calls", "totaldurationns"]) => Kind::Statistics,
        _ => return None,
    })
}

impl Header {
    pub fn find(head: &[u8]) -> Option<Header> {
        let (mut offset, mut line, mut tried) = (0, 1, 0);
        for text in head.split_inclusive(|byte| b"\r\n".contains(byte)) {
            for separator in b",;\t|".iter().copied().filter(|byte| text.contains(byte)) {
                let columns = columns(text, separator);
                if let Some(kind) = kind(&columns) {
                    return Some(Header { kind, separator, offset, line, columns });
                }
            }
            offset += text.len();
            line += u64::from(text.ends_with(b"\n"));
            tried += usize::from(text.len() > 1);
            if tried > MAX_TITLE_LINES {
                break;
            }
        }
        None
    }

    /// The place of the first of these columns that it has.
    pub fn column(&self, names: &str) -> Option<usize> {
        names.split('|').find_map(|name| self.columns.iter().position(|it| it == name))
    }
}
