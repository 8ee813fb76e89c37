//! Hardware counters: the catalogue, passes, and tables as profilers and spreadsheets write them.

use std::fs;

use serde_json::{Value, json};

use crate::harness::Sandbox;
use crate::kernels::list;

const AGENTS: &str =
    "Node_Id,Logical_Node_Id,Agent_Type,Cu_Count,Max_Engine_Clk_Fcompute,Name,Product_Name
0,0,CPU,64,0,AMD EPYC,AMD EPYC
1,1,GPU,104,1700,gfx90a,AMD Instinct MI210
";

/// 1.2 GB in a millisecond.
const COPY: [(&str, u64); 9] = [
    ("GRBM_GUI_ACTIVE", 1_700_000),
    ("SQ_WAVES", 16_384),
    ("SQ_INSTS_VALU", 163_840),
    ("TCC_HIT_sum", 1_000),
    ("TCC_MISS_sum", 3_000),
    ("TCC_EA_RDREQ_sum", 12_500_000),
    ("TCC_EA_RDREQ_32B_sum", 0),
    ("TCC_EA_WRREQ_sum", 6_250_000),
    ("TCC_EA_WRREQ_64B_sum", 6_250_000),
];

/// Two launches, as rocprofv3 writes them.
fn long(kernel: &str, counters: &[(&str, u64)]) -> String {
    let row = |id: u64, (name, value): &(&str, u64)| {
        let start = 8_497_326_606_250_386 + id * 5_000_000;
        format!(
            "{id},\"Agent 1\",\"{kernel}\",\"{name}\",{value}.000000,{start},{}\n",
            start + 1_000_000
        )
    };
    let rows = [1, 2].into_iter().flat_map(|id| counters.iter().map(move |it| row(id, it)));
    format!(
        "Dispatch_Id,Agent_Id,Kernel_Name,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp\n{}",
        String::from_iter(rows)
    )
}

fn with(table: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    fs::write(sandbox.path("1_agent_info.csv"), AGENTS).unwrap();
    fs::write(sandbox.path("1_counter_collection.csv"), table).unwrap();
    sandbox
}

#[track_caller]
fn ask(sandbox: &Sandbox, arguments: &str) -> Value {
    serde_json::from_str(&sandbox.ok(&format!("hetscope counters {arguments} --json")).stdout)
        .unwrap()
}

fn metric<'a>(kernel: &'a Value, name: &str) -> &'a Value {
    list(kernel, "metrics").iter().find(|it| it["name"] == name).unwrap()
}

fn bottleneck(counters: &[(&str, u64)]) -> String {
    ask(&with(&long("k", counters)), ".")["kernels"][0]["bottleneck"].as_str().unwrap().into()
}

#[test]
fn passes_in_folders_of_their_own_are_joined() {
    let sandbox = with(&long("_Z4copyPd.kd", &COPY[..5]));
    sandbox.ok("mkdir -p pmc_1/host pmc_2/host; cp 1_agent* pmc_2/host; mv 1_* pmc_1/host");
    fs::write(
        sandbox.path("pmc_2/host/2_counter_collection.csv"),
        long("copy(double*)", &COPY[5..]),
    )
    .unwrap();
    let kernel = &ask(&sandbox, ".")["kernels"][0];
    assert_eq!(
        [&kernel["name"], &kernel["launches"], &kernel["mean_ns"]],
        [&json!("copy(double*)"), &json!(2), &json!(1_000_000)]
    );
    for (name, value) in [
        ("VALUInsts", 10.0),
        ("L2CacheHit", 25.0),
        ("FETCH_SIZE", 781_250.0),
        ("WRITE_SIZE", 390_625.0),
    ] {
        assert_eq!(metric(kernel, name)["value"], value, "{name}");
    }
    assert_eq!(metric(kernel, "VALUBusy")["not_collected"], json!(["SQ_ACTIVE_INST_VALU"]));
    assert_eq!(kernel["roofline"]["intensity"], 163_840.0 * 64.0 / 1.2e9);

    let text = sandbox.ok("hetscope counters report .").stdout;
    assert!(
        text.contains("1. copy is bound by memory bandwidth (1200 GB/s, 73% of the peak)"),
        "{text}"
    );
    assert!(
        text.lines().any(|it| it.contains("VALUBusy") && it.contains("not collected")),
        "{text}"
    );
    assert_eq!(list(&ask(&sandbox, ". --dispatch"), "kernels").len(), 2);
    assert_eq!(
        ask(&sandbox, ". --dispatch 2 --bandwidth 2400")["kernels"][0]["peaks"][0]["share"]["value"],
        0.5
    );
}

#[test]
fn each_limit_gets_its_sentence() {
    let cycles = 1_700_000 * 104;
    let quiet =
        [&COPY[..5], &COPY[5..].iter().map(|it| (it.0, it.1 / 10)).collect::<Vec<_>>()].concat();
    for (more, sentence) in [
        (
            &[
                ("SQ_ACTIVE_INST_VALU", cycles * 9 / 10),
                ("SQ_THREAD_CYCLES_VALU", cycles * 9 / 10 * 16),
            ],
            "vector ALUs (90% of the peak); only 25% of the lanes",
        ),
        (
            &[("SQ_LDS_IDX_ACTIVE", cycles * 8 / 10), ("SQ_LDS_BANK_CONFLICT", cycles / 2)],
            "LDS (80% of the peak); bank conflicts take 50%",
        ),
        (
            &[("SQ_WAVE_CYCLES", cycles), ("SQ_WAIT_ANY", cycles * 9 / 10)],
            "latency: its waves wait 90% of their time for data, and the nearest limit is memory bandwidth at 7%; raise its occupancy",
        ),
    ] {
        let found = bottleneck(&[&quiet[..], more].concat());
        assert!(found.starts_with(&format!("is bound by {sentence}")), "{found}");
    }
    assert!(
        bottleneck(&[("SQ_WAVES", 40)]).contains("too small for this GPU: 40 waves for 416 SIMDs")
    );
    assert!(bottleneck(&[("SQ_WAVES", 4000)]).contains("too few counters"));
}

#[test]
fn a_table_that_a_spreadsheet_has_saved_gives_the_same() {
    let clean = long("copy", &COPY);
    let expected = ask(&with(&clean), ".")["kernels"][0]["metrics"].clone();
    let german = clean
        .replace(',', ";")
        .replace(".000000", ",00")
        .replace(";16384,00", ";16.384")
        .replace("12500000,00", "1,25E+07");
    for table in [
        format!("\u{feff}My run;;\r\n;;\r\n{}\r\n;;;;;;\r\n", german.replace('\n', "\r\n")),
        clean.replace("SQ_INSTS_VALU", "Sq Insts\u{a0}Valu"),
        clean.to_lowercase().replace(',', "\t"),
        clean.replace("163840.000000", "\"163,840\"").replace('\n', ",,\n"),
    ] {
        assert_eq!(ask(&with(&table), ".")["kernels"][0]["metrics"], expected, "{table}");
    }
    let unclear = german.replace("\"SQ_INSTS_VALU\";163840,00", "VALUBusy;1,250");
    with(&unclear)
        .run("hetscope counters .")
        .says(2, &["line 4: `1,250` in Counter_Value may be a fraction or thousands"]);
    with(&clean[..clean.len() - 40])
        .run("hetscope counters .")
        .says(0, &["warning:", "is cut short"]);
}

#[test]
fn a_wide_table_has_channels_and_the_clocks_of_all_dies() {
    let sandbox = with(
        "Dispatch_ID,Kernel_Name,GRBM_GUI_ACTIVE,SQ_ACTIVE_INST_VALU,TCC_HIT[0],TCC_HIT[1],TCC_MISS_sum,Notes,Start_Timestamp,End_Timestamp
0,\"k(int, int) (.kd)\",8000,152000,10,50,20.0,first try,8.1097E+14,8.1097E+14\n",
    );
    sandbox
        .run("hetscope counters . --gpu mi300x")
        .says(0, &["warning: the timestamps are rounded"]);
    let kernel = &ask(&sandbox, ". --gpu gfx942 -m valubusy,L2CacheHit,TCC_HIT_max")["kernels"][0];
    assert_eq!(
        Vec::from_iter(list(kernel, "metrics").iter().map(|it| it["value"].as_f64().unwrap())),
        [50.0, 75.0, 50.0]
    );
    assert_eq!([&kernel["name"], &kernel["mean_ns"]], [&json!("k(int, int)"), &Value::Null]);

    sandbox.ok(
        "sed -i 's/8.1097E+14,8.1097E+14/1248227792617386.5,1248227792639148.5/' *collection.csv",
    );
    assert_eq!(ask(&sandbox, ".")["kernels"][0]["mean_ns"], 21_762);
}

#[test]
fn a_clock_that_stood_still_is_a_warning() {
    let sandbox =
        with(&long("k", &[("GRBM_GUI_ACTIVE", 0), ("SQ_WAVES", 5000), ("SQ_ACTIVE_INST_VALU", 9)]));
    sandbox
        .run("hetscope counters .")
        .says(0, &["warning: the GPU's clock count is zero for a kernel that ran"]);
    assert_eq!(metric(&ask(&sandbox, ".")["kernels"][0], "VALUBusy")["value"], Value::Null);
}

#[test]
fn a_user_s_definitions_add_and_replace() {
    let sandbox = with(&long("k", &[&COPY[..], &[("TD_MINE", 12)]].concat()));
    let entry = |(name, source): (&str, &str)| {
        format!(
            "  - name: {name}\n    description: Mine\n    definitions:\n    - architectures: [gfx9, gfx90a]\n      {source}\n"
        )
    };
    let entries = [
        ("TD_MINE", "block: TD\n      event: 3"),
        ("Mixed", "expression: -2 + reduce(TD_MINE, sum) / (1 + 2) * CU_NUM - 1e1"),
        ("Wavefronts", "expression: SQ_WAVES/2"),
        ("Round", "expression: Trip+1"),
        ("Trip", "expression: Round"),
        ("Broken", "expression: reduce(SQ_WAVES)"),
    ];
    fs::write(
        sandbox.path("d.yaml"),
        format!("rocprofiler-sdk:\n  counters:\n{}", String::from_iter(entries.map(entry))),
    )
    .unwrap();
    let kernel = &ask(&sandbox, ". --definitions d.yaml -m 'Mixed Wavefronts'")["kernels"][0];
    assert_eq!([&kernel["metrics"][0]["value"], &kernel["metrics"][1]["value"]], [404.0, 8192.0]);
    let plan = "hetscope counters plan --gpu gfx90a --definitions d.yaml";
    assert!(sandbox.ok(&format!("{plan} Mixed")).stdout.contains("\npmc: TD_MINE\n"));
    sandbox.run(&format!("{plan} Round")).says(2, &["the definition of Round depends on itself"]);
    sandbox.run(&format!("{plan} Broken")).says(2, &["has `)` where `,` should be"]);
    sandbox.run(&format!("echo 'a: [' > d.yaml; {plan}")).says(2, &["d.yaml is not as ROCm's"]);
}

#[test]
fn a_plan_has_its_packets_by_register_name() {
    let sandbox = Sandbox::new();
    let plan =
        ask(&sandbox, "plan --gpu MI210 FETCH_SIZE,WRITE_SIZE L2CacheHit SQ_WAVES --packets");
    assert_eq!((list(&plan, "passes").len(), &plan["fullest_block"]), (2, &json!("TCC")));
    let has = |run: &str, text: &str| {
        list(&plan["passes"][0]["packets"], run)
            .iter()
            .any(|it| it.as_str().unwrap().ends_with(text))
    };
    assert!(
        has("start", "SQ_PERFCOUNTER0_SELECT = 0xf0ff004")
            && has("read", "results+0x0 = SQ_PERFCOUNTER0_LO")
    );
    let listed = ask(&sandbox, "list --gpu gfx1101 'GL2C_M*SS'");
    assert_eq!(
        listed["entries"][0],
        json!({"name": "GL2C_MISS", "description": "Misses in L2", "unit": "", "block": "GL2C", "event": 43})
    );
}

#[test]
fn what_is_missing_is_named() {
    let sandbox = with(&long("k", &COPY));
    sandbox
        .run("hetscope counters plan --gpu gfx1100 TCC_HIT")
        .says(2, &["gfx1100 has no counter or metric TCC_HIT"]);
    sandbox.run("hetscope counters list --gpu H100").says(2, &["H100 is not a GPU that is known"]);
    sandbox.run("hetscope counters . --name other").says(2, &["no launch"]);
    sandbox.run("hetscope counters 1_agent_info.csv").says(2, &["has no table of counters"]);
    sandbox.run("rm 1_agent*; hetscope counters .").says(2, &["name it with --gpu"]);
}

#[test]
fn damage_gives_a_report_or_a_message() {
    let (mut random, clean) = (fastrand::Rng::with_seed(1), long("copy", &COPY).into_bytes());
    let (sandbox, mut read) = (with(""), 0);
    for _ in 0..400 {
        for (name, clean) in
            [("1_counter_collection.csv", &clean[..]), ("1_agent_info.csv", AGENTS.as_bytes())]
        {
            let mut bytes = clean.to_vec();
            (0..random.u8(..5)).for_each(|_| {
                bytes[random.usize(..clean.len())] = *random.choice(b"09,.;\"\ne-[\xff").unwrap()
            });
            fs::write(sandbox.path(name), bytes).unwrap();
        }
        read += usize::from(
            hetscope_counters::report::read(&[sandbox.path("")], &Default::default()).is_ok(),
        );
    }
    assert!((100..400).contains(&read), "{read}");
}
