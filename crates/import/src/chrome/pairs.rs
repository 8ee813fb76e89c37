//! Joins the events that begin and end a range. They are sorted first, as any may come late.

use std::collections::BTreeSet;
use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::error::Result;
use crate::model::names::NameId;
use crate::model::sorter::Sorter;
use crate::model::{LaneId, Model, Span, UNENDED};

/// Ranges that are open at once on a lane.
const MAX_OPEN: usize = 1 << 18;

pub struct Pairs {
    /// An edge's `launch` tells its stack, and its `value` is 1 if it begins a range.
    edges: Sorter,
    lanes: BTreeSet<usize>,
}

impl Pairs {
    pub fn new(model: &Model) -> Pairs {
        Pairs { edges: model.spans.another(), lanes: BTreeSet::new() }
    }

    /// An end has no name. Edges pair up among those with the same `id`.
    pub fn add(&mut self, lane: LaneId, id: &[u8], name: Option<NameId>, time: i64) -> Result<()> {
        let mut edge = Span::new(name.unwrap_or_default(), time, time);
        edge.level = 0;
        self.lanes.insert(lane.0);
        self.edges.add(lane, edge.with(FxBuildHasher.hash_one(id), name.is_some().into()))
    }

    pub fn finish(mut self, model: &mut Model) -> Result<()> {
        self.edges.sort();
        for lane in self.lanes.into_iter().map(LaneId) {
            let (mut stacks, mut open) = (FxHashMap::<u64, Vec<Span>>::default(), 0);
            self.edges.read(lane, |edge| {
                let stack = stacks.entry(edge.launch).or_default();
                if edge.value == 1 && open < MAX_OPEN {
                    let mut range = Span::new(edge.name, edge.start, UNENDED);
                    range.level += stack.len() as u32;
                    stack.push(range);
                    open += 1;
                    return Ok(());
                }
                let ended = stack.pop_if(|_| edge.value == 0);
                if stack.is_empty() {
                    stacks.remove(&edge.launch);
                }
                let Some(mut range) = ended else {
                    model.omissions.skip("that begin or end a range and have no partner", 1);
                    return Ok(());
                };
                (range.end, open) = (edge.start, open - 1);
                model.add(lane, range)
            })?;
            stacks.into_values().flatten().try_for_each(|range| model.add(lane, range))?;
        }
        Ok(())
    }
}
