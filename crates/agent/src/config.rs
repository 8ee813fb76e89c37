//! What the recorder asks for, from the environment as it was at start-up.

use std::cell::UnsafeCell;
use std::ffi::{CStr, c_char};

use hetscope_trace::layout::{
    Api, CLOCK_VARIABLE, COLLECT_VARIABLE, CUDA_INJECTION_VARIABLE, CUPTI_VARIABLE, HOST_VARIABLE,
    HSA_OLD_TOOLS_VARIABLE, HSA_TOOLS_VARIABLE, LAYERS_VARIABLE, MODULES_VARIABLE,
    MONITOR_VARIABLE, NVTX_INJECTION_VARIABLE, PREFIX_VARIABLE, RECORDER_VARIABLE,
    RING_PREFIX_VARIABLE,
};
use hetscope_trace::runtime::file_name;
pub use hetscope_trace::runtime::is_agent;

use crate::system::Text;

unsafe extern "C" {
    static environ: *const *const c_char;
}

pub const PRELOAD_VARIABLE: &str = "LD_PRELOAD";
/// The variables that a child needs besides `LD_PRELOAD`.
pub const VARIABLES: [&str; 14] = [
    PREFIX_VARIABLE,
    RING_PREFIX_VARIABLE,
    MODULES_VARIABLE,
    CLOCK_VARIABLE,
    HOST_VARIABLE,
    RECORDER_VARIABLE,
    MONITOR_VARIABLE,
    CUPTI_VARIABLE,
    CUDA_INJECTION_VARIABLE,
    NVTX_INJECTION_VARIABLE,
    HSA_TOOLS_VARIABLE,
    HSA_OLD_TOOLS_VARIABLE,
    COLLECT_VARIABLE,
    LAYERS_VARIABLE,
];

/// Copies, since programs overwrite their environment to change their title in `ps`.
pub struct Config {
    /// `NAME=value` for each of [`VARIABLES`], or nothing.
    pub settings: [Text; VARIABLES.len()],
    /// This library, as `LD_PRELOAD` names it.
    pub library: Text,
    /// A bit for each [`Api`] to record. Launchers pass the settings on, and have none.
    apis: u32,
}

struct Shared(UnsafeCell<Config>);

// SAFETY: only `read` writes to it, once, before any wrapper is bound.
unsafe impl Sync for Shared {}

static CONFIG: Shared = Shared(UnsafeCell::new(Config {
    settings: [Text::EMPTY; VARIABLES.len()],
    library: Text::EMPTY,
    apis: 0,
}));

pub fn environment() -> *const *const c_char {
    // SAFETY: reads a pointer.
    unsafe { environ }
}

pub fn is_readable() -> bool {
    // A program that has called `clearenv` has been through our constructor.
    !environment().is_null()
}

/// The strings of a list such as `environ`.
///
/// # Safety
/// `list` is null or ends in a null pointer, and outlives the iterator.
pub unsafe fn strings<'a>(list: *const *const c_char) -> impl Iterator<Item = &'a CStr> + Clone {
    // SAFETY: it stops at the first null pointer.
    (0..).map_while(move |index| unsafe {
        let string = if list.is_null() { return None } else { *list.add(index) };
        (!string.is_null()).then(|| CStr::from_ptr(string))
    })
}

/// The value in `NAME=value`, if that is the name.
pub fn value_of<'a>(setting: &'a [u8], name: &str) -> Option<&'a [u8]> {
    setting.strip_prefix(name.as_bytes())?.strip_prefix(b"=")
}

pub fn variable(name: &str) -> Option<&'static [u8]> {
    // SAFETY: the C library keeps `environ` well formed.
    unsafe { strings(environment()) }.find_map(|setting| value_of(setting.to_bytes(), name))
}

/// The libraries in a value of `LD_PRELOAD`.
pub fn preloaded(list: &[u8]) -> impl Iterator<Item = &[u8]> {
    list.split(|byte| b": ".contains(byte))
}

/// Called once, by the thread that binds the entries.
pub fn read() -> &'static Config {
    // SAFETY: see `Shared`.
    let config = unsafe { &mut *CONFIG.0.get() };
    for (setting, name) in config.settings.iter_mut().zip(VARIABLES) {
        if let Some(value) = variable(name) {
            setting.set(&[name.as_bytes(), b"=", value]);
        }
    }
    let mut libraries = preloaded(variable(PRELOAD_VARIABLE).unwrap_or_default());
    if let Some(path) = libraries.find(|path| is_agent(path)) {
        config.library.set(&[path]);
    }
    // SAFETY: the kernel gives every program the path that started it.
    let is_launcher = unsafe {
        let path = libc::getauxval(libc::AT_EXECFN) as *const c_char;
        !path.is_null() && hetscope_trace::runtime::is_launcher(CStr::from_ptr(path).to_bytes())
    };
    let modules = config.value(MODULES_VARIABLE).unwrap_or_default().split(|&byte| byte == b',');
    let is_listed =
        |api: &Api| !api.is_module() || modules.clone().any(|it| it == api.name().as_bytes());
    let apis = Api::ALL.into_iter().filter(is_listed).fold(0, |bits, api| bits | 1 << api as u32);
    config.apis = if is_launcher || config.prefix().is_empty() { 0 } else { apis };
    config
}

pub fn get() -> &'static Config {
    // SAFETY: see `Shared`.
    unsafe { &*CONFIG.0.get() }
}

impl Config {
    fn value(&self, name: &str) -> Option<&[u8]> {
        self.settings.iter().find_map(|setting| value_of(setting.bytes(), name))
    }

    pub fn prefix(&self) -> &[u8] {
        self.value(PREFIX_VARIABLE).unwrap_or_default()
    }

    /// The trace's folder, with its last slash.
    pub fn folder(&self) -> &[u8] {
        let prefix = self.prefix();
        &prefix[..prefix.len() - file_name(prefix).len()]
    }

    pub fn ring_prefix(&self) -> &[u8] {
        self.value(RING_PREFIX_VARIABLE).unwrap_or(self.prefix())
    }

    pub fn home_host(&self) -> Option<&[u8]> {
        self.value(HOST_VARIABLE)
    }

    pub fn recorder(&self) -> &CStr {
        let mut settings = self.settings.iter().map(|setting| setting.c_str().to_bytes_with_nul());
        let value = settings.find_map(|setting| value_of(setting, RECORDER_VARIABLE));
        value.and_then(|path| CStr::from_bytes_with_nul(path).ok()).unwrap_or_default()
    }

    pub fn cupti(&self) -> Option<&[u8]> {
        self.value(CUPTI_VARIABLE).filter(|path| !path.is_empty())
    }

    pub fn collection(&self) -> Option<&[u8]> {
        self.value(COLLECT_VARIABLE)
    }

    pub fn allows_cycle_counter(&self) -> bool {
        self.value(CLOCK_VARIABLE) != Some(b"monotonic")
    }

    /// Whether to wrap the functions of `api`, or with `None`, those that are never recorded.
    pub fn wants(&self, api: Option<Api>) -> bool {
        api.map_or_else(|| !self.prefix().is_empty(), |api| self.apis & 1 << api as u32 != 0)
    }
}
