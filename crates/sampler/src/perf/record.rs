//! The kernel's records, laid out as perf_event_open(2) says for the fields that we ask for.

use perf_event_open_sys::bindings::*;

use crate::arch::{REGISTER_COUNT, Registers};
use crate::collector::Snapshot;
use crate::space::Mapped;

pub const HEADER_BYTES: usize = 8;
pub const SAMPLE_FIELDS: u32 = PERF_SAMPLE_TID
    | PERF_SAMPLE_TIME
    | PERF_SAMPLE_ID
    | PERF_SAMPLE_PERIOD
    | PERF_SAMPLE_REGS_USER
    | PERF_SAMPLE_STACK_USER;

/// What begins a sample, and ends every other record.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    pub pid: u32,
    pub tid: u32,
    pub time: u64,
    pub counter: u64,
}

const STAMP_BYTES: usize = 24;

#[derive(Debug, PartialEq)]
pub enum Record<'a> {
    Sample(Snapshot<'a>),
    Mapped {
        pid: u32,
        mapped: Mapped<'a>,
    },
    Named {
        pid: u32,
        tid: u32,
        name: &'a [u8],
        is_exec: bool,
    },
    Forked {
        pid: u32,
        tid: u32,
        parent: (u32, u32),
    },
    Ended {
        tid: u32,
    },
    /// What a thread that has ended counted on one CPU.
    Counted {
        tid: u32,
        count: u64,
        running_ns: u64,
    },
    Switched {
        is_leaving: bool,
    },
    Lost {
        records: u64,
    },
    /// The kernel finds the rate too high, and pauses.
    Throttled,
    Other,
}

struct Fields<'a>(&'a [u8]);

impl<'a> Fields<'a> {
    fn take<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }

    fn half(&mut self) -> Option<u32> {
        self.take().map(u32::from_ne_bytes)
    }

    fn word(&mut self) -> Option<u64> {
        self.take().map(u64::from_ne_bytes)
    }

    fn text(&self) -> Option<&'a [u8]> {
        self.0.split(|&byte| byte == 0).next()
    }

    fn stamp(&mut self) -> Option<Stamp> {
        let (pid, tid) = (self.half()?, self.half()?);
        Some(Stamp { pid, tid, time: self.word()?, counter: self.word()? })
    }
}

pub fn parse(bytes: &[u8]) -> Option<(Stamp, Record<'_>)> {
    let mut fields = Fields(bytes);
    let (kind, flags) = (fields.half()?, u32::from(u16::from_ne_bytes(fields.take()?)));
    fields.take::<2>()?;
    if kind == PERF_RECORD_SAMPLE {
        let stamp = fields.stamp()?;
        return Some((stamp, Record::Sample(snapshot(fields, stamp, flags)?)));
    }
    let stamp = Fields(fields.0.split_off(fields.0.len().checked_sub(STAMP_BYTES)?..)?).stamp()?;
    let record = match kind {
        PERF_RECORD_MMAP2 => {
            let (pid, _tid) = (fields.half()?, fields.half()?);
            let (start, size, offset) = (fields.word()?, fields.word()?, fields.word()?);
            let (_device, inode, _rest) = (fields.word()?, fields.word()?, fields.take::<16>()?);
            let (end, path) = (start.saturating_add(size), fields.text()?);
            Record::Mapped { pid, mapped: Mapped { start, end, offset, inode, path } }
        }
        PERF_RECORD_COMM => {
            let (pid, tid, name) = (fields.half()?, fields.half()?, fields.text()?);
            Record::Named { pid, tid, name, is_exec: flags & PERF_RECORD_MISC_COMM_EXEC != 0 }
        }
        PERF_RECORD_FORK | PERF_RECORD_EXIT => {
            let (pid, parent_pid, tid) = (fields.half()?, fields.half()?, fields.half()?);
            match kind {
                PERF_RECORD_FORK => {
                    Record::Forked { pid, tid, parent: (parent_pid, fields.half()?) }
                }
                _ => Record::Ended { tid },
            }
        }
        PERF_RECORD_READ => {
            let (_pid, tid) = (fields.half()?, fields.half()?);
            Record::Counted { tid, count: fields.word()?, running_ns: fields.word()? }
        }
        PERF_RECORD_SWITCH => {
            Record::Switched { is_leaving: flags & PERF_RECORD_MISC_SWITCH_OUT != 0 }
        }
        PERF_RECORD_LOST => Record::Lost { records: fields.word().and_then(|_id| fields.word())? },
        PERF_RECORD_THROTTLE => Record::Throttled,
        _ => Record::Other,
    };
    Some((stamp, record))
}

fn snapshot(mut fields: Fields<'_>, stamp: Stamp, flags: u32) -> Option<Snapshot<'_>> {
    let (weight, width) = (fields.word()?, fields.word()? as u32);
    let mut values = [0; REGISTER_COUNT];
    for value in values.iter_mut().filter(|_| width != PERF_SAMPLE_REGS_ABI_NONE) {
        *value = fields.word()?;
    }
    let room = usize::try_from(fields.word()?).ok()?;
    let stack = fields.0.split_off(..room)?;
    let copied = if room == 0 { 0 } else { usize::try_from(fields.word()?).ok()? };
    Some(Snapshot {
        chain: &[],
        pid: stamp.pid,
        tid: stamp.tid,
        time: stamp.time,
        weight,
        is_in_kernel: flags & PERF_RECORD_MISC_CPUMODE_MASK != PERF_RECORD_MISC_USER,
        registers: (width != PERF_SAMPLE_REGS_ABI_NONE).then(|| Registers::from_perf(values)),
        stack: stack.get(..copied).filter(|_| width == PERF_SAMPLE_REGS_ABI_64).unwrap_or(&[]),
    })
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn record(kind: u32, flags: u32, words: &[u64]) -> Vec<u8> {
        let header = u64::from(kind) | u64::from(flags) << 32 | (words.len() as u64 + 1) << 51;
        [header].iter().chain(words).flat_map(|word| word.to_ne_bytes()).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_sample_gives_its_registers_and_the_part_of_its_stack_that_was_copied(
            values: [u64; REGISTER_COUNT], stack in vec(any::<u64>(), 1..40), unused in 0..5_usize,
        ) {
            let room = [&stack[..], &vec![0; unused]].concat();
            let start = [7 | 8 << 32, 1000, 3, 250, PERF_SAMPLE_REGS_ABI_64.into()];
            let (size, copied) = ([8 * room.len() as u64], [8 * stack.len() as u64]);
            let words = [&start[..], &values, &size, &room, &copied].concat();
            let bytes = record(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, &words);
            let Some((stamp, Record::Sample(taken))) = parse(&bytes) else { panic!() };
            prop_assert_eq!(stamp, Stamp { pid: 7, tid: 8, time: 1000, counter: 3 });
            let registers = taken.registers.unwrap();
            prop_assert_eq!((registers.stack_pointer(), registers.program_counter()), (values[7], values[8]));
            prop_assert_eq!(registers.get(gimli::X86_64::RBX), Some(values[1]));
            prop_assert_eq!(registers.get(gimli::X86_64::R15), Some(values[16]));
            prop_assert_eq!(taken.stack, &record(0, 0, &stack)[HEADER_BYTES..]);
            prop_assert_eq!((taken.weight, taken.is_in_kernel), (250, false));
            prop_assert!((0..bytes.len()).all(|end| parse(&bytes[..end]).is_none()));
        }

        #[test]
        fn any_other_record_gives_its_last_words_as_its_stamp(
            kind in (0..20_u32).prop_filter("", |&kind| kind != PERF_RECORD_SAMPLE),
            flags: u16, words in vec(any::<u64>(), 0..14),
        ) {
            let bytes = record(kind, flags.into(), &words);
            match parse(&bytes) {
                Some((stamp, _)) => prop_assert_eq!(&[stamp.time, stamp.counter], words.last_chunk().unwrap()),
                None => prop_assert!(words.len() < 11),
            }
        }
    }
}
