//! A file of counters and metrics in the layout of ROCm's `config.yaml`.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;
use serde::Deserialize;

use crate::{CounterError, Entry, Source};

/// ROCm's has under half a megabyte.
const MAX_BYTES: u64 = 16 << 20;

#[derive(Deserialize)]
struct Whole {
    #[serde(rename = "rocprofiler-sdk")]
    sdk: Definitions,
}

#[derive(Default, Deserialize)]
pub struct Definitions {
    counters: Vec<Counter>,
}

#[derive(Deserialize)]
struct Counter {
    name: String,
    description: Option<String>,
    definitions: Vec<Definition>,
}

#[derive(Deserialize)]
struct Definition {
    architectures: Vec<String>,
    block: Option<String>,
    event: Option<u32>,
    expression: Option<String>,
}

impl Definition {
    fn source(&self) -> Option<Source> {
        let counted = || Some(Source::Counter { block: self.block.clone()?, event: self.event? });
        let expression = self.expression.as_deref().map(str::trim).filter(|it| !it.is_empty());
        expression.map(|it| Source::Metric { expression: it.into() }).or_else(counted)
    }

    fn is_for(&self, target: &str) -> bool {
        self.architectures.iter().any(|it| it.eq_ignore_ascii_case(target))
    }
}

impl Definitions {
    /// It adds to those so far, and replaces those of the same name.
    pub fn read(&mut self, path: &Path) -> Result<(), CounterError> {
        let wrong = |cause: String| CounterError::Definitions { path: path.into(), cause };
        let (file, mut text) =
            (File::open(path).map_err(CounterError::reading(path))?, String::new());
        DecodeReaderBytes::new(file.take(MAX_BYTES + 1))
            .read_to_string(&mut text)
            .map_err(CounterError::reading(path))?;
        if text.len() as u64 > MAX_BYTES {
            return Err(wrong("it is over 16 MiB".into()));
        }
        let budget = serde_saphyr::budget! { max_events: 8 << 20, max_nodes: 4 << 20 };
        let options = serde_saphyr::options! { budget: budget, with_snippet: false };
        let whole = serde_saphyr::from_str_with_options::<Whole>(&text, options);
        let Definitions { counters } = whole.map_err(|cause| wrong(cause.to_string()))?.sdk;
        if let Some(it) =
            counters.iter().find(|it| it.definitions.iter().any(|it| it.source().is_none()))
        {
            return Err(wrong(format!(
                "{} has neither a block with an event nor an expression",
                it.name
            )));
        }
        self.counters.extend(counters);
        Ok(())
    }

    /// A target that the files never name gets what they have for its family, such as `gfx11`.
    pub(crate) fn entries(&self, target: &str) -> impl Iterator<Item = Entry> {
        let is_named =
            self.counters.iter().flat_map(|it| &it.definitions).any(|it| it.is_for(target));
        let family = target.get(..target.len().saturating_sub(2)).filter(|_| !is_named);
        self.counters.iter().filter_map(move |counter| {
            let own = counter.definitions.iter().find(|it| it.is_for(family.unwrap_or(target)))?;
            Some(Entry {
                name: counter.name.clone(),
                description: counter.description.as_deref().unwrap_or_default().trim().into(),
                unit: "",
                source: own.source()?,
            })
        })
    }
}
