//! Walks of made-up stacks, with the tables of the test's own program.

use memmap2::MmapMut;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRunner};

use super::*;
use crate::arch::REGISTER_COUNT;

const START: u64 = 0x7000_0000;

fn tables_of(program: &[u8]) -> Option<Tables> {
    let mut copy = MmapMut::map_anon(program.len()).unwrap();
    copy.copy_from_slice(program);
    Tables::new(copy.make_read_only().unwrap())
}

fn registers(values: impl IntoIterator<Item = (gimli::Register, u64)>) -> Registers {
    let mut registers = Registers::default();
    values.into_iter().for_each(|(register, value)| registers.set(register, value));
    registers
}

fn bytes(words: &[u64]) -> Vec<u8> {
    words.iter().flat_map(|word| word.to_ne_bytes()).collect()
}

#[test]
fn frame_pointers_are_followed_upwards_only() {
    let start = [(STACK_POINTER, START), (FRAME_POINTER, START), (PROGRAM_COUNTER, 10)];
    for (last, outcome) in [(0, Outcome::Outermost), (START, Outcome::Lost)] {
        let stack = bytes(&[START + 2 * WORD, 21, last, 31]);
        let mut walk = Walk::new(registers(start), &stack);
        for caller in [20, 30] {
            assert_eq!(
                (walk.step(None, 0, &mut |_| None), walk.address()),
                (Outcome::Caller, caller)
            );
        }
        assert_eq!(walk.step(None, 0, &mut |_| None), outcome);
    }
}

#[test]
fn any_stack_and_registers_are_survived_with_sound_and_damaged_tables() {
    let mut program = std::fs::read("/proc/self/exe").unwrap();
    let elf = ElfFile64::<Endianness>::parse(&*program).unwrap();
    let section = |name| elf.section_by_name(name).unwrap();
    let (code, code_size) = (section(".text").address(), section(".text").size());
    // Its expressions are the only ones in most programs.
    let stubs = section(".plt").address();
    let ranges = [".eh_frame", ".eh_frame_hdr"].map(|name| section(name).file_range().unwrap());
    let sound = tables_of(&program).unwrap();
    for (offset, size) in ranges {
        for at in (offset + 100..offset + size).step_by(61) {
            program[at as usize] = (at * at / 7) as u8;
        }
    }

    let word = || {
        let near_end = u64::MAX - 16..;
        prop_oneof![4 => code..code + code_size, 4 => START..START + 800, 1 => stubs..stubs + 48, 1 => near_end, 1 => any::<u64>()]
    };
    let start = prop_oneof![4 => Just(START), 1 => word()];
    let cases = (vec(word(), REGISTER_COUNT), start, vec(word(), 0..100), 0..8_usize);
    for tables in [sound, tables_of(&program).unwrap()] {
        let (tables, steps) = (std::cell::RefCell::new(tables), std::cell::Cell::new(0));
        let config = ProptestConfig {
            cases: 2000,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..Default::default()
        };
        let walks = TestRunner::new(config).run(&cases, |(values, start, stack, cut)| {
            let values = (0..).map(gimli::Register).zip(values).chain([(STACK_POINTER, start)]);
            let stack = bytes(&stack);
            let mut walk = Walk::new(registers(values), &stack[..stack.len().saturating_sub(cut)]);
            let mut tables = tables.borrow_mut();
            let step = |_: &u32| {
                walk.step(Some(&mut tables), walk.address(), &mut |_| None) == Outcome::Caller
            };
            steps.set(steps.get() + (0..512).take_while(step).count());
            Ok(())
        });
        assert!(walks.is_ok() && steps.get() > 200, "{walks:?} after {steps:?}");
    }
}
