//! Records calls of functions whose parameters the agent does not know.
//!
//! A hook has a door, to which a linkage table or a patched function leads. Hooks stay for good, and
//! a forked child has them too.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU16, AtomicUsize};

use hetscope_trace::definition::SiteId;
use hetscope_trace::record::{MAX_ARGUMENTS, SITE_BITS};

use crate::arch::Caller;
pub use crate::arch::doors::Entered;
use crate::arch::doors::{self, DOORS, Stub};
use crate::lane::spans::Origin;
use crate::named::Named;
use crate::process::PROCESS;
use crate::{clock, device, gate, lane, site};

pub type Arguments = [u64; MAX_ARGUMENTS];
type Before = Box<dyn Fn(&mut Entered) -> Arguments + Sync>;

/// What to do at a function's calls.
#[derive(Default)]
pub struct Plan {
    /// Without one, calls are only watched.
    pub function: Option<Named>,
    /// It may change the arguments, and gives those to record.
    pub before: Option<Before>,
    /// For a call that has been recorded.
    pub after: Option<Box<dyn Fn(Caller) + Sync>>,
    /// The site of all calls, for a function that is itself what users know.
    pub place: Option<usize>,
    /// Whether a result of 0 means that it did not get its lock.
    pub is_attempt: bool,
}

impl Plan {
    pub fn recording(function: Named) -> Plan {
        Plan { function: Some(function), ..Plan::default() }
    }

    pub fn watching(watch: impl Fn(&mut Entered) + Sync + 'static) -> Plan {
        Plan::default().before(move |call| {
            watch(call);
            []
        })
    }

    pub fn before<const N: usize>(
        self,
        before: impl Fn(&mut Entered) -> [u64; N] + Sync + 'static,
    ) -> Plan {
        let widened = move |call: &mut Entered| {
            let given = before(call);
            std::array::from_fn(|index| given.get(index).copied().unwrap_or(0))
        };
        Plan { before: Some(Box::new(widened)), ..self }
    }
}

pub struct Hook {
    /// Where its calls go on. The loader may be the one to write it.
    pub target: AtomicUsize,
    pub door: usize,
    plan: Plan,
}

static HOOKS: [AtomicPtr<Hook>; DOORS] = [const { AtomicPtr::new(std::ptr::null_mut()) }; DOORS];
static COUNT: AtomicUsize = AtomicUsize::new(0);

/// By function: 0, or 1 more than the index of its hook, if that has work to do at a call's end.
pub struct Endings([AtomicU16; 1 << SITE_BITS]);

/// None, once all doors are taken.
pub fn add(plan: Plan, target: usize) -> Option<&'static Hook> {
    let index =
        COUNT.try_update(Relaxed, Relaxed, |count| (count < DOORS).then_some(count + 1)).ok()?;
    let hook = Box::leak(Box::new(Hook { target: target.into(), door: doors::door(index), plan }));
    HOOKS[index].store(hook, Release);
    Some(hook)
}

#[inline]
fn get(index: usize) -> Option<&'static Hook> {
    // SAFETY: it is null or a box that has been leaked.
    unsafe { HOOKS.get(index)?.load(Acquire).as_ref() }
}

/// Returns where the call goes on, and the stub that is to make it if its end is wanted.
#[inline]
pub fn enter(index: usize, call: &mut Entered) -> (usize, Option<Stub>) {
    let Some(hook) = get(index) else { return (0, None) };
    let stub = (!lane::is_muted()).then(|| begin(index, &hook.plan, call)).flatten();
    (hook.target.load(Relaxed), stub)
}

#[inline]
fn begin(index: usize, plan: &Plan, call: &mut Entered) -> Option<Stub> {
    let arguments = plan.before.as_ref().map_or(Arguments::default(), |before| before(call));
    let function = plan.function.as_ref().filter(|it| !it.is_excluded && gate::is_open())?;
    let (site, address) = (function.site(), call.caller.return_address());
    if plan.after.is_some() || plan.is_attempt {
        PROCESS.endings.0[usize::from(site.0 as u16)].store(index as u16 + 1, Relaxed);
    }
    // A hooked function that ends by jumping to another has its stub on the stack already.
    let stub = match doors::behind_stub(address) {
        Some(_) => None,
        None => Some(Stub::to(address).or_else(have_no_stub)?),
    };
    let origin = plan.place.map_or(Origin::Caller(site::USER_FRAMES), Origin::Place);
    let on_stack = stub.map_or(address, Stub::return_address);
    let is_recorded =
        lane::hooked::begin(site, function.api, call.caller, on_stack, origin, &arguments);
    stub.filter(|_| is_recorded)
}

#[cold]
fn have_no_stub() -> Option<Stub> {
    static IS_SAID: AtomicBool = AtomicBool::new(false);
    if !IS_SAID.swap(true, Relaxed) {
        device::notice(format_args!(
            "functions were called from over 14,000 places, and calls from some later ones are \
             missing; trace fewer functions"
        ));
    }
    None
}

#[inline]
pub fn exit(caller: Caller, result: usize) {
    let plan = |function: SiteId| {
        let index = PROCESS.endings.0[usize::from(function.0 as u16)].load(Relaxed);
        get(usize::from(index).checked_sub(1)?).map(|hook| &hook.plan)
    };
    let has_failed =
        |function| result as i32 == 0 && plan(function).is_some_and(|it| it.is_attempt);
    let now = clock::ticks();
    while let Some(function) = lane::hooked::end(caller, now, has_failed) {
        plan(function).and_then(|plan| plan.after.as_ref()).inspect(|after| after(caller));
        if !lane::hooked::is_innermost(caller) {
            break;
        }
    }
}
