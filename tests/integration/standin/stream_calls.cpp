// Launches, waits, capture and ordered allocation. Compiled once for each kind of default stream.
#include "tests/integration/standin/gpu.h"
#include "tests/integration/standin/interruptions.h"

namespace standin {
namespace {

constexpr unsigned kMostThreadsInBlock = 1024;

Context* ContextOf(CUstream handle) {
  const Stream* stream = FindStream(handle);
  return stream != nullptr ? stream->context : nullptr;
}

CUresult Launch(CUfunction handle, const Dimensions& grid, const Dimensions& block, unsigned shared,
                CUstream stream) {
  auto* function = As<Function>(handle);
  if (function == nullptr || !function->live) return CUDA_ERROR_INVALID_HANDLE;
  if (block[0] * block[1] * block[2] > kMostThreadsInBlock) return CUDA_ERROR_INVALID_VALUE;
  function->loaded = true;
  return Submit(FindStream(stream), {.type = CU_GRAPH_NODE_TYPE_KERNEL,
                                     .function = function,
                                     .grid = grid,
                                     .block = block,
                                     .shared_bytes = shared});
}

}  // namespace

extern "C" {

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                        CUstream stream, void** /*arguments*/, void** /*extra*/) {
  return Launch(function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared, stream);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned shared, CUstream stream,
                                   void** /*arguments*/) {
  return Launch(function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, shared, stream);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** /*arguments*/,
                          void** /*extra*/) {
  if (config == nullptr) return CUDA_ERROR_INVALID_VALUE;
  return Launch(function, {config->gridDimX, config->gridDimY, config->gridDimZ},
                {config->blockDimX, config->blockDimY, config->blockDimZ}, config->sharedMemBytes,
                config->hStream);
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn /*function*/, void* /*argument*/) {
  return Submit(FindStream(stream), {.type = CU_GRAPH_NODE_TYPE_HOST});
}

CUresult cuGraphInstantiateWithParams(CUgraphExec* handle, CUgraph graph,
                                      CUDA_GRAPH_INSTANTIATE_PARAMS* parameters) {
  parameters->result_out = CUDA_GRAPH_INSTANTIATE_SUCCESS;
  return cuGraphInstantiateWithFlags(handle, graph, parameters->flags);
}

CUresult cuGraphLaunch(CUgraphExec handle, CUstream stream) {
  return LaunchGraph(As<Graph>(handle), FindStream(stream));
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* handle) {
  Context* context = ContextOf(stream);
  return context != nullptr ? Give(handle, context) : CUDA_ERROR_INVALID_CONTEXT;
}

CUresult cuStreamGetCtx_v2(CUstream stream, CUcontext* handle, CUgreenCtx* green) {
  *green = nullptr;
  return cuStreamGetCtx(stream, handle);
}

CUresult cuStreamQuery(CUstream stream) {
  if (const CUresult error = CheckUsable(ContextOf(stream))) return error;
  return IsBusy(FindStream(stream)) ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) { return Synchronize(FindStream(stream)); }

CUresult cuEventRecord(CUevent event, CUstream stream) {
  return RecordEvent(event, FindStream(stream));
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned /*flags*/) {
  return WaitForEvent(FindStream(stream), event);
}

CUresult cuStreamWaitValue32(CUstream stream, CUdeviceptr /*address*/, cuuint32_t /*value*/,
                             unsigned /*flags*/) {
  return PutMark(FindStream(stream));
}

CUresult cuStreamWriteValue32(CUstream stream, CUdeviceptr /*address*/, cuuint32_t /*value*/,
                              unsigned /*flags*/) {
  return PutMark(FindStream(stream));
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode /*mode*/) {
  return BeginCapture(FindStream(stream));
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph* graph) {
  return EndCapture(FindStream(stream), graph);
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  const Stream* stream = FindStream(handle);
  if (stream == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  *status = QueryCapture(stream);
  ProlongInterruption();
  return CUDA_SUCCESS;
}

#ifndef CUDA_API_PER_THREAD_DEFAULT_STREAM
#undef cuStreamGetCaptureInfo
CUresult cuStreamGetCaptureInfo(CUstream handle, CUstreamCaptureStatus* status, cuuint64_t* id) {
  if (const Graph* capture = CaptureOf(FindStream(handle))) *id = capture->id;
  return cuStreamIsCapturing(handle, status);
}
#endif

// Pools belong to a device, so their memory outlives the context.
CUresult cuMemAllocAsync(CUdeviceptr* address, std::size_t bytes, CUstream stream) {
  if (const CUresult error = CheckUsable(ContextOf(stream))) return error;
  if (CaptureOf(FindStream(stream)) != nullptr) {
    *address = CUdeviceptr{0x3000} << 32;
    return Submit(FindStream(stream),
                  {.type = CU_GRAPH_NODE_TYPE_MEM_ALLOC, .allocated_bytes = bytes});
  }
  return AllocateFromPool(address, bytes, DefaultPool(ContextOf(stream)->device));
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, std::size_t bytes, CUmemoryPool pool,
                                 CUstream stream) {
  if (const CUresult error = CheckUsable(ContextOf(stream))) return error;
  return AllocateFromPool(address, bytes, *As<MemoryPool>(pool));
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream /*stream*/) { return Free(address); }

CUresult cuMemsetD8Async(CUdeviceptr /*address*/, unsigned char /*value*/, std::size_t bytes,
                         CUstream stream) {
  return Submit(FindStream(stream), {.type = CU_GRAPH_NODE_TYPE_MEMSET, .memset_bytes = bytes});
}

}  // extern "C"
}  // namespace standin
