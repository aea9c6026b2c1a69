#include "preload/python/own_readings.h"

#include <cmath>
#include <utility>

namespace cupti_exporter::python {
namespace {

// The parts of the budget for the sites of waits, and of timed launches.
constexpr double kWaitShare = 1.0 / 15;
constexpr double kLaunchShare = 1.0 / 15;

}  // namespace

OwnReadings::OwnReadings(double budget)
    : budget_(budget), wait_allowance_(budget * kWaitShare, budget * kWaitShare * 3 * kSecond) {}

void OwnReadings::Adjust(Nanos elapsed, double active_share, std::uint64_t waits, Nanos spent) {
  constexpr std::uint64_t kReadingsForMean = 20;
  // Beyond this, the thread had lost its core.
  constexpr double kLongestOwnReading = 50 * kMicrosecond;
  if (const std::uint64_t readings = readings_; readings - readings_at_cost_ >= kReadingsForMean) {
    cost_ = static_cast<double>(spent - std::exchange(spent_at_cost_, spent)) /
            static_cast<double>(readings - std::exchange(readings_at_cost_, readings));
    cost_ = std::min(cost_, kLongestOwnReading);
  }
  AdjustWaits(static_cast<Nanos>(static_cast<double>(elapsed) * active_share), waits);
  AdjustLaunches(elapsed, active_share);
}

void OwnReadings::AdjustWaits(Nanos active, std::uint64_t waits) {
  const double cost_of_all = static_cast<double>(waits - std::exchange(waits_, waits)) * cost_;
  wait_allowance_.Pass(active, cost_of_all / wait_stride());
  // After a short rest, the waits are likely to go on as fast as before.
  if (cost_of_all == 0 && !wait_allowance_.half_full()) return;
  const double fitting = budget_ * kWaitShare * static_cast<double>(std::max<Nanos>(active, 1));
  wait_stride_ =
      wait_allowance_.any() && wait_stride() == 1
          ? 1
          : static_cast<std::uint32_t>(std::clamp(std::ceil(cost_of_all / fitting), 1.0, 1e6));
}

// Timed launches come in one window a second, so their rate is taken over several.
void OwnReadings::AdjustLaunches(Nanos elapsed, double active_share) {
  constexpr double kMemory = 3 * kSecond;
  recent_timed_launches_ *= std::exp(-static_cast<double>(elapsed) / kMemory);
  recent_timed_launches_ += timed_launches_.exchange(0);
  const double chance =
      budget_ * kLaunchShare * kMemory * active_share / (recent_timed_launches_ * cost_ + 1);
  highest_launch_draw_ = static_cast<std::uint32_t>(std::min(chance, 1.0) * UINT32_MAX);
}

}  // namespace cupti_exporter::python
