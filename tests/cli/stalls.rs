//! Thread traces, on streams that a program of ours encodes.

use std::fs;

use serde_json::Value;

use crate::harness::{Report, Sandbox, marked};
use crate::kernels::list;

const TARGETS: [&str; 4] = ["gfx942", "gfx1030", "gfx1100", "gfx1201"];
const FIRST: &str = "c/12_345_shader_engine_0_1.att";

fn capture(target: &str, waves: u32, turns: u32) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.ok(&format!("$SRC/stalls/capture.sh c {target} {waves} {turns}"));
    sandbox
}

fn json(text: &str) -> Value {
    serde_json::from_str(text).unwrap()
}

/// Of the instructions that ran, in their order.
fn figures(report: &Value, name: &str) -> Vec<u64> {
    let ran = list(report, "instructions").iter().filter(|it| it["hits"] != 0);
    ran.map(|it| it[name].as_u64().unwrap()).collect()
}

#[test]
fn each_family_s_tokens_come_to_their_instructions() {
    let [wait, awaited] =
        ["wait", "awaited"].map(|it| marked("stalls/kernel.S", it).replace("stalls/", ""));
    for target in TARGETS {
        // More steps than a wave keeps at a time.
        let ran = capture(target, 4, 1000).ok("hetscope sqtt c --json");
        ran.warns(&[]);
        let report = json(&ran.stdout);
        assert_eq!(
            figures(&report, "hits"),
            [8, 8, 8000, 8000, 8000, 8000, 8000, 8, 8],
            "{target}"
        );
        assert_eq!((figures(&report, "stall")[2], figures(&report, "idle")[0]), (8 * 8000, 20 * 8));
        assert_eq!([1, 4].map(|at| figures(&report, "latency")[at]), [100 * 8, 400 * 8000]);
        let verdict = report["verdict"].as_str().unwrap();
        assert!(
            verdict.starts_with("Waves spend 95% of their cycles waiting for memory: 93%"),
            "{verdict}"
        );
        assert!(
            verdict.contains(&wait) && verdict.ends_with(&format!(" at {awaited}.")),
            "{verdict}"
        );

        let waves = list(&report["streams"][1], "waves");
        assert_eq!(
            Vec::from_iter(waves.iter().map(|it| it["slot"].as_u64().unwrap())),
            [0, 1, 2, 0]
        );
        assert!(waves[0]["end"].as_u64() < waves[1]["start"].as_u64());
        assert!(list(&waves[3], "spans").iter().all(|it| it[1] == "memory"));
    }
}

#[test]
fn the_table_has_rocprofv3_s_columns_and_the_text_the_hottest_first() {
    let sandbox = capture("gfx942", 1, 3);
    let table = sandbox.ok("hetscope sqtt c --csv --engine 1").stdout;
    let rows = Vec::from_iter(table.lines());
    assert_eq!(rows[0], "CodeObj,Vaddr,Instruction,Hitcount,Latency,Stall,Idle,Source");
    assert!(rows[1].starts_with("7,") && rows[1].ends_with(",; sum,0,0,0,0,sum"), "{table}");
    assert!(rows[6].contains(",s_waitcnt vmcnt(1),3,1200,1200,0,/"), "{table}");
    assert!(rows[10].contains(",s_nop 7,0,0,0,0,"), "{table}");
    assert_eq!(sandbox.ok(&format!("hetscope sqtt --csv {FIRST}")).stdout, table);

    let text = sandbox.ok("hetscope sqtt c --waves").stdout;
    let hottest = text.split("Hottest stalls").nth(1).unwrap().lines().nth(2).unwrap();
    assert!(hottest.contains("s_waitcnt vmcnt(1)") && hottest.contains("2,400"), "{text}");
    assert!(text.contains("ssss") && text.contains("mmmmmmmm"), "{text}");
}

#[test]
fn a_cut_stream_gives_what_came_before() {
    for target in TARGETS {
        let sandbox = capture(target, 2, 100);
        let whole = fs::read(sandbox.path(FIRST)).unwrap();
        let header = whole.len() % 32;
        for length in [whole.len() * 3 / 4 / 32 * 32 + header, whole.len() * 3 / 4 / 32 * 32 + 13] {
            fs::write(sandbox.path(FIRST), &whole[..length]).unwrap();
            let ran = sandbox.ok(&format!("hetscope sqtt --json {FIRST}"));
            ran.says(0, &["warning:", "is cut short, with 1 of the waves still running"]);
            let hits = figures(&json(&ran.stdout), "hits");
            assert!(hits[0] == 2 && (145..=152).contains(&hits[4]) && hits[8] == 1, "{hits:?}");
        }
    }
}

#[test]
fn each_process_s_streams_get_its_own_code() {
    let sandbox = capture("gfx942", 1, 2);
    sandbox.ok(
        "$SRC/stalls/capture.sh d gfx1100 1 5; for it in d/12_*; do mv $it c/99${it#d/12}; done",
    );
    let report = Report::parse(&sandbox.ok("hetscope sqtt . --json").stdout);
    assert_eq!(report.warnings(), "");
    let report = json(&sandbox.ok("hetscope sqtt c --json").stdout);
    let hits = list(&report, "functions")
        .iter()
        .map(|it| (it["target"].as_str().unwrap(), it["hits"].as_u64().unwrap()));
    assert_eq!(Vec::from_iter(hits), [("gfx942", 2 * 14), ("gfx1100", 2 * 29)]);
}

#[test]
fn what_is_missing_or_foreign_is_named() {
    let sandbox = capture("gfx1100", 1, 2);
    sandbox.run("hetscope sqtt c --engine 5").says(2, &["there are engines 0, 1 and dispatches 1"]);
    sandbox.run("mkdir e; hetscope sqtt e").says(2, &["holds no .att file"]);
    sandbox
        .run("echo some text > e/a.att; hetscope sqtt e")
        .says(2, &["does not start as a thread trace"]);
    sandbox.run(": > c/b.att; hetscope sqtt c").says(0, &["warning: left out: c/b.att"]);
    sandbox
        .run("truncate -s 100 c/*.out; hetscope sqtt c")
        .says(0, &["cannot use c/12_gfx1100_code_object_id_7.out"]);
    sandbox.run("rm c/*.out; hetscope sqtt c").says(0, &["code object 7 is missing", "28 of 28"]);
}

#[test]
fn damage_never_makes_it_fail() {
    let (mut random, options) = (
        fastrand::Rng::with_seed(1),
        hetscope_sqtt::Options { with_waves: true, ..Default::default() },
    );
    for target in TARGETS {
        let sandbox = capture(target, 6, 150);
        let (path, mut placed) = (sandbox.path(FIRST), 0);
        let whole = fs::read(&path).unwrap();
        for round in 0..150 {
            let mut bytes = whole.clone();
            (0..1 << (round % 16))
                .for_each(|_| bytes[random.usize(200..whole.len())] = random.u8(..));
            fs::write(&path, bytes).unwrap();
            placed += usize::from(
                !hetscope_sqtt::decode(&path, &options).unwrap().instructions.is_empty(),
            );
        }
        assert!(placed > 75, "{placed}");
    }
}
