//! A code object: an ELF file with kernels, their descriptors and their metadata.

use std::collections::HashMap;
use std::ops::Range;

use object::read::elf::{ElfFile64, FileHeader, SectionHeader};
use object::{
    LittleEndian, Object, ObjectKind, ObjectSection, ObjectSymbol, RelocationFlags,
    RelocationTarget, SectionKind, elf,
};
use serde::Deserialize;

use crate::{Family, Target};

const MACHINE: u16 = 224;
const METADATA_NOTE: u32 = 32;
const HSA: u8 = 64;
const DESCRIPTOR_BYTES: usize = 64;

#[derive(Debug, thiserror::Error)]
pub enum ObjectError {
    #[error("a code object is damaged or cut short ({0}); build or copy it again")]
    Damaged(String),
    #[error("a compressed bundle is damaged or cut short ({0}); build or copy it again")]
    Bundle(std::io::Error),
    #[error("a compressed bundle holds over 8 GiB; split it with clang-offload-bundler")]
    TooLarge,
    #[error("a code object is of version 2; build it with -mcode-object-version=4 or later")]
    Old,
    #[error(
        "a code object is for Mesa or PAL, and not for HSA; give the shader's source or SPIR-V"
    )]
    NotHsa,
}

impl From<object::Error> for ObjectError {
    fn from(cause: object::Error) -> ObjectError {
        ObjectError::Damaged(cause.to_string())
    }
}

/// A place among a kernel's arguments.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Parameter {
    /// Such as `global_buffer`, `by_value` or `hidden_group_size_x`.
    #[serde(rename = ".value_kind")]
    pub kind: String,
    #[serde(rename = ".name")]
    pub name: Option<String>,
    /// Only OpenCL gives it.
    #[serde(rename = ".type_name")]
    pub type_name: Option<String>,
    #[serde(rename = ".offset")]
    pub offset: u32,
    #[serde(rename = ".size")]
    pub size: u32,
    /// Of what a pointer into the LDS points at.
    #[serde(rename = ".pointee_align")]
    pub alignment: u32,
}

impl Parameter {
    /// Whether the runtime fills it in.
    pub fn is_hidden(&self) -> bool {
        self.kind.starts_with("hidden_")
    }
}

fn is_set<'de, D: serde::Deserializer<'de>>(from: D) -> Result<bool, D::Error> {
    u32::deserialize(from).map(|flag| flag != 0)
}

/// What a kernel takes for each work-item, wave or work-group.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Resources {
    /// With the accumulators, or where those are apart, the larger number of the two.
    #[serde(rename = ".vgpr_count")]
    pub vgprs: u32,
    #[serde(rename = ".agpr_count")]
    pub agprs: u32,
    #[serde(rename = ".sgpr_count")]
    pub sgprs: u32,
    #[serde(rename = ".vgpr_spill_count")]
    pub vgpr_spills: u32,
    #[serde(rename = ".sgpr_spill_count")]
    pub sgpr_spills: u32,
    #[serde(rename = ".group_segment_fixed_size")]
    pub lds_bytes: u32,
    #[serde(rename = ".private_segment_fixed_size")]
    pub scratch_bytes: u32,
    #[serde(rename = ".uses_dynamic_stack")]
    pub has_dynamic_stack: bool,
    #[serde(rename = ".wavefront_size")]
    pub wave_size: u32,
    #[serde(rename = ".max_flat_workgroup_size")]
    pub max_group_size: u32,
    #[serde(rename = ".reqd_workgroup_size")]
    pub required_group: Option<[u32; 3]>,
    /// The grid is known to be a multiple of the group.
    #[serde(rename = ".uniform_work_group_size", deserialize_with = "is_set")]
    pub has_uniform_groups: bool,
    #[serde(rename = ".args")]
    pub parameters: Vec<Parameter>,
    #[serde(rename = ".kernarg_segment_size")]
    pub argument_bytes: u32,
    #[serde(rename = ".symbol")]
    descriptor: String,
    #[serde(skip)]
    pub descriptor_address: u64,
    /// From the descriptor, which may ask for more so as to limit the waves. 0 where it does not say.
    #[serde(skip)]
    pub reserved_vgprs: u32,
    #[serde(skip)]
    pub reserved_sgprs: u32,
    /// On RDNA, a work-group may use two compute units and their LDS.
    #[serde(skip)]
    pub spans_two_units: bool,
}

#[derive(Default, Deserialize)]
struct Metadata {
    #[serde(rename = "amdhsa.target")]
    target: Option<String>,
    #[serde(rename = "amdhsa.kernels", default)]
    kernels: Vec<Resources>,
}

#[derive(Clone, Debug)]
pub struct Function {
    pub symbol: String,
    pub address: u64,
    /// Within the object's bytes.
    pub code: Range<usize>,
}

#[derive(Clone, Debug)]
pub struct Kernel {
    /// An index into the functions.
    pub function: usize,
    pub resources: Resources,
}

pub struct CodeObject {
    pub machine: u8,
    /// As the metadata has it, from version 4.
    pub target_name: Option<String>,
    /// By their addresses. In an object that is not linked, those count from the file's start.
    pub functions: Vec<Function>,
    pub kernels: Vec<Kernel>,
}

type File<'a> = ElfFile64<'a, LittleEndian>;

/// The size of the code object that the bytes start with. `None` if it is another kind of ELF file.
pub(crate) fn extent(bytes: &[u8]) -> Option<Result<usize, ObjectError>> {
    (*bytes.get(18..20)? == MACHINE.to_le_bytes()).then_some(())?;
    let measure = || {
        let header = elf::FileHeader64::<LittleEndian>::parse(bytes)?;
        let sections = header.section_headers(LittleEndian, bytes)?;
        let table_end = header.e_shoff(LittleEndian).saturating_add(size_of_val(sections) as u64);
        let ends = sections
            .iter()
            .filter_map(|it| it.file_range(LittleEndian))
            .map(|(start, size)| start.saturating_add(size));
        let end = ends.fold(table_end, u64::max).max(size_of_val(header) as u64);
        (end <= bytes.len() as u64)
            .then_some(end as usize)
            .ok_or(ObjectError::Damaged("a section lies past the file's end".into()))
    };
    Some(measure())
}

/// Where a symbol lies in the file, and its address.
fn place<'a>(file: &File<'a>, symbol: &impl ObjectSymbol<'a>) -> Option<(Range<usize>, u64)> {
    let section = file.section_by_index(symbol.section_index()?).ok()?;
    let ((first, size), offset) =
        (section.file_range()?, symbol.address().checked_sub(section.address())?);
    let (start, end) = (
        first.checked_add(offset)?,
        first.checked_add(size).filter(|&end| end <= file.data().len() as u64)?,
    );
    let address = if file.kind() == ObjectKind::Relocatable { start } else { symbol.address() };
    (start <= end).then_some((start as usize..end as usize, address))
}

fn functions(file: &File) -> Vec<Function> {
    let function = |symbol: object::read::elf::ElfSymbol64<LittleEndian>| {
        file.section_by_index(symbol.section_index()?)
            .ok()
            .filter(|it| it.kind() == SectionKind::Text)?;
        let (rest, address) =
            place(file, &symbol).filter(|_| symbol.kind() == object::SymbolKind::Text)?;
        let size =
            if symbol.size() == 0 { rest.len() } else { rest.len().min(symbol.size() as usize) };
        Some(Function {
            symbol: symbol.name().ok()?.into(),
            address,
            code: rest.start..rest.start + size,
        })
    };
    let mut all = Vec::from_iter(file.symbols().chain(file.dynamic_symbols()).filter_map(function));
    all.sort_by(|a, b| (a.address, &a.symbol).cmp(&(b.address, &b.symbol)));
    all.dedup_by(|a, b| (a.address, &a.symbol) == (b.address, &b.symbol));
    // Hand-written code often states no sizes.
    let starts = Vec::from_iter(all.iter().map(|it| it.code.start));
    for (index, Function { code, .. }) in all.iter_mut().enumerate() {
        let next = starts[index..].iter().take(64).find(|&&start| start > code.start);
        code.end = next.map_or(code.end, |&next| next.min(code.end));
    }
    all
}

fn metadata(file: &File) -> Result<Metadata, ObjectError> {
    let mut all = Metadata::default();
    for section in file.elf_section_table().iter() {
        let Some(mut notes) = section.notes(LittleEndian, file.data())? else { continue };
        while let Some(note) = notes.next()? {
            if note.name() == b"AMDGPU" && note.n_type(LittleEndian).0 == METADATA_NOTE {
                let mut reader = rmp_serde::Deserializer::from_read_ref(note.desc());
                reader.set_max_depth(32);
                let read = Metadata::deserialize(&mut reader)
                    .map_err(|cause| ObjectError::Damaged(format!("in its metadata, {cause}")))?;
                all.kernels.extend(read.kernels);
                all.target = all.target.or(read.target);
            }
        }
    }
    Ok(all)
}

impl Resources {
    fn add_descriptor(&mut self, descriptor: &[u8; DESCRIPTOR_BYTES], target: &Target) {
        let word = |at: usize| u32::from_le_bytes([0, 1, 2, 3].map(|byte| descriptor[at + byte]));
        let (settings, is_rdna) = (word(48), target.family > Family::Gfx9);
        (self.lds_bytes, self.scratch_bytes) = (word(0), word(4));
        self.wave_size = if is_rdna && word(56) >> 10 & 1 == 1 { 32 } else { 64 };
        self.spans_two_units = is_rdna && settings >> 29 & 1 == 1;
        let granule = if self.wave_size == 32 || target.has_joint_registers() { 8 } else { 4 };
        self.reserved_vgprs = ((settings & 63) + 1) * granule;
        self.reserved_sgprs = if is_rdna { 0 } else { ((settings >> 6 & 15) + 1) * 8 };
    }
}

impl CodeObject {
    pub fn parse(bytes: &[u8]) -> Result<CodeObject, ObjectError> {
        let file = File::parse(bytes)?;
        match bytes[7..9] {
            [HSA, 0] => return Err(ObjectError::Old),
            [HSA, _] => {}
            _ => return Err(ObjectError::NotHsa),
        }
        let (machine, functions) = (bytes[48], functions(&file));
        let indices: HashMap<_, _> =
            functions.iter().enumerate().map(|(index, it)| (it.symbol.as_str(), index)).collect();
        let Metadata { target, kernels } = metadata(&file)?;
        let target_name =
            target.and_then(|triple| Some(triple.split_once("--")?.1.split(':').next()?.into()));
        let described: HashMap<_, _> =
            kernels.into_iter().map(|it| (it.descriptor.clone(), it)).collect();
        let kernel = |symbol: object::read::elf::ElfSymbol64<LittleEndian>| {
            let name = symbol.name().ok()?;
            let function = *indices.get(name.strip_suffix(".kd")?)?;
            let mut resources = described.get(name).cloned().unwrap_or_default();
            let (range, address) = place(&file, &symbol)?;
            let descriptor = bytes[range].first_chunk()?;
            resources.descriptor_address = address;
            Target::of_machine(machine)
                .inspect(|target| resources.add_descriptor(descriptor, target));
            Some(Kernel { function, resources })
        };
        let mut kernels =
            Vec::from_iter(file.symbols().chain(file.dynamic_symbols()).filter_map(kernel));
        kernels.sort_by_key(|kernel| kernel.function);
        kernels.dedup_by_key(|kernel| kernel.function);
        if kernels.len() < described.len() {
            return Err(ObjectError::Damaged("a kernel of its metadata has no code".into()));
        }
        Ok(CodeObject { machine, target_name, functions, kernels })
    }

    /// A section of debug information, with the relocations of an object that is not linked.
    pub fn debug_section(bytes: &[u8], name: &str) -> Option<Vec<u8>> {
        const WORD: u32 = 6;
        const ADDRESS: u32 = 3;

        let file = File::parse(bytes).ok()?;
        let section = file.section_by_name(name)?;
        let mut data = section
            .compressed_data()
            .ok()
            .filter(|it| it.format == object::CompressionFormat::None)?
            .data
            .to_vec();
        for (offset, relocation) in
            section.relocations().filter(|_| file.kind() == ObjectKind::Relocatable)
        {
            let RelocationTarget::Symbol(index) = relocation.target() else { continue };
            let symbol = file.symbol_by_index(index).ok()?;
            let (size, base) = match relocation.flags() {
                RelocationFlags::Elf { r_type } if r_type.0 == WORD => (4, symbol.address()),
                RelocationFlags::Elf { r_type } if r_type.0 == ADDRESS => {
                    (8, place(&file, &symbol).map_or(0, |it| it.1))
                }
                _ => continue,
            };
            let value = base.wrapping_add_signed(relocation.addend()).to_le_bytes();
            data.get_mut(offset as usize..)?.get_mut(..size)?.copy_from_slice(&value[..size]);
        }
        Some(data)
    }
}
