//! Has Mesa's Vulkan driver compile one pipeline, with no GPU, and asks it for the result.
//!
//! This runs in a process of its own, which ends soon, so nothing is destroyed.

use std::collections::BTreeMap;
use std::error::Error;
use std::ffi::CString;
use std::io;

use ash::vk;
use serde::{Deserialize, Serialize};
use spirq::ReflectConfig;
use spirq::ty::DescriptorType;
use spirq::var::Variable;

use super::Stage;

const NO_DRIVER: &str =
    "Mesa's RADV driver was not found; install mesa-vulkan-drivers and libvulkan1";
/// In the order of [`Stage`], and of SPIR-V's execution models.
const STAGES: [(Stage, vk::ShaderStageFlags); 6] = [
    (Stage::Vertex, vk::ShaderStageFlags::VERTEX),
    (Stage::Control, vk::ShaderStageFlags::TESSELLATION_CONTROL),
    (Stage::Evaluation, vk::ShaderStageFlags::TESSELLATION_EVALUATION),
    (Stage::Geometry, vk::ShaderStageFlags::GEOMETRY),
    (Stage::Fragment, vk::ShaderStageFlags::FRAGMENT),
    (Stage::Compute, vk::ShaderStageFlags::COMPUTE),
];
const ENTRY_POINT: u32 = 15;
const EXECUTION_MODE: u32 = 16;
const LOCAL_SIZE: u32 = 17;

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub entry: String,
    pub stage: Stage,
    pub module: Vec<u8>,
    pub neighbours: Vec<(Stage, Vec<u8>)>,
}

#[derive(Serialize, Deserialize)]
pub struct Compiled {
    pub wave_size: u32,
    pub group: Option<[u32; 3]>,
    pub statistics: BTreeMap<String, u64>,
    pub listing: String,
}

type Outcome<T> = Result<T, Box<dyn Error>>;

fn words(module: &[u8]) -> Vec<u32> {
    module.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)).collect()
}

/// The operands of each instruction with this opcode.
fn instructions(module: &[u8], opcode: u32) -> Vec<Vec<u32>> {
    let (words, mut found) = (words(module), Vec::new());
    let mut rest = words.get(5..).unwrap_or_default();
    while let Some([head, operands @ ..]) =
        rest.first().and_then(|&head| rest.split_off(..head as usize >> 16))
    {
        found.extend((head & 0xffff == opcode).then(|| operands.to_vec()));
    }
    found
}

/// Each with its id.
fn entry_points(module: &[u8]) -> impl Iterator<Item = (String, Stage, u32)> {
    instructions(module, ENTRY_POINT).into_iter().filter_map(|operands| {
        let [model, id, name @ ..] = &operands[..] else { return None };
        let name = name.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0);
        Some((String::from_utf8(name.collect()).ok()?, STAGES.get(*model as usize)?.0, *id))
    })
}

pub fn entries(module: &[u8]) -> impl Iterator<Item = (String, Stage)> {
    entry_points(module).map(|(name, stage, _)| (name, stage))
}

impl Job {
    fn group(&self) -> Option<[u32; 3]> {
        let (.., id) =
            entry_points(&self.module).find(|it| (&it.0, it.1) == (&self.entry, self.stage))?;
        instructions(&self.module, EXECUTION_MODE)
            .iter()
            .find_map(|it| it.strip_prefix(&[id, LOCAL_SIZE])?.try_into().ok())
    }

    /// By set and binding.
    fn bindings(&self) -> Outcome<Vec<BTreeMap<u32, vk::DescriptorSetLayoutBinding<'static>>>> {
        /// For an array of no stated length.
        const MANY: u32 = 1024;

        let mut sets = Vec::new();
        let entries = ReflectConfig::new()
            .spv(words(&self.module))
            .ref_all_rscs(true)
            .combine_img_samplers(true)
            .reflect()?;
        for variable in entries.iter().flat_map(|entry| &entry.vars) {
            let Variable::Descriptor { desc_bind, desc_ty, nbind, .. } = variable else { continue };
            let kind = match desc_ty {
                DescriptorType::Sampler() => vk::DescriptorType::SAMPLER,
                DescriptorType::CombinedImageSampler() => {
                    vk::DescriptorType::COMBINED_IMAGE_SAMPLER
                }
                DescriptorType::SampledImage() => vk::DescriptorType::SAMPLED_IMAGE,
                DescriptorType::StorageImage(_) => vk::DescriptorType::STORAGE_IMAGE,
                DescriptorType::UniformTexelBuffer() => vk::DescriptorType::UNIFORM_TEXEL_BUFFER,
                DescriptorType::StorageTexelBuffer(_) => vk::DescriptorType::STORAGE_TEXEL_BUFFER,
                DescriptorType::UniformBuffer() => vk::DescriptorType::UNIFORM_BUFFER,
                DescriptorType::StorageBuffer(_) => vk::DescriptorType::STORAGE_BUFFER,
                DescriptorType::InputAttachment(_) => vk::DescriptorType::INPUT_ATTACHMENT,
                DescriptorType::AccelStruct() => vk::DescriptorType::ACCELERATION_STRUCTURE_KHR,
            };
            let set = Some(desc_bind.set() as usize)
                .filter(|&set| set < 32)
                .ok_or("it uses a descriptor set beyond the 32 of the GPU")?;
            sets.resize_with(sets.len().max(set + 1), BTreeMap::new);
            let binding = vk::DescriptorSetLayoutBinding::default()
                .binding(desc_bind.bind())
                .descriptor_type(kind);
            sets[set].insert(
                desc_bind.bind(),
                binding
                    .descriptor_count(if *nbind == 0 { MANY } else { *nbind })
                    .stage_flags(vk::ShaderStageFlags::ALL),
            );
        }
        Ok(sets)
    }
}

// In all that follows, each call gets live handles, and structures that borrow what they point to.

unsafe fn open() -> Outcome<(ash::Entry, ash::Instance, ash::Device)> {
    // SAFETY: see above.
    unsafe {
        let entry = ash::Entry::load().map_err(|_| NO_DRIVER)?;
        let about = vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3);
        let instance = entry
            .create_instance(&vk::InstanceCreateInfo::default().application_info(&about), None)
            .map_err(|_| NO_DRIVER)?;
        let is_radv = |&gpu: &vk::PhysicalDevice| {
            let mut driver = vk::PhysicalDeviceDriverProperties::default();
            instance.get_physical_device_properties2(
                gpu,
                &mut vk::PhysicalDeviceProperties2::default().push_next(&mut driver),
            );
            driver.driver_id == vk::DriverId::MESA_RADV
        };
        let gpu = instance
            .enumerate_physical_devices()
            .unwrap_or_default()
            .into_iter()
            .find(is_radv)
            .ok_or(NO_DRIVER)?;
        let (queues, names) = (
            [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])],
            [ash::khr::pipeline_executable_properties::NAME.as_ptr()],
        );
        let mut feature = vk::PhysicalDevicePipelineExecutablePropertiesFeaturesKHR::default()
            .pipeline_executable_info(true);
        let wanted = vk::DeviceCreateInfo::default()
            .queue_create_infos(&queues)
            .enabled_extension_names(&names)
            .push_next(&mut feature);
        let device = instance.create_device(gpu, &wanted, None)?;
        Ok((entry, instance, device))
    }
}

unsafe fn pipeline(device: &ash::Device, job: &Job) -> Outcome<vk::Pipeline> {
    let flags = vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR
        | vk::PipelineCreateFlags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR;
    let name = CString::new(job.entry.as_str())?;
    // SAFETY: see above.
    unsafe {
        let set = |bindings: BTreeMap<_, _>| {
            device.create_descriptor_set_layout(
                &vk::DescriptorSetLayoutCreateInfo::default()
                    .bindings(&Vec::from_iter(bindings.into_values())),
                None,
            )
        };
        let sets: Vec<_> = job.bindings()?.into_iter().map(set).collect::<Result<_, _>>()?;
        let constants =
            [vk::PushConstantRange::default().stage_flags(vk::ShaderStageFlags::ALL).size(128)];
        let layout = device.create_pipeline_layout(
            &vk::PipelineLayoutCreateInfo::default()
                .set_layouts(&sets)
                .push_constant_ranges(&constants),
            None,
        )?;
        let modules = job
            .neighbours
            .iter()
            .map(|(stage, module)| (*stage, module, c"main"))
            .chain([(job.stage, &job.module, &*name)]);
        let stage = |(stage, module, name): (Stage, &Vec<u8>, _)| {
            let module = device.create_shader_module(
                &vk::ShaderModuleCreateInfo::default().code(&words(module)),
                None,
            )?;
            Ok(vk::PipelineShaderStageCreateInfo::default()
                .stage(STAGES[stage as usize].1)
                .module(module)
                .name(name))
        };
        let stages: Vec<_> = modules.map(stage).collect::<Outcome<_>>()?;
        let made = match job.stage {
            Stage::Compute => {
                let wanted = vk::ComputePipelineCreateInfo::default()
                    .flags(flags)
                    .stage(stages[0])
                    .layout(layout);
                device.create_compute_pipelines(vk::PipelineCache::null(), &[wanted], None)
            }
            stage => graphics(
                device,
                stage,
                vk::GraphicsPipelineCreateInfo::default()
                    .flags(flags)
                    .stages(&stages)
                    .layout(layout),
            ),
        };
        Ok(made.map_err(|(_, cause)| cause)?[0])
    }
}

/// Every attribute is four floats, and every colour four halves.
unsafe fn graphics(
    device: &ash::Device,
    stage: Stage,
    wanted: vk::GraphicsPipelineCreateInfo,
) -> Result<Vec<vk::Pipeline>, (Vec<vk::Pipeline>, vk::Result)> {
    let attribute = |location| vk::VertexInputAttributeDescription {
        location,
        binding: 0,
        format: vk::Format::R32G32B32A32_SFLOAT,
        offset: 16 * location,
    };
    let (attributes, buffers) = (
        Vec::from_iter((0..32).map(attribute)),
        [vk::VertexInputBindingDescription::default().stride(512)],
    );
    let input = vk::PipelineVertexInputStateCreateInfo::default()
        .vertex_binding_descriptions(&buffers)
        .vertex_attribute_descriptions(&attributes);
    let has_patches = matches!(stage, Stage::Control | Stage::Evaluation);
    let topology = if has_patches {
        vk::PrimitiveTopology::PATCH_LIST
    } else {
        vk::PrimitiveTopology::TRIANGLE_LIST
    };
    let assembly = vk::PipelineInputAssemblyStateCreateInfo::default().topology(topology);
    let patches = vk::PipelineTessellationStateCreateInfo::default().patch_control_points(3);
    let viewport =
        vk::PipelineViewportStateCreateInfo::default().viewport_count(1).scissor_count(1);
    let raster = vk::PipelineRasterizationStateCreateInfo::default().line_width(1.0);
    let samples = vk::PipelineMultisampleStateCreateInfo::default()
        .rasterization_samples(vk::SampleCountFlags::TYPE_1);
    let depth = vk::PipelineDepthStencilStateCreateInfo::default()
        .depth_test_enable(true)
        .depth_write_enable(true);
    let colours = [vk::PipelineColorBlendAttachmentState::default()
        .color_write_mask(vk::ColorComponentFlags::RGBA); 8];
    let blend = vk::PipelineColorBlendStateCreateInfo::default().attachments(&colours);
    let dynamic = vk::PipelineDynamicStateCreateInfo::default()
        .dynamic_states(&[vk::DynamicState::VIEWPORT, vk::DynamicState::SCISSOR]);
    let formats = [vk::Format::R16G16B16A16_SFLOAT; 8];
    let mut rendering = vk::PipelineRenderingCreateInfo::default()
        .color_attachment_formats(&formats)
        .depth_attachment_format(vk::Format::D32_SFLOAT);
    let wanted = wanted
        .vertex_input_state(&input)
        .input_assembly_state(&assembly)
        .tessellation_state(&patches)
        .viewport_state(&viewport)
        .rasterization_state(&raster)
        .multisample_state(&samples)
        .depth_stencil_state(&depth)
        .color_blend_state(&blend)
        .dynamic_state(&dynamic)
        .push_next(&mut rendering);
    // SAFETY: see above.
    unsafe { device.create_graphics_pipelines(vk::PipelineCache::null(), &[wanted], None) }
}

fn compile(job: &Job) -> Outcome<Compiled> {
    // SAFETY: see above. Each text's buffer has the size that the driver asked for.
    unsafe {
        let (entry, instance, device) = open()?;
        std::mem::forget(entry);
        let (pipeline, ask) = (
            pipeline(&device, job)?,
            ash::khr::pipeline_executable_properties::Device::new(&instance, &device),
        );
        let parts = ask.get_pipeline_executable_properties(
            &vk::PipelineInfoKHR::default().pipeline(pipeline),
        )?;
        let index = parts
            .iter()
            .position(|part| part.stages.contains(STAGES[job.stage as usize].1))
            .ok_or("the driver made no code for it")?;
        let part = vk::PipelineExecutableInfoKHR::default()
            .pipeline(pipeline)
            .executable_index(index as u32);
        let numbers = ask
            .get_pipeline_executable_statistics(&part)?
            .into_iter()
            .filter(|it| it.format == vk::PipelineExecutableStatisticFormatKHR::UINT64);
        let statistics = numbers
            .filter_map(|it| Some((it.name_as_c_str().ok()?.to_str().ok()?.into(), it.value.u64)))
            .collect();

        let mut texts = ask.get_pipeline_executable_internal_representations(&part)?;
        let mut buffers = Vec::from_iter(texts.iter().map(|text| vec![0_u8; text.data_size]));
        texts
            .iter_mut()
            .zip(&mut buffers)
            .for_each(|(text, buffer)| text.p_data = buffer.as_mut_ptr().cast());
        (ask.fp().get_pipeline_executable_internal_representations_khr)(
            device.handle(),
            &part,
            &mut (texts.len() as u32),
            texts.as_mut_ptr(),
        )
        .result()?;
        let listing = texts
            .iter()
            .position(|it| it.name_as_c_str() == Ok(c"Assembly"))
            .ok_or("this Mesa gives no instructions for that target")?;
        let listing = String::from_utf8_lossy(&buffers[listing]).into();
        Ok(Compiled {
            wave_size: parts[index].subgroup_size,
            group: job.group(),
            statistics,
            listing,
        })
    }
}

/// Reads a job from standard input, and writes the result or a sentence to standard output.
pub fn serve_shader() -> io::Result<()> {
    let job = serde_json::from_reader(io::stdin().lock())?;
    Ok(serde_json::to_writer(
        io::stdout().lock(),
        &compile(&job).map_err(|cause| cause.to_string()),
    )?)
}
