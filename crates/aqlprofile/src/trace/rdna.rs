//! Starting and stopping a trace from gfx10 on.

use super::marker::{self, Fact};
use super::{PAGE_BITS, ThreadTrace, pages};
use crate::script::{Script, aim};
use crate::table::Named::{self, *};
use crate::{Command, Family};

/// Of `SQ_THREAD_TRACE_MASK`.
const COMPUTE_WAVES: u32 = 1 << 16;
/// Of `SQ_THREAD_TRACE_CTRL`.
const ON: u32 = 1;
const DOUBLE_BUFFER: u32 = 1 << 5;
/// Of `SQ_THREAD_TRACE_STATUS`.
const PENDING: u32 = 0xff << 2;
const BUSY: u32 = 1 << 25;

struct Settings {
    /// Stall waves when 5/8 of the queue is full, flush by itself, and time what is idle.
    control: u32,
    /// Values of `SQ_THREAD_TRACE_TOKEN_MASK`: for everything, for waves and markers, for nothing.
    instructions: u32,
    occupancy: u32,
    nothing: u32,
    poll_interval: u32,
}

fn settings(family: Family) -> Settings {
    let (control, instructions, occupancy, nothing, poll_interval) = match family {
        Family::Gfx12 => (0xa6b0_5940, 0x8c1f_0003, 0x0308_07ff, 0x1f00_07ff, 4),
        Family::Gfx11 => (0xa042_3940, 0x0c08_0683, 0x0308_07cf, 0x0f00_07ff, 16),
        _ => (0xa042_3f40, 0x0008_0683, 0x0308_07cf, 0x0300_07ff, 4),
    };
    Settings { control, instructions, occupancy, nothing, poll_interval }
}

fn set(script: &mut Script, name: Named, value: u32) {
    match script.family {
        Family::Gfx11 => script.set(name, value),
        _ => script.store(script.gpu.named(name), value),
    }
}

/// On gfx12, while the trace runs. Writing the upper half hands the buffer over.
pub fn set_base(script: &mut Script, is_second: bool, address: u64) {
    let (low, high) = pages(address);
    let names = match is_second {
        true => (SQ_THREAD_TRACE_BUF1_BASE_LO, SQ_THREAD_TRACE_BUF1_BASE_HI),
        false => (SQ_THREAD_TRACE_BUF0_BASE_LO, SQ_THREAD_TRACE_BUF0_BASE_HI),
    };
    set(script, names.0, low);
    script.wait_idle();
    set(script, names.1, high);
}

fn start_engine(trace: &ThreadTrace, script: &mut Script, engine: u32) {
    let (options, settings, buffer) =
        (&trace.options, settings(script.family), trace.buffer(engine));
    let ((low, high), size) =
        (pages(buffer.start), ((buffer.end - buffer.start) >> PAGE_BITS) as u32);
    if script.family == Family::Gfx12 {
        set(script, SQ_THREAD_TRACE_BUF0_SIZE, size);
        set(script, SQ_THREAD_TRACE_BUF0_BASE_LO, low);
        set(script, SQ_THREAD_TRACE_BUF0_BASE_HI, high);
        set(script, SQ_THREAD_TRACE_WPTR, 0);
    } else {
        set(script, SQ_THREAD_TRACE_BUF0_SIZE, size << 8 | high & 15);
        set(script, SQ_THREAD_TRACE_BUF0_BASE, low);
    }
    set(script, SQ_THREAD_TRACE_MASK, COMPUTE_WAVES | options.unit << 4 | options.simds & 3);
    let tokens = match (trace.is_traced(engine), options.only_occupancy) {
        (false, _) => settings.nothing,
        (true, true) => settings.occupancy,
        (true, false) => settings.instructions,
    };
    set(script, SQ_THREAD_TRACE_TOKEN_MASK, tokens);
    let buffers = if trace.ring.is_empty() { 0 } else { DOUBLE_BUFFER };
    set(script, SQ_THREAD_TRACE_CTRL, settings.control | buffers | ON);
    if let Some(&next) = trace.ring.first() {
        set(script, SQ_THREAD_TRACE_BUF1_SIZE, size);
        set_base(script, true, next);
    }
}

/// All, unless none is traced.
fn involved(trace: &ThreadTrace) -> std::ops::Range<u32> {
    0..trace.engines().next().map_or(0, |_| trace.gpu.topology.engines)
}

pub fn start(trace: &ThreadTrace, script: &mut Script) {
    script.store(trace.gpu.named(SQ_THREAD_TRACE_STATUS), 0);
    if script.family == Family::Gfx12 {
        const EVENTS_AT_BOTH_ENDS_OF_THE_PIPE: u32 = 3;
        set(script, SPI_SQG_EVENT_CTL, EVENTS_AT_BOTH_ENDS_OF_THE_PIPE);
    }
    for engine in involved(trace).filter(|&engine| !trace.buffer(engine).is_empty()) {
        trace.on_engine(script, engine, |script| start_engine(trace, script, engine));
    }
    for engine in trace.engines() {
        trace.on_engine(script, engine, |it| it.set_for_shaders(COMPUTE_THREAD_TRACE_ENABLE, 1));
    }
    script.aim(aim::ALL);
    script.wait_idle();
    marker::announce(script);
    if let Some(hz) = trace.options.clock_hz {
        marker::state(script, Fact::ClockKilohertz, (hz / 1000) as u32);
    }
}

pub fn stop(trace: &ThreadTrace, script: &mut Script) {
    let Settings { control, poll_interval: interval, .. } = settings(script.family);
    let register = trace.gpu.named(SQ_THREAD_TRACE_STATUS);
    let until_clear = |mask| Command::Wait { register, mask, value: 0, equal: true, interval };
    script.aim(aim::ALL);
    script.set_for_shaders(COMPUTE_THREAD_TRACE_ENABLE, 0);
    if script.family == Family::Gfx12 {
        script.push(Command::Event(Command::FINISH_TRACE));
    }
    script.push(until_clear(PENDING));
    set(script, SQ_THREAD_TRACE_CTRL, control);
    script.push(until_clear(BUSY));
    for engine in involved(trace) {
        trace.on_engine(script, engine, |script| trace.save_record(script, engine));
    }
    script.aim(aim::ALL);
}
