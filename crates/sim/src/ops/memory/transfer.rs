//! What moves between a lane's registers and its address.

use super::Access;
use super::atomics::Update;
use crate::arch::vectorised;
use crate::context::Context;
use crate::ops::Decoded;
use crate::stop::Pause;
use crate::wave::{LANES, M0, Row, Wave, lanes};
use crate::{Intent, Space};

/// The size of a value in memory, and its place in a register.
#[derive(Clone, Copy)]
pub struct Width {
    pub bytes: u32,
    is_signed: bool,
    /// The first bit of the half that it is in, if the other half is left alone.
    half: Option<u32>,
}

impl Width {
    fn of(bytes: u32) -> Width {
        Width { bytes, is_signed: false, half: None }
    }

    /// From the end of a name, such as `sbyte_d16_hi`, `d16_hi_i8`, `dwordx3` or `b96`.
    pub fn named(name: &str) -> Option<Width> {
        let has = |part: &str| name.split('_').any(|it| it == part);
        let size = name.split('_').find(|it| !["d16", "hi", "addtid", "lds"].contains(it))?;
        let bytes = match size {
            "byte" | "ubyte" | "sbyte" => 1,
            "short" | "ushort" | "sshort" => 2,
            "dword" => 4,
            _ if let Some(words) = size.strip_prefix("dwordx") => 4 * words.parse::<u32>().ok()?,
            _ => size.strip_prefix(['b', 'u', 'i'])?.parse::<u32>().ok()? / 8,
        };
        let is_signed = ["sbyte", "sshort", "i8", "i16"].contains(&size);
        Some(Width { bytes, is_signed, half: has("d16").then_some(16 * u32::from(has("hi"))) })
    }

    pub fn words(self) -> usize {
        self.bytes.div_ceil(4) as usize
    }
}

#[derive(Clone, Copy)]
pub enum Transfer {
    /// Without a register, it goes to the LDS at `m0` plus the offset, a word for each lane.
    Load {
        width: Width,
        to: Result<usize, u32>,
    },
    Store {
        width: Width,
        from: usize,
    },
    Atomic {
        update: Update,
        operands: [usize; 2],
        to: Option<usize>,
    },
}

/// Some lanes whose addresses lie within 4 GiB of one space.
#[derive(Clone, Copy)]
pub struct Part {
    pub space: Space,
    pub base: u64,
    pub lanes: u64,
    /// Those of them that reach the memory. The others read 0.
    pub inside: u64,
}

impl Part {
    #[inline(always)]
    pub fn of(space: Space, base: u64, lanes: u64) -> Part {
        Part { space, base, lanes, inside: lanes }
    }
}

/// A way to find addresses.
pub trait Locate {
    /// The first of `lanes` and as many others as can go with it. It writes their offsets from the base.
    fn next(&self, wave: &Wave, lanes: u64, offsets: &mut Row) -> Result<Part, Pause>;
}

/// Calls `each` until all lanes that are on have been located. Returns the sum of its masks.
#[inline(always)]
fn each_access(
    context: &mut Context,
    locate: &impl Locate,
    (intent, bytes): (Intent, u32),
    mut each: impl FnMut(&mut Context, Access) -> Result<u64, Pause>,
) -> Result<u64, Pause> {
    let (mut left, mut done, mut offsets) = (context.wave.exec(), 0, Row::ZERO);
    while left != 0 {
        let Part { space, base, lanes, inside } = locate.next(context.wave, left, &mut offsets)?;
        left &= !lanes;
        if inside != 0 {
            done |= each(
                context,
                Access {
                    space,
                    intent,
                    base,
                    offsets: &offsets,
                    mask: inside,
                    bytes,
                    is_scalar: false,
                },
            )?;
        }
    }
    Ok(done)
}

impl Transfer {
    /// That of a flat or buffer instruction, from its name after the kind of address.
    pub fn named(name: &str, it: &Decoded) -> Option<Transfer> {
        let (data, result) =
            if it.format == "mubuf" { ("vdata", "vdata") } else { ("data", "vdst") };
        Some(match name.split_once('_')? {
            ("load", name) => {
                let to = if it.operand(result).is_some() {
                    Ok(it.vector(result)?)
                } else {
                    Err(it.field("offset") as u32)
                };
                Transfer::Load {
                    width: Width::named(name).filter(|it| to.is_ok() || it.bytes <= 4)?,
                    to,
                }
            }
            ("store", name) => {
                Transfer::Store { width: Width::named(name)?, from: it.vector(data)? }
            }
            ("atomic", name) => {
                let (update, rows) = (Update::named(name)?, it.vectors(it.operand(data)?)?);
                let to =
                    if it.says("glc") || it.says("sc0") { Some(it.vector(result)?) } else { None };
                Transfer::Atomic {
                    update,
                    operands: [rows.start, rows.end - update.bytes as usize / 4],
                    to,
                }
            }
            _ => return None,
        })
    }

    pub fn bytes(&self) -> u32 {
        match self {
            Transfer::Load { width, .. } | Transfer::Store { width, .. } => width.bytes,
            Transfer::Atomic { update, .. } => update.bytes,
        }
    }

    /// A load or a store of several words, as one for each.
    pub fn by_words(&self) -> Vec<Transfer> {
        let part = |word: usize| match *self {
            Transfer::Load { to: Ok(first), .. } => {
                Some(Transfer::Load { width: Width::of(4), to: Ok(first + word) })
            }
            Transfer::Store { from, .. } => {
                Some(Transfer::Store { width: Width::of(4), from: from + word })
            }
            _ => None,
        };
        (0..self.bytes() as usize / 4).filter(|_| self.bytes() > 4).filter_map(part).collect()
    }

    pub fn run(&self, context: &mut Context, locate: &impl Locate) -> Result<(), Pause> {
        // The rows are lent out of the context while it works on them.
        let mut rows = std::mem::take(&mut context.workspace.moved);
        let result = match *self {
            Transfer::Load { width, to } => vectorised(
                &mut *context,
                &mut rows[..width.words()],
                #[inline(always)]
                |context, rows| {
                    let read = each_access(
                        context,
                        locate,
                        (Intent::Read, width.bytes),
                        #[inline(always)]
                        |context, access| context.load(access, rows, to.ok()),
                    )?;
                    deliver(context, rows, width, to, context.wave.exec() & !read)
                },
            ),
            Transfer::Store { width, from } => vectorised(
                &mut *context,
                &mut rows[..width.words()],
                #[inline(always)]
                |context, rows| {
                    for (row, register) in rows.iter_mut().zip(&context.wave.vectors[from..]) {
                        *row = *register;
                    }
                    if width.half == Some(16) {
                        rows[0].each(|word| word >> 16);
                    }
                    each_access(
                        context,
                        locate,
                        (Intent::Write, width.bytes),
                        #[inline(always)]
                        |context, access| context.store(access, rows, Some(from)),
                    )
                    .map(drop)
                },
            ),
            Transfer::Atomic { update, operands, to } => {
                atomic(context, locate, update, operands, to)
            }
        };
        context.workspace.moved = rows;
        result
    }
}

#[inline(never)]
fn atomic(
    context: &mut Context,
    locate: &impl Locate,
    update: Update,
    operands: [usize; 2],
    to: Option<usize>,
) -> Result<(), Pause> {
    let (exec, words, mut values) =
        (context.wave.exec(), update.bytes as usize / 4, [[0; 2]; LANES]);
    for lane in lanes(exec) {
        let value = |first: usize| {
            context.wave.vectors[first..first + words]
                .iter()
                .rfold(0, |all, row| all << 32 | u64::from(row[lane]))
        };
        values[lane] = operands.map(value);
    }
    let done = each_access(context, locate, (Intent::Atomic, update.bytes), |context, access| {
        context.update(access, update, &mut values)
    })?;
    for (word, row) in to
        .map_or(&mut [][..], |first| &mut context.wave.vectors[first..first + words])
        .iter_mut()
        .enumerate()
    {
        lanes(exec).for_each(|lane| {
            row[lane] =
                if done >> lane & 1 == 1 { (values[lane][0] >> (32 * word)) as u32 } else { 0 }
        });
    }
    Ok(())
}

/// Hands on what was loaded, with zeros for the lanes that read nothing.
#[inline(always)]
fn deliver(
    context: &mut Context,
    rows: &mut [Row],
    width: Width,
    to: Result<usize, u32>,
    unread: u64,
) -> Result<(), Pause> {
    let exec = context.wave.exec();
    if unread != 0 {
        rows.iter_mut().for_each(|row| row.merge(&Row::ZERO, unread, u32::MAX));
    }
    if width.is_signed || width.half.is_some() {
        let (above, first) =
            (if width.is_signed { 32 - 8 * width.bytes } else { 0 }, width.half.unwrap_or(0));
        rows[0].each(|word| (((word << above) as i32 >> above) << first) as u32);
    }
    match to {
        Ok(first) => {
            let bits = width.half.map_or(u32::MAX, |first| 0xffff << first);
            for (register, row) in context.wave.vectors[first..].iter_mut().zip(rows) {
                register.merge(row, exec, bits);
            }
            Ok(())
        }
        Err(offset) => into_lds(context, rows, offset),
    }
}

#[inline(never)]
fn into_lds(context: &mut Context, rows: &[Row], offset: u32) -> Result<(), Pause> {
    let (first, mask) =
        ((context.wave.scalar(M0) & 0xffff).wrapping_add(offset), context.wave.exec());
    let offsets = &Row::counting(first, 4);
    let access = Access {
        space: Space::Lds,
        intent: Intent::Write,
        base: 0,
        offsets,
        mask,
        bytes: 4,
        is_scalar: false,
    };
    if mask == 0 { Ok(()) } else { context.store(access, rows, None).map(drop) }
}
