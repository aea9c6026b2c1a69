// Launches, copies and virtual memory through a directly linked driver.
#include <cuda.h>

#include "checkpoint.h"
#include "empty_kernels.h"

namespace {

constexpr long long kBytes = (1 << 20) + 3;
Changes changes;
CUstream stream;
CUdeviceptr device;
char* pinned;

CUdeviceptr Address(const char* host) { return reinterpret_cast<CUdeviceptr>(host); }

void Finish(const char* phase) {
  CHECK(cuCtxSynchronize());
  changes.Checkpoint(phase);
}

void Launch() {
  LaunchAndWait(LoadKernel("from_module"), 40);
  // A launch also accepts a CUkernel, which belongs to no context.
  CUlibrary library;
  CUkernel kernel;
  CHECK(cuLibraryLoadData(&library, kEmptyKernels, nullptr, nullptr, 0, nullptr, nullptr, 0));
  CHECK(cuLibraryGetKernel(&kernel, library, "from_library"));
  const CUlaunchConfig config = {1, 1, 1, 1, 1, 1, 0, stream, nullptr, 0};
  for (int i = 0; i < 9; ++i) {
    CHECK(cuLaunchKernelEx(&config, reinterpret_cast<CUfunction>(kernel), nullptr, nullptr));
  }
  CHECK(cuMemsetD8Async(device, 1, kBytes, stream));
  changes.Launched("from_module", 40);
  changes.Launched("from_library", 9);
  changes.Add("calls:cuLaunchKernel", 40);
  changes.Add("calls:cuLaunchKernelEx", 9);
  Finish("launches");
}

void Copy() {
  CHECK(cuMemcpyHtoD(device, pinned, kBytes));
  CHECK(cuMemcpyDtoHAsync(pinned, device, 5000, stream));
  CHECK(cuMemcpyDtoD(device + 8192, device, 600));
  CHECK(cuMemcpy(Address(pinned + 8192), Address(pinned), 70));
  changes.Copied("host_to_device", kBytes);
  changes.Copied("device_to_host", 5000);
  changes.Copied("device_to_device", 600);
  changes.Copied("host_to_host", 70);

  CUDA_MEMCPY2D rows = {};
  rows.srcMemoryType = rows.dstMemoryType = CU_MEMORYTYPE_UNIFIED;
  rows.srcDevice = device;
  rows.dstDevice = Address(pinned);
  rows.srcPitch = rows.dstPitch = 512;
  rows.WidthInBytes = 40;
  rows.Height = 6;
  CHECK(cuMemcpy2DAsync(&rows, stream));
  changes.Copied("device_to_host", 40 * 6);

  CUDA_MEMCPY3D_BATCH_OP boxes[2] = {};
  for (CUDA_MEMCPY3D_BATCH_OP& box : boxes) {
    box.src.type = box.dst.type = CU_MEMCPY_OPERAND_TYPE_POINTER;
    box.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM;
    box.extent = {32, 4, 3};
  }
  boxes[0].src.op.ptr.ptr = Address(pinned);
  boxes[0].dst.op.ptr.ptr = device;
  boxes[1].src.op.ptr.ptr = device + 4096;
  boxes[1].dst.op.ptr.ptr = device + 8192;
  CHECK(cuMemcpy3DBatchAsync(2, boxes, 0, stream));
  changes.Copied("host_to_device", 32 * 4 * 3);
  changes.Copied("device_to_device", 32 * 4 * 3);
  Finish("copies");
}

void MapVirtualMemory() {
  CUmemAllocationProp properties = {};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  size_t page = 0;
  CHECK(cuMemGetAllocationGranularity(&page, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM));
  CUdeviceptr range;
  CUmemGenericAllocationHandle small, large;
  CHECK(cuMemAddressReserve(&range, 64 * page, 0, 0, 0));
  CHECK(cuMemCreate(&small, page, &properties, 0));
  CHECK(cuMemCreate(&large, 2 * page, &properties, 0));
  CHECK(cuMemMap(range, page, 0, small, 0));
  CHECK(cuMemMap(range + page, 2 * page, 0, large, 0));
  CHECK(cuMemMap(range + 3 * page, page, 0, small, 0));  // An alias takes no more memory.
  const CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CHECK(cuMemSetAccess(range, 4 * page, &access, 1));
  CHECK(cuMemcpyAsync(range + page + 16, Address(pinned), 12345, stream));
  changes.Add("memory:device", 3 * page);
  changes.Copied("host_to_device", 12345);
  Finish("virtual memory mapped");

  CHECK(cuMemRelease(small));
  CHECK(cuMemUnmap(range + 3 * page, page));
  Finish("a released handle that is still mapped");

  CHECK(cuMemUnmap(range, 3 * page));  // One call ends two mappings.
  changes.Add("memory:device", -page);
  Finish("an unmapped handle that is not yet released");

  CHECK(cuMemRelease(large));
  CHECK(cuMemAddressFree(range, 64 * page));
  changes.Add("memory:device", -2 * page);
  Finish("virtual memory released");
}

}  // namespace

int main() {
  CUcontext context;
  CHECK(cuInit(0));
  CHECK(cuDevicePrimaryCtxRetain(&context, 0));
  CHECK(cuCtxSetCurrent(context));
  CHECK(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
  CHECK(cuMemAlloc(&device, kBytes));
  CHECK(cuMemHostAlloc(reinterpret_cast<void**>(&pinned), kBytes, 0));
  changes.Add("contexts", 1);
  changes.Add("memory:device", kBytes);
  changes.Add("memory:pinned", kBytes);
  Finish("start");
  Launch();
  Copy();
  MapVirtualMemory();

  CHECK(cuMemFree(device));
  CHECK(cuMemFree(device) != CUDA_ERROR_INVALID_VALUE);
  CHECK(cuMemFreeHost(pinned));
  changes.Add("memory:device", -kBytes);
  changes.Add("memory:pinned", -kBytes);
  changes.Add("errors:cuMemFree", 1);
  Finish("freed, and once too often");
  return exit_status;
}
