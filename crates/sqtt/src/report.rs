//! What a capture shows. Times are cycles of the shader clock.

use std::io;

use hetscope_kernel::report::Place;
use serde::Serialize;

use crate::wave::Step;

/// What a wave spends a cycle on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Issue,
    Memory,
    Lds,
    ScalarMemory,
    Barrier,
    Alu,
    Other,
    Idle,
    Away,
}

impl Cause {
    pub const ALL: [Cause; 9] = {
        use Cause::*;
        [Issue, Memory, Lds, ScalarMemory, Barrier, Alu, Other, Idle, Away]
    };

    /// It follows "of their cycles".
    pub fn title(self) -> &'static str {
        [
            "issuing instructions",
            "waiting for memory",
            "waiting for LDS",
            "waiting for scalar memory",
            "waiting at barriers",
            "waiting for a busy ALU",
            "in no-ops, sleeps and other waits",
            "with no instruction ready",
            "switched out or in a trap handler",
        ][self as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Figures {
    pub hits: u64,
    /// With the stall.
    pub latency: u64,
    /// Ready, or waiting, before it issued.
    pub stall: u64,
    /// The gaps before it.
    pub idle: u64,
    /// The stall, or of a barrier its whole latency.
    pub waited: u64,
}

impl Figures {
    #[inline(always)]
    pub(crate) fn add_step(&mut self, step: Step, idle: u64, waited: u32) {
        self.hits += 1;
        self.latency += u64::from(step.cycles);
        self.stall += u64::from(step.stall);
        self.idle = self.idle.saturating_add(idle);
        self.waited += u64::from(waited);
    }

    pub(crate) fn add(&mut self, other: Figures) {
        self.hits += other.hits;
        self.latency += other.latency;
        self.stall += other.stall;
        self.idle = self.idle.saturating_add(other.idle);
        self.waited += other.waited;
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Instruction {
    /// An index into the functions.
    pub function: usize,
    pub address: u64,
    pub text: String,
    #[serde(flatten)]
    pub place: Option<Place>,
    #[serde(flatten)]
    pub figures: Figures,
    /// Of its longest wait, with the index of the instruction whose request it waited for.
    pub cause: Option<Cause>,
    pub waits_for: Option<usize>,
}

impl Instruction {
    pub fn name(&self) -> &str {
        self.text.split(' ').next().unwrap_or_default()
    }

    /// Its line, or else its address.
    pub fn site(&self) -> String {
        self.place.as_ref().map_or_else(|| format!("{:#x}", self.address), Place::to_string)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Function {
    pub name: String,
    pub symbol: String,
    pub code_object: u64,
    pub target: &'static str,
    pub address: u64,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Clone, Debug, Serialize)]
pub struct Line {
    #[serde(flatten)]
    pub place: Place,
    #[serde(flatten)]
    pub figures: Figures,
    /// The index of its instruction that waited most.
    pub instruction: usize,
}

/// Its end, what took most of it, and the index of the instruction with the longest stretch.
#[derive(Clone, Debug, Serialize)]
pub struct Span(pub i64, pub Cause, pub Option<usize>);

#[derive(Clone, Debug, Serialize)]
pub struct Wave {
    pub simd: u8,
    pub slot: u8,
    pub start: i64,
    pub end: i64,
    /// An index into the functions.
    pub function: Option<usize>,
    pub instructions: usize,
    /// One after the other, from the start.
    pub spans: Vec<Span>,
}

/// Its cycles count from its first wave.
#[derive(Clone, Debug, Serialize)]
pub struct Stream {
    pub file: String,
    pub engine: Option<u32>,
    pub dispatch: Option<u32>,
    pub cycles: i64,
    pub wave_count: u64,
    /// The first ones.
    pub waves: Vec<Wave>,
    /// The mean number of all the engine's waves, in each stretch of so many cycles.
    pub occupancy: Vec<f32>,
    pub occupancy_cycles: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Share {
    pub cause: Cause,
    pub title: &'static str,
    pub cycles: u64,
}

#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    pub verdict: String,
    /// Summed over all traced waves, with the largest first.
    pub causes: Vec<Share>,
    pub functions: Vec<Function>,
    /// Those that ran and those between them, by function and address.
    pub instructions: Vec<Instruction>,
    /// Those that waited most come first.
    pub lines: Vec<Line>,
    pub streams: Vec<Stream>,
    pub warnings: Vec<String>,
}

/// A spreadsheet would run a cell that starts so.
fn as_text(text: &str) -> String {
    let is_formula = text.starts_with(['=', '+', '-', '@', '\t', '\r']);
    format!("{}{text}", if is_formula { "'" } else { "" })
}

impl Report {
    pub fn cycles(&self) -> u64 {
        self.causes.iter().fold(0, |sum, it| sum.saturating_add(it.cycles))
    }

    /// Those that waited at all, the longest first.
    pub fn hottest(&self) -> Vec<&Instruction> {
        let mut all = Vec::from_iter(self.instructions.iter().filter(|it| it.figures.waited > 0));
        all.sort_by_key(|it| std::cmp::Reverse(it.figures.waited));
        all
    }

    /// In the columns of rocprofv3's `stats_*.csv`.
    pub fn write_csv(&self, out: &mut dyn io::Write) -> io::Result<()> {
        let mut table = csv::Writer::from_writer(Vec::new());
        let titles =
            ["CodeObj", "Vaddr", "Instruction", "Hitcount", "Latency", "Stall", "Idle", "Source"];
        table.write_record(titles)?;
        for own in self.instructions.chunk_by(|a, b| a.function == b.function) {
            let Function { code_object, address, symbol, name, .. } =
                &self.functions[own[0].function];
            table.serialize((
                code_object,
                address,
                format!("; {symbol}"),
                0,
                0,
                0,
                0,
                as_text(name),
            ))?;
            for Instruction { address, text, place, figures, .. } in own {
                let Figures { hits, latency, stall, idle, .. } = figures;
                let source = place.as_ref().map(|it| as_text(&format!("{}:{}", it.file, it.line)));
                table.serialize((
                    code_object,
                    address,
                    text,
                    hits,
                    latency,
                    stall,
                    idle,
                    source,
                ))?;
            }
        }
        out.write_all(&table.into_inner().map_err(csv::IntoInnerError::into_error)?)
    }
}
