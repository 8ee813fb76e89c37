//! What the vendors' functions, kernels and copies do, told by their names.

use hetscope_trace::role::{Role, transfer};

pub fn api(call: &str) -> Option<&'static str> {
    let known = [("cu", "cuda"), ("hip", "hip"), ("hsa", "hsa")];
    let call = call.trim_start_matches('_');
    known.into_iter().find(|(start, _)| call.starts_with(start)).map(|(_, api)| api)
}

/// CUPTI appends the version that brought a function, as in `cudaMalloc_v3020`.
pub fn without_version(call: &str) -> &str {
    match call.rsplit_once("_v") {
        Some((name, digits)) if digits.len() > 3 && digits.parse::<u32>().is_ok() => name,
        _ => call,
    }
}

pub fn of_call(name: &str) -> Role {
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    // These describe work, or run it on the host.
    let is_about_work = has(&["Node", "HostFunc", "LaunchAttribute", "Configur"]);
    let work = ["Launch", "Memcpy", "Memset", "MemPrefetch", "memory_async_copy"];
    let verb = name.trim_start_matches(|letter: char| letter.is_ascii_lowercase());
    match name {
        _ if has(&["Synchronize"]) => Role::DEVICE_WAIT,
        _ if has(&work) && !is_about_work => Role::LAUNCH,
        _ if ["Free", "MemFree", "HostFree"].iter().any(|it| verb.starts_with(it)) => Role::RELEASE,
        _ => Role::DEVICE_CALL,
    }
}

pub fn of_kernel(name: &str) -> Role {
    let marks =
        ["ncclKernel", "ncclDevKernel", "ncclSymDevKernel", "ncclSymk", "rccl", "mscclKernel"];
    // Not its parameters, whose types may be NCCL's in any kernel.
    let own = name.split(['(', '<']).next().unwrap_or(name);
    let is_old = own.starts_with("nccl") && own.contains("Kernel");
    match is_old || marks.iter().any(|mark| own.contains(mark)) {
        true => Role::DEVICE_COMMUNICATION,
        false => Role::KERNEL,
    }
}

/// Our name for a copy whose description holds its direction.
pub fn transfer_name(description: &[u8]) -> &'static str {
    const DIRECTIONS: [(&[&str], &str); 5] = [
        (&["HtoD", "HtoA", "HOST_TO_DEVICE"], transfer::TO_DEVICE),
        (&["DtoH", "AtoH", "DEVICE_TO_HOST"], transfer::TO_HOST),
        (&["DtoD", "AtoA", "AtoD", "DtoA", "DEVICE_TO_DEVICE"], transfer::ON_DEVICE),
        (&["PtoP"], transfer::TO_PEER),
        (&["HtoH", "HOST_TO_HOST"], transfer::ON_HOST),
    ];
    let has = |part: &&str| {
        description.windows(part.len()).any(|it| it.eq_ignore_ascii_case(part.as_bytes()))
    };
    DIRECTIONS.iter().find(|(parts, _)| parts.iter().any(has)).map_or(transfer::OTHER, |it| it.1)
}

/// AMD's tools have one direction for copies on a device and between two.
pub fn copy_name(direction: &[u8], is_one_agent: bool) -> &'static str {
    match transfer_name(direction) {
        transfer::ON_DEVICE if !is_one_agent => transfer::TO_PEER,
        name => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_get_their_roles() {
        for (role, names) in [
            (Role::LAUNCH, "cudaLaunchKernelExC cuGraphLaunch hipExtModuleLaunchKernel cuMemsetD8"),
            (Role::DEVICE_WAIT, "cudaStreamSynchronize cuCtxSynchronize hipEventSynchronize"),
            (Role::RELEASE, "cudaFree cudaFreeHost cuMemFree_v2 hipHostFree"),
            (Role::DEVICE_CALL, "cudaGraphAddMemcpyNode cudaLaunchHostFunc cudaStreamWaitEvent"),
        ] {
            names.split(' ').for_each(|name| assert_eq!(of_call(name), role, "{name}"));
        }
    }
}
