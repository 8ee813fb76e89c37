//! Builds against the C library of RHEL 8, which conda-forge has, with this machine's compiler.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, ensure};

pub const GLIBC_MINOR: u32 = 28;

/// `--sysroot` alone leaves the host's folders first, and the host's `libgcc_eh` needs glibc 2.35.
const COMPILER: &str = r#"#!/bin/sh
tools=$(dirname "$0")
root=$tools/x86_64-conda-linux-gnu/sysroot
exec cc --sysroot="$root" -B"$root/usr/lib64" -L"$root/usr/lib64" -L"$root/lib64" \
    -L"$(echo "$tools"/lib/gcc/*/*)" -L"$tools/lib" "$@" -Wl,--strip-all
"#;

fn tools() -> PathBuf {
    crate::root().join("target/portable/tools")
}

pub fn sysroot() -> PathBuf {
    tools().join("x86_64-conda-linux-gnu/sysroot")
}

fn compiler() -> anyhow::Result<PathBuf> {
    let path = tools().join("cc");
    if !path.exists() {
        let micromamba = which::which("micromamba").context("this needs micromamba, to get an old C library from conda-forge; see https://mamba.readthedocs.io")?;
        let mut create = Command::new(micromamba);
        create
            .args(["create", "--quiet", "--yes", "--channel", "conda-forge", "--prefix"])
            .arg(tools());
        crate::output(create.args([
            &format!("sysroot_linux-64=2.{GLIBC_MINOR}"),
            "libgcc-devel_linux-64=12",
            "libgcc",
        ]))?;
    }
    fs::write(&path, COMPILER)?;
    fs::set_permissions(&path, fs::Permissions::from_mode(0o755))?;
    Ok(path)
}

/// Lays the build out in `target/dist`.
pub fn build() -> anyhow::Result<()> {
    let (compiler, mut cargo) = (compiler()?, crate::cargo(&[]));
    cargo.env("CC", &compiler).env("CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER", &compiler);
    cargo
        .env("CARGO_TARGET_DIR", crate::root().join("target/portable"))
        .env("CARGO_PROFILE_RELEASE_DEBUG", "false");
    crate::dist::build_with(cargo)?;

    let symbols =
        super::shell(&crate::root().join("target/dist"), "objdump -T bin/hetscope lib/*.so*")?;
    let is_newer = |line: &&str| {
        let minor = line
            .split_once("(GLIBC_2.")
            .and_then(|it| it.1.split(['.', ')']).next()?.parse::<u32>().ok());
        minor.is_some_and(|minor| minor > GLIBC_MINOR)
    };
    let newer = BTreeSet::from_iter(
        symbols.lines().filter(is_newer).filter_map(|it| it.split(' ').next_back()),
    );
    ensure!(newer.is_empty(), "the build needs a glibc after 2.{GLIBC_MINOR}, for {newer:?}");
    Ok(())
}
