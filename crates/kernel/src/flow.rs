//! The control-flow graph, and its loops.

use std::ops::Range;

/// Where control goes after an instruction, by indices of instructions.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Exit {
    pub from: u32,
    pub to: Option<u32>,
    pub goes_on: bool,
}

#[derive(Debug)]
pub struct Block {
    pub range: Range<usize>,
    pub successors: Vec<usize>,
    pub predecessors: Vec<usize>,
    /// The innermost, as an index into the loops.
    pub within: Option<usize>,
}

#[derive(Debug)]
pub struct Loop {
    pub header: usize,
    /// The last block that leads back.
    pub latch: usize,
    pub parent: Option<usize>,
    pub depth: u32,
}

#[derive(Debug, Default)]
pub struct Flow {
    pub blocks: Vec<Block>,
    /// The blocks at which functions start.
    pub entries: Vec<usize>,
    /// Those that can be reached, each after its successors but for those that it loops back to.
    pub postorder: Vec<usize>,
    /// Each comes before the one around it.
    pub loops: Vec<Loop>,
}

impl Flow {
    /// `starts` are the functions' first instructions, and `exits` are in order.
    pub fn new(count: usize, starts: &[u32], exits: &[Exit]) -> Flow {
        let bounds = exits
            .iter()
            .flat_map(|exit| [Some(exit.from + 1), exit.to])
            .flatten()
            .chain(starts.iter().copied());
        let mut bounds = Vec::from_iter(bounds.map(|index| index as usize).chain([0, count]));
        bounds.sort_unstable();
        bounds.dedup();
        let block_at = |index: u32| bounds.partition_point(|&bound| bound < index as usize);
        let mut exits = exits.iter().peekable();
        let mut blocks = Vec::from_iter(bounds.windows(2).enumerate().map(|(index, pair)| {
            let exit = exits.next_if(|exit| exit.from as usize + 1 == pair[1]);
            let has_next = pair[1] < count && starts.binary_search(&(pair[1] as u32)).is_err();
            let next = (has_next && exit.is_none_or(|exit| exit.goes_on)).then_some(index + 1);
            let target = exit.and_then(|exit| exit.to).map(block_at).filter(|&it| Some(it) != next);
            Block {
                range: pair[0]..pair[1],
                successors: next.into_iter().chain(target).collect(),
                predecessors: Vec::new(),
                within: None,
            }
        }));
        for from in 0..blocks.len() {
            for index in 0..blocks[from].successors.len() {
                let to = blocks[from].successors[index];
                blocks[to].predecessors.push(from);
            }
        }
        let entries = starts
            .iter()
            .filter(|&&start| (start as usize) < count)
            .map(|&start| block_at(start))
            .collect();
        let mut flow = Flow { blocks, entries, ..Flow::default() };
        let (preorder, spans) = flow.search();
        flow.find_loops(&preorder, &spans);
        flow
    }

    /// Returns the preorder, and for each block the places in it of the block and all below it.
    fn search(&mut self) -> (Vec<usize>, Vec<Range<usize>>) {
        let (mut preorder, mut spans) = (Vec::new(), vec![0..0; self.blocks.len()]);
        let mut stack = Vec::from_iter(self.entries.iter().rev().map(|&entry| (entry, false)));
        while let Some((block, is_done)) = stack.pop() {
            if is_done {
                spans[block].end = preorder.len();
                self.postorder.push(block);
            } else if spans[block].is_empty() {
                spans[block] = preorder.len()..usize::MAX;
                preorder.push(block);
                stack.push((block, true));
                stack.extend(self.blocks[block].successors.iter().rev().map(|&next| (next, false)));
            }
        }
        (preorder, spans)
    }

    /// From the inside out, each loop's blocks are merged into its header. A loop with several entries
    /// gets the one that the search came to first.
    fn find_loops(&mut self, preorder: &[usize], spans: &[Range<usize>]) {
        let mut merged = Vec::from_iter(0..self.blocks.len());
        for &header in preorder.iter().rev() {
            let is_below = |block: &usize| {
                !spans[*block].is_empty() && spans[header].contains(&spans[*block].start)
            };
            let mut pending =
                Vec::from_iter(self.blocks[header].predecessors.iter().copied().filter(is_below));
            let Some(&latch) = pending.iter().max() else { continue };
            let index = self.loops.len();
            self.loops.push(Loop { header, latch, parent: None, depth: 1 });
            self.blocks[header].within = Some(index);
            while let Some(mut block) = pending.pop() {
                while merged[block] != block {
                    merged[block] = merged[merged[block]];
                    block = merged[block];
                }
                if block != header {
                    merged[block] = header;
                    match self.blocks[block].within {
                        Some(inner) => self.loops[inner].parent = Some(index),
                        None => self.blocks[block].within = Some(index),
                    }
                    pending
                        .extend(self.blocks[block].predecessors.iter().copied().filter(is_below));
                }
            }
        }
        for index in (0..self.loops.len()).rev() {
            self.loops[index].depth =
                self.loops[index].parent.map_or(1, |parent| self.loops[parent].depth + 1);
        }
    }

    pub fn depth(&self, block: &Block) -> u32 {
        block.within.map_or(0, |index| self.loops[index].depth)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn branch(from: u32, to: u32) -> Exit {
        Exit { from, to: Some(to), goes_on: true }
    }

    #[test]
    fn loops_nest() {
        let flow = Flow::new(10, &[0], &[branch(3, 2), branch(5, 5), branch(7, 1)]);
        let depths =
            Vec::from_iter(flow.blocks.iter().map(|block| (block.range.start, flow.depth(block))));
        assert_eq!(depths, [(0, 0), (1, 1), (2, 2), (4, 1), (5, 2), (6, 1), (8, 0)]);
    }

    #[test]
    fn a_jump_backwards_need_not_be_a_loop() {
        let jump = |from, to| Exit { from, to, goes_on: false };
        assert!(
            Flow::new(4, &[0], &[jump(0, Some(2)), jump(1, None), jump(3, Some(1))])
                .loops
                .is_empty()
        );
    }

    #[test]
    fn in_any_graph_a_block_is_in_a_loop_only_if_it_can_reach_itself() {
        let mut dice = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let exits = Vec::from_iter((0..12).map(|from| Exit {
                from,
                to: dice.bool().then(|| dice.u32(..12)),
                goes_on: dice.u8(..4) > 0,
            }));
            let flow = Flow::new(12, &[0], &exits);
            for (index, block) in
                flow.blocks.iter().enumerate().filter(|(_, block)| block.within.is_some())
            {
                let mut reached = block.successors.clone();
                for _ in 0..12 {
                    reached.extend(
                        reached.clone().iter().flat_map(|&next| &flow.blocks[next].successors),
                    );
                    reached.sort();
                    reached.dedup();
                }
                assert!(reached.contains(&index), "{exits:?}");
            }
        }
    }
}
