//! Lays out a release as it would be installed.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Context;
use serde_json::Value;

const AGENT: &str = "libhetscope-agent.so";

/// Returns the path of the program.
pub fn build() -> anyhow::Result<PathBuf> {
    build_with(crate::cargo(&[]))
}

pub fn build_with(mut cargo: Command) -> anyhow::Result<PathBuf> {
    cargo.args(["build", "--release", "--locked", "--package", "hetscope"]);
    cargo.arg("--message-format=json-render-diagnostics").stderr(Stdio::inherit());
    let messages: Vec<Value> =
        crate::output(&mut cargo)?.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    let paths = |field: &'static str| {
        messages.iter().filter_map(move |message| message[field].as_str().map(Path::new))
    };
    let program = paths("executable").next_back().context("Cargo built no program")?;
    let agent = paths("out_dir").map(|out| out.join(AGENT)).find(|path| path.exists());

    let dist = crate::root().join("target/dist");
    install(&agent.context("Cargo built no agent")?, &dist.join("lib"))?;
    let program = install(program, &dist.join("bin"))?;
    crate::output(Command::new(&program).arg("headers").arg(dist.join("include")))?;
    crate::output(Command::new(&program).arg("libraries").arg(&dist))?;
    eprintln!("built {}", program.display());
    Ok(program)
}

/// By renaming, since the old file may be running.
fn install(file: &Path, folder: &Path) -> anyhow::Result<PathBuf> {
    let to = folder.join(file.file_name().context("no file name")?);
    let draft = to.with_extension("new");
    (fs::create_dir_all(folder).and_then(|()| fs::copy(file, &draft)))
        .and_then(|_| fs::rename(&draft, &to))
        .with_context(|| format!("cannot install {}", to.display()))?;
    Ok(to)
}
