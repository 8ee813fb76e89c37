//! `hetscope libraries`

use std::fs;
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Context;

use crate::output;

const AQLPROFILE: &str = "libhsa-amd-aqlprofile64.so.1";
const DBGAPI: &str = "librocm-dbgapi.so.0";

/// Their paths start from their own folder, so the prefix can be moved.
const DBGAPI_PACKAGE: &str = "prefix=${pcfiledir}/../..

Name: amd-dbgapi
Description: Control of waves on AMD GPUs, from hetscope
Version: 0.77.4
Cflags: -I${prefix}/include
Libs: -L${prefix}/lib -lrocm-dbgapi
";
const AQLPROFILE_PACKAGE: &str = "prefix=${pcfiledir}/../..

Name: hsa-amd-aqlprofile64
Description: Packets for AMD GPUs' counters and thread traces, from hetscope
Version: 1.0.0
Cflags: -I${prefix}/include
Libs: -L${prefix}/lib -lhsa-amd-aqlprofile64
";

const FILES: [(&str, &str, &[u8]); 7] = [
    ("lib", AQLPROFILE, include_bytes!(concat!(env!("OUT_DIR"), "/libhsa-amd-aqlprofile64.so.1"))),
    ("lib/pkgconfig", "hsa-amd-aqlprofile64.pc", AQLPROFILE_PACKAGE.as_bytes()),
    ("include", "aqlprofile.h", include_bytes!("../include/aqlprofile.h")),
    ("include", "aqlprofile_v1.h", include_bytes!("../include/aqlprofile_v1.h")),
    ("lib", DBGAPI, include_bytes!(concat!(env!("OUT_DIR"), "/librocm-dbgapi.so.0"))),
    ("lib/pkgconfig", "amd-dbgapi.pc", DBGAPI_PACKAGE.as_bytes()),
    ("include/amd-dbgapi", "amd-dbgapi.h", include_bytes!("../include/amd-dbgapi.h")),
];

/// Install the libraries that stand in for AMD's aqlprofile and ROCdbgapi, with their headers.
#[derive(clap::Args)]
pub struct Arguments {
    /// The folder in which to fill lib and include
    prefix: PathBuf,
}

pub fn run(Arguments { prefix }: &Arguments) -> anyhow::Result<ExitCode> {
    for (folder, name, bytes) in FILES {
        replace(&prefix.join(folder), name, |draft| fs::write(draft, bytes))?;
    }
    // The linker looks for these names, and the HSA runtime loads the first.
    for (name, file) in [("libhsa-amd-aqlprofile64.so", AQLPROFILE), ("librocm-dbgapi.so", DBGAPI)]
    {
        replace(&prefix.join("lib"), name, |draft| symlink(file, draft))?;
    }
    Ok(ExitCode::SUCCESS)
}

/// By renaming, since a running program may have the old file mapped.
fn replace(
    folder: &Path,
    name: &str,
    make: impl FnOnce(&Path) -> io::Result<()>,
) -> anyhow::Result<()> {
    let (path, draft) = (folder.join(name), folder.join(format!(".{name}.{}", std::process::id())));
    (fs::create_dir_all(folder).and_then(|()| make(&draft)))
        .and_then(|()| fs::rename(&draft, &path))
        .with_context(|| format!("cannot write {}", path.display()))?;
    output::print_text(&format!("{}\n", path.display()))
}
