//! Finds and reads what rocprofv3 and rocprof-compute have written.

mod sums;
mod table;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use csv::ByteRecord;
use hetscope_sheet::{field, number};

use self::sums::Sums;
use self::table::{Kind, Table};
use crate::report::Options;
use crate::{Catalogue, CounterError, Machine};

/// rocprofv3 makes a folder for each pass, and in it one for each host.
const MAX_DEPTH: usize = 3;

/// A kernel's launches, with their means.
pub struct Launches {
    pub name: String,
    pub dispatch: Option<u64>,
    pub gpu: usize,
    pub count: u64,
    pub mean_ns: Option<f64>,
    pub counters: BTreeMap<String, f64>,
    pub not_simulated: BTreeSet<String>,
}

fn lower_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().to_lowercase()
}

fn entries(folder: &Path) -> Result<Vec<PathBuf>, CounterError> {
    let entries = fs::read_dir(folder).and_then(|all| all.map(|it| Ok(it?.path())).collect());
    let mut entries: Vec<_> = entries.map_err(CounterError::reading(folder))?;
    entries.sort();
    Ok(entries)
}

fn tables(folder: &Path, depth: usize) -> Result<Vec<PathBuf>, CounterError> {
    let (entries, mut found) = (entries(folder)?, Vec::new());
    // rocprof-compute joins its passes in this file, and keeps them beside it.
    if let Some(joined) = entries.iter().find(|it| lower_name(it) == "pmc_perf.csv" && it.is_file())
    {
        return Ok(vec![joined.clone()]);
    }
    for path in entries {
        if path.is_file() && lower_name(&path).ends_with(".csv") {
            found.push(path);
        } else if depth > 0 && path.is_dir() && !path.is_symlink() {
            found.extend(tables(&path, depth - 1)?);
        }
    }
    Ok(found)
}

/// The GPUs that the files of a folder describe, by their agents' numbers.
fn described(folder: &Path) -> Result<BTreeMap<u32, Result<Machine, String>>, CounterError> {
    let is_likely =
        |it: &&PathBuf| ["sysinfo", "agent_info"].iter().any(|part| lower_name(it).contains(part));
    let (mut gpus, mut row) = (BTreeMap::new(), ByteRecord::new());
    for path in entries(folder)?.iter().filter(is_likely).filter(|it| it.is_file()) {
        let Some(mut table) = Table::open(path)?.filter(|it| it.header.kind == Kind::Gpus) else {
            continue;
        };
        while table.next(&mut row)? {
            let cell = |names: &str| field(&row, table.header.column(names));
            let text = |names: &str| String::from_utf8_lossy(cell(names)).into_owned();
            let amount =
                |names: &str| table.number(&row, table.header.column(names), || true).ok()?;
            if text("gpuarch|name").to_lowercase().starts_with("gfx") {
                let machine = Machine::described(text, amount).map_err(|_| text("gpuarch|name"));
                gpus.insert(number(cell("logicalnodeid|nodeid")), machine);
            }
        }
    }
    Ok(gpus)
}

pub struct Results {
    pub gpus: Vec<Machine>,
    pub all: Vec<Launches>,
    pub warnings: Vec<String>,
}

pub fn read(paths: &[PathBuf], options: &Options) -> Result<Results, CounterError> {
    let (mut sums, mut gpus, mut warnings) = (Sums::default(), Vec::new(), Vec::new());
    let (mut folders, metrics) = (HashMap::new(), std::cell::OnceCell::new());
    let is_metric = |name: &str| {
        let catalogues: &[Catalogue; 2] = metrics.get_or_init(|| {
            ["gfx90a", "gfx1100"].map(|it| Catalogue::new(it, &options.definitions))
        });
        catalogues.iter().any(|it| it.resolve(name).is_some())
            || options.metrics.iter().any(|it| it == name)
    };
    for given in paths {
        sums.has_rows = false;
        for path in if given.is_dir() { tables(given, MAX_DEPTH)? } else { vec![given.clone()] } {
            let Some(mut table) = Table::open(&path)?.filter(|it| it.header.kind != Kind::Gpus)
            else {
                continue;
            };
            let folder = Path::new(".").join(&path).with_file_name("");
            if options.gpu.is_none() && !folders.contains_key(&folder) {
                folders.insert(folder.clone(), described(&folder)?);
            }
            let gpu = |agent| {
                let own =
                    folders.get(&folder).and_then(|all| all.get(&agent).or(all.values().next()));
                let machine = match (&options.gpu, own) {
                    (Some(machine), _) | (_, Some(Ok(machine))) => machine,
                    (_, Some(Err(name))) => return Err(CounterError::UnknownGpu(name.clone())),
                    _ => return Err(CounterError::NoGpu(path.clone())),
                };
                Ok(gpus.iter().position(|it| it == machine).unwrap_or_else(|| {
                    gpus.push(machine.clone());
                    gpus.len() - 1
                }))
            };
            sums.read(&mut table, options, gpu, is_metric)?;
            if table.unsound > 0 {
                let (path, count) = (path.display(), table.unsound);
                warnings.push(format!("{path} is cut short or damaged; rows with too few or too many fields are left out: {count}"));
            }
        }
        if !sums.has_rows {
            return Err(CounterError::NoCounters(given.clone()));
        }
    }
    if sums.has_rounded_times {
        warnings.push("the timestamps are rounded, as a spreadsheet does it, so there are no times or rates; use the profiler's own file".into());
    }
    if sums.stopped_clocks > 0 {
        warnings.push(format!(
            "the GPU's clock count is zero for a kernel that ran, and is left out ({} values); the other counters may be \
             wrong too. Collect again after `amd-smi set --perf-level stable_std`",
            sums.stopped_clocks
        ));
    }
    let all = sums.finish();
    if all.is_empty() { Err(CounterError::NoLaunch) } else { Ok(Results { gpus, all, warnings }) }
}
