//! A code object's debug entries. What is missing or damaged reads as absent.

use std::path::{Component, PathBuf};
use std::rc::Rc;
use std::sync::Arc;

use gimli::{AttributeValue, DwAt, DwTag, EndianRcSlice, LittleEndian, Reader as _, UnitOffset};
use hetscope_dbgapi::Space;
use hetscope_isa::CodeObject;
use hetscope_kernel::report::Place;

/// Of entries that complete or rename each other, which a damaged file could make a ring of.
pub const MOST_LINKS: usize = 64;

pub type Reader = EndianRcSlice<LittleEndian>;

/// A unit's index, and an entry in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Die(pub usize, pub UnitOffset);

pub struct Unit {
    pub inner: gimli::Unit<Reader>,
    /// By their numbers in the line table.
    pub files: Vec<Arc<str>>,
    /// Of LLVM's own clang. AMD's has none.
    pub clang: Option<u32>,
    pub is_opencl: bool,
}

pub struct Info {
    pub dwarf: gimli::Dwarf<Reader>,
    pub units: Vec<Unit>,
}

/// Without `.` and `..`.
pub fn tidy(path: PathBuf) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut tidy, part| {
        match part {
            Component::CurDir => {}
            Component::ParentDir if tidy.file_name().is_some() => _ = tidy.pop(),
            _ => tidy.push(part),
        }
        tidy
    })
}

fn text(reader: gimli::Result<Reader>) -> Option<String> {
    Some(reader.ok()?.to_string_lossy().ok()?.into_owned())
}

impl Unit {
    fn new(dwarf: &gimli::Dwarf<Reader>, inner: gimli::Unit<Reader>) -> Option<Unit> {
        let string = |value| text(dwarf.attr_string(&inner, value));
        let header = inner.line_program.as_ref().map(|it| it.header());
        let file = |index: usize| {
            let (header, entry) = (header?, header?.file(index as u64)?);
            let parts = [
                inner.comp_dir.clone().map(Ok).and_then(text),
                entry.directory(header).and_then(string),
                string(entry.path_name()),
            ];
            Some(tidy(parts.into_iter().flatten().collect()).to_string_lossy().into())
        };
        let files = (0..=header.map_or(0, |it| it.file_names().len()))
            .map(|it| file(it).unwrap_or_default())
            .collect();
        let root = inner.entry(inner.header.root_offset()).ok()?;
        let producer = root
            .attr_value(gimli::DW_AT_producer)
            .and_then(string)
            .filter(|it| !it.contains("AMD"));
        let clang = producer
            .and_then(|it| it.split_once("clang version ")?.1.split('.').next()?.parse().ok());
        let is_opencl = matches!(
            root.attr_value(gimli::DW_AT_language),
            Some(AttributeValue::Language(gimli::DW_LANG_OpenCL))
        );
        Some(Unit { inner, files, clang, is_opencl })
    }

    /// LLVM had numbers of its own before it took those of its AMDGPU guide.
    pub fn space(&self, number: u64) -> Space {
        match number {
            1 if self.clang.is_some_and(|it| it < 22) => Space::Lane,
            1 => Space::Generic,
            2 | 3 => Space::Local,
            5 => Space::Lane,
            6 => Space::Wave,
            _ => Space::Global,
        }
    }
}

impl Info {
    pub fn read(object: &[u8]) -> Info {
        let section = |id: gimli::SectionId| {
            let bytes = CodeObject::debug_section(object, id.name()).unwrap_or_default();
            Ok::<_, std::convert::Infallible>(Reader::new(Rc::from(bytes), LittleEndian))
        };
        let Ok(dwarf) = gimli::Dwarf::load(section);
        let units = dwarf
            .units()
            .map_while(Result::ok)
            .filter_map(|it| Unit::new(&dwarf, dwarf.unit(it).ok()?))
            .collect();
        Info { dwarf, units }
    }

    pub fn unit(&self, die: Die) -> &Unit {
        &self.units[die.0]
    }

    pub fn entry(&self, die: Die) -> Option<gimli::DebuggingInformationEntry<Reader>> {
        self.unit(die).inner.entry(die.1).ok()
    }

    /// `unit` has the reference.
    pub fn follow(&self, unit: usize, reference: AttributeValue<Reader>) -> Option<Die> {
        match reference {
            AttributeValue::UnitRef(offset) => Some(Die(unit, offset)),
            AttributeValue::DebugInfoRef(offset) => {
                let index = self
                    .units
                    .partition_point(|it| it.inner.header.debug_info_offset() <= Some(offset))
                    .checked_sub(1)?;
                Some(Die(index, offset.to_unit_offset(&self.units[index].inner.header)?))
            }
            _ => None,
        }
    }

    /// The entry's own, or that of one that it completes. With the unit that has it.
    pub fn attribute(&self, mut die: Die, name: DwAt) -> Option<(usize, AttributeValue<Reader>)> {
        for _ in 0..MOST_LINKS {
            let entry = self.entry(die)?;
            if let Some(value) = entry.attr_value(name) {
                return Some((die.0, value));
            }
            let origin = entry
                .attr_value(gimli::DW_AT_abstract_origin)
                .or(entry.attr_value(gimli::DW_AT_specification));
            die = self.follow(die.0, origin?)?;
        }
        None
    }

    pub fn link(&self, die: Die, name: DwAt) -> Option<Die> {
        self.attribute(die, name).and_then(|(unit, value)| self.follow(unit, value))
    }

    pub fn number(&self, die: Die, name: DwAt) -> Option<u64> {
        match self.attribute(die, name)?.1 {
            AttributeValue::Encoding(it) => Some(it.0.into()),
            AttributeValue::AddressClass(it) => Some(it.0),
            AttributeValue::FileIndex(it) => Some(it),
            AttributeValue::Sdata(it) => Some(it as u64),
            other => other.udata_value(),
        }
    }

    pub fn text(&self, die: Die, name: DwAt) -> Option<String> {
        self.attribute(die, name)
            .and_then(|(unit, value)| text(self.dwarf.attr_string(&self.units[unit].inner, value)))
    }

    pub fn name(&self, die: Die) -> Option<String> {
        self.text(die, gimli::DW_AT_name)
    }

    pub fn place(&self, die: Die, file: DwAt, line: DwAt) -> Option<Place> {
        let file = self.units[self.attribute(die, file)?.0]
            .files
            .get(self.number(die, file)? as usize)?
            .clone();
        Some(Place { file, line: self.number(die, line).filter(|&it| it > 0)? as u32 })
    }

    pub fn children(&self, die: Die) -> Vec<(DwTag, Die)> {
        let mut all = Vec::new();
        let mut read = || {
            let mut tree = self.unit(die).inner.entries_tree(Some(die.1))?;
            let mut children = tree.root()?.children();
            while let Some(child) = children.next()? {
                all.push((child.entry().tag(), Die(die.0, child.entry().offset())));
            }
            gimli::Result::Ok(())
        };
        _ = read();
        all
    }
}
