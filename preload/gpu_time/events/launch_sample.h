#pragma once

#include <memory>

#include "preload/gpu_time/events/launch_timer.h"
#include "preload/state/counters.h"

namespace cupti_exporter {

// Times the one launch that the thread makes between its constructor and Finish.
class LaunchSample {
 public:
  enum class Kind {
    kKernel,      // Or a graph, or other work that goes the way of kernels.
    kNewKernel,   // Its first launch, which loads it.
    kCopyEngine,  // A copy that neither waits for kernels' queues nor for the GPU's time slices.
    kBlocking,    // The call does the work, as with pageable memory.
  };

  struct Launch {
    Kind kind;
    LaunchTimer::Choice choice;
    Context context;
    CUstream stream;  // Valid, and not known to be capturing.
    ShapeId shape;
    std::uint64_t link;  // These two as in TimelineEntry. `link` is 0 if no timeline wants it.
    std::uint64_t size;
  };

  // `thread` is in a StreamUse of the launch's stream until after Finish.
  LaunchSample(LaunchTimer& timer, const CounterBlocks& threads, Counters& thread,
               const Launch& launch);

  // `returned` is when the driver's call did, or 0 if that was just now.
  void Finish(CUresult launched, Nanos returned);

  const Launch& launch() const { return launch_; }

  // After Finish. It is as in Record, or 0 if the launch went untimed.
  std::uint32_t number() const { return number_; }

 private:
  void Observe(Nanos returned);
  void ArrangeProbe();
  bool JobCannotTell() const;
  void HandOver(bool idle_stream);

  LaunchTimer& timer_;
  const CounterBlocks& threads_;
  Counters& thread_;
  const Launch launch_;
  std::shared_ptr<TimedLaunches> launches_;
  TimedLaunch* timed_ = nullptr;  // Null if the launch goes untimed after all.
  std::optional<std::uint64_t> others_before_;
  std::uint32_t number_ = 0;
};

}  // namespace cupti_exporter
