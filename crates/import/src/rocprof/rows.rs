//! Reads a table's rows, and counts the rows that are not sound.

use std::io::Read;
use std::path::Path;

use csv::ByteRecord;
use hetscope_sheet::{dialect, field, has_exponent, is_blank_from, whole};

use super::sheet::Header;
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

fn time(field: Field) -> Option<i64> {
    whole(field)?.try_into().ok()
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
        let width = header.width();
        let line = |row: &ByteRecord| header.line_of(row);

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

            let [start, end] = times.map(|place| field(&row, place));
            if is_blank_from(&row, 0) {
                continue;
            }
            if let Some(value) = [start, end].into_iter().find(|it| has_exponent(it)) {
                let (path, line, value) = (path.into(), line(&row), label(value));
                return Err(ImportError::RoundedTime { path, line, value });
            }
            // Where the end is the last field, a cut leaves it with fewer digits than the start.
            if !has_next && (row.len() < width || end.len() < start.len()) {
                problem = Some(CUT.into());
            } else if row.len() < width || !is_blank_from(&row, width) {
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
