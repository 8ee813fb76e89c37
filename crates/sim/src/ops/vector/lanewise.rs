//! Runs operations that do the same in every lane.

use super::dpp::Route;
use super::meaning::{Denormals, Inputs, Lane, Meaning, Outputs};
use super::source::{Place, Source, flush, is_flushed};
use super::{narrow, rounding};
use crate::arch::vectorised;
use crate::context::Context;
use crate::ops::decoded::Kind;
use crate::ops::{Action, action};
use crate::stop::Pause;
use crate::wave::{CLAMPS_NAN, EXEC, IEEE, INDEXES_VECTORS, M0, Row, SATURATES_HALVES, Wave};

/// Rounding to the nearest, with denormals, in IEEE mode.
const USUAL_MODE: u32 = 0xf0 | IEEE;
const FLOAT_MODE: u32 = 0xff | IEEE;

/// Rows for one instruction's use.
pub struct Workspace {
    sources: [[Row; 2]; 4],
    /// For each of an instruction's operations.
    results: [Outputs; 4],
    /// What is on its way to or from memory.
    pub moved: Vec<Row>,
}

impl Default for Workspace {
    fn default() -> Workspace {
        Workspace {
            sources: [[Row::ZERO; 2]; 4],
            results: [[Row::ZERO; 3]; 4],
            moved: vec![Row::ZERO; 4],
        }
    }
}

/// What becomes of a register's other bits when a field of it is written.
#[derive(Clone, Copy, PartialEq)]
pub enum Rest {
    Zeros,
    /// Zeros below the field, and its sign above.
    Sign,
    Kept,
}

#[derive(Clone, Copy)]
pub struct Target {
    pub row: usize,
    pub first: u32,
    pub bits: u32,
    pub rest: Rest,
}

impl Target {
    pub fn whole(row: usize) -> Target {
        Target { row, first: 0, bits: 32, rest: Rest::Zeros }
    }

    pub fn half(row: usize, is_high: bool) -> Target {
        Target { row, first: 16 * u32::from(is_high), bits: 16, rest: Rest::Kept }
    }
}

#[derive(Clone)]
pub struct Operation {
    pub meaning: Meaning,
    pub sources: Vec<Source>,
    pub target: Option<Target>,
    /// The scalars that take the flags.
    pub flags: Option<u8>,
    pub sets_exec: bool,
    pub clamps: bool,
    pub scale: f32,
}

/// How `m0` moves an instruction's registers: the three sources, and the destination.
pub type Indexing = fn(u32) -> [u32; 4];

/// Up to four operations, which all read before any writes.
pub struct Lanewise {
    pub operations: Vec<Operation>,
    /// Where the first source's lanes come from.
    pub route: Option<Route>,
    pub indexing: Option<Indexing>,
}

/// An operation, with what need not be worked out each time.
struct Ready {
    operation: Operation,
    in_place: [Option<[usize; 2]>; 4],
    /// The bits of the mode that matter to it.
    heeded: u32,
    needs_finish: bool,
}

impl Ready {
    fn new(operation: Operation, has_route: bool) -> Ready {
        let meaning = &operation.meaning;
        let heeded = |kind: &Kind| match kind {
            Kind::F32 => FLOAT_MODE & !0xcc,
            Kind::F16 | Kind::F64 => FLOAT_MODE & !0x33,
            _ => 0,
        };
        let is_plain =
            |index: usize| meaning.denormals == Denormals::ByMode && !(index == 0 && has_route);
        let in_place = std::array::from_fn(|index| {
            operation.sources.get(index).filter(|_| is_plain(index))?.in_place()
        });
        let needs_finish = operation.clamps
            || meaning.denormals == Denormals::Flushed
            || matches!(meaning.result, Some(Kind::F16 | Kind::Bf16));
        let kinds = operation.sources.iter().map(|it| it.kind).chain(meaning.result);
        Ready {
            heeded: kinds.fold(0, |all, kind| all | heeded(&kind)),
            in_place,
            needs_finish,
            operation,
        }
    }

    /// One past the kernel's registers reads the first, and takes no write.
    #[cold]
    fn moved(&self, offsets: [u32; 4], count: usize, has_route: bool) -> Ready {
        let mut operation = self.operation.clone();
        let moved = |row: usize, offset: u32, kind: Kind| {
            Some(row + offset as usize).filter(|it| it + usize::from(kind.bits() == 64) < count)
        };
        for (source, offset) in operation.sources.iter_mut().zip(&offsets[..3]) {
            if let Place::Vector(row) = &mut source.place {
                *row = moved(*row, *offset, source.kind).unwrap_or(0);
            }
        }
        let kind = operation.meaning.result;
        operation.target = operation
            .target
            .and_then(|it| Some(Target { row: moved(it.row, offsets[3], kind?)?, ..it }));
        Ready::new(operation, has_route)
    }

    #[inline(always)]
    fn compute(
        &self,
        wave: &Wave,
        mask: u64,
        route: Option<&Route>,
        spare: &mut [[Row; 2]; 4],
        outputs: &mut Outputs,
    ) -> Result<(), Pause> {
        let Operation { meaning, sources, .. } = &self.operation;
        let is_usual = (wave.mode ^ USUAL_MODE) & self.heeded == 0;
        let mode =
            if meaning.denormals == Denormals::Flushed { wave.mode & !0x30 } else { wave.mode };
        let mut inputs: Inputs = [[&Row::ZERO; 2]; 4];
        for (index, (source, spare)) in sources.iter().zip(spare).enumerate() {
            inputs[index] = match self.in_place[index] {
                Some([low, high]) if is_usual => [&wave.vectors[low], &wave.vectors[high]],
                _ => {
                    source.read(wave, mode, route.filter(|_| index == 0), spare);
                    [&spare[0], &spare[1]]
                }
            };
        }
        // A conversion rounds as its widest or narrowest type does.
        let direction = mode >> if self.heeded & 0x0c != 0 { 2 } else { 0 } & 3;
        if direction != 0
            && let Some(exact) = meaning.exact
        {
            rounding::compute(exact, meaning, direction, &inputs, outputs, mask)?;
        } else {
            if mask as u32 != 0 {
                (meaning.half)(&inputs, outputs, false);
            }
            if mask >> 32 != 0 {
                (meaning.half)(&inputs, outputs, true);
            }
        }
        if let Some(kind) = meaning.result.filter(|_| self.needs_finish || !is_usual) {
            self.finish(kind, mode, outputs);
        }
        Ok(())
    }

    /// Scales, clamps, narrows and flushes a float.
    #[inline(always)]
    fn finish(&self, kind: Kind, mode: u32, [low, high, _]: &mut Outputs) {
        let (clamps, flushes) = (self.operation.clamps, is_flushed(kind, mode, 1));
        // The hardware ignores the scale in any other mode.
        let scale = if flushes && mode & IEEE == 0 { self.operation.scale } else { 1.0 };
        let modified = |value: f64| match value * f64::from(scale) {
            value if !clamps || (value.is_nan() && mode & CLAMPS_NAN == 0) => value,
            value if value > 0.0 => value.min(1.0),
            _ => 0.0,
        };
        match kind {
            _ if !clamps && scale == 1.0 => {}
            Kind::F16 | Kind::F32 => {
                low.each(|word| (modified(f32::from_bits(word).into()) as f32).to_bits())
            }
            Kind::F64 => {
                for (low, high) in low.iter_mut().zip(high.iter_mut()) {
                    let bits = modified(f64::from_words(*low, *high)).to_bits();
                    (*low, *high) = (bits as u32, (bits >> 32) as u32);
                }
            }
            _ => {}
        }
        match kind {
            Kind::F16 => narrow::round(low, mode & SATURATES_HALVES != 0),
            Kind::Bf16 => low.each(|word| narrow::brain(f32::from_bits(word)).into()),
            _ => {}
        }
        if flushes {
            flush(kind, [low, high]);
        }
    }

    #[inline(always)]
    fn write(&self, wave: &mut Wave, mask: u64, [low, high, flags]: &mut Outputs) {
        let Operation { meaning, target, sets_exec, .. } = &self.operation;
        match *target {
            None => {}
            Some(Target { row, bits: 32, .. }) => {
                wave.vectors[row].merge(low, mask, u32::MAX);
                if meaning.result.is_some_and(|it| it.bits() == 64) {
                    wave.vectors[row + 1].merge(high, mask, u32::MAX);
                }
            }
            Some(Target { row, first, bits, rest }) => {
                let (above, field) = (32 - bits, (u32::MAX >> (32 - bits)) << first);
                match rest {
                    Rest::Sign => {
                        low.each(|word| (((word << above) as i32 >> above) << first) as u32)
                    }
                    _ => low.each(|word| word << first & field),
                }
                wave.vectors[row].merge(
                    low,
                    mask,
                    if rest == Rest::Kept { field } else { u32::MAX },
                );
            }
        }
        if meaning.has_flag {
            let bits = flags.gather() & mask;
            for place in self.operation.flags.into_iter().chain(sets_exec.then_some(EXEC)) {
                wave.set_mask(place, bits);
            }
        }
    }
}

#[inline(always)]
fn run(
    operations: &[Ready],
    route: Option<&Route>,
    wave: &mut Wave,
    workspace: &mut Workspace,
) -> Result<(), Pause> {
    let mask = route.map_or(wave.exec(), |it| it.enabled(wave.exec()));
    for (operation, outputs) in operations.iter().zip(&mut workspace.results) {
        operation.compute(wave, mask, route, &mut workspace.sources, outputs)?;
    }
    for (operation, outputs) in operations.iter().zip(&mut workspace.results) {
        operation.write(wave, mask, outputs);
    }
    Ok(())
}

impl Lanewise {
    pub fn action(self) -> Option<Action> {
        let Lanewise { operations, route, indexing } = self;
        let operations =
            Vec::from_iter(operations.into_iter().map(|it| Ready::new(it, route.is_some())));
        let by_mode: Indexing = |m0| [12, 13, 14, 15].map(|bit| (m0 >> bit & 1) * (m0 & 255));
        action(move |Context { wave, workspace, .. }| {
            let moved =
                indexing.or((wave.mode & INDEXES_VECTORS != 0).then_some(by_mode)).map(|offsets| {
                    let offsets = offsets(wave.scalar(M0));
                    Vec::from_iter(
                        operations
                            .iter()
                            .map(|it| it.moved(offsets, wave.vectors.len(), route.is_some())),
                    )
                });
            let (operations, route) = (moved.as_ref().unwrap_or(&operations), route.as_ref());
            vectorised(
                &mut **wave,
                &mut **workspace,
                #[inline(always)]
                |wave, workspace| run(operations, route, wave, workspace),
            )
        })
    }
}
