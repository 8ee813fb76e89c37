//! Places in the code as a user names them.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use super::Module;
use super::dwarf::tidy;
use super::lines::Row;
use crate::error::{Result, usage};

#[derive(Clone, Debug, PartialEq)]
pub enum Spot {
    /// The file may be given by the end of its path.
    Line(PathBuf, u32),
    Function(String),
    /// In the process.
    Address(u64),
    /// All but the runtime's own.
    Kernels,
}

impl fmt::Display for Spot {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Spot::Line(file, line) => {
                write!(out, "{}:{line}", file.file_name().unwrap_or_default().display())
            }
            Spot::Function(name) => write!(out, "{name}"),
            Spot::Kernels => write!(out, "any kernel"),
            Spot::Address(address) => write!(out, "*{address:#x}"),
        }
    }
}

impl Spot {
    /// `LINE`, `FILE:LINE` or `FUNCTION`. `current` is the file of a line that names none.
    pub fn parse(text: &str, current: Option<&str>) -> Result<Spot> {
        let unquoted = |text: &str| text.trim().trim_matches(['"', '\'']).to_owned();
        let (file, last) =
            text.rsplit_once(':').map_or((None, text), |(file, last)| (Some(unquoted(file)), last));
        let last = unquoted(last);
        if !last.starts_with(|it: char| it.is_ascii_digit()) {
            let name = unquoted(text);
            // Parameters and a file before the name would only narrow it down.
            let name = hetscope_names::bare_name(&name).trim();
            let name =
                name.split_once(':').filter(|it| !it.1.starts_with(':')).map_or(name, |it| it.1);
            return match name.starts_with(|it: char| it.is_alphabetic() || it == '_') {
                true => Ok(Spot::Function(name.into())),
                false => usage("give a line, FILE:LINE, a function, or *ADDRESS"),
            };
        }
        match (file.as_deref().or(current), last.parse()) {
            (Some(file), Ok(line @ 1..)) => Ok(Spot::Line(file.into(), line)),
            (None, Ok(1..)) => {
                usage(format!("no source file is known yet; give FILE:{last}, or build with -g"))
            }
            _ => usage(format!("`{last}` is no line number")),
        }
    }
}

/// Without the arguments of templates.
fn untemplated(name: &str) -> String {
    let mut depth = 0;
    let is_outside = |letter: &char| {
        depth += i32::from(*letter == '<') - i32::from(*letter == '>');
        depth == 0 && *letter != '>'
    };
    name.chars().filter(is_outside).collect()
}

fn is_named(name: &str, wanted: &str) -> bool {
    let ends = |name: &str| {
        name.strip_suffix(wanted).is_some_and(|it| it.is_empty() || it.ends_with("::"))
    };
    ends(name) || (name.contains('<') && ends(&untemplated(name)))
}

impl Module {
    /// Those of its sources that a path means.
    pub fn files(&self, wanted: &Path) -> Vec<std::sync::Arc<str>> {
        let (ending, real) = (tidy(wanted.into()), wanted.canonicalize().ok());
        let is_meant = |file: &Path| {
            file.ends_with(&ending)
                || (real.is_some()
                    && file.file_name() == wanted.file_name()
                    && file.canonicalize().ok() == real)
        };
        self.info
            .units
            .iter()
            .flat_map(|it| &it.files)
            .filter(|it| is_meant(Path::new(&***it)))
            .cloned()
            .collect()
    }

    /// The first address of the line in each function and inlined copy, or of the next line that has code.
    fn find_line(&self, file: &Path, line: u32) -> Vec<(u64, usize)> {
        let files = self.files(file);
        let is_stray = |it: &&Row| {
            it.place.line == line && files.contains(&it.place.file) && self.is_stray(it)
        };
        let rows = self
            .lines
            .0
            .iter()
            .filter(|it| it.is_statement && !is_stray(it))
            .map(|it| (it.range.start, &it.place));
        let calls = self
            .scopes
            .all
            .iter()
            .filter_map(|it| Some((it.start(), it.function.as_ref()?.call.as_ref()?)));
        let later = Vec::from_iter(
            rows.chain(calls).filter(|(_, it)| it.line >= line && files.contains(&it.file)),
        );
        let (nearest, mut found) = (later.iter().map(|it| it.1.line).min(), BTreeMap::new());
        for (address, place) in later.into_iter().filter(|it| Some(it.1.line) == nearest) {
            let (Some(function), levels) = (self.function_at(address), self.levels(address)) else {
                continue;
            };
            let level = levels
                .iter()
                .position(|it| it.place.as_ref() == Some(place))
                .unwrap_or(levels.len() - 1);
            let scope = levels[level].scopes.first().copied();
            // A line of the host's code is not to slide into the next kernel.
            let declared =
                scope.and_then(|it| self.scopes.all[it].function.as_ref()?.declared.as_ref());
            if place.line == line || declared.is_some_and(|it| it.line <= line) {
                let own = if address == function.range.start && level == 0 {
                    self.past_prologue(function)
                } else {
                    address
                };
                found
                    .entry((function.range.start, scope))
                    .and_modify(|it: &mut (u64, usize)| it.0 = it.0.min(own))
                    .or_insert((own, level));
            }
        }
        found.into_values().collect()
    }

    fn find_function(&self, wanted: &str) -> Vec<(u64, usize)> {
        let real = self
            .functions
            .iter()
            .filter(|it| is_named(&it.name, wanted))
            .map(|it| (self.past_prologue(it), 0));
        let inlined = self.scopes.all.iter().enumerate().filter(|it| it.1.parent.is_some());
        let inlined = inlined
            .filter(|(_, it)| it.function.as_ref().is_some_and(|it| is_named(&it.name, wanted)));
        let level = |index, address| {
            self.levels(address).iter().position(|it| it.scopes.first() == Some(&index))
        };
        real.chain(inlined.filter_map(|(index, it)| Some((it.start(), level(index, it.start())?))))
            .collect()
    }

    /// Each address, with the index of the level that was meant.
    pub fn find(&self, spot: &Spot, base: u64) -> Vec<(u64, usize)> {
        let mut found = match spot {
            Spot::Line(file, line) => self.find_line(file, *line),
            Spot::Function(name) => self.find_function(name),
            Spot::Kernels => {
                let kernels = self
                    .functions
                    .iter()
                    .filter(|it| it.resources.is_some() && !it.name.starts_with("__amd_"));
                kernels.flat_map(|it| self.find_function(&it.name)).collect()
            }
            &Spot::Address(address) => {
                return Vec::from_iter(
                    self.step_at(address.wrapping_sub(base)).map(|it| (it.address, usize::MAX)),
                );
            }
        };
        // An OpenCL kernel's stub has the name and the first line of the function that does the work.
        let is_stub = |&(address, level): &(u64, usize)| {
            self.levels(address).get(level).is_some_and(|it| it.is_stub)
        };
        if !found.iter().all(is_stub) {
            found.retain(|it| !is_stub(it));
        }
        found.iter_mut().for_each(|it| it.0 = self.settled(it.0));
        found.retain(|it| self.step_at(it.0).is_some());
        found.sort_unstable();
        found.dedup_by_key(|it| it.0);
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_is_read() {
        let spot = |text| Spot::parse(text, Some("/a/k.hip")).map_err(|it| it.to_string());
        assert_eq!(spot("12"), Ok(Spot::Line("/a/k.hip".into(), 12)));
        assert_eq!(spot("'my file.cl' : 7"), Ok(Spot::Line("my file.cl".into(), 7)));
        assert_eq!(
            spot("ns::scale<float>(float*, int)"),
            Ok(Spot::Function("ns::scale<float>".into()))
        );
        assert_eq!(spot("k.hip:scale"), Ok(Spot::Function("scale".into())));
        for bad in ["", "0", "k.hip:", "12x", "-3", "99999999999"] {
            assert!(spot(bad).is_err(), "{bad}");
        }
    }

    #[test]
    fn a_function_is_found_without_its_namespace_and_template_arguments() {
        for wanted in ["scale", "ns::scale", "scale<a<b>>", "ns::scale<a<b>>"] {
            assert!(is_named("ns::scale<a<b>>", wanted), "{wanted}");
        }
        assert!(!is_named("ns::rescale", "scale") && !is_named("scale<int>", "scale<float>"));
    }
}
