// Streams, how long each piece of work takes, and the controls that tests use.
#include <cstdlib>
#include <string_view>
#include <thread>
#include <utility>

#include "tests/integration/standin/interruptions.h"
#include "tests/integration/standin/queue.h"

namespace standin {
namespace {

constexpr std::uint64_t kNanosecondsPerBlock = 1000;
constexpr std::uint64_t kLaunchLatency = 4600;
constexpr std::uint64_t kGapBetweenLaunches = 870;

Pool<Stream> streams;
std::atomic<bool> launches_block = std::getenv("CUDA_LAUNCH_BLOCKING") != nullptr;
std::atomic<bool> held = false;
std::atomic<std::uint64_t> kernel_digest = 0;
enum class Pause { kNone, kWanted, kUnderWay };
std::atomic<Pause> launch_pause = Pause::kNone;
thread_local CUresult injected_error = CUDA_SUCCESS;
thread_local Gate* next_gate = nullptr;
thread_local Stream* thread_stream = nullptr;  // Its work may outlast the thread.

Gate& NewGate() {
  static std::mutex gates_mutex;
  static auto& gates = *new std::deque<Gate>;
  const std::lock_guard lock(gates_mutex);
  return gates.emplace_back();
}

void PutGate(Stream& stream, Gate& gate) {
  gate.earlier[0] = stream.gate;
  gate.reached_at = stream.busy_until.load();
  stream.gate = &gate;
  stream.context->gate = Behind(stream.context->gate, &gate);
}

int DeviceOf(CUmemorytype type, CUdeviceptr address) {
  return type == CU_MEMORYTYPE_HOST ? kHost : DeviceAt(address);
}

// `step` has what only the first piece of a launch pays.
void Run(Stream& stream, const Work& work, Activity activity, Step& step) {
  Context& context = *stream.context;
  std::uint64_t duration = 0;
  if (!work.enabled) return;
  if (work.event != nullptr) RecordEvent(work.event, &stream);
  if (work.type == CU_GRAPH_NODE_TYPE_GRAPH) {
    if (work.child->spoiled) context.fault = CUDA_ERROR_ILLEGAL_ADDRESS;
    if (activity.graph_id == 0) activity.graph_id = work.child->id;
    for (const Work& node : work.child->nodes) Run(stream, node, activity, step);
    return;
  }
  if (work.type == CU_GRAPH_NODE_TYPE_KERNEL) {
    activity.kind = Activity::Kind::kKernel;
    activity.name = work.function->name;
    activity.grid = work.grid;
    activity.block = work.block;
    duration = kNanosecondsPerBlock * work.grid[0] * work.grid[1] * work.grid[2];
    kernel_digest.store(kernel_digest.load(std::memory_order_relaxed) * 31 + work.grid[0],
                        std::memory_order_relaxed);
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
    if (work.type == CU_GRAPH_NODE_TYPE_MEM_ALLOC)
      ReserveForGraphs(context.device, work.allocated_bytes);
    return;
  }
  step.duration = duration;
  activity.start = Enqueue(stream, std::exchange(step, {}));
  stream.work_until = activity.end = activity.start + duration;
  Notify(activity);
}

}  // namespace

Stream* FindStream(CUstream handle, bool per_thread) {
  if (handle == nullptr) handle = per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
  if (handle != CU_STREAM_PER_THREAD && handle != CU_STREAM_LEGACY) return As<Stream>(handle);
  Context* context = CurrentContext();
  if (context == nullptr) return nullptr;
  if (handle == CU_STREAM_LEGACY) return &context->legacy_stream;
  if (thread_stream == nullptr) thread_stream = NewStream(context);
  thread_stream->context = context;
  return thread_stream;
}

Stream* NewStream(Context* context) {
  Stream* stream = streams.Take();
  stream->context = context;
  stream->id = NewId();
  stream->capture = nullptr;
  stream->gate = nullptr;
  stream->busy_until = stream->work_until = 0;
  return stream;
}

CUresult CheckUsable(const Context* context) {
  if (const CUresult error = std::exchange(injected_error, CUDA_SUCCESS)) return error;
  if (context == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  return context->live ? context->fault.load() : CUDA_ERROR_CONTEXT_IS_DESTROYED;
}

CUresult Submit(Stream* stream, const Work& work) {
  Gate* gate = std::exchange(next_gate, nullptr);
  if (stream == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  if (const CUresult error = CheckUsable(stream->context)) return error;
  if (Graph* capture = CaptureOf(stream)) {
    capture->nodes.push_back(work);
    return CUDA_SUCCESS;
  }
  if (Pause wanted = Pause::kWanted;
      launch_pause == wanted && launch_pause.compare_exchange_strong(wanted, Pause::kUnderWay)) {
    while (launch_pause == Pause::kUnderWay) std::this_thread::sleep_for(kPollingPeriod);
  }
  const std::uint32_t correlation_id = NewId();
  if (IsObserved()) {
    const std::uint64_t now = Now();
    Notify({.kind = Activity::Kind::kDriverCall,
            .start = now,
            .end = now,
            .correlation_id = correlation_id});
  }
  Step step{.latency = kLaunchLatency, .gap = kGapBetweenLaunches};
  const std::uint64_t called = Now();
  Run(*stream, work,
      {.device = stream->context->device,
       .context_id = stream->context->id,
       .stream_id = stream->id,
       .correlation_id = correlation_id},
      step);
  if (gate != nullptr) PutGate(*stream, *gate);
  NoteHandOver(called, stream->work_until);
  return launches_block ? Synchronize(stream) : CUDA_SUCCESS;
}

CUresult WaitUntil(const Context* context, std::uint64_t time, Gate* gate) {
  const std::uint64_t since = Now();
  constexpr std::uint64_t kEndless = 60'000'000'000;
  while (Now() + kEndless < time) std::this_thread::sleep_for(NapAfter(since));
  while (held || Now() < time) std::this_thread::sleep_for(kPollingPeriod);
  while (!IsPassed(gate)) std::this_thread::sleep_for(NapAfter(since));
  TrimPoolsAtWait();
  return CheckUsable(context);
}

CUresult Synchronize(const Stream* stream) {
  if (stream == nullptr) return CUDA_ERROR_INVALID_CONTEXT;
  return WaitUntil(stream->context, stream->busy_until, stream->gate);
}

bool IsBusy(const Stream* stream) {
  return held || Now() < stream->busy_until || !IsPassed(stream->gate);
}

bool IsHeld() { return held; }

Gate* Behind(Gate* one, Gate* other) {
  if (IsPassed(one) || IsPassed(other)) return IsPassed(one) ? other : one;
  Gate& both = NewGate();
  both.earlier = {one, other};
  both.reached_at = 0;
  both.open = true;
  return &both;
}

extern "C" {

Gate* standinGateNextLaunch() { return next_gate = &NewGate(); }

CUresult cuStreamCreate(CUstream* handle, unsigned /*flags*/) {
  if (const CUresult error = CheckUsable(CurrentContext())) return error;
  return Give(handle, NewStream(CurrentContext()));
}

CUresult cuStreamDestroy(CUstream handle) {
  As<Stream>(handle)->live = false;
  return CUDA_SUCCESS;
}

// As CUDA_LAUNCH_BLOCKING does: a launch returns when its stream has finished.
CUresult standinBlockLaunches(int block) {
  launches_block = block != 0;
  return CUDA_SUCCESS;
}

// The next launch stops inside the driver, before its work is queued.
CUresult standinPauseNextLaunch() {
  launch_pause = Pause::kWanted;
  return CUDA_SUCCESS;
}

CUresult standinAwaitPausedLaunch() {
  while (launch_pause != Pause::kUnderWay) std::this_thread::sleep_for(kPollingPeriod);
  return CUDA_SUCCESS;
}

CUresult standinResumeLaunch() {
  launch_pause = Pause::kNone;
  return CUDA_SUCCESS;
}

// Depends on the blocks and the order of all kernels so far, if one thread launches them.
CUresult standinKernelDigest(std::uint64_t* digest) {
  *digest = kernel_digest;
  return CUDA_SUCCESS;
}

// Plays another process that has the GPU for this long from now.
CUresult standinLoseGpu(std::uint64_t nanoseconds) {
  HoldQueuesUntil(*CurrentContext(), Now() + nanoseconds);
  return CUDA_SUCCESS;
}

// While held, no wait returns and no stream or event is ready.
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
  Notify({.kind = Activity::Kind::kRuntimeCall,
          .start = now - nanoseconds,
          .end = now,
          .correlation_id = NewId(),
          .callback_id = callback_id});
  return CUDA_SUCCESS;
}

}  // extern "C"
}  // namespace standin
