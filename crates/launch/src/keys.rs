//! TOML's keys and values, each with its line, and the mistakes that one alone can have.

use std::collections::BTreeMap;

use toml::Spanned;
use toml::de::{DeTable, DeValue};

use crate::error::Mistake;
use crate::number::{Number, Type};

/// Where the lines start.
pub struct Lines(Vec<usize>);

#[derive(Clone, Copy)]
pub struct Item<'a> {
    pub key: &'static str,
    pub value: &'a Spanned<DeValue<'a>>,
    pub lines: &'a Lines,
}

pub struct Keys<'a> {
    items: BTreeMap<&'static str, Item<'a>>,
    pub line: usize,
}

impl Lines {
    pub fn of(text: &str) -> Lines {
        Lines([0].into_iter().chain(text.match_indices('\n').map(|it| it.0 + 1)).collect())
    }

    pub fn at(&self, offset: usize) -> usize {
        self.0.partition_point(|&start| start <= offset)
    }
}

impl<'a> Item<'a> {
    pub fn line(self) -> usize {
        self.lines.at(self.value.span().start)
    }

    pub fn mistake(self, problem: impl Into<String>) -> Mistake {
        Mistake(self.line(), problem.into())
    }

    pub fn text(self) -> Result<&'a str, Mistake> {
        self.value
            .get_ref()
            .as_str()
            .map(str::trim)
            .ok_or_else(|| self.mistake(format!("`{}` must be text in quotes", self.key)))
    }

    fn number(self) -> Result<Number, Mistake> {
        let number = match self.value.get_ref() {
            DeValue::Integer(it) => {
                i128::from_str_radix(it.as_str(), it.radix()).ok().map(Number::Whole)
            }
            DeValue::Float(it) => it.as_str().parse().ok().map(Number::Real),
            DeValue::Boolean(it) => Some(Number::Whole((*it).into())),
            _ => None,
        };
        number.ok_or_else(|| {
            self.mistake(format!("`{}` needs a number here, without quotes", self.key))
        })
    }

    pub fn whole(self, least: u64, most: u64) -> Result<u64, Mistake> {
        let whole = match self.number()? {
            Number::Whole(whole) => u64::try_from(whole).ok(),
            Number::Real(real) => Some(real as u64).filter(|&it| it as f64 == real),
        };
        whole.filter(|it| (least..=most).contains(it)).ok_or_else(|| {
            self.mistake(format!("`{}` takes whole numbers from {least} to {most}", self.key))
        })
    }

    /// One alone counts as a list of one.
    pub fn list(self) -> Vec<Item<'a>> {
        self.value
            .get_ref()
            .as_array()
            .map_or(vec![self], |all| all.iter().map(|value| Item { value, ..self }).collect())
    }

    pub fn bytes(self, kind: Type) -> Result<Vec<u8>, Mistake> {
        let one = |it: Item| kind.encode(it.number()?).map_err(|problem| it.mistake(problem));
        let bytes = self.list().into_iter().map(one).collect::<Result<Vec<_>, _>>()?.concat();
        if bytes.is_empty() {
            Err(self.mistake(format!("`{}` is an empty list", self.key)))
        } else {
            Ok(bytes)
        }
    }

    pub fn sizes(self, most: u32) -> Result<(Vec<u32>, usize), Mistake> {
        let sizes = self
            .list()
            .into_iter()
            .map(|it| it.whole(1, most.into()).map(|size| size as u32))
            .collect::<Result<Vec<_>, _>>()?;
        match sizes.len() {
            1..=3 => Ok((sizes, self.line())),
            count => {
                Err(self
                    .mistake(format!("`{}` has {count} sizes; give one, two or three", self.key)))
            }
        }
    }
}

impl<'a> Keys<'a> {
    pub fn of(
        table: &'a DeTable<'a>,
        line: usize,
        known: &[&'static str],
        lines: &'a Lines,
    ) -> Result<Keys<'a>, Mistake> {
        let mut items = BTreeMap::new();
        for (name, value) in table {
            let mistake = |problem: String| Mistake(lines.at(name.span().start), problem);
            let Some(&key) = known.iter().find(|it| it.eq_ignore_ascii_case(name.get_ref())) else {
                return Err(mistake(format!(
                    "`{}` is unknown; the keys here are {}",
                    name.get_ref(),
                    known.join(", ")
                )));
            };
            if items.insert(key, Item { key, value, lines }).is_some() {
                return Err(mistake(format!(
                    "`{key}` is there twice, in different letters; spell it one way"
                )));
            }
        }
        Ok(Keys { items, line })
    }

    pub fn get(&self, key: &str) -> Option<Item<'a>> {
        self.items.get(key).copied()
    }

    pub fn need(&self, key: &str, example: &str) -> Result<Item<'a>, Mistake> {
        self.get(key).ok_or_else(|| {
            Mistake(
                self.line,
                format!("`{key}` is missing; add a line such as `{key} = {example}`"),
            )
        })
    }
}
