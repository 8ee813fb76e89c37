//! Manual pages and shell completions, from the arguments' definitions.

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;
use clap::{Command, CommandFactory};
use clap_complete::Shell;

use crate::output;

/// Print the completions for a shell.
#[derive(clap::Args)]
#[command(after_help = "For example, in ~/.bashrc:\n  source <(hetscope completions bash)")]
pub struct Completions {
    #[arg(ignore_case = true)]
    shell: Shell,
}

#[derive(clap::Args)]
pub struct Pages {
    folder: PathBuf,
}

/// Without hetscope's own helpers, which the completions would offer.
fn public() -> Command {
    let all = crate::Arguments::command();
    let shown = all.get_subcommands().filter(|it| !it.is_hide_set()).cloned();
    let command =
        Command::new("hetscope").version(env!("CARGO_PKG_VERSION")).subcommand_required(true);
    command.about(all.get_about().cloned().unwrap_or_default()).subcommands(shown)
}

pub fn completions(Completions { shell }: Completions) -> anyhow::Result<ExitCode> {
    // The generator panics if a write fails.
    let mut text = Vec::new();
    clap_complete::generate(shell, &mut public(), "hetscope", &mut text);
    output::print(|out| out.write_all(&text)).map(|_| ExitCode::SUCCESS)
}

pub fn pages(Pages { folder }: &Pages) -> anyhow::Result<ExitCode> {
    let written =
        fs::create_dir_all(folder).and_then(|()| clap_mangen::generate_to(public(), folder));
    written
        .map(|()| ExitCode::SUCCESS)
        .with_context(|| format!("cannot write into {}", folder.display()))
}
