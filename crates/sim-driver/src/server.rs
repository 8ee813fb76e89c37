//! Takes the programs' connections, and keeps their processes.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;
use std::{env, thread};

use hetscope_isa::Target;
use hetscope_kfd::ioctl;
use hetscope_kfd::wire::{self, Message};
use parking_lot::Mutex;
use rustix::io::{Errno, retry_on_intr};
use rustix::net::{
    self, AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendFlags,
    SocketAddrUnix, SocketFlags, SocketType,
};
use rustix::process::Pid;
use tempfile::TempDir;
use zerocopy::{FromZeros, IntoBytes};

use crate::debug::{self, Caller, Targets};
use crate::findings::Findings;
use crate::process::Process;
use crate::{Notice, Outcome, ioctls, topology};

#[derive(Debug, thiserror::Error)]
pub enum DriverError {
    #[error(
        "cannot write the simulated GPU's description: {0}; set TMPDIR to a folder that you can write to"
    )]
    Folder(io::Error),
    #[error("cannot open a socket for the program to reach the simulator: {0}")]
    Socket(io::Error),
}

#[derive(Clone, Copy)]
pub struct Settings {
    pub target: &'static Target,
    /// Compute units: 16, 32, 48 or 64.
    pub units: u32,
    /// For each dispatch.
    pub options: hetscope_sim::Options,
}

pub struct Shared {
    pub settings: Settings,
    pub findings: Findings,
    pub targets: Targets,
    processes: Mutex<HashMap<Pid, Arc<Process>>>,
}

impl Shared {
    pub fn process(&self, pid: Pid) -> Option<Arc<Process>> {
        self.processes.lock().get(&pid).cloned()
    }
}

/// Takes the calls of a debugger that is in the simulator's own process, as `/dev/kfd` would.
pub struct Debuggable {
    shared: Arc<Shared>,
    memory: File,
}

impl Debuggable {
    pub fn call(&self, number: u32, arguments: &mut [u8]) -> io::Result<u32> {
        let caller = Caller { pid: rustix::process::getpid(), memory: &self.memory };
        Ok(match number {
            ioctl::GET_VERSION => {
                ioctls::VERSION.write_to(arguments).map(|()| 0).map_err(|_| Errno::INVAL)
            }
            ioctl::DEBUG => debug::answer(&self.shared, &caller, arguments),
            _ => Err(Errno::NOTTY),
        }?)
    }
}

pub struct Driver {
    shared: Arc<Shared>,
    folder: TempDir,
}

fn listen(folder: &Path) -> Result<OwnedFd, Errno> {
    let socket =
        net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
    net::bind(
        &socket,
        &SocketAddrUnix::new_abstract_name(wire::socket_name(folder.as_os_str().as_bytes()))?,
    )?;
    net::listen(&socket, 128)?;
    Ok(socket)
}

fn receive(socket: &OwnedFd) -> Option<(Message, Vec<OwnedFd>)> {
    let (mut message, mut room) =
        (Message::new_zeroed(), [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))]);
    let mut extra = RecvAncillaryBuffer::new(&mut room);
    let received = retry_on_intr(|| {
        net::recvmsg(
            socket,
            &mut [IoSliceMut::new(message.as_mut_bytes())],
            &mut extra,
            RecvFlags::CMSG_CLOEXEC,
        )
    })
    .ok()?;
    let files = extra.drain().filter_map(|it| {
        if let RecvAncillaryMessage::ScmRights(files) = it { Some(files) } else { None }
    });
    (received.bytes == size_of::<Message>()).then(|| (message, files.flatten().collect()))
}

/// Answers one connection until it ends.
fn serve(shared: &Arc<Shared>, socket: &OwnedFd, pid: Pid) {
    let (mut process, mut is_lifeline) = (shared.process(pid), false);
    while let Some((mut message, files)) = receive(socket) {
        let result = match (<[OwnedFd; 2]>::try_from(files), &process) {
            (Ok(files), _) if message.number == wire::HELLO && !is_lifeline => {
                Process::start(shared.clone(), pid, files, &message).map(|new| {
                    shared.processes.lock().insert(pid, new.clone());
                    new.stand_in_for_old_runtime();
                    (process, is_lifeline) = (Some(new), true);
                })
            }
            (_, Some(process)) => ioctls::answer(process, &mut message),
            _ => Err(Errno::BADF),
        };
        message.number = result.err().map_or(0, |it| it.raw_os_error() as u32);
        _ = retry_on_intr(|| net::send(socket, message.as_bytes(), SendFlags::NOSIGNAL));
    }
    if let Some(process) = process.filter(|_| is_lifeline) {
        process.end();
        // After an `exec`, another may have its number.
        shared.processes.lock().retain(|_, it| !Arc::ptr_eq(it, &process));
        if shared.process(pid).is_none() {
            shared
                .targets
                .leave(pid)
                .into_iter()
                .filter_map(|it| shared.process(it))
                .for_each(|it| it.resume_all());
        }
    }
}

fn accept(shared: &Arc<Shared>, listener: &OwnedFd) {
    while let Ok(socket) = retry_on_intr(|| net::accept_with(listener, SocketFlags::CLOEXEC)) {
        if let Ok(peer) = net::sockopt::socket_peercred(&socket)
            && peer.uid == rustix::process::geteuid()
        {
            let shared = shared.clone();
            // If it fails, the connection closes, and the program says so.
            _ = thread::Builder::new()
                .name("driver".into())
                .spawn(move || serve(&shared, &socket, peer.pid));
        }
    }
}

impl Driver {
    /// `tell` hears of errors as they are found, on other threads.
    pub fn start(settings: Settings, tell: fn(Notice)) -> Result<Driver, DriverError> {
        let make = || {
            let folder =
                tempfile::Builder::new().prefix("hetscope-sim-").rand_bytes(16).tempdir()?;
            topology::write(folder.path(), &settings).map(|()| folder)
        };
        let folder = make().map_err(DriverError::Folder)?;
        let listener = listen(folder.path()).map_err(|cause| DriverError::Socket(cause.into()))?;
        let shared = Arc::new(Shared {
            settings,
            findings: Findings::new(tell),
            targets: Targets::default(),
            processes: Mutex::default(),
        });
        let own = shared.clone();
        thread::Builder::new()
            .name("driver".into())
            .spawn(move || accept(&own, &listener))
            .map_err(DriverError::Socket)?;
        Ok(Driver { shared, folder })
    }

    /// Has the command, and all that it starts, find the simulated GPU and no other.
    pub fn equip(&self, command: &mut Command, shim: &Path) {
        let joined = |first: Option<OsString>, second: Option<OsString>| {
            Vec::from_iter(first.into_iter().chain(second).filter(|it| !it.is_empty()))
                .join(":".as_ref())
        };
        // Last, so that a tracer sees the program's calls as they were made.
        command.env("LD_PRELOAD", joined(env::var_os("LD_PRELOAD"), Some(shim.into())));
        // AddressSanitizer refuses to start behind any other library.
        command.env(
            "ASAN_OPTIONS",
            joined(Some("verify_asan_link_order=0".into()), env::var_os("ASAN_OPTIONS")),
        );
        // Debian's `rocminfo` runs `lsmod`, which a container lacks.
        command
            .env("PATH", joined(Some(self.folder.path().join("bin").into()), env::var_os("PATH")));
        command.env(wire::FOLDER_VARIABLE, self.folder.path());
        // These speak of the machine's own GPUs.
        for variable in [
            "HSA_OVERRIDE_GFX_VERSION",
            "ROCR_VISIBLE_DEVICES",
            "HIP_VISIBLE_DEVICES",
            "CUDA_VISIBLE_DEVICES",
            "GPU_DEVICE_ORDINAL",
        ] {
            command.env_remove(variable);
        }
        // Without it, the runtime's own memory is mapped as the shim needs it.
        command.env_remove("HSA_USERPTR_FOR_PAGED_MEM");
        match self.shared.settings.options.checks {
            // Each allocation then has pages of its own, with a gap after them.
            true => {
                command.env(wire::CHECK_VARIABLE, "1").env("HSA_DISABLE_FRAGMENT_ALLOCATOR", "1")
            }
            false => command.env_remove(wire::CHECK_VARIABLE),
        };
    }

    pub fn debuggable(&self) -> io::Result<Debuggable> {
        Ok(Debuggable {
            shared: self.shared.clone(),
            memory: File::options().read(true).write(true).open("/proc/self/mem")?,
        })
    }

    /// Stops all queues.
    pub fn finish(self) -> Outcome {
        let processes = self.shared.processes.lock().clone();
        processes.values().for_each(|it| it.end());
        self.shared.findings.finish()
    }
}

#[cfg(test)]
mod tests {
    use hetscope_kfd::ioctl::{Allocate, CreateQueue, memory};
    use rustix::fs::MemfdFlags;

    use super::*;
    use crate::profiling::Registers;

    #[test]
    fn random_calls_and_commands_never_panic() -> Result<(), Box<dyn std::error::Error>> {
        const RING: u64 = 1 << 32;
        let target = Target::named("gfx90a").ok_or("no target")?;
        let settings =
            Settings { target, units: topology::USUAL_UNITS, options: Default::default() };
        let driver = Driver::start(settings, |_| {})?;
        let file = || {
            rustix::fs::memfd_create(c"test", MemfdFlags::CLOEXEC)
                .and_then(|it| rustix::fs::ftruncate(&it, 1 << 48).map(|()| it))
        };
        let process = Process::start(
            driver.shared.clone(),
            rustix::process::getpid(),
            [file()?, file()?],
            &Message::new_zeroed(),
        )?;
        // Its thread is not to abort the tests.
        process.end();
        process.space.allocate(&mut Allocate {
            address: RING,
            bytes: 4096,
            flags: memory::WRITABLE,
            ..Allocate::new_zeroed()
        })?;
        let queue = CreateQueue {
            ring: RING,
            ring_bytes: 1024,
            read_pointer: RING + 2048,
            ..CreateQueue::new_zeroed()
        };
        let (mut random, mut registers, mut done) =
            (fastrand::Rng::with_seed(1), Registers::new(&settings).ok_or("no registers")?, [0; 3]);
        for _ in 0..4000 {
            let mut words = [0; 16].map(|_| {
                [0, 1, random.u32(..20), random.u32(..2048), u32::MAX, random.u32(..)]
                    [random.usize(..6)]
            });
            let mut message = Message::new(random.u32(..0x28), words.as_bytes());
            if message.number != hetscope_kfd::ioctl::WAIT_EVENTS
                && message.number != hetscope_kfd::ioctl::FREE_MEMORY
            {
                done[0] += u32::from(ioctls::answer(&process, &mut message).is_ok());
            }
            process.space.put(RING, &words)?;
            process.space.put(queue.read_pointer, &0_u64)?;
            done[1] += u32::from(crate::copies::turn(&process, &queue, 16).is_ok());
            let length = random.u32(..7);
            words[0] = 3 << 30
                | length << 16
                | [0x23, 0x37, 0x3c, 0x40, 0x58, 0x76, 0x79][random.usize(..7)] << 8;
            done[2] +=
                u32::from(registers.run(&process.space, &words[..length as usize + 2]).is_ok());
        }
        assert!(done.iter().all(|it| (100..3900).contains(it)), "{done:?}");
        Ok(())
    }
}
