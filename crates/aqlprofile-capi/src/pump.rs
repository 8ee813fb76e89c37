//! Moves streamed samples from the driver to a callback.
//!
//! Three buffers go round: the driver fills one, the callback reads one, and one waits. A buffer
//! returns to the driver only once it has been read, so a slow callback makes the driver report
//! a loss, and never sees its data change.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::channel;
use std::thread::{self, JoinHandle};

use hetscope_aqlprofile::streaming::{LAYOUT_BYTES, Layout};

use crate::hsa::Agent;
use crate::status::{Failure, Result};

/// The driver starts each die's part of a buffer with this.
#[repr(C)]
struct Header {
    version: u32,
    bytes: u32,
    has_lost: u32,
    reserved: [u32; 5],
}

pub struct Chunk {
    pub die: u32,
    pub address: u64,
    pub bytes: usize,
    pub has_lost: bool,
}

/// Stops when it is dropped, once all that is left has been passed on.
pub struct Pump {
    is_stopping: Arc<AtomicBool>,
    threads: Option<(JoinHandle<Result>, JoinHandle<()>)>,
}

#[derive(Clone, Copy)]
struct Parts {
    dies: u32,
    /// Of each die, with its header.
    bytes: usize,
}

impl Parts {
    /// # Safety
    /// The buffer is there, and the driver is not writing to it.
    unsafe fn chunks(self, buffer: u64) -> impl Iterator<Item = Chunk> {
        (0..self.dies).map(move |die| {
            let start = buffer + u64::from(die) * self.bytes as u64;
            // SAFETY: as the caller promises.
            let header = unsafe { (start as *const Header).read_unaligned() };
            let bytes = (header.bytes as usize).min(self.bytes - size_of::<Header>());
            let address = start + size_of::<Header>() as u64;
            Chunk { die, address, bytes, has_lost: header.has_lost != 0 }
        })
    }

    /// # Safety
    /// The buffer stays until the stream is released, and nothing else uses it.
    unsafe fn hand_over(self, agent: Agent, buffer: u64, timeout_ms: u32) -> Result {
        // SAFETY: as the caller promises.
        unsafe {
            for start in (0..self.dies as usize).map(|die| buffer as usize + die * self.bytes) {
                (start as *mut u8).write_bytes(0, size_of::<Header>());
            }
            agent.stream_to(buffer, self.bytes * self.dies as usize, timeout_ms)
        }
    }
}

impl Pump {
    /// # Safety
    /// The memory, which starts with the layout, outlives the pump.
    pub unsafe fn start(
        agent: Agent,
        (address, bytes): (u64, usize),
        layout: &Layout,
        timeout_ms: u32,
        mut take: impl FnMut(Chunk) + Send + 'static,
    ) -> Result<Pump> {
        /// A GPU that has not been stopped never runs dry.
        const LAST_ROUNDS: u32 = 6;
        let (dies, sample) = (layout.dies, layout.sample_bytes());
        let share = bytes.saturating_sub(LAYOUT_BYTES) / 3 / dies as usize;
        let samples = share.saturating_sub(size_of::<Header>()) / sample;
        let parts = Parts { dies, bytes: samples.max(1) * sample + size_of::<Header>() };
        let each = parts.bytes * dies as usize;
        if samples == 0 {
            return Err(Failure::Small("stream's", LAYOUT_BYTES + 3 * each));
        }
        let [first, spare @ ..] = [0, 1, 2].map(|at| address + (LAYOUT_BYTES + at * each) as u64);
        let ((free, freed), (fill, filled)) = (channel(), channel());
        spare.into_iter().for_each(|buffer| _ = free.send(buffer));
        let no_thread = |_| Failure::NoRoom("threads", 2);

        let read = move || {
            let mut has_lost = false;
            for buffer in filled {
                // SAFETY: the driver has gone on to another buffer.
                let chunks = Vec::from_iter(unsafe { parts.chunks(buffer) });
                has_lost |= chunks.iter().any(|it| it.has_lost);
                let has_data = chunks.iter().any(|it| it.bytes > 0);
                chunks
                    .into_iter()
                    .filter(|it| it.bytes > 0)
                    .for_each(|it| take(Chunk { has_lost, ..it }));
                has_lost &= !has_data;
                let _ = free.send(buffer);
            }
        };
        let reader = thread::Builder::new().spawn(read).map_err(no_thread)?;

        let is_stopping = Arc::new(AtomicBool::new(false));
        let should_stop = is_stopping.clone();
        let swap = move || {
            let (mut current, mut rounds_left) = (first, LAST_ROUNDS);
            while let (Ok(next), 1..) = (freed.recv(), rounds_left) {
                let is_last = should_stop.load(Relaxed);
                // SAFETY: the reader is done with the next one, and then the driver with this one.
                let has_data = unsafe {
                    parts.hand_over(agent, next, timeout_ms)?;
                    parts.chunks(current).any(|it| it.bytes > 0)
                };
                let _ = fill.send(std::mem::replace(&mut current, next));
                if is_last {
                    rounds_left = if has_data { rounds_left - 1 } else { 0 };
                }
            }
            Ok(())
        };
        agent.acquire_stream()?;
        // SAFETY: no thread has this buffer.
        let swapper = unsafe { parts.hand_over(agent, first, 0) }.and_then(|()| {
            let run = move || swap().and(agent.release_stream());
            thread::Builder::new().spawn(run).map_err(no_thread)
        });
        let swapper = swapper.inspect_err(|_| _ = agent.release_stream())?;
        Ok(Pump { is_stopping, threads: Some((swapper, reader)) })
    }

    /// Fails if the driver has.
    pub fn stop(&mut self) -> Result {
        self.is_stopping.store(true, Relaxed);
        let Some((swapper, reader)) = self.threads.take() else { return Ok(()) };
        let result = swapper.join();
        reader
            .join()
            .and(result)
            .unwrap_or(Err(Failure::Other("a thread of the stream has failed")))
    }
}

impl Drop for Pump {
    fn drop(&mut self) {
        let _ = self.stop();
    }
}
