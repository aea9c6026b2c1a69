// The machine behind the stand-in driver: two GPUs that move no data and only keep time.
//
// Work is asynchronous, and in order within a stream. A kernel takes 1 µs for each block, and a
// copy or memset 1 ns for each byte. Launches take as long to arrive as on a real GPU. A kernel
// named `fault` makes its context unusable.
//
// Objects are never freed, but their handles are given out again, as the real driver's are. A
// kernel launch takes no lock and allocates nothing, so a test can blame the shim for either.
#pragma once

#include <cuda.h>

#include <array>
#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <mutex>

#include "tests/integration/standin/gate.h"

namespace standin {

inline constexpr std::chrono::microseconds kPollingPeriod(100);

struct Context;
struct Graph;

struct Stream {
  std::atomic<bool> live = false;
  Context* context = nullptr;
  std::uint32_t id = 0;
  std::atomic<std::uint64_t> busy_until = 0;
  std::atomic<std::uint64_t> work_until = 0;  // Leaves out the marks.
  std::atomic<std::size_t> queue = 0;
  std::atomic<Gate*> gate = nullptr;  // The latest, as in Context and Event.
  std::atomic<std::uint64_t> timing_events = 0;
  Graph* capture = nullptr;
};

struct HardwareQueue {
  std::atomic<std::uint64_t> held_until = 0;
  std::atomic<std::uint64_t> busy_until = 0;
};

struct Context {
  std::atomic<bool> live = false;
  int device = 0;
  std::uint32_t id = 0;
  std::atomic<CUresult> fault = CUDA_SUCCESS;
  std::atomic<std::uint64_t> busy_until = 0;
  std::atomic<Gate*> gate = nullptr;
  std::array<HardwareQueue, 32> queues;
  Stream legacy_stream;
};

struct Function {
  std::atomic<bool> live = false;
  const void* module = nullptr;
  Context* context = nullptr;  // Null for a CUkernel, which belongs to no context.
  const char* name = nullptr;
  std::atomic<bool> loaded = false;
  int registers = 0;
  int shared_bytes = 0;
};

// One operation of a stream, which is also what a graph's node is.
struct Work {
  CUgraphNodeType type{};
  Function* function = nullptr;
  Dimensions grid{};
  Dimensions block{};
  unsigned shared_bytes = 0;
  CUDA_MEMCPY3D copy{};
  std::uint64_t memset_bytes = 0;
  std::uint64_t allocated_bytes = 0;
  Graph* child = nullptr;
  const Work* original = nullptr;  // In an executable graph, the node that this is a copy of.
  bool enabled = true;
  CUevent event = nullptr;
  bool follows = true;          // It depends on the node before it in the list.
  const Work* after = nullptr;  // Or on this one.
};

struct Graph {
  std::atomic<bool> live = false;
  bool capturing = false;
  bool observed = false;
  bool spoiled = false;
  std::uint32_t id = 0;
  std::deque<Work> nodes;
};

struct Event {
  Context* context = nullptr;
  std::uint32_t context_id = 0;
  bool timing = false;
  Stream* stream = nullptr;  // Of a timing event's latest record.
  std::atomic<std::uint64_t> time = 0;
  std::atomic<Gate*> gate = nullptr;
  Graph* capture = nullptr;
};

// It keeps what is freed until a wait, and then what its threshold allows.
struct MemoryPool {
  std::atomic<bool> live = false;
  int device = 0;
  bool managed = false;
  std::atomic<std::uint64_t> threshold = 0;
  std::atomic<std::uint64_t> used = 0;
  std::atomic<std::uint64_t> reserved = 0;
};

// Never destroyed, because the shim still calls the driver while the process exits.
template <typename Object>
class Pool {
 public:
  Object* Take() {
    const std::lock_guard lock(mutex_);
    for (Object& object : *objects_) {
      if (!object.live.exchange(true)) return &object;
    }
    objects_->emplace_back().live = true;
    return &objects_->back();
  }

  template <typename Visit>
  void ForEach(Visit visit) {
    const std::lock_guard lock(mutex_);
    for (Object& object : *objects_) visit(object);
  }

  template <typename Predicate>
  void ReleaseIf(Predicate predicate) {
    ForEach([&](Object& object) {
      if (predicate(object)) object.live = false;
    });
  }

 private:
  std::mutex mutex_;
  std::deque<Object>* objects_ = new std::deque<Object>;
};

template <typename Object, typename Handle>
Object* As(Handle handle) {
  return reinterpret_cast<Object*>(handle);
}

template <typename Handle, typename Object>
CUresult Give(Handle* result, Object* object) {
  *result = reinterpret_cast<Handle>(object);
  return CUDA_SUCCESS;
}

// Where the real driver may crash, or corrupt memory and go on.
[[noreturn]] inline void Abort(const char* cause) {
  std::fprintf(stderr, "stand-in driver: %s\n", cause);
  std::abort();
}

// Files with stream arguments are compiled twice, and cuda.h renames their functions once.
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
constexpr bool kPerThread = true;
#else
constexpr bool kPerThread = false;
#endif

// devices.cpp
CUresult CheckDevice(CUdevice device);

// contexts.cpp
Context* CurrentContext();
std::uint32_t NewId();

// timeline.cpp
Stream* FindStream(CUstream handle, bool per_thread = kPerThread);
Stream* NewStream(Context* context);
CUresult CheckUsable(const Context* context);
CUresult Submit(Stream* stream, const Work& work);
CUresult WaitUntil(const Context* context, std::uint64_t time, Gate* gate);
CUresult Synchronize(const Stream* stream);
bool IsBusy(const Stream* stream);
bool IsHeld();
Gate* Behind(Gate* one, Gate* other);  // It is passed when both are.

// events.cpp
CUresult RecordEvent(CUevent handle, Stream* stream);
CUresult WaitForEvent(Stream* stream, CUevent handle);
CUresult PutMark(Stream* stream);

// captures.cpp
Graph* CaptureOf(const Stream* stream);
CUresult BeginCapture(Stream* stream);
CUresult EndCapture(Stream* stream, CUgraph* graph);
CUstreamCaptureStatus QueryCapture(const Stream* stream);
CUresult IntrudeOnCapture();
void NoteCallThatCapturesForbid();

// memory.cpp
CUresult Allocate(CUdeviceptr* address, std::size_t bytes, int device, const Context* owner,
                  bool managed = false, MemoryPool* pool = nullptr);
CUresult Free(CUdeviceptr address);
void FreeAllOf(const Context* context);
int DeviceAt(CUdeviceptr address);

// pools.cpp
CUresult AllocateFromPool(CUdeviceptr* address, std::size_t bytes, MemoryPool& pool);
MemoryPool& DefaultPool(int device);
void ReserveForGraphs(int device, std::size_t bytes);
void TrimPoolsAtWait();

// modules.cpp
void UnloadAllOf(const Context* context);

// queue.cpp
bool IsObserved();

// graphs.cpp
Graph* NewGraph();
CUresult LaunchGraph(Graph* graph, Stream* stream);

}  // namespace standin
