//! Defines functions and sites as a process needs them. A call's callers are the ranges around it.

use std::collections::hash_map::Entry;

use hetscope_trace::definition::{
    Definition, Function, Label, LabelId, Module, ModuleId, Names, Place, Series, SeriesId, Site,
    SiteId, TrackId,
};
use hetscope_trace::write::PackWriter;
use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::model::Model;
use crate::model::names::{Context, NameId};

const MAX_CALLERS: usize = 6;
/// Past this many, new sites have one caller, and past twice as many, none.
const MAX_SITES: usize = 100_000;

/// The range that tells most of where a call comes from, and then the ranges around that.
#[derive(Clone, Copy)]
pub struct Callers {
    names: [NameId; MAX_CALLERS],
    count: u8,
    /// The first one's.
    context: Context,
}

impl Default for Callers {
    fn default() -> Callers {
        Callers { names: Default::default(), count: 0, context: Context::None }
    }
}

impl Callers {
    /// The user's innermost function leads. Without one it is the outermost operator, since the
    /// user called that, and without that the innermost range.
    #[inline]
    pub fn inside(self, range: NameId, context: Context) -> Callers {
        if context < self.context
            || (context, self.context) == (Context::Operator, Context::Operator)
        {
            return self;
        }
        let names = std::array::from_fn(|at| if at == 0 { range } else { self.names[at - 1] });
        Callers { names, count: (self.count + 1).min(MAX_CALLERS as u8), context }
    }
}

/// A pack, and what is defined in it.
pub struct Output<'a> {
    pub model: &'a Model,
    pub pack: PackWriter,
    tracks: u32,
    last_site: u32,
    functions: FxHashMap<NameId, SiteId>,
    /// By callee and caller.
    sites: FxHashMap<(SiteId, NameId), SiteId>,
    places: FxHashMap<NameId, Place>,
    modules: FxHashMap<&'static str, ModuleId>,
    /// Labels and series.
    points: FxHashMap<NameId, u32>,
}

impl<'a> Output<'a> {
    pub fn new(model: &'a Model, pack: PackWriter) -> Output<'a> {
        Output {
            model,
            pack,
            tracks: 0,
            last_site: 0,
            functions: FxHashMap::default(),
            sites: FxHashMap::default(),
            places: FxHashMap::default(),
            modules: FxHashMap::default(),
            points: FxHashMap::default(),
        }
    }

    pub fn track(&mut self) -> TrackId {
        self.tracks += 1;
        TrackId(self.tracks)
    }

    #[inline]
    pub fn function(&mut self, name: NameId) -> Result<SiteId> {
        match self.functions.get(&name) {
            Some(&id) => Ok(id),
            None => self.define_function(name),
        }
    }

    fn define_function(&mut self, name: NameId) -> Result<SiteId> {
        self.last_site += 1;
        let (id, about) = (SiteId(self.last_site), &self.model.names[name]);
        self.functions.insert(name, id);
        self.pack.define(&Definition::Function(Function {
            id,
            name: (&about.text).into(),
            api: about.origin(self.model.device_api).0.into(),
            role: about.role,
            arguments: about.role.arguments().into(),
        }))?;
        Ok(id)
    }

    pub fn site(&mut self, name: NameId, callers: Callers) -> Result<SiteId> {
        let mut callee = self.function(name)?;
        for (depth, &caller) in callers.names[..callers.count.into()].iter().enumerate() {
            callee = match self.sites.get(&(callee, caller)) {
                Some(&id) => id,
                None if self.sites.len() >= MAX_SITES << u32::from(depth == 0) => break,
                None => {
                    self.last_site += 1;
                    let (id, place) = (SiteId(self.last_site), self.place(caller)?);
                    self.pack.define(&Definition::Site(Site { id, callee, place }))?;
                    self.sites.insert((callee, caller), id);
                    id
                }
            };
        }
        Ok(callee)
    }

    fn place(&mut self, range: NameId) -> Result<Place> {
        if let Some(&place) = self.places.get(&range) {
            return Ok(place);
        }
        let about = &self.model.names[range];
        let (title, id) = (about.origin("").1, ModuleId(self.modules.len() as u32 + 1));
        if let Entry::Vacant(entry) = self.modules.entry(title) {
            entry.insert(id);
            let module = Module { id, path: title.as_bytes().into(), build_id: b"".into() };
            self.pack.define(&Definition::Module(module))?;
        }
        let place = Place { module: self.modules[title], address: self.places.len() as u64 + 1 };
        self.pack
            .define(&Definition::Names(Names { place, frames: vec![about.frame()].into() }))?;
        self.places.insert(range, place);
        Ok(place)
    }

    fn point(&mut self, name: NameId, define: fn(u32, &str) -> Definition) -> Result<u32> {
        let id = self.points.len() as u32 + 1;
        if let Entry::Vacant(entry) = self.points.entry(name) {
            entry.insert(id);
            self.pack.define(&define(id, &self.model.names[name].text))?;
        }
        Ok(self.points[&name])
    }

    pub fn label(&mut self, name: NameId) -> Result<LabelId> {
        let id = self.point(name, |id, text| {
            Definition::Label(Label { id: LabelId(id), text: text.into() })
        });
        id.map(LabelId)
    }

    pub fn series(&mut self, name: NameId) -> Result<SeriesId> {
        let id = self.point(name, |id, text| {
            Definition::Series(Series { id: SeriesId(id), name: text.into(), unit: "".into() })
        });
        id.map(SeriesId)
    }
}
