//! Starting and stopping a trace on Vega and CDNA.

use super::marker::{self, CLOCK_READING, Fact};
use super::{PAGE_BITS, Sampled, ThreadTrace, pages, record};
use crate::command::USER_REGISTERS;
use crate::script::{Script, aim, switch};
use crate::table::Named::*;
use crate::{Command, Place};

/// Of `SQ_THREAD_TRACE_MASK`: hold waves and register writes back, so as to lose no token.
const STALLS: u32 = 1 << 7 | 1 << 14 | 1 << 15;

/// Of `SQ_THREAD_TRACE_TOKEN_MASK`, where bit N lets tokens of type N through.
const OCCUPANCY_TOKENS: u32 = 0xf << 16 | 0b1001_0001_0110_1111;
const INSTRUCTION_TOKENS: u32 = 1 << 10 | 1 << 11 | 1 << 13;
const COUNTER_TOKENS: u32 = 1 << 14;
const DROP_ON_STALL: u32 = 1 << 24;

/// Of `SQ_THREAD_TRACE_MODE`. It traces compute shaders, and flushes by itself.
const OFF: u32 = 1 << 18 | 1 << 25;
const ON: u32 = OFF | 1 << 21;
const WRAP: u32 = 1 << 31;

const RESET_BUFFER: u32 = 1 << 31;
const BUSY: u32 = 1 << 30;

pub fn set_base(script: &mut Script, address: u64) {
    let (low, high) = pages(address);
    script.set(SQ_THREAD_TRACE_BASE, low);
    script.set(SQ_THREAD_TRACE_BASE2, high & 15);
}

fn start_counters(script: &mut Script, counters: &Sampled) {
    script.counter_clock(true);
    script.set_for_shaders(COMPUTE_PERFCOUNT_ENABLE, 1);
    script.set(CP_PERFMON_CNTL, switch::RESET);
    let sequencer = script.gpu.block_named("SQ").into_iter().flat_map(|block| &block.counters);
    for (counter, &select) in sequencer.zip(counters.selects.iter().chain(&[0; 8])) {
        script.write(script.gpu.address(counter.select), select);
    }
    script.set(SQ_THREAD_TRACE_PERF_MASK, counters.units);
    script.set(SQ_PERFCOUNTER_MASK, counters.units);
    script.set(SQ_PERFCOUNTER_CTRL, counters.control);
    script.set(CP_PERFMON_CNTL, switch::START);
    script.wait_idle();
}

/// Puts the real-time clock into the trace: all of a reading, then the low half of a later one.
fn stamp(trace: &ThreadTrace, script: &mut Script, field: u64) {
    let per_die = trace.gpu.engines_per_die();
    let is_traced = |die: &u32| trace.engines().any(|engine| engine / per_die == *die);
    for die in (0..trace.gpu.topology.dies).filter(is_traced) {
        script.on_die(die, |script| {
            let channel = Place::Register(trace.gpu.named(SQ_THREAD_TRACE_USERDATA_3).into());
            let kept = trace.record_address(die) + field;
            script.aim(aim::ALL);
            script.set(SQ_THREAD_TRACE_USERDATA_3, CLOCK_READING);
            for (from, to) in [
                (Place::Clock, Place::Memory(kept)),
                (Place::Memory(kept), channel),
                (Place::Memory(kept + 4), channel),
                (Place::Clock, channel),
            ] {
                let (wide, confirm) = (to != channel, from == Place::Clock);
                script.push(Command::Copy { from, to, caching: 1, wide, confirm });
            }
        });
    }
}

pub fn start(trace: &ThreadTrace, script: &mut Script) {
    let (options, counters) = (&trace.options, &trace.options.counters);
    let has_counters = !counters.selects.is_empty();
    let [mask, tokens, instructions] = options.raw_masks.unwrap_or([
        options.unit | (options.simds & 15) << 8 | (options.address_spaces & 3) << 12 | STALLS,
        OCCUPANCY_TOKENS
            | if options.only_occupancy { 0 } else { INSTRUCTION_TOKENS }
            | if has_counters { COUNTER_TOKENS } else { 0 },
        u32::MAX,
    ]);
    if !options.is_concurrent {
        script.wait_idle();
    }
    script.set(SQ_THREAD_TRACE_MASK, mask);
    if has_counters {
        start_counters(script, counters);
    }
    script.set(SQ_THREAD_TRACE_TOKEN_MASK, tokens);
    script.set(SQ_THREAD_TRACE_MODE, OFF);
    if mask & STALLS != 0 || tokens & DROP_ON_STALL != 0 {
        script.set(SQ_THREAD_TRACE_HIWATER, 6);
    }
    for engine in trace.engines() {
        trace.on_engine(script, engine, |script| {
            script.set(SQ_THREAD_TRACE_TOKEN_MASK2, instructions);
            script.store(trace.gpu.named(SQ_THREAD_TRACE_STATUS), 0);
            set_base(script, trace.buffer(engine).start);
            script.set(SQ_THREAD_TRACE_SIZE, (trace.capacity >> PAGE_BITS) as u32);
            script.set(SQ_THREAD_TRACE_CTRL, RESET_BUFFER);
            script.wait_idle();
            script.set(SQ_THREAD_TRACE_MODE, if trace.ring.is_empty() { ON } else { ON | WRAP });
            // The hardware takes this address up when it wraps.
            if let Some(&next) = trace.ring.first() {
                script.wait_idle();
                set_base(script, next);
            }
        });
    }
    script.aim(aim::ALL);
    script.wait_idle();
    marker::announce(script);
    if let Some(hz) = options.clock_hz {
        marker::state(script, Fact::ClockKilohertz, (hz / 1000) as u32);
    }
    if has_counters {
        let units = trace.gpu.topology.units / trace.gpu.topology.engines;
        let cycles = (units + 1) * (counters.selects.len() as u32).next_multiple_of(4);
        marker::state(script, Fact::CounterInterval, cycles.wrapping_mul(counters.period));
    }
    if options.clock_hz.is_some() {
        stamp(trace, script, record::CLOCK_AT_START);
    }
}

pub fn stop(trace: &ThreadTrace, script: &mut Script) {
    if trace.options.clock_hz.is_some() {
        stamp(trace, script, record::CLOCK_AT_STOP);
        script.wait_idle();
    }
    script.set(SQ_THREAD_TRACE_MODE, OFF);
    script.wait_idle();
    if !trace.options.counters.selects.is_empty() {
        script.set(CP_PERFMON_CNTL, switch::STOP);
        script.set(CP_PERFMON_CNTL, switch::RESET);
        script.counter_clock(false);
        script.wait_idle();
    }
    for engine in trace.engines() {
        trace.on_engine(script, engine, |script| {
            // As AMD's library has it, which is what has run on hardware: the offset and not the
            // address, rounded down, and a value that the masked bit can never have.
            let register = (trace.gpu.named(SQ_THREAD_TRACE_STATUS) - USER_REGISTERS) & !3;
            script.push(Command::Wait {
                register,
                mask: BUSY,
                value: 1,
                equal: false,
                interval: 4,
            });
            trace.save_record(script, engine);
        });
    }
    script.aim(aim::ALL);
    trace.flush_records(script);
    script.set(SQ_THREAD_TRACE_SIZE, 0);
    script.set(SQ_THREAD_TRACE_CTRL, RESET_BUFFER);
    script.wait_idle();
}
