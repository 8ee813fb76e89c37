//! `cargo xtask`: the project's own commands.

mod bench;
mod dist;
mod package;
mod packages;
mod python;
mod test;
mod web;

use std::path::Path;
use std::process::Command;

use anyhow::{Context, ensure};
use clap::Parser;

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Build a release and lay it out in target/dist
    Dist,
    /// Make a tarball, a wheel and Debian's packages for glibc 2.28 in target/packages, and lay out target/dist
    Package,
    /// As root: install those in each way, and use them
    TestPackages {
        /// Leave out `cargo install --git`, which builds everything again
        #[arg(long)]
        no_clone: bool,
    },
    /// Install what the tests need, then run the linters and the tests
    Test,
    /// Measure recording and reading beside EZTrace and uftrace
    Bench(bench::Arguments),
}

fn main() -> anyhow::Result<()> {
    std::env::set_current_dir(root())?;
    match Task::parse() {
        Task::Dist => dist::build().map(drop),
        Task::Package => package::run(),
        Task::TestPackages { no_clone } => package::test(!no_clone),
        Task::Test => test::run(),
        Task::Bench(arguments) => bench::run(&arguments),
    }
}

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap_or(Path::new("."))
}

/// The Cargo that started us.
fn cargo(arguments: &[&str]) -> Command {
    let mut command = without_package(std::env::var_os("CARGO").unwrap_or("cargo".into()));
    command.args(arguments);
    command
}

/// Without the variables that describe this package. Build scripts watch those, so passing them on
/// would rebuild what a plain `cargo build` has built.
fn without_package(program: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        let name = name.to_string_lossy();
        if name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_") {
            command.env_remove(&*name);
        }
    }
    command
}

/// Runs a command that must succeed, and returns its standard output.
fn output(command: &mut Command) -> anyhow::Result<String> {
    let ran = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let complaint = String::from_utf8_lossy(&ran.stderr);
    ensure!(ran.status.success(), "{command:?} failed: {}\n{complaint}", ran.status);
    Ok(String::from_utf8_lossy(&ran.stdout).into())
}
