//! Checks what is written in TypeScript: the viewer's page, and the extension for VS Code.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, ensure};

const PACKAGES: &[&str] = &["chromium", "fonts-liberation"];
const OLDEST_NODE: u32 = 20;
const PAGE: &str = "web";
const EXTENSION: &str = "editors/vscode";
const ASSETS: &str = "crates/viewer/assets";
const BUNDLE: [&str; 2] = ["app.js", "app.css"];

pub fn install() -> anyhow::Result<()> {
    crate::packages::install(PACKAGES)?;
    // A Node from elsewhere brings its own npm, and conflicts with Debian's.
    if ["node", "npm"].iter().any(|program| which::which(program).is_err()) {
        crate::packages::install(&["nodejs", "npm"])?;
    }
    let version = crate::output(Command::new("node").arg("--version"))?;
    let major = version.trim_start_matches('v').split('.').next().and_then(|n| n.parse().ok());
    ensure!(
        major.is_some_and(|major: u32| major >= OLDEST_NODE),
        "the viewer's page needs Node {OLDEST_NODE} or later, but `node` is {}; \
         put a newer one first on the PATH",
        version.trim()
    );
    [PAGE, EXTENSION]
        .into_iter()
        .try_for_each(|folder| npm(folder, &["ci", "--no-audit", "--no-fund"]))
}

/// The bundle is committed so that building needs no Node, and so it can fall behind its source.
pub fn check() -> anyhow::Result<()> {
    [PAGE, EXTENSION].into_iter().try_for_each(|folder| npm(folder, &["run", "check"]))?;
    npm(EXTENSION, &["run", "package"])?;
    let folder = tempfile::tempdir()?;
    // The last `--outdir` counts.
    npm(PAGE, &["run", "build", "--", &format!("--outdir={}", folder.path().display())])?;
    let read = |path: &Path| fs::read(path).with_context(|| format!("cannot read {path:?}"));
    for name in BUNDLE {
        ensure!(
            read(&folder.path().join(name))? == read(&Path::new(ASSETS).join(name))?,
            "{ASSETS}/{name} is not what web/src builds; \
             run `npm run build` in web and commit the result"
        );
    }
    Ok(())
}

/// Runs on the binary that `cargo test` has built.
pub fn test() -> anyhow::Result<()> {
    let metadata =
        crate::output(&mut crate::cargo(&["metadata", "--no-deps", "--format-version=1"]))?;
    let metadata: serde_json::Value = serde_json::from_str(&metadata)?;
    let target = metadata["target_directory"].as_str().context("Cargo names no target folder")?;
    let program = Path::new(target).join("debug/hetscope");
    [PAGE, EXTENSION].into_iter().try_for_each(|folder| {
        run(folder, Command::new("npm").arg("test").env("HETSCOPE", &program))
    })
}

fn npm(folder: &str, arguments: &[&str]) -> anyhow::Result<()> {
    run(folder, Command::new("npm").args(arguments))
}

fn run(folder: &str, command: &mut Command) -> anyhow::Result<()> {
    let status = command.current_dir(folder).status().context("cannot start npm")?;
    ensure!(status.success(), "{command:?} failed: {status}");
    Ok(())
}
