//! The arguments of `vkQueueSubmit` and `vkQueueSubmit2`.

use std::sync::Arc;

use ash::vk::{self, Handle};

use super::buffers::{self, Recorded};
use super::chained;
use crate::api::graphics::call::{Call, slice};

#[derive(Default)]
pub struct Submitted {
    /// With their handles.
    pub buffers: Vec<(u64, Arc<Recorded>)>,
    /// The semaphores that are signalled after all of those, with their values.
    pub signals: Vec<(u64, u64)>,
    /// Whether it waits for a timeline or an event, which the host may have to signal.
    pub may_await_host: bool,
}

impl Submitted {
    /// # Safety
    /// As for `Call::pass`.
    pub unsafe fn by(call: &mut Call) -> Submitted {
        let mut all = Submitted::default();
        // SAFETY: up to the caller.
        unsafe {
            match call.name() {
                "vkQueueSubmit" => call.list(1).iter().for_each(|it| all.add(it)),
                _ => call.list(1).iter().for_each(|it| all.add2(it)),
            }
        }
        all
    }

    fn add_buffer(&mut self, handle: vk::CommandBuffer) {
        if let Some(recorded) = buffers::with(handle.as_raw(), |it| it.recorded.clone()) {
            self.may_await_host |= recorded.awaits_events;
            self.buffers.push((handle.as_raw(), recorded));
        }
    }

    unsafe fn add(&mut self, batch: &vk::SubmitInfo) {
        // SAFETY: each list has its count.
        unsafe {
            slice(batch.p_command_buffers, batch.command_buffer_count)
                .iter()
                .for_each(|&it| self.add_buffer(it));
            self.signals.clear();
            if let Some(values) = chained::<vk::TimelineSemaphoreSubmitInfo>(batch.p_next) {
                self.may_await_host |= values.wait_semaphore_value_count > 0;
                let semaphores = slice(batch.p_signal_semaphores, batch.signal_semaphore_count);
                let values =
                    slice(values.p_signal_semaphore_values, values.signal_semaphore_value_count);
                self.signals
                    .extend(semaphores.iter().map(|it| it.as_raw()).zip(values.iter().copied()));
            }
        }
    }

    unsafe fn add2(&mut self, batch: &vk::SubmitInfo2) {
        let at_end =
            vk::PipelineStageFlags2::ALL_COMMANDS | vk::PipelineStageFlags2::BOTTOM_OF_PIPE;
        // SAFETY: each list has its count.
        unsafe {
            slice(batch.p_command_buffer_infos, batch.command_buffer_info_count)
                .iter()
                .for_each(|it| self.add_buffer(it.command_buffer));
            self.may_await_host |=
                slice(batch.p_wait_semaphore_infos, batch.wait_semaphore_info_count)
                    .iter()
                    .any(|it| it.value > 0);
            let signals =
                slice(batch.p_signal_semaphore_infos, batch.signal_semaphore_info_count).iter();
            self.signals = signals
                .filter(|it| it.stage_mask.intersects(at_end))
                .map(|it| (it.semaphore.as_raw(), it.value))
                .collect();
        }
    }
}
