//! CSV in which text stays text when a spreadsheet opens it.

use std::io::{self, Write};

use crate::Value;

pub struct CsvWriter<W: Write>(csv::Writer<W>);

/// The library's own conversion would hide the kind, and with it a closed pipe.
fn as_io(error: csv::Error) -> io::Error {
    match error.into_kind() {
        csv::ErrorKind::Io(cause) => cause,
        other => io::Error::other(format!("{other:?}")),
    }
}

impl<W: Write> CsvWriter<W> {
    pub fn new(out: W) -> CsvWriter<W> {
        CsvWriter(
            csv::WriterBuilder::new().flexible(true).buffer_capacity(1 << 16).from_writer(out),
        )
    }

    pub fn row<'a>(&mut self, values: impl IntoIterator<Item = Value<'a>>) -> io::Result<()> {
        for value in values {
            match value {
                Value::Integer(number) => self.0.write_field(itoa::Buffer::new().format(number)),
                // Some spreadsheets drop the blanks before they look for a formula.
                Value::Text(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => {
                    self.0.write_field(format!("'{text}"))
                }
                Value::Text(text) => self.0.write_field(&*text),
                other => self.0.write_field(other.to_string()),
            }
            .map_err(as_io)?;
        }
        self.0.write_record(None::<&str>).map_err(as_io)
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
