//! NVIDIA's GPUs, through the library that comes with their driver.

mod api;

use std::path::Path;

use api::{Clock, Error, Gpu, Nvml, Status};

use crate::counter::Counter;
use crate::nesting::Domain;
use crate::source::{Channel, Source, Unit};
use crate::{Problem, sysfs};

const LIBRARY: &str = "libnvidia-ml.so.1";
const MILLI: f64 = 1e-3;

type Level = fn(&Gpu) -> Result<u32, Error>;

const LEVELS: [(&str, Unit, Level); 5] = [
    ("temp", Unit::Celsius, Gpu::temperature),
    ("sm clock", Unit::Megahertz, |gpu| gpu.clock(Clock::Sm)),
    ("mem clock", Unit::Megahertz, |gpu| gpu.clock(Clock::Memory)),
    ("load", Unit::Percent, |gpu| Ok(gpu.load()?.gpu)),
    ("mem load", Unit::Percent, |gpu| Ok(gpu.load()?.memory)),
];

pub fn find(root: &Path) -> Source {
    let mut source = Source::default();
    if root != Path::new("/sys") {
        return source.or_else(|| Problem::absent("not asked, as a copy of /sys is being read"));
    }
    match Nvml::start().and_then(|nvml| nvml.gpus()) {
        Ok(gpus) if gpus.is_empty() => source.report(Problem::absent("no NVIDIA GPU")),
        Ok(gpus) => add_gpus(&mut source, gpus),
        Err(error) => source.report(explain(&error, has_gpu(root))),
    }
    source.or_else(|| Problem::broken("the GPUs support none of the readings"))
}

fn add_gpus(source: &mut Source, gpus: Vec<Result<Gpu, Error>>) {
    let mut refusal = None;
    for (index, gpu) in gpus.into_iter().enumerate() {
        let name = format!("nvidia{index}");
        match gpu {
            Ok(gpu) => add_gpu(source, &name, &gpu),
            // Batch systems keep a job from the GPUs of other jobs.
            Err(error @ Error::Call(_, Status::NO_PERMISSION)) => refusal = Some(error),
            Err(error) => source.report(Problem::broken(format!("{name}: {error}"))),
        }
    }
    if let Some(error) = refusal.filter(|_| source.channels.is_empty()) {
        source.report(explain(&error, true));
    }
}

fn add_gpu(source: &mut Source, name: &str, gpu: &Gpu) {
    let power = Channel::power(format!("{name} power"), Domain::Device(name.to_owned()));
    let power = Channel { address: gpu.address().ok(), ..power };
    let own = gpu.clone();
    if let Ok(first) = gpu.millijoules() {
        let mut counter = Counter::new(MILLI, Some(first)).lagging();
        source.add(power, move |interval| counter.watts(own.millijoules().ok(), interval));
    } else if let Err(error) = gpu.milliwatts() {
        source.report(Problem::broken(format!("{name} gives no power reading: {error}")));
    } else {
        source.add(power, move |_| Some(f64::from(own.milliwatts().ok()?) * MILLI));
    }
    for (label, unit, read) in LEVELS {
        if read(gpu).is_ok() {
            let (channel, gpu) = (Channel::level(format!("{name} {label}"), unit), gpu.clone());
            source.add(channel, move |_| read(&gpu).ok().map(f64::from));
        }
    }
}

/// A cluster's nodes often share one image, so the library alone is no sign of a GPU.
fn explain(error: &Error, has_gpu: bool) -> Problem {
    let problem = Problem::broken(error.to_string());
    match error {
        Error::Load(_) | Error::Call(_, Status::NO_DRIVER | Status::NO_LIBRARY) if !has_gpu => {
            Problem::absent("no NVIDIA GPU")
        }
        Error::Call(_, Status::NO_DRIVER) => problem.with_remedy("sudo modprobe nvidia"),
        Error::Call(_, Status::NO_PERMISSION) => {
            problem.with_remedy("sudo chmod a+rw /dev/nvidiactl /dev/nvidia[0-9]*")
        }
        _ => problem,
    }
}

/// Whether the PCI bus has an NVIDIA GPU that no other driver has taken.
fn has_gpu(root: &Path) -> bool {
    let bus = root.join("bus/pci/devices");
    sysfs::names(&bus).unwrap_or_default().iter().map(|name| bus.join(name)).any(|device| {
        sysfs::says(&device.join("vendor"), "0x10de")
            && sysfs::label(&device.join("class")).is_some_and(|class| class.starts_with("0x03"))
            && device.join("driver").read_link().ok().is_none_or(|link| link.ends_with("nvidia"))
    })
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use super::*;

    #[test]
    fn a_missing_driver_matters_only_with_a_gpu() {
        let error = Error::Call("nvmlInit_v2", Status::NO_DRIVER);
        assert!(explain(&error, false).is_absent);
        assert_eq!(explain(&error, true).remedy.unwrap(), "sudo modprobe nvidia");
        assert!(explain(&Error::Load("no such file".into()), false).is_absent);
        assert!(!explain(&Error::Load("no such file".into()), true).is_absent);
    }

    #[test]
    fn only_a_gpu_that_nvml_could_drive_counts() {
        let root = tempfile::tempdir().unwrap();
        let device = root.path().join("bus/pci/devices/0000:01:00.0");
        fs::create_dir_all(&device).unwrap();
        fs::write(device.join("vendor"), "0x10de\n").unwrap();
        fs::write(device.join("class"), "0x040300\n").unwrap();
        assert!(!has_gpu(root.path()));
        fs::write(device.join("class"), "0x030200\n").unwrap();
        assert!(has_gpu(root.path()));
        symlink("../../drivers/nouveau", device.join("driver")).unwrap();
        assert!(!has_gpu(root.path()));
    }
}
