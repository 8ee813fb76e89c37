//! Reads a table's rows and numbers, and counts the rows that are not sound.

use std::io::Read;
use std::path::Path;

use csv::ByteRecord;

use super::sheet::{Header, dialect};
use crate::Progress;
use crate::error::{ImportError, Result};
use crate::model::{Model, label};
use crate::stream::{CUT, Stream};

/// A quote that is never closed would otherwise make one row of the whole file.
const MAX_ROW_BYTES: u64 = 1 << 20;

#[derive(Clone, Copy)]
pub struct Table<'a> {
    pub path: &'a Path,
    pub header: &'a Header,
    pub progress: &'a dyn Progress,
}

/// A field without the space and quotes around it. It is empty if the table lacks the column.
pub type Field<'a> = &'a [u8];
type Times = (Option<i64>, Option<i64>);

fn field(row: &ByteRecord, place: Option<usize>) -> Field<'_> {
    let field = place.and_then(|at| row.get(at)).unwrap_or_default().trim_ascii();
    field.strip_prefix(b"\"").and_then(|it| it.strip_suffix(b"\"")).unwrap_or(field)
}

/// The whole number in a field such as `Agent 4`, `1,024` or `7.00`, or 0.
pub fn number<T: TryFrom<u64> + Default>(field: Field) -> T {
    let field = &field[field.iter().position(u8::is_ascii_digit).unwrap_or(field.len())..];
    whole(field).and_then(|number| number.try_into().ok()).unwrap_or_default()
}

/// No column has fractions, so a mark before three digits groups thousands.
pub fn whole(field: Field) -> Option<u64> {
    const MARKS: [char; 7] = [',', '.', '\'', '’', ' ', '\u{a0}', '\u{202f}'];
    let text = str::from_utf8(field).ok().filter(|text| !text.is_empty())?;
    if let Ok(number) = text.parse() {
        return Some(number);
    }
    let mut groups: Vec<_> = text.split(MARKS).collect();
    groups.pop_if(|last| last.len() != 3 && last.bytes().all(|byte| byte == b'0'));
    groups.iter().skip(1).all(|group| group.len() == 3).then(|| groups.concat().parse().ok())?
}

fn time(field: Field) -> Option<i64> {
    whole(field)?.try_into().ok()
}

/// As in `1.55015E+15`.
fn has_exponent(field: Field) -> bool {
    let is_number = || field.iter().all(|byte| byte.is_ascii_digit() || b".,+eE".contains(byte));
    field.iter().skip(1).any(|byte| byte.eq_ignore_ascii_case(&b'e')) && is_number()
}

impl Table<'_> {
    /// Shows each sound row. `a|b` stands for the first of these columns that the table has.
    pub fn rows<const N: usize>(
        self,
        model: &mut Model,
        columns: [&str; N],
        mut visit: impl FnMut(&mut Model, Times, [Field; N]) -> Result<()>,
    ) -> Result<()> {
        let Table { path, header, progress } = self;
        let places = columns.map(|names| header.column(names));
        let times = ["starttimestamp", "endtimestamp"].map(|name| header.column(name));
        let name = header.column("kernelname|function|direction");
        let width = header.columns.iter().rposition(|name| !name.is_empty()).unwrap_or(0) + 1;
        let line = |row: &ByteRecord| header.line + row.position().map_or(1, |at| at.line()) - 1;

        let mut stream = Stream::open(path, progress)?;
        stream.fill(&mut vec![0; header.offset]);
        let mut reader = dialect(header.separator).from_reader(stream.take(MAX_ROW_BYTES));
        let (mut row, mut next, mut problem) = (ByteRecord::new(), ByteRecord::new(), None);
        // The first is the header.
        let mut has_next = (0..2).all(|_| reader.read_byte_record(&mut next).unwrap_or(false));
        while has_next {
            if reader.get_ref().limit() == 0 {
                let line = line(&next);
                problem =
                    Some(format!("has a row of over 1 MiB at line {line}; the rest is left out"));
                break;
            }
            std::mem::swap(&mut row, &mut next);
            reader.get_mut().set_limit(MAX_ROW_BYTES);
            has_next = reader.read_byte_record(&mut next).unwrap_or(false);

            let is_blank_from = |at| row.iter().skip(at).all(|it| it.trim_ascii().is_empty());
            let [start, end] = times.map(|place| field(&row, place));
            if is_blank_from(0) {
                continue;
            }
            if let Some(value) = [start, end].into_iter().find(|it| has_exponent(it)) {
                let (path, line, value) = (path.into(), line(&row), label(value));
                return Err(ImportError::RoundedTime { path, line, value });
            }
            // Where the end is the last field, a cut leaves it with fewer digits than the start.
            if !has_next && (row.len() < width || end.len() < start.len()) {
                problem = Some(CUT.into());
            } else if row.len() < width || !is_blank_from(width) {
                model.omissions.skip("with too few or too many fields", 1);
            } else if name.is_some() && field(&row, name).is_empty() {
                // Such as a row of totals.
                model.omissions.skip("without a name", 1);
            } else {
                visit(model, (time(start), time(end)), places.map(|place| field(&row, place)))?;
            }
        }
        if let Some(problem) = reader.get_ref().get_ref().problem().or(problem) {
            model.omissions.note(path, &problem);
        }
        Ok(())
    }
}
