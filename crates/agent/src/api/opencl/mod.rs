//! OpenCL 3.0's C interface, with the functions that it deprecates.

mod commands;
mod library;
mod objects;
mod queues;

use std::sync::Mutex;

use hetscope_trace::layout::Api;
use hetscope_trace::role::transfer::{FILL, MAP, ON_DEVICE, OTHER, TO_DEVICE, TO_HOST, UNMAP};

use self::commands::Work::{Bytes, Kernel, Migration, Native, Region, SharedMigration, Task};
use self::commands::{Catalogue, Counts, Timeline, enqueues, maps};
pub use self::library::prepare;
use self::objects::{
    creates, creates_kernel, creates_memory, creates_several, describes_event, finds_extension,
    frees_several, marks, on_object, status,
};
use self::queues::{
    Queues, counts, creates_with_flags, creates_with_list, describes_queue, gives_times, sets_flags,
};
use crate::call::{plain, word};
use crate::process::PROCESS;

#[derive(Default)]
pub struct State {
    queues: Mutex<Queues>,
    catalogue: Mutex<Catalogue>,
    /// Apart from the others, so that a driver's callback holds up no launch.
    timeline: Mutex<Timeline>,
    counts: Counts,
}

impl State {
    pub fn finish(&self) {
        self.counts.tell();
    }
}

#[inline]
fn state() -> &'static State {
    PROCESS.opencl.get()
}

traced! { Some(Api::OpenCl);
    clGetPlatformIDs(room, platforms, num_platforms) DEVICE_CALL => status();
    clGetPlatformInfo(platform, name, room, value, size) DEVICE_CALL => status();
    clGetDeviceIDs(platform, device_type, room, devices, count) DEVICE_CALL => status();
    clGetDeviceInfo(device, name, room, value, size) DEVICE_CALL => status();
    clCreateSubDevices(in_device, properties, count, out_devices, made) DEVICE_CALL
        => creates_several(out_devices, "clCreateSubDevices (each device)");
    clRetainDevice(device) RETAIN => on_object(0);
    clReleaseDevice(device) RELEASE => on_object(0);
    clGetDeviceAndHostTimer(device, device_timestamp, host_timestamp) DEVICE_CALL => status();
    clGetHostTimer(device, host_timestamp) DEVICE_CALL => status();
    clCreateContext(properties, count, devices, callback, data, error) CREATE => creates(|_| 0);
    clCreateContextFromType(properties, device_type, callback, data, error) CREATE => creates(|_| 0);
    clRetainContext(context) RETAIN => on_object(0);
    clReleaseContext(context) RELEASE => on_object(0);
    clGetContextInfo(context, name, room, value, size) DEVICE_CALL => status();
    clSetContextDestructorCallback(context, callback, data) DEVICE_CALL => status();
    clGetExtensionFunctionAddressForPlatform(platform, name) DEVICE_CALL => finds_extension(name);
    clGetExtensionFunctionAddress(name) DEVICE_CALL => finds_extension(name);

    clSetDefaultDeviceCommandQueue(context, device, queue) DEVICE_CALL => status();
    clCreateCommandQueueWithProperties(context, device, properties, error) CREATE => creates_with_list();
    clRetainCommandQueue(queue) RETAIN => counts(1);
    clReleaseCommandQueue(queue) RELEASE => counts(-1);
    clGetCommandQueueInfo(queue, name, room, value, size) DEVICE_CALL => describes_queue();
    clSetCommandQueueProperty(queue, properties, enable, old_properties) DEVICE_CALL => sets_flags();
    clCreateCommandQueue(context, device, properties, error) CREATE => creates_with_flags();

    clCreateBuffer(context, flags, size, host, error) CREATE => creates_memory();
    clCreateSubBuffer(buffer, flags, kind, part, error) CREATE => creates(|_| 0);
    clCreateImage(context, flags, format, shape, host, error) CREATE => creates_memory();
    clCreatePipe(context, flags, size, count, properties, error) CREATE => creates_memory();
    clCreateBufferWithProperties(context, properties, flags, size, host, error) CREATE => creates_memory();
    clCreateImageWithProperties(context, properties, flags, format, shape, host, error) CREATE => creates_memory();
    clRetainMemObject(memory) RETAIN => on_object(0);
    clReleaseMemObject(memory) RELEASE => on_object(0);
    clGetSupportedImageFormats(context, flags, image_type, room, image_formats, num_image_formats) DEVICE_CALL
        => status();
    clGetMemObjectInfo(memory, name, room, value, size) DEVICE_CALL => status();
    clGetImageInfo(image, name, room, value, size) DEVICE_CALL => status();
    clGetPipeInfo(pipe, name, room, value, size) DEVICE_CALL => status();
    clSetMemObjectDestructorCallback(memory, callback, data) DEVICE_CALL => status();
    clSVMAlloc(context, flags, size, alignment) CREATE => plain([], |address| [0, word(address), word(size)]);
    clSVMFree(context, address) RELEASE => plain([], |_| [0, word(address)]);
    clCreateSamplerWithProperties(context, sampler_properties, error) CREATE => creates(|_| 0);
    clRetainSampler(sampler) RETAIN => on_object(0);
    clReleaseSampler(sampler) RELEASE => on_object(0);
    clGetSamplerInfo(sampler, name, room, value, size) DEVICE_CALL => status();
    clCreateImage2D(context, flags, format, width, height, row, host, error) CREATE => creates_memory();
    clCreateImage3D(context, flags, format, width, height, depth, row, slice, host, error) CREATE
        => creates_memory();
    clCreateSampler(context, normalized_coords, addressing_mode, filter_mode, error) CREATE => creates(|_| 0);

    clCreateProgramWithSource(context, count, strings, lengths, error) CREATE => creates(|_| 0);
    clCreateProgramWithBinary(context, count, devices, lengths, binaries, states, error) CREATE => creates(|_| 0);
    clCreateProgramWithBuiltInKernels(context, count, devices, kernel_names, error) CREATE => creates(|_| 0);
    clCreateProgramWithIL(context, il, length, error) CREATE => creates(|_| 0);
    clRetainProgram(program) RETAIN => on_object(0);
    clReleaseProgram(program) RELEASE => on_object(0);
    clBuildProgram(program, count, devices, options, callback, data) DEVICE_CALL => status();
    clCompileProgram(program, count, devices, options, n, headers, names, callback, data) DEVICE_CALL => status();
    clLinkProgram(context, count, devices, options, n, programs, callback, data, error) CREATE => creates(|_| 0);
    clSetProgramReleaseCallback(program, callback, data) DEVICE_CALL => status();
    clSetProgramSpecializationConstant(program, spec_id, spec_size, spec_value) DEVICE_CALL => status();
    clUnloadPlatformCompiler(platform) DEVICE_CALL => status();
    clGetProgramInfo(program, name, room, value, size) DEVICE_CALL => status();
    clGetProgramBuildInfo(program, device, name, room, value, size) DEVICE_CALL => status();
    clCreateKernel(program, kernel_name, error) CREATE => creates_kernel();
    clCreateKernelsInProgram(program, room, kernels, count) DEVICE_CALL
        => creates_several(kernels, "clCreateKernelsInProgram (each kernel)");
    clCloneKernel(source_kernel, error) CREATE => creates_kernel();
    clRetainKernel(kernel) RETAIN => on_object(0);
    clReleaseKernel(kernel) RELEASE => on_object(0);
    clSetKernelArg(kernel, index, size, value) DEVICE_CALL => status();
    clSetKernelArgSVMPointer(kernel, index, value) DEVICE_CALL => status();
    clSetKernelExecInfo(kernel, name, room, value) DEVICE_CALL => status();
    clGetKernelInfo(kernel, name, room, value, size) DEVICE_CALL => status();
    clGetKernelArgInfo(kernel, index, name, room, value, size) DEVICE_CALL => status();
    clGetKernelWorkGroupInfo(kernel, device, name, room, value, size) DEVICE_CALL => status();
    clGetKernelSubGroupInfo(kernel, device, name, input_size, input, room, value, size) DEVICE_CALL => status();
    clUnloadCompiler() DEVICE_CALL => status();

    clWaitForEvents(count, events) DEVICE_WAIT => status();
    clGetEventInfo(event, name, room, value, size) DEVICE_CALL => describes_event();
    clCreateUserEvent(context, error) CREATE => creates(|_| 0);
    clRetainEvent(event) RETAIN => on_object(0);
    clReleaseEvent(event) RELEASE => on_object(0);
    clSetUserEventStatus(event, state) DEVICE_CALL => status();
    clSetEventCallback(event, when, callback, data) DEVICE_CALL => status();
    clGetEventProfilingInfo(event, name, room, value, size) DEVICE_CALL => gives_times();

    clFlush(queue) DEVICE_CALL => status();
    clFinish(queue) DEVICE_WAIT => status();
    clEnqueueReadBuffer(queue, buffer, blocks, offset, size, host, n, after, event) LAUNCH
        => enqueues(Bytes(TO_HOST, size));
    clEnqueueReadBufferRect(queue, buffer, blocks, at, host_at, region, row, slice, host_row, host_slice, host, n, after, event) LAUNCH
        => enqueues(Region(TO_HOST, region, None));
    clEnqueueWriteBuffer(queue, buffer, blocks, offset, size, host, n, after, event) LAUNCH
        => enqueues(Bytes(TO_DEVICE, size));
    clEnqueueWriteBufferRect(queue, buffer, blocks, at, host_at, region, row, slice, host_row, host_slice, host, n, after, event) LAUNCH
        => enqueues(Region(TO_DEVICE, region, None));
    clEnqueueFillBuffer(queue, buffer, pattern, pattern_size, offset, size, n, after, event) LAUNCH
        => enqueues(Bytes(FILL, size));
    clEnqueueCopyBuffer(queue, from, to, from_at, to_at, size, n, after, event) LAUNCH
        => enqueues(Bytes(ON_DEVICE, size));
    clEnqueueCopyBufferRect(queue, from, to, from_at, to_at, region, from_row, from_slice, to_row, to_slice, n, after, event) LAUNCH
        => enqueues(Region(ON_DEVICE, region, None));
    clEnqueueReadImage(queue, image, blocks, at, region, row, slice, host, n, after, event) LAUNCH
        => enqueues(Region(TO_HOST, region, Some(image)));
    clEnqueueWriteImage(queue, image, blocks, at, region, row, slice, host, n, after, event) LAUNCH
        => enqueues(Region(TO_DEVICE, region, Some(image)));
    clEnqueueFillImage(queue, image, fill_color, at, region, n, after, event) LAUNCH
        => enqueues(Region(FILL, region, Some(image)));
    clEnqueueCopyImage(queue, from, to, from_at, to_at, region, n, after, event) LAUNCH
        => enqueues(Region(ON_DEVICE, region, Some(from)));
    clEnqueueCopyImageToBuffer(queue, from, to, from_at, region, to_at, n, after, event) LAUNCH
        => enqueues(Region(ON_DEVICE, region, Some(from)));
    clEnqueueCopyBufferToImage(queue, from, to, from_at, to_at, region, n, after, event) LAUNCH
        => enqueues(Region(ON_DEVICE, region, Some(to)));
    clEnqueueMapBuffer(queue, buffer, blocks, flags, offset, size, n, after, event, error) LAUNCH
        => maps(Bytes(MAP, size));
    clEnqueueMapImage(queue, image, blocks, flags, at, region, row, slice, n, after, event, error) LAUNCH
        => maps(Region(MAP, region, Some(image)));
    clEnqueueUnmapMemObject(queue, memory, address, n, after, event) LAUNCH => enqueues(Bytes(UNMAP, 0));
    clEnqueueMigrateMemObjects(queue, count, list, flags, n, after, event) LAUNCH
        => enqueues(Migration(flags, count, list));
    clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, n, after, event) LAUNCH
        => enqueues(Kernel(kernel, dimensions, global, local));
    clEnqueueNativeKernel(queue, function, args, size, count, list, places, n, after, event) LAUNCH
        => enqueues(Native);
    clEnqueueMarkerWithWaitList(queue, n, after, event) CREATE => marks(event);
    clEnqueueBarrierWithWaitList(queue, n, after, event) CREATE => marks(event);
    clEnqueueSVMFree(queue, count, list, callback, data, n, after, event) CREATE => frees_several();
    clEnqueueSVMMemcpy(queue, blocks, to, from, size, n, after, event) LAUNCH => enqueues(Bytes(OTHER, size));
    clEnqueueSVMMemFill(queue, address, pattern, pattern_size, size, n, after, event) LAUNCH
        => enqueues(Bytes(FILL, size));
    clEnqueueSVMMap(queue, blocks, flags, address, size, n, after, event) LAUNCH => enqueues(Bytes(MAP, size));
    clEnqueueSVMUnmap(queue, address, n, after, event) LAUNCH => enqueues(Bytes(UNMAP, 0));
    clEnqueueSVMMigrateMem(queue, count, list, sizes, flags, n, after, event) LAUNCH
        => enqueues(SharedMigration(flags, count, sizes));
    clEnqueueMarker(queue, event) CREATE => marks(event);
    clEnqueueWaitForEvents(queue, count, events) DEVICE_CALL => status();
    clEnqueueBarrier(queue) DEVICE_CALL => status();
    clEnqueueTask(queue, kernel, n, after, event) LAUNCH => enqueues(Task(kernel));

    // Objects that are shared with OpenGL are released like any other, so their births count too.
    clCreateFromGLBuffer(context, flags, buffer, error) CREATE => creates(|_| 0);
    clCreateFromGLTexture(context, flags, target, level, texture, error) CREATE => creates(|_| 0);
    clCreateFromGLRenderbuffer(context, flags, buffer, error) CREATE => creates(|_| 0);
    clEnqueueAcquireGLObjects(queue, count, list, n, after, event) CREATE => marks(event);
    clEnqueueReleaseGLObjects(queue, count, list, n, after, event) CREATE => marks(event);
}
