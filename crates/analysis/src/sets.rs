//! Groups of things that are connected, directly or not.

use std::collections::BTreeMap;

#[derive(Clone)]
pub struct Sets<T>(BTreeMap<T, T>);

impl<T: Copy + Ord> Sets<T> {
    pub fn new() -> Sets<T> {
        Sets(BTreeMap::new())
    }

    /// The member that stands for the group.
    pub fn find(&mut self, member: T) -> T {
        let mut root = member;
        while let Some(&parent) = self.0.get(&root).filter(|&&parent| parent != root) {
            root = parent;
        }
        let mut next = member;
        while let Some(parent) = self.0.insert(next, root).filter(|&parent| parent != root) {
            next = parent;
        }
        root
    }

    pub fn join(&mut self, a: T, b: T) {
        let (a, b) = (self.find(a), self.find(b));
        self.0.insert(a.max(b), a.min(b));
    }

    /// Each group in order.
    pub fn into_groups(mut self) -> Vec<Vec<T>> {
        let mut groups: BTreeMap<T, Vec<T>> = BTreeMap::new();
        for member in self.0.keys().copied().collect::<Vec<_>>() {
            groups.entry(self.find(member)).or_default().push(member);
        }
        groups.into_values().collect()
    }
}
