//! Results as text.

mod page;
mod profile;

use hetscope_analysis::report::{Location, Report, RunState};

use self::page::Page;

/// A name from a trace must not be able to steer the terminal.
pub fn printable(text: &str) -> String {
    text.chars().map(|letter| if letter.is_control() { '\u{fffd}' } else { letter }).collect()
}

/// Three significant digits, in the unit that `units` give for each power of `step`.
fn scaled(value: u64, step: f64, units: &[&str]) -> String {
    let (mut value, mut unit) = (value as f64, 0);
    while value >= 999.5 && unit + 1 < units.len() {
        (value, unit) = (value / step, unit + 1);
    }
    let decimals = match value {
        _ if unit == 0 => 0,
        ..9.995 => 2,
        ..99.95 => 1,
        _ => 0,
    };
    format!("{value:.decimals$} {}", units[unit])
}

fn duration(ns: u64) -> String {
    scaled(ns, 1000.0, &["ns", "µs", "ms", "s"])
}

fn bytes(count: u64) -> String {
    scaled(count, 1000.0, &["B", "kB", "MB", "GB", "TB", "PB"])
}

fn count(number: u64) -> String {
    indicatif::HumanCount(number).to_string()
}

fn counted(number: usize, one: &str, many: &str) -> String {
    format!("{} {}", count(number as u64), if number == 1 { one } else { many })
}

fn percent(part: u64, whole: u64) -> String {
    format!("{:.1}%", 100.0 * part as f64 / whole.max(1) as f64)
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A site without the folders of its file.
fn site(location: &Location) -> String {
    match (&location.file, location.line, &location.site) {
        (Some(file), Some(line), _) => format!("{}:{line}", file_name(file)),
        (.., site) => site.clone().unwrap_or_else(|| "(unknown)".into()),
    }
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
    match report.calls {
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
    let mut page = Page::new(width, usize::MAX);
    page.sentence(&format!("hetscope: {}", overview(report)));
    profile::top_sites(&mut page, report);
    page.sentence(&format!("For more: {}", command_line(["hetscope", "report", &report.trace])));
    page.finish()
}

pub fn report(report: &Report, rows: usize, width: usize) -> String {
    let mut page = Page::new(width, rows);
    page.sentence(&command_line(report.command.iter().map(String::as_str)));
    page.sentence(&overview(report));
    profile::unfinished(&mut page, report);
    profile::functions(&mut page, report);
    profile::sites(&mut page, report);
    profile::processes(&mut page, report, rows == usize::MAX);
    profile::messages(&mut page, report);
    page.finish()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_have_three_digits() {
        let cases = [
            (7, "7 ns"),
            (999, "999 ns"),
            (1000, "1.00 µs"),
            (999_600, "1.00 ms"),
            (12_345_678, "12.3 ms"),
        ];
        for (ns, text) in cases.into_iter().chain([(7_200_000_000_000, "7200 s")]) {
            assert_eq!(duration(ns), text);
        }
    }
}
