//! Which code is not the user's. The agent unwinds past it, and reports look past it.

/// Libraries that make traced calls on a program's behalf, by the part of the name before the
/// first dot.
const RUNTIME_LIBRARIES: &[&str] = &[
    "libc",
    "libm",
    "libdl",
    "librt",
    "libpthread",
    "libgcc_s",
    "libstdc++",
    "libc++",
    "libc++abi",
    "libgfortran",
    "libifcore",
    "libifcoremt",
    "libflang",
    "libgomp",
    "libomp",
    "libiomp5",
    "libucp",
    "libuct",
    "libucs",
    "libucm",
    "libucc",
    "libfabric",
    "libhwloc",
    "libnuma",
    "libibverbs",
    "librdmacm",
    "libudev",
    "libimpi",
];

/// The same, for families whose members share the start of their name.
const RUNTIME_PREFIXES: &[&str] = &[
    "ld-",
    "libc-2",
    "libpthread-2",
    "libmpi",
    "libmpich",
    "libopen-pal",
    "libopen-rte",
    "libpmi",
    "mca_",
    "libmca_",
    "pmix_mca_",
    "libevent_",
    "libuct_",
    "libpsm",
    "libmlx",
    "libhetscope",
];

/// Programs that start a job's ranks and are no part of it.
const LAUNCHERS: &[&str] = &[
    "mpirun",
    "mpiexec",
    "orterun",
    "orted",
    "prterun",
    "prted",
    "prte",
    "hydra_pmi_proxy",
    "hydra_bstrap_proxy",
    "mpirun_rsh",
    "mpispawn",
    "srun",
    "aprun",
    "jsrun",
    "hetscope",
];

/// The part of a path after its last slash.
pub fn file_name(path: &[u8]) -> &[u8] {
    path.rsplit(|&byte| byte == b'/').next().unwrap_or(path)
}

fn stem(path: &[u8]) -> &[u8] {
    file_name(path).split(|&byte| byte == b'.').next().unwrap_or(path)
}

pub fn is_runtime_library(path: &[u8]) -> bool {
    let stem = stem(path);
    let is_library = file_name(path).windows(3).any(|part| part == b".so");
    is_library
        && (RUNTIME_LIBRARIES.iter().any(|name| stem == name.as_bytes())
            || RUNTIME_PREFIXES.iter().any(|prefix| stem.starts_with(prefix.as_bytes())))
}

pub fn is_agent(path: &[u8]) -> bool {
    file_name(path).starts_with(b"libhetscope-agent")
}

pub fn is_launcher(path: &[u8]) -> bool {
    LAUNCHERS.iter().any(|name| stem(path) == name.as_bytes())
}

/// Whether a mangled name belongs to a language's standard library, whose headers put such
/// functions into the user's own files.
pub fn is_standard_function(symbol: &[u8]) -> bool {
    const NAMESPACES: &[&str] =
        &["St", "Sa", "9__gnu_cxx", "5boost", "3MPI", "3std", "4core", "5alloc"];
    const OTHERS: &[&str] = &["__rust_", "__rdl_", "__gthread_"];
    let starts = |name: &[u8], list: &[&str]| list.iter().any(|p| name.starts_with(p.as_bytes()));
    match symbol {
        [b'_', b'Z', b'L', rest @ ..] => {
            starts(&rest[rest.iter().take_while(|b| b.is_ascii_digit()).count()..], OTHERS)
        }
        // `Z` opens a name that is local to a function, `N` a nested one, `K` a const method.
        [b'_', b'Z', rest @ ..] => {
            starts(&rest[rest.iter().take_while(|b| b"ZNK".contains(b)).count()..], NAMESPACES)
        }
        _ => starts(symbol, OTHERS),
    }
}

/// Whether a source file belongs to the compiler, a standard library or MPI.
pub fn is_system_source(path: &str) -> bool {
    const STARTS: &[&str] = &["/usr/include/", "/usr/local/include/", "/rustc/", "library/"];
    const PARTS: &[&str] = &[
        "/include/c++/",
        "/lib/gcc/",
        "/lib/clang/",
        "/sysroot/usr/include/",
        "/include/boost/",
        "/include/openmpi/",
        "/lib/rustlib/",
    ];
    STARTS.iter().any(|start| path.starts_with(start)) || PARTS.iter().any(|p| path.contains(p))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn runtime_libraries_are_told_from_lookalikes() {
        for path in
            ["/lib/libc.so.6", "/lib64/libc-2.28.so", "/o/libmpi.so.40", "/o/mca_pml_ob1.so"]
        {
            assert!(is_runtime_library(path.as_bytes()), "{path}");
        }
        for path in ["/usr/lib/liblammps.so.0", "/a/libcrypto.so", "/a/libmine.so", "/a/mca_solver"]
        {
            assert!(!is_runtime_library(path.as_bytes()), "{path}");
        }
    }

    #[test]
    fn standard_functions_are_told_by_namespace() {
        for name in
            ["_ZNSt5mutex4lockEv", "_ZL20__gthread_mutex_lockP15pthread_mutex_t", "_ZSt4lock"]
        {
            assert!(is_standard_function(name.as_bytes()), "{name}");
        }
        for name in ["main", "_ZN6Solver4stepEv", "_Z4workSt6vectorIiE", "_ZL6helperv", "_Z"] {
            assert!(!is_standard_function(name.as_bytes()), "{name}");
        }
    }
}
