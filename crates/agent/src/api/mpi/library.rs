//! Finds the MPI library that the program has loaded, and knows the two families' binary layouts.

use std::ffi::{CStr, c_int, c_void};
use std::sync::{Mutex, OnceLock};

use hetscope_trace::definition::Definition;
use hetscope_trace::layout::Api;
use hetscope_trace::role::{ANY, NOBODY};

use crate::call::{Parameters, peek};
use crate::loader::{self, symbol};
use crate::process::PROCESS;
use crate::{config, entry, lane, system};

/// What each family's `mpi.h` fixes.
pub struct Abi {
    /// Handles are pointers in Open MPI and `int`s in MPICH.
    pub handle_bytes: usize,
    any_source: i32,
    pub in_place: usize,
    /// `MPI_STATUS_IGNORE`, which is also `MPI_STATUSES_IGNORE`.
    pub no_status: usize,
    pub status_bytes: usize,
    /// `MPI_CART`
    pub grid: i32,
    error_in_status: u64,
    error_truncated: u64,
    /// The bits of an error code that hold its class.
    error_class: u64,
}

const OPEN_MPI: Abi = Abi {
    handle_bytes: 8,
    any_source: -1,
    in_place: 1,
    no_status: 0,
    status_bytes: 24,
    grid: 1,
    error_in_status: 18,
    error_truncated: 15,
    error_class: u64::MAX,
};

const MPICH: Abi = Abi {
    handle_bytes: 4,
    any_source: -2,
    in_place: usize::MAX,
    no_status: 1,
    status_bytes: 20,
    grid: 2,
    error_in_status: 17,
    error_truncated: 14,
    error_class: 0x7f,
};

/// Room for either family's `MPI_Status`.
pub type StatusRoom = [u64; 3];

#[derive(Clone, Copy)]
pub struct Status {
    pub peer: i64,
    pub tag: i64,
    pub bytes: u64,
    pub error: i32,
    pub is_cancelled: bool,
}

impl Abi {
    #[inline(always)]
    fn is_mpich(&self) -> bool {
        self.handle_bytes == MPICH.handle_bytes
    }

    /// A handle that came in a register.
    #[inline(always)]
    pub fn handle(&self, register: usize) -> usize {
        if self.is_mpich() { register as u32 as usize } else { register }
    }

    /// # Safety
    /// `array` holds more than `index` handles.
    #[inline(always)]
    pub unsafe fn handle_at(&self, array: usize, index: usize) -> usize {
        let address = array + index * self.handle_bytes;
        // SAFETY: up to the caller.
        unsafe { if self.is_mpich() { peek::<u32>(address) as usize } else { peek(address) } }
    }

    /// The error that a receive is recorded with. One that lacked room has still taken its message.
    #[inline(always)]
    pub fn receive_error(&self, result: usize) -> u64 {
        let error = crate::call::int(result);
        if error != 0 && error & self.error_class == self.error_truncated { 0 } else { error }
    }

    /// Whether each status says if its request is done.
    #[inline(always)]
    pub fn is_error_in_status(&self, error: u64) -> bool {
        error & self.error_class == self.error_in_status
    }

    /// A rank as the trace stores it.
    #[inline(always)]
    pub fn peer(&self, rank: i32) -> i64 {
        match rank {
            0.. => rank.into(),
            _ if rank == self.any_source => ANY,
            _ => NOBODY,
        }
    }

    /// # Safety
    /// `array` holds more than `index` statuses.
    #[inline(always)]
    pub unsafe fn status_at(&self, array: usize, index: usize) -> Status {
        let address = array + index * self.status_bytes;
        // SAFETY: up to the caller.
        let (source, tag, error, bytes, is_cancelled) = unsafe {
            if self.is_mpich() {
                let [low, high, source, tag, error] = peek::<[i32; 5]>(address);
                let bytes = u64::from(high as u32 >> 1) << 32 | u64::from(low as u32);
                (source, tag, error, bytes, high & 1 != 0)
            } else {
                let [source, tag, error, cancelled] = peek::<[i32; 4]>(address);
                (source, tag, error, peek(address + 16), cancelled != 0)
            }
        };
        Status { peer: self.peer(source), tag: tag.into(), bytes, error, is_cancelled }
    }
}

/// The functions that the agent calls itself. None of them communicates.
#[derive(Clone, Copy)]
pub enum Query {
    TypeSize,
    CommRank,
    CommIsInter,
    CommGroup,
    CommRemoteGroup,
    GroupSize,
    GroupTranslate,
    GroupFree,
    GroupRank,
    IsInitialised,
    Topology,
    Dimensions,
    Shift,
    Degree,
    Edges,
    DegreesOfGraph,
    EdgesOfGraph,
    /// Only a library with sessions has it.
    GroupOfSet,
}

const QUERIES: [&CStr; 18] = [
    c"PMPI_Type_size_x",
    c"PMPI_Comm_rank",
    c"PMPI_Comm_test_inter",
    c"PMPI_Comm_group",
    c"PMPI_Comm_remote_group",
    c"PMPI_Group_size",
    c"PMPI_Group_translate_ranks",
    c"PMPI_Group_free",
    c"PMPI_Group_rank",
    c"PMPI_Initialized",
    c"PMPI_Topo_test",
    c"PMPI_Cartdim_get",
    c"PMPI_Cart_shift",
    c"PMPI_Graph_neighbors_count",
    c"PMPI_Graph_neighbors",
    c"PMPI_Dist_graph_neighbors_count",
    c"PMPI_Dist_graph_neighbors",
    c"PMPI_Group_from_session_pset",
];

pub struct Library {
    pub abi: Abi,
    pub world: usize,
    pub no_comm: usize,
    pub no_request: usize,
    queries: [usize; QUERIES.len()],
}

static LIBRARY: OnceLock<Library> = OnceLock::new();

/// For wrappers, which are bound only once it is set.
#[inline(always)]
pub fn library() -> &'static Library {
    static UNBOUND: Library =
        Library { abi: MPICH, world: 0, no_comm: 0, no_request: 0, queries: [0; QUERIES.len()] };
    LIBRARY.get().unwrap_or(&UNBOUND)
}

impl Library {
    fn recognise(scope: *mut c_void) -> Option<Library> {
        // An executable has its own copy of the data that it uses, and the library uses that too.
        let data = |name| symbol(libc::RTLD_DEFAULT, name).or_else(|| symbol(scope, name));
        let mut queries = [0; QUERIES.len()];
        for (address, name) in queries.iter_mut().zip(QUERIES) {
            *address = symbol(scope, name)
                .or((name == QUERIES[Query::GroupOfSet as usize]).then_some(0))?;
        }
        if symbol(scope, c"ompi_mpi_comm_world").is_some() {
            let (world, no_comm) = (data(c"ompi_mpi_comm_world")?, data(c"ompi_mpi_comm_null")?);
            let no_request = data(c"ompi_request_null")?;
            return Some(Library { abi: OPEN_MPI, world, no_comm, no_request, queries });
        }
        // `MPI_DUP_FN` expands to this in the header of every library with MPICH's ABI.
        symbol(scope, c"MPIR_Dup_fn")?;
        let (world, no_comm, no_request) = (0x4400_0000, 0x0400_0000, 0x2c00_0000);
        Some(Library { abi: MPICH, world, no_comm, no_request, queries })
    }

    /// Returns whether it succeeded.
    ///
    /// # Safety
    /// The parameters are valid for the function, so that no error handler runs.
    #[inline(always)]
    pub unsafe fn ask(&self, query: Query, parameters: impl Parameters) -> bool {
        // SAFETY: up to the caller.
        unsafe { parameters.pass_to(self.queries[query as usize]) as c_int == 0 }
    }

    /// The size of `count` elements, less any gaps in the datatype.
    ///
    /// # Safety
    /// A call has just accepted both.
    #[inline(always)]
    pub unsafe fn bytes(&self, count: u64, datatype: usize) -> u64 {
        let mut size = 0_u64;
        // SAFETY: with no elements the datatype may be null, and otherwise it is valid.
        let is_known =
            count > 0 && unsafe { self.ask(Query::TypeSize, [datatype, &raw mut size as usize]) };
        if is_known { size.wrapping_mul(count) } else { 0 }
    }
}

/// A count that came in a register.
#[inline(always)]
pub fn elements(register: usize, is_large: bool) -> u64 {
    (if is_large { register as i64 } else { (register as i32).into() }).max(0) as u64
}

/// Binds all MPI functions, if the program has loaded a library by now.
pub fn bind() {
    const NOTICE: &str = "the program's MPI library is neither Open MPI nor of the MPICH family, \
        so its calls are not recorded";
    static IS_BOUND: Mutex<bool> = Mutex::new(false);

    let is_unknown = lane::muted(|| {
        // `Mutex` uses the kernel directly, so this is no traced call.
        let mut is_bound = IS_BOUND.lock().ok().filter(|is_bound| !**is_bound)?;
        let is_unknown = loader::scopes(c"MPI_Init").next().map(|scope| {
            let is_wanted = config::get().wants(Some(Api::Mpi));
            let is_known =
                is_wanted && Library::recognise(scope).is_some_and(|l| LIBRARY.set(l).is_ok());
            let entries = entry::all().iter().filter(|entry| entry.api == Some(Api::Mpi));
            entries.for_each(|entry| entry.bind(scope, is_known));
            *is_bound = true;
            is_wanted && !is_known
        });
        system::forget_loader_error();
        is_unknown
    });
    if is_unknown == Some(true) {
        PROCESS.define(&Definition::Notice(NOTICE.into()));
    }
}
