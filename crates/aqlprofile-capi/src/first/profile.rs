//! What a profile asks for, and how its commands lie in its buffer.
//!
//! The buffer starts with their sizes and a trace's control records. Then come the commands to
//! read, to start and to stop.
//!
//! The unsafe functions take a profile whose pointers are null, or valid for their sizes.

use hetscope_aqlprofile::streaming::Streaming;
use hetscope_aqlprofile::trace::{Buffers, Options, RECORD_BYTES, ThreadTrace};
use hetscope_aqlprofile::{Counters, Event, Gpu};

use super::RawEvent;
use crate::agents;
use crate::hsa::Agent;
use crate::memory::{ALIGNMENT, Packet};
use crate::status::{Failure, Result, given, list};
use crate::trace::{Parameter, name};

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Span {
    pub address: u64,
    pub bytes: u32,
}

#[repr(C)]
pub struct Profile {
    pub agent: Agent,
    kind: u32,
    pub events: *const RawEvent,
    event_count: u32,
    parameters: *const Parameter,
    parameter_count: u32,
    pub output: Span,
    commands: Span,
}

pub enum Job {
    Counters(Counters<'static>),
    Trace(ThreadTrace<'static>),
    Stream(Streaming<'static>),
}

#[derive(Clone, Copy)]
pub enum Run {
    Read,
    Start,
    Stop,
}

/// In bytes.
#[derive(Clone, Copy)]
#[repr(C)]
struct Sizes {
    head: u32,
    read: u32,
    unused: [u32; 2],
    start: u32,
    stop: u32,
}

impl Sizes {
    /// Where the first so many runs end.
    fn after(&self, runs: usize) -> u64 {
        let all = [self.head, self.read, self.start, self.stop];
        all[..=runs].iter().map(|&it| u64::from(it).next_multiple_of(ALIGNMENT as u64)).sum()
    }

    /// With the slack that AMD's library asks for.
    fn needed(&self) -> u32 {
        (self.after(3) as u32 + 0x1800) & !0xfff
    }
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok()?.trim().parse().ok()
}

impl Profile {
    pub fn gpu(&self) -> Result<&'static Gpu> {
        agents::of_runtime(self.agent)
    }

    /// With the interval of a stream.
    fn options(gpu: &Gpu, parameters: &[Parameter]) -> Result<(Options, u64)> {
        let (mut options, mut interval) = (Options { engines: 0x11, ..Options::default() }, 1600);
        let mut raw = [0; 3];
        for &parameter @ Parameter { name, value } in parameters {
            match name {
                name::ADDRESS_SPACES => options.address_spaces = value,
                name::RAW_MASK if value & 0x50 == 0 => (raw[0], options.unit) = (value, value & 15),
                name::RAW_TOKENS if value >> 24 == 0 => raw[1] = value,
                name::RAW_MASK | name::RAW_TOKENS => {
                    return Err(Failure::Other("a trace's mask has reserved bits set; clear them"));
                }
                name::RAW_INSTRUCTIONS => raw[2] = value,
                name::INTERVAL => interval = value.into(),
                name::CONCURRENT => options.is_concurrent = value != 0,
                name::BYTES => {}
                // On all SIMDs.
                name::COUNTER => options.counters.selects.push(value | 0xf << 24),
                _ => parameter.apply(gpu, &mut options)?,
            }
        }
        options.raw_masks = Some(raw).filter(|raw| !raw.contains(&0));
        Ok((options, setting("AQLPROFILE_SPM_SAMPLE_RATE").unwrap_or(interval)))
    }

    pub unsafe fn job(&self, gpu: &'static Gpu) -> Result<Job> {
        const COUNTERS: u32 = 0;
        const TRACE: u32 = 1;
        /// Stands in while the caller is only asking for sizes.
        const SOME_BYTES: u64 = 256 << 20;
        // SAFETY: the profile has that many of each.
        let (events, parameters) = unsafe {
            let events = list("events", self.events, self.event_count as usize)?;
            (events, list("parameters", self.parameters, self.parameter_count as usize)?)
        };
        let events = Vec::from_iter(events.iter().map(Event::from));
        match self.kind {
            COUNTERS => return Ok(Job::Counters(Counters::new(gpu, &events)?)),
            TRACE => {}
            other => return Err(Failure::Invalid("type of profile", other.into())),
        }
        let (options, interval) = Profile::options(gpu, parameters)?;
        if !events.is_empty() {
            return Ok(Job::Stream(Streaming::new(gpu, &events, interval)?));
        }
        let is_asking = self.commands.address == 0 && self.output.bytes == 0;
        let buffers = Buffers {
            control: self.commands.address + size_of::<Sizes>() as u64,
            data: self.output.address,
            data_bytes: if is_asking { SOME_BYTES } else { self.output.bytes.into() },
            spares: Vec::new(),
        };
        Ok(Job::Trace(ThreadTrace::new(gpu, options, buffers)?))
    }

    /// The runs of commands with their sizes, and what the output buffer starts with.
    unsafe fn plan(&self) -> Result<([Vec<u32>; 3], Sizes, Vec<u8>)> {
        let (gpu, [mut read, mut start, mut stop]) = (self.gpu()?, Default::default());
        let mut records = RECORD_BYTES * gpu.topology().engines as usize;
        // SAFETY: as the caller promises.
        let output = match unsafe { self.job(gpu) }? {
            Job::Counters(counters) => {
                let reads_at_stop = setting("AQLPROFILE_READ_API") == Some(0);
                counters
                    .read(self.output.address, if reads_at_stop { &mut stop } else { &mut read });
                counters.start(&mut start);
                counters.stop(&mut stop);
                records = 0;
                vec![0; counters.result_bytes()]
            }
            Job::Trace(trace) => {
                trace.start(&mut start);
                trace.stop(&mut stop);
                Vec::new()
            }
            Job::Stream(streaming) => {
                streaming.start(&mut start);
                streaming.stop(&mut stop);
                streaming.layout.to_bytes().into()
            }
        };
        let runs: [Vec<u32>; 3] = [read, start, stop];
        let [read, start, stop] = runs.each_ref().map(|words| 4 * words.len() as u32);
        let head = (size_of::<Sizes>() + records) as u32;
        Ok((runs, Sizes { head, read, unused: [0; 2], start, stop }, output))
    }

    /// For the commands and the output.
    pub unsafe fn sizes(&self) -> Result<(u32, u32)> {
        // SAFETY: as the caller promises.
        unsafe { self.plan() }.map(|(_, sizes, output)| (sizes.needed(), output.len() as u32))
    }

    /// Raises each size that is too small, and writes the commands if there is a buffer for them.
    pub unsafe fn build(&mut self, packet: Option<&mut Packet>) -> Result {
        // SAFETY: as the caller promises.
        let (runs, sizes, output) = unsafe { self.plan() }?;
        let mut fits = Ok(());
        for (name, span, needed) in [
            ("command", &mut self.commands, sizes.needed()),
            ("output", &mut self.output, output.len() as u32),
        ] {
            if span.bytes < needed && span.address != 0 {
                fits = Err(Failure::Small(name, needed as usize));
            }
            span.bytes = span.bytes.max(needed);
        }
        if fits.is_err() || self.commands.address == 0 {
            return fits;
        }
        let buffer = self.commands.address as *mut u8;
        // SAFETY: both buffers are large enough, and the host may write to those that get anything.
        unsafe {
            buffer.write_bytes(0, sizes.head as usize);
            buffer.cast::<Sizes>().write_unaligned(sizes);
            for (index, words) in runs.iter().enumerate() {
                let to = buffer.add(sizes.after(index) as usize);
                to.copy_from_nonoverlapping(words.as_ptr().cast(), 4 * words.len());
            }
            if self.output.address != 0 {
                (self.output.address as *mut u8).copy_from(output.as_ptr(), output.len());
            }
            self.point(Run::Start, given("packet", packet)?)
        }
    }

    /// What [`Profile::build`] has left at the start of the command buffer.
    unsafe fn built(&self) -> Result<Sizes> {
        let Span { address, bytes } = self.commands;
        if address == 0 || (bytes as usize) < size_of::<Sizes>() {
            return Err(Failure::NotStarted);
        }
        // SAFETY: the buffer is that large.
        let sizes = unsafe { (address as *const Sizes).read_unaligned() };
        (sizes.start > 0 && sizes.after(3) <= bytes.into())
            .then_some(sizes)
            .ok_or(Failure::NotStarted)
    }

    pub unsafe fn check_started(&self) -> Result {
        // SAFETY: as the caller promises.
        unsafe { self.built() }.map(drop)
    }

    pub unsafe fn point(&self, run: Run, packet: &mut Packet) -> Result {
        // SAFETY: as the caller promises.
        let sizes = unsafe { self.built() }?;
        let words = [sizes.read, sizes.start, sizes.stop][run as usize] as usize / 4;
        if words == 0 {
            return Err(Failure::NotStarted);
        }
        packet.point(self.gpu()?, self.commands.address + sizes.after(run as usize), words);
        Ok(())
    }

    /// Sets the command buffer's size to that of these words alone, and puts them there if it can.
    pub unsafe fn hold(&mut self, words: &[u32], packet: Option<&mut Packet>) -> Result {
        let (Span { address, bytes: room }, bytes) = (self.commands, size_of_val(words));
        // A profile that is only asked about may be in read-only memory.
        if room as usize != bytes {
            self.commands.bytes = bytes as u32;
        }
        if address == 0 {
            return Ok(());
        }
        if (room as usize) < bytes {
            return Err(Failure::NoRoom("bytes in the command buffer", bytes));
        }
        given("packet", packet)?.point(self.gpu()?, address, words.len());
        // SAFETY: the buffer is that large.
        unsafe { (address as *mut u8).copy_from_nonoverlapping(words.as_ptr().cast(), bytes) };
        Ok(())
    }
}
