use std::io;

/// Each is a sentence for the user.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot run {program}: {cause}")]
    Start { program: String, cause: io::Error },
    #[error(
        "cannot trace the program ({0}); in a container, allow it with --cap-add=SYS_PTRACE, and see that kernel.yama.ptrace_scope is at most 1"
    )]
    Trace(io::Error),
    #[error("the GPU cannot be debugged, since {0}; add `--gpu gfx90a` to debug on the simulator")]
    Driver(String),
    #[error(transparent)]
    Gpu(#[from] hetscope_dbgapi::Error),
    #[error("the program is not running; start it with `run`")]
    NotRunning,
    #[error("no wave is stopped; set a breakpoint in a kernel, and continue")]
    NoWave,
    #[error("there is no {what} {which}; `{listing}` lists them")]
    NoSuch { what: &'static str, which: String, listing: &'static str },
    #[error("there is no `{0}` here")]
    NoSymbol(String),
    #[error("there is no memory at {0}")]
    Memory(String),
    /// With the reason, such as `optimised out`.
    #[error("the value is {0}")]
    Missing(&'static str),
    #[error("{0}")]
    Expression(String),
    #[error("`{0}` is no command; `help` lists them")]
    NoCommand(String),
    /// A command or a request that cannot be carried out as it was given.
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Io(#[from] io::Error),
}

pub type Result<T = ()> = std::result::Result<T, Error>;

pub fn usage<T>(text: impl Into<String>) -> Result<T> {
    Err(Error::Usage(text.into()))
}

pub fn meaningless<T>(text: impl Into<String>) -> Result<T> {
    Err(Error::Expression(text.into()))
}
