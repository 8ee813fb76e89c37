//! The flags that restrict a command to a part of a trace.

use anyhow::ensure;
use hetscope_analysis::{Filter, Pattern};

use crate::values::{self, Numbers};

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Selection {
    /// Only these ranks, such as 0,2,5-7
    #[arg(long, value_name = "RANKS", value_parser = values::numbers)]
    rank: Vec<Numbers>,

    /// Only these threads, by the ids that the report gives
    #[arg(long, value_name = "IDS", value_parser = values::numbers)]
    thread: Vec<Numbers>,

    /// Only from this time after the start, such as 1.5s or 200ms
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    from: Option<u64>,

    /// Only until this time
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    to: Option<u64>,

    /// Only these functions, such as 'MPI_Wait*,read'
    #[arg(long, value_name = "PATTERNS", value_parser = values::pattern, value_delimiter = ',')]
    name: Vec<Pattern>,
}

impl Selection {
    pub fn filter(self) -> anyhow::Result<Filter> {
        let window = self.from.unwrap_or(0)..self.to.unwrap_or(u64::MAX);
        ensure!(!window.is_empty(), "the time window is empty; --to must be later than --from");
        let flatten = |lists: Vec<Numbers>| lists.into_iter().flat_map(|list| list.0).collect();
        Ok(Filter {
            ranks: flatten(self.rank),
            threads: flatten(self.thread),
            window: self.from.or(self.to).map(|_| window),
            names: self.name,
        })
    }
}
