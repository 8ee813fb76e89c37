//! The calls of devices' APIs that failed, and the objects that were never released.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use hetscope_trace::event::Call;
use hetscope_trace::role::Role;
use rustc_hash::FxHashMap;

use super::errors;
use crate::report::{FailedCallRow, LeakRow};
use crate::sites::{SiteIndex, Sites};

struct Object {
    site: SiteIndex,
    references: u64,
    bytes: u64,
}

/// One process's live objects.
#[derive(Default)]
pub struct Objects(FxHashMap<u64, Object>);

impl Objects {
    /// The call has returned with no error.
    pub fn call(&mut self, site: SiteIndex, role: Role, call: &Call) {
        let (object, bytes) = match role {
            Role::LAUNCH => (call.argument(2), 0),
            _ => (call.argument(1), call.argument(2)),
        };
        match (role, self.0.get_mut(&object)) {
            (Role::LAUNCH | Role::CREATE | Role::COMPILE, _) if object != 0 => {
                self.0.insert(object, Object { site, references: 1, bytes });
            }
            (Role::RETAIN, Some(known)) => known.references += 1,
            (Role::RELEASE, Some(known)) if known.references > 1 => known.references -= 1,
            (Role::RELEASE, Some(_)) => drop(self.0.remove(&object)),
            _ => {}
        }
    }
}

#[derive(Default)]
pub struct Mistakes {
    /// By site and code.
    failures: BTreeMap<(SiteIndex, i64), u64>,
    /// The objects and their bytes.
    leaks: BTreeMap<SiteIndex, (u64, u64)>,
}

impl Mistakes {
    pub fn fail(&mut self, site: SiteIndex, code: u64) {
        *self.failures.entry((site, (code as i32).into())).or_default() += 1;
    }

    /// What a process had left when it exited.
    pub fn leak(&mut self, objects: Objects) {
        for Object { site, bytes, .. } in objects.0.into_values() {
            let sums = self.leaks.entry(site).or_default();
            *sums = (sums.0 + 1, sums.1.saturating_add(bytes));
        }
    }

    pub fn merge(&mut self, other: Mistakes) {
        other.failures.into_iter().for_each(|(key, n)| *self.failures.entry(key).or_default() += n);
        for (site, (objects, bytes)) in other.leaks {
            let sums = self.leaks.entry(site).or_default();
            *sums = (sums.0 + objects, sums.1.saturating_add(bytes));
        }
    }

    pub fn failure_rows(&self, sites: &Sites) -> Vec<FailedCallRow> {
        let row = |(&(site, code), &count): (&(SiteIndex, i64), &u64)| FailedCallRow {
            name: sites[site].name.clone(),
            location: sites[site].location.clone(),
            code,
            error: errors::name(&sites[site].name, code).map(Into::into),
            count,
        };
        let mut rows: Vec<_> = self.failures.iter().map(row).collect();
        rows.sort_by_key(|row| Reverse(row.count));
        rows
    }

    pub fn leak_rows(&self, sites: &Sites) -> Vec<LeakRow> {
        let row = |(&site, &(objects, bytes)): (&SiteIndex, &(u64, u64))| LeakRow {
            name: sites[site].name.clone(),
            location: sites[site].location.clone(),
            objects,
            bytes,
        };
        let mut rows: Vec<_> = self.leaks.iter().map(row).collect();
        rows.sort_by_key(|row| Reverse((row.bytes, row.objects)));
        rows
    }
}
