//! Runs a program under the agent, and packs what it records.

mod agent;
mod attach;
pub mod devices;
mod error;
mod folder;
mod forwarding;
mod job;
mod keeper;
mod launch;
mod members;
mod monitor;
mod nodes;
mod passes;
mod program;
mod rings;
pub mod sensors;
mod shortfall;
pub mod template;

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::sync::Mutex;
use std::time::SystemTime;

use hetscope_power::Sensors;
use hetscope_sampler::{Sampler, Scope};
use hetscope_symbols::Symbolizer;
use hetscope_trace::collection::{self, Collection};
use hetscope_trace::focus::Focus;
use hetscope_trace::layout::{self, Api};
use hetscope_trace::manifest::{Finish, Manifest};

pub use crate::agent::install;
pub use crate::attach::attach;
pub use crate::error::RecordError;
use crate::folder::Folder;
use crate::forwarding::ForOpenMpi;
use crate::job::Job;
use crate::keeper::Keeper;
pub use crate::launch::{Signals, allow_interrupt, allow_many_files, exit_like};
pub use crate::monitor::Measures;
use crate::monitor::Monitor;
pub use crate::nodes::keep_node;
pub use crate::program::main_name;

pub struct Options {
    /// By default, a new folder named after the program.
    pub output: Option<PathBuf>,
    /// Whether to replace an earlier trace in `output`.
    pub force: bool,
    pub measures: Measures,
}

pub struct Run {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    pub modules: Vec<Api>,
    pub focus: Focus,
    /// Counters and thread traces of AMD GPUs.
    pub collection: Option<Collection>,
    /// The agent's shared library.
    pub agent: &'static [u8],
}

pub struct Recording {
    pub folder: PathBuf,
    pub status: ExitStatus,
    /// False for all but the last rank to end, where each rank has its own recorder.
    pub is_complete: bool,
    /// What could not be recorded, for the user to hear unless a summary of the trace follows.
    pub unsaid: Vec<String>,
}

/// Receives sentences for the user about what could not be recorded.
pub type Warn<'a> = &'a (dyn Fn(&str) + Sync);

/// False where a launcher has started this process beside one that says the same.
pub fn is_first_rank() -> bool {
    Job::around_us().is_none_or(|job| job.rank == 0)
}

fn unix_ns() -> u64 {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64
}

fn host() -> Vec<u8> {
    rustix::system::uname().nodename().to_bytes().into()
}

fn manifest(command: &[OsString], modules: &[String]) -> Manifest {
    Manifest {
        command: command.iter().map(|word| word.to_string_lossy().into()).collect(),
        modules: modules.into(),
        host: String::from_utf8_lossy(&host()).into(),
        started_unix_ns: unix_ns(),
        ..Manifest::new()
    }
}

/// Call it before starting any thread, since it takes over the process's signals. It fails only
/// before the program has started: from then on, trouble is a warning.
pub fn record(options: &Options, run: &Run, warn: Warn) -> Result<Recording, RecordError> {
    let signals = Signals::take_over();
    let (name, arguments) = run.command.split_first().ok_or(RecordError::NoCommand)?;
    let path = program::find(name)?;
    let library = agent::install("libhetscope-agent", run.agent)?;
    let modules: Vec<_> = run.modules.iter().map(|api| api.name().to_owned()).collect();
    let job = Job::around_us().filter(|_| !program::launches(&run.command));
    let manifest = Manifest { focus: run.focus.clone(), ..manifest(&run.command, &modules) };
    let folder = Folder::claim(options, &run.command, job, &manifest)?;
    let mut obstacles = program::Obstacles::default();
    obstacles.check(&path, warn);

    let keeper = Keeper::new(folder.absolute());
    // A short program's file may be gone before the keeper's first look.
    let mut symbolizer = Symbolizer::default();
    symbolizer.hold(&path.canonicalize().unwrap_or(path));
    let mut variables = Vec::from(keeper.variables());
    variables.extend(agent_variables(&library, &modules));
    if run.modules.contains(&Api::Cuda) {
        variables.extend(devices::cuda_variables(&library, warn));
    }
    if run.modules.iter().any(|api| [Api::Hip, Api::Hsa].contains(api)) {
        variables.extend(devices::rocm_variables(&library));
    }
    if run.modules.contains(&Api::Vulkan) {
        let variable = devices::vulkan_variable(&library);

        variables.extend(
            variable
                .inspect_err(|cause| warn(&format!("Vulkan's calls are not recorded: {cause}"))),
        );
    }
    if let Some(collection) = &run.collection {
        let written = tempfile::NamedTempFile::new_in(folder.absolute()).and_then(|draft| {
            std::fs::write(&draft, collection.to_bytes())?;
            Ok(draft.persist(folder.absolute().join(collection::REQUEST))?)
        });
        written
            .err()
            .inspect(|cause| warn(&format!("cannot ask for counters or thread traces: {cause}")));
        variables.push(passes::variable(1, folder.absolute()));
    }
    variables.push((layout::MONITOR_VARIABLE, options.measures.to_text()));
    let exports = job.is_none().then(|| ForOpenMpi::write(folder.absolute(), &variables)).flatten();
    let mut command = Command::new(name);
    command.args(forwarding::for_hydra(name, arguments, &variables)).args(arguments);
    command.envs(variables).envs(exports.as_ref().map(ForOpenMpi::variable));
    let sampler = options.measures.sampling.as_ref().map(|request| {
        let mut sampler = Sampler::new(request, job.map_or(Scope::Host, |_| Scope::Rank))?;
        sampler.follow_children().map(|()| sampler)
    });
    // Every rank would say the same, so only the last one to end does.
    let held_back = Mutex::new(Vec::new());
    let hold_back = |text: &str| _ = held_back.lock().map(|mut held| held.push(text.to_owned()));
    let tell: Warn = if job.is_none() { warn } else { &hold_back };
    let monitor =
        Monitor::new(sampler, options.measures.power.as_deref(), &keeper.own_files(), tell);
    let child = match signals.spawn(&mut command) {
        Ok(child) => child,
        Err(cause) => {
            drop((exports, monitor));
            folder.abandon();
            return Err(RecordError::CannotRun { program: name.into(), cause });
        }
    };
    let line = monitor.line();
    let wait = || monitor.during(|| signals.wait(child));
    let ((status, samples), kept) = keeper.watch(&mut symbolizer, &line, wait, warn);
    samples.name(&mut symbolizer);
    let kept = keeper.gather(kept, &mut symbolizer, warn);
    drop(exports);

    let finish = Finish { exit_code: status.code(), signal: status.signal(), ..Finish::default() };
    let is_complete =
        folder.leave(finish, kept.saw_rank, warn, |started| obstacles.check(started, warn));
    if let Some(collection) = run.collection.as_ref().filter(|_| is_complete) {
        let again = Some(&run.command[..]).filter(|_| status.success() && job.is_none());
        passes::run_later(collection, folder.absolute(), again, &library, &signals, warn);
    }
    let mut unsaid = held_back.into_inner().ok().filter(|_| is_complete).unwrap_or_default();
    // Another rank may have been the one to read the sensors.
    if let Some(sysfs) = options.measures.power.as_ref().filter(|_| is_complete && job.is_some()) {
        unsaid.extend(sensors::warnings(&Sensors::find(sysfs), sysfs));
    }
    unsaid.extend(kept.notices.into_iter().filter(|_| is_complete));
    unsaid.extend(kept.loss.any().map(|loss| loss.to_string()));
    Ok(Recording { folder: folder.path().into(), status, is_complete, unsaid })
}

/// What the agent needs in every process, besides where to write.
fn agent_variables(library: &Path, modules: &[String]) -> Vec<(&'static str, OsString)> {
    let mut variables = vec![
        (layout::MODULES_VARIABLE, modules.join(",").into()),
        (layout::HOST_VARIABLE, OsStr::from_bytes(&host()).into()),
        ("LD_PRELOAD", prepended("LD_PRELOAD", library.as_os_str())),
        // AddressSanitizer refuses to start behind any other library, though it works behind ours.
        ("ASAN_OPTIONS", prepended("ASAN_OPTIONS", "verify_asan_link_order=0".as_ref())),
    ];
    variables.extend(std::env::current_exe().map(|path| (layout::RECORDER_VARIABLE, path.into())));
    variables.extend(
        std::env::var_os(layout::CLOCK_VARIABLE).map(|clock| (layout::CLOCK_VARIABLE, clock)),
    );
    variables
}

/// A list in the environment, with `first` before what it holds already.
fn prepended(variable: &str, first: &OsStr) -> OsString {
    let mut list = first.to_owned();
    if let Some(rest) = std::env::var_os(variable).filter(|rest| !rest.is_empty()) {
        list.push(":");
        list.push(rest);
    }
    list
}
