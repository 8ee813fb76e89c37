//! A scratch folder in which measures compile programs and run them under each tool in turn.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, ensure};
use serde_json::Value;
use tempfile::TempDir;

use super::process::{self, Ran};
use super::tool::{TRACE, Tool, Workload};

/// The C library makes a few calls of its own, such as a `malloc` for `printf`.
const LIBRARY_CALLS: u64 = 16;

/// Of a run's CPU time, so much may be the recorder's, which is not sampled.
const START_NS: f64 = 2e8;

pub struct Lab {
    program: PathBuf,
    folder: TempDir,
    pub rounds: u32,
}

/// Every round of one workload: the tool, its run and the bytes of its trace.
#[derive(Default)]
pub struct Runs(Vec<(Tool, Ran, u64)>);

impl Lab {
    pub fn new(program: PathBuf, rounds: u32) -> anyhow::Result<Lab> {
        // Not in /tmp, which may be memory: traces are usually written to a disk.
        let target = crate::root().join("target");
        fs::create_dir_all(&target)?;
        Ok(Lab { program, folder: TempDir::with_prefix_in("bench-", target)?, rounds })
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// Builds `programs/NAME.c` as `./NAME`. `compiler` may have flags.
    pub fn compile(&self, compiler: &str, name: &str) -> anyhow::Result<()> {
        let source = crate::root().join(format!("xtask/src/bench/programs/{name}.c"));
        let mut command = self.command(&format!("{compiler} -O2 -g -pthread -o {name}"))?;
        crate::output(command.arg(source)).map(drop)
    }

    pub fn command(&self, line: &str) -> anyhow::Result<Command> {
        let words = shlex::split(line).context("a quote is not closed")?;
        let mut words = words.iter().map(|word| match word.as_str() {
            "hetscope" => self.program.as_os_str(),
            _ => word.as_ref(),
        });
        let mut command = Command::new(words.next().context("an empty command")?);
        // Cargo's library path would slow the loader down for every tool.
        command.args(words).current_dir(&self.folder).env_remove("LD_LIBRARY_PATH");
        Ok(command)
    }

    /// Runs words as a shell splits them, in which `hetscope` is the build under test.
    pub fn run(&self, line: &str) -> anyhow::Result<Ran> {
        process::run(&mut self.command(line)?)
    }

    /// Runs a workload once, checks its trace and keeps that as the folder `name`.
    pub fn record(&self, tool: Tool, workload: &Workload, name: &str) -> anyhow::Result<Ran> {
        let (written, kept) = (self.folder.path().join(TRACE), self.folder.path().join(name));
        if tool == Tool::Perf {
            fs::create_dir_all(&written)?;
        }
        let ran = self.run(&tool.command_line(workload))?;
        fs::create_dir_all(&written)?;
        match tool {
            Tool::Ours => self.check(workload, &ran)?,
            // A peer that failed to trace would look fast.
            Tool::Eztrace | Tool::Uftrace => {
                let calls: u64 = workload.calls.iter().map(|(_, count)| count).sum();
                ensure!(size(&written)? > calls, "{} did not record every call", tool.name());
            }
            Tool::Bare
            | Tool::Floor
            | Tool::Perf
            | Tool::Python
            | Tool::Objdump
            | Tool::Oclgrind => {}
        }
        fs::rename(written, kept)?;
        Ok(ran)
    }

    /// Deletes a trace and returns its bytes. Left there, its way to disk would slow later runs.
    pub fn discard(&self, name: &str) -> io::Result<u64> {
        let folder = self.folder.path().join(name);
        let bytes = size(&folder)?;
        fs::remove_dir_all(folder).map(|()| bytes)
    }

    fn check(&self, workload: &Workload, ran: &Ran) -> anyhow::Result<()> {
        let json = self.run(&format!("hetscope report {TRACE} --json"))?.stdout;
        let report: Value = serde_json::from_str(&json)?;
        for field in ["lost_events", "unmatched_messages"] {
            ensure!(report[field] == 0, "the trace has {} {field}", report[field]);
        }
        let sampled_ns = report["cpu"]["total_ns"].as_f64().unwrap_or(0.0);
        ensure!(
            !workload.is_sampled || sampled_ns + START_NS > ran.cpu_ns / 2.0,
            "the trace has samples for {sampled_ns} ns of {}",
            ran.cpu_ns
        );
        for &(name, made) in &workload.calls {
            let rows = report["functions"].as_array().into_iter().flatten();
            let rows = rows.filter(|row| row["name"] == name);
            let found: u64 = rows.filter_map(|row| row["calls"].as_u64()).sum();
            ensure!(
                (made..=made + LIBRARY_CALLS).contains(&found),
                "the trace has {found} calls of {name}, and the program made {made}"
            );
        }
        Ok(())
    }

    /// Runs a workload bare and under each tool.
    pub fn compare(&self, tools: &[Tool], workload: Workload) -> anyhow::Result<Runs> {
        self.compare_each(tools, [workload]).map(|[runs]| runs)
    }

    /// Each round runs everything once, so that a busy spell of the machine hits all alike.
    pub fn compare_each<const N: usize>(
        &self,
        tools: &[Tool],
        workloads: [Workload; N],
    ) -> anyhow::Result<[Runs; N]> {
        let mut all = [(); N].map(|()| Runs::default());
        for _ in 0..self.rounds {
            for (workload, runs) in workloads.iter().zip(&mut all) {
                for &tool in [Tool::Bare].iter().chain(tools) {
                    let ran = self.record(tool, workload, "latest")?;
                    runs.0.push((tool, ran, self.discard("latest")?));
                }
            }
        }
        Ok(all)
    }

    /// The machine and the peers' versions, as a sentence.
    pub fn conditions(&self) -> anyhow::Result<String> {
        let cpus = fs::read_to_string("/proc/cpuinfo")?;
        let field = |name: &str| {
            let mut fields = cpus.lines().filter_map(|line| line.split_once(':'));
            fields.find(|(key, _)| key.trim() == name).map_or("unknown", |(_, value)| value.trim())
        };
        let version = |package| {
            self.run(&format!(
                "dpkg-query --show --showformat=${{source:Upstream-Version}} {package}"
            ))
            .map(|ran| ran.stdout)
        };
        Ok(format!(
            "{} (family {}, model {}), {} cores; EZTrace {}, uftrace {}, perf {}, Open MPI {}; best of {}.",
            field("model name"),
            field("cpu family"),
            field("model"),
            std::thread::available_parallelism()?,
            version("eztrace")?,
            version("uftrace")?,
            version("linux-perf")?,
            version("openmpi-bin")?,
            self.rounds
        ))
    }
}

fn size(path: &Path) -> io::Result<u64> {
    match path.is_dir() {
        true => fs::read_dir(path)?.map(|entry| size(&entry?.path())).sum(),
        false => Ok(path.metadata()?.len()),
    }
}

impl Runs {
    pub fn of(&self, tool: Tool) -> impl Iterator<Item = &Ran> {
        self.0.iter().filter(move |run| run.0 == tool).map(|(_, ran, _)| ran)
    }

    /// The least number that the program printed after `label`.
    pub fn best(&self, tool: Tool, label: &str) -> anyhow::Result<f64> {
        process::best(self.of(tool), |ran| ran.figure(label))
    }

    /// The same, less the untraced program's.
    pub fn added(&self, tool: Tool, label: &str) -> anyhow::Result<f64> {
        Ok(self.best(tool, label)? - self.best(Tool::Bare, label)?)
    }

    /// Of the last round.
    pub fn trace_bytes(&self, tool: Tool) -> anyhow::Result<f64> {
        let last = self.0.iter().rfind(|run| run.0 == tool).context("it was never run")?;
        Ok(last.2 as f64)
    }
}
