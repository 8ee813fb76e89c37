//! The results, as `--json` writes them. All figures are counts, and none is a time.

use hetscope_kernel::report::{Place, Position};
pub use hetscope_sim::Counts;
use serde::Serialize;

#[derive(Serialize)]
pub struct Report {
    pub kernels: Vec<Profile>,
    pub errors: Vec<Error>,
}

/// All launches of one kernel.
#[derive(Serialize)]
pub struct Profile {
    pub name: String,
    pub symbol: String,
    pub target: &'static str,
    pub wave_size: u32,
    pub launches: u64,
    pub waves: u64,
    /// False if a launch was stopped, so that the counts are of a part.
    pub is_complete: bool,
    #[serde(flatten)]
    pub counts: Counts,
    pub advice: Vec<Advice>,
    /// The busiest first.
    pub lines: Vec<Line>,
    /// Those that ran, by their addresses in the code object.
    pub instructions: Vec<Instruction>,
}

#[derive(Serialize)]
pub struct Line {
    #[serde(flatten)]
    pub place: Place,
    #[serde(flatten)]
    pub counts: Counts,
}

#[derive(Serialize)]
pub struct Instruction {
    #[serde(flatten)]
    pub position: Position,
    pub text: String,
    #[serde(flatten)]
    pub counts: Counts,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    BankConflicts,
    ScatteredAccess,
    IdleLanes,
}

#[derive(Serialize)]
pub struct Advice {
    pub kind: Topic,
    pub sentence: String,
    #[serde(flatten)]
    pub position: Position,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    OutOfBounds,
    UseAfterFree,
    Uninitialised,
    Race,
    DivergentBarrier,
    Misaligned,
    Trap,
    IllegalInstruction,
    Unsupported,
    InstructionLimit,
}

#[derive(Clone, Serialize)]
pub struct Error {
    pub kind: Kind,
    pub kernel: String,
    /// It names the work-item, but not its own place.
    pub sentence: String,
    /// The innermost place that is not in a library's header.
    #[serde(flatten)]
    pub position: Position,
    /// From there outward.
    pub callers: Vec<Position>,
    /// A race's other access, the use of an undefined value, or the other barrier.
    pub other: Option<Position>,
    /// Of the first work-item that did so.
    pub global_id: [u32; 3],
    pub group_id: [u32; 3],
    pub local_id: [u32; 3],
    pub count: u64,
    /// It ended the kernel.
    pub is_fatal: bool,
}

impl std::fmt::Display for Error {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        const CALLERS: usize = 4;

        write!(out, "{}", self.position)?;
        self.callers
            .iter()
            .take(CALLERS)
            .try_for_each(|caller| write!(out, ", called at {caller}"))?;
        write!(out, ", in {}: {}", hetscope_analysis::words::kernel(&self.kernel), self.sentence)?;
        if self.count > 1 {
            write!(out, " ({} times in all)", crate::count(self.count))?;
        }
        Ok(())
    }
}
