//! `hetscope headers`

use std::fs;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Context;

use crate::output;

const FILES: [(&str, &str); 3] = [
    ("hetscope.h", include_str!("../include/hetscope.h")),
    ("hetscope.f90", include_str!("../include/hetscope.f90")),
    ("eztrace.h", include_str!("../include/eztrace.h")),
];

/// Write the C header and the Fortran module for marks, ranges, counters and pauses.
#[derive(clap::Args)]
pub struct Arguments {
    /// The folder for hetscope.h, hetscope.f90 and eztrace.h
    folder: PathBuf,
}

pub fn run(Arguments { folder }: &Arguments) -> anyhow::Result<ExitCode> {
    for (name, text) in FILES {
        let path = folder.join(name);
        let written = fs::create_dir_all(folder).and_then(|()| fs::write(&path, text));
        written.with_context(|| format!("cannot write {}", path.display()))?;
        output::print_text(&format!("{}\n", path.display()))?;
    }
    Ok(ExitCode::SUCCESS)
}
