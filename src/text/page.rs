//! Lays out headings, sentences and tables for a terminal of a given width.

use comfy_table::{CellAlignment, Table, presets};

use super::printable;

#[derive(Clone, Copy, PartialEq)]
pub enum Column {
    /// Shortened if the table is too wide.
    Name(&'static str),
    Number(&'static str),
    /// Left out, from the right, if the table is too wide.
    Extra(&'static str),
}

impl Column {
    fn title(self) -> &'static str {
        let (Column::Name(title) | Column::Number(title) | Column::Extra(title)) = self;
        title
    }
}

/// Names are shortened to this before any column is left out, and to the next figure at most.
const ROOMY_NAME: usize = 32;
const SHORTEST_NAME: usize = 10;
const GAP: usize = 2;

pub struct Page {
    text: String,
    width: usize,
    /// The most rows of a table.
    rows: usize,
}

impl Page {
    pub fn new(width: usize, rows: usize) -> Page {
        Page { text: String::new(), width, rows }
    }

    pub fn finish(self) -> String {
        self.text
    }

    pub fn width(&self) -> usize {
        self.width
    }

    pub fn heading(&mut self, title: &str) {
        self.text += &format!("\n{}\n", printable(title));
    }

    pub fn sentence(&mut self, text: &str) {
        let options = textwrap::Options::new(self.width.max(20)).subsequent_indent("  ");
        let options =
            options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
        self.text += &(textwrap::fill(&printable(text), options) + "\n");
    }

    pub fn table(&mut self, columns: &[Column], rows: impl ExactSizeIterator<Item = Vec<String>>) {
        let hidden = rows.len().saturating_sub(self.rows);
        let titles = columns.iter().map(|column| column.title().to_owned()).collect();
        self.grid(columns, std::iter::once(titles).chain(rows.take(self.rows)).collect());
        if hidden > 0 {
            self.text += &format!("  and {} more; --all shows them\n", super::count(hidden as u64));
        }
    }

    /// A table whose first row holds its titles.
    pub fn grid(&mut self, columns: &[Column], rows: Vec<Vec<String>>) {
        let longest = |index: usize| rows.iter().map(|row| row[index].chars().count()).max();
        let mut shown: Vec<_> =
            (0..columns.len()).map(|at| (at, longest(at).unwrap_or(0))).collect();
        self.fit(columns, &mut shown);

        let mut table = Table::new();
        table.load_style(presets::NOTHING);
        for row in &rows {
            table.add_row(shown.iter().map(|&(at, width)| shorten(&printable(&row[at]), width)));
        }
        for (column, &(at, _)) in table.column_iter_mut().zip(&shown) {
            column.set_padding((GAP as u16, 0));
            if !matches!(columns[at], Column::Name(_)) {
                column.set_cell_alignment(CellAlignment::Right);
            }
        }
        self.text += &(table.trim_fmt() + "\n");
    }

    /// `shown` holds each column's index and width.
    fn fit(&self, columns: &[Column], shown: &mut Vec<(usize, usize)>) {
        let total = |shown: &[(usize, usize)], cap: usize| -> usize {
            let capped = |&(at, width): &(usize, usize)| match columns[at] {
                Column::Name(_) => width.min(cap),
                _ => width,
            };
            shown.iter().map(|column| GAP + capped(column)).sum()
        };
        while total(shown, ROOMY_NAME) > self.width
            && let Some(last) =
                shown.iter().rposition(|&(at, _)| matches!(columns[at], Column::Extra(_)))
        {
            shown.remove(last);
        }
        let widest = self.width.min(1000);
        let cap = (SHORTEST_NAME..=widest).rfind(|&cap| total(shown, cap) <= self.width);
        for (at, width) in shown {
            if matches!(columns[*at], Column::Name(_)) {
                *width = cap.unwrap_or(SHORTEST_NAME).min(*width);
            }
        }
    }
}

/// Cuts from the front, since a name's end says the most.
fn shorten(text: &str, width: usize) -> String {
    match text.chars().count().checked_sub(width) {
        Some(excess @ 1..) => std::iter::once('…').chain(text.chars().skip(excess + 1)).collect(),
        _ => text.into(),
    }
}
