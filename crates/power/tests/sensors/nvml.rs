use std::env;
use std::fs;
use std::path::Path;
use std::process::Command;

use hetscope_power::Sensors;

use crate::tree::{Tree, problem, read};

/// The loader reads its path at start, so a test runs again in a child that has the double there.
/// Returns what the child printed, or `None` in the child.
fn with_double(options: &[&str], test: impl FnOnce()) -> Option<String> {
    if env::var_os("NVML_DOUBLE").is_some() {
        test();
        return None;
    }
    // Not in a `Tree`, whose file system may forbid running code.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("a temporary folder");
    fs::write(folder.path().join("double.c"), include_str!("nvml_double.c")).expect("a file");
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "double.c", "-o", "libnvidia-ml.so.1"]).args(options);
    assert!(cc.current_dir(folder.path()).status().expect("cc").success());

    let child = Command::new(env::current_exe().expect("the test program"))
        .args(["--exact", std::thread::current().name().expect("the test's name")])
        .env("NVML_DOUBLE", "1")
        .env("LD_LIBRARY_PATH", folder.path())
        .output()
        .expect("a child");
    let printed = String::from_utf8_lossy(&child.stdout).into_owned();
    assert!(child.status.success() && printed.contains("1 passed"), "{printed}");
    Some(printed)
}

fn live() -> Sensors {
    Sensors::find(Path::new("/sys"))
}

/// Leaves out whatever else this machine has.
fn read_gpus(sensors: &mut Sensors) -> Vec<String> {
    let lines = read(sensors).into_iter().filter(|line| line.starts_with("nvidia"));
    lines.filter_map(|line| line.split(" in ").next().map(String::from)).collect()
}

#[test]
fn gpus_give_what_they_support() {
    let printed = with_double(&[], || {
        let mut sensors = live();
        assert_eq!(problem(&sensors, "NVML"), None);
        let places = crate::places::of(&sensors);
        let own: Vec<_> = places.iter().filter(|line| line.starts_with("nvidia")).collect();
        assert_eq!(own, ["nvidia0 power: 0000:65:00.0", "nvidia1 power: 0000:ca:00.0"]);
        assert_eq!(
            read_gpus(&mut sensors),
            [
                "nvidia0 power: 300 W",
                "nvidia0 temp: 60 °C",
                "nvidia0 sm clock: 1980 MHz",
                "nvidia0 mem clock: 2619 MHz",
                "nvidia0 load: 97 %",
                "nvidia0 mem load: 31 %",
                "nvidia1 power: 75.5 W",
                "nvidia1 temp: 40 °C",
            ]
        );
        for watts in ["?", "?", "900"] {
            assert_eq!(read_gpus(&mut sensors)[0], format!("nvidia0 power: {watts} W"));
        }
    });
    assert!(printed.is_none_or(|printed| printed.matches("shut down").count() == 1));
}

#[test]
fn an_old_library_gives_watts() {
    with_double(&["-DOLD_LIBRARY"], || {
        assert_eq!(read_gpus(&mut live())[0], "nvidia0 power: 250 W");
    });
}

#[test]
fn a_snapshot_is_read_alone() {
    with_double(&[], || assert!(Tree::new().find().list().is_empty()));
}

#[test]
fn a_failed_start_is_a_problem() {
    let printed = with_double(&["-DINIT_STATUS=18"], || {
        let problem = problem(&live(), "NVML").unwrap();
        assert!(!problem.is_absent && problem.cause.contains("differ in version"), "{problem:?}");
    });
    assert!(printed.is_none_or(|printed| !printed.contains("shut down")));
}

#[test]
fn being_kept_from_every_gpu_is_a_problem() {
    with_double(&["-DALLOWED=0"], || {
        let problem = problem(&live(), "NVML").unwrap();
        assert!(!problem.is_absent && problem.cause.contains("permission denied"), "{problem:?}");
    });
}
