//! OpenMP: GCC's runtime by its entry points, and LLVM's by its interface for tools.

mod gomp;
mod ompt;

use std::sync::LazyLock;

use hetscope_trace::layout::Api;
use hetscope_trace::role::Role;

use crate::config;
use crate::hooks::Plan;
use crate::lane::spans::Tag;
use crate::named::Named;
use crate::objects::Objects;

macro_rules! constructs {
    ($($variant:ident = $name:literal, $role:ident;)*) => {
        /// What is recorded, under the same names for both runtimes.
        #[derive(Clone, Copy, PartialEq)]
        enum Construct { $($variant,)* }

        const CONSTRUCTS: &[(&str, Role)] = &[$(($name, Role::$role),)*];
    };
}

constructs! {
    Fork = "omp fork", FORK;
    Parallel = "omp parallel", SHARE;
    Loop = "omp loop", RANGE;
    Sections = "omp sections", RANGE;
    Barrier = "omp barrier", TEAM_BARRIER;
    ImplicitBarrier = "omp implicit barrier", TEAM_BARRIER;
    Critical = "omp critical", LOCK;
    EndCritical = "omp end critical", UNLOCK;
    Atomic = "omp atomic", LOCK;
    EndAtomic = "omp end atomic", UNLOCK;
    Ordered = "omp ordered", PLAIN;
    Task = "omp task", TASK;
    TaskWait = "omp taskwait", PLAIN;
    TaskGroup = "omp end taskgroup", PLAIN;
}

impl Construct {
    fn named(self) -> Named {
        let (name, role) = CONSTRUCTS[self as usize];
        Named::new(Api::OpenMp, role, name)
    }

    fn site(self) -> hetscope_trace::definition::SiteId {
        static ALL: LazyLock<Vec<Named>> = LazyLock::new(|| {
            CONSTRUCTS.iter().map(|&(name, role)| Named::new(Api::OpenMp, role, name)).collect()
        });
        ALL[self as usize].site()
    }

    fn tag(self) -> Tag {
        Tag::of(Api::OpenMp, CONSTRUCTS[self as usize].1)
    }
}

fn is_wanted() -> bool {
    config::get().wants(Some(Api::OpenMp))
}

pub fn plan(symbol: &str, all: &Objects) -> Option<Plan> {
    if let Some(name) = symbol.strip_prefix("GOMP_").filter(|_| is_wanted()) {
        // LLVM's runtime has GCC's entry points too, and tells of them itself.
        let runtime = all.definer(c"GOMP_parallel");
        return runtime
            .is_none_or(|it| it.find(c"__kmpc_fork_call").is_none())
            .then(|| gomp::plan(name))?;
    }
    // Fortran's names end in an underscore. Its locks are passed by address too.
    let name = symbol.strip_prefix("omp_").filter(|_| is_wanted())?.trim_end_matches('_');
    let (role, is_attempt) = match name {
        "set_lock" | "set_nest_lock" => (Role::LOCK, false),
        "test_lock" | "test_nest_lock" => (Role::LOCK, true),
        "unset_lock" | "unset_nest_lock" => (Role::UNLOCK, false),
        _ => return None,
    };
    let plan = Plan::recording(Named::new(Api::OpenMp, role, symbol.trim_end_matches('_')));
    Some(Plan {
        is_attempt,
        ..plan.before(|call| [call.integer(0).map_or(0, |lock| *lock as u64)])
    })
}
