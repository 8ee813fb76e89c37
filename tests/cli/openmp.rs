//! OpenMP under GCC's runtime and LLVM's.

use crate::harness::{Mpi, Report, Sandbox, is_near, marked};

/// Runs the check on the recording of a program from each compiler.
fn on_each_runtime(source: &str, case: &str, check: impl Fn(&Report)) {
    for compiler in ["gcc", "clang-14"] {
        println!("{compiler}");
        let sandbox = Sandbox::new();
        sandbox.compile(compiler, source, "-fopenmp -o program");
        let command = format!("env OMP_WAIT_POLICY=passive ./program {case}");
        check(&sandbox.record("openmp,pthread", &command).1);
    }
}

#[test]
fn regions_barriers_and_critical_sections() {
    on_each_runtime("openmp.c", "", |report| {
        report.has_calls(&[("omp fork", 5), ("omp parallel", 15), ("omp barrier", 30)]);
        report.has_calls(&[("omp critical", 75), ("omp task", 35)]);
        for name in ["omp fork", "omp parallel", "omp barrier", "omp critical", "omp task"] {
            let sites = report.sites(name);
            assert!(
                sites.iter().all(|(site, _)| site.starts_with("openmp.c:")),
                "{name} {sites:?}"
            );
        }
    });
}

#[test]
fn loops_sections_and_locks() {
    on_each_runtime("teams.c", "constructs", |report| {
        report.has_calls(&[("omp loop", 4), ("omp sections", 2), ("omp ordered", 6)]);
        report.has_calls(&[("omp_set_lock", 2), ("omp_unset_lock", 2)]);
    });
}

#[test]
fn tasks_within_tasks_and_task_loops() {
    on_each_runtime("teams.c", "tasks", |report| {
        report.has_calls(&[("omp task", 180), ("omp taskwait", 88)]);
    });
}

#[test]
fn nested_regions() {
    on_each_runtime("teams.c", "nested", |report| {
        report.has_calls(&[("omp fork", 3), ("omp parallel", 6)]);
    });
}

#[test]
fn imbalance_is_found_with_its_saving() {
    on_each_runtime("teams.c", "uneven", |report| {
        let (kind, saving) = report.finding();
        assert!(kind == "barrier" && is_near(saving, 400), "{}", report.0["findings"]);
        assert!(
            report.0["findings"][0]["site"]
                .as_str()
                .unwrap()
                .ends_with(&marked("teams.c", "uneven"))
        );
    });
}

#[test]
fn an_even_team_has_nothing_to_save() {
    on_each_runtime("teams.c", "even", |report| {
        // A busy machine wakes some threads late.
        let is_slight = |it: &serde_json::Value| it["saving_ns"].as_u64().unwrap() < 150_000_000;
        assert!(report.rows("findings").iter().all(is_slight), "{}", report.0["findings"]);
    });
}

#[test]
fn a_contended_critical_section_is_found() {
    on_each_runtime("teams.c", "contended", |report| {
        let (kind, saving) = report.finding();
        assert!(kind == "lock" && is_near(saving, 400), "{}", report.0["findings"]);
    });
}

#[test]
fn imbalance_within_ranks_is_found() {
    let sandbox = Sandbox::new();
    sandbox.build_mpi(Mpi::Mpich, "teams.c", "-fopenmp -DHYBRID");
    let command = format!("env OMP_WAIT_POLICY=passive {} ./teams uneven", Mpi::Mpich.run(2));
    let (_, report) = sandbox.record("default", &command);
    let (kind, saving) = report.finding();
    assert!(kind == "barrier" && is_near(saving, 400), "{}", report.0["findings"]);
}
