use std::io;
use std::path::{Path, PathBuf};

#[derive(Debug, thiserror::Error)]
pub enum CounterError {
    #[error("cannot read {}: {cause}", path.display())]
    Read { path: PathBuf, cause: io::Error },
    #[error("{} is not as ROCm's config.yaml or counter_defs.yaml: {cause}", path.display())]
    Definitions { path: PathBuf, cause: String },
    #[error("the definition of {name} {problem}; correct it, or leave {name} out")]
    Expression { name: String, problem: String },
    #[error("{0} is not a GPU that is known; `hetscope counters list` shows those that are")]
    UnknownGpu(String),
    #[error(
        "{target} has no counter or metric {name}; `hetscope counters list --gpu {target}` shows \
         the common ones, and --definitions adds ROCm's"
    )]
    UnknownName { name: String, target: String },
    #[error(
        "{name} is counted by {block}, for which no packets can be built on {target}; leave it out"
    )]
    UnknownBlock { name: String, block: String, target: String },
    #[error("{name} is event {event} of {block}, which has only {most}; correct its definition")]
    UnknownEvent { name: String, block: String, event: u32, most: u32 },
    #[error(transparent)]
    Packets(#[from] hetscope_aqlprofile::Error),
    #[error(
        "{} has no table of counters with rows that have a Kernel_Name; give rocprofv3's \
         counter_collection.csv, rocprof-compute's pmc_perf.csv, or their folder",
        .0.display()
    )]
    NoCounters(PathBuf),
    #[error("no sysinfo.csv or agent_info.csv beside {} names the GPU; name it with --gpu", .0.display())]
    NoGpu(PathBuf),
    #[error("{}, line {line}: `{value}` in {column} {problem}", path.display())]
    Number { path: PathBuf, line: u64, column: String, value: String, problem: &'static str },
    #[error(
        "the results have no launch of that dispatch or kernel; leave out --dispatch and --name to see them"
    )]
    NoLaunch,
    #[error("the results have over {0}; choose some with --dispatch or --name")]
    TooLarge(&'static str),
}

impl CounterError {
    pub(crate) fn reading(path: &Path) -> impl Fn(io::Error) -> CounterError {
        move |cause| CounterError::Read { path: path.into(), cause }
    }
}
