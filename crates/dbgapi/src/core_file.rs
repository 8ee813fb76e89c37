//! The note in a core file that stands in for the driver: a header, and then the driver's own records.

use hetscope_kfd::debug::{Device, Queue, Runtime};
use hetscope_kfd::ioctl::Version;
use zerocopy::{FromBytes, Immutable, IntoBytes};

const FORMAT: u64 = 1;

#[derive(FromBytes, Immutable, IntoBytes)]
#[repr(C)]
struct Header {
    format: u64,
    version: Version,
    runtime_bytes: u64,
    /// Each is a count and a size.
    devices: [u32; 2],
    queues: [u32; 2],
}

#[derive(Clone)]
pub struct Note {
    pub version: Version,
    pub runtime: Runtime,
    pub devices: Vec<Device>,
    pub queues: Vec<Queue>,
}

/// A later driver's records are longer.
fn take<T: FromBytes>(rest: &mut &[u8], [count, size]: [u32; 2]) -> Option<Vec<T>> {
    (0..count)
        .map(|_| T::read_from_prefix(rest.split_off(..size as usize)?).ok().map(|it| it.0))
        .collect()
}

impl Note {
    pub fn parse(bytes: &[u8]) -> Option<Note> {
        let (header, mut rest) =
            Header::read_from_prefix(bytes).ok().filter(|it| it.0.format == FORMAT)?;
        let runtime = take(&mut rest, [1, header.runtime_bytes.try_into().ok()?])?.pop()?;
        Some(Note {
            version: header.version,
            runtime,
            devices: take(&mut rest, header.devices)?,
            queues: take(&mut rest, header.queues)?,
        })
    }

    pub fn bytes(&self) -> Vec<u8> {
        let header = Header {
            format: FORMAT,
            version: self.version,
            runtime_bytes: size_of::<Runtime>() as u64,
            devices: [self.devices.len() as u32, size_of::<Device>() as u32],
            queues: [self.queues.len() as u32, size_of::<Queue>() as u32],
        };
        [
            header.as_bytes(),
            self.runtime.as_bytes(),
            self.devices.as_bytes(),
            self.queues.as_bytes(),
        ]
        .concat()
    }
}

#[cfg(test)]
mod tests {
    use zerocopy::FromZeros;

    use super::*;

    #[test]
    fn a_note_comes_back_whole_or_not_at_all() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let (devices, queues) = (
                vec![Device::new_zeroed(); random.usize(..4)],
                vec![Queue::new_zeroed(); random.usize(..4)],
            );
            let mut note = Note {
                version: Version { major: 1, minor: random.u32(..) },
                runtime: Runtime::new_zeroed(),
                devices,
                queues,
            };
            [note.runtime.as_mut_bytes(), note.devices.as_mut_bytes(), note.queues.as_mut_bytes()]
                .into_iter()
                .for_each(|it| random.fill(it));
            let mut bytes = note.bytes();
            assert_eq!(Note::parse(&bytes).map(|it| it.bytes()).as_ref(), Some(&bytes));
            assert!(Note::parse(&bytes[..random.usize(..bytes.len())]).is_none());
            bytes[random.usize(..40)] = random.u8(..);
            Note::parse(&bytes);
        }
    }
}
