//! What a process's threads share, and its life: start, fork and end.
//!
//! A process gets its files at its first traced call. All its state is in memory that the kernel
//! zeroes in a forked child, however it was forked, so the child simply starts anew.

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use hetscope_trace::chunk::Contents;
use hetscope_trace::definition::{ClockPoint, Definition, ProcessInfo};
use hetscope_trace::layout::Api;
use hetscope_trace::ring::DEFINITION_BYTES;
use rustix::io::Errno;
use rustix::mm::Advice;
use rustix::thread::futex;

use crate::device::Lazy;
use crate::files::{self, Files};
use crate::hooks::Endings;
use crate::lane::{self, Lanes};
use crate::site::{SiteIndex, SiteTable};
use crate::system::{self, Text};
use crate::{api, arch, clock, config, device, focus};

/// Recording has stopped, and the reason is on record.
pub struct Stopped;

/// Slow paths run on a stack of their own, since a signal handler's may be tiny.
const STACK_BYTES: usize = 256 << 10;

#[repr(C, align(4096))]
pub struct Process {
    pub sites: SiteTable,
    stack: UnsafeCell<[u8; STACK_BYTES]>,
    /// 0 if free, 1 if held, 2 if also waited for.
    lock: AtomicU32,
    /// Not that of a `vfork` child, which shares this memory.
    pid: AtomicU32,
    /// Ticks and nanoseconds.
    born: [AtomicU64; 2],
    /// Set once `files` exist. They are only read from then on.
    has_files: AtomicBool,
    has_waiting_definitions: AtomicBool,
    /// Whether a thread has been asked to cancel.
    pub has_cancelled: AtomicBool,
    /// Where to count lost calls once no more threads can get a slot, or 0.
    lost_counter: AtomicU64,
    /// How many ranks its job has, and so share a cap on the trace's size, or 0.
    pub ranks: AtomicU32,
    pub endings: Endings,
    pub annotations: Lazy<api::annotations::State>,
    pub python: Lazy<api::python::State>,
    pub starpu: Lazy<api::starpu::State>,
    pub devices: Lazy<device::State>,
    pub cuda: Lazy<api::cuda::State>,
    pub rocm: Lazy<api::rocm::State>,
    pub opencl: Lazy<api::opencl::State>,
    pub graphics: Lazy<api::graphics::State>,
    files: UnsafeCell<Files>,
    shared: UnsafeCell<Shared>,
}

// SAFETY: `stack` and `shared` are used under `lock`, and `files` as `has_files` says.
unsafe impl Sync for Process {}

// SAFETY: every field is valid when zeroed.
pub static PROCESS: Process = unsafe { std::mem::zeroed() };

/// The state behind the lock.
pub struct Shared {
    has_started: bool,
    pub lanes: Lanes,
    pub sites: SiteIndex,
    pub series: u16,
}

/// Called once per program, before any wrapper is bound.
pub fn prepare() {
    system::find_thread_flag();
    lane::prepare();
    wipe_on_fork();
    note_birth();
    // SAFETY: the handler stays loaded for good.
    unsafe { libc::pthread_atfork(None, None, Some(after_fork)) };
}

fn wipe_on_fork() {
    let address = (&raw const PROCESS).cast_mut().cast();
    // SAFETY: it covers whole pages, and zeros are valid.
    let _ = unsafe { rustix::mm::madvise(address, size_of::<Process>(), Advice::LinuxWipeOnFork) };
}

fn note_birth() {
    let now = clock::point();
    PROCESS.pid.store(system::process_id(), Relaxed);
    PROCESS.born[0].store(now.ticks, Relaxed);
    PROCESS.born[1].store(now.ns, Relaxed);
}

/// In the parent this does nothing.
pub extern "C" fn after_fork() {
    let pid = PROCESS.pid.load(Relaxed);
    // An earlier handler may have made a traced call, and so started this process already.
    if pid == system::process_id() {
        return;
    }
    if pid != 0 {
        // SAFETY: this kernel does not wipe, and there is no other thread.
        unsafe { (&raw const PROCESS).cast_mut().write_bytes(0, 1) };
    }
    lane::forget_after_fork();
    files::close_inherited();
    note_birth();
}

#[cfg(not(test))]
#[used]
#[unsafe(link_section = ".fini_array")]
static DESTRUCTOR: extern "C" fn() = {
    extern "C" fn destruct() {
        note_ending(hetscope_trace::ring::Status::EXITED);
    }
    destruct
};

/// Notes that the process is about to end, or with 0, that it will not after all. Calls made
/// later, by other destructors and threads, are still recorded.
pub fn note_ending(ending: u64) {
    let Some(files) = PROCESS.files().filter(|_| PROCESS.is_own()) else { return };
    if ending != 0 {
        device::finish();
    }
    lane::settle(arch::stack_pointer());
    files.status().ended_ticks.store(clock::ticks(), Relaxed);
    files.status().ending.store(ending, Release);
    if ending != 0 && files.has_remote_ring() {
        let _ = PROCESS.locked(|_| {
            files.save_ring();
            Ok(())
        });
    }
}

/// Opens all that recording will need, while the trace can still be reached.
pub fn prepare_to_lose_rights() {
    let is_recording = Api::ALL.into_iter().any(|api| config::get().wants(Some(api)));
    if is_recording && PROCESS.is_own() {
        let _ = PROCESS.locked(|shared| {
            // A child that it forks later can create no files, and counts its calls there.
            let mut path = Text::EMPTY;
            let _ = files::map_overflow(&mut path);
            PROCESS.files().ok_or(Stopped)?.keep_ring();
            lane::provide(shared)
        });
    }
}

impl Process {
    pub fn pid(&self) -> u32 {
        self.pid.load(Relaxed)
    }

    pub fn born(&self) -> ClockPoint {
        let [ticks, ns] = self.born.each_ref().map(|word| word.load(Relaxed));
        clock::in_chosen_ticks(ClockPoint { ticks, ns })
    }

    /// Tells it from the processes that it was forked from. It is 0 until it is known.
    #[inline]
    pub fn birth(&self) -> u64 {
        self.born[1].load(Relaxed)
    }

    /// False in a `vfork` child.
    pub fn is_own(&self) -> bool {
        self.pid() == system::process_id()
    }

    pub fn files(&self) -> Option<&Files> {
        // SAFETY: see `has_files`.
        self.has_files.load(Acquire).then(|| unsafe { &*self.files.get() })
    }

    /// Runs `work` alone, with signals blocked and plenty of stack, on a process that has started.
    pub fn locked<T>(
        &self,
        work: impl FnOnce(&mut Shared) -> Result<T, Stopped>,
    ) -> Result<T, Stopped> {
        let guarded = || {
            // SAFETY: the lock is held.
            let shared = unsafe { &mut *self.shared.get() };
            if !std::mem::replace(&mut shared.has_started, true) {
                self.start(shared);
            }
            self.files().ok_or(Stopped).and_then(|_| work(shared))
        };
        system::without_signals(|| {
            if self.lock.compare_exchange(0, 1, Acquire, Relaxed).is_err() {
                while self.lock.swap(2, Acquire) != 0 {
                    let _ = futex::wait(&self.lock, futex::Flags::PRIVATE, 2, None);
                }
            }
            let top = self.stack.get() as usize + STACK_BYTES;
            // SAFETY: the lock gives this thread the stack.
            let result = system::through_c(guarded, |run, job| unsafe {
                arch::call_on_stack(job, run, top)
            });
            if self.lock.swap(0, Release) == 2 {
                let _ = futex::wake(&self.lock, futex::Flags::PRIVATE, 1);
            }
            result.unwrap_or(Err(Stopped))
        })
    }

    fn start(&self, shared: &mut Shared) {
        static UNSEEN: AtomicU64 = AtomicU64::new(0);

        if self.pid() == 0 {
            note_birth();
        }
        let mut scratch = [[0; 4096]; 2];
        let clock_domain = clock::choose(&mut scratch[0]);
        let born = self.born();

        // SAFETY: nothing reads them before `has_files` is set.
        if let Err(error) = unsafe { &mut *self.files.get() }.create(self.pid(), born.ns) {
            let mut path = Text::EMPTY;
            let counter = files::map_overflow(&mut path).map_or(&UNSEEN, |[lost, reason, _]| {
                reason.store(error.raw_os_error() as u64, Relaxed);
                lost
            });
            return self.lost_counter.store(counter.as_ptr() as u64, Release);
        }
        self.has_files.store(true, Release);

        let [executable, arguments] = &mut scratch;
        let system = rustix::system::uname();
        let info = ProcessInfo {
            pid: self.pid(),
            parent_pid: rustix::process::getppid()
                .map_or(0, |pid| pid.as_raw_nonzero().get() as u32),
            host: system.nodename().to_bytes().into(),
            executable: system::read_link(c"/proc/thread-self/exe", executable).into(),
            arguments: system::read_start(c"/proc/thread-self/cmdline", arguments).into(),
            clock_domain,
            started: born.ticks,
            unix_offset_ns: clock::unix_offset_ns(),
        };
        let first =
            [Definition::Process(info), Definition::Clock(born), Definition::Clock(clock::point())];
        let shortest = focus::get().map(|focus| focus.shortest_ns).filter(|&ns| ns > 0);
        let mut first = first.into_iter().chain(shortest.map(Definition::Shortest));
        let _ = first.try_for_each(|definition| shared.define(&definition));
        if focus::get().is_some_and(|focus| focus.max_bytes.is_some()) {
            let mut path = Text::EMPTY;
            let _ = files::map_overflow(&mut path);
        }
    }

    /// Puts the reason on record.
    pub fn stop(&self, error: Errno) -> Stopped {
        if let Some(files) = self.files() {
            files.status().error.store(error.raw_os_error() as u64, Relaxed);
            self.lost_counter.store(files.status().lost.as_ptr() as u64, Release);
        }
        Stopped
    }

    pub fn has_stopped(&self) -> bool {
        self.lost_counter.load(Relaxed) != 0
    }

    /// For a call on a thread that has no slot.
    pub fn count_lost_call(&self) {
        let counter = self.lost_counter.load(Acquire) as *const AtomicU64;
        // SAFETY: it is null or points into a mapping that stays for good.
        let counter = unsafe { counter.as_ref() }.or(self.files().map(|f| &f.status().lost));
        if let Some(counter) = counter {
            counter.fetch_add(1, Relaxed);
        }
    }

    /// Hands on a chunk of events, after the definitions that it may refer to. Signals must be
    /// blocked. `shared` is given if the lock is held.
    pub fn append_events(
        &self,
        contents: Contents,
        payload: &[u8],
        shared: Option<&mut Shared>,
    ) -> Result<(), Stopped> {
        match shared {
            Some(shared) => shared.flush_definitions()?,
            None if self.has_waiting_definitions.load(Acquire) => {
                self.locked(Shared::flush_definitions)?;
            }
            None => {}
        }
        let files = self.files().ok_or(Stopped)?;
        let cap = focus::get().and_then(|focus| focus.max_bytes);
        cap.map_or(Ok(()), |cap| files.check_cap(cap, self.ranks.load(Relaxed), payload.len()))
            .and_then(|()| files.append(contents, payload))
            .map_err(|error| self.stop(error))
    }

    pub fn define(&self, definition: &Definition) {
        let _ = self.locked(|shared| shared.define(definition));
    }
}

impl Shared {
    /// The header's room for definitions, and how much of it is used.
    fn waiting(&mut self) -> Result<(&'static Files, &mut [u8], usize), Stopped> {
        let files = PROCESS.files().ok_or(Stopped)?;
        let used = files.status().definitions_state.load(Relaxed) as u32 as usize;
        // SAFETY: the room is mapped, and `self` stands for the lock.
        let room = unsafe { std::slice::from_raw_parts_mut(files.definitions(), DEFINITION_BYTES) };
        Ok((files, room, used.min(DEFINITION_BYTES)))
    }

    /// Once this returns, the definition survives the process.
    pub fn define(&mut self, definition: &Definition) -> Result<(), Stopped> {
        for _ in 0..2 {
            let (files, room, used) = self.waiting()?;
            let Some(size) = definition.encode(&mut room[used..]) else {
                self.flush_definitions()?;
                continue;
            };
            let state = &files.status().definitions_state;
            let mut check = crc32fast::Hasher::new_with_initial((state.load(Relaxed) >> 32) as u32);
            check.update(&room[used..used + size]);
            state.store(u64::from(check.finalize()) << 32 | (used + size) as u64, Release);
            PROCESS.has_waiting_definitions.store(true, Release);
            return Ok(());
        }
        Err(PROCESS.stop(Errno::MSGSIZE))
    }

    fn flush_definitions(&mut self) -> Result<(), Stopped> {
        let (files, room, used) = self.waiting()?;
        if used > 0 {
            let status = files.status();
            let sequence = status.definitions_sequence.load(Relaxed);
            let contents = Contents::definitions(sequence as u32, used);
            files.append(contents, &room[..used]).map_err(|error| PROCESS.stop(error))?;
            status.definitions_state.store(0, Release);
            status.definitions_sequence.store(sequence + 1, Release);
            PROCESS.has_waiting_definitions.store(false, Release);
        }
        Ok(())
    }
}
