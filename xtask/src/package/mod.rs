//! `cargo xtask package`: a tarball, a wheel and Debian's packages, all of one build for glibc 2.28.

mod debian;
mod notices;
mod portable;
mod wheel;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;

const VERSION: &str = env!("CARGO_PKG_VERSION");
const SUMMARY: &str = "trace, profile and debug programs on CPUs, GPUs and many nodes";

/// Runs a script in a folder. `$STAGE` is the tree that all packages are taken from.
fn shell(folder: &Path, script: &str) -> anyhow::Result<String> {
    fs::create_dir_all(folder)?;
    let mut bash = Command::new("bash");
    bash.args(["-euo", "pipefail", "-c", &format!("umask 022; {script}")]).current_dir(folder);
    crate::output(
        bash.env("STAGE", work().join("stage")).env("ROOT", crate::root()).env("OUT", out()),
    )
}

fn write(path: &Path, text: &str) -> anyhow::Result<()> {
    (path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, text)))
        .with_context(|| format!("cannot write {}", path.display()))
}

fn work() -> PathBuf {
    crate::root().join("target/portable/packaging")
}

fn out() -> PathBuf {
    crate::root().join("target/packages")
}

/// As it would be installed under a prefix.
fn stage() -> anyhow::Result<()> {
    let stage = work().join("stage");
    shell(
        &stage,
        r#"cp -a "$ROOT"/target/dist/{bin,lib,include} .
        mkdir -p lib/hetscope share/{doc/hetscope/tools,bash-completion/completions,zsh/site-functions,fish/vendor_completions.d}
        mv lib/libhetscope-agent.so lib/hetscope
        chmod 644 lib/hetscope/*
        bin/hetscope write-manual share/man/man1
        bin/hetscope completions bash > share/bash-completion/completions/hetscope
        bin/hetscope completions zsh > share/zsh/site-functions/_hetscope
        bin/hetscope completions fish > share/fish/vendor_completions.d/hetscope.fish
        cp -r "$ROOT"/{README.md,LICENSE,docs} share/doc/hetscope
        cp "$ROOT"/tools/*.py share/doc/hetscope/tools"#,
    )?;
    write(&stage.join("share/doc/hetscope/NOTICES"), &notices::text()?)?;
    shell(&stage, "chmod -R u+w,go=rX .").map(drop)
}

pub fn run() -> anyhow::Result<()> {
    crate::packages::install(&["gcc", "binutils", "dpkg-dev", "python3-wheel", "git"])?;
    portable::build()?;
    [work(), out()].iter().for_each(|old| drop(fs::remove_dir_all(old)));
    fs::create_dir_all(out())?;
    stage()?;
    let name = format!("hetscope-{VERSION}-linux-x86_64");
    shell(
        &work(),
        &format!(
            r#"cp -a stage {name}; tar --sort=name --owner=0 --group=0 --numeric-owner -czf "$OUT/{name}.tar.gz" {name}"#
        ),
    )?;
    wheel::build()?;
    debian::build()?;
    print!("{}", shell(&out(), r#"ls -d "$PWD"/*"#)?);
    Ok(())
}

/// Installs and uses what [`run`] has made. It needs root.
pub fn test(with_clone: bool) -> anyhow::Result<()> {
    crate::packages::install_with(
        &["--no-install-recommends"],
        &[
            "lintian",
            "debootstrap",
            "python3-venv",
            "man-db",
            "zsh",
            "curl",
            "openssh-server",
            "openssh-client",
            "slurmctld",
            "slurmd",
            "slurm-client",
            "munge",
            "openmpi-bin",
            "libopenmpi-dev",
            "iproute2",
        ],
    )?;
    for name in ["packages", "remote"] {
        let mut script =
            crate::without_package(crate::root().join(format!("tests/installed/{name}.sh")));
        let status = script
            .arg(out())
            .arg(portable::sysroot())
            .arg(if with_clone { "clone" } else { "no-clone" })
            .status()
            .context("cannot start a test")?;
        anyhow::ensure!(status.success(), "tests/installed/{name}.sh failed");
    }
    Ok(())
}
