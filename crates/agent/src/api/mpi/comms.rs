//! Defines communicators in the trace, with keys that all members arrive at without a message.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64, AtomicUsize};

use hetscope_trace::definition::{CommId, Communicator, Definition, Members, Rank, RankRun};

use super::library::{Query, library};
use super::neighbours::Neighbours;
use crate::process::PROCESS;
use crate::{config, lane};

/// What wrappers need to know of a handle. It is never freed, since MPI reuses handles.
#[derive(Default)]
pub struct Comm {
    handle: usize,
    /// 0 while the handle stands for no known communicator.
    id: AtomicU32,
    rank: AtomicU32,
    /// The size of the group that it exchanges data with.
    peers: AtomicU32,
    /// Its collectives since the last one that was recorded.
    skipped: AtomicU64,
    /// Null, or a box that has been leaked.
    neighbours: AtomicPtr<Neighbours>,
}

impl Comm {
    #[inline(always)]
    pub fn id(&self) -> u64 {
        self.id.load(Relaxed).into()
    }

    pub fn rank(&self) -> usize {
        self.rank.load(Relaxed) as usize
    }

    pub fn peers(&self) -> usize {
        self.peers.load(Relaxed) as usize
    }

    pub fn skip(&self, collectives: u64) {
        self.skipped.fetch_add(collectives, Relaxed);
    }

    pub fn neighbours(&self, ask: impl FnOnce() -> Neighbours) -> &'static Neighbours {
        if self.neighbours.load(Acquire).is_null() {
            self.neighbours.store(Box::into_raw(Box::new(lane::muted(ask))), Release);
        }
        // SAFETY: it has just been set, and is reset only when the handle is given out anew.
        unsafe { &*self.neighbours.load(Acquire) }
    }
}

#[derive(Clone, Default)]
struct Description {
    key: u64,
    rank: u32,
    /// The local group, then the remote one or nothing.
    sides: [Vec<RankRun>; 2],
}

struct Registry {
    comms: BTreeMap<usize, (&'static Comm, Description)>,
    /// How many communicators have had each parent and set of members.
    siblings: BTreeMap<u64, u64>,
    defined: u32,
}

static REGISTRY: Mutex<Registry> =
    Mutex::new(Registry { comms: BTreeMap::new(), siblings: BTreeMap::new(), defined: WORLD.0 });

const WORLD: CommId = CommId(1);
/// The latest session, for a program that has no `MPI_COMM_WORLD`.
static SESSION: AtomicUsize = AtomicUsize::new(0);

impl Registry {
    /// Gives the description the next key of its family.
    fn name(&mut self, parent_key: u64, description: &mut Description) {
        let sides = description.sides.each_ref().map(|side| hash(&side));
        let family = hash(&(parent_key, sides[0].wrapping_add(sides[1])));
        let nth = self.siblings.entry(family).or_default();
        *nth += 1;
        description.key = hash(&(family, *nth));
    }

    fn next_id(&mut self) -> CommId {
        self.defined += 1;
        CommId(self.defined)
    }
}

/// The last handle seen with each hash.
static RECENT: [AtomicPtr<Comm>; 1024] = [const { AtomicPtr::new(std::ptr::null_mut()) }; 1024];

#[inline(always)]
fn recent(handle: usize) -> &'static AtomicPtr<Comm> {
    &RECENT[handle.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 54]
}

#[inline(always)]
fn cached(handle: usize) -> Option<&'static Comm> {
    // SAFETY: it is null or points to a `Comm` that is never freed.
    let comm = unsafe { recent(handle).load(Acquire).as_ref() }?;
    (comm.handle == handle && comm.id() != 0).then_some(comm)
}

/// This asks MPI nothing, so the handle may be invalid, or that of a window or a file.
#[inline(always)]
pub fn find(register: usize) -> Option<&'static Comm> {
    let handle = library().abi.handle(register);
    cached(handle).or_else(|| registered(handle))
}

/// The same for its id, or 0.
#[inline(always)]
pub fn id(register: usize) -> u64 {
    find(register).map_or(0, Comm::id)
}

/// Its id, and the number of collectives that have been skipped, which starts anew.
#[inline(always)]
pub fn begin_collective(register: usize) -> (u64, u64) {
    find(register).map_or((0, 0), |comm| match comm.skipped.load(Relaxed) {
        0 => (comm.id(), 0),
        _ => (comm.id(), comm.skipped.swap(0, Relaxed)),
    })
}

/// A copy with no handle, for a persistent collective: those may start in any order.
pub fn derive(parent: &Comm) -> u64 {
    let derived = REGISTRY.lock().ok().and_then(|mut registry| {
        let mut description = registry.comms.get(&parent.handle)?.1.clone();
        registry.name(description.key, &mut description);
        Some((registry.next_id(), description))
    });
    derived.inspect(|(id, description)| write(*id, description)).map_or(0, |(id, _)| id.0.into())
}

/// # Safety
/// The session has just been made.
pub unsafe fn use_session(session: usize) {
    SESSION.store(session, Relaxed);
    // SAFETY: there is a world group now.
    unsafe { known(library().world) };
}

#[cold]
fn registered(handle: usize) -> Option<&'static Comm> {
    let comm = REGISTRY.lock().ok()?.comms.get(&handle).map(|(comm, _)| *comm)?;
    recent(handle).store((&raw const *comm).cast_mut(), Release);
    (comm.id() != 0).then_some(comm)
}

/// The communicator, which is defined now if no traced call created it.
///
/// # Safety
/// A call has just accepted the handle.
#[inline(always)]
pub unsafe fn known(register: usize) -> Option<&'static Comm> {
    // SAFETY: up to the caller.
    find(register).or_else(|| unsafe { define(library().abi.handle(register), None, false) })
}

/// Defines a communicator made from `parent`. A copy is not asked for its members: they are
/// known, and after `MPI_Comm_idup` it may not be used yet.
///
/// # Safety
/// `handle` is valid or the null handle.
#[cold]
pub unsafe fn define(handle: usize, parent: Option<usize>, is_copy: bool) -> Option<&'static Comm> {
    let library = library();
    if handle == library.no_comm {
        return None;
    }
    if handle != library.world {
        // SAFETY: some communicator is valid, so the world is. This defines the rank.
        unsafe { known(library.world) };
    }
    // MPI may take its own locks here, which are none of the program's doing.
    let (comm, id, description) = lane::muted(|| {
        let mut registry = REGISTRY.lock().ok()?;
        let existing = registry.comms.get(&handle).map(|(comm, _)| *comm);
        if let Some(comm) = existing.filter(|comm| parent.is_none() && comm.id() != 0) {
            return Some((comm, None, Description::default()));
        }
        let parent = parent.and_then(|parent| registry.comms.get(&library.abi.handle(parent)));
        let parent_key = parent.map_or(0, |(_, parent)| parent.key);
        let mut description = match parent {
            Some((_, parent)) if is_copy => parent.clone(),
            // SAFETY: up to the caller.
            _ => unsafe { describe(handle) }?,
        };
        // The two sides of a new intercommunicator have different parents.
        let is_bridge = !is_copy && !description.sides[1].is_empty();
        registry.name(if is_bridge { 0 } else { parent_key }, &mut description);

        let id = if handle == library.world { WORLD } else { registry.next_id() };
        let comm =
            existing.unwrap_or_else(|| Box::leak(Box::new(Comm { handle, ..Comm::default() })));
        let peers = description.sides.iter().rfind(|side| !side.is_empty());
        comm.peers.store(peers.map_or(0, |runs| runs.iter().map(|run| run.count).sum()), Relaxed);
        comm.rank.store(description.rank, Relaxed);
        comm.skipped.store(0, Relaxed);
        comm.neighbours.store(std::ptr::null_mut(), Relaxed);
        comm.id.store(id.0, Relaxed);
        registry.comms.insert(handle, (comm, description.clone()));
        Some((comm, Some(id), description))
    })?;
    if let Some(id) = id {
        write(id, &description);
    }
    Some(comm)
}

pub fn forget(handle: usize) {
    if let Some(comm) = cached(handle).or_else(|| registered(handle)) {
        comm.id.store(0, Relaxed);
    }
}

/// Equal in every process of a job, since they all run the same build of the agent.
fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

fn write(id: CommId, description: &Description) {
    /// Keeps each definition within the room in the ring's header.
    const RUNS_AT_ONCE: usize = 1024;

    let _ = PROCESS.locked(|shared| {
        if id == WORLD {
            let size = description.sides[0].iter().map(|run| run.count).sum();
            PROCESS.ranks.store(size, Relaxed);
            let job = config::variable("PMIX_NAMESPACE").map_or(0, |name| hash(&name));
            shared.define(&Definition::Rank(Rank { rank: description.rank, size, job }))?;
        }
        shared.define(&Definition::Communicator(Communicator { id, key: description.key }))?;
        for (side, remote) in description.sides.iter().zip([false, true]) {
            for runs in side.chunks(RUNS_AT_ONCE) {
                shared.define(&Definition::Members(Members {
                    comm: id,
                    remote,
                    runs: runs.into(),
                }))?;
            }
        }
        Ok(())
    });
}

/// # Safety
/// `handle` is valid.
unsafe fn describe(handle: usize) -> Option<Description> {
    let library = library();
    // SAFETY: each query gets valid handles, and room for its results.
    unsafe {
        let get = |query, of: usize| {
            let mut result = 0_usize;
            library.ask(query, [of, &raw mut result as usize]).then_some(result)
        };
        let free = |mut group: usize| library.ask(Query::GroupFree, [&raw mut group as usize]);
        let world_group = || {
            let (mut is_initialised, mut group) = (0_i32, 0_usize);
            library.ask(Query::IsInitialised, [&raw mut is_initialised as usize]);
            let (session, name) = (SESSION.load(Relaxed), c"mpi://WORLD".as_ptr() as usize);
            match is_initialised != 0 || session == 0 {
                true => get(Query::CommGroup, library.world),
                false => library
                    .ask(Query::GroupOfSet, [session, name, &raw mut group as usize])
                    .then_some(group),
            }
        };
        let members = |group: usize| {
            let own: Vec<i32> = (0..get(Query::GroupSize, group)? as i32).collect();
            let mut ranks = own.clone();
            if handle != library.world {
                let world = world_group()?;
                let (from, to) = (own.as_ptr() as usize, ranks.as_mut_ptr() as usize);
                library.ask(Query::GroupTranslate, [group, own.len(), from, world, to]);
                free(world);
            }
            free(group);
            Some(RankRun::compress(&ranks))
        };
        if handle == library.world {
            let group = world_group()?;
            let rank = get(Query::GroupRank, group)? as u32;
            return Some(Description { key: 0, rank, sides: [members(group)?, Vec::new()] });
        }
        let remote = match get(Query::CommIsInter, handle)? {
            0 => Vec::new(),
            _ => members(get(Query::CommRemoteGroup, handle)?)?,
        };
        let rank = get(Query::CommRank, handle)? as u32;
        Some(Description {
            key: 0,
            rank,
            sides: [members(get(Query::CommGroup, handle)?)?, remote],
        })
    }
}
