//! An API's declarations, and the table that they make.

use std::collections::{BTreeMap, BTreeSet};

const PRIMITIVES: [(&str, u64); 15] = [
    ("i8", 1),
    ("u8", 1),
    ("char", 1),
    ("void", 1),
    ("i16", 2),
    ("u16", 2),
    ("i32", 4),
    ("u32", 4),
    ("f32", 4),
    ("bool", 4),
    ("i64", 8),
    ("u64", 8),
    ("f64", 8),
    ("ptr", 8),
    ("next", 8),
];

/// A parameter, a member or a result.
#[derive(Clone, Default)]
pub struct Declaration {
    pub name: String,
    pub base: String,
    pub stars: usize,
    pub is_const: bool,
    /// Each a number or a constant's name.
    pub sizes: Vec<String>,
    /// How many elements a pointer has.
    pub count: Option<String>,
    pub is_bit_field: bool,
}

impl Declaration {
    /// Such as `const char *const *names[4]`.
    pub fn parse(text: &str) -> Declaration {
        let mut parts = text.split(['[', ']']);
        let head = parts.next().unwrap_or_default();
        let words = head.split(|it: char| !it.is_alphanumeric() && it != '_');
        let mut words =
            Vec::from_iter(words.filter(|it| !["", "const", "struct", "typedef"].contains(it)));
        Declaration {
            name: words.pop().unwrap_or_default().into(),
            base: words.join(" "),
            stars: head.matches('*').count(),
            is_const: head.contains("const "),
            sizes: parts.step_by(2).map(Into::into).collect(),
            count: None,
            is_bit_field: head.contains(':'),
        }
    }
}

#[derive(Default)]
pub struct Values {
    pub is_mask: bool,
    pub is_wide: bool,
    /// The first name of each.
    pub names: BTreeMap<i64, String>,
}

impl Values {
    pub fn add(&mut self, value: i64, name: &str) {
        self.names.entry(value).or_insert(name.into());
    }
}

#[derive(Default)]
pub struct Record {
    pub is_union: bool,
    pub members: Vec<Declaration>,
}

#[derive(Default)]
pub struct Model {
    pub aliases: BTreeMap<String, String>,
    pub constants: BTreeMap<String, u64>,
    pub values: BTreeMap<String, Values>,
    pub records: BTreeMap<String, Record>,
    /// The result, and then the parameters.
    pub functions: BTreeMap<String, Vec<Declaration>>,
    pub interfaces: BTreeMap<String, Vec<String>>,
    /// Types that are wanted though no function names them.
    pub roots: Vec<String>,
}

pub fn number(text: &str) -> Option<i64> {
    let text = text.trim().trim_end_matches(['U', 'L', 'u', 'l']);
    match text.strip_prefix("0x") {
        Some(digits) => u64::from_str_radix(digits, 16).ok().map(|it| it as i64),
        None => text.parse().ok(),
    }
}

impl Model {
    /// From lines such as `u32=unsigned int,UINT`.
    pub fn alias_all(&mut self, text: &str) {
        for (to, names) in text.lines().filter_map(|it| it.trim().split_once('=')) {
            self.aliases.extend(names.split(',').map(|it| (it.into(), to.into())));
        }
    }

    fn resolve<'a>(&'a self, name: &'a str) -> &'a str {
        self.aliases.get(name).filter(|it| *it != name).map_or(name, |it| self.resolve(it))
    }

    /// The size and alignment, if they are known.
    fn extent(&self, name: &str) -> Option<(u64, u64)> {
        let primitive = PRIMITIVES.iter().find(|it| it.0 == name).map(|it| it.1);
        let scalar = primitive.or(self.values.get(name).map(|it| if it.is_wide { 8 } else { 4 }));
        scalar.map(|it| (it, it)).or_else(|| self.lay_out(self.records.get(name)?).map(|it| it.0))
    }

    fn sizes(&self, member: &Declaration) -> Option<Vec<u64>> {
        member.sizes.iter().map(|it| it.parse().ok().or(self.constants.get(it).copied())).collect()
    }

    /// Also gives each member's offset.
    fn lay_out(&self, record: &Record) -> Option<((u64, u64), Vec<u64>)> {
        let (mut end, mut widest, mut offsets) = (0_u64, 1, Vec::new());
        for member in record.members.iter().map(|it| Some(it).filter(|it| !it.is_bit_field)) {
            let (size, alignment) =
                if member?.stars > 0 { (8, 8) } else { self.extent(self.resolve(&member?.base))? };
            let offset = if record.is_union { 0 } else { end.next_multiple_of(alignment) };
            (end, widest) = (
                end.max(offset + size * self.sizes(member?)?.iter().product::<u64>()),
                widest.max(alignment),
            );
            offsets.push(offset);
        }
        Some(((end.next_multiple_of(widest), widest), offsets))
    }

    /// As the table writes it. A parameter's array is a pointer.
    fn kind<'a>(&'a self, it: &'a Declaration, is_member: bool, used: &mut Vec<&'a str>) -> String {
        let (base, sizes) = (self.resolve(&it.base), self.sizes(it).unwrap_or_default());
        // What a pointer to an unknown type leads to is not shown.
        let (base, stars) = if self.extent(base).is_some() {
            (base, it.stars)
        } else {
            ("ptr", it.stars.saturating_sub(1))
        };
        used.push(base);
        let sign = if it.is_const { "*" } else { "&" };
        let count = it
            .count
            .as_ref()
            .filter(|it| it.chars().all(|it| it.is_alphanumeric() || "_*/".contains(it)));
        let count = count.filter(|_| stars > 0).map(|it| format!("{{{it}}}")).unwrap_or_default();
        let inner = format!(
            "{}{count}{}{base}",
            sign.repeat(stars.min(1)),
            sign.repeat(stars.saturating_sub(1))
        );
        match (&sizes[..], is_member) {
            ([count], false) => format!("{sign}{{{count}}}{inner}"),
            _ => String::from_iter(sizes.iter().map(|it| format!("[{it}]"))) + &inner,
        }
    }

    pub fn table(&self) -> String {
        let (mut lines, mut used) =
            (BTreeMap::new(), Vec::from_iter(self.roots.iter().map(String::as_str)));
        for (name, all) in &self.functions {
            let result = self.kind(&all[0], false, &mut used);
            let parameters = all[1..]
                .iter()
                .map(|it| format!(" {}:{}", it.name, self.kind(it, false, &mut used)));
            lines.insert(name.as_str(), format!("fn {result}{}", String::from_iter(parameters)));
        }
        lines.extend(
            self.interfaces
                .iter()
                .map(|(id, methods)| (id.as_str(), format!("interface {}", methods.join(" ")))),
        );
        let mut seen = BTreeSet::new();
        while let Some(name) = used.pop() {
            let Some((size, _)) = self.extent(name).filter(|_| seen.insert(name)) else { continue };
            if let Some(values) = self.values.get(name) {
                let names = String::from_iter(
                    values.names.iter().map(|(value, name)| format!(" {value}={name}")),
                );
                lines.insert(
                    name,
                    format!("{} {size}{names}", if values.is_mask { "mask" } else { "enum" }),
                );
            } else if let Some((record, (_, offsets))) =
                self.records.get(name).and_then(|it| Some((it, self.lay_out(it)?)))
            {
                let members = record.members.iter().zip(offsets);
                let members = members.map(|(it, offset)| {
                    format!(" {}:{}@{offset}", it.name, self.kind(it, true, &mut used))
                });
                lines.insert(name, format!("struct {size}{}", String::from_iter(members)));
            }
        }
        lines.into_iter().map(|(name, rest)| format!("{name} {rest}\n")).collect()
    }
}
