//! Gathers the errors and profiles of all processes' kernels.

use std::sync::Arc;

use hetscope_sim::{Dispatch, Options};
use hetscope_sim_report::report::{Error, Report};
use hetscope_sim_report::{Errors, Module, Profiles};
use parking_lot::Mutex;
use rustix::process::Pid;

use crate::Fault;
use crate::loaded::Code;

/// What is told while the program runs.
pub enum Notice<'a> {
    Error(&'a Error),
    /// Why a process is being ended, as a sentence.
    Abort(String),
}

pub struct Outcome {
    pub report: Report,
    /// The code objects of the kernels that were profiled.
    pub modules: Vec<Arc<Module>>,
    /// Of the program's own kernels.
    pub launches: u64,
    pub has_aborted: bool,
}

#[derive(Default)]
struct Gathered {
    errors: Errors,
    profiles: Profiles,
    modules: Vec<Arc<Module>>,
    launches: u64,
    has_aborted: bool,
}

pub struct Findings {
    gathered: Mutex<Gathered>,
    tell: fn(Notice),
}

impl Findings {
    pub fn new(tell: fn(Notice)) -> Findings {
        Findings { gathered: Mutex::default(), tell }
    }

    /// To be called when a dispatch has ended, or will not go on.
    pub fn add(&self, dispatch: &Dispatch, code: &Code, options: Options) {
        let mut all = self.gathered.lock();
        all.launches += u64::from(code.is_users());
        if options.profiles && code.is_users() {
            all.profiles.add(dispatch, &code.modules);
            for module in &code.modules.0 {
                if !all
                    .modules
                    .iter()
                    .any(|it| Arc::ptr_eq(it, module) || it.object() == module.object())
                {
                    all.modules.push(module.clone());
                }
            }
        }
        if dispatch.groups_left() > 0 || (options.checks && code.is_users()) {
            all.errors
                .add(dispatch, &code.modules)
                .iter()
                .for_each(|it| (self.tell)(Notice::Error(it)));
        }
    }

    pub(crate) fn abort(&self, pid: Pid, fault: &Fault) {
        self.gathered.lock().has_aborted = true;
        (self.tell)(Notice::Abort(format!(
            "{fault}, so process {} is aborted",
            pid.as_raw_nonzero()
        )));
    }

    pub fn finish(&self) -> Outcome {
        let Gathered { errors, profiles, modules, launches, has_aborted } =
            std::mem::take(&mut *self.gathered.lock());
        Outcome {
            report: Report { kernels: profiles.finish(), errors: errors.finish() },
            modules,
            launches,
            has_aborted,
        }
    }
}
