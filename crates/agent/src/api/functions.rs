//! The functions that the user has named, by a pattern or in a template.

use std::sync::{Mutex, OnceLock};

use hetscope_names::Patterns;
use hetscope_trace::focus::{Action, Scalar, Template, Value};
use hetscope_trace::layout::Api;
use hetscope_trace::role::{REAL_SUFFIX, Role};
use rustc_hash::FxHashMap;

use super::annotations;
use crate::arch::Caller;
use crate::device::lock;
use crate::hooks::{Arguments, Entered, Plan};
use crate::named::{Counter, Named};
use crate::{device, focus, gate};

struct Wanted {
    patterns: Patterns,
    templates: FxHashMap<&'static str, &'static Template>,
    counters: Mutex<FxHashMap<&'static str, &'static Counter>>,
}

pub fn are_wanted() -> bool {
    focus::get().is_some_and(|focus| !focus.functions.is_empty() || !focus.templates.is_empty())
}

pub fn plan(symbol: &str) -> Option<Plan> {
    static WANTED: OnceLock<Wanted> = OnceLock::new();

    let focus = focus::get().filter(|_| are_wanted())?;
    let wanted = WANTED.get_or_init(|| Wanted {
        patterns: Patterns::new(&focus.functions),
        templates: focus.templates.iter().map(|template| (&*template.name, template)).collect(),
        counters: Mutex::default(),
    });
    let template = wanted.templates.get(symbol).copied();
    if template.is_none() && !wanted.patterns.matches(symbol) {
        return None;
    }
    if is_delicate(symbol) {
        if template.is_some() || focus.functions.iter().any(|name| name == symbol) {
            device::notice(format_args!(
                "`{symbol}` is left alone: it belongs to the compiler or the loader, or looks at its caller"
            ));
        }
        return None;
    }
    let function = Named::new(Api::Function, Role::FUNCTION, symbol);
    match template {
        _ if function.is_excluded => None,
        Some(template) => Some(wanted.with_template(function, template)),
        None => Some(Plan::recording(function)),
    }
}

/// Whether it follows no calling convention, returns twice, or goes by its return address.
fn is_delicate(symbol: &str) -> bool {
    const NAMES: &str = "dlopen dlmopen dlsym dlvsym dl_iterate_phdr backtrace mcount setjmp sigsetjmp \
        getcontext swapcontext setcontext vfork clone syscall deregister_tm_clones register_tm_clones \
        frame_dummy _start _init _fini _setjmp _mcount";
    const STARTS: [&str; 6] = ["_dl_", "_Unwind_", "_ITM_", "_GLOBAL__", "hetscope_", "eztrace_"];

    let is_reserved = symbol.starts_with("__")
        && (!symbol.contains("_MOD_") || symbol.starts_with("__hetscope_"));
    is_reserved
        || STARTS.iter().any(|it| symbol.starts_with(it))
        || NAMES.split(' ').any(|it| it == symbol)
}

enum Step {
    Begin(Named),
    End,
    Mark(Named),
    /// With what the old value and the operand make.
    Count(&'static Counter, Value, fn(f64, f64) -> f64),
}

impl Wanted {
    fn step(&self, action: &'static Action) -> Step {
        let count = |name: &'static str, value: &Value, change| {
            let mut counters = lock(&self.counters);
            let counter =
                counters.entry(name).or_insert_with(|| Box::leak(Box::new(Counter::new(name))));
            Step::Count(counter, *value, change)
        };
        match action {
            Action::Begin(name) => Step::Begin(Named::new(Api::User, Role::RANGE, name)),
            Action::End => Step::End,
            Action::Mark(name) => Step::Mark(Named::new(Api::User, Role::MARK, name)),
            Action::Set(name, value) => count(name, value, |_, new| new),
            Action::Add(name, value) => count(name, value, |old, more| old + more),
            Action::Subtract(name, value) => count(name, value, |old, less| old - less),
        }
    }

    fn with_template(&self, function: Named, template: &'static Template) -> Plan {
        let name = |parameter: &hetscope_trace::focus::Parameter| match parameter.kind {
            Scalar::Float | Scalar::Double => format!("{}{REAL_SUFFIX}", parameter.name),
            _ => parameter.name.clone(),
        };
        let names = Vec::from_iter(template.parameters.iter().map(name)).join(",");
        let [before, after] = [&template.before, &template.after]
            .map(|all| Vec::from_iter(all.iter().map(|it| self.step(it))));
        let mut plan = Plan::recording(function.with_arguments(names)).before(move |call| {
            let arguments = read(template, call);
            if gate::is_open() {
                before.iter().for_each(|step| step.take(template, &arguments, call.caller));
            }
            arguments
        });
        if !after.is_empty() {
            let take = move |caller| {
                after.iter().for_each(|step| step.take(template, &Arguments::default(), caller))
            };
            plan.after = Some(Box::new(take));
        }
        plan
    }
}

impl Step {
    fn take(&self, template: &Template, arguments: &Arguments, caller: Caller) {
        match self {
            Step::Begin(range) => annotations::begin(range.site(), caller),
            Step::End => annotations::end(caller),
            Step::Mark(mark) => annotations::mark(mark.site(), caller),
            &Step::Count(counter, value, change) => {
                let operand = match value {
                    Value::Number(number) => number,
                    Value::Parameter(index) => {
                        match template.parameters.get(index).zip(arguments.get(index)) {
                            Some((parameter, &word)) => as_real(parameter.kind, word),
                            None => 0.0,
                        }
                    }
                };
                counter.change(|old| change(old, operand));
            }
        }
    }
}

fn as_real(kind: Scalar, word: u64) -> f64 {
    match kind {
        Scalar::Signed(_) => word as i64 as f64,
        Scalar::Unsigned(_) => word as f64,
        Scalar::Float | Scalar::Double => f64::from_bits(word),
    }
}

fn read(template: &Template, call: &mut Entered) -> Arguments {
    let (mut integers, mut reals, mut on_stack) = (0.., 0.., 0..);
    let mut arguments = Arguments::default();
    for (argument, parameter) in arguments.iter_mut().zip(&template.parameters) {
        let in_register = match parameter.kind {
            Scalar::Float | Scalar::Double => reals.next().and_then(|index| call.real(index)),
            _ => integers.next().and_then(|index| call.integer(index)).map(|word| *word as u64),
        };
        // SAFETY: at most two words are read there, which any caller's stack has.
        let word = in_register
            .unwrap_or_else(|| unsafe { call.on_stack(on_stack.next().unwrap_or(0)) } as u64);
        let unused = |bits: u8| 64_u32.saturating_sub(bits.into()) % 64;
        *argument = match parameter.kind {
            Scalar::Signed(bits) => ((word << unused(bits)) as i64 >> unused(bits)) as u64,
            Scalar::Unsigned(bits) => word << unused(bits) >> unused(bits),
            Scalar::Float => f64::from(f32::from_bits(word as u32)).to_bits(),
            Scalar::Double => word,
        };
    }
    arguments
}
