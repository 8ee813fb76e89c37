//! How long the debugger takes to answer with 2,048 live waves.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, ensure};

use super::lab::Lab;
use super::table::Row;

const WAVES: usize = 2048;
const TRIES: usize = 9;

struct Prompt(Child, BufReader<ChildStdout>);

impl Prompt {
    fn send(&mut self, command: &str) -> anyhow::Result<()> {
        Ok(write!(self.0.stdin.as_mut().context("no input")?, "{command}\necho done\n")?)
    }

    fn answer(&mut self) -> anyhow::Result<String> {
        let mut text = String::new();
        while !text.ends_with("done\n") {
            ensure!(self.1.read_line(&mut text)? > 0, "the debugger has ended after {text}");
        }
        Ok(text)
    }

    /// In milliseconds.
    fn time(&mut self, command: &str, wanted: &str) -> anyhow::Result<f64> {
        let start = Instant::now();
        let answer = self.send(command).and_then(|()| self.answer())?;
        ensure!(answer.contains(wanted), "`{command}` has answered {answer}");
        Ok(start.elapsed().as_secs_f64() * 1e3)
    }

    fn interrupt(&mut self) -> anyhow::Result<f64> {
        self.send("continue")?;
        std::thread::sleep(Duration::from_millis(500));
        let start = Instant::now();
        crate::output(Command::new("kill").args(["-INT", &self.0.id().to_string()]))?;
        ensure!(self.answer()?.contains("Interrupted."), "it has not stopped");
        Ok(start.elapsed().as_secs_f64() * 1e3)
    }

    fn median(
        &mut self,
        mut once: impl FnMut(&mut Prompt) -> anyhow::Result<f64>,
    ) -> anyhow::Result<f64> {
        let mut all = (0..TRIES).map(|_| once(self)).collect::<Result<Vec<_>, _>>()?;
        all.sort_by(f64::total_cmp);
        Ok(all[TRIES / 2])
    }
}

impl Drop for Prompt {
    fn drop(&mut self) {
        self.0.stdin = None;
        _ = self.0.wait();
    }
}

pub fn answers(lab: &Lab) -> anyhow::Result<Vec<Row>> {
    std::fs::copy(crate::root().join("xtask/src/bench/programs/crowd.hip"), lab.path("crowd.hip"))?;
    lab.run("hipcc --offload-arch=gfx1030 -O0 -g crowd.hip -o crowd")?;
    let mut command = lab.command("hetscope debug --gpu gfx1030 --units 64 -- ./crowd")?;
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    let output = BufReader::new(child.stdout.take().context("no output")?);
    let mut prompt = Prompt(child, output);
    prompt.time("start", "crowd (")?;
    let interrupt = prompt.median(Prompt::interrupt)?;
    let list = prompt.median(|it| it.time("info waves", &format!("\n  {WAVES} ")))?;
    // At the same line again, it would only tell of another wave that is already there.
    let mut lines = [11, 12].into_iter().cycle();
    let mut once = |condition: &str| {
        format!("tbreak {} {condition}\ncontinue\nprint i", lines.next().unwrap_or(0))
    };
    let hit = prompt.median(|it| it.time(&once(""), ", crowd ("))?;
    let last =
        prompt.median(|it| it.time(&once(&format!("if i == {}", 32 * WAVES - 1)), " = 65535\n"))?;
    let [next, step, instruction] =
        ["next", "step", "stepi"].map(|command| prompt.median(|it| it.time(command, "\t")));
    Ok(vec![
        Row::alone("`debug` with 2,048 live waves: from Ctrl-C to the prompt", "ms", interrupt)
            .at_most(100.0),
        Row::alone("From `continue` to a breakpoint", "ms", hit).at_most(100.0),
        Row::alone("To one whose condition only the last of 65,536 lanes meets", "ms", last),
        Row::alone("`next`", "ms", next?).at_most(100.0),
        Row::alone("`step`", "ms", step?).at_most(100.0),
        Row::alone("`stepi`", "ms", instruction?).at_most(100.0),
        Row::alone("`info waves`", "ms", list),
    ])
}
