//! How a program reaches the simulator in place of the driver.
//!
//! Each of its threads that is in a call has a connection. The first message on a process's first
//! connection is [`HELLO`], and the process is gone when that connection ends.

/// Names the folder with the socket and with the files that stand in for sysfs.
pub const FOLDER_VARIABLE: &str = "HETSCOPE_SIM";
/// Set if the simulator wants to hear of allocations.
pub const CHECK_VARIABLE: &str = "HETSCOPE_SIM_CHECK";

/// The one that the simulator has.
pub const GPU_ID: u32 = 0x5151;

/// These are numbers that the driver's ioctls do not have. It has the address of the loader's list, and two descriptors: the
/// device's file, in which each byte's offset is its address, and the process's memory.
pub const HELLO: u32 = 0xf0;
/// The runtime has given out memory, of which it has the address and size.
pub const ALLOCATED: u32 = 0xf1;
pub const FREED: u32 = 0xf2;

pub const ARGUMENT_BYTES: usize = 128;

crate::layouts! {
    /// In an answer, `number` is zero or an `errno`, and `result` is what the ioctl returns.
    Message { number: u32, result: u32, arguments: [u8; ARGUMENT_BYTES] }
    /// The answer to mapping memory. Memory that the host cannot reach is to be mapped there again, since a
    /// debugger reaches it through that mapping, and the runtime's is a private one.
    Mapped { call: crate::ioctl::MapMemory, hidden_bytes: u64, is_debugged: u64 }
}

impl Message {
    /// Arguments past [`ARGUMENT_BYTES`] are left out.
    pub fn new(number: u32, given: &[u8]) -> Message {
        let mut arguments = [0; ARGUMENT_BYTES];
        arguments.iter_mut().zip(given).for_each(|(to, from)| *to = *from);
        Message { number, result: 0, arguments }
    }
}

/// The socket is abstract, so that a long folder does no harm. Its name is the folder's own.
pub fn socket_name(folder: &[u8]) -> &[u8] {
    folder.rsplit(|&it| it == b'/').next().unwrap_or(folder)
}
