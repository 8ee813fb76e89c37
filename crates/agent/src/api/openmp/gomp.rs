//! libgomp's entry points. The compiler makes a function of each region and task, which gets a hook too.

use std::ptr::null_mut;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{AcqRel, Acquire};

use super::Construct;
use crate::hooks::{self, Entered, Plan};
use crate::lane::spans::{self, Origin, Outcome, Which};
use crate::{device, site, system};

const BODY_BITS: u32 = 13;
/// The locks of the critical section with no name and of atomic operations, which have no addresses.
const CRITICAL: u64 = 1;
const ATOMIC: u64 = 2;

/// The hook of a function that the compiler has made.
struct Body {
    function: usize,
    construct: Construct,
    door: usize,
}

/// By a hash of the function.
static BODIES: [AtomicPtr<Body>; 1 << BODY_BITS] = [const { AtomicPtr::new(null_mut()) }; _];

/// `name` follows `GOMP_`.
pub fn plan(name: &str) -> Option<Plan> {
    let recording = |construct: Construct| Plan::recording(construct.named());
    let is_start = name.ends_with("_start");
    Some(match name {
        "barrier" | "barrier_cancel" => recording(Construct::Barrier),
        "critical_start" => recording(Construct::Critical).before(|_| [CRITICAL]),
        "critical_end" => recording(Construct::EndCritical).before(|_| [CRITICAL]),
        "critical_name_start" => {
            recording(Construct::Critical).before(|call| [argument(call, 0) as u64])
        }
        "critical_name_end" => {
            recording(Construct::EndCritical).before(|call| [argument(call, 0) as u64])
        }
        "atomic_start" => recording(Construct::Atomic).before(|_| [ATOMIC]),
        "atomic_end" => recording(Construct::EndAtomic).before(|_| [ATOMIC]),
        "ordered_start" => recording(Construct::Ordered),
        "taskwait" | "taskwait_depend" => recording(Construct::TaskWait),
        "taskgroup_end" => recording(Construct::TaskGroup),
        "task" | "taskloop" | "taskloop_ull" => {
            Plan::watching(|call| hook_body(call, Construct::Task))
        }
        "loop_end_nowait" | "sections_end_nowait" => Plan::watching(end_work),
        "loop_end" | "loop_end_cancel" | "sections_end" | "sections_end_cancel" => {
            recording(Construct::ImplicitBarrier).before(|call| {
                end_work(call);
                []
            })
        }
        _ if is_start && name.starts_with("loop_") => {
            Plan::watching(|call| begin_work(call, Construct::Loop))
        }
        _ if is_start && name.starts_with("sections") => {
            Plan::watching(|call| begin_work(call, Construct::Sections))
        }
        // The forms with a start and an end are those of GCC before 4.9.
        _ if name.starts_with("parallel") && !is_start && name != "parallel_end" => {
            recording(Construct::Fork).before(|call| {
                let team = team(argument(call, 0), argument(call, 1));
                hook_body(call, Construct::Parallel);
                [team]
            })
        }
        _ => return None,
    })
}

fn argument(call: &mut Entered, index: usize) -> usize {
    call.integer(index).map_or(0, |word| *word)
}

/// A region's data lies on the stack of the thread that has started it.
fn team(function: usize, data: usize) -> u64 {
    (function.rotate_left(17) ^ data) as u64
}

fn begin_work(call: &mut Entered, construct: Construct) {
    spans::begin(
        construct.tag(),
        construct.site(),
        call.caller,
        Origin::Caller(site::USER_FRAMES),
        &[],
    );
}

/// A loop that is all of its region has no start of its own.
fn end_work(call: &mut Entered) {
    spans::end(Which::Innermost(Construct::Loop.tag()), call.caller, Outcome::AsBegun);
}

/// Puts a door in place of the function that is the call's first argument.
fn hook_body(call: &mut Entered, construct: Construct) {
    const PROBES: usize = 64;

    let Some(function) = call.integer(0) else { return };
    let home = function.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (usize::BITS - BODY_BITS);
    for place in (home..home + PROBES).map(|index| &BODIES[index % BODIES.len()]) {
        if place.load(Acquire).is_null() {
            let new =
                system::keeping_errno(|| Box::into_raw(Box::new(Body::new(*function, construct))));
            // A body that loses the race is left unused.
            let _ = place.compare_exchange(null_mut(), new, AcqRel, Acquire);
        }
        // SAFETY: it is a box that has been leaked.
        let body = unsafe { &*place.load(Acquire) };
        if body.function == *function && body.construct == construct {
            return *function = body.door;
        }
    }
}

impl Body {
    fn new(function: usize, construct: Construct) -> Body {
        // Its first instruction has the directive's line.
        let mut plan = Plan { place: Some(function + 1), ..Plan::recording(construct.named()) };
        if construct == Construct::Parallel {
            plan = plan.before(move |call| [team(function, argument(call, 0))]);
        }
        let hook = hooks::add(plan, function);
        if hook.is_none() {
            device::notice(format_args!(
                "some of OpenMP's regions are not recorded: there are over 8,000"
            ));
        }
        Body { function, construct, door: hook.map_or(function, |hook| hook.door) }
    }
}
