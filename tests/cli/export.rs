//! `export --format folded`

use crate::harness::Sandbox;

#[test]
fn hostile_names_stay_within_their_frames_and_lines() {
    let sandbox = Sandbox::new();
    sandbox.build("stacks.c", "-g0 -fno-optimize-sibling-calls");
    sandbox.ok(r"objcopy --redefine-sym leaf=$'a;b\n\e[1m\xff 7' stacks $'odd; \n9'");
    let stacks = sandbox.sample(r"./$'odd; \n9' plain");
    stacks.has("odd:  9;_start;*;main;aligned", 200);
    assert_eq!(stacks.count("odd:  9"), sandbox.whole_report("t").number("samples"));
    assert!(!sandbox.ok("hetscope report t").stdout.contains('\x1b'));

    sandbox.ok(r"objcopy --redefine-sym leaf=$'a;b\n\e[1m 7' stacks");
    sandbox.sample("./stacks plain").has("main;aligned;a:b  [1m 7", 200);
    assert!(!sandbox.ok("hetscope report t").stdout.contains('\x1b'));
}

#[test]
fn files_filters_and_errors() {
    let sandbox = Sandbox::with_frames("stacks.c");
    sandbox.sample("sh -c './stacks plain; ./stacks inlines'");
    let export = "hetscope export --format folded";
    sandbox.ok(&format!("{export} t -o out; {export} t -o - | cmp - out; {export} t | true"));
    let chosen = sandbox.stacks("t --name outer");
    chosen.has("inner", 200);
    assert_eq!(chosen.count("leaf"), 0);

    sandbox.ok("hetscope record -o bare --sample off -- true");
    for (arguments, text) in [
        ("bare -o out", "bare holds no CPU samples"),
        ("t --name nothing -o out", "no sample matches"),
        ("t --event page-faults", "record with `--events page-faults`"),
        ("t -o no/such", "cannot write no/such"),
        ("t > /dev/full", "cannot write to standard output"),
        ("absent", "absent"),
    ] {
        sandbox.run(&format!("{export} {arguments}")).says(2, &["error:", text]);
    }
    sandbox.ok("test -s out");
    sandbox.run("hetscope export t --format flame").says(2, &["folded"]);
}
