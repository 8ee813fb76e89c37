//! The command line: arguments and printing only.

mod collection;
mod counters;
mod debug;
mod diff;
mod doctor;
mod export;
mod eztrace;
mod focus;
mod headers;
mod input;
mod kernel;
mod libraries;
mod manual;
mod output;
mod power;
mod presentation;
mod query;
mod record;
mod report;
mod selection;
mod sim;
mod sqtt;
mod text;
mod values;
mod view;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Trace, profile and debug programs on CPUs, GPUs and many nodes, with no rebuild.
#[derive(Parser)]
#[command(version, max_term_width = 100)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Record(Box<record::Arguments>),
    Report(report::Arguments),
    View(view::Arguments),
    Diff(diff::Arguments),
    Query(query::Arguments),
    Export(export::Arguments),
    Kernel(Box<kernel::Arguments>),
    Counters(Box<counters::Arguments>),
    Sqtt(sqtt::Arguments),
    Sim(Box<sim::Arguments>),
    Debug(debug::Arguments),
    Power(power::Arguments),
    Doctor(doctor::Arguments),
    Headers(headers::Arguments),
    Libraries(libraries::Arguments),
    Eztrace(eztrace::Arguments),
    Completions(manual::Completions),
    /// Run by `cargo xtask package`.
    #[command(hide = true)]
    WriteManual(manual::Pages),
    /// Started by the agent on a job's other hosts.
    #[command(name = hetscope_trace::layout::NODE_COMMAND, hide = true)]
    KeepNode,
    /// Started by `kernel`, since a driver may end its process.
    #[command(name = hetscope_kernel::SHADER_COMMAND, hide = true)]
    CompileShader,
    /// Started by `debug`, as the program for a launch file.
    #[command(name = debug::LAUNCH_COMMAND, hide = true)]
    RunLaunch(debug::LaunchArguments),
}

fn main() -> ExitCode {
    let name = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    name.file_name().and_then(eztrace::run_as).unwrap_or_else(run).unwrap_or_else(|error| {
        output::error(&format!("{error:#}"));
        ExitCode::from(2)
    })
}

fn run() -> anyhow::Result<ExitCode> {
    match Arguments::parse_from(debug::respell(std::env::args_os())).command {
        Command::Record(arguments) => record::run(*arguments),
        Command::Headers(arguments) => headers::run(&arguments),
        Command::Eztrace(arguments) => eztrace::run(arguments),
        Command::Report(arguments) => report::run(arguments),
        Command::View(arguments) => view::run(arguments),
        Command::Diff(arguments) => diff::run(&arguments),
        Command::Query(arguments) => query::run(arguments),
        Command::Export(arguments) => export::run(arguments),
        Command::Kernel(arguments) => kernel::run(&arguments),
        Command::CompileShader => Ok(hetscope_kernel::serve_shader().map(|()| ExitCode::SUCCESS)?),
        Command::Counters(arguments) => counters::run(&arguments),
        Command::Sqtt(arguments) => sqtt::run(arguments),
        Command::Sim(arguments) => sim::run(&arguments),
        Command::Debug(arguments) => debug::run(arguments),
        Command::RunLaunch(arguments) => debug::run_launch(&arguments),
        Command::Libraries(arguments) => libraries::run(&arguments),
        Command::Completions(arguments) => manual::completions(arguments),
        Command::WriteManual(arguments) => manual::pages(&arguments),
        Command::Power(arguments) => power::run(&arguments),
        Command::Doctor(arguments) => doctor::run(&arguments),
        Command::KeepNode => {
            hetscope_record::keep_node();
            Ok(ExitCode::SUCCESS)
        }
    }
}
