//! The flags of `record` that add functions and detail, and that keep a long run's trace small.

use std::path::{Path, PathBuf};

use anyhow::ensure;
use hetscope_analysis::Pattern;
use hetscope_record::template;
use hetscope_trace::focus::{Focus, Template};

use crate::{output, values};

#[derive(clap::Args)]
pub struct Flags {
    /// Also trace these functions of the program or its libraries, such as 'solve_*,Grid::step'
    #[arg(long, value_name = "PATTERNS", value_parser = values::pattern, value_delimiter = ',', conflicts_with = "pid")]
    function: Vec<Pattern>,

    /// Also trace the functions in this EZTrace template, with their arguments
    #[arg(long, value_name = "FILE", conflicts_with = "pid")]
    template: Vec<PathBuf>,

    #[command(flatten)]
    graphics: Graphics,

    #[command(flatten)]
    limits: Limits,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Graphics")]
#[group(conflicts_with = "pid")]
struct Graphics {
    /// Give each draw and dispatch its own GPU time
    #[arg(long)]
    draws: bool,

    /// Keep this frame's calls with their arguments, its image and its shaders. The first is 1
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    capture_frame: Option<u64>,

    /// Stop for GDB at these calls of OpenCL, OpenGL, Vulkan or Direct3D, or with `error` at those that fail
    #[arg(long, value_name = "PATTERNS", value_parser = values::pattern, value_delimiter = ',')]
    break_on: Vec<Pattern>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Keeping the trace small")]
#[group(conflicts_with = "pid")]
struct Limits {
    /// Record only calls with these names, such as 'MPI_*'
    #[arg(long, value_name = "PATTERNS", value_parser = values::pattern, value_delimiter = ',')]
    include: Vec<Pattern>,

    /// Leave out calls with these names
    #[arg(long, value_name = "PATTERNS", value_parser = values::pattern, value_delimiter = ',')]
    exclude: Vec<Pattern>,

    /// Only count calls that are shorter than this, such as 10us. MPI's stay
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    min_duration: Option<u64>,

    /// Record only from this time after the start, such as 10min
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    from: Option<u64>,

    /// Record only until this time
    #[arg(long, value_name = "TIME", value_parser = values::time)]
    to: Option<u64>,

    /// Record nothing until the program calls hetscope_resume or MPI_Pcontrol(1)
    #[arg(long)]
    paused: bool,

    /// Stop recording when the trace takes this much room, such as 2GB
    #[arg(long, value_name = "SIZE", value_parser = values::size)]
    max_size: Option<u64>,
}

impl Flags {
    pub fn focus(&self) -> anyhow::Result<Focus> {
        let Limits { ref include, ref exclude, min_duration, from, to, paused, max_size } =
            self.limits;
        ensure!(
            from.unwrap_or(0) < to.unwrap_or(u64::MAX),
            "the time window is empty; --to must be later than --from"
        );
        let texts = |patterns: &[Pattern]| {
            patterns.iter().map(ToString::to_string).filter(|it| !it.is_empty()).collect()
        };
        let templates: anyhow::Result<Vec<_>> =
            self.template.iter().map(|path| read_template(path)).collect();
        Ok(Focus {
            functions: texts(&self.function),
            templates: templates?.concat(),
            include: texts(include),
            exclude: texts(exclude),
            shortest_ns: min_duration.unwrap_or(0),
            from_ns: from,
            to_ns: to,
            starts_paused: paused.then_some(true),
            max_bytes: max_size,
            times_draws: self.graphics.draws,
            capture_frame: self.graphics.capture_frame,
            break_on: texts(&self.graphics.break_on),
        })
    }
}

pub fn read_template(path: &Path) -> anyhow::Result<Vec<Template>> {
    let parsed = template::read(path)?;
    for (line, text) in parsed.omissions.iter().filter(|_| hetscope_record::is_first_rank()) {
        output::warn(&format!("{}, line {line}: {text}", path.display()));
    }
    Ok(parsed.functions)
}
