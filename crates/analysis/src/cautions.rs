//! Warnings about how far a report can be trusted.

use hetscope_trace::layout::Api;

use crate::report::ProcessRow;
use crate::words;

/// About what the agent adds to a call; `docs/performance.md` has the measurement.
const CALL_COST_NS: u64 = 30;
/// Recording distorts a run if it adds this much to a thread, in percent and in time.
const DISTORTION_PERCENT: u64 = 10;
const DISTORTION_NS: u64 = 10_000_000;

/// `processes` come with the most calls that any of their threads made.
pub fn distortion<'a>(
    processes: impl Iterator<Item = (&'a ProcessRow, u64)>,
    modules: &[String],
    run_ns: u64,
) -> Option<String> {
    let (process, calls) = processes.max_by_key(|&(_, calls)| calls)?;
    let added = calls.saturating_mul(CALL_COST_NS).min(process.duration_ns);
    if added < DISTORTION_NS.max(run_ns / 100 * DISTORTION_PERCENT) {
        return None;
    }
    let most = process.functions.iter().max_by_key(|row| row.times.calls)?;
    let others: Vec<_> =
        modules.iter().map(String::as_str).filter(|&module| module != most.module).collect();
    let remedy = match &others[..] {
        _ if !modules.contains(&most.module)
            || [Api::Compiler, Api::Python].map(Api::name).contains(&&*most.module) =>
        {
            format!("`--exclude '{}'` leaves those out", most.name)
        }
        [] => format!("for true times, record with another module than `-t {}`", most.module),
        _ => format!("`-t {}` leaves those out", others.join(",")),
    };
    Some(format!(
        "recording distorted the run: it added about {} ({}) to one thread, mostly by calls to {}; {remedy}",
        words::duration(added),
        words::percent(added, run_ns),
        most.name,
    ))
}

pub fn missing_ranks(ranges: &[[u32; 2]], is_imported: bool) -> Option<String> {
    let remedy = match is_imported {
        true => "name a folder with every rank's file to have them all",
        false => {
            "every node must be able to write to the trace's folder and to read hetscope's own files"
        }
    };
    (!ranges.is_empty()).then(|| {
        format!(
            "the trace has no data for {}, so waits for and by what is missing are left out; {remedy}",
            words::ranges("rank", ranges)
        )
    })
}

pub fn reversed_messages(count: u64) -> Option<String> {
    (count > 0).then(|| {
        format!("{count} messages seem to arrive before they are sent, so some waits are off: a clock changed its rate, or calls are missing")
    })
}

pub fn no_spool(cause: &std::io::Error) -> String {
    format!(
        "waits and findings are left out, since a temporary file cannot be written ({cause}); set TMPDIR to a folder with room"
    )
}
