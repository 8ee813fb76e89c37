//! Queues: finding, suspending and resuming them, and their packets.

use std::collections::HashMap;

use hetscope_kfd::context::ScratchRing;
use hetscope_kfd::debug::{self, QUEUE_FAILED};
use hetscope_kfd::ioctl::AQL_QUEUE;
use hetscope_kfd::queue::PACKET_BYTES;

use super::stepping::Slots;
use super::unless_gone;
use crate::error::require;
use crate::*;

/// A wave has room for no more in the number of its packet.
const MOST_PACKETS: u64 = 1 << 25;

pub struct Queue {
    pub about: debug::Queue,
    pub agent: AgentId,
    pub architecture: &'static Architecture,
    /// The exceptions that keep it from going on.
    pub errors: u64,
    pub(super) is_suspended: bool,
    /// Until then, what its waves are called is left over from another debugger.
    pub(super) has_been_read: bool,
    pub(super) waves: Vec<WaveId>,
    /// The address of the first die's, and how it is divided.
    pub(super) scratch: (u64, ScratchRing),
    pub(super) slots: Slots,
}

/// Those from `read` up to `write`.
pub struct Packets {
    pub read: u64,
    pub write: u64,
    pub bytes: Vec<u8>,
}

impl Queue {
    pub(super) fn packet_count(&self) -> u64 {
        u64::from(self.about.ring_bytes) / PACKET_BYTES
    }
}

impl Process {
    /// Runs an operation that may suspend queues, and then lets them go on, if they must.
    pub(super) fn holding<T>(
        &mut self,
        operation: impl FnOnce(&mut Process) -> Result<T>,
    ) -> Result<T> {
        let result = operation(self);
        if self.needs_progress && self.driver.is_some() {
            let suspended =
                Vec::from_iter(self.queues.iter().filter(|it| it.1.is_suspended).map(|it| *it.0));
            suspended.into_iter().try_for_each(|it| self.resume_queue(it))?;
        }
        result
    }

    pub(super) fn keep_queues(&mut self, keeps: impl Fn(QueueId) -> bool) {
        for id in Vec::from_iter(self.queues.keys().copied().filter(|&it| !keeps(it))) {
            self.set_waves(id, Vec::new());
            self.dispatches.retain(|_, it| it.queue != id);
            self.queues.remove(&id);
        }
    }

    fn find_queues(&mut self) -> Result {
        let listed = match (&self.driver, &self.core) {
            _ if self.state != RuntimeState::Loaded => Ok(Vec::new()),
            (Some(driver), _) => driver.queues(),
            (_, Some(core)) if self.is_attaching => Ok(core.queues.clone()),
            _ => return Ok(()),
        };
        let listed = listed.or_else(|error| unless_gone(Err(error)).map(|()| Vec::new()))?;
        let (known, mut kept) = (
            HashMap::<_, _>::from_iter(self.queues.iter().map(|(&id, it)| (it.about.id, id))),
            Vec::new(),
        );
        for about in listed {
            let agent =
                self.agents.iter().find(|it| it.1.device.gpu == about.gpu && it.1.is_supported());
            let Some((&agent, architecture)) =
                agent.and_then(|(id, it)| Some((id, it.architecture?)))
            else {
                continue;
            };
            // A new one may have the number of one that is gone.
            let id = known
                .get(&about.id)
                .copied()
                .filter(|_| about.exceptions & exception::NEW_QUEUE == 0)
                .unwrap_or_else(QueueId::new);
            let queue = self.queues.entry(id).or_insert_with(|| Queue {
                about,
                agent,
                architecture,
                errors: 0,
                is_suspended: false,
                has_been_read: false,
                waves: Vec::new(),
                scratch: (0, ScratchRing { slots_per_engine: 0, slot_bytes: 0 }),
                slots: Slots::default(),
            });
            queue.errors |= about.exceptions & (exception::OF_PACKETS | exception::PREEMPTION);
            kept.push(id);
        }
        self.keep_queues(|it| kept.contains(&it));
        Ok(())
    }

    /// Acts on the driver's answer for a queue.
    fn settle(&mut self, id: QueueId, flags: Result<u32>) -> Result {
        match flags {
            Ok(0) => {}
            Ok(QUEUE_FAILED) => {
                return Err(self.corrupt("the driver could not suspend or resume a queue"));
            }
            Ok(_) | Err(Error::Exited) => self.keep_queues(|it| it != id),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    /// Brings its waves up to date. It or any of them may turn out to be gone.
    pub(super) fn suspend(&mut self, id: QueueId) -> Result {
        let Some(queue) =
            self.queues.get_mut(&id).filter(|it| !it.is_suspended && it.about.kind == AQL_QUEUE)
        else {
            return Ok(());
        };
        let flags = self.driver.as_ref().map_or(Ok(0), |it| it.suspend(queue.about.id));
        queue.is_suspended = flags == Ok(0);
        let flags = if queue.is_suspended { self.read_saved(id).map(|()| 0) } else { flags };
        self.settle(id, flags)
    }

    pub(super) fn suspend_all(&mut self) -> Result {
        self.find_queues()?;
        Vec::from_iter(self.queues.keys().copied()).into_iter().try_for_each(|it| self.suspend(it))
    }

    fn resume_queue(&mut self, id: QueueId) -> Result {
        let written = self.write_back(id);
        let queue = self.queues.get_mut(&id).ok_or(Error::NoQueue)?;
        queue.is_suspended = false;
        let flags = self.driver.as_ref().map_or(Ok(0), |it| it.resume(queue.about.id));
        self.settle(id, flags.and_then(|it| if it == 0 { written.map(|()| 0) } else { Ok(it) }))
    }

    pub fn list_queues(&mut self) -> Result<Vec<QueueId>> {
        self.find_queues().map(|()| self.queues.keys().copied().collect())
    }

    pub fn queue(&self, id: QueueId) -> Result<&Queue> {
        self.queues.get(&id).ok_or(Error::NoQueue)
    }

    /// The ids of the first packet that is not done, and of the next to be written.
    pub(super) fn indices(&self, queue: &Queue) -> Result<(u64, u64)> {
        let (read, write): (u64, u64) = (
            self.memory.get(queue.about.read_pointer)?,
            self.memory.get(queue.about.write_pointer)?,
        );
        match read <= write && (1..=MOST_PACKETS).contains(&queue.packet_count()) {
            // A writer takes its id first, and then waits for room.
            true => Ok((read, write.min(read.saturating_add(queue.packet_count())))),
            false => Err(self.corrupt(&format!(
                "a queue of {} packets has read {read} and been given {write}",
                queue.packet_count()
            ))),
        }
    }

    pub fn packets(&mut self, id: QueueId) -> Result<Packets> {
        require(self.queue(id)?.about.kind == AQL_QUEUE, Error::NotSupported)?;
        self.holding(|it| {
            it.suspend(id)?;
            let queue = it.queue(id)?;
            let (read, write) = it.indices(queue)?;
            let (mut bytes, first) =
                (vec![0; ((write - read) * PACKET_BYTES) as usize], read % queue.packet_count());
            let (before_end, wrapped) = bytes.split_at_mut(
                ((write - read).min(queue.packet_count() - first) * PACKET_BYTES) as usize,
            );
            it.memory.read(queue.about.ring.wrapping_add(first * PACKET_BYTES), before_end)?;
            it.memory.read(queue.about.ring, wrapped)?;
            Ok(Packets { read, write, bytes })
        })
    }
}
