//! A trace of each released format stays readable. The files of tests/formats never change.

use hetscope_trace::Warning;
use hetscope_trace::definition::{LabelId, SeriesId};
use hetscope_trace::event::{Call, Point};
use hetscope_trace::read::{Trace, Visitor};

use crate::harness::Sandbox;

const VERSION_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/v1.trace");

#[test]
fn version_1_reports() {
    let sandbox = Sandbox::new();
    sandbox.ok("cp -r \"$SRC/../formats/v1.trace\" t");
    let report = sandbox.whole_report("t");
    assert_eq!(["exit_code", "duration_ns", "samples"].map(|f| report.number(f)), [3, 10_000, 3]);
    report.has_calls(&[("MPI_Send", 1), ("MPI_Irecv", 1), ("MPI_Test", 25), ("MPI_Wait", 1)]);
    report.has_messages(&[[0, 1, 1, 64]]);
    assert_eq!(["total_ns", "self_ns"].map(|field| report.of("MPI_Wait", field)), [300, 250]);
    assert_eq!(report.sites("MPI_Send"), [("solver.c:10".into(), 1)]);
    assert_eq!(report.unfinished(), ["pthread_mutex_lock at solver.c:50"]);
}

#[test]
fn version_1_has_its_samples_and_energy() {
    let sandbox = Sandbox::new();
    sandbox.ok("cp -r \"$SRC/../formats/v1.trace\" t");
    let folded = sandbox.ok("hetscope export t --format folded --rank 0").stdout;
    assert_eq!(folded, "solver;main;step;relax 2\nsolver;main;step;relax;[kernel] 1\n");
    let report = sandbox.whole_report("t");
    let relax = report.cpu_row("functions", "relax");
    assert!(relax["self_ns"] == 2000 && relax["total_ns"] == 3000, "{relax}");
    assert!(relax["site"] == "/src/solver.c:70" && relax["counts"]["page-faults"] == 50, "{relax}");
    assert_eq!(report.cpu_row("threads", "worker")["counts"]["page-faults"], 50);
    report.has_joules(&[("package-0", 40)]);
    let core = &report.rows("energy")[0]["parts"][0];
    assert!(core["sensor"] == "package-0 core" && core["joules"] == 25.0, "{core}");
}

#[test]
fn version_1_has_its_points() {
    struct Points(Vec<(u64, Point)>);

    impl Visitor for Points {
        fn call(&mut self, _: usize, _: &Call) {}

        fn point(&mut self, _: usize, time: u64, point: Point) {
            self.0.push((time, point));
        }

        fn damage(&mut self, warning: Warning) {
            panic!("{warning}");
        }
    }

    let (trace, mut points) = (Trace::open(VERSION_1.as_ref()).unwrap(), Points(Vec::new()));
    let process = &trace.processes[0];
    process.visit(&mut points);
    let expected = [
        (1100, Point::Counter { series: SeriesId(1), value: 12.5 }),
        (1200, Point::Frame { surface: 9 }),
        (1300, Point::Mark { label: LabelId(1) }),
    ];
    assert_eq!(points.0, expected);
    assert_eq!(process.definitions.series[&SeriesId(1)].unit, "W");
    assert_eq!(process.definitions.labels[&LabelId(1)].text, "step");
}
