//! The header and the numbers of a CSV file, also after a spreadsheet has saved it.

#![forbid(unsafe_code)]

use csv::{ByteRecord, ReaderBuilder};

/// A title may stand above the header.
const MAX_TITLE_LINES: usize = 50;
/// Each groups thousands somewhere.
pub const MARKS: [char; 7] = [',', '.', '\'', '’', ' ', '\u{a0}', '\u{202f}'];

pub struct Header<Kind> {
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

impl<Kind> Header<Kind> {
    /// The first line of a file's start whose columns `kind` knows.
    pub fn find(head: &[u8], kind: impl Fn(&[String]) -> Option<Kind>) -> Option<Self> {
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

    /// The place of the first of the columns in `a|b` that it has.
    pub fn column(&self, names: &str) -> Option<usize> {
        names.split('|').find_map(|name| self.columns.iter().position(|it| it == name))
    }

    /// Without the empty columns at the end.
    pub fn width(&self) -> usize {
        self.columns.iter().rposition(|name| !name.is_empty()).unwrap_or(0) + 1
    }

    /// Of a row from a reader that began at the header.
    pub fn line_of(&self, row: &ByteRecord) -> u64 {
        self.line + row.position().map_or(1, |at| at.line()) - 1
    }
}

/// Without the space and quotes around it. It is empty if the table lacks the column.
pub fn field(row: &ByteRecord, place: Option<usize>) -> &[u8] {
    let field = place.and_then(|at| row.get(at)).unwrap_or_default().trim_ascii();
    field.strip_prefix(b"\"").and_then(|it| it.strip_suffix(b"\"")).unwrap_or(field)
}

/// Whether no field from this place on holds anything.
pub fn is_blank_from(row: &ByteRecord, place: usize) -> bool {
    row.iter().skip(place).all(|it| it.trim_ascii().is_empty())
}

/// The whole number in a field such as `Agent 4`, `1,024` or `7.00`, or 0.
pub fn number<T: TryFrom<u64> + Default>(field: &[u8]) -> T {
    let field = &field[field.iter().position(u8::is_ascii_digit).unwrap_or(field.len())..];
    whole(field).and_then(|number| number.try_into().ok()).unwrap_or_default()
}

/// For a column without fractions, where a mark before three digits groups thousands.
pub fn whole(field: &[u8]) -> Option<u64> {
    let text = str::from_utf8(field).ok().filter(|text| !text.is_empty())?;
    if let Ok(number) = text.parse() {
        return Some(number);
    }
    let mut groups: Vec<_> = text.split(MARKS).collect();
    groups.pop_if(|last| last.len() != 3 && last.bytes().all(|byte| byte == b'0'));
    groups.iter().skip(1).all(|group| group.len() == 3).then(|| groups.concat().parse().ok())?
}

/// As in `1.55015E+15`, to which a spreadsheet rounds a time.
pub fn has_exponent(field: &[u8]) -> bool {
    let is_number = || field.iter().all(|byte| byte.is_ascii_digit() || b".,+eE".contains(byte));
    field.iter().skip(1).any(|byte| byte.eq_ignore_ascii_case(&b'e')) && is_number()
}
