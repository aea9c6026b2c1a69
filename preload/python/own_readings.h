#pragma once

#include <atomic>
#include <cstdint>

#include "preload/python/allowance.h"

namespace cupti_exporter::python {

// Keeps the time that the job's threads take to read their own sites within a share of the
// overhead budget, by having them read only a random sample. It reads no clock.
class OwnReadings {
 public:
  explicit OwnReadings(double budget);

  // For the hooks. `draw` is a random number.
  void Count() { ++readings_; }
  std::uint32_t wait_stride() const { return wait_stride_.load(std::memory_order_relaxed); }
  bool WantsTimedLaunch(std::uint32_t draw) {
    ++timed_launches_;
    return draw <= highest_launch_draw_.load(std::memory_order_relaxed);
  }

  // For one thread. `waits` and `spent`, the time in all readings, are the totals so far.
  // `active_share` is as from ActiveShare.
  void Adjust(Nanos elapsed, double active_share, std::uint64_t waits, Nanos spent);

 private:
  void AdjustWaits(Nanos active, std::uint64_t waits);
  void AdjustLaunches(Nanos elapsed, double active_share);

  const double budget_;
  std::atomic<std::uint64_t> readings_ = 0;
  std::atomic<std::uint32_t> timed_launches_ = 0;  // Since the last Adjust.
  std::atomic<std::uint32_t> wait_stride_ = 1;
  std::atomic<std::uint32_t> highest_launch_draw_ = UINT32_MAX;

  Allowance wait_allowance_;
  std::uint64_t waits_ = 0;
  double recent_timed_launches_ = 0;
  std::uint64_t readings_at_cost_ = 0;
  Nanos spent_at_cost_ = 0;
  double cost_ = 3 * kMicrosecond;  // Of one reading.
};

}  // namespace cupti_exporter::python
