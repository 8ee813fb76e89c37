//! `hetscope sim -- PROGRAM`, with AMD's real runtime.

use rustix::process::{Signal, kill_process, test_kill_process};

use crate::harness::{HIP_TARGETS, Report, Sandbox, in_hip, wait_until};

#[test]
fn rocminfo_finds_one_gpu_of_the_target() {
    let sandbox = Sandbox::new();
    for (target, lanes) in [("gfx90a", 64), ("gfx1030", 32)] {
        let ran = sandbox.ok(&format!("hetscope sim --gpu {target} -- rocminfo | tr -s ' '"));
        assert_eq!(
            (ran.stdout.matches("Device Type: GPU").count(), ran.stderr.as_str()),
            (1, ""),
            "{ran}"
        );
        assert!(
            ran.stdout.contains(&format!("Name: {target} "))
                && ran.stdout.contains(&format!("Wavefront Size: {lanes}")),
            "{ran}"
        );
    }
    assert!(
        sandbox.files(".", "").iter().all(|it| !it.to_string_lossy().contains("hetscope-sim-"))
    );
}

#[test]
fn programs_get_their_results() {
    let sandbox = Sandbox::with_hip();
    for target in HIP_TARGETS {
        for case in ["usual", "memory", "atomics", "scratch", "streams", "fork"] {
            assert_eq!(
                sandbox.ok(&format!("hetscope sim --gpu {target} -- ./work {case}")).stdout,
                "ok\n",
                "{case} on {target}"
            );
        }
        assert_eq!(
            sandbox.ok(&format!("hetscope sim --gpu {target} -- ./work print")).stdout,
            "lane 0 of 2\nlane 1 of 2\nok\n"
        );
    }
    // The runtime then copies with kernels of its own, which are in no code object.
    assert_eq!(sandbox.ok("HSA_ENABLE_SDMA=0 hetscope sim --check -- ./work usual").stdout, "ok\n");
    assert_eq!(
        sandbox.ok("hetscope sim -- sh -c './work usual & ./work usual; wait'").stdout,
        "ok\nok\n"
    );
    assert_eq!(Sandbox::with_hsa().ok("hetscope sim --check -- ./hsa k.co").stdout, "504\n504\n");
}

#[test]
fn checks_know_each_allocation() {
    let sandbox = Sandbox::with_hip();
    for target in HIP_TARGETS {
        let check =
            |case| sandbox.run(&format!("hetscope sim --check --gpu {target} -- ./work {case}"));
        for case in ["usual", "memory", "scratch", "print", "idioms"] {
            check(case).says(0, &["the checks found no error"]);
        }
        check("overrun").says(
            1,
            &[
                &in_hip("add"),
                "work-item 1000 ",
                "offset 4,000 of the device memory",
                "has 4,000 bytes",
            ],
        );
        check("racy").says(1, &[&in_hip("sum"), "in a race"]);
        check("freed").says(1, &[&in_hip("add"), "has been freed"]);
        check("unwritten")
            .says(1, &[&in_hip("branch"), "work-item 10 ", "uninitialised", "54 times"]);
    }
    sandbox.ok("hetscope sim -- ./work overrun");
    sandbox.run("hetscope sim --check -- true").says(0, &["no kernel of the program's own"]);
    sandbox
        .run("hetscope sim --gpu gfx942 -- ./work usual || exit 1")
        .says(1, &["--offload-arch=gfx942"]);
}

#[test]
fn the_profile_has_the_programs_own_kernels() {
    let sandbox = Sandbox::with_hip();
    let ran = sandbox.ok("hetscope sim --profile -o out -- ./work usual");
    assert!(ran.stdout.starts_with("ok\nmirror") && ran.stdout.contains(&in_hip("add")), "{ran}");
    let profile = Report::parse(&sandbox.ok("cat out/profile.json").stdout);
    let kernels = Vec::from_iter(
        profile
            .rows("kernels")
            .iter()
            .map(|it| format!("{} {} {}", it["symbol"], it["launches"], it["waves"])),
    );
    assert_eq!(kernels, [r#""_Z6mirrorPi" 1 6"#, r#""_Z3addPiii" 3 48"#]);
    sandbox.ok("hetscope sim --html page.html -- ./work usual").says(0, &["wrote page.html"]);
}

#[test]
fn a_kernel_that_cannot_go_on_ends_its_program() {
    let sandbox = Sandbox::with_hip();
    let run = |flags, case| sandbox.run(&format!("hetscope sim {flags} -- ./work {case}"));
    run("", "null").says(1, &[&in_hip("add"), "through a null pointer", "is aborted"]);
    run("", "assert").says(1, &[&in_hip("assert"), "n < 0", "is aborted"]);
    run("--max-instructions 1000", "endless").says(1, &[&in_hip("await"), "--max-instructions"]);
}

#[test]
fn a_bad_packet_ends_its_program() {
    let sandbox = Sandbox::with_hsa();
    for (mistake, says) in [
        ("kernel", "descriptor is at 0x40"),
        ("group", "2000 work-items"),
        ("signal", "reaches 0x1000"),
        ("type", "a packet of type 77"),
    ] {
        sandbox
            .run(&format!("hetscope sim -- ./hsa k.co {mistake}"))
            .says(1, &[says, "is aborted"]);
    }
}

#[test]
fn each_ends_with_the_other() {
    let sandbox = Sandbox::with_hip();
    sandbox
        .run("hetscope sim -- ./work crash; exit $?")
        .says(134, &["./work was ended by signal 6"]);
    sandbox.run("hetscope sim -- sh -c 'exit 7'").says(7, &[]);
    sandbox.run("hetscope sim -- ./missing").says(127, &["cannot run ./missing"]);
    for (signal, says) in
        [(Signal::KILL, "the simulator is gone"), (Signal::TERM, "was ended by signal 15")]
    {
        let running = sandbox.start("exec hetscope sim -- ./work idle");
        let program = running.announced();
        kill_process(running.pid(), signal).unwrap();
        let is_dead = || {
            std::fs::read_to_string(format!("/proc/{}/stat", program.as_raw_nonzero()))
                .is_ok_and(|it| it.contains(") Z"))
        };
        wait_until("the program's end", || test_kill_process(program).is_err() || is_dead());
        let ran = running.finish();
        assert!(ran.stderr.contains(says), "{ran}");
    }
}
