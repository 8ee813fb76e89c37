//! A stopped wave's registers and memory.

use hetscope_dbgapi::{Process, Register, Space, Transfer, Wave, WaveId};
use rustc_hash::FxHashMap;

use super::Source;
use crate::error::{Error, Result};

/// As users write it. The numbers of the small spaces would otherwise look like global addresses.
pub fn address_text(space: Space, address: u64) -> String {
    match space.resolve(address) {
        (Space::Global, _) => format!("{address:#x}"),
        (Space::Lane, address) => format!("private#{address:#x}"),
        (space, address) => format!("{}#{address:#x}", space.name()),
    }
}

/// It reads a register, or a word of private memory, once for all lanes.
pub struct View<'a> {
    pub gpu: &'a mut Process,
    pub id: WaveId,
    pub lanes: u32,
    registers: FxHashMap<Register, Vec<u8>>,
    words: FxHashMap<u64, Vec<u8>>,
}

impl View<'_> {
    pub fn new(gpu: &mut Process, id: WaveId) -> Result<View<'_>> {
        let lanes = gpu.stopped_wave(id)?.lanes();
        Ok(View { gpu, id, lanes, registers: FxHashMap::default(), words: FxHashMap::default() })
    }

    pub fn wave(&self) -> Result<&Wave> {
        Ok(self.gpu.wave(self.id)?)
    }

    pub fn register(&mut self, register: Register) -> Result<&[u8]> {
        if !self.registers.contains_key(&register) {
            let mut bytes = vec![0; register.bytes(self.wave()?.architecture.generation)];
            self.gpu.read_register(self.id, register, 0, &mut bytes)?;
            self.registers.insert(register, bytes);
        }
        Ok(&self.registers[&register])
    }

    /// Little-endian, of at most eight bytes.
    pub fn number(&mut self, lane: u32, source: &Source, bytes: usize) -> Result<u64> {
        let mut all = [0; 8];
        self.read(lane, source, &mut all[..bytes.min(8)]).map(|()| u64::from_le_bytes(all))
    }

    fn transfer(&mut self, lane: u32, space: Space, address: u64, transfer: Transfer) -> Result {
        let size = transfer.size();
        match self.gpu.transfer(Some(self.id), Some(lane), space, address, transfer) {
            Ok(done) if done == size => Ok(()),
            Ok(done) => Err(Error::Memory(address_text(space, address.wrapping_add(done as u64)))),
            Err(hetscope_dbgapi::Error::Memory) => Err(Error::Memory(address_text(space, address))),
            Err(other) => Err(other.into()),
        }
    }

    fn read_private(&mut self, lane: u32, address: u64, bytes: &mut [u8]) -> Result {
        let row_bytes = 4 * u64::from(self.lanes);
        for (address, byte) in (address..).zip(bytes) {
            if !self.words.contains_key(&(address / 4)) {
                let mut row = vec![0; row_bytes as usize];
                let read = Some(address / 4 * row_bytes).filter(|&it| it <= u32::MAX.into());
                read.and_then(|it| {
                    self.transfer(lane, Space::Wave, it, Transfer::Read(&mut row)).ok()
                })
                .ok_or_else(|| Error::Memory(address_text(Space::Lane, address)))?;
                self.words.insert(address / 4, row);
            }
            *byte = self.words[&(address / 4)][4 * lane as usize + address as usize % 4];
        }
        Ok(())
    }

    pub fn read(&mut self, lane: u32, source: &Source, bytes: &mut [u8]) -> Result {
        let (all, offset) = match *source {
            Source::Memory(space, address) => {
                return match space.resolve(address) {
                    (Space::Lane, address) => self.read_private(lane, address, bytes),
                    _ => self.transfer(lane, space, address, Transfer::Read(bytes)),
                };
            }
            Source::Register(register, offset) => (self.register(register)?, offset),
            Source::Known(..) | Source::Missing(_) => return source.read_known(bytes),
        };
        super::copy_part(all, offset, bytes)
    }

    pub fn write(&mut self, lane: u32, source: &Source, bytes: &[u8]) -> Result {
        self.registers.clear();
        self.words.clear();
        match *source {
            Source::Memory(space, address) => {
                self.transfer(lane, space, address, Transfer::Write(bytes))
            }
            Source::Register(register, offset) => {
                Ok(self.gpu.write_register(self.id, register, offset as usize, bytes)?)
            }
            Source::Known(..) => crate::error::meaningless(
                "that value is in no register or memory, so it cannot be changed",
            ),
            Source::Missing(why) => Err(Error::Missing(why)),
        }
    }
}
