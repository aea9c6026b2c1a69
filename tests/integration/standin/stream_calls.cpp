// Launches, waits, capture and ordered allocation. Compiled once for each kind of default stream.
#include <algorithm>

#include "tests/integration/standin/gpu.h"

namespace standin {
namespace {

constexpr unsigned kMostThreadsInBlock = 1024;

CUresult Launch(CUfunction handle, const Dimensions& grid, const Dimensions& block,
                CUstream stream) {
  auto* function = As<Function>(handle);
  if (function == nullptr || !function->live) return CUDA_ERROR_INVALID_HANDLE;
  if (block[0] * block[1] * block[2] > kMostThreadsInBlock) return CUDA_ERROR_INVALID_VALUE;
  return Submit(
      FindStream(stream),
      {.type = CU_GRAPH_NODE_TYPE_KERNEL, .function = function, .grid = grid, .block = block});
}

Context* ContextOf(CUstream handle) {
  const Stream* stream = FindStream(handle);
  return stream != nullptr ? stream->context : nullptr;
}

}  // namespace

extern "C" {

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned /*shared*/,
                        CUstream stream, void** /*arguments*/, void** /*extra*/) {
  return Launch(function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, stream);
}

CUresult cuLaunchCooperativeKernel(CUfunction function, unsigned grid_x, unsigned grid_y,
                                   unsigned grid_z, unsigned block_x, unsigned block_y,
                                   unsigned block_z, unsigned /*shared*/, CUstream stream,
                                   void** /*arguments*/) {
  return Launch(function, {grid_x, grid_y, grid_z}, {block_x, block_y, block_z}, stream);
}

CUresult cuLaunchKernelEx(const CUlaunchConfig* config, CUfunction function, void** /*arguments*/,
                          void** /*extra*/) {
  if (config == nullptr) return CUDA_ERROR_INVALID_VALUE;
  return Launch(function, {config->gridDimX, config->gridDimY, config->gridDimZ},
                {config->blockDimX, config->blockDimY, config->blockDimZ}, config->hStream);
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
  return Submit(FindStream(stream), {.type = CU_GRAPH_NODE_TYPE_GRAPH, .child = As<Graph>(handle)});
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
  return IsHeld() || Now() < FindStream(stream)->busy_until ? CUDA_ERROR_NOT_READY : CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream handle) {
  const Stream* stream = FindStream(handle);
  if (stream == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  return WaitUntil(stream->context, stream->busy_until);
}

CUresult cuEventRecord(CUevent event, CUstream handle) {
  const Stream* stream = FindStream(handle);
  if (stream == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  *As<Event>(event) = {stream->busy_until, CaptureOf(stream)};
  return CUDA_SUCCESS;
}

// Waiting for a captured event draws this stream into the capture.
CUresult cuStreamWaitEvent(CUstream handle, CUevent event, unsigned /*flags*/) {
  Stream* stream = FindStream(handle);
  if (stream == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  stream->busy_until = std::max(stream->busy_until.load(), As<Event>(event)->time);
  if (Graph* capture = As<Event>(event)->capture) stream->capture = capture;
  return CUDA_SUCCESS;
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode /*mode*/) {
  Stream* stream = FindStream(handle);
  if (stream == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  if (stream == &stream->context->legacy_stream) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
  stream->capture = NewGraph();
  stream->capture->capturing = true;
  return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  Stream* stream = FindStream(handle);
  Graph* capture = CaptureOf(stream);
  if (capture == nullptr) return CUDA_ERROR_ILLEGAL_STATE;
  capture->capturing = false;
  stream->capture = nullptr;
  return Give(graph, capture);
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  const Stream* stream = FindStream(handle);
  if (stream == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  *status = CaptureOf(stream) ? CU_STREAM_CAPTURE_STATUS_ACTIVE : CU_STREAM_CAPTURE_STATUS_NONE;
  return CUDA_SUCCESS;
}

// Pools belong to a device, so their memory outlives the context.
CUresult cuMemAllocAsync(CUdeviceptr* address, std::size_t bytes, CUstream stream) {
  if (const CUresult error = CheckUsable(ContextOf(stream))) return error;
  return Allocate(address, bytes, ContextOf(stream)->device, nullptr);
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr* address, std::size_t bytes, CUmemoryPool pool,
                                 CUstream stream) {
  if (const CUresult error = CheckUsable(ContextOf(stream))) return error;
  return Allocate(address, bytes, As<CUmemPoolProps>(pool)->location.id, nullptr);
}

CUresult cuMemFreeAsync(CUdeviceptr address, CUstream /*stream*/) { return Free(address); }

CUresult cuMemsetD8Async(CUdeviceptr /*address*/, unsigned char /*value*/, std::size_t bytes,
                         CUstream stream) {
  return Submit(FindStream(stream), {.type = CU_GRAPH_NODE_TYPE_MEMSET, .memset_bytes = bytes});
}

}  // extern "C"
}  // namespace standin
