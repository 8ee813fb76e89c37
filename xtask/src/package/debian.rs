//! Debian's packages: the tool, and each library that stands in for one of AMD's, with its headers.

use std::{env, fs};

use super::portable::GLIBC_MINOR;
use super::{SUMMARY, VERSION, shell, work, write};

const LIBRARIES: &str = "usr/lib/x86_64-linux-gnu";

struct Package {
    name: String,
    section: &'static str,
    depends: String,
    summary: String,
    description: &'static str,
    /// Fills the current folder.
    script: String,
}

fn tool() -> Package {
    Package {
        name: "hetscope".into(),
        section: "devel",
        depends: format!("libc6 (>= 2.{GLIBC_MINOR}), libgcc-s1 | libgcc1"),
        summary: SUMMARY.into(),
        description: "It records a program's MPI, OpenMP, thread, I/O, GPU and graphics calls\n \
                      with no rebuild, and says who waited for whom and what a fix would save.\n \
                      It also analyses, simulates and debugs AMD GPUs' kernels.",
        script: r#"mkdir -p usr/{lib,include,share/lintian/overrides}
            cp -r "$STAGE"/{bin,share} usr
            cp -r "$STAGE"/lib/hetscope usr/lib
            cp "$STAGE"/include/hetscope.{h,f90} usr/include
            mv usr/share/zsh/{site-functions,vendor-completions}
            rm usr/share/doc/hetscope/{LICENSE,NOTICES}
            gzip -9n usr/share/man/man1/*
            cp "$ROOT"/xtask/src/package/lintian-overrides usr/share/lintian/overrides/hetscope"#
            .into(),
    }
}

/// `stem` is the library's name after `lib`, and `module` its name for pkg-config.
fn library(stem: &str, major: u32, module: &str, headers: &str, purpose: &str) -> [Package; 2] {
    let name = format!(
        "lib{stem}{}{major}",
        if stem.ends_with(|it: char| it.is_ascii_digit()) { "-" } else { "" }
    );
    let headers = Package {
        name: format!("lib{stem}-dev"),
        section: "libdevel",
        depends: format!("{name} (= {VERSION})"),
        summary: format!("{purpose} (development files)"),
        description: "These are the headers and the pkg-config file of hetscope's own\n implementation of AMD's interface.",
        script: format!(
            r#"mkdir -p {LIBRARIES}/pkgconfig usr/include
               cp -r "$STAGE"/include/{headers} usr/include
               cp -P "$STAGE"/lib/lib{stem}.so {LIBRARIES}
               sed 's|^prefix=.*|prefix=/usr|; s|-L[^ ]* ||' "$STAGE"/lib/pkgconfig/{module}.pc > {LIBRARIES}/pkgconfig/{module}.pc"#
        ),
    };
    let script = format!(
        r#"mkdir -p {LIBRARIES}
           cp "$STAGE"/lib/lib{stem}.so.{major} {LIBRARIES}
           echo 'lib{stem} {major} {name} (>= {VERSION})' > DEBIAN/shlibs
           echo 'activate-noawait ldconfig' > DEBIAN/triggers"#
    );
    let description = "This library is hetscope's own implementation of AMD's interface, and takes\n the place of AMD's.";
    [
        Package {
            name,
            section: "libs",
            depends: format!("libc6 (>= 2.{GLIBC_MINOR})"),
            summary: purpose.into(),
            description,
            script,
        },
        headers,
    ]
}

pub fn build() -> anyhow::Result<()> {
    let last_commit = |format: &str| {
        shell(crate::root(), &format!("git log -1 --format='{format}'"))
            .map(|it| it.trim().to_owned())
    };
    let given =
        env::var("DEBFULLNAME").and_then(|name| Ok(format!("{name} <{}>", env::var("DEBEMAIL")?)));
    let (maintainer, date) = (given.or_else(|_| last_commit("%an <%ae>"))?, last_commit("%cD")?);
    let [licence, notices] =
        ["LICENSE", "NOTICES"].map(|it| work().join("stage/share/doc/hetscope").join(it));
    let copyright = fs::read_to_string(licence)?
        + "\nThe file NOTICES.gz beside this one has the licences of the libraries within.\n";
    let changes = format!(
        "hetscope ({VERSION}) unstable; urgency=medium\n\n  * Release {VERSION}.\n\n -- {maintainer}  {date}\n"
    );

    let dbgapi =
        library("rocm-dbgapi", 0, "amd-dbgapi", "amd-dbgapi", "control of waves on AMD GPUs");
    let aqlprofile = library(
        "hsa-amd-aqlprofile64",
        1,
        "hsa-amd-aqlprofile64",
        "aqlprofile*.h",
        "packets for AMD GPUs' counters and traces",
    );
    for Package { name, section, depends, summary, description, script } in
        [tool()].into_iter().chain(dbgapi).chain(aqlprofile)
    {
        let folder = work().join(&name);
        shell(&folder, &format!("mkdir DEBIAN; {script}"))?;
        let documents = folder.join("usr/share/doc").join(&name);
        write(&documents.join("copyright"), &copyright)?;
        write(&documents.join("changelog"), &changes)?;
        fs::copy(&notices, documents.join("NOTICES"))?;
        let kib = shell(
            &documents,
            "gzip -9n changelog NOTICES; du -sk --apparent-size ../../.. | cut -f1",
        )?;
        let multiarch =
            if name.starts_with("lib") { "Source: hetscope\nMulti-Arch: same\n" } else { "" };
        write(
            &folder.join("DEBIAN/control"),
            &format!(
                "Package: {name}\n{multiarch}Version: {VERSION}\nArchitecture: amd64\nMaintainer: {maintainer}\nInstalled-Size: {kib}\
             Depends: {depends}\nSection: {section}\nPriority: optional\nDescription: {summary}\n {description}\n"
            ),
        )?;
        shell(
            &folder,
            r#"find usr -type f -exec md5sum {} + > DEBIAN/md5sums
            chmod -R go=rX .
            dpkg-deb --root-owner-group -Zxz --build . "$OUT""#,
        )?;
    }
    Ok(())
}
