#pragma once

#include <chrono>
#include <optional>

#include "snapshot/clock.h"

namespace cupti_exporter {

// An allowance of this thread's CPU time, which runs from when it is first asked about.
class Effort {
 public:
  // With none, there is no limit.
  explicit Effort(std::optional<std::chrono::nanoseconds> allowance) : allowance_(allowance) {}

  bool Remains() {
    if (spent_ || !allowance_) return !spent_;
    const Nanos now = ReadClock(CLOCK_THREAD_CPUTIME_ID);
    if (began_ == 0) began_ = now;
    spent_ = now - began_ > allowance_->count();
    return !spent_;
  }

 private:
  std::optional<std::chrono::nanoseconds> allowance_;
  Nanos began_ = 0;
  bool spent_ = false;
};

}  // namespace cupti_exporter
