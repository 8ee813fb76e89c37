//! A Python script's own functions, through CPython's profiling interface, from version 3.9.
//!
//! The interpreter asks whether its streams are terminals while it starts. From there the agent adds
//! an audit hook, which gets the first chance to set a profiler with the interpreter's lock held.

use std::ffi::{CStr, c_char, c_int};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use hetscope_trace::definition::{ModuleId, SiteId, SourceFrame};
use hetscope_trace::layout::Api;
use hetscope_trace::role::Role;
use rustc_hash::FxHashMap;

use crate::arch::{self, Caller};
use crate::call::Parameters;
use crate::device::{self, Names, lock};
use crate::hooks::Plan;
use crate::lane::spans::{self, Origin, Outcome, Tag, Which};
use crate::objects::Object;
use crate::process::PROCESS;
use crate::{config, site, system};

/// Each is kept alive, and a program may compile without end.
const MAX_CODES: usize = 1 << 17;
const CALL: c_int = 0;
const RETURN: c_int = 3;
const TAKES_TUPLE: usize = 1;

macro_rules! interface {
    ($($field:ident = $symbol:literal,)*) => {
        struct Interpreter { $($field: usize,)* }

        impl Interpreter {
            fn of(object: &Object) -> Option<Interpreter> {
                Some(Interpreter { $($field: object.find($symbol)?,)* })
            }
        }
    };
}

interface! {
    add_audit_hook = c"PySys_AddAuditHook",
    set_profile = c"PyEval_SetProfile",
    code_of = c"PyFrame_GetCode",
    line_of = c"PyFrame_GetLineNumber",
    attribute = c"PyObject_GetAttrString",
    set_attribute = c"PyObject_SetAttrString",
    text = c"PyUnicode_AsUTF8",
    item = c"PyTuple_GetItem",
    entry = c"PyDict_GetItemString",
    modules = c"PyImport_GetModuleDict",
    new_function = c"PyCFunction_NewEx",
    retain = c"Py_IncRef",
    release = c"Py_DecRef",
    clear_error = c"PyErr_Clear",
    none = c"_Py_NoneStruct",
}

static PYTHON: OnceLock<Interpreter> = OnceLock::new();
/// The code of `threading.Thread.start`. Not every version has an audit event for a new thread.
static THREAD_START: AtomicUsize = AtomicUsize::new(0);

/// A function of the user's own.
struct Code {
    function: SiteId,
    script: ModuleId,
    file: String,
    name: String,
    /// The addresses that stand for its lines.
    lines: FxHashMap<u32, usize>,
}

#[derive(Default)]
struct Known {
    /// By the address of the code object. None for a library's.
    codes: FxHashMap<usize, Option<Code>>,
    /// The code of each frame whose call is on record. The agent keeps the frame alive meanwhile.
    frames: FxHashMap<usize, usize>,
    scripts: FxHashMap<String, ModuleId>,
    line_count: usize,
    names: Names,
}

/// Its lock is never held while the interpreter could run other code.
#[derive(Default)]
pub struct State(Mutex<Known>);

fn known() -> std::sync::MutexGuard<'static, Known> {
    lock(&PROCESS.python.get().0)
}

pub fn plan(symbol: &str, object: &Object) -> Option<Plan> {
    static IS_ADDED: AtomicBool = AtomicBool::new(false);

    if symbol != "isatty" || !config::get().wants(Some(Api::Python)) {
        return None;
    }
    object.find(c"Py_Initialize")?;
    let Some(python) = Interpreter::of(object) else {
        device::notice(format_args!(
            "this Python is older than 3.9, so its functions are not recorded"
        ));
        return None;
    };
    let python = PYTHON.get_or_init(|| python);
    Some(Plan::watching(move |_| {
        if !IS_ADDED.swap(true, Relaxed) {
            // SAFETY: the function may be called with or without the interpreter's lock.
            system::keeping_errno(|| unsafe {
                [audit as *const () as usize, 0].pass_to(python.add_audit_hook)
            });
        }
    }))
}

// All that follows runs with the interpreter's lock held, and passes it what its interface asks for.

unsafe extern "C" fn audit(event: *const c_char, _: usize, _: usize) -> c_int {
    static IS_SET: AtomicBool = AtomicBool::new(false);

    let Some(python) = PYTHON.get() else { return 0 };
    // SAFETY: see above.
    unsafe {
        if CStr::from_ptr(event) == c"exec" && !IS_SET.swap(true, Relaxed) {
            python.profile_this_thread();
        }
    }
    0
}

/// What `threading` sets as each new thread's profiler. It hands over to one that is cheaper.
unsafe extern "C" fn start_profile(_: usize, arguments: usize) -> usize {
    let Some(python) = PYTHON.get() else { return 0 };
    // SAFETY: see above. A profiler gets a frame, an event and one more argument.
    unsafe {
        python.profile_this_thread();
        let [frame, event] = [0, 1].map(|index| [arguments, index].pass_to(python.item));
        if frame != 0 && event != 0 && python.string(event).as_deref() == Some("call") {
            profile(0, frame, CALL, 0);
        }
        [].pass_to(python.clear_error);
        [python.none].pass_to(python.retain);
    }
    python.none
}

unsafe extern "C" fn profile(_: usize, frame: usize, event: c_int, _: usize) -> c_int {
    let Some(python) = PYTHON.get().filter(|_| event == CALL || event == RETURN) else { return 0 };
    let (caller, tag) = (Caller { sp: arch::stack_pointer(), bp: 0 }, Tag::of_script_frame(frame));
    // SAFETY: see above.
    system::keeping_errno(|| unsafe {
        let code = [frame].pass_to(python.code_of);
        let function = python.function(code);
        [code].pass_to(python.release);
        match function {
            Some(function) if event == CALL => {
                let is_begun = spans::begin(tag, function, caller, Origin::Nowhere, &[]);
                if is_begun && known().frames.insert(frame, code).is_none() {
                    [frame].pass_to(python.retain);
                }
            }
            Some(_) => {
                spans::end(Which::Tagged(tag), caller, Outcome::AsBegun);
                let was_kept = known().frames.remove(&frame).is_some();
                was_kept.then(|| [frame].pass_to(python.release));
            }
            None if event == CALL && code == THREAD_START.load(Relaxed) => {
                python.profile_new_threads()
            }
            None => {}
        }
    });
    0
}

impl Interpreter {
    unsafe fn profile_this_thread(&self) {
        // SAFETY: see above.
        unsafe { [profile as *const () as usize, 0].pass_to(self.set_profile) };
    }

    /// Unless the program has a profiler of its own for them.
    unsafe fn profile_new_threads(&self) {
        const HOOK: &CStr = c"_profile_hook";
        // SAFETY: see above. A method's definition is its name, function, flags and help.
        unsafe {
            let threading =
                [[].pass_to(self.modules), c"threading".as_ptr() as usize].pass_to(self.entry);
            let hook = if threading == 0 {
                0
            } else {
                [threading, HOOK.as_ptr() as usize].pass_to(self.attribute)
            };
            if hook == self.none {
                let method = [
                    c"hetscope".as_ptr() as usize,
                    start_profile as *const () as usize,
                    TAKES_TUPLE,
                    0,
                ];
                let function =
                    [Box::into_raw(Box::new(method)) as usize, 0, 0].pass_to(self.new_function);
                (function != 0).then(|| {
                    [threading, HOOK.as_ptr() as usize, function].pass_to(self.set_attribute)
                });
            }
            [hook].pass_to(self.release);
            [].pass_to(self.clear_error);
        }
    }

    unsafe fn string(&self, object: usize) -> Option<String> {
        // SAFETY: see above. The result is null or a string.
        unsafe {
            let text = if object == 0 { 0 } else { [object].pass_to(self.text) };
            if text == 0 {
                [].pass_to(self.clear_error);
                return None;
            }
            Some(CStr::from_ptr(text as *const c_char).to_string_lossy().into())
        }
    }

    /// Its function, if the code is the user's own and is not left out.
    unsafe fn function(&self, code: usize) -> Option<SiteId> {
        if let Some(known) = known().codes.get(&code) {
            return known.as_ref().map(|code| code.function);
        }
        // SAFETY: see above.
        let [file, qualified, plain] =
            [c"co_filename", c"co_qualname", c"co_name"].map(|field| unsafe {
                let value = [code, field.as_ptr() as usize].pass_to(self.attribute);
                let text = self.string(value);
                [value].pass_to(self.release);
                text
            });
        let Known { codes, scripts, names, .. } = &mut *known();
        if codes.len() >= MAX_CODES {
            return None;
        }
        // SAFETY: see above. No other code can get its address from now on.
        unsafe { [code].pass_to(self.retain) };
        let is_threading = |file: &str| file.ends_with("/threading.py") && !is_own(file, "");
        if file.as_deref().is_some_and(is_threading) && plain.as_deref() == Some("start") {
            THREAD_START.store(code, Relaxed);
        }
        let own = file.zip(qualified.or(plain)).filter(|(file, name)| is_own(file, name));
        let own = own.and_then(|(file, name)| {
            let function = Some(names.site(Api::Python, Role::FUNCTION, name.as_bytes()))
                .filter(|&it| it != site::EXCLUDED)?;
            let file = std::path::absolute(&file)
                .ok()
                .filter(|_| !file.starts_with('<'))
                .map_or(file, |it| it.display().to_string());
            let script = scripts.get(&file).copied().or_else(|| site::add_script(&file))?;
            scripts.insert(file.clone(), script);
            Some(Code { function, script, file, name, lines: FxHashMap::default() })
        });
        codes.entry(code).or_insert(own).as_ref().map(|code| code.function)
    }
}

fn is_own(file: &str, name: &str) -> bool {
    const LIBRARIES: [&str; 4] =
        ["/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3"];
    const EXPRESSIONS: [&str; 4] = ["<listcomp>", "<setcomp>", "<dictcomp>", "<genexpr>"];

    let is_generated = file.starts_with('<') && file != "<stdin>";
    !is_generated
        && !LIBRARIES.iter().any(|it| file.contains(it))
        && !EXPRESSIONS.iter().any(|it| name.ends_with(it))
}

/// An address that stands for the line which this thread's `frame` is at. It needs no lock of the
/// interpreter's, since it only reads what no other thread changes.
pub fn current_line(frame: usize) -> Option<usize> {
    system::keeping_errno(|| {
        let Known { codes, frames, line_count, .. } = &mut *known();
        let Code { script, file, name, lines, .. } =
            codes.get_mut(frames.get(&frame)?)?.as_mut()?;
        // SAFETY: the agent keeps the frame alive.
        let line =
            u32::try_from(unsafe { [frame].pass_to(PYTHON.get()?.line_of) } as c_int).ok()?;
        Some(*lines.entry(line).or_insert_with(|| {
            *line_count += 1;
            let source = SourceFrame {
                function: Some(name.clone()),
                file: Some(file.clone()),
                line: Some(line),
            };
            site::add_script_line(*script, *line_count, source)
        }))
    })
}
