//! Writes `crates/isa/tables`, from formats.txt and from what LLVM 22's disassembler says of each opcode.

mod access;
mod answer;
mod formats;
mod learn;
mod llvm;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use anyhow::ensure;
use hetscope_isa::table::{Encoding, Names, Piece, Row, Shape, Variant, Words};
use hetscope_isa::{Family, Target};
use rayon::prelude::*;
use serde::Serialize;

use crate::formats::Layout;
use crate::learn::{Learned, Oracle};
use crate::llvm::{Disassembler, Llvm};

/// Lines of JSON, each kept once.
#[derive(Default)]
struct List(Vec<String>, HashMap<String, usize>);

impl List {
    fn add(&mut self, item: &impl Serialize) -> usize {
        let line = serde_json::to_string(item).expect("the tables' types are plain");
        *self.1.entry(line.clone()).or_insert_with(|| {
            self.0.push(line);
            self.0.len() - 1
        })
    }
}

/// The names in the last operand of an instruction, as its low bits count up.
fn last_operands(
    llvm: &Disassembler,
    starts: impl Iterator<Item = u32>,
    mnemonic: &str,
    count: u32,
    name: impl Fn(&str) -> Option<&str>,
) -> Words {
    let ask = |word: u32| {
        let (size, text) = llvm.ask(Encoding { low: word.into(), high: 0 })?;
        let operands = text
            .strip_prefix(mnemonic)?
            .strip_prefix(' ')
            .filter(|it| size == 4 && !it.contains("/*"))?;
        Some(operands.trim_start_matches("s0, ").trim_start_matches("v0, ").to_owned())
    };
    let start = { starts }.find(|&start| ask(start).is_some());
    (0..count).map(|low| Some(name(&ask(start? | low)?)?.to_owned())).collect()
}

fn names(llvm: &Disassembler) -> Names<Words> {
    fn special(text: &str) -> Option<&str> {
        let is_name = text.starts_with(char::is_alphabetic) && !text.starts_with("ttmp");
        Some(text).filter(|_| is_name && answer::registers(text).is_none())
    }
    let vop1 = || (0..256).map(|opcode| 0x7e00_0000 | opcode << 9);
    let sopk = || (0..29).map(|opcode| 0xb000_0000 | opcode << 23);
    let sopp = (0..128).map(|opcode| 0xbf80_0000 | opcode << 16);
    Names {
        narrow: last_operands(llvm, vop1(), "v_mov_b32_e32", 256, special),
        wide: last_operands(llvm, vop1(), "v_cvt_i32_f64_e32", 256, special),
        hardware_registers: last_operands(llvm, sopk(), "s_getreg_b32", 64, |text| {
            special(text.strip_prefix("hwreg(")?.split(',').next()?)
        }),
        messages: last_operands(llvm, sopp, "s_sendmsg", 1024, special),
        versions: last_operands(llvm, sopk(), "s_version", 256, special),
    }
}

/// Each with its format and opcode.
type Opcodes = Vec<(usize, u32, Result<Learned, String>)>;

fn learn(llvm: &Disassembler, family: Family, layouts: &[Layout]) -> (Names<Words>, Opcodes) {
    let (names, mut opcodes) = (names(llvm), Vec::new());
    let Names { narrow, wide, hardware_registers, messages, versions } = &names;
    for (index, layout) in layouts.iter().enumerate() {
        let names = Names { narrow, wide, hardware_registers, messages, versions };
        let oracle = Oracle { llvm, family, names, layout, earlier: &layouts[..index] };
        opcodes.extend(
            (0..1 << layout.format.opcode.width())
                .filter_map(|opcode| Some((index, opcode, oracle.learn(opcode)?))),
        );
    }
    (names, opcodes)
}

fn table(
    llvm: Llvm,
    family: Family,
    name: &str,
    problems: &mut BTreeSet<String>,
) -> anyhow::Result<String> {
    let layouts = formats::of(name)?;
    let targets = Target::all().iter().filter(|it| it.family == family && it.name == it.decoded_as);
    let all = Vec::from_iter(targets.flat_map(|it| {
        [32, 64]
            .into_iter()
            .filter(|&size| size >= it.usual_wave_size())
            .map(|size| (it.name, size))
    }));
    let learned: Vec<_> = all
        .par_iter()
        .map(|&(target, size)| Ok(learn(&llvm.disassembler(target, size)?, family, &layouts)))
        .collect::<anyhow::Result<_>>()?;

    let [mut variants, mut formats, mut words, mut pieces, mut shapes, mut instructions] =
        [(); 6].map(|()| List::default());
    let mut rows = BTreeMap::<String, BTreeMap<_, u32>>::new();
    for (&(target, wave_size), (names, opcodes)) in all.iter().zip(learned) {
        let variant = variants.add(&Variant {
            target: target.into(),
            wave_size,
            names: names.map(|list| words.add(&list)),
        });
        for (format, opcode, learned) in opcodes {
            let Ok(learned) =
                learned.map_err(|problem| problems.insert(format!("{name} {problem}")))
            else {
                continue;
            };
            let indices = learned.pieces.into_iter().map(|(mut piece, list)| {
                if let Piece::Choice { words: index, .. } = &mut piece {
                    *index = words.add(&list);
                }
                pieces.add(&piece)
            });
            let shape = shapes.add(&Shape(
                learned.suffix.into(),
                learned.size,
                learned.fixed,
                indices.collect(),
            ));
            *rows.entry(learned.name).or_default().entry((format, opcode, shape)).or_default() |=
                1 << variant;
        }
    }
    layouts.iter().for_each(|layout| _ = formats.add(&layout.format));
    for (name, rows) in rows {
        instructions.add(&(
            name,
            Vec::from_iter(
                rows.into_iter().map(|((format, opcode, shape), variants)| {
                    Row(format, opcode, shape, variants)
                }),
            ),
        ));
    }
    let lists = [
        ("variants", variants),
        ("formats", formats),
        ("words", words),
        ("pieces", pieces),
        ("shapes", shapes),
        ("instructions", instructions),
    ];
    Ok(format!(
        "{{{}}}\n",
        lists.map(|(name, list)| format!("\"{name}\":[\n{}\n]", list.0.join(",\n"))).join(",")
    ))
}

fn main() -> anyhow::Result<()> {
    let (llvm, mut problems) = (Llvm::load()?, BTreeSet::new());
    let wanted = Vec::from_iter(std::env::args().skip(1));
    for family in [Family::Gfx9, Family::Gfx10, Family::Gfx11, Family::Gfx12] {
        let name = format!("{family:?}").to_lowercase();
        if wanted.is_empty() || wanted.contains(&name) {
            let path =
                Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../isa/tables/{name}.json"));
            std::fs::write(path, table(llvm, family, &name, &mut problems)?)?;
        }
    }
    ensure!(
        problems.is_empty(),
        "formats.txt does not explain these:\n{}",
        Vec::from_iter(problems).join("\n")
    );
    Ok(())
}
