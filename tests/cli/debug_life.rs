//! How the debugger starts, talks and ends, and what becomes of the program.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{Running, Sandbox, wait_until};

/// A shell starts the program, and another that has nothing to do with the GPU.
const FAMILY: &str =
    "--gpu gfx90a -- sh -c 'sleep 1000 & echo $! > pids; echo $$ >> pids; exec ./deep0 spins'";

fn family_ends(sandbox: &Sandbox) {
    let pids = fs::read_to_string(sandbox.path("pids")).unwrap();
    let is_alive =
        |pid| fs::read_to_string(format!("/proc/{pid}/stat")).is_ok_and(|it| !it.contains(") Z "));
    assert_eq!(pids.lines().count(), 2);
    wait_until("the program is gone", || !pids.lines().any(is_alive));
}

fn stopped(sandbox: &Sandbox) -> Running {
    let running = sandbox
        .start(&format!("mkfifo in; exec hetscope debug -ex 'break spins' -ex run {FAMILY} <> in"));
    running.wait_for("Breakpoint 1, spins");
    running
}

#[test]
fn quitting_and_dying_leave_no_program() {
    for signal in [None, Some(Signal::KILL), Some(Signal::TERM)] {
        let sandbox = Sandbox::with_debuggees();
        let running = stopped(&sandbox);
        match signal {
            Some(signal) => kill_process(running.pid(), signal).unwrap(),
            None => fs::write(sandbox.path("in"), "quit\n").unwrap(),
        }
        assert_eq!(running.finish().status.success(), signal.is_none());
        family_ends(&sandbox);
    }
}

#[test]
fn a_program_that_is_killed_while_stopped_is_heard_of() {
    let sandbox = Sandbox::with_debuggees();
    let running = stopped(&sandbox);
    let pid =
        fs::read_to_string(sandbox.path("pids")).unwrap().lines().last().unwrap().parse().unwrap();
    wait_until("it stops", || {
        fs::read_to_string(format!("/proc/{pid}/stat")).unwrap().contains(") t ")
    });
    kill_process(Pid::from_raw(pid).unwrap(), Signal::KILL).unwrap();
    // Dying takes a while, in which another wave's hit could still be told.
    fs::write(sandbox.path("in"), "bt\ndelete\ncontinue\nquit\n").unwrap();
    let ran = running.finish();
    assert!(ran.stdout.contains("[the program has been ended by SIGKILL]"), "{ran}");
    family_ends(&sandbox);
}

#[test]
fn the_prompt_has_a_history_and_takes_ctrl_c() {
    let sandbox = Sandbox::with_debuggees();
    let talk = |keys: &str| {
        sandbox.ok(&format!("TERM=xterm python3 $SRC/debug/typist.py {keys} -- hetscope debug --gpu gfx90a ./deep0 spins"))
    };
    // Each is what to wait for, and what to type then.
    talk(
        r"'(hetscope) ' 'break spins\r' 'Breakpoint 1' 'run\r' 'spins (out' 'delete\r' '(hetscope) ' 'continue\r' '' '\x03' Interrupted. 'p 6 * 7\r' '$1 = 42' '\r' '$2 = 42' 'info wav\t\r' Work-items 'set var out[0] = 1\r' '(hetscope) ' 'c\r' 'ended normally' 'p 5 + 6\r' '= 11' '\x04'",
    );
    talk(r"'(hetscope) ' '\x1b[A\r' '$1 = 11' 'q\r'");
}

#[test]
fn each_program_of_a_script_is_debugged_in_turn() {
    Sandbox::with_debuggees().debug(
        "--gpu gfx90a -- sh -c './deep0 loops; ./deep2 reverse fail'",
        "break factorial
         break deep.hip:<<reads>>
         run => factorial (n=3)
         delete 1
         continue => results 21 0 => Breakpoint 2, reverse
         delete
         continue => results 1143 1143 => ended with status 1",
    );
}

#[test]
fn a_file_of_commands_is_read_as_any_editor_saves_it() {
    let sandbox = Sandbox::with_debuggees();
    let clean =
        "# Stops once.\nset pagination off\nbreak inner if value == 4\n\nrun\nprint value + 1\n";
    let wide = Vec::from_iter(format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes));
    let variants = [
        clean.into(),
        clean.replace('\n', "\r\n").into(),
        clean.replace('\n', "\r").into(),
        format!("\u{feff}{}", clean.replace('\n', " \t\n  ")).into(),
        wide,
    ];
    for bytes in variants {
        fs::write(sandbox.path("my commands"), bytes).unwrap();
        let ran = sandbox
            .ok("hetscope debug -batch -x 'my commands' -ex 'p -value' --gpu gfx90a --args deep0");
        assert!(ran.stdout.ends_with("$1 = 5\n$2 = -4\n"), "{ran}");
    }
    fs::write(sandbox.path("ring"), "p 1\nsource ring\n").unwrap();
    sandbox
        .run("hetscope debug --batch -x ring --gpu gfx90a deep0")
        .says(1, &["ring:2: ", "at most 16 read each other"]);
}

#[test]
fn the_manuals_transcript_is_what_it_says() {
    let shown = include_str!("../../docs/debugger.md")
        .split("```")
        .find(|it| it.starts_with("console"))
        .unwrap();
    let (shell, transcript) = shown.split_at(shown.find("(hetscope) ").unwrap());
    let commands = transcript.lines().filter_map(|it| it.strip_prefix("(hetscope) "));
    let sandbox = Sandbox::new();
    fs::write(
        sandbox.path("commands"),
        String::from_iter(commands.map(|it| format!("echo (hetscope) {it}\n{it}\n"))),
    )
    .unwrap();
    let script = Vec::from_iter(shell.lines().filter_map(|it| it.strip_prefix("$ "))).join("\n");
    let ran = sandbox.run(&format!("cp $SRC/debug/blur.hip .\n{script} < commands"));
    let without_addresses = |text: &str| {
        String::from_iter(
            text.split("0x7").map(|it| it.trim_start_matches(|it: char| it.is_ascii_hexdigit())),
        )
    };
    assert_eq!(without_addresses(&ran.stdout), without_addresses(transcript));
}

#[test]
fn mistakes_name_their_remedies() {
    let sandbox = Sandbox::with_debuggees();
    let cases = [
        ("--gpu gfx90a ./missing", 2, "there is no program ./missing"),
        ("--gpu gfx90a $SRC/debug/deep.cl", 2, "add --launch"),
        ("--gpu gfx7 ./deep0", 2, "give one of"),
        ("--check ./deep0", 2, "add --gpu"),
        ("--gpu gfx90a ./deep0 -ex bt", 1, "start it with `run`"),
        ("--gpu gfx90a ./deep0 -ex 'run < input'", 1, "no shell reads these"),
        ("--gpu gfx90a ./deep0 -ex 'break *16'", 1, "no instruction of a loaded kernel"),
    ];
    cases.iter().for_each(|(arguments, status, text)| {
        sandbox.run(&format!("hetscope debug --batch {arguments}")).says(*status, &[text])
    });
    assert!(
        sandbox
            .ok("hetscope debug --batch --gpu gfx1100 ./deep0")
            .stdout
            .contains("and none for gfx1100")
    );
    // An empty /dev makes this a machine with no driver.
    let ran = sandbox.run("unshare -rm sh -c 'mount -t tmpfs none /dev; hetscope debug ./deep0'");
    ran.says(2, &["there is no /dev/kfd", "add `--gpu gfx90a`"]);
    assert_eq!(ran.stderr.lines().count(), 1);
}
