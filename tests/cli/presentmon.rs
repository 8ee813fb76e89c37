//! PresentMon's CSV, and the figures of frames whose times are known.

use std::fs;

use serde_json::{Value, json};

use crate::harness::Sandbox;

const HEADERS: [&str; 3] = [
    "Application,ProcessID,SwapChainAddress,Runtime,Dropped,TimeInSeconds,msInPresentAPI,msBetweenPresents,msGPUActive",
    "Application,ProcessID,SwapChainAddress,PresentRuntime,FrameType,CPUStartTime,CPUWait,FrameTime,GPUBusy",
    "Application,ProcessID,SwapChainAddress,PresentRuntime,FrameType,TimeInQPC,MsCPUWait,MsBetweenAppStart,MsGPUBusy",
];

/// A first frame, and 200 of 10.5 ms. Number 51 has 40 ms of the GPU's, and 121 has 30 ms of the program's own.
fn capture(generation: usize) -> String {
    let mut last_present = 0.0;
    let rows = (1..=201).map(|frame| {
        let (length, present, gpu) = match frame {
            51 => (40.5, 36.5, 40.0),
            121 => (30.0, 0.5, 10.0),
            _ => (10.5, 6.5, 10.0),
        };
        // The first generation counts from one present's start to the next one's.
        let time: f64 = if generation == 0 {
            length - present + std::mem::replace(&mut last_present, present)
        } else {
            length
        };
        let kind = if generation == 0 { "0" } else { "Application" };
        format!("game.exe,700,0x10,DXGI,{kind},0,{present:.4},{time:.4},{gpu:.4}\n")
            + &format!("dwm.exe,4,0x20,DXGI,{kind},0,0.1,5.0,NA\n").repeat(2)
    });
    format!("{}\n{}", HEADERS[generation], String::from_iter(rows))
}

fn frames(sandbox: &Sandbox, bytes: impl AsRef<[u8]>, flags: &str) -> Value {
    fs::write(sandbox.path("capture.csv"), bytes).unwrap();
    let ran = sandbox.ok(&format!("hetscope report capture.csv --json {flags}"));
    serde_json::from_str::<Value>(&ran.stdout).unwrap()["frames"].take()
}

#[test]
fn each_generation_gives_the_same_frames() {
    let sandbox = Sandbox::new();
    let found = frames(&sandbox, capture(2), "");
    let times = json!({"mean_ns": 10_747_500, "p50_ns": 10_500_000, "p90_ns": 10_500_000, "p95_ns": 10_500_000, "p99_ns": 10_500_000, "max_ns": 40_500_000});
    assert_eq!((&found["program"], &found["frame_time"]), (&json!("game.exe"), &times));
    assert_eq!(
        (&found["gpu_bound"], &found["cpu_bound"], &found["draws"]),
        (&json!(199), &json!(1), &Value::Null)
    );
    assert!((found["low_1_percent_fps"].as_f64().unwrap() - 1000.0 / 35.25).abs() < 1e-6);
    let causes = Vec::from_iter(
        found["stutters"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| format!("{} {}", it["frame"], it["cause"])),
    );
    assert_eq!(causes, ["51 \"gpu_work\"", "121 \"own_code\""]);
    assert_eq!(found["count"], 201);
    (0..2).for_each(|it| assert_eq!(frames(&sandbox, capture(it), ""), found));
    assert_eq!(frames(&sandbox, capture(2), "--thread 4")["fps"], 200.0);
}

#[test]
fn a_capture_reads_the_same_as_a_spreadsheet_saves_it() {
    let (sandbox, clean) = (Sandbox::new(), capture(2));
    let german = clean.replace(',', ";").replace('.', ",").replace(",exe", ".exe");
    let wide = Vec::from_iter(
        "\u{feff}"
            .encode_utf16()
            .chain(clean.replace(',', "\t").encode_utf16())
            .flat_map(u16::to_le_bytes),
    );
    let texts = [
        german,
        format!("\u{feff}My capture\n\n{}", clean.replace('\n', "\r\n,,,\r\n")),
        clean.replacen(HEADERS[2], &HEADERS[2].to_uppercase(), 1),
    ];
    let expected = frames(&sandbox, &clean, "");
    for bytes in texts.map(String::into_bytes).into_iter().chain([wide]) {
        assert_eq!(frames(&sandbox, bytes, ""), expected);
    }
    fs::write(sandbox.path("cut.csv"), &clean[..clean.len() - 20]).unwrap();
    sandbox.run("hetscope report cut.csv").says(0, &["cut short"]);
}

#[test]
fn a_damaged_capture_never_panics() {
    let (sandbox, mut random) = (Sandbox::new(), fastrand::Rng::with_seed(1));
    for round in 0..30 {
        let odd = ["", "NA", "-1", "1e300", "86399999.9", "0", "\"", "\n", "4294967296"];
        let clean = capture(round % 3);
        let fields = clean.split(',').enumerate().map(|(index, it)| {
            if index > 9 && random.u8(..20) == 0 { odd[random.usize(..odd.len())] } else { it }
        });
        fs::write(sandbox.path("bad.csv"), Vec::from_iter(fields).join(",")).unwrap();
        let ran = sandbox.run("hetscope report bad.csv && hetscope report bad.csv --frame 2");
        assert!(
            ran.status.code().is_some_and(|it| it < 2) && !ran.stderr.contains("panicked"),
            "{ran}"
        );
    }
}
