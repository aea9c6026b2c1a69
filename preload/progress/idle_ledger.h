#pragma once

#include <map>
#include <optional>
#include <span>
#include <vector>

#include "preload/progress/gpu_gaps.h"
#include "preload/progress/launch_durations.h"
#include "preload/progress/launch_times.h"

namespace cupti_exporter {

// Gives each second of idle GPU one cause. It reads no clock, and one thread calls it.
class IdleLedger {
 public:
  IdleLedger(Shapes& shapes, Nanos now) : shapes_(shapes), durations_(shapes), now_(now) {}

  // Takes all that happened until `now`, each in order of time, and sets the launches' `lead` and
  // the readings' `busy_gpus`.
  void Follow(const GpuGaps::Phase& phase, std::span<LoggedLaunch> launches,
              std::span<const CallEdge> calls, std::span<SiteNotes::Reading> readings, Nanos now);

  void Learn(const GpuTimes& times) { durations_.Learn(times); }
  void SeeProbes(std::uint8_t gpu, ProbeTally so_far) { GpuAt(gpu).gaps.SeeProbes(so_far); }

  // Only a timed launch on an idle stream sends a probe, and a job that waits once in a step has
  // few of those. So where probes are lacking, this asks for an extra sample of the work that
  // follows a wait. Returns whether it did.
  bool AskForProbes();

  // `idle_ns` and `waits` are the totals so far, and `before_ns` is the part of the first that lies
  // before the GPU was watched. Returns the idle rows of what is new, but for that part.
  wire::WindowT Settle(std::uint8_t gpu, std::uint64_t idle_ns, std::uint64_t before_ns,
                       std::uint64_t waits, bool stopped);

  // By wire::IdleCause, as of the last Settle.
  std::vector<std::uint64_t> TotalsOf(std::uint8_t gpu) { return GpuAt(gpu).totals; }

  Nanos busy_until() const;
  Nanos longest_gap() const;

 private:
  struct Gpu {
    GpuGaps gaps;
    std::uint64_t waits = 0;
    std::optional<ShapeId> after_wait{};
    std::vector<std::uint64_t> totals = std::vector<std::uint64_t>(kIdleCauses);
  };

  Gpu& GpuAt(std::uint8_t index);
  void Launched(LoggedLaunch& launch);

  Shapes& shapes_;
  LaunchDurations durations_;
  std::map<std::uint8_t, Gpu> gpus_;
  GpuGaps::Phase phase_;
  Nanos now_;
  std::uint8_t latest_gpu_ = 0;
};

}  // namespace cupti_exporter
