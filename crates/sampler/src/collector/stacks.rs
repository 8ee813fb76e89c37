//! Turns copies of stacks into numbers. All processes share them.

use hetscope_trace::definition::{
    ANONYMOUS_MODULE, Definition, KERNEL_MODULE, Place, Stack, StackId, TRUNCATED_MODULE,
};
use rustc_hash::FxHashMap;

use super::Snapshot;
use crate::images::Images;
use crate::space::Space;
use crate::unwind::{Outcome, Walk};

/// A deeper stack loses its outer callers.
const MAX_DEPTH: usize = 512;
/// Once there are so many, a new stack counts for the nearest of its callers that is known.
const MAX_STACKS: usize = 1 << 22;

#[derive(Default)]
pub struct Stacks {
    pub images: Images,
    ids: FxHashMap<(StackId, Place), StackId>,
    /// Innermost first.
    places: Vec<Place>,
}

impl Stacks {
    pub fn is_full(&self) -> bool {
        self.ids.len() >= MAX_STACKS
    }

    pub fn number(
        &mut self,
        taken: &Snapshot,
        space: &mut Space,
        out: &mut Vec<Definition>,
    ) -> StackId {
        self.places.clear();
        if taken.is_in_kernel {
            self.push_mark(KERNEL_MODULE, out);
        }
        if let Some(registers) = taken.registers
            && !self.walk(Walk::new(registers, taken.stack), taken.pid, space, out)
        {
            self.push_mark(TRUNCATED_MODULE, out);
        }
        if taken.registers.is_none() {
            self.follow(taken.chain, space, out);
        }
        let mut caller = StackId(0);
        for &place in self.places.iter().rev() {
            caller = match self.ids.get(&(caller, place)) {
                Some(&id) => id,
                None if self.is_full() => break,
                None => {
                    let id = StackId(self.ids.len() as u32 + 1);
                    self.ids.insert((caller, place), id);
                    out.push(Definition::Stack(Stack { id, caller, place }));
                    id
                }
            };
        }
        caller
    }

    fn push_mark(&mut self, name: &[u8], out: &mut Vec<Definition>) {
        let index = self.images.index(name, 0);
        self.places.push(Place { module: self.images.code(index, 0, out).module, address: 0 });
    }

    /// All but the first are addresses to return to. Where frame pointers are missing, one leads nowhere.
    fn follow(&mut self, chain: &[u64], space: &Space, out: &mut Vec<Definition>) {
        for (depth, &address) in chain.iter().enumerate().take(MAX_DEPTH) {
            let Some((image, offset)) = space.find(address.wrapping_sub((depth > 0).into())) else {
                return self
                    .push_mark(if depth == 0 { ANONYMOUS_MODULE } else { TRUNCATED_MODULE }, out);
            };
            let code = self.images.code(image, 0, out);
            self.places.push(Place { module: code.module, address: code.address(offset) });
        }
    }

    /// Returns whether it came to the outermost frame.
    fn walk(
        &mut self,
        mut walk: Walk,
        pid: u32,
        space: &mut Space,
        out: &mut Vec<Definition>,
    ) -> bool {
        for depth in 0..MAX_DEPTH {
            let Some((image, offset)) = space.find(walk.address()) else {
                if depth == 0 {
                    self.push_mark(ANONYMOUS_MODULE, out);
                }
                break;
            };
            let code = self.images.code(image, pid, out);
            let address = code.address(offset);
            self.places.push(Place { module: code.module, address });
            match walk.step(code.tables.as_mut(), address, &mut |at| space.constant(pid, at)) {
                Outcome::Caller => {}
                outcome => return outcome == Outcome::Outermost,
            }
        }
        false
    }
}
