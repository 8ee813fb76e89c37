//! The errors that the simulator finds in kernels.

use crate::harness::{Report, Sandbox, TARGETS, marked};

const ZEROS: &str = "count = 256";

/// A kernel, the marker of its line, the kind, the first work-item to err, and a part of the sentence.
const PLANTED: [(&str, &str, &str, Option<u64>, &str); 14] = [
    (
        "overrun",
        "overrun",
        "out_of_bounds",
        Some(255),
        "writes 4 bytes at offset 1,024 of the buffer `out`, which has 1,024 bytes",
    ),
    (
        "underrun",
        "underrun",
        "out_of_bounds",
        Some(0),
        "reads 4 bytes at offset -4 of the buffer `out`",
    ),
    ("nested", "callee", "out_of_bounds", Some(255), "offset 1,024"),
    ("past_lds", "past lds", "out_of_bounds", None, "of the LDS"),
    ("past_private", "past private", "out_of_bounds", Some(7), "of its private memory"),
    ("fresh_lds", "fresh lds", "uninitialised", Some(87), "of the LDS"),
    ("fresh_private", "fresh private", "uninitialised", Some(63), "of its private memory"),
    ("fresh_global", "fresh global", "uninitialised", Some(0), "of the buffer `out`"),
    ("fresh_counter", "fresh counter", "uninitialised", Some(0), "of the LDS"),
    ("race", "race write", "race", Some(64), "in a race with work-item 0, which read it"),
    ("one_word", "one word", "race", None, "which wrote it"),
    ("in_wave", "in wave", "race", Some(0), "give --lockstep"),
    ("some_lanes", "some lanes", "divergent_barrier", Some(0), "work-item 1 does not reach it"),
    ("some_waves", "some waves", "divergent_barrier", Some(0), "work-item 64 has ended without it"),
];

fn finds_each_error(level: &str) {
    let sandbox = Sandbox::new();
    for target in TARGETS {
        sandbox.build_kernels("faulty.cl", &format!("{target} {level}"));
        for (kernel, marker, kind, item, words) in PLANTED {
            // An optimiser keeps so small an array in registers, where no index is out of bounds.
            if kernel == "past_private" && level != "-O0" {
                continue;
            }
            let out = if kernel == "fresh_global" { "count = 256\nfill = 'none'" } else { ZEROS };
            let ran = sandbox.launch(kernel, (256, 1), out, "--check --json");
            ran.says(1, &[&format!("error: {}", marked("faulty.cl", marker)), words]);
            let report = Report::parse(&ran.stdout);
            let [error] = report.rows("errors") else { panic!("{target}: {ran}") };
            assert!(
                error["kind"] == kind && item.is_none_or(|it| error["global_id"][0] == it),
                "{target}: {ran}"
            );
        }
        sandbox
            .launch("nested", (256, 1), ZEROS, "--check")
            .says(1, &[&format!(", called at {}, in nested: ", marked("faulty.cl", "caller"))]);
        sandbox
            .launch("race", (256, 1), ZEROS, "--check --lockstep")
            .says(1, &[&marked("faulty.cl", "race read")]);
        sandbox.launch("one_word", (256, 1), ZEROS, "--check --lockstep").says(1, &["race"]);
        for (kernel, n, flags) in [
            ("sound", 1, "--check"),
            ("in_wave", 1, "--check --lockstep"),
            ("one_word", 0, "--check"),
            ("overrun", 1, ""),
        ] {
            let ran = sandbox.launch(kernel, (256, n), ZEROS, flags);
            assert!(ran.status.success() && ran.stderr.is_empty(), "{target}: {ran}");
        }
    }
}

#[test]
fn each_error_is_found_in_optimised_code() {
    finds_each_error("-O2");
}

#[test]
fn each_error_is_found_in_plain_code() {
    finds_each_error("-O0");
}

#[test]
fn a_kernel_that_cannot_go_on_ends_in_a_report() {
    let sandbox = Sandbox::new();
    for target in TARGETS {
        sandbox.build_kernels("faulty.cl", &format!("{target} -O1"));
        let stops = |kernel: &str, flags: &str, words: &str| {
            let ran = sandbox.launch(kernel, (256, 1), ZEROS, flags);
            ran.says(
                1,
                &[&format!("error: {}, in {kernel}: ", marked("faulty.cl", kernel)), words],
            );
            assert!(
                ran.stdout.contains("before the kernel was stopped")
                    && !sandbox.path("results/out.bin").exists(),
                "{ran}"
            );
        };
        stops("wild", "", "writes 4 bytes at 0x123456789a00, which is in no buffer");
        stops("endless", "--max-instructions 50k", "still running after 50,000 instructions");
        stops("trap", "", "work-item 200 [group 1, local 72] traps");
        stops("unsupported", "", "reaches `s_setkill 1` at 0x");
        sandbox.launch("wild", (256, 0), ZEROS, "").says(1, &["null pointer"]);
        sandbox
            .launch("recursion", (256, 1), ZEROS, "")
            .says(1, &["the stack is too small", "called at"]);
    }
    sandbox.ok("sed -i '1i stack = 100000' launch.toml; hetscope sim k.co --launch launch.toml -o results --check");
    assert_eq!(sandbox.words("results/out.bin"), [20100; 256]);
}
