//! A trace that fills most tables, and SQL on it.

use serde_json::Value;

use super::{Mpi, Sandbox};

/// `cargo xtask test` installs other projects' readers there.
pub const READERS: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/readers");

impl Sandbox {
    /// With its trace `t`.
    pub fn with_mixed() -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.ok("hetscope headers include");
        sandbox.build_mpi(Mpi::OpenMpi, "mixed.c", "-Iinclude -O1 -fno-optimize-sibling-calls");
        sandbox.ok(&format!(
            "hetscope record -o t -t mpi --function descend --sample 1000 -- {} ./mixed",
            Mpi::OpenMpi.run(2)
        ));
        sandbox
    }

    /// With the trace `t` of an OpenCL program.
    pub fn with_device_work() -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.build("opencl.c", "-lOpenCL");
        sandbox.ok(concat!(
            "POCL_CACHE_DIR='",
            env!("CARGO_TARGET_TMPDIR"),
            "/pocl' hetscope record -o t -t opencl -- sh -c './opencl kernels; ./opencl transfers'"
        ));
        sandbox
    }

    fn query(&self, sql: &str, flags: &str) -> String {
        std::fs::write(self.path("query.sql"), sql).unwrap();
        self.ok(&format!("hetscope query t {flags} < query.sql")).stdout
    }

    /// The rows, as CSV.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> Vec<String> {
        self.query(sql, "--csv").lines().skip(1).map(Into::into).collect()
    }

    #[track_caller]
    pub fn sql_json(&self, sql: &str) -> Vec<Value> {
        serde_json::from_str(&self.query(sql, "--json")).unwrap()
    }
}

/// Those fields of each row, sorted.
pub fn picked(rows: &[Value], fields: &str) -> Vec<String> {
    let mut all = Vec::from_iter(
        rows.iter()
            .map(|row| Vec::from_iter(fields.split(' ').map(|it| row[it].to_string())).join(" ")),
    );
    all.sort();
    all
}
