//! The program works wherever it is copied, and the agent brings nothing into a program.

use crate::harness::Sandbox;

#[test]
fn a_copy_works_with_spaces_in_its_path_and_a_read_only_home() {
    let sandbox = Sandbox::with("locks.c");
    sandbox.ok(r#"mkdir 'my tools' home; cp "$(command -v hetscope)" 'my tools'
        unshare -Urm sh -ec 'mount -t tmpfs -o ro none home
        HOME=$PWD/home "my tools/hetscope" record -o "my trace" -- ./locks 3'
        HOME="$PWD/my tools" 'my tools/hetscope' record -o t -- ./locks 4"#);
    sandbox.whole_report("'my trace'").has_locks(3);
    sandbox.whole_report("t").has_locks(4);
}

#[test]
fn a_cache_that_the_loader_cannot_name_is_refused() {
    let ran = Sandbox::new().run("HETSCOPE_CACHE='a b' hetscope record -- true");
    ran.says(125, &["error:", "HETSCOPE_CACHE", "space"]);
}

fn read_agent(options: &str) -> String {
    let script = format!("hetscope record -- true; readelf -W {options} .cache/hetscope/*.so");
    Sandbox::new().ok(&script).stdout
}

#[test]
fn the_agent_needs_only_the_c_library() {
    let dynamic = read_agent("--dynamic");
    let needed: Vec<_> = dynamic.lines().filter(|line| line.contains("(NEEDED)")).collect();
    let is_glibc = |line: &&str| {
        ["[libc.so", "[ld-linux", "[libdl.so", "[libpthread.so"].iter().any(|n| line.contains(n))
    };
    assert!(!needed.is_empty() && needed.iter().all(is_glibc), "{needed:?}");
    assert!(dynamic.contains("NOW") && dynamic.contains("NODELETE"), "{dynamic}");
}

#[test]
fn the_agent_writes_its_memory_where_sanitizers_do_not_look() {
    let symbols = read_agent("--dyn-syms");
    for name in ["memcpy", "memmove", "memset", "clone"] {
        assert!(!symbols.contains(&format!(" {name}@")), "{name}");
    }
}

#[test]
fn the_agent_exports_only_what_it_stands_in_for() {
    let symbols = read_agent("--dyn-syms");
    let is_export = |fields: &Vec<&str>| fields.len() == 8 && fields[6].parse::<u32>().is_ok();
    let rows = symbols.lines().map(|line| line.split_whitespace().collect()).filter(is_export);
    let exports: Vec<&str> = rows.map(|fields| fields[7]).collect();

    let libc = Sandbox::new().ok("readelf -W --dyn-syms $(cc -print-file-name=libc.so.6)").stdout;
    for name in &exports {
        let is_opencl = matches!(name.as_bytes(), [b'c', b'l', b'A'..=b'Z', ..]);
        let starts = [
            "MPI_",
            "MPIX_",
            "cupti",
            "hip",
            "_Z24hipExtModuleLaunchKernel",
            "hsa_",
            "roctx",
            "OnLoad",
            "OnUnload",
            "InitializeInjection",
            "ompt_start_tool",
            "eztrace_",
            "hetscope_annotate",
            "hetscope_negotiate_layer",
            "__gmon_start__",
            "__asan_default_options",
        ];
        let is_ours = is_opencl || starts.iter().any(|start| name.starts_with(start));
        let in_libc =
            libc.contains(&format!(" {name}{}", if name.contains('@') { "\n" } else { "@" }));
        assert!(is_ours || in_libc, "{name}");
    }
    // A plain name serves every version, so only those that differ in behaviour have one.
    for name in
        ["malloc", "MPI_Send", "pthread_cond_wait@@GLIBC_2.3.2", "pthread_cond_wait@GLIBC_2.2.5"]
    {
        assert!(exports.contains(&name), "{name}");
    }
}
