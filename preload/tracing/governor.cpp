#include "preload/tracing/governor.h"

#include <algorithm>
#include <cmath>

namespace cupti_exporter {
namespace {

constexpr Nanos kSlot = kSecond;
constexpr Nanos kShortestWindow = 10 * kMillisecond;
constexpr double kMemory = 3 * kSecond;

// Shares of the budget. Windows keep theirs even when the hooks and an attached CUPTI take all of
// it, since without windows there would be no prices.
constexpr double kSpotShare = 0.1;
constexpr double kLeastWindowShare = 0.2;

// Uniform in [0, 1), and the same in every process.
double Draw(std::int64_t slot, std::uint64_t purpose) {
  std::uint64_t bits = (static_cast<std::uint64_t>(slot) * 2 + purpose) * 0x9E3779B97F4A7C15;
  for (int round = 0; round < 3; ++round) bits = (bits ^ bits >> 31) * 0xD6E8FEB86659FD93;
  return std::ldexp(static_cast<double>(bits >> 11), -53);
}

}  // namespace

void Governor::Observe(const Load& load, Nanos elapsed, bool was_open) {
  const double cost = TracingCost(load);
  if (cost == 0 || elapsed <= 0) return;
  if (was_open) spent_ += cost;
  const auto time = static_cast<double>(elapsed);
  weight_ = weight_ * std::exp(-time / kMemory) + cost;
  tracing_rate_ += (cost / time - tracing_rate_) * cost / weight_;
  standing_rate_ +=
      ((HookCost(load) + AttachedCost(load)) / time - standing_rate_) * cost / weight_;
}

double Governor::spot_budget() const { return budget_ * kSpotShare; }

double Governor::coverage() const {
  if (spent_ < kStartUpCost || budget_ >= 1) return 1;
  const double left =
      std::max(budget_ - spot_budget() - standing_rate_, budget_ * kLeastWindowShare);
  return std::min(left / tracing_rate_, 1.0);
}

Governor::Plan Governor::At(Nanos wall_time) const {
  const std::int64_t slot = wall_time / kSlot;
  const Nanos slot_end = (slot + 1) * kSlot;
  const auto affordable = static_cast<Nanos>(coverage() * kSlot);
  if (affordable >= kSlot) return {true, slot_end};

  // A window too short to be of use is made longer, and left out of most seconds.
  const Nanos length = std::max(affordable, std::clamp(3 * graph_period_, kShortestWindow, kSlot));
  if (Draw(slot, 1) * static_cast<double>(length) >= static_cast<double>(affordable)) {
    return {false, slot_end};
  }
  // The window wraps around within its second, so that every moment is as likely to be traced.
  const auto start = static_cast<Nanos>(Draw(slot, 0) * kSlot);
  const Nanos since_start = (wall_time % kSlot - start + kSlot) % kSlot;
  const bool open = since_start < length;
  return {open, std::min(wall_time + (open ? length : kSlot) - since_start, slot_end)};
}

}  // namespace cupti_exporter
