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
    "libnetcdff",
    "libnetcdf_c++4",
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

/// The runtimes whose threads sleep and wake on locks of their own, by the start of their name.
const SCHEDULERS: &[&str] = &["libomp.", "libomp-", "libiomp5.", "libstarpu"];

/// The libraries that implement devices' APIs, by the start of their name.
const DEVICE_LIBRARIES: &[&str] = &[
    "libOpenCL.",
    "libpocl",
    "libamdocl",
    "libigdrcl",
    "libintelocl",
    "libRusticlOpenCL",
    "libMesaOpenCL",
    "libnvidia-",
    "libcuda.",
    "libcudart",
    "libcupti",
    "libnvToolsExt",
    "libnvtx",
    "libamdhip64",
    "libhsa-runtime64",
    "libhsakmt",
    "libamd_comgr",
    "libroctx",
    "librocprofiler",
];

/// The same for graphics APIs, with the window systems below them.
const GRAPHICS_LIBRARIES: &[&str] = &[
    "libvulkan",
    "libVkLayer",
    "libvkd3d",
    "amdvlk",
    "libGL.",
    "libGLX",
    "libGLdispatch",
    "libGLES",
    "libEGL",
    "libOpenGL.",
    "libglapi",
    "libgallium",
    "libX11",
    "libxcb",
    "libwayland-",
    "libdrm",
];

/// The libraries that launch kernels on a program's behalf.
const KERNEL_LIBRARIES: &[&str] = &[
    "libcublas",
    "libcudnn",
    "libcufft",
    "libcurand",
    "libcusolver",
    "libcusparse",
    "libnccl",
    "librocblas",
    "librocfft",
    "librocrand",
    "librocsolver",
    "librocsparse",
    "libhipblas",
    "libhipfft",
    "libMIOpen",
    "librccl",
];

/// Programs that start a job's ranks, or debug one, and are no part of it.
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
    "eztrace",
    "gdb",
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
            || RUNTIME_PREFIXES.iter().any(|prefix| stem.starts_with(prefix.as_bytes()))
            || KERNEL_LIBRARIES.iter().any(|prefix| stem.starts_with(prefix.as_bytes()))
            || is_driver(path))
}

/// Whether it runs devices or tasks, so that the locks which it takes are part of that.
pub fn is_driver(path: &[u8]) -> bool {
    let mut prefixes = DEVICE_LIBRARIES.iter().chain(SCHEDULERS);
    prefixes.any(|prefix| file_name(path).starts_with(prefix.as_bytes()))
        || is_graphics_driver(path)
}

pub fn is_graphics_driver(path: &[u8]) -> bool {
    GRAPHICS_LIBRARIES.iter().any(|prefix| file_name(path).starts_with(prefix.as_bytes()))
        || path.ends_with(b"_dri.so")
}

/// Whether a name is that of a CUDA, HIP or NVTX function that is linked into the user's own files.
pub fn is_cuda_function(name: &[u8]) -> bool {
    const INTERNALS: &[&str] = &[
        "__cuda",
        "libcudart_static_",
        "__device_stub_",
        "__wrapper__device_stub_",
        "__sti____cuda",
        "__nv_cuda",
        "__hip",
    ];
    let rest =
        name.strip_prefix(b"cuda").or(name.strip_prefix(b"nvtx")).or(name.strip_prefix(b"hip"));
    rest.and_then(<[u8]>::first).is_some_and(u8::is_ascii_uppercase)
        || INTERNALS.iter().any(|start| name.starts_with(start.as_bytes()))
}

pub fn is_agent(path: &[u8]) -> bool {
    file_name(path).starts_with(b"libhetscope-agent")
}

pub fn is_launcher(path: &[u8]) -> bool {
    LAUNCHERS.iter().any(|name| stem(path) == name.as_bytes())
}

/// Whether a mangled name belongs to a language's standard library or a device's API, whose
/// headers put such functions into the user's own files.
pub fn is_standard_function(symbol: &[u8]) -> bool {
    const NAMESPACES: &[&str] = &[
        "St",
        "Sa",
        "9__gnu_cxx",
        "5boost",
        "3MPI",
        "3std",
        "4core",
        "5alloc",
        "2cl",
        "6cudart",
        "5nvtx3",
        "6thrust",
        "2vk",
        "3cub",
    ];
    const OTHERS: &[&str] = &["__rust_", "__rdl_", "__gthread_", "hetscope_", "__hetscope_MOD_"];
    let starts = |name: &[u8], list: &[&str]| list.iter().any(|p| name.starts_with(p.as_bytes()));
    let is_other = |name: &[u8]| starts(name, OTHERS) || is_cuda_function(name);
    match symbol {
        // A function in no namespace. `L` makes it static.
        [b'_', b'Z', b'L' | b'1'..=b'9', rest @ ..] => {
            is_other(&rest[rest.iter().take_while(|b| b.is_ascii_digit()).count()..])
        }
        // `Z` opens a name that is local to a function, `N` a nested one, `K` a const method.
        [b'_', b'Z', rest @ ..] => {
            starts(&rest[rest.iter().take_while(|b| b"ZNK".contains(b)).count()..], NAMESPACES)
        }
        _ => is_other(symbol),
    }
}

/// Whether a source file belongs to the compiler, a standard library, MPI or a device's API.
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
        "/include/CL/",
        "/include/hip/",
        "/nvtx3/",
        "/cuda_runtime.h",
        "/include/crt/",
        "/include/thrust/",
        "/include/cub/",
        "/include/cccl/",
        ".cudafe1.stub.c",
    ];
    const OURS: &[&str] = &["hetscope.h", "hetscope.f90", "eztrace.h"];
    STARTS.iter().any(|start| path.starts_with(start))
        || PARTS.iter().any(|p| path.contains(p))
        || OURS.iter().any(|name| file_name(path.as_bytes()) == name.as_bytes())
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
    fn devices_functions_are_told_from_lookalikes() {
        for name in ["_ZNK2cl12CommandQueue6finishEv", "cudaMalloc", "_Z26__device_stub__Z1kPfPf"] {
            assert!(is_standard_function(name.as_bytes()), "{name}");
        }
        for name in ["_ZN5cloud4stepEv", "cuda_step", "_Z9cuda_stepv", "_Z2clv"] {
            assert!(!is_standard_function(name.as_bytes()), "{name}");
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
