//! Time by stack, as flame graphs show it.
//!
//! A short call knows only its caller, and a long one a few frames more. So the tree that has
//! callers first takes one frame of each call, which all have, and the other tree takes them all.

use hetscope_trace::definition::SiteId;
use hetscope_trace::read::Definitions;
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::report::Location;
use crate::sites::{self, Site, SiteIndex, Sites, bare_name};

/// Calls nested deeper, or in more ways in one process, count as if made by an enclosing call.
const MAX_DEPTH: u32 = 100;
const MAX_STACKS: usize = 1 << 17;
/// Frames with less than this part of the whole are left out.
const SMALLEST_PART: u64 = 2000;

/// One box. They come each before its children, and those by falling time.
#[derive(Clone, Debug, Serialize)]
pub struct Frame {
    pub name: String,
    /// For a traced function, one of its sites, as an index into all. Absent for a caller.
    pub function: Option<u32>,
    /// Where most of its time is called from, or for a caller, where it calls.
    pub location: Location,
    pub depth: u32,
    /// The time of the frames to its left.
    pub offset_ns: u64,
    pub total_ns: u64,
}

/// One process's nestings of traced calls. Stack 0 is the empty one.
pub struct Stacks<'a> {
    sites: &'a Sites,
    indices: &'a [SiteIndex],
    /// Each with its parent, its innermost call and its depth.
    all: Vec<(u32, SiteId, u32)>,
    /// By the function and its caller, so that recursion from two lines does not double them.
    numbers: FxHashMap<(u32, &'a str, Option<&'a str>), u32>,
    /// The self time of outermost calls by site, and that of others by their parent too.
    outermost: Vec<u64>,
    nested: FxHashMap<(u32, SiteId), u64>,
}

impl<'a> Stacks<'a> {
    pub fn new(sites: &'a Sites, indices: &'a [SiteIndex]) -> Stacks<'a> {
        let (all, outermost) = (vec![Default::default()], vec![0; indices.len()]);
        Stacks {
            sites,
            indices,
            all,
            outermost,
            numbers: Default::default(),
            nested: Default::default(),
        }
    }

    fn index(&self, id: SiteId) -> SiteIndex {
        self.indices.get(id.0 as usize).copied().unwrap_or_default()
    }

    pub fn enter(&mut self, parent: u32, id: SiteId) -> u32 {
        let (site, depth) = (&self.sites[self.index(id)], self.all[parent as usize].2 + 1);
        let key = (parent, site.name.as_str(), site.location.caller.as_deref());
        match self.numbers.get(&key) {
            Some(&known) => known,
            None if depth > MAX_DEPTH || self.all.len() >= MAX_STACKS => parent,
            None => {
                self.numbers.insert(key, self.all.len() as u32);
                self.all.push((parent, id, depth));
                self.all.len() as u32 - 1
            }
        }
    }

    #[inline]
    pub fn add(&mut self, parent: u32, id: SiteId, self_ns: u64) {
        let sum = match self.outermost.get_mut(id.0 as usize) {
            Some(sum) if parent == 0 => sum,
            _ => self.nested.entry((parent, id)).or_default(),
        };
        *sum = sum.saturating_add(self_ns);
    }
}

#[derive(Default)]
struct Node {
    children: FxHashMap<String, usize>,
    function: Option<u32>,
    /// Of the stack that added the most at once.
    location: (u64, Location),
    ns: u64,
}

/// The first node is the root.
#[derive(Default)]
pub struct Tree(Vec<Node>);

pub type Step<'a> = (&'a str, Option<SiteIndex>, &'a Location);

impl Tree {
    pub fn add<'a>(&mut self, path: impl Iterator<Item = Step<'a>>, ns: u64) {
        self.0.resize_with(self.0.len().max(1), Node::default);
        let mut at = 0;
        self.0[0].ns = self.0[0].ns.saturating_add(ns);
        for (name, function, location) in path {
            at = self.0[at].children.get(name).copied().unwrap_or_else(|| {
                let new = self.0.len();
                self.0[at].children.insert(name.into(), new);
                self.0.push(Node { function: function.map(|site| site.0), ..Node::default() });
                new
            });
            let node = &mut self.0[at];
            node.ns = node.ns.saturating_add(ns);
            if ns > node.location.0 {
                node.location = (ns, location.clone());
            }
        }
    }

    pub fn frames(&self) -> Vec<Frame> {
        let Some(root) = self.0.first() else { return Vec::new() };
        let (mut frames, mut left) = (Vec::new(), vec![("all", root, 0, 0)]);
        while let Some((name, node, depth, offset_ns)) = left.pop() {
            let (function, location, total_ns) = (node.function, node.location.1.clone(), node.ns);
            frames.push(Frame {
                name: name.into(),
                function,
                location,
                depth,
                offset_ns,
                total_ns,
            });
            let children = node.children.iter().map(|(name, &at)| (name.as_str(), &self.0[at]));
            let mut children: Vec<_> =
                children.filter(|(_, child)| child.ns >= root.ns / SMALLEST_PART).collect();
            children.sort_by_key(|&(name, child)| (std::cmp::Reverse(child.ns), name));
            let (first, mut offset) = (left.len(), offset_ns);
            for (name, child) in children {
                left.push((name, child, depth + 1, offset));
                offset = offset.saturating_add(child.ns);
            }
            left[first..].reverse();
        }
        frames
    }
}

#[derive(Default)]
pub struct Flames {
    pub callers_first: Tree,
    pub callees_first: Tree,
}

/// A frame of the program's own, by its function or, without symbols, its library.
fn caller(location: &Location) -> Option<Step<'_>> {
    let library = || location.library.as_deref().map(crate::words::file_name);
    Some((location.caller.as_deref().map(bare_name).or_else(library)?, None, location))
}

impl Flames {
    pub fn add(&mut self, stacks: &Stacks, definitions: &Definitions) {
        let outermost = (0..).zip(&stacks.outermost).map(|(id, &ns)| ((0, SiteId(id)), ns));
        let nested = stacks.nested.iter().map(|(&key, &ns)| (key, ns));
        for ((parent, id), ns) in outermost.chain(nested).filter(|&(_, ns)| ns > 0) {
            let outer = |&(parent, _): &(u32, SiteId)| {
                let (grandparent, id, _) = stacks.all[parent as usize];
                (parent != 0).then_some((grandparent, id))
            };
            let calls: Vec<_> =
                std::iter::successors(Some((parent, id)), outer).map(|(_, id)| id).collect();
            // Innermost first: each traced call, then the function that made it.
            let mut path = Vec::new();
            for index in calls.iter().map(|&id| stacks.index(id)) {
                let Site { name, location, .. } = &stacks.sites[index];
                // A traced function that calls another is not named twice.
                path.pop_if(|(last, function, _): &mut Step| function.is_none() && last == name);
                path.push((name.as_str(), Some(index), location));
                path.extend(caller(location));
            }
            self.callers_first.add(path.iter().copied().rev(), ns);
            let further = sites::callers(definitions, calls[calls.len() - 1]);
            let further = further.iter().skip(1).filter_map(caller);
            self.callees_first.add(path.iter().copied().chain(further), ns);
        }
    }
}
