//! A process's global memory.

use std::fs::File;
use std::os::unix::fs::FileExt;

use zerocopy::{FromBytes, Immutable, IntoBytes};

use crate::error::require;
use crate::{Error, Result};

pub enum Transfer<'a> {
    Read(&'a mut [u8]),
    Write(&'a [u8]),
}

impl Transfer<'_> {
    pub fn size(&self) -> usize {
        match self {
            Transfer::Read(bytes) => bytes.len(),
            Transfer::Write(bytes) => bytes.len(),
        }
    }

    /// At most so many bytes, from an offset on.
    pub(crate) fn part(&mut self, offset: usize, most: u64) -> Transfer<'_> {
        let range = offset..offset + most.min((self.size() - offset) as u64) as usize;
        match self {
            Transfer::Read(bytes) => Transfer::Read(&mut bytes[range]),
            Transfer::Write(bytes) => Transfer::Write(&bytes[range]),
        }
    }
}

/// The program that uses this library.
pub trait Client: Send {
    /// For a core file, and for what the kernel refuses. Returns how many bytes were moved.
    fn transfer(&self, _address: u64, _transfer: Transfer) -> Result<usize> {
        Err(Error::Memory)
    }

    /// Says what an error's code cannot.
    fn warn(&self, text: &str);
}

pub(crate) struct Memory {
    file: Option<File>,
    pub client: Box<dyn Client>,
}

impl Memory {
    pub fn new(pid: Option<i32>, client: Box<dyn Client>) -> Memory {
        let file = pid.and_then(|pid| {
            File::options().read(true).write(true).open(format!("/proc/{pid}/mem")).ok()
        });
        Memory { file, client }
    }

    /// Moves at least one byte, if any are asked for.
    pub fn transfer(&self, address: u64, mut transfer: Transfer) -> Result<usize> {
        let done = self.file.as_ref().and_then(|file| match &mut transfer {
            Transfer::Read(bytes) => file.read_at(bytes, address).ok(),
            Transfer::Write(bytes) => file.write_at(bytes, address).ok(),
        });
        match (done, transfer.size()) {
            (_, 0) => Ok(0),
            (Some(0), _) => Err(Error::Exited),
            (Some(done), _) => Ok(done),
            (None, size) => self
                .client
                .transfer(address, transfer)
                .and_then(|done| require((1..=size).contains(&done), Error::Memory).map(|()| done)),
        }
    }

    pub fn transfer_all(&self, address: u64, mut transfer: Transfer) -> Result {
        let mut done = 0;
        while done < transfer.size() {
            done +=
                self.transfer(address.wrapping_add(done as u64), transfer.part(done, u64::MAX))?;
        }
        Ok(())
    }

    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result {
        self.transfer_all(address, Transfer::Read(bytes))
    }

    pub fn get<T: FromBytes + IntoBytes>(&self, address: u64) -> Result<T> {
        let mut value = T::new_zeroed();
        self.read(address, value.as_mut_bytes()).map(|()| value)
    }

    pub fn put<T: Immutable + IntoBytes + ?Sized>(&self, address: u64, value: &T) -> Result {
        self.transfer_all(address, Transfer::Write(value.as_bytes()))
    }
}
