//! Finds the kernel that a launch file names, and checks the file against it.

use hetscope_isa::{Parameter, Target};
use hetscope_kernel::Kernel;

use crate::error::Mistake;
use crate::file::{Argument, Content};
use crate::number::Type;
use crate::{LaunchError, LaunchFile};

/// The types of a demangled name's parameters.
fn parameter_types(name: &str) -> Vec<&str> {
    let (mut depth, mut end, mut types) = (0, name.len().saturating_sub(1), Vec::new());
    for (at, letter) in name.char_indices().rev().take_while(|_| name.ends_with(')')) {
        depth += i32::from(")>".contains(letter)) - i32::from("(<".contains(letter));
        if depth == 0 || (depth, letter) == (1, ',') {
            types.insert(0, name[at + 1..end].trim());
            end = at;
        }
        if depth == 0 {
            break;
        }
    }
    types
}

/// The scalar of a type such as `float4*` or `unsigned int const*`, unless it is a structure or has another name.
fn scalar(declared: &str) -> Option<Type> {
    let words = declared
        .strip_suffix('*')
        .unwrap_or(declared)
        .split_whitespace()
        .filter(|it| !["const", "volatile"].contains(it));
    let name = Vec::from_iter(words).join(" ");
    // OpenCL's `float16` is a vector, and `_Float16` is not.
    let vector = ["16", "2", "3", "4", "8"].iter().find_map(|count| {
        Type::named(name.strip_suffix(count)?).filter(|it| name.starts_with(it.name))
    });
    vector.or_else(|| Type::named(&name))
}

fn check_argument(
    argument: &Argument,
    parameter: &Parameter,
    declared: Option<&str>,
    number: usize,
) -> Result<(), Mistake> {
    let Argument { name, kind, content, lines: [_, type_line, line] } = argument;
    let own = format!(
        "the kernel's parameter {number}{}",
        declared.map_or(String::new(), |it| format!(", `{it}`,"))
    );
    let remedy = match (parameter.kind.as_str(), content) {
        ("global_buffer", Content::Buffer { .. })
        | ("dynamic_shared_pointer", Content::Local { .. })
        | ("by_value", Content::Value(_)) => None,
        ("global_buffer", _) => Some("is a buffer; give `count`, `values` or `file`".into()),
        ("dynamic_shared_pointer", _) => Some("is local memory; give `local`".into()),
        ("by_value", _) => Some("is no pointer; give `value`".into()),
        (other, _) => Some(format!("is of the kind `{other}`, which is not simulated")),
    };
    if let Some(remedy) = remedy {
        return Err(Mistake(*line, format!("`{name}` does not fit, since {own} {remedy}")));
    }
    if let Some(wanted) = declared.and_then(scalar).filter(|it| it != kind) {
        return Err(Mistake(
            *type_line,
            format!("`{name}` has the type {}, but {own} needs \"{}\"", kind.name, wanted.name),
        ));
    }
    // A vector of three takes the room of four.
    let fits = |bytes: usize| {
        bytes == parameter.size as usize
            || (bytes == 3 * kind.bytes
                && 4 * kind.bytes == parameter.size as usize
                && declared.is_some_and(|it| it.ends_with('3')))
    };
    match content {
        Content::Value(bytes) if !fits(bytes.len()) => {
            let problem = format!(
                "`{name}` has {} bytes, but {own} has {}; a vector or a structure takes a list",
                bytes.len(),
                parameter.size
            );
            Err(Mistake(*line, problem))
        }
        _ => Ok(()),
    }
}

impl LaunchFile {
    /// Of the kernels with the file's name, the one for the first target that is simulated.
    pub fn choose<'a>(&self, kernels: &'a [Kernel]) -> Result<&'a Kernel, LaunchError> {
        let ((name, line), list) = (&self.kernel, |mut names: Vec<&str>| {
            names.dedup();
            format!(
                "{}{}",
                names[..names.len().min(12)].join(", "),
                if names.len() > 12 { " and more" } else { "" }
            )
        });
        let is_named = |it: &&Kernel| {
            let rest =
                it.name.trim_start_matches("void ").strip_prefix(name.trim_start_matches("void "));
            it.symbol() == name
                || rest.is_some_and(|rest| rest.is_empty() || rest.starts_with(['(', '<']))
        };
        let named = Vec::from_iter(kernels.iter().filter(is_named));
        let problem = match &named[..] {
            [] => format!(
                "there is no kernel `{name}`; there are {}",
                list(kernels.iter().map(|it| it.name.as_str()).collect())
            ),
            [first, ..] if named.iter().any(|it| it.symbol() != first.symbol()) => {
                format!(
                    "several kernels are named `{name}`; give one of {}",
                    list(named.iter().map(|it| it.name.as_str()).collect())
                )
            }
            _ => {
                let found = named.iter().find(|it| {
                    Target::named(&it.target_name).is_some_and(hetscope_sim::is_simulated)
                });
                let present = || list(named.iter().map(|it| it.target_name.as_str()).collect());
                return found.copied().ok_or_else(|| LaunchError::Target {
                    kernel: name.clone(),
                    present: present(),
                });
            }
        };
        Err(self.mistake(Mistake(*line, problem)))
    }

    pub(crate) fn check(&self, kernel: &Kernel) -> Result<(), Mistake> {
        let (resources, (group, line)) = (kernel.resources(), &self.group);
        let (items, most) = (
            group.iter().product::<u32>(),
            Some(resources.max_group_size).filter(|&it| it > 0).unwrap_or(1024),
        );
        match resources.required_group {
            Some(required)
                if (0..3).any(|axis| required[axis] != group.get(axis).copied().unwrap_or(1)) =>
            {
                return Err(Mistake(*line, format!("the kernel requires `group = {required:?}`")));
            }
            _ if items > most => {
                let remedy = if items <= 1024 {
                    "; reqd_work_group_size or __launch_bounds__ raises that"
                } else {
                    ""
                };
                return Err(Mistake(
                    *line,
                    format!(
                        "a group has {items} work-items, but the kernel is built for {most} at most{remedy}"
                    ),
                ));
            }
            _ => {}
        }
        // Such a kernel does not look whether its group is a smaller one at the edge.
        if resources.has_uniform_groups
            && self.grid.0.iter().zip(group).any(|(grid, group)| grid % group != 0)
        {
            return Err(Mistake(self.grid.1, "the kernel is built for whole groups, so `grid` must be a multiple of `group`; both count work-items".into()));
        }

        let parameters = Vec::from_iter(resources.parameters.iter().filter(|it| !it.is_hidden()));
        let from_name = Some(parameter_types(&kernel.name))
            .filter(|it| it.len() == parameters.len())
            .unwrap_or_default();
        let declared =
            |index: usize| parameters[index].type_name.as_deref().or(from_name.get(index).copied());
        if parameters.len() != self.arguments.len() {
            let line = self
                .arguments
                .get(parameters.len())
                .or(self.arguments.last())
                .map_or(self.kernel.1, |it| it.lines[0]);
            let types = (0..parameters.len())
                .map(declared)
                .collect::<Option<Vec<_>>>()
                .filter(|it| !it.is_empty());
            let types = types.map_or(String::new(), |it| format!(" ({})", it.join(", ")));
            return Err(Mistake(
                line,
                format!(
                    "the file has {} arguments, but the kernel takes {}{types}",
                    self.arguments.len(),
                    parameters.len()
                ),
            ));
        }
        for (index, (argument, parameter)) in self.arguments.iter().zip(&parameters).enumerate() {
            if let Some(other) = parameters
                .iter()
                .position(|it| it.name.as_ref() == Some(&argument.name))
                .filter(|&it| it != index)
            {
                let problem = format!(
                    "`{}` is argument {} here, but the kernel's parameter {}; keep the kernel's order",
                    argument.name,
                    index + 1,
                    other + 1
                );
                return Err(Mistake(argument.lines[0], problem));
            }
            check_argument(argument, parameter, declared(index), index + 1)?;
        }
        Ok(())
    }
}
