//! The layer's dealings with the loader: instances, devices, and the functions of both.

use std::ffi::{CStr, c_char, c_void};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use ash::vk::{self, Handle};
use hetscope_graphics::VULKAN;
use hetscope_trace::definition::CPU_BUS;
use hetscope_trace::layout::Api;

use super::{buffers, chain, creates, destroys, has_succeeded, image, queues, shaders};
use crate::api::graphics::call::Call;
use crate::api::graphics::{opengl, wrap};
use crate::device::{self, lock};
use crate::{config, entry};

/// Gives a function of an instance or a device.
type Finder = unsafe extern "C" fn(u64, *const c_char) -> usize;

/// `VkNegotiateLayerInterface`
#[repr(C)]
struct Negotiation {
    _head: vk::BaseInStructure<'static>,
    version: u32,
    finders: [Option<Finder>; 3],
}

/// `VkLayerInstanceLink` and `VkLayerDeviceLink`. The former has no use for the second finder.
#[repr(C)]
struct Link {
    next: *mut Link,
    for_instance: Finder,
    for_device: Option<Finder>,
}

/// `VkLayerInstanceCreateInfo` and `VkLayerDeviceCreateInfo`
#[repr(C)]
struct LoaderInfo {
    _head: vk::BaseInStructure<'static>,
    /// 0 for a link.
    purpose: u32,
    link: *mut Link,
}

pub struct Instance {
    finder: Finder,
    pub next: ash::Instance,
    /// Whether a driver of OpenGL has made it, as Zink does. Its work is on record as OpenGL's.
    is_drivers: bool,
}

impl Instance {
    pub fn find(&self, name: &CStr) -> *const c_void {
        // SAFETY: the instance is live.
        unsafe { (self.finder)(self.next.handle().as_raw(), name.as_ptr()) as _ }
    }
}

pub struct Device {
    finder: Finder,
    /// Calls through it go to the next layer, and are not recorded.
    pub next: ash::Device,
    pub instance: Arc<Instance>,
    pub physical: vk::PhysicalDevice,
    pub number: u32,
    pub is_cpu: bool,
    pub ns_per_tick: f64,
    pub families: Vec<vk::QueueFamilyProperties>,
    pub has_multiview: AtomicBool,
    pub pools: Mutex<buffers::Pools>,
    pub queues: Mutex<queues::Queues>,
    pub swapchains: Mutex<image::Swapchains>,
    pub shaders: Mutex<shaders::Shaders>,
}

impl Device {
    pub fn find(&self, name: &CStr) -> *const c_void {
        // SAFETY: the device is live.
        unsafe { (self.finder)(self.next.handle().as_raw(), name.as_ptr()) as _ }
    }
}

/// By their keys.
type Known<T> = Mutex<Vec<(usize, Arc<T>)>>;

static INSTANCES: Known<Instance> = Mutex::new(Vec::new());
static DEVICES: Known<Device> = Mutex::new(Vec::new());

/// The loader's table, which an instance or a device shares with all that belongs to it.
///
/// # Safety
/// The handle is null, or live and of a kind that is dispatched.
pub unsafe fn key(handle: u64) -> usize {
    // SAFETY: up to the caller.
    unsafe { (handle as *const usize).as_ref().copied().unwrap_or(0) }
}

fn known<T>(all: &Known<T>, key: usize) -> Option<Arc<T>> {
    lock(all).iter().rfind(|it| it.0 == key).map(|it| it.1.clone())
}

/// That of a call whose first parameter is a device, a queue or a command buffer.
pub fn device_of(call: &mut Call) -> Option<Arc<Device>> {
    // SAFETY: every call that a layer gets, but the one that creates an instance, starts with such a handle.
    known(&DEVICES, unsafe { key(call.word(0)) })
}

/// The manifest gives the loader this name. The usual one would hide another layer's.
#[cfg_attr(not(test), unsafe(no_mangle))]
unsafe extern "C" fn hetscope_negotiate_layer(asked: &mut Negotiation) -> vk::Result {
    const VERSION: u32 = 2;

    entry::bind_all();
    if asked.version < VERSION || !config::get().wants(Some(Api::Vulkan)) {
        return vk::Result::ERROR_INITIALIZATION_FAILED;
    }
    (asked.version, asked.finders) =
        (VERSION, [Some(for_instance as Finder), Some(for_device), None]);
    vk::Result::SUCCESS
}

/// # Safety
/// `name` is a string.
unsafe fn offer(
    name: *const c_char,
    owner: Option<&Instance>,
    next: impl FnOnce() -> Option<usize>,
) -> usize {
    // SAFETY: up to the caller.
    let name = unsafe { CStr::from_ptr(name) }.to_str().unwrap_or_default();
    let is_needed = ["vkCreateDevice", "vkDestroyDevice", "vkDestroyInstance"].contains(&name);
    let is_wrapped = is_needed || !owner.is_some_and(|it| it.is_drivers);
    match (name, VULKAN.function(name).filter(|_| is_wrapped)) {
        ("vkGetInstanceProcAddr", _) => for_instance as *const () as usize,
        ("vkGetDeviceProcAddr", _) => for_device as *const () as usize,
        // These are told of the next layer by their arguments.
        ("vkCreateInstance" | "vkCreateDevice", Some(signature)) => wrap(Api::Vulkan, signature, 0),
        (_, signature) => next()
            .filter(|&it| it != 0)
            .map_or(0, |real| signature.map_or(real, |it| wrap(Api::Vulkan, it, real))),
    }
}

unsafe extern "C" fn for_instance(handle: u64, name: *const c_char) -> usize {
    // SAFETY: the arguments are those of `vkGetInstanceProcAddr`.
    unsafe {
        let instance = known(&INSTANCES, key(handle));
        offer(name, instance.as_deref(), || Some((instance.as_ref()?.finder)(handle, name)))
    }
}

unsafe extern "C" fn for_device(handle: u64, name: *const c_char) -> usize {
    // SAFETY: the arguments are those of `vkGetDeviceProcAddr`.
    unsafe {
        let Some(device) = known(&DEVICES, key(handle)) else { return 0 };
        let next = (device.finder)(handle, name);
        if next == 0 { 0 } else { offer(name, Some(&device.instance), || Some(next)) }
    }
}

/// Takes our link off the loader's list, which the next layer gets.
///
/// # Safety
/// The parameter describes an instance or a device, and comes from the loader.
unsafe fn take_link<'a>(
    call: &mut Call,
    index: usize,
    kind: vk::StructureType,
) -> Option<&'a Link> {
    call.set_result(vk::Result::ERROR_INITIALIZATION_FAILED.as_raw() as u64);
    // SAFETY: up to the caller. The loader means its list to be changed.
    unsafe {
        let all = chain(call.word(index) as _).filter(|it| it.s_type == kind);
        let info = all
            .map(|it| std::ptr::from_ref(it).addr() as *mut LoaderInfo)
            .find(|&it| (*it).purpose == 0)?;
        (*info).link.as_ref().inspect(|link| (*info).link = link.next)
    }
}

pub unsafe fn creates_instance(call: &mut Call) {
    // SAFETY: as for all shapes. On success the last parameter holds the instance.
    unsafe {
        let Some(&Link { for_instance: finder, .. }) =
            take_link(call, 0, vk::StructureType::LOADER_INSTANCE_CREATE_INFO)
        else {
            return;
        };
        call.real = finder(0, c"vkCreateInstance".as_ptr());
        creates(call);
        if has_succeeded(call) {
            let handle: u64 = *call.at(2);
            let next = ash::Instance::load_with(
                |name| finder(handle, name.as_ptr()) as _,
                vk::Instance::from_raw(handle),
            );
            lock(&INSTANCES).push((
                key(handle),
                Instance {
                    finder,
                    next,
                    is_drivers: call.is_nested && opengl::is_in_window_call(),
                }
                .into(),
            ));
        }
    }
}

pub unsafe fn destroys_instance(call: &mut Call) {
    // SAFETY: as for all shapes.
    let key = unsafe { key(call.word(0)) };
    lock(&INSTANCES).retain(|it| it.0 != key);
    // SAFETY: as above.
    unsafe { destroys(call) }
}

pub unsafe fn creates_device(call: &mut Call) {
    // SAFETY: as for all shapes. On success the last parameter holds the device.
    unsafe {
        let (physical, link) =
            (call.word(0), take_link(call, 1, vk::StructureType::LOADER_DEVICE_CREATE_INFO));
        let Some(&Link { for_instance, for_device: Some(finder), .. }) = link else { return };
        let instance = || known(&INSTANCES, key(physical));
        call.real = for_instance(
            instance().map_or(0, |it| it.next.handle().as_raw()),
            c"vkCreateDevice".as_ptr(),
        );
        creates(call);
        let Some(instance) = instance().filter(|_| has_succeeded(call)) else { return };
        let (handle, physical): (u64, _) = (*call.at(3), vk::PhysicalDevice::from_raw(physical));
        let (about, number) =
            (instance.next.get_physical_device_properties(physical), device::number(0));
        let bus = if about.device_type == vk::PhysicalDeviceType::CPU { CPU_BUS } else { "" };
        device::describe(number, about.device_name_as_c_str().unwrap_or_default().to_bytes(), bus);
        let device = Device {
            finder,
            next: ash::Device::load_with(
                |name| finder(handle, name.as_ptr()) as _,
                vk::Device::from_raw(handle),
            ),
            families: instance.next.get_physical_device_queue_family_properties(physical),
            instance,
            physical,
            number,
            is_cpu: bus == CPU_BUS,
            ns_per_tick: about.limits.timestamp_period.into(),
            has_multiview: false.into(),
            pools: Mutex::default(),
            queues: Mutex::default(),
            swapchains: Mutex::default(),
            shaders: Mutex::default(),
        };
        lock(&DEVICES).push((key(handle), device.into()));
    }
}

pub unsafe fn destroys_device(call: &mut Call) {
    if let Some(device) = device_of(call) {
        lock(&device.queues).settle_all(&device, None);
        buffers::destroy_all(&device);
        lock(&DEVICES).retain(|it| !Arc::ptr_eq(&it.1, &device));
    }
    // SAFETY: as for all shapes.
    unsafe { destroys(call) }
}
