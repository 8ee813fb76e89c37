//! Gives one number to each function called from each line, over all processes and stacks.

pub use hetscope_names::bare_name;
use hetscope_symbols::Symbolizer;
use hetscope_trace::definition::{Ending, Place, SiteId, SourceFrame};
use hetscope_trace::layout::Api;
use hetscope_trace::read::{Definitions, Trace};
use hetscope_trace::role::Role;
use hetscope_trace::runtime;
use rustc_hash::FxHashMap;

use crate::cpu::Samples;
use crate::report::Location;

/// A process's site ids above this are taken for unknown. The agent's stay below 65,536.
const MAX_SITE_ID: u32 = 1 << 22;

/// An index into [`Sites`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SiteIndex(pub u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Site {
    pub name: String,
    pub module: String,
    pub role: Role,
    pub location: Location,
    /// False where a runtime library made the call for itself.
    pub is_users: bool,
    /// Whether MPI or the C library made it while serving the user's call.
    pub is_for_runtime: bool,
}

impl Site {
    /// Kernels' whole names run to thousands of letters.
    pub fn short_name(&self) -> String {
        match self.role {
            Role::KERNEL | Role::DEVICE_COMMUNICATION => crate::words::kernel(&self.name),
            _ => self.name.clone(),
        }
    }
}

/// What the pass over events needs of each call's site.
#[derive(Clone, Copy)]
pub(crate) struct Facts {
    pub role: Role,
    pub is_mpi: bool,
    pub is_users: bool,
    /// The same for all sites of one function.
    pub function: u32,
}

pub struct Sites {
    /// The first stands for calls whose definitions are lost.
    all: Vec<Site>,
    facts: Vec<Facts>,
    /// For each process, by its own site ids.
    indices: Vec<Vec<SiteIndex>>,
    pub samples: Samples,
    /// Why some have no names.
    pub warnings: Vec<String>,
}

impl Sites {
    /// A pack has its names. Other processes get them from the program's files, while those last.
    pub fn name(trace: &mut Trace) -> Sites {
        let (mut symbolizer, mut warnings) = (Symbolizer::default(), Vec::new());
        let unpacked = trace.processes.iter_mut().filter(|process| !process.is_packed());
        let unfinished =
            trace.monitors.iter_mut().filter(|it| it.definitions.end.ending != Ending::Exited);
        for process in unpacked.chain(unfinished) {
            let problems = symbolizer.name_sites(&mut process.definitions);
            warnings.extend(problems.iter().map(ToString::to_string));
        }
        drop(symbolizer);

        let unknown = Site {
            name: "(unknown)".into(),
            module: String::new(),
            role: Role::PLAIN,
            location: Location::default(),
            is_users: false,
            is_for_runtime: false,
        };
        let is_imported = trace.manifest.imported_from.is_some();
        let mut all = vec![unknown];
        let mut known = FxHashMap::default();
        let mut index_all = |definitions: &Definitions| {
            let mut indices = Vec::new();
            let ids = definitions.functions.keys().chain(definitions.sites.keys());
            for &id in ids.filter(|id| id.0 <= MAX_SITE_ID) {
                let Some(site) = describe(definitions, id, is_imported) else { continue };
                indices.resize(indices.len().max(id.0 as usize + 1), SiteIndex(0));
                indices[id.0 as usize] = *known.entry(site).or_insert_with_key(|site: &Site| {
                    all.push(site.clone());
                    SiteIndex(all.len() as u32 - 1)
                });
            }
            indices
        };
        let indices =
            trace.processes.iter().map(|process| index_all(&process.definitions)).collect();
        let mut functions = FxHashMap::default();
        let facts = (0..).zip(&all).map(|(index, site)| Facts {
            function: *functions.entry((&site.name, &site.module)).or_insert(index),
            role: site.role,
            is_mpi: site.module == Api::Mpi.name(),
            is_users: site.is_users,
        });
        Sites { facts: facts.collect(), all, indices, samples: Samples::new(trace), warnings }
    }

    #[inline(always)]
    pub(crate) fn facts(&self, index: SiteIndex) -> Facts {
        self.facts[index.0 as usize]
    }

    pub fn all(&self) -> &[Site] {
        &self.all
    }

    pub(crate) fn len(&self) -> usize {
        self.all.len()
    }

    /// By the process's own site ids. A monitor has none.
    pub fn of_process(&self, process: usize) -> &[SiteIndex] {
        self.indices.get(process).map_or(&[], Vec::as_slice)
    }
}

impl std::ops::Index<SiteIndex> for Sites {
    type Output = Site;

    #[inline]
    fn index(&self, index: SiteIndex) -> &Site {
        &self.all[index.0 as usize]
    }
}

/// A stack's frames, innermost first, each with whether it is the user's own.
fn frames<'a>(
    definitions: &'a Definitions,
    places: &'a [Place],
) -> impl Iterator<Item = (bool, impl FnOnce() -> Location)> {
    static NAMELESS: [SourceFrame; 1] = [SourceFrame { function: None, file: None, line: None }];

    let all = places.iter().flat_map(|place| {
        let path = definitions.modules.get(&place.module).map(|module| &*module.path);
        let frames = definitions.names.get(place).map_or(&NAMELESS[..], Vec::as_slice);
        frames.iter().map(move |frame| (place, frame, path))
    });
    let mut below = None;
    all.map(move |(place, frame, path)| {
        let is_users = !path.is_some_and(runtime::is_runtime_library)
            && !is_standard(frame)
            && !below.is_some_and(|below| stands_for_kernel(frame, below));
        below = Some(frame);
        (is_users, move || locate(place, frame, path))
    })
}

/// For each kernel nvcc writes a host function, with the kernel's own name and line, that only
/// calls a stub named after it.
fn stands_for_kernel(frame: &SourceFrame, callee: &SourceFrame) -> bool {
    let stub = callee.function.as_deref().and_then(|name| name.split_once("__device_stub_"));
    stub.zip(frame.function.as_deref()).is_some_and(|((_, stub), function)| {
        let name = bare_name(function).split('<').next().unwrap_or_default();
        let name = name.rsplit("::").next().unwrap_or_default();
        match stub.starts_with("_Z") {
            true => stub.contains(&format!("{}{name}", name.len())),
            false => stub.split(['<', '(']).next() == Some(name),
        }
    })
}

/// The user's own frames of a stack, innermost first.
pub fn callers(definitions: &Definitions, id: SiteId) -> Vec<Location> {
    let (_, places) = definitions.stack(id);
    let users = frames(definitions, &places).filter(|(is_users, _)| *is_users);
    users.map(|(_, locate)| locate()).collect()
}

/// The site is the innermost frame that is the user's own, or failing that the innermost of all.
fn describe(definitions: &Definitions, id: SiteId, is_imported: bool) -> Option<Site> {
    let (function, places) = definitions.stack(id);
    let users = frames(definitions, &places).find(|(is_users, _)| *is_users);
    // Other tools' traces have calls with no stack.
    let is_work = function?.role.is_device_work();
    let is_on_host = function?.role.is_device_call() || (is_imported && !is_work);
    let is_users =
        users.is_some() || function?.role.is_container() || (places.is_empty() && is_on_host);
    let location =
        users.or_else(|| frames(definitions, &places).next()).map(|(_, locate)| locate());
    Some(Site {
        name: match function?.role {
            Role::KERNEL | Role::DEVICE_COMMUNICATION => demangle_kernel(&function?.name),
            Role::FUNCTION if function?.api != Api::Python.name() => {
                hetscope_names::shown_name(&function?.name)
            }
            _ => function?.name.to_string(),
        },
        module: function?.api.to_string(),
        role: function?.role,
        location: location.unwrap_or_default(),
        is_users,
        is_for_runtime: [Role::ALLOCATE, Role::REALLOCATE].contains(&function?.role)
            && is_runtimes_own(definitions, places.first()),
    })
}

fn demangle_kernel(name: &str) -> String {
    match name.starts_with("_Z") {
        true => hetscope_names::demangle(name.strip_suffix(".kd").unwrap_or(name)),
        false => name.into(),
    }
}

/// Whether a block that is allocated from here stays the library's, unlike those that `new`,
/// `strdup` or `getline` hand to the program.
fn is_runtimes_own(definitions: &Definitions, place: Option<&Place>) -> bool {
    const KEEPERS: [&str; 4] =
        ["_IO_file_doallocate", "_IO_wfile_doallocate", "__tzfile_read", "tzset"];
    let Some((place, module)) =
        place.and_then(|place| Some((place, definitions.modules.get(&place.module)?)))
    else {
        return false;
    };
    let name = runtime::file_name(&module.path);
    let is_language =
        ["libc.", "libc-", "libstdc++", "libc++", "libgfortran", "libifcore", "libflang"]
            .iter()
            .any(|start| name.starts_with(start.as_bytes()));
    let function =
        definitions.names.get(place).and_then(|frames| frames.last()?.function.as_deref());
    runtime::is_runtime_library(name)
        && (!is_language || function.is_some_and(|function| KEEPERS.contains(&function)))
}

pub(crate) fn is_standard(frame: &SourceFrame) -> bool {
    const NAMESPACES: &[&str] = &[
        "std::",
        "__gnu_cxx::",
        "__gthread_",
        "boost::",
        "MPI::",
        "cl::",
        "cudart::",
        "nvtx3::",
        "thrust::",
        "cub::",
    ];
    match (&frame.file, frame.function.as_deref()) {
        // A compiler's stub for a kernel may have the kernel's line.
        (_, Some(function)) if function.contains("__device_stub_") => true,
        (Some(file), _) => runtime::is_system_source(file),
        (None, Some(function)) => {
            let name = bare_name(function);
            NAMESPACES.iter().any(|start| name.starts_with(start))
                || runtime::is_cuda_function(name.as_bytes())
        }
        (None, None) => false,
    }
}

pub(crate) fn locate(place: &Place, frame: &SourceFrame, library: Option<&[u8]>) -> Location {
    let short = library.map(|path| String::from_utf8_lossy(runtime::file_name(path)));
    let site = match (frame, short) {
        (SourceFrame { file: Some(file), line: Some(line), .. }, _) => format!("{file}:{line}"),
        (SourceFrame { function: Some(function), .. }, Some(library)) => {
            format!("{} ({library})", bare_name(function))
        }
        (_, Some(library)) => format!("{library}+{:#x}", place.address),
        (_, None) => format!("{:#x}", place.address),
    };
    Location {
        site: Some(site),
        caller: frame.function.clone(),
        file: frame.file.clone(),
        line: frame.line,
        library: library.map(|path| String::from_utf8_lossy(path).into()),
    }
}
