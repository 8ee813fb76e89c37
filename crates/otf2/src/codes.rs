//! The values of the format's enumerations that are used here.

/// The kind of parallelism or of code that something belongs to.
pub mod paradigm {
    pub const USER: u8 = 1;
    pub const COMPILER: u8 = 2;
    pub const OPENMP: u8 = 3;
    pub const MPI: u8 = 4;
    pub const CUDA: u8 = 5;
    pub const PTHREAD: u8 = 7;
    pub const OPENCL: u8 = 19;
    pub const NONE: u8 = 22;
}

/// What a region does.
pub mod region {
    pub const FUNCTION: u8 = 1;
    pub const WRAPPER: u8 = 2;
    pub const CODE: u8 = 4;
    pub const PARALLEL: u8 = 5;
    pub const CRITICAL: u8 = 12;
    pub const BARRIER: u8 = 15;
    pub const IMPLICIT_BARRIER: u8 = 16;
    pub const TASK: u8 = 20;
    pub const ONE_TO_ALL: u8 = 23;
    pub const ALL_TO_ONE: u8 = 24;
    pub const ALL_TO_ALL: u8 = 25;
    pub const OTHER_COLLECTIVE: u8 = 26;
    pub const FILE_IO: u8 = 27;
    pub const POINT_TO_POINT: u8 = 28;
    pub const RMA: u8 = 29;
    pub const DATA_TRANSFER: u8 = 30;
    pub const THREAD_CREATE: u8 = 32;
    pub const THREAD_WAIT: u8 = 33;
    pub const ALLOCATE: u8 = 35;
    pub const DEALLOCATE: u8 = 36;
    pub const REALLOCATE: u8 = 37;
}

/// The kinds of location, and of their groups.
pub mod location {
    pub const THREAD: u8 = 1;
    pub const STREAM: u8 = 2;
    pub const METRIC: u8 = 3;
    pub const PROCESS: u8 = 1;
    pub const ACCELERATOR: u8 = 2;
}

/// What a group's members are. A communicator's are places in the one group of all ranks.
pub mod group {
    pub const ALL_RANKS: u8 = 4;
    pub const RANKS: u8 = 5;
    pub const SELF: u8 = 6;
    pub const OLD_RANKS: u8 = 4;
    pub const OLD_ALL_RANKS: u8 = 6;
}

/// The types of attributes and metrics.
pub mod value {
    pub const U8: u8 = 1;
    pub const U16: u8 = 2;
    pub const U64: u8 = 4;
    pub const I8: u8 = 5;
    pub const I16: u8 = 6;
    pub const I64: u8 = 8;
    pub const FLOAT: u8 = 9;
    pub const DOUBLE: u8 = 10;
    pub const SOURCE: u8 = 20;
}

/// Which ids a location's map turns into those of the archive.
pub mod mapping {
    pub const ATTRIBUTE: u8 = 1;
    pub const REGION: u8 = 3;
    pub const METRIC: u8 = 5;
    pub const COMM: u8 = 6;
    pub const SOURCE: u8 = 9;
}

/// The collective operations in the order of their codes, as MPI names them.
pub const COLLECTIVES: [&str; 17] = [
    "barrier",
    "bcast",
    "gather",
    "gatherv",
    "scatter",
    "scatterv",
    "allgather",
    "allgatherv",
    "alltoall",
    "alltoallv",
    "alltoallw",
    "allreduce",
    "reduce",
    "reduce_scatter",
    "scan",
    "exscan",
    "reduce_scatter_block",
];
/// The code after those: it makes a communicator, a window or the like.
pub const CREATE_HANDLE: u8 = 17;
/// The root of a collective over an intercommunicator, on the root's own side.
pub const ROOT_IS_HERE: u32 = u32::MAX - 1;
/// A group's flag: events give ranks of the world, not places in the group.
pub const GLOBAL_MEMBERS: u32 = 1;
