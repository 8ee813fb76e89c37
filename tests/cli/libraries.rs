//! The modules for Python, BLAS, NetCDF and StarPU, each on the real thing.

use crate::harness::{Mpi, Sandbox};

#[test]
fn a_script_has_its_own_functions_on_every_thread() {
    let (ran, report) = Sandbox::new().record("python", "/usr/bin/python3 $SRC/script.py");
    assert_eq!(ran.stdout, "610 9\n");
    report.has_calls(&[("fib", 1973 + 3 * 177), ("refuse", 25), ("last_digit", 60)]);
    report.has_calls(&[("in_thread", 3), ("Thread.start", 0)]);
}

#[test]
fn a_suspended_generator_takes_no_time() {
    let sandbox = Sandbox::new();
    let script = "import time\ndef count():\n yield 1\n yield 2\nfor _ in count(): time.sleep(0.2)";
    std::fs::write(sandbox.path("count.py"), script).unwrap();
    let (_, report) = sandbox.record("python", "/usr/bin/python3 count.py");
    report.has_calls(&[("count", 3)]);
    assert!(report.of("count", "total_ns") < report.of("<module>", "total_ns") / 2);
}

#[test]
fn blas_keeps_its_arguments_and_results() {
    let sandbox = Sandbox::new();
    sandbox.build("blas.f90", "-lblas");
    let (ran, report) = sandbox.record("blas", "./blas");
    assert_eq!(ran.number("total"), 163_840);
    report.has_calls(&[("dgemm_", 40), ("ddot_", 16)]);
    assert_eq!(report.sites("dgemm_"), [("blas.f90:15".into(), 40)]);
}

#[test]
fn netcdf_has_the_calls_of_the_program_alone() {
    let sandbox = Sandbox::new();
    sandbox.build("netcdf.c", "-lnetcdf");
    let (ran, report) = sandbox.record("netcdf", "./netcdf");
    assert_eq!(ran.number("sum"), 10);
    report.has_calls(&[("nc_create", 1), ("nc_put_vara_double", 12), ("nc_get_vara_double", 5)]);
    assert_eq!(report.number("calls"), 23);
}

#[test]
fn parallel_netcdf_holds_its_mpi_calls() {
    let sandbox = Sandbox::new();
    sandbox.build_mpi(Mpi::OpenMpi, "pnetcdf.c", "-lpnetcdf");
    let (_, report) = sandbox.record("mpi,pnetcdf", &format!("{} ./pnetcdf", Mpi::OpenMpi.run(2)));
    let put = "ncmpi_put_vara_double_all";
    report.has_calls(&[("ncmpi_create", 2), (put, 6), ("MPI_File_open", 2)]);
    assert!(report.of(put, "self_ns") < report.of(put, "total_ns"));
}

#[test]
fn starpu_tasks_have_their_names() {
    let sandbox = Sandbox::new();
    sandbox.build("starpu.c", "$(pkg-config --cflags --libs starpu-1.3)");
    let command = "env STARPU_SILENT=1 STARPU_NCPU=2 STARPU_NOPENCL=0 ./starpu";
    let (_, report) = sandbox.record("starpu", command);
    report.has_calls(&[("starpu_task_insert", 12), ("add one", 12), ("starpu_shutdown", 1)]);
    assert!(report.of("add one", "total_ns") >= 60_000_000);
}
