//! Lets the agent into devices' runtimes, and says what this machine has of devices' APIs.

use std::env;
use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path, PathBuf};

use hetscope_trace::{layout, runtime};

use crate::Warn;

/// Where distributions and container runtimes put NVIDIA's libraries.
const SYSTEM_FOLDERS: [&str; 5] = [
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib64",
    "/usr/lib",
    "/usr/lib/wsl/lib",
    "/usr/local/nvidia/lib64",
];

/// The driver and NVTX load the library that these name, which is by then the preloaded one.
pub(crate) fn cuda_variables(agent: &Path, warn: Warn) -> Vec<(&'static str, OsString)> {
    let mut variables = Vec::new();
    for (name, what) in [
        (layout::CUDA_INJECTION_VARIABLE, "CUDA's calls and work"),
        (layout::NVTX_INJECTION_VARIABLE, "NVTX ranges"),
    ] {
        match env::var_os(name) {
            Some(other) if !other.is_empty() && !runtime::is_agent(other.as_bytes()) => {
                warn(&format!("{name} names another tool, so {what} are not recorded"));
            }
            _ => variables.push((name, agent.into())),
        }
    }
    variables.extend(chosen_cupti().map(|path| (layout::CUPTI_VARIABLE, path.into())));
    variables
}

/// The runtime takes a list, in which another tool may stay.
pub(crate) fn rocm_variables(agent: &Path) -> [(&'static str, OsString); 2] {
    let mut tools = OsString::from(agent);
    if let Some(others) = env::var_os(layout::HSA_TOOLS_VARIABLE) {
        tools.extend([" ".into(), others]);
    }
    [(layout::HSA_TOOLS_VARIABLE, tools), (layout::HSA_OLD_TOOLS_VARIABLE, "1".into())]
}

/// Vulkan's loader takes the layers that it finds in these folders, with nothing installed.
pub(crate) fn vulkan_variable(
    agent: &Path,
) -> Result<(&'static str, OsString), crate::RecordError> {
    const WITHIN: &str = "vulkan/implicit_layer.d/hetscope.json";

    let manifest = serde_json::json!({"file_format_version": "1.1.2", "layer": {
        "name": "VK_LAYER_HETSCOPE_record",
        "type": "GLOBAL",
        "library_path": agent.to_string_lossy(),
        "api_version": "1.4.0",
        "implementation_version": "1",
        "description": "Records calls and frames for hetscope",
        "functions": {"vkNegotiateLoaderLayerInterfaceVersion": "hetscope_negotiate_layer"},
        "disable_environment": {"HETSCOPE_NO_LAYER": "1"},
    }})
    .to_string();
    let path = crate::agent::cache(
        &format!("layer-{:08x}/{WITHIN}", crc32fast::hash(manifest.as_bytes())),
        manifest.as_bytes(),
    )?;
    let mut folders = OsString::from(path.ancestors().nth(3).unwrap_or(&path));
    folders.extend([
        ":".into(),
        env::var_os(layout::LAYERS_VARIABLE)
            .filter(|it| !it.is_empty())
            .unwrap_or("/etc/xdg".into()),
    ]);
    Ok((layout::LAYERS_VARIABLE, folders))
}

pub fn has_library(name: &str) -> bool {
    library_folders().any(|folder| folder.join(name).exists())
}

fn chosen_cupti() -> Option<PathBuf> {
    path::absolute(env::var_os(layout::CUPTI_VARIABLE)?).ok()
}

fn library_folders() -> impl Iterator<Item = PathBuf> {
    let listed = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    Vec::from_iter(env::split_paths(&listed)).into_iter().chain(SYSTEM_FOLDERS.map(Into::into))
}

pub fn has_cuda_driver() -> bool {
    has_library("libcuda.so.1")
}

/// One that the agent would find for a program that brings none.
pub fn cupti() -> Option<PathBuf> {
    if let Some(chosen) = chosen_cupti() {
        return chosen.exists().then_some(chosen);
    }
    let named = layout::TOOLKIT_VARIABLES.into_iter().filter_map(env::var_os).map(PathBuf::from);
    let toolkits = named.chain(layout::TOOLKITS.map(Into::into));
    let folders = toolkits.flat_map(|root| layout::CUPTI_IN_TOOLKIT.map(|part| root.join(part)));
    let paths = library_folders().chain(folders);
    paths
        .flat_map(|folder| layout::CUPTI_NAMES.map(|name| folder.join(name)))
        .find(|it| it.exists())
}

/// The names of the files by which OpenCL's loader finds drivers.
pub fn opencl_drivers() -> Vec<String> {
    let folder = env::var_os("OCL_ICD_VENDORS").filter(|folder| Path::new(folder).is_dir());
    let entries = fs::read_dir(folder.unwrap_or("/etc/OpenCL/vendors".into()));
    let name = |entry: fs::DirEntry| Some(entry.file_name().to_str()?.strip_suffix(".icd")?.into());
    let mut names: Vec<_> = entries.into_iter().flatten().flatten().filter_map(name).collect();
    names.sort();
    names
}
