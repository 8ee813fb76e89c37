//! The contexts, and the agent's own calls to them.

use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use hetscope_trace::definition::CPU_BUS;
use rustc_hash::FxHashMap;

use super::errors::Errors;
use super::timing::Timer;
use crate::api::graphics::capture::Shader;
use crate::api::graphics::frames::Counts;
use crate::api::graphics::work;
use crate::device::{self, lock};

/// `glXGetProcAddress` or `eglGetProcAddress`
pub type Finder = unsafe extern "C" fn(*const c_char) -> usize;

/// What contexts that share their objects have together.
#[derive(Default)]
pub struct Group {
    pub number: u64,
    /// While a capture is to come.
    pub programs: Mutex<FxHashMap<u32, Vec<Shader>>>,
}

#[derive(Default)]
pub struct Context {
    pub number: u64,
    pub group: Arc<Group>,
    /// From when it is first current.
    pub finder: Option<Finder>,
    pub is_embedded: bool,
    pub version: (u32, u32),
    pub counts: Counts,
    pub errors: Errors,
    pub timer: Option<Timer>,
    /// Between `glBegin` and `glEnd` we may make no call, and in a list ours would be kept too.
    pub is_in_vertices: bool,
    pub is_in_list: bool,
    pub has_unpack_buffer: bool,
}

/// A context's address, and what it shares.
type Known = (usize, Arc<Group>);

/// By their handles. Each is used only by the thread on which it is current, and is never freed, as it may outlive its handle.
static CONTEXTS: Mutex<Option<FxHashMap<u64, Known>>> = Mutex::new(None);

thread_local! {
    static CURRENT: Cell<*mut Context> = const { Cell::new(std::ptr::null_mut()) };
}

/// Does nothing within itself, as when a call of ours leads to the program's callback.
#[inline]
pub fn with<T>(work: impl FnOnce(&mut Context) -> T) -> Option<T> {
    let current = CURRENT.replace(std::ptr::null_mut());
    // SAFETY: see `CONTEXTS`.
    let result = unsafe { current.as_mut() }.map(work);
    CURRENT.set(current);
    result
}

pub fn add(handle: u64, shared_with: u64) -> usize {
    static COUNT: AtomicU64 = AtomicU64::new(0);

    let (mut all, number) = (lock(&CONTEXTS), COUNT.fetch_add(1, Relaxed));
    let all = all.get_or_insert_default();
    let group = all
        .get(&shared_with)
        .map_or_else(|| Group { number, ..Group::default() }.into(), |it| it.1.clone());
    let context =
        Box::into_raw(Box::new(Context { number, group: group.clone(), ..Context::default() }))
            as usize;
    all.insert(handle, (context, group));
    context
}

/// The driver has made it current. A handle of 0 is none.
pub fn make_current(handle: u64, finder: impl FnOnce() -> Option<Finder>) {
    let known = lock(&CONTEXTS).as_ref().and_then(|it| it.get(&handle)).map(|it| it.0);
    CURRENT.set(if handle == 0 { 0 } else { known.unwrap_or_else(|| add(handle, 0)) } as _);
    with(|context| {
        if context.finder.is_none() {
            context.finder = finder();
            context.meet();
        }
    });
}

/// Calls one of OpenGL's functions, unrecorded, if the context has it. Each argument is an integer or a pointer.
macro_rules! gl {
    ($context:expr, $name:literal $(, $argument:expr)*) => {
        $context.find($name).map(|it| $crate::call::Parameters::pass_to([$($argument as usize),*], it))
    };
}
pub(super) use gl;

impl Context {
    pub fn find(&self, name: &CStr) -> Option<usize> {
        // SAFETY: it takes a string.
        self.finder.map(|it| unsafe { it(name.as_ptr()) }).filter(|&it| it != 0)
    }

    /// The name is one that this version has.
    pub fn integer(&self, name: u32) -> i32 {
        let mut value = 0_i32;
        // SAFETY: the context is current, and our names have one value each.
        unsafe { gl!(self, c"glGetIntegerv", name, &raw mut value) };
        value
    }

    fn text(&self, name: u32) -> &str {
        // SAFETY: the context is current, and its strings last as long as it does.
        let text = unsafe {
            gl!(self, c"glGetString", name).filter(|&it| it != 0).map(|it| CStr::from_ptr(it as _))
        };
        text.unwrap_or_default().to_str().unwrap_or_default()
    }

    fn meet(&mut self) {
        const RENDERER: u32 = 0x1f01;
        const VERSION: u32 = 0x1f02;
        const EXTENSIONS: u32 = 0x1f03;
        static DEVICES: Mutex<Vec<(String, u32)>> = Mutex::new(Vec::new());

        let (version, renderer) = (self.text(VERSION).to_owned(), self.text(RENDERER).to_owned());
        let mut numbers =
            version.split(|it: char| !it.is_ascii_digit()).filter_map(|it| it.parse().ok());
        (self.is_embedded, self.version) = (
            version.starts_with("OpenGL ES"),
            (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)),
        );
        self.errors = Errors::new(self.find(c"glGetError"));
        let has_stamps = if self.is_embedded {
            self.text(EXTENSIONS).contains("GL_EXT_disjoint_timer_query")
        } else {
            self.version >= (3, 3)
        };
        // These stamp a command when they take it, and do its work later.
        let is_software = ["llvmpipe", "softpipe"].iter().any(|it| renderer.starts_with(it));
        if has_stamps && (!is_software || work::times_draws()) {
            let mut devices = lock(&DEVICES);
            let number =
                devices.iter().find(|it| it.0 == renderer).map(|it| it.1).unwrap_or_else(|| {
                    let number = device::number(0);
                    device::describe(
                        number,
                        renderer.as_bytes(),
                        if is_software { CPU_BUS } else { "" },
                    );
                    devices.push((renderer, number));
                    number
                });
            self.timer = Timer::new(self, number);
        }
    }
}
