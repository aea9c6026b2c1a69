// Allocations of every kind.
#include "preload/hooks/cuda/call.h"
#include "preload/hooks/cuda/describe_work.h"
#include "preload/hooks/cuda/hook_table.h"
#include "preload/hooks/cuda/memory_pools.h"
#include "preload/hooks/cuda/streams.h"
#include "preload/state/faults.h"

namespace cupti_exporter {
namespace {

// Memory that ends with the current context. That of a green context is the primary one's.
void AddOwned(std::uint64_t address, MemoryKind kind, std::uint64_t bytes, bool plain = false) {
  if (address == 0) return;  // What an allocation of no bytes returns.
  Context owner = CurrentContext();
  if (owner.kind == ContextKind::kGreen) owner = process->contexts.Primary(owner.gpu);
  UpdateMemoryPools();  // The driver may have taken the memory from them.
  process->memory.Add(address, {kind, owner.gpu, owner.serial, bytes, 0, plain});
}

template <MemoryKind kKind, typename Address, typename... Flags>
CUresult Allocate(Address* address, size_t bytes, Flags... flags) {
  return OnSuccess(Call().Requesting(bytes, address, bytes, flags...), [&] {
    AddOwned(AddressOf(*address), kKind, bytes, kKind != MemoryKind::kManaged);
  });
}

CUresult AllocatePitched(CUdeviceptr* address, size_t* pitch, size_t width, size_t height,
                         unsigned element_bytes) {
  return OnSuccess(Call().Timed(address, pitch, width, height, element_bytes),
                   [&] { AddOwned(*address, MemoryKind::kDevice, *pitch * height); });
}

CUresult Register(void* address, size_t bytes, unsigned flags) {
  return OnSuccess(Call().Timed(address, bytes, flags),
                   [&] { AddOwned(AddressOf(address), MemoryKind::kPinned, bytes, true); });
}

template <typename Descriptor>
CUresult CreateArray(CUarray* array, const Descriptor* of) {
  return OnSuccess(Call().Timed(array, of), [&] {
    std::uint64_t elements = of->Width * std::max<size_t>(of->Height, 1);
    if constexpr (requires { of->Depth; }) {
      // These two are backed later, by memory that cuMemCreate accounts for.
      if ((of->Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) != 0) return;
      elements *= std::max<size_t>(of->Depth, 1);
    }
    AddOwned(AddressOf(*array), MemoryKind::kDevice,
             elements * ElementBytes(of->Format, of->NumChannels));
  });
}

// Stream-ordered memory belongs to a pool, which outlives contexts. A captured allocation is only a
// node of a graph.
template <typename... Rest>
CUresult AllocateAsync(CUdeviceptr* address, size_t bytes, Rest... rest) {
  const Call call;
  CUstream stream = TrailingStream(call, rest...);
  return OnSuccess(call.Requesting(bytes, address, bytes, rest...), [&] {
    if (*address == 0 || IsCapturing(stream)) return;
    AddPooled(*address, bytes, ContextOf(stream).gpu);
    UpdateMemoryPools();
  });
}

template <typename... Arguments>
CUresult ChangePool(Arguments... arguments) {
  return OnSuccess(Call().Timed(arguments...), UpdateMemoryPools);
}

CUresult DestroyPool(CUmemoryPool pool) {
  const Call call;
  Guarded([&] { ForgetPool(pool); });
  return call.Timed(pool);
}

template <typename Address, typename... Stream>
CUresult Free(Address address, Stream... stream) {
  const Call call;
  const std::optional<Allocation> removed = process->memory.Remove(AddressOf(address));
  if (removed && removed->plain) process->epoch.End();
  const CUresult result = call.Timed(address, stream...);
  if (result != CUDA_SUCCESS && removed) {
    Guarded([&] { process->memory.Restore(AddressOf(address), *removed); });
  }
  UpdateMemoryPools();
  return result;
}

CUresult CreatePhysical(CUmemGenericAllocationHandle* handle, size_t bytes,
                        const CUmemAllocationProp* properties, unsigned long long flags) {
  return OnSuccess(Call().Requesting(bytes, handle, bytes, properties, flags), [&] {
    UpdateMemoryPools();
    const CUmemLocation& location = properties->location;
    process->memory.Create(*handle,
                           location.type == CU_MEM_LOCATION_TYPE_DEVICE
                               ? Allocation{MemoryKind::kDevice, GpuOf(location.id), 0, bytes}
                               : Allocation{MemoryKind::kPinned, 0, 0, bytes});
  });
}

CUresult RetainPhysical(CUmemGenericAllocationHandle* handle, void* address) {
  return OnSuccess(Call().Timed(handle, address),
                   [&] { process->memory.Retain(*handle, AddressOf(address)); });
}

// Before the call, as in Free. It fails only for a handle that is not there to release.
CUresult ReleasePhysical(CUmemGenericAllocationHandle handle) {
  const Call call;
  process->memory.Release(handle);
  return call.Timed(handle);
}

CUresult Map(CUdeviceptr address, size_t bytes, size_t offset, CUmemGenericAllocationHandle handle,
             unsigned long long flags) {
  return OnSuccess(Call().Timed(address, bytes, offset, handle, flags),
                   [&] { process->memory.Map(address, handle); });
}

CUresult Unmap(CUdeviceptr address, size_t bytes) {
  return OnSuccess(Call().Timed(address, bytes), [&] {
    process->memory.Unmap(address, bytes);
    process->epoch.End();
  });
}

}  // namespace

std::span<const Hook> MemoryHooks() {
  static const std::array kHooks = {
      HOOK(cuMemAlloc, _v2, 3020, Allocate<MemoryKind::kDevice>),
      HOOK(cuMemAllocManaged, , 6000, Allocate<MemoryKind::kManaged>),
      HOOK(cuMemAllocHost, _v2, 3020, Allocate<MemoryKind::kPinned>),
      HOOK(cuMemHostAlloc, , 2020, Allocate<MemoryKind::kPinned>),
      HOOK(cuMemAllocPitch, _v2, 3020, AllocatePitched),
      EARLY_HOOK(cuMemHostRegister, 4000, 6050, Register),
      HOOK(cuMemHostRegister, _v2, 6050, Register),
      HOOK(cuArrayCreate, _v2, 3020, CreateArray),
      HOOK(cuArray3DCreate, _v2, 3020, CreateArray),
      HOOK(cuMemAllocAsync, , 11020, AllocateAsync),
      HOOK(cuMemAllocFromPoolAsync, , 11020, AllocateAsync),
      HOOK(cuMemPoolTrimTo, , 11020, ChangePool),
      HOOK(cuMemPoolDestroy, , 11020, DestroyPool),
      HOOK(cuDeviceGraphMemTrim, , 11040, ChangePool),
      HOOK(cuGraphUpload, , 11010, ChangePool),
      HOOK(cuMemFree, _v2, 3020, Free),
      HOOK(cuMemFreeAsync, , 11020, Free),
      HOOK(cuMemFreeHost, , 2000, Free),
      HOOK(cuMemHostUnregister, , 4000, Free),
      HOOK(cuArrayDestroy, , 2000, Free),
      HOOK(cuMemCreate, , 10020, CreatePhysical),
      HOOK(cuMemRetainAllocationHandle, , 11000, RetainPhysical),
      HOOK(cuMemRelease, , 10020, ReleasePhysical),
      HOOK(cuMemMap, , 10020, Map),
      HOOK(cuMemUnmap, , 10020, Unmap),
  };
  return kHooks;
}

}  // namespace cupti_exporter
