//! The calls of the runtime and the driver, as CUPTI announces them.

use std::cell::Cell;
use std::ffi::CStr;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use hetscope_trace::definition::SiteId;
use hetscope_trace::layout::Api;
use hetscope_trace::role::Role;

use super::cupti::{API_ENTER, CallbackData, DOMAIN_DRIVER_API, DOMAIN_RUNTIME_API};
use super::state;
use crate::arch::{Caller, CallerRegisters};
use crate::device::{Names, lock};
use crate::lane::spans::{self, DEVICE_CALL, Origin, Outcome, Which};
use crate::site;

/// `cudaErrorNotReady` and `CUDA_ERROR_NOT_READY`.
const NOT_READY: u32 = 600;
/// Each API has fewer than 1,000 functions so far.
const CACHED_IDS: usize = 2048;
const ALIASES: usize = 1 << 16;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Kind {
    Launch,
    Wait,
    /// Its result is no status, or is that of an earlier call.
    NeverFails,
    Other,
}

/// By the start of a name, after `cuda` or `cu`.
const KINDS: &[(&str, Kind)] = &[
    ("LaunchHostFunc", Kind::Other),
    ("Launch", Kind::Launch),
    ("GraphLaunch", Kind::Launch),
    ("Memcpy", Kind::Launch),
    ("Memset", Kind::Launch),
    ("CtxSynchronize", Kind::Wait),
    ("DeviceSynchronize", Kind::Wait),
    ("EventSynchronize", Kind::Wait),
    ("ExecutionCtxSynchronize", Kind::Wait),
    ("StreamSynchronize", Kind::Wait),
    ("ThreadSynchronize", Kind::Wait),
    ("CreateChannelDesc", Kind::NeverFails),
    ("GetErrorName", Kind::NeverFails),
    ("GetErrorString", Kind::NeverFails),
    ("GetLastError", Kind::NeverFails),
    ("PeekAtLastError", Kind::NeverFails),
];

/// The name in the user's source, which headers turn into `cuMemcpyHtoD_v2_ptds` or the like.
fn plain_name(name: &str) -> &str {
    let name = name.trim_start_matches('_');
    name.split('_').next().unwrap_or(name)
}

fn kind_of(name: &str) -> Kind {
    let rest = name.strip_prefix("cuda").or(name.strip_prefix("cu")).unwrap_or(name);
    KINDS.iter().find(|(start, _)| rest.starts_with(start)).map_or(Kind::Other, |&(_, kind)| kind)
}

pub struct Calls {
    /// By domain and id: 0, or a site above one more than its [`Kind`].
    functions: Box<[AtomicU64]>,
    names: Mutex<Names>,
    /// The correlation id of a launch inside another call, above that call's, where they differ.
    aliases: Box<[AtomicU64]>,
}

impl Default for Calls {
    fn default() -> Calls {
        // SAFETY: zeros are valid atomics. They cost nothing until they are touched.
        let zeros = |count| unsafe { Box::new_zeroed_slice(count).assume_init() };
        Calls { functions: zeros(2 * CACHED_IDS), names: Mutex::default(), aliases: zeros(ALIASES) }
    }
}

impl Calls {
    #[inline]
    fn function(&self, domain: u32, id: u32, data: &CallbackData) -> (SiteId, Kind) {
        const ALL: [Kind; 4] = [Kind::Launch, Kind::Wait, Kind::NeverFails, Kind::Other];

        let cached = self.functions.get(2 * id as usize + usize::from(domain == DOMAIN_DRIVER_API));
        if let Some(word @ 1..) = cached.map(|word| word.load(Relaxed)) {
            return (SiteId((word >> 8) as u32), ALL[(word as usize - 1) % ALL.len()]);
        }
        let (site, kind) = self.define(data);
        cached.inspect(|word| word.store(u64::from(site.0) << 8 | (kind as u64 + 1), Relaxed));
        (site, kind)
    }

    #[cold]
    fn define(&self, data: &CallbackData) -> (SiteId, Kind) {
        // SAFETY: it is one of CUPTI's constant strings.
        let name =
            (!data.function_name.is_null()).then(|| unsafe { CStr::from_ptr(data.function_name) });
        let name = plain_name(name.and_then(|name| name.to_str().ok()).unwrap_or("(unknown)"));
        let kind = kind_of(name);
        let role = match kind {
            Kind::Launch => Role::LAUNCH,
            Kind::Wait => Role::DEVICE_WAIT,
            Kind::NeverFails | Kind::Other => Role::DEVICE_CALL,
        };
        let define = || lock(&self.names).site(Api::Cuda, role, name.as_bytes());
        (crate::system::keeping_errno(define), kind)
    }

    /// The launch of the recorded call that led to the work with this id.
    pub fn launch_of(&self, correlation: u32) -> u64 {
        let alias = self.aliases[correlation as usize % ALIASES].load(Relaxed);
        u64::from(if (alias >> 32) as u32 == correlation { alias as u32 } else { correlation })
    }
}

thread_local! {
    /// How many of CUDA's calls are under way, and the outermost one's launch or 0.
    static OPEN: Cell<(u32, u32)> = const { Cell::new((0, 0)) };
}

with_caller!(callback => is_called);
pub const CALLBACK: unsafe extern "C" fn() = callback;

extern "C" fn is_called(
    _: usize,
    domain: u32,
    id: u32,
    data: *const CallbackData,
    caller: CallerRegisters,
) {
    if domain != DOMAIN_DRIVER_API && domain != DOMAIN_RUNTIME_API {
        return;
    }
    // SAFETY: CUPTI passes this in both domains.
    let (data, (depth, outermost)) = (unsafe { &*data }, OPEN.get());
    match (data.site == API_ENTER, depth) {
        (true, 0) => {
            let launch = enter(domain, id, data, caller.into());
            OPEN.set((1, launch));
        }
        (true, _) => {
            OPEN.set((depth + 1, outermost));
            if outermost != 0 && data.correlation != outermost {
                let alias = u64::from(data.correlation) << 32 | u64::from(outermost);
                state().calls.aliases[data.correlation as usize % ALIASES].store(alias, Relaxed);
            }
        }
        // The call that started the driver began before anyone listened.
        (false, 0) => {}
        (false, _) => {
            OPEN.set((depth - 1, outermost));
            if depth == 1 {
                exit(domain, id, data, caller.into());
            }
        }
    }
}

/// Returns the call's launch, or 0.
#[inline]
fn enter(domain: u32, id: u32, data: &CallbackData, caller: Caller) -> u32 {
    let (function, kind) = state().calls.function(domain, id, data);
    let (launch, user_frames) = match kind {
        // Two frames that seem the user's may be those that nvcc writes for a kernel template.
        Kind::Launch => (data.correlation, 3),
        _ => (0, site::USER_FRAMES),
    };
    spans::begin(DEVICE_CALL, function, caller, Origin::Caller(user_frames), &[0, launch.into()]);
    launch
}

#[inline]
fn exit(domain: u32, id: u32, data: &CallbackData, caller: Caller) {
    let (function, kind) = state().calls.function(domain, id, data);
    // SAFETY: it is null or points to the function's result.
    let status = || unsafe { data.result.as_ref() }.copied().unwrap_or(0);
    let status = if kind == Kind::NeverFails { 0 } else { status() };
    let launch = if kind == Kind::Launch { data.correlation } else { 0 };
    if launch != 0 && status == 0 {
        state().flusher.note_launch();
    }
    let arguments = [status.into(), launch.into()];
    let outcome = match status {
        NOT_READY => Outcome::FoundNothing,
        _ => Outcome::Ended(Some(function), &arguments),
    };
    spans::end(Which::Tagged(DEVICE_CALL), caller, outcome);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn functions_are_known_by_name() {
        for (full, plain, kind) in [
            ("cuMemcpyHtoDAsync_v2_ptsz", "cuMemcpyHtoDAsync", Kind::Launch),
            ("__cudaLaunchKernel", "cudaLaunchKernel", Kind::Launch),
            ("cudaGraphAddMemcpyNode", "cudaGraphAddMemcpyNode", Kind::Other),
            ("cuMemSetAccess", "cuMemSetAccess", Kind::Other),
            ("cudaLaunchHostFunc_v10000", "cudaLaunchHostFunc", Kind::Other),
            ("cuCtxSynchronize_v2", "cuCtxSynchronize", Kind::Wait),
        ] {
            assert_eq!((plain_name(full), kind_of(plain)), (plain, kind));
        }
    }
}
