//! Functions and counters that no table lists. Each process defines them at their first use.

use std::borrow::Cow;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use hetscope_trace::definition::{Definition, Function, Series, SeriesId, SiteId};
use hetscope_trace::event::Point;
use hetscope_trace::layout::Api;
use hetscope_trace::role::Role;

use crate::process::PROCESS;
use crate::{focus, gate, lane, site};

/// Half of the room that a definition has.
pub const MAX_NAME_BYTES: usize = 16_000;

/// An id of 16 bits, below the birth of the process that gave it. A forked child gives its own.
#[derive(Default)]
struct Id(AtomicU64);

impl Id {
    #[inline]
    fn get(&self, define: impl FnOnce() -> Option<u32>) -> Option<u32> {
        let known = self.0.load(Acquire);
        if known != 0 && known >> 16 << 16 == PROCESS.birth() << 16 {
            return Some(u32::from(known as u16));
        }
        std::hint::cold_path();
        define().inspect(|&id| self.0.store(PROCESS.birth() << 16 | u64::from(id), Release))
    }
}

fn cut(name: &str) -> Box<str> {
    name[..name.floor_char_boundary(MAX_NAME_BYTES)].into()
}

pub struct Named {
    name: Box<str>,
    arguments: Cow<'static, str>,
    pub api: Api,
    role: Role,
    pub is_excluded: bool,
    site: Id,
}

impl Named {
    pub fn new(api: Api, role: Role, name: &str) -> Named {
        let (arguments, is_excluded) = (role.arguments().into(), !focus::allows(role, name));
        Named { name: cut(name), arguments, api, role, is_excluded, site: Id::default() }
    }

    pub fn with_arguments(self, arguments: impl Into<Cow<'static, str>>) -> Named {
        Named { arguments: arguments.into(), ..self }
    }

    /// It allocates nothing.
    #[inline]
    pub fn site(&self) -> SiteId {
        let define = || {
            let (name, arguments) = ((*self.name).into(), (*self.arguments).into());
            let (api, role) = (self.api.name().into(), self.role);
            site::add_function(Function { id: SiteId(0), name, api, role, arguments })
                .map(|id| id.0)
        };
        if self.is_excluded { site::EXCLUDED } else { SiteId(self.site.get(define).unwrap_or(0)) }
    }
}

pub struct Counter {
    name: Box<str>,
    series: Id,
    /// A double's bits.
    value: AtomicU64,
}

impl Counter {
    pub fn new(name: &str) -> Counter {
        Counter { name: cut(name), series: Id::default(), value: AtomicU64::new(0) }
    }

    /// It allocates nothing.
    pub fn change(&self, change: impl Fn(f64) -> f64) {
        let update = |bits| Some(change(f64::from_bits(bits)).to_bits());
        let (Ok(before) | Err(before)) = self.value.try_update(Relaxed, Relaxed, update);
        let define = || {
            let defined = PROCESS.locked(|shared| {
                shared.series = shared.series.saturating_add(1);
                let (id, name) = (SeriesId(shared.series.into()), (*self.name).into());
                shared
                    .define(&Definition::Series(Series { id, name, unit: "".into() }))
                    .map(|()| id.0)
            });
            defined.ok()
        };
        if gate::is_open()
            && let Some(series) = self.series.get(define)
        {
            let value = change(f64::from_bits(before));
            lane::point(Point::Counter { series: SeriesId(series), value });
        }
    }
}
