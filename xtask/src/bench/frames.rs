//! What default recording costs programs that draw, on Mesa's software drivers.

use super::lab::Lab;
use super::process::best;
use super::table::Row;
use super::tool::Tool::{Bare, Ours};
use super::tool::Workload;

/// Each with how many frames take it a few seconds, which follows its command.
const PROGRAMS: [(&str, &str, u64); 3] = [
    ("`vkcube`", "vkcube --present_mode 0 --width 1280 --height 720 --c ", 1500),
    ("`glmark2`'s `build`", "glmark2 -s 1280x720 -b build:duration=100:nframes=", 800),
    ("`glmark2`'s `ideas`", "glmark2 -s 1280x720 -b ideas:speed=0.001:duration=100:nframes=", 500),
];

pub fn rate(lab: &Lab) -> anyhow::Result<Vec<Row>> {
    let mut rows = Vec::new();
    for (name, command, frames) in PROGRAMS {
        // The difference leaves out the start and the end.
        let workloads = [10, 10 + frames].map(|count| Workload {
            command: format!("{command}{count}"),
            launcher: "xvfb-run -a",
            is_sampled: true,
            ..Workload::default()
        });
        let [short, long] = lab.compare_each(&[Ours], workloads)?;
        let time = |tool| {
            anyhow::Ok(
                best(long.of(tool), |it| Ok(it.wall_ns))?
                    - best(short.of(tool), |it| Ok(it.wall_ns))?,
            )
        };
        let (bare, ours) = (time(Bare)?, time(Ours)?);
        let measure = format!(
            "Frame rate that {name} loses ({:.0} fps untraced)",
            1e9 * frames as f64 / bare
        );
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
