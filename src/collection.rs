//! The flags of `record` that collect counters and thread traces from AMD GPUs.

use std::path::PathBuf;

use anyhow::bail;
use hetscope_counters::{Catalogue, Definitions, Machine, plan};
use hetscope_isa::Target;
use hetscope_trace::collection::{Collection, Task};

use crate::values;

#[derive(clap::Args)]
#[command(next_help_heading = "AMD GPUs")]
#[group(id = "collection")]
pub struct Flags {
    /// Collect these counters and metrics for each launch, such as SQ_WAVES,VALUInsts, or `default`. The
    /// program is run again for each further pass
    #[arg(long, value_name = "NAMES", conflicts_with = "pid")]
    counters: Vec<String>,

    /// ROCm's counters and metrics or your own, as for `hetscope counters`
    #[arg(long, value_name = "FILE", requires = "counters")]
    definitions: Vec<PathBuf>,

    /// Take a thread trace of each kernel, of at most this size [default: 96M]
    #[arg(long, value_name = "SIZE", value_parser = values::size, num_args = 0..=1, require_equals = true, default_missing_value = "96M", conflicts_with = "pid")]
    thread_trace: Option<u64>,

    /// Collect only the first so many launches of each kernel [default: all for counters, 1 for thread traces]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u64).range(1..))]
    launches: Option<u64>,
}

impl Flags {
    fn passes(
        &self,
        machine: &Machine,
        names: &[&str],
        definitions: &Definitions,
    ) -> Result<Vec<Vec<Task>>, String> {
        let catalogue = Catalogue::new(&machine.target, definitions);
        let usual = || catalogue.usual_metrics().map(|it| it.name.clone()).collect();
        let names = Vec::from_iter(names.iter().flat_map(|&it| {
            if it.eq_ignore_ascii_case("default") { usual() } else { vec![it.to_owned()] }
        }));
        let task = |it: plan::Counter| Task::Count {
            name: it.name,
            block: it.block.into(),
            event: it.event,
            accumulate: it.accumulate as u8,
            launches: self.launches.unwrap_or(u64::MAX),
        };
        let passes = plan::plan(machine, &catalogue, &names, false)
            .map_err(|cause| cause.to_string())?
            .passes;
        let trace = self
            .thread_trace
            .map(|bytes| vec![Task::Trace { bytes, launches: self.launches.unwrap_or(1) }]);
        Ok(passes
            .into_iter()
            .map(|it| it.counters.into_iter().map(task).collect())
            .chain(trace)
            .collect())
    }

    pub fn collection(&self) -> anyhow::Result<Option<Collection>> {
        let names = Vec::from_iter(self.counters.iter().flat_map(|it| values::words(it)));
        match (names.is_empty(), self.thread_trace) {
            (true, _) if !self.counters.is_empty() => {
                bail!("name at least one counter; `hetscope counters list --gpu TARGET` shows them")
            }
            (true, None) if self.launches.is_some() => {
                bail!("--launches is for --counters or --thread-trace")
            }
            (true, None) => return Ok(None),
            (_, Some(bytes)) if !(1_000_000..=500_000_000).contains(&bytes) => {
                bail!("a thread trace takes from 1M to 500M")
            }
            _ => {}
        }
        let mut definitions = Definitions::default();
        self.definitions.iter().try_for_each(|path| definitions.read(path))?;
        let machines = Target::all().iter().filter_map(|it| Machine::named(it.name).ok());
        let collection = Collection(
            machines
                .map(|it| (it.target.clone(), self.passes(&it, &names, &definitions)))
                .collect(),
        );
        match collection.passes("gfx90a") {
            Err(why) if collection.0.values().all(Result::is_err) => bail!(why),
            _ => Ok(Some(collection)),
        }
    }
}
