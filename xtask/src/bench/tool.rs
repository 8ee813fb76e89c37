//! What a program can run under, and the command line for each.

/// The folder that every tool writes its trace to.
pub const TRACE: &str = "trace";

/// In the place of a module: the function `step`, by patching.
pub const PATCHED: &str = "patched";

#[derive(Clone, Copy, PartialEq)]
pub enum Tool {
    Bare,
    Ours,
    Eztrace,
    Uftrace,
    Perf,
    /// Only a peer in reading JSON.
    Python,
    /// Only a peer in disassembly.
    Objdump,
    /// Only a peer in simulation.
    Oclgrind,
    /// `programs/floor.c`, which must have been compiled.
    Floor,
}

/// A program to run under each tool.
#[derive(Clone, Default)]
pub struct Workload {
    /// Words separated by spaces, as is `launcher`.
    pub command: String,
    /// What comes before the tool.
    pub launcher: &'static str,
    /// One module, or with `None` each tool's default for an MPI program.
    pub module: Option<&'static str>,
    /// How many calls of these functions the program makes itself.
    pub calls: Vec<(&'static str, u64)>,
    /// Whether hetscope samples too, as it does by default.
    pub is_sampled: bool,
}

/// Shared memory has the shortest round trip, so a tracer's cost shows most.
pub const TWO_RANKS: &str =
    "mpirun.openmpi --allow-run-as-root --oversubscribe --mca btl self,vader -n 2";

impl Tool {
    pub fn name(self) -> &'static str {
        match self {
            Tool::Bare => "untraced",
            Tool::Ours => "hetscope",
            Tool::Eztrace => "EZTrace",
            Tool::Uftrace => "uftrace",
            Tool::Perf => "perf",
            Tool::Oclgrind => "Oclgrind",
            Tool::Python => "Python",
            Tool::Objdump => "llvm-objdump",
            Tool::Floor => "floor",
        }
    }

    /// The word `hetscope` stands for the build under test.
    pub fn command_line(self, workload: &Workload) -> String {
        let prefix = match (self, workload.module) {
            (Tool::Bare | Tool::Python | Tool::Objdump | Tool::Oclgrind, _) => String::new(),
            (Tool::Ours, _) if workload.is_sampled => {
                format!("hetscope record -o {TRACE} --quiet --")
            }
            (Tool::Ours, Some(PATCHED)) => {
                format!("hetscope record -o {TRACE} --quiet --sample off --function step --")
            }
            (Tool::Uftrace, Some(PATCHED)) => format!("uftrace record -d {TRACE} -P step"),
            (Tool::Ours, None) => format!("hetscope record -o {TRACE} --quiet --sample off --"),
            (Tool::Ours, Some(module)) => {
                format!("hetscope record -o {TRACE} --quiet --sample off -t {module} --")
            }
            (Tool::Eztrace, None | Some("mpi")) => format!("eztrace -o {TRACE} -t openmpi"),
            (Tool::Eztrace, Some(module)) => format!("eztrace -o {TRACE} -t {module}"),
            (Tool::Uftrace, _) => format!("uftrace record -d {TRACE} --force"),
            (Tool::Perf, _) => {
                format!("perf record -q -F 99 --call-graph dwarf -N -o {TRACE}/perf.data --")
            }
            (Tool::Floor, _) => "env LD_PRELOAD=./floor".into(),
        };
        format!("{} {prefix} {}", workload.launcher, workload.command)
    }
}
