#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>

#include "preload/state/gpu_times.h"
#include "preload/state/handle_index.h"
#include "snapshot/clock.h"

namespace cupti_exporter {

// How the job uses one GPU's hardware queues, and whether a probe or a graph's twin may use one.
// launch_timer.h has the reasons. Any thread may call it.
//
// The driver gives each busy stream a queue of its own, for as long as it has one left.
class HardwareQueues {
 public:
  static constexpr int kUsual = 8;
  static constexpr int kMost = 32;

  // Before the first launch. `count` is what CUDA_DEVICE_MAX_CONNECTIONS sets.
  void SetCount(int count) { count_ = count; }
  int count() const { return count_; }

  // Before each launch that may be its stream's first. True if that launch ends the probes, and
  // must let the last one come back.
  bool NoteStream(std::uint64_t stream);
  int streams() const { return streams_; }

  // At least every two seconds for a stream that goes on running kernels.
  void NoteKernel(std::uint64_t stream, Nanos now);

  // Whether there are at least the usual eight queues, and kernels have lately used at most half
  // of those eight. The rest are left for streams that only copy or call back.
  bool HasRoomForTwin(Nanos now) const;

  // A probe counts from a TakeForProbe that returned true until its ReturnFromProbe.
  bool TakeForProbe();
  void ReturnFromProbe() { --probes_; }
  int probes() const { return probes_; }

  // As a context on this GPU begins or ends.
  void CountContexts(int change) { contexts_ += change; }

  // For each probe that comes back. It counts only if the job cannot have held it up itself, as it
  // can with one queue, or with several contexts that take turns.
  void NoteProbe(bool held_up);
  ProbeTally probe_tally() const { return {.held_up = held_up_, .all = returned_}; }

 private:
  bool HasSpare(int streams) const { return count_ == 1 || streams <= count_ / 2; }

  std::atomic<int> count_ = 0;
  // Sequentially consistent: either NoteStream's caller sees a probe, or TakeForProbe the stream.
  std::atomic<int> streams_ = 0;  // That the job has ever launched on, up to kMost + 1.
  std::atomic<int> probes_ = 0;
  std::atomic<int> contexts_ = 0;
  std::atomic<std::uint64_t> returned_ = 0;
  std::atomic<std::uint64_t> held_up_ = 0;
  std::mutex mutex_;
  HandleIndex<7> known_;

  // The latest streams with kernels. A lost update is made good by that stream's next one.
  struct Recent {
    std::atomic<std::uint64_t> stream = 0;
    std::atomic<Nanos> used = 0;
  };
  std::array<Recent, kUsual / 2 + 1> recent_;
};

}  // namespace cupti_exporter
