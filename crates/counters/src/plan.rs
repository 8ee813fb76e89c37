//! Splits counters into the fewest passes.
//!
//! Blocks are independent, so the fullest sets the number. Within that number, a metric's counters
//! share a pass where they can, since values of two runs agree only roughly.

use std::collections::{BTreeMap, BTreeSet};

use hetscope_aqlprofile::{Accumulate, Block, Counters, Event, Gpu};
use serde::Serialize;

use crate::catalogue::Need;
pub use crate::packets::Packets;
use crate::{Catalogue, CounterError, Machine, Source};

#[derive(Serialize)]
pub struct Counter {
    pub name: String,
    pub block: &'static str,
    pub event: u32,
    #[serde(skip)]
    pub accumulate: Accumulate,
}

#[derive(Serialize)]
pub struct Pass {
    pub counters: Vec<Counter>,
    pub packets: Option<Packets>,
}

#[derive(Serialize)]
pub struct Plan {
    pub gpu: Machine,
    pub passes: Vec<Pass>,
    /// The block that needs so many passes, the counters it is asked for, and how many it has.
    pub fullest_block: &'static str,
    pub fullest_needs: usize,
    pub fullest_has: usize,
}

/// A block's number and an event, accumulated or not. Two names may mean the same.
type Item = (u32, u32, Accumulate);

struct Layout<'a> {
    gpu: &'a Gpu,
    /// Each item's pass.
    passes: BTreeMap<Item, usize>,
    /// By pass and block, the counters that are taken.
    taken: Vec<[usize; 64]>,
}

/// An accumulator takes a counter for its level too.
fn size(item: Item) -> usize {
    if item.2 == Accumulate::No { 1 } else { 2 }
}

impl Layout<'_> {
    /// Blocks that share their counters go by the first.
    fn pool(&self, item: Item) -> Result<&'static Block, CounterError> {
        Ok(self.gpu.block(self.gpu.block(item.0)?.shares)?)
    }

    /// Puts all of them in this pass, or none.
    fn try_put(&mut self, items: &[Item], pass: usize) -> Result<bool, CounterError> {
        let mut taken = self.taken[pass];
        for &item in items {
            let pool = self.pool(item)?;
            taken[pool.id as usize] += size(item);
            if taken[pool.id as usize] > pool.capacity() {
                return Ok(false);
            }
        }
        self.taken[pass] = taken;
        self.passes.extend(items.iter().map(|&item| (item, pass)));
        Ok(true)
    }

    fn put(&mut self, items: &[Item], preferred: Option<usize>) -> Result<bool, CounterError> {
        for pass in preferred.into_iter().chain(0..self.taken.len()) {
            if self.try_put(items, pass)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn put_group(&mut self, group: &BTreeSet<Item>) -> Result<(), CounterError> {
        let preferred = group.iter().find_map(|item| self.passes.get(item).copied());
        let left = Vec::from_iter(group.iter().copied().filter(|it| !self.passes.contains_key(it)));
        if !self.put(&left, preferred)? {
            left.iter().try_for_each(|&item| self.put(&[item], preferred).map(drop))?;
        }
        Ok(())
    }
}

fn item(catalogue: &Catalogue, gpu: &Gpu, (index, how): Need) -> Result<Item, CounterError> {
    let (name, target) = (catalogue.entries[index].name.clone(), catalogue.target.clone());
    let Source::Counter { block, event } = catalogue.entries[index].source.clone() else {
        return Err(catalogue.unknown(&name));
    };
    match gpu.block_named(&block) {
        None => Err(CounterError::UnknownBlock { name, block, target }),
        Some(found) if event & !found.events != 0 && found.events != 0 => {
            Err(CounterError::UnknownEvent { name, block, event, most: found.events })
        }
        Some(found) => {
            Counters::new(
                gpu,
                &[Event { block: found.id, instance: 0, id: event, accumulate: how }],
            )?;
            Ok((found.id, event, how))
        }
    }
}

pub fn plan(
    machine: &Machine,
    catalogue: &Catalogue,
    names: &[String],
    with_packets: bool,
) -> Result<Plan, CounterError> {
    let (gpu, mut groups, mut all) = (&machine.gpu()?, Vec::new(), BTreeMap::new());
    for name in names {
        let mut group = BTreeSet::new();
        for need in catalogue.needs(name)? {
            let item = item(catalogue, gpu, need)?;
            all.entry(item).or_insert_with(|| catalogue.need_name(need));
            group.insert(item);
        }
        groups.push(group);
    }
    // A level that is accumulated can be read at no cost.
    let accumulator = |(block, event, _): Item| {
        [Accumulate::Coarsely, Accumulate::Finely]
            .map(|how| (block, event, how))
            .into_iter()
            .find(|it| all.contains_key(it))
    };
    let carrier =
        |item: Item| accumulator(item).filter(|_| item.2 == Accumulate::No).unwrap_or(item);

    let mut layout = Layout { gpu, passes: BTreeMap::new(), taken: Vec::new() };
    let mut needed = BTreeMap::new();
    for &item in all.keys().filter(|&&it| carrier(it) == it) {
        let pool = layout.pool(item)?;
        needed.entry(pool.name).or_insert((0, pool.capacity())).0 += size(item);
    }
    let fullest = needed.into_iter().max_by_key(|(_, (needs, has))| (needs.div_ceil(*has), *needs));
    let (fullest_block, (fullest_needs, fullest_has)) = fullest.unwrap_or(("", (0, 1)));
    layout.taken = vec![[0; 64]; fullest_needs.div_ceil(fullest_has)];
    // Pairs go first, so that single counters can fill whatever is left.
    for &item in all.keys().filter(|&&it| size(it) == 2) {
        layout.put(&[item], None)?;
    }
    for group in groups {
        layout.put_group(&group.into_iter().map(carrier).collect())?;
    }

    let mut passes = vec![(Vec::new(), Vec::new()); layout.taken.len()];
    for (&item @ (block, id, accumulate), name) in &all {
        let (own, (items, events)) =
            (gpu.block(block)?, &mut passes[layout.passes[&carrier(item)]]);
        items.push((name, own.name, id, accumulate));
        events.extend((0..gpu.instances(own)).map(|instance| Event {
            block,
            instance,
            id,
            accumulate,
        }));
    }
    let pass = |(items, events): (Vec<(&String, _, _, _)>, Vec<Event>)| {
        let counters = Counters::new(gpu, &events)?;
        Ok(Pass {
            counters: items
                .into_iter()
                .map(|(name, block, event, accumulate)| Counter {
                    name: name.clone(),
                    block,
                    event,
                    accumulate,
                })
                .collect(),
            packets: with_packets.then(|| Packets::new(gpu, &counters)),
        })
    };
    let passes = passes.into_iter().map(pass).collect::<Result<_, CounterError>>()?;
    Ok(Plan { gpu: machine.clone(), passes, fullest_block, fullest_needs, fullest_has })
}
