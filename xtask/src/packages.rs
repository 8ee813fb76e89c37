//! Installs the Debian or Ubuntu packages that a task needs.

use std::process::Command;

use anyhow::{Context, ensure};

pub fn install(packages: &[&str]) -> anyhow::Result<()> {
    install_with(&[], packages)
}

pub fn install_with(options: &[&str], packages: &[&str]) -> anyhow::Result<()> {
    which::which("dpkg-query").with_context(|| {
        format!("this needs Debian or Ubuntu, to install: {}", packages.join(" "))
    })?;
    let is_missing = |package: &&&str| {
        let mut query = Command::new("dpkg-query");
        let status =
            crate::output(query.args(["--show", "--showformat=${db:Status-Status}", package]));
        !status.is_ok_and(|status| status.starts_with("installed"))
    };
    let missing: Vec<&str> = packages.iter().filter(is_missing).copied().collect();
    if !missing.is_empty() {
        apt_get(&["update"])?;
        apt_get(&[&["install", "--yes"], options, &missing[..]].concat())?;
    }
    Ok(())
}

fn apt_get(arguments: &[&str]) -> anyhow::Result<()> {
    // SAFETY: no conditions.
    let is_root = unsafe { libc::geteuid() } == 0;
    let mut command = Command::new(if is_root { "env" } else { "sudo" });
    command.args(["DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet"]).args(arguments);
    let status = command.status().with_context(|| format!("cannot start {command:?}"))?;
    ensure!(status.success(), "{command:?} failed: {status}");
    Ok(())
}
