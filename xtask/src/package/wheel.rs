//! A wheel with no Python in it, which puts the program beside the interpreter.

use std::fs;

use super::portable::GLIBC_MINOR;
use super::{SUMMARY, VERSION, shell, work, write};

pub fn build() -> anyhow::Result<()> {
    let (folder, name) = (work().join("wheel"), format!("hetscope-{VERSION}"));
    let (about, readme) = (
        folder.join(format!("{name}.dist-info")),
        fs::read_to_string(crate::root().join("README.md"))?,
    );
    write(
        &about.join("METADATA"),
        &format!(
            "Metadata-Version: 2.1\nName: hetscope\nVersion: {VERSION}\nSummary: {SUMMARY}\nLicense: MIT\nDescription-Content-Type: text/markdown\n\n{readme}"
        ),
    )?;
    write(
        &about.join("WHEEL"),
        &format!(
            "Wheel-Version: 1.0\nGenerator: hetscope\nRoot-Is-Purelib: false\nTag: py3-none-manylinux_2_{GLIBC_MINOR}_x86_64\n"
        ),
    )?;
    // The stand-ins for AMD's libraries stay out of a prefix that may be on the loader's path.
    shell(
        &folder,
        &format!(
            r#"mkdir -p {name}.data/{{scripts,data/lib}}
           cp "$STAGE"/bin/hetscope {name}.data/scripts
           cp -r "$STAGE"/lib/hetscope {name}.data/data/lib
           cp -r "$STAGE"/share {name}.data/data
           cp "$STAGE"/share/doc/hetscope/{{LICENSE,NOTICES}} {name}.dist-info
           /usr/bin/python3 -m wheel pack . --dest-dir "$OUT""#
        ),
    )
    .map(drop)
}
