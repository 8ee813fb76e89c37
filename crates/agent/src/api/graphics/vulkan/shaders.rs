//! Keeps each pipeline's SPIR-V while a capture is to come.

use ash::vk::{self, Handle};
use rustc_hash::FxHashMap;

use super::layer::device_of;
use super::{chained, made};
use crate::api::graphics::call::{Call, slice};
use crate::api::graphics::capture::{self, Shader};
use crate::device::lock;

/// By the handle of a module, a pipeline or a shader object.
#[derive(Default)]
pub struct Shaders(FxHashMap<u64, Vec<Shader>>);

/// # Safety
/// There are so many bytes.
unsafe fn shader(code: *const u32, bytes: usize) -> Vec<Shader> {
    vec![Shader {
        extension: "spv",
        // SAFETY: up to the caller.
        code: unsafe { slice(code.cast::<u8>(), bytes as u32) }.into(),
    }]
}

impl Shaders {
    fn of(&self, handle: u64) -> Vec<Shader> {
        self.0.get(&handle).cloned().unwrap_or_default()
    }

    unsafe fn of_stage(&self, stage: &vk::PipelineShaderStageCreateInfo) -> Vec<Shader> {
        // SAFETY: as for all shapes.
        unsafe {
            chained::<vk::ShaderModuleCreateInfo>(stage.p_next).map_or_else(
                || self.of(stage.module.as_raw()),
                |it| shader(it.p_code, it.code_size),
            )
        }
    }

    /// Those of the call's object with that index.
    unsafe fn of_new(&self, call: &mut Call, index: usize) -> Vec<Shader> {
        // SAFETY: as for all shapes.
        unsafe {
            match call.name() {
                "vkCreateShaderModule" => Some(call.at::<vk::ShaderModuleCreateInfo>(1))
                    .map_or(Vec::new(), |it| shader(it.p_code, it.code_size)),
                "vkCreateComputePipelines" => {
                    self.of_stage(&call.list::<vk::ComputePipelineCreateInfo>(2)[index].stage)
                }
                "vkCreateGraphicsPipelines" => {
                    let info = &call.list::<vk::GraphicsPipelineCreateInfo>(2)[index];
                    let libraries = chained::<vk::PipelineLibraryCreateInfoKHR>(info.p_next)
                        .map_or(&[][..], |it| slice(it.p_libraries, it.library_count));
                    let own = slice(info.p_stages, info.stage_count)
                        .iter()
                        .flat_map(|it| self.of_stage(it));
                    own.chain(libraries.iter().flat_map(|it| self.of(it.as_raw()))).collect()
                }
                _ => match &call.list::<vk::ShaderCreateInfoEXT>(1)[index] {
                    info if info.code_type == vk::ShaderCodeTypeEXT::SPIRV => {
                        shader(info.p_code.cast(), info.code_size)
                    }
                    _ => Vec::new(),
                },
            }
        }
    }
}

pub unsafe fn creates(call: &mut Call) {
    // SAFETY: as for all shapes.
    unsafe {
        super::creates(call);
        let Some(device) = capture::is_ahead().then(|| device_of(call)).flatten() else { return };
        let mut all = lock(&device.shaders);
        for (index, &handle) in made(call).iter().enumerate() {
            let own = all.of_new(call, index);
            all.0.insert(handle, own);
        }
    }
}

/// Those that a call binds.
pub unsafe fn bound(call: &mut Call) -> Vec<Shader> {
    let one = [call.word(2)];
    let handles = if call.name() == "vkCmdBindPipeline" {
        &one
    } else {
        // SAFETY: as for all shapes.
        unsafe { slice(call.word(3) as *const u64, call.word(1) as u32) }
    };
    device_of(call).map_or(Vec::new(), |device| {
        handles.iter().flat_map(|&it| lock(&device.shaders).of(it)).collect()
    })
}
