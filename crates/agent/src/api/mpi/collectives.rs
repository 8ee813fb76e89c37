//! Collective calls in all their forms, and those that make communicators.

use hetscope_trace::event::Note;
use hetscope_trace::role::{NOBODY, Role};

use super::comms::{self, Comm};
use super::library::{elements, library};
use super::messages::{failed, new_request};
use super::neighbours::neighbourly;
use crate::call::{Call, Parameters, Returned, int, on, peek};

/// The addresses are where a request is stored.
#[derive(Clone, Copy)]
pub enum Form {
    Blocking,
    Started(usize),
    Persistent(usize, Role),
}

impl Form {
    pub fn request(self) -> Option<usize> {
        match self {
            Form::Blocking => None,
            Form::Started(out) | Form::Persistent(out, _) => Some(out),
        }
    }
}

/// Each line gives the names of the blocking and the nonblocking form, and the roles of those and
/// of the persistent one. Open MPI 4 has that as an extension.
macro_rules! collectives {
    ($($name:literal $started:literal ($($parameter:ident),*) $role:ident $init:ident => $shape:ident($($value:expr),*);)*) => {$(
        counted!(@ concat!("MPI_", $name), ($($parameter),*) $role => $shape(Form::Blocking $(, $value)*));
        counted!(@ concat!("MPI_", $started), ($($parameter,)* out) $role => $shape(Form::Started(out) $(, $value)*));
        counted!(@ concat!("MPI_", $name, "_init"), ($($parameter,)* info, out) $init
            => $shape(Form::Persistent(out, Role::$role) $(, $value)*));
        wrap!(Some(hetscope_trace::layout::Api::Mpi), concat!("MPIX_", $name, "_init"), concat!("MPI_", $name, "_init"), []
            ($($parameter,)* info, out) $init => $shape(Form::Persistent(out, Role::$role) $(, $value)*));
    )*};
}

collectives! {
    "Barrier" "Ibarrier" (comm) ALL_TO_ALL COLLECTIVE_INIT => collective(comm, None, Size::None);
    "Bcast" "Ibcast" (buffer, count, kind, root, comm) ONE_TO_ALL COLLECTIVE_INIT
        => collective(comm, Some(root), Size::Of(count, kind));
    "Reduce" "Ireduce" (from, to, count, kind, op, root, comm) ALL_TO_ONE COLLECTIVE_INIT
        => collective(comm, Some(root), Size::Of(count, kind));
    "Allreduce" "Iallreduce" (from, to, count, kind, op, comm) ALL_TO_ALL COLLECTIVE_INIT
        => collective(comm, None, Size::Of(count, kind));
    "Scan" "Iscan" (from, to, count, kind, op, comm) PREFIX COLLECTIVE_INIT
        => collective(comm, None, Size::Of(count, kind));
    "Exscan" "Iexscan" (from, to, count, kind, op, comm) PREFIX COLLECTIVE_INIT
        => collective(comm, None, Size::Of(count, kind));
    "Reduce_scatter" "Ireduce_scatter" (from, to, counts, kind, op, comm) ALL_TO_ALL COLLECTIVE_INIT
        => collective(comm, None, Size::Own(counts, kind));
    "Reduce_scatter_block" "Ireduce_scatter_block" (from, to, count, kind, op, comm) ALL_TO_ALL COLLECTIVE_INIT
        => collective(comm, None, Size::Of(count, kind));
    "Gather" "Igather" (from, count, kind, to, n, k, root, comm) ALL_TO_ONE COLLECTIVE_INIT
        => collective(comm, Some(root), in_place(from, Size::Of(n, k), count, kind));
    "Gatherv" "Igatherv" (from, count, kind, to, ns, at, k, root, comm) ALL_TO_ONE COLLECTIVE_INIT
        => collective(comm, Some(root), in_place(from, Size::Own(ns, k), count, kind));
    "Scatter" "Iscatter" (from, n, k, to, count, kind, root, comm) ONE_TO_ALL COLLECTIVE_INIT
        => collective(comm, Some(root), in_place(to, Size::Of(n, k), count, kind));
    "Scatterv" "Iscatterv" (from, ns, at, k, to, count, kind, root, comm) ONE_TO_ALL COLLECTIVE_INIT
        => collective(comm, Some(root), in_place(to, Size::Own(ns, k), count, kind));
    "Allgather" "Iallgather" (from, count, kind, to, n, k, comm) ALL_TO_ALL COLLECTIVE_INIT
        => collective(comm, None, in_place(from, Size::Of(n, k), count, kind));
    "Allgatherv" "Iallgatherv" (from, count, kind, to, ns, at, k, comm) ALL_TO_ALL COLLECTIVE_INIT
        => collective(comm, None, in_place(from, Size::Own(ns, k), count, kind));
    "Alltoall" "Ialltoall" (from, count, kind, to, n, k, comm) ALL_TO_ALL COLLECTIVE_INIT
        => collective(comm, None, Size::Each(n, k));
    "Alltoallv" "Ialltoallv" (from, counts, offsets, kind, to, ns, at, k, comm) ALL_TO_ALL COLLECTIVE_INIT
        => collective(comm, None, Size::Sum(ns, k));
    "Alltoallw" "Ialltoallw" (from, counts, offsets, kinds, to, ns, at, ks, comm) ALL_TO_ALL COLLECTIVE_INIT
        => collective(comm, None, Size::Mixed(ns, ks));

    "Neighbor_allgather" "Ineighbor_allgather" (from, count, kind, to, n, k, comm) MESSAGES MESSAGES => neighbourly(comm);
    "Neighbor_allgatherv" "Ineighbor_allgatherv" (from, count, kind, to, ns, at, k, comm) MESSAGES MESSAGES => neighbourly(comm);
    "Neighbor_alltoall" "Ineighbor_alltoall" (from, count, kind, to, n, k, comm) MESSAGES MESSAGES => neighbourly(comm);
    "Neighbor_alltoallv" "Ineighbor_alltoallv" (from, counts, offsets, kind, to, ns, at, k, comm) MESSAGES MESSAGES => neighbourly(comm);
    "Neighbor_alltoallw" "Ineighbor_alltoallw" (from, counts, offsets, kinds, to, ns, at, ks, comm) MESSAGES MESSAGES => neighbourly(comm);
}

/// The size of a member's own part, from the parameters that are meaningful on every member.
#[derive(Clone, Copy)]
pub enum Size {
    None,
    /// A count and a datatype.
    Of(usize, usize),
    /// The same for each peer.
    Each(usize, usize),
    /// An array of counts, of which this member's is meant, and a datatype.
    Own(usize, usize),
    /// An array of counts and a datatype.
    Sum(usize, usize),
    /// An array of counts and an array of datatypes.
    Mixed(usize, usize),
}

/// `count` of `kind`, unless `buffer` is `MPI_IN_PLACE`, which makes both meaningless.
#[inline(always)]
fn in_place(buffer: usize, otherwise: Size, count: usize, kind: usize) -> Size {
    if buffer == library().abi.in_place { otherwise } else { Size::Of(count, kind) }
}

impl Size {
    /// # Safety
    /// A call on `comm` has just accepted the parameters.
    #[inline]
    unsafe fn bytes(self, comm: &Comm, is_large: bool) -> u64 {
        let library = library();
        // SAFETY: the arrays have an element for each peer.
        unsafe {
            let nth = |counts: usize, index: usize| match is_large {
                true => elements(peek(counts + 8 * index), true),
                false => elements(peek::<u32>(counts + 4 * index) as usize, false),
            };
            let peers = 0..comm.peers();
            match self {
                Size::None => 0,
                Size::Of(count, datatype) => library.bytes(elements(count, is_large), datatype),
                Size::Each(count, datatype) => library
                    .bytes(elements(count, is_large), datatype)
                    .wrapping_mul(peers.len() as u64),
                Size::Own(counts, datatype) => library.bytes(nth(counts, comm.rank()), datatype),
                Size::Sum(counts, datatype) => library.bytes(
                    peers.map(|peer| nth(counts, peer)).fold(0, u64::wrapping_add),
                    datatype,
                ),
                Size::Mixed(counts, datatypes) => peers
                    .map(|peer| {
                        library.bytes(nth(counts, peer), library.abi.handle_at(datatypes, peer))
                    })
                    .fold(0, u64::wrapping_add),
            }
        }
    }
}

/// A collective call that has returned. Its record is made apart, to keep the many wrappers small.
pub struct Joined {
    returned: Returned,
    id: u64,
    root: i64,
    skipped: u64,
    is_large: bool,
    /// Whether it takes the next place in the order of its communicator's collectives.
    is_counted: bool,
}

/// Makes a call over a communicator, or over a window or a file, which have one of their own.
#[inline(always)]
pub unsafe fn join(call: Call<impl Parameters>, handle: usize, root: i64) -> Joined {
    let (is_counted, is_large) = (call.entry.role.is_collective(), call.entry.is_large);
    let (id, skipped) =
        if is_counted { comms::begin_collective(handle) } else { (comms::id(handle), 0) };
    // SAFETY: it is the program's own call.
    let returned = unsafe { call.make([id, root as u64, 0, 0, 0, skipped]) };
    Joined { returned, id, root, skipped, is_large, is_counted }
}

impl Joined {
    pub fn has_succeeded(&self) -> bool {
        int(self.returned.result) == 0
    }

    /// # Safety
    /// `comm` is that of the call, if it has succeeded.
    #[inline(never)]
    pub unsafe fn record(
        self,
        comm: Option<&Comm>,
        form: Form,
        size: Size,
        note: Option<Note>,
    ) -> usize {
        let Joined { returned, id, root, skipped, is_large, is_counted } = self;
        let error = int(returned.result);
        if is_counted && (error != 0 || !returned.is_recorded()) {
            comm.inspect(|comm| comm.skip(skipped + u64::from(error == 0)));
        }
        let Some(comm) = comm.filter(|_| error == 0) else {
            return failed(returned, &[id, root as u64, 0, 0, error]);
        };
        // SAFETY: the parameters are read only once the call has accepted them.
        unsafe {
            // On the root's side of an intercommunicator most parameters mean nothing.
            let bytes = if root == NOBODY || !returned.is_recorded() {
                0
            } else {
                size.bytes(comm, is_large)
            };
            let (id, last) = match form {
                Form::Persistent(_, role) => (comms::derive(comm), role.0.into()),
                _ => (comm.id(), skipped),
            };
            let arguments = [id, root as u64, bytes, new_request(form.request()), 0, last];
            match note {
                None => returned.record(arguments),
                Some(_) => returned.record_with(&arguments, note.into_iter()),
            }
        }
    }

    /// The communicator that the call was over, which is defined now if need be.
    ///
    /// # Safety
    /// The call had this handle.
    #[inline]
    pub unsafe fn comm(&self, handle: usize) -> Option<&'static Comm> {
        // SAFETY: the call has accepted it.
        if self.has_succeeded() { unsafe { comms::known(handle) } } else { comms::find(handle) }
    }

    /// For a call that has stored the handle of a communicator, a window or a file at `new`.
    ///
    /// # Safety
    /// The call had these parameters.
    #[inline(never)]
    pub unsafe fn derive(
        self,
        handle: usize,
        new: usize,
        is_copy: bool,
        form: Form,
        note: Option<Note>,
    ) -> usize {
        // SAFETY: on success the call has stored the new handle.
        unsafe {
            let comm = self.comm(handle);
            if self.has_succeeded() {
                comms::define(library().abi.handle_at(new, 0), Some(handle), is_copy);
            }
            self.record(comm, form, Size::None, note)
        }
    }
}

#[inline(always)]
unsafe fn collective(
    call: Call<impl Parameters>,
    form: Form,
    comm: usize,
    root: Option<usize>,
    size: Size,
) -> usize {
    // SAFETY: the line has given the call's parameters.
    unsafe {
        let joined = join(call, comm, root.map_or(0, |root| library().abi.peer(root as i32)));
        let comm = joined.comm(comm);
        joined.record(comm, form, size, None)
    }
}

#[inline(always)]
pub unsafe fn creates(call: Call<impl Parameters>, comm: usize, new: usize) -> usize {
    // SAFETY: the same.
    unsafe { join(call, comm, 0).derive(comm, new, false, Form::Blocking, None) }
}

#[inline(always)]
pub unsafe fn duplicates(
    call: Call<impl Parameters>,
    comm: usize,
    new: usize,
    request: Option<usize>,
) -> usize {
    // SAFETY: the same.
    unsafe {
        join(call, comm, 0).derive(
            comm,
            new,
            true,
            request.map_or(Form::Blocking, Form::Started),
            None,
        )
    }
}

/// For a collective call on a window or a file.
#[inline(always)]
pub unsafe fn together(
    call: Call<impl Parameters>,
    handle: usize,
    size: Size,
    request: Option<usize>,
) -> usize {
    // SAFETY: the same.
    unsafe {
        join(call, handle, 0).record(
            comms::find(handle),
            request.map_or(Form::Blocking, Form::Started),
            size,
            None,
        )
    }
}

/// The handle at `address`, which is forgotten first, since another thread may get the same the
/// moment that it is free. Returns its id, and the collectives that were skipped.
#[inline(always)]
unsafe fn give_up(address: usize) -> (u64, u64) {
    // SAFETY: it points to a handle.
    let handle = if address == 0 { 0 } else { unsafe { library().abi.handle_at(address, 0) } };
    let known = comms::begin_collective(handle);
    if handle != library().world {
        comms::forget(handle);
    }
    known
}

#[inline(always)]
pub unsafe fn frees(call: Call<impl Parameters>, address: usize) -> usize {
    // SAFETY: it points to a handle.
    unsafe { on(call, give_up(address).0) }
}

/// For a window or a file, which all members free together.
#[inline(always)]
pub unsafe fn closes(call: Call<impl Parameters>, address: usize) -> usize {
    // SAFETY: it points to a handle.
    unsafe {
        let (id, skipped) = give_up(address);
        crate::call::plain(call, [id, 0, 0, 0, 0, skipped], |error| {
            [id, 0, 0, 0, int(error), skipped]
        })
    }
}
