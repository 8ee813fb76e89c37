//! What a region is, by its definition. EZTrace's say nothing but their names.

use hetscope_otf2::codes::{paradigm, region};
use hetscope_trace::layout::Api;
use hetscope_trace::role::Role;

const MAX_NAME_BYTES: usize = 16_000;

/// Roles by name. Their arguments come from attributes.
const ROLES: &[(&str, Role)] = &[
    ("MPI_Init", Role::MPI_INIT),
    ("MPI_Init_thread", Role::MPI_INIT),
    ("MPI_Finalize", Role::MPI_FINALIZE),
    ("pthread_barrier_wait", Role::BARRIER),
    ("pthread_cond_wait", Role::CONDITION_WAIT),
    ("pthread_cond_timedwait", Role::CONDITION_WAIT),
    ("pthread_cond_signal", Role::CONDITION_SIGNAL),
    ("pthread_cond_broadcast", Role::CONDITION_SIGNAL),
    ("sem_wait", Role::SEMAPHORE_WAIT),
    ("sem_post", Role::SEMAPHORE_POST),
    ("omp fork", Role::FORK),
    ("OpenMP Parallel", Role::SHARE),
    ("OpenMP barrier", Role::TEAM_BARRIER),
    ("OpenMP implicit barrier", Role::TEAM_BARRIER),
];

/// Other tools have events for these.
const EZTRACE_LOCKS: &[(&str, Role)] = &[
    ("pthread_mutex_lock", Role::LOCK),
    ("pthread_spin_lock", Role::LOCK),
    ("pthread_rwlock_wrlock", Role::LOCK),
    ("pthread_rwlock_rdlock", Role::LOCK_SHARED),
    ("pthread_mutex_unlock", Role::UNLOCK),
    ("pthread_spin_unlock", Role::UNLOCK),
    ("pthread_rwlock_unlock", Role::UNLOCK),
];

#[derive(Default)]
pub struct Region {
    pub name: String,
    pub module: &'static str,
    /// Its events may show it to be another.
    pub role: Role,
    /// Where it is defined.
    pub source: Option<(String, u32)>,
    pub is_transfer: bool,
    /// Whether a lock is taken and released within it.
    pub holds_lock: bool,
    /// The tool's own, which is no call of the program.
    pub is_hidden: bool,
}

impl Region {
    pub fn new(
        [name, symbol, about]: [String; 3],
        source: Option<(String, u32)>,
        role: u8,
        paradigm: u8,
        tool: &str,
    ) -> Region {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        let api = match paradigm {
            _ if tool == "hetscope" => {
                Api::ALL.into_iter().find(|api| api.name() == about).unwrap_or(Api::User)
            }
            paradigm::MPI => Api::Mpi,
            paradigm::OPENMP => Api::OpenMp,
            paradigm::PTHREAD => Api::Pthread,
            paradigm::CUDA => Api::Cuda,
            paradigm::OPENCL => Api::OpenCl,
            paradigm::COMPILER => Api::Compiler,
            _ if starts(&["MPI_", "mpi_"]) => Api::Mpi,
            _ if starts(&["pthread_", "sem_"]) => Api::Pthread,
            _ if starts(&["OpenMP ", "GOMP_"]) => Api::OpenMp,
            _ => Api::User,
        };
        let mut named = ROLES.iter().chain(if tool == "EZTrace" { EZTRACE_LOCKS } else { &[] });
        let by_definition = match (api, role) {
            (Api::OpenMp, region::PARALLEL) => Role::SHARE,
            (Api::OpenMp, region::BARRIER | region::IMPLICIT_BARRIER) => Role::TEAM_BARRIER,
            (_, region::TASK) => Role::TASK,
            (Api::Mpi | Api::Pthread, _) | (_, region::WRAPPER) => Role::PLAIN,
            _ => Role::FUNCTION,
        };
        let is_hidden = tool == "EZTrace" && ["Working", "EZTrace finalize"].contains(&&*name);
        let own = named.find(|(known, _)| *known == name).map_or(by_definition, |&(_, role)| role);
        // Score-P's names for functions have their results and parameters.
        let mut name = if (api == Api::Compiler || tool == "hetscope") && !symbol.is_empty() {
            symbol
        } else {
            name
        };
        name.truncate(name.floor_char_boundary(MAX_NAME_BYTES));
        let (is_transfer, holds_lock) = (role == region::DATA_TRANSFER, role == region::CRITICAL);
        Region { name, module: api.name(), role: own, source, is_transfer, holds_lock, is_hidden }
    }

    /// For an event that is in no region of its own.
    pub fn implied(name: &str, api: Api, role: Role) -> Region {
        Region { name: name.into(), module: api.name(), role, ..Region::default() }
    }

    pub fn is_mpi(&self) -> bool {
        self.module == Api::Mpi.name()
    }
}
