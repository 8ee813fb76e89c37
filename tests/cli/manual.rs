//! Runs the commands that the manual shows. Its transcripts' figures are not checked here.

use std::fs;
use std::path::Path;

use crate::graphics::SCREEN;
use crate::harness::Sandbox;

/// In place of a browser, a GPU, and a program that is no part of the tests.
const STAND_INS: &str = r#"
    hetscope() {
        case "$1 ${needs_gpu:-}" in
        view*) command hetscope "$@" --html view.html ;;
        'record yes') command hetscope "${@:1:$#-1}" hetscope sim -- "${@: -1}" ;;
        *) command hetscope "$@" ;;
        esac
    }
    flamegraph.pl() { grep -c ';'; }
    mpirun() { mpirun.openmpi "$@"; }
"#;

const PLAIN: &str = "cc -g -pthread $SRC/locks.c -o locks; printf '#!/bin/sh\\nexec ./locks 2000000' > app; chmod +x app;";
const TRACE: &str = "hetscope record -q -o first.trace --sample 5000 -- ./app;";
const MPI: &str = "mpicc.openmpi -g $SRC/mpi_ring.c -o app;";
const HIP: &str = "needs_gpu=yes; printf '#!/bin/sh\\nexec ./work usual' > app; chmod +x app;";

/// A script that makes the files which a page's commands name.
fn preparation(page: &str) -> String {
    match page {
        "README" => "mpicc.openmpi -g $SRC/shapes.c -o shapes".into(),
        "counters" => format!("{HIP} hetscope record -q --counters SQ_WAVES -o results -- ./app"),
        "dbgapi" | "gpu" => HIP.into(),
        "debugger" => format!("{HIP} cp app blur"),
        "eztrace" | "recording" => MPI.into(),
        "findings" => "cc -g -pthread $SRC/deadlock.c -o deadlock; hetscope record -q -o hang.trace -- timeout 0.5 ./deadlock || true
            for name in off on; do cp /usr/share/lammps/examples/melt/in.melt in.$name; done; size=".into(),
        "frames" => format!("{SCREEN} {PLAIN} cc -g $SRC/frames/vulkan.c -o vulkan -lvulkan -lX11
            for stage in vert frag; do glslangValidator -V --quiet $SRC/frames/triangle.$stage; done
            printf '#!/bin/sh\\nexec vkcube --c 301 --width 64 --height 64' > game; chmod +x game"),
        "importing" => format!("{PLAIN} {TRACE} mkdir profiles; hetscope export --format chrome -o profiles/0.json
            for name in step.pt.trace.json.gz before.sqlite after.sqlite; do gzip < profiles/0.json > $name; done"),
        "kernels" => "cp $SRC/kernels.cl .; mkdir old new; for folder in . old new; do cp work $folder/libsolver.so; done".into(),
        "report" => format!("{PLAIN} {TRACE} for name in old new {{old,new}}-{{1,2}}; do cp -r first.trace $name.trace; done"),
        "simulator" => format!("{HIP} cp $SRC/transpose/* ."),
        "thread-traces" => "$SRC/stalls/capture.sh capture gfx942 3 4".into(),
        _ => format!("{PLAIN} {TRACE}"),
    }
}

/// The lines of its examples that run hetscope, or fetch a file for that.
fn commands(text: &str) -> impl Iterator<Item = &str> {
    let mut is_fenced = false;
    let lines = text.lines().filter_map(move |line| {
        is_fenced ^= line.starts_with("```");
        line.strip_prefix(if is_fenced { "$ " } else { "    " })
    });
    lines.filter(|line| line.starts_with("cp ") || line.split(' ').any(|word| word == "hetscope"))
}

fn is_synopsis(line: &str) -> bool {
    let words = line.split('#').next().unwrap();
    words.contains('[') || words.ends_with("PREFIX")
}

fn pages() -> Vec<(String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let paths = fs::read_dir(root.join("docs"))
        .unwrap()
        .map(|it| it.unwrap().path())
        .chain([root.join("README.md")]);
    let pages = paths.filter(|it| it.extension().is_some_and(|end| end == "md"));
    pages
        .map(|it| {
            (it.file_stem().unwrap().to_string_lossy().into(), fs::read_to_string(it).unwrap())
        })
        .collect()
}

#[test]
fn the_examples_run() {
    let mut failures = Vec::new();
    // tests/installed runs that page's, with Slurm and SSH.
    for (page, text) in pages().iter().filter(|it| it.0 != "clusters") {
        let lines = commands(text).filter(|it| !is_synopsis(it) && !it.starts_with("cargo "));
        // Some show a check that finds something, which gives the status 1.
        let may_find =
            |line: &str| ["--check", "--require", "--fail-over"].iter().any(|it| line.contains(it));
        let script: String = lines
            .map(|line| {
                format!(
                    "{{ {line}\n}} < /dev/null{}\n",
                    if may_find(line) { " || [ $? = 1 ]" } else { "" }
                )
            })
            .collect();
        if !script.is_empty() {
            let ran =
                Sandbox::with_hip().run(&format!("{STAND_INS}\n{}\n{script}", preparation(page)));
            failures.extend(
                (!ran.status.success()).then(|| format!("{page}: {}\n{}", ran.status, ran.stderr)),
            );
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn the_queries_run() {
    let (sandbox, page) = (Sandbox::with_mixed(), include_str!("../../docs/sql.md"));
    for query in page.split("```").nth(1).unwrap().trim_start_matches("sql").split_inclusive(";\n")
    {
        let rows = sandbox.sql(query);
        assert!(!rows.is_empty() || query.contains("1e8"), "{query}");
    }
}

#[test]
fn each_option_that_is_named_with_a_command_is_in_its_help() {
    let (sandbox, mut helps) = (Sandbox::new(), std::collections::BTreeMap::new());
    let all = sandbox.ok("hetscope --help").stdout;
    for (page, text) in pages() {
        for phrase in commands(&text)
            .chain(text.split('`').skip(1).step_by(2).filter(|it| !it.contains('\n')))
        {
            let mut words = phrase
                .rsplit("hetscope ")
                .next()
                .unwrap()
                .split([' ', '[', ']', '='])
                .take_while(|&it| !["--", "|", "#"].contains(&it));
            let Some(command) =
                words.next().filter(|it| !it.is_empty() && all.contains(&format!("\n  {it} ")))
            else {
                continue;
            };
            let help = helps.entry(command.to_owned()).or_insert_with(|| {
                sandbox.run(&format!("hetscope {command} --help; for inner in list plan diff; do hetscope {command} $inner --help || true; done")).stdout
            });
            words
                .filter(|it| it.starts_with("--"))
                .for_each(|it| assert!(help.contains(it), "{page}: {phrase}"));
        }
    }
    assert!(helps.len() > 10);
}

#[test]
fn the_links_lead_somewhere() {
    let (pages, root) = (pages(), Path::new(env!("CARGO_MANIFEST_DIR")));
    let anchor = |heading: &str| {
        heading
            .trim_start_matches('#')
            .trim()
            .to_lowercase()
            .replace(' ', "-")
            .replace(|it: char| !it.is_alphanumeric() && !"-_".contains(it), "")
    };
    for (page, text) in &pages {
        for link in text
            .split("](")
            .skip(1)
            .map(|it| it.split(')').next().unwrap())
            .filter(|it| !it.starts_with("http"))
        {
            let (path, place) = link.split_once('#').unwrap_or((link, ""));
            let path = root
                .join(if page == "README" { "" } else { "docs" })
                .join(if path.is_empty() { format!("{page}.md") } else { path.into() });
            assert!(path.exists(), "{page}: {link}");
            let has_place = || {
                fs::read_to_string(&path)
                    .unwrap()
                    .lines()
                    .any(|it| it.starts_with('#') && anchor(it) == place)
            };
            assert!(place.is_empty() || has_place(), "{page}: {link}");
        }
    }
}
