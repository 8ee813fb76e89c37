//! `hetscope sqtt`

use std::path::PathBuf;
use std::process::ExitCode;

use hetscope_sqtt::Options;
use hetscope_viewer::Extras;

use crate::presentation::Presentation;
use crate::{output, text, view};

/// Say at which instructions and lines an AMD GPU's waves stall, from a thread trace.
///
/// Capture one with `rocprofv3 --att -d FOLDER -- PROGRAM`. Decoding needs no GPU and no ROCm.
#[derive(clap::Args)]
pub struct Arguments {
    /// The folder with the .att streams and the code objects, or one stream in it
    #[arg(value_name = "FOLDER")]
    capture: PathBuf,

    /// Only these shader engines, such as 0,1
    #[arg(long, value_name = "NUMBERS", value_delimiter = ',')]
    engine: Vec<u32>,

    /// Only these dispatches
    #[arg(long, value_name = "NUMBERS", value_delimiter = ',')]
    dispatch: Vec<u32>,

    /// Show each wave's timeline too
    #[arg(long)]
    waves: bool,

    /// Write every instruction in the columns of rocprofv3's stats_*.csv
    #[arg(long, conflicts_with_all = ["format", "json", "waves", "view", "html"])]
    csv: bool,

    /// Show it in a browser, with the waves' timeline and the source
    #[arg(long)]
    view: bool,

    #[command(flatten)]
    viewer: view::Output,

    #[command(flatten)]
    presentation: Presentation,
}

pub fn run(arguments: Arguments) -> anyhow::Result<ExitCode> {
    let is_viewed = arguments.view || arguments.viewer.is_chosen();
    let with_waves = arguments.waves || is_viewed || arguments.presentation.is_json();
    let options = Options { engines: arguments.engine, dispatches: arguments.dispatch, with_waves };
    let report = hetscope_sqtt::decode(&arguments.capture, &options)?;
    report.warnings.iter().for_each(|warning| output::warn(warning));
    if is_viewed {
        return view::show(
            &[],
            Extras { stalls: Some(report), ..Extras::default() },
            &arguments.viewer,
        );
    }
    match arguments.csv {
        true => output::print(|out| report.write_csv(out)).map(drop)?,
        false => arguments.presentation.print(&report, text::stalls)?,
    }
    Ok(ExitCode::SUCCESS)
}
