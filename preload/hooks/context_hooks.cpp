// The lives of contexts and streams, and stream capture.
#include "preload/hooks/call.h"
#include "preload/hooks/hook_table.h"
#include "preload/hooks/streams.h"
#include "preload/lifecycle.h"

namespace cupti_exporter {
namespace {

void Close(Context context) {
  if (!context) return;
  process->contexts.Close(context);
  process->sampler.Forget(context);
  process->memory.RemoveOwnedBy(context.serial);
  process->kernel_shapes.Clear();  // Its modules are gone, and their addresses free for reuse.
}

// The sampler must not read a context's events while the call destroys them.
template <typename Handle, typename Bookkeeping>
CUresult Ending(const Call& call, Handle handle, Bookkeeping bookkeeping) {
  std::unique_lock<std::mutex> paused;
  Guarded([&] { paused = process->sampler.Pause(); });
  return OnSuccess(call.Timed(handle), bookkeeping);
}

// The device is the last argument of every ABI.
template <typename... Rest>
CUresult Opening(const Call& call, ContextKind kind, CUcontext* context, Rest... rest) {
  const CUdevice device = std::get<sizeof...(Rest) - 1>(std::tuple(rest...));
  Guarded([&] { BeforeContextOn(device); });
  return OnSuccess(call.Timed(context, rest...), [&] {
    process->contexts.Open(*context, GpuOf(device), kind);
    AfterContextOn(device);
  });
}

bool PrimaryIsActive(CUdevice device) {
  unsigned flags = 0;
  int active = 0;
  return process->driver.primaryCtxGetState(device, &flags, &active) == CUDA_SUCCESS && active != 0;
}

// Held across each call that may start or end the primary context, so that we see its lives in the
// driver's order.
std::unique_lock<std::mutex> LockPrimary(CUdevice device) {
  return std::unique_lock(process->primary_mutexes[static_cast<std::size_t>(device) % kMaxGpus]);
}

// Green contexts are parts of the primary one.
void ClosePrimary(CUdevice device) {
  for (const ContextKind kind : {ContextKind::kGreen, ContextKind::kPrimary}) {
    while (const Context context = process->contexts.Any(GpuOf(device), kind)) Close(context);
  }
}

CUresult PrimaryRetain(CUcontext* context, CUdevice device) {
  const Call call;
  const auto lock = LockPrimary(device);
  return Opening(call, ContextKind::kPrimary, context, device);
}

CUresult PrimaryRelease(CUdevice device) {
  const Call call;
  const auto lock = LockPrimary(device);
  return Ending(call, device, [&] {
    if (!PrimaryIsActive(device)) ClosePrimary(device);
  });
}

CUresult PrimaryReset(CUdevice device) {
  const Call call;
  const auto lock = LockPrimary(device);
  return Ending(call, device, [&] { ClosePrimary(device); });
}

template <typename... Rest>
CUresult Create(CUcontext* context, Rest... rest) {
  return Opening(Call(), ContextKind::kCreated, context, rest...);
}

CUresult Destroy(CUcontext handle) {
  const Call call;
  const Context context = process->contexts.Find(handle);
  return Ending(call, handle, [&] { Close(context); });
}

// cuCtxDetach, which PyCUDA uses, destroys a created context when it drops the last use. The
// context must be current, and stays so unless it was destroyed.
CUresult Detach(CUcontext handle) {
  const Call call;
  const Context context = process->contexts.Find(handle);
  return Ending(call, handle, [&] {
    CUcontext current = nullptr;
    process->driver.ctxGetCurrent(&current);
    if (current != handle && context.kind == ContextKind::kCreated) Close(context);
  });
}

// A green context holds the primary one open. Its streams report the handle of cuCtxFromGreenCtx.
CUresult GreenCreate(CUgreenCtx* green, CUdevResourceDesc resources, CUdevice device,
                     unsigned flags) {
  const Call call;
  const auto lock = LockPrimary(device);
  return OnSuccess(call.Timed(green, resources, device, flags), [&] {
    const Driver& driver = process->driver;
    CUcontext handle = nullptr;
    if (PrimaryIsActive(device) && driver.primaryCtxRetain(&handle, device) == CUDA_SUCCESS) {
      driver.primaryCtxRelease(device);
      process->contexts.Open(handle, GpuOf(device), ContextKind::kPrimary);
    }
    if (driver.ctxFromGreenCtx(&handle, *green) == CUDA_SUCCESS) {
      process->contexts.Open(handle, GpuOf(device), ContextKind::kGreen);
    }
  });
}

CUresult GreenDestroy(CUgreenCtx green) {
  const Call call;
  CUcontext handle = nullptr;
  process->driver.ctxFromGreenCtx(&handle, green);
  const Context context = process->contexts.Find(handle);
  const auto lock = LockPrimary(context.gpu);
  return Ending(call, green, [&] {
    Close(context);
    if (context && !PrimaryIsActive(context.gpu)) ClosePrimary(context.gpu);
  });
}

CUresult StreamDestroy(CUstream stream) {
  const Call call;
  Guarded([&] { process->contexts.Forget(stream); });
  return call.Timed(stream);
}

template <typename... Rest>
CUresult BeginCapture(CUstream stream, Rest... rest) {
  const Call call;
  ++process->captures;
  const CUresult result = call.Timed(stream, rest...);
  if (result != CUDA_SUCCESS) --process->captures;
  return result;
}

// A capture that was invalidated ends with an error, and a call from the wrong thread ends none.
CUresult EndCapture(CUstream stream, CUgraph* graph) {
  const Call call;
  const bool was_capturing = IsCapturing(call.Stream(stream));
  const CUresult result = call.Timed(stream, graph);
  if (was_capturing && !IsCapturing(call.Stream(stream))) --process->captures;
  return result;
}

}  // namespace

std::span<const Hook> ContextHooks() {
  static const std::array kHooks = {
      HOOK(cuDevicePrimaryCtxRetain, , 7000, PrimaryRetain),
      EARLY_HOOK(cuDevicePrimaryCtxRelease, 7000, 11000, PrimaryRelease),
      HOOK(cuDevicePrimaryCtxRelease, _v2, 11000, PrimaryRelease),
      EARLY_HOOK(cuDevicePrimaryCtxReset, 7000, 11000, PrimaryReset),
      HOOK(cuDevicePrimaryCtxReset, _v2, 11000, PrimaryReset),
      EARLY_HOOK(cuCtxCreate, 2000, 3020, Create),
      HOOK(cuCtxCreate, _v2, 3020, Create),
      HOOK(cuCtxCreate, _v3, 11040, Create),
      HOOK(cuCtxCreate, _v4, 12050, Create),
      EARLY_HOOK(cuCtxDestroy, 2000, 4000, Destroy),
      HOOK(cuCtxDestroy, _v2, 4000, Destroy),
      HOOK(cuCtxDetach, , 2000, Detach),
      HOOK(cuGreenCtxCreate, , 12040, GreenCreate),
      HOOK(cuGreenCtxDestroy, , 12040, GreenDestroy),
      EARLY_HOOK(cuStreamDestroy, 2000, 4000, StreamDestroy),
      HOOK(cuStreamDestroy, _v2, 4000, StreamDestroy),
      Hook{"cuStreamBeginCapture", 10000, reinterpret_cast<void*>(&BeginCapture<>)},
      HOOK(cuStreamBeginCapture, _v2, 10010, BeginCapture),
      HOOK(cuStreamBeginCaptureToGraph, , 12030, BeginCapture),
      HOOK(cuStreamEndCapture, , 10000, EndCapture),
  };
  return kHooks;
}

}  // namespace cupti_exporter
