// What monitoring costs the job, in nanoseconds of its time. docs/performance.md has the
// measurements. They are those of a job that waits for its own launches: one whose CPU runs ahead
// of the GPU loses less.
#pragma once

#include <algorithm>
#include <cstdint>

#include "snapshot/clock.h"

namespace cupti_exporter {

// What the job has done, in all or in some span of time.
struct Load {
  std::uint64_t calls = 0;
  std::uint64_t launches = 0;  // Of kernels, copies, memsets and whole graphs.
  std::uint64_t graph_nodes = 0;
  std::uint64_t timed_calls = 0;  // These two are among the calls.
  std::uint64_t graph_changes = 0;

  Load operator-(const Load& earlier) const {
    return {calls - earlier.calls, launches - earlier.launches, graph_nodes - earlier.graph_nodes,
            timed_calls - earlier.timed_calls, graph_changes - earlier.graph_changes};
  }
};

// The least that timing one launch is taken to cost. The governor charges more where it is dearer.
inline constexpr Nanos kSampleCost = 20 * kMicrosecond;

// What a sample costs the job beyond the time that is measured after the launch: the work before
// it, and the driver's lock, which the poller takes too.
inline constexpr double kUnseenSampleCost = 2000;

// CUPTI's record of a driver call, which only a timeline needs. This one is an estimate.
inline constexpr double kDriverRecordCost = 600;

// The site of a launch of NCCL's, and its two events.
inline constexpr double kMarksCost = 1000;

inline double Cost(std::uint64_t count, double each) { return static_cast<double>(count) * each; }

// With warm caches. A host with busy neighbours may take twice as long, and the launches' stamps
// add up to 0.07%. The default budget leaves room for that below 1%.
inline double HookCost(const Load& load) { return Cost(load.calls, 2) + Cost(load.launches, 50); }

// The most that the hooks have been seen to cost, on the slowest host. The governor leaves this
// out: launch-bound Python would lose over half its samples to gain 0.1%.
//
// A framework's code between two launches drives ours out of the caches. That takes time, so cold
// hooks have never cost a job more than 2.2%. PyTorch makes 16 calls for each launch, and a job
// that makes more is polling.
inline double MostHookCost(const Load& load, Nanos elapsed) {
  const double warm = 2.5 * HookCost(load);
  const double cold =
      warm + Cost(std::min(load.calls, 16 * load.launches), 5) + Cost(load.launches, 575);
  return std::clamp(0.025 * static_cast<double>(elapsed), warm, cold) +
         Cost(load.timed_calls + load.graph_changes, 2600);
}

// It includes the timing of every call.
inline double ExactModeCost(const Load& load) {
  return Cost(load.calls, 1000) + Cost(load.launches, 2000) + Cost(load.graph_nodes, 2000);
}

}  // namespace cupti_exporter
