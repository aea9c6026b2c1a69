#include "preload/gpu_time/events/governor.h"

#include <algorithm>
#include <cmath>

namespace cupti_exporter {
namespace {

constexpr Nanos kSlot = kSecond;
constexpr double kMemory = 3 * kSecond;

// A shorter window would be lost in the jitter of sleeps and of the ranks' clocks.
constexpr Nanos kShortestWindow = 2 * kMillisecond;

// Beyond it, windows would be too small to learn that samples have become cheap again.
constexpr Nanos kHighestSampleCost = 200 * kMicrosecond;

// Shares of the budget. Windows keep theirs even when the hooks take all of it, since without
// windows the mean durations would go stale.
constexpr double kExtraSampleShare = 0.1;
constexpr double kLeastWindowShare = 0.2;

// Coupled ranks are slowed by the widest window among them, which is that of the quietest. This
// keeps 512 of them within the budget's margin; bench/governor simulates it.
constexpr double kRoomForRanks = 0.65;

// Uniform in [0, 1), and the same in every process.
double Draw(std::int64_t slot, std::uint64_t purpose) {
  std::uint64_t bits = (static_cast<std::uint64_t>(slot) * 2 + purpose) * 0x9E3779B97F4A7C15;
  for (int round = 0; round < 3; ++round) bits = (bits ^ bits >> 31) * 0xD6E8FEB86659FD93;
  return std::ldexp(static_cast<double>(bits >> 11), -53);
}

struct Window {
  bool open;
  Nanos changes_in;
};

Window WindowAt(Nanos wall_time, double coverage) {
  const std::int64_t slot = wall_time / kSlot;
  const auto affordable = static_cast<Nanos>(coverage * kSlot);
  if (affordable >= kSlot) return {true, kSlot};
  // A window too short to be of use is made longer, and left out of most seconds.
  const Nanos length = std::max(affordable, kShortestWindow);
  if (Draw(slot, 1) * static_cast<double>(length) >= static_cast<double>(affordable))
    return {false, kSlot};
  // It wraps around within its second, so that every moment is as likely to be in it.
  const Nanos start = static_cast<Nanos>(Draw(slot, 0) * kSlot) - length / 2;
  const Nanos since_start = (wall_time % kSlot - start + kSlot) % kSlot;
  const bool open = since_start < length;
  return {open, (open ? length : kSlot) - since_start};
}

// The share of time in which work that costs `rate` to time can be timed for `budget`. Within a
// window the job is slower, and so makes fewer launches.
double Affordable(double budget, double rate) {
  return rate <= budget ? 1 : budget / rate * (1 + rate - budget);
}

}  // namespace

void Governor::Observe(const Load& load, std::uint64_t long_launches, std::uint64_t samples,
                       Nanos elapsed) {
  samples_ += static_cast<std::int64_t>(samples);
  if (elapsed <= 0) return;
  const auto time = static_cast<double>(elapsed);
  const auto launches = static_cast<double>(load.launches);
  const double kept = std::exp(-time / kMemory);
  recent_launches_ = recent_launches_ * kept + launches;
  recent_time_ = recent_time_ * kept + time;
  if (load.launches == 0) return;
  weight_ = weight_ * kept + launches;
  const auto blend = [&](double& rate, double amount) {
    rate += (amount / time - rate) * launches / weight_;
  };
  long_launches = std::min(long_launches, load.launches);
  blend(short_rate_, static_cast<double>(load.launches - long_launches));
  blend(long_rate_, static_cast<double>(long_launches));
  blend(hook_rate_, HookCost(load));
}

void Governor::ObserveCost(std::uint64_t samples, Nanos cost) {
  // Behind a deep queue the cost comes long after its samples, so only new samples age the old.
  constexpr double kSamplesRemembered = 500;
  const double kept = std::exp(-static_cast<double>(samples) / kSamplesRemembered);
  recent_samples_ = recent_samples_ * kept + static_cast<double>(samples);
  recent_cost_ = recent_cost_ * kept + static_cast<double>(cost);
}

double Governor::sample_cost() const {
  return std::clamp<double>(recent_cost_ / std::max(recent_samples_, 1.0), kSampleCost,
                            kHighestSampleCost);
}

// How many times faster the job launches while it works than over a whole tick.
double Governor::burstiness() const {
  if (weight_ == 0) return 1;
  const double at_work = recent_launches_ / (recent_time_ * active_share_);
  return std::clamp(at_work / (short_rate_ + long_rate_), 1.0, 1 / active_share_);
}

double Governor::extra_sample_budget() const { return budget_ * kExtraSampleShare; }

double Governor::window_budget() const {
  return std::max((budget_ - extra_sample_budget() - hook_rate_ * burstiness()) * kRoomForRanks,
                  budget_ * kLeastWindowShare);
}

// Each kind of work gets half, and what it does not need goes to the other. Long work is never
// timed less than the rest.
Governor::Coverage Governor::coverage() const {
  if (budget_ >= 1) return {1, 1};
  const double budget = window_budget();
  const double all_short = short_rate_ * burstiness() * sample_cost();
  const double all_long = long_rate_ * burstiness() * sample_cost();
  const double even = Affordable(budget, all_short + all_long);
  const double for_long = std::min(all_long, budget / 2);
  const Coverage halved{Affordable(budget - for_long, all_short), Affordable(for_long, all_long)};
  return halved.long_work > even ? halved : Coverage{even, even};
}

Governor::Plan Governor::At(Nanos wall_time) const {
  const Nanos slot_end = (wall_time / kSlot + 1) * kSlot;
  if (budget_ >= 1) return {INT64_MAX, INT64_MAX, slot_end};
  const auto samples = static_cast<std::int64_t>(window_budget() * kSlot / sample_cost()) + 1;
  if (samples_ < kStartUpSamples) {
    return {std::max(samples, kStartUpSamples), std::max(samples, kStartUpSamples), slot_end};
  }
  const Coverage shares = coverage();
  const Window all = WindowAt(wall_time, shares.all);
  const Window long_work = WindowAt(wall_time, shares.long_work);
  return {all.open ? samples : 0, all.open || long_work.open ? samples : 0,
          std::min(wall_time + std::min(all.changes_in, long_work.changes_in), slot_end)};
}

}  // namespace cupti_exporter
