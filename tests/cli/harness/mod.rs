//! Builds programs of tests/programs in a temporary folder, records them and reads the reports.

mod debugger;
mod devices;
mod report;
mod rocm;
mod run;
mod samples;
mod simulator;
pub mod tables;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

pub use self::report::Report;
pub use self::rocm::{HIP_TARGETS, in_hip};
pub use self::run::{Ran, Running, wait_until};
pub use self::samples::{FRAMES, RECORD, is_near, unprivileged};

pub use self::simulator::{CLANG, OPENCL, TARGETS};

const PROGRAMS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/programs");

#[derive(Clone, Copy, Debug)]
pub enum Mpi {
    OpenMpi,
    Mpich,
}

impl Mpi {
    fn suffix(self) -> &'static str {
        match self {
            Mpi::OpenMpi => "openmpi",
            Mpi::Mpich => "mpich",
        }
    }

    /// The launcher, to be followed by a program.
    pub fn run(self, ranks: u32) -> String {
        format!("mpirun.{} -n {ranks}", self.suffix())
    }
}

/// Makes two tests of each function that takes an [`Mpi`].
macro_rules! on_each_mpi {
    ($($test:ident),* $(,)?) => {
        mod open_mpi {
            $(#[test] fn $test() { super::$test(crate::harness::Mpi::OpenMpi) })*
        }
        mod mpich {
            $(#[test] fn $test() { super::$test(crate::harness::Mpi::Mpich) })*
        }
    };
}
pub(crate) use on_each_mpi;

/// A folder in which scripts run, with `hetscope` on the path and `$SRC` naming tests/programs.
pub struct Sandbox(TempDir);

impl Sandbox {
    pub fn new() -> Sandbox {
        Sandbox(TempDir::new().unwrap())
    }

    /// A sandbox in which a source file such as `NAME.c` has been built as `./NAME`.
    pub fn with(source: &str) -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.build(source, "");
        sandbox
    }

    pub fn with_mpi(mpi: Mpi, source: &str) -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.build_mpi(mpi, source, "");
        sandbox
    }

    /// `flags` come last, so they override the usual ones and `-o`.
    pub fn build(&self, source: &str, flags: &str) {
        self.compile(compilers(source)[0], source, flags);
    }

    pub fn build_mpi(&self, mpi: Mpi, source: &str, flags: &str) {
        self.compile(&format!("{}.{}", compilers(source)[1], mpi.suffix()), source, flags);
    }

    pub fn compile(&self, compiler: &str, source: &str, flags: &str) {
        let name = Path::new(source).file_stem().unwrap().display();
        let usual = "-O2 -g -pthread -U_FORTIFY_SOURCE";
        self.ok(&format!("{compiler} {usual} -o {name} \"$SRC/{source}\" {flags}"));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// The files in a folder whose names end in this way.
    pub fn files(&self, folder: &str, end: &str) -> Vec<PathBuf> {
        let paths = fs::read_dir(self.path(folder)).unwrap().map(|entry| entry.unwrap().path());
        paths.filter(|path| path.to_string_lossy().ends_with(end)).collect()
    }

    /// Starts a bash script. Begin it with `exec` to get the command's own process id and status.
    pub fn start(&self, script: &str) -> Running {
        let bin = Path::new(env!("CARGO_BIN_EXE_hetscope")).parent().unwrap();
        let mut command = Command::new("bash");
        command.args(["-euo", "pipefail", "-c", script]).current_dir(self.0.path()).env_clear();
        command.env("PATH", format!("{}:/usr/bin:/bin", bin.display())).env("SRC", PROGRAMS);
        // Open MPI's launchers race for one session folder if they share a temporary one.
        command.env("HOME", self.0.path()).env("TMPDIR", self.0.path());
        command.envs([
            ("OMPI_ALLOW_RUN_AS_ROOT", "1"),
            ("OMPI_ALLOW_RUN_AS_ROOT_CONFIRM", "1"),
            ("OMPI_MCA_rmaps_base_oversubscribe", "1"),
            ("OMPI_MCA_hwloc_base_binding_policy", "none"),
            ("OMPI_MCA_pml", "ob1"),
            ("OMPI_MCA_btl", "self,vader"),
        ]);
        Running::start(command, script)
    }

    /// The bytes of the events in the trace `t`.
    pub fn packed_bytes(&self) -> u64 {
        self.files("t", ".pack").iter().map(|file| file.metadata().unwrap().len()).sum()
    }

    pub fn run(&self, script: &str) -> Ran {
        self.start(script).finish()
    }

    #[track_caller]
    pub fn ok(&self, script: &str) -> Ran {
        let ran = self.run(script);
        assert!(ran.status.success(), "{ran}");
        ran
    }

    /// Records a command into the trace `t`. It must succeed, and leave nothing to warn of.
    #[track_caller]
    pub fn record(&self, modules: &str, command: &str) -> (Ran, Report) {
        self.record_with(&format!("-t {modules}"), command)
    }

    #[track_caller]
    pub fn record_with(&self, flags: &str, command: &str) -> (Ran, Report) {
        let ran = self.ok(&format!("hetscope record -q --force -o t {flags} -- {command}"));
        ran.warns(&[]);
        (ran, self.whole_report("t"))
    }

    #[track_caller]
    pub fn report(&self, trace: &str) -> Report {
        Report::parse(&self.ok(&format!("hetscope report --json {trace}")).stdout)
    }

    /// The report of a trace that has no loss and no damage.
    #[track_caller]
    pub fn whole_report(&self, trace: &str) -> Report {
        let report = self.report(trace);
        // Programs that do nothing but make traced calls are slowed by that, and told so.
        let warnings = report.warnings();
        let others: Vec<_> = warnings
            .lines()
            .filter(|it| !it.contains("distorted") && !it.contains(STALLED))
            .collect();
        assert_eq!((others, report.number("lost_events")), (vec![], 0));
        report
    }
}

/// The plain compiler and MPI's.
fn compilers(source: &str) -> [&str; 2] {
    match source.split_once('.').unwrap().1 {
        "c" => ["cc", "mpicc"],
        "cpp" => ["c++", "mpicxx"],
        _ => ["gfortran", "mpif90"],
    }
}

/// Of the warning that any recording gets if the machine holds its recorder up for a moment.
const STALLED: &str = "came faster than they were read";

/// The `file:line` of the line of a program that holds the comment `/* marker */`.
pub fn marked(source: &str, marker: &str) -> String {
    let text = fs::read_to_string(Path::new(PROGRAMS).join(source)).unwrap();
    let index = text.lines().position(|line| line.contains(&format!("/* {marker} */")));
    format!("{source}:{}", index.unwrap() + 1)
}
