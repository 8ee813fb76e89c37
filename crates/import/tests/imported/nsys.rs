//! Nsight Systems' SQLite export.

use std::fs;

use hetscope_trace::role::{Role, pack_block, transfer};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::sandbox::{Sandbox, gzip, import, survives};

/// Process 144 and its thread 145.
const TABLES: [(&str, &str); 9] = [
    (
        "StringIds (id INTEGER PRIMARY KEY, value)",
        "(1, 'cudaLaunchKernel_v7000'), (2, 'gemm(int)'), (3, 'cudaMalloc_v3020'), (4, 'solve'),
         (5, 'cudaEventQuery_v3020')",
    ),
    (
        "CUPTI_ACTIVITY_KIND_RUNTIME (start, end, globalTid, correlationId, nameId, returnValue)",
        "(20, 30, 281477392629905, 7, 1, 0), (40, 41, 281477392629905, 8, 3, 2),
         (42, 43, 281477392629905, 9, 5, 600)",
    ),
    (
        "CUPTI_ACTIVITY_KIND_KERNEL (start, end, globalPid, deviceId, streamId, correlationId,
         demangledName, gridX, gridY, gridZ, blockX, blockY, blockZ, registersPerThread,
         staticSharedMemory, dynamicSharedMemory)",
        "(35, 90, 281477392629760, 0, 7, 7, 2, 4, 1, 1, 32, 2, 1, 18, 16, 32)",
    ),
    (
        "CUPTI_ACTIVITY_KIND_MEMCPY (start, end, deviceId, streamId, correlationId, bytes, copyKind)",
        "(91, 95, 0, 7, 10, 4096, 1)",
    ),
    (
        "NVTX_EVENTS (start, end, eventType, text, textId, globalTid)",
        "(0, NULL, 59, NULL, 4, 281477392629905), (10, 33, 59, 'aten::mm, op_id = 5', NULL, 281477392629905),
         (5, NULL, 34, 'ready', NULL, 281477392629905), (1, NULL, 75, 'domain', NULL, 281477392629905)",
    ),
    ("TARGET_INFO_GPU (id, name)", "(0, 'T4'), (1, 'H100')"),
    ("TARGET_INFO_CUDA_DEVICE (gpuId, cudaId, pid)", "(1, 0, 144)"),
    ("OSRT_API (start, end)", "(1, 2), (3, 4)"),
    ("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION (start, end)", "(1, 2)"),
];

fn script(has: impl Fn(usize) -> bool) -> String {
    let table = |(head, rows): (&str, &str)| {
        format!(
            "CREATE TABLE {head}; INSERT INTO {} VALUES {rows};",
            head.split(' ').next().unwrap()
        )
    };
    (0..TABLES.len()).filter(|&at| has(at)).map(|at| table(TABLES[at])).collect()
}

fn bytes(script: &str) -> Vec<u8> {
    let sandbox = Sandbox::new();
    fs::read(sandbox.database("file", &format!("PRAGMA page_size = 512; {script}")).path("file"))
        .unwrap()
}

#[test]
fn calls_work_and_ranges_arrive_and_nothing_is_written_beside_the_file() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("a b?#%")).unwrap();
    sandbox.database("a b?#%/x", &format!("PRAGMA journal_mode = WAL; {}", script(|_| true)));
    let found = sandbox.import("a b?#%/x");
    assert_eq!(fs::read_dir(sandbox.path("a b?#%")).unwrap().count(), 1);
    assert_eq!(
        found.outline(),
        "solve 0-95/0, aten::mm 10-33/1, cudaLaunchKernel 20-30/2, gemm(int) 35-90/0, \
         cudaMalloc 40-41/1, cudaEventQuery 42-43/1, copy to device 91-95/0"
    );
    assert!(found.rows.iter().all(|row| row.pid == 144));
    assert_eq!(found.row("cudaLaunchKernel").callers, ["aten::mm (NVTX)", "solve (NVTX)"]);
    assert_eq!(found.row("gemm(int)").arguments, [7, 4, 1, 1, pack_block([32, 2, 1]), 18, 48]);
    assert_eq!(found.row(transfer::TO_DEVICE).arguments, [10, 4096]);
    assert_eq!(["cudaMalloc", "cudaEventQuery"].map(|name| found.row(name).arguments[0]), [2, 0]);
    assert_eq!(found.trace.processes[0].definitions.devices[&0].name, "H100");
    assert_eq!(found.points, ["5 ready"]);
    assert_eq!(found.warnings, "the import skipped 2 records: 2 in OSRT_API\n");
}

#[test]
fn any_table_may_be_absent() {
    for absent in 0..TABLES.len() {
        let found = import(bytes(&script(|at| at != absent)));
        assert_eq!(found.rows.iter().any(|row| row.role == Role::KERNEL), absent != 2);
    }
    assert_eq!(import(bytes(&script(|at| at == 2))).outline(), "(unnamed) 0-55/0");
}

#[test]
fn other_databases_and_endless_ones_are_refused() {
    const NUMBERS: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n";
    let sandbox = Sandbox::new();
    sandbox.database("other", "CREATE TABLE t (x)").refuses("other", "is not a trace");
    sandbox.write("packed", gzip(&bytes(&script(|_| true)))).refuses("packed", "gunzip");
    let view = format!("CREATE VIEW NVTX_EVENTS AS {NUMBERS}) SELECT i AS start FROM n;");
    sandbox.database("view", &(script(|at| at == 0) + &view)).refuses("view", "holds no calls");
}

#[test]
fn a_cut_file_gives_the_rows_before_the_cut() {
    let whole = bytes(&format!(
        "{} WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 400)
         INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL (start, end) SELECT 100 * i, 100 * i + 55 FROM n",
        script(|at| at == 0 || at == 2)
    ));
    let page = whole.len() * 3 / 4 / 512 * 512;
    for length in page + 300..page + 340 {
        let found = import(&whole[..length]);
        assert_eq!(found.warnings, "file is cut short; later events are left out\n");
        assert!((100..400).contains(&found.rows.len()));
        assert!(found.rows.iter().all(|row| row.end - row.start == 55));
    }
}

proptest! {
    #![proptest_config(crate::seeded(100))]

    #[test]
    fn damage_does_no_harm(changes in prop::collection::vec(any::<(Index, u8)>(), 1..30)) {
        survives(bytes(&script(|_| true)), &changes);
        survives(bytes(&crate::rocprof::rocpd("_a", 5)), &changes);
    }
}
