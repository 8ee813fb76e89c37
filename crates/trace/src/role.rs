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
    MPI_FINALIZE = 33, "error";
    /// Sends one message. With a `request`, it only starts to.
    SEND = 34, "comm,peer,tag,bytes,request,error";
    /// Matches one message. Until it returns, `peer` and `tag` are those asked for.
    RECEIVE = 35, "comm,peer,tag,bytes,request,error";
    /// Posts a receive. A completion note later says what arrived.
    POST = 36, "comm,peer,tag,bytes,request,error";
    SEND_RECEIVE = 37, "comm,peer,tag,bytes,source,source_tag,source_bytes,error";
    /// Makes a persistent request, which sends at each start note.
    SEND_INIT = 38, "comm,peer,tag,bytes,request,error";
    POST_INIT = 39, "comm,peer,tag,bytes,request,error";
    /// Looks at a message and leaves it.
    PROBE = 40, "comm,peer,tag,bytes,request,error";
    /// Starts or completes requests, as its notes say. `request` is the first one given.
    /// `any` is 1 while a call is under way that one completion would end.
    REQUESTS = 41, "request,count,error,any";
    REQUEST_FREE = 42, "request,error";
    /// No member leaves before all have come. `bytes` is what this member gives.
    ALL_TO_ALL = 43, "comm,root,bytes,request,error";
    ONE_TO_ALL = 44, "comm,root,bytes,request,error";
    ALL_TO_ONE = 45, "comm,root,bytes,request,error";
    /// A member depends on those of lower rank.
    PREFIX = 46, "comm,root,bytes,request,error";
    /// A send that is not complete before its receive is posted.
    SEND_SYNCHRONOUS = 47, "comm,peer,tag,bytes,request,error";
}

/// The `peer` or `tag` of a receive that takes any.
pub const ANY: i64 = -1;
/// The `peer` of a call that moves no message.
pub const NOBODY: i64 = -2;

impl Role {
    /// Whether the call says nothing but its times in a process that has one thread.
    pub fn is_plain_when_alone(self) -> bool {
        (Role::PLAIN.0..=Role::THREAD_JOIN.0).contains(&self.0)
    }
}
