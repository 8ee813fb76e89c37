use std::io;
use std::path::PathBuf;

use hetscope_sim::StartError;

/// A line of the launch file, and what is wrong there.
#[derive(Debug, PartialEq)]
pub struct Mistake(pub usize, pub String);

#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error("cannot read {path}: {cause}")]
    Read { path: PathBuf, cause: io::Error },
    #[error("{path}:{line}: {problem}")]
    Mistake { path: PathBuf, line: usize, problem: String },
    #[error(
        "`{kernel}` is there only for {present}; build it for gfx90a, gfx942, gfx1030 or gfx1100"
    )]
    Target { kernel: String, present: String },
    #[error("the code object is not linked; build it without -c, or link it with `ld.lld -shared`")]
    NotLinked,
    #[error("the code object needs `{0}`, which it lacks; link it with the library that has it")]
    Undefined(String),
    #[error("the code object is damaged ({0}); build or copy it again")]
    Damaged(String),
    #[error("cannot get {bytes} bytes of memory: {cause}; make the launch smaller")]
    Memory { bytes: u64, cause: io::Error },
    #[error("the simulator's driver does not take the launch: {0}")]
    Driver(io::Error),
    #[error(transparent)]
    Start(#[from] StartError),
    #[error("{0} is an input of the launch, and would be overwritten; name another folder with -o")]
    Overwrite(PathBuf),
    #[error("cannot write {path}: {cause}")]
    Write { path: PathBuf, cause: io::Error },
}
