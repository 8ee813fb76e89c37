//! One kernel's instructions, with those of the functions that it calls, and what follows from them.

use hetscope_isa::{Access, Decoder, Family, File, Function, Instruction, Operand, Value};
use hetscope_names::demangle;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::classes::{Class, Effect, Traits};
use crate::flow::{Exit, Flow};
use crate::liveness::{self, Live, Touch};
use crate::occupancy::Demand;
use crate::report::{Block, Details, Line, Loop, Mix, Peak, Position, Summary};
use crate::{Kernel, advice};

pub(crate) struct Step<'a> {
    pub address: u64,
    /// Or the word that is none.
    pub instruction: Result<Instruction<'a>, u32>,
    pub class: Class,
    /// Where its touches end.
    touches: u32,
}

pub struct Analysis<'a> {
    pub(crate) kernel: &'a Kernel,
    pub(crate) steps: Vec<Step<'a>>,
    /// In the order of the flow's entries.
    pub(crate) functions: Vec<&'a Function>,
    pub(crate) flow: Flow,
    pub(crate) live: Vec<Live>,
}

#[derive(Default)]
struct Reader<'a> {
    steps: Vec<Step<'a>>,
    touches: Vec<Touch>,
    exits: Vec<Exit>,
    /// Addresses that the code makes or calls.
    named: Vec<u64>,
    /// By the address of an instruction's name.
    traits: FxHashMap<usize, Traits>,
}

fn scalar(operand: Option<Operand>) -> Option<u16> {
    operand?.registers().filter(|it| it.file == File::Scalar).map(|it| it.first)
}

/// A kernel starts by adding its wave's offset to the descriptor, which it may first have moved.
fn scratch_descriptor(decoder: &Decoder, code: &[u8]) -> u16 {
    const PROLOGUE: usize = 32;

    let adds = decoder
        .decode_all(code)
        .take(PROLOGUE)
        .filter_map(|(_, it)| it)
        .filter(|it| it.name() == "s_add_u32");
    let mut registers = adds.map(|it| [0, 1, 2].map(|index| scalar(it.operands().nth(index))));
    registers
        .find_map(|[to, from, offset]| offset.and(to).filter(|&to| Some(to) == from && to % 4 == 0))
        .unwrap_or(0)
}

impl<'a> Reader<'a> {
    fn read(
        &mut self,
        decoder: &'a Decoder,
        function: &Function,
        code: &'a [u8],
        has_scratch_buffer: bool,
    ) {
        let first = self.steps.len();
        self.steps.reserve(code.len() / 5);
        self.touches.reserve(code.len());
        // A scalar register, and the address of code that it holds.
        let (mut pointer, mut exits) = (None, Vec::new());
        let descriptor = has_scratch_buffer
            .then(|| if first == 0 { scratch_descriptor(decoder, code) } else { 0 });
        for (offset, instruction) in decoder.decode_all(code) {
            let (address, from) =
                (function.address.wrapping_add(offset as u64), self.steps.len() as u32);
            let Some(instruction) = instruction else {
                let word = code[offset..]
                    .iter()
                    .take(4)
                    .rfold(0, |word, &byte| word << 8 | u32::from(byte));
                self.steps.push(Step {
                    address,
                    instruction: Err(word),
                    class: Class::Unknown,
                    touches: self.touches.len() as u32,
                });
                continue;
            };
            let traits = *self
                .traits
                .entry(instruction.name().as_ptr().addr())
                .or_insert_with(|| Traits::of(&instruction));
            instruction.operands().for_each(|operand| Touch::add(&operand, &mut self.touches));
            let next = address.wrapping_add(instruction.size() as u64);
            let target = || {
                Some(next.wrapping_add_signed(4 * i64::from(instruction.field("simm16")? as i16)))
            };
            let held = |index| {
                pointer.filter(|&(register, _)| {
                    scalar(instruction.operands().nth(index)) == Some(register)
                })
            };
            match traits.effect {
                Effect::None | Effect::CallThrough => {}
                Effect::Jump => exits.push((from, target(), false)),
                Effect::Branch => exits.push((from, target(), true)),
                Effect::End => exits.push((from, None, false)),
                Effect::JumpThrough => {
                    exits.push((from, held(0).map(|(_, address)| address), false))
                }
                Effect::Call => self.named.extend(target()),
                Effect::GetAddress => {
                    pointer = scalar(instruction.operands().next()).map(|register| (register, next))
                }
                Effect::Add => {
                    if let Some((register, base)) = pointer.and_then(|_| held(1))
                        && let Some(Operand {
                            value: Value::Literal(distance),
                            access: Access::Read,
                            ..
                        }) = instruction.operands().nth(2)
                    {
                        let address = u64::wrapping_add_signed(base, (distance as i32).into());
                        self.named.push(address);
                        pointer = Some((register, address));
                    }
                }
            }
            let class = traits.class(&instruction, descriptor);
            self.steps.push(Step {
                address,
                instruction: Ok(instruction),
                class,
                touches: self.touches.len() as u32,
            });
        }
        let own = &self.steps[first..];
        let index = |address| {
            Some((first + own.binary_search_by_key(&address, |step| step.address).ok()?) as u32)
        };
        self.exits.extend(exits.into_iter().map(|(from, to, goes_on)| Exit {
            from,
            to: to.and_then(index),
            goes_on,
        }));
    }
}

impl<'a> Analysis<'a> {
    pub fn new(kernel: &'a Kernel) -> Analysis<'a> {
        let (unit, mut reader, mut starts) = (&*kernel.unit, Reader::default(), Vec::new());
        let (mut functions, mut seen) =
            (vec![&unit.functions[kernel.function]], FxHashSet::from_iter([kernel.function]));
        while let Some(((target, decoder), function)) =
            kernel.target.as_ref().zip(functions.get(starts.len()))
        {
            let has_scratch =
                kernel.resources.scratch_bytes > 0 || kernel.resources.has_dynamic_stack;
            let has_scratch_buffer =
                has_scratch && !unit.is_shader && target.family < Family::Gfx11;
            starts.push(reader.steps.len() as u32);
            reader.read(
                decoder,
                function,
                &unit.bytes()[function.code.clone()],
                has_scratch_buffer,
            );
            let called = reader.named.drain(..).filter_map(|address| {
                unit.functions.binary_search_by_key(&address, |it| it.address).ok()
            });
            functions.extend(
                called
                    .filter(|&index| !unit.functions[index].code.is_empty() && seen.insert(index))
                    .map(|index| &unit.functions[index]),
            );
        }
        let Reader { steps, touches, exits, .. } = reader;
        let flow = Flow::new(steps.len(), &starts, &exits);
        let of = |index: usize| {
            &touches[index.checked_sub(1).map_or(0, |before| steps[before].touches as usize)
                ..steps[index].touches as usize]
        };
        // A kernel gets its work-item's three numbers, and anything else up to 32 arguments.
        let inputs = (0..).map(|index| if index == 0 && !unit.is_shader { 3 } else { 32 });
        let live = liveness::find(&flow, of, inputs);
        Analysis { kernel, steps, functions, flow, live }
    }

    pub(crate) fn position(&self, index: usize) -> Position {
        let address = self.steps.get(index).map_or(self.functions[0].address, |step| step.address);
        Position { address, place: self.kernel.unit.lines().at(address).cloned() }
    }

    /// With the nearest line before it, if the compiler gave it none.
    pub(crate) fn near(&self, index: usize) -> Position {
        let place =
            (index.saturating_sub(32)..=index).rev().find_map(|index| self.position(index).place);
        Position { place, ..self.position(index) }
    }

    pub(crate) fn loop_position(&self, index: usize) -> Position {
        let (blocks, own) = (&self.flow.blocks, &self.flow.loops[index]);
        Position {
            place: self.near(blocks[own.latch].range.end - 1).place,
            ..self.position(blocks[own.header].range.start)
        }
    }

    /// The whole kernel's mix, and the loops, each before those inside it.
    fn mixes(&self) -> (Mix, Vec<Loop>) {
        let all = &self.flow.loops;
        let mut sums = vec![([0; Class::ALL.len()], 0); all.len() + 1];
        for block in &self.flow.blocks {
            let (counts, live) = &mut sums[block.within.unwrap_or(all.len())];
            for index in block.range.clone() {
                counts[self.steps[index].class as usize] += 1;
                *live = self.live[index].vectors.max(*live);
            }
        }
        let mut children = vec![Vec::new(); all.len() + 1];
        for (index, parent) in all.iter().map(|it| it.parent.unwrap_or(all.len())).enumerate() {
            let (inner, outer) = (sums[index], &mut sums[parent]);
            *outer = (
                std::array::from_fn(|class| outer.0[class] + inner.0[class]),
                outer.1.max(inner.1),
            );
            children[parent].push(index);
        }
        children
            .iter_mut()
            .for_each(|list| list.sort_by_key(|&index| std::cmp::Reverse(all[index].header)));
        let mix = |index: usize| {
            Mix::from_iter(
                Class::ALL.into_iter().zip(sums[index].0).filter(|&(_, count)| count > 0),
            )
        };
        let (mut loops, mut pending) = (Vec::new(), children[all.len()].clone());
        while let Some(index) = pending.pop() {
            let (position, (counts, live)) = (self.loop_position(index), sums[index]);
            loops.push(Loop {
                position,
                depth: all[index].depth,
                instructions: counts.iter().sum(),
                mix: mix(index),
                live_vgprs: live.into(),
            });
            pending.extend(&children[index]);
        }
        (mix(all.len()), loops)
    }

    fn details(&self, demand: Option<Demand>) -> Details {
        let line = |(index, (step, live)): (usize, (&Step, &Live))| {
            let mut text = String::new();
            step.write(&mut text);
            Line {
                position: self.position(index),
                text,
                class: step.class,
                live_vgprs: live.vectors,
                live_sgprs: live.scalars,
            }
        };
        let block = |(index, block): (usize, &crate::flow::Block)| Block {
            first: block.range.start as u32,
            end: block.range.end as u32,
            successors: block.successors.iter().map(|&next| next as u32).collect(),
            loop_depth: self.flow.depth(block),
            function: self.function_at(index),
        };
        Details {
            instructions: self.steps.iter().zip(&self.live).enumerate().map(line).collect(),
            blocks: self.flow.blocks.iter().enumerate().map(block).collect(),
            curves: demand.map(Demand::curves).unwrap_or_default(),
        }
    }

    /// The name of the function that starts with this block.
    pub(crate) fn function_at(&self, block: usize) -> Option<String> {
        self.flow
            .entries
            .binary_search(&block)
            .ok()
            .map(|index| demangle(&self.functions[index].symbol))
    }

    pub fn summary(&self, with_details: bool) -> Summary {
        let (kernel, resources) = (self.kernel, &self.kernel.resources);
        let demand = kernel
            .target
            .as_ref()
            .map(|(target, _)| Demand::new(target, resources, kernel.group_size));
        let (occupancy, (mix, loops)) = (demand.map(Demand::occupancy), self.mixes());
        let peak = (0..self.live.len()).rev().max_by_key(|&index| self.live[index].vectors);
        let peak = peak.map(|index| Peak {
            live_vgprs: self.live[index].vectors.into(),
            position: self.near(index),
        });
        // Hand-written kernels may have no metadata.
        let known = |stated: u32, reserved| {
            if stated == 0 && resources.max_group_size == 0 { reserved } else { stated }
        };
        Summary {
            name: kernel.name.clone(),
            symbol: kernel.symbol().into(),
            target: kernel.target_name.clone(),
            wave_size: resources.wave_size,
            vgprs: known(resources.vgprs, resources.reserved_vgprs),
            agprs: resources.agprs,
            sgprs: known(resources.sgprs, resources.reserved_sgprs),
            lds_bytes: resources.lds_bytes,
            scratch_bytes: resources.scratch_bytes,
            vgpr_spills: resources.vgpr_spills,
            sgpr_spills: resources.sgpr_spills,
            code_bytes: self.functions.iter().map(|it| it.code.len() as u64).sum(),
            instruction_count: self.steps.len() as u32,
            unknown_instructions: mix.get(&Class::Unknown).copied().unwrap_or(0),
            advice: advice::of(self, occupancy.as_ref(), peak.as_ref()),
            details: with_details.then(|| self.details(demand)),
            occupancy,
            mix,
            peak,
            loops,
        }
    }
}

impl Step<'_> {
    pub fn name(&self) -> &'static str {
        self.instruction.map_or("", |it| it.name())
    }

    pub fn write(&self, out: &mut String) {
        match &self.instruction {
            Ok(instruction) => instruction.write(out),
            Err(word) => *out += &format!(".long {word:#010x}"),
        }
    }
}
