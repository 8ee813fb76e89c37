//! rocprofv3's tables and databases.

use hetscope_trace::definition::TrackKind;
use hetscope_trace::role::{Role, pack_block, transfer};
use proptest::prelude::*;
use proptest::sample::Index;

use crate::sandbox::{Sandbox, gzip, import, survives};

const KERNELS: &str = r#""Kind","Agent_Id","Queue_Id","Kernel_Name","Correlation_Id","Start_Timestamp","End_Timestamp","VGPR_Count","Workgroup_Size_X","Workgroup_Size_Y","Workgroup_Size_Z","Grid_Size_X","Grid_Size_Y","Grid_Size_Z"
"KERNEL_DISPATCH","Agent 2",3,"add(float*, int)",2,9007199254741013,9007199254741050,8,64,1,1,1024,4,1
"KERNEL_DISPATCH","Agent 2",3,"scale.kd",4,9007199254741061,9007199254741070,8,64,1,1,100,1,1
"#;
const CALLS: &str =
    "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp
MARKER_CORE_API,solve,PID,PID,1,9007199254741000,9007199254741100
HIP_RUNTIME_API,hipLaunchKernel,PID,PID,2,9007199254741001,9007199254741010
";
const COPIES: &str = "Kind,Direction,Source_Agent_Id,Destination_Agent_Id,Correlation_Id,Start_Timestamp,End_Timestamp
MEMORY_COPY,MEMORY_COPY_HOST_TO_DEVICE,0,2,5,9007199254741080,9007199254741090
MEMORY_COPY,MEMORY_COPY_DEVICE_TO_DEVICE,2,3,6,9007199254741091,9007199254741095
";
const OUTLINE: &str = "add(float*, int) 0-37/0, scale 48-57/0";

#[test]
fn a_runs_folder_ties_each_processs_files_together() {
    let sandbox = Sandbox::new();
    for pid in ["11", "12"] {
        for (name, text) in [
            ("kernel_trace", KERNELS),
            ("hip_api_trace", &CALLS.replace("PID", pid)),
            ("memory_copy_trace", COPIES),
            ("agent_info", "Node_Id,Logical_Node_Id,Agent_Type,Product_Name\n2,2,GPU,MI300X\n"),
            ("kernel_stats", "Name,Calls,TotalDurationNs\nadd,1,37\n"),
        ] {
            sandbox.write(&format!("out/node/{pid}_{name}.csv"), text);
        }
    }
    let found = sandbox.import("out");
    assert_eq!((found.trace.processes.len(), &*found.warnings), (2, ""));
    assert_eq!([11, 12].map(|pid| found.rows.iter().filter(|row| row.pid == pid).count()), [6, 6]);
    assert_eq!(found.row("hipLaunchKernel").callers, ["solve (ROCTx)"]);
    assert_eq!(
        found.row("add(float*, int)").arguments,
        [2, 16, 4, 1, pack_block([64, 1, 1]), 8, 0]
    );
    assert_eq!(found.row("scale").kind, TrackKind::Queue { device: 2, queue: 3 });
    for name in [transfer::TO_DEVICE, transfer::TO_PEER] {
        assert_eq!(found.row(name).kind, TrackKind::Queue { device: 2, queue: 0 });
    }
    assert_eq!(found.trace.processes[1].definitions.devices[&2].name, "MI300X");
}

#[test]
fn a_table_that_was_saved_again_reads_the_same() {
    let separated =
        |separator| KERNELS.replace(',', separator).replace(&format!("{separator} "), ", ");
    let (header, rows) = KERNELS.split_once('\n').unwrap();
    for text in [
        separated(";"),
        separated("\t").replace('"', ""),
        KERNELS.replace('\n', "\r\n"),
        KERNELS.replace('\n', "\r"),
        KERNELS.replace('\n', ",\n\n,,,\n"),
        KERNELS.trim_end().into(),
        KERNELS.replace("9007199254741013", "\"9,007,199,254,741,013\""),
        format!("\u{feff}Run of \"Monday\",,\n\n{KERNELS}"),
        format!("{}\n{rows}", header.to_uppercase().replace('_', " ")),
    ] {
        let found = import(&text);
        assert_eq!((&*found.outline(), &*found.warnings), (OUTLINE, ""), "{text}");
    }
    assert_eq!(import(gzip(KERNELS.as_bytes())).outline(), OUTLINE);
}

#[test]
fn rounded_times_are_refused_and_bad_rows_counted() {
    let rounded = KERNELS.replace("9007199254741061", "9.0072E+15");
    Sandbox::new()
        .write("k", rounded)
        .refuses("k", "line 3: the time 9.0072E+15 may have lost digits");
    let found = import(KERNELS.replacen('\n', "\na,b\n", 1).replace("9007199254741061", "soon"));
    found.warns("2 records: 1 with too few or too many fields, 1 without a valid time");
    import(format!("{KERNELS}Total,,6,,6,9007199254741013,9007199254741099,,,,,,,\n"))
        .warns("1 without a name");
    let found = import(format!("{KERNELS}\"{}", "x\n".repeat(1 << 20)));
    found.warns("has a row of over 1 MiB at line 4");
    assert_eq!(found.outline(), OUTLINE);
}

#[test]
fn a_kernel_with_several_counters_ran_once() {
    let found = import(
        "Dispatch_Id,Kernel_Name,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp
         1,add,SQ_WAVES,1.5,10,20\n1,add,GRBM_COUNT,2.5,10,20\n2,add,SQ_WAVES,1.5,30,45\n",
    );
    assert_eq!(found.outline(), "add 0-10/0, add 20-35/0");
    found.warns("3 of hardware counters");
}

pub fn rocpd(suffix: &str, pid: u32) -> String {
    let process = format!("(1, {pid}, './app -n 3')");
    let tables = [
        ("info_process", "id, pid, command", &*process),
        ("info_thread", "id, pid, tid", "(1, 1, 77)"),
        (
            "info_agent",
            "id, type, type_index, product_name",
            "(1, 'CPU', 0, 'EPYC'), (2, 'GPU', 1, 'MI300X')",
        ),
        ("info_kernel_symbol", "id, display_name", "(1, 'add(int) [clone .kd]')"),
        (
            "string",
            "id, string",
            "(1, 'HIP_RUNTIME_API_EXT'), (2, 'hipLaunchKernel'), (3, 'MARKER_CORE_RANGE_API'), (4, 'roctxThreadRangeA'), (5, 'MEMORY_COPY_DEVICE_TO_HOST')",
        ),
        (
            "event",
            "id, category_id, stack_id, extdata",
            r#"(1, 1, 8, '{}'), (2, 3, 7, '{"message": "solve"}'), (3, 0, 8, '{}')"#,
        ),
        (
            "region",
            "pid, tid, start, end, name_id, event_id",
            "(1, 1, 110, 120, 2, 1), (1, 1, 100, 200, 4, 2)",
        ),
        (
            "kernel_dispatch",
            "pid, agent_id, kernel_id, stream_id, start, end, event_id, grid_size_x, workgroup_size_x",
            "(1, 2, 1, 4, 130, 150, 3, 512, 256)",
        ),
        (
            "memory_copy",
            "pid, start, end, name_id, src_agent_id, dst_agent_id, size, stream_id",
            "(1, 160, 170, 5, 2, 1, 99, 4)",
        ),
        ("sample", "timestamp", "(1)"),
    ];
    let table = |(name, columns, rows)| {
        format!(
            "CREATE TABLE rocpd_{name}{suffix} ({columns}); INSERT INTO rocpd_{name}{suffix} VALUES {rows};"
        )
    };
    tables.into_iter().map(table).collect()
}

#[test]
fn a_database_may_hold_several_runs_and_stands_for_the_tables_beside_it() {
    let sandbox = Sandbox::new();
    sandbox
        .write("out/kernel_trace.csv", KERNELS)
        .database("out/x.db", &(rocpd("_a", 5) + &rocpd("_b", 6)));
    let found = sandbox.import("out");
    let each = "solve 0-100/0, hipLaunchKernel 10-20/1, add(int) 30-50/0, copy to host 60-70/0";
    assert_eq!(found.outline(), [each; 2].join(", "));
    let (launch, kernel) = (found.row("hipLaunchKernel"), found.row("add(int)"));
    assert_eq!(
        (launch.role, launch.arguments[1], &kernel.arguments[..2]),
        (Role::LAUNCH, 8, &[8, 2][..])
    );
    assert_eq!(
        [kernel.kind, found.row(transfer::TO_HOST).kind],
        [TrackKind::Queue { device: 1, queue: 4 }; 2]
    );
    assert_eq!(found.trace.manifest.command, ["./app", "-n", "3"]);
    found.warns("2 in rocpd_sample");
    found.warns("left out 1 file of another kind, or that cannot be read: kernel_trace.csv");
}

proptest! {
    #![proptest_config(crate::seeded(100))]

    #[test]
    fn a_cut_row_is_left_out(cut: Index) {
        let last = COPIES.trim_end().rfind('\n').unwrap() + 2;
        let found = import(&COPIES[..last + cut.index(COPIES.len() - 1 - last)]);
        found.warns("is cut short");
        prop_assert_eq!(found.outline(), "copy to device 0-10/0");
    }

    #[test]
    fn damage_does_no_harm(changes in prop::collection::vec((any::<Index>(), prop::sample::select(b",;\"\n09.e\xff".to_vec())), 1..6)) {
        for table in [KERNELS, CALLS, COPIES] {
            survives(table.into(), &changes);
        }
    }
}
