#pragma once

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdint>
#include <utility>

#include "snapshot/clock.h"

namespace cupti_exporter {

// The share of recent time in which the job worked, and did not rest between requests. A server
// feels our cost in its requests, so the overhead budget is a share of that time only. One thread
// writes it, and any may read it. It reads no clock.
class ActiveShare {
 public:
  // With less, a job that seldom launches would get too few samples.
  static constexpr double kLeast = 0.1;

  // `rested_ns` is the total so far. Unless it `counts`, the job is taken to be always at work.
  void Observe(Nanos now, std::uint64_t rested_ns, bool counts) {
    constexpr double kMemory = 3 * kSecond;
    const auto rested =
        static_cast<double>(rested_ns - std::min(rested_ns, std::exchange(rested_ns_, rested_ns)));
    const Nanos before = std::exchange(observed_, now);
    if (before == 0 || now <= before) return;
    const auto elapsed = static_cast<double>(now - before);
    const double kept = std::exp(-elapsed / kMemory);
    recent_time_ = recent_time_ * kept + elapsed;
    recent_rest_ = counts ? recent_rest_ * kept + rested : 0;
    share_ = std::max(1 - recent_rest_ / recent_time_, kLeast);
  }

  double get() const { return share_.load(std::memory_order_relaxed); }

 private:
  std::atomic<double> share_ = 1;
  Nanos observed_ = 0;
  std::uint64_t rested_ns_ = 0;
  double recent_time_ = 0;
  double recent_rest_ = 0;
};

}  // namespace cupti_exporter
