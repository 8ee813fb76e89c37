//! Follows a program into the programs that it starts, even with an environment of its own making.
//!
//! This runs in `vfork` children too, so it keeps to the stack where it can.

use std::ffi::{CStr, c_char};
use std::mem::MaybeUninit;

use hetscope_trace::layout::{PREFIX_VARIABLE, PROGRAMS};
use hetscope_trace::ring::Status;
use zerocopy::IntoBytes;

use crate::arch::SavedArguments;
use crate::call::{Call, Parameters};
use crate::config::{self, PRELOAD_VARIABLE, VARIABLES, value_of};
use crate::entry::Entry;
use crate::system::Text;
use crate::{files, process, system};

// The forms with no environment parameter go on to the forms with one, which are wrapped here too.
traced! { None;
    execve(path, arguments, environment) PLAIN => replaces(Program::Path(path), 2);
    execvpe(file, arguments, environment) PLAIN => replaces(Program::Name(file), 2);
    execveat(folder, path, arguments, environment, flags) PLAIN => replaces(Program::Descriptor, 3);
    fexecve(fd, arguments, environment) PLAIN => replaces(Program::Descriptor, 2);
    execv(path, arguments) PLAIN => inherits(libc::execve);
    execvp(file, arguments) PLAIN => inherits(libc::execvpe);
    system(command) PLAIN => runs_shell(command);
    popen(command, mode) PLAIN => runs_shell(command);
    // The old versions run a file that is no program as a shell script.
    posix_spawn "@@" "GLIBC_2.15" (pid, path, actions, options, arguments, environment) PLAIN => starts(Program::Path(path), 5);
    posix_spawn "@" "GLIBC_2.2.5" (pid, path, actions, options, arguments, environment) PLAIN => starts(Program::Path(path), 5);
    posix_spawnp "@@" "GLIBC_2.15" (pid, file, actions, options, arguments, environment) PLAIN => starts(Program::Name(file), 5);
    posix_spawnp "@" "GLIBC_2.2.5" (pid, file, actions, options, arguments, environment) PLAIN => starts(Program::Name(file), 5);
}

traced_variadic! { None;
    execl via c"execve" PLAIN => lists(libc::execve, false);
    execle via c"execve" PLAIN => lists(libc::execve, true);
    execlp via c"execvpe" PLAIN => lists(libc::execvpe, false);
}

type Strings = *const *const c_char;
type Exec = unsafe extern "C" fn(*const c_char, Strings, Strings) -> libc::c_int;

/// Lends `words` words: from the stack, or if they are many, mapped. A `vfork` child that goes on
/// to `exec` leaves such a mapping behind in its parent.
#[inline(never)]
fn with_room(words: usize, work: impl FnOnce(Option<&mut [usize]>) -> usize) -> usize {
    let mut small = [MaybeUninit::<usize>::uninit(); 512];
    if let Some(small) = small.get_mut(..words) {
        small.fill(MaybeUninit::new(0));
        // SAFETY: they have just been set.
        return work(Some(unsafe { small.assume_init_mut() }));
    }
    let bytes = words * size_of::<usize>();
    let Ok(memory) = system::map_zeros(bytes) else { return work(None) };
    // SAFETY: the mapping has that size, and nothing borrows it when it is removed.
    unsafe {
        let result = work(Some(std::slice::from_raw_parts_mut(memory.cast(), words)));
        let _ = rustix::mm::munmap(memory, bytes);
        result
    }
}

/// How a call names the program that it starts.
#[derive(Clone, Copy)]
enum Program {
    Path(usize),
    /// Looked for in `PATH`, unless it has a slash.
    Name(usize),
    Descriptor,
}

/// Tells the recorder of a program, so that it can say so if the agent cannot enter it. The path
/// is made absolute, since the recorder has another working folder and `PATH`.
#[inline(never)]
unsafe fn note_program(program: Program) {
    let (Program::Path(name) | Program::Name(name)) = program else { return };
    let access = |path: usize| {
        // SAFETY: the kernel checks the pointer. A wrong one makes `exec` fail, not crash.
        unsafe { crate::arch::system_call(libc::SYS_access, [path, libc::X_OK as usize, 0, 0]) }
    };
    if access(name) == -(libc::EFAULT as isize) {
        return;
    }
    // SAFETY: the kernel could read it.
    let name = unsafe { CStr::from_ptr(name as *const c_char) }.to_bytes();
    let folders = match program {
        Program::Name(_) if !name.contains(&b'/') => {
            config::variable("PATH").unwrap_or(b"/bin:/usr/bin")
        }
        _ => b"",
    };
    let (mut path, mut room) = (Text::EMPTY, [0; 1024]);
    let here = system::read_link(c"/proc/thread-self/cwd", &mut room);
    for folder in folders.split(|&byte| byte == b':') {
        match (folder, name) {
            (_, [b'/', ..]) => path.set(&[name]),
            ([b'/', ..], _) => path.set(&[folder, b"/", name]),
            _ => path.set(&[here, b"/", folder, b"/", name]),
        }
        if access(path.c_str().as_ptr() as usize) == 0 {
            let path = path.c_str().to_bytes_with_nul();
            return system::without_signals(|| files::append_to_shared(PROGRAMS, path));
        }
    }
}

/// What an environment has of the agent's needs.
struct Inherited<'a> {
    preload: &'a [u8],
    has_agent: bool,
    has_settings: bool,
}

impl<'a> Inherited<'a> {
    fn of(given: impl Iterator<Item = &'a CStr> + Clone) -> Inherited<'a> {
        let value = |name| given.clone().find_map(|setting| value_of(setting.to_bytes(), name));
        let preload = value(PRELOAD_VARIABLE).unwrap_or_default();
        // Another recording may have begun inside this one, with another copy of the agent.
        let has_agent = config::preloaded(preload).any(config::is_agent);
        Inherited { preload, has_agent, has_settings: value(PREFIX_VARIABLE).is_some() }
    }

    /// The parts of `LD_PRELOAD=...` with the agent in it.
    fn preload_setting(&self) -> [&'a [u8]; 5] {
        let separator: &[u8] = if self.preload.is_empty() { b"" } else { b":" };
        [PRELOAD_VARIABLE.as_bytes(), b"=", config::get().library.bytes(), separator, self.preload]
    }

    fn missing_settings(&self) -> impl Iterator<Item = &'static Text> + Clone {
        config::get().settings.iter().filter(|text| !self.has_settings && !text.bytes().is_empty())
    }
}

/// For `system` and `popen`, which pass on `environ` without a call that can be wrapped. Other
/// threads may be reading that, so the shell is told to export what it lacks.
#[inline(always)]
unsafe fn runs_shell(mut call: Call<impl Parameters>, command: usize) -> usize {
    // SAFETY: `environ` is well formed, and `command` is a string or null.
    unsafe {
        let inherited = Inherited::of(config::strings(config::environment()));
        if command == 0 || (inherited.has_agent && inherited.has_settings) {
            return call.pass();
        }
        let preload = Some(inherited.preload_setting()).filter(|_| !inherited.has_agent);
        let settings = inherited.missing_settings().map(|text| [text.bytes(), b"", b"", b"", b""]);
        let exports = preload.into_iter().chain(settings).flat_map(|parts| {
            let quoted = parts.into_iter().flatten().flat_map(|byte| match byte {
                b'\'' => br"'\''",
                byte => std::slice::from_ref(byte),
            });
            b"export '".iter().chain(quoted).chain(b"'; ")
        });
        let script = exports.chain(CStr::from_ptr(command as *const c_char).to_bytes());
        with_room(script.clone().count() / size_of::<usize>() + 1, |room| {
            if let Some(room) = room {
                call.parameters.as_mut()[0] = room.as_mut_ptr() as usize;
                room.as_mut_bytes().iter_mut().zip(script).for_each(|(to, from)| *to = *from);
            }
            call.pass()
        })
    }
}

/// Makes the call with the agent's variables in parameter `index`, the environment.
#[inline(always)]
unsafe fn starts(mut call: Call<impl Parameters>, program: Program, index: usize) -> usize {
    // SAFETY: the parameters are as `execve` wants them, and stay so.
    unsafe {
        note_program(program);
        let given = config::strings(call.parameters.as_ref()[index] as Strings);
        let inherited = Inherited::of(given.clone());
        let has_agent = inherited.has_agent;
        if has_agent && inherited.has_settings {
            return call.pass();
        }

        let parts = inherited.preload_setting();
        let text_words =
            parts.iter().map(|part| part.len()).sum::<usize>() / size_of::<usize>() + 1;
        with_room(text_words + given.clone().count() + VARIABLES.len() + 2, |room| {
            let Some(room) = room else { return call.pass() };
            let (text, list) = room.split_at_mut(text_words);
            let bytes = text.as_mut_bytes();
            bytes
                .iter_mut()
                .zip(parts.iter().copied().flatten())
                .for_each(|(to, from)| *to = *from);

            let kept = given
                .clone()
                .filter(|s| has_agent || value_of(s.to_bytes(), PRELOAD_VARIABLE).is_none());
            let ours = inherited.missing_settings();
            let settings = (kept.chain(ours.map(|setting| setting.c_str())))
                .map(|setting| setting.as_ptr() as usize)
                .chain((!has_agent).then_some(text.as_ptr() as usize));
            list.iter_mut().zip(settings).for_each(|(to, from)| *to = from);
            call.parameters.as_mut()[index] = list.as_ptr() as usize;
            call.pass()
        })
    }
}

#[inline(always)]
unsafe fn replaces(call: Call<impl Parameters>, program: Program, index: usize) -> usize {
    process::note_ending(Status::REPLACED);
    // SAFETY: as for `starts`.
    let result = unsafe { starts(call, program, index) };
    process::note_ending(0);
    result
}

#[inline(always)]
unsafe fn inherits(call: Call<[usize; 2]>, exec: Exec) -> usize {
    let [path, arguments] = call.parameters;
    // SAFETY: this is what the C library does itself.
    unsafe { exec(path as _, arguments as _, config::environment()) as usize }
}

/// For the forms that list their arguments, up to a null pointer.
unsafe fn lists(_: &Entry, saved: &SavedArguments, exec: Exec, has_environment: bool) -> usize {
    // SAFETY: it reads up to the null pointer, and one more if an environment follows.
    unsafe {
        let count = (1..).take_while(|&index| saved.integer(index) != 0).count();
        let environment = match has_environment {
            true => saved.integer(count + 2) as Strings,
            false => config::environment(),
        };
        with_room(count + 1, |room| {
            let Some(arguments) = room else { return usize::MAX };
            (arguments.iter_mut().zip(1..)).for_each(|(to, index)| *to = saved.integer(index));
            exec(saved.integer(0) as _, arguments.as_ptr().cast(), environment) as usize
        })
    }
}
