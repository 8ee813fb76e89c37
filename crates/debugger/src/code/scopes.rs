//! Functions, their inlined copies and their blocks, with the variables of each.

use std::cell::OnceCell;
use std::ops::Range;
use std::rc::Rc;

use hetscope_kernel::report::Place;
use rustc_hash::FxHashMap;

use super::dwarf::{Die, Info};
use super::function_name;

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

#[derive(Default)]
pub struct Scopes {
    /// Each comes after the one around it.
    pub all: Vec<Scope>,
    /// Those that nothing is around, by their starts.
    roots: Vec<(u64, usize)>,
    /// What can be named anywhere.
    pub globals: FxHashMap<String, Die>,
    pub types: FxHashMap<String, Die>,
    /// With their types.
    pub enumerators: FxHashMap<String, (Die, Die)>,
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
            name: function_name(
                &info
                    .text(die, gimli::DW_AT_linkage_name)
                    .or_else(|| info.name(die))
                    .unwrap_or_default(),
            ),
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

    pub fn read(info: &Info) -> Scopes {
        let mut scopes = Scopes::default();
        for (index, unit) in info.units.iter().enumerate() {
            // The entries around this one, each with the scope that it is or is in, and whether that is a function.
            let (mut entries, mut around) =
                (unit.inner.entries(), Vec::<(Die, Option<usize>, bool)>::new());
            while let Ok(Some(entry)) = entries.next_dfs() {
                around.truncate(entry.depth().max(0) as usize);
                let (die, tag) = (Die(index, entry.offset()), entry.tag());
                let (outer, mut scope, mut is_local) =
                    around.last().copied().unwrap_or((die, None, false));
                match tag {
                    gimli::DW_TAG_subprogram if !entry.has_attr(gimli::DW_AT_low_pc) => {
                        (scope, is_local) = (None, true)
                    }
                    gimli::DW_TAG_subprogram
                    | gimli::DW_TAG_inlined_subroutine
                    | gimli::DW_TAG_lexical_block => {
                        (scope, is_local) = (scopes.add(info, die, tag, scope), true);
                    }
                    gimli::DW_TAG_variable
                        if !is_local && !entry.has_attr(gimli::DW_AT_declaration) =>
                    {
                        scopes.globals.extend(info.name(die).map(|name| (name, die)));
                    }
                    gimli::DW_TAG_enumerator => {
                        scopes.enumerators.extend(info.name(die).map(|name| (name, (die, outer))))
                    }
                    gimli::DW_TAG_typedef
                    | gimli::DW_TAG_structure_type
                    | gimli::DW_TAG_class_type
                    | gimli::DW_TAG_union_type
                    | gimli::DW_TAG_enumeration_type
                        if !entry.has_attr(gimli::DW_AT_declaration) =>
                    {
                        scopes.types.extend(info.name(die).map(|name| (name, die)));
                    }
                    _ => {}
                }
                around.push((die, scope, is_local));
            }
        }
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
