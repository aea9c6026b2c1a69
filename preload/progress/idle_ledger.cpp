#include "preload/progress/idle_ledger.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace cupti_exporter {

IdleLedger::Gpu& IdleLedger::GpuAt(std::uint8_t index) {
  const auto found = gpus_.find(index);
  if (found != gpus_.end()) return found->second;
  Gpu& gpu = gpus_.emplace(index, Gpu{GpuGaps(now_)}).first->second;
  gpu.gaps.Enter(phase_);
  return gpu;
}

void IdleLedger::Launched(LoggedLaunch& launch) {
  if (launch.shape >= shapes_.size()) return;
  const Shape& shape = shapes_[launch.shape];
  const bool is_kernel = shape.computes();
  const Nanos duration = std::max<Nanos>(durations_.Launched(launch.shape), 1);
  latest_gpu_ = shape.gpu;
  const Nanos own_work = durations_.OwnWorkIn(launch.shape, duration);
  Gpu& target = GpuAt(shape.gpu);
  if (is_kernel && target.gaps.has_waited()) target.after_wait = launch.shape;
  for (auto& [index, gpu] : gpus_) {
    gpu.gaps.Launched(
        {launch.time, index == shape.gpu ? duration : 0, is_kernel, launch.is_new, own_work});
  }
  launch.lead = std::max<Nanos>(target.gaps.busy_until() - launch.time, 0);
}

void IdleLedger::Follow(const GpuGaps::Phase& phase, std::span<LoggedLaunch> launches,
                        std::span<const CallEdge> calls, std::span<SiteNotes::Reading> readings,
                        Nanos now) {
  // Each GPU must see both edges of every call.
  for (const LoggedLaunch& launch : launches) {
    if (launch.shape < shapes_.size()) GpuAt(shapes_[launch.shape].gpu);
  }
  phase_ = phase;
  for (auto& [index, gpu] : gpus_) gpu.gaps.Enter(phase);

  auto launch = launches.begin();
  auto call = calls.begin();
  const auto follow_until = [&](Nanos time) {
    for (;;) {
      const bool has_launch = launch != launches.end() && launch->time <= time;
      if (call != calls.end() && call->time <= (has_launch ? launch->time : time)) {
        for (auto& [index, gpu] : gpus_) gpu.gaps.Called(*call);
        ++call;
      } else if (has_launch) {
        Launched(*launch++);
      } else {
        return;
      }
    }
  };
  for (SiteNotes::Reading& reading : readings) {
    follow_until(reading.time);
    const bool awaited = reading.gpu_awaited;
    for (auto& [index, gpu] : gpus_) {
      reading.gpu_awaited = awaited && index == latest_gpu_;
      if (!gpu.gaps.Read(reading)) reading.busy_gpus |= std::uint64_t{1} << index;
    }
    reading.found_idle = (reading.busy_gpus >> latest_gpu_ & 1) == 0;
  }
  follow_until(INT64_MAX);
  now_ = now;
  for (auto& [index, gpu] : gpus_) gpu.gaps.AdvanceTo(now);
}

bool IdleLedger::AskForProbes() {
  bool asked = false;
  for (auto& [index, gpu] : gpus_) {
    if (!gpu.after_wait || !gpu.gaps.AsksForProbe()) continue;
    std::uint8_t none = 0;
    asked |= shapes_.hints(*gpu.after_wait).extra_samples.compare_exchange_strong(none, 1);
  }
  return asked;
}

wire::WindowT IdleLedger::Settle(std::uint8_t index, std::uint64_t idle_ns, std::uint64_t before_ns,
                                 std::uint64_t waits, bool stopped) {
  Gpu& gpu = GpuAt(index);
  phase_.stopped = stopped;
  gpu.gaps.Enter(phase_);
  const std::uint64_t settled = std::reduce(gpu.totals.begin(), gpu.totals.end());
  if (settled > 0) before_ns = 0;
  wire::WindowT window =
      gpu.gaps.Settle(idle_ns - settled - before_ns, waits - std::exchange(gpu.waits, waits));
  gpu.totals[static_cast<std::size_t>(wire::IdleCause::startup)] += before_ns;
  for (const auto& row : window.idle)
    gpu.totals[static_cast<std::size_t>(row->cause)] += row->total_ns;
  return window;
}

Nanos IdleLedger::busy_until() const {
  Nanos latest = 0;
  for (const auto& [index, gpu] : gpus_) latest = std::max(latest, gpu.gaps.busy_until());
  return latest;
}

Nanos IdleLedger::longest_gap() const {
  Nanos longest = 0;
  for (const auto& [index, gpu] : gpus_) longest = std::max(longest, gpu.gaps.longest_gap());
  return longest;
}

}  // namespace cupti_exporter
