//! The names that the recorder, the agent and the reader agree on.

/// What was run. Its presence makes a folder a trace.
pub const MANIFEST: &str = "trace.json";
/// Two words that processes with no file of their own map: calls lost, and the `errno` to blame.
pub const OVERFLOW: &str = "overflow";
/// The programs that traced processes started, each ended by a zero byte.
pub const PROGRAMS: &str = "programs";
/// The recorders that share a trace while it is being written.
pub const MEMBERS: &str = "members";
/// What the viewer has worked out of a large trace. It is outside the format, and may be deleted.
pub const VIEW_CACHE: &str = "view.cache";

/// A running process's mapped file.
pub const RING_EXTENSION: &str = "ring";
/// The chunks that a running process has handed on.
pub const LOG_EXTENSION: &str = "log";
/// A process once packed. It replaces the other two.
pub const PACK_EXTENSION: &str = "pack";
/// The CPU samples and sensor readings of one recorder. It grows while the run goes on.
pub const MONITOR_EXTENSION: &str = "monitor";

/// Marks a host that has a recorder of its own: `PREFIX-HOST.node`.
pub const NODE_EXTENSION: &str = "node";
/// The argument that makes `hetscope` such a recorder.
pub const NODE_COMMAND: &str = "keep-node";

/// The host on which `hetscope record` runs.
pub const HOST_VARIABLE: &str = "HETSCOPE_HOST";
/// The path of `hetscope`, to start on other hosts.
pub const RECORDER_VARIABLE: &str = "HETSCOPE_RECORDER";
/// Set by users to `monotonic`, it keeps the agent off the cycle counter.
pub const CLOCK_VARIABLE: &str = "HETSCOPE_CLOCK";
/// The trace folder and the recorder's name, joined as a path. File names extend it.
pub const PREFIX_VARIABLE: &str = "HETSCOPE_PREFIX";
/// The same for ring files, which are node-local when the trace is on a network file system.
pub const RING_PREFIX_VARIABLE: &str = "HETSCOPE_RING_PREFIX";
/// The modules to trace, separated by commas.
pub const MODULES_VARIABLE: &str = "HETSCOPE_MODULES";
/// What the recorders on other hosts sample and read.
pub const MONITOR_VARIABLE: &str = "HETSCOPE_MONITOR";
/// Set by users to the path of CUPTI's library, where the agent would not find it.
pub const CUPTI_VARIABLE: &str = "HETSCOPE_CUPTI";
/// The library that NVIDIA's driver loads and calls when it starts.
pub const CUDA_INJECTION_VARIABLE: &str = "CUDA_INJECTION64_PATH";
/// The library that each copy of NVTX loads and calls at its first use.
pub const NVTX_INJECTION_VARIABLE: &str = "NVTX_INJECTION64_PATH";

/// The names of CUPTI's library, newest first.
pub const CUPTI_NAMES: [&str; 2] = ["libcupti.so.13", "libcupti.so.12"];
/// The variables that name a CUDA toolkit's folder, and its usual places.
pub const TOOLKIT_VARIABLES: [&str; 3] = ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"];
pub const TOOLKITS: [&str; 2] = ["/usr/local/cuda", "/opt/cuda"];
/// Where a toolkit has CUPTI.
pub const CUPTI_IN_TOOLKIT: [&str; 3] = ["extras/CUPTI/lib64", "lib64", "lib"];

/// Equal for processes that read the same clock. It is made of the check sums of the kernel's
/// boot id, the host's name and the time namespace's name.
pub fn clock_domain([boot, host, namespace]: [u32; 3], uses_cycles: bool) -> u64 {
    u64::from(boot ^ host) << 32 | u64::from(namespace ^ u32::from(uses_cycles))
}

/// The domains that have this one's steady clock: itself, and the one with the other kind of ticks.
pub fn on_steady_clock(domain: u64) -> [u64; 2] {
    [domain, domain ^ 1]
}

/// Equal for the hosts that are containers on one kernel.
pub fn boot_of(clock_domain: u64, host: &[u8]) -> u32 {
    (clock_domain >> 32) as u32 ^ crc32fast::hash(host)
}

/// A host's name as it stands in a file's: `PREFIX-HOST-PID-NONCE.EXTENSION`.
pub fn host_label(host: &[u8]) -> impl Iterator<Item = char> {
    host.iter().map(|&byte| if byte.is_ascii_alphanumeric() { byte.into() } else { '_' })
}

/// A family of functions that the agent can trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Api {
    Mpi,
    Pthread,
    PosixIo,
    Stdio,
    Memory,
    OpenCl,
    Cuda,
}

impl Api {
    pub const ALL: [Api; 7] =
        [Api::Mpi, Api::Pthread, Api::PosixIo, Api::Stdio, Api::Memory, Api::OpenCl, Api::Cuda];

    pub const fn name(self) -> &'static str {
        match self {
            Api::Mpi => "mpi",
            Api::Pthread => "pthread",
            Api::PosixIo => "posixio",
            Api::Stdio => "stdio",
            Api::Memory => "memory",
            Api::OpenCl => "opencl",
            Api::Cuda => "cuda",
        }
    }

    pub fn named(name: &str) -> Option<Api> {
        Api::ALL.into_iter().find(|api| api.name().eq_ignore_ascii_case(name))
    }

    /// Whether programs usually call it rarely enough to trace it unasked.
    pub const fn is_cheap(self) -> bool {
        !matches!(self, Api::Stdio | Api::Memory)
    }
}
