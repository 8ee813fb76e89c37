//! Recordings with CPU samples, and questions to their stacks and times.

use serde_json::Value;

use super::{Ran, Report, Sandbox};

/// Each sample stands for 2 ms.
pub const RECORD: &str = "hetscope record -q --force -o t --sample 500";
/// Keeps a frame for each call, and no frame pointers.
pub const FRAMES: &str = "-fomit-frame-pointer -fno-optimize-sibling-calls";

/// Runs a command with no more rights than any user has, even where root runs the tests.
pub fn unprivileged() -> &'static str {
    match rustix::process::geteuid().is_root() {
        true => "setpriv --bounding-set=-all --inh-caps=-all",
        false => "",
    }
}

/// The lines of `export --format folded`.
#[derive(Debug)]
pub struct Stacks(pub Vec<(String, u64)>);

impl Stacks {
    /// Of the stacks that match. Each part between stars is whole frames, in their order.
    pub fn count(&self, pattern: &str) -> u64 {
        let matches = |stack: &str| {
            let stack = format!(";{stack};");
            let mut parts = pattern.split(";*;").map(|part| format!(";{part};"));
            let after =
                |at: usize, part: String| Some(at + stack[at..].find(&part)? + part.len() - 1);
            parts.try_fold(0, after).is_some()
        };
        self.0.iter().filter(|(stack, _)| matches(stack)).map(|(_, count)| count).sum()
    }

    /// Checks the samples of a stack at the rate of [`RECORD`].
    #[track_caller]
    pub fn has(&self, pattern: &str, ms: u64) {
        let found = 2 * self.count(pattern);
        assert!(is_near(found, ms), "{found} ms for {ms} in {pattern}, of {self:#?}");
    }
}

/// Wide enough for a virtual machine's clocks, and too narrow for anything counted twice.
pub fn is_near(found: u64, expected: u64) -> bool {
    (expected * 7 / 10..=expected * 15 / 10).contains(&found)
}

impl Sandbox {
    pub fn with_frames(source: &str) -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.build(source, FRAMES);
        sandbox
    }

    /// Samples a command into the trace `t`, with nothing to warn of.
    #[track_caller]
    pub fn sample(&self, command: &str) -> Stacks {
        self.ok(&format!("{RECORD} -- {command}")).warns(&[]);
        self.stacks("t")
    }

    #[track_caller]
    pub fn stacks(&self, arguments: &str) -> Stacks {
        let text = self.ok(&format!("hetscope export --format folded {arguments}")).stdout;
        let lines = text.lines().map(|line| line.rsplit_once(' ').unwrap());
        Stacks(lines.map(|(stack, count)| (stack.into(), count.parse().unwrap())).collect())
    }
}

impl Ran {
    /// Checks that there is one warning for each text, and no other.
    #[track_caller]
    pub fn warns(&self, texts: &[&str]) {
        let warnings: Vec<_> = self
            .stderr
            .lines()
            .filter(|it| it.starts_with("warning:") && !it.contains(super::STALLED))
            .collect();
        assert_eq!(warnings.len(), texts.len(), "{self}");
        for text in texts {
            assert!(warnings.iter().any(|it| it.contains(text)), "no {text:?} in {self}");
        }
    }
}

impl Report {
    /// `functions`, `lines` or `threads`.
    pub fn cpu(&self, table: &str) -> &[Value] {
        self.0["cpu"][table].as_array().map_or(&[], Vec::as_slice)
    }

    #[track_caller]
    pub fn cpu_row(&self, table: &str, name: &str) -> &Value {
        let row = self.cpu(table).iter().find(|row| row["name"] == name);
        row.unwrap_or_else(|| panic!("no {name} in {:#}", self.0["cpu"][table]))
    }

    /// Checks a function's time, with all that it calls.
    #[track_caller]
    pub fn has_cpu_ms(&self, function: &str, ms: u64) {
        let row = self.cpu_row("functions", function);
        assert!(is_near(row["total_ns"].as_u64().unwrap() / 1_000_000, ms), "not {ms} ms: {row}");
    }

    /// Checks the name and joules of each sensor that no other includes.
    #[track_caller]
    pub fn has_joules(&self, expected: &[(&str, u64)]) {
        let entry = |row: &Value| {
            (row["sensor"].to_string(), row["joules"].as_f64().unwrap().round() as u64)
        };
        let expected = expected.iter().map(|&(name, joules)| (format!("{name:?}"), joules));
        assert_eq!(Vec::from_iter(self.rows("energy").iter().map(entry)), Vec::from_iter(expected));
    }
}
