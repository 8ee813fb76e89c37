//! Says which sensors cannot be read.

use std::path::Path;

use hetscope_power::Sensors;

/// One for each source that is forbidden or broken, or else one if nothing measures power.
pub fn warnings(sensors: &Sensors, sysfs: &Path) -> impl Iterator<Item = String> {
    let failed = sensors.sources().iter().filter_map(|source| {
        let problem = source.problem.as_ref().filter(|problem| !problem.is_absent)?;
        let remedy = problem.remedy.as_ref().map(|command| format!("; `{command}` enables it"));
        Some(format!("{}: {}{}", source.name, problem.cause, remedy.unwrap_or_default()))
    });
    let mut warnings: Vec<_> = failed.collect();
    if warnings.is_empty() && !sensors.list().iter().any(|sensor| sensor.unit == "W") {
        let sysfs = sysfs.display();
        warnings
            .push(format!("{sysfs} has no sensor of power; `hetscope doctor` lists the sources"));
    }
    warnings.into_iter()
}
