//! Results as text.

mod answers;
mod changes;
mod counters;
mod cpu;
mod devices;
mod energy;
pub mod frames;
mod kernels;
mod page;
mod profile;
mod resources;
mod simulated;
mod stalls;

use hetscope_analysis::report::{Location, Report, RunState};
use hetscope_analysis::words::{duration, site};
use hetscope_trace::collection::{COUNTERS_FOLDER, THREAD_TRACES_FOLDER};
use hetscope_trace::layout::CODE_FOLDER;

pub use self::changes::diff;
pub use self::counters::{Gpus, Listing, catalogue, counters, gpus, plan};
pub use self::kernels::{kernel_changes, kernels};
pub use self::page::{Column, Page, Style};
pub use self::simulated::{Opcodes, opcodes, simulated};
pub use self::stalls::stalls;

/// A name from a trace must not be able to steer the terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|letter| if letter.is_control() { '\u{fffd}' } else { letter }).collect()
}

/// For a table's cell, which stays empty where the site is unknown.
fn place(location: &Location) -> String {
    location.site.as_ref().map_or(String::new(), |_| site(location))
}

fn signed_duration(ns: i64) -> String {
    format!("{}{}", if ns < 0 { '-' } else { '+' }, duration(ns.unsigned_abs()))
}

fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

pub fn counted(number: usize, one: &str, many: &str) -> String {
    format!("{} {}", count(number as u64), if number == 1 { one } else { many })
}

fn process(rank: Option<u32>, pid: u32) -> String {
    rank.map_or_else(|| format!("pid {pid}"), |rank| format!("rank {rank}"))
}

/// Words as a shell would need them typed.
fn command_line<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let quoted = words.into_iter().map(|word| shlex::try_quote(word).unwrap_or(word.into()));
    quoted.collect::<Vec<_>>().join(" ")
}

/// What ran, for how long, and how it ended.
fn overview(report: &Report) -> String {
    let ranks = report.processes.iter().filter(|process| process.rank.is_some()).count();
    let others = report.processes.len() - ranks;
    let who = match (ranks, others) {
        (0, _) => counted(others, "process", "processes"),
        (_, 0) => counted(ranks, "rank", "ranks"),
        _ => format!(
            "{} and {}",
            counted(ranks, "rank", "ranks"),
            counted(others, "other process", "other processes")
        ),
    };
    let ending = match (report.state, report.signal, report.exit_code) {
        (RunState::Running, ..) => ", and still running".into(),
        (RunState::Interrupted, ..) => "; the recorder did not see the end".into(),
        (_, Some(signal), _) => format!(", then killed by signal {signal}"),
        (_, _, Some(code @ 1..)) => format!(", then exit status {code}"),
        _ => String::new(),
    };
    let ending = match report.paused_ns {
        0 => ending,
        paused => format!(
            ", of which {} were recorded{ending}",
            duration(report.duration_ns.saturating_sub(paused))
        ),
    };
    let launches: u64 = report.kernels.iter().map(|row| row.launches).sum();
    let kernels = counted(launches as usize, "kernel", "kernels");
    match report.calls {
        0 if !report.devices.is_empty() => {
            format!("{kernels} by {who} in {}{ending}", duration(report.duration_ns))
        }
        calls if launches > 0 => format!(
            "{} and {kernels} by {who} in {}{ending}",
            counted(calls as usize, "call", "calls"),
            duration(report.duration_ns)
        ),
        0 if report.samples > 0 || report.modules.is_empty() => {
            // perf may have sampled only events, such as page faults.
            let (one, many) = match report.cpu.as_ref().is_some_and(|cpu| cpu.total_ns == 0) {
                true => ("sample", "samples"),
                false => ("CPU sample", "CPU samples"),
            };
            let samples = counted(report.samples as usize, one, many);
            format!("{samples} in {}{ending}", duration(report.duration_ns))
        }
        0 => format!("no calls of the modules {} were recorded{ending}", report.modules.join(", ")),
        calls => format!(
            "{} by {who} in {}{ending}",
            counted(calls as usize, "call", "calls"),
            duration(report.duration_ns)
        ),
    }
}

/// The few lines that `record` ends with.
pub fn summary(report: &Report, width: usize) -> String {
    let mut page = Page::new(Style::Terminal { width }, Some(5));
    page.sentence(&format!("hetscope: {}", overview(report)));
    report.frames.iter().for_each(|it| frames::verdict(&mut page, it, 3));
    answers::findings(&mut page, report, 3);
    if report.stuck.is_some() {
        answers::stuck(&mut page, report);
    } else if report.findings.is_empty() && !report.kernels.is_empty() {
        devices::kernels(&mut page, report, 5);
    } else if report.findings.is_empty() && report.frames.is_none() {
        profile::top_sites(&mut page, report);
        cpu::top_functions(&mut page, report);
    }
    let failed: u64 = report.failed_calls.iter().map(|row| row.count).sum();
    if let Some(most) = report.failed_calls.first() {
        let calls = counted(failed as usize, "call of a device's API", "calls of devices' APIs");
        page.remark(&format!("{calls} failed, such as {} at {}.", most.name, site(&most.location)));
    }
    energy::total(report).into_iter().for_each(|total| page.remark(&format!("Energy: {total}")));
    page.sentence(&format!("For more: {}", command_line(["hetscope", "report", &report.trace])));
    if let Some(number) = report.frames.as_ref().and_then(|it| it.captured) {
        page.sentence(&format!(
            "For the captured frame: {}",
            command_line(["hetscope", "report", &report.trace, "--frame", &number.to_string()])
        ));
    }
    for (folder, what, command) in [
        (CODE_FOLDER, "the kernels' code", "kernel"),
        (COUNTERS_FOLDER, "their counters", "counters"),
        (THREAD_TRACES_FOLDER, "their thread traces", "sqtt"),
    ] {
        if std::path::Path::new(&report.trace).join(folder).is_dir() {
            page.sentence(&format!(
                "For {what}: {}",
                command_line(["hetscope", command, &report.trace])
            ));
        }
    }
    page.finish()
}

pub fn report(page: &mut Page, report: &Report, is_filtered: bool) {
    page.sentence(&match (&report.imported_from, report.command.is_empty()) {
        (Some(tool), true) => format!("{}, from {tool}", report.trace),
        (Some(tool), false) => {
            format!("{}, from {tool}", command_line(report.command.iter().map(String::as_str)))
        }
        _ => command_line(report.command.iter().map(String::as_str)),
    });
    page.sentence(&match is_filtered {
        true => format!(
            "The filters select {}; the run took {}",
            match report.calls == 0 && report.samples > 0 {
                true => counted(report.samples as usize, "sample", "samples"),
                false => counted(report.calls as usize, "call", "calls"),
            },
            duration(report.duration_ns)
        ),
        false => overview(report),
    });
    report.frames.iter().for_each(|it| frames::overview(page, it));
    frames::work(page, &report.gpu_work);
    if report.verdict.is_some() || !report.findings.is_empty() {
        page.heading("Findings");
        answers::findings(page, report, usize::MAX);
    }
    if report.stuck.is_some() {
        page.heading(if report.state == RunState::Running {
            "Where the threads are"
        } else {
            "Where the threads were"
        });
        answers::stuck(page, report);
    }
    // These are about the whole run.
    if !is_filtered {
        answers::efficiency(page, report);
    }
    devices::usage(page, report);
    devices::work(page, report);
    devices::mistakes(page, report);
    answers::waits(page, report);
    if !is_filtered {
        answers::critical_path(page, report);
    }
    cpu::profile(page, report);
    profile::functions(page, report);
    profile::sites(page, report);
    profile::processes(page, report);
    profile::messages(page, report);
    resources::files(page, report);
    resources::heap(page, report);
    resources::counters(page, report);
    energy::sensors(page, report);
    answers::clocks(page, report);
    if page.shows_all() {
        profile::unfinished(page, report);
    }
}
