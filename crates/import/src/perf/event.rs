//! An event's attributes, which say what fields its records have, as perf_event_open(2) lays them out.

use hetscope_sampler::recorded::Sample;
use perf_event_open_sys::bindings::*;

use super::fields::Fields;
use super::file::Record;

#[derive(Clone, Default)]
pub struct Event {
    pub name: String,
    kind: u32,
    config: u64,
    /// Or its rate in Hz.
    pub period: u64,
    pub is_by_rate: bool,
    pub has_kernel: bool,
    /// Whether other records than samples end with its stamp.
    stamps_all: bool,
    fields: u64,
    read_format: u64,
    branch_format: u64,
    registers: u64,
}

/// The fields that every sample begins with, as far as it has them.
const LEADING: [u32; 9] = [
    PERF_SAMPLE_IDENTIFIER,
    PERF_SAMPLE_IP,
    PERF_SAMPLE_TID,
    PERF_SAMPLE_TIME,
    PERF_SAMPLE_ADDR,
    PERF_SAMPLE_ID,
    PERF_SAMPLE_STREAM_ID,
    PERF_SAMPLE_CPU,
    PERF_SAMPLE_PERIOD,
];
/// Those that other records end with, from the last.
const TRAILING: [u32; 6] = [
    PERF_SAMPLE_IDENTIFIER,
    PERF_SAMPLE_CPU,
    PERF_SAMPLE_STREAM_ID,
    PERF_SAMPLE_ID,
    PERF_SAMPLE_TIME,
    PERF_SAMPLE_TID,
];

impl Event {
    pub fn parse(bytes: &[u8]) -> Option<Event> {
        // Older ones are shorter.
        let word = |at: usize| Fields(bytes.get(at..).unwrap_or_default()).word().unwrap_or(0);
        let (kind, config, flags) = (Fields(bytes).half()?, word(8), word(40));
        let [excludes_kernel, is_by_rate, stamps_all] =
            [5, 10, 18].map(|bit| flags >> bit & 1 == 1);
        let [period, fields, read_format, branch_format, registers] =
            [16, 24, 32, 72, 80].map(word);
        let name = hetscope_sampler::Event::from_perf(kind, config)
            .map_or(format!("event {kind}:{config:#x}"), |it| it.to_string());
        Some(Event {
            name,
            kind,
            config,
            period,
            is_by_rate,
            has_kernel: !excludes_kernel,
            stamps_all,
            fields,
            read_format,
            branch_format,
            registers,
        })
    }

    /// Whether its periods are nanoseconds.
    pub fn is_clock(&self) -> bool {
        self.kind == PERF_TYPE_SOFTWARE
            && [PERF_COUNT_SW_CPU_CLOCK, PERF_COUNT_SW_TASK_CLOCK]
                .map(u64::from)
                .contains(&self.config)
    }

    /// On a CPU with two kinds of core, the upper half says which. Precise ones may be raw events.
    pub fn is_cycles(&self) -> bool {
        let is_named = self.name.split(['/', ':']).any(|it| ["cycles", "cpu-cycles"].contains(&it));
        is_named
            || (self.kind == PERF_TYPE_HARDWARE && self.config as u32 == PERF_COUNT_HW_CPU_CYCLES)
    }

    fn has(&self, field: u32) -> bool {
        self.fields & u64::from(field) != 0
    }

    /// One of the fields of a fixed size.
    pub fn field(&self, record: Record, wanted: u32) -> Option<u64> {
        let is_sample = record.kind == PERF_RECORD_SAMPLE;
        let order: &[u32] = if is_sample {
            &LEADING
        } else if self.stamps_all {
            &TRAILING
        } else {
            &[]
        };
        let at = 8 * order.iter().filter(|&&it| self.has(it)).position(|&it| it == wanted)?;
        Fields(
            record
                .body
                .get(if is_sample { at } else { record.body.len().checked_sub(at + 8)? }..)?,
        )
        .word()
    }

    /// It is at the same place for all of a file's events.
    pub fn id(&self, record: Record) -> Option<u64> {
        self.field(record, PERF_SAMPLE_IDENTIFIER).or_else(|| self.field(record, PERF_SAMPLE_ID))
    }

    pub fn weight(&self, record: Record) -> u64 {
        self.field(record, PERF_SAMPLE_PERIOD).unwrap_or(if self.is_by_rate {
            1
        } else {
            self.period
        })
    }

    /// It has no time and no weight yet. One that ends early keeps what it has.
    pub fn sample<'a>(&self, record: Record<'a>) -> Sample<'a> {
        let ids = self.field(record, PERF_SAMPLE_TID).unwrap_or(0);
        let is_in_kernel = record.flags & PERF_RECORD_MISC_CPUMODE_MASK != PERF_RECORD_MISC_USER;
        let mut sample =
            Sample { pid: ids as u32, tid: (ids >> 32) as u32, is_in_kernel, ..Sample::default() };
        self.stacks(Fields(record.body), &mut sample);
        if sample.chain.is_empty() && !is_in_kernel {
            sample.chain.extend(self.field(record, PERF_SAMPLE_IP));
        }
        sample
    }

    fn stacks<'a>(&self, mut fields: Fields<'a>, sample: &mut Sample<'a>) -> Option<()> {
        const BRANCH_INDEX: u64 = 1 << 17;
        const BRANCH_COUNTERS: u64 = 1 << 19;

        fields.bytes(8 * LEADING.iter().filter(|&&it| self.has(it)).count() as u64)?;
        if self.has(PERF_SAMPLE_READ) {
            let words = |bits: u32| u64::from((self.read_format as u32 & bits).count_ones());
            let members = if words(PERF_FORMAT_GROUP) > 0 { fields.word()? } else { 1 };
            fields.bytes(
                8 * words(PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING),
            )?;
            fields.bytes(members.checked_mul(8 + 8 * words(PERF_FORMAT_ID | PERF_FORMAT_LOST))?)?;
        }
        if self.has(PERF_SAMPLE_CALLCHAIN) {
            let count = fields.word()?;
            // Marks, which are small negative numbers, say whose addresses follow.
            let own = fields.words(count)?.skip_while(|&it| it != PERF_CONTEXT_USER).skip(1);
            sample.chain.extend(own.take_while(|&it| it < PERF_CONTEXT_MAX));
        }
        if self.has(PERF_SAMPLE_RAW) {
            let size = fields.half()?;
            fields.bytes(size.into())?;
        }
        if self.has(PERF_SAMPLE_BRANCH_STACK) {
            let (count, has) = (fields.word()?, |bit| u64::from(self.branch_format & bit != 0));
            fields.bytes(
                count
                    .checked_mul(24 + 8 * has(BRANCH_COUNTERS))?
                    .checked_add(8 * has(BRANCH_INDEX))?,
            )?;
        }
        if self.has(PERF_SAMPLE_REGS_USER)
            && let width @ 1.. = fields.word()?
        {
            let values = fields.words(self.registers.count_ones().into())?;
            sample.registers = (
                self.registers,
                values.filter(|_| width == u64::from(PERF_SAMPLE_REGS_ABI_64)).collect(),
            );
        }
        if self.has(PERF_SAMPLE_STACK_USER) {
            let room = fields.word()?;
            let (mut stack, copied) = (Fields(fields.bytes(room)?), fields.word()?);
            sample.stack = stack.bytes(copied)?;
        }
        Some(())
    }
}
