//! StarPU: the calls that submit and await work, and each task on its worker.

use std::ffi::{CStr, c_char};
use std::sync::Mutex;

use hetscope_trace::layout::Api;
use hetscope_trace::role::Role;

use crate::call::Parameters;
use crate::device::{self, Names, lock};
use crate::hooks::Plan;
use crate::lane::spans::{self, Origin, Outcome, Tag, Which};
use crate::named::Named;
use crate::objects::{Object, Objects};
use crate::process::PROCESS;
use crate::{config, system};

const TASKS: Tag = Tag::of(Api::StarPu, Role::TASK);

/// How the names start, after `starpu_`.
const CALLS: &str = "init shutdown pause resume task_submit task_insert insert_task task_wait \
    tag_wait data_acquire data_release data_unregister data_partition data_unpartition data_fetch \
    data_prefetch data_invalidate mpi_init mpi_shutdown mpi_task_insert mpi_send mpi_recv mpi_isend \
    mpi_irecv mpi_wait mpi_barrier";

#[derive(Default)]
pub struct State(Mutex<Names>);

pub fn plan(symbol: &str, object: &Object, all: &Objects) -> Option<Plan> {
    if !symbol.contains("starpu_") || !config::get().wants(Some(Api::StarPu)) {
        return None;
    }
    device::note_use();
    match symbol {
        // Every driver calls these around a task's function.
        "_starpu_driver_start_job" => starts_task(object),
        "_starpu_driver_end_job" => Some(Plan::watching(|call| {
            spans::end(Which::Tagged(TASKS), call.caller, Outcome::AsBegun);
        })),
        _ if object.has_name("libstarpu") => None,
        _ => {
            let name = symbol.strip_prefix("starpu_")?;
            if name.starts_with("init") && all.definer(c"_starpu_driver_start_job").is_none() {
                device::notice(format_args!(
                    "this StarPU hides its drivers, so its tasks are not recorded"
                ));
            }
            let is_listed = CALLS.split(' ').any(|start| name.starts_with(start))
                || name.ends_with("_data_register");
            is_listed.then(|| Plan::recording(Named::new(Api::StarPu, Role::FUNCTION, symbol)))
        }
    }
}

fn starts_task(library: &Object) -> Option<Plan> {
    let (current, name_of) =
        (library.find(c"starpu_task_get_current")?, library.find(c"starpu_task_get_name")?);
    Some(Plan::watching(move |call| {
        let site = system::keeping_errno(|| {
            // SAFETY: the first takes nothing, and the second a task, whose name is null or a string.
            let name = unsafe {
                let task = Some([].pass_to(current)).filter(|&task| task != 0);
                let name = task.map(|task| [task].pass_to(name_of)).filter(|&name| name != 0);
                name.map_or(c"starpu task", |name| CStr::from_ptr(name as *const c_char))
            };
            lock(&PROCESS.starpu.get().0).site(Api::StarPu, Role::TASK, name.to_bytes())
        });
        spans::begin(TASKS, site, call.caller, Origin::Nowhere, &[]);
    }))
}
