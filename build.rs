//! Builds the agent as a shared library, for the binary to embed.
//!
//! Cargo cannot depend on another package's shared library, nor give one symbol versions with
//! GNU ld. So this builds the static library and links it by hand.

use std::env;
use std::error::Error;
use std::path::PathBuf;
use std::process::Command;

fn main() -> Result<(), Box<dyn Error>> {
    for path in ["crates/agent", "crates/names", "crates/trace", "Cargo.lock", "Cargo.toml"] {
        println!("cargo::rerun-if-changed={path}");
    }
    println!("cargo::rerun-if-env-changed=CC");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let target = env::var("TARGET")?;
    // Beside the profiles' folders, so that checking, testing and releasing share one build.
    let build = out.ancestors().nth(4).unwrap_or(&out).join("agent-build");

    let mut cargo = Command::new(env::var("CARGO")?);
    cargo.args(["build", "--locked", "--package", "hetscope-agent", "--profile", "agent"]);
    cargo.args(["--target", &target]).arg("--target-dir").arg(&build);
    for variable in ["RUSTC_WORKSPACE_WRAPPER", "RUSTFLAGS", "CARGO_ENCODED_RUSTFLAGS"] {
        cargo.env_remove(variable);
    }
    run(cargo)?;

    let mut link = Command::new(env::var_os("CC").unwrap_or("cc".into()));
    link.args(["-shared", "-o"]).arg(out.join("libhetscope-agent.so"));
    link.arg("-Wl,--whole-archive").arg(build.join(target).join("agent/libhetscope_agent.a"));
    link.args([
        "-Wl,--no-whole-archive,--gc-sections,--strip-debug,--build-id,-Bsymbolic",
        "-Wl,--version-script=crates/agent/exports.map,-soname,libhetscope-agent.so",
        // Binding lazily would run the loader inside signal handlers and the allocator.
        "-Wl,-z,defs,-z,now,-z,nodelete,-z,noexecstack",
        // Loading the system's libgcc_s would keep a program from loading its own newer one.
        "-static-libgcc",
        "-Wl,--as-needed",
        "-ldl",
        "-lpthread",
    ]);
    run(link)
}

fn run(mut command: Command) -> Result<(), Box<dyn Error>> {
    let status = command.status().map_err(|cause| format!("cannot start {command:?}: {cause}"))?;
    if status.success() { Ok(()) } else { Err(format!("{command:?} failed: {status}").into()) }
}
