// Sums over a process's windows, on which the findings rest. Times are in nanoseconds.
#pragma once

#include <array>
#include <limits>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "exporter/processes/time_shares.h"
#include "snapshot/windows.h"

namespace cupti_exporter::analysis {

using Windows = std::span<const std::unique_ptr<wire::WindowT>>;

// Fewer make no rhythm.
inline constexpr double kFewestStalls = 3;

struct Span {
  struct Cause {
    double total = 0;
    double in_stalls = 0;
    double stalls = 0;
    double longest_stall = 0;
  };

  explicit Span(Windows of);

  const Cause& Of(wire::IdleCause cause) const { return causes[static_cast<std::size_t>(cause)]; }

  bool has_gpu_time() const { return split.total() > 0; }

  // Of the time of all its GPUs, or 0 if that was not measured.
  double Share(double gpu_time) const {
    return has_gpu_time() ? std::min(gpu_time / split.total(), 1.0) : 0;
  }
  double ShareOf(wire::IdleCause cause) const { return Share(Of(cause).total); }
  // Waits add up over threads, and so may exceed the wall time.
  double OfWall(double time) const { return wall > 0 ? std::min(time / wall, 1.0) : 0; }
  double MeanStep() const { return timed_steps > 0 ? step_time / timed_steps : 0; }

  // The time of a cause that may not come back. One stall, or two, says nothing about the future.
  double RareTime(wire::IdleCause cause) const;

  // In collectives with no compute beside them, or in exchanges through the host.
  double CommunicationShare() const {
    return std::min(Share(split.communication) + OfWall(exchanging), 1.0);
  }

  // The time in copies, in the windows in which it saved.
  double CopyingForCheckpoints() const;

  // The row of the line that has at least that part of a cause, or null.
  const wire::IdleT* SiteOf(wire::IdleCause cause, double least_part) const;

  // That line, or empty. The idle time of `sync` lies at whichever lines refill the queue, so for
  // that cause it is the line that waits.
  std::string LineToBlame(wire::IdleCause cause, double least_part,
                          const wire::SnapshotT& snapshot) const;

  Windows windows;
  double wall = 0;
  double shutdown = 0;  // What Work::Sums has taken off the end of `wall`.
  double steps = 0;
  double timed_steps = 0;
  double step_time = 0;
  double launches = 0;
  double waits = 0;
  double waiting = 0;
  double pause = 0;
  double allocator_calls = 0;
  double allocating = 0;
  double exchanging = 0;
  double awaiting_requests = 0;
  double loads = 0;
  double pageable_bytes = 0;
  double memory_rises = 0;
  double memory_growth = 0;
  double last_rise = 0;  // What `wall` was at the end of the latest window with one.
  TimeShares split;
  std::array<Cause, kIdleCauses> causes{};
};

// The latest windows that together last at least that long, or all of them.
Windows Latest(Windows windows, double time);

// By time. One may be empty.
std::array<Windows, 3> ThirdsOf(Windows windows);

// A process's windows from the end of its warm-up to its last launch.
class Work {
 public:
  explicit Work(const wire::SnapshotT& snapshot);

  Windows windows() const { return windows_; }

  // The sums of the latest windows that last that long, less the interpreter's shutdown, which may
  // fill most of the last one.
  Span Sums(double time = std::numeric_limits<double>::infinity()) const;

  // It has compiled throughout. Then `windows` begin at its first launch.
  bool never_steady() const { return never_steady_; }

 private:
  std::vector<std::unique_ptr<wire::WindowT>> migrated_;
  Windows windows_;
  bool never_steady_ = false;
};

// Since the process began. AgeOf counts only from its first use of CUDA, after the imports.
double LifetimeOf(const wire::SnapshotT& snapshot);

bool Saves(const wire::WindowT& window);
bool CompilesMuch(const wire::WindowT& window);

}  // namespace cupti_exporter::analysis
