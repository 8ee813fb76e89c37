//! What has a name outside of any block, found by C++'s rules for namespaces and classes.

use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::dwarf::{Die, Info};
use crate::error::{Result, meaningless};

#[derive(Clone, Copy)]
pub enum Thing {
    Variable(Die),
    /// With its type.
    Enumerator(Die, Die),
    Type(Die),
}

struct Entry {
    /// What is around it, as in `ns::Class::`.
    path: Rc<str>,
    thing: Thing,
    /// It cannot be named from outside, as a template's parameter cannot.
    is_inner: bool,
}

/// By their last parts.
#[derive(Default)]
pub struct Names(FxHashMap<String, Vec<Entry>>);

/// As a path, in which a namespace with no name does not count.
pub fn path_of(function: &str) -> String {
    format!("{}::", function.replace("(anonymous namespace)::", ""))
}

impl Names {
    pub fn add(&mut self, info: &Info, path: Rc<str>, thing: Thing, is_inner: bool) {
        let (Thing::Variable(die) | Thing::Enumerator(die, _) | Thing::Type(die)) = thing;
        if let Some(name) = info.name(die) {
            self.0.entry(name).or_default().push(Entry { path, thing, is_inner });
        }
    }

    pub fn variables(&self) -> impl Iterator<Item = Die> {
        self.0.values().flatten().filter_map(|it| match it.thing {
            Thing::Variable(die) if !it.is_inner => Some(die),
            _ => None,
        })
    }

    /// A type or a value, as that function sees it.
    pub fn find(&self, name: &str, function: &str, wants_type: bool) -> Result<Option<Thing>> {
        let (given, last) = name.split_at(name.rfind("::").map_or(0, |it| it + 2));
        let all = self.0.get(last).into_iter().flatten();
        let all = all.filter(|it| matches!(it.thing, Thing::Type(_)) == wants_type);
        if let Some(path) = given.strip_prefix("::") {
            return Ok(all.into_iter().find(|it| *it.path == *path).map(|it| it.thing));
        }
        let inside = path_of(function);
        let around = |it: &Entry| {
            it.path
                .strip_suffix(given)
                .filter(|it| it.is_empty() || it.ends_with("::"))
                .map(str::len)
        };
        let seen = all
            .clone()
            .filter(|it| around(it).is_some_and(|length| inside.starts_with(&it.path[..length])));
        if let Some(nearest) = seen.max_by_key(|it| it.path.len()) {
            return Ok(Some(nearest.thing));
        }
        // Debug information may leave out `using`, so one that is elsewhere will do if there is no other.
        let others = Vec::from_iter(all.filter(|it| !it.is_inner && around(it).is_some()));
        let is_same = |a: &Entry, b: &Entry| match (a.thing, b.thing) {
            (Thing::Enumerator(a, _), Thing::Enumerator(b, _)) if a == b => true,
            _ => a.path == b.path,
        };
        match others.iter().find(|it| !is_same(it, others[0])) {
            Some(other) => meaningless(format!(
                "`{name}` could be `{}{last}` or `{}{last}`",
                others[0].path, other.path
            )),
            None => Ok(others.last().map(|it| it.thing)),
        }
    }
}
