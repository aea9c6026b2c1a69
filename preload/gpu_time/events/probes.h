#pragma once

#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "preload/calls/driver.h"
#include "preload/gpu_time/events/hardware_queues.h"
#include "preload/gpu_time/events/launch_timing.h"

namespace cupti_exporter {

// A probe is a timing event on an idle stream of our own, sent soon after a launch. It comes back
// when the GPU gets to it. If that is late, the launch was held up as well: the GPU was working for
// another process, or a shared hardware queue was waiting for another stream's kernel.
struct Probe {
  CUstream stream = nullptr;
  CUevent event = nullptr;
  Nanos sent = 0;
  Bounds back;  // For whoever polls.
};

// The probes of one context. What the driver holds for them ends with the context.
class Probes {
 public:
  Probes(const Driver& driver, CUcontext context, HardwareQueues& queues)
      : driver_(driver), context_(context), queues_(queues) {
    queues.CountContexts(1);
  }

  // Before any other call. Returns the launch latency of this machine, in well under a millisecond.
  Nanos MeasureLatency();

  // For any thread. Null if no queue is spare. With several queues only the wait for the whole GPU
  // shows, so a probe that is under way serves.
  std::shared_ptr<Probe> Send();

  // For one thread at a time.
  void Poll();
  bool under_way() const { return under_way_count_ != 0; }

  // Once, when the context has ended.
  void Abandon();

 private:
  const Driver& driver_;
  CUcontext context_;
  HardwareQueues& queues_;

  std::mutex mutex_;  // Never held during a driver call.
  std::vector<Probe> idle_;
  std::deque<std::shared_ptr<Probe>> under_way_;
  std::atomic<std::size_t> under_way_count_ = 0;
};

}  // namespace cupti_exporter
