//! The process's connections to the simulator.

use std::ffi::OsString;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering};
use std::sync::{Mutex, Once, OnceLock, PoisonError};
use std::{env, ptr};

use hetscope_kfd::wire::{self, Message};
use rustix::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use rustix::fs::{MemfdFlags, Mode, OFlags};
use rustix::io::{Errno, IoSlice, retry_on_intr};
use rustix::net::{
    self, AddressFamily, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    SocketAddrUnix, SocketFlags, SocketType,
};
use rustix::process::Signal;
use zerocopy::IntoBytes;

/// All of a program's addresses are below this.
const DEVICE_FILE_BYTES: u64 = 1 << 48;

pub struct Link {
    /// It stands for `/dev/kfd` and for the render node.
    pub device: OwnedFd,
    lifeline: OwnedFd,
    idle: Mutex<Vec<OwnedFd>>,
}

static LINK: AtomicPtr<Link> = AtomicPtr::new(ptr::null_mut());

pub fn folder() -> Option<&'static [u8]> {
    static FOLDER: OnceLock<Option<OsString>> = OnceLock::new();
    FOLDER.get_or_init(|| env::var_os(wire::FOLDER_VARIABLE)).as_deref().map(OsStrExt::as_bytes)
}

pub fn die(why: &str) -> ! {
    static HAS_SAID: AtomicBool = AtomicBool::new(false);
    if !HAS_SAID.swap(true, Ordering::Relaxed) {
        let message = format!("hetscope: {why}, so process {} ends\n", std::process::id());
        // SAFETY: if it is closed, the write fails.
        _ = rustix::io::write(
            unsafe { BorrowedFd::borrow_raw(libc::STDERR_FILENO) },
            message.as_bytes(),
        );
        _ = rustix::process::kill_process(rustix::process::getpid(), Signal::KILL);
    }
    loop {
        std::thread::park();
    }
}

fn connect() -> Result<OwnedFd, Errno> {
    let address =
        SocketAddrUnix::new_abstract_name(wire::socket_name(folder().ok_or(Errno::NOENT)?))?;
    let socket =
        net::socket_with(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
    retry_on_intr(|| net::connect(&socket, &address))?;
    // Once the simulator is gone anyone could take its name, and be handed our memory.
    let is_ours = net::sockopt::socket_peercred(&socket)?.uid == rustix::process::geteuid();
    is_ours.then_some(socket).ok_or(Errno::ACCESS)
}

fn exchange(socket: &OwnedFd, message: &mut Message, files: &[BorrowedFd]) -> Result<(), Errno> {
    let mut room = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2))];
    let mut extra = SendAncillaryBuffer::new(&mut room);
    if !files.is_empty() {
        extra.push(SendAncillaryMessage::ScmRights(files));
    }
    retry_on_intr(|| {
        net::sendmsg(socket, &[IoSlice::new(message.as_bytes())], &mut extra, SendFlags::NOSIGNAL)
    })?;
    let (bytes, _) =
        retry_on_intr(|| net::recv(socket, message.as_mut_bytes(), RecvFlags::empty()))?;
    (bytes == size_of::<Message>()).then_some(()).ok_or(Errno::PIPE)
}

/// A child has no GPU until it opens the driver itself, and must not keep its parent's alive.
extern "C" fn leave_to_parent() {
    // SAFETY: a link is never freed, and this process has one thread, which now forgets it.
    if let Some(link) = unsafe { LINK.swap(ptr::null_mut(), Ordering::AcqRel).as_ref() } {
        // SAFETY: as above.
        unsafe { rustix::io::close(link.lifeline.as_raw_fd()) };
    }
}

impl Link {
    pub fn current() -> Option<&'static Link> {
        // SAFETY: a link is never freed.
        unsafe { LINK.load(Ordering::Acquire).as_ref() }
    }

    pub fn open() -> Result<&'static Link, Errno> {
        static OPENING: Mutex<()> = Mutex::new(());
        static AT_FORK: Once = Once::new();

        let _alone = OPENING.lock();
        if let Some(link) = Link::current() {
            return Ok(link);
        }
        let (lifeline, device) =
            (connect()?, rustix::fs::memfd_create(c"hetscope-gpu", MemfdFlags::CLOEXEC)?);
        if rustix::process::getrlimit(rustix::process::Resource::Fsize).current.is_some() {
            die("the simulated GPU's memory is a file, which `ulimit -f` forbids");
        }
        rustix::fs::ftruncate(&device, DEVICE_FILE_BYTES)?;
        let memory =
            rustix::fs::open(c"/proc/self/mem", OFlags::RDWR | OFlags::CLOEXEC, Mode::empty())?;
        let loader = crate::hidden(c"_amdgpu_r_debug", crate::RUNTIME) as u64;
        exchange(
            &lifeline,
            &mut Message::new(wire::HELLO, loader.as_bytes()),
            &[device.as_fd(), memory.as_fd()],
        )?;
        AT_FORK.call_once(|| {
            // SAFETY: the handler only closes a descriptor.
            unsafe { libc::pthread_atfork(None, None, Some(leave_to_parent)) };
        });
        let link: &Link = Box::leak(Box::new(Link { device, lifeline, idle: Mutex::default() }));
        LINK.store(ptr::from_ref(link).cast_mut(), Ordering::Release);
        Ok(link)
    }

    pub fn is_device(&self, file: BorrowedFd) -> bool {
        let identity = |file| rustix::fs::fstat(file).ok().map(|it| (it.st_dev, it.st_ino));
        identity(file) == identity(self.device.as_fd())
    }

    /// The answer takes the place of the arguments.
    pub fn call(&self, number: u32, arguments: &mut [u8]) -> Result<u32, Errno> {
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let (spare, mut message) = (idle().pop(), Message::new(number, arguments));
        let socket = match spare.map_or_else(connect, Ok) {
            Err(cause @ (Errno::MFILE | Errno::NFILE)) => return Err(cause),
            socket => socket.and_then(|it| exchange(&it, &mut message, &[]).map(|()| it)),
        };
        let Ok(socket) = socket else { die("the simulator is gone") };
        idle().push(socket);
        arguments.iter_mut().zip(message.arguments).for_each(|(to, from)| *to = from);
        if message.number == 0 {
            Ok(message.result)
        } else {
            Err(Errno::from_raw_os_error(message.number as i32))
        }
    }
}
