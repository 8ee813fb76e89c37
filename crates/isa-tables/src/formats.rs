//! Reads formats.txt.

use std::collections::HashMap;

use anyhow::{Context, bail};
use hetscope_isa::table::{Bits, Encoding, Format, Pattern, Slot};

#[derive(Clone, PartialEq)]
pub enum Kind {
    Immediate,
    Number,
    /// LLVM may crash on the values from this one on.
    Choice {
        below: u32,
    },
}

#[derive(Clone)]
pub struct Field {
    pub kind: Kind,
    pub name: String,
    pub bits: Bits,
    pub tokens: Vec<String>,
}

impl Field {
    pub fn claims(&self, token: &str) -> bool {
        self.tokens.iter().any(|own| match own.ends_with([':', '*']) {
            true => token.starts_with(own.trim_end_matches('*')),
            false => token == own,
        })
    }
}

pub struct Layout {
    pub format: Format,
    pub registers: Vec<Slot>,
    pub fields: Vec<Field>,
    pub start: Pattern,
    pub tries: Vec<Pattern>,
}

pub fn positions(bits: &Bits) -> impl Iterator<Item = u8> {
    bits.0.iter().flat_map(|&(first, width)| first..first + width)
}

pub fn flipped(Encoding { low, high }: Encoding, bit: u8) -> Encoding {
    match bit.checked_sub(128) {
        None => Encoding { low: low ^ 1 << bit, high },
        Some(bit) => Encoding { low, high: high ^ 1 << bit },
    }
}

pub fn with(encoding: Encoding, bits: &Bits, value: u32) -> Encoding {
    let wrong = bits.get(encoding) ^ value;
    let changes = positions(bits).enumerate().filter(|(index, _)| wrong >> index & 1 != 0);
    changes.fold(encoding, |encoding, (_, bit)| flipped(encoding, bit))
}

pub fn forced(encoding: Encoding, Pattern(mask, value): Pattern) -> Encoding {
    Encoding { low: encoding.low & !mask | value, ..encoding }
}

fn bits(text: &str) -> anyhow::Result<Bits> {
    let run = |run: &str| {
        let (first, width) = run.split_once('+').context("bits are FIRST+WIDTH")?;
        Ok((first.parse()?, width.parse()?))
    };
    text.split(',').filter(|&run| run != "-").map(run).collect::<anyhow::Result<_>>().map(Bits)
}

fn conditions(text: &str, start: Pattern) -> anyhow::Result<Pattern> {
    text.split('&').try_fold(start, |Pattern(mask, value), condition| {
        let (place, wanted) = condition.split_once('=').context("a condition is BITS=HEX")?;
        let set =
            |low, value| anyhow::Ok(with(Encoding { low, high: 0 }, &bits(place)?, value).low);
        Ok(Pattern(set(mask, u32::MAX)?, set(value, u32::from_str_radix(wanted, 16)?)?))
    })
}

fn expand(text: &str, groups: &HashMap<&str, &str>) -> anyhow::Result<String> {
    let mut parts = text.split('@');
    let mut whole = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let (name, rest) = part.split_at(part.find([';', ' ']).unwrap_or(part.len()));
        whole += &(expand(groups.get(name).with_context(|| format!("no group {name}"))?, groups)?
            + rest);
    }
    Ok(whole)
}

fn layout(line: &str) -> anyhow::Result<Layout> {
    let (head, body) = line.split_once(": ").context("a format has a colon")?;
    let [name, size, pattern, opcode] = Vec::from_iter(head.split(' '))[..] else {
        bail!("a format has four words")
    };
    let format = Format {
        name: name.into(),
        size: size.parse()?,
        pattern: conditions(pattern, Pattern::default())?,
        opcode: bits(opcode)?,
    };
    let mut layout = Layout {
        start: format.pattern,
        format,
        registers: Vec::new(),
        fields: Vec::new(),
        tries: Vec::new(),
    };
    for words in body.split(';').map(|field| Vec::from_iter(field.split_whitespace())) {
        let option = |name: &str| words.iter().find_map(|word| word.strip_prefix(name));
        let mut field = |kind, tokens: &str| {
            let tokens = tokens.split_terminator(',').map(Into::into).collect();
            layout.fields.push(Field {
                kind,
                name: words[1].trim_end_matches(':').into(),
                bits: bits(words[2])?,
                tokens,
            });
            anyhow::Ok(())
        };
        match words[..] {
            ["i", _, _] => field(Kind::Immediate, "")?,
            ["n", prefix, _] => field(Kind::Number, prefix)?,
            ["c", _, _, tokens, ..] => field(
                Kind::Choice { below: option("below=").map_or(Ok(u32::MAX), str::parse)? },
                tokens,
            )?,
            ["set", text] => layout.start = conditions(text, layout.start)?,
            ["try", text] => layout.tries.push(conditions(text, Pattern::default())?),
            ["r", name, place, ..] => layout.registers.push(Slot {
                name: name.into(),
                is_source: bits(place)?.width() == 9,
                bits: bits(place)?,
                shift: option("shift=").unwrap_or("0").parse()?,
                toggle: option("toggle=").unwrap_or("0").parse()?,
                selector: bits(option("by=").unwrap_or("-"))?,
                is_listed: option("listed").is_some(),
                ..Slot::default()
            }),
            _ => bail!("unknown field {words:?}"),
        }
    }
    Ok(layout)
}

pub fn of(family: &str) -> anyhow::Result<Vec<Layout>> {
    let (mut layouts, mut groups, mut applies) = (Vec::new(), HashMap::new(), false);
    for line in
        include_str!("../formats.txt").lines().filter(|it| !it.is_empty() && !it.starts_with('#'))
    {
        match line.split_once(" = ") {
            _ if line.starts_with('[') => {
                applies = line.split(['[', ' ', ']']).any(|it| it == family)
            }
            _ if !applies => {}
            Some((name, fields)) => _ = groups.insert(name, fields),
            None => {
                layouts.push(expand(line, &groups).and_then(|line| layout(&line)).context(line)?)
            }
        }
    }
    Ok(layouts)
}
