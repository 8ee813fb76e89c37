//! What a function does, which fixes the meaning of its calls' arguments.
//!
//! Analyses go by role, never by name, so that a new API needs no change to them.

use serde::{Deserialize, Serialize};

/// An open code: a reader treats a role that it does not know as [`Role::PLAIN`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Role(pub u8);

macro_rules! roles {
    ($($(#[$doc:meta])* $name:ident = $code:literal, $arguments:literal;)*) => {
        impl Role {
            $($(#[$doc])* pub const $name: Role = Role($code);)*

            /// The names of a call's arguments in stored order, separated by commas.
            pub const fn arguments(self) -> &'static str {
                match self.0 {
                    $($code => $arguments,)*
                    _ => "",
                }
            }
        }
    };
}

roles! {
    PLAIN = 0, "";

    /// Takes a lock alone, unless `error` is set. `timed` is 1 while a call that can give up is
    /// under way.
    LOCK = 1, "lock,error,timed";
    LOCK_SHARED = 2, "lock,error,timed";
    UNLOCK = 3, "lock,error";
    CONDITION_WAIT = 4, "condition,lock,error";
    CONDITION_SIGNAL = 5, "condition,error";
    BARRIER_INIT = 6, "barrier,count,error";
    BARRIER = 7, "barrier";
    SEMAPHORE_WAIT = 8, "semaphore,error";
    SEMAPHORE_POST = 9, "semaphore,error";
    /// `thread` is the handle that the new thread's track states.
    THREAD_CREATE = 10, "routine,thread,error";
    THREAD_JOIN = 11, "thread,error,timed";
    /// `pid` is the child whose state changed, and not positive if none did.
    CHILD_WAIT = 12, "pid";

    /// `address` is 0 on failure.
    ALLOCATE = 16, "bytes,address";
    REALLOCATE = 17, "old,bytes,address";
    FREE = 18, "address";

    /// A text note holds the path. `fd` is negative on failure.
    OPEN = 24, "fd,flags";
    CLOSE = 25, "fd,result";
    DUPLICATE = 26, "fd,new";
    /// `bytes` is what was moved, or negative on failure.
    READ = 27, "fd,bytes";
    WRITE = 28, "fd,bytes";
    /// Any other work on an open file, such as a seek or a flush.
    FILE = 29, "fd,result";

    MPI_INIT = 32, "error";
    MPI_FINALIZE = 33, "error,skipped";
    /// Sends one message. With a `request`, it only starts to.
    SEND = 34, "comm,peer,tag,bytes,request,error";
    /// Matches one message. Until it returns, `peer` and `tag` are those asked for.
    RECEIVE = 35, "comm,peer,tag,bytes,request,error";
    /// Posts a receive. A completion note later says what arrived.
    POST = 36, "comm,peer,tag,bytes,request,error";
    SEND_RECEIVE = 37, "comm,peer,tag,bytes,source,source_tag,source_bytes,error";
    /// Makes a persistent request, which sends at each start note or, with `partitions`, once
    /// that many are ready.
    SEND_INIT = 38, "comm,peer,tag,bytes,request,error,partitions";
    POST_INIT = 39, "comm,peer,tag,bytes,request,error";
    /// Looks at a message and leaves it.
    PROBE = 40, "comm,peer,tag,bytes,request,error";
    /// Starts or completes requests, as its notes say. `request` is the first one given.
    /// `any` is 1 while a call is under way that one completion would end.
    REQUESTS = 41, "request,count,error,any";
    REQUEST_FREE = 42, "request,error";
    /// No member leaves before all have come. `bytes` is what this member gives, and `skipped`
    /// counts its collectives on `comm` since the last one that was recorded.
    ALL_TO_ALL = 43, "comm,root,bytes,request,error,skipped";
    ONE_TO_ALL = 44, "comm,root,bytes,request,error,skipped";
    ALL_TO_ONE = 45, "comm,root,bytes,request,error,skipped";
    /// A member depends on those of lower rank.
    PREFIX = 46, "comm,root,bytes,request,error,skipped";
    /// A send that is not complete before its receive is posted.
    SEND_SYNCHRONOUS = 47, "comm,peer,tag,bytes,request,error";

    /// A call of a device's API. `error` is the API's own code, and 0 unless the call failed.
    DEVICE_CALL = 48, "error";
    /// Hands work to a device, and may wait for it. `launch` is not 0, and is unique in the process
    /// but for a call of the same API inside it. `event` is an object that it makes, or 0.
    LAUNCH = 49, "error,launch,event";
    /// Waits for work on a device.
    DEVICE_WAIT = 50, "error";
    /// Makes an object with one reference. `bytes` is the memory that it takes, or 0.
    CREATE = 51, "error,object,bytes";
    RETAIN = 52, "error,object";
    RELEASE = 53, "error,object";
    /// A stretch of the program that it has named itself, or an operator of its framework.
    RANGE = 54, "";
    /// A moment that the program has named itself.
    MARK = 55, "";

    /// On a queue. `launch` is that of the call that launched it, or 0. The grid counts blocks, and
    /// `block` is made by [`pack_block`]. What is unknown is 0.
    KERNEL = 56, "launch,grid_x,grid_y,grid_z,block,registers,shared_bytes";
    /// A copy or a fill, on a queue.
    TRANSFER = 57, "launch,bytes";
    /// A kernel that talks to other devices. With a `comm`, it ends on no member before it has
    /// begun on all, and every member has those of the `comm` in the same order.
    DEVICE_COMMUNICATION = 58, "launch,grid_x,grid_y,grid_z,block,registers,shared_bytes,comm";

    /// A [`Stretch`] of a graphics queue's work. It may lie within others, and was handed over in `frame`.
    GPU_WORK = 59, "launch,stretch,frame";

    /// A function of the program or of a library that computes. Its name may be mangled.
    FUNCTION = 60, "";

    /// Sends, receives and completes what its notes say.
    MESSAGES = 64, "comm,request,error";
    /// Makes a persistent request for a collective of the role `kind`, which has `comm` to itself.
    COLLECTIVE_INIT = 65, "comm,root,bytes,request,error,kind";
    /// Hands over some partitions of a send.
    READY = 66, "request,partitions,error";
    /// Reads or writes another member's memory. `comm` stands for the window.
    REMOTE = 67, "comm,peer,bytes,request,error";

    /// Starts a team of threads and waits for it. No other team at work has the same number.
    FORK = 72, "team";
    /// One thread's part of a team's work.
    SHARE = 73, "team";
    /// Waits for the team of the enclosing share, and may run tasks meanwhile.
    TEAM_BARRIER = 74, "";
    TASK = 75, "";

    /// Shows an image. Unless `frame` is 0, it ends the frame with that number, and has its counts.
    PRESENT = 80, "error,surface,frame,draws,state_changes,uploaded_bytes";
    /// Compiles or links shaders, and may make an object as [`Role::CREATE`] does.
    COMPILE = 81, "error,object";
    /// Copies data for a GPU, or records a command that will.
    UPLOAD = 82, "error,bytes";
    /// Waits for the display.
    ACQUIRE = 83, "error";
}

/// What [`Role::GPU_WORK`] stands for. The code is open, and the outermost come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stretch(pub u64);

impl Stretch {
    pub const SUBMIT: Stretch = Stretch(0);
    pub const BUFFER: Stretch = Stretch(1);
    pub const LABEL: Stretch = Stretch(2);
    pub const PASS: Stretch = Stretch(3);
    pub const DRAW: Stretch = Stretch(4);
}

/// The `peer` or `tag` of a receive that takes any.
pub const ANY: i64 = -1;
/// The `peer` of a call that moves no message.
pub const NOBODY: i64 = -2;
/// The `tag` of the messages that a neighbourhood collective stands for, which have no size.
pub const NEIGHBOURS: i64 = -3;

/// Ends the name of an argument whose word is an IEEE double.
pub const REAL_SUFFIX: &str = ":real";

const BLOCK_BITS: u64 = 21;

/// The threads of a block along x, y and z, as one argument.
pub fn pack_block(sizes: [u64; 3]) -> u64 {
    sizes.iter().rfold(0, |word, &size| word << BLOCK_BITS | size.min((1 << BLOCK_BITS) - 1))
}

pub fn unpack_block(word: u64) -> [u64; 3] {
    [0, 1, 2].map(|axis| (word >> (axis * BLOCK_BITS)) % (1 << BLOCK_BITS))
}

/// The names of transfers, which are the same for every API.
pub mod transfer {
    pub const TO_DEVICE: &str = "copy to device";
    pub const TO_HOST: &str = "copy to host";
    pub const ON_DEVICE: &str = "copy on device";
    pub const TO_PEER: &str = "copy to peer";
    pub const ON_HOST: &str = "copy on host";
    pub const FILL: &str = "fill";
    /// The host gets at a device's memory, and lets go of it.
    pub const MAP: &str = "map";
    pub const UNMAP: &str = "unmap";
    /// Of no known direction.
    pub const OTHER: &str = "copy";
}

impl Role {
    /// Whether its first argument is the error of a device's API.
    pub fn is_device_call(self) -> bool {
        (Role::DEVICE_CALL.0..=Role::RELEASE.0).contains(&self.0)
            || (Role::PRESENT.0..=Role::ACQUIRE.0).contains(&self.0)
    }

    /// Whether it belongs on a queue.
    pub fn is_device_work(self) -> bool {
        (Role::KERNEL.0..=Role::GPU_WORK.0).contains(&self.0)
    }

    pub fn is_collective(self) -> bool {
        (Role::ALL_TO_ALL.0..=Role::PREFIX.0).contains(&self.0)
    }

    /// Whether the program's own work goes on inside it.
    #[inline]
    pub fn is_container(self) -> bool {
        matches!(self, Role::RANGE | Role::FUNCTION | Role::FORK | Role::SHARE | Role::TASK)
    }

    /// Whether later calls make no sense without it, so that it is never left out.
    pub fn is_structural(self) -> bool {
        matches!(self, Role::MPI_INIT | Role::MPI_FINALIZE)
            || matches!(self, Role::SEND_INIT | Role::POST_INIT | Role::COLLECTIVE_INIT)
    }

    /// Whether the call says nothing but its times in a process that has one thread.
    pub fn is_plain_when_alone(self) -> bool {
        (Role::PLAIN.0..=Role::THREAD_JOIN.0).contains(&self.0)
    }
}
