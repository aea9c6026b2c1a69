// Streams and events, when each piece of work runs, and the controls that tests use.
#include <algorithm>
#include <string_view>
#include <thread>
#include <utility>

#include "tests/integration/standin/gpu.h"

namespace standin {
namespace {

constexpr std::uint64_t kNanosecondsPerBlock = 1000;

Pool<Stream> streams;
std::atomic<Observer> observer = nullptr;
std::atomic<bool> held = false;
thread_local CUresult injected_error = CUDA_SUCCESS;
thread_local Stream thread_stream;

int DeviceOf(CUmemorytype type, CUdeviceptr address) {
  return type == CU_MEMORYTYPE_HOST ? kHost : DeviceAt(address);
}

void Run(Stream& stream, const Work& work, Activity activity) {
  Context& context = *stream.context;
  std::uint64_t duration = 0;
  if (!work.enabled) return;
  if (work.type == CU_GRAPH_NODE_TYPE_GRAPH) {
    if (activity.graph_id == 0) activity.graph_id = work.child->id;
    for (const Work& node : work.child->nodes) Run(stream, node, activity);
    return;
  }
  if (work.type == CU_GRAPH_NODE_TYPE_KERNEL) {
    activity.kind = Activity::Kind::kKernel;
    activity.name = work.function->name;
    activity.grid = work.grid;
    activity.block = work.block;
    duration = kNanosecondsPerBlock * work.grid[0] * work.grid[1] * work.grid[2];
    if (std::string_view(activity.name) == "fault") context.fault = CUDA_ERROR_ILLEGAL_ADDRESS;
  } else if (work.type == CU_GRAPH_NODE_TYPE_MEMCPY) {
    activity.kind = Activity::Kind::kCopy;
    activity.source = DeviceOf(work.copy.srcMemoryType, work.copy.srcDevice);
    activity.destination = DeviceOf(work.copy.dstMemoryType, work.copy.dstDevice);
    duration = activity.bytes = work.copy.WidthInBytes * work.copy.Height * work.copy.Depth;
  } else if (work.type == CU_GRAPH_NODE_TYPE_MEMSET) {
    activity.kind = Activity::Kind::kMemset;
    duration = activity.bytes = work.memset_bytes;
  } else {
    return;
  }

  std::uint64_t free_at = stream.busy_until;
  do {
    activity.start = std::max(Now(), free_at);
    activity.end = activity.start + duration;
  } while (!stream.busy_until.compare_exchange_weak(free_at, activity.end));
  std::uint64_t latest = context.busy_until;
  while (latest < activity.end && !context.busy_until.compare_exchange_weak(latest, activity.end)) {
  }
  if (const Observer notify = observer) notify(activity);
}

}  // namespace

Stream* FindStream(CUstream handle, bool per_thread) {
  if (handle == nullptr) handle = per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  if (handle != CU_STREAM_PER_THREAD && handle != CU_STREAM_LEGACY) return As<Stream>(handle);
  Context* context = CurrentContext();
  if (context == nullptr) return nullptr;
  if (handle == CU_STREAM_LEGACY) return &context->legacy_stream;
  if (thread_stream.id == 0) thread_stream.id = NewId();
  thread_stream.context = context;
  return &thread_stream;
}

Stream* NewStream(Context* context) {
  Stream* stream = streams.Take();
  stream->context = context;
  stream->id = NewId();
  stream->capture = nullptr;
  return stream;
}

Graph* CaptureOf(const Stream* stream) {
  return stream != nullptr && stream->capture != nullptr && stream->capture->capturing
             ? stream->capture
             : nullptr;
}

CUresult CheckUsable(const Context* context) {
  if (const CUresult error = std::exchange(injected_error, CUDA_SUCCESS)) return error;
  if (context == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  return context->live ? context->fault.load() : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult Submit(Stream* stream, const Work& work) {
  if (stream == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  if (const CUresult error = CheckUsable(stream->context)) return error;
  if (Graph* capture = CaptureOf(stream)) {
    capture->nodes.push_back(work);
  } else {
    Run(*stream, work,
        {.device = stream->context->device,
         .context_id = stream->context->id,
         .stream_id = stream->id,
         .correlation_id = NewId()});
  }
  return CUDA_SUCCESS;
}

CUresult WaitUntil(const Context* context, std::uint64_t time) {
  while (held || Now() < time) std::this_thread::sleep_for(std::chrono::microseconds(100));
  return CheckUsable(context);
}

bool IsHeld() { return held; }

extern "C" {

CUresult cuStreamCreate(CUstream* handle, unsigned /*flags*/) {
  if (const CUresult error = CheckUsable(CurrentContext())) return error;
  return Give(handle, NewStream(CurrentContext()));
}

CUresult cuStreamDestroy(CUstream handle) {
  As<Stream>(handle)->live = false;
  return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent* handle, unsigned /*flags*/) { return Give(handle, new Event); }

CUresult cuEventSynchronize(CUevent handle) {
  return WaitUntil(CurrentContext(), As<Event>(handle)->time);
}

void standinObserve(Observer new_observer) { observer = new_observer; }

// While held, no wait returns and no stream is ready.
CUresult standinHold(int hold) {
  held = hold != 0;
  return CUDA_SUCCESS;
}

// This thread's next launch, copy, allocation or wait fails. The shim makes none of its own.
CUresult standinFailNext(CUresult error) {
  injected_error = error;
  return CUDA_SUCCESS;
}

// Plays the CUDA runtime: one of its functions has just returned after this long.
CUresult standinRuntimeCall(std::uint32_t callback_id, std::uint64_t nanoseconds) {
  const std::uint64_t now = Now();
  if (const Observer notify = observer) {
    notify({.kind = Activity::Kind::kRuntimeCall,
            .start = now - nanoseconds,
            .end = now,
            .correlation_id = NewId(),
            .callback_id = callback_id});
  }
  return CUDA_SUCCESS;
}

}  // extern "C"
}  // namespace standin
