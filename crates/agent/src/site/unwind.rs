//! Steps from a frame to its caller's with no frame pointer, by a rule that is worked out once
//! per return address from the tables that exceptions use.

use std::ops::Range;

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, NativeEndian, Register, RegisterRule,
    UnwindContext, UnwindContextStorage, UnwindSection, UnwindTableRow,
};

use crate::arch::{Caller, FRAME_POINTER, RETURN_ADDRESS, STACK_POINTER, doors};
use crate::system;

const WORD: usize = size_of::<usize>();

/// `| frame size: 20 | saved frame pointer: 11 | from frame pointer: 1 |`
///
/// The frame ends that many words above the stack or frame pointer. The caller's frame pointer
/// is saved that many words below the end, or with 0, is still in its register.
#[derive(Clone, Copy, PartialEq)]
pub struct Rule(pub u32);

impl Rule {
    /// The outermost frame, a signal's frame, or one with no tables.
    pub const STOP: Rule = Rule(0);
    /// A stub has no frame, and knows its caller's address.
    pub const STUB: Rule = Rule(1);

    fn new(from_frame_pointer: bool, size: i64, saved_at: i64) -> Option<Rule> {
        let words = |bytes: i64, bits: u32| {
            let words = u32::try_from(bytes / WORD as i64).ok()?;
            (bytes % WORD as i64 == 0 && words >> bits == 0).then_some(words)
        };
        Some(Rule(
            words(size, 20)? << 12 | words(-saved_at, 11)? << 1 | u32::from(from_frame_pointer),
        ))
    }
}

/// A function's registers at the moment that its callee returns to `address`.
#[derive(Clone, Copy)]
pub struct Frame {
    pub address: usize,
    sp: usize,
    bp: usize,
    /// The end of the stack, where that is known.
    limit: usize,
}

impl Frame {
    pub fn of(caller: Caller) -> Frame {
        Frame { address: caller.return_address(), sp: caller.sp + WORD, bp: caller.bp, limit: 0 }
    }

    /// # Safety
    /// The frame is live, and `rule` is for its address.
    #[inline]
    pub unsafe fn step(self, rule: Rule) -> Option<Frame> {
        /// On a stack of unknown size, a larger frame is more likely a wrong table.
        const LARGE_FRAME: usize = 64 << 10;

        if rule == Rule::STUB {
            return Some(Frame { address: doors::behind_stub(self.address)?, ..self });
        }
        let limit = match self.limit {
            0 => system::stack_end(self.sp).unwrap_or(self.sp.saturating_add(LARGE_FRAME)),
            known => known,
        };
        let base = if rule.0 & 1 == 1 { self.bp } else { self.sp };
        let end = base.wrapping_add((rule.0 >> 12) as usize * WORD);
        let saved_at = (rule.0 >> 1 & 0x7ff) as usize * WORD;
        let is_sound =
            end >= self.sp + WORD.max(saved_at) && end <= limit && end.is_multiple_of(WORD);
        if rule == Rule::STOP || !is_sound {
            return None;
        }
        // SAFETY: both lie between this frame and the end of its stack.
        let read = |below_end: usize| unsafe { *((end - below_end) as *const usize) };
        let (address, bp) = (read(WORD), if saved_at == 0 { self.bp } else { read(saved_at) });
        (address >= crate::arch::PAGE && address >> 48 == 0).then_some(Frame {
            address,
            sp: end,
            bp,
            limit,
        })
    }
}

/// Room for gimli to work in without allocating.
struct OnStack;

impl UnwindContextStorage<usize> for OnStack {
    type Rules = [(Register, RegisterRule<usize>); 40];
    type Stack = [UnwindTableRow<usize, OnStack>; 4];
}

/// A loaded module's `.eh_frame_hdr` and `.eh_frame`, each as its address and size.
#[derive(Clone, Copy, Default)]
pub struct Tables {
    index: (usize, usize),
    frames: (usize, usize),
}

fn bytes((address, size): (usize, usize)) -> &'static [u8] {
    match size {
        0 => &[],
        // SAFETY: tables are read only while code of their module is on this stack.
        _ => unsafe { std::slice::from_raw_parts(address as *const u8, size) },
    }
}

impl Tables {
    pub fn new(index: Range<usize>, mut segments: impl Iterator<Item = Range<usize>>) -> Tables {
        let mut tables = Tables { index: (index.start, index.len()), frames: (0, 0) };
        let header =
            EhFrameHdr::new(bytes(tables.index), NativeEndian).parse(&tables.bases(), WORD as u8);
        // Nothing in memory states the size of `.eh_frame`, so it gets the rest of its segment.
        if let Ok(start) = header.and_then(|header| header.eh_frame_ptr().direct())
            && let Some(segment) = segments.find(|segment| segment.contains(&(start as usize)))
        {
            tables.frames = (start as usize, segment.end - start as usize);
        }
        tables
    }

    fn bases(&self) -> BaseAddresses {
        let bases = BaseAddresses::default().set_eh_frame_hdr(self.index.0 as u64);
        bases.set_eh_frame(self.frames.0 as u64)
    }

    pub fn rule_at(&self, address: usize) -> Option<Rule> {
        let bases = self.bases();
        let index =
            EhFrameHdr::new(bytes(self.index), NativeEndian).parse(&bases, WORD as u8).ok()?;
        let frames = EhFrame::new(bytes(self.frames), NativeEndian);
        let mut context = UnwindContext::<usize, OnStack>::new_in();
        let row = (index.table()?)
            .unwind_info_for_address(
                &frames,
                &bases,
                &mut context,
                address as u64,
                EhFrame::cie_from_offset,
            )
            .ok()?;

        let &CfaRule::RegisterAndOffset { register, offset } = row.cfa() else { return None };
        let saved_at = match row.register(FRAME_POINTER) {
            Some(RegisterRule::Offset(offset)) => offset,
            None | Some(RegisterRule::SameValue) => 0,
            Some(_) => return None,
        };
        let is_usual = row.register(RETURN_ADDRESS) == Some(RegisterRule::Offset(-(WORD as i64)))
            && [STACK_POINTER, FRAME_POINTER].contains(&register);
        Rule::new(register == FRAME_POINTER, offset, saved_at).filter(|_| is_usual)
    }
}
