//! Drives `hetscope debug` through programs of tests/programs/debug.

use std::fs;
use std::sync::LazyLock;

use super::{HIP_TARGETS, Sandbox, marked};

/// They take a while, so all tests share them.
static BUILT: LazyLock<&str> = LazyLock::new(|| {
    let folder = concat!(env!("CARGO_TARGET_TMPDIR"), "/debug");
    let targets = HIP_TARGETS.map(|it| format!("--offload-arch={it}")).join(" ");
    Sandbox::new().ok(&format!(
        "mkdir -p '{folder}'; cd '{folder}'
         for level in 0 2; do hipcc {targets} -std=c++17 -O$level -g $SRC/debug/deep.hip -o deep$level; done
         hipcc {targets} -std=c++17 -O0 -g $SRC/debug/language.hip -o language"
    ));
    folder
});

/// `<<marker>>`, or `<<file: marker>>`, becomes the number of the line that has that comment.
fn numbered(text: &str, source: &str) -> String {
    let mut parts = text.split("<<");
    let first = parts.next().unwrap().to_owned();
    parts.fold(first, |done, part| {
        let (marker, rest) = part.split_once(">>").unwrap();
        let (source, marker) = marker.split_once(": ").unwrap_or((source, marker));
        format!(
            "{done}{}{rest}",
            marked(&format!("debug/{source}"), marker).rsplit(':').next().unwrap()
        )
    })
}

impl Sandbox {
    /// With `./language`, `./deep0` and `./deep2`, by their levels of optimisation, and a `launch.toml` for deep.cl.
    pub fn with_debuggees() -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.ok(&format!("cp '{}'/* .", *BUILT));
        let arguments =
            "{name = 'out', type = 'int', count = 256}, {name = 'n', type = 'int', value = 256}";
        fs::write(
            sandbox.path("launch.toml"),
            format!("kernel = 'deep'\ngrid = 256\ngroup = 128\narg = [{arguments}]"),
        )
        .unwrap();
        sandbox
    }

    /// Each line of the script is a command, and after each ` => ` a text that its answer has, in that order. Only
    /// one that is expected to may fail.
    #[track_caller]
    pub fn debug(&self, arguments: &str, script: &str) {
        let sources = [("language", "language.hip"), ("--launch", "deep.cl")];
        let source = sources.into_iter().find(|it| arguments.contains(it.0));
        let script = numbered(script, source.map_or("deep.hip", |it| it.1));
        let lines =
            Vec::from_iter(script.lines().map(|it| Vec::from_iter(it.trim().split(" => "))));
        fs::write(
            self.path("commands"),
            String::from_iter(lines.iter().map(|it| format!("echo @@{0}\n{0}\n", it[0]))),
        )
        .unwrap();
        let ran = self.run(&format!("hetscope debug {arguments} < commands 2>&1"));
        let answers =
            Vec::from_iter(ran.stdout.split("@@").skip(1).map(|it| it.split_once('\n').unwrap().1));
        assert_eq!(answers.len(), lines.len(), "{ran}");
        for (line, answer) in lines.iter().zip(answers) {
            let found = line[1..].iter().try_fold(answer, |rest, text| {
                Some(rest.split_once(&text.replace("\\n", "\n").replace("\\t", "\t"))?.1)
            });
            let may_fail = line[1..].iter().any(|it| it.contains("error:"));
            assert!(
                found.is_some() && (may_fail || !answer.contains("error:")),
                "{line:?} is not met in\n{answer}\nof {ran}"
            );
        }
    }

    /// On each target that Debian's HIP has.
    #[track_caller]
    pub fn debug_hip(program: &str, script: &str) {
        let sandbox = Sandbox::with_debuggees();
        HIP_TARGETS
            .iter()
            .for_each(|target| sandbox.debug(&format!("--gpu {target} {program}"), script));
    }
}
