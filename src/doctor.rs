//! `hetscope doctor`

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use hetscope_power::Sensors;
use hetscope_record::devices;
use hetscope_sampler::Abilities;
use hetscope_trace::layout::Api;
use serde::Serialize;

use crate::presentation::Brief;
use crate::text::{self, Page, Style};
use crate::{output, record, values};

/// List what can be recorded on this machine, and how to enable the rest.
#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    presentation: Brief,

    /// Look for sensors in this folder in place of /sys
    #[arg(long, value_name = "DIR", default_value = "/sys", value_parser = values::folder)]
    sysfs: PathBuf,
}

#[derive(Serialize)]
struct Diagnosis {
    sources: Vec<Source>,
}

#[derive(Serialize)]
struct Source {
    name: String,
    available: bool,
    detail: String,
    /// A command that enables it, or the rest of it.
    remedy: Option<String>,
}

fn source(name: &str, state: Result<String, String>, remedy: Option<&str>) -> Source {
    let (available, Ok(detail) | Err(detail)) = (state.is_ok(), state);
    Source { name: name.into(), available, detail, remedy: remedy.map(Into::into) }
}

fn calls() -> Source {
    let state = hetscope_record::install("libhetscope-agent", record::AGENT)
        .map_err(|error| error.to_string());
    source(
        "traced calls",
        state.map(|_| Vec::from_iter(Api::modules().map(Api::name)).join(", ")),
        None,
    )
}

fn devices() -> [Source; 3] {
    let opencl = match devices::opencl_drivers().join(", ") {
        none if none.is_empty() => {
            let cause = "no driver is registered; PoCL is one for CPUs".into();
            source("OpenCL", Err(cause), Some("sudo apt install pocl-opencl-icd"))
        }
        drivers => source("OpenCL", Ok(format!("on by default, with {drivers}")), None),
    };
    let cuda = match (devices::has_cuda_driver(), devices::cupti()) {
        (false, _) => source("CUDA", Err("NVIDIA's driver is not installed".into()), None),
        (true, Some(path)) => {
            source("CUDA", Ok(format!("on by default, with {}", path.display())), None)
        }
        (true, None) => source(
            "CUDA",
            Err("only for programs that bring CUPTI along, as PyTorch does".into()),
            Some("export CUDA_HOME=/path/to/the/toolkit"),
        ),
    };
    let hip = match std::fs::File::options().read(true).write(true).open("/dev/kfd") {
        Ok(_) => source("HIP", Ok("on by default".into()), None),
        Err(cause) if cause.kind() == std::io::ErrorKind::PermissionDenied => source(
            "HIP",
            Err("you may not open /dev/kfd".into()),
            Some("sudo usermod -aG render $USER"),
        ),
        Err(_) => source(
            "HIP",
            Err("AMD's driver is not loaded; `hetscope sim` can stand in for it".into()),
            None,
        ),
    };
    [opencl, cuda, hip]
}

fn graphics() -> Source {
    let all = [
        ("Vulkan", "libvulkan.so.1"),
        ("OpenGL", "libGL.so.1"),
        ("EGL", "libEGL.so.1"),
        ("Direct3D 12", "libvkd3d.so.1"),
    ];
    let found =
        Vec::from_iter(all.into_iter().filter(|it| devices::has_library(it.1)).map(|it| it.0));
    let state = if found.is_empty() {
        Err("no graphics library is installed".into())
    } else {
        Ok(format!("on by default, with {}", found.join(", ")))
    };
    source("frames", state, None)
}

fn samples() -> Vec<Source> {
    const TO_SEE_KERNEL: &str = "sudo sysctl kernel.perf_event_paranoid=1";
    let abilities = match Abilities::probe() {
        Ok(abilities) => abilities,
        Err(error) => {
            let timer = match hetscope_sampler::can_use_timer() {
                true => {
                    source("CPU samples by a timer", Ok("with `record --sample 99`".into()), None)
                }
                false => source(
                    "CPU samples by a timer",
                    Err("no process may stop another".into()),
                    Some("sudo sysctl kernel.yama.ptrace_scope=1"),
                ),
            };
            return vec![
                source("CPU samples and events", Err(error.cause()), error.remedy()),
                timer,
            ];
        }
    };
    let kernel = match abilities.has_kernel {
        true => source("time in the kernel", Ok("shown as [kernel]".into()), None),
        false => source(
            "time in the kernel",
            Err("only user code is sampled".into()),
            Some(TO_SEE_KERNEL),
        ),
    };
    let hardware = match abilities.has_hardware_events {
        true => Ok("`record --events cycles,instructions,cache-misses`".into()),
        false => Err("this machine shows no counters, as is usual for a virtual one".into()),
    };
    vec![
        source("CPU samples", Ok("by perf events, on by default".into()), None),
        kernel,
        source(
            "software events",
            Ok("`record --events page-faults,context-switches`".into()),
            None,
        ),
        source("hardware events", hardware, None),
    ]
}

fn sensors(sysfs: &Path) -> Vec<Source> {
    let found = Sensors::find(sysfs);
    let row = |state: &hetscope_power::SourceState| {
        let (problem, count) =
            (state.problem.as_ref(), text::counted(state.sensors, "sensor", "sensors"));
        let detail = match (state.sensors, problem) {
            (0, _) => Err(problem.map_or(count, |problem| problem.cause.clone())),
            (_, Some(problem)) => Ok(format!("{count}, but {}", problem.cause)),
            (_, None) => Ok(format!("{count}, with `record --power`")),
        };
        source(state.name, detail, problem.and_then(|problem| problem.remedy.as_deref()))
    };
    found.sources().iter().map(row).collect()
}

pub fn run(arguments: &Arguments) -> anyhow::Result<ExitCode> {
    let sources = [calls()]
        .into_iter()
        .chain(devices())
        .chain([graphics()])
        .chain(samples())
        .chain(sensors(&arguments.sysfs));
    let diagnosis = Diagnosis { sources: sources.collect() };
    if arguments.presentation.is_json() {
        return output::print_json(&diagnosis).map(|()| ExitCode::SUCCESS);
    }
    let mut page = Page::new(Style::Terminal { width: output::width(std::io::stdout()) }, None);
    for Source { name, available, detail, remedy } in &diagnosis.sources {
        page.marked(if *available { "yes  " } else { "no   " }, &format!("{name}: {detail}"));
        remedy.iter().for_each(|command| page.command("     to enable it: ", command));
    }
    output::print_text(&page.finish()).map(|()| ExitCode::SUCCESS)
}
