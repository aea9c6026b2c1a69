#pragma once

#include <algorithm>
#include <cmath>
#include <utility>

#include "preload/state/gpu_times.h"

namespace cupti_exporter {

// How long one GPU worked for other processes while this one had work queued on it. The evidence is
// the share of recent probes that were held up. It reads no clock, and one thread calls it.
class TurnsOfOthers {
 public:
  // A job whose queue seldom empties sends few probes. So evidence that has
  // sufficed lasts longer while the job's work goes on being late.
  void SeeProbes(ProbeTally so_far, Nanos now) {
    const double memory = HasEvidence() && IsLate() ? 30 * kSecond : 3 * kSecond;
    const double kept = std::exp(-static_cast<double>(now - std::exchange(seen_, now)) / memory);
    held_up_ = held_up_ * kept + static_cast<double>(so_far.held_up - tally_.held_up);
    probes_ = probes_ * kept + static_cast<double>(so_far.all - tally_.all);
    tally_ = so_far;
  }

  // Whether to time a launch for the sake of its probe. Work may also be late because its durations
  // are wrong, so this asks less and less often until evidence comes.
  bool AsksForProbe(Nanos now) {
    constexpr Nanos kLongestPause = 4 * kSecond;
    if (HasEvidence()) {
      pause_ = kShortestPause;
      return false;
    }
    if (!IsLate() || now - asked_ < pause_) return false;
    asked_ = now;
    pause_ = std::min(pause_ * 5 / 4, kLongestPause);
    return true;
  }

  void Queued(double time) { queued_ += time; }

  // The job waited for work that should have ended.
  void Overdue(double time) { overdue_ += time; }

  // Since the last call. The part of it that came in the middle of kernels is busy time.
  double Take() {
    const double queued = std::exchange(queued_, 0);
    const double overdue = std::exchange(overdue_, 0);
    return HasEvidence() ? overdue + queued * held_up_ / probes_ : 0;
  }

 private:
  static constexpr Nanos kShortestPause = 50 * kMillisecond;

  bool IsLate() const {
    constexpr double kLeastOverdue = 0.05;
    return overdue_ > kLeastOverdue * (queued_ + overdue_);
  }

  // Anything may hold up one probe, or a few among many.
  bool HasEvidence() const {
    constexpr double kFewestHeldUp = 1.5;
    constexpr double kLeastShare = 0.1;
    return held_up_ >= kFewestHeldUp && held_up_ >= kLeastShare * probes_;
  }

  ProbeTally tally_;
  Nanos seen_ = 0;
  Nanos asked_ = 0;
  Nanos pause_ = kShortestPause;
  double held_up_ = 0;
  double probes_ = 0;
  double queued_ = 0;
  double overdue_ = 0;
};

}  // namespace cupti_exporter
