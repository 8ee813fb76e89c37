//! Runs a launch through the simulator's driver, as the least of runtimes, so that a debugger can take it.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use hetscope_isa::Target;
use hetscope_kfd::context::{Generation, Header, ScratchRing};
use hetscope_kfd::ioctl::{self, Allocate, CreateQueue, RuntimeEnable, memory};
use hetscope_kfd::loader::{Link, List};
use hetscope_kfd::queue::{PACKET_BYTES, field};
use hetscope_kfd::wire;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

use crate::prepared::{CHUNK_BYTES, place};
use crate::{LaunchError, Prepared};

const PAGE_BYTES: u64 = 4096;
const HANDLER_VERSION: u32 = 10;
/// Room for the most registers and LDS that a wave can have. Only what is used takes memory.
const SAVED_WAVE_BYTES: u32 = 256 << 10;
const STACK_BYTES: u32 = 16 << 10;
const DEBUGGER_BYTES: u32 = 64 << 10;

/// In the simulator's device file, each byte's offset is its address.
struct Driver(File);

impl Driver {
    fn call<T: FromBytes + IntoBytes>(&self, number: u32, mut arguments: T) -> io::Result<T> {
        let request =
            3 << 30 | (size_of::<T>() as u32) << 16 | u32::from(ioctl::TYPE) << 8 | number;
        // SAFETY: the request has the size of the arguments, and any bytes are a value of their type.
        let status = unsafe { libc::ioctl(self.0.as_raw_fd(), request.into(), &raw mut arguments) };
        if status < 0 { Err(io::Error::last_os_error()) } else { Ok(arguments) }
    }

    /// It is mapped in this process too, where nothing else lies so far out.
    fn allocate(&self, Range { start, end }: Range<u64>) -> io::Result<()> {
        let (bytes, flags) = (
            (end - start).max(1).next_multiple_of(PAGE_BYTES),
            memory::USER_POINTER | memory::WRITABLE,
        );
        self.call(
            ioctl::ALLOCATE_MEMORY,
            Allocate { address: start, offset: start, bytes, flags, ..Allocate::new_zeroed() },
        )
        .map(drop)
    }

    fn put<T: Immutable + IntoBytes + ?Sized>(&self, address: u64, value: &T) -> io::Result<()> {
        self.0.write_all_at(value.as_bytes(), address)
    }
}

impl Prepared {
    fn copy_to(&self, driver: &Driver) -> io::Result<()> {
        let mut chunk = Vec::new();
        let starts = [place::CODE, place::PACKET, place::QUEUE, place::ARGUMENTS, place::SCRATCH];
        let buffers = (0..self.buffers.len()).map(|it| place::buffer(it)..place::buffer(it + 1));
        for room in starts.windows(2).map(|it| it[0]..it[1]).chain(buffers) {
            let regions =
                Vec::from_iter(self.memory.regions_in(room.clone()).iter().map(|it| it.range()));
            driver.allocate(
                room.start..regions.iter().map(|it| it.end).max().unwrap_or(room.start),
            )?;
            for (first, end) in regions
                .into_iter()
                .flat_map(|it| it.clone().step_by(CHUNK_BYTES).zip(std::iter::repeat(it.end)))
            {
                chunk.resize(CHUNK_BYTES.min((end - first) as usize), 0);
                self.memory.read(first, &mut chunk);
                if chunk.iter().any(|&it| it != 0) {
                    driver.put(first, &chunk[..])?;
                }
            }
        }
        if std::env::var_os(wire::CHECK_VARIABLE).is_some() {
            self.buffers.iter().try_for_each(|it| {
                driver
                    .call(wire::ALLOCATED, [it.range.start, it.range.end - it.range.start])
                    .map(drop)
            })?;
        }
        Ok(())
    }

    fn make_queue(
        &self,
        driver: &Driver,
        generation: Generation,
        [engines, waves]: [u32; 2],
    ) -> io::Result<CreateQueue> {
        let ring = ScratchRing {
            slots_per_engine: waves / engines,
            slot_bytes: self.dispatch.launch().scratch.wave_bytes.next_multiple_of(1024),
        };
        driver.allocate(
            place::SCRATCH..place::SCRATCH + u64::from(waves) * u64::from(ring.slot_bytes),
        )?;
        driver
            .put(place::QUEUE + field::SCRATCH_RING, &generation.scratch_register(ring, engines))?;
        [field::SCRATCH_BUFFER, field::SCRATCH_ADDRESS]
            .into_iter()
            .try_for_each(|it| driver.put(place::QUEUE + it, &place::SCRATCH))?;

        let save_bytes = STACK_BYTES + waves * SAVED_WAVE_BYTES;
        driver.allocate(
            place::SAVE_AREA..place::SAVE_AREA + u64::from(save_bytes + DEBUGGER_BYTES),
        )?;
        driver.put(
            place::SAVE_AREA,
            &Header {
                debugger: save_bytes,
                debugger_bytes: DEBUGGER_BYTES,
                ..Header::new_zeroed()
            },
        )?;
        let queue = CreateQueue {
            ring: place::PACKET,
            ring_bytes: PACKET_BYTES as u32,
            read_pointer: place::QUEUE + field::READ_INDEX,
            write_pointer: place::QUEUE + field::WRITE_INDEX,
            gpu: wire::GPU_ID,
            kind: ioctl::AQL_QUEUE,
            percentage: 100,
            save_area: place::SAVE_AREA,
            save_bytes,
            stack_bytes: STACK_BYTES,
            ..CreateQueue::new_zeroed()
        };
        driver.call(ioctl::CREATE_QUEUE, queue)
    }

    fn submit(self, object: &[u8], generation: Generation, seats: [u32; 2]) -> io::Result<()> {
        let driver = Driver(File::options().read(true).write(true).open("/dev/kfd")?);
        self.copy_to(&driver)?;
        let address = |it: &[u8]| it.as_ptr().expose_provenance() as u64;
        let uri = format!(
            "memory://{}#offset={}&size={}\0",
            std::process::id(),
            address(object),
            object.len()
        );
        let link = Link { load: place::CODE, name: address(uri.as_bytes()), ..Link::new_zeroed() };
        // The list never changes, so the hook is only a place for the debugger's breakpoint.
        let hook: &[u8] = Vec::leak(vec![0; 16]);
        let list = List {
            version: HANDLER_VERSION,
            first: address(link.as_bytes()),
            hook: address(hook),
            ..List::new_zeroed()
        };
        driver.call(
            ioctl::RUNTIME_ENABLE,
            RuntimeEnable {
                loader: address(list.as_bytes()),
                mode: ioctl::ENABLES,
                capabilities: 0,
            },
        )?;

        let queue = self.make_queue(&driver, generation, seats)?;
        drop(self);
        driver
            .put(queue.write_pointer, &1_u64)
            .and_then(|()| driver.put(queue.doorbell_offset, &0_u64))?;
        let (mut done, start) = (0_u64, Instant::now());
        while done == 0 {
            std::thread::sleep(
                (start.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(50)),
            );
            driver.0.read_exact_at(done.as_mut_bytes(), queue.read_pointer)?;
        }
        driver.call(ioctl::DESTROY_QUEUE, queue.id)?;
        driver.call(ioctl::RUNTIME_ENABLE, RuntimeEnable::new_zeroed()).map(drop)
    }

    /// In a process that the simulator's driver has equipped. `seats` are its engines and its waves.
    pub fn run_through_driver(
        self,
        object: &[u8],
        target: &Target,
        seats: [u32; 2],
    ) -> Result<(), LaunchError> {
        let generation = Generation::of(target.name)
            .filter(|_| std::env::var_os(wire::FOLDER_VARIABLE).is_some());
        generation
            .ok_or(io::ErrorKind::NotFound.into())
            .and_then(|it| self.submit(object, it, seats))
            .map_err(LaunchError::Driver)
    }
}
