//! Writes a query's rows as they come.

use std::io::{self, Write};

use hetscope_query::Output;
use hetscope_tables::{CsvWriter, Value};
use textwrap::core::display_width;

use crate::text::printable;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Style {
    /// A table
    Text,
    /// With a header
    Csv,
    /// An array with an object for each row
    Json,
}

impl Style {
    pub fn output<'a>(self, out: &'a mut dyn Write) -> Box<dyn Output + 'a> {
        match self {
            Style::Text => {
                Box::new(Text { out, held: Vec::new(), columns: Vec::new(), is_flowing: false })
            }
            Style::Csv => Box::new(Csv(CsvWriter::new(out))),
            Style::Json => Box::new(Json { out, keys: Vec::new(), rows: 0 }),
        }
    }
}

struct Csv<'a>(CsvWriter<&'a mut dyn Write>);

impl Output for Csv<'_> {
    fn begin(&mut self, columns: &[&str]) -> io::Result<()> {
        self.0.row(columns.iter().map(|&name| name.into()))
    }

    fn row(&mut self, values: &[Value]) -> io::Result<bool> {
        self.0.row(values.iter().cloned()).map(|()| true)
    }

    fn end(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

struct Json<'a> {
    out: &'a mut dyn Write,
    /// As JSON.
    keys: Vec<String>,
    rows: u64,
}

impl Output for Json<'_> {
    fn begin(&mut self, columns: &[&str]) -> io::Result<()> {
        (self.keys, self.rows) = (Vec::new(), 0);
        for &name in columns {
            // A reader would keep only one of two equal keys.
            let names =
                [name.to_owned()].into_iter().chain((1..).map(|nth| format!("{name}:{nth}")));
            let key = names
                .map(|it| serde_json::Value::from(it).to_string())
                .find(|it| !self.keys.contains(it));
            self.keys.extend(key);
        }
        self.out.write_all(b"[")
    }

    fn row(&mut self, values: &[Value]) -> io::Result<bool> {
        self.out.write_all(if self.rows == 0 { b"\n  {" } else { b",\n  {" })?;
        for (at, (key, value)) in self.keys.iter().zip(values).enumerate() {
            write!(self.out, "{}{key}: ", if at == 0 { "" } else { ", " })?;
            serde_json::to_writer(&mut self.out, value)?;
        }
        self.rows += 1;
        self.out.write_all(b"}").map(|()| true)
    }

    fn end(&mut self) -> io::Result<()> {
        self.out.write_all(if self.rows == 0 { b"]\n" } else { b"\n]\n" })
    }
}

struct Text<'a> {
    out: &'a mut dyn Write,
    /// The first rows, which set the columns' widths.
    held: Vec<Vec<String>>,
    /// Each one's width, and whether it has numbers.
    columns: Vec<(usize, bool)>,
    is_flowing: bool,
}

impl Text<'_> {
    const HELD_ROWS: usize = 1000;
    /// A longer value sticks out, and does not push all other rows aside.
    const MAX_WIDTH: usize = 100;

    fn hold(&mut self, cells: Vec<String>) {
        for ((width, _), cell) in self.columns.iter_mut().zip(&cells).filter(|_| !self.is_flowing) {
            *width = display_width(cell).clamp(*width, Self::MAX_WIDTH);
        }
        self.held.push(cells);
    }

    fn flush(&mut self) -> io::Result<()> {
        self.is_flowing = true;
        self.held.drain(..).try_for_each(|cells| {
            let padded = cells.iter().zip(&self.columns).map(|(cell, &(width, is_number))| {
                let room = " ".repeat(width.saturating_sub(display_width(cell)));
                if is_number { room + cell } else { format!("{cell}{room}") }
            });
            writeln!(self.out, "{}", Vec::from_iter(padded).join("  ").trim_end())
        })
    }
}

impl Output for Text<'_> {
    fn begin(&mut self, columns: &[&str]) -> io::Result<()> {
        if std::mem::take(&mut self.is_flowing) {
            writeln!(self.out)?;
        }
        self.columns = vec![(0, false); columns.len()];
        self.hold(columns.iter().map(|name| printable(name)).collect());
        Ok(())
    }

    fn row(&mut self, values: &[Value]) -> io::Result<bool> {
        for ((_, is_number), value) in
            self.columns.iter_mut().zip(values).filter(|_| !self.is_flowing)
        {
            *is_number |= matches!(value, Value::Integer(_) | Value::Real(_));
        }
        self.hold(values.iter().map(|value| printable(&value.to_string())).collect());
        if self.is_flowing || self.held.len() > Self::HELD_ROWS {
            self.flush()?;
        }
        Ok(true)
    }

    fn end(&mut self) -> io::Result<()> {
        self.flush()
    }
}
