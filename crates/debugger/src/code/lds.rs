//! Where a kernel's variables are in the LDS. LLVM gives each the address zero or none, so its layout is worked out again.
//!
//! The source says which functions use a variable. A place counts only if the layout fills the kernel's LDS exactly,
//! and if every such layout agrees on it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use hetscope_kernel::report::Place;
use hetscope_kernel::source_lines;

use super::dwarf::Die;
use super::types::Link;
use super::{Function, Module};
use crate::value::is_unplaced;

const MOST_LAYOUTS: usize = 10_000;
const QUALIFIERS: [&str; 4] = ["__shared__", "shared", "local", "__local"];
const UNKNOWN: &str = "at an unknown place in the LDS; use a pointer to it, or `local#`";
const UNUSED: &str = "not in the LDS, since this kernel does not use it";

/// Or why there is none.
pub type Offset = Result<u64, &'static str>;

pub struct Shared {
    die: Die,
    name: String,
    bytes: u64,
    alignment: u64,
    line: u32,
    /// The function that declares it.
    owner: Option<Rc<str>>,
    /// The names of the functions whose code uses it. Without the source they are not known.
    users: Option<BTreeSet<Rc<str>>>,
}

/// LLVM puts what called functions use in a block at the start, and the kernel's own in one after it.
#[derive(Clone, Copy, PartialEq)]
enum Home {
    Nowhere,
    Module,
    Kernel,
}

/// Each file's lines, without comments.
#[derive(Default)]
struct Sources(BTreeMap<Arc<str>, Vec<String>>);

impl Sources {
    fn of(&mut self, file: &Arc<str>) -> &[String] {
        let bare = |line: String| line.split("//").next().unwrap_or_default().to_owned();
        self.0
            .entry(file.clone())
            .or_insert_with(|| source_lines(file).into_iter().map(bare).collect())
    }
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split(|it: char| !it.is_alphanumeric() && it != '_')
}

/// The numbers of the lines that name it after its declaration, up to the end of its block.
fn mentions(lines: &[String], name: &str, declared: u32, is_in_block: bool) -> Vec<u32> {
    let (mut found, mut depth) = (Vec::new(), 0);
    for (number, line) in (1..).zip(lines).skip(declared.saturating_sub(1) as usize) {
        if words(line).filter(|&it| it == name).count() > usize::from(number == declared) {
            found.push(number);
        }
        depth += line.matches('{').count() as i64 - line.matches('}').count() as i64;
        if is_in_block && depth < 0 {
            break;
        }
    }
    found
}

impl Module {
    /// The functions that have code for those lines, or for the statements that they continue.
    fn users(&self, file: &Arc<str>, lines: &[u32]) -> Vec<&Function> {
        let rows = Vec::from_iter(self.lines.0.iter().filter(|it| it.place.file == *file));
        let with_code = BTreeSet::from_iter(rows.iter().map(|it| it.place.line));
        let meant =
            BTreeSet::from_iter(lines.iter().filter_map(|&it| with_code.range(..=it).next_back()));
        let rows = rows.into_iter().filter(|it| meant.contains(&it.place.line));
        rows.filter_map(|it| self.function_at(it.range.start)).collect()
    }

    /// `homes` are the functions that have its scope, and `owner` is the one that declares it.
    fn shared_variable(
        &self,
        die: Die,
        owner: Option<Rc<str>>,
        homes: &BTreeSet<Rc<str>>,
        sources: &mut Sources,
    ) -> Option<Shared> {
        let info = &self.info;
        let (name, Place { file, line }) =
            (info.name(die)?, info.place(die, gimli::DW_AT_decl_file, gimli::DW_AT_decl_line)?);
        // Newer clangs give it no location, as if it were optimised out.
        let is_unsaid = [gimli::DW_AT_location, gimli::DW_AT_const_value]
            .iter()
            .all(|&it| info.attribute(die, it).is_none());
        let mut is_declared_so = || {
            let text = sources.of(&file).get(line as usize - 1);
            let before = text.and_then(|it| it.split(['*', '=']).next());
            before.is_some_and(|it| {
                words(it).any(|it| QUALIFIERS.contains(&it)) && words(it).any(|it| it == name)
            })
        };
        if !(is_unplaced(info, die) || (is_unsaid && is_declared_so())) {
            return None;
        }
        let (has_source, mut files) =
            (!sources.of(&file).is_empty(), BTreeSet::from([file.clone()]));
        if owner.is_none() {
            files.extend(
                self.lines
                    .0
                    .iter()
                    .filter(|it| !it.place.is_library())
                    .map(|it| it.place.file.clone()),
            );
        }
        let users = files.iter().flat_map(|it| {
            self.users(
                it,
                &mentions(
                    sources.of(it),
                    &name,
                    if *it == file { line } else { 0 },
                    owner.is_some(),
                ),
            )
        });
        // Other instances of a template have the same lines. A lambda is named after the function around it.
        let can_see = |user: &Rc<str>| {
            owner.as_ref().is_none_or(|it| homes.contains(user) || user.contains(&format!("{it}(")))
        };
        let users = has_source.then(|| users.map(|it| it.name.clone()).filter(can_see).collect());
        // LLVM aligns each as widely as it could be loaded.
        let bytes = Link::of(info, die).get().bytes;
        let alignment = bytes
            .clamp(1, 16)
            .next_power_of_two()
            .max(info.number(die, gimli::DW_AT_alignment).unwrap_or(1));
        Some(Shared { die, name, bytes, alignment, line, owner, users })
    }

    fn shared(&self) -> &[Shared] {
        self.shared.get_or_init(|| {
            let mut all = BTreeMap::from_iter(
                self.scopes.names.variables().map(|it| (it, (None, BTreeSet::new()))),
            );
            for scope in &self.scopes.all {
                let around =
                    std::iter::successors(Some(scope), |it| Some(&self.scopes.all[it.parent?]));
                let owner =
                    around.filter_map(|it| it.function.as_ref()).next().map(|it| it.name.clone());
                for variable in scope.variables(&self.info).iter().filter(|it| !it.is_argument) {
                    let homes =
                        &mut all.entry(variable.die).or_insert((owner.clone(), BTreeSet::new())).1;
                    homes.extend(self.function_at(scope.start()).map(|it| it.name.clone()));
                }
            }
            let mut sources = Sources::default();
            all.into_iter()
                .filter_map(|(die, (owner, homes))| {
                    self.shared_variable(die, owner, &homes, &mut sources)
                })
                .collect()
        })
    }

    pub fn is_shared(&self, die: Die) -> bool {
        self.shared().iter().any(|it| it.die == die)
    }

    /// Those that it may have when that kernel runs.
    fn homes(&self, variable: &Shared, kernel: &Function) -> &'static [Home] {
        let kernels = || self.functions.iter().filter(|it| it.resources.is_some());
        let is_kernel = |name: &Rc<str>| kernels().any(|it| it.name == *name);
        let Some(users) = &variable.users else {
            return match &variable.owner {
                Some(owner) if *owner == kernel.name => &[Home::Nowhere, Home::Kernel],
                Some(owner) if is_kernel(owner) => &[Home::Nowhere],
                _ => &[Home::Nowhere, Home::Module, Home::Kernel],
            };
        };
        let is_old = self.info.unit(variable.die).clang.is_some_and(|it| it <= 15);
        match (users.iter().all(is_kernel), users.contains(&kernel.name)) {
            (true, true) => &[Home::Kernel],
            (true, false) => &[Home::Nowhere],
            _ if is_old => &[Home::Module],
            _ if kernels().count() == 1 => &[Home::Kernel],
            (_, true) => &[Home::Module, Home::Kernel],
            (_, false) => &[Home::Nowhere, Home::Module, Home::Kernel],
        }
    }

    /// Its size, and where it has the wanted one. It has the most aligned and the largest first.
    fn block(&self, mut all: Vec<&Shared>, wanted: &Shared) -> Option<(u64, Option<Offset>)> {
        let (unit, rank) =
            (self.info.unit(wanted.die), |it: &Shared| Reverse((it.alignment, it.bytes)));
        let symbol = |it: &Shared| {
            if unit.is_opencl { it.name.clone() } else { format!("{}{}", it.name.len(), it.name) }
        };
        match unit.clang {
            Some(17..) => all.sort_by_key(|it| (rank(it), symbol(it))),
            _ => all.sort_by_key(|it| (rank(it), it.line, it.die)),
        }
        // The order of equals is known only within one function, and for some versions.
        let is_ordered = wanted.owner.is_some() && matches!(unit.clang, Some(..=15 | 17..));
        let is_in_doubt = all.iter().any(|it| {
            it.die != wanted.die
                && rank(it) == rank(wanted)
                && !(is_ordered && it.owner == wanted.owner)
        });
        let (mut end, mut found) = (0_u64, None);
        for variable in all {
            end.is_multiple_of(variable.alignment).then_some(())?;
            found = found.or((variable.die == wanted.die).then_some(end));
            end = end.checked_add(variable.bytes)?;
        }
        Some((end, found.map(|it| if is_in_doubt { Err(UNKNOWN) } else { Ok(it) })))
    }

    fn find_in_lds(&self, kernel: &Function, wanted: Die) -> Option<Offset> {
        let (total, wanted) = (
            u64::from(kernel.resources.as_ref()?.lds_bytes),
            self.shared().iter().find(|it| it.die == wanted)?,
        );
        let all = Vec::from_iter(self.shared().iter().map(|it| (it, self.homes(it, kernel))));
        if self.homes(wanted, kernel) == [Home::Nowhere] {
            return Some(Err(UNUSED));
        }
        let count = all.iter().try_fold(1_usize, |count, it| {
            Some(count * it.1.len()).filter(|&it| it <= MOST_LAYOUTS)
        })?;
        let mut answers = BTreeSet::new();
        // A kernel that needs nothing of the first block may go without it.
        for (choice, has_first) in (0..count).flat_map(|it| [(it, true), (it, false)]) {
            let (mut rest, mut first, mut second) = (choice, Vec::new(), Vec::new());
            for &(variable, homes) in &all {
                match homes[rest % homes.len()] {
                    Home::Module if has_first => first.push(variable),
                    Home::Kernel => second.push(variable),
                    _ => {}
                }
                rest /= homes.len();
            }
            let alignment = second.iter().map(|it| it.alignment).max().unwrap_or(1);
            let (Some(first), Some(second)) =
                (self.block(first, wanted), self.block(second, wanted))
            else {
                continue;
            };
            let start = first.0.checked_next_multiple_of(alignment)?;
            if start.checked_add(second.0) == Some(total) {
                answers.insert(
                    first.1.or(second.1.map(|it| it.map(|it| start + it))).unwrap_or(Err(UNUSED)),
                );
            }
        }
        // It is being looked at from its own function, which uses it.
        if wanted.owner.is_some() && wanted.users.is_some() {
            answers.remove(&Err(UNUSED));
        }
        answers.pop_first().filter(|_| answers.is_empty())
    }

    pub fn lds_offset(&self, kernel: Option<&Function>, wanted: Die) -> Offset {
        let kernel = kernel.ok_or(UNKNOWN)?;
        *self
            .lds_offsets
            .borrow_mut()
            .entry((kernel.range.start, wanted))
            .or_insert_with(|| self.find_in_lds(kernel, wanted).unwrap_or(Err(UNKNOWN)))
    }
}
