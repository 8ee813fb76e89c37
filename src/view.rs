//! `hetscope view`

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::{env, fs, thread};

use anyhow::Context;
use hetscope_analysis::words;
use hetscope_viewer::{Extras, Server, TracePath};

use crate::{input, kernel, output};

/// Show a trace in a browser: findings, a timeline, tables, a flame graph, messages and source.
///
/// It serves on 127.0.0.1 until it is interrupted. Its first line of output is the address to open.
#[derive(clap::Args)]
pub struct Arguments {
    /// The trace's folder or another tool's trace, or two to compare [default: the newest one here]
    #[arg(value_name = "TRACE", num_args = 0..=2)]
    traces: Vec<PathBuf>,

    /// GPU code to analyse, as `hetscope kernel` does. The trace's kernels link to it [default: the code kept with the trace]
    #[arg(long, value_name = "FILE")]
    code: Vec<PathBuf>,

    #[command(flatten)]
    output: Output,
}

#[derive(clap::Args)]
pub struct Output {
    /// Listen on this port, or with 0 on any [default: 7353, or any if that is taken]
    #[arg(long)]
    port: Option<u16>,

    /// Do not start a browser
    #[arg(long)]
    no_open: bool,

    /// Write one self-contained file of under 10 MB instead, with the source around each site
    #[arg(long, value_name = "FILE", conflicts_with = "port")]
    html: Option<PathBuf>,
}

pub fn run(mut arguments: Arguments) -> anyhow::Result<ExitCode> {
    if arguments.traces.is_empty() {
        arguments.traces.push(input::newest()?);
    }
    let opened = arguments.traces.iter().map(|path| input::locate(path));
    let opened = opened.collect::<anyhow::Result<Vec<_>>>()?;
    let traces: Vec<_> = (opened.iter().zip(&arguments.traces))
        .map(|(opened, name)| TracePath { folder: opened.folder.clone(), name: name.clone() })
        .collect();
    let code = arguments.code.iter().map(|path| kernel::open(path, &Default::default()));
    let mut code = code.collect::<anyhow::Result<Vec<_>>>()?;
    let kept = &traces[0].folder;
    if code.is_empty() && !hetscope_kernel::Program::kept_with(kept).is_empty() {
        // The trace is worth seeing without it.
        code.extend(
            kernel::open(kept, &Default::default())
                .inspect_err(|cause| output::warn(&format!("{cause:#}"))),
        );
    }
    let extras = Extras { code, ..Extras::default() };
    show(&traces, extras, &arguments.output)
}

impl Output {
    pub fn is_chosen(&self) -> bool {
        self.html.is_some() || self.port.is_some() || self.no_open
    }
}

pub fn show(traces: &[TracePath], extras: Extras, output: &Output) -> anyhow::Result<ExitCode> {
    extras.code.iter().flat_map(|it| &it.warnings).for_each(|warning| output::warn(warning));
    match &output.html {
        Some(path) => write(traces, extras, path)?,
        None => serve(traces, extras, output)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn write(traces: &[TracePath], extras: Extras, path: &Path) -> anyhow::Result<()> {
    let is_page = path
        .extension()
        .is_some_and(|end| ["html", "htm"].iter().any(|it| end.eq_ignore_ascii_case(it)));
    anyhow::ensure!(
        is_page || !path.metadata().is_ok_and(|it| it.is_file() && it.len() > 0),
        "{} exists and is no page, so it may be an input; give --html a new file",
        path.display()
    );
    let alone = match (&extras.stalls, &extras.counters) {
        (Some(_), _) => "the stalls, the waves and their source",
        (_, Some(_)) => "each kernel's metrics",
        _ => "each kernel's instructions",
    };
    let file = input::with_bar(|bar| hetscope_viewer::single_file(traces, extras, bar))??;
    file.warnings.iter().for_each(|warning| output::warn(warning));
    fs::write(path, &file.html).with_context(|| format!("cannot write {}", path.display()))?;
    let resolution = match file.resolution_ns {
        _ if traces.is_empty() => alone.into(),
        1 => "every call".into(),
        ns => format!("calls merged to {}", words::duration(ns)),
    };
    let source = if file.has_source { " and the source around each site" } else { "" };
    let size = words::bytes(file.html.len() as u64);
    output::tell(&format!("wrote {}: {size}, with {resolution}{source}\n", path.display()));
    if file.tracks_left_out > 0 {
        let count = file.tracks_left_out;
        output::tell(&format!(
            "Its timeline leaves out {count} tracks, which the tables include.\n"
        ));
    }
    Ok(())
}

fn serve(traces: &[TracePath], extras: Extras, arguments: &Output) -> anyhow::Result<()> {
    let server = Server::new(traces, extras, arguments.port)?;
    output::print_text(&format!("{}\n", server.url()))?;
    let is_set = |variable| env::var_os(variable).is_some_and(|value| !value.is_empty());
    if is_set("SSH_CONNECTION") {
        let (port, system) = (server.port(), rustix::system::uname());
        let host = system.nodename().to_string_lossy();
        output::tell(&format!(
            "On your own machine, run `ssh -NL {port}:127.0.0.1:{port} {host}` and open that address.\n"
        ));
    } else if !arguments.no_open && (is_set("DISPLAY") || is_set("WAYLAND_DISPLAY")) {
        open_browser(server.ticket()?);
    }
    output::tell("Press Ctrl-C to stop.\n");
    Ok(server.run()?)
}

fn open_browser(url: String) {
    thread::spawn(move || {
        let mut command = Command::new("xdg-open");
        command.arg(url).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        if !command.status().is_ok_and(|status| status.success()) {
            output::warn("cannot start a browser with xdg-open; open the address yourself");
        }
    });
}
