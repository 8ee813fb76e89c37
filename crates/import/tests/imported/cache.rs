//! Where converted traces are kept, and for how long.

use std::fs::{self, File};
use std::thread;
use std::time::{Duration, SystemTime};

use hetscope_import::Progress;

use crate::pytorch::step;
use crate::sandbox::Sandbox;

fn kept(sandbox: &Sandbox) -> usize {
    fs::read_dir(sandbox.path("cache/imports")).unwrap().count()
}

#[test]
fn a_trace_is_converted_once_until_it_changes() {
    struct Forbidden;
    impl Progress for Forbidden {
        fn begin(&self, _: &'static str, _: u64) {
            panic!("it is converted again");
        }
    }

    let sandbox = Sandbox::new();
    let folder = sandbox.write("t", step()).open("t").unwrap().folder;
    let cache = hetscope_import::Cache::at(&sandbox.path("cache"));
    for path in [&sandbox.path("t"), &folder] {
        assert_eq!(hetscope_import::open(path, &cache, &Forbidden).unwrap().folder, folder);
    }
    fs::remove_file(folder.join("trace.json")).unwrap();
    sandbox.import("t").row("gemm");
    sandbox.write("t", step().replace("gemm", "gemv2")).import("t").row("gemv2");
}

#[test]
fn imports_at_once_all_succeed_and_leave_one_copy() {
    let sandbox = Sandbox::new();
    sandbox.write("t", step());
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| assert_eq!(sandbox.import("t").rows.len(), 14));
        }
    });
    assert_eq!(kept(&sandbox), 1);
}

#[test]
fn old_traces_and_abandoned_drafts_go_but_not_one_in_use() {
    let sandbox = Sandbox::new();
    let in_use = sandbox.write("first", step()).open("first").unwrap();
    sandbox.write("cache/imports/hetscope-import-dead/lock", "");
    let draft = File::open(sandbox.path("cache/imports/hetscope-import-dead")).unwrap();
    draft.set_modified(SystemTime::now() - Duration::from_secs(600)).unwrap();
    for name in (0..40).map(|number| number.to_string()) {
        sandbox.write(&name, step()).open(&name).unwrap();
    }
    assert_eq!(kept(&sandbox), 33);
    assert!(in_use.folder.join("trace.json").exists());
}

#[test]
fn without_a_cache_the_copy_lasts_as_long_as_its_use() {
    let sandbox = Sandbox::new();
    let opened = sandbox.write("cache", "not a folder").write("t", step()).open("t").unwrap();
    let folder = opened.folder.clone();
    assert!(folder.join("trace.json").exists());
    drop(opened);
    assert!(!folder.exists());
}
