//! The instructions that one stream's waves reach, linked as they are first run.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::loads::Spot;
use crate::object::Object;
use crate::report::{Cause, Figures};
use crate::traits::{Role, Traits};

/// An index into the nodes, or one of the two values past them.
pub type Index = u32;
pub const NOWHERE: Index = Index::MAX;
const UNLINKED: Index = Index::MAX - 1;
/// Real code has a few of them in a row.
const MAX_SILENT: usize = 64;

pub type Find<'a, 'f> = &'f dyn Fn(u64) -> Option<&'a Object>;

/// The longest wait at an instruction.
#[derive(Clone, Copy)]
pub struct Worst {
    pub cycles: u32,
    pub cause: Cause,
    pub awaited: Index,
}

pub struct Node<'a> {
    pub traits: Traits,
    /// What runs next if it is not taken, and if it is.
    links: [Index; 2],
    pub figures: Figures,
    pub worst: Worst,
    pub object: &'a Object,
    pub address: u64,
    successors: [u64; 2],
}

pub struct Code<'a, 'f> {
    find: Find<'a, 'f>,
    indices: FxHashMap<Spot, Index>,
    pub nodes: Vec<Node<'a>>,
    pub warnings: BTreeSet<String>,
}

impl<'a, 'f> Code<'a, 'f> {
    pub fn new(find: Find<'a, 'f>) -> Self {
        Code { find, indices: FxHashMap::default(), nodes: Vec::new(), warnings: BTreeSet::new() }
    }

    /// The first instruction from there on that leaves a token.
    pub fn at(&mut self, spot: Spot) -> Index {
        if let Some(&index) = self.indices.get(&spot) {
            return index;
        }
        let index = self.add(spot).unwrap_or_else(|warning| {
            if self.warnings.len() < 10 {
                self.warnings.insert(warning);
            }
            NOWHERE
        });
        self.indices.insert(spot, index);
        index
    }

    fn add(&mut self, Spot { object: id, mut address }: Spot) -> Result<Index, String> {
        let object = (self.find)(id).ok_or_else(|| {
            format!(
                "code object {id} is missing; put its *_code_object_id_{id}.out beside the streams"
            )
        })?;
        let path = object.path.display();
        let opened = object.open().map_err(|cause| format!("cannot use {path}: {cause}"))?;
        for _ in 0..MAX_SILENT {
            let Some(instruction) = opened.instruction(address) else { break };
            let traits = Traits::of(&instruction, opened.target.family);
            let after = address.wrapping_add(instruction.size() as u64);
            if traits.role == Role::Silent {
                address = after;
                continue;
            }
            let words = instruction.field("simm16").filter(|_| traits.role == Role::Branch);
            let target = after.wrapping_add_signed(4 * i64::from(words.unwrap_or(0) as i16));
            let index = self.indices.entry(Spot { object: id, address }).or_insert_with(|| {
                self.nodes.push(Node {
                    traits,
                    links: [UNLINKED; 2],
                    figures: Figures::default(),
                    worst: Worst { cycles: 0, cause: traits.cause, awaited: NOWHERE },
                    object,
                    address,
                    successors: [after, target],
                });
                self.nodes.len() as Index - 1
            });
            return Ok(*index);
        }
        Ok(NOWHERE)
    }

    #[inline(always)]
    pub fn after(&mut self, index: Index, is_taken: bool) -> Index {
        match self.nodes[index as usize].links[usize::from(is_taken)] {
            UNLINKED => self.link(index as usize, usize::from(is_taken)),
            next => next,
        }
    }

    #[cold]
    fn link(&mut self, index: usize, way: usize) -> Index {
        let node = &self.nodes[index];
        let next = self.at(Spot { object: node.object.id, address: node.successors[way] });
        self.nodes[index].links[way] = next;
        next
    }
}
