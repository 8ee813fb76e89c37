//! The address spaces, which are the same on every architecture.

/// Flat addresses with these top bits are in the LDS and in private memory.
const LOCAL_APERTURE: u64 = 1 << 48;
const PRIVATE_APERTURE: u64 = 2 << 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Space {
    Global,
    /// Flat addresses, which reach global, local and a lane's private memory.
    Generic,
    Local,
    /// One lane's part of the scratch.
    Lane,
    /// A wave's scratch as it lies in memory, with the lanes' words in turn.
    Wave,
}

/// Whose memory an address means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    Lane,
    Wave,
    Workgroup,
    Process,
}

/// What a language calls a space.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AddressClass {
    pub name: &'static str,
    pub space: Space,
}

impl AddressClass {
    /// By their numbers in DWARF.
    pub const ALL: [AddressClass; 5] = [
        AddressClass { name: "none", space: Space::Generic },
        AddressClass { name: "global", space: Space::Global },
        AddressClass { name: "constant", space: Space::Global },
        AddressClass { name: "group", space: Space::Local },
        AddressClass { name: "private", space: Space::Lane },
    ];

    pub fn has(&self, space: Space, address: u64) -> bool {
        space != Space::Wave
            && (self.space == Space::Generic || self.space == space.resolve(address).0)
    }
}

impl Space {
    pub const ALL: [Space; 5] =
        [Space::Global, Space::Generic, Space::Local, Space::Lane, Space::Wave];

    pub fn name(self) -> &'static str {
        ["global", "generic", "local", "private_lane", "private_wave"][self as usize]
    }

    pub fn dwarf(self) -> u64 {
        [0, 1, 3, 5, 6][self as usize]
    }

    pub fn bits(self) -> u32 {
        if matches!(self, Space::Global | Space::Generic) { 64 } else { 32 }
    }

    pub fn null(self) -> u64 {
        if self.bits() == 64 { 0 } else { u32::MAX.into() }
    }

    pub(crate) fn last(self) -> u64 {
        u64::MAX >> (64 - self.bits())
    }

    /// The same place, in a space other than the generic one.
    pub fn resolve(self, address: u64) -> (Space, u64) {
        let space = match (self, address >> 48 << 48) {
            (Space::Generic, LOCAL_APERTURE) => Space::Local,
            (Space::Generic, PRIVATE_APERTURE) => Space::Lane,
            (Space::Generic, _) => Space::Global,
            _ => self,
        };
        (space, address & space.last())
    }

    /// What makes one of its addresses a generic one.
    pub fn aperture(self) -> Option<u64> {
        [Some(0), Some(0), Some(LOCAL_APERTURE), Some(PRIVATE_APERTURE), None][self as usize]
    }

    pub fn scope(self, address: u64) -> Scope {
        match self.resolve(address).0 {
            Space::Local => Scope::Workgroup,
            Space::Lane => Scope::Lane,
            Space::Wave => Scope::Wave,
            Space::Global | Space::Generic => Scope::Process,
        }
    }
}
