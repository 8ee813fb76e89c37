//! HIP's calls. A `dim3` is passed as two words.

use hetscope_trace::layout::Api;
use hetscope_trace::role::transfer::{self, FILL, ON_DEVICE, TO_DEVICE, TO_HOST, TO_PEER};

use super::launching;
use crate::call::{Call, Parameters, int, plain};

const NOT_READY: u64 = 600;

traced! { Some(Api::Hip);
    hipLaunchKernel(kernel, grid, grid_z, block, block_z, arguments, shared, stream) LAUNCH => launches();
    hipLaunchKernel_spt as hipLaunchKernel(kernel, grid, grid_z, block, block_z, arguments, shared, stream) LAUNCH => launches();
    hipLaunchCooperativeKernel(kernel, grid, grid_z, block, block_z, arguments, shared, stream) LAUNCH => launches();
    hipExtLaunchKernel(kernel, grid, grid_z, block, block_z, arguments, shared, stream, start, stop, flags) LAUNCH => launches();
    hipModuleLaunchKernel(kernel, x, y, z, wide, high, deep, shared, stream, arguments, extra) LAUNCH => launches();
    hipExtModuleLaunchKernel(kernel, x, y, z, wide, high, deep, shared, stream, arguments, extra, start, stop, flags) LAUNCH => launches();
    _Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j as hipExtModuleLaunchKernel(kernel, x, y, z, wide, high, deep, shared, stream, arguments, extra, start, stop, flags) LAUNCH => launches();
    hipLaunchByPtr(kernel) LAUNCH => launches();
    hipGraphLaunch(graph, stream) LAUNCH => launches();

    hipMemcpy(to, from, bytes, kind) LAUNCH => transfers(direction(kind), bytes);
    hipMemcpy_spt as hipMemcpy(to, from, bytes, kind) LAUNCH => transfers(direction(kind), bytes);
    hipMemcpyAsync(to, from, bytes, kind, stream) LAUNCH => transfers(direction(kind), bytes);
    hipMemcpyAsync_spt as hipMemcpyAsync(to, from, bytes, kind, stream) LAUNCH => transfers(direction(kind), bytes);
    hipMemcpyWithStream(to, from, bytes, kind, stream) LAUNCH => transfers(direction(kind), bytes);
    hipMemcpyHtoD(to, from, bytes) LAUNCH => transfers(Some(TO_DEVICE), bytes);
    hipMemcpyDtoH(to, from, bytes) LAUNCH => transfers(Some(TO_HOST), bytes);
    hipMemcpyDtoD(to, from, bytes) LAUNCH => transfers(Some(ON_DEVICE), bytes);
    hipMemcpyHtoDAsync(to, from, bytes, stream) LAUNCH => transfers(Some(TO_DEVICE), bytes);
    hipMemcpyDtoHAsync(to, from, bytes, stream) LAUNCH => transfers(Some(TO_HOST), bytes);
    hipMemcpyDtoDAsync(to, from, bytes, stream) LAUNCH => transfers(Some(ON_DEVICE), bytes);
    hipMemcpyPeer(to, to_device, from, from_device, bytes) LAUNCH => transfers(Some(TO_PEER), bytes);
    hipMemcpyPeerAsync(to, to_device, from, from_device, bytes, stream) LAUNCH => transfers(Some(TO_PEER), bytes);
    hipMemcpyToSymbol(to, from, bytes, offset, kind) LAUNCH => transfers(direction(kind), bytes);
    hipMemcpyFromSymbol(to, from, bytes, offset, kind) LAUNCH => transfers(direction(kind), bytes);
    hipMemcpyToSymbolAsync(to, from, bytes, offset, kind, stream) LAUNCH => transfers(direction(kind), bytes);
    hipMemcpyFromSymbolAsync(to, from, bytes, offset, kind, stream) LAUNCH => transfers(direction(kind), bytes);
    hipMemcpy2D(to, to_pitch, from, from_pitch, wide, high, kind) LAUNCH => transfers(direction(kind), wide.wrapping_mul(high));
    hipMemcpy2DAsync(to, to_pitch, from, from_pitch, wide, high, kind, stream) LAUNCH => transfers(direction(kind), wide.wrapping_mul(high));
    hipMemcpy3D(copy) LAUNCH => transfers(None, 0);
    hipMemcpy3DAsync(copy, stream) LAUNCH => transfers(None, 0);
    hipMemset(to, value, bytes) LAUNCH => transfers(Some(FILL), bytes);
    hipMemsetAsync(to, value, bytes, stream) LAUNCH => transfers(Some(FILL), bytes);
    hipMemsetD8(to, value, count) LAUNCH => transfers(Some(FILL), count);
    hipMemsetD16(to, value, count) LAUNCH => transfers(Some(FILL), count.wrapping_mul(2));
    hipMemsetD32(to, value, count) LAUNCH => transfers(Some(FILL), count.wrapping_mul(4));
    hipMemsetD8Async(to, value, count, stream) LAUNCH => transfers(Some(FILL), count);
    hipMemsetD16Async(to, value, count, stream) LAUNCH => transfers(Some(FILL), count.wrapping_mul(2));
    hipMemsetD32Async(to, value, count, stream) LAUNCH => transfers(Some(FILL), count.wrapping_mul(4));
    hipMemset2D(to, pitch, value, wide, high) LAUNCH => transfers(Some(FILL), wide.wrapping_mul(high));
    hipMemset2DAsync(to, pitch, value, wide, high, stream) LAUNCH => transfers(Some(FILL), wide.wrapping_mul(high));

    hipDeviceSynchronize() DEVICE_WAIT => reports();
    hipStreamSynchronize(stream) DEVICE_WAIT => reports();
    hipStreamSynchronize_spt as hipStreamSynchronize(stream) DEVICE_WAIT => reports();
    hipEventSynchronize(event) DEVICE_WAIT => reports();
    hipStreamQuery(stream) DEVICE_CALL => polls();
    hipEventQuery(event) DEVICE_CALL => polls();

    hipInit(flags) DEVICE_CALL => reports();
    hipGetDeviceCount(count) DEVICE_CALL => reports();
    hipSetDevice(device) DEVICE_CALL => reports();
    hipDeviceReset() DEVICE_CALL => reports();
    hipGetDeviceProperties(properties, device) DEVICE_CALL => reports();
    hipGetDevicePropertiesR0600 as hipGetDeviceProperties(properties, device) DEVICE_CALL => reports();
    hipDeviceEnablePeerAccess(device, flags) DEVICE_CALL => reports();
    hipMalloc(result, bytes) DEVICE_CALL => reports();
    hipMallocPitch(result, pitch, wide, high) DEVICE_CALL => reports();
    hipMallocManaged(result, bytes, flags) DEVICE_CALL => reports();
    hipMallocAsync(result, bytes, stream) DEVICE_CALL => reports();
    hipExtMallocWithFlags(result, bytes, flags) DEVICE_CALL => reports();
    hipHostMalloc(result, bytes, flags) DEVICE_CALL => reports();
    hipHostRegister(address, bytes, flags) DEVICE_CALL => reports();
    hipHostUnregister(address) DEVICE_CALL => reports();
    hipFree(address) DEVICE_CALL => reports();
    hipFreeAsync(address, stream) DEVICE_CALL => reports();
    hipHostFree(address) DEVICE_CALL => reports();
    hipMemGetInfo(free, all) DEVICE_CALL => reports();
    hipMemAdvise(address, bytes, advice, device) DEVICE_CALL => reports();
    hipMemPrefetchAsync(address, bytes, device, stream) DEVICE_CALL => reports();
    hipStreamCreate(result) DEVICE_CALL => reports();
    hipStreamCreateWithFlags(result, flags) DEVICE_CALL => reports();
    hipStreamCreateWithPriority(result, flags, priority) DEVICE_CALL => reports();
    hipStreamDestroy(stream) DEVICE_CALL => reports();
    hipStreamWaitEvent(stream, event, flags) DEVICE_CALL => reports();
    hipStreamAddCallback(stream, callback, data, flags) DEVICE_CALL => reports();
    hipStreamBeginCapture(stream, mode) DEVICE_CALL => reports();
    hipStreamEndCapture(stream, graph) DEVICE_CALL => reports();
    hipEventCreate(result) DEVICE_CALL => reports();
    hipEventCreateWithFlags(result, flags) DEVICE_CALL => reports();
    hipEventRecord(event, stream) DEVICE_CALL => reports();
    hipEventElapsedTime(result, start, stop) DEVICE_CALL => reports();
    hipEventDestroy(event) DEVICE_CALL => reports();
    hipModuleLoad(result, path) DEVICE_CALL => reports();
    hipModuleLoadData(result, image) DEVICE_CALL => reports();
    hipModuleLoadDataEx(result, image, count, options, values) DEVICE_CALL => reports();
    hipModuleGetFunction(result, module, name) DEVICE_CALL => reports();
    hipModuleUnload(module) DEVICE_CALL => reports();
    hipGraphInstantiate(result, graph, node, log, bytes) DEVICE_CALL => reports();
    hipGraphExecDestroy(graph) DEVICE_CALL => reports();
}

/// By `hipMemcpyKind`.
fn direction(kind: usize) -> Option<&'static str> {
    [transfer::ON_HOST, TO_DEVICE, TO_HOST, ON_DEVICE].get(int(kind) as usize).copied()
}

// Shapes, which HSA's calls have too. Each is unsafe as `Call::pass` is.

pub unsafe fn reports(call: Call<impl Parameters>) -> usize {
    // SAFETY: see above.
    unsafe { plain(call, [0], |status| [int(status)]) }
}

unsafe fn polls(call: Call<impl Parameters>) -> usize {
    // SAFETY: see above.
    let returned = unsafe { call.make([0]) };
    match int(returned.result) {
        NOT_READY => returned.record_failed_poll(&[0]),
        status => returned.record([status]),
    }
}

pub unsafe fn transfers(
    call: Call<impl Parameters>,
    name: Option<&'static str>,
    bytes: usize,
) -> usize {
    // SAFETY: see above.
    launching(name, bytes as u64, |launch| unsafe {
        plain(call, [0, launch], |status| [int(status), launch])
    })
}

unsafe fn launches(call: Call<impl Parameters>) -> usize {
    // SAFETY: see above.
    unsafe { transfers(call, None, 0) }
}
