//! The user's breakpoints and watchpoints.

use std::collections::BTreeMap;
use std::rc::Rc;

use hetscope_kernel::report::Place;

use super::News;
use super::watch::Watch;
use crate::code::{Loaded, Spot};
use crate::error::{Error, Result};
use crate::expression::{Expression, parse};

#[derive(Clone, PartialEq)]
pub struct Location {
    pub address: u64,
    /// Of the inlined functions there, the one that was meant.
    pub level: usize,
    pub function: Rc<str>,
    pub place: Option<Place>,
}

pub enum Kind {
    /// With its locations in the loaded code, and those in the program's file.
    Break(Spot, Vec<Location>, Vec<Location>),
    Watch(Watch),
}

pub struct Point {
    pub kind: Kind,
    pub condition: Option<(String, Expression)>,
    pub is_enabled: bool,
    /// It is deleted when it stops a wave.
    pub is_temporary: bool,
    /// Of waves in which a lane has met the condition.
    pub hits: u64,
    pub to_ignore: u64,
}

pub fn locate(spot: &Spot, code: &[Loaded]) -> Vec<Location> {
    let of = |code: &Loaded| {
        Vec::from_iter(code.module.find(spot, code.base).into_iter().map(|(address, level)| {
            let mut levels = code.module.levels(address);
            let level = level.min(levels.len() - 1);
            let shown = levels.swap_remove(level);
            Location {
                address: code.absolute(address),
                level,
                function: shown.name,
                place: shown.place,
            }
        }))
    };
    code.iter().flat_map(of).collect()
}

impl Point {
    pub fn set_condition(&mut self, text: Option<&str>) -> Result {
        let text = text.map(str::trim).filter(|it| !it.is_empty());
        let condition = text.map(|it| Ok::<_, Error>((it.to_owned(), parse(it)?))).transpose()?;
        if condition.as_ref().is_some_and(|it| it.1.assigns()) {
            return crate::error::meaningless("a condition cannot assign; compare with `==`");
        }
        self.condition = condition;
        Ok(())
    }

    /// In the loaded code.
    pub fn locations(&self) -> &[Location] {
        if let Kind::Break(_, locations, _) = &self.kind { locations } else { &[] }
    }

    /// Before its code is loaded, those that it will have, with no real addresses.
    pub fn expected(&self) -> &[Location] {
        match &self.kind {
            Kind::Break(_, locations, expected) if locations.is_empty() => expected,
            _ => self.locations(),
        }
    }
}

#[derive(Default)]
pub struct Points {
    pub all: BTreeMap<u32, Point>,
    pub last: u32,
}

impl Points {
    pub fn add(&mut self, kind: Kind, condition: Option<&str>) -> Result<u32> {
        let mut point = Point {
            kind,
            condition: None,
            is_enabled: true,
            is_temporary: false,
            hits: 0,
            to_ignore: 0,
        };
        point.set_condition(condition)?;
        self.last += 1;
        self.all.insert(self.last, point);
        Ok(self.last)
    }

    pub(super) fn add_breakpoint(
        &mut self,
        spot: Spot,
        condition: Option<&str>,
        loaded: &[Loaded],
        previews: &[Loaded],
    ) -> Result<u32> {
        let locations = locate(&spot, loaded);
        if let (Spot::Address(address), []) = (&spot, &locations[..]) {
            return crate::error::usage(format!(
                "no instruction of a loaded kernel starts at {address:#x}"
            ));
        }
        let expected = locate(&spot, previews);
        self.add(Kind::Break(spot, locations, expected), condition)
    }

    pub fn get(&mut self, number: u32) -> Result<&mut Point> {
        self.all.get_mut(&number).ok_or(Error::NoSuch {
            what: "breakpoint",
            which: number.to_string(),
            listing: "info breakpoints",
        })
    }

    pub fn enabled(&self) -> impl Iterator<Item = (u32, &Point)> {
        self.all.iter().filter(|it| it.1.is_enabled).map(|(&number, it)| (number, it))
    }

    pub fn watches(&self) -> impl Iterator<Item = (u32, &Watch)> {
        self.enabled().filter_map(|(number, it)| {
            if let Kind::Watch(watch) = &it.kind { Some((number, watch)) } else { None }
        })
    }

    /// The loaded code has changed.
    pub(super) fn relocate(&mut self, code: &[Loaded], news: &mut Vec<News>) {
        for (&number, point) in &mut self.all {
            if let Kind::Break(spot, locations, _) = &mut point.kind {
                let before = std::mem::replace(locations, locate(spot, code));
                news.extend(
                    (before.is_empty() && !locations.is_empty()).then_some(News::Placed(number)),
                );
            }
        }
    }

    /// What is watched lives no longer than its process.
    pub(super) fn forget_process(&mut self) {
        self.all.retain(|_, it| matches!(it.kind, Kind::Break(..)));
        self.relocate(&[], &mut Vec::new());
    }
}
