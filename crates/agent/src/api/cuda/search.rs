//! Finds CUPTI: the user's choice, the program's own, the one beside its CUDA, or a toolkit's.

use std::ffi::{CString, c_void};

use hetscope_trace::layout::{CUPTI_IN_TOOLKIT, CUPTI_NAMES, TOOLKIT_VARIABLES, TOOLKITS};
use hetscope_trace::runtime::file_name;

use super::cupti::Cupti;
use crate::call::Parameters;
use crate::{config, loader};

/// From the folder of a library that the program has loaded, in a toolkit and in Python's wheels.
const NEIGHBOURS: [(&str, &[&str]); 2] = [
    (
        "libcudart",
        &[".", "../../cuda_cupti/lib", "../extras/CUPTI/lib64", "../../../extras/CUPTI/lib64"],
    ),
    ("libtorch", &[".", "../../nvidia/cu13/lib", "../../nvidia/cuda_cupti/lib"]),
];

fn open(parts: &[&[u8]]) -> Option<*mut c_void> {
    let path = CString::new(parts.join(&b'/')).ok()?;
    // SAFETY: CUPTI is made to be loaded at run time. It stays for good.
    let library = unsafe { libc::dlopen(path.as_ptr(), libc::RTLD_LAZY | libc::RTLD_LOCAL) };
    (!library.is_null()).then_some(library)
}

/// The address of a function of the driver, which is loaded by now.
pub fn in_driver(name: &std::ffi::CStr) -> Option<usize> {
    loader::symbol(loader::definers(c"cuInit").next()?, name)
}

/// Those that the driver is new enough for, the runtime's own version first.
fn names(loaded: &[CString]) -> Vec<&'static str> {
    let mut version = i32::MAX;
    // SAFETY: it takes the address of an `int`, and needs no `cuInit`.
    in_driver(c"cuDriverGetVersion").map(|ask| unsafe { [&raw mut version as usize].pass_to(ask) });
    let major = |name: &'static str| name.rsplit('.').next().unwrap_or_default();
    let mut names = Vec::from(CUPTI_NAMES);
    names.retain(|name| major(name).parse().is_ok_and(|major: i32| major <= version / 1000));
    names.sort_by_key(|name| {
        let runtime = format!("libcudart.so.{}", major(name));
        !loaded.iter().any(|path| file_name(path.to_bytes()).starts_with(runtime.as_bytes()))
    });
    names
}

fn search() -> Option<*mut c_void> {
    let loaded = loader::libraries();
    let names = names(&loaded);
    let in_folder = |root: &[u8], parts: &[&str]| {
        let in_part = |part: &&str| {
            names.iter().find_map(|name| open(&[root, part.as_bytes(), name.as_bytes()]))
        };
        parts.iter().find_map(in_part)
    };
    let beside = loaded.iter().map(|path| path.to_bytes()).find_map(|path| {
        let name = file_name(path);
        let (_, parts) = NEIGHBOURS.iter().find(|(start, _)| name.starts_with(start.as_bytes()))?;
        in_folder(&path[..path.len() - name.len()], parts)
    });
    let named = TOOLKIT_VARIABLES.into_iter().filter_map(config::variable);
    let mut toolkits = named.filter(|root| !root.is_empty()).chain(TOOLKITS.map(str::as_bytes));
    beside
        .or_else(|| names.iter().find_map(|name| open(&[name.as_bytes()])))
        .or_else(|| toolkits.find_map(|root| in_folder(root, &CUPTI_IN_TOOLKIT)))
}

pub fn cupti() -> Result<Cupti, String> {
    const NONE: &str = "no CUPTI of CUDA 12 or 13 was found; set CUDA_HOME to a toolkit, or \
        HETSCOPE_CUPTI to the library that `pip install nvidia-cuda-cupti` brings";

    // Two copies would fight over the driver, so the program's own goes before the user's choice.
    Cupti::of(match (loader::definers(c"cuptiSubscribe").next(), config::get().cupti()) {
        (Some(own), _) => own,
        (None, Some(path)) => open(&[path]).ok_or_else(|| {
            format!("cannot load {}, which HETSCOPE_CUPTI names", String::from_utf8_lossy(path))
        })?,
        (None, None) => search().ok_or(NONE)?,
    })
}
