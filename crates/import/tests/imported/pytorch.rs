//! What PyTorch adds: devices, sites, ranks and collectives.

use hetscope_trace::definition::TrackKind;
use hetscope_trace::role::{Role, pack_block, transfer};
use serde_json::{Value, json};

use crate::sandbox::{Imported, Sandbox, import};

/// Its keys come out sorted, so with `args` before `cat`.
fn event(category: &str, name: &str, [start, micros]: [u64; 2], args: Value) -> Value {
    let (pid, tid) = if args["stream"].is_null() { (50, 50) } else { (0, 7) };
    json!({"ph": "X", "cat": category, "name": name, "pid": pid, "tid": tid, "ts": start, "dur": micros, "args": args})
}

fn call(name: &str, start: u64, id: u64) -> Value {
    event("cuda_runtime", name, [start, 2], json!({"correlation": id}))
}

fn work(category: &str, name: &str, times: [u64; 2], id: u64) -> Value {
    let args = json!({"device": 1, "stream": 7, "correlation": id, "bytes": 64, "grid": [8, 2, 1],
        "block": [128, 1, 1], "registers per thread": 40, "shared memory": 512});
    event(category, name, times, args)
}

pub fn step() -> String {
    let range = |category, name, times| event(category, name, times, json!({}));
    let events = [
        work("kernel", "gemm", [20, 30], 1),
        work("kernel", "beside", [25, 5], 1),
        work("gpu_memcpy", "Memcpy DtoH (Device -> Pageable)", [50, 1], 2),
        work("gpu_memset", "Memset (Device)", [60, 1], 9),
        work("gpu_user_annotation", "ProfilerStep#3", [20, 40], 0),
        call("cudaGraphLaunch", 12, 1),
        call("cudaMemcpyAsync", 42, 2),
        call("cudaStreamSynchronize", 45, 3),
        call("cudaFree", 70, 4),
        range("cpu_op", "aten::addmm", [11, 8]),
        range("cpu_op", "aten::linear", [10, 10]),
        range("cpu_op", "aten::item", [40, 20]),
        range("python_function", "train.py(31): log", [38, 25]),
        range("python_function", "torch/_tensor.py(9): item", [39, 23]),
        range("user_annotation", "ProfilerStep#3", [0, 100]),
    ];
    json!({"deviceProperties": [{"id": 1, "name": "A100"}], "traceEvents": events}).to_string()
}

#[test]
fn work_is_tied_to_calls_and_calls_to_their_context() {
    let found = import(step());
    assert_eq!((found.trace.processes.len(), found.rows.len(), &*found.warnings), (1, 14, ""));
    assert_eq!(found.trace.processes[0].definitions.devices[&1].name, "A100");
    let step = "ProfilerStep (PyTorch)";
    for (name, role, arguments, callers) in [
        ("gemm", Role::KERNEL, &[1, 8, 2, 1, pack_block([128, 1, 1]), 40, 512][..], &[][..]),
        (transfer::TO_HOST, Role::TRANSFER, &[2, 64], &[]),
        (transfer::FILL, Role::TRANSFER, &[9, 64], &[]),
        ("cudaGraphLaunch", Role::LAUNCH, &[0, 1, 0], &["aten::linear (PyTorch)", step]),
        ("cudaStreamSynchronize", Role::DEVICE_WAIT, &[0], &["train.py:31", step]),
        ("cudaFree", Role::RELEASE, &[0, 0], &[step]),
    ] {
        let row = found.row(name);
        assert_eq!((row.role, &row.arguments[..]), (role, arguments), "{name}");
        assert_eq!(row.callers, callers);
    }
    let (gemm, beside) = (found.row("gemm"), found.row("beside"));
    assert_eq!([gemm.kind, beside.kind], [TrackKind::Queue { device: 1, queue: 7 }; 2]);
    assert_ne!(gemm.track, beside.track);
}

#[test]
fn an_annotation_stays_on_its_thread_though_it_begins_and_ends_inside_functions() {
    let python = |name, times| event("python_function", name, times, json!({}));
    let events = [
        python("train.py(1): main", [0, 100]),
        python("torch/p.py(1): __enter__", [10, 20]),
        event("user_annotation", "forward", [20, 50], json!({})),
        python("torch/p.py(2): __exit__", [60, 20]),
    ];
    assert_eq!(
        import(json!(events).to_string()).outline(),
        "train.py(1): main 0-100000/0, torch/p.py(1): __enter__ 10000-20000/1, \
         forward 20000-70000/1, torch/p.py(2): __exit__ 60000-70000/2"
    );
}

#[test]
fn times_since_1970_keep_their_nanoseconds() {
    let found = import(
        r#"[{"ph": "X", "cat": "kernel", "name": "a", "ts": 1695835573023613.001, "dur": 4.009},
            {"ph": "X", "cat": "kernel", "name": "b", "ts": 1695835573023620.5, "dur": 0.001}]"#,
    );
    assert_eq!(found.outline(), "a 0-4009/0, b 7499-7500/0");
    assert_eq!(found.trace.manifest.started_unix_ns, 1_695_835_573_023_613_001);
}

#[test]
fn in_a_merged_file_each_queue_goes_to_the_process_that_launched_on_it() {
    let mut events = [call("cudaLaunchKernel", 0, 1), call("cudaLaunchKernel", 500, 1)].to_vec();
    events.extend([work("kernel", "first", [9, 1], 1), work("kernel", "second", [509, 1], 1)]);
    (events[1]["pid"], events[3]["args"]["device"]) = (51.into(), 2.into());
    let found = import(json!(events).to_string());
    assert_eq!([found.row("first").pid, found.row("second").pid], [50, 51]);
}

#[test]
fn a_rank_that_is_cut_before_its_base_time_takes_that_of_the_others() {
    let whole =
        format!("{}, \"baseTimeNanoseconds\": 1711964646000000000}}", step().trim_end_matches('}'));
    let found = Sandbox::new()
        .write("job/0", &whole[..whole.len() - 30])
        .write("job/1", &whole)
        .import("job");
    found.warns("0 is cut short");
    assert_eq!(Vec::from_iter(found.trace.processes.iter().map(|it| it.end)), [100_000; 2]);
}

/// Each collective is its name, start and further arguments.
fn job(ranks: [&[(&str, u64, Value)]; 2]) -> Imported {
    let sandbox = Sandbox::new();
    for (collectives, rank) in ranks.into_iter().zip(0_u64..) {
        let kernel = |(name, start, more): &(&str, u64, Value)| {
            let mut kernel = work("kernel", "ncclDevKernel_Generic(int)", [start - rank, 10], 1);
            let args = kernel["args"].as_object_mut().unwrap();
            args.extend([
                ("Collective name".into(), json!(name)),
                ("Process Group Name".into(), json!("0")),
            ]);
            args.extend(more.as_object().cloned().unwrap_or_default());
            kernel
        };
        let group = json!({"pg_name": "0", "pg_size": 2, "ranks": [0, 1]});
        let file = json!({
            "distributedInfo": {"rank": rank, "world_size": 2, "pg_config": [group]},
            "traceEvents": Vec::from_iter(collectives.iter().map(kernel)),
            "baseTimeNanoseconds": 1000 * rank,
        });
        sandbox.write(&format!("job/{}", ["trace.json", "other"][rank as usize]), file.to_string());
    }
    sandbox.write("job/notes.txt", "a good run").import("job")
}

/// The starts of the kernels that have a communicator, in microseconds.
fn matched(found: &Imported) -> Vec<u64> {
    assert!(found.rows.iter().all(|row| row.role == Role::DEVICE_COMMUNICATION));
    found.rows.iter().filter(|row| row.arguments[7] != 0).map(|row| row.start / 1000).collect()
}

#[test]
fn collectives_are_matched_only_where_that_is_sure() {
    let plain = |name, start| (name, start, Value::Null);
    let all = [plain("allreduce", 100), plain("broadcast", 200), plain("_allgather_base", 300)];
    let found = job([&all, &all]);
    assert_eq!((matched(&found), &*found.warnings), (vec![0, 0, 200, 200], ""));
    let about = found.trace.processes.iter().map(|process| {
        let (rank, comms) = (process.definitions.rank.unwrap(), &process.definitions.communicators);
        (rank.size, rank.job, comms.values().next().unwrap().clone())
    });
    let about: Vec<_> = about.collect();
    assert_eq!((&about[0], about[0].2.1[0].size()), (&about[1], 2));

    assert_eq!(matched(&job([&all, &all[..1]])), [0, 0]);
    let unknown = [("allreduce", 100, json!({"Process Group Name": "7"}))];
    assert!(matched(&job([&unknown, &unknown])).is_empty());
    let twice = [plain("allreduce", 100), plain("allreduce", 200)];
    for found in [job([&twice, &twice[1..]]), job([&twice, &all])] {
        assert!(matched(&found).is_empty());
        found.warns("differ in the collectives of process group `0`");
    }
    let numbered = [1, 2].map(|serial| ("allreduce", 100 * serial, json!({"Seq": serial})));
    assert_eq!(matched(&job([&numbered, &numbered[1..]])), [100, 100]);
}
