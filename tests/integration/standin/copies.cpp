// Copies of every shape. Compiled once for each kind of default stream.
#include "tests/integration/standin/gpu.h"

namespace standin {
namespace {

CUDA_MEMCPY3D Linear(CUdeviceptr to, CUdeviceptr from, std::size_t bytes,
                     CUmemorytype to_type = CU_MEMORYTYPE_UNIFIED,
                     CUmemorytype from_type = CU_MEMORYTYPE_UNIFIED) {
  CUDA_MEMCPY3D copy{};
  copy.dstMemoryType = to_type;
  copy.dstDevice = to;
  copy.srcMemoryType = from_type;
  copy.srcDevice = from;
  copy.WidthInBytes = bytes;
  copy.Height = copy.Depth = 1;
  return copy;
}

CUresult Queue(const CUDA_MEMCPY3D& copy, CUstream stream) {
  return Submit(FindStream(stream), {.type = CU_GRAPH_NODE_TYPE_MEMCPY, .copy = copy});
}

CUdeviceptr At(CUarray array, std::size_t offset) {
  return reinterpret_cast<CUdeviceptr>(array) + offset;
}

CUresult Wait(CUresult queued) {
  return queued != CUDA_SUCCESS ? queued : cuStreamSynchronize(nullptr);
}

}  // namespace

// cuda.h has moved this name on to the ABI of CUDA 13.
extern "C" CUresult BatchOfCuda12(CUdeviceptr* to, CUdeviceptr* from, std::size_t* sizes,
                                  std::size_t count, CUmemcpyAttributes* attributes,
                                  std::size_t* starts, std::size_t attribute_count,
                                  std::size_t* failed_index, CUstream stream)
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
    __asm__("cuMemcpyBatchAsync_ptsz");
#else
    __asm__("cuMemcpyBatchAsync");
#endif

extern "C" {

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return Queue(Linear(to, from, bytes), stream);
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, std::size_t bytes) {
  return Wait(cuMemcpyAsync(to, from, bytes, nullptr));
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, std::size_t bytes, CUstream stream) {
  CUDA_MEMCPY3D copy = Linear(to, 0, bytes, CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST);
  copy.srcHost = from;
  return Queue(copy, stream);
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, std::size_t bytes) {
  return Wait(cuMemcpyHtoDAsync(to, from, bytes, nullptr));
}

CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  CUDA_MEMCPY3D copy = Linear(0, from, bytes, CU_MEMORYTYPE_HOST, CU_MEMORYTYPE_DEVICE);
  copy.dstHost = to;
  return Queue(copy, stream);
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, std::size_t bytes) {
  return Wait(cuMemcpyDtoHAsync(to, from, bytes, nullptr));
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, std::size_t bytes, CUstream stream) {
  return Queue(Linear(to, from, bytes, CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_DEVICE), stream);
}

CUresult cuMemcpyDtoD(CUdeviceptr to, CUdeviceptr from, std::size_t bytes) {
  return cuMemcpyDtoDAsync(to, from, bytes, nullptr);
}

CUresult cuMemcpyHtoA(CUarray to, std::size_t offset, const void* from, std::size_t bytes) {
  return cuMemcpyHtoD(At(to, offset), from, bytes);
}

CUresult cuMemcpyAtoH(void* to, CUarray from, std::size_t offset, std::size_t bytes) {
  return cuMemcpyDtoH(to, At(from, offset), bytes);
}

CUresult cuMemcpyDtoA(CUarray to, std::size_t offset, CUdeviceptr from, std::size_t bytes) {
  return cuMemcpyDtoD(At(to, offset), from, bytes);
}

CUresult cuMemcpyAtoD(CUdeviceptr to, CUarray from, std::size_t offset, std::size_t bytes) {
  return cuMemcpyDtoD(to, At(from, offset), bytes);
}

CUresult cuMemcpyAtoA(CUarray to, std::size_t to_offset, CUarray from, std::size_t from_offset,
                      std::size_t bytes) {
  return cuMemcpyDtoD(At(to, to_offset), At(from, from_offset), bytes);
}

CUresult cuMemcpyPeerAsync(CUdeviceptr to, CUcontext /*to_context*/, CUdeviceptr from,
                           CUcontext /*from_context*/, std::size_t bytes, CUstream stream) {
  return cuMemcpyDtoDAsync(to, from, bytes, stream);
}

CUresult cuMemcpyPeer(CUdeviceptr to, CUcontext /*to_context*/, CUdeviceptr from,
                      CUcontext /*from_context*/, std::size_t bytes) {
  return cuMemcpyDtoD(to, from, bytes);
}

CUresult cuMemcpy2DAsync(const CUDA_MEMCPY2D* plane, CUstream stream) {
  if (plane == nullptr) return CUDA_ERROR_INVALID_VALUE;
  CUDA_MEMCPY3D copy = Linear(plane->dstDevice, plane->srcDevice, plane->WidthInBytes,
                              plane->dstMemoryType, plane->srcMemoryType);
  copy.dstHost = plane->dstHost;
  copy.srcHost = plane->srcHost;
  copy.Height = plane->Height;
  return Queue(copy, stream);
}

CUresult cuMemcpy2D(const CUDA_MEMCPY2D* plane) { return Wait(cuMemcpy2DAsync(plane, nullptr)); }

CUresult cuMemcpy2DUnaligned(const CUDA_MEMCPY2D* plane) { return cuMemcpy2D(plane); }

CUresult cuMemcpy3DAsync(const CUDA_MEMCPY3D* copy, CUstream stream) {
  return copy != nullptr ? Queue(*copy, stream) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemcpy3D(const CUDA_MEMCPY3D* copy) { return Wait(cuMemcpy3DAsync(copy, nullptr)); }

CUresult cuMemcpy3DPeerAsync(const CUDA_MEMCPY3D_PEER* copy, CUstream stream) {
  return cuMemcpyDtoDAsync(copy->dstDevice, copy->srcDevice,
                           copy->WidthInBytes * copy->Height * copy->Depth, stream);
}

CUresult cuMemcpyBatchAsync(CUdeviceptr* to, CUdeviceptr* from, std::size_t* sizes,
                            std::size_t count, CUmemcpyAttributes* /*attributes*/,
                            std::size_t* /*starts*/, std::size_t /*attribute_count*/,
                            CUstream stream) {
  for (std::size_t i = 0; i < count; ++i) {
    if (const CUresult error = cuMemcpyAsync(to[i], from[i], sizes[i], stream)) return error;
  }
  return CUDA_SUCCESS;
}

CUresult BatchOfCuda12(CUdeviceptr* to, CUdeviceptr* from, std::size_t* sizes, std::size_t count,
                       CUmemcpyAttributes* attributes, std::size_t* starts,
                       std::size_t attribute_count, std::size_t* failed_index, CUstream stream) {
  *failed_index = SIZE_MAX;
  return cuMemcpyBatchAsync(to, from, sizes, count, attributes, starts, attribute_count, stream);
}

CUresult cuMemcpy3DBatchAsync(std::size_t count, CUDA_MEMCPY3D_BATCH_OP* operations,
                              unsigned long long /*flags*/, CUstream stream) {
  for (std::size_t i = 0; i < count; ++i) {
    const CUDA_MEMCPY3D_BATCH_OP& operation = operations[i];
    const CUextent3D& extent = operation.extent;
    if (const CUresult error = cuMemcpyAsync(operation.dst.op.ptr.ptr, operation.src.op.ptr.ptr,
                                             extent.width * extent.height * extent.depth, stream)) {
      return error;
    }
  }
  return CUDA_SUCCESS;
}

}  // extern "C"
}  // namespace standin
