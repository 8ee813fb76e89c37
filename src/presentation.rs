//! The flags that say how a result is written.

use serde::Serialize;

use crate::output;
use crate::text::{Page, Style};

const USUAL_ROWS: usize = 10;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    #[value(alias = "md")]
    Markdown,
    Json,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum BriefFormat {
    Text,
    Json,
}

/// For a result too short to need a limit.
#[derive(clap::Args)]
pub struct Brief {
    /// Text for people, or JSON
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: BriefFormat,

    /// The same as `--format json`
    #[arg(long, conflicts_with = "format")]
    json: bool,
}

impl Brief {
    pub fn is_json(&self) -> bool {
        self.json || self.format == BriefFormat::Json
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Output")]
pub struct Presentation {
    /// Text fits the terminal, and JSON holds everything
    #[arg(long, value_enum, default_value = "text", ignore_case = true)]
    format: Format,

    /// The same as `--format json`
    #[arg(long, conflicts_with = "format")]
    json: bool,

    /// The most rows to show in each table
    #[arg(short = 'n', long, value_name = "ROWS", default_value_t = USUAL_ROWS)]
    limit: usize,

    /// Show every row and table
    #[arg(short, long, conflicts_with = "limit")]
    all: bool,
}

impl Presentation {
    pub fn is_json(&self) -> bool {
        self.json || self.format == Format::Json
    }

    /// Whether any of the flags was given.
    pub fn is_chosen(&self) -> bool {
        self.json || self.all || self.format != Format::Text || self.limit != USUAL_ROWS
    }

    pub fn is_markdown(&self) -> bool {
        self.format == Format::Markdown
    }

    pub fn print<T: Serialize>(
        &self,
        result: &T,
        lay_out: impl FnOnce(&mut Page, &T),
    ) -> anyhow::Result<()> {
        let style = match self.format {
            Format::Json => return output::print_json(result),
            _ if self.json => return output::print_json(result),
            Format::Markdown => Style::Markdown,
            Format::Text => Style::Terminal { width: output::width(std::io::stdout()) },
        };
        let mut page = Page::new(style, Some(self.limit).filter(|_| !self.all));
        lay_out(&mut page, result);
        output::print_text(&page.finish())
    }
}
