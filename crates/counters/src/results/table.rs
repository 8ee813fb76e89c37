//! One of a profiler's CSV files, and the numbers in it.

use std::fs::File;
use std::io::{Cursor, Read};
use std::path::Path;

use csv::ByteRecord;
use encoding_rs_io::DecodeReaderBytesBuilder;
use hetscope_sheet::{Header, MARKS, dialect, field, has_exponent, is_blank_from, whole};

use crate::CounterError;

/// A header with a column for each channel has 60 kB.
const HEAD_BYTES: u64 = 2 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A row for each counter of each launch.
    Long,
    /// A row for each launch.
    Wide,
    Gpus,
}

fn kind(columns: &[String]) -> Option<Kind> {
    let has = |name: &str| columns.iter().any(|it| it == name);
    match has("kernelname") {
        true if has("countername") && has("countervalue") => Some(Kind::Long),
        true if !has("countername") => Some(Kind::Wide),
        false if has("gpuarch") || has("agenttype") => Some(Kind::Gpus),
        _ => None,
    }
}

pub struct Table<'a> {
    pub path: &'a Path,
    pub header: Header<Kind>,
    pub titles: ByteRecord,
    /// Rows with too few or too many fields.
    pub unsound: u64,
    reader: csv::Reader<Box<dyn Read>>,
}

/// `None` if it is no number, and `Some(Err)` with both readings of `1,234`.
fn parse(text: &str) -> Option<Result<f64, (f64, f64)>> {
    let (digits, exponent) = text.split_at(text.find(['e', 'E']).unwrap_or(text.len()));
    let read = |integer: &str, fraction: &str| {
        let is_grouped = integer.split(MARKS).skip(1).all(|group| group.len() == 3);
        format!("{}.{fraction}{exponent}", integer.replace(MARKS, ""))
            .parse()
            .ok()
            .filter(|_| is_grouped)
    };
    let Some(at) = digits.rfind(['.', ',']) else { return read(digits, "").map(Ok) };
    let (before, mark, after) = (&digits[..at], &digits[at..=at], &digits[at + 1..]);
    let lead = before.trim_start_matches('-');
    let may_group = after.len() == 3 && exponent.is_empty() && !lead.starts_with('0');
    match before.contains(mark) {
        true => read(digits, "").map(Ok),
        false if may_group && (1..=3).contains(&lead.len()) => {
            Some(Err((read(before, after)?, read(digits, "")?)))
        }
        false => read(before, after).map(Ok),
    }
}

impl<'a> Table<'a> {
    /// `None` if it is another kind of file.
    pub fn open(path: &'a Path) -> Result<Option<Table<'a>>, CounterError> {
        let file = File::open(path).map_err(CounterError::reading(path))?;
        let mut text =
            DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(file);
        let mut head = Vec::new();
        (&mut text).take(HEAD_BYTES).read_to_end(&mut head).map_err(CounterError::reading(path))?;
        let Some(header) = Header::find(&head, kind) else { return Ok(None) };
        let all: Box<dyn Read> = Box::new(Cursor::new(head.split_off(header.offset)).chain(text));
        let (mut reader, mut titles) =
            (dialect(header.separator).from_reader(all), ByteRecord::new());
        reader
            .read_byte_record(&mut titles)
            .map_err(|cause| CounterError::reading(path)(cause.into()))?;
        Ok(Some(Table { path, header, titles, unsound: 0, reader }))
    }

    /// Reads the next row that is sound, and returns whether there was one.
    pub fn next(&mut self, row: &mut ByteRecord) -> Result<bool, CounterError> {
        let width = self.header.width();
        while self
            .reader
            .read_byte_record(row)
            .map_err(|cause| CounterError::reading(self.path)(cause.into()))?
        {
            if !is_blank_from(row, 0) {
                if row.len() >= width && is_blank_from(row, width) {
                    return Ok(true);
                }
                self.unsound += 1;
            }
        }
        Ok(false)
    }

    /// From the first time to the second. It is 0 if they have been rounded.
    pub fn duration(&self, row: &ByteRecord, places: [Option<usize>; 2]) -> Option<u64> {
        if places.iter().any(|&place| has_exponent(field(row, place))) {
            return Some(0);
        }
        // rocprof-compute may write the mean of its passes' times, with a fraction.
        let fraction = |place| Some(self.number(row, place, || true).ok()?? as u64);
        let [start, end] = places.map(|place| whole(field(row, place)).or_else(|| fraction(place)));
        end?.checked_sub(start?)
    }

    /// `None` if the cell is empty, or says in words that there is no value.
    pub fn number(
        &self,
        row: &ByteRecord,
        place: Option<usize>,
        is_whole: impl FnOnce() -> bool,
    ) -> Result<Option<f64>, CounterError> {
        let cell = field(row, place);
        let text = String::from_utf8_lossy(cell);
        let may_group = matches!(cell, [.., b'.', _, _, _]);
        if let Some(number) = text.parse().ok().filter(|it: &f64| it.is_finite() && !may_group) {
            return Ok(Some(number));
        }
        if !text.contains(char::is_numeric) || text.starts_with('#') {
            return Ok(None);
        }
        let problem = match parse(&text) {
            Some(Ok(number)) if number.is_finite() => return Ok(Some(number)),
            Some(Err(_)) if is_whole() => return Ok(whole(cell).map(|it| it as f64)),
            // Where commas part the fields, a point is the decimal mark.
            Some(Err((decimal, grouped))) if self.header.separator == b',' => {
                return Ok(Some(if text.contains('.') { decimal } else { grouped }));
            }
            Some(Err(_)) => {
                "may be a fraction or thousands; save the file with more decimals, or with commas between fields"
            }
            _ => "is no number; correct it, or empty the cell",
        };
        let shown = |bytes: &[u8]| String::from_utf8_lossy(bytes).chars().take(60).collect();
        let (line, column) = (self.header.line_of(row), shown(field(&self.titles, place)));
        Err(CounterError::Number {
            path: self.path.into(),
            line,
            column,
            value: shown(cell),
            problem,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn a_number_is_read_however_it_is_grouped() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let (integer, cents) = (random.u64(..1 << 40) >> random.u32(..40), random.u32(..100));
            let digits = integer.to_string().into_bytes();
            let groups = Vec::from_iter(digits.rchunks(3).rev().map(String::from_utf8_lossy));
            let expected = format!("{integer}.{cents:02}").parse().ok().map(Ok);
            for (thousands, mark) in
                [("", "."), ("", ","), (",", "."), (".", ","), ("\u{a0}", ","), ("'", ".")]
            {
                assert_eq!(parse(&format!("{}{mark}{cents:02}", groups.join(thousands))), expected);
            }
        }
        let texts = ["1.048.576", "1,14E+08", "0,125", "1,250", "1,25,0", "12x"];
        let values = [
            Some(Ok(1048576.0)),
            Some(Ok(1.14e8)),
            Some(Ok(0.125)),
            Some(Err((1.25, 1250.0))),
            None,
            None,
        ];
        assert_eq!(texts.map(parse), values);
    }
}
