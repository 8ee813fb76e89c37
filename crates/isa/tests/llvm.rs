//! Random encodings read as `llvm-mc` reads them. `ROUNDS=20` in the environment tries more.

#![allow(clippy::unwrap_used, reason = "a test's helpers fail by panicking, as the test does")]

use std::fs;
use std::process::{Command, Output};

use fastrand::Rng;
use hetscope_isa::table::{Encoding, Pattern, Table};
use hetscope_isa::{Decoder, Family, Instruction, Target, Value};

/// `s_mov_b32` has another opcode in each family, and `s_movk_i32` does not.
const MARKER: ([u8; 4], &str) = ([0x34, 0x12, 0x2a, 0xb0], "s_movk_i32 s42, 0x1234");

fn llvm_mc(target: &Target, wave_size: u32, action: &str, input: &str) -> Output {
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, input).unwrap();
    Command::new("llvm-mc-22")
        .args([action, "--triple=amdgcn-amd-amdhsa", "--no-warn"])
        .args([format!("--mcpu={}", target.name), format!("--mattr=+wavefrontsize{wave_size}")])
        .arg(file.path())
        .env("LLVM_DISABLE_SYMBOLIZATION", "1")
        .output()
        .expect("`cargo xtask test` installs llvm-22")
}

/// An encoding, and our text and LLVM's.
type Difference = (Vec<u8>, Option<String>, String);

/// The disassembler also prints what is no instruction, such as `v[255:256]`, and passes over bits that
/// should be 0. This keeps the encodings that the assembler makes again from LLVM's text.
fn canonical(target: &Target, wave_size: u32, doubts: Vec<Difference>) -> Vec<String> {
    let input =
        String::from_iter(doubts.iter().map(|(.., text)| format!("{text}\n{}\n", MARKER.1)));
    let output =
        String::from_utf8(llvm_mc(target, wave_size, "--show-encoding", &input).stdout).unwrap();
    assert_eq!(output.matches(MARKER.1).count(), doubts.len());
    let difference = |((case, ours, theirs), output): (Difference, &str)| {
        let listed = output.split_once('\n')?.1.split_once("encoding: [")?.1.split_once(']')?.0;
        let bytes = Vec::from_iter(
            listed.split(',').map(|byte| u8::from_str_radix(&byte[2..], 16).unwrap()),
        );
        case.starts_with(&bytes)
            .then(|| format!("{} {case:02x?}\n  {ours:?}\n  {theirs:?}", target.name))
    };
    doubts.into_iter().zip(format!("\n{output}").split(MARKER.1)).filter_map(difference).collect()
}

/// The first instruction of each case, if LLVM decodes it with no complaint.
fn ask_llvm(target: &Target, wave_size: u32, cases: &[Vec<u8>]) -> Vec<Option<String>> {
    let line = |bytes: &[u8]| {
        format!("[{}]\n", Vec::from_iter(bytes.iter().map(|byte| format!("{byte:#x}"))).join(" "))
    };
    let input = String::from_iter(cases.iter().flat_map(|case| [line(case), line(&MARKER.0)]));
    let output = llvm_mc(target, wave_size, "--disassemble", &input);
    // It crashes on a few reserved values.
    if output.status.code().is_none() {
        let (left, right) = cases.split_at(cases.len() / 2);
        return match left.is_empty() {
            true => vec![None],
            false => {
                [left, right].iter().flat_map(|half| ask_llvm(target, wave_size, half)).collect()
            }
        };
    }
    let text = String::from_utf8_lossy(&output.stdout);
    let first = |part: &str| {
        let line = part.lines().map(str::trim).find(|line| !line.is_empty() && *line != ".text")?;
        (!line.contains("/*") && !line.contains(';')).then(|| line.replace("  ", " "))
    };
    let answers = Vec::from_iter(text.split(MARKER.1).take(cases.len()).map(first));
    assert_eq!(text.matches(MARKER.1).count(), cases.len());
    answers
}

/// Dense and sparse bits, since many fields are valid only when they are 0.
fn noise(dice: &mut Rng) -> u128 {
    (0..dice.u8(1..5)).fold(u128::MAX, |bits, _| bits & dice.u128(..))
}

fn case(decoder: &Decoder, Pattern(mask, value): Pattern, dice: &mut Rng) -> Vec<u8> {
    const LITERALS: [u32; 8] =
        [0, 64, 0xffff_fff0, 0xffff, 0x3c00, 0x3f80, 0x3f80_0000, 0x3ff0_0000];

    let mut bytes =
        [&(noise(dice) & !mask | value).to_le_bytes()[..], &dice.u32(..).to_le_bytes()].concat();
    // Many sources take only vector registers, and literals are too rare by chance.
    for first in [0, 32, 41, 50] {
        let (ones, old) =
            (0x1ff << first & !mask, u128::from_le_bytes(bytes[..16].try_into().unwrap()));
        let new = match dice.u8(..12) {
            0 => old & !ones | 0xff << first & !mask,
            1..7 => old | 0x100 << first & !mask,
            _ => old,
        };
        bytes[..16].copy_from_slice(&new.to_le_bytes());
    }
    if let Some(size) = decoder.decode(&bytes).map(|it| it.size()) {
        let is_literal = decoder
            .decode(&bytes)
            .unwrap()
            .operands()
            .any(|it| matches!(it.value, Value::Literal(_)));
        if is_literal && dice.bool() {
            bytes[size - 4..size].copy_from_slice(&dice.choice(LITERALS).unwrap().to_le_bytes());
        }
        // With no more bytes than we take, LLVM fails if it needs more.
        bytes.truncate(size);
    }
    bytes
}

/// Reserved values that crash LLVM so often that finding each would take too long.
fn is_fatal(family: Family, case: &[u8]) -> bool {
    let bits = Encoding::new(case).low;
    let is = |first: u32, width: u32, value| bits >> first & ((1 << width) - 1) == value;
    let is_bad_selector = [40, 48, 56].iter().any(|&first| is(first, 3, 7)) || is(43, 2, 3);
    let has_literal =
        is(0, 8, 255) || is(56, 8, 255) || [32, 41, 50].iter().any(|&first| is(first, 8, 255));
    (is(0, 9, 0xf9) && is(31, 1, 0) && is_bad_selector) || (family == Family::Gfx9 && has_literal)
}

/// LLVM takes these numbers for the codes of constants, and prints others.
fn is_misread(instruction: Instruction) -> bool {
    ["literal", "dpp8"]
        .iter()
        .filter_map(|name| instruction.field(name))
        .any(|value| (128..256).contains(&value))
}

fn agrees(family: Family) {
    let rounds = std::env::var("ROUNDS").map_or(3, |text| text.parse().unwrap());
    let (mut differences, mut dice) = (Vec::new(), Rng::with_seed(1));
    for variant in &Table::of(family).variants {
        let target = Target::named(&variant.target).unwrap();
        let decoder = Decoder::new(target, variant.wave_size);
        // The formats alone find opcodes that the tables lack.
        let formats = Table::of(family).formats.iter().flat_map(|format| [format.pattern; 50]);
        let patterns = Vec::from_iter(decoder.patterns().chain(formats)).repeat(rounds);
        let mut cases =
            Vec::from_iter(patterns.into_iter().map(|pattern| case(&decoder, pattern, &mut dice)));
        cases.retain(|case| {
            !decoder.decode(case).map_or_else(|| is_fatal(family, case), is_misread)
        });
        let (mut equal, mut only_ours, mut doubts) = (0, 0, Vec::new());
        for (case, theirs) in cases.iter().zip(ask_llvm(target, variant.wave_size, &cases)) {
            let instruction = decoder.decode(case);
            match (instruction.map(|it| it.to_string()), theirs) {
                (ours, Some(theirs)) if ours.as_ref() != Some(&theirs) => {
                    doubts.push((case.clone(), ours, theirs));
                }
                (Some(_), Some(_)) => equal += 1,
                (ours, _) => only_ours += usize::from(ours.is_some()),
            }
        }
        differences.extend(canonical(target, variant.wave_size, doubts));
        println!(
            "{} wave{}: {equal} equal, {only_ours} that LLVM objects to",
            target.name, variant.wave_size
        );
        assert!(equal > cases.len() / 4);
    }
    assert!(differences.is_empty(), "{} differ:\n{}", differences.len(), differences.join("\n"));
}

#[test]
fn gfx9() {
    agrees(Family::Gfx9);
}

#[test]
fn gfx10() {
    agrees(Family::Gfx10);
}

#[test]
fn gfx11() {
    agrees(Family::Gfx11);
}

#[test]
fn gfx12() {
    agrees(Family::Gfx12);
}

#[test]
fn an_older_compiler_s_comparison_has_no_destination() {
    let (target, code) = (Target::named("gfx1030").unwrap(), vec![0, 0, 0xf4, 0xd4, 2, 0, 2, 0]);
    let ours = Decoder::new(target, 32).decode(&code).map(|it| it.to_string());
    assert!(ours.is_some());
    assert_eq!(ask_llvm(target, 32, &[code]), [ours]);
}
