//! Numbers the names of calls, ranges and kernels, and keeps their count bounded.

use std::borrow::Cow;

use hetscope_trace::definition::SourceFrame;
use hetscope_trace::role::Role;
use rustc_hash::FxHashMap;
use zerocopy::{FromBytes, Immutable, IntoBytes};

use super::{python, roles};

/// For each class, so that a flood of ranges costs no kernel its name.
const MAX_NAMES: usize = 100_000;
const MAX_CLASS_BYTES: usize = 24 << 20;
const MAX_NAME_BYTES: usize = 16 << 10;
const OVERFLOW: &str = "(further names)";
const CLASS_BITS: u32 = 4;

/// What a name is of. Where times are equal, earlier classes enclose later ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    Python,
    /// A range of no known origin.
    Range,
    Nvtx,
    Roctx,
    /// PyTorch's `record_function`.
    Annotation,
    Operator,
    /// Of CUDA's, HIP's or HSA's API.
    Call,
    Present,
    Kernel,
    Transfer,
    /// All of a frame.
    GpuWork,
    Mark,
    Counter,
}

const CLASSES: usize = Class::Counter as usize + 1;

/// An index, above the class.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub struct NameId(u32);

impl NameId {
    pub fn level(self) -> u32 {
        self.0 % (1 << CLASS_BITS)
    }

    fn index(self) -> usize {
        (self.0 >> CLASS_BITS) as usize
    }
}

/// How much a range tells of the calls inside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Context {
    None,
    Range,
    /// One of ATen's, which users call by name.
    Operator,
    UsersCode,
}

pub struct Name {
    pub text: String,
    pub class: Class,
    pub role: Role,
    pub context: Context,
}

impl Name {
    /// Its module in the trace, and the one that a site in it is shown with.
    pub fn origin(&self, device_api: &'static str) -> (&'static str, &'static str) {
        match self.class {
            Class::Python => ("python", "Python"),
            Class::Nvtx => ("nvtx", "NVTX"),
            Class::Roctx => ("roctx", "ROCTx"),
            Class::Annotation | Class::Operator => ("pytorch", "PyTorch"),
            Class::Call => (roles::api(&self.text).unwrap_or(device_api), ""),
            Class::Present | Class::Kernel | Class::Transfer | Class::GpuWork => (device_api, ""),
            Class::Range | Class::Mark | Class::Counter => ("range", "range"),
        }
    }

    /// As the caller of what it encloses.
    pub fn frame(&self) -> SourceFrame {
        match python::parse(&self.text).filter(|_| self.class == Class::Python) {
            Some((file, line, function)) => SourceFrame {
                function: Some(function.into()),
                file: Some(file.into()),
                line: Some(line),
            },
            // A site would leave out what looks like a function's parameters.
            None => SourceFrame {
                function: Some(self.text.replace('(', "[").replace(')', "]")),
                ..SourceFrame::default()
            },
        }
    }
}

#[derive(Default)]
struct Known {
    ids: FxHashMap<Box<[u8]>, NameId>,
    bytes: usize,
}

#[derive(Default)]
pub struct Names {
    all: Vec<Name>,
    known: [Known; CLASSES],
    has_overflowed: bool,
}

impl Names {
    #[inline]
    pub fn id(&mut self, class: Class, text: &[u8]) -> NameId {
        match self.known[class as usize].ids.get(text) {
            Some(&id) => id,
            None => self.learn(class, text),
        }
    }

    fn learn(&mut self, class: Class, given: &[u8]) -> NameId {
        let text = String::from_utf8_lossy(&given[..given.len().min(MAX_NAME_BYTES)]);
        let mut text = match class {
            Class::Call => roles::without_version(&text).into(),
            // AMD's tools name a kernel after its descriptor.
            Class::Kernel => text.trim_end_matches(" [clone .kd]").trim_end_matches(".kd").into(),
            Class::Transfer | Class::Counter => Cow::from(&*text),
            _ => without_counters(&text),
        };
        if text.bytes().any(|byte| byte.is_ascii_control()) {
            text = text.replace(char::is_control, " ").into();
        }
        let known = &mut self.known[class as usize];
        let is_full = known.ids.len() >= MAX_NAMES || known.bytes >= MAX_CLASS_BYTES;
        let text = match text.trim() {
            "" => "(unnamed)",
            text if is_full && !known.ids.contains_key(text.as_bytes()) => {
                self.has_overflowed = true;
                OVERFLOW
            }
            text => text,
        };
        if let Some(&id) = known.ids.get(text.as_bytes()) {
            return id;
        }
        let id = NameId((self.all.len() as u32) << CLASS_BITS | class as u32);
        known.ids.insert(text.as_bytes().into(), id);
        known.bytes += text.len();
        let role = match class {
            Class::Call => roles::of_call(text),
            Class::Kernel => roles::of_kernel(text),
            Class::Transfer => Role::TRANSFER,
            Class::Present => Role::PRESENT,
            Class::GpuWork => Role::GPU_WORK,
            _ => Role::RANGE,
        };
        let context = match class {
            Class::Python if python::is_users(text) => Context::UsersCode,
            Class::Python if text.starts_with("nn.Module: ") => Context::Range,
            Class::Python | Class::Call => Context::None,
            _ if text.starts_with("aten::") => Context::Operator,
            _ => Context::Range,
        };
        self.all.push(Name { text: text.into(), class, role, context });
        id
    }

    pub fn notice(&self) -> Option<String> {
        self.has_overflowed.then(|| {
            format!("the trace has too many different names; the later ones are `{OVERFLOW}`")
        })
    }
}

impl std::ops::Index<NameId> for Names {
    type Output = Name;

    #[inline]
    fn index(&self, id: NameId) -> &Name {
        &self.all[id.index()]
    }
}

/// Leaves out what differs from one time to the next: steps, serial numbers and addresses.
fn without_counters(text: &str) -> Cow<'_, str> {
    // PyTorch's `emit_nvtx` appends these.
    const FIELDS: [&str; 3] = [" seq = ", " op_id = ", " sizes = "];
    const COUNTED: [&str; 6] = ["step", "iter", "iteration", "batch", "epoch", "frame"];
    let mut commas = memchr::memchr_iter(b',', text.as_bytes());
    let field = commas.find(|&at| FIELDS.iter().any(|field| text[at + 1..].starts_with(field)));
    let text = &text[..field.unwrap_or(text.len())];
    if text.ends_with('>')
        && let Some((object, _)) = text.rsplit_once(" at 0x")
    {
        return format!("{object}>").into();
    }
    let stem = text.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let word = stem.trim_end_matches([' ', '#', '_', ':', '=', '-']);
    let last = word.rsplit(|letter: char| !letter.is_ascii_alphabetic()).next().unwrap_or("");
    let is_counted = stem.ends_with('#') || COUNTED.iter().any(|it| it.eq_ignore_ascii_case(last));
    if stem.len() < text.len() && is_counted && !word.is_empty() { word } else { text }.into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn counters_are_folded_and_other_numbers_stay() {
        for (given, folded) in [
            ("ProfilerStep#123", "ProfilerStep"),
            ("train step 7", "train step"),
            ("aten::mul, seq = 45328, op_id = 990726", "aten::mul"),
            (
                "<built-in method to of Tensor object at 0x7f01>",
                "<built-in method to of Tensor object>",
            ),
            ("Optimizer.step#SGD.step", "Optimizer.step#SGD.step"),
            ("MmBackward0", "MmBackward0"),
            ("layer 3, left", "layer 3, left"),
            ("#1", "#1"),
        ] {
            assert_eq!(super::without_counters(given), folded);
        }
    }
}
