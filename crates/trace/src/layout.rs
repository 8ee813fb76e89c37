//! The names that the recorder, the agent and the reader agree on.

/// What was run. Its presence makes a folder a trace.
pub const MANIFEST: &str = "trace.json";
/// Three words that all processes may map: the calls lost by those with no file of their own, the
/// `errno` to blame, and under a cap on the trace's size, the bytes written.
pub const OVERFLOW: &str = "overflow";
pub const OVERFLOW_WORDS: usize = 3;
/// Stands for the cap among the reasons that recording stops. It is `ECANCELED`.
pub const SIZE_CAP_ERROR: i32 = 125;
/// The agent's copy of the manifest's [`Focus`](crate::focus::Focus), unless that is the default.
pub const FOCUS: &str = "focus";
/// The programs that traced processes started, each ended by a zero byte.
pub const PROGRAMS: &str = "programs";
/// The recorders that share a trace while it is being written.
pub const MEMBERS: &str = "members";
/// The code objects of the AMD GPUs' kernels that ran.
pub const CODE_FOLDER: &str = "code";
/// The captured frame's image and shaders.
pub const CAPTURE_FOLDER: &str = "capture";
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

/// The libraries that AMD's runtime loads and calls when it starts, and what makes ROCm 6 do so always.
pub const HSA_TOOLS_VARIABLE: &str = "HSA_TOOLS_LIB";
pub const HSA_OLD_TOOLS_VARIABLE: &str = "HSA_TOOLS_ROCPROFILER_V1_TOOLS";
/// Which pass of a [`Collection`](crate::collection::Collection) this is, a colon, and the trace's folder.
pub const COLLECT_VARIABLE: &str = "HETSCOPE_COLLECT";

/// The folders in which Vulkan's loader finds layers, among other things.
pub const LAYERS_VARIABLE: &str = "XDG_CONFIG_DIRS";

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

/// In [`CAPTURE_FOLDER`].
pub fn image_name(pid: u32) -> String {
    format!("{pid}.png")
}

/// A host's name as it stands in a file's: `PREFIX-HOST-PID-NONCE.EXTENSION`.
pub fn host_label(host: &[u8]) -> impl Iterator<Item = char> {
    host.iter().map(|&byte| if byte.is_ascii_alphanumeric() { byte.into() } else { '_' })
}

macro_rules! apis {
    ($($(#[$doc:meta])* $variant:ident = $name:literal, $about:literal;)*) => {
        /// A family of functions that the agent can trace.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Api {
            $($(#[$doc])* $variant,)*
        }

        impl Api {
            pub const ALL: [Api; [$($name),*].len()] = [$(Api::$variant),*];

            pub const fn name(self) -> &'static str {
                match self {
                    $(Api::$variant => $name,)*
                }
            }

            pub const fn about(self) -> &'static str {
                match self {
                    $(Api::$variant => $about,)*
                }
            }
        }
    };
}

apis! {
    Mpi = "mpi", "MPI, from C, C++, Fortran and Python";
    Pthread = "pthread", "Threads, locks, conditions, barriers and semaphores";
    PosixIo = "posixio", "I/O on descriptors";
    Stdio = "stdio", "I/O on streams";
    Memory = "memory", "The heap";
    OpenCl = "opencl", "OpenCL's calls, kernels and transfers";
    Cuda = "cuda", "CUDA's calls, kernels and copies, and NVTX's ranges";
    Hip = "hip", "HIP's calls, kernels and copies";
    Hsa = "hsa", "HSA's calls, kernels and copies";
    Vulkan = "vulkan", "Vulkan's calls, frames and GPU times";
    OpenGl = "opengl", "OpenGL's calls, frames and GPU times, with GLX and EGL";
    D3d12 = "d3d12", "Direct3D 12's calls, through vkd3d";
    OpenMp = "openmp", "OpenMP, with GCC's or LLVM's runtime";
    Compiler = "compiler", "Functions built with -finstrument-functions";
    Python = "python", "A Python script's own functions";
    Blas = "blas", "BLAS and CBLAS";
    NetCdf = "netcdf", "NetCDF";
    PnetCdf = "pnetcdf", "Parallel NetCDF";
    StarPu = "starpu", "StarPU's calls and tasks";
    Function = "function", "The functions of --function and --template";
    Roctx = "roctx", "ROCTx's ranges";
    User = "user", "The program's own marks and ranges";
}

impl Api {
    /// Those that `-t` chooses from. The others record what the user has named.
    pub fn modules() -> impl Iterator<Item = Api> + Clone {
        Api::ALL.into_iter().filter(|api| api.is_module())
    }

    pub const fn is_module(self) -> bool {
        !matches!(self, Api::Function | Api::Roctx | Api::User)
    }

    pub fn named(name: &str) -> Option<Api> {
        Api::modules().find(|api| api.name().eq_ignore_ascii_case(name))
    }

    /// Whether programs usually call it rarely enough to trace it unasked, or were built for it.
    pub const fn is_default(self) -> bool {
        use Api::*;
        matches!(self, Mpi | Pthread | PosixIo | OpenCl | Cuda | Hip | Hsa | OpenMp | Compiler)
            || matches!(self, Vulkan | OpenGl | D3d12)
    }
}
