//! What default recording costs programs that draw, on Mesa's software drivers.

use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};

use super::lab::Lab;
use super::table::Row;
use super::tool::Tool::{Bare, Ours};
use super::tool::{TRACE, Workload};

/// Each with how many frames take it a few seconds, which follows its command.
const PROGRAMS: [(&str, &str, u64); 3] = [
    ("`vkcube`", "vkcube --present_mode 0 --width 1280 --height 720 --c ", 1500),
    ("`glmark2`'s `build`", "glmark2 -s 1280x720 -b build:duration=100:nframes=", 1500),
    ("`glmark2`'s `shadow`", "glmark2 -s 1280x720 -b shadow:duration=100:nframes=", 400),
];
const TURN: Duration = Duration::from_millis(100);

/// An X server, and its display's name.
struct Screen(Child, String);

impl Screen {
    fn new(lab: &Lab) -> anyhow::Result<Screen> {
        let mut server = lab
            .command("Xvfb -displayfd 1 -screen 0 1280x720x24 -nolisten tcp -noreset")?
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()?;
        let number = server.stdout.take().and_then(|it| BufReader::new(it).lines().next());
        Ok(Screen(server, format!(":{}", number.context("Xvfb did not start")??)))
    }
}

impl Drop for Screen {
    fn drop(&mut self) {
        let _ = kill_process(Pid::from_child(&self.0), Signal::TERM).map(|()| self.0.wait());
    }
}

/// The seconds that it takes untraced and traced. The two take turns, since the machine's speed varies by more than they differ.
fn race(lab: &Lab, screens: &[Screen; 2], command: String) -> anyhow::Result<[f64; 2]> {
    let (workload, mut racers) =
        (Workload { command, is_sampled: true, ..Workload::default() }, Vec::new());
    for (tool, screen) in [Bare, Ours].into_iter().zip(screens) {
        let mut command = lab.command(&tool.command_line(&workload))?;
        let child = command
            .env("DISPLAY", &screen.1)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()?;
        kill_process_group(Pid::from_child(&child), Signal::STOP)?;
        racers.push(Some(child));
    }
    let mut times = [0.0; 2];
    while racers.iter().any(Option::is_some) {
        for (racer, time) in racers.iter_mut().zip(&mut times) {
            let (Some(child), start) = (racer.as_mut(), Instant::now()) else { continue };
            kill_process_group(Pid::from_child(child), Signal::CONT)?;
            while child.try_wait()?.is_none() && start.elapsed() < TURN {
                std::thread::sleep(TURN / 20);
            }
            match child.try_wait()? {
                Some(status) => ensure!(
                    racer.take().is_some() && status.success(),
                    "`{}` failed",
                    workload.command
                ),
                None => kill_process_group(Pid::from_child(child), Signal::STOP)?,
            }
            *time += start.elapsed().as_secs_f64();
        }
    }
    Ok(times)
}

pub fn rate(lab: &Lab) -> anyhow::Result<Vec<Row>> {
    let (screens, mut rows) = ([Screen::new(lab)?, Screen::new(lab)?], Vec::new());
    for (name, command, frames) in PROGRAMS {
        let time = |count: u64| {
            let times = race(lab, &screens, format!("{command}{count}"))?;
            let report: serde_json::Value =
                serde_json::from_str(&lab.run(&format!("hetscope report {TRACE} --json"))?.stdout)?;
            ensure!(report["frames"]["count"] == count, "the trace lacks some of {count} frames");
            anyhow::Ok(lab.discard(TRACE).map(|_| times)?)
        };
        // The difference leaves out the start and the end.
        let round = |_| {
            time(10).and_then(|short| {
                time(10 + frames).map(|long| [0, 1].map(|it| long[it] - short[it]))
            })
        };
        let mut rounds = (0..lab.rounds).map(round).collect::<anyhow::Result<Vec<_>>>()?;
        rounds.sort_by(|a, b| (a[1] / a[0]).total_cmp(&(b[1] / b[0])));
        let [bare, ours] = rounds[rounds.len() / 2];
        let measure =
            format!("Frame rate that {name} loses ({:.0} fps untraced)", frames as f64 / bare);
        rows.push(Row::alone(&measure, "%", 100.0 * (1.0 - bare / ours)).at_most(3.0));
    }
    lab.compile("cc -Wl,--no-as-needed -lEGL -lGLESv2", "colours")?;
    let calls = lab.compare(
        &[Ours],
        Workload {
            command: "./colours".into(),
            launcher: "xvfb-run -a",
            calls: vec![("glClearColor", 4_000_000)],
            ..Workload::default()
        },
    )?;
    rows.push(Row::alone("Time added to an OpenGL call", "ns", calls.added(Ours, "call_ns=")?));
    Ok(rows)
}
