//! `hetscope power`

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::process::ExitCode;
use std::thread::sleep;
use std::time::{Duration, Instant};

use hetscope_analysis::words::amount;
use hetscope_power::Sensors;
use serde::Serialize;

use crate::presentation::Brief;
use crate::text::Column::{Name, Number};
use crate::text::{Page, Style};
use crate::{output, values};

/// Watts are a counter's growth over some time. The first are shown soon.
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const PAUSE: Duration = Duration::from_secs(1);

/// Show the machine's power, temperatures, clocks and load, each second.
///
/// JSON has one line for each reading.
#[derive(clap::Args)]
pub struct Arguments {
    /// Show one reading and end
    #[arg(long)]
    once: bool,

    #[command(flatten)]
    presentation: Brief,

    /// Read this folder in place of /sys
    #[arg(long, value_name = "DIR", default_value = "/sys", value_parser = values::folder)]
    sysfs: PathBuf,
}

#[derive(Serialize)]
struct Reading<'a> {
    /// Those that could be read.
    sensors: Vec<Row<'a>>,
    warnings: &'a [String],
}

#[derive(Serialize)]
struct Row<'a> {
    name: &'a str,
    value: f64,
    unit: &'a str,
    /// The sensor that includes this one's watts.
    within: Option<&'a str>,
}

fn table(reading: &Reading) -> String {
    let mut page = Page::new(Style::Terminal { width: output::width(io::stdout()) }, None);
    let row = |row: &Row| {
        vec![row.name.into(), amount(row.value), row.unit.into(), row.within.unwrap_or("").into()]
    };
    let columns = [Name("sensor"), Number("value"), Name("unit"), Name("within")];
    page.table(&columns, reading.sensors.iter().map(row));
    page.finish()
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let (mut sensors, mut last) = (Sensors::find(&arguments.sysfs), Instant::now());
    let warnings = Vec::from_iter(hetscope_record::sensors::warnings(&sensors, &arguments.sysfs));
    warnings.iter().for_each(|warning| output::warn(warning));
    let is_last = arguments.once || sensors.list().is_empty();
    let redraws = !is_last && io::stdout().is_terminal();
    for pause in std::iter::once(FIRST_PAUSE).chain(std::iter::repeat(PAUSE)) {
        sleep(if sensors.list().is_empty() { Duration::ZERO } else { pause });
        let before = std::mem::replace(&mut last, Instant::now());
        let (values, list) = (sensors.read(last - before), sensors.list());
        let rows = list.iter().zip(values).filter_map(|(sensor, value)| {
            let within = sensor.within.map(|whole| list[whole].name.as_str());
            Some(Row { name: &sensor.name, value: value?, unit: sensor.unit, within })
        });
        let reading = Reading { sensors: rows.collect(), warnings: &warnings };
        let text = match arguments.presentation.is_json() {
            true => serde_json::to_string(&reading)? + "\n",
            false if list.is_empty() => String::new(),
            false if redraws => {
                let warnings =
                    warnings.iter().map(|it| format!("warning: {}\n", crate::text::printable(it)));
                format!("\x1b[H\x1b[J{}{}", String::from_iter(warnings), table(&reading))
            }
            false => table(&reading) + if is_last { "" } else { "\n" },
        };
        if !output::is_read(&text)? || is_last {
            break;
        }
    }
    Ok(ExitCode::SUCCESS)
}
