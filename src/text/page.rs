//! Lays out headings, sentences and tables for a terminal of a given width, or as Markdown.

use comfy_table::{CellAlignment, Table, presets};

use super::printable;

#[derive(Clone, Copy, PartialEq)]
pub enum Column<'a> {
    /// Shortened if the table is too wide.
    Name(&'a str),
    Number(&'a str),
    /// Left out, from the right, if the table is too wide.
    Extra(&'a str),
}

impl<'a> Column<'a> {
    fn title(self) -> &'a str {
        let (Column::Name(title) | Column::Number(title) | Column::Extra(title)) = self;
        title
    }
}

/// Names are shortened to this before any column is left out, and to the next figure at most.
const ROOMY_NAME: usize = 32;
const SHORTEST_NAME: usize = 10;
const GAP: usize = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Style {
    Terminal { width: usize },
    Markdown,
}

pub struct Page {
    text: String,
    style: Style,
    /// The most rows of a table.
    limit: Option<usize>,
}

/// Names from a trace stay text in Markdown too.
fn escaped(text: &str) -> String {
    let letters: Vec<char> = printable(text).chars().collect();
    let is_in_word = |at: usize| {
        at > 0
            && [at - 1, at + 1]
                .iter()
                .all(|&at| letters.get(at).is_some_and(|c| c.is_alphanumeric()))
    };
    let escape = |(at, &letter): (usize, &char)| {
        let is_special = "\\`*[]<>|&~#!$".contains(letter)
            || (letter == '_' && !is_in_word(at))
            || (at == 0 && "-+=".contains(letter));
        is_special.then_some('\\').into_iter().chain([letter])
    };
    letters.iter().enumerate().flat_map(escape).collect()
}

impl Page {
    pub fn new(style: Style, limit: Option<usize>) -> Page {
        Page { text: String::new(), style, limit }
    }

    pub fn finish(self) -> String {
        self.text.trim_matches('\n').to_owned() + "\n"
    }

    pub fn width(&self) -> usize {
        /// About what a page on the web has room for.
        const DOCUMENT: usize = 160;
        if let Style::Terminal { width } = self.style { width } else { DOCUMENT }
    }

    pub fn limit(&self) -> usize {
        self.limit.unwrap_or(usize::MAX)
    }

    pub fn shows_all(&self) -> bool {
        self.limit.is_none()
    }

    pub fn heading(&mut self, title: &str) {
        match self.style {
            Style::Markdown => self.text += &format!("\n## {}\n", escaped(title)),
            Style::Terminal { .. } => {
                self.text.push('\n');
                self.sentence(title);
            }
        }
    }

    fn paragraph(&mut self, first: &str, rest: &str, text: &str) {
        let Style::Terminal { width } = self.style else {
            return self.text += &format!("\n{}{}\n", first.trim_start(), escaped(text));
        };
        let options =
            textwrap::Options::new(width.max(20)).initial_indent(first).subsequent_indent(rest);
        let options =
            options.break_words(false).word_splitter(textwrap::WordSplitter::NoHyphenation);
        self.text += &(textwrap::fill(&printable(text), options) + "\n");
    }

    pub fn sentence(&mut self, text: &str) {
        self.paragraph("", "  ", text);
    }

    /// A sentence under a heading.
    pub fn remark(&mut self, text: &str) {
        self.paragraph("  ", "  ", text);
    }

    pub fn item(&mut self, number: usize, text: &str) {
        self.marked(&format!("  {number}. "), text);
    }

    /// `mark` has five letters.
    pub fn marked(&mut self, mark: &str, text: &str) {
        self.paragraph(mark, "     ", text);
    }

    /// A name, and beside it a text of any length.
    pub fn term(&mut self, name: &str, width: usize, text: &str) {
        match self.style {
            Style::Markdown => self.text += &format!("- {}: {}\n", escaped(name), escaped(text)),
            _ => self.paragraph(
                &format!("  {:width$}  ", printable(name)),
                &" ".repeat(width + 4),
                text,
            ),
        }
    }

    /// Lines that are never broken.
    pub fn code(&mut self, lines: impl Iterator<Item = String>) {
        let indent = if self.style == Style::Markdown { "    " } else { "" };
        self.text.extend((!indent.is_empty()).then_some('\n'));
        lines.for_each(|line| self.command(indent, &line));
    }

    /// On one line, so that it can be copied.
    pub fn command(&mut self, label: &str, command: &str) {
        self.text += &format!("{label}{}\n", printable(command));
    }

    pub fn table(&mut self, columns: &[Column], rows: impl ExactSizeIterator<Item = Vec<String>>) {
        let limit = self.limit();
        let hidden = rows.len().saturating_sub(limit);
        self.whole_table(columns, rows.take(limit));
        if hidden > 0 {
            self.remark(&format!("and {} more; --all shows them", super::count(hidden as u64)));
        }
    }

    pub fn whole_table(&mut self, columns: &[Column], rows: impl Iterator<Item = Vec<String>>) {
        let titles = columns.iter().map(|column| column.title().to_owned()).collect();
        self.grid(columns, std::iter::once(titles).chain(rows).collect());
    }

    fn markdown_grid(&mut self, columns: &[Column], rows: &[Vec<String>]) {
        let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
        let rule = columns
            .iter()
            .map(|column| if matches!(column, Column::Name(_)) { "---" } else { "--:" }.into());
        let mut lines: Vec<_> =
            rows.iter().map(|row| line(row.iter().map(|cell| escaped(cell)).collect())).collect();
        lines.insert(1, line(rule.collect()));
        self.text += &format!("\n{}", lines.concat());
    }

    /// A table whose first row holds its titles.
    pub fn grid(&mut self, columns: &[Column], rows: Vec<Vec<String>>) {
        if self.style == Style::Markdown {
            return self.markdown_grid(columns, &rows);
        }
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
        while total(shown, ROOMY_NAME) > self.width()
            && let Some(last) =
                shown.iter().rposition(|&(at, _)| matches!(columns[at], Column::Extra(_)))
        {
            shown.remove(last);
        }
        let widest = self.width().min(1000);
        let cap = (SHORTEST_NAME..=widest).rfind(|&cap| total(shown, cap) <= self.width());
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
