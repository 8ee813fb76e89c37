//! A function's instructions, and the ways through them.

use std::collections::BTreeSet;

use hetscope_dbgapi::{Architecture, Effect};
use hetscope_isa::{Instruction, Value};

pub struct Step {
    pub address: u64,
    pub instruction: Option<Instruction<'static>>,
    pub effect: Effect,
}

impl Step {
    pub fn name(&self) -> &'static str {
        self.instruction.as_ref().map_or("", Instruction::name)
    }

    /// The value of the operand in that position, if it is a whole number.
    pub fn constant(&self, position: usize) -> Option<i32> {
        match self.instruction.as_ref()?.operands().nth(position)?.value {
            Value::Integer(number) => Some(number.into()),
            Value::Literal(word) => Some(word as i32),
            _ => None,
        }
    }

    pub fn is_call(&self) -> bool {
        matches!(self.effect, Effect::Call { .. } | Effect::CallThrough { .. })
    }

    /// Whether lanes that had branched off join again.
    pub fn joins_lanes(&self) -> bool {
        let first = self.instruction.as_ref().and_then(|it| it.operands().next());
        self.name().starts_with("s_or_b")
            && first.is_some_and(|it| {
                matches!(it.value, Value::Special { name: "exec" | "exec_lo", .. })
            })
    }

    /// Whether it may be no more than the fetching of a mask of lanes from where it was spilled.
    pub fn is_preparation(&self) -> bool {
        const SPILLS: [&str; 6] =
            ["s_", "v_readlane", "v_writelane", "v_accvgpr", "buffer_load", "scratch_load"];
        self.effect == Effect::Sequential && SPILLS.iter().any(|it| self.name().starts_with(it))
    }
}

pub struct Body(pub Vec<Step>);

impl Body {
    pub fn decode(
        architecture: &'static Architecture,
        lanes: u32,
        code: &[u8],
        start: u64,
    ) -> Body {
        let (decoder, mut steps, mut offset) = (architecture.decoder(lanes), Vec::new(), 0);
        while offset < code.len() {
            let (address, instruction) =
                (start.wrapping_add(offset as u64), decoder.decode(&code[offset..]));
            let mut effect = instruction
                .as_ref()
                .map_or(Effect::Unknown, |it| Effect::of(architecture.generation, it, address));
            if let Effect::Jump(pair) = effect {
                let target = far_target(&steps, pair)
                    .filter(|it| it.wrapping_sub(start) < code.len() as u64);
                effect = target.map_or(effect, Effect::Branch);
            }
            offset += instruction.as_ref().map_or(4, Instruction::size);
            steps.push(Step { address, instruction, effect });
        }
        Body(steps)
    }

    pub fn index(&self, address: u64) -> Option<usize> {
        self.0.binary_search_by_key(&address, |it| it.address).ok()
    }

    /// Where a wave may be after that instruction. A call comes back.
    pub fn successors(&self, index: usize) -> impl Iterator<Item = usize> + use<> {
        let next = Some(index + 1).filter(|&it| it < self.0.len());
        let (next, target) = match self.0[index].effect {
            Effect::Branch(target) => (None, self.index(target)),
            Effect::BranchIf(_, target) => (next, self.index(target)),
            Effect::Jump(_) | Effect::End => (None, None),
            _ => (next, None),
        };
        next.into_iter().chain(target)
    }

    /// The first instructions on each way from an address on that are wanted.
    pub fn frontier(&self, from: u64, is_wanted: impl Fn(u64) -> bool) -> BTreeSet<u64> {
        let (mut found, mut seen) = (BTreeSet::new(), vec![false; self.0.len()]);
        let mut todo =
            Vec::from_iter(self.index(from).into_iter().flat_map(|it| self.successors(it)));
        while let Some(index) = todo.pop() {
            match std::mem::replace(&mut seen[index], true) {
                true => {}
                false if is_wanted(self.0[index].address) => {
                    _ = found.insert(self.0[index].address)
                }
                false => todo.extend(self.successors(index)),
            }
        }
        found
    }
}

/// A branch that is too far for its field adds a constant to its own address.
fn far_target(before: &[Step], pair: u8) -> Option<u64> {
    let recent = &before[before.len().saturating_sub(6)..];
    let after = &recent[recent.iter().rposition(|it| it.effect == Effect::ReadPc(pair))?..];
    let distance = after.iter().find(|it| it.name().starts_with("s_add_"))?.constant(2)?;
    Some(after[0].address.wrapping_add(4).wrapping_add_signed(distance.into()))
}
