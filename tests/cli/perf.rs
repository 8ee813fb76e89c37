//! The import of `perf.data`, beside what perf itself reads in it.

use crate::harness::Sandbox;

fn recorded(flags: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.build("stacks.c", "-fno-optimize-sibling-calls -fno-omit-frame-pointer");
    sandbox.ok(&format!("perf record -q -F 500 --user-callchains {flags} -- sh -c './stacks plain >&2; true' > piped; [ -e t ] || mv piped t"));
    sandbox
}

#[test]
fn each_form_and_kind_of_stack() {
    for (flags, stack) in [
        ("-o t -e cpu-clock:u", "stacks;leaf"),
        ("-o t -e cpu-clock:u -g", "main;*;leaf"),
        ("-o t -e task-clock:u --call-graph dwarf -z", "stacks;_start;*;main;aligned;*;leaf"),
        ("-o - -e cpu-clock:u --call-graph dwarf", "stacks;_start;*;main;aligned;*;leaf"),
        (
            "-o t -e cpu-clock:u,page-faults/period=1/u --sample-cpu -d --buildid-mmap",
            "stacks;leaf",
        ),
    ] {
        let sandbox = recorded(flags);
        let script = sandbox
            .ok(if flags.contains("-o -") {
                "cat t | perf script -i - -G -F ip,sym"
            } else {
                "perf script -i t -G -F ip,sym"
            })
            .stdout;
        let count =
            |function: &str| script.lines().filter(|it| it.ends_with(function)).count() as u64;
        let report = sandbox.whole_report("t");
        assert_eq!(
            (report.number("samples"), &report.0["imported_from"]),
            (count(""), &"perf".into()),
            "{flags}"
        );
        assert_eq!(
            sandbox.sql("select count(*) from samples where name = 'leaf' and site like '%.%:%'"),
            [count(" leaf").to_string()],
            "{flags}"
        );
        assert!(sandbox.stacks("t").count(stack) > 20, "{flags}");
    }
}

#[test]
fn only_the_files_that_ran_give_names() {
    let sandbox = recorded("-o t -e cpu-clock:u");
    let leaves = sandbox.stacks("t").count("leaf");
    sandbox.build("stacks.c", "-O0");
    sandbox.ok("rm -r .cache");
    assert_eq!(sandbox.stacks("t").count("leaf"), leaves, "perf keeps a copy");
    sandbox.ok("rm -r .cache .debug");
    let report = sandbox.report("t");
    assert!(report.warnings().contains("the code of stacks has no names"), "{}", report.warnings());
    assert_eq!(
        sandbox.sql("select distinct name from samples where library like '%/stacks'"),
        ["[stacks]"]
    );
}

#[test]
fn a_file_that_is_cut_or_unfinished_keeps_its_samples() {
    let sandbox = recorded("-o t -e cpu-clock:u");
    let (whole, bytes) =
        (sandbox.report("t").number("samples"), std::fs::read(sandbox.path("t")).unwrap());
    let word = |at: usize| u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap()) as usize;
    let mut cut = bytes[..word(40) + word(48) - 1003].to_vec();
    for name in ["cut", "killed"] {
        std::fs::write(sandbox.path(name), &cut).unwrap();
        let report = sandbox.report(name);
        assert!(
            (whole - 30..whole).contains(&report.number("samples"))
                && report.warnings().contains("cut short"),
            "{name}"
        );
        cut[48..56].fill(0);
    }
    sandbox
        .run("head -c 50 t > stub; hetscope report stub")
        .says(2, &["holds no samples", "damaged"]);
    sandbox.run("gzip -k t; hetscope report t.gz").says(2, &["gunzip"]);
}

#[test]
fn samples_alone_compare_and_make_no_timeline() {
    let sandbox = recorded("-o t -e cpu-clock:u");
    sandbox.ok("perf record -q -F 500 -e cpu-clock:u -- ./stacks inlines");
    let diff = sandbox.ok("hetscope diff t perf.data").stdout;
    assert!(diff.lines().any(|it| it.contains(" leaf ") && it.ends_with("gone")), "{diff}");
    for format in ["perfetto", "otf2"] {
        sandbox
            .run(&format!("hetscope export --format {format} -o out"))
            .says(2, &["perf.data holds no events but samples"]);
    }
    sandbox.run("hetscope view t --html t").says(2, &["t exists and is no page"]);
}

#[test]
fn samples_of_an_event_are_not_called_cpu_samples() {
    let text = recorded("-o t -e page-faults/period=1/u").ok("hetscope report t").stdout;
    assert!(text.contains(" samples in ") && !text.contains("CPU samples"), "{text}");
}
