//! Builds the shared libraries, for the binary to embed.
//!
//! Cargo cannot depend on another package's shared library, nor give one symbol versions with
//! GNU ld. So this builds static libraries and links them by hand.

use std::env;
use std::error::Error;
use std::path::PathBuf;
use std::process::Command;

/// Each one's folder in `crates`, and its file.
const LIBRARIES: [(&str, &str); 4] = [
    ("agent", "libhetscope-agent.so"),
    ("aqlprofile-capi", "libhsa-amd-aqlprofile64.so.1"),
    ("dbgapi-capi", "librocm-dbgapi.so.0"),
    ("sim-shim", "libhetscope-sim.so"),
];
const THEIR_CRATES: [&str; 7] =
    ["aqlprofile", "dbgapi", "graphics", "isa", "kfd", "names", "trace"];

fn main() -> Result<(), Box<dyn Error>> {
    for folder in LIBRARIES.iter().map(|it| it.0).chain(THEIR_CRATES) {
        println!("cargo::rerun-if-changed=crates/{folder}");
    }
    println!("cargo::rerun-if-changed=Cargo.lock");
    println!("cargo::rerun-if-changed=Cargo.toml");
    println!("cargo::rerun-if-env-changed=CC");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let target = env::var("TARGET")?;
    // Beside the profiles' folders, so that checking, testing and releasing share one build.
    let build = out.ancestors().nth(4).unwrap_or(&out).join("agent-build");

    // Apart, since the features that the debugger's library asks of shared crates would break those that are preloaded.
    for is_debuggers in [false, true] {
        let folders =
            LIBRARIES.iter().map(|it| it.0).filter(|it| it.starts_with("dbgapi") == is_debuggers);
        let mut cargo = Command::new(env::var("CARGO")?);
        cargo.args(["build", "--locked", "--profile", "agent"]);
        cargo.args(folders.map(|folder| format!("--package=hetscope-{folder}")));
        cargo.args(["--target", &target]).arg("--target-dir").arg(&build);
        for variable in ["RUSTC_WORKSPACE_WRAPPER", "RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS"] {
            cargo.env_remove(variable);
        }
        run(cargo)?;
    }

    for (folder, file) in LIBRARIES {
        let archive = format!("agent/libhetscope_{}.a", folder.replace('-', "_"));
        let mut link = Command::new(env::var_os("CC").unwrap_or("cc".into()));
        link.args(["-shared", "-o"]).arg(out.join(file));
        link.arg("-Wl,--whole-archive").arg(build.join(&target).join(archive));
        link.args([
            "-Wl,--no-whole-archive,--gc-sections,--strip-debug,--build-id,-Bsymbolic",
            &format!("-Wl,--version-script=crates/{folder}/exports.map,-soname,{file}"),
            // Binding lazily would run the loader inside signal handlers and the allocator.
            "-Wl,-z,defs,-z,now,-z,nodelete,-z,noexecstack",
            // Loading the system's libgcc_s would keep a program from loading its own newer one.
            "-static-libgcc",
            "-Wl,--as-needed",
            "-ldl",
            "-lm",
            "-lpthread",
        ]);
        run(link)?;
    }
    Ok(())
}

fn run(mut command: Command) -> Result<(), Box<dyn Error>> {
    let status = command.status().map_err(|cause| format!("cannot start {command:?}: {cause}"))?;
    if status.success() { Ok(()) } else { Err(format!("{command:?} failed: {status}").into()) }
}
