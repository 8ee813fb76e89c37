// Makes a few of Direct3D 12's objects through vkd3d. One call fails, and one object is never released.
#define COBJMACROS
#define INITGUID
#define WIDL_C_INLINE_WRAPPERS
#include <stdio.h>
#include <vkd3d_utils.h>

int main(void) {
  ID3D12Device *device;
  ID3D12Fence *fence;
  ID3D12Resource *kept, *none;
  if (D3D12CreateDevice(NULL, D3D_FEATURE_LEVEL_11_0, &IID_ID3D12Device, (void **)&device)) return 2;
  const ID3D12DeviceVtbl *methods = device->lpVtbl;
  D3D12_HEAP_PROPERTIES heap = {D3D12_HEAP_TYPE_UPLOAD};
  D3D12_RESOURCE_DESC buffer = {D3D12_RESOURCE_DIMENSION_BUFFER, 0, 4096, 1, 1, 1, 0, {1, 0}, D3D12_TEXTURE_LAYOUT_ROW_MAJOR};
  methods->CreateFence(device, 1ULL << 40, 0, &IID_ID3D12Fence, (void **)&fence);
  methods->CreateCommittedResource(device, &heap, 0, &buffer, D3D12_RESOURCE_STATE_GENERIC_READ, NULL, &IID_ID3D12Resource, (void **)&kept); /* leaks */
  HRESULT result = methods->CreateCommittedResource(device, &heap, 0, &buffer, 0, NULL, &IID_ID3D12Resource, (void **)&none); /* fails */
  printf("fence %llx width %d result %x\n", (long long)ID3D12Fence_GetCompletedValue(fence), (int)ID3D12Resource_GetDesc(kept).Width, result);
  ID3D12Fence_AddRef(fence), ID3D12Fence_Release(fence), ID3D12Fence_Release(fence);
  ID3D12Device_Release(device);
}
