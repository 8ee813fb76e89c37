//! Runs the program again for each further pass of counters, or for its thread traces.

use std::ffi::OsString;
use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use hetscope_trace::collection::{COUNTERS_FOLDER, Collection, REQUEST, THREAD_TRACES_FOLDER};
use hetscope_trace::layout::{self, Api};

use crate::forwarding::{self, ForOpenMpi};
use crate::launch::Signals;
use crate::{Warn, devices};

pub fn variable(pass: usize, folder: &Path) -> (&'static str, OsString) {
    let mut value = OsString::from(format!("{pass}:"));
    value.push(folder);
    (layout::COLLECT_VARIABLE, value)
}

/// The most that a GPU of the first pass needs.
fn count(collection: &Collection, folder: &Path) -> Option<usize> {
    let files = fs::read_dir(folder.join(COUNTERS_FOLDER).join("pass_1")).ok()?.flatten();
    let descriptions = files
        .filter(|it| it.file_name().to_string_lossy().ends_with("agent_info.csv"))
        .flat_map(|it| fs::read_to_string(it.path()));
    let most = |text: String| {
        text.lines()
            .filter_map(|row| Some(collection.passes(row.split(',').nth(2)?).ok()?.len()))
            .max()
    };
    descriptions.filter_map(most).max()
}

fn run_again(
    words: &[OsString],
    pass: usize,
    folder: &Path,
    agent: &Path,
    signals: &Signals,
) -> Result<(), String> {
    // Only the first pass is the user's run, so the calls of the others are dropped.
    let scratch = tempfile::tempdir_in(folder).map_err(|cause| cause.to_string())?;
    let mut variables = crate::agent_variables(agent, &[Api::Hsa.name().into()]);
    variables.extend(devices::rocm_variables(agent));
    variables.extend([
        variable(pass, folder),
        (layout::PREFIX_VARIABLE, scratch.path().join("pass").into()),
    ]);
    let exports = ForOpenMpi::write(scratch.path(), &variables);
    let mut command = Command::new(&words[0]);
    command.args(forwarding::for_hydra(&words[0], &words[1..], &variables)).args(&words[1..]);
    command.envs(variables).envs(exports.as_ref().map(ForOpenMpi::variable));
    let child = signals
        .spawn(command.stdin(Stdio::null()).stdout(Stdio::null()))
        .map_err(|cause| cause.to_string())?;
    Some(signals.wait(child))
        .filter(|it| !it.success())
        .map_or(Ok(()), |status| Err(status.to_string()))
}

/// There is no `command` if it cannot be run again.
pub fn run_later(
    collection: &Collection,
    folder: &Path,
    command: Option<&[OsString]>,
    agent: &Path,
    signals: &Signals,
    warn: Warn,
) {
    match (count(collection, folder), command) {
        (None, _) if folder.join(THREAD_TRACES_FOLDER).is_dir() => {}
        (None, _) => {
            warn("no kernel of an AMD GPU was collected, so there are no counters or thread traces")
        }
        (Some(1), _) => {}
        (Some(all), None) => warn(&format!(
            "only the first of {all} passes is collected; the others need a program that ends well, and `hetscope record` before any launcher"
        )),
        (Some(all), Some(command)) => {
            for pass in 2..=all {
                warn(&format!("running the program again, for pass {pass} of {all}"));
                if let Err(why) = run_again(command, pass, folder, agent, signals) {
                    warn(&format!(
                        "pass {pass} failed ({why}), so it and any later ones are incomplete"
                    ));
                    break;
                }
            }
        }
    }
    _ = fs::remove_file(folder.join(REQUEST));
}
