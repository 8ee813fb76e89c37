//! Swapchains, presents, and the image of the captured frame.

use ash::vk::{self, Handle};
use rustc_hash::FxHashMap;

use super::layer::{self, Device, device_of};
use super::{creates, has_succeeded, status};
use crate::api::graphics::call::{Call, slice};
use crate::api::graphics::{capture, frames};
use crate::device::lock;

#[derive(Clone, Copy)]
pub struct Swapchain {
    surface: u64,
    format: vk::Format,
    size: vk::Extent2D,
    can_be_read: bool,
}

pub type Swapchains = FxHashMap<vk::SwapchainKHR, Swapchain>;

fn can_be_read(device: &Device, surface: vk::SurfaceKHR) -> bool {
    let (functions, mut able) =
        (ash::khr::surface::InstanceFn::load(|it| device.instance.find(it)), Default::default());
    // SAFETY: the program is making a swapchain for the surface, so it has the extension.
    let result = unsafe {
        (functions.get_physical_device_surface_capabilities_khr)(
            device.physical,
            surface,
            &mut able,
        )
    };
    result == vk::Result::SUCCESS
        && able.supported_usage_flags.contains(vk::ImageUsageFlags::TRANSFER_SRC)
}

pub unsafe fn creates_swapchain(call: &mut Call) {
    // SAFETY: as for all shapes.
    unsafe {
        let (given, mut info) = (call.word(1), *call.at::<vk::SwapchainCreateInfoKHR>(1));
        let can_be_read =
            capture::is_ahead() && device_of(call).is_some_and(|it| can_be_read(&it, info.surface));
        if can_be_read {
            info.image_usage |= vk::ImageUsageFlags::TRANSFER_SRC;
            call.set_word(1, &raw const info as u64);
        }
        creates(call);
        call.set_word(1, given);
        if let Some(device) = device_of(call).filter(|_| has_succeeded(call)) {
            let new = Swapchain {
                surface: info.surface.as_raw(),
                format: info.image_format,
                size: info.image_extent,
                can_be_read,
            };
            lock(&device.swapchains).insert(*call.at(3), new);
        }
    }
}

/// Where red, green and blue have their highest eight bits in a pixel's word.
fn shifts(format: vk::Format) -> Option<[u32; 3]> {
    use vk::Format as F;
    Some(match format {
        F::R8G8B8A8_UNORM
        | F::R8G8B8A8_SRGB
        | F::A8B8G8R8_UNORM_PACK32
        | F::A8B8G8R8_SRGB_PACK32 => [0, 8, 16],
        F::B8G8R8A8_UNORM | F::B8G8R8A8_SRGB => [16, 8, 0],
        F::A2B10G10R10_UNORM_PACK32 => [2, 12, 22],
        F::A2R10G10B10_UNORM_PACK32 => [22, 12, 2],
        _ => return None,
    })
}

/// What reads an image back. It is destroyed as far as it was made.
struct Reader<'a> {
    device: &'a Device,
    pool: vk::CommandPool,
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    /// Whether it has taken the semaphores that the present was to wait for.
    has_waited: bool,
}

impl Drop for Reader<'_> {
    fn drop(&mut self) {
        // SAFETY: each is null or ours, and not in use.
        unsafe {
            self.device.next.destroy_command_pool(self.pool, None);
            self.device.next.destroy_buffer(self.buffer, None);
            self.device.next.free_memory(self.memory, None);
        }
    }
}

impl Reader<'_> {
    unsafe fn allocate(&mut self, bytes: u64) -> ash::prelude::VkResult<()> {
        let (next, visible) = (
            &self.device.next,
            vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT,
        );
        // SAFETY: the device is live.
        unsafe {
            self.buffer = next.create_buffer(
                &vk::BufferCreateInfo::default()
                    .size(bytes)
                    .usage(vk::BufferUsageFlags::TRANSFER_DST),
                None,
            )?;
            let (needs, kinds) = (
                next.get_buffer_memory_requirements(self.buffer),
                self.device
                    .instance
                    .next
                    .get_physical_device_memory_properties(self.device.physical),
            );
            let mut kinds = (0..).zip(kinds.memory_types_as_slice());
            let kind = kinds.find(|(index, it)| {
                needs.memory_type_bits >> index & 1 == 1 && it.property_flags.contains(visible)
            });
            let info = vk::MemoryAllocateInfo::default()
                .allocation_size(needs.size)
                .memory_type_index(kind.map_or(0, |it| it.0));
            self.memory = next.allocate_memory(&info, None)?;
            next.bind_buffer_memory(self.buffer, self.memory, 0)
        }
    }

    unsafe fn record(
        &mut self,
        family: u32,
        image: vk::Image,
        size: vk::Extent2D,
    ) -> ash::prelude::VkResult<vk::CommandBuffer> {
        use vk::{AccessFlags as Access, ImageLayout as Layout, PipelineStageFlags as Stage};

        let (next, colour) = (&self.device.next, vk::ImageAspectFlags::COLOR);
        let change = |from, to| {
            vk::ImageMemoryBarrier::default()
                .src_access_mask(Access::MEMORY_WRITE)
                .dst_access_mask(Access::MEMORY_READ)
                .old_layout(from)
                .new_layout(to)
                .image(image)
                .subresource_range(
                    vk::ImageSubresourceRange::default()
                        .aspect_mask(colour)
                        .level_count(1)
                        .layer_count(1),
                )
        };
        let region = vk::BufferImageCopy::default().image_extent(size.into()).image_subresource(
            vk::ImageSubresourceLayers::default().aspect_mask(colour).layer_count(1),
        );
        let to_host = vk::MemoryBarrier::default()
            .src_access_mask(Access::TRANSFER_WRITE)
            .dst_access_mask(Access::HOST_READ);
        // SAFETY: the image is about to be presented. A layer gives its own command buffers the loader's table.
        unsafe {
            self.pool = next.create_command_pool(
                &vk::CommandPoolCreateInfo::default().queue_family_index(family),
                None,
            )?;
            let commands = next.allocate_command_buffers(
                &vk::CommandBufferAllocateInfo::default()
                    .command_pool(self.pool)
                    .command_buffer_count(1),
            )?[0];
            *(commands.as_raw() as *mut usize) = layer::key(next.handle().as_raw());
            next.begin_command_buffer(commands, &Default::default())?;
            let (shown, read, none) = (
                Layout::PRESENT_SRC_KHR,
                Layout::TRANSFER_SRC_OPTIMAL,
                vk::DependencyFlags::empty(),
            );
            next.cmd_pipeline_barrier(
                commands,
                Stage::ALL_COMMANDS,
                Stage::TRANSFER,
                none,
                &[],
                &[],
                &[change(shown, read)],
            );
            next.cmd_copy_image_to_buffer(commands, image, read, self.buffer, &[region]);
            next.cmd_pipeline_barrier(
                commands,
                Stage::TRANSFER,
                Stage::ALL_COMMANDS | Stage::HOST,
                none,
                &[to_host],
                &[],
                &[change(read, shown)],
            );
            next.end_command_buffer(commands).map(|()| commands)
        }
    }

    unsafe fn keep(
        &mut self,
        queue: u64,
        info: &vk::PresentInfoKHR,
        Swapchain { format, size, can_be_read, .. }: Swapchain,
    ) -> Result<(), String> {
        let shifts = shifts(format).ok_or(format!(
            "its format, number {}, has more than four bytes or is unusual",
            format.as_raw()
        ))?;
        let family = lock(&self.device.queues)
            .family(queue)
            .filter(|_| can_be_read)
            .ok_or("the surface does not allow its images to be read")?;
        let (device, pixels) = (self.device, size.width * size.height);
        let (next, functions) =
            (&device.next, ash::khr::swapchain::DeviceFn::load(|it| device.find(it)));
        // SAFETY: the program holds the queue for its present, and the description is that of the present.
        let mut read = || unsafe {
            let (mut count, swapchain) = (0, *info.p_swapchains);
            (functions.get_swapchain_images_khr)(
                next.handle(),
                swapchain,
                &mut count,
                std::ptr::null_mut(),
            )
            .result()?;
            let mut images = vec![vk::Image::null(); count as usize];
            (functions.get_swapchain_images_khr)(
                next.handle(),
                swapchain,
                &mut count,
                images.as_mut_ptr(),
            )
            .result()?;
            self.allocate(4 * u64::from(pixels))?;
            let commands = [self.record(
                family,
                *images.get(*info.p_image_indices as usize).ok_or(vk::Result::ERROR_UNKNOWN)?,
                size,
            )?];
            let waits = slice(info.p_wait_semaphores, info.wait_semaphore_count);
            let (stages, queue) = (
                vec![vk::PipelineStageFlags::ALL_COMMANDS; waits.len()],
                vk::Queue::from_raw(queue),
            );
            let submit = vk::SubmitInfo::default()
                .wait_semaphores(waits)
                .wait_dst_stage_mask(&stages)
                .command_buffers(&commands);
            next.queue_submit(queue, &[submit], vk::Fence::null())?;
            self.has_waited = true;
            next.queue_wait_idle(queue)?;
            next.map_memory(self.memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty())
                .map(|it| slice(it.cast::<u32>(), pixels))
        };
        let words = read().map_err(|it| format!("the driver failed with {}", it.as_raw()))?;
        capture::keep_image(
            size.width,
            size.height,
            words.iter().map(|word| shifts.map(|it| (word >> it) as u8)),
        );
        Ok(())
    }
}

/// Returns whether the present's semaphores have been waited for.
unsafe fn begin_present(call: &mut Call, info: &vk::PresentInfoKHR) -> Option<bool> {
    // SAFETY: as for all shapes.
    let (device, handle) =
        (device_of(call)?, unsafe { slice(info.p_swapchains, info.swapchain_count) }.first()?);
    let swapchain = *lock(&device.swapchains).get(handle)?;
    frames::begin_present(call, swapchain.surface).then(|| {
        let mut reader = Reader {
            device: &device,
            pool: Default::default(),
            buffer: Default::default(),
            memory: Default::default(),
            has_waited: false,
        };
        // SAFETY: as above.
        unsafe { reader.keep(call.word(0), info, swapchain) }
            .unwrap_or_else(|it| capture::miss_image(&it));
        reader.has_waited
    })
}

pub unsafe fn presents(call: &mut Call) {
    // SAFETY: as for all shapes.
    unsafe {
        let (given, mut info) = (call.word(1), *call.at::<vk::PresentInfoKHR>(1));
        if begin_present(call, &info) == Some(true) {
            info.wait_semaphore_count = 0;
            call.set_word(1, &raw const info as u64);
        }
        status(call);
        call.set_word(1, given);
    }
    frames::end_present(call);
}
