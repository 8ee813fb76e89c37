//! NVTX's ranges. Each copy of NVTX hands the agent its table of functions, so they need no CUPTI.
//!
//! Ids and layouts are those of `nvtx3/nvToolsExt.h` and `nvtxTypes.h`.

use std::borrow::Cow;
use std::ffi::{CStr, c_int};

use hetscope_trace::definition::SiteId;
use hetscope_trace::layout::Api;
use hetscope_trace::role::Role;
use rustc_hash::FxHashMap;

use super::state;
use crate::arch::{Caller, CallerRegisters};
use crate::call::peek;
use crate::device::{Names, lock};
use crate::lane::spans::{self, Origin, Outcome, Tag, Which};
use crate::{site, system};

const CALLBACKS_TABLE: u32 = 1;
const CORE: u32 = 1;
const CORE2: u32 = 5;
/// What a push or a pop returns with no tool.
const NO_TRACKING: usize = -2_isize as usize;

#[derive(Default)]
pub struct Known {
    names: Names,
    /// The handle of each domain, and of each registered string, is 1 more than its index.
    texts: Vec<Box<[u8]>>,
    handles: FxHashMap<Box<[u8]>, usize>,
}

/// The address of a name, in one of its forms.
#[derive(Clone, Copy)]
enum Name {
    Ascii(usize),
    Wide(usize),
    Registered(usize),
    /// An `nvtxEventAttributes_t`.
    InAttributes(usize),
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Attributes {
    _before: [u64; 4],
    message_type: u32,
    message: usize,
}

impl Name {
    fn read(self, texts: &[Box<[u8]>]) -> Cow<'_, [u8]> {
        const NONE: Cow<[u8]> = Cow::Borrowed(b"(no name)");
        // SAFETY: the program has passed it as such a name, for the length of its call.
        unsafe {
            match self {
                Name::Ascii(0) | Name::Wide(0) | Name::InAttributes(0) => NONE,
                Name::Ascii(text) => CStr::from_ptr(text as _).to_bytes().into(),
                Name::Wide(text) => {
                    let codes =
                        (0..).map(|at| peek::<u32>(text + 4 * at)).take_while(|&it| it != 0);
                    String::from_iter(codes.filter_map(char::from_u32)).into_bytes().into()
                }
                Name::Registered(handle) => {
                    texts.get(handle.wrapping_sub(1)).map_or(NONE, |text| (**text).into())
                }
                Name::InAttributes(address) => match peek(address) {
                    Attributes { message_type: 1, message, .. } => Name::Ascii(message).read(texts),
                    Attributes { message_type: 2, message, .. } => Name::Wide(message).read(texts),
                    Attributes { message_type: 3, message, .. } => {
                        Name::Registered(message).read(texts)
                    }
                    _ => NONE,
                },
            }
        }
    }

    fn function(self) -> SiteId {
        let Known { names, texts, .. } = &mut *lock(&state().ranges);
        names.site(Api::Cuda, Role::RANGE, &self.read(texts))
    }
}

fn register(name: Name) -> usize {
    let Known { texts, handles, .. } = &mut *lock(&state().ranges);
    let text: Box<[u8]> = name.read(texts).into();
    *handles.entry(text).or_insert_with_key(|text| {
        texts.push(text.clone());
        texts.len()
    })
}

fn push(domain: usize, name: Name, caller: Caller) -> usize {
    spans::begin(
        Tag::of_ranges(domain as u32),
        name.function(),
        caller,
        Origin::Caller(site::USER_FRAMES),
        &[],
    );
    NO_TRACKING
}

fn pop(domain: usize, caller: Caller) -> usize {
    spans::end(Which::Tagged(Tag::of_ranges(domain as u32)), caller, Outcome::Ended(None, &[]));
    NO_TRACKING
}

/// As a range with next to no length.
fn mark(domain: usize, name: Name, caller: Caller) -> usize {
    push(domain, name, caller);
    pop(domain, caller)
}

fn start(name: Name, caller: Caller) -> usize {
    state().started.begin(name.function(), caller, None)
}

fn end(id: usize) -> usize {
    state().started.end(id, "NVTX");
    0
}

/// Each line is a module, an id in it, and that function's parameters and work.
macro_rules! handlers {
    ($caller:ident; $($module:ident $id:literal ($($parameter:ident),*) => $work:expr;)*) => {
        [$({
            extern "C" fn handle($($parameter: usize,)* registers: CallerRegisters) -> usize {
                let $caller = Caller::from(registers);
                let _ = $caller;
                system::keeping_errno(|| $work)
            }
            with_caller!(stub => handle);
            ($module, $id, stub as *const () as usize)
        }),*]
    };
}

type GetTable = unsafe extern "C" fn(u32, &mut *const *mut usize, &mut u32) -> c_int;

/// `NvtxExportTableCallbacks`
#[repr(C)]
struct Callbacks {
    _size: usize,
    get_table: GetTable,
}

#[cfg_attr(not(test), unsafe(no_mangle))]
#[allow(non_snake_case, reason = "NVTX looks for this name")]
unsafe extern "C" fn InitializeInjectionNvtx2(
    export: unsafe extern "C" fn(u32) -> Option<&'static Callbacks>,
) -> c_int {
    let handlers = handlers! { caller;
        CORE 1 (event) => mark(0, Name::InAttributes(event), caller);
        CORE 2 (text) => mark(0, Name::Ascii(text), caller);
        CORE 3 (text) => mark(0, Name::Wide(text), caller);
        CORE 4 (event) => start(Name::InAttributes(event), caller);
        CORE 5 (text) => start(Name::Ascii(text), caller);
        CORE 6 (text) => start(Name::Wide(text), caller);
        CORE 7 (id) => end(id);
        CORE 8 (event) => push(0, Name::InAttributes(event), caller);
        CORE 9 (text) => push(0, Name::Ascii(text), caller);
        CORE 10 (text) => push(0, Name::Wide(text), caller);
        CORE 11 () => pop(0, caller);
        CORE2 1 (domain, event) => mark(domain, Name::InAttributes(event), caller);
        CORE2 2 (_domain, event) => start(Name::InAttributes(event), caller);
        CORE2 3 (_domain, id) => end(id);
        CORE2 4 (domain, event) => push(domain, Name::InAttributes(event), caller);
        CORE2 5 (domain) => pop(domain, caller);
        CORE2 10 (_domain, text) => register(Name::Ascii(text));
        CORE2 11 (_domain, text) => register(Name::Wide(text));
        CORE2 12 (text) => register(Name::Ascii(text));
        CORE2 13 (text) => register(Name::Wide(text));
    };
    // SAFETY: NVTX gives each module's table, of so many addresses of its function pointers.
    unsafe {
        let is_wanted = system::keeping_errno(super::is_wanted);
        let Some(callbacks) = export(CALLBACKS_TABLE).filter(|_| is_wanted) else { return 0 };
        for (module, id, handler) in handlers {
            let (mut table, mut size) = (std::ptr::null(), 0);
            if (callbacks.get_table)(module, &mut table, &mut size) != 0
                && id < size
                && let Some(place) = (*table.add(id as usize)).as_mut()
            {
                *place = handler;
            }
        }
    }
    1
}
