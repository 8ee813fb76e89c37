//! The kernels of one input, for all its targets.

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use hetscope_isa::{
    CodeObject, Decoder, Found, Function, ObjectError, Resources, Target, find_code,
};
use hetscope_names::{Patterns, bare_name, demangle};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use crate::lines::Lines;
use crate::report::{Report, Summary};
use crate::{Analysis, KernelError, Options, input};

pub(crate) type Bytes = Arc<dyn AsRef<[u8]> + Send + Sync>;

/// A code object, or a shader's code.
pub(crate) struct Unit {
    bytes: Bytes,
    range: Range<usize>,
    pub functions: Vec<Function>,
    pub is_shader: bool,
    lines: OnceLock<Lines>,
}

impl Unit {
    pub fn bytes(&self) -> &[u8] {
        &(*self.bytes).as_ref()[self.range.clone()]
    }

    pub fn lines(&self) -> &Lines {
        self.lines.get_or_init(|| {
            if self.is_shader { Lines::default() } else { Lines::read(self.bytes()) }
        })
    }
}

pub struct Kernel {
    pub name: String,
    pub target_name: String,
    pub(crate) target: Option<(&'static Target, Arc<Decoder>)>,
    pub(crate) unit: Arc<Unit>,
    pub(crate) function: usize,
    pub(crate) resources: Resources,
    pub(crate) group_size: Option<u32>,
}

impl Kernel {
    pub fn symbol(&self) -> &str {
        &self.unit.functions[self.function].symbol
    }

    /// Without parameters, templates' arguments and the result.
    pub fn bare_name(&self) -> &str {
        bare_name(&self.name)
    }

    pub fn resources(&self) -> &Resources {
        &self.resources
    }

    /// The code object that it is in.
    pub fn object(&self) -> &[u8] {
        self.unit.bytes()
    }

    /// Without the functions that it calls.
    pub fn code_bytes(&self) -> usize {
        self.unit.functions[self.function].code.len()
    }
}

#[derive(Default)]
pub struct Program {
    pub file: String,
    /// By name, and then by target.
    pub kernels: Vec<Kernel>,
    pub warnings: Vec<String>,
    /// What the compiler said.
    pub diagnostics: String,
    decoders: FxHashMap<(&'static str, u32), Arc<Decoder>>,
    /// The targets of the objects that were passed over.
    others: BTreeSet<String>,
}

/// By their extensions.
fn files_in(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> Vec<PathBuf> {
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|it| it.path());
    let mut files = Vec::from_iter(
        files.filter(|it| it.extension().and_then(|it| it.to_str()).is_some_and(&is_wanted)),
    );
    files.sort();
    files
}

impl Program {
    /// The code objects that `record` has kept, if this is a trace's folder.
    pub fn kept_with(trace: &Path) -> Vec<PathBuf> {
        files_in(&trace.join("code"), |it| it == "co")
    }

    pub fn open(path: &Path, options: &Options) -> Result<Program, KernelError> {
        let mut program = Program { file: path.display().to_string(), ..Program::default() };
        let kept = Program::kept_with(path);
        kept.iter().try_for_each(|object| input::read(object, options, &mut program))?;
        // One shader that cannot be compiled is not to cost the others.
        let shaders = files_in(&path.join("capture"), |it| !["png", "part"].contains(&it));
        let failures = Vec::from_iter(
            shaders.iter().filter_map(|it| input::read(it, options, &mut program).err()),
        );
        for failure in failures {
            if program.kernels.is_empty() {
                return Err(failure);
            }
            program.warn(failure.to_string());
        }
        if kept.is_empty() && shaders.is_empty() {
            if path.is_dir() {
                return Err(KernelError::NothingKept(path.into()));
            }
            input::read(path, options, &mut program)?;
        }
        if program.kernels.is_empty() {
            let (wanted, present) =
                (options.targets.join(" or "), Vec::from_iter(program.others).join(", "));
            let path = path.into();
            return Err(if present.is_empty() {
                KernelError::NoKernels(path)
            } else {
                KernelError::NoSuchTarget { path, wanted, present }
            });
        }
        let names = Patterns::new(&options.names);
        program.kernels.retain(|kernel| names.is_empty() || names.matches(kernel.symbol()));
        for Kernel { resources, group_size, .. } in &mut program.kernels {
            (resources.lds_bytes, *group_size) =
                (resources.lds_bytes.saturating_add(options.dynamic_lds_bytes), options.group_size);
        }
        let order =
            |kernel: &Kernel| Target::all().iter().position(|it| it.name == kernel.target_name);
        program.kernels.sort_by(|a, b| a.name.cmp(&b.name).then_with(|| order(a).cmp(&order(b))));
        if program.kernels.is_empty() { Err(KernelError::NoSuchName) } else { Ok(program) }
    }

    pub(crate) fn warn(&mut self, text: String) {
        if !self.warnings.contains(&text) {
            self.warnings.push(text);
        }
    }

    /// Adds the objects for these targets, or with none, all. Returns the first fault.
    pub(crate) fn add_file(
        &mut self,
        bytes: &Bytes,
        targets: &[String],
        is_unpacked: bool,
    ) -> Option<ObjectError> {
        let mut fault = None;
        for found in find_code((**bytes).as_ref()) {
            let own = match found {
                Ok(Found::Plain(range)) => self.add_object(bytes, range, targets).err(),
                Ok(Found::Unpacked(_)) if is_unpacked => None,
                Ok(Found::Unpacked(inner)) => {
                    self.add_file(&(Arc::new(inner) as Bytes), targets, true)
                }
                Err(cause) => Some(cause),
            };
            fault = fault.or(own);
        }
        fault
    }

    fn add_object(
        &mut self,
        bytes: &Bytes,
        range: Range<usize>,
        targets: &[String],
    ) -> Result<(), ObjectError> {
        let CodeObject { machine, target_name, functions, kernels } =
            CodeObject::parse(&(**bytes).as_ref()[range.clone()])?;
        let target = Target::of_machine(machine);
        let name = target
            .map(|it| it.name.into())
            .or(target_name)
            .unwrap_or_else(|| format!("machine {machine:#x}"));
        if !targets.is_empty()
            && !targets.iter().any(|it| target.is_some() && Target::named(it) == target)
        {
            self.others.insert(name);
            return Ok(());
        }
        if target.is_none() {
            self.warn(format!("the target `{name}` is unknown, so its kernels have only their registers and memory"));
        }
        let unit = Arc::new(Unit {
            bytes: bytes.clone(),
            range,
            functions,
            is_shader: false,
            lines: OnceLock::new(),
        });
        kernels
            .into_iter()
            .for_each(|it| self.add_kernel(&unit, it.function, it.resources, target, &name));
        Ok(())
    }

    pub(crate) fn add_shader(
        &mut self,
        name: String,
        code: Vec<u8>,
        resources: Resources,
        target: &'static Target,
    ) {
        let (range, lines) = (0..code.len(), OnceLock::new());
        let functions = vec![Function { symbol: name, address: 0, code: range.clone() }];
        let unit =
            Arc::new(Unit { bytes: Arc::new(code), range, functions, is_shader: true, lines });
        self.add_kernel(&unit, 0, resources, Some(target), target.name);
    }

    fn add_kernel(
        &mut self,
        unit: &Arc<Unit>,
        function: usize,
        resources: Resources,
        target: Option<&'static Target>,
        target_name: &str,
    ) {
        let target = target.map(|target| {
            let decoder = self.decoders.entry((target.decoded_as, resources.wave_size));
            (
                target,
                decoder
                    .or_insert_with(|| Arc::new(Decoder::new(target, resources.wave_size)))
                    .clone(),
            )
        });
        let (name, unit) = (demangle(&unit.functions[function].symbol), unit.clone());
        self.kernels.push(Kernel {
            name,
            target_name: target_name.into(),
            target,
            unit,
            function,
            resources,
            group_size: None,
        });
    }

    pub fn report(&self, with_details: bool) -> Report {
        self.report_of(
            self.kernels
                .par_iter()
                .map(|kernel| Analysis::new(kernel).summary(with_details))
                .collect(),
        )
    }

    /// Hands each kernel's instructions to `write` as text, in order, while later ones are being made.
    /// It stops once that returns false.
    pub fn list(&self, mut write: impl FnMut(&str) -> bool + Send) -> Report {
        const BATCH_BYTES: usize = 1 << 18;

        let (mut summaries, mut rest, mut texts) =
            (Vec::new(), &self.kernels[..], Vec::<String>::new());
        let sources = crate::listing::Sources::default();
        while !rest.is_empty() || !texts.is_empty() {
            let mut bytes = 0;
            let is_room = |kernel: &&Kernel| {
                bytes += kernel.code_bytes();
                bytes < BATCH_BYTES
            };
            let count = rest.iter().take_while(is_room).count().max(rayon::current_num_threads());
            let batch = rest.split_off(..count.min(rest.len())).unwrap_or_default();
            let make = || {
                batch
                    .par_iter()
                    .map(Analysis::new)
                    .map(|it| (it.summary(false), it.listing(&sources)))
                    .unzip()
            };
            let (is_read, (more, next)): (bool, (Vec<_>, _)) =
                rayon::join(|| texts.iter().all(|text| write(text)), make);
            summaries.extend(more);
            texts = next;
            if !is_read {
                break;
            }
        }
        self.report_of(summaries)
    }

    fn report_of(&self, kernels: Vec<Summary>) -> Report {
        let mut warnings = self.warnings.clone();
        let mut unknown = kernels.iter().filter(|kernel| kernel.unknown_instructions > 0);
        if let Some(first) = unknown.next() {
            let others = Some(unknown.count())
                .filter(|&count| count > 0)
                .map(|count| format!(", as do {count} more kernels"));
            warnings.push(format!(
                "{} for {} has {} {} no known instruction{}; --isa shows each as `.long`, and the rest is analysed",
                first.name,
                first.target,
                first.unknown_instructions,
if first.unknown_instructions == 1 { "word that is" } else { "words that are" },
                others.unwrap_or_default()
            ));
        }
        Report { file: self.file.clone(), kernels, warnings }
    }
}
