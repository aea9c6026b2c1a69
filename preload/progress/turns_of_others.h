#pragma once

#include <cmath>
#include <utility>

#include "preload/state/gpu_times.h"

namespace cupti_exporter {

// How long one GPU worked for other processes while this one had work queued on it. The evidence is
// the share of recent probes that were held up. It reads no clock, and one thread calls it.
class TurnsOfOthers {
 public:
  void SeeProbes(ProbeTally so_far, Nanos now) {
    constexpr double kMemory = 3 * kSecond;
    const double kept = std::exp(-static_cast<double>(now - std::exchange(seen_, now)) / kMemory);
    held_up_ = held_up_ * kept + static_cast<double>(so_far.held_up - tally_.held_up);
    probes_ = probes_ * kept + static_cast<double>(so_far.all - tally_.all);
    tally_ = so_far;
  }

  void Queued(double time) { queued_ += time; }

  // The job waited for work that should have ended.
  void Overdue(double time) { overdue_ += time; }

  // Since the last call. The part of it that came in the middle of kernels is busy time.
  double Take() {
    // Anything may hold up one probe, or a few among many.
    constexpr double kFewestHeldUp = 1.5;
    constexpr double kLeastShare = 0.1;
    const double queued = std::exchange(queued_, 0);
    const double overdue = std::exchange(overdue_, 0);
    if (held_up_ < kFewestHeldUp || held_up_ < kLeastShare * probes_) return 0;
    return overdue + queued * held_up_ / probes_;
  }

 private:
  ProbeTally tally_;
  Nanos seen_ = 0;
  double held_up_ = 0;
  double probes_ = 0;
  double queued_ = 0;
  double overdue_ = 0;
};

}  // namespace cupti_exporter
