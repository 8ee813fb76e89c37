//! Functions, their inlined copies and their blocks, with the variables of each.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use hetscope_kernel::report::Place;
use rustc_hash::FxHashMap;

use super::dwarf::{Die, Info, MOST_LINKS};
use super::function_name;
use super::names::{Names, Thing, path_of};

pub struct Variable {
    pub name: String,
    pub die: Die,
    pub is_argument: bool,
}

pub struct Function {
    pub name: Rc<str>,
    pub declared: Option<Place>,
    /// Where an inlined copy was called.
    pub call: Option<Place>,
}

pub struct Scope {
    pub die: Die,
    pub parent: Option<usize>,
    pub ranges: Vec<Range<u64>>,
    /// A block has none.
    pub function: Option<Function>,
    children: Vec<usize>,
    variables: OnceCell<Vec<Variable>>,
}

impl Scope {
    pub fn has(&self, address: u64) -> bool {
        self.ranges.iter().any(|it| it.contains(&address))
    }

    pub fn start(&self) -> u64 {
        self.ranges.iter().map(|it| it.start).min().unwrap_or(0)
    }

    pub fn variables(&self, info: &Info) -> &[Variable] {
        let of = |die| {
            Vec::from_iter(info.children(die).into_iter().filter_map(|(tag, die)| {
                let is_argument = tag == gimli::DW_TAG_formal_parameter;
                let name =
                    (is_argument || tag == gimli::DW_TAG_variable).then(|| info.name(die))??;
                Some(Variable { name, die, is_argument })
            }))
        };
        self.variables.get_or_init(|| {
            // The function that a copy was made of has the static variables, and those that the copy has lost.
            let (mut own, origin) =
                (of(self.die), info.link(self.die, gimli::DW_AT_abstract_origin));
            let mut all = Vec::from_iter(origin.map(of).into_iter().flatten().map(|original| {
                own.iter()
                    .position(|it| it.name == original.name)
                    .map_or(original, |index| own.remove(index))
            }));
            all.append(&mut own);
            all
        })
    }
}

fn full_name(info: &Info, function: Die) -> Rc<str> {
    function_name(
        &info
            .text(function, gimli::DW_AT_linkage_name)
            .or_else(|| info.name(function))
            .unwrap_or_default(),
    )
}

/// An entry that others are in.
struct Outer {
    die: Die,
    tag: gimli::DwTag,
    /// The one that it is or is in.
    scope: Option<usize>,
    is_in_function: bool,
    path: OnceCell<Rc<str>>,
}

/// Of what is within the last of them.
fn path(info: &Info, around: &[Outer]) -> Rc<str> {
    let Some((last, rest)) = around.split_last().filter(|_| around.len() <= MOST_LINKS) else {
        return "".into();
    };
    let own = || match (last.tag, info.name(last.die)) {
        (gimli::DW_TAG_subprogram | gimli::DW_TAG_inlined_subroutine, _) => {
            path_of(&full_name(info, last.die)).into()
        }
        (gimli::DW_TAG_compile_unit, _) | (_, None) => path(info, rest),
        (_, Some(name)) => format!("{}{name}::", path(info, rest)).into(),
    };
    last.path.get_or_init(own).clone()
}

#[derive(Default)]
pub struct Scopes {
    /// Each comes after the one around it.
    pub all: Vec<Scope>,
    /// Those that nothing is around, by their starts.
    roots: Vec<(u64, usize)>,
    pub names: Names,
}

impl Scopes {
    fn add(
        &mut self,
        info: &Info,
        die: Die,
        tag: gimli::DwTag,
        parent: Option<usize>,
    ) -> Option<usize> {
        let mut found = info.dwarf.die_ranges(&info.unit(die).inner, &info.entry(die)?).ok()?;
        let ranges = std::iter::from_fn(|| found.next().ok()?).map(|it| it.begin..it.end);
        let ranges = Some(Vec::from_iter(ranges.filter(|it| it.start > 0 && !it.is_empty())))
            .filter(|it| !it.is_empty())?;
        let function = (tag != gimli::DW_TAG_lexical_block).then(|| Function {
            name: full_name(info, die),
            declared: info.place(die, gimli::DW_AT_decl_file, gimli::DW_AT_decl_line),
            call: info.place(die, gimli::DW_AT_call_file, gimli::DW_AT_call_line),
        });
        let (index, parent) =
            (self.all.len(), if tag == gimli::DW_TAG_subprogram { None } else { Some(parent?) });
        match parent {
            Some(parent) => self.all[parent].children.push(index),
            None => self.roots.extend(ranges.iter().map(|it| (it.start, index))),
        }
        self.all.push(Scope {
            die,
            parent,
            ranges,
            function,
            children: Vec::new(),
            variables: OnceCell::new(),
        });
        Some(index)
    }

    fn read_unit(&mut self, info: &Info, unit: usize) {
        let (mut entries, mut around) = (info.units[unit].inner.entries(), Vec::<Outer>::new());
        // A class's static member is defined outside of it, before or after.
        let (mut declared, mut defined) = (FxHashMap::default(), Vec::new());
        while let Ok(Some(entry)) = entries.next_dfs() {
            around.truncate(entry.depth().max(0) as usize);
            let (die, tag) = (Die(unit, entry.offset()), entry.tag());
            let (mut scope, mut is_local) =
                around.last().map_or((None, false), |it| (it.scope, it.is_in_function));
            let (here, is_declaration) =
                (|| path(info, &around), entry.has_attr(gimli::DW_AT_declaration));
            match tag {
                gimli::DW_TAG_subprogram if !entry.has_attr(gimli::DW_AT_low_pc) => {
                    (scope, is_local) = (None, true)
                }
                gimli::DW_TAG_subprogram
                | gimli::DW_TAG_inlined_subroutine
                | gimli::DW_TAG_lexical_block => {
                    (scope, is_local) = (self.add(info, die, tag, scope), true);
                }
                gimli::DW_TAG_variable | gimli::DW_TAG_member if is_declaration => {
                    declared.insert(die, here());
                    if entry.has_attr(gimli::DW_AT_const_value) {
                        self.names.add(info, here(), Thing::Variable(die), false);
                    }
                }
                gimli::DW_TAG_variable if !is_local => defined.push((die, here())),
                gimli::DW_TAG_template_value_parameter => {
                    self.names.add(info, here(), Thing::Variable(die), true)
                }
                gimli::DW_TAG_template_type_parameter => {
                    self.names.add(info, here(), Thing::Type(die), true)
                }
                gimli::DW_TAG_enumerator => {
                    if let Some((kind, rest)) = around.split_last() {
                        let thing = Thing::Enumerator(die, kind.die);
                        if info.attribute(kind.die, gimli::DW_AT_enum_class).is_none() {
                            self.names.add(info, path(info, rest), thing, false);
                        }
                        self.names.add(info, here(), thing, false);
                    }
                }
                gimli::DW_TAG_typedef
                | gimli::DW_TAG_structure_type
                | gimli::DW_TAG_class_type
                | gimli::DW_TAG_union_type
                | gimli::DW_TAG_enumeration_type
                    if !is_declaration =>
                {
                    self.names.add(info, here(), Thing::Type(die), false)
                }
                _ => {}
            }
            around.push(Outer { die, tag, scope, is_in_function: is_local, path: OnceCell::new() });
        }
        for (die, path) in defined {
            let own =
                info.link(die, gimli::DW_AT_specification).and_then(|it| declared.remove(&it));
            self.names.add(info, own.unwrap_or(path), Thing::Variable(die), false);
        }
    }

    pub fn read(info: &Info) -> Scopes {
        let mut scopes = Scopes::default();
        (0..info.units.len()).for_each(|it| scopes.read_unit(info, it));
        scopes.roots.sort_unstable();
        scopes
    }

    /// Those that have the address, from the outermost.
    pub fn nest(&self, address: u64) -> impl Iterator<Item = usize> {
        let root =
            self.roots[..self.roots.partition_point(|it| it.0 <= address)].last().map(|it| it.1);
        std::iter::successors(root.filter(|&it| self.all[it].has(address)), move |&outer| {
            self.all[outer].children.iter().copied().find(|&it| self.all[it].has(address))
        })
    }

    /// The scope and all within it.
    pub fn family(&self, scope: usize) -> Vec<usize> {
        let (mut all, mut next) = (vec![scope], 0);
        while let Some(&scope) = all.get(next) {
            all.extend(&self.all[scope].children);
            next += 1;
        }
        all
    }
}
