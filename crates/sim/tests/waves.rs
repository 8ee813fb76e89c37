//! Dispatches of a few hand-encoded instructions of gfx90a, and of random ones of each target.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking, as the test does")]

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use hetscope_isa::table::Pattern;
use hetscope_isa::{Decoder, Target};
use hetscope_sim::{
    Allocation, Cause, Dispatch, Kernel, Launch, Life, Memory, Options, Packet, Problem, Progress,
    Region, Scratch, State, Usage,
};
use zerocopy::IntoBytes;

const DESCRIPTOR: u64 = 0x1000;
const CODE: u64 = 0x1100;
const DATA: u64 = 0x10_0000;
const SCRATCH: u64 = 0x20_0000;

const TRAP: u32 = 0xbf92_0001;
const END: u32 = 0xbf81_0000;
/// `v_lshlrev_b32 v1, 2, v0`, `s_trap 1`, `global_store_dword v1, v0, s[0:1]`.
const STORE_IDS: [u32; 5] = [0x2402_0082, TRAP, 0xdc70_8000, 0x0000_0001, END];

/// The address of the arguments, which is `DATA`, arrives in `s[0:1]`.
fn dispatch(target: &str, code: &[u8], checks: bool) -> (Arc<Memory>, Dispatch) {
    let (memory, mut descriptor) = (Arc::new(Memory::default()), [0_u32; 16]);
    for (start, usage) in
        [(DESCRIPTOR, Usage::ReadOnly), (DATA, Usage::Heap), (SCRATCH, Usage::Heap)]
    {
        memory.map(Region::zeroed(start, 1 << 16, usage).unwrap());
    }
    memory.allocate(Allocation::new("the data".into(), DATA..DATA + 256, Life::Live));
    descriptor[4] = (CODE - DESCRIPTOR) as u32;
    descriptor[11..15].copy_from_slice(&[63, 0xf_003f, 2 << 1, 8 | 1 << 10]);
    memory.write(DESCRIPTOR, descriptor.as_bytes());
    memory.write(CODE, code);
    let kernel = Kernel::load(&memory, Target::named(target).unwrap(), DESCRIPTOR).unwrap();
    let packet = Packet {
        group: [64, 1, 1],
        grid: [64, 1, 1],
        lds_bytes: 1024,
        arguments: DATA,
        ..Packet::default()
    };
    let scratch =
        Scratch { address: SCRATCH, wave_bytes: 4096, slot_bytes: 4096, slots: 4, is_zeroed: true };
    let options =
        Options { checks, profiles: true, max_instructions: Some(200), ..Options::default() };
    let dispatch = Dispatch::new(
        &memory,
        Arc::new(kernel),
        Launch { packet, scratch, ..Launch::default() },
        options,
    )
    .unwrap();
    (memory, dispatch)
}

fn advance(dispatch: &mut Dispatch) -> Progress {
    dispatch.advance(&AtomicBool::new(false))
}

fn step_over(dispatch: &mut Dispatch) {
    for wave in dispatch.groups_mut().flat_map(|it| &mut it.waves) {
        (wave.pc, wave.state) = (wave.pc + 4, State::Running);
    }
}

#[test]
fn a_stopped_wave_goes_on_from_a_copy() {
    let (_, mut first) = dispatch("gfx90a", STORE_IDS.as_bytes(), false);
    assert_eq!(advance(&mut first), Progress::Stopped);
    let (group, wave) = first.stopped().unwrap();
    assert_eq!(
        (wave.pc, &wave.state, wave.vectors[1][5]),
        (CODE + 4, &State::Stopped(Box::new(Cause::Trap(1))), 20)
    );

    let (memory, mut second) = dispatch("gfx90a", STORE_IDS.as_bytes(), false);
    assert_eq!(second.advance(&AtomicBool::new(true)), Progress::Running);
    let restored = second.groups_mut().next().unwrap();
    *restored = group.clone();
    restored.waves[0].vectors[0][5] = 99;
    step_over(&mut second);
    assert_eq!((advance(&mut second), second.executed()), (Progress::Finished, 2));
    assert_eq!(memory.get::<[u32; 7]>(DATA), Some([0, 1, 2, 3, 4, 99, 6]));
}

#[test]
fn code_may_change_under_a_stopped_wave() {
    let (memory, mut dispatch) = dispatch("gfx90a", STORE_IDS.as_bytes(), false);
    advance(&mut dispatch);
    memory.write(CODE + 4, END.as_bytes());
    dispatch.kernel().forget_code();
    dispatch.groups_mut().for_each(|it| it.waves[0].state = State::Running);
    assert_eq!(
        (advance(&mut dispatch), memory.get::<[u32; 2]>(DATA)),
        (Progress::Finished, Some([0, 0]))
    );
}

#[test]
fn memory_that_is_freed_meanwhile_is_found() {
    let (memory, mut dispatch) = dispatch("gfx90a", STORE_IDS.as_bytes(), true);
    advance(&mut dispatch);
    memory.free(DATA);
    step_over(&mut dispatch);
    assert_eq!(advance(&mut dispatch), Progress::Finished);
    let [finding] = &dispatch.findings()[..] else { panic!() };
    let Problem::Stray(stray) = &finding.problem else { panic!() };
    assert_eq!(
        (stray.near.as_ref().unwrap().life, finding.count, finding.witness.pc),
        (Life::Freed, 64, CODE + 8)
    );
}

/// `ROUNDS=100` in the environment tries more.
#[test]
fn no_encoding_and_no_state_makes_it_panic() {
    let (mut dice, mut ran) = (fastrand::Rng::with_seed(1), 0);
    for name in ["gfx90a", "gfx942", "gfx1030", "gfx1100"]
        .repeat(std::env::var("ROUNDS").map_or(2, |it| it.parse().unwrap()))
    {
        let decoder = Decoder::new(Target::named(name).unwrap(), 32);
        for Pattern(mask, value) in decoder.patterns() {
            let noise = (0..dice.u8(1..4)).fold(u128::MAX, |bits, _| bits & dice.u128(..));
            let bytes = (noise & !mask | value).to_le_bytes();
            let Some(size) = decoder.decode(&bytes).map(|it| it.size()) else { continue };
            let (_, mut dispatch) = dispatch(
                name,
                &[TRAP.as_bytes(), &bytes[..size], TRAP.as_bytes()].concat(),
                dice.bool(),
            );
            dispatch.advance(&AtomicBool::new(true));
            step_over(&mut dispatch);
            for wave in dispatch.groups_mut().flat_map(|it| &mut it.waves) {
                let edges = [
                    0,
                    1,
                    u32::MAX,
                    u32::MAX - 3,
                    1 << 31,
                    1020,
                    DATA as u32,
                    SCRATCH as u32,
                    1 << 16,
                    2 << 16,
                    dice.u32(..),
                ];
                let mut words = Vec::from_iter((0..131).map(|_| edges[dice.usize(..edges.len())]))
                    .into_iter()
                    .cycle();
                wave.scalars[..130].fill_with(|| words.next().unwrap());
                wave.vectors.iter_mut().for_each(|row| row.fill_with(|| words.next().unwrap()));
                wave.mode = if dice.bool() { dice.u32(..) } else { wave.mode };
            }
            advance(&mut dispatch);
            ran += u64::from(!dispatch.profile().is_empty());
        }
    }
    assert!(ran > 5000, "{ran}");
}
